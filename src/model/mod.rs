//! The model file, and the shipped networks: each one's forward pass, and the native back end that runs it on a CPU.

pub(crate) mod backend;
mod calibration;
mod cpu;
mod device;
mod encoder;
mod file;
mod judge;
mod native;
mod network;
pub(crate) mod outputs;
pub(crate) mod parser;
mod settings;
mod support;
pub(crate) mod tagger;
mod word_layer;

pub(crate) use calibration::{Calibration, Calibrations};
pub(crate) use cpu::{NativeParser, NativeScorer, NativeSupport, NativeTagger};
pub use device::Device;
pub(crate) use file::{MAGIC, Model, PixelFacts, Weights};
pub(crate) use native::{Instructions, NativeWeights};
pub(crate) use network::Network;
pub(crate) use settings::{Architecture, PictureSettings, ScorerKind, Scoring, Training};
pub(crate) use support::SupportNetwork;

use crate::error::Result;
use crate::features::Features;
use crate::inference::Scores;

/// Gives scenes their probabilities, on whichever back end and device.
pub(crate) trait Scorer: Send + Sync {
    /// It adds its dense layers' floating-point operations to `flops`.
    fn score(&self, scenes: Vec<Features>, flops: &mut u64) -> Result<Vec<(Features, Scores)>>;
}

/// What the names of a member's weights start with.
pub(crate) fn scorer_name(member: u8) -> String {
    if member == 0 { "scorer".into() } else { format!("scorer{}", member + 1) }
}

/// The members' mean scores, computed for about so many pairs and links at once.
pub(crate) fn mean_scores<M>(
    scenes: &[&Features],
    cells_at_once: usize,
    members: &[M],
    score: impl Fn(&M, &[&Features]) -> Vec<Scores>,
) -> Vec<Scores> {
    let all_scores = |member| {
        let runs = runs(scenes, cells_at_once, |features| features.pairs.len() + features.links.len());
        runs.flat_map(|run| score(member, run)).collect::<Vec<_>>()
    };
    let mut means = all_scores(&members[0]);
    for (count, member) in (1u8..).zip(members).skip(1) {
        for (mean, scores) in means.iter_mut().zip(all_scores(member)) {
            mean.move_towards(&scores, f32::from(count).recip());
        }
    }
    means
}

/// Splits items into runs that end as soon as their sizes reach `limit`.
fn runs<T>(mut items: &[T], limit: usize, size: impl Fn(&T) -> usize) -> impl Iterator<Item = &[T]> {
    std::iter::from_fn(move || {
        let mut total = 0;
        let full = items.iter().position(|item| {
            total += size(item);
            total >= limit
        });
        items.split_off(..full.map_or(items.len(), |last| last + 1)).filter(|run| !run.is_empty())
    })
}
