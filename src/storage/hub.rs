//! A pretrained model's files, from a folder or by name from the Hugging Face hub.

use std::env;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use reqwest::StatusCode;
use reqwest::header::RETRY_AFTER;
use sha2::{Digest, Sha256};

use crate::error::{Error, InFile, Result};

const ATTEMPTS: u32 = 6;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

type Cause = Box<dyn std::error::Error>;

/// The exact files of a model that other weights were trained to fit.
pub(crate) struct Pin {
    pub revision: &'static str,
    /// Each file's SHA-256.
    pub hashes: &'static [&'static str],
}

/// A folder that has these files of the model. A download is kept for later runs.
pub(crate) fn model_folder(name: &str, files: &[&str], pin: Option<&Pin>) -> Result<PathBuf> {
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
    let hashes = || (0..files.len()).map(|index| pin.map(|pin| pin.hashes[index]));
    let is_whole = |folder: &PathBuf| files.iter().zip(hashes()).all(|(file, hash)| is_sound(&folder.join(file), hash));
    if let Some(folder) = hub_snapshot(owner, model, pin).filter(is_whole) {
        return Ok(folder);
    }

    let folder = own_cache().ok_or_else(|| Error::file(name, "set HF_HOME to a folder for the download"))?;
    let folder = folder.join(owner).join(model);
    let hub = env::var("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    let revision = pin.map_or("main", |pin| pin.revision);
    for (file, hash) in files.iter().zip(hashes()).filter(|&(file, hash)| !is_sound(&folder.join(file), hash)) {
        let url = format!("{}/{name}/resolve/{revision}/{file}", hub.trim_end_matches('/'));
        download(&url, &folder, file, hash).map_err(|cause| {
            let causes = std::iter::successors(Some(&*cause), |cause| cause.source());
            let causes = causes.map(|cause| cause.to_string()).collect::<Vec<_>>().join(": ");
            Error::file(
                name,
                format!("cannot download {file}: {causes}; a pipeline's pictures.vision may name a folder"),
            )
        })?;
    }
    Ok(folder)
}

fn folder_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn user_caches() -> Option<PathBuf> {
    folder_in("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")))
}

/// Whoever has moved Hugging Face's cache has done so for want of room in the usual place.
fn own_cache() -> Option<PathBuf> {
    Some(folder_in("HF_HUB_CACHE").or_else(|| folder_in("HF_HOME")).or_else(user_caches)?.join("entiflow"))
}

/// Where Hugging Face's own clients keep the model, if they have downloaded it.
fn hub_snapshot(owner: &str, model: &str, pin: Option<&Pin>) -> Option<PathBuf> {
    let home = || folder_in("HF_HOME").or_else(|| Some(user_caches()?.join("huggingface")));
    let cache = folder_in("HF_HUB_CACHE").or_else(|| Some(home()?.join("hub")))?;
    let repository = cache.join(format!("models--{owner}--{model}"));
    let revision = match pin {
        Some(pin) => pin.revision.to_owned(),
        None => std::fs::read_to_string(repository.join("refs/main")).ok()?,
    };
    Some(repository.join("snapshots").join(revision.trim()))
}

fn is_sound(path: &Path, hash: Option<&str>) -> bool {
    std::fs::File::open(path).is_ok_and(|mut file| check(&mut file, hash).is_ok())
}

/// Proxies and sign-in pages answer with a web page, and with status 200.
fn check(file: &mut std::fs::File, hash: Option<&str>) -> Result<(), Cause> {
    let start = std::io::Read::take(&*file, 64);
    let start = std::io::read_to_string(start).unwrap_or_default().trim_start().to_lowercase();
    if start.starts_with("<!doctype") || start.starts_with("<html") {
        return Err("the answer is a web page".into());
    }
    let Some(expected) = hash else { return Ok(()) };
    let mut found = Sha256::new();
    file.rewind()?;
    std::io::copy(file, &mut found)?;
    if format!("{:x}", found.finalize()) != expected {
        return Err(format!("it is not the file that the model was trained with, whose SHA-256 is {expected}").into());
    }
    Ok(())
}

fn download(url: &str, folder: &Path, file: &str, hash: Option<&str>) -> Result<(), Cause> {
    let offline = env::var("HF_HUB_OFFLINE").unwrap_or_default().to_uppercase();
    if matches!(&*offline, "1" | "ON" | "YES" | "TRUE") {
        return Err(format!("HF_HUB_OFFLINE is set, and {} has no sound copy", folder.display()).into());
    }
    std::fs::create_dir_all(folder).in_file(folder.display())?;
    // It has no name while it grows, so nothing stays if the process is ended.
    let mut unnamed = tempfile::tempfile_in(folder)?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let mut response = request(url).await?;
        while let Some(chunk) = response.chunk().await? {
            unnamed.write_all(&chunk)?;
        }
        Ok::<_, Cause>(())
    })?;
    unnamed.rewind()?;
    check(&mut unnamed, hash)?;
    unnamed.rewind()?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    std::io::copy(&mut unnamed, staged.as_file_mut())?;
    staged.as_file().sync_all()?;
    staged.persist(folder.join(file))?;
    Ok(())
}

/// Asks again while the hub is busy.
async fn request(url: &str) -> Result<reqwest::Response, Cause> {
    let client = reqwest::Client::builder().connect_timeout(Duration::from_secs(20));
    let client = client.read_timeout(Duration::from_secs(300)).build()?;
    let mut attempt = 0;
    loop {
        let mut request = client.get(url);
        if let Ok(token) = env::var("HF_TOKEN") {
            request = request.bearer_auth(token);
        }
        let response = request.send().await?;
        let is_busy = response.status() == StatusCode::TOO_MANY_REQUESTS || response.status().is_server_error();
        attempt += 1;
        if !is_busy || attempt == ATTEMPTS {
            return Ok(response.error_for_status()?);
        }
        let asked = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        tokio::time::sleep(Duration::from_secs(asked.unwrap_or(1 << attempt)).min(LONGEST_PAUSE)).await;
    }
}
