//! What people have said of scenes in `entiflow review`, and what it means for inference.
//!
//! A correction names captions by their text and boxes by their place, never by an index. So it still
//! holds when a scene gains a caption, or another model finds other mentions.

mod resolve;

pub(crate) use resolve::Resolution;

use serde::{Deserialize, Serialize};

use crate::scene::{Annotation, Region, RegionIndex, RelationKind, Scene, Span};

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
    },
    Split {
        mention: MentionKey,
        from: Vec<MentionKey>,
    },
    Subset {
        part: MentionKey,
        whole: MentionKey,
        holds: bool,
    },
    Link {
        mention: MentionKey,
        region: RegionKey,
        linked: bool,
    },
    Accept(Accepted),
    Undo {
        undone: u64,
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
}

impl Correction {
    pub fn all_unapplied(corrections: &[Self], reason: &str) -> Vec<Unapplied> {
        corrections.iter().map(|correction| Unapplied { number: correction.number, reason: reason.into() }).collect()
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

    fn find(&self, scene: &Scene) -> Option<Span> {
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

    /// The box in the same place, or else the one of the same id that was only mended.
    fn find(&self, scene: &Scene) -> Option<RegionIndex> {
        let [x, y, width, height] = self.bbox;
        let own = Region { x, y, width, height, ..Region::default() }.rect();
        let likeness = |region: &Region| {
            let overlap = own.zip(region.rect()).map_or(0.0, |(own, other)| own.iou(&other).max(0.0));
            let same_id = self.region_id.is_some() && self.region_id == region.region_id;
            let likeness = if overlap > 0.98 {
                2.0
            } else if Self::new(region) == *self || same_id && overlap > 0.3 {
                1.0
            } else {
                0.0
            };
            likeness * (1.0 + overlap + f64::from(same_id))
        };
        let likenesses: Vec<f64> = scene.regions.iter().map(likeness).collect();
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
