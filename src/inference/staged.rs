//! The relations of a scene with too many mentions for one program, solved as a reader would: a few at a time.
//!
//! Each stage is the exact program over the next mentions and the earlier entities that attract them. What earlier
//! stages settled stays, so the work grows with the number of mentions, and the whole is not proved the best.

use super::relations::{self, PROHIBITIVE};
use super::{Budget, Effort, Label};
use crate::grid::{Grid, argmax};

const MENTIONS_A_STAGE: usize = 16;

#[derive(Default)]
struct Entities {
    members: Vec<Vec<usize>>,
    /// By entity: its proper supersets, and theirs.
    supersets: Vec<Vec<usize>>,
}

/// A preorder of `count` mentions. Those of `first` are solved together before the others, and the rest of `open` in
/// order. Any other is related to nothing.
pub(super) fn solve(
    count: usize,
    first: &[usize],
    open: &[usize],
    gains: impl Fn(usize, usize) -> [f64; 4],
    budget: &mut Budget,
    effort: &mut Effort,
) -> Grid<bool> {
    let mut entities = Entities::default();
    let rest: Vec<usize> = open.iter().copied().filter(|mention| !first.contains(mention)).collect();
    for stage in [first].into_iter().chain(rest.chunks(MENTIONS_A_STAGE)) {
        entities.add(stage, &gains, budget, effort);
    }
    let mut within = Grid::from_fn(count, count, |i, j| i == j);
    for (entity, members) in entities.members.iter().enumerate() {
        let wholes = [&entity].into_iter().chain(&entities.supersets[entity]);
        for &whole in wholes.flat_map(|&whole| &entities.members[whole]) {
            members.iter().for_each(|&member| within[(member, whole)] = true);
        }
    }
    within
}

impl Entities {
    fn add(
        &mut self,
        stage: &[usize],
        gains: impl Fn(usize, usize) -> [f64; 4],
        budget: &mut Budget,
        effort: &mut Effort,
    ) {
        let summed = |members: &[usize], mention: usize| {
            let each = members.iter().map(|&member| gains(member, mention));
            each.fold([0.0; 4], |sum, own| std::array::from_fn(|label| sum[label] + own[label]))
        };
        let to_stage =
            Grid::from_fn(self.members.len(), stage.len(), |entity, at| summed(&self.members[entity], stage[at]));
        let attracts = |&entity: &usize| to_stage.row(entity).iter().any(|gains| argmax(gains) != Label::Null as usize);
        let mut known: Vec<usize> = (0..self.members.len()).filter(attracts).collect();
        // Joining an entity also joins its supersets, so their scores have a say.
        known.extend(known.clone().into_iter().flat_map(|entity| &self.supersets[entity]));
        known.sort_unstable();
        known.dedup();

        // The program's nodes are the known entities and then the stage's mentions.
        let nodes = known.len() + stage.len();
        let mut program = Grid::filled(nodes, nodes, [0.0; 4]);
        for (a, b) in crate::grid::pairs(nodes) {
            program[(a, b)] = match (known.get(a), known.get(b)) {
                (Some(&a), Some(&b)) => {
                    let settled = Label::of(self.supersets[a].contains(&b), self.supersets[b].contains(&a));
                    Label::ALL.map(|label| if label == settled { 0.0 } else { -PROHIBITIVE })
                }
                (Some(&entity), None) => to_stage[(entity, b - known.len())],
                _ => gains(stage[a - known.len()], stage[b - known.len()]),
            };
            program[(b, a)] = Label::reverse_scores(program[(a, b)]);
        }
        let within = relations::solve(&program, budget, effort);

        let mut entity_of = known.clone();
        for (node, &mention) in (known.len()..).zip(stage) {
            let same = (0..node).find(|&other| within[(node, other)] && within[(other, node)]);
            entity_of.push(same.map_or(self.members.len(), |other| entity_of[other]));
            if same.is_none() {
                self.members.push(Vec::new());
                self.supersets.push(Vec::new());
            }
            self.members[entity_of[node]].push(mention);
        }
        for (part, whole) in
            crate::grid::cells(nodes, nodes).filter(|&(a, b)| within[(a, b)] && a.max(b) >= known.len())
        {
            self.put_within(entity_of[part], entity_of[whole]);
        }
    }

    /// Makes one entity a subset of another, with all that follows, unless that would make a cycle.
    fn put_within(&mut self, part: usize, whole: usize) {
        if part == whole || self.supersets[part].contains(&whole) || self.supersets[whole].contains(&part) {
            return;
        }
        let mut gained = self.supersets[whole].clone();
        gained.push(whole);
        for (entity, supersets) in self.supersets.iter_mut().enumerate() {
            if entity == part || supersets.contains(&part) {
                supersets.extend(&gained);
                supersets.sort_unstable();
                supersets.dedup();
            }
        }
    }
}
