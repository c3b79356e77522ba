//! The pixel heads' features: what was seen of each link, and how a belief in it stands among its rivals.

use super::patch_scores::Pooled;
use crate::engine::Scored;
use crate::features::{Features, Layout, damped, features, largest};
use crate::grid::{Grid, cells};
use crate::scene::{Label, LexicalType, Rect};
use crate::text::{Convention, Lists};

pub(crate) const PIXEL_FEATURES: usize =
    1 + 3 * SEEN_FEATURES + SETTING_FEATURES + LexicalType::COUNT + WORDING_FEATURES;

/// One scene, ready for a pixel head.
pub(crate) struct PixelFeatures {
    /// Per mention and region, mention by mention. The first column is for [`PixelFeatures::set_cosines`].
    pub rows: Vec<[f32; PIXEL_FEATURES]>,
    /// The belief that the first round starts from.
    pub prior: Grid<f32>,
    relation: Grid<[f32; 4]>,
    /// Per mention: its owner, and the mentions before and after it in its caption.
    ties: Vec<[Option<usize>; 3]>,
    /// By pair of regions: intersection over union, and the row's share that lies in the column.
    overlap: Grid<f32>,
    inside: Grid<f32>,
    /// Per region. Proposals have no category.
    areas: Vec<f32>,
    categories: Vec<Option<usize>>,
}

features! {
    fn seen_features(pooled: &Grid<Pooled>, pixel_features: &PixelFeatures, mention: usize, region: usize) -> [f32; SEEN_FEATURES] {
        let own = pooled[(mention, region)];
        let best = |cells: &mut dyn Iterator<Item = f32>| cells.fold(-20.0, f32::max);
        let elsewhere = best(&mut pixel_features.apart_from(region).map(|other| pooled[(mention, other)].best_fitting));
        let strangers = (0..pooled.rows()).filter(|&other| other != mention && pixel_features.is(mention, other, Label::Null) > 0.5);
        let strangers = strangers.map(|other| pooled[(other, region)]).collect::<Vec<_>>();
        ---
        top: own.top / 3.0 + 1.0,
        best_loose: own.best_loose / 4.0 + 1.0,
        best_tight: own.best_tight / 4.0 + 1.0,
        best_fitting: own.best_fitting / 4.0 + 1.0,
        nearly_best: own.best_loose.exp(),
        expected_overlap: own.expected_overlap.sqrt() * 2.0,
        share_inside: own.share_inside,
        over_kin: ((own.best_fitting - best(&mut pixel_features.kin(region).map(|other| pooled[(mention, other)].best_fitting))) / 3.0).tanh(),
        outright: (own.best_loose + own.top).max(-9.0) / 2.0 + 2.0,
        over_other_regions: ((own.best_fitting - elsewhere) / 3.0).tanh(),
        over_strangers: ((own.best_fitting - best(&mut strangers.iter().map(|other| other.best_fitting))) / 3.0).tanh(),
        over_strangers_outright: ((own.best_fitting + own.top - best(&mut strangers.iter().map(|other| other.best_fitting + other.top))) / 3.0).tanh(),
    }
}

features! {
    fn setting_features(
        pixel_features: &PixelFeatures, chains: &Grid<Pooled>, scored: &Scored, convention: Convention,
        rect: &Rect, index: usize, region: usize,
    ) -> [f32; SETTING_FEATURES] {
        let Scored { features: Features { document, .. }, scores, .. } = scored;
        let mention = &document.mentions[index];
        let holds = |other: Option<usize>| other.map_or(0.0, |other| chains[(other, region)].share_inside);
        ---
        all_described: convention == Convention::Flickr30k,
        centre_x: ((rect.left + rect.right - 1.0).abs() * 2.0) as f32,
        centre_y: ((rect.top + rect.bottom - 1.0) * 2.0) as f32,
        width: rect.width() as f32 * 2.0,
        height: rect.height() as f32 * 2.0,
        log_area: (rect.area() as f32).ln().max(-10.0) / 2.0 + 2.0,
        regions: damped(chains.columns()),
        kin: damped(pixel_features.kin(region).count()),
        prior: log_odds(pixel_features.prior[(index, region)]),
        plural: mention.plural,
        quantity: damped(mention.quantity.into()),
        pronoun: mention.pronoun.is_some(),
        coloured: mention.colours != 0,
        opens_caption: document.previous(index).is_none(),
        boxless: scores.cardinality[index][0],
        one_box: scores.cardinality[index][1],
        visual: scores.visual[index],
        chain_length: (0..chains.rows()).map(|other| pixel_features.is(index, other, Label::Coreference)).sum::<f32>() / 3.0,
        has_parts: pixel_features.parts(index).next().is_some(),
        holds_parts: largest(pixel_features.parts(index).map(|part| holds(Some(part)))),
        holds_previous: holds(pixel_features.ties[index][1]),
        holds_next: holds(pixel_features.ties[index][2]),
    }
}

features! {
    /// The vision model cannot tell left from right, so these say when the text's belief is the one to go by.
    fn wording_features(
        pixel_features: &PixelFeatures, scored: &Scored, placed: f32, rect: &Rect, mention: usize, region: usize,
    ) -> [f32; WORDING_FEATURES] {
        let placing = scored.features.document.mentions[mention].placing;
        let said = |direction: Lists| f32::from((placing.own | placing.shared).contains(direction));
        let prior = &pixel_features.prior;
        ---
        is_placed: placed,
        placed_prior: placed * log_odds(prior[(mention, region)]) * 2.0,
        placed_lead: placed * (prior[(mention, region)] - largest(pixel_features.kin(region).map(|other| prior[(mention, other)]))) * 2.0,
        on_its_side: (said(Lists::RIGHT) - said(Lists::LEFT)) * (rect.left + rect.right - 1.0) as f32 * 2.0,
    }
}

features! {
    fn standing_features(pixel_features: &PixelFeatures, belief: &Grid<f32>, mention: usize, region: usize) -> [f32; STANDING_FEATURES] {
        let weighted = |label: Label| (0..belief.rows()).map(move |other| pixel_features.is(mention, other, label) * belief[(other, region)]);
        let partners = (0..belief.rows()).map(|other| pixel_features.is(mention, other, Label::Coreference)).sum::<f32>();
        let placed = |other: Option<usize>, fit: &dyn Fn(usize) -> f32| {
            other.map_or(0.0, |other| largest(belief.row(other).iter().enumerate().map(|(at, belief)| belief * fit(at))))
        };
        let around = |at: usize| pixel_features.inside[(region, at)];
        let within = |at: usize| pixel_features.inside[(at, region)];
        let [owner, previous, next] = pixel_features.ties[mention];
        ---
        odds: log_odds(belief[(mention, region)]),
        probability: belief[(mention, region)] * 2.0,
        of_chain: log_odds(weighted(Label::Coreference).sum::<f32>() / partners),
        of_strangers: largest(weighted(Label::Null)) * 2.0,
        of_subsets: largest(weighted(Label::Superset)) * 2.0,
        of_supersets: largest(weighted(Label::Subset)) * 2.0,
        best_elsewhere: largest(pixel_features.apart_from(region).map(|other| belief[(mention, other)])) * 2.0,
        sum_elsewhere: pixel_features.apart_from(region).map(|other| belief[(mention, other)]).sum::<f32>().min(4.0) / 2.0,
        best_of_kin: largest(pixel_features.kin(region).map(|other| belief[(mention, other)])) * 2.0,
        size_among_believed: (largest(pixel_features.kin(region).map(|other| belief[(mention, other)] * pixel_features.areas[other])) / pixel_features.areas[region] + 0.05).ln().min(5.0) / 3.0,
        best_twin: placed(Some(mention), &|at| f32::from(pixel_features.overlap[(region, at)] >= 0.5)) * 2.0,
        within_own: placed(Some(mention), &around),
        around_own: placed(Some(mention), &within),
        has_owner: owner.is_some(),
        within_owner: placed(owner, &around) * 2.0,
        around_parts: largest(pixel_features.parts(mention).map(|part| placed(Some(part), &within))) * 2.0,
        touches_previous: placed(previous, &|at| around(at).max(within(at))),
        touches_next: placed(next, &|at| around(at).max(within(at))),
    }
}

fn log_odds(probability: f32) -> f32 {
    let probability = probability.clamp(1e-3, 1.0 - 1e-3);
    (probability / (1.0 - probability)).ln() / 3.0
}

impl PixelFeatures {
    /// Regions are in fractions of the picture. Proposed ones have no layout, and those with features of
    /// their own nothing `pooled`.
    pub fn new(
        scored: &Scored,
        convention: Convention,
        regions: &[Rect],
        given: Option<&Layout>,
        pooled: Option<[Grid<Pooled>; 3]>,
    ) -> Self {
        let Scored { features: Features { document, .. }, scores, owners, .. } = scored;
        let mentions = document.mentions.len();
        let count = regions.len();
        let unseen = || std::array::from_fn(|_| Grid::filled(mentions, count, Pooled::default()));
        let pooled = pooled.unwrap_or_else(unseen);
        let between = |measure: fn(&Rect, &Rect) -> f64| {
            Grid::from_fn(count, count, |a, b| if a == b { 0.0 } else { measure(&regions[a], &regions[b]) as f32 })
        };
        let mut pixel_features = Self {
            rows: Vec::new(),
            prior: given
                .map(|_| scores.affinity.clone())
                .unwrap_or_else(|| Grid::from_fn(mentions, count, |m, r| pooled[2][(m, r)].best_fitting.exp() / 2.0)),
            relation: scores.relation.clone(),
            ties: (0..mentions)
                .map(|mention| [owners[mention], document.previous(mention), document.next(mention)])
                .collect(),
            areas: regions.iter().map(|rect| rect.area().max(1e-9) as f32).collect(),
            categories: (0..count).map(|region| given?.shapes[region].category).collect(),
            overlap: between(Rect::iou),
            inside: between(|a, b| a.shared_area(b) / a.area()),
        };
        let has_place_words = |&other: &usize| {
            let placing = document.mentions[other].placing;
            let is_compared =
                placing.own.intersects(Lists::SIZES) && document.mentions[other].lists.contains(Lists::DEFINITE);
            is_compared
                || placing.own.intersects(Lists::PLACES)
                || (placing.shared | placing.relative).intersects(Lists::SIDEWAYS)
        };
        let with_words: Vec<usize> = (0..mentions).filter(has_place_words).collect();
        let placed: Vec<f32> = (0..mentions)
            .map(|mention| {
                largest(with_words.iter().map(|&other| pixel_features.is(mention, other, Label::Coreference)))
            })
            .collect();
        let rows = cells(mentions, count).map(|(mention, region)| {
            let seen = pooled.each_ref().map(|pooled| seen_features(pooled, &pixel_features, mention, region));
            let setting =
                setting_features(&pixel_features, &pooled[2], scored, convention, &regions[region], mention, region);
            let wording = wording_features(&pixel_features, scored, placed[mention], &regions[region], mention, region);
            let values = [0.0].iter().chain(seen.as_flattened()).chain(&setting);
            let mut values = values.chain(&scores.types[mention]).chain(&wording);
            std::array::from_fn(|_| values.next().copied().unwrap_or_default())
        });
        pixel_features.rows = rows.collect();
        pixel_features
    }

    pub fn set_cosines(&mut self, cosines: &Grid<f32>) {
        self.rows.iter_mut().zip(cosines.cells()).for_each(|(row, cosine)| row[0] = 2.0 * cosine);
    }

    pub fn standings(&self, belief: &Grid<f32>) -> impl Iterator<Item = [f32; STANDING_FEATURES]> {
        cells(belief.rows(), belief.columns())
            .map(move |(mention, region)| standing_features(self, belief, mention, region))
    }

    /// The probability that a mention is this to another.
    fn is(&self, mention: usize, other: usize, label: Label) -> f32 {
        if mention == other {
            f32::from(label == Label::Coreference)
        } else {
            self.relation[(mention, other)][label as usize]
        }
    }

    fn apart_from(&self, region: usize) -> impl Iterator<Item = usize> {
        (0..self.overlap.rows()).filter(move |&other| other != region && self.overlap[(region, other)] < 0.5)
    }

    /// The other regions of a region's category.
    fn kin(&self, region: usize) -> impl Iterator<Item = usize> {
        let category = self.categories[region];
        (0..self.categories.len())
            .filter(move |&other| other != region && category.is_some() && self.categories[other] == category)
    }

    fn parts(&self, owner: usize) -> impl Iterator<Item = usize> {
        (0..self.ties.len()).filter(move |&part| self.ties[part][0] == Some(owner))
    }
}
