//! Finds mentions: a few convolutions over the words, then the best valid sequence of tags.

use fastrand::Rng;
use tch::nn::Path;
use tch::{Reduction, Tensor};

use super::Architecture;
use super::tensors::{Bags, Dense, LEARNED_WORDS, learned_row, pretrained_vectors, table, to_rows, vector};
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

pub(super) struct Tagger {
    pretrained: Tensor,
    learned: Tensor,
    input: Dense,
    layers: Vec<(usize, Dense)>,
    output: Dense,
}

impl Tagger {
    pub fn new(path: &Path, architecture: &Architecture, lexicon: &Lexicon) -> Self {
        let width = i64::from(architecture.tagger_width);
        let layer = |(index, &reach): (usize, &u8)| (usize::from(reach), Dense::new(path / index, &[3 * width], width));
        Self {
            pretrained: pretrained_vectors(lexicon, path.device()),
            learned: table(path, "learned", LEARNED_WORDS + ENDINGS + CLASSES + PLACES, width, 0.05),
            input: Dense::new(path / "input", &[lexicon.vectors.columns() as i64], width),
            layers: architecture.tagger_dilations.iter().enumerate().map(layer).collect(),
            output: Dense::new(path / "output", &[width], TAGS as i64),
        }
    }

    /// A row of tag logits for each token of each caption.
    fn forward(&self, captions: &[(&[Token], Convention)], lexicon: &Lexicon, mut noise: Option<&mut Rng>) -> Tensor {
        let device = self.learned.device();
        let mut words = Vec::new();
        let mut learned = Bags::default();
        for &(tokens, convention) in captions {
            for (at, token) in tokens.iter().enumerate() {
                let word = &lexicon[token.word];
                let usual = word.usual_part_of_speech.map_or(4, |part| part as usize);
                let class = (usize::from(word.parts_of_speech) * 5 + usual) * 2 + usize::from(token.plural);
                let place = (usize::from(at == 0) * 2 + usize::from(at + 1 == tokens.len())) * 2 + convention as usize;
                words.push(i64::from(token.word.0));
                learned.push_sum([
                    learned_row(token.word, lexicon, noise.as_deref_mut()),
                    LEARNED_WORDS + token.ending as usize % ENDINGS,
                    LEARNED_WORDS + ENDINGS + class,
                    LEARNED_WORDS + ENDINGS + CLASSES + place,
                ]);
            }
        }
        let pretrained = self.pretrained.index_select(0, &vector(&words, device));
        let mut state = self.input.add_to(learned.sums(&self.learned, 1), &[&pretrained]);
        let window_shape = [words.len() as i64, 3 * state.size()[1]];
        for (reach, layer) in &self.layers {
            // A window that would leave its caption repeats the first or last word, which are marked.
            let mut windows = Vec::with_capacity(3 * words.len());
            let mut first = 0;
            for (tokens, _) in captions {
                for at in 0..tokens.len() {
                    windows.extend(
                        [at.saturating_sub(*reach), at, (at + reach).min(tokens.len() - 1)].map(|k| (first + k) as i64),
                    );
                }
                first += tokens.len();
            }
            state =
                layer.apply(&[&state.index_select(0, &vector(&windows, device)).view(window_shape)]).relu_() + state;
        }
        self.output.apply(&[&state])
    }

    pub fn chunk(&self, scenes: &[&Tokens], convention: Convention, lexicon: &Lexicon) -> Vec<Vec<Span>> {
        let captions: Vec<_> = scenes.iter().flat_map(|tokens| captions_of(tokens, convention)).collect();
        let logits = to_rows::<TAGS>(&self.forward(&captions, lexicon, None));
        let mut rest = &logits[..];
        let spans_of = |tokens: &&Tokens| {
            let mut spans = Vec::new();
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

    /// The mean loss a token, given each scene's gold mentions.
    pub fn loss(&self, scenes: &[(Tokens, Vec<Span>, Convention)], lexicon: &Lexicon, noise: &mut Rng) -> Tensor {
        let mut targets = Vec::new();
        for (tokens, spans, _) in scenes {
            let first = targets.len();
            targets.resize(first + tokens.all.len(), OUTSIDE as i64);
            for &span in spans {
                match &mut targets[first..][tokens.within(span)] {
                    [begin, inside @ .., end] => {
                        (*begin, *end) = (BEGIN as i64, END as i64);
                        inside.fill(INSIDE as i64);
                    }
                    single => single.fill(SINGLE as i64),
                }
            }
        }
        let captions: Vec<_> =
            scenes.iter().flat_map(|(tokens, _, convention)| captions_of(tokens, *convention)).collect();
        let logits = self.forward(&captions, lexicon, Some(noise));
        let loss =
            logits.cross_entropy_loss::<Tensor>(&vector(&targets, logits.device()), None, Reduction::Sum, -1, 0.0);
        loss / targets.len().max(1) as f64
    }
}

fn captions_of(tokens: &Tokens, convention: Convention) -> impl Iterator<Item = (&[Token], Convention)> {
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
