//! Finds mentions: a few convolutions over the words, then the best valid sequence of tags.

use super::Architecture;
use super::backend::{Backend, Parameters, Training};
use super::encoder::Encoder;
use crate::scene::Span;
use crate::text::{Convention, Lexicon, Sentence, Token, Tokens};

const OUTSIDE: usize = 0;
const BEGIN: usize = 1;
const INSIDE: usize = 2;
const END: usize = 3;
const SINGLE: usize = 4;
const TAGS: usize = 5;

/// A token's mark says whether it is its sentence's first and last, and the convention.
const MARKS: usize = 4 * 2;

pub(crate) struct Tagger<B: Backend> {
    encoder: Encoder<B>,
    output: B::Dense,
}

impl<B: Backend> Tagger<B> {
    pub fn new(source: &impl Parameters<B>, architecture: &Architecture, lexicon: &Lexicon) -> Result<Self, String> {
        let width = usize::from(architecture.tagger_width);
        Ok(Self {
            encoder: Encoder::new(source, "tagger", width, &architecture.tagger_dilations, MARKS, lexicon)?,
            output: source.dense("tagger.output", &[width], TAGS)?,
        })
    }

    /// A row of tag logits for each token of each sentence.
    pub fn forward(
        &self,
        backend: &B,
        sentences: &[(&[Token], Convention)],
        lexicon: &Lexicon,
        noise: Training<B::Matrix>,
    ) -> B::Matrix {
        let lengths = sentences.iter().map(|(tokens, _)| tokens.len());
        let marked = sentences.iter().flat_map(|&(tokens, convention)| {
            tokens.iter().enumerate().map(move |(at, token)| {
                let place = usize::from(at == 0) * 2 + usize::from(at + 1 == tokens.len());
                (token, [place * 2 + convention as usize])
            })
        });
        let words = self.encoder.embed(backend, marked, lengths.clone().sum(), lexicon, noise);
        backend.linear(&self.output, &self.encoder.convolve(backend, words, lengths))
    }

    /// Each scene's mentions, in reading order.
    pub fn chunk(&self, backend: &B, scenes: &[&Tokens], convention: Convention, lexicon: &Lexicon) -> Vec<Vec<Span>> {
        let sentences: Vec<_> = scenes.iter().flat_map(|tokens| sentences_of(tokens, convention)).collect();
        let logits = backend.read::<TAGS>(&self.forward(backend, &sentences, lexicon, None));
        let mut rest = &logits[..];
        let mut choices = Vec::with_capacity(logits.len());
        let spans_of = |tokens: &&Tokens| {
            let mut spans = Vec::with_capacity(tokens.all.len() / 2);
            for &Sentence { caption_index, tokens: ref own } in &tokens.sentences {
                let words = &tokens.all[own.clone()];
                let logits = rest.split_off(..words.len()).unwrap_or_default();
                let earlier = spans.len();
                best_mentions(logits, &mut choices, |first, last| {
                    spans.push(Span {
                        caption_index,
                        char_start: words[first].char_start,
                        char_end: words[last].char_end,
                    });
                });
                spans[earlier..].reverse();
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

pub(crate) fn sentences_of(tokens: &Tokens, convention: Convention) -> impl Iterator<Item = (&[Token], Convention)> {
    tokens.sentences.iter().map(move |sentence| (&tokens.all[sentence.tokens.clone()], convention))
}

/// Viterbi's algorithm over two states: between mentions, and within one. `found` is told the first and last
/// token of each mention, from the sentence's end backwards. `choices` is room to work in.
fn best_mentions(logits: &[[f32; TAGS]], choices: &mut Vec<[usize; 2]>, mut found: impl FnMut(usize, usize)) {
    let mut between = 0.0;
    let mut within = f32::NEG_INFINITY;
    choices.clear();
    choices.extend(logits.iter().map(|logit| {
        let better = |a: (f32, usize), b: (f32, usize)| if b.0 > a.0 { b } else { a };
        let after = |score: f32, tag: usize| (score + logit[tag], tag);
        let closed = better(better(after(between, OUTSIDE), after(between, SINGLE)), after(within, END));
        let open = better(after(between, BEGIN), after(within, INSIDE));
        between = closed.0;
        within = open.0;
        [closed.1, open.1]
    }));
    let mut open = false;
    let mut last = 0;
    for (token, choice) in choices.iter().enumerate().rev() {
        let tag = choice[usize::from(open)];
        if matches!(tag, END | SINGLE) {
            last = token;
        }
        if matches!(tag, BEGIN | SINGLE) {
            found(token, last);
        }
        open = matches!(tag, INSIDE | END);
    }
}
