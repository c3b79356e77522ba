//! A small dense matrix, for what is known of each pair of mentions or each mention and region.

use std::ops::{Index, IndexMut};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Grid<T> {
    rows: usize,
    columns: usize,
    cells: Vec<T>,
}

impl<T: Clone> Grid<T> {
    pub fn filled(rows: usize, columns: usize, value: T) -> Self {
        Self { rows, columns, cells: vec![value; rows * columns] }
    }
}

impl<T> Grid<T> {
    pub fn from_fn(rows: usize, columns: usize, mut cell: impl FnMut(usize, usize) -> T) -> Self {
        let mut cells = Vec::with_capacity(rows * columns);
        for row in 0..rows {
            cells.extend((0..columns).map(|column| cell(row, column)));
        }
        Self { rows, columns, cells }
    }

    pub fn from_cells(rows: usize, columns: usize, cells: Vec<T>) -> Self {
        assert_eq!(cells.len(), rows * columns);
        Self { rows, columns, cells }
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn columns(&self) -> usize {
        self.columns
    }

    pub fn cells(&self) -> &[T] {
        &self.cells
    }

    pub fn cells_mut(&mut self) -> &mut [T] {
        &mut self.cells
    }

    pub fn row(&self, row: usize) -> &[T] {
        &self.cells[row * self.columns..][..self.columns]
    }

    pub fn column(&self, column: usize) -> impl Iterator<Item = &T> {
        self.cells.chunks_exact(self.columns).map(move |row| &row[column])
    }

    pub fn row_mut(&mut self, row: usize) -> &mut [T] {
        &mut self.cells[row * self.columns..][..self.columns]
    }
}

impl<T> Index<(usize, usize)> for Grid<T> {
    type Output = T;

    fn index(&self, (row, column): (usize, usize)) -> &T {
        &self.cells[row * self.columns + column]
    }
}

impl<T> IndexMut<(usize, usize)> for Grid<T> {
    fn index_mut(&mut self, (row, column): (usize, usize)) -> &mut T {
        &mut self.cells[row * self.columns + column]
    }
}

/// Every `(i, j)` with `i < j < count`.
pub(crate) fn pairs(count: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut next = (0, 1);
    // One counted loop, where `flat_map` would cost a call for each pair.
    (0..count * count.saturating_sub(1) / 2).map(move |_| {
        let (i, j) = next;
        next = if j + 1 < count { (i, j + 1) } else { (i + 1, i + 2) };
        (i, j)
    })
}

/// Every `(row, column)`, row by row.
pub(crate) fn cells(rows: usize, columns: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut next = (0, 0);
    (0..rows * columns).map(move |_| {
        let (row, column) = next;
        next = if column + 1 < columns { (row, column + 1) } else { (row + 1, 0) };
        (row, column)
    })
}

/// Copies the items that are marked true to the start of `room`, which could hold them all, and counts them.
///
/// Unlike `filter`, it has no branch for the processor to guess wrong.
#[inline]
pub(crate) fn keep_into<T>(room: &mut [T], items: impl Iterator<Item = (T, bool)>) -> usize {
    items.fold(0, |count, (item, kept)| {
        room[count] = item;
        count + usize::from(kept)
    })
}

/// The position of the largest value; ties go to the first.
pub(crate) fn argmax<T: PartialOrd>(values: &[T]) -> usize {
    (1..values.len()).fold(0, |best, i| if values[i] > values[best] { i } else { best })
}

/// The connected components of the items `0..count`: for each item, an earlier one of its component, or itself.
pub(crate) struct Components(Vec<usize>);

impl Components {
    /// `joined` is asked once about each pair, the earlier item first.
    pub fn of(count: usize, mut joined: impl FnMut(usize, usize) -> bool) -> Self {
        let mut components = Self((0..count).collect());
        pairs(count).filter(|&(a, b)| joined(a, b)).for_each(|(a, b)| components.join(a, b));
        components
    }

    fn first_member(&self, mut item: usize) -> usize {
        while self.0[item] != item {
            item = self.0[item];
        }
        item
    }

    fn join(&mut self, a: usize, b: usize) {
        let a = self.first_member(a);
        let b = self.first_member(b);
        self.0[a.max(b)] = a.min(b);
    }

    /// Each component's members in order, in order of their first members.
    pub fn into_lists(mut self) -> impl Iterator<Item = Vec<usize>> {
        for item in 0..self.0.len() {
            self.0[item] = self.0[self.0[item]];
        }
        (0..self.0.len()).filter_map(move |first| {
            let members = (first..self.0.len()).filter(|&item| self.0[item] == first);
            (self.0[first] == first).then(|| members.collect())
        })
    }
}

#[cfg(test)]
impl Grid<bool> {
    /// Adds every pair that a chain of pairs implies.
    pub fn close_transitively(&mut self) {
        for (via, from) in cells(self.rows, self.rows) {
            if self[(from, via)] {
                for to in 0..self.rows {
                    self[(from, to)] |= self[(via, to)];
                }
            }
        }
    }
}
