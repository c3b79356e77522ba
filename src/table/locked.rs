//! A finished table that this process alone may change.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::folder::{Folder, SUCCESS, json};
use super::inventory::{INVENTORY, Inventory, PartRecord, committed_parts, retired_path};
use super::locks;
use super::parts::{NewRow, Parts};
use super::state::{FEED, STAGED, STATE, State};
use crate::engine::Pipeline;
use crate::error::{Error, Result};
use crate::formats::{PartEncoder, StoredRow};
use crate::storage::Location;

pub(crate) struct LockedTable {
    pub folder: Folder,
    pub root: PathBuf,
    pub state: State,
    pub parts: Parts,
    pub encoder: PartEncoder,
    /// Whether its state was lost, and has been made anew.
    pub is_rebuilt: bool,
    _lock: std::fs::File,
}

impl LockedTable {
    /// Waits that long for another update to end. Finishes the epoch that a killed one committed.
    pub fn open(folder: Folder, pipeline: &Pipeline, patience: Duration) -> Result<Self> {
        let Location::Disk(root) = folder.root.clone() else {
            return Err(Error::file(
                &folder.root,
                "an update needs locks and renames, so the table has to be on a disk",
            ));
        };
        let _lock = locks::lock(&root, patience)?;
        folder.check_owner()?;
        let stored = State::of(&folder)?;
        let is_rebuilt = stored.is_none();
        let mut state = match stored {
            Some(state) => state,
            None if root.join(SUCCESS).exists() => State::rebuild(&folder)?,
            None => return Err(Error::file(&folder.root, "its run is unfinished; run annotate again first")),
        };
        state.put_in_place(&root)?;
        let files = committed_parts(&folder, Some(&state))?;
        state.parts.get_or_insert_with(|| files.iter().map(PartRecord::as_found).collect());
        let parts = Parts::new(files, folder.manifest.units)?;
        let encoder =
            PartEncoder::new(folder.manifest.table_version(), &parts.passed, pipeline, &folder.manifest.model);
        Ok(Self { folder, root, state, parts, encoder, is_rebuilt, _lock })
    }

    /// Checks the parts against the state again.
    pub fn refresh(&mut self) -> Result<()> {
        self.parts.files = committed_parts(&self.folder, Some(&self.state))?;
        Ok(())
    }

    /// Stages the revised parts and the feed, commits them with the state, and renames them into place.
    pub fn store(
        &mut self,
        state: State,
        rows: Vec<NewRow>,
        removed: Vec<String>,
        retracted: &[StoredRow],
    ) -> Result<()> {
        let mut state = State { renames: Vec::new(), retirements: BTreeMap::new(), ..state };
        let added: Vec<StoredRow> = rows.iter().map(|new| new.row.clone()).collect();
        let revisions = self.parts.plan(rows, removed)?;
        if !revisions.is_empty() {
            state.epoch += 1;
            let epoch = state.epoch;
            for (&number, revision) in &revisions {
                let bytes = self.parts.encode(number, revision, &self.encoder)?;
                let target = self.folder.part(number).below(&self.folder.root);
                let records = state.parts.get_or_insert_default();
                let record = PartRecord::new(&bytes, epoch);
                match records.get_mut(number) {
                    Some(old) => {
                        state.retirements.insert(target.clone(), retired_path(number, old.epoch));
                        *old = record;
                    }
                    None => records.push(record),
                }
                self.stage(&mut state, target, bytes)?;
            }
            let inventory = json(&Inventory::of(&self.folder, Some(&state))?);
            self.stage(&mut state, INVENTORY.into(), inventory)?;
            let feed = self.encoder.feed(epoch, retracted, &added)?;
            self.stage(&mut state, format!("{FEED}/epoch-{epoch:08}.parquet"), feed)?;
        }
        self.folder.check_owner()?;
        self.refresh()?;
        self.folder.write_json(STATE, &state)?;
        state.put_in_place(&self.root)?;
        self.parts.adopt(revisions);
        self.state = state;
        self.refresh()
    }

    fn stage(&self, state: &mut State, target: String, bytes: Vec<u8>) -> Result<()> {
        let staged = format!("{STAGED}/{}-{}", state.epoch, state.renames.len());
        self.folder.write(&staged, bytes)?;
        state.renames.push((staged, target));
        Ok(())
    }
}
