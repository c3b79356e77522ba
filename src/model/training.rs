//! Trains the tagger and the scorers side by side, each on a thread of its own.

use std::sync::Arc;

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use tch::Tensor;
use tch::nn::{AdamW, OptimizerConfig, VarStore};

use super::examples::{Corpus, Example, fold};
use super::file::Weights;
use super::{Architecture, Device, Model, Scoring, scorer_name};
use crate::error::{Error, Result};
use crate::text::{Convention, Lexicon, Tokens};

/// A pipeline's `[training]` table; docs/training.md describes each key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Training {
    pub epochs: u16,
    pub tagger_epochs: u16,
    pub pixel_epochs: u16,
    pub coco_repeats: u8,
    pub batch_size: std::num::NonZeroUsize,
    pub weight_decay: f64,
    pub seed: u32,
    pub architecture: Architecture,
}

impl Default for Training {
    fn default() -> Self {
        Self {
            epochs: 13,
            tagger_epochs: 13,
            pixel_epochs: 8,
            coco_repeats: 2,
            batch_size: const { std::num::NonZeroUsize::new(32).unwrap() },
            weight_decay: 0.1,
            seed: 1,
            architecture: Architecture::default(),
        }
    }
}

/// Told of each finished epoch: the network's name, the epoch and their number, and the mean loss.
pub(crate) type Progress<'a> = &'a (dyn Fn(&str, u16, u16, f64) + Sync);

/// Where a new model's words come from.
pub(crate) enum Start {
    Words(Lexicon),
    /// A network that gets no epochs is copied from this model too.
    Model(Arc<Model>),
}

impl Start {
    pub fn lexicon(&self) -> &Lexicon {
        match self {
            Self::Words(lexicon) => lexicon,
            Self::Model(model) => &model.lexicon,
        }
    }

    /// The model to copy a network from, if it gets no epochs.
    fn kept(&self, epochs: u16) -> Result<Option<&Model>> {
        match self {
            _ if epochs > 0 => Ok(None),
            Self::Model(model) => Ok(Some(model)),
            Self::Words(_) => {
                Err(Error::Usage("a new word table needs both networks trained, so neither may have 0 epochs".into()))
            }
        }
    }
}

pub(crate) fn train(
    corpus: &Corpus,
    start: &Start,
    settings: &Training,
    device: Device,
    progress: Progress,
) -> Result<Model> {
    if corpus.scenes.iter().all(|(gold, _)| gold.spans().is_empty()) {
        return Err(Error::Failed("there is no labelled mention to train on".into()));
    }
    let kept_tagger = start.kept(settings.tagger_epochs)?;
    let kept_scorer = start.kept(settings.epochs)?;
    let device = device.open()?;
    let [for_tagger, for_scorer] =
        [kept_tagger, kept_scorer].map(|kept| kept.map_or(&settings.architecture, |model| &model.architecture).clone());
    let architecture = Architecture {
        tagger_width: for_tagger.tagger_width,
        tagger_dilations: for_tagger.tagger_dilations,
        ..for_scorer
    };
    let lexicon = kept_scorer.map_or_else(
        || start.lexicon().with_types(&corpus.lemma_types(start.lexicon())),
        |model| model.lexicon.clone(),
    );

    // Of all the threads, only the thesis's scorer draws on libtorch's generator, so none disturbs another.
    tch::manual_seed(settings.seed.into());
    let tagger_store = VarStore::new(device);
    let scorer_stores: Vec<_> = architecture.members(Scoring::FULL).map(|_| VarStore::new(device)).collect();
    let tagger = architecture.build_tagger(&tagger_store, &lexicon);
    let scorers: Vec<_> = (0..)
        .zip(&scorer_stores)
        .map(|(member, store)| (member, store, architecture.build_scorer(store, member, Scoring::FULL, &lexicon)))
        .collect();
    let (counts, fold_counts) =
        kept_scorer.map_or_else(|| corpus.counts(&lexicon), |model| (model.counts.clone(), Vec::new()));
    let trainer = &Trainer { corpus, settings, progress };
    let known = &lexicon;
    let fold_counts = &fold_counts;
    let tagger_variables = &tagger_store;
    std::thread::scope(|scope| {
        scope.spawn(move || {
            trainer.fit("tagger", tagger_variables, settings.tagger_epochs, 6e-3, |batch, noise| {
                let scenes = batch.iter().map(|&index| {
                    let (gold, convention) = &corpus.scenes[index];
                    (Tokens::of(&gold.scene, known), gold.spans().to_vec(), *convention)
                });
                tagger.loss(&scenes.collect::<Vec<_>>(), known, noise)
            });
        });
        for (member, store, scorer) in scorers {
            scope.spawn(move || {
                trainer.fit(&scorer_name(member), store, settings.epochs, scorer.learning_rate(), |batch, noise| {
                    let examples = batch.iter().map(|&index| {
                        let (gold, convention) = &corpus.scenes[index];
                        Example::new(gold, *convention, known, &fold_counts[fold(&gold.scene)], noise)
                    });
                    let examples: Vec<_> = examples.collect();
                    scorer.loss(&examples, known, noise) / batch.len() as f64
                });
            });
        }
    });

    let mut weights = Weights::default();
    for (store, kept) in scorer_stores.iter().map(|store| (store, kept_scorer)).chain([(&tagger_store, kept_tagger)]) {
        if let Some(base) = kept {
            base.weights.load_into(store).map_err(|cause| Error::file(&base.name, cause))?;
        }
        weights.take_from(store).map_err(Error::Failed)?;
    }
    let calibration = kept_scorer.map(|model| model.calibration).unwrap_or_default();
    Ok(Model { calibration, ..Model::new(architecture, lexicon, counts, weights) })
}

struct Trainer<'a> {
    corpus: &'a Corpus,
    settings: &'a Training,
    progress: Progress<'a>,
}

impl Trainer<'_> {
    /// AdamW, with a rate that rises briefly and then falls to nothing.
    fn fit(&self, name: &str, store: &VarStore, epochs: u16, rate: f64, loss: impl Fn(&[usize], &mut Rng) -> Tensor) {
        super::device::use_threads(1);
        let Training { coco_repeats, batch_size, weight_decay, seed, .. } = *self.settings;
        let repeats =
            |index: usize| if self.corpus.scenes[index].1 == Convention::Coco { coco_repeats.max(1).into() } else { 1 };
        let mut order: Vec<usize> =
            (0..self.corpus.scenes.len()).flat_map(|index| std::iter::repeat_n(index, repeats(index))).collect();
        // A small corpus gets smaller batches, or it would get too few steps to learn anything.
        let batch_size = batch_size.get().min(order.len().div_ceil(16));
        let steps_per_epoch = order.len().div_ceil(batch_size);
        let steps = (steps_per_epoch * usize::from(epochs)) as f64;
        let mut optimizer = AdamW { wd: weight_decay, beta2: 0.99, ..AdamW::default() }
            .build(store, rate)
            .expect("AdamW takes any store");
        let mut noise = Rng::with_seed(u64::from(seed) << 32 | u64::from(crate::text::hash(name.as_bytes())));
        let mut step = 0.0;
        for epoch in 1..=epochs {
            noise.shuffle(&mut order);
            let mut total = 0.0;
            for batch in order.chunks(batch_size) {
                step += 1.0;
                optimizer.set_lr(rate * (step / (0.03 * steps)).min(1.0 - (step - 1.0) / steps));
                let loss = loss(batch, &mut noise);
                if loss.requires_grad() {
                    optimizer.backward_step(&loss);
                }
                total += loss.double_value(&[]);
            }
            (self.progress)(name, epoch, epochs, total / steps_per_epoch as f64);
        }
    }
}
