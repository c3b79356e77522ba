//! How often two lemmas were related in training, and how often a lemma took a category's box.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Layout;
use crate::grid::{cells, pairs};
use crate::scene::{Gold, Label};
use crate::text::{Convention, Document, ParsedMention, Token};

/// Images, by convention and then by label. For links the labels are "no" and "yes".
pub(crate) type Tally = [[u16; 4]; 2];

#[derive(Debug, Clone, Default)]
pub(crate) struct Counts(pub FxHashMap<u64, Tally>);

/// Which of a mention's nouns a link count is about.
#[derive(Clone, Copy)]
pub(super) enum Noun {
    Head = 1,
    Container = 2,
}

/// The key, and whether the two mentions changed places in it.
fn relation_key(a: &ParsedMention, b: &ParsedMention) -> (u64, bool) {
    let side = |mention: &ParsedMention| u64::from(mention.lemma.0) << 1 | u64::from(mention.plural);
    let a = side(a);
    let b = side(b);
    (a.min(b) << 30 | a.max(b), a > b)
}

fn link_key(noun: Noun, token: &Token, category: u32) -> u64 {
    (noun as u64) << 62 | u64::from(token.lemma_key & 0x3fff_ffff) << 32 | u64::from(category)
}

/// How much was seen, then each other label's share of it, shrunk towards none.
pub(super) fn rates(counts: [u16; 4]) -> [f32; 4] {
    let counts = counts.map(f32::from);
    let total: f32 = counts.iter().sum();
    let share = 1.0 / (total + 1.0);
    [total / (total + 6.0), counts[1] * share, counts[2] * share, counts[3] * share]
}

impl Counts {
    /// Counts each outcome once, however many captions repeat it.
    pub fn add(&mut self, gold: &Gold, document: &Document, layout: &Layout, convention: Convention) {
        let labelled = (0..gold.spans().len()).filter(|&m| !gold.unlabelled[m]);
        let labelled: Vec<_> = labelled.map(|m| (m, &document.mentions[document.position(gold.spans()[m])])).collect();
        let mut outcomes = FxHashSet::default();
        for ((i, a), (j, b)) in pairs(labelled.len()).map(|(i, j)| (labelled[i], labelled[j])) {
            if a.span.caption_index != b.span.caption_index {
                let (key, swapped) = relation_key(a, b);
                let label = Label::of(gold.is_within(i, j), gold.is_within(j, i));
                outcomes.insert((key, if swapped { label.reversed() } else { label } as usize));
            }
        }
        for (mention, category) in cells(labelled.len(), layout.categories.len()) {
            let (index, mention) = labelled[mention];
            let category = &layout.categories[category];
            let takes =
                |&region: &usize| gold.entity(index).is_some_and(|e| e.links.contains_key(&layout.sources[region]));
            let linked = usize::from(category.regions.iter().any(takes));
            outcomes.insert((link_key(Noun::Head, &mention.head, category.key), linked));
            outcomes.extend(mention.container.map(|x| (link_key(Noun::Container, &x, category.key), linked)));
        }
        for (key, label) in outcomes {
            let count = &mut self.0.entry(key).or_default()[convention as usize][label];
            *count = count.saturating_add(1);
        }
    }

    /// These counts less those of `part`, without the entries that say too little to keep.
    pub fn without(&self, part: &Self) -> Self {
        let remaining = self.0.iter().map(|(key, tally)| {
            let part = part.0.get(key).copied().unwrap_or_default();
            let left: Tally = std::array::from_fn(|c| std::array::from_fn(|l| tally[c][l].saturating_sub(part[c][l])));
            (*key, left)
        });
        let telling = |[coco, flickr]: &Tally| {
            let unrelated = u32::from(coco[0]) * 2 + u32::from(flickr[0]);
            coco[1..].iter().chain(&flickr[1..]).any(|&count| count > 0) || unrelated >= 6
        };
        Self(remaining.filter(|(_, tally)| telling(tally)).collect())
    }

    pub(super) fn relation_tally(&self, a: &ParsedMention, b: &ParsedMention) -> Tally {
        let (key, swapped) = relation_key(a, b);
        let tally = self.0.get(&key).copied().unwrap_or_default();
        if swapped { tally.map(Label::reverse_scores) } else { tally }
    }

    /// How much was seen of this noun beside this category, and how often the two were linked.
    pub(super) fn link_rate(&self, noun: Noun, token: &Token, category: u32) -> (f32, f32) {
        let [coco, flickr] = self.0.get(&link_key(noun, token, category)).copied().unwrap_or_default();
        let [seen, linked, ..] = rates(std::array::from_fn(|label| coco[label].saturating_add(flickr[label])));
        (seen, linked)
    }
}
