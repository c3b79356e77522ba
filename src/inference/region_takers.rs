//! The best set of entities to take one region, by branch and bound. Sets of entities are bits.

use super::grounding::Grounding;
use super::{Budget, TIE, bits};

/// What holds at every region.
pub(super) struct Rules<'a> {
    problem: &'a Grounding,
    /// By entity: itself and its supersets, which take whatever it takes.
    with_supersets: Vec<u64>,
    with_subsets: Vec<u64>,
}

/// The entities that have to take a region, and those that may not.
#[derive(Clone, Copy, Default)]
pub(super) struct Forced {
    pub on: u64,
    pub off: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Takers {
    pub set: u64,
    /// Their gains less their penalties for sharing; minus infinity if no set keeps what is forced.
    pub value: f64,
}

impl Takers {
    pub const IMPOSSIBLE: Self = Self { set: 0, value: f64::NEG_INFINITY };
}

impl<'a> Rules<'a> {
    pub fn new(problem: &'a Grounding) -> Self {
        let sets = |related: &dyn Fn(usize, usize) -> bool| {
            let entities = 0..problem.entities();
            let set = |own| {
                entities.clone().filter(|&other| other == own || related(own, other)).map(|other| 1 << other).sum()
            };
            entities.clone().map(set).collect()
        };
        Self {
            problem,
            with_supersets: sets(&|own, other| problem.below[(own, other)]),
            with_subsets: sets(&|own, other| problem.below[(other, own)]),
        }
    }

    pub fn taking(&self, forced: Forced, entity: usize) -> Forced {
        Forced { on: forced.on | self.with_supersets[entity], ..forced }
    }

    pub fn refusing(&self, forced: Forced, entity: usize) -> Forced {
        Forced { off: forced.off | self.with_subsets[entity], ..forced }
    }

    /// `gains` are by entity. Once the budget is spent, the answer is a sound set that need not be the best.
    pub fn best(&self, gains: &[f64], forced: Forced, budget: &mut Budget) -> Takers {
        if forced.on & forced.off != 0 {
            return Takers::IMPOSSIBLE;
        }
        budget.spend(2 * gains.len());
        let nobody = Takers { set: 0, value: 0.0 };
        let start = self.joined(gains, nobody, forced.on);
        let mut best = start;
        if self.problem.box_minimum && start.set == 0 {
            // If nobody gains by the region, it goes to one entity that has no superset to drag along.
            let lone = (0..gains.len()).filter(|&entity| self.with_supersets[entity] & !forced.off == 1 << entity);
            best = lone.fold(Takers::IMPOSSIBLE, |best, entity| match gains[entity] {
                value if value > best.value => Takers { set: 1 << entity, value },
                _ => best,
            });
        }
        let wanting = gains.iter().enumerate().fold(0, |set, (entity, &gain)| set | u64::from(gain > 0.0) << entity);
        self.extend(gains, start, wanting & !forced.off, &mut best, budget);
        best
    }

    /// Tries each way of adding some of the `open` entities.
    fn extend(&self, gains: &[f64], takers: Takers, mut open: u64, best: &mut Takers, budget: &mut Budget) {
        open &= !takers.set;
        while open != 0 && budget.spend((2 + takers.set.count_ones() * open.count_ones()) as usize) {
            let mut bound = takers.value;
            let mut keenest = (0.0, 0);
            for entity in bits(open) {
                match self.net_gain(gains, takers.set, entity) {
                    gain if gain > 0.0 => {
                        bound += gain;
                        keenest = if gain > keenest.0 { (gain, entity) } else { keenest };
                    }
                    _ => open &= !(1 << entity),
                }
            }
            if open == 0 || bound <= best.value + TIE {
                return;
            }
            let more = self.joined(gains, takers, self.with_supersets[keenest.1]);
            if more.value > best.value + TIE {
                *best = more;
            }
            self.extend(gains, more, open, best, budget);
            open &= !self.with_subsets[keenest.1];
        }
    }

    fn net_gain(&self, gains: &[f64], takers: u64, entity: usize) -> f64 {
        let penalties = self.problem.sharing_penalty.row(entity);
        bits(takers).fold(gains[entity], |gain, other| gain - penalties[other])
    }

    fn joined(&self, gains: &[f64], takers: Takers, entities: u64) -> Takers {
        bits(entities & !takers.set).fold(takers, |Takers { set, value }, entity| Takers {
            set: set | 1 << entity,
            value: value + self.net_gain(gains, set, entity),
        })
    }
}
