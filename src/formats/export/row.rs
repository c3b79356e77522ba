//! A row after the export's filters.

use crate::scene::{Annotation, Entity, Gold, LexicalType, Link, Mention, Rect, Reviewed, Scene};

pub(crate) struct Filters {
    pub min_confidence: f32,
    pub skip_pronouns: bool,
    pub skip_crowd: bool,
    pub accepted: bool,
}

pub(super) struct Exported {
    pub scene: Scene,
    pub annotation: Annotation,
    /// Each mention's and entity's index before any was left out.
    pub mention_keys: Vec<usize>,
    pub entity_keys: Vec<usize>,
    /// Per entity.
    pub further_types: Vec<Vec<LexicalType>>,
}

impl Filters {
    pub(super) fn apply(&self, row: Gold) -> Option<Exported> {
        if self.accepted && row.stored.reviewed != Some(Reviewed::Accepted) {
            return None;
        }
        let further_types: Vec<_> = row.entities.iter().map(|entity| entity.further_types.clone()).collect();
        let (scene, mut annotation) = row.into_annotated();
        let Annotation { mentions, entities, relations, .. } = &mut annotation;
        let mention_keys;
        (mention_keys, *mentions) =
            mentions.drain(..).enumerate().filter(|(_, m)| !(self.skip_pronouns && m.pronoun)).unzip();
        let entity_keys: Vec<usize>;
        let is_mentioned =
            |&(index, _): &(usize, Entity)| mentions.iter().any(|mention| mention.entity_index == Some(index));
        (entity_keys, *entities) = entities.drain(..).enumerate().filter(is_mentioned).unzip();
        let moved = |entity: usize| entity_keys.binary_search(&entity).ok();
        mentions.iter_mut().for_each(|mention| mention.entity_index = mention.entity_index.and_then(moved));
        relations.retain_mut(|relation| {
            moved(relation.source)
                .zip(moved(relation.target))
                .map(|ends| (relation.source, relation.target) = ends)
                .is_some()
        });
        for entity in entities {
            let unwanted = |link: &Link| {
                link.link_confidence < self.min_confidence || self.skip_crowd && scene.regions[link.region_index].crowd
            };
            entity.links.retain(|link| !unwanted(link));
            entity.categories = scene.categories(&entity.links);
        }
        let further_types = entity_keys.iter().map(|&key| further_types[key].clone()).collect();
        Some(Exported { scene, annotation, mention_keys, entity_keys, further_types })
    }
}

impl Exported {
    pub fn size(&self) -> Option<[u32; 2]> {
        Some([self.scene.image_width?, self.scene.image_height?]).filter(|sides| !sides.contains(&0))
    }

    pub fn file_name(&self) -> String {
        self.scene.file_name.clone().unwrap_or_else(|| format!("{}.jpg", self.scene.image_id))
    }

    /// One caption's mentions, in reading order.
    pub fn mentions(&self, caption: usize) -> Vec<&Mention> {
        let mut mentions: Vec<_> =
            self.annotation.mentions.iter().filter(|mention| mention.caption_index == caption).collect();
        mentions.sort_by_key(|mention| mention.char_start);
        mentions
    }

    /// A mention's links, each with its box cut to the picture.
    pub fn boxes(&self, mention: &Mention) -> Vec<(&Link, Rect)> {
        let links = mention.entity_index.into_iter().flat_map(|entity| &self.annotation.entities[entity].links);
        links
            .filter_map(|link| Some((link, self.scene.visible_rect(&self.scene.regions[link.region_index])?)))
            .collect()
    }
}

/// Without the noise that adding a width to an edge leaves in the last digits.
pub(super) fn tidy(number: f64) -> f64 {
    (number * 1e6).round() / 1e6
}

pub(super) fn corners(rect: &Rect) -> [f64; 4] {
    [rect.left, rect.top, rect.right, rect.bottom].map(tidy)
}
