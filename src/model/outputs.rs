//! What every scorer's logits are about, and how they become probabilities.

use crate::features::Features;
use crate::grid::{Grid, pairs};
use crate::inference::{CARDINALITIES, Scores};
use crate::scene::LexicalType;

/// A mention's logits: its cardinality, its type, and that it is visual.
pub(crate) const MENTION_OUTPUTS: usize = CARDINALITIES + LexicalType::COUNT + 1;

/// A scene, and two of its mentions or a mention and a region.
pub(crate) type Cell = (usize, usize, usize);

/// Every pair of mentions of every scene, in the order of their features.
pub(crate) fn pair_cells(scenes: &[&Features]) -> Vec<Cell> {
    let mut cells = Vec::with_capacity(scenes.iter().map(|scene| scene.pairs.len()).sum());
    for (at, scene) in scenes.iter().enumerate() {
        pairs(scene.mention_count()).for_each(|(i, j)| cells.push((at, i, j)));
    }
    cells
}

/// Every mention and region of every scene.
pub(crate) fn link_cells(scenes: &[&Features]) -> Vec<Cell> {
    let mut cells = Vec::with_capacity(scenes.iter().map(|scene| scene.links.len()).sum());
    for (at, scene) in scenes.iter().enumerate() {
        for mention in 0..scene.mention_count() {
            cells.extend((0..scene.layout.len()).map(|region| (at, mention, region)));
        }
    }
    cells
}

/// Where each scene's rows start, when each has `count` of them, and where the last one's end.
pub(crate) fn offsets(scenes: &[&Features], count: impl Fn(&Features) -> usize) -> Vec<usize> {
    let mut total = 0;
    let ends = scenes.iter().map(|scene| {
        total += count(scene);
        total
    });
    std::iter::once(0).chain(ends).collect()
}

/// Logits, with the cells that their rows are about. A later row replaces an earlier one of the same cell.
pub(crate) struct Outputs<M> {
    pub relations: Vec<(Vec<Cell>, M)>,
    pub links: Vec<(Vec<Cell>, M)>,
    /// One for each round.
    pub mentions: Vec<M>,
}

impl<M> Default for Outputs<M> {
    fn default() -> Self {
        Self { relations: Vec::new(), links: Vec::new(), mentions: Vec::new() }
    }
}

/// Each scene's scores, with relations and affinities still to be filled in.
pub(crate) fn mention_scores(scenes: &[&Features], logits: &[[f32; MENTION_OUTPUTS]]) -> Vec<Scores> {
    let scores = |(scene, first): (&&Features, usize)| {
        let count = scene.mention_count();
        let rows = logits[first..].iter().take(scene.mention_count());
        Scores {
            relation: Grid::filled(count, count, [1.0, 0.0, 0.0, 0.0]),
            affinity: Grid::filled(count, scene.layout.len(), 0.0),
            cardinality: rows.clone().map(|row| softmax(std::array::from_fn(|k| row[k]))).collect(),
            types: rows.clone().map(|row| softmax(std::array::from_fn(|k| row[CARDINALITIES + k]))).collect(),
            visual: rows.map(|row| sigmoid(row[MENTION_OUTPUTS - 1])).collect(),
        }
    };
    scenes.iter().zip(offsets(scenes, Features::mention_count)).map(scores).collect()
}

pub(crate) fn softmax<const N: usize>(logits: [f32; N]) -> [f32; N] {
    let top = logits.into_iter().fold(f32::MIN, f32::max);
    let weights = logits.map(|logit| if logit < top - 14.0 { 0.0 } else { (logit - top).exp() });
    let scale = weights.iter().sum::<f32>().recip();
    weights.map(|weight| weight * scale)
}

pub(crate) fn sigmoid(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}
