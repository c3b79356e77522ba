//! Trains the parser on captions with scene graphs.

mod align;

use fastrand::Rng;
use indexmap::IndexMap;
use tch::nn::VarStore;
use tch::{Reduction, Tensor};

use super::backend::{Torch, load_weights, save_network};
use super::epochs::Epochs;
use super::optimiser::{Progress, Schedule};
use super::tensors::vector;
use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::formats::factual::GraphRow;
use crate::grid::argmax;
use crate::model::backend::Backend;
use crate::model::parser::{
    MOST_PREPOSITIONS, Outline, Parser, ParserHeader, Prepositions, ROLES, VERB_SOURCES, head_starts,
};
use crate::model::{Device, Model, Training};
use crate::scene::Scene;
use crate::text::{Lexicon, Role};
use align::Aligned;

const CAPTIONS_A_STEP: usize = 64;
const RATE: f64 = 6e-3;
const STIFFNESS: f64 = 70.0;
/// What the losses pass over.
const NO_TARGET: i64 = -1;

/// Captions whose graphs have been found in their words.
pub(crate) struct Graphs(Vec<Aligned>);

impl Graphs {
    /// `engine` finds the mentions, which the parser is told of.
    pub fn new(rows: &[GraphRow], engine: &Engine) -> Result<Self> {
        let align = |row: &GraphRow| {
            let (_, document) = engine.chunk(vec![Ok((Scene::new("", [&row.caption], []), ()))], &mut 0).remove(0)?;
            Ok(Aligned::new(&row.caption, document, &row.tuples, &engine.model.lexicon))
        };
        rows.iter().map(align).collect::<Result<_>>().map(Self)
    }

    pub fn tuples_left_out(&self) -> usize {
        self.0.iter().map(|caption| caption.tuples_left_out).sum()
    }

    /// None at all, and then the commonest.
    fn prepositions(&self) -> Vec<String> {
        let mut counts = IndexMap::from([("", usize::MAX / 2)]);
        let predicates = self.0.iter().flat_map(|caption| &caption.relations).filter_map(|own| own.predicate.as_ref());
        predicates.for_each(|(_, preposition)| *counts.entry(preposition).or_default() += 1);
        counts.sort_by(|_, a, _, b| b.cmp(a));
        counts.into_keys().take(MOST_PREPOSITIONS).map(str::to_owned).collect()
    }
}

/// With `fine_tune`, it goes on from the model's parser if there is one.
pub(crate) fn train_parser(
    model: &mut Model,
    graphs: &Graphs,
    settings: &Training,
    fine_tune: bool,
    device: Device,
    progress: Progress,
) -> Result<()> {
    let base = model.parser.clone().filter(|_| fine_tune);
    let is_tuned = base.is_some();
    let header =
        base.unwrap_or_else(|| ParserHeader { shape: settings.parser.clone(), prepositions: graphs.prepositions() });
    let store = VarStore::new(device.open()?);
    tch::manual_seed(settings.seed.into());
    let parser = Parser::new(&store, &header.shape, &model.lexicon).map_err(Error::Failed)?;
    if is_tuned {
        load_weights(model, &store)?;
    }
    let schedule = Schedule {
        network: "parser",
        epochs: settings.parser_epochs,
        batch_size: CAPTIONS_A_STEP.min(graphs.0.len().div_ceil(16)),
        rate: RATE,
        weight_decay: settings.weight_decay,
        anchored: false,
        seed: settings.seed.into(),
    };
    let schedule = if is_tuned { schedule.for_fine_tuning(STIFFNESS, graphs.0.len()) } else { schedule };
    let prepositions = Prepositions::new(&header.prepositions, &model.lexicon);
    let trainer =
        Trainer { parser, prepositions, backend: Torch(store.device()), header: &header, lexicon: &model.lexicon };
    schedule
        .fit(&store, Epochs::of_all(graphs.0.iter().collect()), progress, |batch, noise| trainer.loss(batch, noise));
    save_network("parser", &store, &mut model.weights)?;
    model.parser = Some(header);
    Ok(())
}

struct Trainer<'a> {
    parser: Parser<Torch>,
    backend: Torch,
    header: &'a ParserHeader,
    prepositions: Prepositions,
    lexicon: &'a Lexicon,
}

impl Trainer<'_> {
    /// The mean a caption.
    fn loss(&self, batch: &[&Aligned], noise: &mut Rng) -> Tensor {
        let Self { parser, backend, lexicon, .. } = self;
        let documents: Vec<_> = batch.iter().map(|caption| &caption.document).collect();
        let (words, role_logits) = parser.read_words(backend, &documents, lexicon, Some(noise));
        let gold: Vec<Role> = batch.iter().flat_map(|caption| caption.roles.iter().copied()).collect();
        let mut loss = self.cross_entropy(&role_logits, gold.iter().map(|&role| role as i64));

        // Its own false nouns and attributes are offered too, so that it learns to turn them down.
        let found = backend.read::<ROLES>(&role_logits).into_iter().map(|logits| Role::ALL[argmax(&logits)]);
        let roles: Vec<Role> =
            gold.iter().zip(found).map(|(&gold, found)| if gold == Role::Other { found } else { gold }).collect();
        // Per token of the batch: its caption, and that caption's first token.
        let mut owners: Vec<(&Aligned, usize)> = Vec::new();
        let mut sentences = Vec::new();
        for &caption in batch {
            let first = owners.len();
            let own = caption.document.tokens.sentences.iter();
            sentences.extend(own.map(|sentence| first + sentence.tokens.start..first + sentence.tokens.end));
            owners.resize(first + caption.roles.len(), (caption, first));
        }
        let outline = Outline::new(&roles, sentences.into_iter());
        let answers = parser.answer(backend, &words, &outline, Some(noise));

        let is_attached = outline.trait_words.iter().zip(&outline.trait_nouns).map(|(&word, &noun)| {
            let (caption, first) = owners[word as usize];
            f32::from(caption.traits.contains(&(word as usize - first, outline.nouns[noun as usize] as usize - first)))
        });
        let is_attached = vector(&is_attached.collect::<Vec<_>>(), backend.0).view([-1, 1]);
        loss += answers.traits.binary_cross_entropy_with_logits::<Tensor>(&is_attached, None, None, Reduction::Sum);

        let mut directions = Vec::new();
        let mut related = Vec::new();
        let mut predicates = Vec::new();
        let mut starts = Vec::new();
        for (pair, (&earlier, &later)) in (0..).zip(outline.earlier.iter().zip(&outline.later)) {
            let (caption, first) = owners[outline.nouns[earlier as usize] as usize];
            let ends = [earlier, later].map(|noun| outline.nouns[noun as usize] as usize - first);
            let found =
                caption.relations.iter().find(|own| ends == [own.subject.min(own.object), own.subject.max(own.object)]);
            directions.push(found.map_or(0, |own| if own.subject == ends[0] { 1 } else { 2 }));
            if let Some(predicate) = found.and_then(|own| own.predicate.as_ref()) {
                related.push(pair);
                predicates.push(predicate);
                let written = self.prepositions.written_in(&caption.document.tokens.all, lexicon);
                starts.push(head_starts(&written, &caption.roles, caption.sentence_of(ends[1]), ends[1]));
            }
        }
        loss += self.cross_entropy(&answers.directions, directions.into_iter());

        let logits = parser.predicates(backend, &answers, &related, &starts);
        let known = &self.header.prepositions;
        let class_of = |own: &String| known.iter().position(|other| other == own).map_or(NO_TARGET, |at| at as i64);
        let verb_logits = logits.narrow(1, 0, VERB_SOURCES as i64);
        let preposition_logits = logits.narrow(1, VERB_SOURCES as i64, known.len() as i64);
        loss += self.cross_entropy(&verb_logits, predicates.iter().map(|(verb, _)| *verb as i64));
        loss +=
            self.cross_entropy(&preposition_logits, predicates.iter().map(|(_, preposition)| class_of(preposition)));
        loss / batch.len() as f64
    }

    fn cross_entropy(&self, logits: &Tensor, targets: impl Iterator<Item = i64>) -> Tensor {
        let targets = vector(&targets.collect::<Vec<_>>(), self.backend.0);
        logits.cross_entropy_loss::<Tensor>(&targets, None, Reduction::Sum, NO_TARGET, 0.0)
    }
}
