//! A row's mentions, and the labels that `annotate` never reads.

use serde::Deserialize;
use serde::de::{self, MapAccess, SeqAccess};

use super::Options;
use super::caption::read_fields;
use super::columns::FieldNames;
use super::scalar::Scalar;
use super::value::{Read, ValueReader, too_many};
use crate::scene::{
    Caption, Fact, FactKind, Gold, GoldEntity, LexicalType, Limits, RegionIndex, RelationKind, Reviewed, Scene, Solved,
    Span, StoredFields, Words,
};

const fn named(field: usize, ours: &'static str) -> FieldNames<usize> {
    FieldNames { field, ours, others: &[] }
}

const MENTION_NAMES: &[FieldNames<usize>] = &[
    named(0, "caption_index"),
    named(1, "char_start"),
    named(2, "char_end"),
    named(3, "entity_index"),
    named(4, "unlabelled"),
    named(5, "head"),
    named(6, "lemma"),
    named(7, "pronoun"),
    named(8, "support"),
];

pub(super) struct MentionRecord {
    pub span: Span,
    entity_index: Scalar,
    unlabelled: Scalar,
    words: Option<Words>,
    support: Scalar,
}

impl MentionRecord {
    /// Whether it was found in another text than these captions have, as its head shows.
    pub fn is_stale(&self, captions: &[Caption]) -> bool {
        let Span { caption_index, char_start, char_end } = self.span;
        let text = captions.get(caption_index).map_or("", |caption| &caption.text);
        let phrase: String = text.chars().take(char_end).skip(char_start).collect();
        self.words.as_ref().is_some_and(|words| !phrase.contains(&words.head))
    }
}

/// The value of a row's `mentions`.
pub(super) struct Mentions<'a>(pub &'a Options);

impl<'de> ValueReader<'de> for Mentions<'_> {
    type Output = Option<Vec<MentionRecord>>;

    fn single(self, value: Scalar) -> Result<Self::Output, String> {
        if value == Scalar::Null { Ok(None) } else { value.wrong("mentions", "a list") }
    }

    fn list<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Output, A::Error> {
        let mut mentions = Vec::new();
        while let Some(mention) = items.next_element_seed(Read(Mention(self.0)))? {
            if mentions.len() == Limits::LOOSEST.mentions {
                return Err(de::Error::custom(too_many(Limits::LOOSEST.mentions, "mentions")));
            }
            mentions.push(mention);
        }
        Ok(Some(mentions))
    }
}

struct Mention<'a>(&'a Options);

const A_MENTION: &str = "an object with caption_index, char_start and char_end";

impl<'de> ValueReader<'de> for Mention<'_> {
    type Output = MentionRecord;

    fn single(self, value: Scalar) -> Result<MentionRecord, String> {
        value.wrong("a mention", A_MENTION)
    }

    fn list<A: SeqAccess<'de>>(self, _: A) -> Result<MentionRecord, A::Error> {
        Err(de::Error::custom(format!("a mention is a list, and should be {A_MENTION}")))
    }

    fn object<A: MapAccess<'de>>(self, entries: A) -> Result<MentionRecord, A::Error> {
        let [caption, start, end, entity_index, unlabelled, head, lemma, pronoun, support] =
            read_fields(MENTION_NAMES, entries, self.0)?;
        let span = || -> Result<Span, String> {
            Ok(Span {
                caption_index: caption.index("caption_index")?,
                char_start: start.index("char_start")?,
                char_end: end.index("char_end")?,
            })
        };
        let words = match (head, lemma, pronoun.flag("pronoun")) {
            (Scalar::Text(head), Scalar::Text(lemma), Ok(pronoun)) => Some(Words { head, lemma, pronoun }),
            _ => None,
        };
        Ok(MentionRecord { span: span().map_err(de::Error::custom)?, entity_index, unlabelled, words, support })
    }
}

#[derive(Default)]
pub(super) struct Labels {
    pub entities: Option<Vec<EntityRecord>>,
    pub relations: Option<Vec<RelationRecord>>,
    pub facts: Option<Vec<FactRecord>>,
    pub solved: Option<Solved>,
    pub reviewed: Option<Reviewed>,
    pub given_mentions: Option<Vec<Span>>,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an entity with a type and links")]
pub(super) struct EntityRecord {
    r#type: Option<String>,
    links: Option<Vec<LinkRecord>>,
    cardinality: Scalar,
    label: Scalar,
    confidence: Scalar,
    expected_category: Scalar,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a link with a region_index")]
struct LinkRecord {
    region_index: Scalar,
    link_confidence: Scalar,
}

#[derive(Deserialize)]
#[serde(expecting = "a relation with a kind, a source and a target")]
pub(super) struct RelationRecord {
    kind: String,
    source: Scalar,
    target: Scalar,
    #[serde(default)]
    confidence: Scalar,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a fact with a subject and a predicate")]
pub(super) struct FactRecord {
    subject: Scalar,
    predicate: Scalar,
    object: Scalar,
    subject_index: Scalar,
    object_index: Scalar,
    kind: Scalar,
    caption_indices: Option<Vec<Scalar>>,
    confidence: Scalar,
}

impl FactRecord {
    /// Gold needs only its three words.
    fn into_fact(self) -> Result<Fact, String> {
        let predicate = self.predicate.name("predicate")?.ok_or("a fact has no predicate")?;
        let unstated = if predicate == Fact::IS { FactKind::Quality } else { FactKind::Action };
        Ok(Fact {
            subject: self.subject.name("subject")?.ok_or("a fact has no subject")?,
            predicate,
            object: self.object.name("object")?,
            subject_index: self.subject_index.whole("subject_index")?.map(|index| index as usize),
            object_index: self.object_index.whole("object_index")?.map(|index| index as usize),
            kind: self.kind.name("kind")?.as_deref().and_then(FactKind::from_name).unwrap_or(unstated),
            caption_indices: collect(self.caption_indices.unwrap_or_default(), |index| index.index("caption_indices"))?,
            confidence: self.confidence.number("confidence")?.map_or(1.0, |p| p as f32),
        })
    }
}

impl Labels {
    pub fn into_gold(self, scene: Scene, mentions: Option<Vec<MentionRecord>>) -> Result<Gold, String> {
        let (mentions, entities) =
            mentions.zip(self.entities).ok_or("it has no labels: mentions or entities are missing")?;
        let entity_of =
            |mention: &MentionRecord| Ok(mention.entity_index.whole("entity_index")?.map(|index| index as usize));
        let mut gold = Gold {
            scene,
            entity_of: collect(&mentions, entity_of)?,
            unlabelled: collect(&mentions, |mention| mention.unlabelled.flag("unlabelled"))?,
            entities: collect(entities, EntityRecord::into_entity)?,
            facts: self.facts.map(|facts| collect(facts, FactRecord::into_fact)).transpose()?,
            stored: StoredFields {
                supports: mentions
                    .iter()
                    .map(|mention| Some(mention.support.number("support").ok()?? as f32))
                    .collect(),
                words: mentions.into_iter().map(|mention| mention.words).collect(),
                solved: self.solved,
                reviewed: self.reviewed,
                given_mentions: self.given_mentions,
            },
            ..Gold::default()
        };
        for relation in self.relations.iter().flatten() {
            let Some(kind) = RelationKind::from_name(&relation.kind) else { continue };
            let source = relation.source.index("source")?;
            let target = relation.target.index("target")?;
            gold.add_relation(kind, (source, target), relation.confidence.number("confidence")?.map(|p| p as f32));
        }
        Ok(gold)
    }
}

fn collect<A, B>(
    items: impl IntoIterator<Item = A>,
    convert: impl FnMut(A) -> Result<B, String>,
) -> Result<Vec<B>, String> {
    items.into_iter().map(convert).collect()
}

impl EntityRecord {
    fn into_entity(self) -> Result<GoldEntity, String> {
        let link = |link: LinkRecord| {
            Ok((
                RegionIndex(link.region_index.index("region_index")?),
                link.link_confidence.number("link_confidence")?.map(|p| p as f32),
            ))
        };
        Ok(GoldEntity {
            lexical_type: self.r#type.as_deref().and_then(LexicalType::from_name),
            links: collect(self.links.unwrap_or_default(), link)?.into_iter().collect(),
            cardinality: self.cardinality.whole("cardinality")?.map(|count| count as usize),
            label: self.label.name("label").unwrap_or_default(),
            confidence: self.confidence.number("confidence")?.map(|p| p as f32),
            expected_category: self.expected_category.name("expected_category").unwrap_or_default(),
            further_types: Vec::new(),
        })
    }
}
