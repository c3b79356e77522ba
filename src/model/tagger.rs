//! Finds mentions: a few convolutions over the words, then the best valid sequence of tags.

use super::Architecture;
use super::backend::{Backend, Bags, Finish, LEARNED_WORDS, Parameters, Training, learned_row};
use crate::scene::Span;
use crate::text::{Convention, Lexicon, Sentence, Token, Tokens};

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
        let words = lexicon.vectors.columns();
        let pretrained = source.word_vectors(lexicon);
        let learned = source.table("tagger.learned", LEARNED_WORDS + ENDINGS + CLASSES + PLACES, width, 0.05)?;
        let (input, word_table) = match source.final_weights() {
            None => (source.dense("tagger.input", &[words], width)?, None),
            Some(weights) => {
                // The learned rows stand in for the bias.
                let input = weights.dense_part("tagger.input", 0, words, 1, width)?;
                let table = weights.word_table(&input, &pretrained);
                (input, Some(table))
            }
        };
        Ok(Self {
            pretrained,
            learned,
            input,
            word_table,
            layers: architecture.tagger_dilations.iter().enumerate().map(layer).collect::<Result<_, String>>()?,
            output: source.dense("tagger.output", &[width], TAGS)?,
        })
    }

    /// A row of tag logits for each token of each sentence.
    pub fn forward(
        &self,
        backend: &B,
        sentences: &[(&[Token], Convention)],
        lexicon: &Lexicon,
        mut noise: Training<B::Matrix>,
    ) -> B::Matrix {
        let count = sentences.iter().map(|(tokens, _)| tokens.len()).sum();
        let mut words = Vec::with_capacity(count);
        let mut learned = Bags::with_capacity(count, 4);
        for &(tokens, convention) in sentences {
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
            None => {
                let vectors = backend.word_sums(&self.pretrained, &Bags::of_each(&words), 1);
                backend.dense(&self.input, Some(learned), &[&vectors], Finish::Linear)
            }
            Some(table) => backend.add(learned, &backend.gather(table, &words, 1)),
        };
        let mut windows = Vec::with_capacity(3 * count);
        for (reach, layer) in &self.layers {
            // A window that would leave its sentence repeats the first or last word, which are marked.
            windows.clear();
            let mut first = 0;
            for (tokens, _) in sentences {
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
