//! Every kind of scorer, on libtorch.

use std::sync::Arc;

use fastrand::Rng;
use tch::Tensor;
use tch::nn::VarStore;

use super::backend::{Torch, load_weights};
use super::examples::Example;
use super::pool::Pool;
use super::tensors::take_flops;
use super::{linear, perceptron, thesis};
use crate::error::Result;
use crate::features::Features;
use crate::inference::Scores;
use crate::model::{Architecture, Device, Model, Network, Scorer, ScorerKind, Scoring, mean_scores, scorer_name};
use crate::text::{Convention, Lexicon};

pub(super) trait Trainable: Send {
    fn score(&self, scenes: &[&Features], lexicon: &Lexicon) -> Vec<Scores>;

    /// The summed loss of the examples.
    fn loss(&self, examples: &[Example], lexicon: &Lexicon, noise: &mut Rng) -> Tensor;

    fn learning_rate(&self) -> f64;
}

/// One of a model's scorers, with new variables in the store.
pub(super) fn build(
    store: &VarStore,
    member: u8,
    architecture: &Architecture,
    scoring: Scoring,
    lexicon: &Lexicon,
) -> Box<dyn Trainable> {
    let path = store.root() / scorer_name(member);
    match architecture.scorer {
        ScorerKind::Entiflow => Box::new(Shipped {
            network: Network::new(store, member, architecture, scoring, lexicon).expect("a store makes any variable"),
            backend: Torch(store.device()),
        }),
        ScorerKind::Logistic => Box::new(linear::Logistic::new(&path)),
        ScorerKind::Perceptron => Box::new(perceptron::Perceptron::new(&path)),
        ScorerKind::Thesis => Box::new(thesis::ThesisNetwork::new(&path, lexicon)),
    }
}

struct Shipped {
    network: Network<Torch>,
    backend: Torch,
}

impl Trainable for Shipped {
    fn score(&self, scenes: &[&Features], lexicon: &Lexicon) -> Vec<Scores> {
        self.network.score(&self.backend, scenes, lexicon)
    }

    fn loss(&self, examples: &[Example], lexicon: &Lexicon, noise: &mut Rng) -> Tensor {
        self.network.forward(&self.backend, &Example::features_of(examples), lexicon, Some(noise)).0.loss(examples)
    }

    fn learning_rate(&self) -> f64 {
        3e-3
    }
}

/// A model's scorers on a device, for one thread's use at a time.
pub(super) struct Ensemble {
    model: Arc<Model>,
    members: Vec<Box<dyn Trainable>>,
    /// On a CPU, few enough to stay in its cache.
    cells_at_once: usize,
}

impl Ensemble {
    pub fn load(model: Arc<Model>, convention: Convention, scoring: Scoring, device: Device) -> Result<Self> {
        let device = device.open()?;
        let store = VarStore::new(device);
        let Model { architecture, lexicon, .. } = &*model;
        let members = architecture.members_for(convention, scoring);
        let members = members.map(|member| build(&store, member, architecture, scoring, lexicon)).collect();
        load_weights(&model, &store)?;
        Ok(Self { model, members, cells_at_once: if device.is_cuda() { 1 << 17 } else { 1 << 12 } })
    }

    pub fn score(&self, scenes: &[&Features]) -> Vec<Scores> {
        let _no_gradients = tch::no_grad_guard();
        mean_scores(scenes, self.cells_at_once, &self.members, |member, run| member.score(run, &self.model.lexicon))
    }
}

/// Each worker scores its own scenes.
impl Scorer for Pool<Ensemble> {
    fn score(&self, scenes: Vec<Features>, flops: &mut u64) -> Result<Vec<(Features, Scores)>> {
        let scores = self.with(|ensemble| ensemble.score(&scenes.iter().collect::<Vec<_>>()))?;
        *flops += take_flops();
        Ok(scenes.into_iter().zip(scores).collect())
    }
}
