//! What became of one unit's rows.

use serde::{Deserialize, Serialize};

use super::inventory::PartRecord;
use super::stats::Tallies;
use crate::engine::rows::is_category_id;
use crate::engine::{PixelUse, Solution};
use crate::formats::Place;
use crate::inference::Effort;
use crate::scene::{Region, Scene, Solved};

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
pub(crate) struct Counts {
    pub rows_in: u64,
    pub rows_out: u64,
    pub rejects: u64,
    pub mentions: u64,
    pub entities: u64,
    pub links: u64,
    pub relations: u64,
    pub unusable_regions: u64,
    pub scenes_out_of_budget: u64,
    pub picture_faults: u64,
    /// Runs of table version 1 have none of these.
    #[serde(default)]
    pub misfit_regions: u64,
    #[serde(default)]
    pub doubtful_regions: u64,
    #[serde(default)]
    pub regions_with_category_ids: u64,
    #[serde(default)]
    pub regions_under_min_score: u64,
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
    pub fn add_row(&mut self, scene: &Scene, Solution { annotation, effort, pixel_use }: &Solution) {
        if let PixelUse::Failed(reason) = pixel_use {
            self.picture_faults.push(PictureFault { image_id: scene.image_id.clone(), reason: reason.clone() });
        }
        let regions =
            |holds: &dyn Fn(&Region) -> bool| scene.regions.iter().filter(|region| holds(region)).count() as u64;
        self.counts += Counts {
            rows_in: 1,
            rows_out: 1,
            rejects: 0,
            mentions: annotation.mentions.len() as u64,
            entities: annotation.entities.len() as u64,
            links: annotation.entities.iter().map(|entity| entity.links.len() as u64).sum(),
            relations: annotation.relations.len() as u64,
            unusable_regions: regions(&|region| scene.visible_rect(region).is_none()),
            scenes_out_of_budget: (annotation.solved == Solved::Budget).into(),
            picture_faults: matches!(pixel_use, PixelUse::Failed(_)).into(),
            misfit_regions: regions(&|region| scene.is_misfit(region)),
            doubtful_regions: regions(&|region| region.scores_under(Region::DOUBTFUL_SCORE)),
            regions_with_category_ids: regions(&|region| region.category.as_deref().is_some_and(is_category_id)),
            regions_under_min_score: 0,
        };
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

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.rows_in += other.rows_in;
        self.rows_out += other.rows_out;
        self.rejects += other.rejects;
        self.mentions += other.mentions;
        self.entities += other.entities;
        self.links += other.links;
        self.relations += other.relations;
        self.unusable_regions += other.unusable_regions;
        self.scenes_out_of_budget += other.scenes_out_of_budget;
        self.picture_faults += other.picture_faults;
        self.misfit_regions += other.misfit_regions;
        self.doubtful_regions += other.doubtful_regions;
        self.regions_with_category_ids += other.regions_with_category_ids;
        self.regions_under_min_score += other.regions_under_min_score;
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
