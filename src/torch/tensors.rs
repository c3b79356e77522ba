//! Building blocks that libtorch's networks share.

use std::cell::Cell;

use tch::nn::{Init, Path};
use tch::{Device, Kind, Tensor};

use crate::grid::Grid;
use crate::model::backend::{Bags, word_vector_scale};
use crate::text::Lexicon;

impl Bags {
    /// A row for each `per_row` bags, which lie side by side in it.
    pub(super) fn sums(&self, table: &Tensor, per_row: usize) -> Tensor {
        let device = table.device();
        let shape = [(self.ends.len() / per_row) as i64, table.size()[1] * per_row as i64];
        if self.members.is_empty() {
            return Tensor::zeros(shape, (Kind::Float, device));
        }
        let (rows, weights): (Vec<i64>, Vec<f32>) =
            self.members.iter().map(|&(row, weight)| (i64::from(row), weight)).unzip();
        let starts: Vec<i64> = [0].iter().chain(&self.ends).take(self.ends.len()).map(|&start| start.into()).collect();
        let weights = Some(vector(&weights, device));
        Tensor::embedding_bag(table, &vector(&rows, device), &vector(&starts, device), false, 0, false, weights, false)
            .0
            .view(shape)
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

pub(super) fn table(path: &Path, name: &str, rows: usize, width: i64, spread: f64) -> Tensor {
    path.var(
        name,
        &[rows as i64, width],
        if spread == 0.0 { Init::Const(0.0) } else { Init::Uniform { lo: -spread, up: spread } },
    )
}

pub(super) fn pretrained_vectors(lexicon: &Lexicon, device: Device) -> Tensor {
    let width = lexicon.vectors.columns();
    let mut vectors = vector(lexicon.vectors.cells(), device).view([-1, width as i64]).to_kind(Kind::Float);
    vectors /= f64::from(Lexicon::VECTOR_STEPS);
    vectors *= word_vector_scale(lexicon);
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

thread_local! {
    static FLOPS: Cell<u64> = const { Cell::new(0) };
}

/// The floating-point operations of this thread's dense layers since the last call.
pub(super) fn take_flops() -> u64 {
    FLOPS.take()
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
        FLOPS.set(FLOPS.get() + self.flops_per_row * sum.size()[0] as u64);
        sum
    }
}
