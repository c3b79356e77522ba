//! Holds each fast path to its program's optimum, and both to brute force, on seeded random scores.

use fastrand::Rng;

use super::grounding::Grounding;
use super::relations::{self, Gains};
use super::schemes::Scheme;
use super::{
    Budget, Constraints, Decisions, Effort, Fact, Givens, Inference, Label, Scores, Solver, decide, greedy,
    grounding_search, region_search, relation_search, staged,
};
use crate::grid::{Grid, cells, pairs};

const SOLVERS: &[Solver] = if cfg!(feature = "highs") { &[Solver::Microlp, Solver::Highs] } else { &[Solver::Microlp] };

fn plenty() -> Budget {
    Budget(1 << 50)
}

#[track_caller]
fn assert_close(found: f64, best: f64, seed: u64) {
    assert!((found - best).abs() < 1e-5, "seed {seed}: {found} is not the optimum {best}");
}

fn distribution<const N: usize>(random: &mut Rng) -> [f32; N] {
    let weights: [f32; N] = std::array::from_fn(|_| random.f32().powi(3) + 1e-3);
    weights.map(|weight| weight / weights.iter().sum::<f32>())
}

fn scores(mentions: usize, regions: usize, random: &mut Rng) -> Scores {
    Scores {
        relation: Grid::from_fn(mentions, mentions, |_, _| distribution(random)),
        affinity: Grid::from_fn(mentions, regions, |_, _| random.f32()),
        cardinality: (0..mentions).map(|_| distribution(random)).collect(),
        visual: (0..mentions).map(|_| random.f32().sqrt()).collect(),
        types: (0..mentions).map(|_| distribution(random)).collect(),
    }
}

fn gains(count: usize, random: &mut Rng) -> Gains {
    let mut gains = Grid::filled(count, count, [0.0; 4]);
    for (i, j) in pairs(count) {
        gains[(i, j)] = distribution(random).map(f64::from);
        gains[(j, i)] = Label::reverse_scores(gains[(i, j)]);
    }
    gains
}

fn every_grid(rows: usize, columns: usize) -> impl Iterator<Item = Grid<bool>> {
    (0..1u32 << (rows * columns))
        .map(move |bits| Grid::from_fn(rows, columns, |row, column| bits >> (row * columns + column) & 1 == 1))
}

fn is_preorder(within: &Grid<bool>) -> bool {
    let mut closed = within.clone();
    closed.close_transitively();
    closed == *within && (0..within.rows()).all(|i| within[(i, i)])
}

fn every_preorder(count: usize) -> Vec<Grid<bool>> {
    every_grid(count, count).filter(is_preorder).collect()
}

fn best(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(f64::MIN, f64::max)
}

fn within(decisions: &Decisions) -> Grid<bool> {
    Grid::from_fn(decisions.labels.rows(), decisions.labels.rows(), |i, j| decisions.labels[(i, j)].is_within())
}

fn supersets_hold_links(within: &Grid<bool>, links: &Grid<bool>) -> bool {
    let holds = |(part, whole): (usize, usize)| {
        (0..links.columns()).all(|region| links[(whole, region)] || !links[(part, region)])
    };
    cells(within.rows(), within.rows()).filter(|&pair| within[pair]).all(holds)
}

fn covers(links: &Grid<bool>) -> bool {
    (0..links.columns()).all(|region| (0..links.rows()).any(|row| links[(row, region)]))
}

fn run(scheme: Scheme, solver: Solver, box_minimum: bool, scores: &Scores) -> Decisions {
    // About half of the random scenes get the big-M rows.
    let big_m = scores.affinity[(0, 0)] > 0.5;
    let decisions = decide(
        scores,
        Givens::default(),
        &Inference { scheme, solver, box_minimum, big_m, budget: plenty().0, ..Inference::default() },
    );
    assert_eq!(decisions.effort.unproved, 0, "{scheme:?} gave up");
    decisions
}

/// Equation 4.1.
fn relation_value(scores: &Scores, within: &Grid<bool>) -> f64 {
    let ordered = cells(within.rows(), within.rows()).filter(|(i, j)| i != j);
    ordered.map(|(i, j)| f64::from(scores.relation[(i, j)][Label::of(within[(i, j)], within[(j, i)]) as usize])).sum()
}

fn box_count(links: &Grid<bool>, mention: usize) -> usize {
    links.row(mention).iter().filter(|&&linked| linked).count()
}

/// Equation 4.2.
fn grounding_value(scores: &Scores, links: &Grid<bool>) -> f64 {
    let agreement = |cell| f64::from(if links[cell] { scores.affinity[cell] } else { 1.0 - scores.affinity[cell] });
    let counts = (0..links.rows()).map(|mention| scores.count_probability(mention, box_count(links, mention)));
    cells(links.rows(), links.columns()).map(agreement).sum::<f64>() / links.columns() as f64 + counts.sum::<f64>()
}

/// Equations 4.4 and 4.6, where the joint constraints hold.
fn joint_value(scores: &Scores, within: &Grid<bool>, links: &Grid<bool>, visual: Option<&[bool]>) -> Option<f64> {
    let count = within.rows();
    let proper = |(i, j)| {
        !within[(i, j)] || within[(j, i)] || box_count(links, i) < box_count(links, j) || box_count(links, j) == 0
    };
    let alone = |m: usize| {
        box_count(links, m) == 0 && (0..count).all(|other| other == m || !within[(m, other)] && !within[(other, m)])
    };
    let sound = supersets_hold_links(within, links)
        && cells(count, count).all(proper)
        && (0..count).all(|m| visual.is_none_or(|v| v[m] || alone(m)));
    let relations = relation_value(scores, within) / count as f64;
    let grounding = grounding_value(scores, links) / 2.0;
    let agreement = |(&visual, &score): (&bool, &f32)| f64::from(if visual { score } else { 1.0 - score });
    sound.then(|| {
        visual
            .map_or(relations, |visual| 2.0 * relations + visual.iter().zip(&scores.visual).map(agreement).sum::<f64>())
            + grounding
    })
}

#[test]
fn relation_search_and_its_program_match_brute_force() {
    let preorders: Vec<_> = (0..=4).map(every_preorder).collect();
    assert_eq!(preorders[4].len(), 355);
    for seed in 0..300 {
        let gains = gains(seed as usize % 5, &mut Rng::with_seed(seed));
        let optimum = best(preorders[gains.rows()].iter().map(|within| relations::value(&gains, within)));
        let searched = relations::solve(&gains, &mut plenty(), &mut Effort::default());
        let by_ilp = relations::by_ilp(&gains, &mut plenty()).unwrap().0;
        for found in [searched, by_ilp] {
            assert!(is_preorder(&found), "seed {seed}");
            assert_close(relations::value(&gains, &found), optimum, seed);
        }
    }
}

#[test]
fn relation_search_matches_its_program_on_larger_components() {
    for seed in 0..40 {
        let gains = gains(5 + seed as usize % 4, &mut Rng::with_seed(seed));
        let (found, proved) = relation_search::search(&gains, &mut plenty());
        let (by_ilp, optimal) = relations::by_ilp(&gains, &mut plenty()).unwrap();
        assert!(proved && optimal && is_preorder(&greedy::preorder(&gains)), "seed {seed}");
        assert_close(relations::value(&gains, &found.unwrap()), relations::value(&gains, &by_ilp), seed);
    }
}

#[test]
fn the_fast_relation_scheme_matches_the_printed_program() {
    for (seed, solver) in cells(40, SOLVERS.len()).map(|(seed, solver)| (seed as u64, SOLVERS[solver])) {
        let scores = scores(2 + seed as usize % 5, 1, &mut Rng::with_seed(seed));
        let [fast, printed] =
            [Scheme::Relation, Scheme::RelationPrinted].map(|scheme| within(&run(scheme, solver, false, &scores)));
        assert!(is_preorder(&printed), "seed {seed}");
        assert_close(relation_value(&scores, &fast), relation_value(&scores, &printed), seed);
    }
}

fn grounding(entities: usize, regions: usize, random: &mut Rng) -> Grounding {
    let mut below = Grid::from_fn(entities, entities, |a, b| a < b && random.f32() < 0.3);
    below.close_transitively();
    let mut sharing_penalty = Grid::filled(entities, entities, 0.0);
    for (a, b) in pairs(entities).filter(|&pair| !below[pair]) {
        sharing_penalty[(a, b)] = random.f64();
        sharing_penalty[(b, a)] = sharing_penalty[(a, b)];
    }
    // Concave gains by count take the search's tight bound, and others its slack.
    let concave = random.bool();
    let peaks = Grid::from_fn(entities, 1, |_, _| 3.0 * random.f64());
    Grounding {
        gains: Grid::from_fn(entities, regions, |_, _| 2.0 * random.f64() - 1.0),
        count_gains: Grid::from_fn(entities, regions + 1, |entity, count| {
            if concave { -0.3 * (count as f64 - peaks[(entity, 0)]).abs() } else { random.f64() }
        }),
        box_minimum: random.bool(),
        below,
        sharing_penalty,
    }
}

#[test]
fn grounding_search_matches_its_program_and_brute_force() {
    for seed in 0..1500 {
        let random = &mut Rng::with_seed(seed);
        let problem = grounding(random.usize(1..=5), random.usize(0..=5), random);
        let feasible =
            |links: &Grid<bool>| supersets_hold_links(&problem.below, links) && (!problem.box_minimum || covers(links));
        let mut effort = Effort::default();
        let searched = problem.solve(&mut plenty(), &mut effort);
        let (by_ilp, optimal) = problem.by_ilp(&mut plenty()).unwrap();
        assert!(
            feasible(&searched) && feasible(&by_ilp) && optimal && effort.direct + effort.searched == 1,
            "seed {seed}"
        );
        assert_close(problem.value(&searched), problem.value(&by_ilp), seed);
        if problem.entities() * problem.regions() <= 12 {
            let optimum = best(
                every_grid(problem.entities(), problem.regions()).filter(feasible).map(|links| problem.value(&links)),
            );
            assert_close(problem.value(&searched), optimum, seed);
        }
    }
}

/// With the shipped scheme's gains by count: a bonus for the first box, and the same loss for every box.
fn shipped_grounding(entities: usize, regions: usize, random: &mut Rng) -> Grounding {
    let mut problem = grounding(entities, regions, random);
    for entity in 0..entities {
        let bonus = 2.0 * random.f64();
        let loss = random.f64();
        for (count, gain) in problem.count_gains.row_mut(entity).iter_mut().enumerate() {
            *gain = if count == 0 { 0.0 } else { bonus - loss * count as f64 };
        }
    }
    // Equal boxes make ties, at which prices stall.
    if regions > 1 && random.bool() {
        (0..entities).for_each(|entity| problem.gains[(entity, 1)] = problem.gains[(entity, 0)]);
    }
    problem
}

#[test]
fn the_search_by_region_matches_the_general_search_and_the_program() {
    let mut branched = 0;
    for seed in 0..3000 {
        let random = &mut Rng::with_seed(seed);
        let problem = shipped_grounding(random.usize(1..=7), random.usize(0..=6), random);
        let found = region_search::search(&problem, &mut plenty()).unwrap();
        assert!(found.proved && supersets_hold_links(&problem.below, &found.links), "seed {seed}");
        assert!(!problem.box_minimum || covers(&found.links), "seed {seed}");
        let general = grounding_search::search(&problem, &mut plenty());
        assert_close(problem.value(&found.links), problem.value(&general.links), seed);
        if seed % 10 == 0 {
            assert_close(problem.value(&found.links), problem.value(&problem.by_ilp(&mut plenty()).unwrap().0), seed);
        }
        branched += usize::from(found.branched);
    }
    assert!(branched > 100, "only {branched} problems needed a branch");
}

#[test]
fn the_fast_grounding_scheme_matches_the_printed_program_and_brute_force() {
    for (seed, solver) in cells(60, SOLVERS.len()).map(|(seed, solver)| (seed as u64, SOLVERS[solver])) {
        let scores = scores(3, 3, &mut Rng::with_seed(seed));
        let box_minimum = seed % 2 == 0;
        let optimum = best(
            every_grid(3, 3)
                .filter(|links| !box_minimum || covers(links))
                .map(|links| grounding_value(&scores, &links)),
        );
        for scheme in [Scheme::Grounding, Scheme::GroundingPrinted] {
            assert_close(grounding_value(&scores, &run(scheme, solver, box_minimum, &scores).links), optimum, seed);
        }
    }
}

#[test]
fn the_joint_and_sequential_programs_match_brute_force() {
    let graphs: Vec<_> = every_preorder(3)
        .into_iter()
        .flat_map(|within| every_grid(3, 2).map(move |links| (within.clone(), links)))
        .collect();
    for (seed, solver) in cells(20, SOLVERS.len()).map(|(seed, solver)| (seed as u64, SOLVERS[solver])) {
        let scores = scores(3, 2, &mut Rng::with_seed(seed));
        let box_minimum = seed % 2 == 0;
        let run = |scheme| run(scheme, solver, box_minimum, &scores);
        let relations_first = within(&run(Scheme::Relation));
        let links_first = run(Scheme::Grounding).links;
        for scheme in
            [Scheme::Joint, Scheme::JointWithVisual, Scheme::RelationThenGrounding, Scheme::GroundingThenRelation]
        {
            let with_visual = scheme == Scheme::JointWithVisual;
            let allowed = graphs.iter().filter(|(within, links)| match scheme {
                _ if box_minimum && !covers(links) => false,
                Scheme::RelationThenGrounding => *within == relations_first,
                Scheme::GroundingThenRelation => *links == links_first,
                _ => true,
            });
            let scores = &scores;
            let values = allowed.flat_map(|(within, links)| {
                every_grid(1, 3)
                    .filter_map(move |visual| joint_value(scores, within, links, with_visual.then_some(visual.row(0))))
            });
            let found = run(scheme);
            let value = joint_value(scores, &within(&found), &found.links, with_visual.then_some(&found.visual));
            assert_close(value.expect("the answer keeps the constraints"), best(values), seed);
        }
    }
}

#[test]
fn consistent_schemes_stay_consistent_on_any_budget() {
    use Scheme::*;
    let mut unproved = 0;
    for seed in 0..60 {
        let random = &mut Rng::with_seed(seed);
        let scores = scores(random.usize(0..14), random.usize(0..8), random);
        for scheme in [
            Shipped,
            Joint,
            JointWithVisual,
            RelationThenGrounding,
            GroundingThenRelation,
            RelationThenGroundingStar,
            GreedyChains,
        ] {
            let settings = Inference {
                scheme,
                box_minimum: seed % 2 == 0,
                budget: 10u64.pow(random.u32(0..7)),
                ..Inference::default()
            };
            let decisions = decide(&scores, Givens::default(), &settings);
            let within = within(&decisions);
            let links = &decisions.links;
            assert!(is_preorder(&within) && supersets_hold_links(&within, links), "seed {seed}, {scheme:?}");
            assert!(
                covers(links) || !settings.box_minimum || !decisions.visual.contains(&true),
                "seed {seed}, {scheme:?}"
            );
            assert!(
                (0..scores.mentions()).all(|m| decisions.visual[m] || box_count(links, m) == 0),
                "seed {seed}, {scheme:?}"
            );
            unproved += decisions.effort.unproved;
        }
    }
    assert!(unproved > 100, "the budgets were meant to run out");
}

fn keeps(fact: Fact, within: &Grid<bool>, links: &Grid<bool>) -> bool {
    match fact {
        Fact::Within(i, j, holds) => within[(i, j)] == holds,
        Fact::Distinct(i, j) => !(within[(i, j)] && within[(j, i)]),
        Fact::Linked(mention, region, linked) => links[(mention, region)] == linked,
        Fact::Visual(..) => true,
    }
}

#[test]
fn a_fact_is_refused_only_if_nothing_could_keep_it_and_every_other_is_kept() {
    let answers: Vec<_> = (every_preorder(4).into_iter())
        .flat_map(|within| every_grid(4, 2).map(move |links| (within.clone(), links)))
        .filter(|(within, links)| supersets_hold_links(within, links))
        .collect();
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let mut constraints = Constraints::new(4, 2);
        let mut possible: Vec<_> = answers.iter().collect();
        let mut facts = Vec::new();
        for _ in 0..random.usize(1..10) {
            let i = random.usize(..4);
            let step = random.usize(1..4);
            let region = random.usize(..2);
            let holds = random.bool();
            let j = (i + step) % 4;
            let fact = [
                Fact::Within(i, j, holds),
                Fact::Within(i, j, true),
                Fact::Distinct(i, j),
                Fact::Linked(i, region, holds),
            ][random.usize(..4)];
            let keeping: Vec<_> =
                possible.iter().copied().filter(|(within, links)| keeps(fact, within, links)).collect();
            assert_eq!(constraints.add(fact), !keeping.is_empty(), "seed {seed}: {fact:?} after {facts:?}");
            if !keeping.is_empty() {
                possible = keeping;
                facts.push(fact);
            }
        }
        let scores = Scores { visual: vec![1.0; 4], ..scores(4, 2, &mut random) };
        for budget in [0, plenty().0] {
            let settings = Inference {
                budget,
                box_minimum: seed % 2 == 0,
                coreference_weight: 1.0,
                subset_weight: 1.0,
                ..Inference::default()
            };
            let decisions = decide(&scores, Givens { constraints: Some(&constraints), ..Givens::default() }, &settings);
            assert!(possible.contains(&&(within(&decisions), decisions.links.clone())), "seed {seed}: {facts:?}");
            if budget > 0 {
                assert_eq!(decisions.effort.unproved, 0, "seed {seed}");
                assert_close(
                    relation_value(&scores, &within(&decisions)),
                    best(possible.iter().map(|(within, _)| relation_value(&scores, within))),
                    seed,
                );
            }
        }
    }
}

#[test]
fn an_answer_that_breaks_a_fact_loses_only_what_the_fact_forbids() {
    let answer = |chain_of: [usize; 6], box_of: [usize; 6]| Decisions {
        visual: vec![true; 6],
        labels: Grid::from_fn(6, 6, |i, j| Label::of(chain_of[i] == chain_of[j], chain_of[i] == chain_of[j])),
        links: Grid::from_fn(6, 3, |mention, region| box_of[mention] == region),
        effort: Effort::default(),
    };
    let mut constraints = Constraints::new(6, 3);
    let facts =
        [Fact::Within(0, 2, false), Fact::Within(2, 0, false), Fact::Linked(2, 0, false), Fact::Linked(2, 2, true)];
    assert!(facts.iter().all(|&fact| constraints.add(fact)));
    let mended = constraints.mend(answer([0, 0, 0, 1, 1, 2], [0, 0, 0, 1, 1, 9]));
    let expected = answer([0, 0, 3, 1, 1, 2], [0, 0, 2, 1, 1, 9]);
    assert!(mended.labels == expected.labels && mended.links == expected.links, "{mended:?}");
}

#[test]
fn a_quick_answer_is_the_answer_on_the_whole_budget() {
    let settings = Inference { budget: 2_000_000, ..Inference::default() };
    let mut quick = 0;
    for seed in 0..120 {
        let scores = scores(3 + seed as usize % 14, 5, &mut Rng::with_seed(seed));
        let Some(found) = super::decide_quickly(&scores, Givens::default(), &settings) else { continue };
        let whole = decide(&scores, Givens::default(), &settings);
        assert!(
            found.labels == whole.labels && found.links == whole.links && found.effort == whole.effort,
            "seed {seed}"
        );
        quick += 1;
    }
    assert!((30..120).contains(&quick), "{quick} scenes were quick, and some were meant to be hard");
}

#[test]
fn stages_recover_a_planted_order_from_nearby_pairs() {
    // Mention m is of entity m % 7, and entities 0 and 1 are subsets of 2, which is one of 3.
    let planted = |i: usize, j: usize| i % 7 == j % 7 || matches!((i % 7, j % 7), (0 | 1, 2 | 3) | (2, 3));
    for seed in 0..10 {
        let mut random = Rng::with_seed(seed);
        let noise = gains(100, &mut random);
        let gain = |i: usize, j: usize| {
            let mut own = noise[(i, j)];
            own[Label::of(planted(i, j), planted(j, i)) as usize] += 1.0;
            if i.abs_diff(j) < 24 { own } else { [0.0; 4] }
        };
        let all: Vec<usize> = (0..100).collect();
        let found = staged::solve(100, &[], &all, gain, &mut plenty(), &mut Effort::default());
        assert!(found == Grid::from_fn(100, 100, planted), "seed {seed}");
    }
}

#[test]
fn a_long_scene_is_consistent_and_keeps_its_facts_on_any_budget() {
    for (seed, budget) in (0..8).zip([0, 10_000, 1_000_000].into_iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let mut scores = Scores { visual: vec![1.0; 80], ..scores(80, 3, &mut random) };
        scores.relation.cells_mut().iter_mut().for_each(|labels| labels[0] += 0.6);
        let mut constraints = Constraints::new(80, 3);
        let facts =
            [Fact::Within(2, 75, true), Fact::Within(75, 2, true), Fact::Distinct(40, 75), Fact::Linked(40, 1, true)];
        assert!(facts.iter().all(|&fact| constraints.add(fact)));
        let settings = Inference { budget, ..Inference::default() };
        for constraints in [None, Some(&constraints)] {
            let decisions = decide(&scores, Givens { constraints, ..Givens::default() }, &settings);
            let within = within(&decisions);
            assert!(is_preorder(&within) && supersets_hold_links(&within, &decisions.links), "seed {seed}");
            assert!(constraints.is_none() || facts.iter().all(|&fact| keeps(fact, &within, &decisions.links)));
        }
    }
}

#[test]
fn grounding_in_independent_parts_has_the_same_optimum() {
    for seed in 0..30 {
        let mut random = Rng::with_seed(seed);
        let mut below = Grid::from_fn(24, 24, |part, whole| part < whole && random.f32() < 0.03);
        below.close_transitively();
        let bonuses: Vec<f64> = (0..24).map(|_| 0.2 * random.f64()).collect();
        let problem = Grounding {
            gains: Grid::from_fn(24, 6, |_, _| random.f64().powi(8) - 0.47),
            count_gains: Grid::from_fn(24, 7, |entity, count| if count > 0 { bonuses[entity] } else { 0.0 }),
            sharing_penalty: Grid::from_fn(24, 24, |a, b| f64::from(a != b && !below[(a, b)] && !below[(b, a)])),
            below,
            box_minimum: false,
        };
        let in_parts = problem.solve(&mut plenty(), &mut Effort::default());
        let whole = problem.solve_whole(&mut plenty(), &mut Effort::default());
        assert!(supersets_hold_links(&problem.below, &in_parts) && in_parts.cells().contains(&true), "seed {seed}");
        assert_close(problem.value(&in_parts), problem.value(&whole), seed);
    }
}
