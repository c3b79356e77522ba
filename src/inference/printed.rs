//! The thesis's programs as printed (sections 4.3.1, 4.4.3, 4.5 and 4.7.2), with its names for the rows.
//!
//! They are slow. They run the published variants, and are the reference for the fast paths.

use good_lp::{Expression, Variable};

use super::program::{AtMost, Program};
use super::{Budget, Label, Scores, Solver};
use crate::grid::{Grid, cells};

/// One of the two graphs in a program.
#[derive(Clone, Copy)]
pub(super) enum Part<'a, T> {
    Absent,
    Free,
    /// Decided already, as in sequential inference.
    Fixed(&'a Grid<T>),
}

#[derive(Clone, Copy)]
pub(super) struct Printed<'a> {
    pub scores: &'a Scores,
    pub relations: Part<'a, Label>,
    pub links: Part<'a, bool>,
    /// Equation 4.6 in place of 4.4.
    pub visual: bool,
    pub box_minimum: bool,
    /// States cardinality and proper subsets by the printed big-M rows too, and not only by tighter ones.
    pub big_m: bool,
    /// Section 6.1.2's category constraint: the links that may be made.
    pub allowed: Option<&'a Grid<bool>>,
}

pub(super) struct Answer {
    pub labels: Grid<Label>,
    pub links: Grid<bool>,
    pub visual: Vec<bool>,
    pub optimal: bool,
}

/// By ordered pair, then by [`Label`]; `None` on the diagonal.
type RelationVariables = Grid<Option<[Variable; 4]>>;

struct GroundingVariables {
    link: Grid<Variable>,
    /// By mention and count: set when the mention has exactly that many boxes.
    count: Grid<Variable>,
}

const SUBSET: usize = Label::Subset as usize;
const COREFERENCE: usize = Label::Coreference as usize;

impl Printed<'_> {
    pub fn solve(&self, solver: Solver, budget: &mut Budget) -> Option<Answer> {
        let mentions = self.scores.mentions();
        let regions = self.scores.regions();
        if !Program::affordable(mentions * (8 * mentions + 10 * regions), budget) {
            return None;
        }
        let mut program = Program::default();
        let relation = (!matches!(self.relations, Part::Absent)).then(|| self.relation_graph(&mut program));
        let grounding = (!matches!(self.links, Part::Absent)).then(|| self.grounding_graph(&mut program));
        let mut visual = Vec::new();
        if let (Some(relation), Some(grounding)) = (&relation, &grounding) {
            if self.big_m {
                self.require_proper_subsets(&mut program, relation, grounding);
            }
            if self.visual {
                visual = self.visual_mentions(&mut program, relation, grounding);
            }
        }
        // Equation 4.1 alone is the yardstick for the fast path, so HiGHS gets it whole, as printed.
        if let (Some(relation), None, Solver::Highs) = (&relation, &grounding, solver) {
            program.require_all(|at_most| transitive_rows(relation, at_most));
        }
        if let (Some(relation), Some(grounding)) = (&relation, &grounding) {
            // Pairs that look related will need their rows, and adding them late costs a whole solve.
            let related = |i, j| match self.relations {
                Part::Fixed(labels) => labels[(i, j)].is_within(),
                _ => self.scores.relation[(i, j)][Label::Null as usize] < 0.7,
            };
            program.require_all(|at_most| grounded_rows(relation, grounding, related, at_most));
        }
        let assignment = program.solve(solver, budget, |at_most| {
            if let Some(relation) = &relation {
                transitive_rows(relation, at_most);
                if let Some(grounding) = &grounding {
                    grounded_rows(relation, grounding, |_, _| true, at_most);
                }
            }
        })?;
        let label = |i, j| match relation.as_ref().and_then(|relation| relation[(i, j)]) {
            Some(labels) => Label::ALL[labels.iter().position(|&label| assignment.is_set(label)).unwrap_or(0)],
            None => Label::of(i == j, i == j),
        };
        let link = |m, r| grounding.as_ref().is_some_and(|grounding| assignment.is_set(grounding.link[(m, r)]));
        Some(Answer {
            labels: Grid::from_fn(mentions, mentions, label),
            links: Grid::from_fn(mentions, regions, link),
            visual: (0..mentions).map(|m| visual.get(m).is_none_or(|&visual| assignment.is_set(visual))).collect(),
            optimal: assignment.optimal,
        })
    }

    /// Equation 4.1, with Coreference Symmetry and Set Consistency.
    fn relation_graph(&self, program: &mut Program) -> RelationVariables {
        let mentions = self.scores.mentions();
        let joint_weight = if self.visual { 2.0 } else { 1.0 } / mentions as f64;
        let weight = if matches!(self.links, Part::Absent) { 1.0 } else { joint_weight };
        let relation = Grid::from_fn(mentions, mentions, |i, j| {
            (i != j).then(|| self.scores.relation[(i, j)].map(|score| program.binary(weight * f64::from(score))))
        });
        for (i, j) in cells(mentions, mentions) {
            let (Some(forward), Some(backward)) = (relation[(i, j)], relation[(j, i)]) else { continue };
            program.require(forward.iter().sum::<Expression>().eq(1));
            program.require((forward[COREFERENCE] - backward[COREFERENCE]).eq(0));
            // Printed as subset = subset, which its own gloss shows to be a slip.
            program.require((forward[SUBSET] - backward[Label::Superset as usize]).eq(0));
            if let Part::Fixed(labels) = self.relations {
                program.require(Expression::from(forward[labels[(i, j)] as usize]).eq(1));
            }
        }
        relation
    }

    /// Equation 4.2, with Mention Cardinality (4.3) and Box Minimum. The complement g' is 1 - g.
    fn grounding_graph(&self, program: &mut Program) -> GroundingVariables {
        let scores = self.scores;
        let mentions = self.scores.mentions();
        let regions = self.scores.regions();
        let weight = if matches!(self.relations, Part::Absent) { 1.0 } else { 0.5 };
        let link_gain = |m, r| weight * (2.0 * f64::from(scores.affinity[(m, r)]) - 1.0) / regions as f64;
        let link = Grid::from_fn(mentions, regions, |m, r| program.binary(link_gain(m, r)));
        let count =
            Grid::from_fn(mentions, regions + 1, |m, n| program.binary(weight * scores.count_probability(m, n)));
        let beta = (2 * regions + 1) as f64;
        for (mention, n) in cells(mentions, regions + 1).filter(|_| self.big_m) {
            let excess = link.row(mention).iter().sum::<Expression>() - n as f64;
            let fewer = program.binary(0.0);
            let more = program.binary(0.0);
            require_between(program, 0.0, beta * fewer + excess.clone(), beta - 1.0);
            require_between(program, 0.0, beta * more - excess, beta - 1.0);
            require_between(program, 0.0, 2.0 - fewer - more - 2.0 * count[(mention, n)], 1.0);
        }
        for mention in 0..mentions {
            // The rows above imply these, but their relaxation says nothing, so they are never stated alone.
            let stated: Expression = count.row(mention).iter().zip(0..).map(|(&chosen, n)| chosen * n).sum();
            program.require(count.row(mention).iter().sum::<Expression>().eq(1));
            program.require(stated.eq(link.row(mention).iter().sum::<Expression>()));
        }
        for region in (0..regions).filter(|_| self.box_minimum && mentions > 0) {
            program.require((0..mentions).map(|mention| link[(mention, region)]).sum::<Expression>().geq(1));
        }
        for cell in cells(mentions, regions) {
            match self.links {
                Part::Fixed(links) => program.require(Expression::from(link[cell]).eq(i32::from(links[cell]))),
                _ if self.allowed.is_some_and(|allowed| !allowed[cell]) => {
                    program.require(Expression::from(link[cell]).eq(0))
                }
                _ => {}
            }
        }
        GroundingVariables { link, count }
    }

    /// Grounded Subsets' second half: a superset has more boxes than its subset, unless neither has any.
    ///
    /// The printed rows tie `any_boxes` to `fewer_boxes` in both directions for a subset pair.
    fn require_proper_subsets(
        &self,
        program: &mut Program,
        relation: &RelationVariables,
        grounding: &GroundingVariables,
    ) {
        let beta = (2 * self.scores.regions() + 1) as f64;
        let boxes = |mention: usize| grounding.link.row(mention).iter().sum::<Expression>();
        for (i, j) in cells(relation.rows(), relation.rows()) {
            let Some(labels) = relation[(i, j)] else { continue };
            if matches!(self.relations, Part::Fixed(fixed) if fixed[(i, j)] != Label::Subset) {
                continue;
            }
            let any_boxes = program.binary(0.0);
            let fewer_boxes = program.binary(0.0);
            require_between(program, 2.0, grounding.count[(i, 0)] + grounding.count[(j, 0)] + 2.0 * any_boxes, 3.0);
            require_between(program, 0.0, boxes(i) - boxes(j) + beta * fewer_boxes, beta - 1.0);
            program.require((labels[SUBSET] + any_boxes - fewer_boxes).leq(1));
            program.require((labels[SUBSET] + fewer_boxes - any_boxes).leq(1));
        }
    }

    /// Equation 4.6's first term, with the Visual Relation and Visual Entity constraints.
    fn visual_mentions(
        &self,
        program: &mut Program,
        relation: &RelationVariables,
        grounding: &GroundingVariables,
    ) -> Vec<Variable> {
        let visual: Vec<_> =
            self.scores.visual.iter().map(|&score| program.binary(2.0 * f64::from(score) - 1.0)).collect();
        for (i, j) in cells(visual.len(), visual.len()) {
            match relation[(i, j)] {
                Some([_, related @ ..]) => {
                    related.into_iter().for_each(|label| program.require((visual[i] + visual[j]).geq(2 * label)))
                }
                None => program.require((visual[i] + grounding.count[(i, 0)]).geq(1)),
            }
        }
        visual
    }
}

fn require_between(program: &mut Program, low: f64, value: Expression, high: f64) {
    program.require(value.clone().geq(low));
    program.require(value.leq(high));
}

/// Subset Transitivity and Relation Consistency.
fn transitive_rows(relation: &RelationVariables, at_most: AtMost) {
    let mentions = relation.rows();
    for ((i, j), k) in cells(mentions, mentions).flat_map(|pair| (0..mentions).map(move |k| (pair, k))) {
        if let (Some(ij), Some(jk), Some(ik)) = (relation[(i, j)], relation[(j, k)], relation[(i, k)]) {
            at_most(&[(1.0, ij[SUBSET]), (1.0, jk[SUBSET]), (-1.0, ik[SUBSET])], 1.0);
            (0..4).for_each(|label| at_most(&[(1.0, ij[COREFERENCE]), (1.0, ik[label]), (-1.0, jk[label])], 1.0));
        }
    }
}

/// Grounded Coreference and Grounded Subsets.
fn grounded_rows(
    relation: &RelationVariables,
    GroundingVariables { link, count }: &GroundingVariables,
    wanted: impl Fn(usize, usize) -> bool,
    at_most: AtMost,
) {
    for (i, j) in cells(relation.rows(), relation.rows()).filter(|&(i, j)| wanted(i, j)) {
        let Some(labels) = relation[(i, j)] else { continue };
        // A pair has one label, so the two constraints' rows for a box can be one, which is tighter.
        for (&own, &other) in link.row(i).iter().zip(link.row(j)) {
            at_most(&[(1.0, labels[COREFERENCE]), (1.0, labels[SUBSET]), (1.0, own), (-1.0, other)], 1.0);
        }
        // A subset has no box that its superset lacks, so it is proper unless their counts are equal.
        for (&own, &other) in count.row(i).iter().zip(count.row(j)).skip(1) {
            at_most(&[(1.0, labels[SUBSET]), (1.0, own), (1.0, other)], 2.0);
        }
    }
}
