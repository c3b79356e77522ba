//! Branch and bound for any [`Grounding`]: the thesis's gains by count, and scenes of very many entities.
//!
//! Alone, an entity takes its top k boxes for the best k. Entities are searched together only once
//! their choices have clashed, and each branch settles one clash by forcing a link on or off.
//!
//! For the bound, each entity's gain by count is replaced by a price a box. Every link then has a
//! regret of its own for being flipped, and each clash must cost at least its cheapest mend.

use super::grounding::{Grounding, Outcome};
use super::{Budget, TIE};
use crate::grid::Grid;

const MAX_DEPTH: usize = 400;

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

/// An entity's best choice alone.
#[derive(Clone, Copy, Default)]
struct Choice {
    value: f64,
    /// Added to each link's gain, it is positive for exactly the free links that are taken.
    price: f64,
    /// How much the price can overstate the value; 0 where the gains by count are concave.
    slack: f64,
}

struct Search<'a> {
    problem: &'a Grounding,
    budget: &'a mut Budget,
    /// Each entity's regions, the most wanted first.
    ranked: Grid<usize>,
    forced: Grid<Option<bool>>,
    links: Grid<bool>,
    choices: Vec<Choice>,
    group: Vec<usize>,
    best: Option<(f64, Grid<bool>)>,
    complete: bool,
}

pub(super) fn search(problem: &Grounding, budget: &mut Budget) -> Outcome {
    let entities = problem.entities();
    let regions = problem.regions();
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
        choices: vec![Choice::default(); entities],
        group: Vec::new(),
        best: None,
        complete: true,
    };
    (0..entities).for_each(|entity| search.choose(entity));
    let mut links = search.links.clone();
    let mut branched = false;
    let mut group_of: Vec<usize> = (0..entities).collect();
    let everyone = group_of.clone();
    while search.complete {
        let mut first = None;
        for region in 0..regions {
            let apart = |a: usize, b: usize| group_of[a] != group_of[b];
            search.clashes(&links, &everyone, region, apart, &mut |clash| first = first.or(Some(clash)));
        }
        let merged = match first {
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
            if let Some((_, best)) = &best {
                links.row_mut(entity).copy_from_slice(best.row(entity));
            }
        }
        branched = true;
    }
    Outcome { links, proved: search.complete, branched }
}

impl Search<'_> {
    /// Gives an entity the best boxes that its forced links allow.
    fn choose(&mut self, entity: usize) {
        let gains = self.problem.gains.row(entity);
        let forced = self.forced.row(entity);
        let count_gains = self.problem.count_gains.row(entity);
        let links = self.links.row_mut(entity);
        let mut sum = 0.0;
        let mut count = 0;
        for region in 0..links.len() {
            links[region] = forced[region] == Some(true);
            if links[region] {
                sum += gains[region];
                count += 1;
            }
        }
        let free = || self.ranked.row(entity).iter().filter(|&&region| forced[region].is_none());
        let mut best = sum + count_gains[count];
        let mut added = 0;
        for (taken, &region) in (1..).zip(free()) {
            sum += gains[region];
            if sum + count_gains[count + taken] > best + TIE {
                best = sum + count_gains[count + taken];
                added = taken;
            }
        }
        free().take(added).for_each(|&region| links[region] = true);
        let chosen = count + added;
        let most = count + free().count();
        let worth = |rank: Option<usize>| rank.and_then(|rank| free().nth(rank)).map(|&region| -gains[region]);
        let low = worth(added.checked_sub(1)).unwrap_or(f64::MIN);
        let high = worth(Some(added)).unwrap_or(f64::MAX);
        let step = |to: usize| count_gains[to] - count_gains[to - 1];
        let price =
            match ((chosen < most).then(|| step(chosen + 1).max(low)), (added > 0).then(|| step(chosen).min(high))) {
                (Some(least), Some(greatest)) => ((least + greatest) / 2.0).clamp(low, high),
                (least, greatest) => least.or(greatest).unwrap_or(0.0),
            };
        let surplus = |count: usize| count_gains[count] - price * count as f64;
        let slack = (count..=most).map(surplus).fold(f64::MIN, f64::max) - surplus(chosen);
        self.choices[entity] = Choice { value: best, price, slack };
        self.budget.spend(4 * gains.len());
    }

    /// What flipping a link loses, at its entity's price.
    fn regret(&self, entity: usize, region: usize) -> f64 {
        match self.forced[(entity, region)] {
            Some(_) => f64::INFINITY,
            None => (self.problem.gains[(entity, region)] + self.choices[entity].price).abs(),
        }
    }

    fn force(&mut self, entity: usize, region: usize, state: Option<bool>) {
        let before = std::mem::replace(&mut self.forced[(entity, region)], state);
        if before != state && state != Some(self.links[(entity, region)]) {
            self.choose(entity);
        }
    }

    /// Visits the clashes at one region among `group`, for the pairs that `open` admits.
    fn clashes(
        &self,
        links: &Grid<bool>,
        group: &[usize],
        region: usize,
        open: impl Fn(usize, usize) -> bool,
        visit: &mut impl FnMut(Clash),
    ) {
        let problem = self.problem;
        let mut takers = group.iter().copied().filter(|&entity| links[(entity, region)]).peekable();
        if takers.peek().is_none() && problem.box_minimum && group.len() == problem.entities() {
            visit(Clash::Undescribed { region });
        }
        for first in takers {
            for &second in group {
                let linked = links[(second, region)];
                if !linked && problem.below[(first, second)] && open(first, second) {
                    visit(Clash::Uncontained { subset: first, superset: second, region });
                } else if linked
                    && first < second
                    && problem.sharing_penalty[(first, second)] > 0.0
                    && open(first, second)
                {
                    visit(Clash::Shared { first, second, region });
                }
            }
        }
    }

    /// The least that mending all of the group's clashes can cost at the entities' prices, and the dearest clash.
    fn assess(&self) -> (f64, Option<Clash>) {
        let mut loss = 0.0;
        let mut dearest = None::<(f64, Clash)>;
        // What each entity's link has been charged at this region, so that no regret pays twice.
        let mut charged = vec![0.0; self.problem.entities()];
        for region in 0..self.problem.regions() {
            charged.fill(0.0);
            let unpaid = |a, b| self.forced[(a, region)] != Some(true) || self.forced[(b, region)] != Some(true);
            self.clashes(&self.links, &self.group, region, unpaid, &mut |clash| {
                let (mends, penalty) = match clash {
                    Clash::Uncontained { subset, superset, .. } => (&[subset, superset][..], f64::INFINITY),
                    Clash::Shared { first, second, .. } => {
                        (&[first, second][..], self.problem.sharing_penalty[(first, second)])
                    }
                    Clash::Undescribed { .. } => (&self.group[..], f64::INFINITY),
                };
                let stake = mends.iter().map(|&entity| self.regret(entity, region)).fold(penalty, f64::min);
                let share =
                    mends.iter().map(|&entity| self.regret(entity, region) - charged[entity]).fold(penalty, f64::min);
                mends.iter().for_each(|&entity| charged[entity] += share);
                loss += share;
                dearest = dearest.filter(|&(most, _)| most >= stake).or(Some((stake, clash)));
            });
        }
        (loss, dearest.map(|(_, clash)| clash))
    }

    /// The group's value, less the penalties of sharing that the forced links make certain.
    fn bound(&self) -> f64 {
        let mut bound: f64 = self.group.iter().map(|&entity| self.choices[entity].value).sum();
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
        let (loss, clash) = self.assess();
        let slack: f64 = self.group.iter().map(|&entity| self.choices[entity].slack).sum();
        self.complete &= depth < MAX_DEPTH && self.budget.spend(4 * self.group.len() * self.problem.regions());
        if loss.is_infinite()
            || self.best.as_ref().is_some_and(|(best, _)| value - (loss - slack).max(0.0) <= best + TIE)
        {
            return;
        }
        // Each mend flips one link. A branch makes one flip and forbids the flips before it.
        let (region, mut mends, payable) = match clash {
            None => return self.best = Some((value, self.links.clone())),
            Some(Clash::Uncontained { subset, superset, region }) => (region, vec![subset, superset], false),
            Some(Clash::Shared { first, second, region }) => (region, vec![first, second], true),
            Some(Clash::Undescribed { region }) => (region, self.group.clone(), false),
        };
        mends.retain(|&entity| self.forced[(entity, region)].is_none());
        mends.sort_by(|&a, &b| self.regret(a, region).total_cmp(&self.regret(b, region)));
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
