//! Copies, sums and products of rows.
//!
//! These are plain loops over blocks of a fixed length, which the compiler turns into the caller's vector instructions.

use super::Matrix;
use crate::model::backend::Bags;

/// Numbers in a block. Every width of the shipped networks is a multiple of it.
const BLOCK: usize = 8;
/// Numbers of a bag's sum that stay in registers together.
const WIDE_BLOCK: usize = 32;

#[inline(always)]
pub(super) fn add(sums: &mut [f32], others: &[f32]) {
    for (sum, other) in sums.iter_mut().zip(others) {
        *sum += other;
    }
}

#[inline(always)]
pub(super) fn gather(out: &mut Matrix, table: &Matrix, rows: &[u32]) {
    let per_row = out.width / table.width;
    for (out, rows) in out.rows_mut().zip(rows.chunks_exact(per_row)) {
        for (slot, &row) in rows.iter().enumerate() {
            out[slot * table.width..][..table.width].copy_from_slice(table.row(row as usize));
        }
    }
}

#[inline(always)]
pub(super) fn combine(out: &mut Matrix, sides: [(&Matrix, &[u32]); 2], operation: impl Fn(f32, f32) -> f32) {
    let [(first, first_rows), (second, second_rows)] = sides;
    for (out, (&a, &b)) in out.rows_mut().zip(first_rows.iter().zip(second_rows)) {
        let (out, out_rest) = out.as_chunks_mut::<BLOCK>();
        let (a, a_rest) = first.row(a as usize).as_chunks::<BLOCK>();
        let (b, b_rest) = second.row(b as usize).as_chunks::<BLOCK>();
        for (out, (a, b)) in out.iter_mut().zip(a.iter().zip(b)) {
            *out = std::array::from_fn(|lane| operation(a[lane], b[lane]));
        }
        for (out, (&a, &b)) in out_rest.iter_mut().zip(a_rest.iter().zip(b_rest)) {
            *out = operation(a, b);
        }
    }
}

/// `out` starts as zeros.
#[inline(always)]
pub(super) fn bag_sums(out: &mut Matrix, table: &Matrix, bags: &Bags) {
    let per_row = out.width / table.width;
    let mut start = 0;
    for (out, ends) in out.rows_mut().zip(bags.ends.chunks_exact(per_row)) {
        for (slot, &end) in ends.iter().enumerate() {
            let members = &bags.members[start..end as usize];
            start = end as usize;
            if !members.is_empty() {
                let out = &mut out[slot * table.width..][..table.width];
                let done = sum_blocks::<WIDE_BLOCK>(out, 0, table, members);
                let done = sum_blocks::<BLOCK>(out, done, table, members);
                sum_blocks::<1>(out, done, table, members);
            }
        }
    }
}

/// Sums one bag in as many whole blocks as fit from `column` on, and returns where they end.
#[inline(always)]
fn sum_blocks<const N: usize>(out: &mut [f32], mut column: usize, table: &Matrix, members: &[(u32, f32)]) -> usize {
    while column + N <= out.len() {
        let mut sums = [0.0; N];
        for &(row, weight) in members {
            let values = &table.values[row as usize * table.stride + column..][..N];
            for lane in 0..N {
                sums[lane] += weight * values[lane];
            }
        }
        out[column..][..N].copy_from_slice(&sums);
        column += N;
    }
    column
}
