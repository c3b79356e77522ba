//! Phrase localisation: whether a mention's detected boxes are where its gold ones are.

use super::reading::Judged;
use crate::scene::{Rect, Region};

/// From gold mentions and their found ones, and each side's regions. Counts the mentions whose surest box
/// hits any gold one, those whose boxes' hull hits gold's hull, and all that have a gold box.
pub(super) fn hits<'a>(
    pairs: impl Iterator<Item = (&'a Judged, Option<&'a Judged>)>,
    regions: [&[Region]; 2],
) -> [f64; 3] {
    let rects = |mention: &Judged, side: usize| -> Vec<Rect> {
        let mut links: Vec<_> = mention.links.iter().collect();
        links.sort_by(|a, b| b.1.unwrap_or(0.0).total_cmp(&a.1.unwrap_or(0.0)));
        links.into_iter().filter_map(|(&region, _)| regions[side][region.0].rect()).collect()
    };
    let mut counts = [0.0; 3];
    let hit = |a: &Rect, b: &Rect| a.iou(b) >= 0.5;
    for (gold, found) in pairs.filter(|(gold, _)| !gold.links.is_empty()) {
        let gold = rects(gold, 0);
        let found = found.map(|found| rects(found, 1)).unwrap_or_default();
        let [gold_hull, found_hull] = [&gold, &found].map(|rects| rects.iter().copied().reduce(Rect::union));
        counts[0] += f64::from(found.first().is_some_and(|surest| gold.iter().any(|own| hit(own, surest))));
        counts[1] += f64::from(gold_hull.zip(found_hull).is_some_and(|(gold, found)| hit(&gold, &found)));
        counts[2] += 1.0;
    }
    counts
}
