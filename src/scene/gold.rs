use std::collections::{BTreeMap, BTreeSet};

use super::{Annotation, Fact, LexicalType, Limits, Mention, RegionIndex, RelationKind, Reviewed, Scene, Solved, Span};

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
    /// `None` if the row does not say.
    pub facts: Option<Vec<Fact>>,
    pub stored: StoredFields,
}

/// What only an annotated row has.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct StoredFields {
    /// Per mention.
    pub words: Vec<Option<Words>>,
    pub supports: Vec<Option<f32>>,
    pub solved: Option<Solved>,
    pub reviewed: Option<Reviewed>,
    pub given_mentions: Option<Vec<Span>>,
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
    /// Each linked region, with the link's confidence where the table has one.
    pub links: BTreeMap<RegionIndex, Option<f32>>,
    pub cardinality: Option<usize>,
    pub label: Option<String>,
    pub confidence: Option<f32>,
    pub expected_category: Option<String>,
    /// Flickr30k gives some chains several types, and its subsets depend on all of them.
    pub further_types: Vec<LexicalType>,
}

impl Gold {
    pub fn from_annotation(scene: Scene, annotation: &Annotation) -> Self {
        let Annotation { mentions, entities, relations, .. } = annotation;
        let spans = mentions.iter().map(Mention::span);
        let entities = entities.iter().map(|entity| GoldEntity {
            lexical_type: Some(entity.lexical_type),
            links: entity
                .links
                .iter()
                .map(|link| (RegionIndex(link.region_index), Some(link.link_confidence)))
                .collect(),
            cardinality: Some(entity.cardinality),
            confidence: Some(entity.confidence),
            ..GoldEntity::default()
        });
        let mut gold = Self {
            scene: Scene { mentions: Some(spans.collect()), ..scene },
            entity_of: mentions.iter().map(|mention| mention.entity_index).collect(),
            unlabelled: vec![false; mentions.len()],
            entities: entities.collect(),
            facts: Some(annotation.facts.clone()),
            ..Self::default()
        };
        relations.iter().for_each(|r| gold.add_relation(r.kind, (r.source, r.target), Some(r.confidence)));
        gold
    }

    pub fn add_relation(&mut self, kind: RelationKind, (source, target): (usize, usize), confidence: Option<f32>) {
        self.subsets.extend((kind == RelationKind::Subset).then_some((source, target)));
        self.relations.insert((kind, source, target), confidence);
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
        for via in 0..self.entities.len() {
            let parts: Vec<usize> = self.subsets.iter().filter(|pair| pair.1 == via).map(|pair| pair.0).collect();
            let wholes: Vec<usize> = self.subsets.range((via, 0)..(via + 1, 0)).map(|pair| pair.1).collect();
            self.subsets.extend(parts.iter().flat_map(|&part| wholes.iter().map(move |&whole| (part, whole))));
        }
        for &(subset, superset) in &self.subsets {
            let links = self.entities[subset].links.clone();
            self.entities[superset].links.extend(links);
        }
    }

    /// Checks the scene table's invariants.
    pub fn check(&self, limits: &Limits) -> Result<(), String> {
        self.scene.check(limits)?;

        let mentioned: BTreeSet<usize> = self.entity_of.iter().flatten().copied().collect();
        if !mentioned.into_iter().eq(0..self.entities.len()) {
            return Err("a mention names an entity that does not exist, or an entity has no mention".into());
        }
        let mut linked = self.entities.iter().flat_map(|entity| entity.links.keys());
        if let Some(RegionIndex(region)) = linked.find(|region| region.0 >= self.scene.regions.len()) {
            return Err(format!("a link names region {region}, which does not exist"));
        }
        if self
            .subsets
            .iter()
            .copied()
            .chain(self.relations.keys().map(|&(_, a, b)| (a, b)))
            .any(|(a, b)| a == b || a.max(b) >= self.entities.len())
        {
            return Err("a relation does not join two entities".into());
        }
        for fact in self.facts.iter().flatten() {
            let names_an_entity = |index: Option<usize>| index.is_none_or(|index| index < self.entities.len());
            let names_captions = fact.caption_indices.iter().all(|&caption| caption < self.scene.captions.len());
            if !(names_an_entity(fact.subject_index) && names_an_entity(fact.object_index) && names_captions) {
                return Err("a fact names an entity or a caption that does not exist".into());
            }
        }
        for &(a, b) in &self.subsets {
            if !self.entities[a].links.keys().all(|region| self.entities[b].links.contains_key(region)) {
                return Err(format!("entity {b} lacks a region of its subset {a}"));
            }
            if self.subsets.range((b, 0)..(b + 1, 0)).any(|&(_, c)| !self.subsets.contains(&(a, c))) {
                return Err(format!("the subsets above entity {a} are cyclic or not transitive"));
            }
        }
        Ok(())
    }
}
