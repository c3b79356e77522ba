//! The networks, their training and the model file. This is the only user of tch.

mod device;
mod examples;
mod file;
mod linear;
mod network;
mod perceptron;
mod scorer;
mod tagger;
mod tensors;
mod thesis;
mod training;

pub use device::Device;
pub(crate) use examples::Corpus;
pub(crate) use file::Model;
pub(crate) use training::{Start, Training, train};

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
    pub tagger_width: u16,
    /// How far each of the tagger's layers looks to either side.
    pub tagger_dilations: Vec<u8>,
}

impl Default for Architecture {
    fn default() -> Self {
        Self {
            scorer: ScorerKind::Entiflow,
            mention_width: 96,
            pair_width: 64,
            link_width: 48,
            rounds: 3,
            tagger_width: 48,
            tagger_dilations: vec![1, 2, 1],
        }
    }
}

impl Architecture {
    pub fn check(&self) -> Result<(), String> {
        let widths = [self.mention_width, self.pair_width, self.link_width, self.tagger_width];
        let sound = widths.iter().all(|width| (8..=1024).contains(width)) && (1..=8).contains(&self.rounds);
        if sound && self.tagger_dilations.len() <= 16 {
            return Ok(());
        }
        Err("an architecture has widths of 8 to 1024, 1 to 8 rounds and at most 16 tagger layers".into())
    }

    fn build_tagger(&self, store: &VarStore, lexicon: &Lexicon) -> Tagger {
        Tagger::new(&(store.root() / "tagger"), self, lexicon)
    }

    fn build_scorer(&self, store: &VarStore, lexicon: &Lexicon) -> Box<dyn Scorer> {
        let path = store.root() / "scorer";
        match self.scorer {
            ScorerKind::Entiflow => Box::new(network::Network::new(&path, self, lexicon)),
            ScorerKind::Logistic => Box::new(linear::Logistic::new(&path)),
            ScorerKind::Perceptron => Box::new(perceptron::Perceptron::new(&path)),
            ScorerKind::Thesis => Box::new(thesis::ThesisNetwork::new(&path, lexicon)),
        }
    }
}

/// A model's networks on a device, for one thread's use.
pub(crate) struct Networks {
    model: Arc<Model>,
    tagger: Tagger,
    scorer: Box<dyn Scorer>,
    /// Pairs and links scored at once: on a CPU few enough to stay in its cache.
    rows_at_once: usize,
}

impl Networks {
    pub fn new(model: Arc<Model>, device: Device) -> Result<Self> {
        let device = device.open()?;
        let store = VarStore::new(device);
        let tagger = model.architecture.build_tagger(&store, &model.lexicon);
        let scorer = model.architecture.build_scorer(&store, &model.lexicon);
        model.weights.load_into(&store).map_err(|cause| Error::file(&model.name, cause))?;
        Ok(Self { model, tagger, scorer, rows_at_once: if device.is_cuda() { 1 << 17 } else { 1 << 12 } })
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
        runs.flat_map(|run| self.scorer.score(run, &self.model.lexicon)).collect()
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
