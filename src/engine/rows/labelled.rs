//! A labelled or stored row, read back as a scene and its annotation.

use crate::scene::{
    Annotation, Entity, Gold, GoldEntity, Link, Mention, RegionIndex, Relation, RelationKind, Scene, Solved, Span,
    Words,
};

impl Gold {
    /// Whether it has a mention that should have a support, and none that has.
    pub fn lacks_support(&self) -> bool {
        let is_pronoun =
            |mention: usize| matches!(self.stored.words.get(mention), Some(Some(Words { pronoun: true, .. })));
        self.stored.supports.iter().all(Option::is_none)
            && (0..self.entity_of.len()).any(|mention| self.entity_of[mention].is_some() && !is_pronoun(mention))
    }

    /// A checked row as `annotate` would have made it: its input, and its annotation. Gold labels are
    /// certain, and a mention's head is then its last word.
    pub fn into_annotated(mut self) -> (Scene, Annotation) {
        let spans = self.scene.mentions.take().unwrap_or_default();
        let mut words = self.stored.words.into_iter();
        let mention = |(index, &span): (usize, &Span)| {
            let phrase = self.scene.phrase(span).to_owned();
            let Words { head, lemma, pronoun } = words.next().flatten().unwrap_or_else(|| {
                let head = phrase.split_whitespace().next_back().unwrap_or_default();
                let pronoun = self.unlabelled[index] || crate::text::is_pronoun(&phrase);
                Words { head: head.into(), lemma: head.to_lowercase(), pronoun }
            });
            let Span { caption_index, char_start, char_end } = span;
            Mention {
                caption_index,
                char_start,
                char_end,
                phrase,
                entity_index: self.entity_of[index],
                head,
                lemma,
                pronoun,
                support: self.stored.supports.get(index).copied().flatten(),
            }
        };
        let mentions: Vec<Mention> = spans.iter().enumerate().map(mention).collect();
        let entity = |(index, entity): (usize, GoldEntity)| {
            let links: Vec<Link> = (entity.links.into_iter())
                .map(|(RegionIndex(region_index), confidence)| Link {
                    region_index,
                    region_id: self.scene.regions[region_index].region_id.clone(),
                    link_confidence: confidence.unwrap_or(1.0),
                })
                .collect();
            let first = || {
                mentions
                    .iter()
                    .filter(|mention| mention.entity_index == Some(index))
                    .min_by_key(|mention| mention.pronoun)
            };
            Entity {
                lexical_type: entity.lexical_type.unwrap_or_default(),
                label: entity.label.or_else(|| Some(first()?.lemma.clone())).unwrap_or_default(),
                cardinality: entity.cardinality.unwrap_or(links.len().max(1)),
                categories: self.scene.categories(&links),
                confidence: entity.confidence.unwrap_or(1.0),
                expected_category: entity.expected_category,
                links,
            }
        };
        let entities = self.entities.into_iter().enumerate().map(entity).collect();
        self.subsets.iter().for_each(|&(a, b)| _ = self.relations.entry((RelationKind::Subset, a, b)).or_default());
        let relations = self.relations.into_iter().map(|((kind, source, target), confidence)| Relation {
            kind,
            source,
            target,
            confidence: confidence.unwrap_or(1.0),
        });
        let solved = self.stored.solved.unwrap_or(Solved::Optimal);
        let reviewed = self.stored.reviewed;
        let facts = self.facts.unwrap_or_default();
        let annotation = Annotation { mentions, entities, relations: relations.collect(), facts, solved, reviewed };
        (Scene { mentions: self.stored.given_mentions, ..self.scene }, annotation)
    }
}
