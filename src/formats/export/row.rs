//! A row after the export's filters.

use std::collections::BTreeSet;

use crate::scene::{Annotation, Caption, Entity, Gold, LexicalType, Link, Mention, Rect, Reviewed, Scene, Span};

#[derive(Default)]
pub(crate) struct Filters {
    pub min_confidence: f32,
    /// A caption goes if one of its mentions has less.
    pub min_support: Option<f32>,
    pub skip_pronouns: bool,
    pub skip_crowd: bool,
    pub skip_unsure_captions: bool,
    pub accepted: bool,
}

pub(super) struct Exported {
    pub scene: Scene,
    pub annotation: Annotation,
    /// How many captions have a link that is not sure enough, whether or not they were left out.
    pub unsure_captions: usize,
    /// How many were left out for want of support.
    pub unsupported_captions: usize,
    /// Each caption's, mention's and entity's index before any was left out.
    pub caption_keys: Vec<usize>,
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
        let (mut scene, mut annotation) = row.into_annotated();
        let unsure = self.unsure_captions(&scene, &annotation);
        let is_unsupported = |&caption: &usize| {
            self.min_support
                .is_some_and(|least| annotation.weakest_mention(caption).is_some_and(|(_, own)| own < least))
        };
        let unsupported: BTreeSet<usize> = (0..scene.captions.len()).filter(is_unsupported).collect();
        let Annotation { mentions, entities, relations, facts, .. } = &mut annotation;

        let caption_keys: Vec<usize>;
        let is_wanted = |(index, _): &(usize, Caption)| {
            !(self.skip_unsure_captions && unsure.contains(index) || unsupported.contains(index))
        };
        (caption_keys, scene.captions) = scene.captions.drain(..).enumerate().filter(is_wanted).unzip();
        let moved_caption = |caption: usize| caption_keys.binary_search(&caption).ok();
        let moved_span = |span: Span| Some(Span { caption_index: moved_caption(span.caption_index)?, ..span });
        scene.mentions = scene.mentions.map(|given| given.into_iter().filter_map(moved_span).collect());

        let mention_keys;
        let kept = mentions.drain(..).enumerate().filter(|(_, mention)| self.keeps_mention(mention));
        (mention_keys, *mentions) = kept
            .filter_map(|(key, mention)| {
                Some((key, Mention { caption_index: moved_caption(mention.caption_index)?, ..mention }))
            })
            .unzip();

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
        facts.retain_mut(|fact| {
            let is_tied_to_captions = !fact.caption_indices.is_empty();
            fact.caption_indices = fact.caption_indices.iter().copied().filter_map(moved_caption).collect();
            fact.subject_index = fact.subject_index.and_then(moved);
            fact.object_index = fact.object_index.and_then(moved);
            !is_tied_to_captions || !fact.caption_indices.is_empty()
        });
        for entity in entities {
            entity.links.retain(|link| self.is_sure(link) && !self.is_skipped_crowd(link, &scene));
            entity.categories = scene.categories(&entity.links);
        }
        let further_types = entity_keys.iter().map(|&key| further_types[key].clone()).collect();
        Some(Exported {
            scene,
            annotation,
            unsure_captions: unsure.len(),
            unsupported_captions: unsupported.len(),
            caption_keys,
            mention_keys,
            entity_keys,
            further_types,
        })
    }

    /// The captions that `min_confidence` takes a box from.
    fn unsure_captions(&self, scene: &Scene, annotation: &Annotation) -> BTreeSet<usize> {
        let loses_a_box = |mention: &&Mention| {
            let mut links = mention.entity_index.iter().flat_map(|&entity| &annotation.entities[entity].links);
            self.keeps_mention(mention) && links.any(|link| !self.is_sure(link) && !self.is_skipped_crowd(link, scene))
        };
        annotation.mentions.iter().filter(loses_a_box).map(|mention| mention.caption_index).collect()
    }

    fn keeps_mention(&self, mention: &Mention) -> bool {
        !(self.skip_pronouns && mention.pronoun)
    }

    fn is_sure(&self, link: &Link) -> bool {
        link.link_confidence >= self.min_confidence
    }

    fn is_skipped_crowd(&self, link: &Link, scene: &Scene) -> bool {
        self.skip_crowd && scene.regions[link.region_index].crowd
    }
}

impl Exported {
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
