//! Trains the tagger and the scorers side by side, each on a thread of its own.

use std::sync::Arc;

use fastrand::Rng;
use tch::nn::VarStore;
use tch::{Reduction, Tensor};

use super::backend::{Torch, load_weights, save_weights};
use super::examples::{Corpus, Example, fold};
use super::optimiser::{Progress, Schedule, with_repeats};
use super::scorers;
use super::tensors::vector;
use crate::error::{Error, Result};
use crate::model::tagger::{Tagger, captions_of, gold_tags};
use crate::model::{Architecture, Device, Model, Scoring, Training, Weights, scorer_name};
use crate::scene::Gold;
use crate::text::{Convention, Lexicon, Tokens, hash};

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
    let tagger = Tagger::new(&tagger_store, &architecture, &lexicon).map_err(Error::Failed)?;
    let scorers: Vec<_> = (0..)
        .zip(&scorer_stores)
        .map(|(member, store)| (member, store, scorers::build(store, member, &architecture, Scoring::FULL, &lexicon)))
        .collect();
    let (counts, fold_counts) =
        kept_scorer.map_or_else(|| corpus.counts(&lexicon), |model| (model.counts.clone(), Vec::new()));

    let scenes = with_repeats(corpus.scenes.iter().map(|scene| (scene, scene.1)), settings);
    let fit = |network: &str, store: &VarStore, epochs: u16, rate: f64, loss: Loss| {
        // A small corpus gets smaller batches, or it would get too few steps to learn anything.
        let batch_size = settings.batch_size.get().min(scenes.len().div_ceil(16));
        let seed = u64::from(settings.seed) << 32 | u64::from(hash(network.as_bytes()));
        let schedule = Schedule { network, epochs, batch_size, rate, weight_decay: settings.weight_decay, seed };
        schedule.fit(store, scenes.clone(), progress, loss);
    };
    std::thread::scope(|scope| {
        let lexicon = &lexicon;
        let fold_counts = &fold_counts;
        let store = &tagger_store;
        scope.spawn(move || {
            fit("tagger", store, settings.tagger_epochs, 6e-3, &|batch, noise| {
                tagger_loss(&tagger, Torch(device), batch, lexicon, noise)
            });
        });
        for (member, store, scorer) in scorers {
            scope.spawn(move || {
                fit(&scorer_name(member), store, settings.epochs, scorer.learning_rate(), &|batch, noise| {
                    let examples = batch.iter().map(|(gold, convention)| {
                        Example::new(gold, *convention, lexicon, &fold_counts[fold(&gold.scene)], noise)
                    });
                    let examples: Vec<_> = examples.collect();
                    scorer.loss(&examples, lexicon, noise) / batch.len() as f64
                });
            });
        }
    });

    let mut weights = Weights::default();
    for (store, kept) in scorer_stores.iter().map(|store| (store, kept_scorer)).chain([(&tagger_store, kept_tagger)]) {
        if let Some(base) = kept {
            load_weights(base, store)?;
        }
        save_weights(store, &mut weights)?;
    }
    let calibration = kept_scorer.map(|model| model.calibration).unwrap_or_default();
    Ok(Model { calibration, ..Model::new(architecture, lexicon, counts, weights) })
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
    let mut captions = Vec::new();
    let mut targets = Vec::new();
    for (tokens, (gold, convention)) in tokens.iter().zip(batch) {
        captions.extend(captions_of(tokens, *convention));
        targets.extend(gold_tags(tokens, gold.spans()).into_iter().map(|tag| tag as i64));
    }
    let logits = tagger.forward(&backend, &captions, lexicon, Some(noise));
    let loss = logits.cross_entropy_loss::<Tensor>(&vector(&targets, backend.0), None, Reduction::Sum, -1, 0.0);
    loss / targets.len().max(1) as f64
}
