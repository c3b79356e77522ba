//! A corpus's figures, as thesis sections 3.1.2, 3.3 and 6.1.2 give them.
//!
//! All are made of counts that add up over images, so an update can keep them without a recount.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::scene::{Annotation, FactKind, LexicalType, Scene, Solved};

const COMMONEST: usize = 20;

/// What a count is of. Each has counts by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Group {
    Totals,
    Relations,
    MentionsOfType,
    EntitiesOfType,
    GroundedOfType,
    RegionsOfCategory,
    DescribedOfCategory,
    UncategorisedWords,
    FactsOfKind,
    /// By verb, without its preposition.
    Actions,
    UnsupportedWords,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tallies(BTreeMap<Group, FxHashMap<String, i64>>);

/// A count's group and name, and its value.
pub(crate) type Count = ((Group, String), i64);

impl Tallies {
    pub fn add(&mut self, group: Group, name: &str, count: i64) {
        if count == 0 {
            return;
        }
        let counts = self.0.entry(group).or_default();
        match counts.get_mut(name) {
            Some(sum) if *sum + count == 0 => drop(counts.remove(name)),
            Some(sum) => *sum += count,
            None => drop(counts.insert(name.to_owned(), count)),
        }
    }

    pub fn get(&self, group: Group, name: &str) -> i64 {
        self.0.get(&group).and_then(|counts| counts.get(name)).copied().unwrap_or_default()
    }

    pub fn counts(&self) -> impl Iterator<Item = Count> {
        self.0
            .iter()
            .flat_map(|(&group, counts)| counts.iter().map(move |(name, &count)| ((group, name.clone()), count)))
    }

    /// One scene's counts.
    pub fn of(scene: &Scene, annotation: &Annotation) -> Vec<Count> {
        let mut tallies = Self::default();
        tallies.add_scene(scene, annotation);
        tallies.counts().collect()
    }

    pub fn add_scene(&mut self, scene: &Scene, annotation: &Annotation) {
        let Annotation { mentions, entities, relations, facts, solved, .. } = annotation;
        let mut described = vec![false; scene.regions.len()];
        for entity in entities {
            entity.links.iter().for_each(|link| described[link.region_index] = true);
            self.add(Group::EntitiesOfType, entity.lexical_type.name(), 1);
            self.add(Group::GroundedOfType, entity.lexical_type.name(), (!entity.links.is_empty()).into());
        }
        let visual = || mentions.iter().filter_map(|mention| Some((mention, &entities[mention.entity_index?])));
        for (mention, entity) in visual() {
            self.add(Group::MentionsOfType, entity.lexical_type.name(), 1);
            if entity.categories.is_empty() && !mention.pronoun {
                self.add(Group::UncategorisedWords, &mention.lemma, 1);
            }
            self.add(Group::UnsupportedWords, &mention.lemma, mention.is_unsupported().into());
        }
        for (region, &described) in scene.regions.iter().zip(&described) {
            let Some(category) = &region.category else { continue };
            self.add(Group::RegionsOfCategory, category, 1);
            self.add(Group::DescribedOfCategory, category, described.into());
        }
        relations.iter().for_each(|relation| self.add(Group::Relations, relation.kind.name(), 1));
        let mut of_kind = [0; FactKind::ALL.len()];
        for fact in facts {
            of_kind[fact.kind as usize] += 1;
            if fact.kind == FactKind::Action {
                self.add(Group::Actions, fact.predicate.split(' ').next().unwrap_or_default(), 1);
            }
        }
        FactKind::ALL
            .into_iter()
            .zip(of_kind)
            .for_each(|(kind, count)| self.add(Group::FactsOfKind, kind.name(), count));
        let animate =
            entities.iter().any(|entity| matches!(entity.lexical_type, LexicalType::People | LexicalType::Animals));
        let totals = [
            ("images", 1),
            ("captions", scene.captions.len()),
            ("regions", scene.regions.len()),
            ("mentions", mentions.len()),
            ("entities", entities.len()),
            ("links", entities.iter().map(|entity| entity.links.len()).sum()),
            ("facts", facts.len()),
            ("mentions_with_support", mentions.iter().filter(|mention| mention.support.is_some()).count()),
            ("visual_mentions", visual().count()),
            ("pronouns", mentions.iter().filter(|mention| mention.pronoun).count()),
            ("grounded_mentions", visual().filter(|(_, entity)| !entity.links.is_empty()).count()),
            ("described_regions", described.iter().filter(|&&described| described).count()),
            ("animate_images", animate.into()),
            ("out_of_budget", (*solved == Solved::Budget).into()),
        ];
        totals.into_iter().for_each(|(name, count)| self.add(Group::Totals, name, count as i64));
    }

    pub fn sum(&self, group: Group) -> i64 {
        self.0.get(&group).map_or(0, |counts| counts.values().sum())
    }

    /// The commonest first, and ties by name.
    fn ranked(&self, group: Group) -> Vec<(&str, i64)> {
        let mut counts: Vec<_> =
            self.0.get(&group).into_iter().flatten().map(|(name, &count)| (&**name, count)).collect();
        counts.sort_unstable_by_key(|&(name, count)| (-count, name));
        counts
    }
}

impl std::ops::AddAssign<&Self> for Tallies {
    fn add_assign(&mut self, other: &Self) {
        for (&group, counts) in &other.0 {
            counts.iter().for_each(|(name, &count)| self.add(group, name, count));
        }
    }
}

/// What `entiflow stats` prints.
#[derive(Serialize)]
pub(crate) struct Stats {
    #[serde(flatten)]
    pub totals: IndexMap<&'static str, i64>,
    #[serde(flatten)]
    pub ratios: IndexMap<&'static str, f64>,
    pub relations: IndexMap<String, i64>,
    pub types: IndexMap<String, OfType>,
    pub categories: IndexMap<String, OfCategory>,
    /// Lemmas of mentions whose entity has no box with a category.
    pub commonest_words_without_category: IndexMap<String, i64>,
    pub facts_of_kind: IndexMap<String, i64>,
    pub commonest_actions: IndexMap<String, i64>,
    pub commonest_unsupported_words: IndexMap<String, i64>,
}

#[derive(Serialize)]
pub(crate) struct OfType {
    pub mentions: i64,
    pub entities: i64,
    pub grounded_entities: i64,
}

#[derive(Serialize)]
pub(crate) struct OfCategory {
    pub regions: i64,
    pub described_regions: i64,
}

impl From<&Tallies> for Stats {
    fn from(tallies: &Tallies) -> Self {
        let total = |name: &str| tallies.get(Group::Totals, name);
        let ratio = |part: i64, whole: &str| (100.0 * part as f64 / total(whole).max(1) as f64).round() / 100.0;
        let named = |(name, count): (&str, i64)| (name.to_owned(), count);
        let commonest = |group| tallies.ranked(group).into_iter().take(COMMONEST).map(named).collect();
        let of_type = |(name, mentions): (&str, i64)| {
            let [entities, grounded_entities] =
                [Group::EntitiesOfType, Group::GroundedOfType].map(|group| tallies.get(group, name));
            (name.to_owned(), OfType { mentions, entities, grounded_entities })
        };
        let of_category = |(name, regions): (&str, i64)| {
            (name.to_owned(), OfCategory { regions, described_regions: tallies.get(Group::DescribedOfCategory, name) })
        };
        Self {
            totals: ["images", "captions", "regions", "mentions", "entities", "links", "facts"]
                .map(|name| (name, total(name)))
                .into(),
            ratios: [
                ("mentions_per_image", ratio(total("mentions"), "images")),
                ("mentions_per_caption", ratio(total("mentions"), "captions")),
                ("entities_per_image", ratio(total("entities"), "images")),
                ("regions_per_image", ratio(total("regions"), "images")),
                ("facts_per_image", ratio(total("facts"), "images")),
                ("mentions_per_entity", ratio(total("visual_mentions"), "entities")),
                ("regions_per_entity", ratio(total("links"), "entities")),
                ("percent_mentions_nonvisual", ratio(100 * (total("mentions") - total("visual_mentions")), "mentions")),
                ("percent_mentions_pronouns", ratio(100 * total("pronouns"), "mentions")),
                ("percent_mentions_grounded", ratio(100 * total("grounded_mentions"), "mentions")),
                (
                    "percent_mentions_unsupported",
                    ratio(100 * tallies.sum(Group::UnsupportedWords), "mentions_with_support"),
                ),
                ("percent_entities_grounded", ratio(100 * tallies.sum(Group::GroundedOfType), "entities")),
                ("percent_regions_described", ratio(100 * total("described_regions"), "regions")),
                ("percent_images_with_people_or_animals", ratio(100 * total("animate_images"), "images")),
            ]
            .into(),
            relations: tallies.ranked(Group::Relations).into_iter().map(named).collect(),
            types: tallies.ranked(Group::MentionsOfType).into_iter().map(of_type).collect(),
            categories: tallies.ranked(Group::RegionsOfCategory).into_iter().map(of_category).collect(),
            commonest_words_without_category: commonest(Group::UncategorisedWords),
            facts_of_kind: commonest(Group::FactsOfKind),
            commonest_actions: commonest(Group::Actions),
            commonest_unsupported_words: commonest(Group::UnsupportedWords),
        }
    }
}
