//! Building blocks that the networks share.
//!
//! Scenes differ in size, so nothing is padded: a batch is its scenes' rows end to end, and whatever
//! crosses rows is a gather or a weighted sum of rows.

use tch::nn::{Init, Path};
use tch::{Device, Kind, Tensor};

use crate::text::{Lexicon, WordId};

/// Weighted sums of a table's rows: a sparse matrix, built a row at a time.
#[derive(Default)]
pub(super) struct Bags {
    rows: Vec<i64>,
    weights: Vec<f32>,
    starts: Vec<i64>,
}

impl Bags {
    pub fn push(&mut self, members: impl IntoIterator<Item = (usize, f32)>) {
        self.starts.push(self.rows.len() as i64);
        for (row, weight) in members {
            self.rows.push(row as i64);
            self.weights.push(weight);
        }
    }

    pub fn push_sum(&mut self, rows: impl IntoIterator<Item = usize>) {
        self.push(rows.into_iter().map(|row| (row, 1.0)));
    }

    /// Scaled so that the sum of many unrelated rows is as long as one.
    pub fn push_blend(&mut self, rows: impl IntoIterator<Item = usize>) {
        let first = self.rows.len();
        self.push_sum(rows);
        let weight = ((self.rows.len() - first) as f32).sqrt().recip();
        self.weights[first..].fill(weight);
    }

    /// The same bags over other rows.
    pub fn map_rows(&self, mut map: impl FnMut(usize) -> usize) -> Self {
        let rows = self.rows.iter().map(|&row| map(row as usize) as i64).collect();
        Self { rows, weights: self.weights.clone(), starts: self.starts.clone() }
    }

    /// A row for each `per_row` bags, which lie side by side in it.
    pub fn sums(&self, table: &Tensor, per_row: usize) -> Tensor {
        let (device, width) = (table.device(), table.size()[1]);
        let shape = [(self.starts.len() / per_row) as i64, width * per_row as i64];
        if self.rows.is_empty() {
            return Tensor::zeros(shape, (Kind::Float, device));
        }
        let (rows, starts) = (vector(&self.rows, device), vector(&self.starts, device));
        let weights = Some(vector(&self.weights, device));
        Tensor::embedding_bag(table, &rows, &starts, false, 0, false, weights, false).0.view(shape)
    }
}

pub(super) fn vector<T: tch::kind::Element>(values: &[T], device: Device) -> Tensor {
    Tensor::from_slice(values).to(device)
}

pub(super) fn matrix<const N: usize>(rows: &[[f32; N]], device: Device) -> Tensor {
    vector(rows.as_flattened(), device).view([rows.len() as i64, N as i64])
}

pub(super) fn to_vec(tensor: &Tensor) -> Vec<f32> {
    let mut values = vec![0.0; tensor.numel()];
    if !values.is_empty() {
        tensor.detach().copy_data(&mut values, tensor.numel());
    }
    values
}

pub(super) fn to_rows<const N: usize>(tensor: &Tensor) -> Vec<[f32; N]> {
    to_vec(tensor).as_chunks().0.to_vec()
}

/// libtorch's softmax is slow on rows this short.
pub(super) fn softmax<const N: usize>(logits: [f32; N]) -> [f32; N] {
    let top = logits.into_iter().fold(f32::MIN, f32::max);
    let weights = logits.map(|logit| if logit < top - 14.0 { 0.0 } else { (logit - top).exp() });
    let scale = weights.iter().sum::<f32>().recip();
    weights.map(|weight| weight * scale)
}

pub(super) fn sigmoid(logit: f32) -> f32 {
    (1.0 + (-logit).exp()).recip()
}

pub(super) fn table(path: &Path, name: &str, rows: usize, width: i64, spread: f64) -> Tensor {
    path.var(
        name,
        &[rows as i64, width],
        if spread == 0.0 { Init::Const(0.0) } else { Init::Uniform { lo: -spread, up: spread } },
    )
}

/// The lexicon's vectors, scaled so that their numbers have about unit variance.
pub(super) fn pretrained_vectors(lexicon: &Lexicon, device: Device) -> Tensor {
    let width = lexicon.vectors.columns();
    let mut vectors = vector(lexicon.vectors.cells(), device).view([-1, width as i64]);
    vectors *= (width as f64).sqrt() / 2.0;
    vectors
}

/// Words this common get a learned vector beside their pretrained one.
pub(super) const LEARNED_WORDS: usize = 6000;

/// A word's row among the learned vectors. Training sometimes hides it, the more often the rarer the
/// word, so that the networks also learn to do without.
pub(super) fn learned_row(word: WordId, lexicon: &Lexicon, noise: Option<&mut fastrand::Rng>) -> usize {
    let hidden = noise.is_some_and(|noise| noise.f32() < 0.02 + 6.0 / (6.0 + lexicon[word].count as f32));
    if hidden || word.index() >= LEARNED_WORDS { 0 } else { word.index() }
}

/// An affine map whose input comes in parts, which are never copied side by side.
pub(super) struct Dense {
    weights: Vec<Tensor>,
    bias: Tensor,
}

impl Dense {
    pub fn new(path: Path, inputs: &[i64], outputs: i64) -> Self {
        let spread = (inputs.iter().sum::<i64>() as f64).sqrt().recip();
        let weight =
            |(part, &width): (usize, &i64)| table(&path, &format!("weight{part}"), width as usize, outputs, spread);
        Self { weights: inputs.iter().enumerate().map(weight).collect(), bias: path.zeros("bias", &[outputs]) }
    }

    pub fn apply(&self, parts: &[&Tensor]) -> Tensor {
        let mut sum = self.bias.addmm(parts[0], &self.weights[0]);
        for (part, weight) in parts.iter().zip(&self.weights).skip(1) {
            let _ = sum.addmm_(part, weight);
        }
        sum
    }

    /// Adds the map of `parts` to a tensor that nothing else uses, which stands in for the bias.
    pub fn add_to(&self, mut sum: Tensor, parts: &[&Tensor]) -> Tensor {
        for (part, weight) in parts.iter().zip(&self.weights) {
            let _ = sum.addmm_(part, weight);
        }
        sum
    }
}
