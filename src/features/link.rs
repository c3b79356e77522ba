//! Features of a mention and a region: whether the words name its category, and how it ranks among
//! the other boxes that they name.

use super::counts::Noun;
use super::layout::Category;
use super::{Counts, Layout, damped, largest};
use crate::grid::Grid;
use crate::text::{Document, Lexicon, ParsedMention, Token};

/// How well a mention's words fit one category.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Fit {
    head_names: bool,
    head_covers: bool,
    container_names: bool,
    container_covers: bool,
    modifier_names: bool,
    head_similarity: f32,
    container_similarity: f32,
    head_seen: f32,
    pub head_rate: f32,
    container_seen: f32,
    container_rate: f32,
    /// Whether any of the above speaks for a link.
    plausible: bool,
}

impl Fit {
    fn new(mention: &ParsedMention, category: &Category, lexicon: &Lexicon, counts: &Counts) -> Self {
        // A listed category has its own words, and WordNet would make a "hot dog" a kind of dog.
        let unlisted = category.listed == 0;
        let names = |token: &Token| {
            unlisted && (token.lemma_key == category.noun_key || lexicon.is_kind_of(token.word, category.noun))
        };
        let head = &mention.head;
        let container = mention.container.as_ref();
        let (head_seen, head_rate) = counts.link_rate(Noun::Head, head, category.key);
        let (container_seen, container_rate) =
            container.map(|token| counts.link_rate(Noun::Container, token, category.key)).unwrap_or_default();
        let head_names = mention.head_naming.named & category.listed != 0 || names(head);
        let head_covers =
            mention.head_naming.loose & category.listed != 0 || lexicon.is_kind_of(category.noun, mention.lemma);
        let container_names = mention.container_naming.named & category.listed != 0 || container.is_some_and(names);
        Self {
            head_names,
            head_covers,
            container_names,
            container_covers: mention.container_naming.loose & category.listed != 0,
            modifier_names: mention.modifier_naming.named & category.listed != 0,
            head_similarity: lexicon.similarity(mention.lemma, category.noun),
            container_similarity: container.map_or(0.0, |x| lexicon.similarity(lexicon[x.word].lemma, category.noun)),
            head_seen,
            head_rate,
            container_seen,
            container_rate,
            plausible: head_names || head_covers || container_names || head_rate > 0.3,
        }
    }
}

pub(super) struct Namings {
    /// By mention and category.
    pub fits: Grid<Fit>,
    /// By category: the share of captions that may mention it.
    pub salience: Vec<f32>,
}

impl Namings {
    pub fn new(document: &Document, layout: &Layout, lexicon: &Lexicon, counts: &Counts) -> Self {
        let fits = Grid::from_fn(document.mentions.len(), layout.categories.len(), |mention, category| {
            Fit::new(&document.mentions[mention], &layout.categories[category], lexicon, counts)
        });
        let salience = (0..layout.categories.len()).map(|category| {
            let mentioning = document.captions.iter().filter(|&c| c.clone().any(|m| fits[(m, category)].plausible));
            mentioning.count() as f32 / document.captions.len().max(1) as f32
        });
        Self { salience: salience.collect(), fits }
    }

    /// The regions whose category the mention may mean.
    pub fn candidates(&self, layout: &Layout, mention: usize) -> impl Iterator<Item = usize> {
        let fitting = layout.categories.iter().zip(self.fits.row(mention)).filter(|(_, fit)| fit.plausible);
        fitting.flat_map(|(category, _)| category.regions.iter().copied())
    }
}

features! {
    fn link_features(
        document: &Document, layout: &Layout, namings: &Namings, candidates: &[Vec<usize>], index: usize, region: usize,
    ) -> [f32; LINK_FEATURES] {
        let mention = &document.mentions[index];
        let shape = &layout.shapes[region];
        let fit_of = |mention: usize| shape.category.map(|category| namings.fits[(mention, category)]).unwrap_or_default();
        let fit = fit_of(index);
        let rivals = if fit.plausible { &candidates[index][..] } else { &[] };
        let larger = rivals.iter().filter(|&&rival| layout.shapes[rival].area > shape.area).count();
        let touches = |other: Option<usize>| {
            let boxes = other.filter(|_| fit.plausible).map_or(&[][..], |other| &candidates[other]);
            largest(boxes.iter().map(|&other| layout.contact(region, other)))
        };
        let named_before = (document.neighbours(index).start..index).filter(|&other| fit.plausible && fit_of(other).plausible).count();
        ---
        head_names: fit.head_names,
        head_covers: fit.head_covers,
        container_names: fit.container_names,
        container_covers: fit.container_covers,
        modifier_names: fit.modifier_names,
        head_similarity: fit.head_similarity,
        container_similarity: fit.container_similarity,
        head_seen: fit.head_seen,
        head_rate: fit.head_rate,
        container_seen: fit.container_seen,
        container_rate: fit.container_rate,
        only_candidate: rivals.len() == 1,
        rank_among_candidates: damped(larger),
        within_stated_count: fit.plausible && larger < usize::from(mention.quantity.max(u8::from(!mention.plural))),
        count_matches: fit.plausible && rivals.len() == usize::from(mention.quantity),
        rank_follows_caption: fit.plausible && larger == named_before,
        touches_previous: touches(document.previous(index)),
        touches_next: touches(document.next(index)),
    }
}

pub(super) fn all_link_features(document: &Document, layout: &Layout, namings: &Namings) -> Vec<[f32; LINK_FEATURES]> {
    let mentions = document.mentions.len();
    let candidates: Vec<Vec<usize>> = (0..mentions).map(|m| namings.candidates(layout, m).collect()).collect();
    let mut rows = Vec::with_capacity(mentions * layout.len());
    for mention in 0..mentions {
        rows.extend(
            (0..layout.len()).map(|region| link_features(document, layout, namings, &candidates, mention, region)),
        );
    }
    rows
}
