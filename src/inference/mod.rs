//! Scores in, decisions out: each image's integer linear programs, and the fast paths to their optima.
//!
//! This is the only user of good_lp. Every search is bounded by work done and never by the clock,
//! so results repeat.

mod assemble;
mod attachments;
mod constraints;
mod detection;
mod facts;
mod greedy;
mod grounding;
mod grounding_search;
mod printed;
mod program;
mod region_search;
mod region_takers;
mod relation_search;
mod relations;
mod schemes;
mod scores;
mod staged;
#[cfg(test)]
mod tests;

pub(crate) use assemble::{Assembly, expected_category, rounded};
pub(crate) use attachments::favour_containment;
pub(crate) use constraints::{Constraints, Fact};
pub(crate) use facts::facts_of;
pub(crate) use program::Solver;
pub(crate) use schemes::{Affinity, Givens, Inference, Pronouns, decide, decide_quickly, ground};
pub(crate) use scores::{CARDINALITIES, Scores};

use serde::{Deserialize, Serialize};

use crate::grid::{Grid, cells};
use crate::scene::{Label, Solved};

/// What was decided of each mention. Only a consistent scheme's decisions form entities.
#[derive(Debug, Clone)]
pub(crate) struct Decisions {
    pub visual: Vec<bool>,
    /// What the row is to the column; coreference on the diagonal.
    pub labels: Grid<Label>,
    /// By mention and usable region.
    pub links: Grid<bool>,
    pub effort: Effort,
}

impl Decisions {
    /// The entities, as lists of mentions.
    pub fn chains(&self) -> Vec<Vec<usize>> {
        chains(&self.labels, &self.visual)
    }

    /// Equation 4.1.
    pub fn relation_objective(&self, scores: &Scores) -> f64 {
        let ordered = cells(scores.mentions(), scores.mentions()).filter(|(i, j)| i != j);
        ordered.map(|pair| f64::from(scores.relation[pair][self.labels[pair] as usize])).sum()
    }
}

/// How many independent problems each method settled, from the cheapest to the dearest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Effort {
    /// The separate best choices were consistent already.
    pub direct: u64,
    pub searched: u64,
    pub by_ilp: u64,
    /// Out of budget, so not proved best.
    pub unproved: u64,
}

impl Effort {
    pub fn solved(&self) -> Solved {
        if self.unproved == 0 { Solved::Optimal } else { Solved::Budget }
    }
}

impl std::ops::AddAssign for Effort {
    fn add_assign(&mut self, other: Self) {
        self.direct += other.direct;
        self.searched += other.searched;
        self.by_ilp += other.by_ilp;
        self.unproved += other.unproved;
    }
}

/// The work that one image may still take, in steps of some nanoseconds each.
#[derive(Debug)]
struct Budget(u64);

impl Budget {
    /// Whether the work could be afforded.
    fn spend(&mut self, steps: usize) -> bool {
        let affordable = self.0 >= steps as u64;
        self.0 = self.0.saturating_sub(steps as u64);
        affordable
    }

    /// Runs a search on at most `steps` of the budget.
    fn lend<T>(&mut self, steps: u64, search: impl FnOnce(&mut Self) -> T) -> T {
        let lent = steps.min(self.0);
        let mut share = Self(lent);
        let result = search(&mut share);
        self.0 -= lent - share.0;
        result
    }
}

/// What a search may spend on one problem before the ILP solver, with its tighter bounds, takes over.
const SEARCH_STEPS: u64 = 3_000_000;

/// Gains closer than this are ties, which go to whatever was found first.
const TIE: f64 = 1e-9;

/// The members of a set, lowest first.
fn bits(mut set: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

/// The coreference chains of the visual mentions, in order of first mention. The labels are consistent.
fn chains(labels: &Grid<Label>, visual: &[bool]) -> Vec<Vec<usize>> {
    let mut chains = Vec::with_capacity(visual.len());
    for first in (0..visual.len()).filter(|&first| visual[first]) {
        let (earlier, rest) = labels.row(first).split_at(first);
        if !earlier.contains(&Label::Coreference) {
            let mut chain = Vec::with_capacity(8);
            chain.extend(
                (first..).zip(rest).filter(|(_, label)| **label == Label::Coreference).map(|(member, _)| member),
            );
            chains.push(chain);
        }
    }
    chains
}
