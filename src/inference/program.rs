//! A 0/1 program in good_lp, solved within a budget, with rows that are added only once violated.

use good_lp::{Constraint, Expression, ProblemVariables, SolverModel, Variable, variable};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Budget;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Solver {
    #[default]
    Microlp,
    /// Needs the `highs` feature.
    Highs,
}

/// Takes the row `sum(coefficient * variable) <= bound`.
pub(super) type AtMost<'a> = &'a mut dyn FnMut(&[(f64, Variable)], f64);

#[derive(Default)]
pub(super) struct Program {
    variables: ProblemVariables,
    declared: Vec<Variable>,
    objective: Expression,
    rows: Vec<Constraint>,
}

/// A feasible point.
pub(super) struct Assignment {
    values: FxHashMap<Variable, bool>,
    pub optimal: bool,
}

impl Assignment {
    pub fn is_set(&self, variable: Variable) -> bool {
        self.values[&variable]
    }
}

/// Budget steps for one branch-and-bound node, per row and variable; and the first LP's cost in nodes.
const NODE_STEPS: usize = 25;
const ROOT_NODES_PER_ROW: f64 = 0.05;

fn at_most(terms: &[(f64, Variable)], bound: f64) -> Constraint {
    terms.iter().map(|&(coefficient, variable)| coefficient * variable).sum::<Expression>().leq(bound)
}

impl Program {
    /// A new variable that adds `gain` to the objective when it is set.
    pub fn binary(&mut self, gain: f64) -> Variable {
        let variable = self.variables.add(variable().binary());
        self.declared.push(variable);
        self.objective.add_mul(gain, variable);
        variable
    }

    pub fn require(&mut self, row: Constraint) {
        self.rows.push(row);
    }

    /// States rows at once that could have waited.
    pub fn require_all(&mut self, rows: impl Fn(AtMost)) {
        rows(&mut |terms, bound| self.rows.push(at_most(terms, bound)));
    }

    /// Whether a program of this many variables and rows is worth stating at all.
    pub fn affordable(size: usize, budget: &Budget) -> bool {
        budget.0 > 2 * Self::root_steps(size) as u64
    }

    fn root_steps(size: usize) -> usize {
        size * NODE_STEPS * (1 + (size as f64 * ROOT_NODES_PER_ROW) as usize)
    }

    /// Maximises subject to the required rows and all that `lazy_rows` lists. `None` if the budget
    /// ends before any point satisfies them.
    pub fn solve(mut self, solver: Solver, budget: &mut Budget, lazy_rows: impl Fn(AtMost)) -> Option<Assignment> {
        if self.declared.is_empty() {
            return Some(Assignment { values: FxHashMap::default(), optimal: true });
        }
        loop {
            let assignment = if solver == Solver::Highs { self.with_highs() } else { self.with_microlp(budget) }?;
            let stated = self.rows.len();
            let mut listed = 0;
            lazy_rows(&mut |terms, bound| {
                listed += terms.len();
                let sum: f64 = terms.iter().filter(|term| assignment.is_set(term.1)).map(|term| term.0).sum();
                if sum > bound + 0.5 {
                    self.rows.push(at_most(terms, bound));
                }
            });
            if self.rows.len() == stated {
                return Some(assignment);
            }
            budget.spend(listed);
        }
    }

    fn with_microlp(&self, budget: &mut Budget) -> Option<Assignment> {
        let size = self.rows.len() + self.declared.len();
        if !budget.spend(Self::root_steps(size)) {
            return None;
        }
        let model =
            self.variables.clone().maximise(&self.objective).using(good_lp::microlp).with_all(self.rows.clone());
        // good_lp can limit only the time, which would make results depend on the machine.
        let mut options = microlp::SolveOptions::default();
        options.node_limit = Some(budget.0 / (size * NODE_STEPS) as u64);
        let outcome = model.as_inner().solve_with(options).ok()?;
        budget.spend(outcome.stats().nodes_solved as usize * size * NODE_STEPS);
        let values = outcome.solution()?.iter().map(|(_, value)| value > 0.5);
        Some(Assignment { values: self.declared.iter().copied().zip(values).collect(), optimal: outcome.is_optimal() })
    }

    #[cfg(feature = "highs")]
    fn with_highs(&self) -> Option<Assignment> {
        use good_lp::{Solution, SolutionStatus};

        let model = self.variables.clone().maximise(&self.objective).using(good_lp::highs).set_threads(1);
        let model = model.set_option("mip_rel_gap", 0.0).set_option("mip_max_nodes", 2000);
        let solution = model.with_all(self.rows.clone()).solve().ok()?;
        let values = self.declared.iter().map(|&variable| (variable, solution.value(variable) > 0.5)).collect();
        Some(Assignment { values, optimal: matches!(solution.status(), SolutionStatus::Optimal) })
    }

    #[cfg(not(feature = "highs"))]
    fn with_highs(&self) -> Option<Assignment> {
        unreachable!("a pipeline that names HiGHS is refused in a build without it")
    }
}
