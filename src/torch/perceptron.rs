//! The poster's coreference classifier: an averaged perceptron on 25 features of a pair.
//!
//! The poster names only three of its features, so the others are those of the thesis's table 4.3.
//! It knows no subsets and no boxes; cardinality, visual and affinity are the logistic scorer's.

use std::cell::RefCell;

use fastrand::Rng;
use tch::Tensor;
use tch::nn::Path;

use super::examples::{Example, IGNORED};
use super::linear::MentionAndLinkWeights;
use super::scorers::Trainable;
use super::tensors::{to_vec, vector};
use crate::features::{Features, THESIS_PAIR_FEATURES, thesis_pair_features};
use crate::grid::pairs;
use crate::inference::Scores;
use crate::model::outputs::sigmoid;
use crate::scene::Label;
use crate::text::Lexicon;

/// Three features beyond the thesis's, and a bias.
const WEIGHTS: usize = THESIS_PAIR_FEATURES + 4;

pub(super) struct Perceptron {
    /// The mean of the weights over all updates so far.
    averaged: Tensor,
    learning: RefCell<Learning>,
    rest: MentionAndLinkWeights,
}

#[derive(Default)]
struct Learning {
    weights: [f32; WEIGHTS],
    sums: [f64; WEIGHTS],
    steps: f64,
}

fn features(scene: &Features, lexicon: &Lexicon, i: usize, j: usize) -> [f32; WEIGHTS] {
    let a = &scene.document.mentions[i];
    let b = &scene.document.mentions[j];
    let same_count = a.plural == b.plural && (a.quantity == b.quantity || a.quantity.min(b.quantity) == 0);
    let both_first = scene.document.previous(i).or(scene.document.previous(j)).is_none();
    let mut row = [0.0; WEIGHTS];
    row[..THESIS_PAIR_FEATURES].copy_from_slice(&thesis_pair_features(&scene.document, lexicon, i, j));
    row[THESIS_PAIR_FEATURES..]
        .copy_from_slice(&[same_count, a.gender.clashes(b.gender), both_first, true].map(f32::from));
    row
}

fn margin(weights: &[f32], features: &[f32]) -> f32 {
    weights.iter().zip(features).map(|(weight, feature)| weight * feature).sum()
}

impl Perceptron {
    pub fn new(path: &Path) -> Self {
        Self {
            averaged: path.zeros_no_train("averaged", &[WEIGHTS as i64]),
            learning: RefCell::default(),
            rest: MentionAndLinkWeights::new(path),
        }
    }
}

impl Trainable for Perceptron {
    fn score(&self, scenes: &[&Features], lexicon: &Lexicon) -> Vec<Scores> {
        let mut scores = self.rest.forward(scenes).into_scores(scenes);
        let weights = to_vec(&self.averaged);
        for (scores, scene) in scores.iter_mut().zip(scenes) {
            for (i, j) in pairs(scene.mention_count()) {
                let coreference = sigmoid(margin(&weights, &features(scene, lexicon, i, j)));
                let labels = [1.0 - coreference, 0.0, 0.0, coreference];
                (scores.relation[(i, j)], scores.relation[(j, i)]) = (labels, labels);
            }
        }
        scores
    }

    /// The perceptron has no gradient, so it learns here, and the loss is that of the other heads.
    fn loss(&self, examples: &[Example], lexicon: &Lexicon, _: &mut Rng) -> Tensor {
        let Learning { weights, sums, steps } = &mut *self.learning.borrow_mut();
        for example in examples {
            for (i, j) in pairs(example.features.mention_count()).filter(|&pair| example.relations[pair] != IGNORED) {
                let sign = if example.relations[(i, j)] == Label::Coreference as i64 { 1.0 } else { -1.0 };
                let row = features(&example.features, lexicon, i, j);
                if sign * margin(weights, &row) <= 0.0 {
                    weights.iter_mut().zip(row).for_each(|(weight, feature)| *weight += sign * feature);
                }
                sums.iter_mut().zip(&*weights).for_each(|(sum, &weight)| *sum += f64::from(weight));
                *steps += 1.0;
            }
        }
        self.averaged
            .shallow_clone()
            .copy_(&vector(&sums.map(|sum| (sum / steps.max(1.0)) as f32), self.averaged.device()));
        self.rest.forward(&Example::features_of(examples)).loss(examples)
    }

    fn learning_rate(&self) -> f64 {
        2e-2
    }
}
