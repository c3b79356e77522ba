//! What a person has settled of a scene, as constraints on its programs.
//!
//! Every fact is a Horn clause over "lies within" and "is linked to". So some answer keeps them all exactly
//! if the least one does: the one with only the relations and links that the facts force.

use super::{Decisions, Label};
use crate::grid::{Components, Grid, cells};

/// Of mentions and usable regions, by index.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Fact {
    Visual(usize, bool),
    /// The first is coreferent with the second or a subset of it.
    Within(usize, usize, bool),
    /// They are not coreferent, though one may be the other's subset.
    Distinct(usize, usize),
    Linked(usize, usize, bool),
}

#[derive(Debug, Clone)]
pub(crate) struct Constraints {
    pub(super) visual: Vec<Option<bool>>,
    /// The least answer.
    within: Grid<bool>,
    linked: Grid<bool>,
    /// What is forbidden.
    outside: Grid<bool>,
    distinct: Grid<bool>,
    unlinked: Grid<bool>,
}

impl Constraints {
    pub fn new(mentions: usize, regions: usize) -> Self {
        let square = Grid::filled(mentions, mentions, false);
        let links = Grid::filled(mentions, regions, false);
        Self {
            visual: vec![None; mentions],
            within: Grid::from_fn(mentions, mentions, |i, j| i == j),
            linked: links.clone(),
            outside: square.clone(),
            distinct: square,
            unlinked: links,
        }
    }

    /// By mention and region, `None` where a link is free. They have to fit the relations that they are used with.
    pub fn of_links(links: &Grid<Option<bool>>) -> Self {
        let those = |linked| Grid::from_fn(links.rows(), links.columns(), |m, r| links[(m, r)] == Some(linked));
        Self { linked: those(true), unlinked: those(false), ..Self::new(links.rows(), links.columns()) }
    }

    /// Adds a fact unless it contradicts those before it, and says whether it did.
    pub fn add(&mut self, fact: Fact) -> bool {
        match fact {
            Fact::Visual(mention, visual) => *self.visual[mention].get_or_insert(visual) == visual,
            Fact::Within(i, j, false) => forbid(&mut self.outside[(i, j)], self.within[(i, j)]),
            Fact::Distinct(i, j) => forbid(&mut self.distinct[(i, j)], self.within[(i, j)] && self.within[(j, i)]),
            Fact::Linked(mention, region, false) => {
                forbid(&mut self.unlinked[(mention, region)], self.linked[(mention, region)])
            }
            Fact::Within(i, j, true) => self.within[(i, j)] || self.assume(&[i, j], |next| next.within[(i, j)] = true),
            Fact::Linked(m, r, true) => self.linked[(m, r)] || self.assume(&[m], |next| next.linked[(m, r)] = true),
        }
    }

    /// Makes a change about these mentions and draws its consequences, if none of them is forbidden.
    fn assume(&mut self, mentions: &[usize], change: impl FnOnce(&mut Self)) -> bool {
        let mut next = self.clone();
        change(&mut next);
        let count = next.linked.rows();
        let regions = next.linked.columns();
        // The rest was closed already, so every new chain runs through the mentions that changed.
        for &via in mentions {
            for from in (0..count).filter(|&from| next.within[(from, via)]).collect::<Vec<_>>() {
                (0..count).for_each(|to| next.within[(from, to)] |= next.within[(via, to)]);
            }
        }
        for whole in (0..count).filter(|&whole| next.within[(mentions[0], whole)]) {
            (0..regions).for_each(|region| next.linked[(whole, region)] |= next.linked[(mentions[0], region)]);
        }
        let sound = mentions.iter().all(|&mention| next.add(Fact::Visual(mention, true)))
            && next.forbids_none(&next.within, &next.linked);
        if sound {
            *self = next;
        }
        sound
    }

    fn forbids_none(&self, within: &Grid<bool>, linked: &Grid<bool>) -> bool {
        let count = linked.rows();
        let regions = linked.columns();
        !cells(count, count)
            .any(|(i, j)| within[(i, j)] && (self.outside[(i, j)] || self.distinct[(i, j)] && within[(j, i)]))
            && !cells(count, regions).any(|cell| linked[cell] && self.unlinked[cell])
    }

    /// Whether any fact bears on a mention's relations.
    pub(super) fn binds(&self, mention: usize) -> bool {
        let mut others = (0..self.within.rows()).filter(|&other| other != mention);
        others.any(|other| Label::ALL.iter().any(|&label| !self.allows(mention, other, label)))
    }

    /// Whether a pair may have this label. Any preorder of such labels can be grounded as the facts say.
    pub(super) fn allows(&self, i: usize, j: usize, label: Label) -> bool {
        let fits = |a: usize, b: usize, within: bool| match within {
            true => {
                !self.outside[(a, b)]
                    && !self.linked.row(a).iter().zip(self.unlinked.row(b)).any(|(has, lacks)| has & lacks)
            }
            false => !self.within[(a, b)],
        };
        fits(i, j, label.is_within())
            && fits(j, i, label.reversed().is_within())
            && !(label == Label::Coreference && (self.distinct[(i, j)] || self.distinct[(j, i)]))
    }

    pub(crate) fn link(&self, mention: usize, region: usize) -> Option<bool> {
        let linked = self.linked[(mention, region)];
        let unlinked = self.unlinked[(mention, region)];
        (linked || unlinked).then_some(linked)
    }

    pub(super) fn are_kept_by(&self, Decisions { labels, links, .. }: &Decisions) -> bool {
        let within = Grid::from_fn(labels.rows(), labels.rows(), |i, j| labels[(i, j)].is_within());
        let includes = |answer: &Grid<bool>, least: &Grid<bool>| {
            answer.cells().iter().zip(least.cells()).all(|(has, must)| has | !must)
        };
        self.forbids_none(&within, links) && includes(&within, &self.within) && includes(links, &self.linked)
    }

    /// For when the budget ran out on an answer that breaks a fact: the facts, and all of that answer that fits them.
    pub(super) fn mend(&self, mut answer: Decisions) -> Decisions {
        let count = answer.visual.len();
        let regions = self.linked.columns();
        let has_fact = |mention| self.binds(mention) || (0..regions).any(|region| self.link(mention, region).is_some());
        let are_related = |i, j| answer.labels[(i, j)] != Label::Null || self.within[(i, j)] || self.within[(j, i)];
        let groups = Components::of(count, are_related).into_lists();
        let affected: Vec<usize> = groups.filter(|group| group.iter().copied().any(has_fact)).flatten().collect();
        let pairs = || affected.iter().flat_map(|&i| affected.iter().map(move |&j| (i, j)));

        let mut kept = self.clone();
        for label in [Label::Coreference, Label::Subset] {
            pairs().filter(|&pair| answer.labels[pair] == label).for_each(|(i, j)| kept.relate(i, j, label));
        }
        for &mention in &affected {
            for region in (0..regions).filter(|&region| answer.links[(mention, region)]) {
                kept.add(Fact::Linked(mention, region, true));
            }
        }
        for (i, j) in pairs() {
            answer.labels[(i, j)] = Label::of(kept.within[(i, j)], kept.within[(j, i)]);
        }
        affected.iter().for_each(|&mention| answer.links.row_mut(mention).copy_from_slice(kept.linked.row(mention)));
        answer.effort.unproved = answer.effort.unproved.max(1);
        answer
    }

    /// Makes two mentions coreferent, or the first a proper subset, if the facts leave room for just that.
    fn relate(&mut self, i: usize, j: usize, label: Label) {
        if Label::of(self.within[(i, j)], self.within[(j, i)]) == label || !self.allows(i, j, label) {
            return;
        }
        let mut next = self.clone();
        if next.add(Fact::Within(i, j, true)) && (label == Label::Subset || next.add(Fact::Within(j, i, true))) {
            *self = next;
        }
    }
}

fn forbid(forbidden: &mut bool, forced: bool) -> bool {
    *forbidden |= !forced;
    !forced
}
