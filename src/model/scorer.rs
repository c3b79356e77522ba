//! What every scorer offers, and the outputs and losses that they share.

use fastrand::Rng;
use tch::{Reduction, Tensor};

use super::examples::{Example, IGNORED};
use super::tensors::{sigmoid, softmax, to_rows, to_vec, vector};
use crate::features::Features;
use crate::grid::{Grid, cells};
use crate::inference::{CARDINALITIES, Scores};
use crate::scene::{Label, LexicalType};
use crate::text::Lexicon;

pub(super) trait Scorer: Send {
    fn score(&self, scenes: &[&Features], lexicon: &Lexicon) -> Vec<Scores>;

    /// The summed loss of the examples.
    fn loss(&self, examples: &[Example], lexicon: &Lexicon, noise: &mut Rng) -> Tensor;

    fn learning_rate(&self) -> f64;
}

/// A mention's logits: its cardinality, its type, and that it is visual.
pub(super) const MENTION_OUTPUTS: usize = CARDINALITIES + LexicalType::COUNT + 1;

/// A scene, and two of its mentions or a mention and a region.
pub(super) type Cell = (usize, usize, usize);

/// Every mention and region of every scene.
pub(super) fn link_cells(scenes: &[&Features]) -> Vec<Cell> {
    let of_scene = |(at, scene): (usize, &&Features)| {
        cells(scene.mention_count(), scene.layout.len()).map(move |(m, r)| (at, m, r))
    };
    scenes.iter().enumerate().flat_map(of_scene).collect()
}

/// The thesis's pairs: those of one caption in reading order, or those across captions in both orders.
pub(super) fn ordered_cells(scenes: &[&Features], same_caption: bool) -> Vec<Cell> {
    let mut found = Vec::new();
    for (at, scene) in scenes.iter().enumerate() {
        let wanted = |&(i, j): &(usize, usize)| match scene.document.neighbours(i).contains(&j) {
            true => same_caption && i < j,
            false => !same_caption,
        };
        found.extend(cells(scene.mention_count(), scene.mention_count()).filter(wanted).map(|(i, j)| (at, i, j)));
    }
    found
}

/// Where each scene's rows start, when each has `count` of them.
pub(super) fn offsets(scenes: &[&Features], count: impl Fn(&Features) -> usize) -> Vec<usize> {
    scenes.iter().scan(0, |total, scene| Some(std::mem::replace(total, *total + count(scene)))).collect()
}

/// Logits, with the cells that their rows are about. A later row replaces an earlier one of the same cell.
#[derive(Default)]
pub(super) struct Outputs {
    pub relations: Vec<(Vec<Cell>, Tensor)>,
    pub links: Vec<(Vec<Cell>, Tensor)>,
    /// One for each round.
    pub mentions: Vec<Tensor>,
}

impl Outputs {
    /// Probabilities, for scorers whose pairs are the [`ordered_cells`].
    pub fn into_scores(self, scenes: &[&Features]) -> Vec<Scores> {
        let mut scores = mention_scores(scenes, &self.mentions[0]);
        for (cells, logits) in &self.relations {
            for (&(at, i, j), logits) in cells.iter().zip(to_rows(logits)) {
                scores[at].relation[(i, j)] = softmax(logits);
                if scenes[at].document.neighbours(i).contains(&j) {
                    scores[at].relation[(j, i)] = Label::reverse_scores(softmax(logits));
                }
            }
        }
        for (cells, logits) in &self.links {
            cells
                .iter()
                .zip(to_vec(logits))
                .for_each(|(&(at, m, r), logit)| scores[at].affinity[(m, r)] = sigmoid(logit));
        }
        scores
    }

    pub fn loss(&self, examples: &[Example]) -> Tensor {
        let device = self.mentions[0].device();
        let classes = |logits: &Tensor, targets: Vec<i64>| {
            logits.cross_entropy_loss::<Tensor>(&vector(&targets, device), None, Reduction::Sum, IGNORED, 0.0)
        };
        let binary = |logits: &Tensor, weighted: &mut dyn Iterator<Item = (i64, f32)>| {
            let (targets, weights): (Vec<f32>, Vec<f32>) = weighted
                .map(|(target, weight)| if target == IGNORED { (0.0, 0.0) } else { (target as f32, weight) })
                .unzip();
            logits.squeeze_dim(1).binary_cross_entropy_with_logits(
                &vector(&targets, device),
                Some(&vector(&weights, device)),
                None,
                Reduction::Sum,
            )
        };
        let per_mention = |target: fn(&Example) -> &[i64]| -> Vec<i64> {
            examples.iter().flat_map(target).copied().collect::<Vec<_>>().repeat(self.mentions.len())
        };
        let parts =
            Tensor::cat(&self.mentions, 0).split_with_sizes([CARDINALITIES as i64, LexicalType::COUNT as i64, 1], 1);
        let mut loss = classes(&parts[0], per_mention(|example| &example.cardinality)) * 0.25
            + classes(&parts[1], per_mention(|example| &example.types)) * 0.1
            + binary(&parts[2], &mut per_mention(|example| &example.visual).into_iter().map(|target| (target, 1.0)));
        for (cells, logits) in &self.relations {
            loss += classes(logits, cells.iter().map(|&(at, i, j)| examples[at].relations[(i, j)]).collect());
        }
        for (cells, logits) in &self.links {
            loss += binary(
                logits,
                &mut cells.iter().map(|&(at, m, r)| (examples[at].links[(m, r)], examples[at].link_weight)),
            );
        }
        loss
    }
}

/// Each scene's scores, with relations and affinities still to be filled in.
pub(super) fn mention_scores(scenes: &[&Features], logits: &Tensor) -> Vec<Scores> {
    let logits = to_rows::<MENTION_OUTPUTS>(logits);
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
