//! The CPU's back end, which needs no libtorch.
//!
//! Its vector instructions are chosen when a model is loaded: AVX-512, AVX2, NEON or none. A row's numbers are
//! always added in one order, so a scene's scores do not depend on the scenes that are scored with it.

mod dense;
mod rows;

use std::cell::{Cell, OnceCell};
use std::sync::Arc;

use half::slice::HalfFloatSliceExt;
use pulp::{Arch, Simd, WithSimd};

use super::backend::{Backend, Bags, Combination, Finish, Parameters, word_vector_scale};
use super::file::Weights;
use crate::text::Lexicon;
use dense::PackedDense;

/// One forward pass's back end.
pub(crate) struct Native {
    instructions: Instructions,
    flops: Cell<u64>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Instructions {
    arch: Arch,
    /// How many numbers a vector holds.
    lanes: usize,
}

impl Instructions {
    /// The widest that this processor has.
    pub fn best() -> Self {
        Self::of(Arch::new())
    }

    pub fn of(arch: Arch) -> Self {
        struct Lanes;

        impl WithSimd for Lanes {
            type Output = usize;

            fn with_simd<S: Simd>(self, _: S) -> usize {
                S::F32_LANES
            }
        }
        Self { arch, lanes: arch.dispatch(Lanes) }
    }
}

pub(crate) struct Matrix {
    rows: usize,
    width: usize,
    /// From one row's start to the next. A dense layer writes whole vectors, so its rows may end in padding.
    stride: usize,
    values: Vec<f32>,
}

impl Matrix {
    fn unpadded(width: usize, values: Vec<f32>) -> Self {
        Self { rows: values.len() / width, width, stride: width, values }
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.stride..][..self.width]
    }

    #[inline(always)]
    fn rows_mut(&mut self) -> impl Iterator<Item = &mut [f32]> {
        let width = self.width;
        self.values.chunks_exact_mut(self.stride).map(move |row| &mut row[..width])
    }
}

impl Native {
    pub fn new(instructions: Instructions) -> Self {
        Self { instructions, flops: Cell::new(0) }
    }

    /// The floating-point operations of the dense layers so far.
    pub fn flops(&self) -> u64 {
        self.flops.get()
    }

    fn zeros(&self, rows: usize, width: usize) -> Matrix {
        let stride = width.next_multiple_of(self.instructions.lanes);
        Matrix { rows, width, stride, values: vec![0.0; rows * stride] }
    }

    /// Runs plain loops compiled for the chosen instructions. They have to be inlined into `work`.
    fn vectorised(&self, work: impl FnOnce()) {
        self.instructions.arch.dispatch(work);
    }
}

impl Backend for Native {
    type Matrix = Matrix;
    type Dense = PackedDense;
    type WordVectors = Arc<Matrix>;

    fn stack<const N: usize>(&self, parts: &[&[[f32; N]]]) -> Matrix {
        Matrix::unpadded(N, parts.concat().into_flattened())
    }

    fn read<const N: usize>(&self, matrix: &Matrix) -> Vec<[f32; N]> {
        (0..matrix.rows).map(|row| matrix.row(row).try_into().expect("a network reads whole rows")).collect()
    }

    fn first_columns(&self, matrix: &Matrix, columns: usize) -> Matrix {
        let mut out = self.zeros(matrix.rows, columns);
        out.rows_mut().enumerate().for_each(|(row, out)| out.copy_from_slice(&matrix.row(row)[..columns]));
        out
    }

    fn gather(&self, table: &Matrix, rows: &[u32], per_row: usize) -> Matrix {
        let mut out = self.zeros(rows.len() / per_row, table.width * per_row);
        self.vectorised(
            #[inline(always)]
            || rows::gather(&mut out, table, rows),
        );
        out
    }

    fn bag_sums(&self, table: &Matrix, bags: &Bags, per_row: usize) -> Matrix {
        let mut out = self.zeros(bags.ends.len() / per_row, table.width * per_row);
        self.vectorised(
            #[inline(always)]
            || rows::bag_sums(&mut out, table, bags),
        );
        out
    }

    fn add(&self, mut sum: Matrix, other: &Matrix) -> Matrix {
        assert_eq!((sum.rows, sum.stride), (other.rows, other.stride));
        self.vectorised(
            #[inline(always)]
            || rows::add(&mut sum.values, &other.values),
        );
        sum
    }

    fn combine(&self, combination: Combination, sides: [(&Matrix, &[u32]); 2]) -> Matrix {
        let (table, gathered) = sides[0];
        let mut out = self.zeros(gathered.len(), table.width);
        self.vectorised(
            #[inline(always)]
            || match combination {
                Combination::Sum => rows::combine(&mut out, sides, |a, b| a + b),
                Combination::Product => rows::combine(&mut out, sides, |a, b| a * b),
            },
        );
        out
    }

    fn dense(&self, layer: &PackedDense, start: Option<Matrix>, parts: &[&Matrix], finish: Finish<Matrix>) -> Matrix {
        let has_start = start.is_some();
        let mut out = start.unwrap_or_else(|| self.zeros(parts[0].rows, layer.outputs));
        self.instructions.arch.dispatch(dense::Product { layer, parts, finish, has_start, out: &mut out });
        self.flops.set(self.flops.get() + (2 * out.rows * layer.inputs * layer.outputs) as u64);
        out
    }
}

/// A model file's weights, widened and packed for these instructions.
pub(crate) struct NativeWeights<'a> {
    weights: &'a Weights,
    instructions: Instructions,
    word_vectors: OnceCell<Arc<Matrix>>,
}

impl<'a> NativeWeights<'a> {
    pub fn new(weights: &'a Weights, instructions: Instructions) -> Self {
        Self { weights, instructions, word_vectors: OnceCell::new() }
    }

    pub fn instructions(&self) -> Instructions {
        self.instructions
    }

    fn values(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>, String> {
        Ok(self.weights.get(name, shape)?.to_f32_vec())
    }
}

impl Parameters<Native> for NativeWeights<'_> {
    fn word_vectors(&self, lexicon: &Lexicon) -> Arc<Matrix> {
        let scale = word_vector_scale(lexicon) as f32;
        let scaled = || lexicon.vectors.cells().iter().map(|value| value * scale).collect();
        self.word_vectors.get_or_init(|| Arc::new(Matrix::unpadded(lexicon.vectors.columns(), scaled()))).clone()
    }

    fn table(&self, name: &str, rows: usize, width: usize, _: f64) -> Result<Matrix, String> {
        Ok(Matrix::unpadded(width, self.values(name, &[rows, width])?))
    }

    fn dense(&self, name: &str, inputs: &[usize], outputs: usize) -> Result<PackedDense, String> {
        let mut weights = Vec::new();
        for (part, &width) in inputs.iter().enumerate() {
            weights.extend(self.values(&format!("{name}.weight{part}"), &[width, outputs])?);
        }
        let bias = self.values(&format!("{name}.bias"), &[outputs])?;
        Ok(PackedDense::new(&weights, bias, self.instructions.lanes))
    }
}
