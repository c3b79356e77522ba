//! The CPU's back end, which needs no libtorch.
//!
//! Its vector instructions are chosen when a model is loaded: AVX-512, AVX2, NEON or none. A row's numbers are
//! always added in one order, so a scene's scores do not depend on the scenes that are scored with it.

mod buffers;
mod dense;
mod rows;
mod weights;

pub(crate) use weights::NativeWeights;

use std::cell::Cell;
use std::sync::{Arc, Mutex, PoisonError};

use pulp::{Arch, Simd, WithSimd};

use super::backend::{Backend, Bags, Combination, Finish};
use crate::grid::Grid;
use buffers::{Buffer, Spares};
use dense::PackedDense;

/// The back end of one batch's forward passes.
pub(crate) struct Native {
    instructions: Instructions,
    spares: Spares,
    flops: Cell<u64>,
}

/// Lends a back end to each batch. Its buffers pass to a later batch, which need not allocate and clear its own.
pub(crate) struct Lender {
    instructions: Instructions,
    idle: Mutex<Vec<Spares>>,
}

impl Lender {
    /// In numbers. Past this, the buffers were some huge scene's, and are given up.
    const MOST_KEPT: usize = 1 << 20;

    pub fn new(instructions: Instructions) -> Self {
        Self { instructions, idle: Mutex::default() }
    }

    /// The floating-point operations of the work's dense layers are added to `flops`.
    pub fn lend<T>(&self, flops: &mut u64, work: impl FnOnce(&Native) -> T) -> T {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let spares = idle().pop().unwrap_or_default();
        let backend = Native { spares, ..Native::new(self.instructions) };
        let result = work(&backend);
        *flops += backend.flops.get();
        if backend.spares.capacity() <= Self::MOST_KEPT {
            idle().push(backend.spares);
        }
        result
    }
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
    values: Buffer,
}

impl Matrix {
    fn unpadded(width: usize, values: Vec<f32>) -> Self {
        Self { rows: values.len() / width, width, stride: width, values: values.into() }
    }

    #[inline(always)]
    fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.stride..][..self.width]
    }
}

/// The lexicon's own bytes, and what one step of them is worth.
pub(crate) struct WordVectors {
    steps: Arc<Grid<i8>>,
    scale: f32,
}

impl Native {
    pub fn new(instructions: Instructions) -> Self {
        Self { instructions, spares: Spares::default(), flops: Cell::new(0) }
    }

    /// Its numbers are whatever was there before.
    fn matrix(&self, rows: usize, width: usize) -> Matrix {
        let stride = width.next_multiple_of(self.instructions.lanes);
        Matrix { rows, width, stride, values: self.spares.take(rows * stride) }
    }

    fn gather_columns(&self, table: &Matrix, rows: &[u32], per_row: usize, columns: usize) -> Matrix {
        let mut out = self.matrix(rows.len() / per_row, columns * per_row);
        self.vectorised(
            #[inline(always)]
            || rows::gather(&mut out, table, rows, per_row),
        );
        out
    }

    /// Runs plain loops compiled for the chosen instructions. They have to be inlined into `work`.
    fn vectorised(&self, work: impl FnOnce()) {
        self.instructions.arch.dispatch(work);
    }
}

impl Backend for Native {
    type Matrix = Matrix;
    type Dense = PackedDense;
    type WordVectors = WordVectors;

    fn stack<const N: usize>(&self, parts: &[&[[f32; N]]]) -> Matrix {
        let rows = parts.iter().map(|part| part.len()).sum();
        let mut values = self.spares.take(rows * N);
        let mut rest = &mut values[..];
        for part in parts.iter().map(|part| part.as_flattened()) {
            rest.split_off_mut(..part.len()).expect("there is room for every part").copy_from_slice(part);
        }
        Matrix { rows, width: N, stride: N, values }
    }

    fn read<const N: usize>(&self, matrix: &Matrix) -> Vec<[f32; N]> {
        (0..matrix.rows).map(|row| matrix.row(row).try_into().expect("a network reads whole rows")).collect()
    }

    fn first_columns(&self, matrix: &Matrix, columns: usize) -> Matrix {
        self.gather_columns(matrix, &(0..matrix.rows as u32).collect::<Vec<_>>(), 1, columns)
    }

    fn gather(&self, table: &Matrix, rows: &[u32], per_row: usize) -> Matrix {
        self.gather_columns(table, rows, per_row, table.width)
    }

    fn word_sums(&self, vectors: &WordVectors, bags: &Bags, per_row: usize) -> Matrix {
        let width = vectors.steps.columns();
        let mut out = self.matrix(bags.ends.len() / per_row, width * per_row);
        self.vectorised(
            #[inline(always)]
            || rows::word_sums(&mut out, vectors, bags),
        );
        out
    }

    fn split_rows(&self, matrix: Matrix, pieces: usize) -> Matrix {
        let width = matrix.width / pieces;
        if matrix.stride == matrix.width {
            return Matrix { rows: matrix.rows * pieces, width, stride: width, values: matrix.values };
        }
        Matrix::unpadded(width, (0..matrix.rows).flat_map(|row| matrix.row(row)).copied().collect())
    }

    fn bag_sums(&self, table: &Matrix, bags: &Bags, per_row: usize) -> Matrix {
        let mut out = self.matrix(bags.ends.len() / per_row, table.width * per_row);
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
        let mut out = self.matrix(gathered.len(), table.width);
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
        let mut out = start.unwrap_or_else(|| self.matrix(parts[0].rows, layer.outputs));
        self.instructions.arch.dispatch(dense::Product { layer, parts, finish, has_start, out: &mut out });
        self.flops.set(self.flops.get() + (2 * out.rows * layer.inputs * layer.outputs) as u64);
        out
    }
}
