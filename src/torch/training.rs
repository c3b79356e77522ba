//! Trains the tagger and the scorers side by side, each on a thread of its own.

use std::sync::Arc;

use fastrand::Rng;
use tch::nn::VarStore;
use tch::{Reduction, Tensor};

use super::backend::{Torch, load_weights, save_weights};
use super::epochs::Epochs;
use super::examples::{Corpus, Example, fold};
use super::optimiser::{Progress, Schedule};
use super::scorers;
use super::tensors::vector;
use super::vocabulary::Vocabulary;
use crate::error::{Error, Result};
use crate::features::{Counter, Knowledge};
use crate::model::tagger::{Tagger, gold_tags, sentences_of};
use crate::model::{Architecture, Device, Model, ScorerKind, Scoring, Training, scorer_name};
use crate::scene::Gold;
use crate::text::{Convention, Lexicon, ListFiles, Tokens, hash};

/// What training starts from.
pub(crate) enum Start {
    Words(Box<Lexicon>),
    /// This model's words. A network that gets no epochs is copied from it too.
    Model(Arc<Model>),
    /// All of this model.
    FineTune(Arc<Model>),
}

/// How a network is trained.
#[derive(Clone, Copy)]
struct Regime {
    epochs: u16,
    /// The convention whose scenes it sees most of.
    speciality: Option<Convention>,
    rate: f64,
    /// See [`Schedule::for_fine_tuning`].
    stiffness: f64,
}

impl Start {
    pub fn lexicon(&self) -> &Lexicon {
        match self {
            Self::Words(lexicon) => lexicon,
            Self::Model(model) | Self::FineTune(model) => &model.lexicon,
        }
    }

    pub fn model(&self) -> Option<&Model> {
        match self {
            Self::Words(_) => None,
            Self::Model(model) | Self::FineTune(model) => Some(model),
        }
    }

    /// The model that a network of so many epochs starts from, if not from random weights.
    fn base(&self, epochs: u16) -> Result<Option<&Model>> {
        match self {
            Self::FineTune(model) => Ok(Some(model)),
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
    let base_tagger = start.base(settings.tagger_epochs)?;
    let base_scorer = start.base(settings.epochs)?;
    let device = device.open()?;
    let [for_tagger, for_scorer] =
        [base_tagger, base_scorer].map(|base| base.map_or(&settings.architecture, |model| &model.architecture).clone());
    let architecture = Architecture {
        tagger_width: for_tagger.tagger_width,
        tagger_dilations: for_tagger.tagger_dilations,
        ..for_scorer
    };
    let retyped = |words: &Lexicon, lists| words.retyped(&corpus.lemma_types(words), lists);
    let lexicon = match base_scorer.map(|model| &model.lexicon) {
        Some(words) if settings.epochs == 0 => words.clone(),
        Some(words) => retyped(&words.with_nouns(&corpus.new_nouns(words)), words.sources.lists.clone()),
        None => retyped(start.lexicon(), ListFiles::current()),
    };

    // Of all the threads, only the thesis's scorer draws on libtorch's generator, so none disturbs another.
    tch::manual_seed(settings.seed.into());
    let tagger_store = VarStore::new(device);
    let scorer_stores: Vec<_> = architecture.all_members().map(|_| VarStore::new(device)).collect();
    let tagger = Tagger::new(&tagger_store, &architecture, &lexicon).map_err(Error::Failed)?;
    let scorers: Vec<_> = (0..)
        .zip(&scorer_stores)
        .map(|(member, store)| (member, store, scorers::build(store, member, &architecture, Scoring::FULL, &lexicon)))
        .collect();
    let stores = || scorer_stores.iter().map(|store| (store, base_scorer)).chain([(&tagger_store, base_tagger)]);
    for (store, base) in stores() {
        base.map_or(Ok(()), |base| load_weights(base, store))?;
    }
    let (counts, fold_counts) = match base_scorer {
        Some(base) if settings.epochs == 0 => (base.counts.clone(), Vec::new()),
        Some(base) => corpus.counts(Counter::starting_from(&base.counts), &lexicon),
        None => corpus.counts(Counter::default(), &lexicon),
    };
    let tuned = if let Start::FineTune(base) = start { Some(base) } else { None };
    // The thesis's scorers are trained as the thesis trains them.
    let vocabulary = (architecture.scorer == ScorerKind::Entiflow).then(|| Vocabulary::new(&lexicon));
    let coverage = architecture.coverage();

    let fit = |network: &str, store: &VarStore, Regime { epochs, speciality, rate, stiffness }, loss: Loss| {
        let scenes = Epochs::mixed(corpus.scenes.iter().map(|scene| (scene, scene.1)), speciality, settings);
        // A small corpus gets smaller batches, or it would get too few steps to learn anything.
        let batch_size = settings.batch_size.get().min(scenes.size().div_ceil(16));
        let seed = u64::from(settings.seed) << 32 | u64::from(hash(network.as_bytes()));
        let weight_decay = settings.weight_decay;
        let mut schedule = Schedule { network, epochs, batch_size, rate, weight_decay, anchored: false, seed };
        if tuned.is_some() {
            schedule = schedule.for_fine_tuning(stiffness, corpus.len());
        }
        schedule.fit(store, scenes, progress, loss);
    };
    std::thread::scope(|scope| {
        let lexicon = &lexicon;
        let fold_counts = &fold_counts;
        let vocabulary = vocabulary.as_ref();
        let store = &tagger_store;
        scope.spawn(move || {
            fit(
                "tagger",
                store,
                Regime { epochs: settings.tagger_epochs, speciality: None, rate: 6e-3, stiffness: 70.0 },
                &|batch, noise| tagger_loss(&tagger, Torch(device), batch, lexicon, noise),
            );
        });
        for (member, store, scorer) in scorers {
            let speciality = architecture.speciality(member);
            scope.spawn(move || {
                let regime =
                    Regime { epochs: settings.epochs, speciality, rate: scorer.learning_rate(), stiffness: 200.0 };
                fit(&scorer_name(member), store, regime, &|batch, noise| {
                    let examples = batch.iter().map(|(gold, convention)| {
                        let knowledge = Knowledge { lexicon, counts: &fold_counts[fold(&gold.scene)], coverage };
                        Example::new(gold, *convention, knowledge, vocabulary, noise)
                    });
                    let examples: Vec<_> = examples.collect();
                    scorer.loss(&examples, lexicon, noise) / batch.len() as f64
                });
            });
        }
    });

    // A fine-tuned model keeps its pixel heads.
    let mut weights = tuned.map(|base| base.weights.clone()).unwrap_or_default();
    stores().try_for_each(|(store, _)| save_weights(store, &mut weights))?;
    // These two know only the words, so they hold for any model that has the same.
    let same_words = start.model();
    if let Some(base) = same_words {
        ["parser", "support"].into_iter().for_each(|network| weights.take_network(network, &base.weights));
    }
    Ok(Model {
        parser: same_words.and_then(|base| base.parser.clone()),
        calibration: base_scorer.map(|model| model.calibration).unwrap_or_default(),
        pixels: tuned.and_then(|base| base.pixels.clone()),
        ..Model::new(architecture, lexicon, counts, weights)
    })
}

type Loss<'a> = &'a dyn Fn(&[&(Gold, Convention)], &mut Rng) -> Tensor;

/// The mean loss a token.
fn tagger_loss(
    tagger: &Tagger<Torch>,
    backend: Torch,
    batch: &[&(Gold, Convention)],
    lexicon: &Lexicon,
    noise: &mut Rng,
) -> Tensor {
    let tokens: Vec<Tokens> = batch.iter().map(|(gold, _)| Tokens::of(&gold.scene, lexicon)).collect();
    let mut sentences = Vec::new();
    let mut targets = Vec::new();
    for (tokens, (gold, convention)) in tokens.iter().zip(batch) {
        sentences.extend(sentences_of(tokens, *convention));
        targets.extend(gold_tags(tokens, gold.spans()).into_iter().map(|tag| tag as i64));
    }
    let logits = tagger.forward(&backend, &sentences, lexicon, Some(noise));
    let loss = logits.cross_entropy_loss::<Tensor>(&vector(&targets, backend.0), None, Reduction::Sum, -1, 0.0);
    loss / targets.len().max(1) as f64
}
