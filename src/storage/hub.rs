//! A pretrained model's files, from a folder or by name from the Hugging Face hub.

use std::env;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Error, InFile, Result};

/// A folder that has these files of the model. A download is kept for later runs.
pub(crate) fn model_folder(name: &str, files: &[&str]) -> Result<PathBuf> {
    if Path::new(name).is_dir() {
        return Ok(name.into());
    }
    let plain = |part: &str| {
        part.starts_with(|first: char| first.is_ascii_alphanumeric())
            && part.chars().all(|letter| letter.is_ascii_alphanumeric() || "-_.".contains(letter))
    };
    let Some((owner, model)) = name.split_once('/').filter(|&(owner, model)| plain(owner) && plain(model)) else {
        return Err(Error::file(
            name,
            "no such folder, and not a Hugging Face name such as google/owlvit-base-patch32",
        ));
    };
    let caches = env::var_os("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".cache")));
    let folder = caches.ok_or_else(|| Error::file(name, "set XDG_CACHE_HOME to a folder for the download"))?;
    let folder = folder.join("entiflow").join(owner).join(model);
    std::fs::create_dir_all(&folder).in_file(folder.display())?;
    let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    for file in files.iter().filter(|file| !folder.join(file).exists()) {
        let url = format!("{}/{name}/resolve/main/{file}", hub.trim_end_matches('/'));
        download(&url, &folder, file).map_err(|cause| {
            let causes: Vec<_> =
                std::iter::successors(Some(&*cause), |cause| cause.source()).map(|c| c.to_string()).collect();
            Error::file(
                name,
                format!(
                    "cannot download {file}: {}; a pipeline's pictures.vision may name a folder",
                    causes.join(": ")
                ),
            )
        })?;
    }
    Ok(folder)
}

fn download(url: &str, folder: &Path, file: &str) -> Result<(), Box<dyn std::error::Error>> {
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let client = reqwest::Client::builder().connect_timeout(Duration::from_secs(20));
        let mut request = client.read_timeout(Duration::from_secs(300)).build()?.get(url);
        if let Ok(token) = env::var("HF_TOKEN") {
            request = request.bearer_auth(token);
        }
        let mut response = request.send().await?.error_for_status()?;
        while let Some(chunk) = response.chunk().await? {
            staged.write_all(&chunk)?;
        }
        staged.as_file().sync_all()?;
        staged.persist(folder.join(file))?;
        Ok(())
    })
}
