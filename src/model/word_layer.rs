//! The scorer's first layer, which reads each mention's bags of words.
//!
//! The layer is linear in the words' vectors. So once the weights are final, what a common word adds from each bag
//! is worked out ahead, and the layer is a sum of a few rows of a table.

use super::backend::{Backend, Bags, Finish, LEARNED_WORDS, Parameters, Training, learned_row};
use crate::features::MENTION_FEATURES;
use crate::text::{Lexicon, WordId};

/// A mention's bags of words: its head, its container, its other words, those just before and after it, and those
/// earlier in its sentence.
pub(super) const WORD_BAGS: usize = 6;

/// The commonest words, which are about 98% of a caption's. Any other is worked out when it is met.
const TABULATED_WORDS: usize = 3000;

pub(super) struct WordLayer<B: Backend> {
    pub pretrained: B::WordVectors,
    learned: B::Matrix,
    form: Form<B>,
}

enum Form<B: Backend> {
    /// One layer over the bags' sums and the mention's features.
    Whole(B::Dense),
    Tabulated {
        /// From a word's vector to what it adds from each bag, side by side.
        by_word: B::Dense,
        /// A row for each common word and bag.
        table: B::Matrix,
        by_features: B::Dense,
    },
}

impl<B: Backend> WordLayer<B> {
    /// `learned` is the table of learned word vectors, and `name` is the layer's.
    pub fn new(
        source: &impl Parameters<B>,
        learned: B::Matrix,
        name: &str,
        width: usize,
        lexicon: &Lexicon,
    ) -> Result<Self, String> {
        let words = lexicon.vectors.columns();
        let pretrained = source.word_vectors(lexicon);
        let form = match source.final_weights() {
            None => Form::Whole(source.dense(name, &[WORD_BAGS * words, MENTION_FEATURES], width)?),
            Some(weights) => {
                let by_word = weights.dense_part(name, 0, words, WORD_BAGS, width)?;
                let by_features = weights.dense_part(name, 1, MENTION_FEATURES, 1, width)?;
                let common: Vec<u32> = (0..lexicon.vectors.rows().min(TABULATED_WORDS) as u32).collect();
                let table = tabulate(&weights.backend(), &pretrained, &learned, &by_word, &common);
                Form::Tabulated { by_word, table, by_features }
            }
        };
        Ok(Self { pretrained, learned, form })
    }

    /// The ReLU of `start` plus the layer's map of [`WORD_BAGS`] bags and a row of features for each mention.
    pub fn apply(
        &self,
        backend: &B,
        start: B::Matrix,
        words: &Bags,
        features: &B::Matrix,
        lexicon: &Lexicon,
        mut noise: Training<B::Matrix>,
    ) -> B::Matrix {
        match &self.form {
            Form::Whole(layer) => {
                let learned = words.map_rows(|word| learned_row(WordId(word), lexicon, noise.as_deref_mut()));
                let sums = backend.word_sums(&self.pretrained, words, WORD_BAGS);
                let sums = backend.add(sums, &backend.bag_sums(&self.learned, &learned, WORD_BAGS));
                let sums = noise.map(|noise| noise.dropout(&sums)).unwrap_or(sums);
                backend.dense(layer, Some(start), &[&sums, features], Finish::Relu)
            }
            Form::Tabulated { by_word, table, by_features } => {
                let ByRarity { common, rare, rare_words } = ByRarity::of(words);
                let mut sum = backend.add(start, &backend.bag_sums(table, &common, 1));
                // Adding zeros would change nothing, so a row does not depend on the others' rare words.
                if !rare_words.is_empty() {
                    let table = tabulate(backend, &self.pretrained, &self.learned, by_word, &rare_words);
                    sum = backend.add(sum, &backend.bag_sums(&table, &rare, 1));
                }
                backend.dense(by_features, Some(sum), &[features], Finish::Relu)
            }
        }
    }
}

/// A row for each of these words and each bag.
fn tabulate<B: Backend>(
    backend: &B,
    pretrained: &B::WordVectors,
    learned: &B::Matrix,
    by_word: &B::Dense,
    words: &[u32],
) -> B::Matrix {
    let learned_rows: Vec<u32> =
        words.iter().map(|&word| if (word as usize) < LEARNED_WORDS { word } else { 0 }).collect();
    let vectors = backend
        .add(backend.word_sums(pretrained, &Bags::of_each(words), 1), &backend.gather(learned, &learned_rows, 1));
    backend.split_rows(backend.linear(by_word, &vectors), WORD_BAGS)
}

/// Each mention's words as one bag over the table of common words, and one over a table of `rare_words`.
struct ByRarity {
    common: Bags,
    rare: Bags,
    rare_words: Vec<u32>,
}

impl ByRarity {
    fn of(words: &Bags) -> Self {
        let mentions = words.ends.len() / WORD_BAGS;
        let mut common = Bags::with_capacity(mentions, 2 * WORD_BAGS);
        let mut rare = Bags::with_capacity(mentions, 0);
        let mut rare_words = Vec::new();
        let mut start = 0;
        for ends in words.ends.as_chunks::<WORD_BAGS>().0 {
            for (bag, &end) in (0..).zip(ends) {
                for &(word, weight) in &words.members[start..end as usize] {
                    if (word as usize) < TABULATED_WORDS {
                        common.members.push((word * WORD_BAGS as u32 + bag, weight));
                    } else {
                        rare.members.push(((rare_words.len() * WORD_BAGS) as u32 + bag, weight));
                        rare_words.push(word);
                    }
                }
                start = end as usize;
            }
            common.close();
            rare.close();
        }
        Self { common, rare, rare_words }
    }
}
