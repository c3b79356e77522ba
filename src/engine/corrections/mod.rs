//! What people have said of scenes in `entiflow review`, and what it means for inference.
//!
//! A correction names captions by their text and boxes by their place, never by an index. So it still
//! holds when a scene gains a caption, or another model finds other mentions.
//!
//! Corrections are [steps](steps) that are taken in order on a [`Draft`] of the scene, so each changes only what it
//! names. An acceptance, and a log's corrections of format 1, are [constraints](resolve) on the scene's programs
//! instead. They give the draft that the steps start from.

mod draft;
mod resolve;
mod seen;
mod steps;

pub(crate) use draft::{Draft, Regrounding};
pub(crate) use resolve::{OF_LATER_CORRECTIONS, Resolution};

use serde::{Deserialize, Serialize};

use crate::scene::{Annotation, Region, RegionIndex, RelationKind, Scene, Span};

const NO_CAPTION: &str = "its caption has changed or is gone";
const NO_REGION: &str = "its box has moved, is gone or has no area";
const FOR_THE_REST: &str = "a caption has changed or is gone, and the other mentions are still one entity";

/// One line of the log.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Correction {
    pub format_version: u32,
    /// Rises through the log.
    pub number: u64,
    pub image_id: String,
    /// In seconds since 1970.
    pub time: u64,
    #[serde(flatten)]
    pub edit: Edit,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Edit {
    /// Moves a mention's edges, adds one or removes one.
    Span {
        from: Option<MentionKey>,
        to: Option<MentionKey>,
    },
    Visual {
        mention: MentionKey,
        visual: bool,
    },
    Merge {
        mentions: Vec<MentionKey>,
        /// All the mentions of their entities, as the person saw those. Format 1 has none, here or below.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        entity: Vec<MentionKey>,
    },
    Split {
        mention: MentionKey,
        from: Vec<MentionKey>,
    },
    Subset {
        part: MentionKey,
        whole: MentionKey,
        holds: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        part_entity: Vec<MentionKey>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        whole_entity: Vec<MentionKey>,
    },
    Link {
        mention: MentionKey,
        region: RegionKey,
        linked: bool,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        entity: Vec<MentionKey>,
    },
    Accept(Accepted),
    Undo {
        undone: u64,
    },
    /// Puts an undone correction back in its place.
    Redo {
        redone: u64,
    },
}

/// A whole scene as it was when a person accepted it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Accepted {
    captions: Vec<String>,
    regions: Vec<RegionKey>,
    /// Each one's span in `captions`, and its entity.
    mentions: Vec<(Span, Option<usize>)>,
    /// Each entity's indices into `regions`.
    links: Vec<Vec<usize>>,
    subsets: Vec<(usize, usize)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct MentionKey {
    caption: String,
    /// Which of the scene's captions with that text, from 0.
    occurrence: usize,
    char_start: usize,
    char_end: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct RegionKey {
    region_id: Option<String>,
    bbox: [Option<f64>; 4],
}

/// A correction that has no effect, or not all of its effect.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Unapplied {
    pub number: u64,
    pub reason: String,
    /// Whether it holds for all that is left of the scene, so that nobody has to look at it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub partly: bool,
}

impl Correction {
    pub fn all_unapplied(corrections: &[Self], reason: &str) -> Vec<Unapplied> {
        corrections.iter().map(|correction| correction.unapplied(reason)).collect()
    }

    fn unapplied(&self, reason: &str) -> Unapplied {
        Unapplied { number: self.number, reason: reason.into(), partly: reason == FOR_THE_REST }
    }

    /// Those that are constraints, and the steps after them. An acceptance leaves nothing to the corrections before it.
    pub fn constraints_and_steps(corrections: &[Self]) -> (&[Self], &[Self]) {
        let old = corrections.iter().take_while(|correction| correction.format_version == 1).count();
        match corrections.iter().rposition(|correction| matches!(correction.edit, Edit::Accept(_))) {
            Some(accept) if accept >= old => (&corrections[accept..=accept], &corrections[accept + 1..]),
            _ => corrections.split_at(old),
        }
    }
}

impl MentionKey {
    fn new(captions: &[String], span: Span) -> Option<Self> {
        let caption = captions.get(span.caption_index)?.clone();
        let occurrence = captions[..span.caption_index].iter().filter(|&text| *text == caption).count();
        Some(Self { caption, occurrence, char_start: span.char_start, char_end: span.char_end })
    }

    fn caption_in(&self, scene: &Scene) -> Option<usize> {
        (0..scene.captions.len()).filter(|&index| scene.captions[index].text == self.caption).nth(self.occurrence)
    }

    pub fn find(&self, scene: &Scene) -> Option<Span> {
        let fits = self.char_start < self.char_end && self.char_end <= self.caption.chars().count();
        Some(Span {
            caption_index: self.caption_in(scene).filter(|_| fits)?,
            char_start: self.char_start,
            char_end: self.char_end,
        })
    }
}

impl RegionKey {
    pub fn new(region: &Region) -> Self {
        let bbox = [region.x, region.y, region.width, region.height].map(|side| side.filter(|side| side.is_finite()));
        Self { region_id: region.region_id.clone(), bbox }
    }

    /// Above zero for a box in the same place, and less so for one of the same id that was only mended.
    pub fn likeness(&self, region: &Region) -> f64 {
        let [x, y, width, height] = self.bbox;
        let own = Region { x, y, width, height, ..Region::default() }.rect();
        let overlap = own.zip(region.rect()).map_or(0.0, |(own, other)| own.iou(&other).max(0.0));
        let same_id = self.region_id.is_some() && self.region_id == region.region_id;
        let likeness = if overlap > 0.98 {
            2.0
        } else if same_id && overlap > 0.3 || Self::new(region) == *self {
            1.0
        } else {
            0.0
        };
        likeness * (1.0 + overlap + f64::from(same_id))
    }

    pub fn find(&self, scene: &Scene) -> Option<RegionIndex> {
        let likenesses: Vec<f64> = scene.regions.iter().map(|region| self.likeness(region)).collect();
        Some(crate::grid::argmax(&likenesses))
            .filter(|&best| likenesses.get(best).is_some_and(|&likeness| likeness > 0.0))
            .map(RegionIndex)
    }
}

impl Accepted {
    pub fn new(scene: &Scene, Annotation { mentions, entities, relations, .. }: &Annotation) -> Self {
        let subsets = relations.iter().filter(|relation| relation.kind == RelationKind::Subset);
        Self {
            captions: scene.captions.iter().map(|caption| caption.text.clone()).collect(),
            regions: scene.regions.iter().map(RegionKey::new).collect(),
            mentions: mentions.iter().map(|mention| (mention.span(), mention.entity_index)).collect(),
            links: entities.iter().map(|entity| entity.links.iter().map(|link| link.region_index).collect()).collect(),
            subsets: subsets.map(|relation| (relation.source, relation.target)).collect(),
        }
    }
}
