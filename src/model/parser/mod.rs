//! Reads sentences as graphs: first each token's role, then which noun each attribute is of, and how nouns are related.

mod decode;
mod marks;
mod outline;
mod prepositions;

pub(crate) use outline::Outline;
pub(crate) use prepositions::{Prepositions, head_starts};

use serde::{Deserialize, Serialize};

use super::backend::{Backend, Combination, Finish, Parameters, Training};
use super::encoder::{Convolutions, Encoder};
use crate::text::{Document, Lexicon, Role, VerbSource};
use outline::{PAIR_PLACES, TRAIT_PLACES};

pub(crate) const ROLES: usize = Role::ALL.len();
/// Of a pair of nouns: unrelated, the earlier is the subject, or the later is.
pub(crate) const DIRECTIONS: usize = 3;
/// A predicate's logits are those of its verb's source, and then those of its preposition.
pub(crate) const VERB_SOURCES: usize = VerbSource::ALL.len();
pub(crate) const MOST_PREPOSITIONS: usize = 124;
const PREDICATE_LOGITS: usize = VERB_SOURCES + MOST_PREPOSITIONS;
const TRAIT_WIDTH: usize = 32;

/// A pipeline's `[training.parser]`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ParserShape {
    pub word_width: u16,
    pub word_dilations: Vec<u8>,
    pub noun_width: u16,
    pub noun_dilations: Vec<u8>,
}

impl Default for ParserShape {
    fn default() -> Self {
        Self { word_width: 48, word_dilations: vec![1, 2], noun_width: 64, noun_dilations: vec![1] }
    }
}

impl ParserShape {
    pub fn check(&self) -> Result<(), String> {
        let has_sound_widths = [self.word_width, self.noun_width].iter().all(|width| (8..=1024).contains(width));
        if has_sound_widths && self.word_dilations.len().max(self.noun_dilations.len()) <= 16 {
            return Ok(());
        }
        Err("a parser has widths of 8 to 1024, and at most 16 layers of each kind".into())
    }
}

/// What a model file says of its parser.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct ParserHeader {
    pub shape: ParserShape,
    /// Those that it chooses among. The first is empty.
    pub prepositions: Vec<String>,
}

pub(crate) struct Parser<B: Backend> {
    encoder: Encoder<B>,
    roles: B::Dense,
    noun_input: B::Dense,
    noun_layers: Convolutions<B>,
    as_earlier: B::Dense,
    as_later: B::Dense,
    pair_places: B::Matrix,
    pair_input: B::Dense,
    pair_layer: B::Dense,
    directions: B::Dense,
    predicates: B::Dense,
    as_described: B::Dense,
    trait_places: B::Matrix,
    trait_input: B::Dense,
    trait_output: B::Dense,
}

/// What an [`Outline`] is answered with.
pub(crate) struct Answers<M> {
    /// Per pair of nouns: its state, and its logits of [`DIRECTIONS`].
    pub pairs: M,
    pub directions: M,
    /// A logit for each way to attach an attribute.
    pub traits: M,
}

impl<B: Backend> Parser<B> {
    pub fn new(source: &impl Parameters<B>, shape: &ParserShape, lexicon: &Lexicon) -> Result<Self, String> {
        let word = usize::from(shape.word_width);
        let noun = usize::from(shape.noun_width);
        let dense = |name: &str, inputs: &[usize], outputs| source.dense(&format!("parser.{name}"), inputs, outputs);
        Ok(Self {
            encoder: Encoder::new(source, "parser", word, &shape.word_dilations, marks::MARKS, lexicon)?,
            roles: dense("roles", &[word], ROLES)?,
            noun_input: dense("noun_input", &[word, word], noun)?,
            noun_layers: Convolutions::new(source, "parser.nouns", noun, &shape.noun_dilations)?,
            as_earlier: dense("as_earlier", &[noun], noun)?,
            as_later: dense("as_later", &[noun], noun)?,
            pair_places: source.table("parser.pair_places", PAIR_PLACES, noun, 0.1)?,
            pair_input: dense("pair_input", &[noun], noun)?,
            pair_layer: dense("pair_layer", &[noun], noun)?,
            directions: dense("directions", &[noun], DIRECTIONS)?,
            predicates: dense("predicates", &[noun], PREDICATE_LOGITS)?,
            as_described: dense("as_described", &[noun], TRAIT_WIDTH)?,
            trait_places: source.table("parser.trait_places", TRAIT_PLACES, TRAIT_WIDTH, 0.1)?,
            trait_input: dense("trait_input", &[word], TRAIT_WIDTH)?,
            trait_output: dense("trait_output", &[TRAIT_WIDTH], 1)?,
        })
    }

    /// Each token's state, and its logits of [`ROLES`].
    pub fn read_words(
        &self,
        backend: &B,
        documents: &[&Document],
        lexicon: &Lexicon,
        mut noise: Training<B::Matrix>,
    ) -> (B::Matrix, B::Matrix) {
        let count = documents.iter().map(|document| document.tokens.all.len()).sum();
        let tokens = documents.iter().flat_map(|document| marks::marked_tokens(document, lexicon));
        let words = self.encoder.embed(backend, tokens, count, lexicon, noise.as_deref_mut());
        let words = noise.map(|noise| noise.dropout(&words)).unwrap_or(words);
        let sentences = documents.iter().flat_map(|document| &document.tokens.sentences);
        let words = self.encoder.convolve(backend, words, sentences.map(|sentence| sentence.tokens.len()));
        let roles = backend.linear(&self.roles, &words);
        (words, roles)
    }

    pub fn answer(
        &self,
        backend: &B,
        words: &B::Matrix,
        outline: &Outline,
        noise: Training<B::Matrix>,
    ) -> Answers<B::Matrix> {
        let parts = [&backend.gather(words, &outline.nouns, 1), &backend.bag_sums(words, &outline.lead_ins, 1)];
        let nouns = backend.dense(&self.noun_input, None, &parts, Finish::Relu);
        let nouns = noise.map(|noise| noise.dropout(&nouns)).unwrap_or(nouns);
        let nouns = self.noun_layers.apply(backend, nouns, outline.nouns_per_sentence.iter().copied());

        let as_earlier = backend.linear(&self.as_earlier, &nouns);
        let as_later = backend.linear(&self.as_later, &nouns);
        let ends = backend.combine(Combination::Sum, [(&as_earlier, &outline.earlier), (&as_later, &outline.later)]);
        let start = backend.add(ends, &backend.gather(&self.pair_places, &outline.pair_places, 1));
        let between = backend.bag_sums(&nouns, &outline.nouns_between, 1);
        let pairs = backend.dense(&self.pair_input, Some(start), &[&between], Finish::Relu);
        let pairs = backend.residual(&self.pair_layer, &[&pairs]);

        let described = backend.linear(&self.as_described, &nouns);
        let sides = [(&described, &outline.trait_nouns[..]), (&self.trait_places, &outline.trait_places)];
        let start = backend.combine(Combination::Sum, sides);
        let attributes = backend.gather(words, &outline.trait_words, 1);
        let traits = backend.dense(&self.trait_input, Some(start), &[&attributes], Finish::Relu);
        Answers {
            directions: backend.linear(&self.directions, &pairs),
            traits: backend.linear(&self.trait_output, &traits),
            pairs,
        }
    }

    /// The predicate's logits of each of these pairs, given its [`head_starts`].
    pub fn predicates(
        &self,
        backend: &B,
        answers: &Answers<B::Matrix>,
        related: &[u32],
        head_starts: &[[f32; PREDICATE_LOGITS]],
    ) -> B::Matrix {
        let logits = backend.linear(&self.predicates, &backend.gather(&answers.pairs, related, 1));
        backend.add(logits, &backend.stack(&[head_starts]))
    }
}
