//! What the scorers see of a scene: singleton, pair, region and link features.
//!
//! A trained model depends on the order and meaning of every feature here, so a change needs a new
//! model format. No feature reads a label, or the order in which a file lists its boxes.

/// Declares real-valued features, each name beside its computation. A feature may use those above it.
macro_rules! features {
    ($(#[$doc:meta])* $vis:vis fn $function:ident($($argument:ident: $type:ty),* $(,)?) -> [f32; $count:ident] {
        $(let $pattern:pat = $setup:expr;)* ---
        $($name:ident: $value:expr,)*
    }) => {
        pub(crate) const $count: usize = [$(stringify!($name)),*].len();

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
mod count_table;
mod counts;
mod layout;
mod link;
mod pair;
mod region;
mod singleton;

pub(crate) use beliefs::{
    BeliefSummary, Beliefs, LINK_BELIEFS, MENTION_BELIEFS, PAIR_BELIEFS, REGION_BELIEFS, link_beliefs, mention_beliefs,
    pair_beliefs, region_beliefs,
};
pub(crate) use count_table::Counts;
pub(crate) use counts::Counter;
pub(crate) use layout::{Layout, TOUCHING, WORN};
pub(crate) use link::LINK_FEATURES;
pub(crate) use pair::{PAIR_FEATURES, THESIS_PAIR_FEATURES, thesis_pair_features};
pub(crate) use region::REGION_FEATURES;
pub(crate) use singleton::{CODE_COUNT, MENTION_CODES, MENTION_FEATURES, THESIS_CODES};

use crate::scene::Scene;
use crate::text::{Convention, Document, Lexicon};

#[derive(Debug, Clone)]
pub(crate) struct Features {
    pub document: Document,
    pub layout: Layout,
    /// Per mention: the hot position of each one-hot feature, all below [`CODE_COUNT`].
    pub codes: Vec<[u16; MENTION_CODES]>,
    pub mentions: Vec<[f32; MENTION_FEATURES]>,
    /// Per pair of mentions, in the order of [`crate::grid::pairs`].
    pub pairs: Vec<[f32; PAIR_FEATURES]>,
    /// Per usable region.
    pub regions: Vec<[f32; REGION_FEATURES]>,
    /// Per mention and usable region, mention by mention.
    pub links: Vec<[f32; LINK_FEATURES]>,
}

impl Features {
    pub fn new(scene: &Scene, document: Document, convention: Convention, lexicon: &Lexicon, counts: &Counts) -> Self {
        let layout = Layout::new(scene, lexicon);
        let naming = link::Namings::new(&document, &layout, lexicon, counts);
        let standings = singleton::standings(&document);
        let rivals = pair::Rivals::new(&document, &standings, lexicon);
        let mentions = 0..document.mentions.len();
        Self {
            codes: mentions
                .clone()
                .map(|m| singleton::codes(&document, &standings[m], convention, lexicon, m))
                .collect(),
            mentions: mentions.map(|m| singleton::values(&document, &standings[m], &naming, &layout, m)).collect(),
            pairs: pair::all_pair_features(&rivals, counts, convention),
            regions: (0..layout.len()).map(|r| region::region_features(&layout, &naming, convention, r)).collect(),
            links: link::all_link_features(&document, &layout, &naming),
            document,
            layout,
        }
    }

    pub fn mention_count(&self) -> usize {
        self.document.mentions.len()
    }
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
