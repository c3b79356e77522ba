//! Features of a mention and a region: whether the words name its category, and how it ranks among
//! the other boxes that they name.

use super::naming::{Fit, Namings};
use super::place::{PLACE_FEATURES, Placer};
use super::{Layout, Position, damped, largest};
use crate::text::{Document, ParsedMention};

pub(crate) const LINK_FEATURES: usize = NAME_FEATURES + PLACE_FEATURES;

/// How a region stands among the others that a mention may mean. All zeros if the mention cannot mean it.
#[derive(Default)]
pub(super) struct Rivalry {
    candidates: usize,
    larger: usize,
    /// The earlier mentions of the sentence that may mean the region too.
    named_before: usize,
    /// The single things that its caption has brought in before, and that may be the region.
    introduced_before: usize,
    touches_previous: f32,
    touches_next: f32,
}

impl Rivalry {
    fn new(
        document: &Document,
        layout: &Layout,
        namings: &Namings,
        introduced: &[usize],
        index: usize,
        region: usize,
    ) -> Self {
        let shape = &layout.shapes[region];
        let rivals = namings.candidates(index);
        let touches = |other: Option<usize>| {
            let boxes = other.map_or(&[][..], |other| namings.candidates(other));
            largest(boxes.iter().map(|&other| layout.contact(region, other)))
        };
        let may_mean =
            |&other: &usize| shape.category.is_some_and(|category| namings.fits[(other, category)].plausible);
        Self {
            candidates: rivals.len(),
            larger: rivals.iter().filter(|&&rival| layout.shapes[rival].area > shape.area).count(),
            named_before: (document.neighbours(index).start..index).filter(may_mean).count(),
            introduced_before: shape.category.map_or(0, |category| introduced[category]),
            touches_previous: touches(document.previous(index)),
            touches_next: touches(document.next(index)),
        }
    }
}

features! {
    pub(super) fn link_features(
        mention: &ParsedMention, fit: &Fit, rivalry: &Rivalry, best_of_mention: f32, best_of_category: f32,
    ) -> [f32; NAME_FEATURES] {
        let Rivalry { candidates, larger, named_before, introduced_before, .. } = *rivalry;
        ---
        head_names: fit.head_names,
        head_covers: fit.head_covers,
        container_names: fit.container_names,
        container_covers: fit.container_covers,
        modifier_names: fit.modifier_names,
        head_similarity: fit.head_similarity,
        container_similarity: fit.container_similarity,
        head_seen: fit.of_head.seen,
        head_rate: fit.of_head.linked,
        container_seen: fit.of_container.seen,
        container_rate: fit.of_container.linked,
        only_candidate: candidates == 1,
        rank_among_candidates: damped(larger),
        within_stated_count: fit.plausible && larger < usize::from(mention.quantity.max(u8::from(!mention.plural))),
        count_matches: fit.plausible && candidates == usize::from(mention.quantity),
        rank_follows_caption: fit.plausible && larger == named_before,
        touches_previous: rivalry.touches_previous,
        touches_next: rivalry.touches_next,
        exactness: fit.exactness,
        namesake: fit.namesake,
        gender_clash: fit.gender_clash,
        names_another: fit.names_another,
        mention_fits_better: best_of_mention - fit.strength(),
        category_fits_better: best_of_category - fit.strength(),
        rank_follows_introductions: fit.plausible && larger == introduced_before,
        all_introduced: fit.plausible && introduced_before >= candidates,
    }
}

/// A row for each of these cells, which come mention by mention.
pub(super) fn all_link_features(
    document: &Document,
    layout: &Layout,
    namings: &Namings,
    mut cells: &[(Position, Position)],
) -> Vec<[f32; LINK_FEATURES]> {
    let mut rows = vec![[0.0; LINK_FEATURES]; cells.len()];
    let mut unfilled = rows.iter_mut();
    let mut placer = Placer::new(document, layout, namings);
    let mut introduced = vec![0; layout.categories.len()];
    let uncategorised = Fit::default();
    for (index, mention) in document.mentions.iter().enumerate() {
        if document.caption_of(index).start == index {
            introduced.fill(0);
        }
        let fits = namings.fits.row(index);
        let count = cells.iter().take_while(|cell| usize::from(cell.0) == index).count();
        let is_placed = count > 0 && placer.turn_to(index);
        for (&(_, region), row) in cells.split_off(..count).unwrap_or_default().iter().zip(&mut unfilled) {
            let region = usize::from(region);
            let category = layout.shapes[region].category;
            let fit = category.map_or(&uncategorised, |at| &fits[at]);
            let rivalry = match fit.plausible {
                true => Rivalry::new(document, layout, namings, &introduced, index, region),
                false => Rivalry::default(),
            };
            let best_of_category = category.map_or(0.0, |at| namings.best_of_category[at]);
            let named = link_features(mention, fit, &rivalry, namings.best_of_mention[index], best_of_category);
            row[..NAME_FEATURES].copy_from_slice(&named);
            if is_placed {
                row[NAME_FEATURES..].copy_from_slice(&placer.features(region));
            }
        }
        if !mention.plural && mention.determiner.introduces() {
            introduced.iter_mut().zip(fits).for_each(|(count, fit)| *count += usize::from(fit.plausible));
        }
    }
    rows
}
