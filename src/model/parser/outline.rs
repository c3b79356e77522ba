//! What is left to decide of some sentences, once each token has its role.

use std::ops::Range;

use crate::model::backend::Bags;
use crate::text::Role;

/// Two nouns with more than this many between them are not compared, so the work grows linearly.
const FARTHEST: usize = 9;
/// How many nouns before an attribute, and after it, it may belong to.
const NOUNS_BEFORE: usize = 5;
const NOUNS_AFTER: usize = 3;

/// How many values a pair's place can have, and an attribute's.
pub(super) const PAIR_PLACES: usize = FARTHEST * 3 * 2;
pub(super) const TRAIT_PLACES: usize = (NOUNS_BEFORE + NOUNS_AFTER) * 2 * 4;

#[derive(Default)]
pub(crate) struct Outline {
    /// Their tokens.
    pub nouns: Vec<u32>,
    /// How many of them each sentence has.
    pub(super) nouns_per_sentence: Vec<usize>,
    /// Per noun: the tokens since the noun before, without those that only describe.
    pub(super) lead_ins: Bags,
    /// Per pair of nouns, as places in `nouns`.
    pub earlier: Vec<u32>,
    pub later: Vec<u32>,
    pub(super) pair_places: Vec<u32>,
    pub(super) nouns_between: Bags,
    /// Per way to attach an attribute or activity: its token, and a place in `nouns`.
    pub trait_words: Vec<u32>,
    pub trait_nouns: Vec<u32>,
    pub(super) trait_places: Vec<u32>,
}

impl Outline {
    pub fn new(roles: &[Role], sentences: impl Iterator<Item = Range<usize>>) -> Self {
        let room = || Vec::with_capacity(roles.len());
        let mut outline = Self {
            nouns: room(),
            nouns_per_sentence: Vec::with_capacity(8),
            lead_ins: Bags::with_capacity(roles.len() / 2, 2),
            earlier: room(),
            later: room(),
            pair_places: room(),
            nouns_between: Bags::with_capacity(roles.len(), 1),
            trait_words: room(),
            trait_nouns: room(),
            trait_places: room(),
        };
        for sentence in sentences {
            let first = outline.nouns.len();
            outline.add_nouns(roles, sentence.clone());
            outline.nouns_per_sentence.push(outline.nouns.len() - first);
            outline.add_pairs(roles, first);
            sentence.filter(|&token| roles[token].describes()).for_each(|word| outline.add_trait(word, first));
        }
        outline
    }

    fn add_nouns(&mut self, roles: &[Role], sentence: Range<usize>) {
        let mut start = sentence.start;
        for noun in sentence.filter(|&token| roles[token] == Role::Noun) {
            let links =
                (start..noun).filter(|&token| matches!(roles[token], Role::Other | Role::Verb | Role::Activity));
            self.lead_ins.push_blend(links);
            self.nouns.push(noun as u32);
            start = noun + 1;
        }
    }

    /// `first` is the sentence's first noun.
    fn add_pairs(&mut self, roles: &[Role], first: usize) {
        for earlier in first..self.nouns.len() {
            let mut has_verb = false;
            for later in (earlier + 1..self.nouns.len()).take(FARTHEST) {
                has_verb |= roles[self.nouns[later - 1] as usize..self.nouns[later] as usize].contains(&Role::Verb);
                let place = ((later - earlier - 1) * 3 + (earlier - first).min(2)) * 2 + usize::from(has_verb);
                self.earlier.push(earlier as u32);
                self.later.push(later as u32);
                self.pair_places.push(place as u32);
                self.nouns_between.push_blend(earlier + 1..later);
            }
        }
    }

    fn add_trait(&mut self, word: usize, first: usize) {
        let next = first + self.nouns[first..].partition_point(|&noun| (noun as usize) < word);
        for noun in next.saturating_sub(NOUNS_BEFORE).max(first)..self.nouns.len().min(next + NOUNS_AFTER) {
            let distance = (word.abs_diff(self.nouns[noun] as usize).ilog2() as usize).min(3);
            let place = ((noun + NOUNS_BEFORE - next) * 2 + usize::from(noun == first)) * 4 + distance;
            self.trait_words.push(word as u32);
            self.trait_nouns.push(noun as u32);
            self.trait_places.push(place as u32);
        }
    }
}
