//! A state for each word of a sentence: its vectors, then a few convolutions. The tagger and the parser each have one.

use super::backend::{Backend, Bags, Finish, LEARNED_WORDS, Parameters, Training, learned_row};
use crate::text::{Lexicon, Token};

/// The learned table's sections, in rows: words, endings, word classes, and then its owner's marks.
const ENDINGS: usize = 1024;
const CLASSES: usize = 16 * 5 * 2;
const FIRST_MARK: usize = LEARNED_WORDS + ENDINGS + CLASSES;

pub(super) struct Encoder<B: Backend> {
    pretrained: B::WordVectors,
    learned: B::Matrix,
    input: B::Dense,
    /// The input layer's map of every word, once the weights are final.
    word_table: Option<B::Matrix>,
    layers: Convolutions<B>,
}

/// Residual layers over runs of rows, each with how far it looks to either side.
pub(super) struct Convolutions<B: Backend>(Vec<(usize, B::Dense)>);

impl<B: Backend> Convolutions<B> {
    pub fn new(source: &impl Parameters<B>, name: &str, width: usize, reaches: &[u8]) -> Result<Self, String> {
        let layer = |(index, &reach): (usize, &u8)| {
            Ok((usize::from(reach), source.dense(&format!("{name}.{index}"), &[3 * width], width)?))
        };
        reaches.iter().enumerate().map(layer).collect::<Result<_, String>>().map(Self)
    }

    /// `lengths` are those of the runs that the rows are in.
    pub fn apply(&self, backend: &B, mut state: B::Matrix, lengths: impl Iterator<Item = usize> + Clone) -> B::Matrix {
        let mut windows = Vec::with_capacity(3 * lengths.clone().sum::<usize>());
        for (reach, layer) in &self.0 {
            // A window that would leave its run repeats the first or last row, which are marked.
            windows.clear();
            let mut first = 0;
            for length in lengths.clone() {
                for at in 0..length {
                    let window = [at.saturating_sub(*reach), at, (at + reach).min(length - 1)];
                    windows.extend(window.map(|row| (first + row) as u32));
                }
                first += length;
            }
            state = backend.dense(layer, None, &[&backend.gather(&state, &windows, 3)], Finish::ReluPlus(&state));
        }
        state
    }
}

impl<B: Backend> Encoder<B> {
    /// `marks` is how many kinds of mark a token may have.
    pub fn new(
        source: &impl Parameters<B>,
        name: &str,
        width: usize,
        reaches: &[u8],
        marks: usize,
        lexicon: &Lexicon,
    ) -> Result<Self, String> {
        let words = lexicon.vectors.columns();
        let pretrained = source.word_vectors(lexicon);
        let learned = source.table(&format!("{name}.learned"), FIRST_MARK + marks, width, 0.05)?;
        let input_name = format!("{name}.input");
        let (input, word_table) = match source.final_weights() {
            None => (source.dense(&input_name, &[words], width)?, None),
            Some(weights) => {
                // The learned rows stand in for the bias.
                let input = weights.dense_part(&input_name, 0, words, 1, width)?;
                let table = weights.word_table(&input, &pretrained);
                (input, Some(table))
            }
        };
        Ok(Self { pretrained, learned, input, word_table, layers: Convolutions::new(source, name, width, reaches)? })
    }

    /// Each token's own row, before it has seen its neighbours.
    pub fn embed<'a, const MARKS: usize>(
        &self,
        backend: &B,
        tokens: impl Iterator<Item = (&'a Token, [usize; MARKS])>,
        count: usize,
        lexicon: &Lexicon,
        mut noise: Training<B::Matrix>,
    ) -> B::Matrix {
        let mut words = Vec::with_capacity(count);
        let mut learned = Bags::with_capacity(count, 3 + MARKS);
        tokens.for_each(|(token, marks)| {
            let word = &lexicon[token.word];
            let usual = word.usual_part_of_speech.map_or(4, |part| part as usize);
            let class = (usize::from(word.parts_of_speech) * 5 + usual) * 2 + usize::from(token.plural);
            words.push(token.word.0);
            let own = [
                learned_row(token.word, lexicon, noise.as_deref_mut()),
                LEARNED_WORDS + token.ending as usize % ENDINGS,
                LEARNED_WORDS + ENDINGS + class,
            ];
            learned.push_sum(own.into_iter().chain(marks.map(|mark| FIRST_MARK + mark)));
        });
        let learned = backend.bag_sums(&self.learned, &learned, 1);
        match &self.word_table {
            None => {
                let vectors = backend.word_sums(&self.pretrained, &Bags::of_each(&words), 1);
                backend.dense(&self.input, Some(learned), &[&vectors], Finish::Linear)
            }
            Some(table) => backend.add(learned, &backend.gather(table, &words, 1)),
        }
    }

    pub fn convolve(&self, backend: &B, state: B::Matrix, lengths: impl Iterator<Item = usize> + Clone) -> B::Matrix {
        self.layers.apply(backend, state, lengths)
    }
}
