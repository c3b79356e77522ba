//! The loss of any scorer's logits, and the probabilities of the thesis's scorers.

use tch::{Reduction, Tensor};

use super::examples::{Example, IGNORED};
use super::tensors::{to_rows, to_vec, vector};
use crate::features::Features;
use crate::grid::cells;
use crate::inference::{CARDINALITIES, Scores};
use crate::model::outputs::{self, Cell, mention_scores, sigmoid, softmax};
use crate::scene::{Label, LexicalType};

pub(super) type Outputs = outputs::Outputs<Tensor>;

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

impl Outputs {
    /// Probabilities, for scorers whose pairs are the [`ordered_cells`].
    pub(super) fn into_scores(self, scenes: &[&Features]) -> Vec<Scores> {
        let mut scores = mention_scores(scenes, &to_rows(&self.mentions[0]));
        for (cells, logits) in &self.relations {
            for (&(at, i, j), labels) in cells.iter().zip(softmax(to_rows(logits))) {
                scores[at].relation[(i, j)] = labels;
                if scenes[at].document.neighbours(i).contains(&j) {
                    scores[at].relation[(j, i)] = Label::reverse_scores(labels);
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

    pub(super) fn loss(&self, examples: &[Example]) -> Tensor {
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
            + classes(&parts[1], per_mention(|example| &example.types)) * 0.2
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
