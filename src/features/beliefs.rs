//! Features of what the scorer's last round believed.
//!
//! A pair alone cannot see that both its mentions corefer with a third, or that a box is already
//! taken. These features give the next round that view: the first round's soft entities, their
//! rivals, and their boxes.

use std::cell::OnceCell;

use super::layout::REDRAWN;
use super::{Features, largest};
use crate::grid::{Grid, keep_into};

/// Probabilities by mention and mention, or by mention and region. Diagonals are 0.
#[derive(Debug, Clone)]
pub(crate) struct Beliefs {
    pub coreference: Grid<f32>,
    /// That the row is a subset of the column.
    pub subset: Grid<f32>,
    pub link: Grid<f32>,
}

impl Beliefs {
    pub fn none(scene: &Features) -> Self {
        let square = Grid::filled(scene.mention_count(), scene.mention_count(), 0.0);
        Self {
            link: Grid::filled(scene.mention_count(), scene.layout.len(), 0.0),
            coreference: square.clone(),
            subset: square,
        }
    }
}

/// Beliefs below this are taken as none, which keeps every product below sparse.
const NEGLIGIBLE: f32 = 0.03;

/// The rows of a sparse matrix.
#[derive(Debug, Clone)]
pub(crate) struct Weights {
    entries: Vec<(usize, f32)>,
    ends: Vec<usize>,
}

impl Weights {
    /// Scales down each row whose sum is past 1.
    fn new<W: Iterator<Item = f32>>(rows: usize, columns: usize, row: impl Fn(usize) -> W) -> Self {
        let mut entries = vec![(0, 0.0); rows * columns];
        let mut ends = vec![0; rows + 1];
        for index in 0..rows {
            let room = &mut entries[ends[index]..];
            let count = keep_into(room, (0..).zip(row(index)).map(|entry| (entry, entry.1 > NEGLIGIBLE)));
            let total: f32 = room[..count].iter().map(|(_, weight)| weight).sum();
            if total > 1.0 {
                room[..count].iter_mut().for_each(|(_, weight)| *weight *= 1.0 / total);
            }
            ends[index + 1] = ends[index] + count;
        }
        Self { entries, ends }
    }

    #[inline]
    pub fn row(&self, row: usize) -> &[(usize, f32)] {
        &self.entries[self.ends[row]..self.ends[row + 1]]
    }

    #[inline]
    fn mean(&self, row: usize, value: impl Fn(usize) -> f32) -> f32 {
        self.row(row).iter().map(|&(column, weight)| weight * value(column)).sum()
    }

    fn times(&self, matrix: &Grid<f32>) -> Grid<f32> {
        match matrix.columns() {
            8.. => self.times_in_blocks::<8>(matrix),
            4.. => self.times_in_blocks::<4>(matrix),
            _ => self.times_in_blocks::<1>(matrix),
        }
    }

    /// Sums `N` columns at a time, in registers. A row's last block may overlap the one before it.
    fn times_in_blocks<const N: usize>(&self, matrix: &Grid<f32>) -> Grid<f32> {
        let columns = matrix.columns();
        let mut product = Grid::filled(self.ends.len() - 1, columns, 0.0);
        for row in (0..product.rows()).filter(|&row| !self.row(row).is_empty()) {
            let entries = self.row(row);
            for first in (0..columns.div_ceil(N)).map(|block| (block * N).min(columns - N)) {
                let mut sums = [0.0; N];
                for &(source, weight) in entries {
                    let block = &matrix.cells()[source * columns + first..][..N];
                    sums.iter_mut().zip(block).for_each(|(sum, value)| *sum += weight * value);
                }
                product.row_mut(row)[first..][..N].copy_from_slice(&sums);
            }
        }
        product
    }
}

/// Beliefs with what follows from them.
pub(crate) struct BeliefSummary<'a> {
    features: &'a Features,
    beliefs: &'a Beliefs,
    /// Each mention's soft entity, itself included, and its soft subsets and supersets.
    pub entity: Weights,
    pub subsets: Weights,
    pub supersets: Weights,
    /// Each mention's regions, and each region's mentions.
    pub regions: Weights,
    pub describers: Weights,
    chain_length: Vec<f32>,
    /// By mention: its expected number of boxes.
    box_count: Vec<f32>,
    /// By region: the expected number of entities that take it.
    takers: Vec<f32>,
    /// Only pairs and links that are in doubt need these, and many scenes have none.
    of_pairs: OnceCell<PairSummary>,
    of_links: OnceCell<LinkSummary>,
    /// How much a region is one of a mention's boxes drawn again; `None` if no box of the scene is.
    redrawn_boxes_of: Option<Grid<f32>>,
}

/// The beliefs of a mention's whole entity, by mention and mention.
struct PairSummary {
    coreference: Grid<f32>,
    subset: Grid<f32>,
    /// How much the entity shares a caption with another mention without being it.
    apart: Grid<f32>,
}

/// By mention and region.
struct LinkSummary {
    entity_link: Grid<f32>,
    /// How much of a region lies in a mention's boxes, and how much it holds them.
    in_boxes_of: Grid<f32>,
    around_boxes_of: Grid<f32>,
}

impl<'a> BeliefSummary<'a> {
    pub fn new(features: &'a Features, beliefs: &'a Beliefs) -> Self {
        let Beliefs { coreference, subset, link } = beliefs;
        let mentions = link.rows();
        let boxes = link.columns();
        let overlaps = &features.layout.overlaps;
        let with_itself = |mention: usize| {
            let partners = coreference.row(mention).iter().enumerate();
            partners.map(move |(other, &belief)| if other == mention { 1.0 } else { belief })
        };
        let regions = Weights::new(mentions, boxes, |mention| link.row(mention).iter().copied());
        let chain_length: Vec<f32> = (0..mentions).map(|m| 1.0 + coreference.row(m).iter().sum::<f32>()).collect();
        let mut takers = vec![0.0; boxes];
        for (mention, length) in chain_length.iter().enumerate() {
            takers.iter_mut().zip(link.row(mention)).for_each(|(takers, linked)| *takers += linked / length);
        }
        let redrawn = || Grid::from_fn(boxes, boxes, |a, b| f32::from(REDRAWN.contains(&overlaps[(a, b)])));
        let any_redrawn = overlaps.cells().iter().any(|overlap| REDRAWN.contains(overlap));
        Self {
            features,
            beliefs,
            entity: Weights::new(mentions, mentions, with_itself),
            subsets: Weights::new(mentions, mentions, |mention| subset.column(mention).copied()),
            supersets: Weights::new(mentions, mentions, |mention| subset.row(mention).iter().copied()),
            describers: Weights::new(boxes, mentions, |region| link.column(region).copied()),
            redrawn_boxes_of: any_redrawn.then(|| regions.times(&redrawn())),
            box_count: (0..mentions).map(|mention| link.row(mention).iter().sum()).collect(),
            of_pairs: OnceCell::new(),
            of_links: OnceCell::new(),
            takers,
            chain_length,
            regions,
        }
    }

    fn of_pairs(&self) -> &PairSummary {
        self.of_pairs.get_or_init(|| {
            let Beliefs { coreference, subset, .. } = self.beliefs;
            let mut apart = Grid::filled(subset.rows(), subset.rows(), 0.0);
            for i in 0..apart.rows() {
                for j in self.features.document.neighbours(i).filter(|&j| j != i) {
                    apart[(i, j)] = 1.0 - coreference[(i, j)];
                }
            }
            let entity = &self.entity;
            PairSummary {
                coreference: entity.times(coreference),
                subset: entity.times(subset),
                apart: entity.times(&apart),
            }
        })
    }

    fn of_links(&self) -> &LinkSummary {
        self.of_links.get_or_init(|| {
            let inside = &self.features.layout.inside;
            let holding = Grid::from_fn(inside.rows(), inside.rows(), |whole, part| inside[(part, whole)]);
            LinkSummary {
                entity_link: self.entity.times(&self.beliefs.link),
                in_boxes_of: self.regions.times(&holding),
                around_boxes_of: self.regions.times(inside),
            }
        })
    }

    /// A feature of the boxes that are drawn twice, which is 0 in a scene without any.
    fn if_redrawn(&self, feature: impl Fn(&Grid<f32>) -> f32) -> f32 {
        self.redrawn_boxes_of.as_ref().map_or(0.0, feature)
    }
}

/// A sum of probabilities on a scale that suits a network's input.
fn squashed(sum: f32) -> f32 {
    2.0 * sum / (sum + 2.0)
}

features! {
    pub(crate) fn mention_beliefs(summary: &BeliefSummary, mention: usize) -> [f32; MENTION_BELIEFS] {
        let Beliefs { coreference, subset, link } = summary.beliefs;
        let all = 0..link.rows();
        ---
        chain_length: squashed(summary.chain_length[mention] - 1.0),
        best_partner: largest(coreference.row(mention).iter().copied()),
        supersets: squashed(subset.row(mention).iter().sum()),
        subset_entities: squashed(all.map(|other| subset[(other, mention)] / summary.chain_length[other]).sum()),
        boxes: squashed(summary.box_count[mention]),
        entity_boxes: squashed(summary.entity.mean(mention, |other| summary.box_count[other])),
        best_box: largest(link.row(mention).iter().copied()),
        unclaimed_boxes: squashed(summary.takers.iter().map(|takers| (1.0 - takers).max(0.0)).sum()),
    }
}

features! {
    pub(crate) fn region_beliefs(summary: &BeliefSummary, region: usize) -> [f32; REGION_BELIEFS] {
        let link = &summary.beliefs.link;
        ---
        takers: squashed(summary.takers[region]),
        best_taker: largest((0..link.rows()).map(|mention| link[(mention, region)])),
    }
}

features! {
    pub(crate) fn pair_beliefs(summary: &BeliefSummary, i: usize, j: usize) -> [f32; PAIR_BELIEFS] {
        let Beliefs { coreference, subset, link } = summary.beliefs;
        let document = &summary.features.document;
        let entity = summary.of_pairs();
        let between = |matrix: &Grid<f32>, a: usize, b: usize| summary.entity.mean(b, |other| matrix[(a, other)]);
        let rival = |a: usize, b: usize| largest(document.neighbours(b).filter(|&k| k != b).map(|k| entity.coreference[(a, k)]));
        let beside = |a: usize, b: usize| largest(document.neighbours(b).map(|k| subset[(a, k)].max(subset[(k, a)])));
        let linked = |a: Option<usize>, b: Option<usize>| a.zip(b).map_or(0.0, |pair| coreference[pair]);
        let shared_boxes = |a: usize, b: usize| summary.regions.mean(a, |region| link[(b, region)]);
        let redrawn = |a: usize, b: usize| summary.if_redrawn(|of| summary.regions.row(b).iter().map(|&(region, _)| link[(b, region)] * of[(a, region)]).sum());
        let mut shared = 0.0;
        let mut either = 0.5;
        let () = for (a, b) in coreference.row(i).iter().zip(coreference.row(j)) {
            shared += a * b;
            either += a + b - a * b;
        };
        ---
        coreferent: coreference[(i, j)],
        i_subset: subset[(i, j)],
        j_subset: subset[(j, i)],
        shared_partners: shared / either,
        i_with_entity: entity.coreference[(j, i)],
        j_with_entity: entity.coreference[(i, j)],
        entities_coreferent: between(&entity.coreference, i, j),
        i_entity_subset: between(&entity.subset, i, j),
        j_entity_subset: between(&entity.subset, j, i),
        seen_apart: (between(&entity.apart, i, j) * summary.chain_length[i].max(summary.chain_length[j])).min(2.0),
        i_rival: rival(i, j),
        j_rival: rival(j, i),
        i_set_in_caption: beside(i, j),
        j_set_in_caption: beside(j, i),
        subset_through_third: summary.supersets.mean(i, |k| subset[(k, j)]) - summary.supersets.mean(j, |k| subset[(k, i)]),
        common_superset: summary.supersets.mean(i, |k| subset[(j, k)]),
        common_subset: summary.subsets.mean(i, |k| subset[(k, j)]),
        next_coreferent: linked(document.next(i), document.next(j)),
        previous_coreferent: linked(document.previous(i), document.previous(j)),
        crossed_neighbours: linked(document.next(i), document.previous(j)).max(linked(document.previous(i), document.next(j))),
        i_boxes_in_j: shared_boxes(i, j),
        j_boxes_in_i: shared_boxes(j, i),
        i_redrawn_in_j: redrawn(i, j),
        j_redrawn_in_i: redrawn(j, i),
        box_count_gap: squashed(summary.box_count[i]) - squashed(summary.box_count[j]),
    }
}

features! {
    pub(crate) fn link_beliefs(summary: &BeliefSummary, mention: usize, region: usize) -> [f32; LINK_BELIEFS] {
        let Beliefs { coreference, subset, link } = summary.beliefs;
        let document = &summary.features.document;
        let boxes = summary.of_links();
        let row = boxes.entity_link.row(mention);
        let unrelated = |k: usize| if k == mention { 0.0 } else { 1.0 - coreference[(mention, k)] - subset[(mention, k)] - subset[(k, mention)] };
        let mut rival_sum = 0.0;
        let mut rival_best = 0.0f32;
        let () = summary.describers.row(region).iter().for_each(|&(k, _)| {
            let claim = unrelated(k) * link[(k, region)];
            rival_sum += claim / summary.chain_length[k];
            rival_best = rival_best.max(claim);
        });
        let near = |matrix: &Grid<f32>, neighbour: fn(&crate::text::Document, usize) -> Option<usize>| {
            summary.entity.mean(mention, |k| neighbour(document, k).map_or(0.0, |other| matrix[(other, region)]))
        };
        let previous = crate::text::Document::previous;
        let next = crate::text::Document::next;
        ---
        linked: link[(mention, region)],
        entity_linked: row[region],
        superset_linked: summary.supersets.mean(mention, |k| link[(k, region)]),
        subset_linked: summary.subsets.mean(mention, |k| link[(k, region)]),
        rival_claims: squashed(rival_sum),
        best_rival_claim: rival_best,
        share_of_claims: entity_linked / (entity_linked + rival_sum + 0.02),
        share_of_boxes: linked / (summary.box_count[mention] + 0.02),
        behind_best_box: largest(row.iter().copied()) - entity_linked,
        better_boxes: squashed(row.iter().filter(|&&other| other > entity_linked).sum()),
        in_own_boxes: boxes.in_boxes_of[(mention, region)],
        around_own_boxes: boxes.around_boxes_of[(mention, region)],
        redraws_own_box: summary.if_redrawn(|of| of[(mention, region)]),
        redraws_related_box: summary.if_redrawn(|of| summary.subsets.mean(mention, |k| of[(k, region)]) + summary.supersets.mean(mention, |k| of[(k, region)])),
        in_previous_boxes: near(&boxes.in_boxes_of, previous),
        around_previous_boxes: near(&boxes.around_boxes_of, previous),
        in_next_boxes: near(&boxes.in_boxes_of, next),
        around_next_boxes: near(&boxes.around_boxes_of, next),
        in_subject_boxes: near(&boxes.in_boxes_of, |document, k| Some(document.neighbours(k).start)),
    }
}
