//! Branch and bound for one component's best preorder.
//!
//! Each pair takes its best label that is still allowed. A triple that breaks transitivity can be
//! mended in three ways, which are the branches. Every such triple must cost something, and those
//! costs, shared out so that no pair pays twice, give the bound.

use super::relations::Gains;
use super::{Budget, TIE, bits};
use crate::grid::{Grid, pairs};

/// Masks over a pair's four labels: those in which the first mention is within the second, and not.
const WITHIN: u8 = 0b1010;
const OUTSIDE: u8 = 0b0101;

/// Deeper than this the search would not finish anyway, and the stack stays small.
const MAX_DEPTH: usize = 400;

/// A pair, and the labels for it that would mend a triple.
type Mend = ((usize, usize), u8);

#[derive(Clone, Copy)]
struct Pair {
    allowed: u8,
    gain: f64,
    /// The least loss of a label in which "first within second" has the other value.
    regret: f64,
}

struct Search<'a> {
    gains: &'a Gains,
    budget: &'a mut Budget,
    pairs: Grid<Pair>,
    /// Per mention, a bit for each that it lies within.
    within: Vec<u64>,
    charged: Grid<f64>,
    best: Option<(f64, Vec<u64>)>,
    complete: bool,
}

/// The best preorder found, and whether it is proved the best.
pub(super) fn search(gains: &Gains, budget: &mut Budget) -> (Option<Grid<bool>>, bool) {
    let count = gains.rows();
    if count > u64::BITS as usize {
        return (None, false);
    }
    let mut search = Search {
        gains,
        budget,
        pairs: Grid::filled(count, count, Pair { allowed: 0b1111, gain: 0.0, regret: 0.0 }),
        within: (0..count).map(|mention| 1 << mention).collect(),
        charged: Grid::filled(count, count, 0.0),
        best: None,
        complete: true,
    };
    let value = pairs(count).map(|pair| search.allow(pair, 0b1111)).sum();
    search.descend(value, 0);
    let order = search.best.map(|(_, rows)| Grid::from_fn(count, count, |i, j| rows[i] >> j & 1 == 1));
    (order, search.complete)
}

/// A mask as the pair in the other order has it.
fn mirrored(mask: u8) -> u8 {
    mask & 0b1001 | (mask & 0b0010) << 1 | (mask & 0b0100) >> 1
}

impl Search<'_> {
    /// Sets a pair's allowed labels, of which there is at least one, and returns the change in gain.
    fn allow(&mut self, (i, j): (usize, usize), allowed: u8) -> f64 {
        if i > j {
            return self.allow((j, i), mirrored(allowed));
        }
        let gains: [f64; 4] =
            std::array::from_fn(
                |label| if allowed >> label & 1 == 1 { self.gains[(i, j)][label] } else { f64::NEG_INFINITY },
            );
        let label = crate::grid::argmax(&gains);
        let gain = gains[label];
        let before = self.pairs[(i, j)].gain;
        let regret = |bit: usize| gain - gains[label ^ bit].max(gains[label ^ 3]);
        self.pairs[(i, j)] = Pair { allowed, gain, regret: regret(1) };
        self.pairs[(j, i)] = Pair { allowed: mirrored(allowed), gain, regret: regret(2) };
        self.within[i] = self.within[i] & !(1 << j) | (label as u64 & 1) << j;
        self.within[j] = self.within[j] & !(1 << i) | (label as u64 >> 1) << i;
        gain - before
    }

    fn descend(&mut self, mut value: f64, depth: usize) {
        let (loss, conflict) = self.conflicts();
        if self.best.as_ref().is_some_and(|(best, _)| value - loss <= best + TIE) || loss.is_infinite() {
            return;
        }
        let Some(mut mends) = conflict else {
            self.best = Some((value, self.within.clone()));
            return;
        };
        self.complete &= depth < MAX_DEPTH && self.budget.0 > 0;
        mends.sort_by(|a, b| self.pairs[a.0].regret.total_cmp(&self.pairs[b.0].regret));
        let saved = mends.map(|(pair, _)| self.pairs[pair].allowed);
        for ((pair, mended), allowed) in mends.into_iter().zip(saved) {
            if self.complete && allowed & mended != 0 {
                value += self.allow(pair, allowed & mended);
                self.descend(value, depth + 1);
                // Later branches leave this pair as it was, so that no labelling is visited twice.
                value += self.allow(pair, allowed & !mended);
            }
        }
        for ((pair, _), allowed) in mends.into_iter().zip(saved) {
            self.allow(pair, allowed);
        }
    }

    /// A lower bound on the cost of mending every broken triple, and the dearest triple's three mends.
    fn conflicts(&mut self) -> (f64, Option<[Mend; 3]>) {
        let count = self.within.len();
        self.charged.cells_mut().fill(0.0);
        let mut loss = 0.0;
        let mut dearest = -1.0;
        let mut conflict = None;
        let mut steps = count * count;
        for i in 0..count {
            for j in bits(self.within[i]) {
                for k in bits(self.within[j] & !self.within[i]) {
                    let triple = [(i, j), (j, k), (i, k)];
                    let lesser = |a: f64, b: f64| if b < a { b } else { a };
                    let regrets = [self.pairs[(i, j)].regret, self.pairs[(j, k)].regret, self.pairs[(i, k)].regret];
                    let regret = lesser(lesser(regrets[0], regrets[1]), regrets[2]);
                    if regret.is_infinite() {
                        return (regret, None);
                    }
                    let unpaid = |side: usize| regrets[side] - self.charged[triple[side]];
                    let share = lesser(lesser(unpaid(0), unpaid(1)), unpaid(2));
                    if share > 0.0 {
                        loss += share;
                        for (a, b) in triple {
                            self.charged[(a, b)] += share;
                            self.charged[(b, a)] += share;
                        }
                    }
                    if regret > dearest {
                        dearest = regret;
                        conflict = Some([((i, j), OUTSIDE), ((j, k), OUTSIDE), ((i, k), WITHIN)]);
                    }
                    steps += 4;
                }
            }
        }
        self.budget.spend(steps);
        (loss, conflict)
    }
}
