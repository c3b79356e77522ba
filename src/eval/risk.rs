//! The review queue's order.

use crate::grid::pairs;
use crate::scene::{Annotation, Entity, Mention, Scene};

/// About how many of a scene's links of a mention and a box are wrong or missing.
///
/// Most of it is the model's own doubt. The rest is the heuristics of thesis section 3.2.2.
pub(crate) fn risk(scene: &Scene, Annotation { mentions, entities, .. }: &Annotation) -> f32 {
    let is_linked =
        |region: usize| entities.iter().flat_map(|entity| &entity.links).any(|link| link.region_index == region);
    let spare: Vec<&String> =
        (0..scene.regions.len()).filter(|&r| !is_linked(r)).flat_map(|r| &scene.regions[r].category).collect();
    let doubt = |entity: &Entity| {
        let wrong: f32 = entity.links.iter().map(|link| 1.0 - link.link_confidence).sum();
        let rivals = spare.iter().filter(|category| entity.categories.contains(category)).count().min(4);
        wrong + 0.04 * rivals as f32 * entity.cardinality.min(3) as f32 + 0.1 * (1.0 - entity.confidence)
    };
    let entity = |mention: &Mention| mention.entity_index.map(|index| &entities[index]);
    mentions.iter().filter_map(entity).map(doubt).sum::<f32>() + suspicion(mentions, entities)
}

/// The thesis's signs of a wrong chunk or chain, each as a share of the places where it could occur.
fn suspicion(mentions: &[Mention], entities: &[Entity]) -> f32 {
    let share = |count: usize, all: usize| count as f32 / all.max(1) as f32;
    let odd_chunk = |mention: &&Mention| {
        mention.char_end - mention.char_start > 40 || !mention.pronoun && !mention.head.starts_with(char::is_alphabetic)
    };
    let openers: Vec<usize> = (mentions.chunk_by(|a, b| a.caption_index == b.caption_index))
        .filter_map(|caption| caption[0].entity_index)
        .collect();
    let kind = |at: usize| (entities[openers[at]].lexical_type, entities[openers[at]].cardinality > 1);
    let unjoined = pairs(openers.len()).filter(|&(a, b)| openers[a] != openers[b] && kind(a) == kind(b));
    let mixed = entities.iter().filter(|entity| entity.categories.len() > 1 && entity.cardinality == 1);
    share(mentions.iter().filter(odd_chunk).count(), mentions.len())
        + share(unjoined.count(), pairs(openers.len()).count())
        + share(mixed.count(), entities.len())
}
