//! `_run/state.json`: what a finished table keeps for its next update.
//!
//! Writing it is what commits an epoch. The epoch's files are staged before that and renamed into place
//! after it, so whoever comes next can finish the renaming.

use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::Log;
use super::folder::{Folder, SUCCESS};
use super::stats::Tallies;
use crate::engine::corrections::Unapplied;
use crate::error::{Error, InFile, Result};
use crate::storage::Location;

pub(crate) const STATE: &str = "_run/state.json";
pub(crate) const STAGED: &str = "_run/staged";
pub(crate) const FEED: &str = "feed";
const LOCK: &str = "_run/lock";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub run_id: String,
    /// How many epochs have changed the table.
    pub epoch: u64,
    /// The last epoch's files, each as it was staged and where it belongs.
    pub renames: Vec<(String, String)>,
    /// By image: a hash of the corrections that its row was solved around, and those that did not apply.
    pub corrected: BTreeMap<String, String>,
    pub unapplied: BTreeMap<String, Vec<Unapplied>>,
    /// The files of a watched folder that have been taken, with their versions.
    pub watched: BTreeMap<String, String>,
    pub tallies: Tallies,
}

impl State {
    /// `None` until the folder's run has finished.
    pub fn of(folder: &Folder) -> Result<Option<Self>> {
        Ok(folder.read_json::<Self>(STATE)?.filter(|state| state.run_id == folder.manifest.run_id))
    }

    /// Gives a run that has just finished its first state, unless another shard has.
    pub fn begin(folder: &Folder, tallies: Tallies) -> Result<()> {
        let _lock = hold(folder, Duration::MAX)?;
        match Self::of(folder)? {
            Some(_) => Ok(()),
            None => {
                folder.write_json(STATE, &Self { run_id: folder.manifest.run_id.clone(), tallies, ..Self::default() })
            }
        }
    }

    pub fn is_in_place(&self, folder: &Folder) -> Result<bool> {
        self.renames.iter().try_fold(true, |all, (staged, _)| Ok(all && folder.root.join(staged).file()?.is_none()))
    }

    /// Does those of the last epoch's renames that are still to do, and clears what an uncommitted one staged.
    pub fn put_in_place(&self, root: &Path) -> Result<()> {
        for (staged, target) in self.renames.iter().map(|(staged, target)| (root.join(staged), root.join(target))) {
            let folder = target.parent().unwrap_or(root);
            if staged.exists() {
                let renamed = fs::create_dir_all(folder).and_then(|()| fs::rename(&staged, &target));
                renamed.and_then(|()| File::open(folder)?.sync_all()).in_file(target.display())?;
            }
        }
        Location::Disk(root.join(STAGED)).list()?.iter().try_for_each(|file| file.location.remove())
    }
}

/// The figures of a finished output folder, without a look at its rows.
pub(crate) fn stored_tallies(root: Location) -> Option<Tallies> {
    let folder = Folder::open(root).ok()?;
    folder.root.join(SUCCESS).file().ok()??;
    let state = State::of(&folder).ok()??;
    state.is_in_place(&folder).ok()?.then_some(state.tallies)
}

/// The lock of a table that has ever been updated or corrected. A bulk run needs none, and some clusters' disks have none.
pub(crate) fn hold(folder: &Folder, patience: Duration) -> Result<Option<File>> {
    match &folder.root {
        Location::Disk(root) if root.join(LOCK).exists() || root.join(Log::FILE).exists() => {
            lock(root, patience).map(Some)
        }
        _ => Ok(None),
    }
}

/// Held by whoever changes a finished table. The system lets go of it when its process dies.
pub(crate) fn lock(root: &Path, patience: Duration) -> Result<File> {
    let path = root.join(LOCK);
    let started = Instant::now();
    let file = File::options().append(true).create(true).open(&path).in_file(path.display())?;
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
