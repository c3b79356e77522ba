use std::collections::BTreeSet;

use super::{Annotation, LexicalType, Limits, RelationKind, Scene, Span};
use crate::error::{Error, Result};
use crate::grid::{Grid, cells};

/// A labelled scene: gold data, or an annotated row read back to be scored.
#[derive(Debug, Clone, PartialEq)]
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
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct GoldEntity {
    pub lexical_type: Option<LexicalType>,
    /// Each linked region's index, with the link's confidence where the table has one.
    pub links: std::collections::BTreeMap<usize, Option<f32>>,
    pub cardinality: Option<usize>,
}

impl Gold {
    pub fn unlabelled(scene: Scene) -> Self {
        Self { scene, entity_of: Vec::new(), unlabelled: Vec::new(), entities: Vec::new(), subsets: BTreeSet::new() }
    }

    pub fn from_annotation(scene: Scene, annotation: &Annotation) -> Self {
        let Annotation { mentions, entities, relations, .. } = annotation;
        let spans = mentions.iter().map(|m| Span {
            caption_index: m.caption_index,
            char_start: m.char_start,
            char_end: m.char_end,
        });
        let entities = entities.iter().map(|entity| GoldEntity {
            lexical_type: Some(entity.lexical_type),
            links: entity.links.iter().map(|link| (link.region_index, Some(link.link_confidence))).collect(),
            cardinality: Some(entity.cardinality),
        });
        let subsets = relations.iter().filter(|relation| relation.kind == RelationKind::Subset);
        Self {
            scene: Scene { mentions: Some(spans.collect()), ..scene },
            entity_of: mentions.iter().map(|mention| mention.entity_index).collect(),
            unlabelled: vec![false; mentions.len()],
            entities: entities.collect(),
            subsets: subsets.map(|relation| (relation.source, relation.target)).collect(),
        }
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
        if self.subsets.iter().any(|&(a, b)| a == b || a.max(b) >= self.entities.len()) {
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
