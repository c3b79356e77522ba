//! The shipped scheme's grounding: boxes for entities whose relations are fixed.
//!
//! It maximises the links' gains plus each entity's gain for its number of boxes, less a penalty for
//! each box that two unrelated entities share. A superset takes its subsets' boxes and need not have
//! more. Where every box is described, each goes to some entity.

use good_lp::{Expression, Variable};

use super::program::{AtMost, Program};
use super::{Budget, Effort, SEARCH_STEPS, Solver, grounding_search, region_search};
use crate::grid::{Components, Grid, argmax, cells, pairs};

#[derive(Debug, Clone)]
pub(super) struct Grounding {
    /// By entity and region.
    pub gains: Grid<f64>,
    /// By entity and number of boxes, from none to all.
    pub count_gains: Grid<f64>,
    /// Whether the row is a proper subset of the column; transitive.
    pub below: Grid<bool>,
    /// By pair of entities, for each box that both take; 0 for related ones.
    pub sharing_penalty: Grid<f64>,
    pub box_minimum: bool,
}

/// What a search found.
pub(super) struct Outcome {
    /// Consistent and best if `proved`; otherwise only a start.
    pub links: Grid<bool>,
    pub proved: bool,
    pub branched: bool,
}

impl Grounding {
    pub fn entities(&self) -> usize {
        self.gains.rows()
    }

    pub fn regions(&self) -> usize {
        self.gains.columns()
    }

    /// The objective's value, by entity and region.
    pub fn value(&self, links: &Grid<bool>) -> f64 {
        let own = (0..self.entities()).map(|entity| {
            let taken = || (0..self.regions()).filter(move |&region| links[(entity, region)]);
            taken().map(|region| self.gains[(entity, region)]).sum::<f64>()
                + self.count_gains[(entity, taken().count())]
        });
        let shared = |(a, b)| (0..self.regions()).filter(|&region| links[(a, region)] && links[(b, region)]).count();
        own.sum::<f64>()
            - pairs(self.entities()).map(|pair| self.sharing_penalty[pair] * shared(pair) as f64).sum::<f64>()
    }

    pub fn solve(&self, budget: &mut Budget, effort: &mut Effort) -> Grid<bool> {
        /// With fewer, finding the independent parts costs more than it saves.
        const MANY_ENTITIES: usize = 20;
        if self.entities() < MANY_ENTITIES || self.box_minimum {
            return self.solve_whole(budget, effort);
        }
        let mut links = Grid::filled(self.entities(), self.regions(), false);
        for members in self.independent_parts() {
            let part = self.among(&members).solve_whole(budget, effort);
            (0..).zip(members).for_each(|(row, entity)| links.row_mut(entity).copy_from_slice(part.row(row)));
        }
        links
    }

    /// The entities that may end up with a box, in groups that have no say in each other's.
    fn independent_parts(&self) -> Vec<Vec<usize>> {
        let best_steps: Vec<f64> = (0..self.entities())
            .map(|entity| {
                self.count_gains.row(entity).windows(2).map(|step| step[1] - step[0]).fold(f64::MIN, f64::max)
            })
            .collect();
        let wants = |entity: usize, region: usize| self.gains[(entity, region)] + best_steps[entity] > 0.0;
        let is_keen = |&entity: &usize| (0..self.regions()).any(|region| wants(entity, region));
        let keen: Vec<usize> = (0..self.entities()).filter(is_keen).collect();
        let may_take = |&entity: &usize| keen.iter().any(|&part| part == entity || self.below[(part, entity)]);
        let takers: Vec<usize> = (0..self.entities()).filter(may_take).collect();
        let interact = |a: usize, b: usize| {
            self.below[(a, b)]
                || self.below[(b, a)]
                || (0..self.regions()).any(|region| wants(a, region) && wants(b, region))
        };
        let components = Components::of(takers.len(), |a, b| interact(takers[a], takers[b]));
        components.into_lists().map(|members| members.into_iter().map(|at| takers[at]).collect()).collect()
    }

    /// The same problem for only these entities.
    fn among(&self, members: &[usize]) -> Self {
        let rows = |grid: &Grid<f64>| Grid::from_fn(members.len(), grid.columns(), |row, at| grid[(members[row], at)]);
        let count = members.len();
        Self {
            gains: rows(&self.gains),
            count_gains: rows(&self.count_gains),
            below: Grid::from_fn(count, count, |a, b| self.below[(members[a], members[b])]),
            sharing_penalty: Grid::from_fn(count, count, |a, b| self.sharing_penalty[(members[a], members[b])]),
            box_minimum: self.box_minimum,
        }
    }

    pub fn solve_whole(&self, budget: &mut Budget, effort: &mut Effort) -> Grid<bool> {
        let searched = budget.lend(SEARCH_STEPS, |budget| {
            region_search::search(self, budget).unwrap_or_else(|| grounding_search::search(self, budget))
        });
        if searched.proved {
            *(if searched.branched { &mut effort.searched } else { &mut effort.direct }) += 1;
            return searched.links;
        }
        let solved = self.by_ilp(budget);
        if let Some((links, true)) = solved {
            effort.by_ilp += 1;
            return links;
        }
        effort.unproved += 1;
        let repaired = self.repaired(searched.links);
        solved.map(|(links, _)| links).filter(|links| self.value(links) > self.value(&repaired)).unwrap_or(repaired)
    }

    /// Makes any links consistent: a contested box stays with those who want it most.
    fn repaired(&self, mut links: Grid<bool>) -> Grid<bool> {
        for region in 0..self.regions() {
            let gains: Vec<f64> = (0..self.entities()).map(|entity| self.gains[(entity, region)]).collect();
            let mut claims: Vec<usize> = (0..self.entities()).filter(|&entity| links[(entity, region)]).collect();
            claims.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
            let mut takers: Vec<usize> = Vec::new();
            for entity in claims {
                let penalty: f64 = takers.iter().map(|&other| self.sharing_penalty[(entity, other)]).sum();
                if penalty == 0.0 || penalty < gains[entity] {
                    takers.push(entity);
                }
            }
            if takers.is_empty() && self.box_minimum {
                takers.push(argmax(&gains));
            }
            for entity in 0..self.entities() {
                links[(entity, region)] = takers.iter().any(|&taker| taker == entity || self.below[(taker, entity)]);
            }
        }
        links
    }

    /// The program itself, with cardinality as one-hot counts.
    pub fn by_ilp(&self, budget: &mut Budget) -> Option<(Grid<bool>, bool)> {
        let entities = self.entities();
        let regions = self.regions();
        let rivals: Vec<_> = pairs(entities).filter(|&pair| self.sharing_penalty[pair] > 0.0).collect();
        if !Program::affordable((2 * entities + rivals.len()) * regions, budget) {
            return None;
        }
        let mut program = Program::default();
        let link = Grid::from_fn(entities, regions, |entity, region| program.binary(self.gains[(entity, region)]));
        for entity in 0..entities {
            let counts: Vec<Variable> = self.count_gains.row(entity).iter().map(|&gain| program.binary(gain)).collect();
            let count: Expression = counts.iter().zip(0..).map(|(&chosen, n)| chosen * n).sum();
            program.require(counts.iter().sum::<Expression>().eq(1));
            program.require(count.eq(link.row(entity).iter().sum::<Expression>()));
        }
        for region in (0..regions).filter(|_| self.box_minimum) {
            program.require((0..entities).map(|entity| link[(entity, region)]).sum::<Expression>().geq(1));
        }
        for (subset, superset) in cells(entities, entities).filter(|&pair| self.below[pair]) {
            (0..regions).for_each(|region| program.require((link[(subset, region)] - link[(superset, region)]).leq(0)));
        }
        let shared =
            Grid::from_fn(rivals.len(), regions, |pair, _| program.binary(-self.sharing_penalty[rivals[pair]]));
        let sharing_is_paid = |at_most: AtMost| {
            for (pair, region) in cells(rivals.len(), regions) {
                let (a, b) = rivals[pair];
                at_most(&[(1.0, link[(a, region)]), (1.0, link[(b, region)]), (-1.0, shared[(pair, region)])], 1.0);
            }
        };
        let assignment = program.solve(Solver::Microlp, budget, sharing_is_paid)?;
        Some((Grid::from_fn(entities, regions, |e, r| assignment.is_set(link[(e, r)])), assignment.optimal))
    }
}
