//! What became of one unit's rows.

use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::inventory::PartRecord;
use super::stats::Tallies;
use crate::engine::{PixelUse, Solution};
use crate::formats::Place;
use crate::inference::Effort;
use crate::scene::Scene;

/// In the order that receipts store their costs in.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Stage {
    Read,
    Chunk,
    Featurize,
    Score,
    Look,
    Solve,
    Write,
}

impl Stage {
    pub const NAMES: [&str; 7] = ["read", "chunk", "featurize", "score", "look", "solve", "write"];

    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }
}

/// What each [`Stage`] has spent.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Costs(pub [Cost; Stage::NAMES.len()]);

impl Costs {
    pub fn of(&mut self, stage: Stage) -> &mut Cost {
        &mut self.0[stage as usize]
    }
}

impl std::ops::AddAssign for Costs {
    fn add_assign(&mut self, other: Self) {
        self.0.iter_mut().zip(other.0).for_each(|(sum, cost)| *sum += cost);
    }
}

/// How much of a rejected line is copied.
const KEPT_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Receipt {
    /// Format 1 has none.
    pub part: Option<PartRecord>,
    pub counts: Counts,
    pub costs: Costs,
    pub solver: Effort,
    pub tallies: Tallies,
    pub starts_file: bool,
    pub lines: u64,
    pub rejects: Vec<Reject>,
    pub picture_faults: Vec<PictureFault>,
    /// [`id_hash`] of each row written, in sixteen hexadecimal digits.
    pub id_hashes: String,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Cost {
    pub seconds: f64,
    /// Of the networks' dense layers.
    pub flops: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Reject {
    pub source: String,
    /// In a receipt it counts from the unit's start.
    pub line: Option<u64>,
    pub byte: Option<u64>,
    pub row: Option<u64>,
    pub image_id: Option<String>,
    pub reason: String,
    pub text: Option<String>,
}

/// A scene that was annotated without the pixels that it should have had.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PictureFault {
    pub image_id: String,
    pub reason: String,
}

pub(crate) fn id_hash(image_id: &str) -> String {
    crate::digest(image_id.as_bytes())[..16].to_owned()
}

impl Receipt {
    pub fn add_row(&mut self, scene: &Scene, solution: &Solution) {
        let Solution { annotation, effort, pixel_use } = solution;
        if let PixelUse::Failed(reason) = pixel_use {
            self.picture_faults.push(PictureFault { image_id: scene.image_id.clone(), reason: reason.clone() });
        }
        self.counts += Counts::of_row(scene, solution);
        self.solver += *effort;
        self.tallies.add_scene(scene, annotation);
        self.id_hashes += &id_hash(&scene.image_id);
    }

    pub fn add_reject(&mut self, place: Place, image_id: Option<String>, reason: String) {
        self.counts += Counts { rows_in: 1, rejects: 1, ..Counts::default() };
        self.rejects.push(Reject::new(place, image_id, reason));
    }

    pub fn ids(&self) -> impl Iterator<Item = u64> {
        let digits = self.id_hashes.as_bytes().chunks(16);
        digits.filter_map(|digits| u64::from_str_radix(std::str::from_utf8(digits).ok()?, 16).ok())
    }
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.seconds += other.seconds;
        self.flops += other.flops;
    }
}

impl Reject {
    pub(crate) fn new(
        Place { source, line, byte, row, text }: Place,
        image_id: Option<String>,
        reason: String,
    ) -> Self {
        let text = (!text.is_empty())
            .then(|| String::from_utf8_lossy(text[..text.len().min(KEPT_BYTES)].trim_ascii_end()).into_owned());
        Self { source: source.to_string(), line, byte, row, image_id, reason, text }
    }

    /// For a scene whose place in its file is no longer known.
    pub(crate) fn of_image(image_id: &str, fault: &crate::error::Error) -> Self {
        Self::new(Place::of(&format!("image {image_id}").into()), Some(image_id.into()), fault.to_string())
    }
}

impl std::fmt::Display for Reject {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { line, byte, row, .. } = *self;
        write!(
            out,
            "{}: {}",
            Place { source: (*self.source).into(), line, byte, row, text: Default::default() },
            self.reason
        )
    }
}

/// How many of so many rows may be rejected, unless `--max-rejects` says otherwise.
pub(crate) fn default_reject_limit(rows: u64) -> u64 {
    (rows / 100).max(10)
}
