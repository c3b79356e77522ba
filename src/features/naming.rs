//! Which of a scene's categories each mention's words may mean.

use super::counts::LinkRate;
use super::{Counts, Layout, largest};
use crate::grid::Grid;
use crate::text::{CategoryName, Document, Gender, Lexicon, Noun, ParsedMention, WordId};

/// How well a mention's words fit one category.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Fit {
    pub head_names: bool,
    pub head_covers: bool,
    pub container_names: bool,
    pub container_covers: bool,
    pub modifier_names: bool,
    pub head_similarity: f32,
    pub container_similarity: f32,
    pub of_head: LinkRate,
    pub of_container: LinkRate,
    /// Whether any of the above speaks for a link.
    pub plausible: bool,
    /// Whether training saw the words beside the category often, and next to never linked.
    pub ruled_out: bool,
    /// How exactly the mention's noun is the category's, in any vocabulary: from 1 for the same word down to 0.
    pub exactness: f32,
    /// "A dog" and `hot dog`.
    pub namesake: bool,
    /// "A woman" and `man`.
    pub gender_clash: bool,
    /// "A dog" and `cat`: the mention names a listed category, and not this one.
    pub names_another: bool,
}

/// The exactness of a noun that is a kind of the category.
const KIND_OF: f32 = 0.7;

fn exactness(own: &Noun, category: &Noun, lexicon: &Lexicon) -> f32 {
    let is_kind_of = |specific: &Noun, general: WordId| {
        lexicon.is_kind_of(specific.whole, general)
            || specific.is_compound && lexicon.is_kind_of(specific.lemma, general)
    };
    match (is_kind_of(own, category.whole), is_kind_of(category, own.whole)) {
        _ if own.is(category) => 1.0,
        (true, true) => 0.9,
        (true, false) => KIND_OF,
        (false, true) => 0.5,
        // A coffee table and a dining table.
        _ if own.key == category.key => 0.3,
        _ => 0.0,
    }
}

impl Fit {
    fn new(
        mention: &ParsedMention,
        category: &CategoryName,
        lexicon: &Lexicon,
        of_head: LinkRate,
        of_container: LinkRate,
    ) -> Self {
        // A listed category has its own words, which are better than WordNet's.
        let names = |key: u32, word: WordId| {
            category.listed == 0 && category.nouns().any(|noun| key == noun.key || lexicon.is_kind_of(word, noun.lemma))
        };
        let noun = &mention.noun;
        let container = mention.container.as_ref();
        let exactness = largest(category.nouns().map(|theirs| exactness(noun, theirs, lexicon)));
        // A pram is a "baby buggy", though it is no buggy.
        let names_whole = category.listed == 0 && exactness >= KIND_OF;
        let head_names = noun.naming.named & category.listed != 0 || names(noun.key, noun.lemma) || names_whole;
        let head_covers =
            noun.naming.loose & category.listed != 0 || lexicon.is_kind_of(category.noun.lemma, noun.lemma);
        let container_names = mention.container_naming.named & category.listed != 0
            || container.is_some_and(|token| names(token.lemma_key, token.word));
        let modifier_names = mention.modifier_naming.named & category.listed != 0;
        let plausible = head_names || head_covers || container_names || of_head.linked > 0.3 || exactness >= KIND_OF;
        Self {
            head_names,
            head_covers,
            container_names,
            container_covers: mention.container_naming.loose & category.listed != 0,
            modifier_names,
            head_similarity: lexicon.similarity(noun.lemma, category.noun.lemma),
            container_similarity: container
                .map_or(0.0, |x| lexicon.similarity(lexicon[x.word].lemma, category.noun.lemma)),
            of_head,
            of_container,
            plausible,
            ruled_out: !plausible
                && !modifier_names
                && mention.pronoun.is_none()
                && of_head.ruled_out
                && (container.is_none() || of_container.ruled_out),
            exactness,
            namesake: noun.is_namesake_of(&category.noun),
            gender_clash: mention.gender.clashes(Gender::of(lexicon[category.noun.lemma].listed.lists)),
            names_another: !head_names && !head_covers && noun.naming.named != 0,
        }
    }

    /// How well the mention names the category, by the list or by the noun itself.
    pub fn strength(&self) -> f32 {
        let by_list = if self.head_names { 0.7 } else { 0.4 * f32::from(self.head_covers) };
        largest([by_list, self.exactness, 0.6 * f32::from(self.container_names)])
    }
}

pub(super) struct Namings {
    /// By mention and category.
    pub fits: Grid<Fit>,
    /// By category: the share of sentences that may mention it.
    pub salience: Vec<f32>,
    /// The greatest [`Fit::strength`] of each mention, and of each category.
    pub best_of_mention: Vec<f32>,
    pub best_of_category: Vec<f32>,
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
                let of_container = of_container.get(at).copied().unwrap_or_default();
                Fit::new(mention, &category.name, lexicon, of_head[at], of_container)
            }));
        }
        let fits = Grid::from_cells(document.mentions.len(), categories, fits);
        let salience = (0..layout.categories.len()).map(|category| {
            let mentioning = document.sentences.iter().filter(|&c| c.clone().any(|m| fits[(m, category)].plausible));
            mentioning.count() as f32 / document.sentences.len().max(1) as f32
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
        Self {
            salience: salience.collect(),
            best_of_mention: (0..fits.rows()).map(|m| largest(fits.row(m).iter().map(Fit::strength))).collect(),
            best_of_category: (0..categories).map(|at| largest(fits.column(at).map(Fit::strength))).collect(),
            fits,
            candidates,
            candidate_ends,
        }
    }

    /// The regions whose category the mention may mean.
    pub fn candidates(&self, mention: usize) -> &[usize] {
        &self.candidates[self.candidate_ends[mention]..self.candidate_ends[mention + 1]]
    }
}
