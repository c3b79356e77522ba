//! `part_of` and `wears`: what owners say about boxes, and what boxes say about owners.

use super::Scores;
use crate::features::{Layout, TOUCHING, WORN};
use crate::scene::{Entity, LexicalType, RegionIndex, Relation, RelationKind};

/// Below this confidence a relation is left out.
const SURE_ENOUGH: f32 = 0.82;

/// Moves a part's affinity to boxes inside its owner's, and the owner's to boxes around the part's.
pub(crate) fn favour_containment(scores: &mut Scores, owners: &[Option<usize>], layout: &Layout, weight: f32) {
    if weight == 0.0 || owners.iter().all(Option::is_none) {
        return;
    }
    let before = scores.affinity.clone();
    for (part, owner) in owners.iter().enumerate().filter_map(|(part, owner)| Some((part, (*owner)?))) {
        for (own, other) in [(part, owner), (owner, part)] {
            let nested = |region: usize, theirs: usize| {
                layout.inside[if own == part { (region, theirs) } else { (theirs, region) }] > WORN
            };
            let support = |region: usize| {
                let agreeing = (0..layout.len()).filter(|&theirs| nested(region, theirs));
                agreeing.map(|theirs| before[(other, theirs)]).sum::<f32>().min(1.0) + 0.1
            };
            let supports: Vec<f32> = (0..layout.len()).map(support).collect();
            let beliefs = before.row(own);
            let usual = (beliefs.iter().zip(&supports).map(|(belief, support)| belief * support).sum::<f32>() + 1e-7)
                / (beliefs.iter().sum::<f32>() + 1e-6);
            for (belief, support) in scores.affinity.row_mut(own).iter_mut().zip(supports) {
                let raised = *belief * (support / usual).powf(weight);
                *belief = raised / (raised + 1.0 - *belief);
            }
        }
    }
}

/// The mentions' owners as relations between their entities.
pub(super) fn relations(
    entities: &[Entity],
    entity_of: impl Fn(usize) -> Option<usize>,
    owners: &[Option<usize>],
    scores: &Scores,
    layout: &Layout,
) -> Vec<Relation> {
    use LexicalType::{Animals, Bodyparts, Clothing, Colors, People};
    // A part's entity, its owner's, and how sure the types of the two mentions are.
    let votes = owners.iter().enumerate().filter_map(|(part, owner)| {
        let either = |mention: usize, kinds: &[LexicalType]| {
            kinds.iter().map(|&kind| scores.types[mention][kind as usize]).sum::<f32>()
        };
        let sureness = either(part, &[Bodyparts, Clothing, Colors]) * either((*owner)?, &[People, Animals]);
        Some((entity_of(part)?, entity_of((*owner)?)?, sureness))
    });
    let votes: Vec<(usize, usize, f32)> = votes.collect();
    let mut pairs: Vec<(usize, usize)> = votes.iter().map(|&(part, owner, _)| (part, owner)).collect();
    pairs.sort_unstable();
    pairs.dedup();
    let relation = |(part, owner): (usize, usize)| {
        let own = || votes.iter().filter(|vote| (vote.0, vote.1) == (part, owner)).map(|vote| vote.2);
        let boxes = |entity: usize| {
            entities[entity]
                .links
                .iter()
                .filter_map(|link| layout.sources.binary_search(&RegionIndex(link.region_index)).ok())
        };
        let touching = boxes(part).any(|a| boxes(owner).any(|b| a == b || layout.inside[(a, b)] > TOUCHING));
        let apart = !touching && boxes(part).next().is_some() && boxes(owner).next().is_some();
        let outvoted = pairs.iter().any(|&(same, rival)| {
            same == part && votes.iter().filter(|vote| (vote.0, vote.1) == (part, rival)).count() > own().count()
        });
        let (kind, source, target) = match (entities[part].lexical_type, entities[owner].lexical_type) {
            _ if outvoted => return None,
            (Bodyparts, People | Animals) => (RelationKind::PartOf, part, owner),
            (Clothing | Colors, People | Animals) => (RelationKind::Wears, owner, part),
            _ => return None,
        };
        let confidence =
            (own().fold(0.0, f32::max) * entities[owner].confidence).sqrt() * if apart { 0.85 } else { 1.0 };
        (confidence >= SURE_ENOUGH).then_some(Relation {
            kind,
            source,
            target,
            confidence: super::assemble::rounded(confidence),
        })
    };
    pairs.iter().copied().filter_map(relation).collect()
}
