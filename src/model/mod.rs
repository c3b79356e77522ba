//! The networks, their training and the model file. This is the only user of tch.

mod calibration;
mod device;
mod examples;
mod file;
mod gather;
mod linear;
mod network;
mod perceptron;
mod pixels;
mod scorer;
mod tagger;
mod tensors;
mod thesis;
mod training;

pub(crate) use calibration::Calibration;
pub use device::Device;
pub(crate) use examples::Corpus;
pub(crate) use file::Model;
pub(crate) use gather::{DeviceNetworks, Gatherer};
pub(crate) use pixels::{
    Cache, DEFAULT_VISION, PictureSettings, PixelExample, PixelHeads, VisionInput, VisionOutput, train_pixels,
};
pub(crate) use tensors::take_flops;
pub(crate) use training::{Start, Training, train};

use std::num::NonZeroU8;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tch::nn::VarStore;

use crate::error::{Error, Result};
use crate::features::Features;
use crate::inference::Scores;
use crate::scene::Span;
use crate::text::{Convention, Lexicon, Tokens};
use scorer::Scorer;
use tagger::Tagger;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ScorerKind {
    /// [`network`]
    #[default]
    Entiflow,
    /// [`linear`]
    Logistic,
    /// [`perceptron`]
    Perceptron,
    /// [`thesis`]
    Thesis,
}

/// The shape of a model's networks: a pipeline's `[training.architecture]`, and a model file's header.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Architecture {
    pub scorer: ScorerKind,
    pub mention_width: u16,
    pub pair_width: u16,
    pub link_width: u16,
    /// Rounds of the `entiflow` scorer, the first included.
    pub rounds: u8,
    /// How many `entiflow` scorers are trained apart, to be averaged.
    pub members: u8,
    pub tagger_width: u16,
    /// How far each of the tagger's layers looks to either side.
    pub tagger_dilations: Vec<u8>,
}

impl Default for Architecture {
    fn default() -> Self {
        Self {
            scorer: ScorerKind::Entiflow,
            mention_width: 64,
            pair_width: 48,
            link_width: 32,
            rounds: 4,
            members: 2,
            tagger_width: 32,
            tagger_dilations: vec![1, 2],
        }
    }
}

/// How much work the `entiflow` scorer spends on a scene: a pipeline's `[scoring]`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Scoring {
    /// At most this many of the model's rounds.
    pub rounds: NonZeroU8,
    /// At most this many of its members.
    pub members: NonZeroU8,
    /// What the first round is this sure of is not scored again.
    pub settled: f32,
    /// Whether the device's one thread scores for all workers, as it does on a GPU.
    pub gather: bool,
}

impl Scoring {
    /// What training runs.
    const FULL: Self = Self { rounds: NonZeroU8::MAX, members: NonZeroU8::MAX, settled: 0.985, gather: false };
}

impl Default for Scoring {
    /// Categories settle so much that further rounds gain next to nothing.
    fn default() -> Self {
        Self { rounds: const { NonZeroU8::new(2).unwrap() }, members: NonZeroU8::MIN, settled: 0.95, gather: false }
    }
}

impl Architecture {
    pub fn check(&self) -> Result<(), String> {
        let widths = [self.mention_width, self.pair_width, self.link_width, self.tagger_width];
        let sound = widths.iter().all(|width| (8..=1024).contains(width))
            && [self.rounds, self.members].iter().all(|count| (1..=8).contains(count));
        if sound && self.tagger_dilations.len() <= 16 {
            return Ok(());
        }
        Err("an architecture has widths of 8 to 1024, 1 to 8 rounds and members, and at most 16 tagger layers".into())
    }

    fn build_tagger(&self, store: &VarStore, lexicon: &Lexicon) -> Tagger {
        Tagger::new(&(store.root() / "tagger"), self, lexicon)
    }

    fn members(&self, scoring: Scoring) -> std::ops::Range<u8> {
        0..if self.scorer == ScorerKind::Entiflow { self.members.min(scoring.members.get()) } else { 1 }
    }

    fn build_scorer(&self, store: &VarStore, member: u8, scoring: Scoring, lexicon: &Lexicon) -> Box<dyn Scorer> {
        let path = store.root() / scorer_name(member);
        match self.scorer {
            ScorerKind::Entiflow => Box::new(network::Network::new(&path, self, scoring, lexicon)),
            ScorerKind::Logistic => Box::new(linear::Logistic::new(&path)),
            ScorerKind::Perceptron => Box::new(perceptron::Perceptron::new(&path)),
            ScorerKind::Thesis => Box::new(thesis::ThesisNetwork::new(&path, lexicon)),
        }
    }
}

fn scorer_name(member: u8) -> String {
    if member == 0 { "scorer".into() } else { format!("scorer{}", member + 1) }
}

/// A model's networks on a device, for one thread's use.
pub(crate) struct Networks {
    model: Arc<Model>,
    tagger: Tagger,
    scorers: Vec<Box<dyn Scorer>>,
    /// Pairs and links scored at once: on a CPU few enough to stay in its cache.
    rows_at_once: usize,
}

impl Networks {
    pub fn new(model: Arc<Model>, scoring: Scoring, device: Device) -> Result<Self> {
        let device = device.open()?;
        let store = VarStore::new(device);
        let tagger = model.architecture.build_tagger(&store, &model.lexicon);
        let scorers = model
            .architecture
            .members(scoring)
            .map(|member| model.architecture.build_scorer(&store, member, scoring, &model.lexicon))
            .collect();
        model.weights.load_into(&store).map_err(|cause| Error::file(&model.name, cause))?;
        Ok(Self { model, tagger, scorers, rows_at_once: if device.is_cuda() { 1 << 17 } else { 1 << 12 } })
    }

    /// Each scene's mentions, in reading order.
    pub fn chunk(&self, scenes: &[&Tokens], convention: Convention) -> Vec<Vec<Span>> {
        let _no_gradients = tch::no_grad_guard();
        let runs = runs(scenes, self.rows_at_once / 4, |tokens| tokens.all.len());
        runs.flat_map(|run| self.tagger.chunk(run, convention, &self.model.lexicon)).collect()
    }

    pub fn score(&self, scenes: &[&Features]) -> Vec<Scores> {
        let _no_gradients = tch::no_grad_guard();
        let runs = runs(scenes, self.rows_at_once, |features| features.pairs.len() + features.links.len());
        let averaged = |run| {
            let mut mean = self.scorers[0].score(run, &self.model.lexicon);
            for (count, scorer) in (1u8..).zip(&self.scorers).skip(1) {
                let scores = scorer.score(run, &self.model.lexicon);
                mean.iter_mut()
                    .zip(&scores)
                    .for_each(|(mean, scores)| mean.move_towards(scores, f32::from(count).recip()));
            }
            mean
        };
        runs.flat_map(averaged).collect()
    }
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
