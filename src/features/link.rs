//! Features of a mention and a region: whether the words name its category, and how it ranks among
//! the other boxes that they name.

use super::counts::LinkRate;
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
    fn new(
        mention: &ParsedMention,
        category: &Category,
        lexicon: &Lexicon,
        of_head: LinkRate,
        of_container: LinkRate,
    ) -> Self {
        // A listed category has its own words, and WordNet would make a "hot dog" a kind of dog.
        let unlisted = category.listed == 0;
        let names = |token: &Token| {
            unlisted && (token.lemma_key == category.noun_key || lexicon.is_kind_of(token.word, category.noun))
        };
        let head = &mention.head;
        let container = mention.container.as_ref();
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
            head_seen: of_head.seen,
            head_rate: of_head.linked,
            container_seen: of_container.seen,
            container_rate: of_container.linked,
            plausible: head_names || head_covers || container_names || of_head.linked > 0.3,
        }
    }
}

pub(super) struct Namings {
    /// By mention and category.
    pub fits: Grid<Fit>,
    /// By category: the share of captions that may mention it.
    pub salience: Vec<f32>,
    /// Every mention's, end to end, and where each one's end.
    candidates: Vec<usize>,
    candidate_ends: Vec<usize>,
}

impl Namings {
    pub fn new(document: &Document, layout: &Layout, lexicon: &Lexicon, counts: &Counts) -> Self {
        let categories = layout.categories.len();
        let rates: Vec<LinkRate> = counts.link_rates(&document.mentions, layout).collect();
        let mut rest = &rates[..];
        let mut fits = Vec::with_capacity(document.mentions.len() * categories);
        for mention in &document.mentions {
            let of_head = rest.split_off(..categories).unwrap_or_default();
            let of_container = mention.container.and_then(|_| rest.split_off(..categories)).unwrap_or_default();
            fits.extend(layout.categories.iter().enumerate().map(|(at, category)| {
                Fit::new(mention, category, lexicon, of_head[at], of_container.get(at).copied().unwrap_or_default())
            }));
        }
        let fits = Grid::from_cells(document.mentions.len(), categories, fits);
        let salience = (0..layout.categories.len()).map(|category| {
            let mentioning = document.captions.iter().filter(|&c| c.clone().any(|m| fits[(m, category)].plausible));
            mentioning.count() as f32 / document.captions.len().max(1) as f32
        });
        let mut candidates = Vec::with_capacity(2 * fits.rows());
        let mut candidate_ends = Vec::with_capacity(fits.rows() + 1);
        candidate_ends.push(0);
        for mention in 0..fits.rows() {
            for (category, _) in layout.categories.iter().zip(fits.row(mention)).filter(|(_, fit)| fit.plausible) {
                candidates.extend(&category.regions);
            }
            candidate_ends.push(candidates.len());
        }
        Self { salience: salience.collect(), fits, candidates, candidate_ends }
    }

    /// The regions whose category the mention may mean.
    pub fn candidates(&self, mention: usize) -> &[usize] {
        &self.candidates[self.candidate_ends[mention]..self.candidate_ends[mention + 1]]
    }
}

/// How a region stands among the others that a mention may mean. All zeros if the mention cannot mean it.
#[derive(Default)]
struct Rivalry {
    candidates: usize,
    larger: usize,
    /// The earlier mentions of the caption that may mean the region too.
    named_before: usize,
    touches_previous: f32,
    touches_next: f32,
}

impl Rivalry {
    fn new(document: &Document, layout: &Layout, namings: &Namings, index: usize, region: usize) -> Self {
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
            touches_previous: touches(document.previous(index)),
            touches_next: touches(document.next(index)),
        }
    }
}

features! {
    fn link_features(mention: &ParsedMention, fit: &Fit, rivalry: &Rivalry) -> [f32; LINK_FEATURES] {
        let Rivalry { candidates, larger, named_before, .. } = *rivalry;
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
        only_candidate: candidates == 1,
        rank_among_candidates: damped(larger),
        within_stated_count: fit.plausible && larger < usize::from(mention.quantity.max(u8::from(!mention.plural))),
        count_matches: fit.plausible && candidates == usize::from(mention.quantity),
        rank_follows_caption: fit.plausible && larger == named_before,
        touches_previous: rivalry.touches_previous,
        touches_next: rivalry.touches_next,
    }
}

pub(super) fn all_link_features(document: &Document, layout: &Layout, namings: &Namings) -> Vec<[f32; LINK_FEATURES]> {
    let mut rows = Vec::with_capacity(document.mentions.len() * layout.len());
    for (index, mention) in document.mentions.iter().enumerate() {
        let fits = namings.fits.row(index);
        rows.extend(layout.shapes.iter().enumerate().map(|(region, shape)| match shape.category.map(|at| &fits[at]) {
            Some(fit) if fit.plausible => {
                link_features(mention, fit, &Rivalry::new(document, layout, namings, index, region))
            }
            Some(fit) => link_features(mention, fit, &Rivalry::default()),
            None => link_features(mention, &Fit::default(), &Rivalry::default()),
        }));
    }
    rows
}
