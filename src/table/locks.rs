//! The two locks of a table on a disk. The system lets go of each when its process dies.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use super::Log;
use super::folder::Folder;
use crate::error::{Error, InFile, Result};
use crate::storage::Location;

pub(super) const WRITER: &str = "_run/lock";
const READERS: &str = "_run/readers";

fn open(path: &Path) -> std::io::Result<File> {
    File::options().read(true).append(true).create(true).open(path)
}

/// Held by whoever changes a finished table.
pub(super) fn lock(root: &Path, patience: Duration) -> Result<File> {
    let path = root.join(WRITER);
    let started = Instant::now();
    let file = open(&path).in_file(path.display())?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if started.elapsed() < patience => {
                std::thread::sleep(Duration::from_millis(50))
            }
            Err(TryLockError::WouldBlock) => {
                return Err(Error::file(root.display(), "another update is running on this table"));
            }
            Err(TryLockError::Error(cause)) => return Err(Error::file(path.display(), cause)),
        }
    }
}

/// That lock, if the table has ever been updated or corrected. A bulk run needs none, and some clusters' disks have none.
pub(super) fn hold(folder: &Folder, patience: Duration) -> Result<Option<File>> {
    match &folder.root {
        Location::Disk(root)
            if root.join(WRITER).exists() || root.join(Log::FILE).exists() && root.join("_run").exists() =>
        {
            lock(root, patience).map(Some)
        }
        _ => Ok(None),
    }
}

/// Tells updates that someone is reading. It blocks none of them.
///
/// A reader that cannot take it goes without, and fails if an update replaces a part that it has yet to read.
pub(super) fn join_readers(folder: &Folder) -> Option<File> {
    let Location::Disk(root) = &folder.root else { return None };
    let path = root.join(READERS);
    let file = File::open(&path).or_else(|_| open(&path)).ok()?;
    file.lock_shared().ok().map(|()| file)
}

/// Keeps readers out for as long as it is held. `None` if there are some already.
pub(super) fn exclude_readers(root: &Path) -> Option<File> {
    open(&root.join(READERS)).ok().filter(|file| file.try_lock().is_ok())
}
