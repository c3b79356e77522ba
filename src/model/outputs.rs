//! What every scorer's logits are about, and how they become probabilities.

use crate::features::{Features, Position};
use crate::grid::Grid;
use crate::inference::{CARDINALITIES, Scores};
use crate::scene::LexicalType;

/// A mention's logits: its cardinality, its type, and that it is visual.
pub(crate) const MENTION_OUTPUTS: usize = CARDINALITIES + LexicalType::COUNT + 1;

/// A scene, and two of its mentions or a mention and a region.
pub(crate) type Cell = (usize, usize, usize);

/// The scored pairs of every scene, in the order of their features.
pub(crate) fn pair_cells(scenes: &[&Features]) -> Vec<Cell> {
    all_cells(scenes, |scene| &scene.pair_cells)
}

/// The same for links.
pub(crate) fn link_cells(scenes: &[&Features]) -> Vec<Cell> {
    all_cells(scenes, |scene| &scene.link_cells)
}

fn all_cells(scenes: &[&Features], own: fn(&Features) -> &[(Position, Position)]) -> Vec<Cell> {
    let mut cells = Vec::with_capacity(scenes.iter().map(|scene| own(scene).len()).sum());
    for (at, scene) in scenes.iter().enumerate() {
        cells.extend(own(scene).iter().map(|&(row, column)| (at, row.into(), column.into())));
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
            cardinality: softmax(rows.clone().map(|row| std::array::from_fn(|k| row[k])).collect()),
            types: softmax(rows.clone().map(|row| std::array::from_fn(|k| row[CARDINALITIES + k])).collect()),
            visual: rows.map(|row| sigmoid(row[MENTION_OUTPUTS - 1])).collect(),
        }
    };
    scenes.iter().zip(offsets(scenes, Features::mention_count)).map(scores).collect()
}

/// Of each row. Each step is done for all the rows before the next, so that no row waits for the one before it.
pub(crate) fn softmax<const N: usize>(mut rows: Vec<[f32; N]>) -> Vec<[f32; N]> {
    for logits in &mut rows {
        let top = logits.iter().fold(f32::MIN, |top, &logit| if logit > top { logit } else { top });
        logits.iter_mut().for_each(|logit| *logit -= top);
    }
    rows.as_flattened_mut().iter_mut().for_each(|logit| *logit = small_exp(*logit));
    for weights in &mut rows {
        let scale = weights.iter().sum::<f32>().recip();
        weights.iter_mut().for_each(|weight| *weight *= scale);
    }
    rows
}

/// The exponential of a number up to 0, or 0 where that is negligible. Unlike the system's, it compiles to vector
/// instructions, and gives the same bits everywhere.
#[inline(always)]
fn small_exp(x: f32) -> f32 {
    // Adding this leaves the nearest whole number in a float's low bits.
    const ROUNDER: f32 = 12_582_912.0;
    let rounded = x * std::f32::consts::LOG2_E + ROUNDER;
    let rest = x - (rounded - ROUNDER) * std::f32::consts::LN_2;
    let taylor =
        [1.0 / 120.0, 1.0 / 24.0, 1.0 / 6.0, 0.5, 1.0, 1.0].iter().fold(1.0 / 720.0, |sum, term| sum * rest + term);
    let power_of_two = f32::from_bits((rounded.to_bits() << 23).wrapping_add(1.0f32.to_bits()));
    if x < -14.0 { 0.0 } else { taylor * power_of_two }
}

pub(crate) fn sigmoid(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}

#[test]
fn the_small_exponential_is_the_systems() {
    for x in (0..=14_000).map(|step| step as f32 / -1000.0) {
        assert!((small_exp(x) / x.exp() - 1.0).abs() < 1e-6, "{x}");
    }
    assert_eq!([-14.5, -1e30, f32::NEG_INFINITY].map(small_exp), [0.0; 3]);
    assert!(small_exp(f32::NAN).is_nan());
}
