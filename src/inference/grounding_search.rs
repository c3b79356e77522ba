//! Branch and bound for [`Grounding`].
//!
//! Alone, an entity takes its top k boxes for the best k. Entities are searched together only once
//! their choices have clashed, and each branch settles one clash by forcing a link on or off.

use super::grounding::Grounding;
use super::{Budget, TIE};
use crate::grid::Grid;

const MAX_DEPTH: usize = 400;

pub(super) struct Outcome {
    /// Consistent and best if `proved`; otherwise only a start.
    pub links: Grid<bool>,
    pub proved: bool,
    pub branched: bool,
}

#[derive(Clone, Copy)]
enum Clash {
    /// A subset has a region that its superset lacks.
    Uncontained {
        subset: usize,
        superset: usize,
        region: usize,
    },
    Shared {
        first: usize,
        second: usize,
        region: usize,
    },
    Undescribed {
        region: usize,
    },
}

struct Search<'a> {
    problem: &'a Grounding,
    budget: &'a mut Budget,
    /// Each entity's regions, the most wanted first.
    ranked: Grid<usize>,
    forced: Grid<Option<bool>>,
    links: Grid<bool>,
    values: Vec<f64>,
    group: Vec<usize>,
    best: Option<(f64, Grid<bool>)>,
    complete: bool,
}

pub(super) fn search(problem: &Grounding, budget: &mut Budget) -> Outcome {
    let (entities, regions) = (problem.entities(), problem.regions());
    let mut ranked = Grid::from_fn(entities, regions, |_, region| region);
    for entity in 0..entities {
        let gains = problem.gains.row(entity);
        ranked.row_mut(entity).sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
    }
    let mut search = Search {
        problem,
        budget,
        ranked,
        forced: Grid::filled(entities, regions, None),
        links: Grid::filled(entities, regions, false),
        values: vec![0.0; entities],
        group: Vec::new(),
        best: None,
        complete: true,
    };
    (0..entities).for_each(|entity| search.choose(entity));
    let (mut links, mut branched) = (search.links.clone(), false);
    let mut group_of: Vec<usize> = (0..entities).collect();
    let everyone = group_of.clone();
    while search.complete {
        let apart = |a: usize, b: usize, _| group_of[a] != group_of[b];
        let merged = match search.clash(&links, &everyone, apart, problem.box_minimum) {
            None => break,
            Some(Clash::Undescribed { .. }) => group_of.clone(),
            Some(Clash::Uncontained { subset: a, superset: b, .. } | Clash::Shared { first: a, second: b, .. }) => {
                vec![group_of[a], group_of[b]]
            }
        };
        search.group = (0..entities).filter(|&entity| merged.contains(&group_of[entity])).collect();
        search.descend(0);
        let best = search.best.take();
        for &entity in &search.group {
            group_of[entity] = merged[0];
            best.iter().for_each(|(_, best)| links.row_mut(entity).copy_from_slice(best.row(entity)));
        }
        branched = true;
    }
    Outcome { links, proved: search.complete, branched }
}

impl Search<'_> {
    /// Gives an entity the best boxes that its forced links allow.
    fn choose(&mut self, entity: usize) {
        let (gains, forced) = (self.problem.gains.row(entity), self.forced.row(entity));
        let (count_gains, links) = (self.problem.count_gains.row(entity), self.links.row_mut(entity));
        let (mut sum, mut count) = (0.0, 0);
        for region in 0..links.len() {
            links[region] = forced[region] == Some(true);
            if links[region] {
                (sum, count) = (sum + gains[region], count + 1);
            }
        }
        let free = || self.ranked.row(entity).iter().filter(|&&region| forced[region].is_none());
        let (mut best, mut added) = (sum + count_gains[count], 0);
        for (taken, &region) in (1..).zip(free()) {
            sum += gains[region];
            if sum + count_gains[count + taken] > best + TIE {
                (best, added) = (sum + count_gains[count + taken], taken);
            }
        }
        free().take(added).for_each(|&region| links[region] = true);
        self.values[entity] = best;
        self.budget.spend(2 * gains.len());
    }

    fn force(&mut self, entity: usize, region: usize, state: Option<bool>) {
        let before = std::mem::replace(&mut self.forced[(entity, region)], state);
        if before != state && state != Some(self.links[(entity, region)]) {
            self.choose(entity);
        }
    }

    /// The clash with most at stake among `group`, of those that `open` admits.
    fn clash(
        &self,
        links: &Grid<bool>,
        group: &[usize],
        open: impl Fn(usize, usize, usize) -> bool,
        cover: bool,
    ) -> Option<Clash> {
        let problem = self.problem;
        let mut worst: Option<(f64, Clash)> = None;
        let mut found = |stake: f64, clash| worst = worst.filter(|&(most, _)| most >= stake).or(Some((stake, clash)));
        for region in 0..problem.regions() {
            let gain = |entity: usize| problem.gains[(entity, region)];
            let mut takers = group.iter().copied().filter(|&entity| links[(entity, region)]).peekable();
            if cover && takers.peek().is_none() {
                found(
                    group.iter().map(|&entity| -gain(entity)).fold(f64::MAX, f64::min),
                    Clash::Undescribed { region },
                );
            }
            for first in takers {
                for &second in group.iter().filter(|&&second| open(first, second, region)) {
                    let (penalty, linked) = (problem.sharing_penalty[(first, second)], links[(second, region)]);
                    if !linked && problem.below[(first, second)] {
                        found(
                            gain(first).min(-gain(second)),
                            Clash::Uncontained { subset: first, superset: second, region },
                        );
                    } else if linked && penalty > 0.0 && gain(first) >= gain(second) {
                        found(gain(second).min(penalty), Clash::Shared { first, second, region });
                    }
                }
            }
        }
        worst.map(|(_, clash)| clash)
    }

    /// The group's value, less the penalties of sharing that the forced links make certain.
    fn bound(&self) -> f64 {
        let mut bound: f64 = self.group.iter().map(|&entity| self.values[entity]).sum();
        for region in 0..self.problem.regions() {
            let mut held = self.group.iter().filter(|&&entity| self.forced[(entity, region)] == Some(true));
            while let Some(&first) = held.next() {
                bound -= held.clone().map(|&second| self.problem.sharing_penalty[(first, second)]).sum::<f64>();
            }
        }
        bound
    }

    fn descend(&mut self, depth: usize) {
        let value = self.bound();
        if self.best.as_ref().is_some_and(|(best, _)| value <= best + TIE) {
            return;
        }
        self.complete &= depth < MAX_DEPTH && self.budget.spend(3 * self.group.len() * self.problem.regions());
        let unpaid = |a, b, region| self.forced[(a, region)] != Some(true) || self.forced[(b, region)] != Some(true);
        let cover = self.problem.box_minimum && self.group.len() == self.problem.entities();
        // Each mend flips one link. A branch makes one flip and forbids the flips before it.
        let (region, mut mends, payable) = match self.clash(&self.links, &self.group, unpaid, cover) {
            None => return self.best = Some((value, self.links.clone())),
            Some(Clash::Uncontained { subset, superset, region }) => (region, vec![subset, superset], false),
            Some(Clash::Shared { first, second, region }) => (region, vec![first, second], true),
            Some(Clash::Undescribed { region }) => (region, self.group.clone(), false),
        };
        mends.retain(|&entity| self.forced[(entity, region)].is_none());
        let cost = |entity: usize| {
            self.problem.gains[(entity, region)] * if self.links[(entity, region)] { 1.0 } else { -1.0 }
        };
        mends.sort_by(|&a, &b| cost(a).total_cmp(&cost(b)));
        let mends: Vec<_> = mends.into_iter().map(|entity| (entity, self.links[(entity, region)])).collect();
        for &(entity, linked) in &mends {
            if self.complete {
                self.force(entity, region, Some(!linked));
                self.descend(depth + 1);
            }
            self.force(entity, region, Some(linked));
        }
        if payable && self.complete {
            self.descend(depth + 1);
        }
        for (entity, _) in mends {
            self.force(entity, region, None);
        }
    }
}
