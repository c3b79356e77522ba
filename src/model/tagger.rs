//! Finds mentions: a few convolutions over the words, then the best valid sequence of tags.

use std::borrow::Borrow;

use super::Architecture;
use super::backend::{Backend, Bags, Finish, LEARNED_WORDS, Parameters, Training, learned_row};
use crate::scene::Span;
use crate::text::{Convention, Lexicon, Token, Tokens};

const OUTSIDE: usize = 0;
const BEGIN: usize = 1;
const INSIDE: usize = 2;
const END: usize = 3;
const SINGLE: usize = 4;
const TAGS: usize = 5;

/// The learned table's sections, in rows: words, endings, word classes and places.
const ENDINGS: usize = 1024;
const CLASSES: usize = 16 * 5 * 2;
const PLACES: usize = 4 * 2;

pub(crate) struct Tagger<B: Backend> {
    pretrained: B::WordVectors,
    learned: B::Matrix,
    input: B::Dense,
    /// The input layer's map of every word, once the weights are final.
    word_table: Option<B::Matrix>,
    /// Each with how far it looks to either side.
    layers: Vec<(usize, B::Dense)>,
    output: B::Dense,
}

impl<B: Backend> Tagger<B> {
    pub fn new(source: &impl Parameters<B>, architecture: &Architecture, lexicon: &Lexicon) -> Result<Self, String> {
        let width = usize::from(architecture.tagger_width);
        let layer = |(index, &reach): (usize, &u8)| {
            Ok((usize::from(reach), source.dense(&format!("tagger.{index}"), &[3 * width], width)?))
        };
        Ok(Self {
            pretrained: source.word_vectors(lexicon),
            learned: source.table("tagger.learned", LEARNED_WORDS + ENDINGS + CLASSES + PLACES, width, 0.05)?,
            input: source.dense("tagger.input", &[lexicon.vectors.columns()], width)?,
            word_table: None,
            layers: architecture.tagger_dilations.iter().enumerate().map(layer).collect::<Result<_, String>>()?,
            output: source.dense("tagger.output", &[width], TAGS)?,
        })
    }

    /// Turns the first layer into a table, for a tagger that will not be trained.
    pub fn tabulated(self, backend: &B, lexicon: &Lexicon) -> Self {
        // Empty bags give the zeros that stand in for the layer's bias, as the learned rows do in `forward`.
        let empty = Bags { members: Vec::new(), ends: vec![0; lexicon.vectors.rows()] };
        let zeros = backend.bag_sums(&self.learned, &empty, 1);
        let table = backend.dense(&self.input, Some(zeros), &[self.pretrained.borrow()], Finish::Linear);
        Self { word_table: Some(table), ..self }
    }

    /// A row of tag logits for each token of each caption.
    pub fn forward(
        &self,
        backend: &B,
        captions: &[(&[Token], Convention)],
        lexicon: &Lexicon,
        mut noise: Training<B::Matrix>,
    ) -> B::Matrix {
        let count = captions.iter().map(|(tokens, _)| tokens.len()).sum();
        let mut words = Vec::with_capacity(count);
        let mut learned = Bags::with_capacity(count, 4);
        for &(tokens, convention) in captions {
            for (at, token) in tokens.iter().enumerate() {
                let word = &lexicon[token.word];
                let usual = word.usual_part_of_speech.map_or(4, |part| part as usize);
                let class = (usize::from(word.parts_of_speech) * 5 + usual) * 2 + usize::from(token.plural);
                let place = (usize::from(at == 0) * 2 + usize::from(at + 1 == tokens.len())) * 2 + convention as usize;
                words.push(token.word.0);
                learned.push_sum([
                    learned_row(token.word, lexicon, noise.as_deref_mut()),
                    LEARNED_WORDS + token.ending as usize % ENDINGS,
                    LEARNED_WORDS + ENDINGS + class,
                    LEARNED_WORDS + ENDINGS + CLASSES + place,
                ]);
            }
        }
        let learned = backend.bag_sums(&self.learned, &learned, 1);
        let mut state = match &self.word_table {
            Some(table) => backend.add(learned, &backend.gather(table, &words, 1)),
            None => {
                let vectors = backend.gather(self.pretrained.borrow(), &words, 1);
                backend.dense(&self.input, Some(learned), &[&vectors], Finish::Linear)
            }
        };
        let mut windows = Vec::with_capacity(3 * count);
        for (reach, layer) in &self.layers {
            // A window that would leave its caption repeats the first or last word, which are marked.
            windows.clear();
            let mut first = 0;
            for (tokens, _) in captions {
                for at in 0..tokens.len() {
                    let window = [at.saturating_sub(*reach), at, (at + reach).min(tokens.len() - 1)];
                    windows.extend(window.map(|token| (first + token) as u32));
                }
                first += tokens.len();
            }
            state = backend.dense(layer, None, &[&backend.gather(&state, &windows, 3)], Finish::ReluPlus(&state));
        }
        backend.linear(&self.output, &state)
    }

    /// Each scene's mentions, in reading order.
    pub fn chunk(&self, backend: &B, scenes: &[&Tokens], convention: Convention, lexicon: &Lexicon) -> Vec<Vec<Span>> {
        let captions: Vec<_> = scenes.iter().flat_map(|tokens| captions_of(tokens, convention)).collect();
        let logits = backend.read::<TAGS>(&self.forward(backend, &captions, lexicon, None));
        let mut rest = &logits[..];
        let spans_of = |tokens: &&Tokens| {
            let mut spans = Vec::with_capacity(tokens.all.len() / 2);
            for (caption_index, (words, _)) in captions_of(tokens, convention).enumerate() {
                let mut char_start = 0;
                for (word, tag) in words.iter().zip(best_tags(rest.split_off(..words.len()).unwrap_or_default())) {
                    if matches!(tag, BEGIN | SINGLE) {
                        char_start = word.char_start;
                    }
                    if matches!(tag, END | SINGLE) {
                        spans.push(Span { caption_index, char_start, char_end: word.char_end });
                    }
                }
            }
            spans
        };
        scenes.iter().map(spans_of).collect()
    }
}

/// Each token's tag, given the scene's mentions.
pub(crate) fn gold_tags(tokens: &Tokens, spans: &[Span]) -> Vec<usize> {
    let mut tags = vec![OUTSIDE; tokens.all.len()];
    for &span in spans {
        match &mut tags[tokens.within(span)] {
            [begin, inside @ .., end] => {
                *begin = BEGIN;
                inside.fill(INSIDE);
                *end = END;
            }
            single => single.fill(SINGLE),
        }
    }
    tags
}

pub(crate) fn captions_of(tokens: &Tokens, convention: Convention) -> impl Iterator<Item = (&[Token], Convention)> {
    tokens.captions.iter().map(move |caption| (&tokens.all[caption.clone()], convention))
}

/// Viterbi's algorithm over two states: between mentions, and within one.
fn best_tags(logits: &[[f32; TAGS]]) -> Vec<usize> {
    let mut between = 0.0;
    let mut within = f32::NEG_INFINITY;
    let mut choices = Vec::with_capacity(logits.len());
    for logit in logits {
        let better = |a: (f32, usize), b: (f32, usize)| if b.0 > a.0 { b } else { a };
        let after = |score: f32, tag: usize| (score + logit[tag], tag);
        let closed = better(better(after(between, OUTSIDE), after(between, SINGLE)), after(within, END));
        let open = better(after(between, BEGIN), after(within, INSIDE));
        (between, within) = (closed.0, open.0);
        choices.push([closed.1, open.1]);
    }
    let mut open = false;
    let mut tags = vec![OUTSIDE; logits.len()];
    for (tag, choice) in tags.iter_mut().zip(choices).rev() {
        *tag = choice[usize::from(open)];
        open = matches!(*tag, INSIDE | END);
    }
    tags
}
