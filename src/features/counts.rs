//! How often two lemmas were related in training, and how often a lemma took a category's box.

use rustc_hash::{FxHashMap, FxHashSet};

use super::layout::Category;
use super::{Counts, Layout, Position};
use crate::grid::{cells, pairs};
use crate::scene::{Gold, Label};
use crate::text::{Convention, Document, ParsedMention};

/// Images, by convention and then by label. For links the labels are "no" and "yes".
pub(crate) type Tally = [[u16; 4]; 2];

/// [`Counts`] that training is still adding to.
#[derive(Debug, Clone, Default)]
pub(crate) struct Counter(FxHashMap<u64, Tally>);

/// Which of a mention's nouns a link count is about.
#[derive(Clone, Copy)]
enum Noun {
    Head = 1,
    Container = 2,
}

fn side(mention: &ParsedMention) -> u64 {
    u64::from(mention.noun.lemma.0) << 1 | u64::from(mention.plural)
}

/// The lesser [`side`] comes first in it.
fn relation_key(a: u64, b: u64) -> u64 {
    a.min(b) << 30 | a.max(b)
}

fn link_key(noun: Noun, lemma_key: u32, category: &Category) -> u64 {
    (noun as u64) << 62 | u64::from(lemma_key & 0x3fff_ffff) << 32 | u64::from(category.name.count_key)
}

/// Whether two things were seen together often, and related in next to none of those images.
#[inline]
pub(super) fn is_ruled_out([coco, flickr]: Tally) -> bool {
    const ENOUGH: u32 = 16;
    const UNRELATED_FOR_EACH_RELATED: u32 = 300;
    let both = |label: usize| u32::from(coco[label]) + u32::from(flickr[label]);
    both(0) >= ENOUGH + UNRELATED_FOR_EACH_RELATED * (both(1) + both(2) + both(3))
}

/// How much was seen, then each other label's share of it, shrunk towards none.
#[inline]
pub(super) fn rates(counts: [u16; 4]) -> [f32; 4] {
    let counts: [f32; 4] = std::array::from_fn(|label| counts[label].into());
    let total: f32 = counts.iter().sum();
    let share = 1.0 / (total + 1.0);
    [total / (total + 6.0), counts[1] * share, counts[2] * share, counts[3] * share]
}

impl Counter {
    /// To go on from a model's counts.
    pub fn starting_from(counts: &Counts) -> Self {
        Self(counts.entries().collect())
    }

    /// Counts each outcome once, however many captions repeat it.
    pub fn add(&mut self, gold: &Gold, document: &Document, layout: &Layout, convention: Convention) {
        let labelled = (0..gold.spans().len()).filter(|&m| !gold.unlabelled[m]);
        let labelled: Vec<_> = labelled.map(|m| (m, &document.mentions[document.position(gold.spans()[m])])).collect();
        let mut outcomes = FxHashSet::default();
        for ((i, a), (j, b)) in pairs(labelled.len()).map(|(i, j)| (labelled[i], labelled[j])) {
            if a.sentence != b.sentence {
                let key = relation_key(side(a), side(b));
                let label = Label::of(gold.is_within(i, j), gold.is_within(j, i));
                outcomes.insert((key, if side(a) > side(b) { label.reversed() } else { label } as usize));
            }
        }
        for (mention, category) in cells(labelled.len(), layout.categories.len()) {
            let (index, mention) = labelled[mention];
            let category = &layout.categories[category];
            let takes =
                |&region: &usize| gold.entity(index).is_some_and(|e| e.links.contains_key(&layout.sources[region]));
            let linked = usize::from(category.regions.iter().any(takes));
            outcomes.insert((link_key(Noun::Head, mention.noun.key, category), linked));
            outcomes.extend(mention.container.map(|x| (link_key(Noun::Container, x.lemma_key, category), linked)));
        }
        for (key, label) in outcomes {
            let count = &mut self.0.entry(key).or_default()[convention as usize][label];
            *count = count.saturating_add(1);
        }
    }

    /// These counts less those of `part`, without the entries that say too little to keep.
    pub fn without(&self, part: &Self) -> Counts {
        let remaining = self.0.iter().map(|(key, tally)| {
            let part = part.0.get(key).copied().unwrap_or_default();
            let left: Tally = std::array::from_fn(|c| std::array::from_fn(|l| tally[c][l].saturating_sub(part[c][l])));
            (*key, left)
        });
        let telling = |[coco, flickr]: &Tally| {
            let unrelated = u32::from(coco[0]) * 2 + u32::from(flickr[0]);
            coco[1..].iter().chain(&flickr[1..]).any(|&count| count > 0) || unrelated >= 6
        };
        Counts::new(remaining.filter(|(_, tally)| telling(tally)).collect::<Vec<_>>().into_iter())
    }
}

impl Counts {
    /// For each of these pairs of mentions.
    pub(super) fn relation_tallies(&self, mentions: &[ParsedMention], cells: &[(Position, Position)]) -> Vec<Tally> {
        let sides: Vec<u64> = mentions.iter().map(side).collect();
        let of_cells = || cells.iter().map(|&(i, j)| (sides[usize::from(i)], sides[usize::from(j)]));
        let keys: Vec<u64> = of_cells().map(|(a, b)| relation_key(a, b)).collect();
        let swapped = of_cells().map(|(a, b)| a > b);
        let mut tallies = self.look_up(&keys);
        for (tally, swapped) in tallies.iter_mut().zip(swapped) {
            let [coco, flickr] = *tally;
            *tally = if swapped { [Label::reverse_scores(coco), Label::reverse_scores(flickr)] } else { *tally };
        }
        tallies
    }

    /// For each mention its head with each category, and then its container with each, if it has one.
    pub(super) fn link_rates(&self, mentions: &[ParsedMention], layout: &Layout) -> impl Iterator<Item = LinkRate> {
        let mut keys = Vec::with_capacity(2 * mentions.len() * layout.categories.len());
        for mention in mentions {
            keys.extend(layout.categories.iter().map(|category| link_key(Noun::Head, mention.noun.key, category)));
            if let Some(container) = &mention.container {
                keys.extend(
                    layout.categories.iter().map(|category| link_key(Noun::Container, container.lemma_key, category)),
                );
            }
        }
        self.look_up(&keys).into_iter().map(|[coco, flickr]| {
            let [seen, linked, ..] = rates(std::array::from_fn(|label| coco[label].saturating_add(flickr[label])));
            LinkRate { seen, linked, ruled_out: is_ruled_out([coco, flickr]) }
        })
    }
}

/// How much was seen of a noun beside a category, and how often the two were linked.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct LinkRate {
    pub seen: f32,
    pub linked: f32,
    pub ruled_out: bool,
}
