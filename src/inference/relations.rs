//! The relation ILP of thesis equation 4.1, solved exactly and cheaply.
//!
//! Write x(i,j) for "i is coreferent with j or a subset of it". All the printed constraints then say
//! that x is transitive, so a consistent labelling is a preorder. Mentions that no label but null
//! would join fall into independent components, and most of those are consistent as they stand.

use good_lp::Variable;

use super::program::{AtMost, Program};
use super::{Budget, Effort, Label, SEARCH_STEPS, Solver, greedy, relation_search};
use crate::grid::{Components, Grid, argmax, cells, pairs};

/// By pair and [`Label`]: the objective's term. `(j, i)` mirrors `(i, j)`, and a pair counts once.
pub(super) type Gains = Grid<[f64; 4]>;

/// A loss that no sum of scores makes up for, so that the exact solvers take it as a constraint.
pub(super) const PROHIBITIVE: f64 = 1e7;

/// The objective's value for a preorder.
pub(super) fn value(gains: &Gains, within: &Grid<bool>) -> f64 {
    pairs(gains.rows()).map(|(i, j)| gains[(i, j)][Label::of(within[(i, j)], within[(j, i)]) as usize]).sum()
}

/// The best preorder.
pub(super) fn solve(gains: &Gains, budget: &mut Budget, effort: &mut Effort) -> Grid<bool> {
    let count = gains.rows();
    let mut within = Grid::filled(count, count, true);
    let components = Components::of(count, |i, j| {
        let label = Label::ALL[argmax(&gains[(i, j)])];
        within[(i, j)] = label.is_within();
        within[(j, i)] = label.reversed().is_within();
        label != Label::Null
    });
    for members in components.into_lists() {
        let implied = |i: usize, j: usize| members.iter().all(|&k| !within[(j, k)] || within[(i, k)]);
        if members.iter().all(|&i| members.iter().all(|&j| !within[(i, j)] || implied(i, j))) {
            effort.direct += 1;
            continue;
        }
        let part = Grid::from_fn(members.len(), members.len(), |i, j| gains[(members[i], members[j])]);
        let order = solve_component(&part, budget, effort);
        for (i, j) in cells(members.len(), members.len()) {
            within[(members[i], members[j])] = order[(i, j)];
        }
    }
    within
}

fn solve_component(gains: &Gains, budget: &mut Budget, effort: &mut Effort) -> Grid<bool> {
    let (found, proved) = budget.lend(SEARCH_STEPS, |budget| relation_search::search(gains, budget));
    if let (Some(order), true) = (&found, proved) {
        effort.searched += 1;
        return order.clone();
    }
    let solved = by_ilp(gains, budget);
    if let Some((order, true)) = solved {
        effort.by_ilp += 1;
        return order;
    }
    effort.unproved += 1;
    let better = |a, b| if value(gains, &b) > value(gains, &a) { b } else { a };
    found.into_iter().chain(solved.map(|(order, _)| order)).fold(greedy::preorder(gains), better)
}

/// The compact program: a variable for each pair and label but null, and transitivity as lazy rows.
pub(super) fn by_ilp(gains: &Gains, budget: &mut Budget) -> Option<(Grid<bool>, bool)> {
    let count = gains.rows();
    if !Program::affordable(2 * count * count, budget) {
        return None;
    }
    let mut program = Program::default();
    // By ordered pair: its subset variable and its coreference variable, which sum to x.
    let mut parts: Grid<Option<[Variable; 2]>> = Grid::filled(count, count, None);
    for (i, j) in pairs(count) {
        let [null, rest @ ..] = gains[(i, j)];
        let [subset, superset, coreference] = rest.map(|gain| program.binary(gain - null));
        program.require((subset + superset + coreference).leq(1));
        (parts[(i, j)], parts[(j, i)]) = (Some([subset, coreference]), Some([superset, coreference]));
    }
    let transitivity = |at_most: AtMost| {
        for ((i, j), k) in cells(count, count).flat_map(|pair| (0..count).map(move |k| (pair, k))) {
            if let (Some([a, b]), Some([c, d]), Some([e, f])) = (parts[(i, j)], parts[(j, k)], parts[(i, k)]) {
                at_most(&[(1.0, a), (1.0, b), (1.0, c), (1.0, d), (-1.0, e), (-1.0, f)], 1.0);
            }
        }
    };
    let assignment = program.solve(Solver::Microlp, budget, transitivity)?;
    let is_within = |i, j| parts[(i, j)].is_none_or(|parts| parts.into_iter().any(|part| assignment.is_set(part)));
    Some((Grid::from_fn(count, count, is_within), assignment.optimal))
}
