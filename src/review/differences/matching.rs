//! Which captions, mentions and boxes of two rows of one image are the same ones, in whatever order they are listed.

use crate::engine::corrections::RegionKey;
use crate::scene::{Gold, Region, Scene, Span};

/// A detected box stands for a drawn one that it overlaps by this much, as in the detection figures.
const DETECTED_OVERLAP: f64 = 0.5;

/// For each of theirs, the index of ours.
pub(super) struct Matching {
    pub captions: Vec<Option<usize>>,
    pub mentions: Vec<Option<usize>>,
    pub regions: Vec<Option<usize>>,
}

impl Matching {
    pub fn new(ours: &Gold, theirs: &Gold) -> Self {
        let captions = pair_up(&ours.scene.captions, &theirs.scene.captions, |a, b| f64::from(a.text == b.text));
        let overlap = |own: &Span, other: &Span| match captions[other.caption_index] {
            Some(caption_index) => own.overlap(Span { caption_index, ..*other }) as f64,
            None => 0.0,
        };
        let mentions = pair_up(ours.spans(), theirs.spans(), overlap);
        Self { captions, mentions, regions: regions(&ours.scene, &theirs.scene) }
    }
}

fn regions(ours: &Scene, theirs: &Scene) -> Vec<Option<usize>> {
    if ours.regions == theirs.regions {
        return (0..ours.regions.len()).map(Some).collect();
    }
    let likeness = |own: &Region, other: &Region| {
        let overlap = own.rect().zip(other.rect()).map_or(0.0, |(own, other)| own.iou(&other));
        let is_detected = own.detected != other.detected && overlap >= DETECTED_OVERLAP;
        if is_detected { overlap } else { RegionKey::new(other).likeness(own) }
    };
    pair_up(&ours.regions, &theirs.regions, likeness)
}

/// One to one, the most alike first. Things with no likeness stay alone.
fn pair_up<T>(ours: &[T], theirs: &[T], likeness: impl Fn(&T, &T) -> f64) -> Vec<Option<usize>> {
    let all = crate::grid::cells(theirs.len(), ours.len());
    let mut pairs: Vec<_> = all
        .map(|(other, own)| (likeness(&ours[own], &theirs[other]), other, own))
        .filter(|pair| pair.0 > 0.0)
        .collect();
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut partners = vec![None; theirs.len()];
    let mut is_taken = vec![false; ours.len()];
    for (_, other, own) in pairs {
        if partners[other].is_none() && !is_taken[own] {
            partners[other] = Some(own);
            is_taken[own] = true;
        }
    }
    partners
}
