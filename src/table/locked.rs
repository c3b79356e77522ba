//! A finished table that this process alone may change.

use std::path::PathBuf;
use std::time::Duration;

use super::folder::Folder;
use super::parts::Parts;
use super::state::{self, FEED, STAGED, STATE, State};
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
        let _lock = state::lock(&root, patience)?;
        let state = State::of(&folder)?
            .ok_or_else(|| Error::file(&folder.root, "its run is unfinished; run annotate again first"))?;
        state.put_in_place(&root)?;
        let parts = Parts::open(&folder)?;
        let encoder = PartEncoder::new(&parts.passed, pipeline, &folder.manifest.model);
        Ok(Self { folder, root, state, parts, encoder, _lock })
    }

    /// Stages the revised parts and the feed, commits them with the state, and renames them into place.
    pub fn store(
        &mut self,
        mut state: State,
        rows: Vec<(String, StoredRow)>,
        removed: Vec<String>,
        retracted: &[StoredRow],
    ) -> Result<()> {
        let added: Vec<StoredRow> = rows.iter().map(|(_, row)| row.clone()).collect();
        let edits = rows.into_iter().map(|(id, row)| (id, Some(row))).chain(removed.into_iter().map(|id| (id, None)));
        let revisions = self.parts.plan(&self.folder, edits);
        if !revisions.is_empty() {
            state.epoch += 1;
            let epoch = state.epoch;
            let mut stage = |target: String, bytes: Vec<u8>| {
                let staged = format!("{STAGED}/{epoch}-{}", state.renames.len());
                self.folder.write(&staged, bytes).map(|()| state.renames.push((staged, target)))
            };
            for (&part, revision) in &revisions {
                let bytes = revision.encode(&self.folder, part, &self.encoder)?;
                stage(self.folder.part(part).below(&self.folder.root), bytes)?;
            }
            stage(format!("{FEED}/epoch-{epoch:08}.parquet"), self.encoder.feed(epoch, retracted, &added)?)?;
        }
        self.folder.check_owner()?;
        self.folder.write_json(STATE, &state)?;
        state.put_in_place(&self.root)?;
        self.parts.adopt(revisions);
        self.state = state;
        Ok(())
    }
}
