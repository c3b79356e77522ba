//! Scores cells, which are pairs of mentions or links, from their two ends and from what is known of each cell.
//!
//! A cell's first layer is split into a term for each end, which is computed once for each mention or region.

use super::backend::{Backend, Combination, Finish, Parameters};
use super::outputs::Cell;
use crate::grid::keep_into;

pub(super) struct Judge<B: Backend> {
    first_end: B::Dense,
    /// Each end's factor of an elementwise product, which lets the two be compared.
    first_factor: B::Dense,
    second_end: B::Dense,
    /// Mentions on both ends share `first_factor`.
    second_factor: Option<B::Dense>,
    input: B::Dense,
    /// Only after the first round.
    deeper: Option<B::Dense>,
    output: B::Dense,
}

pub(super) struct JudgeShape {
    pub first_width: usize,
    /// `None` where the second end is a mention too.
    pub second_width: Option<usize>,
    pub width: usize,
    /// How many numbers are known of a cell in the first round, and in the later ones.
    pub features: usize,
    pub beliefs: usize,
    pub outputs: usize,
}

/// The states of one end's mentions or regions.
pub(super) struct End<'a, M> {
    pub states: &'a M,
    /// Where each scene's rows start, and last of all their number.
    pub starts: &'a [usize],
}

impl<M> End<'_, M> {
    /// If `wanted`: the states of only these rows, each once, and where each of the rows is among them.
    fn narrowed(&self, backend: &impl Backend<Matrix = M>, mut rows: Vec<u32>, wanted: bool) -> (Option<M>, Vec<u32>) {
        if !wanted {
            return (None, rows);
        }
        let mut used = Vec::with_capacity(rows.len());
        let mut places = vec![None; self.starts[self.starts.len() - 1]];
        for row in &mut rows {
            *row = *places[*row as usize].get_or_insert_with(|| {
                used.push(*row);
                used.len() as u32 - 1
            });
        }
        (Some(backend.gather(self.states, &used, 1)), rows)
    }
}

/// Cells that are to be scored.
pub(super) struct Open<M> {
    pub cells: Vec<Cell>,
    /// Their hidden states of the round before.
    pub earlier: Option<M>,
}

/// One kind of cell as a round left it.
pub(super) struct Judged<M> {
    pub cells: Vec<Cell>,
    hidden: M,
    pub logits: M,
}

impl<B: Backend> Judge<B> {
    pub fn new(source: &impl Parameters<B>, name: &str, shape: &JudgeShape, first_round: bool) -> Result<Self, String> {
        let JudgeShape { first_width, second_width, width, features, beliefs, outputs } = *shape;
        let dense = |layer: &str, inputs: &[usize], outputs| source.dense(&format!("{name}.{layer}"), inputs, outputs);
        let factor = width / 2;
        let inputs = if first_round { vec![factor, features] } else { vec![factor, beliefs, width] };
        Ok(Self {
            first_end: dense("first_end", &[first_width], width)?,
            first_factor: dense("first_factor", &[first_width], factor)?,
            second_end: dense("second_end", &[second_width.unwrap_or(first_width)], width)?,
            second_factor: second_width.map(|second| dense("second_factor", &[second], factor)).transpose()?,
            input: dense("input", &inputs, width)?,
            deeper: (!first_round).then(|| dense("deeper", &[width], width)).transpose()?,
            output: dense("output", &[width], outputs)?,
        })
    }

    /// `known` has a row for each cell.
    pub fn judge(
        &self,
        backend: &B,
        first: &End<B::Matrix>,
        second: &End<B::Matrix>,
        Open { cells, earlier }: Open<B::Matrix>,
        known: &B::Matrix,
    ) -> Judged<B::Matrix> {
        let first_rows = cells.iter().map(|&(scene, row, _)| (first.starts[scene] + row) as u32).collect();
        let second_rows = cells.iter().map(|&(scene, _, row)| (second.starts[scene] + row) as u32).collect();
        // After the first round, most mentions and regions are in no open cell.
        let (first_used, first_rows) = first.narrowed(backend, first_rows, earlier.is_some());
        let (second_used, second_rows) = second.narrowed(backend, second_rows, earlier.is_some());
        let first_states = first_used.as_ref().unwrap_or(first.states);
        let second_states = second_used.as_ref().unwrap_or(second.states);
        let combine = |how, first, second| backend.combine(how, [(first, &first_rows), (second, &second_rows)]);

        let first_factor = backend.linear(&self.first_factor, first_states);
        let second_factor = match &self.second_factor {
            None if second_used.is_none() => None,
            own => Some(backend.linear(own.as_ref().unwrap_or(&self.first_factor), second_states)),
        };
        let product = combine(Combination::Product, &first_factor, second_factor.as_ref().unwrap_or(&first_factor));
        let first_term = backend.linear(&self.first_end, first_states);
        let second_term = backend.linear(&self.second_end, second_states);
        let sum = Some(combine(Combination::Sum, &first_term, &second_term));

        let hidden = match self.deeper.as_ref().zip(earlier.as_ref()) {
            None => backend.dense(&self.input, sum, &[&product, known], Finish::Relu),
            Some((deeper, earlier)) => {
                let mixed = backend.dense(&self.input, sum, &[&product, known, earlier], Finish::Relu);
                backend.dense(deeper, None, &[&mixed], Finish::ReluPlus(earlier))
            }
        };
        Judged { logits: backend.linear(&self.output, &hidden), hidden, cells }
    }
}

impl<M> Judged<M> {
    /// The cells that are less sure than `settled`, for the next round.
    pub fn reopen(&self, backend: &impl Backend<Matrix = M>, sureness: &[f32], settled: f32) -> Open<M> {
        let mut rows = vec![0; sureness.len()];
        let count = keep_into(&mut rows, (0..).zip(sureness).map(|(row, &sure)| (row, sure < settled)));
        let rows = &rows[..count];
        let cells = rows.iter().map(|&row| self.cells[row as usize]).collect();
        Open { cells, earlier: Some(backend.gather(&self.hidden, rows, 1)) }
    }
}
