//! A file or a folder that appears whole or not at all.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{InFile, Result};
use crate::formats::text::pack_as_named;

/// In a folder that an export made, so that no other folder is ever replaced.
const MARKER: &str = "_EXPORTED";

pub(super) struct Staged {
    /// As the user gave it.
    name: String,
    destination: PathBuf,
    is_folder: bool,
    staging: tempfile::TempDir,
}

impl Staged {
    pub fn new(path: &Path, is_folder: bool, overwrite: bool) -> Result<Self> {
        let name = path.display().to_string();
        let path = std::path::absolute(path).in_file(&name)?;
        let destination = path.canonicalize().unwrap_or(path);
        make_way(&destination, is_folder, overwrite).in_file(&name)?;
        let parent = destination.parent().unwrap_or(&destination);
        let staging =
            fs::create_dir_all(parent).and_then(|()| tempfile::Builder::new().prefix(".export").tempdir_in(parent));
        Ok(Self { staging: staging.in_file(&name)?, name, destination, is_folder })
    }

    /// Where it is to be written.
    pub fn path(&self) -> PathBuf {
        self.scratch().join("new")
    }

    /// A folder for any other file that is needed meanwhile.
    pub fn scratch(&self) -> &Path {
        self.staging.path()
    }

    pub fn commit(self) -> Result<()> {
        let Self { name, destination, .. } = &self;
        if self.is_folder {
            fs::write(self.path().join(MARKER), "").in_file(name)?;
            destination
                .exists()
                .then(|| fs::rename(destination, self.scratch().join("old")))
                .transpose()
                .in_file(name)?;
        } else {
            pack_as_named(&self.path(), name).in_file(name)?;
        }
        fs::rename(self.path(), destination).in_file(name)
    }
}

fn make_way(path: &Path, is_folder: bool, overwrite: bool) -> Result<(), &'static str> {
    match (fs::read_dir(path).map(|mut entries| entries.next().is_none()), is_folder) {
        _ if !path.exists() => Ok(()),
        (Ok(_), false) => Err("it is a folder, and this format is a file"),
        (Err(_), true) => Err("it is a file, and this format is a folder"),
        (Err(_), false) if !path.is_file() => Err("it is a pipe or a device, and the export has to be a file"),
        (Ok(true), true) => Ok(()),
        (Ok(false), true) if !path.join(MARKER).exists() => {
            Err("it holds other data, and is left alone; choose a new or empty folder")
        }
        _ if overwrite => Ok(()),
        _ => Err("it exists; pass --overwrite to replace it"),
    }
}
