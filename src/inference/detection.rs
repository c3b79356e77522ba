//! Grounding among proposed boxes, of which most are wrong and many are near copies.
//!
//! Each entity takes its best distinct boxes, as many as it counts things. The surest entity chooses first.

use super::assemble::voted_count;
use super::{Label, Scores};
use crate::features::Features;
use crate::grid::{Grid, argmax, cells};

/// What is left of a box's score once an unrelated entity of the same type has taken it.
const TAKEN: f32 = 0.4;

/// By entity and proposal. `gains` are the entities' mean affinities; one past 1 is a link that must be.
pub(super) fn choose(
    chains: &[Vec<usize>],
    labels: &Grid<Label>,
    gains: &Grid<f32>,
    Features { document, layout, .. }: &Features,
    scores: &Scores,
    threshold: f32,
) -> Grid<bool> {
    let label = |a: usize, b: usize| labels[(chains[a][0], chains[b][0])];
    let kind = |entity: usize| argmax(&scores.types[chains[entity][0]]);
    let copies = |a: usize, b: usize| a == b || layout.overlaps[(a, b)] > 0.4 || layout.contact(a, b) > 0.9;
    let best = |entity: usize| gains.row(entity).iter().copied().fold(0.0, f32::max);
    let subsets = |entity: usize| (0..chains.len()).filter(|&other| label(other, entity) == Label::Subset).count();
    let mut order: Vec<usize> = (0..chains.len()).collect();
    order.sort_by(|&a, &b| subsets(a).cmp(&subsets(b)).then(best(b).total_cmp(&best(a))));

    let mut taken = vec![Vec::new(); chains.len()];
    for entity in order {
        let of_others = |wanted: &dyn Fn(usize) -> bool| -> Vec<usize> {
            (0..chains.len()).filter(|&other| wanted(other)).flat_map(|other| taken[other].clone()).collect()
        };
        let mut own = of_others(&|other| label(other, entity) == Label::Subset);
        let rivals = of_others(&|other| label(other, entity) == Label::Null && kind(other) == kind(entity));
        own.extend((0..layout.len()).filter(|&region| gains[(entity, region)] > 1.0));
        own.sort_unstable();
        own.dedup();
        let score = |region: usize| {
            let contested = rivals.iter().any(|&other| other == region || layout.overlaps[(region, other)] > 0.7);
            gains[(entity, region)] * if contested { TAKEN } else { 1.0 }
        };
        // A box that a superset may not have is closed to its subsets too.
        let open = |&region: &usize| {
            (0..chains.len()).all(|other| !label(entity, other).is_within() || gains[(other, region)] >= 0.0)
        };
        let mut ranked: Vec<usize> =
            (0..layout.len()).filter(open).filter(|&region| score(region) >= threshold).collect();
        ranked.sort_by(|&a, &b| score(b).total_cmp(&score(a)));
        let count = voted_count(&chains[entity], document, scores, 0);
        for region in ranked {
            if own.len() < count && !own.iter().any(|&other| copies(region, other)) {
                own.push(region);
            }
        }
        taken[entity] = own;
    }
    let mut links = Grid::filled(chains.len(), layout.len(), false);
    cells(chains.len(), layout.len())
        .for_each(|(entity, region)| links[(entity, region)] = taken[entity].contains(&region));
    links
}
