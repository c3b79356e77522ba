//! The inference schemes that a pipeline can name.

use serde::{Deserialize, Serialize};

use super::grounding::Grounding;
use super::printed::{Part, Printed};
use super::relations::PROHIBITIVE;
use super::{
    Budget, Constraints, Decisions, Effort, Label, Scores, Solver, chains, detection, greedy, relations, staged,
};
use crate::features::{Features, is_long};
use crate::grid::{Grid, argmax, cells, pairs};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scheme {
    /// Visual mentions, then relations, then [`Grounding`].
    #[default]
    Shipped,
    /// Each pair's and each link's best label, with no inference.
    Pairwise,
    /// Section 4.3.1 by the fast path; links are as in `Pairwise`.
    Relation,
    /// The same, by the printed program.
    RelationPrinted,
    /// Section 4.4.3; relations are as in `Pairwise`.
    Grounding,
    /// The same, by the printed program.
    GroundingPrinted,
    Joint,
    RelationThenGrounding,
    GroundingThenRelation,
    /// Section 6.1.2: both apart, then links spread along the relations.
    RelationThenGroundingStar,
    JointWithVisual,
    /// The poster's chains, grounded as in `Shipped`.
    GreedyChains,
}

impl Scheme {
    /// Whether every answer keeps the scene table's invariants.
    pub fn is_consistent(self) -> bool {
        !matches!(
            self,
            Self::Pairwise | Self::Relation | Self::RelationPrinted | Self::Grounding | Self::GroundingPrinted
        )
    }
}

/// Where affinity comes from (section 6.1.2).
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Affinity {
    #[default]
    Classifier,
    /// Certain where the mention names the box's category, and none elsewhere.
    Heuristic,
    Average,
    /// From pixels alone, by canonical correlation (section 4.4.1).
    Cca,
}

/// What links a pronoun to the other mentions of its caption.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Pronouns {
    #[default]
    Classifier,
    /// Section 3.2.5.
    Rules,
}

/// A pipeline's `[inference]` table; docs/pipelines.md describes each key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Inference {
    pub scheme: Scheme,
    pub box_minimum: bool,
    pub same_category: bool,
    pub affinity: Affinity,
    pub pronouns: Pronouns,
    pub solver: Solver,
    pub big_m: bool,
    pub budget: u64,
    pub visual_threshold: f32,
    pub coreference_weight: f32,
    pub subset_weight: f32,
    pub link_threshold: f32,
    pub cardinality_weight: f32,
    pub sharing_penalty: f32,
    pub containment_weight: f32,
    pub detection_threshold: f32,
    pub chain_threshold: f32,
}

impl Default for Inference {
    fn default() -> Self {
        Self {
            scheme: Scheme::Shipped,
            box_minimum: false,
            same_category: false,
            affinity: Affinity::Classifier,
            pronouns: Pronouns::Classifier,
            solver: Solver::Microlp,
            big_m: false,
            budget: 100_000_000,
            visual_threshold: 0.5,
            coreference_weight: 1.1,
            subset_weight: 1.6,
            link_threshold: 0.47,
            cardinality_weight: 0.2,
            sharing_penalty: 1.0,
            containment_weight: 0.5,
            detection_threshold: 0.05,
            chain_threshold: 0.5,
        }
    }
}

impl Inference {
    /// Whether this is entiflow's own system, and not a published one.
    pub fn is_shipped(&self) -> bool {
        self.scheme == Scheme::Shipped
    }
}

/// What bears on an image's inference beside its scores. Constraints and proposals get the shipped scheme.
#[derive(Clone, Copy, Default)]
pub(crate) struct Givens<'a> {
    /// The links that the thesis's category constraint permits.
    pub allowed: Option<&'a Grid<bool>>,
    pub constraints: Option<&'a Constraints>,
    /// Where the regions are a detector's proposals.
    pub proposals: Option<&'a Features>,
}

/// One image's inference in progress.
struct Deciding<'a> {
    scores: &'a Scores,
    settings: &'a Inference,
    givens: Givens<'a>,
    budget: Budget,
    effort: Effort,
    visual: Vec<bool>,
}

type Graphs = (Grid<Label>, Grid<bool>);

pub(crate) fn decide(scores: &Scores, givens: Givens, settings: &Inference) -> Decisions {
    decide_on(&mut Budget(settings.budget), scores, givens, settings)
}

/// What [`decide`] gives, if a small part of the budget is enough for that.
pub(crate) fn decide_quickly(scores: &Scores, givens: Givens, settings: &Inference) -> Option<Decisions> {
    const QUICK: u64 = 200_000;
    let mut budget = Budget(settings.budget.min(QUICK));
    let decisions = decide_on(&mut budget, scores, givens, settings);
    // No search was cut short, so each went as it would have on the whole budget.
    let is_final = budget.0 > 0 && decisions.effort.unproved == 0 && decisions.effort.by_ilp == 0;
    (is_final || settings.budget <= QUICK).then_some(decisions)
}

/// Chooses the links again, for the same entities and subsets.
pub(crate) fn ground(decisions: Decisions, scores: &Scores, givens: Givens, settings: &Inference) -> Decisions {
    let Decisions { visual, labels, effort, .. } = decisions;
    let mut deciding = Deciding { scores, settings, givens, budget: Budget(settings.budget), effort, visual };
    let (labels, links) = deciding.ground_entities(labels);
    Decisions { visual: deciding.visual, labels, links, effort: deciding.effort }
}

fn decide_on(budget: &mut Budget, scores: &Scores, givens: Givens, settings: &Inference) -> Decisions {
    let visual = vec![true; scores.mentions()];
    let mut deciding =
        Deciding { scores, settings, givens, budget: Budget(budget.0), effort: Effort::default(), visual };
    let (labels, links) = deciding.run();
    *budget = deciding.budget;
    let decisions = Decisions { visual: deciding.visual, labels, links, effort: deciding.effort };
    match givens.constraints.filter(|constraints| !constraints.are_kept_by(&decisions)) {
        Some(constraints) => constraints.mend(decisions),
        None => decisions,
    }
}

impl Deciding<'_> {
    fn run(&mut self) -> Graphs {
        let settings = self.settings;
        let Givens { constraints, proposals, .. } = self.givens;
        match if constraints.is_some() || proposals.is_some() { Scheme::Shipped } else { settings.scheme } {
            Scheme::Shipped => {
                let visual = |(mention, &score): (usize, &f32)| {
                    constraints.and_then(|facts| facts.visual[mention]).unwrap_or(score >= settings.visual_threshold)
                };
                self.visual = self.scores.visual.iter().enumerate().map(visual).collect();
                let labels =
                    self.relations([1.0, settings.subset_weight, settings.subset_weight, settings.coreference_weight]);
                self.ground_entities(labels)
            }
            Scheme::Pairwise => self.pairwise(),
            Scheme::Relation => (self.relations([1.0; 4]), self.pairwise().1),
            Scheme::RelationPrinted => {
                let labels = self.printed(Part::Free, Part::Absent).map(|(labels, _)| labels);
                (labels.unwrap_or_else(|| self.relations([1.0; 4])), self.pairwise().1)
            }
            Scheme::Grounding => (self.pairwise().0, self.ground_mentions()),
            Scheme::GroundingPrinted => {
                let links = self.printed(Part::Absent, Part::Free).map(|(_, links)| links);
                (self.pairwise().0, links.unwrap_or_else(|| self.ground_mentions()))
            }
            Scheme::Joint | Scheme::JointWithVisual => {
                self.printed(Part::Free, Part::Free).unwrap_or_else(|| self.propagated())
            }
            Scheme::RelationThenGrounding => {
                let labels = self.relations([1.0; 4]);
                self.printed(Part::Fixed(&labels), Part::Free).unwrap_or_else(|| self.propagated())
            }
            Scheme::GroundingThenRelation => {
                let links = self.ground_mentions();
                self.printed(Part::Free, Part::Fixed(&links)).unwrap_or_else(|| self.propagated())
            }
            Scheme::RelationThenGroundingStar => self.propagated(),
            Scheme::GreedyChains => {
                let chain = greedy::poster_chains(self.scores, settings.chain_threshold);
                let label = |i: usize, j: usize| Label::of(chain[i] == chain[j], chain[i] == chain[j]);
                self.ground_entities(Grid::from_fn(chain.len(), chain.len(), label))
            }
        }
    }

    fn pairwise(&self) -> Graphs {
        let scores = self.scores;
        let mentions = self.scores.mentions();
        let label = |i, j| if i == j { Label::Coreference } else { Label::ALL[argmax(&scores.relation[(i, j)])] };
        (
            Grid::from_fn(mentions, mentions, label),
            Grid::from_fn(mentions, scores.regions(), |m, r| scores.affinity[(m, r)] > 0.5),
        )
    }

    /// Equation 4.1 over the visual mentions, with each label's probability weighted.
    fn relations(&mut self, weights: [f32; 4]) -> Grid<Label> {
        let relation = &self.scores.relation;
        let mentions = self.scores.mentions();
        let weights = weights.map(f64::from);
        let constraints = self.givens.constraints;
        let gain = |i: usize, j: usize| {
            let forward = relation[(i, j)];
            let backward = Label::reverse_scores(relation[(j, i)]);
            let mut own: [f64; 4] =
                std::array::from_fn(|at| weights[at] * (f64::from(forward[at]) + f64::from(backward[at])));
            if let Some(facts) = constraints {
                Label::ALL
                    .into_iter()
                    .filter(|&label| !facts.allows(i, j, label))
                    .for_each(|label| own[label as usize] = -PROHIBITIVE);
            }
            own
        };
        let visual: Vec<usize> = (0..mentions).filter(|&mention| self.visual[mention]).collect();
        let within = if is_long(mentions) {
            // No later stage changes what holds among these, so none can break a constraint.
            let bound = visual.iter().copied().filter(|&mention| constraints.is_some_and(|facts| facts.binds(mention)));
            staged::solve(mentions, &bound.collect::<Vec<_>>(), &visual, gain, &mut self.budget, &mut self.effort)
        } else {
            let mut gains = Grid::filled(mentions, mentions, [1.0, 0.0, 0.0, 0.0]);
            for (i, j) in pairs(visual.len()).map(|(a, b)| (visual[a], visual[b])) {
                gains[(i, j)] = gain(i, j);
                gains[(j, i)] = Label::reverse_scores(gains[(i, j)]);
            }
            relations::solve(&gains, &mut self.budget, &mut self.effort)
        };
        Grid::from_fn(mentions, mentions, |i, j| Label::of(within[(i, j)], within[(j, i)]))
    }

    fn ground_entities(&mut self, labels: Grid<Label>) -> Graphs {
        let scores = self.scores;
        let regions = self.scores.regions();
        let chains = chains(&labels, &self.visual);
        let entity_links = match self.givens.proposals {
            None => self.grounding(&chains, &labels).solve(&mut self.budget, &mut self.effort),
            Some(features) => {
                let gains = Grid::from_fn(chains.len(), regions, |entity, region| {
                    match self.settled(&chains[entity], region) {
                        Some(linked) => {
                            if linked {
                                2.0
                            } else {
                                -1.0
                            }
                        }
                        None => {
                            chains[entity].iter().map(|&m| scores.affinity[(m, region)]).sum::<f32>()
                                / chains[entity].len() as f32
                        }
                    }
                });
                detection::choose(&chains, &labels, &gains, features, scores, self.settings.detection_threshold)
            }
        };
        let mut links = Grid::filled(scores.mentions(), regions, false);
        for (entity, chain) in chains.iter().enumerate() {
            chain.iter().for_each(|&mention| links.row_mut(mention).copy_from_slice(entity_links.row(entity)));
        }
        (labels, links)
    }

    /// Whether the constraints link an entity to a region, if they say.
    fn settled(&self, chain: &[usize], region: usize) -> Option<bool> {
        let facts = self.givens.constraints?;
        chain.iter().find_map(|&mention| facts.link(mention, region))
    }

    fn grounding(&self, chains: &[Vec<usize>], labels: &Grid<Label>) -> Grounding {
        let scores = self.scores;
        let settings = self.settings;
        let regions = self.scores.regions();
        let entities = chains.len();
        let below = Grid::from_fn(entities, entities, |a, b| labels[(chains[a][0], chains[b][0])] == Label::Subset);
        let within = |a: usize, b: usize| a == b || below[(a, b)];
        let mut overlapping = Grid::from_fn(entities, entities, |a, b| within(a, b) || within(b, a));
        for (part, whole) in cells(entities, entities).filter(|&pair| below[pair]) {
            overlapping
                .row_mut(whole)
                .iter_mut()
                .zip(below.row(part))
                .for_each(|(shares, also_whole)| *shares |= also_whole);
        }
        let closed = |entity: usize, region| {
            (0..entities).any(|whole| within(entity, whole) && self.settled(&chains[whole], region) == Some(false))
        };
        let unwanted = self.givens.constraints.is_some()
            && (0..regions).any(|region| (0..entities).all(|entity| closed(entity, region)));
        Grounding {
            gains: Grid::from_fn(entities, regions, |entity, region| match self.settled(&chains[entity], region) {
                Some(linked) => {
                    if linked {
                        PROHIBITIVE
                    } else {
                        -PROHIBITIVE
                    }
                }
                None => chains[entity]
                    .iter()
                    .map(|&m| f64::from(scores.affinity[(m, region)] - settings.link_threshold))
                    .sum(),
            }),
            count_gains: count_gains(chains, scores, settings.cardinality_weight),
            sharing_penalty: Grid::from_fn(entities, entities, |a, b| {
                let mentions = if overlapping[(a, b)] { 0 } else { chains[a].len().min(chains[b].len()) };
                f64::from(settings.sharing_penalty) * mentions as f64
            }),
            box_minimum: settings.box_minimum && entities > 0 && !unwanted,
            below,
        }
    }

    /// Equation 4.2, which is [`Grounding`] with every mention an entity of its own.
    fn ground_mentions(&mut self) -> Grid<bool> {
        let scores = self.scores;
        let mentions = self.scores.mentions();
        let regions = self.scores.regions();
        // No count's probability can make up for this loss, so it acts as a constraint.
        const FORBIDDEN: f64 = -2.0;
        let gain = |m, r| match self.givens.allowed {
            Some(allowed) if !allowed[(m, r)] => FORBIDDEN,
            _ => (2.0 * f64::from(scores.affinity[(m, r)]) - 1.0) / regions as f64,
        };
        let problem = Grounding {
            gains: Grid::from_fn(mentions, regions, gain),
            count_gains: Grid::from_fn(mentions, regions + 1, |mention, count| {
                scores.count_probability(mention, count)
            }),
            below: Grid::filled(mentions, mentions, false),
            sharing_penalty: Grid::filled(mentions, mentions, 0.0),
            box_minimum: self.settings.box_minimum && mentions > 0,
        };
        problem.solve(&mut self.budget, &mut self.effort)
    }

    /// Relation then Grounding*, which is also what a printed program falls back to.
    fn propagated(&mut self) -> Graphs {
        let labels = self.relations([1.0; 4]);
        let own = self.ground_mentions();
        let mut links = own.clone();
        for (part, whole) in cells(labels.rows(), labels.rows()).filter(|&pair| labels[pair].is_within()) {
            links.row_mut(whole).iter_mut().zip(own.row(part)).for_each(|(linked, spread)| *linked |= spread);
        }
        (labels, links)
    }

    fn printed(&mut self, relations: Part<Label>, links: Part<bool>) -> Option<Graphs> {
        let Self { scores, settings, givens: Givens { allowed, .. }, .. } = *self;
        let visual = settings.scheme == Scheme::JointWithVisual;
        let program = Printed {
            scores,
            relations,
            links,
            visual,
            box_minimum: settings.box_minimum,
            big_m: settings.big_m,
            allowed,
        };
        // Some of the budget is kept for the fallback.
        let answer = self.budget.lend(settings.budget / 10 * 9, |budget| program.solve(settings.solver, budget));
        let proved = answer.as_ref().is_some_and(|answer| answer.optimal);
        *(if proved { &mut self.effort.by_ilp } else { &mut self.effort.unproved }) += 1;
        answer.map(|answer| {
            self.visual = answer.visual;
            (answer.labels, answer.links)
        })
    }
}

/// By entity and number of boxes: a gain for the first box if it likely has any, and a loss for each
/// further one if it likely has no more.
///
/// The thesis gains each number's probability. This is as accurate, and being concave and nearly
/// straight, it keeps the search's bound tight.
fn count_gains(chains: &[Vec<usize>], scores: &Scores, weight: f32) -> Grid<f64> {
    let mut gains = Grid::filled(chains.len(), scores.regions() + 1, 0.0);
    for (entity, chain) in chains.iter().enumerate() {
        let odds_of_at_least = |count: usize| {
            let votes =
                chain.iter().map(|&mention| 1.0 - 2.0 * scores.cardinality[mention][..count].iter().sum::<f32>());
            f64::from(weight * votes.sum::<f32>())
        };
        let first = odds_of_at_least(1);
        let further = odds_of_at_least(2).min(0.0);
        (1..=scores.regions()).for_each(|count| gains[(entity, count)] = first + further * (count - 1) as f64);
    }
    gains
}
