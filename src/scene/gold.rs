use std::collections::{BTreeMap, BTreeSet};

use super::{
    Annotation, Entity, LexicalType, Limits, Link, Mention, Relation, RelationKind, Reviewed, Scene, Solved, Span,
};
use crate::error::{Error, Result};
use crate::grid::{Grid, cells};

/// A labelled scene: gold data, or an annotated row read back to be scored.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Gold {
    /// Its `mentions` are always given.
    pub scene: Scene,
    /// Per mention; `None` is nonvisual.
    pub entity_of: Vec<Option<usize>>,
    /// Per mention: neither trained on nor scored.
    pub unlabelled: Vec<bool>,
    pub entities: Vec<GoldEntity>,
    /// `(subset, superset)`, as entity indices.
    pub subsets: BTreeSet<(usize, usize)>,
    /// The relations that the row lists, of every kind, with their confidences.
    pub relations: BTreeMap<(RelationKind, usize, usize), Option<f32>>,
    /// From here on, only an annotated row has them. `words` are per mention.
    pub words: Vec<Option<Words>>,
    pub solved: Option<Solved>,
    pub reviewed: Option<Reviewed>,
    pub given_mentions: Option<Vec<Span>>,
    /// In a file of changes: the image is to go.
    pub deleted: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Words {
    pub head: String,
    pub lemma: String,
    pub pronoun: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct GoldEntity {
    pub lexical_type: Option<LexicalType>,
    /// Each linked region's index, with the link's confidence where the table has one.
    pub links: BTreeMap<usize, Option<f32>>,
    pub cardinality: Option<usize>,
    pub label: Option<String>,
    pub confidence: Option<f32>,
    /// Flickr30k gives some chains several types, and its subsets depend on all of them.
    pub further_types: Vec<LexicalType>,
}

impl Gold {
    pub fn unlabelled(scene: Scene) -> Self {
        Self { scene, ..Self::default() }
    }

    pub fn from_annotation(scene: Scene, annotation: &Annotation) -> Self {
        let Annotation { mentions, entities, relations, .. } = annotation;
        let spans = mentions.iter().map(Mention::span);
        let entities = entities.iter().map(|entity| GoldEntity {
            lexical_type: Some(entity.lexical_type),
            links: entity.links.iter().map(|link| (link.region_index, Some(link.link_confidence))).collect(),
            cardinality: Some(entity.cardinality),
            confidence: Some(entity.confidence),
            ..GoldEntity::default()
        });
        let mut gold = Self {
            scene: Scene { mentions: Some(spans.collect()), ..scene },
            entity_of: mentions.iter().map(|mention| mention.entity_index).collect(),
            unlabelled: vec![false; mentions.len()],
            entities: entities.collect(),
            ..Self::default()
        };
        relations.iter().for_each(|r| gold.add_relation(r.kind, (r.source, r.target), Some(r.confidence)));
        gold
    }

    pub fn add_relation(&mut self, kind: RelationKind, (source, target): (usize, usize), confidence: Option<f32>) {
        self.subsets.extend((kind == RelationKind::Subset).then_some((source, target)));
        self.relations.insert((kind, source, target), confidence);
    }

    /// A checked row as `annotate` would have made it: its input, and its annotation. Gold labels are
    /// certain, and a mention's head is then its last word.
    pub fn into_annotated(mut self) -> (Scene, Annotation) {
        let spans = self.scene.mentions.take().unwrap_or_default();
        let mut words = self.words.into_iter();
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
            }
        };
        let mentions: Vec<Mention> = spans.iter().enumerate().map(mention).collect();
        let entity = |(index, entity): (usize, GoldEntity)| {
            let links: Vec<Link> = (entity.links.into_iter())
                .map(|(region_index, confidence)| Link {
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
        let solved = self.solved.unwrap_or(Solved::Optimal);
        let reviewed = self.reviewed;
        let annotation = Annotation { mentions, entities, relations: relations.collect(), solved, reviewed };
        (Scene { mentions: self.given_mentions, ..self.scene }, annotation)
    }

    pub fn spans(&self) -> &[Span] {
        self.scene.mentions.as_deref().unwrap_or_default()
    }

    pub fn entity(&self, mention: usize) -> Option<&GoldEntity> {
        self.entity_of[mention].map(|entity| &self.entities[entity])
    }

    /// Whether one mention is coreferent with another or a subset of it.
    pub fn is_within(&self, mention: usize, other: usize) -> bool {
        let entities = self.entity_of[mention].zip(self.entity_of[other]);
        entities.is_some_and(|(a, b)| a == b || self.subsets.contains(&(a, b)))
    }

    /// Makes subsets transitive, and gives each superset its subsets' boxes.
    pub fn close_subsets(&mut self) {
        let count = self.entities.len();
        let mut below = Grid::from_fn(count, count, |a, b| self.subsets.contains(&(a, b)));
        below.close_transitively();
        self.subsets = cells(count, count).filter(|&pair| below[pair]).collect();
        for &(subset, superset) in &self.subsets {
            let links = self.entities[subset].links.clone();
            self.entities[superset].links.extend(links);
        }
    }

    /// Checks the scene table's invariants.
    pub fn check(&self, limits: &Limits) -> Result<()> {
        self.scene.check(limits)?;
        let fault = |text: String| Err(Error::Scene(text));
        let mentioned: BTreeSet<usize> = self.entity_of.iter().flatten().copied().collect();
        if !mentioned.into_iter().eq(0..self.entities.len()) {
            return fault("a mention names an entity that does not exist, or an entity has no mention".into());
        }
        let mut linked = self.entities.iter().flat_map(|entity| entity.links.keys());
        if let Some(region) = linked.find(|&&region| region >= self.scene.regions.len()) {
            return fault(format!("a link names region {region}, which does not exist"));
        }
        if self
            .subsets
            .iter()
            .copied()
            .chain(self.relations.keys().map(|&(_, a, b)| (a, b)))
            .any(|(a, b)| a == b || a.max(b) >= self.entities.len())
        {
            return fault("a relation does not join two entities".into());
        }
        for &(a, b) in &self.subsets {
            if !self.entities[a].links.keys().all(|region| self.entities[b].links.contains_key(region)) {
                return fault(format!("entity {b} lacks a region of its subset {a}"));
            }
            if self.subsets.range((b, 0)..(b + 1, 0)).any(|&(_, c)| !self.subsets.contains(&(a, c))) {
                return fault(format!("the subsets above entity {a} are cyclic or not transitive"));
            }
        }
        Ok(())
    }
}
