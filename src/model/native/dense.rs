//! The dense layer: a matrix product with its bias, ReLU and residual in one sweep.
//!
//! The output is cut into tiles of a few rows by a few vectors, and a tile's sums stay in registers while all
//! the inputs go by. The weights are packed so that each column of tiles reads them in order.

use pulp::{Simd, WithSimd};

use super::Matrix;
use crate::model::backend::Finish;

pub(crate) struct PackedDense {
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    /// Padded to whole vectors, as the weights are.
    bias: Vec<f32>,
    tile_vectors: usize,
    /// By column of tiles, then by input.
    weights: Vec<f32>,
}

impl PackedDense {
    /// `weights` has a row for each input.
    pub(super) fn new(weights: &[f32], mut bias: Vec<f32>, lanes: usize) -> Self {
        let outputs = bias.len();
        let vectors = outputs.div_ceil(lanes);
        let tile_vectors = [2, 3].into_iter().find(|&count| vectors.is_multiple_of(count)).unwrap_or(1);
        let tile_width = tile_vectors * lanes;
        bias.resize(vectors * lanes, 0.0);
        let mut packed = Vec::new();
        for first in (0..bias.len()).step_by(tile_width) {
            for row in weights.chunks_exact(outputs) {
                packed.extend((first..first + tile_width).map(|column| row.get(column).copied().unwrap_or(0.0)));
            }
        }
        Self { inputs: weights.len() / outputs, outputs, bias, tile_vectors, weights: packed }
    }
}

pub(super) struct Product<'a> {
    pub layer: &'a PackedDense,
    pub parts: &'a [&'a Matrix],
    pub finish: Finish<'a, Matrix>,
    /// Whether the sums start from what is in `out`, and not from the bias.
    pub has_start: bool,
    pub out: &'a mut Matrix,
}

impl WithSimd for Product<'_> {
    type Output = ();

    /// A tile's sums, a row of weights and an input have to fit in AVX2's sixteen registers, with one to spare.
    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        assert_eq!(self.parts.iter().map(|part| part.width).sum::<usize>(), self.layer.inputs);
        match self.layer.tile_vectors {
            3 => self.in_tiles::<S, 3, 3>(simd),
            2 => self.in_tiles::<S, 6, 2>(simd),
            _ => self.in_tiles::<S, 8, 1>(simd),
        }
    }
}

impl Product<'_> {
    #[inline(always)]
    fn in_tiles<S: Simd, const ROWS: usize, const VECTORS: usize>(self, simd: S) {
        let Self { layer, parts, finish, has_start, out } = self;
        let biases = blocks::<S, VECTORS>(&layer.bias);
        let columns = blocks::<S, VECTORS>(&layer.weights).chunks_exact(layer.inputs);
        let row_count = out.rows;
        let out = S::as_mut_simd_f32s(&mut out.values).0.as_chunks_mut::<VECTORS>().0;
        let earlier = match finish {
            Finish::ReluPlus(earlier) => blocks::<S, VECTORS>(&earlier.values),
            _ => &[],
        };
        let zero = simd.splat_f32s(0.0);
        for (column, weights) in columns.enumerate() {
            for first in (0..row_count).step_by(ROWS) {
                // A tile that hangs over the end repeats the last row.
                let rows: [usize; ROWS] = std::array::from_fn(|row| (first + row).min(row_count - 1));
                let mut sums = [biases[column]; ROWS];
                if has_start {
                    for row in 0..ROWS {
                        sums[row] = out[rows[row] * biases.len() + column];
                    }
                }
                let mut weights = weights;
                for part in parts {
                    let own;
                    (own, weights) = weights.split_at(part.width);
                    sums = accumulate(simd, sums, own, part, rows);
                }
                for row in 0..ROWS {
                    let at = rows[row] * biases.len() + column;
                    for vector in 0..VECTORS {
                        // In this order the maximum keeps a NaN, which the engine then reports.
                        let sum = sums[row][vector];
                        out[at][vector] = match finish {
                            Finish::Linear => sum,
                            Finish::Relu => simd.max_f32s(zero, sum),
                            Finish::ReluPlus(_) => simd.add_f32s(simd.max_f32s(zero, sum), earlier[at][vector]),
                        };
                    }
                }
            }
        }
    }
}

#[inline(always)]
fn blocks<S: Simd, const VECTORS: usize>(values: &[f32]) -> &[[S::f32s; VECTORS]] {
    S::as_simd_f32s(values).0.as_chunks().0
}

/// Adds one part's share to a tile.
#[inline(always)]
fn accumulate<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    mut sums: [[S::f32s; VECTORS]; ROWS],
    weights: &[[S::f32s; VECTORS]],
    part: &Matrix,
    rows: [usize; ROWS],
) -> [[S::f32s; VECTORS]; ROWS] {
    // Cut to the weights' length, so that the loop below needs no bounds checks.
    let values = &part.values[..];
    let mut inputs: [&[f32]; ROWS] = [&[]; ROWS];
    for row in 0..ROWS {
        inputs[row] = &values[rows[row] * part.stride..][..weights.len()];
    }
    for at in 0..weights.len() {
        for row in 0..ROWS {
            let input = simd.splat_f32s(inputs[row][at]);
            for vector in 0..VECTORS {
                sums[row][vector] = simd.mul_add_e_f32s(input, weights[at][vector], sums[row][vector]);
            }
        }
    }
    sums
}
