//! `_run/state.json`: what a finished table keeps for its next update.
//!
//! Writing it is what commits an epoch. The epoch's files are staged before that and renamed into place
//! after it, so whoever comes next can finish the renaming.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::folder::{Folder, Listing};
use super::inventory::{INVENTORY, Inventory, PartRecord, RETIRED, committed_parts, is_updated};
use super::locks;
use super::stats::Tallies;
use crate::engine::corrections::{OF_LATER_CORRECTIONS, Unapplied};
use crate::error::{InFile, Result};
use crate::formats::Part;
use crate::storage::Location;

pub(crate) const STATE: &str = "_run/state.json";
pub(crate) const STAGED: &str = "_run/staged";
pub(crate) const FEED: &str = "feed";

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct State {
    pub run_id: String,
    /// How many epochs have changed the table.
    pub epoch: u64,
    /// By number. Format 1 has no such list.
    pub parts: Option<Vec<PartRecord>>,
    /// The last epoch's files, each as it was staged and where it belongs.
    pub renames: Vec<(String, String)>,
    /// For each of those places that had a part: where that part is kept if someone is reading.
    #[serde(default)]
    pub retirements: BTreeMap<String, String>,
    /// By image: a hash of the corrections that its row was solved around, and those that did not apply.
    pub corrected: BTreeMap<String, String>,
    pub unapplied: BTreeMap<String, Vec<Unapplied>>,
    /// The files of a watched folder that have been taken, with their versions.
    pub watched: BTreeMap<String, String>,
    pub tallies: Tallies,
}

impl State {
    /// `None` until the folder's run has finished, and if the file is lost or damaged.
    pub fn of(folder: &Folder) -> Result<Option<Self>> {
        let mut state = folder.read_if_sound::<Self>(STATE)?.filter(|state| state.run_id == folder.manifest.run_id);
        if let Some(Self { unapplied, .. }) = &mut state {
            unapplied
                .values_mut()
                .for_each(|faults| faults.retain(|own| !OF_LATER_CORRECTIONS.contains(&&*own.reason)));
            unapplied.retain(|_, faults| !faults.is_empty());
        }
        Ok(state)
    }

    /// Gives a finished run a state, unless it has one. The figures and parts are those of its receipts.
    pub fn begin(folder: &Folder, listing: &Listing, tallies: Tallies, parts: Vec<PartRecord>) -> Result<()> {
        if listing.has(STATE) && Self::of(folder)?.is_some() {
            return Ok(());
        }
        // Another shard may be doing the same.
        let _lock = locks::hold(folder, Duration::MAX)?;
        match Self::of(folder)? {
            Some(_) => Ok(()),
            None if is_updated(folder, listing)? => Self::rebuild(folder).map(drop),
            None => Self { run_id: folder.manifest.run_id.clone(), parts: Some(parts), tallies, ..Self::default() }
                .store(folder),
        }
    }

    /// Makes a lost state anew, by reading the table. Only the names of the watched files cannot be had again.
    pub(super) fn rebuild(folder: &Folder) -> Result<Self> {
        let Inventory { run_id, epoch, parts } = Inventory::of(folder, None)?;
        let files = committed_parts(folder, None)?;
        let parts = parts.unwrap_or_else(|| files.iter().map(PartRecord::as_found).collect());
        let mut state = Self { run_id, epoch, parts: Some(parts), ..Self::default() };
        for file in files {
            Part::open(file)?.read_all(|gold, _| {
                let (scene, annotation) = gold.into_annotated();
                state.tallies.add_scene(&scene, &annotation);
                if annotation.reviewed.is_some() {
                    // No corrections have this hash, so the next update solves the scene again.
                    state.corrected.insert(scene.image_id, String::new());
                }
                Ok(())
            })?;
        }
        state.store(folder).map(|()| state)
    }

    fn store(&self, folder: &Folder) -> Result<()> {
        folder.write_json(INVENTORY, &Inventory::of(folder, Some(self))?)?;
        folder.write_json(STATE, self)
    }

    /// Does those of the last epoch's renames that are still to do, and clears what an uncommitted one staged.
    pub(super) fn put_in_place(&self, root: &Path) -> Result<()> {
        let clear = |path| Location::Disk(root.join(path)).list()?.iter().try_for_each(|file| file.location.remove());
        // A reader that comes after this finds the state that is being put in place.
        let has_readers = locks::exclude_readers(root).map(|_alone| clear(RETIRED)).transpose()?.is_none();
        for (staged, target) in self.renames.iter().filter(|(staged, _)| root.join(staged).exists()) {
            if let Some(retired) = self.retirements.get(target).filter(|_| has_readers) {
                // On a disk without hard links, it is the reader that fails, and not the update.
                let _ = fs::create_dir_all(root.join(RETIRED));
                let _ = fs::hard_link(root.join(target), root.join(retired));
            }
            let target = root.join(target);
            let folder = target.parent().unwrap_or(root);
            let renamed = fs::create_dir_all(folder).and_then(|()| fs::rename(root.join(staged), &target));
            renamed.and_then(|()| File::open(folder)?.sync_all()).in_file(target.display())?;
        }
        clear(STAGED)
    }
}

/// The figures of a finished output folder, without a look at its rows. `None` for anything else.
pub(crate) fn stored_tallies(root: Location) -> Result<Option<Tallies>> {
    let Ok(folder) = Folder::open(root) else { return Ok(None) };
    let _lock = locks::join_readers(&folder);
    let Some(state) = State::of(&folder)? else { return Ok(None) };
    committed_parts(&folder, Some(&state))?;
    Ok(Some(state.tallies))
}
