//! Solves [`Grounding`] region by region, where counts gain as the shipped scheme has them.
//!
//! There each box gains an entity the same, and only its first box earns a bonus. But for the bonuses, the regions
//! would be independent. So each entity offers a part of its bonus, its *price*, for every box that it takes. The
//! regions' separate optima and the rest of the bonuses then bound the whole from above, and the regions' answers
//! are a sound answer to the whole. Prices move until the two meet. If they stall, the search branches on which
//! region earns one entity its bonus.

use super::grounding::{Grounding, Outcome};
use super::region_takers::{Forced, Rules, Takers};
use super::{Budget, TIE};
use crate::grid::Grid;

/// How often a node's prices are gone through before it branches.
const PRICE_ROUNDS: usize = 4;

struct Search<'a> {
    rules: Rules<'a>,
    budget: &'a mut Budget,
    /// By region and entity, with what any box gains the entity.
    gains: Grid<f64>,
    bonuses: Vec<f64>,
    /// The value and each region's takers.
    best: (f64, Vec<Takers>),
    branched: bool,
}

#[derive(Clone)]
struct Node {
    /// By entity, from 0 to its bonus.
    prices: Vec<f64>,
    /// The entities that a branch has given a box, or denied any. Their prices stay.
    decided: u64,
    /// Both by region. The takers are the best at these prices.
    forced: Vec<Forced>,
    takers: Vec<Takers>,
}

/// `None` for a problem with other gains by count, or with more entities than a set has bits.
pub(super) fn search(problem: &Grounding, budget: &mut Budget) -> Option<Outcome> {
    let entities = problem.entities();
    let regions = problem.regions();
    if entities > u64::BITS as usize {
        return None;
    }
    let lines = (0..entities).map(|entity| bonus_and_slope(problem.count_gains.row(entity)));
    let (bonuses, slopes): (Vec<f64>, Vec<f64>) = lines.collect::<Option<_>>()?;
    let gains = Grid::from_fn(regions, entities, |region, entity| problem.gains[(entity, region)] + slopes[entity]);
    // An entity that wants no box for its own sake starts at the price that it would settle at alone.
    let alone = |entity: usize| balanced_price((0..regions).map(|region| -gains[(region, entity)]), bonuses[entity]);
    let mut root = Node {
        prices: (0..entities).map(alone).collect(),
        decided: 0,
        forced: vec![Forced::default(); regions],
        takers: vec![Takers::IMPOSSIBLE; regions],
    };
    let best = (f64::NEG_INFINITY, root.takers.clone());
    let mut search = Search { rules: Rules::new(problem), budget, gains, bonuses, best, branched: false };
    (0..regions).for_each(|region| search.settle(&mut root, region));
    search.descend(root);
    let links = Grid::from_fn(entities, regions, |entity, region| search.best.1[region].set >> entity & 1 == 1);
    Some(Outcome { links, proved: search.budget.0 > 0, branched: search.branched })
}

/// Of gains by count that are a straight line from one box on, and no higher than that line at none.
fn bonus_and_slope(gains: &[f64]) -> Option<(f64, f64)> {
    let slope = match *gains {
        [_, one, two, ..] => two - one,
        [none, one] => one - none,
        _ => return Some((0.0, 0.0)),
    };
    let bonus = gains[1] - gains[0] - slope;
    let straight = gains[1..].windows(2).all(|step| (step[1] - step[0] - slope).abs() < TIE);
    (straight && bonus > -TIE).then_some((bonus.max(0.0), slope))
}

/// Given the prices from which an entity takes each region: the one at which it takes just one, if its bonus allows.
fn balanced_price(thresholds: impl Iterator<Item = f64>, bonus: f64) -> f64 {
    let mut lowest = [bonus; 2];
    for threshold in thresholds {
        lowest = [lowest[0].min(threshold), lowest[1].min(lowest[0].max(threshold))];
    }
    (lowest[0].max(0.0) + lowest[1].max(0.0)) / 2.0
}

impl Search<'_> {
    fn best_takers(&mut self, prices: &[f64], region: usize, forced: Forced) -> Takers {
        let mut priced = [0.0; u64::BITS as usize];
        for ((priced, gain), price) in priced.iter_mut().zip(self.gains.row(region)).zip(prices) {
            *priced = gain + price;
        }
        self.rules.best(&priced[..prices.len()], forced, self.budget)
    }

    fn settle(&mut self, node: &mut Node, region: usize) {
        node.takers[region] = self.best_takers(&node.prices, region, node.forced[region]);
    }

    /// How far the bound overstates what an entity really gains.
    fn gap(&self, node: &Node, entity: usize) -> f64 {
        match node.takers.iter().filter(|takers| takers.set >> entity & 1 == 1).count() {
            0 => self.bonuses[entity] - node.prices[entity],
            boxes => node.prices[entity] * (boxes - 1) as f64,
        }
    }

    /// Keeps the node's answer if it is the best yet. Returns the bound, if that leaves room for a better one.
    fn assess(&mut self, node: &Node) -> Option<f64> {
        let unoffered: f64 = self.bonuses.iter().zip(&node.prices).map(|(bonus, price)| bonus - price).sum();
        let bound = node.takers.iter().map(|takers| takers.value).sum::<f64>() + unoffered;
        let value = bound - (0..node.prices.len()).map(|entity| self.gap(node, entity)).sum::<f64>();
        if value > self.best.0 + TIE {
            self.best = (value, node.takers.clone());
        }
        (self.budget.spend(node.prices.len() * node.takers.len()) && bound > self.best.0 + TIE).then_some(bound)
    }

    /// Moves one entity's price to where the bound is lowest. Returns the price from which it takes each region.
    fn reprice(&mut self, node: &mut Node, entity: usize) -> Vec<f64> {
        let old_price = node.prices[entity];
        // By region: the best takers with the entity and without it, at no price.
        let options: Vec<[Takers; 2]> = (0..node.takers.len())
            .map(|region| {
                let now = node.takers[region];
                let forced = node.forced[region];
                let [with, without] = match now.set >> entity & 1 {
                    1 => [now, self.best_takers(&node.prices, region, self.rules.refusing(forced, entity))],
                    _ => [self.best_takers(&node.prices, region, self.rules.taking(forced, entity)), now],
                };
                [Takers { value: with.value - old_price, ..with }, without]
            })
            .collect();
        let thresholds: Vec<f64> = options.iter().map(|[with, without]| without.value - with.value).collect();
        let price = balanced_price(thresholds.iter().copied(), self.bonuses[entity]);
        node.prices[entity] = price;
        for (takers, [with, without]) in node.takers.iter_mut().zip(options) {
            let with = Takers { value: with.value + price, ..with };
            *takers = if with.value > without.value { with } else { without };
        }
        thresholds
    }

    fn descend(&mut self, mut node: Node) {
        let entities = node.prices.len();
        let decided = node.decided;
        let undecided = (0..entities).filter(|entity| decided >> entity & 1 == 0);
        for _ in 0..PRICE_ROUNDS {
            if self.assess(&node).is_none() {
                return;
            }
            for entity in undecided.clone() {
                if self.gap(&node, entity) > TIE {
                    self.reprice(&mut node, entity);
                }
            }
        }
        let Some(entity) = undecided.max_by(|&a, &b| self.gap(&node, a).total_cmp(&self.gap(&node, b))) else {
            self.assess(&node);
            return;
        };
        let thresholds = self.reprice(&mut node, entity);
        if let Some(bound) = self.assess(&node) {
            self.branch(node, entity, &thresholds, bound);
        }
    }

    /// The entity takes its cheapest region, or else its second cheapest, and so on, or none at all.
    fn branch(&mut self, mut node: Node, entity: usize, thresholds: &[f64], bound: f64) {
        self.branched = true;
        node.decided |= 1 << entity;
        let bonus = self.bonuses[entity];
        let mut order: Vec<usize> = (0..thresholds.len()).collect();
        order.sort_by(|&a, &b| thresholds[a].total_cmp(&thresholds[b]));
        let cheapest = order.first().map_or(bonus, |&region| thresholds[region].clamp(0.0, bonus));
        let is_promising =
            |search: &Self, cost: f64| bound - (cost - cheapest) > search.best.0 + TIE && search.budget.0 > 0;
        // With a box for certain, the entity has its whole bonus, and offers none of it.
        node.prices[entity] = 0.0;
        for region in 0..node.takers.len() {
            if node.takers[region].set >> entity & 1 == 1 {
                self.settle(&mut node, region);
            }
        }
        for region in order {
            if is_promising(self, thresholds[region].max(0.0)) {
                let mut child = node.clone();
                child.forced[region] = self.rules.taking(child.forced[region], entity);
                self.settle(&mut child, region);
                self.descend(child);
            }
            node.forced[region] = self.rules.refusing(node.forced[region], entity);
            if node.takers[region].set >> entity & 1 == 1 {
                self.settle(&mut node, region);
            }
        }
        if is_promising(self, bonus) {
            node.prices[entity] = bonus;
            self.descend(node);
        }
    }
}
