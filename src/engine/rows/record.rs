//! A scene table's row as users write it, in JSON or Parquet alike.

use std::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};

use super::bounded::{Bounded, at_most};
use super::scalar::Scalar;
use crate::scene::{
    Caption, Gold, GoldEntity, LexicalType, Limits, ParsedRow, Region, RegionIndex, RelationKind, Reviewed, Scene,
    Solved, Span, StoredFields, Words,
};

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an object with image_id, captions and regions")]
pub(crate) struct Record {
    pub image_id: Scalar,
    pub file_name: Scalar,
    image_width: Scalar,
    image_height: Scalar,
    pub captions: Captions,
    /// A row per caption has one of these two in place of `captions`.
    caption: Captions,
    text: Scalar,
    caption_id: Scalar,
    regions: Option<Bounded<Option<RegionRecord>, { Limits::LOOSEST.regions }>>,
    mentions: Option<Bounded<MentionRecord, { Limits::LOOSEST.mentions }>>,
    pub extra: Scalar,
    pub deleted: Scalar,
}

/// As much of a row as says which image it is of.
#[derive(Deserialize, Default)]
#[serde(default)]
pub(crate) struct Identity {
    pub image_id: Scalar,
    pub file_name: Scalar,
}

/// What `annotate` never reads.
#[derive(Deserialize)]
pub(crate) struct Labels {
    entities: Option<Vec<EntityRecord>>,
    relations: Option<Vec<RelationRecord>>,
    solved: Option<Solved>,
    reviewed: Option<Reviewed>,
    given_mentions: Option<Vec<Span>>,
}

#[derive(Default)]
pub(crate) enum Captions {
    #[default]
    Absent,
    One(CaptionRecord),
    Many(Vec<Captions>),
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(crate) struct CaptionRecord {
    caption_id: Scalar,
    text: Scalar,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a region with x, y, width and height")]
struct RegionRecord {
    region_id: Scalar,
    x: Scalar,
    y: Scalar,
    width: Scalar,
    height: Scalar,
    bbox: Scalar,
    category: Scalar,
    crowd: Scalar,
    detected: Scalar,
    features: Scalar,
    score: Scalar,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a mention with caption_index, char_start and char_end")]
struct MentionRecord {
    caption_index: Scalar,
    char_start: Scalar,
    char_end: Scalar,
    entity_index: Scalar,
    unlabelled: Scalar,
    head: Scalar,
    lemma: Scalar,
    pronoun: Scalar,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an entity with a type and links")]
struct EntityRecord {
    r#type: Option<String>,
    links: Option<Vec<LinkRecord>>,
    cardinality: Scalar,
    label: Scalar,
    confidence: Scalar,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a link with a region_index")]
struct LinkRecord {
    region_index: Scalar,
    link_confidence: Scalar,
}

#[derive(Deserialize)]
#[serde(expecting = "a relation with a kind, a source and a target")]
struct RelationRecord {
    kind: String,
    source: Scalar,
    target: Scalar,
    #[serde(default)]
    confidence: Scalar,
}

impl Record {
    /// Its labels are read if they are given.
    pub fn parse(self, labels: Option<Labels>) -> Result<ParsedRow, String> {
        let captions = match (self.captions, self.caption, self.text) {
            (Captions::Absent, Captions::Absent, Scalar::Null) => Captions::Absent,
            (Captions::Absent, Captions::Absent, text) => {
                Captions::One(CaptionRecord { caption_id: Scalar::Null, text })
            }
            (Captions::Absent, captions, _) | (captions, _, _) => captions,
        };
        if self.deleted == Scalar::Flag(false) && matches!(captions, Captions::Absent) {
            return Err("it is not deleted and has no captions; a row replaces all of its image".into());
        }
        let captions = match captions {
            Captions::Absent => Vec::new(),
            Captions::One(CaptionRecord { caption_id: Scalar::Null, text }) => {
                vec![CaptionRecord { caption_id: self.caption_id, text }.into_caption()?]
            }
            Captions::One(caption) => vec![caption.into_caption()?],
            Captions::Many(captions) => collect(captions, Captions::into_caption)?,
        };
        let regions = self.regions.map(|regions| regions.0).unwrap_or_default();
        let mentions = self.mentions.map(|mentions| mentions.0);
        let scene = Scene {
            image_id: self.image_id.name("image_id")?.filter(|id| !id.is_empty()).ok_or("image_id is missing")?,
            file_name: self.file_name.name("file_name")?,
            image_width: self.image_width.whole("image_width")?,
            image_height: self.image_height.whole("image_height")?,
            captions,
            regions: collect(regions, |region| region.unwrap_or_default().into_region())?,
            mentions: mentions.as_ref().map(|mentions| collect(mentions, MentionRecord::span)).transpose()?,
            extra: self.extra.name("extra").unwrap_or_default(),
        };
        if self.deleted.flag("deleted")? {
            return Ok(ParsedRow::Deletion(scene.image_id));
        }
        match labels {
            Some(labels) => Ok(ParsedRow::Labelled(Box::new(labels.into_gold(scene, mentions)?))),
            None => Ok(ParsedRow::Input(scene)),
        }
    }
}

impl Labels {
    fn into_gold(self, scene: Scene, mentions: Option<Vec<MentionRecord>>) -> Result<Gold, String> {
        let (mentions, entities) =
            mentions.zip(self.entities).ok_or("it has no labels: mentions or entities are missing")?;
        let entity_of =
            |mention: &MentionRecord| Ok(mention.entity_index.whole("entity_index")?.map(|index| index as usize));
        let mut gold = Gold {
            scene,
            entity_of: collect(&mentions, entity_of)?,
            unlabelled: collect(&mentions, |mention| mention.unlabelled.flag("unlabelled"))?,
            entities: collect(entities, EntityRecord::into_entity)?,
            stored: StoredFields {
                words: mentions.into_iter().map(MentionRecord::into_words).collect(),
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

impl Captions {
    fn into_caption(self) -> Result<Caption, String> {
        match self {
            Self::One(caption) => caption.into_caption(),
            _ => Err("a caption is null or a list, and should be a string or an object with text".into()),
        }
    }
}

impl CaptionRecord {
    fn into_caption(self) -> Result<Caption, String> {
        Ok(Caption { caption_id: self.caption_id.name("caption_id")?, text: self.text.text("a caption's text")? })
    }
}

impl RegionRecord {
    fn into_region(self) -> Result<Region, String> {
        let [x, y, width, height] = match self.x.number("x")? {
            None if self.bbox != Scalar::Null => self.bbox.bbox()?,
            x => [x, self.y.number("y")?, self.width.number("width")?, self.height.number("height")?],
        };
        let region_id = self.region_id.name("region_id")?;
        let category = self.category.name("category")?;
        let crowd = self.crowd.flag("crowd")?;
        let detected = self.detected == Scalar::Flag(true);
        Ok(Region {
            region_id,
            x,
            y,
            width,
            height,
            category,
            crowd,
            detected,
            features: self.features.vector(),
            score: self.score.number("score")?,
        })
    }
}

impl MentionRecord {
    fn into_words(self) -> Option<Words> {
        let head = self.head.text("head").ok()?;
        let lemma = self.lemma.text("lemma").ok()?;
        Some(Words { head, lemma, pronoun: self.pronoun.flag("pronoun").ok()? })
    }

    fn span(&self) -> Result<Span, String> {
        Ok(Span {
            caption_index: self.caption_index.index("caption_index")?,
            char_start: self.char_start.index("char_start")?,
            char_end: self.char_end.index("char_end")?,
        })
    }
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
            further_types: Vec::new(),
        })
    }
}

impl<'de> Deserialize<'de> for Captions {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyCaptions)
    }
}

struct AnyCaptions;

impl<'de> Visitor<'de> for AnyCaptions {
    type Value = Captions;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("captions as strings or as objects with text")
    }

    fn visit_unit<E>(self) -> Result<Captions, E> {
        Ok(Captions::Absent)
    }

    fn visit_none<E>(self) -> Result<Captions, E> {
        Ok(Captions::Absent)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Captions, D::Error> {
        deserializer.deserialize_any(self)
    }

    fn visit_str<E>(self, text: &str) -> Result<Captions, E> {
        Ok(Captions::One(CaptionRecord { caption_id: Scalar::Null, text: Scalar::Text(text.into()) }))
    }

    fn visit_map<A: MapAccess<'de>>(self, fields: A) -> Result<Captions, A::Error> {
        CaptionRecord::deserialize(MapAccessDeserializer::new(fields)).map(Captions::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<Captions, A::Error> {
        at_most(Limits::LOOSEST.captions, items).map(Captions::Many)
    }
}
