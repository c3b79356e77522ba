//! One image as Rust types: what comes in ([`Scene`]) and what is said of it ([`Annotation`]).
//!
//! This module knows no file format, and imports nothing else of the crate. Its checks say in words what is wrong.

mod annotation;
mod fact;
mod gold;
mod label;
mod region;
mod row;

pub(crate) use annotation::Reviewed;
pub use annotation::{Annotation, Entity, LexicalType, Link, Mention, Relation, RelationKind, Solved};
pub use fact::{Fact, FactKind};
pub(crate) use gold::{Gold, GoldEntity, StoredFields, Words};
pub(crate) use label::Label;
pub use region::Region;
pub(crate) use region::{Rect, RegionIndex};
pub(crate) use row::ParsedRow;

use serde::{Deserialize, Serialize};

/// An image's captions and boxes.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Scene {
    /// The image's id, as its source spells it.
    pub image_id: String,
    /// The picture's file name.
    pub file_name: Option<String>,
    /// The picture's width in pixels.
    pub image_width: Option<u32>,
    /// The picture's height in pixels.
    pub image_height: Option<u32>,
    /// The captions, in their source's order.
    pub captions: Vec<Caption>,
    /// The boxes, in their source's order.
    pub regions: Vec<Region>,
    /// Mentions to keep as they are. With `None` the tagger finds them.
    pub mentions: Option<Vec<Span>>,
    /// The source row's other JSON keys, as one JSON object.
    pub(crate) extra: Option<String>,
}

/// One description of an image.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Caption {
    /// The source's id.
    pub caption_id: Option<String>,
    /// The text exactly as given.
    pub text: String,
}

/// A stretch of a caption: half-open, in Unicode code points.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    /// Which of the scene's captions.
    pub caption_index: usize,
    /// The first code point.
    pub char_start: usize,
    /// One past the last code point.
    pub char_end: usize,
}

impl Span {
    /// How many characters two spans share.
    pub(crate) fn overlap(self, other: Self) -> usize {
        let shared = self.char_end.min(other.char_end).saturating_sub(self.char_start.max(other.char_start));
        if self.caption_index == other.caption_index { shared } else { 0 }
    }

    pub(crate) fn overlaps(self, other: Self) -> bool {
        self.overlap(other) > 0
    }
}

/// The largest scene that is annotated.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Limits {
    pub caption_chars: usize,
    pub captions: usize,
    pub mentions: usize,
    pub regions: usize,
}

impl Limits {
    /// The most that a pipeline may allow, and so the most that a stored row can have.
    pub const LOOSEST: Self = Self { caption_chars: 100_000, captions: 1000, mentions: 2048, regions: 4096 };
}

impl Default for Limits {
    fn default() -> Self {
        Self { caption_chars: 16_000, captions: 100, mentions: 2048, regions: 512 }
    }
}

/// Refuses a count that is past its limit.
pub(crate) fn within_limit(count: usize, limit: usize, what: &str) -> Result<(), String> {
    if count > limit {
        return Err(format!("{count} {what}, and the limit is {limit}"));
    }
    Ok(())
}

impl Scene {
    /// A scene whose mentions are still to be found.
    pub fn new(
        image_id: impl Into<String>,
        captions: impl IntoIterator<Item = impl Into<String>>,
        regions: impl IntoIterator<Item = Region>,
    ) -> Self {
        Self {
            image_id: image_id.into(),
            captions: captions.into_iter().map(|text| Caption { caption_id: None, text: text.into() }).collect(),
            regions: regions.into_iter().collect(),
            ..Self::default()
        }
    }

    /// States the picture's size in pixels, which tells how large and central each box is.
    #[must_use]
    pub fn with_size(self, width: u32, height: u32) -> Self {
        Self { image_width: Some(width), image_height: Some(height), ..self }
    }

    /// Checks everything that later stages take for granted.
    pub(crate) fn check(&self, limits: &Limits) -> Result<(), String> {
        within_limit(self.captions.len(), limits.captions, "captions")?;
        within_limit(self.regions.len(), limits.regions, "regions")?;
        for caption in self.captions.iter().filter(|caption| caption.text.len() > limits.caption_chars) {
            within_limit(caption.text.chars().count(), limits.caption_chars, "characters in a caption")?;
        }
        let Some(spans) = &self.mentions else { return Ok(()) };
        within_limit(spans.len(), limits.mentions, "mentions")?;
        let mut spans = spans.clone();
        spans.sort_unstable();
        let mut reach = (0, 0);
        for Span { caption_index, char_start, char_end } in spans {
            let length = self.captions.get(caption_index).map(|caption| caption.text.chars().count());
            let fault = match length {
                None => format!("names a caption that does not exist (there are {})", self.captions.len()),
                Some(_) if char_start >= char_end => "is empty".to_owned(),
                Some(length) if char_end > length => format!("ends past the caption's {length} characters"),
                Some(_) if (caption_index, char_start) < reach => "overlaps another mention".to_owned(),
                Some(_) => {
                    reach = (caption_index, char_end);
                    continue;
                }
            };
            return Err(format!("the mention {char_start}..{char_end} of caption {caption_index} {fault}"));
        }
        Ok(())
    }

    /// The text of a span of a checked scene.
    pub(crate) fn phrase(&self, span: Span) -> &str {
        slice_chars(&self.captions[span.caption_index].text, span.char_start, span.char_end)
    }

    /// The distinct categories of these links' regions.
    pub(crate) fn categories(&self, links: &[Link]) -> Vec<String> {
        let mut categories: Vec<&String> =
            links.iter().flat_map(|link| &self.regions[link.region_index].category).collect();
        categories.sort_unstable();
        categories.dedup();
        categories.into_iter().cloned().collect()
    }

    /// The picture's width and height, if both are known.
    pub(crate) fn size(&self) -> Option<[u32; 2]> {
        Some([self.image_width?, self.image_height?]).filter(|sides| !sides.contains(&0))
    }

    pub(crate) fn region(&self, index: RegionIndex) -> &Region {
        &self.regions[index.0]
    }

    /// Whether a box reaches well past the picture, or lies within its first pixel as one in fractions would.
    pub(crate) fn is_misfit(&self, region: &Region) -> bool {
        region.rect().is_some_and(|rect| {
            let is_speck = rect.area() > 0.0 && rect.right.max(rect.bottom) < 2.0 && rect.width() < 1.0;
            is_speck || self.size().is_some_and(|size| !rect.fits(size))
        })
    }

    /// The region's part of the picture, if it has any.
    pub(crate) fn visible_rect(&self, region: &Region) -> Option<Rect> {
        let side = |pixels: Option<u32>| pixels.filter(|&pixels| pixels > 0).map_or(1e9, f64::from);
        region.rect()?.clipped(side(self.image_width), side(self.image_height))
    }
}

/// Slices by code points, as every offset in the scene table does.
pub(crate) fn slice_chars(text: &str, start: usize, end: usize) -> &str {
    if text.is_ascii() {
        return &text[start..end];
    }
    // `Chars` skips many bytes at a step, which matters in a long caption.
    let byte = |chars| {
        let mut rest = text.chars();
        rest.nth(chars).map_or(text.len(), |letter| text.len() - rest.as_str().len() - letter.len_utf8())
    };
    &text[byte(start)..byte(end)]
}
