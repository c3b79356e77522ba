//! Features of how well a box suits a mention's words of place and size.
//!
//! "Left" means leftmost among the boxes of its category, its *kin*. Writers pass over kin that are tiny beside the
//! rest, so each rank is also taken among the *prominent* ones.

use super::layout::Shape;
use super::naming::Namings;
use super::{Layout, damped, largest};
use crate::text::{Document, Lists};

/// The least share of its largest kin's area that a prominent box has.
const PROMINENT: f32 = 0.2;

/// How far a box is in each of these directions, summed. Each spans about -1 to 1.
fn progress(directions: Lists, shape: &Shape, imbalance: f32) -> f32 {
    let across = 2.0 * shape.centre_x - 1.0;
    let down = 2.0 * shape.centre_y - 1.0;
    let size = 2.0 * shape.area.sqrt() - 0.7;
    let nearness = shape.centre_y + shape.height / 2.0 + shape.area.sqrt() - 1.0;
    // In "top middle", the other word says all there is to say of height.
    let off_centre = across.abs() + if directions == Lists::MIDDLE { 0.3 * down.abs() } else { 0.0 };
    let each = [
        (Lists::LEFT, -across),
        (Lists::RIGHT, across),
        (Lists::MIDDLE, 0.5 - 1.5 * off_centre - 0.5 * imbalance),
        (Lists::TOP, -down),
        (Lists::BOTTOM, down),
        (Lists::FRONT, nearness),
        (Lists::BACK, -nearness),
        (Lists::BIG, size),
        (Lists::SMALL, -size),
    ];
    each.iter().map(|&(direction, value)| if directions.contains(direction) { value } else { 0.0 }).sum()
}

/// 1 for boxes with one centre, falling to 0 as a gap opens between them.
fn closeness(a: &Shape, b: &Shape) -> f32 {
    let apart = [(a.centre_x - b.centre_x).abs(), (a.centre_y - b.centre_y).abs()];
    let gap = (apart[0] - (a.width + b.width) / 2.0).max(0.0) + (apart[1] - (a.height + b.height) / 2.0).max(0.0);
    (1.0 - 2.0 * gap - apart[0] - 0.5 * apart[1]).max(0.0)
}

/// How a box's value compares with its kin's. All zeros where the words give no such value.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Rank {
    applies: bool,
    value: f32,
    ahead: usize,
    prominent_ahead: usize,
    /// Over the best other prominent one, from -1 to 1.
    lead: f32,
}

impl Rank {
    /// 1 if so many are ahead of it, and else -1.
    fn is(&self, ahead: usize, wanted: usize) -> f32 {
        f32::from(self.applies) * (2.0 * f32::from(ahead == wanted) - 1.0)
    }
}

/// Values the boxes for one mention after another.
pub(super) struct Placer<'a> {
    document: &'a Document,
    layout: &'a Layout,
    namings: &'a Namings,
    /// Per region, once a mention needs them.
    prominent: Vec<bool>,
    /// How unevenly its prominent kin lie to its left and right, from 0 to 1.
    imbalance: Vec<f32>,
    /// The mention's values by region, each empty if its words give none: its own words of place, its words of size,
    /// the words that it shares, its side of the anchor, and its closeness to the anchor.
    values: [Vec<f32>; 5],
    ordinal: usize,
}

impl<'a> Placer<'a> {
    pub fn new(document: &'a Document, layout: &'a Layout, namings: &'a Namings) -> Self {
        let values = Default::default();
        Self { document, layout, namings, prominent: Vec::new(), imbalance: Vec::new(), values, ordinal: 0 }
    }

    fn kin(&self, region: usize) -> impl Iterator<Item = usize> + Clone + use<'a> {
        let layout = self.layout;
        let category = layout.shapes[region].category;
        let named = category.map_or(&[][..], |at| &layout.categories[at].regions);
        let nameless = (0..if category.is_none() { layout.len() } else { 0 })
            .filter(|&other| layout.shapes[other].category.is_none());
        named.iter().copied().chain(nameless).filter(move |&other| other != region && !layout.shapes[other].crowd)
    }

    fn survey(&mut self) {
        let shapes = &self.layout.shapes;
        let is_prominent = |own: usize| self.kin(own).all(|other| shapes[own].area >= PROMINENT * shapes[other].area);
        self.prominent = (0..shapes.len()).map(is_prominent).collect();
        let imbalance = |own: usize| {
            let kin = self.kin(own).filter(|&other| self.prominent[other]);
            let sides = kin.clone().map(|other| if shapes[other].centre_x < shapes[own].centre_x { -1.0 } else { 1.0 });
            f32::abs(sides.sum()) / kin.count().max(2) as f32
        };
        self.imbalance = (0..shapes.len()).map(imbalance).collect();
    }

    /// Returns whether anything is said of this mention's place.
    pub fn turn_to(&mut self, mention: usize) -> bool {
        let placing = self.document.mentions[mention].placing;
        let anchors = placing.anchor_offset.map_or(&[][..], |offset| self.namings.candidates(mention + offset));
        let has_words = !(placing.own | placing.shared | placing.relative).is_empty();
        // Closeness only helps to choose among several boxes.
        let has_anchor = !anchors.is_empty() && (has_words || self.namings.candidates(mention).len() != 1);
        if !has_words && !has_anchor {
            return false;
        }
        if self.prominent.is_empty() {
            self.survey();
        }
        // "The left side of the road" is much the same as "the left".
        let unanchored = if has_anchor { Lists::empty() } else { placing.relative & Lists::SIDEWAYS };
        let shapes = &self.layout.shapes;
        let [own, size, shared, side, close] = &mut self.values;
        let wanted = [placing.own & Lists::PLACES | unanchored, placing.own & Lists::SIZES, placing.shared];
        for (values, directions) in [own, size, shared].into_iter().zip(wanted) {
            values.clear();
            if !directions.is_empty() {
                values.extend(shapes.iter().zip(&self.imbalance).map(|(shape, &by)| progress(directions, shape, by)));
            }
        }
        side.clear();
        close.clear();
        for (region, shape) in shapes.iter().enumerate().filter(|_| has_anchor) {
            let others = || anchors.iter().filter(|&&anchor| anchor != region);
            let weight = |anchor: usize| if self.prominent[anchor] { 1.0 } else { 0.5 };
            close.push(largest(others().map(|&anchor| weight(anchor) * closeness(shape, &shapes[anchor]))));
            if !placing.relative.is_empty() {
                let along = |shape| progress(placing.relative, shape, 0.0);
                let beyond = |&anchor: &usize| weight(anchor) * (5.0 * (along(shape) - along(&shapes[anchor]))).tanh();
                side.push(others().map(beyond).reduce(f32::max).unwrap_or(-1.0));
            }
        }
        self.ordinal = placing.ordinal.saturating_sub(1).into();
        true
    }

    fn rank(&self, values: &[f32], region: usize) -> Rank {
        let Some(&value) = values.get(region) else { return Rank::default() };
        let mut rank = Rank { applies: true, value, ..Rank::default() };
        let mut best_other = f32::NEG_INFINITY;
        for other in self.kin(region) {
            rank.ahead += usize::from(values[other] > value);
            if self.prominent[other] {
                rank.prominent_ahead += usize::from(values[other] > value);
                best_other = best_other.max(values[other]);
            }
        }
        // Alone, it leads by as much as it is in the right place.
        let lead = if best_other.is_finite() { 3.0 * (value - best_other) } else { 1.0 + 2.0 * value.min(0.0) };
        Rank { lead: lead.clamp(-1.0, 1.0), ..rank }
    }

    /// For the mention last turned to.
    pub fn features(&self, region: usize) -> [f32; PLACE_FEATURES] {
        let ranks = self.values.each_ref().map(|values| self.rank(values, region));
        place_features(ranks, self.ordinal, self.prominent[region])
    }
}

features! {
    pub(super) fn place_features(ranks: [Rank; 5], wanted: usize, prominent: bool) -> [f32; PLACE_FEATURES] {
        let [own, size, shared, side, close] = ranks;
        let first = f32::from(wanted == 0);
        ---
        in_place: first * own.value,
        place_among_kin: own.is(own.ahead, wanted),
        place_among_prominent: own.is(own.prominent_ahead, wanted),
        kin_ahead: damped(own.ahead.abs_diff(wanted)) * 2.0,
        place_lead: first * own.lead,
        size_among_kin: size.is(size.ahead, wanted),
        size_lead: size.lead,
        in_shared_place: first * shared.value,
        shared_place_among_prominent: shared.is(shared.prominent_ahead, wanted),
        shared_place_lead: first * shared.lead,
        side_of_anchor: side.value,
        side_lead: side.lead,
        close_to_anchor: close.value,
        closeness_lead: close.lead,
        placed_but_tiny: (own.applies | shared.applies) & !prominent,
    }
}
