//! One atomic change to a table: which of its images are out of date, and what becomes of each.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use sha2::{Digest, Sha256};

use super::differential::Outdated;
use super::{Applied, REPEATED, Updater};
use crate::engine::corrections::{Correction, Unapplied};
use crate::engine::{Corrected, PixelUse};
use crate::error::Result;
use crate::formats::{PassthroughValues, StoredRow};
use crate::scene::Scene;
use crate::table::stats::{Count, Tallies};
use crate::table::{Log, NewRow, PictureFault, Reject, State};

const NO_IMAGE: &str = "its image is not in the table";

/// All that an image's row is made from, but for its corrections.
pub(super) struct ImageInput {
    pub scene: Scene,
    pub passed: PassthroughValues,
}

pub(super) enum Change {
    Replace(Box<ImageInput>),
    Delete,
    /// Only its corrections have changed.
    Correct,
}

pub(super) type Epoch = IndexMap<String, Change>;

impl ImageInput {
    /// Detected regions are left out, as they are no input.
    pub fn new(mut scene: Scene, passed: PassthroughValues) -> Self {
        scene.regions.retain(|region| !region.detected);
        Self { scene, passed }
    }

    /// Equal for equal inputs.
    pub fn fingerprint(&self) -> Result<[u8; 16]> {
        let Scene { image_id, file_name, image_width, image_height, captions, regions, mentions, extra } = &self.scene;
        let own = (image_id, file_name, image_width, image_height, captions, regions, mentions, extra);
        let own = serde_json::to_vec(&own).expect("a scene is plain data");
        let hash = Sha256::new().chain_update(own).chain_update(self.passed.to_bytes()?).finalize();
        Ok(*hash.first_chunk().expect("a hash is longer"))
    }

    /// About what its row takes in memory.
    pub fn bytes(&self) -> u64 {
        let Scene { captions, regions, extra, .. } = &self.scene;
        let features = regions.iter().flat_map(|region| &region.features).map(|features| 4 * features.len());
        let texts = captions.iter().map(|caption| &caption.text).chain(extra).map(String::len);
        (features.chain(texts).sum::<usize>() + 64 * regions.len() + self.passed.bytes()) as u64
    }
}

/// An image as the table has it.
struct Stored {
    input: ImageInput,
    counted: Vec<Count>,
    row: StoredRow,
}

/// An image that is being annotated.
struct UnderWay {
    passed: PassthroughValues,
    bytes: u64,
    old_row: Option<StoredRow>,
    has_new_input: bool,
}

/// An epoch on its way to the table.
struct Pending<'a> {
    log: &'a Log,
    applied: &'a mut Applied,
    /// The table's state once the epoch is committed.
    state: State,
    under_way: IndexMap<String, UnderWay>,
    removed: Vec<(String, StoredRow)>,
}

impl Updater {
    /// Runs an epoch, whose images have been looked up. `taken` is the watched file that it finishes.
    pub(super) fn commit(
        &mut self,
        epoch: Epoch,
        log: &Log,
        taken: Option<(String, String)>,
        applied: &mut Applied,
        waiting: &mut dyn FnMut(usize) -> Result<()>,
    ) -> Result<()> {
        if epoch.is_empty() && taken.is_none() {
            return Ok(());
        }
        let mut stored = FxHashMap::default();
        self.table.parts.read(epoch.keys().map(String::as_str), |gold, row| {
            let (scene, annotation) = gold.into_annotated();
            let counted = Tallies::of(&scene, &annotation);
            stored.insert(scene.image_id.clone(), Stored { input: ImageInput::new(scene, row.passed()), counted, row });
            Ok(())
        })?;

        let state = self.table.state.clone();
        let mut pending = Pending { log, applied, state, under_way: IndexMap::new(), removed: Vec::new() };
        pending.state.watched.extend(taken);
        let mut outdated = Vec::new();
        for (image_id, change) in epoch {
            if self.table.parts.is_repeated(&image_id) {
                pending.settle_without_row(&image_id, REPEATED);
            } else {
                let stored = stored.remove(&image_id);
                outdated.extend(pending.begin(image_id, change, stored)?);
            }
        }

        let results = self.dataflow.run(outdated, waiting)?;
        results.counts.into_iter().for_each(|((group, name), count)| pending.state.tallies.add(group, &name, count));
        self.store(pending, results.rows.into_iter().collect())
    }

    fn store(&mut self, mut pending: Pending, mut results: FxHashMap<String, Result<Corrected>>) -> Result<()> {
        let mut annotated = Vec::new();
        let mut sizes = Vec::new();
        let mut retracted = Vec::new();
        for (image_id, image) in std::mem::take(&mut pending.under_way) {
            let result = results.remove(&image_id).expect("each scene has a result");
            if let Some(row) = pending.finish(&image_id, &image, result) {
                annotated.push(((row.scene, row.solution.annotation), image.passed));
                sizes.push((image_id, image.bytes));
                retracted.extend(image.old_row);
            }
        }
        let rows = self.table.encoder.rows(annotated)?.into_iter().zip(sizes);
        let rows = rows.map(|(row, (image_id, bytes))| NewRow { image_id, row, bytes }).collect();
        let (removed, removed_rows): (Vec<_>, Vec<_>) = pending.removed.into_iter().unzip();
        retracted.extend(removed_rows);
        self.table.store(pending.state, rows, removed, &retracted)
    }
}

impl Pending<'_> {
    /// Returns what the dataflow is to do of a change, if anything.
    fn begin(&mut self, image_id: String, change: Change, stored: Option<Stored>) -> Result<Option<Outdated>> {
        let (stored_input, counted, old_row) = match stored {
            Some(Stored { input, counted, row }) => (Some(input), counted, Some(row)),
            None => (None, Vec::new(), None),
        };
        let (input, has_new_input) = match (change, stored_input) {
            (Change::Replace(new), Some(old)) if new.fingerprint()? == old.fingerprint()? => (old, false),
            (Change::Replace(new), old) => {
                if new.scene.regions.is_empty() && old.is_some_and(|old| !old.scene.regions.is_empty()) {
                    self.applied.lost_boxes.get_or_insert_with(|| (image_id.clone(), 0)).1 += 1;
                }
                (*new, true)
            }
            (Change::Correct, Some(old)) => (old, false),
            (Change::Delete, _) | (Change::Correct, None) => {
                self.settle_without_row(&image_id, NO_IMAGE);
                let Some(row) = old_row else {
                    self.applied.unchanged += 1;
                    return Ok(None);
                };
                self.applied.deleted += 1;
                self.removed.push((image_id, row));
                return Ok(Some(Outdated { scene: None, corrections: Vec::new(), counted }));
            }
        };
        if !has_new_input && self.log.digest(&image_id).as_ref() == self.state.corrected.get(&image_id) {
            self.applied.unchanged += 1;
            return Ok(None);
        }
        let corrections = self.log.of(&image_id).to_vec();
        let bytes = input.bytes();
        self.under_way.insert(image_id, UnderWay { passed: input.passed, bytes, old_row, has_new_input });
        Ok(Some(Outdated { scene: Some(input.scene), corrections, counted }))
    }

    /// Returns the image's new row, unless it was rejected.
    fn finish(&mut self, image_id: &str, image: &UnderWay, result: Result<Corrected>) -> Option<Corrected> {
        let mut row = match result {
            Ok(row) => row,
            Err(fault) => {
                self.applied.rejects.push(Reject::of_image(image_id, &fault));
                // A stored row whose new input is rejected stays, and a later epoch sees to its corrections.
                if image.old_row.is_none() || !image.has_new_input {
                    self.settle_without_row(image_id, &format!("its scene was rejected: {fault}"));
                }
                return None;
            }
        };
        *(if image.old_row.is_some() { &mut self.applied.replaced } else { &mut self.applied.added }) += 1;
        if let PixelUse::Failed(reason) = &row.solution.pixel_use {
            self.applied.picture_faults.push(PictureFault { image_id: image_id.into(), reason: reason.clone() });
        }
        self.settle(image_id, std::mem::take(&mut row.unapplied));
        Some(row)
    }

    fn settle_without_row(&mut self, image_id: &str, reason: &str) {
        self.settle(image_id, Correction::all_unapplied(self.log.of(image_id), reason));
    }

    /// Records that an image's corrections have been seen to.
    fn settle(&mut self, image_id: &str, unapplied: Vec<Unapplied>) {
        self.state.corrected.remove(image_id);
        self.state.unapplied.remove(image_id);
        self.state.corrected.extend(self.log.digest(image_id).map(|digest| (image_id.to_owned(), digest)));
        if !unapplied.is_empty() {
            self.state.unapplied.insert(image_id.to_owned(), unapplied);
        }
    }
}
