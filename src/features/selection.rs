//! Which pairs and links are worth scoring.
//!
//! Most are of words that training saw together many times and never related, such as a dog and a street. And in a
//! long text, a mention can only be compared with so many others if the work is to grow with its length.

use super::counts::{Tally, is_ruled_out};
use super::naming::Namings;
use super::{Counts, Layout};
use crate::grid::Grid;
use crate::text::Document;

/// Of a mention or a region in its scene. The limits keep both below 65,536.
pub(crate) type Position = u16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coverage {
    All,
    /// Not what the counts rule out.
    Plausible,
}

/// With no more mentions than this, scoring everything costs little, and odd wordings get their chance.
const FEW_MENTIONS: usize = 4;
/// In a long scene, a mention is paired with this many just before it, and a noun with the most alike of the earlier ones.
const NEARBY: usize = 24;
const ALIKE: usize = 20;

/// Whether a scene has too many mentions for all of them to be compared.
pub(crate) fn is_long(mentions: usize) -> bool {
    mentions > 64
}

impl Coverage {
    pub(super) fn for_scene(self, document: &Document) -> Self {
        if document.mentions.len() <= FEW_MENTIONS { Self::All } else { self }
    }
}

/// By the later mention, and then from the nearest earlier one backwards. Each comes with its counts.
pub(super) fn pairs(
    document: &Document,
    similarity: &Grid<f32>,
    counts: &Counts,
    coverage: Coverage,
) -> (Vec<(Position, Position)>, Vec<Tally>) {
    let mentions = &document.mentions;
    let reach = if is_long(mentions.len()) { NEARBY } else { mentions.len() };
    let mut cells = Vec::with_capacity(mentions.len() * mentions.len().min(2 * (NEARBY + ALIKE)) / 2);
    for (later, mention) in mentions.iter().enumerate() {
        let nearby = later.saturating_sub(reach);
        // One "it" has nothing to do with another that is sentences away.
        let distant = if mention.pronoun.is_some() { 0 } else { nearby };
        let earlier = (nearby..later).rev().chain(most_alike(&similarity.row(later)[..distant]));
        cells.extend(earlier.map(|earlier| (earlier as Position, later as Position)));
    }
    let mut tallies = counts.relation_tallies(mentions, &cells);
    if coverage == Coverage::Plausible {
        // A container, or a pronoun, may stand for anything.
        let is_plain: Vec<bool> = mentions.iter().map(|m| m.pronoun.is_none() && m.container.is_none()).collect();
        let mut kept = 0;
        for at in 0..cells.len() {
            let (i, j) = cells[at];
            let skipped = is_plain[usize::from(i)] & is_plain[usize::from(j)] & is_ruled_out(tallies[at]);
            cells[kept] = cells[at];
            tallies[kept] = tallies[at];
            kept += usize::from(!skipped);
        }
        cells.truncate(kept);
        tallies.truncate(kept);
    }
    (cells, tallies)
}

/// The positions of the [`ALIKE`] largest similarities, the last first. A tie goes to the later.
fn most_alike(similarities: &[f32]) -> impl Iterator<Item = usize> {
    let mut positions: Vec<usize> = (0..similarities.len()).collect();
    if positions.len() > ALIKE {
        positions.select_nth_unstable_by(ALIKE, |&a, &b| similarities[b].total_cmp(&similarities[a]).then(b.cmp(&a)));
        positions.truncate(ALIKE);
        positions.sort_unstable();
    }
    positions.into_iter().rev()
}

/// Mention by mention.
pub(super) fn links(layout: &Layout, namings: &Namings, coverage: Coverage) -> Vec<(Position, Position)> {
    let mut cells = Vec::with_capacity(namings.fits.rows() * layout.len());
    for mention in 0..namings.fits.rows() {
        let fits = namings.fits.row(mention);
        let is_scored = |&region: &usize| {
            coverage == Coverage::All || layout.shapes[region].category.is_none_or(|at| !fits[at].ruled_out)
        };
        cells.extend((0..layout.len()).filter(is_scored).map(|region| (mention as Position, region as Position)));
    }
    cells
}
