//! The few operations that the shipped networks are written in.
//!
//! Each forward pass is written once, over [`Backend`]. The native back end runs it on the CPU, and libtorch runs it
//! for training and on a GPU. Scenes differ in size, so nothing is padded: a batch is its scenes' rows end to end, and
//! whatever crosses rows is a gather or a weighted sum of rows.

use crate::text::{Lexicon, WordId};

pub(crate) trait Backend {
    type Matrix;
    /// An affine map whose input comes in parts, which are never copied side by side.
    type Dense;
    /// The lexicon's vectors, times [`word_vector_scale`].
    type WordVectors;

    /// Several runs of rows, end to end.
    fn stack<const N: usize>(&self, parts: &[&[[f32; N]]]) -> Self::Matrix;

    fn read<const N: usize>(&self, matrix: &Self::Matrix) -> Vec<[f32; N]>;

    fn first_columns(&self, matrix: &Self::Matrix, columns: usize) -> Self::Matrix;

    /// A row for each `per_row` of these rows of the table, which lie side by side in it.
    fn gather(&self, table: &Self::Matrix, rows: &[u32], per_row: usize) -> Self::Matrix;

    /// A row for each `per_row` bags, whose sums lie side by side in it.
    fn bag_sums(&self, table: &Self::Matrix, bags: &Bags, per_row: usize) -> Self::Matrix;

    /// The same over the lexicon's vectors.
    fn word_sums(&self, vectors: &Self::WordVectors, bags: &Bags, per_row: usize) -> Self::Matrix;

    /// The same numbers, with each row cut into this many.
    fn split_rows(&self, matrix: Self::Matrix, pieces: usize) -> Self::Matrix;

    fn add(&self, sum: Self::Matrix, other: &Self::Matrix) -> Self::Matrix;

    /// Two gathers of as many rows, added or multiplied number by number.
    fn combine(&self, combination: Combination, sides: [(&Self::Matrix, &[u32]); 2]) -> Self::Matrix;

    /// The layer's map of `parts`. It is added to `start` if there is one, which then stands in for the bias.
    fn dense(
        &self,
        layer: &Self::Dense,
        start: Option<Self::Matrix>,
        parts: &[&Self::Matrix],
        finish: Finish<Self::Matrix>,
    ) -> Self::Matrix;

    fn linear(&self, layer: &Self::Dense, input: &Self::Matrix) -> Self::Matrix {
        self.dense(layer, None, &[input], Finish::Linear)
    }

    /// The ReLU of the layer's map of `parts`, added to the first of them.
    fn residual(&self, layer: &Self::Dense, parts: &[&Self::Matrix]) -> Self::Matrix {
        self.dense(layer, None, parts, Finish::ReluPlus(parts[0]))
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Combination {
    Sum,
    Product,
}

/// What follows a dense layer. A back end may do it in the same sweep.
pub(crate) enum Finish<'a, M> {
    Linear,
    Relu,
    ReluPlus(&'a M),
}

/// Where a network's weights come from: a model file, or a trainer's new variables. Names are parted by dots.
pub(crate) trait Parameters<B: Backend> {
    fn word_vectors(&self, lexicon: &Lexicon) -> B::WordVectors;

    /// A new table's numbers start within `spread` of 0.
    fn table(&self, name: &str, rows: usize, width: usize, spread: f64) -> Result<B::Matrix, String>;

    fn dense(&self, name: &str, inputs: &[usize], outputs: usize) -> Result<B::Dense, String>;

    /// `None` for weights that training may still change. Of the others, what each word adds is worked out ahead.
    fn final_weights(&self) -> Option<&dyn FinalWeights<B>> {
        None
    }
}

pub(crate) trait FinalWeights<B: Backend> {
    fn backend(&self) -> B;

    /// A layer's map of every word's vector.
    fn word_table(&self, layer: &B::Dense, vectors: &B::WordVectors) -> B::Matrix;

    /// One part of a stored layer as a layer of its own, with no bias. The part's input is `slots` vectors of `width`
    /// side by side, and the new layer maps one such vector to what it would add from each slot, side by side.
    fn dense_part(
        &self,
        name: &str,
        part: usize,
        width: usize,
        slots: usize,
        outputs: usize,
    ) -> Result<B::Dense, String>;
}

/// What scales the lexicon's unit vectors so that their numbers have about unit variance.
pub(crate) fn word_vector_scale(lexicon: &Lexicon) -> f64 {
    (lexicon.vectors.columns() as f64).sqrt() / 2.0
}

/// What training disturbs a forward pass with.
pub(crate) trait Noise<M> {
    /// Whether a word that the training captions have this often goes without its learned vector.
    fn hides_word(&mut self, count: u32) -> bool;

    fn dropout(&mut self, matrix: &M) -> M;
}

/// `None` outside training.
pub(crate) type Training<'a, M> = Option<&'a mut (dyn Noise<M> + 'static)>;

/// Words this common get a learned vector beside their pretrained one.
pub(super) const LEARNED_WORDS: usize = 6000;

/// A word's row among the learned vectors.
pub(super) fn learned_row<M>(word: WordId, lexicon: &Lexicon, noise: Training<M>) -> usize {
    let hidden = noise.is_some_and(|noise| noise.hides_word(lexicon[word].count));
    if hidden || word.index() >= LEARNED_WORDS { 0 } else { word.index() }
}

/// Weighted sums of a table's rows: a sparse matrix, built a row at a time.
#[derive(Default)]
pub(crate) struct Bags {
    /// Every bag's rows and their weights, end to end.
    pub members: Vec<(u32, f32)>,
    /// Where each bag ends among them.
    pub ends: Vec<u32>,
}

impl Bags {
    pub fn with_capacity(bags: usize, members_each: usize) -> Self {
        Self { members: Vec::with_capacity(bags * members_each), ends: Vec::with_capacity(bags) }
    }

    /// A bag for each row.
    pub fn of_each(rows: &[u32]) -> Self {
        Self { members: rows.iter().map(|&row| (row, 1.0)).collect(), ends: (1..=rows.len() as u32).collect() }
    }

    pub fn push(&mut self, members: impl IntoIterator<Item = (usize, f32)>) {
        self.members.extend(members.into_iter().map(|(row, weight)| (row as u32, weight)));
        self.close();
    }

    /// Ends the bag whose members have been pushed one by one.
    pub fn close(&mut self) {
        self.ends.push(self.members.len() as u32);
    }

    pub fn push_sum(&mut self, rows: impl IntoIterator<Item = usize>) {
        self.push(rows.into_iter().map(|row| (row, 1.0)));
    }

    /// Scaled so that the sum of many unrelated rows is as long as one.
    pub fn push_blend(&mut self, rows: impl IntoIterator<Item = usize>) {
        let first = self.members.len();
        self.push_sum(rows);
        if let blended @ [_, _, ..] = &mut self.members[first..] {
            let weight = (blended.len() as f32).sqrt().recip();
            blended.iter_mut().for_each(|member| member.1 = weight);
        }
    }

    /// The same bags over other rows.
    pub fn map_rows(&self, mut map: impl FnMut(u32) -> usize) -> Self {
        let members = self.members.iter().map(|&(row, weight)| (map(row) as u32, weight)).collect();
        Self { members, ends: self.ends.clone() }
    }
}
