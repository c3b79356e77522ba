use serde::{Deserialize, Serialize};

use super::{Fact, Span};

/// Who and what is in a scene. Indices point into these lists and the scene's own.
///
/// Mentions do not overlap, every entity has a mention, subsets are transitive and acyclic, and a
/// superset has every region of its subsets.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Annotation {
    /// The noun phrases and pronouns of all captions.
    pub mentions: Vec<Mention>,
    /// The things that they refer to, in order of first mention.
    pub entities: Vec<Entity>,
    /// How entities stand to each other.
    pub relations: Vec<Relation>,
    /// What the captions say of the entities.
    pub facts: Vec<Fact>,
    /// Whether inference proved its answer the best.
    pub solved: Solved,
    pub(crate) reviewed: Option<Reviewed>,
}

impl Annotation {
    /// A caption's least supported mention, and that support.
    pub(crate) fn weakest_mention(&self, caption: usize) -> Option<(&Mention, f32)> {
        let own = self.mentions.iter().filter(|mention| mention.caption_index == caption);
        own.filter_map(|mention| Some((mention, mention.support?))).min_by(|a, b| a.1.total_cmp(&b.1))
    }
}

/// What a person has done to a scene.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Reviewed {
    Corrected,
    Accepted,
}

impl Reviewed {
    pub fn name(self) -> &'static str {
        ["corrected", "accepted"][self as usize]
    }
}

/// A noun phrase or pronoun.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Mention {
    /// Which of the scene's captions.
    pub caption_index: usize,
    /// The first code point.
    pub char_start: usize,
    /// One past the last code point.
    pub char_end: usize,
    /// The caption's text between the two.
    pub phrase: String,
    /// The entity referred to, or `None` for what cannot be pictured.
    pub entity_index: Option<usize>,
    /// The head word, as written.
    pub head: String,
    /// The head's dictionary form, in lower case.
    pub lemma: String,
    /// Whether the mention is a pronoun.
    pub pronoun: bool,
    /// The probability that the picture has what it names, by the boxes and the other captions. `None` for a pronoun
    /// and for what cannot be pictured.
    pub support: Option<f32>,
}

impl Mention {
    /// With less `support` than this, a mention is counted as unsupported.
    pub(crate) const LEAST_SUPPORT: f32 = 0.5;

    pub(crate) fn is_unsupported(&self) -> bool {
        self.support.is_some_and(|support| support < Self::LEAST_SUPPORT)
    }

    pub(crate) fn span(&self) -> Span {
        Span { caption_index: self.caption_index, char_start: self.char_start, char_end: self.char_end }
    }
}

/// A thing or a set of things: one coreference chain.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entity {
    /// The kind of thing.
    #[serde(rename = "type")]
    pub lexical_type: LexicalType,
    /// Its boxes.
    pub links: Vec<Link>,
    /// The commonest lemma among its mentions.
    pub label: String,
    /// How many things it is, by its mentions' vote.
    pub cardinality: usize,
    /// The distinct categories of its boxes.
    pub categories: Vec<String>,
    /// The mean probability that two of its mentions corefer, or that a lone mention has no partner.
    pub confidence: f32,
    /// The category that its words name, whether or not it has a box.
    pub expected_category: Option<String>,
}

/// One of an entity's boxes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Link {
    /// Which of the scene's regions.
    pub region_index: usize,
    /// That region's id.
    pub region_id: Option<String>,
    /// The probability that the link is right.
    pub link_confidence: f32,
}

/// A directed relation between two entities.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Relation {
    /// What the source is to the target.
    pub kind: RelationKind,
    /// An entity's index.
    pub source: usize,
    /// Another entity's index.
    pub target: usize,
    /// Of a subset, its mean probability over the two entities' mentions. Of the others, a rougher score.
    pub confidence: f32,
}

/// What one entity is to another.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RelationKind {
    /// The source is a proper subset of the target.
    Subset,
    /// The source is a part of the target's body.
    PartOf,
    /// The source wears the target.
    Wears,
}

impl RelationKind {
    pub(crate) const ALL: [Self; 3] = [Self::Subset, Self::PartOf, Self::Wears];

    /// The name in the scene table.
    pub fn name(self) -> &'static str {
        ["subset", "part_of", "wears"][self as usize]
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}

/// How inference ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Solved {
    /// No consistent answer scores higher.
    Optimal,
    /// The search ran out of steps, and this is the best consistent answer that it had found.
    Budget,
}

impl Solved {
    pub(crate) fn name(self) -> &'static str {
        ["optimal", "budget"][self as usize]
    }
}

/// The lexical types of Flickr30k Entities.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LexicalType {
    /// People and groups of them.
    People,
    /// Animals.
    Animals,
    /// What is worn.
    Clothing,
    /// A colour used as a noun: "dressed in red".
    Colors,
    /// Parts of a body.
    Bodyparts,
    /// Vehicles.
    Vehicles,
    /// Musical instruments.
    Instruments,
    /// Places and settings.
    Scene,
    /// Everything else.
    #[default]
    Other,
}

impl LexicalType {
    pub(crate) const COUNT: usize = 9;
    pub(crate) const ALL: [Self; Self::COUNT] = [
        Self::People,
        Self::Animals,
        Self::Clothing,
        Self::Colors,
        Self::Bodyparts,
        Self::Vehicles,
        Self::Instruments,
        Self::Scene,
        Self::Other,
    ];

    /// The name in the scene table.
    pub fn name(self) -> &'static str {
        ["people", "animals", "clothing", "colors", "bodyparts", "vehicles", "instruments", "scene", "other"]
            [self as usize]
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.name() == name)
    }
}
