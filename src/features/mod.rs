//! What the scorers see of a scene: singleton, pair, region and link features.
//!
//! A trained model depends on the order and meaning of every feature here, so new ones only go at the end of their
//! group, where an older model gives them no weight. No feature reads a label, or the order in which a file lists its
//! boxes.

/// Declares real-valued features, each name beside its computation. A feature may use those above it.
macro_rules! features {
    ($(#[$doc:meta])* $vis:vis fn $function:ident($($argument:ident: $type:ty),* $(,)?) -> [f32; $count:ident] {
        $(let $pattern:pat = $setup:expr;)* ---
        $($name:ident: $value:expr,)*
    }) => {
        pub(crate) const $count: usize = [$(stringify!($name)),*].len();

        $vis mod $function {
            #[allow(dead_code, reason = "a model file does not name the pixel heads' features")]
            pub(crate) const NAMES: &[&str] = &[$(stringify!($name)),*];
        }

        $(#[$doc])*
        #[inline(always)]
        $vis fn $function($($argument: $type),*) -> [f32; $count] {
            $(let $pattern = $setup;)*
            $(let $name = $value;)*
            [$(f32::from($name)),*]
        }
    };
}
pub(crate) use features;

mod beliefs;
mod boxed;
mod count_table;
mod counts;
mod discourse;
mod layout;
mod link;
mod naming;
mod pair;
mod place;
mod region;
mod selection;
mod singleton;
mod support;

pub(crate) use beliefs::{
    BeliefSummary, Beliefs, LINK_BELIEFS, MENTION_BELIEFS, PAIR_BELIEFS, REGION_BELIEFS, link_beliefs, mention_beliefs,
    pair_beliefs, region_beliefs,
};
pub(crate) use boxed::{Boxed, CategoryList};
pub(crate) use count_table::Counts;
pub(crate) use counts::Counter;
pub(crate) use layout::{Layout, TOUCHING, WORN};
pub(crate) use link::LINK_FEATURES;
pub(crate) use pair::{PAIR_FEATURES, THESIS_PAIR_FEATURES, thesis_pair_features};
pub(crate) use region::REGION_FEATURES;
pub(crate) use selection::{Coverage, Position, is_long};
pub(crate) use singleton::{CODE_COUNT, MENTION_CODES, MENTION_FEATURES, THESIS_CODES};
pub(crate) use support::{Claims, SUPPORT_FEATURES};

use std::collections::BTreeMap;

use crate::scene::Scene;
use crate::text::{Convention, Document, Lexicon};

#[derive(Debug, Clone)]
pub(crate) struct Features {
    pub document: Document,
    pub layout: Layout,
    /// Per mention: the hot position of each one-hot feature, all below [`CODE_COUNT`].
    pub codes: Vec<[u16; MENTION_CODES]>,
    pub mentions: Vec<[f32; MENTION_FEATURES]>,
    /// The pairs of mentions that are scored, the earlier one first, and a row for each.
    pub pair_cells: Vec<(Position, Position)>,
    pub pairs: Vec<[f32; PAIR_FEATURES]>,
    /// Per usable region.
    pub regions: Vec<[f32; REGION_FEATURES]>,
    /// The mentions and usable regions whose links are scored, and a row for each.
    pub link_cells: Vec<(Position, Position)>,
    pub links: Vec<[f32; LINK_FEATURES]>,
}

/// What features are computed from, beside a scene.
#[derive(Clone, Copy)]
pub(crate) struct Knowledge<'a> {
    pub lexicon: &'a Lexicon,
    pub counts: &'a Counts,
    pub coverage: Coverage,
}

impl Features {
    pub fn new(
        scene: &Scene,
        least_score: f64,
        document: Document,
        convention: Convention,
        knowledge: Knowledge,
    ) -> Self {
        let Knowledge { lexicon, counts, coverage } = knowledge;
        let coverage = coverage.for_scene(&document);
        let layout = Layout::new(scene, least_score, lexicon);
        let namings = naming::Namings::new(&document, &layout, lexicon, counts);
        let standings = singleton::standings(&document);
        let rivals = pair::Rivals::new(&document, &standings, lexicon);
        let (pair_cells, tallies) = selection::pairs(&document, &rivals.similarity, counts, coverage);
        let link_cells = selection::links(&layout, &namings, coverage);
        let mentions = 0..document.mentions.len();
        Self {
            codes: mentions
                .clone()
                .map(|m| singleton::codes(&document, &standings[m], convention, lexicon, m))
                .collect(),
            mentions: mentions.map(|m| singleton::values(&document, &standings[m], &namings, &layout, m)).collect(),
            pairs: pair::all_pair_features(&rivals, &pair_cells, &tallies, convention),
            regions: (0..layout.len()).map(|r| region::region_features(&layout, &namings, convention, r)).collect(),
            links: link::all_link_features(&document, &layout, &namings, &link_cells),
            pair_cells,
            link_cells,
            document,
            layout,
        }
    }

    pub fn mention_count(&self) -> usize {
        self.document.mentions.len()
    }
}

/// Each group's features in order, as a model file names them.
pub(crate) fn feature_names() -> BTreeMap<&'static str, Vec<&'static str>> {
    let pair = [pair::thesis_pair_features::NAMES, pair::context_features::NAMES, discourse::discourse_features::NAMES];
    BTreeMap::from([
        ("mention_codes", singleton::CODE_NAMES.to_vec()),
        ("mention", singleton::values::NAMES.to_vec()),
        ("pair", pair.concat()),
        ("region", region::region_features::NAMES.to_vec()),
        ("link", [link::link_features::NAMES, place::place_features::NAMES].concat()),
        ("mention_beliefs", mention_beliefs::NAMES.to_vec()),
        ("pair_beliefs", pair_beliefs::NAMES.to_vec()),
        ("region_beliefs", region_beliefs::NAMES.to_vec()),
        ("support", support::support_features::NAMES.to_vec()),
        ("link_beliefs", link_beliefs::NAMES.to_vec()),
    ])
}

/// A count on a scale that suits a network's input.
pub(crate) fn damped(count: usize) -> f32 {
    // Through i32, since an unsigned integer is slow to convert.
    let count = count as i32 as f32;
    count / (count + 3.0)
}

pub(crate) fn largest(values: impl IntoIterator<Item = f32>) -> f32 {
    values.into_iter().fold(0.0, larger_of)
}

/// One instruction, where `f32::max` takes several to pass over a NaN.
#[inline]
fn larger_of(a: f32, b: f32) -> f32 {
    if b > a { b } else { a }
}
