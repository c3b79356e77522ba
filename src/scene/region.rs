use serde::{Deserialize, Serialize};

/// A box, in pixels from the picture's top left.
///
/// One that lacks a number, or has no area inside the picture, keeps its place and gets no link.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Region {
    /// The source's id.
    pub region_id: Option<String>,
    /// The left edge.
    pub x: Option<f64>,
    /// The top edge.
    pub y: Option<f64>,
    /// The width.
    pub width: Option<f64>,
    /// The height.
    pub height: Option<f64>,
    /// What the box holds, by name.
    pub category: Option<String>,
    /// Whether it covers many things of its category.
    pub crowd: bool,
    /// Whether entiflow found it in the picture. Such a region is dropped from an input.
    pub detected: bool,
    /// What it looks like, for a model that was trained on such vectors.
    pub features: Option<Vec<f32>>,
    /// How sure the detector was that drew it.
    pub score: Option<f64>,
}

/// A region's place in its scene's list.
///
/// Features, scores and decisions number only the usable regions, with plain integers. The two numberings agree in most
/// scenes, so a mix-up would pass most tests; this type makes it a compile error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct RegionIndex(pub usize);

impl Region {
    /// Unless a pipeline has a `min_score`, a box that scores less than this gets no link. A detector's results end
    /// in a long tail of such boxes, and the model knows nothing of scores.
    pub(crate) const DOUBTFUL_SCORE: f64 = 0.1;

    /// A box from COCO's `[x, y, width, height]`.
    pub fn new(bbox: [f64; 4], category: Option<&str>) -> Self {
        let [x, y, width, height] = bbox.map(Some);
        Self { x, y, width, height, category: category.map(str::to_owned), ..Self::default() }
    }

    pub(crate) fn scores_under(&self, least: f64) -> bool {
        self.score.is_some_and(|score| score < least)
    }

    pub(crate) fn rect(&self) -> Option<Rect> {
        let left = self.x?;
        let top = self.y?;
        let rect = Rect { left, top, right: left + self.width?, bottom: top + self.height? };
        (rect.right.is_finite() && rect.bottom.is_finite()).then_some(rect)
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Rect {
    pub left: f64,
    pub top: f64,
    pub right: f64,
    pub bottom: f64,
}

impl Rect {
    pub fn width(&self) -> f64 {
        self.right - self.left
    }

    pub fn height(&self) -> f64 {
        self.bottom - self.top
    }

    pub fn area(&self) -> f64 {
        self.width() * self.height()
    }

    pub fn shared_area(&self, other: &Self) -> f64 {
        let width = self.right.min(other.right) - self.left.max(other.left);
        let height = self.bottom.min(other.bottom) - self.top.max(other.top);
        width.max(0.0) * height.max(0.0)
    }

    pub fn iou(&self, other: &Self) -> f64 {
        let shared = self.shared_area(other);
        shared / (self.area() + other.area() - shared)
    }

    pub fn scaled(&self, [across, down]: [f64; 2]) -> Self {
        Self { left: self.left * across, top: self.top * down, right: self.right * across, bottom: self.bottom * down }
    }

    pub fn union(self, other: Self) -> Self {
        let left = self.left.min(other.left);
        let top = self.top.min(other.top);
        Self { left, top, right: self.right.max(other.right), bottom: self.bottom.max(other.bottom) }
    }

    /// Whether it is in a picture of this size, but for as much as a hand or a detector overshoots.
    pub fn fits(&self, size: [u32; 2]) -> bool {
        let [width, height] = size.map(f64::from);
        let [across, down] = [width, height].map(|side| 0.02 * side + 1.0);
        self.left >= -across && self.top >= -down && self.right <= width + across && self.bottom <= height + down
    }

    pub fn clipped(&self, width: f64, height: f64) -> Option<Self> {
        let rect = Self {
            left: self.left.max(0.0),
            top: self.top.max(0.0),
            right: self.right.min(width),
            bottom: self.bottom.min(height),
        };
        (rect.width() > 1e-6 && rect.height() > 1e-6).then_some(rect)
    }
}
