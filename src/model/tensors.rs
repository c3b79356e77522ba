//! Building blocks that the networks share.
//!
//! Scenes differ in size, so nothing is padded: a batch is its scenes' rows end to end, and whatever
//! crosses rows is a gather or a weighted sum of rows.

use std::cell::Cell;

use tch::nn::{Init, Path};
use tch::{Device, Kind, Tensor};

use crate::grid::Grid;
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
        let device = table.device();
        let width = table.size()[1];
        let shape = [(self.starts.len() / per_row) as i64, width * per_row as i64];
        if self.rows.is_empty() {
            return Tensor::zeros(shape, (Kind::Float, device));
        }
        let rows = vector(&self.rows, device);
        let starts = vector(&self.starts, device);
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

/// Several matrices end to end, copied once.
pub(super) fn stacked<'a, const N: usize>(parts: impl Iterator<Item = &'a [[f32; N]]>, device: Device) -> Tensor {
    let parts: Vec<_> = parts.filter(|rows| !rows.is_empty()).collect();
    let tensor =
        Tensor::empty([parts.iter().map(|rows| rows.len() as i64).sum(), N as i64], (Kind::Float, Device::Cpu));
    let mut next = tensor.data_ptr().cast::<[f32; N]>();
    for rows in parts {
        // SAFETY: the new tensor is contiguous, is nobody else's, and has exactly as many rows as the parts.
        unsafe {
            next.copy_from_nonoverlapping(rows.as_ptr(), rows.len());
            next = next.add(rows.len());
        }
    }
    tensor.to(device)
}

pub(super) fn to_vec(tensor: &Tensor) -> Vec<f32> {
    to_rows::<1>(tensor).into_flattened()
}

pub(super) fn to_grid(matrix: &Tensor) -> Grid<f32> {
    let size = matrix.size();
    Grid::from_cells(size[0] as usize, size[1] as usize, to_vec(matrix))
}

pub(super) fn from_grid(grid: &Grid<f32>) -> Tensor {
    vector(grid.cells(), Device::Cpu).view([grid.rows() as i64, grid.columns() as i64])
}

pub(super) fn to_rows<const N: usize>(tensor: &Tensor) -> Vec<[f32; N]> {
    let mut rows = vec![[0.0; N]; tensor.numel() / N];
    if !rows.is_empty() {
        tensor.detach().copy_data(rows.as_flattened_mut(), tensor.numel());
    }
    rows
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

/// Dropout, in training. It draws on the caller's generator and not libtorch's, which all threads share.
pub(super) fn thinned(tensor: &Tensor, noise: Option<&mut fastrand::Rng>) -> Tensor {
    const DROPPED_OF_256: i64 = 38;
    let Some(noise) = noise else { return tensor.shallow_clone() };
    let mut draws = vec![0; tensor.numel()];
    noise.fill(&mut draws);
    let kept = vector(&draws, tensor.device()).view_as(tensor).ge(DROPPED_OF_256).to_kind(Kind::Float);
    tensor * (kept * (256.0 / (256 - DROPPED_OF_256) as f64))
}

/// Words this common get a learned vector beside their pretrained one.
pub(super) const LEARNED_WORDS: usize = 6000;

/// A word's row among the learned vectors. Training sometimes hides it, the more often the rarer the
/// word, so that the networks also learn to do without.
pub(super) fn learned_row(word: WordId, lexicon: &Lexicon, noise: Option<&mut fastrand::Rng>) -> usize {
    let hidden = noise.is_some_and(|noise| noise.f32() < 0.02 + 6.0 / (6.0 + lexicon[word].count as f32));
    if hidden || word.index() >= LEARNED_WORDS { 0 } else { word.index() }
}

thread_local! {
    static FLOPS: Cell<u64> = const { Cell::new(0) };
}

/// The floating-point operations of this thread's dense layers since the last call.
pub(crate) fn take_flops() -> u64 {
    FLOPS.take()
}

pub(super) fn add_flops(flops: u64) {
    FLOPS.set(FLOPS.get() + flops);
}

/// An affine map whose input comes in parts, which are never copied side by side.
pub(super) struct Dense {
    weights: Vec<Tensor>,
    bias: Tensor,
    flops_per_row: u64,
}

impl Dense {
    pub fn new(path: Path, inputs: &[i64], outputs: i64) -> Self {
        let spread = (inputs.iter().sum::<i64>() as f64).sqrt().recip();
        let weight =
            |(part, &width): (usize, &i64)| table(&path, &format!("weight{part}"), width as usize, outputs, spread);
        Self {
            weights: inputs.iter().enumerate().map(weight).collect(),
            bias: path.zeros("bias", &[outputs]),
            flops_per_row: (2 * inputs.iter().sum::<i64>() * outputs) as u64,
        }
    }

    pub fn apply(&self, parts: &[&Tensor]) -> Tensor {
        self.accumulate(self.bias.addmm(parts[0], &self.weights[0]), parts, 1)
    }

    /// Adds the map of `parts` to a tensor that nothing else uses, which stands in for the bias.
    pub fn add_to(&self, sum: Tensor, parts: &[&Tensor]) -> Tensor {
        self.accumulate(sum, parts, 0)
    }

    fn accumulate(&self, mut sum: Tensor, parts: &[&Tensor], added: usize) -> Tensor {
        for (part, weight) in parts.iter().zip(&self.weights).skip(added) {
            let _ = sum.addmm_(part, weight);
        }
        add_flops(self.flops_per_row * sum.size()[0] as u64);
        sum
    }
}
