//! Copies, sums and products of rows.
//!
//! These are plain loops over blocks of a fixed length, which the compiler turns into the caller's vector instructions.

use super::{Matrix, WordVectors};
use crate::model::backend::Bags;

/// Calls `$block::<N>(column, ..)` for blocks that cover a row, the widest first. A block stays in registers.
macro_rules! in_blocks {
    ($width:expr, $block:ident($($argument:expr),*)) => {
        let mut column = 0;
        in_blocks!(@each column, $width, $block::<64>(column, $($argument),*), 64);
        in_blocks!(@each column, $width, $block::<32>(column, $($argument),*), 32);
        in_blocks!(@each column, $width, $block::<16>(column, $($argument),*), 16);
        in_blocks!(@each column, $width, $block::<8>(column, $($argument),*), 8);
        in_blocks!(@each column, $width, $block::<1>(column, $($argument),*), 1);
    };
    (@each $column:ident, $width:expr, $call:expr, $length:literal) => {
        for _ in 0..($width - $column) / $length {
            $call;
            $column += $length;
        }
    };
}

#[inline(always)]
pub(super) fn add(sums: &mut [f32], others: &[f32]) {
    for (sum, other) in sums.iter_mut().zip(others) {
        *sum += other;
    }
}

/// Of each of these rows, as many columns as `per_row` of them have room for in a row of `out`.
#[inline(always)]
pub(super) fn gather(out: &mut Matrix, table: &Matrix, rows: &[u32], per_row: usize) {
    in_blocks!(out.width / per_row, gather_block(out, table, rows, per_row));
}

#[inline(always)]
pub(super) fn combine(out: &mut Matrix, sides: [(&Matrix, &[u32]); 2], operation: impl Fn(f32, f32) -> f32) {
    in_blocks!(out.width, combine_block(out, sides, &operation));
}

#[inline(always)]
pub(super) fn bag_sums(out: &mut Matrix, table: &Matrix, bags: &Bags) {
    in_blocks!(table.width, sum_block(out, table, bags));
}

#[inline(always)]
pub(super) fn word_sums(out: &mut Matrix, vectors: &WordVectors, bags: &Bags) {
    let width = vectors.steps.columns();
    let per_row = out.width / width;
    let mut start = 0;
    out.values.fill(0.0);
    for (out, ends) in out.values.chunks_exact_mut(out.stride).zip(bags.ends.chunks_exact(per_row)) {
        for (slot, &end) in ends.iter().enumerate() {
            for &(word, weight) in &bags.members[start..end as usize] {
                let scale = weight * vectors.scale;
                for (sum, &steps) in out[slot * width..].iter_mut().zip(vectors.steps.row(word as usize)) {
                    *sum += scale * f32::from(steps);
                }
            }
            start = end as usize;
        }
    }
}

/// Reads the same few columns of any row.
#[inline(always)]
fn reader<'a, const N: usize>(table: &'a Matrix, column: usize) -> impl Fn(u32) -> &'a [f32; N] {
    let values = table.values.get(column..).unwrap_or_default();
    let stride = table.stride;
    move |row| values[row as usize * stride..].first_chunk().expect("a row is whole")
}

#[inline(always)]
fn gather_block<const N: usize>(column: usize, out: &mut Matrix, table: &Matrix, rows: &[u32], per_row: usize) {
    let read = reader::<N>(table, column);
    let width = out.width / per_row;
    for (out, rows) in out.values.chunks_exact_mut(out.stride).zip(rows.chunks_exact(per_row)) {
        for (slot, &row) in rows.iter().enumerate() {
            out[slot * width + column..][..N].copy_from_slice(read(row));
        }
    }
}

#[inline(always)]
fn combine_block<const N: usize>(
    column: usize,
    out: &mut Matrix,
    [(first, first_rows), (second, second_rows)]: [(&Matrix, &[u32]); 2],
    operation: &impl Fn(f32, f32) -> f32,
) {
    let read_first = reader::<N>(first, column);
    let read_second = reader::<N>(second, column);
    for (out, (&a, &b)) in out.values.chunks_exact_mut(out.stride).zip(first_rows.iter().zip(second_rows)) {
        let mut block = *read_first(a);
        for (own, &other) in block.iter_mut().zip(read_second(b)) {
            *own = operation(*own, other);
        }
        out[column..][..N].copy_from_slice(&block);
    }
}

#[inline(always)]
fn sum_block<const N: usize>(column: usize, out: &mut Matrix, table: &Matrix, bags: &Bags) {
    let read = reader::<N>(table, column);
    let per_row = out.width / table.width;
    let mut start = 0;
    for (out, ends) in out.values.chunks_exact_mut(out.stride).zip(bags.ends.chunks_exact(per_row)) {
        for (slot, &end) in ends.iter().enumerate() {
            let mut sums = [0.0; N];
            for &(row, weight) in &bags.members[start..end as usize] {
                for (sum, value) in sums.iter_mut().zip(read(row)) {
                    *sum += weight * value;
                }
            }
            out[slot * table.width + column..][..N].copy_from_slice(&sums);
            start = end as usize;
        }
    }
}
