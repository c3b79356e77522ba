//! Changing a finished table, an epoch at a time.

mod changes;
mod differential;
mod parts;
mod pieces;
mod watch;

pub(crate) use changes::Changes;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;

use super::Watcher;
use super::folder::Folder;
use super::receipt::{PictureFault, Reject};
use super::state::{self, FEED, STAGED, STATE, State};
use crate::corrections::{Correction, Log, Unapplied};
use crate::error::{Error, Result};
use crate::formats::{PartEncoder, PassthroughValues, StoredRow};
use crate::scene::Scene;
use crate::stages::{PixelUse, Setup};
use crate::stats::Tallies;
use crate::storage::Location;
use differential::{Differential, Event, Touched};
use parts::Parts;
use pieces::Piece;

pub(crate) const REJECTS: &str = "_run/update-rejects.jsonl";
const REPEATED: &str = "its image has several rows in the table, so it cannot be changed";
const NO_IMAGE: &str = "its image is not in the table";

/// By image: its new input, or `None` to delete it.
type Epoch = IndexMap<String, Option<(Scene, PassthroughValues)>>;

/// What one or several epochs did.
#[derive(Default)]
pub(crate) struct Applied {
    pub added: u64,
    /// Annotated again, for a new input or for their corrections.
    pub replaced: u64,
    pub deleted: u64,
    pub unchanged: u64,
    /// Their images keep the rows that they had.
    pub rejects: Vec<Reject>,
    pub picture_faults: Vec<PictureFault>,
    pub warnings: Vec<String>,
}

/// A table that this process alone may change.
pub(crate) struct Updater {
    folder: Folder,
    root: PathBuf,
    state: State,
    parts: Parts,
    setup: Setup,
    encoder: PartEncoder,
    dataflow: Differential,
    _lock: std::fs::File,
}

impl Updater {
    /// Waits that long for another update to end. Finishes the epoch that a killed one committed.
    pub(super) fn open(folder: Folder, setup: Setup, workers: usize, patience: Duration) -> Result<Self> {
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
        let encoder = PartEncoder::new(&parts.passed, &setup.pipeline, &setup.model.hash);
        let dataflow = Differential::start(setup.clone(), &state.tallies, workers);
        Ok(Self { folder, root, state, parts, setup, encoder, dataflow, _lock })
    }

    pub fn epoch(&self) -> u64 {
        self.state.epoch
    }

    /// By image: the corrections that have no effect, or not all of it.
    pub fn unapplied(&self) -> &BTreeMap<String, Vec<Unapplied>> {
        &self.state.unapplied
    }

    /// Brings the table up to date with its corrections.
    pub fn apply_corrections(&mut self, watcher: Watcher) -> Result<Applied> {
        let mut applied = Applied::default();
        self.commit(Epoch::new(), None, &mut applied, &mut |done| watcher(done as u64, done as u64)).map(|()| applied)
    }

    /// Runs an epoch, with whatever corrections are new. `taken` is the watched file that it finishes.
    fn commit(
        &mut self,
        mut epoch: Epoch,
        taken: Option<(String, String)>,
        applied: &mut Applied,
        waiting: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let log = Log::read(&self.root)?;
        applied.warnings.extend(
            log.warnings.iter().filter(|&warning| !applied.warnings.contains(warning)).cloned().collect::<Vec<_>>(),
        );
        let corrected: BTreeMap<_, _> =
            log.live.iter().map(|(id, live)| (id.clone(), pieces::digest(&pieces::of_corrections(live)))).collect();
        let recorrected = corrected
            .keys()
            .chain(self.state.corrected.keys())
            .filter(|&id| corrected.get(id) != self.state.corrected.get(id));
        let images: indexmap::IndexSet<String> = epoch.keys().chain(recorrected).cloned().collect();
        if images.is_empty() && taken.is_none() {
            return Ok(());
        }
        let mut stored = IndexMap::new();
        self.parts.read(
            &self.folder,
            images.iter().map(String::as_str).filter(|id| !self.parts.is_repeated(id)),
            |gold, row| {
                let (scene, annotation) = gold.into_annotated();
                let id = scene.image_id.clone();
                let counts = Tallies::of(&scene, &annotation);
                stored.insert(id, (pieces::of_scene(scene, row.passed().to_bytes()?), counts, row));
                Ok(())
            },
        )?;

        let mut touched = Vec::new();
        let mut passed = IndexMap::new();
        for image_id in &images {
            let own = stored.get_mut(image_id);
            let corrections = pieces::of_corrections(log.of(image_id));
            let (mut before, counted) =
                own.map(|(pieces, counts, _)| (std::mem::take(pieces), std::mem::take(counts))).unwrap_or_default();
            let mut after = match epoch.swap_remove(image_id) {
                Some(Some((scene, values))) => {
                    pieces::of_scene(scene, passed.entry(image_id).or_insert(values).to_bytes()?)
                }
                Some(None) => Vec::new(),
                None => before.clone(),
            };
            // Of the corrections that a row was solved around only a hash is kept, which stands in for them.
            before.extend(match self.state.corrected.get(image_id) {
                Some(hash) if Some(hash) != corrected.get(image_id) => vec![Piece::Correction(0, hash.clone())],
                Some(_) => corrections.clone(),
                None => Vec::new(),
            });
            after.extend(corrections);
            [&mut before, &mut after].into_iter().for_each(|pieces| pieces.push(Piece::Counted(counted.clone())));
            touched.push(Touched { image_id: image_id.clone(), before, after });
        }

        let mut state = State { corrected, renames: Vec::new(), ..self.state.clone() };
        state.watched.extend(taken);
        let mut retracted = rustc_hash::FxHashSet::default();
        let mut annotated = IndexMap::new();
        for event in self.dataflow.run(touched, waiting)? {
            match event {
                Event::Retracted(image_id) => drop(retracted.insert(image_id)),
                Event::Annotated(image_id, row) => drop(annotated.insert(image_id, *row)),
                Event::Counted(((group, name), change)) => state.tallies.add(group, &name, change),
                Event::Failed(_) | Event::EpochDone => {}
            }
        }

        let mut new_rows = IndexMap::new();
        let mut removed = Vec::new();
        for image_id in &images {
            let old = stored.get(image_id).map(|(.., row)| row);
            let every_correction = |reason: &str| Correction::all_unapplied(log.of(image_id), reason);
            let unapplied = match annotated.swap_remove(image_id) {
                Some(Ok(row)) => {
                    *(if old.is_some() { &mut applied.replaced } else { &mut applied.added }) += 1;
                    if let PixelUse::Failed(reason) = row.solution.pixel_use {
                        applied.picture_faults.push(PictureFault { image_id: image_id.clone(), reason });
                    }
                    let values = passed.swap_remove(image_id).or(old.map(StoredRow::passed)).unwrap_or_default();
                    new_rows.insert(image_id.clone(), ((row.scene, row.solution.annotation), values));
                    row.unapplied
                }
                // The stored row stays, and the next epoch sees to its corrections.
                Some(Err(fault)) if old.is_some() && passed.contains_key(image_id) => {
                    applied.rejects.push(Reject::of_image(image_id, &fault));
                    state.corrected.remove(image_id);
                    state
                        .corrected
                        .extend(self.state.corrected.get(image_id).map(|hash| (image_id.clone(), hash.clone())));
                    continue;
                }
                Some(Err(fault)) => {
                    applied.rejects.push(Reject::of_image(image_id, &fault));
                    every_correction(&format!("its scene was rejected: {fault}"))
                }
                None if self.parts.is_repeated(image_id) => every_correction(REPEATED),
                None if retracted.contains(image_id) => {
                    removed.push(image_id.clone());
                    every_correction(NO_IMAGE)
                }
                None => {
                    applied.unchanged += 1;
                    if old.is_some() {
                        state.unapplied.remove(image_id).unwrap_or_default()
                    } else {
                        every_correction(NO_IMAGE)
                    }
                }
            };
            state.unapplied.insert(image_id.clone(), unapplied);
        }
        state.unapplied.retain(|_, unapplied| !unapplied.is_empty());
        applied.deleted += removed.len() as u64;
        let old_rows: Vec<StoredRow> =
            new_rows.keys().chain(&removed).filter_map(|id| Some(stored.get(id)?.2.clone())).collect();
        let (ids, rows): (Vec<String>, Vec<_>) = new_rows.into_iter().unzip();
        let rows = ids.into_iter().zip(self.encoder.rows(rows)?).collect();
        self.store(state, rows, removed, &old_rows)
    }

    /// Stages the revised parts and the feed, commits them with the state, and renames them into place.
    fn store(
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
            let mut stage = |target: String, bytes: Vec<u8>| {
                let staged = format!("{STAGED}/{}-{}", state.epoch, state.renames.len());
                self.folder.write(&staged, bytes).map(|()| state.renames.push((staged, target)))
            };
            for (&part, revision) in &revisions {
                stage(
                    self.folder.part(part).below(&self.folder.root),
                    revision.encode(&self.folder, part, &self.encoder)?,
                )?;
            }
            let epoch = self.state.epoch + 1;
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
