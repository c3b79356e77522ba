//! Changing a finished table, an epoch at a time.

mod changes;
mod differential;
mod pieces;
mod watch;

pub(crate) use changes::Changes;

use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Watcher;
use crate::engine::corrections::{Correction, Unapplied};
use crate::engine::{Engine, PixelUse};
use crate::error::Result;
use crate::formats::{PassthroughValues, StoredRow};
use crate::scene::Scene;
use crate::table::stats::Tallies;
use crate::table::{Folder, LockedTable, Log, PictureFault, Reject, State};
use differential::{Differential, Event, Touched};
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

/// A locked table, and the dataflow that works out its changes.
pub(crate) struct Updater {
    table: LockedTable,
    engine: Engine,
    dataflow: Differential,
}

/// An epoch on its way to the table.
struct Pending {
    log: Log,
    /// The images that have a new input or new corrections.
    images: IndexSet<String>,
    /// Of those, the rows that the table has.
    stored: IndexMap<String, StoredRow>,
    /// The passthrough columns of those that have a new input.
    passed: IndexMap<String, PassthroughValues>,
    /// The table's state once the epoch is committed.
    state: State,
}

impl Updater {
    /// Waits that long for another update to end.
    pub fn open(folder: Folder, engine: Engine, workers: usize, patience: Duration) -> Result<Self> {
        let table = LockedTable::open(folder, &engine.pipeline, patience)?;
        let dataflow = Differential::start(engine.clone(), &table.state.tallies, workers);
        Ok(Self { table, engine, dataflow })
    }

    pub fn epoch(&self) -> u64 {
        self.table.state.epoch
    }

    /// By image: the corrections that have no effect, or not all of it.
    pub fn unapplied(&self) -> &BTreeMap<String, Vec<Unapplied>> {
        &self.table.state.unapplied
    }

    /// Brings the table up to date with its corrections.
    pub fn apply_corrections(&mut self, watcher: Watcher) -> Result<Applied> {
        let mut applied = Applied::default();
        self.commit(Epoch::new(), None, &mut applied, &mut |done| watcher(done as u64, done as u64)).map(|()| applied)
    }

    /// Runs an epoch, with whatever corrections are new. `taken` is the watched file that it finishes.
    fn commit(
        &mut self,
        epoch: Epoch,
        taken: Option<(String, String)>,
        applied: &mut Applied,
        waiting: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        let mut pending = self.begin(&epoch)?;
        for warning in &pending.log.warnings {
            if !applied.warnings.contains(warning) {
                applied.warnings.push(warning.clone());
            }
        }
        if pending.images.is_empty() && taken.is_none() {
            return Ok(());
        }
        pending.state.watched.extend(taken);
        let touched = self.load(epoch, &mut pending)?;
        let events = self.dataflow.run(touched, waiting)?;
        self.store(pending, events, applied)
    }

    /// Finds out which images the epoch touches.
    fn begin(&self, epoch: &Epoch) -> Result<Pending> {
        let log = Log::read(&self.table.root)?;
        let earlier = &self.table.state.corrected;
        let corrected: BTreeMap<_, _> =
            log.live.iter().map(|(id, live)| (id.clone(), pieces::digest(&pieces::of_corrections(live)))).collect();
        let recorrected = corrected.keys().chain(earlier.keys()).filter(|&id| corrected.get(id) != earlier.get(id));
        Ok(Pending {
            images: epoch.keys().chain(recorrected).cloned().collect(),
            state: State { corrected, renames: Vec::new(), ..self.table.state.clone() },
            stored: IndexMap::new(),
            passed: IndexMap::new(),
            log,
        })
    }

    /// Each touched image's pieces, as they are stored and as they should be.
    fn load(&self, mut epoch: Epoch, pending: &mut Pending) -> Result<Vec<Touched>> {
        let LockedTable { folder, parts, state, .. } = &self.table;
        let mut stored_pieces = FxHashMap::default();
        let changeable = pending.images.iter().map(String::as_str).filter(|id| !parts.is_repeated(id));
        parts.read(folder, changeable, |gold, row| {
            let (scene, annotation) = gold.into_annotated();
            let id = scene.image_id.clone();
            let counts = Tallies::of(&scene, &annotation);
            stored_pieces.insert(id.clone(), (pieces::of_scene(scene, row.passed().to_bytes()?), counts));
            pending.stored.insert(id, row);
            Ok(())
        })?;

        let mut touched = Vec::new();
        for image_id in &pending.images {
            let corrections = pieces::of_corrections(pending.log.of(image_id));
            let (mut before, counted) = stored_pieces.remove(image_id).unwrap_or_default();
            let mut after = match epoch.swap_remove(image_id) {
                Some(Some((scene, values))) => {
                    pieces::of_scene(scene, pending.passed.entry(image_id.clone()).or_insert(values).to_bytes()?)
                }
                Some(None) => Vec::new(),
                None => before.clone(),
            };
            // Of the corrections that a row was solved around only a hash is kept, which stands in for them.
            before.extend(match state.corrected.get(image_id) {
                Some(hash) if Some(hash) != pending.state.corrected.get(image_id) => {
                    vec![Piece::Correction(0, hash.clone())]
                }
                Some(_) => corrections.clone(),
                None => Vec::new(),
            });
            after.extend(corrections);
            before.push(Piece::Counted(counted.clone()));
            after.push(Piece::Counted(counted));
            touched.push(Touched { image_id: image_id.clone(), before, after });
        }
        Ok(touched)
    }

    /// Puts what came out of the dataflow in the table.
    fn store(&mut self, pending: Pending, events: Vec<Event>, applied: &mut Applied) -> Result<()> {
        let Pending { log, images, stored, mut passed, mut state } = pending;
        let mut retracted = FxHashSet::default();
        let mut annotated = FxHashMap::default();
        for event in events {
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
            let old = stored.get(image_id);
            let every_correction = |reason: &str| Correction::all_unapplied(log.of(image_id), reason);
            let unapplied = match annotated.remove(image_id) {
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
                    match self.table.state.corrected.get(image_id) {
                        Some(hash) => state.corrected.insert(image_id.clone(), hash.clone()),
                        None => state.corrected.remove(image_id),
                    };
                    continue;
                }
                Some(Err(fault)) => {
                    applied.rejects.push(Reject::of_image(image_id, &fault));
                    every_correction(&format!("its scene was rejected: {fault}"))
                }
                None if self.table.parts.is_repeated(image_id) => every_correction(REPEATED),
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
            new_rows.keys().chain(&removed).filter_map(|id| stored.get(id).cloned()).collect();
        let (ids, rows): (Vec<String>, Vec<_>) = new_rows.into_iter().unzip();
        let rows = ids.into_iter().zip(self.table.encoder.rows(rows)?).collect();
        self.table.store(state, rows, removed, &old_rows)
    }
}
