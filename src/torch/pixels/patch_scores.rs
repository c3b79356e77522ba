//! The vision model's scores of its own boxes, pooled over a scene's.

use crate::features::largest;
use crate::grid::Grid;
use crate::inference::Scores;
use crate::scene::{Label, Rect};
use crate::text::Document;

/// Proposals for each mention, and for a whole scene.
const PROPOSALS: [usize; 2] = [8, 64];

/// What was seen in a picture.
pub(crate) struct PatchScores {
    /// Each patch's box, in fractions of the picture.
    pub boxes: Vec<Rect>,
    /// By mention and patch: the logit of its phrase, and of its head alone.
    pub phrases: Grid<f32>,
    pub heads: Grid<f32>,
}

/// One way of scoring patches, as it bears on one region. Logits count from the mention's best patch.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Pooled {
    pub top: f32,
    pub best_loose: f32,
    pub best_tight: f32,
    /// The best of all, each less a penalty for its box's misfit.
    pub best_fitting: f32,
    /// Under the softmax of the logits.
    pub expected_overlap: f32,
    pub share_inside: f32,
}

/// The share of a patch's box that has to lie in a region to count as inside it.
const PATCH_INSIDE: f64 = 0.8;
const FLOOR: f32 = -10.0;

impl PatchScores {
    /// Intersection over union, by region and patch.
    pub fn overlaps(&self, regions: &[Rect]) -> Grid<f32> {
        Grid::from_fn(regions.len(), self.boxes.len(), |region, patch| regions[region].iou(&self.boxes[patch]) as f32)
    }

    /// Boxes that may be some mention's: each one's best in turn, without near copies.
    pub fn proposals(&self) -> Vec<Rect> {
        let ranked = |logits: &[f32]| {
            let mut order: Vec<usize> = (0..logits.len()).collect();
            order.sort_by(|&a, &b| logits[b].total_cmp(&logits[a]));
            order.truncate(PROPOSALS[0]);
            order
        };
        let rows = (0..self.phrases.rows()).flat_map(|mention| [self.phrases.row(mention), self.heads.row(mention)]);
        let rankings: Vec<_> = rows.map(ranked).collect();
        let mut chosen: Vec<Rect> = Vec::new();
        for &patch in (0..PROPOSALS[0]).flat_map(|rank| rankings.iter().filter_map(move |ranking| ranking.get(rank))) {
            if chosen.len() < PROPOSALS[1] && chosen.iter().all(|known| known.iou(&self.boxes[patch]) < 0.85) {
                chosen.push(self.boxes[patch]);
            }
        }
        chosen
    }

    /// By mention and region: its phrase, its head, and the phrases of its likely chain.
    pub(super) fn pooled(
        &self,
        regions: &[Rect],
        overlaps: &Grid<f32>,
        document: &Document,
        scores: &Scores,
    ) -> [Grid<Pooled>; 3] {
        let mentions = self.phrases.rows();

        let mut chains = Grid::filled(mentions, self.boxes.len(), 0.0);
        for mention in 0..mentions {
            let weight = |other: usize| {
                let partner =
                    if other == mention { 1.0 } else { scores.relation[(mention, other)][Label::Coreference as usize] };
                partner * if document.mentions[other].pronoun.is_some() { 0.02 } else { 1.0 }
            };
            let total: f32 = (0..mentions).map(weight).sum();
            for other in 0..mentions {
                let share = weight(other) / total;
                chains
                    .row_mut(mention)
                    .iter_mut()
                    .zip(self.phrases.row(other))
                    .for_each(|(sum, logit)| *sum += share * logit);
            }
        }
        // Per region: each patch that matters, with its overlap, its misfit and whether it lies inside.
        let near = regions.iter().enumerate().map(|(region, rect)| {
            let patches = self.boxes.iter().zip(overlaps.row(region)).enumerate().map(|(patch, (own, &overlap))| {
                (patch, overlap, 4.0 * (overlap + 1e-3).ln(), rect.shared_area(own) > PATCH_INSIDE * own.area())
            });
            patches.filter(|&(_, overlap, _, inside)| overlap > 0.1 || inside).collect()
        });
        let near: Vec<Vec<_>> = near.collect();
        [&self.phrases, &self.heads, &chains].map(|logits| {
            let mut pooled = Grid::filled(mentions, regions.len(), Pooled::default());
            for mention in 0..mentions {
                let top = largest(logits.row(mention).iter().map(|logit| logit + 100.0)) - 100.0;
                let weights: Vec<f32> = logits.row(mention).iter().map(|logit| (logit - top).exp()).collect();
                let total: f32 = weights.iter().sum();
                for (cell, near) in pooled.row_mut(mention).iter_mut().zip(&near) {
                    *cell = Pooled { top, best_loose: FLOOR, best_tight: FLOOR, best_fitting: FLOOR, ..*cell };
                    for &(patch, overlap, misfit, inside) in near {
                        let logit = logits[(mention, patch)] - top;
                        let share = weights[patch] / total;
                        cell.best_loose = cell.best_loose.max(if overlap > 0.5 { logit } else { FLOOR });
                        cell.best_tight = cell.best_tight.max(if overlap > 0.75 { logit } else { FLOOR });
                        cell.best_fitting = cell.best_fitting.max(logit + misfit);
                        cell.expected_overlap += share * overlap;
                        cell.share_inside += share * f32::from(inside);
                    }
                }
            }
            pooled
        })
    }
}
