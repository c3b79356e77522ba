//! One image's share of every figure.

use std::collections::BTreeSet;

use super::chains::{self, Chain};
use super::reading::{Judged, Reading};
use super::{BINS, detection, ratio};
use crate::grid::{Components, argmax, cells};
use crate::inference::CARDINALITIES;
use crate::scene::{Gold, Label, LexicalType, Region, RegionIndex, RelationKind, Span};

/// The least intersection over union, in characters, at which two spans are one mention.
const MIN_OVERLAP: f64 = 0.25;

/// A figure is the sum of its parts over the sum of its wholes. Its name is the two halves joined.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub name: (&'static str, &'static str),
    pub part: f64,
    pub whole: f64,
}

#[derive(Clone, Default)]
pub(crate) struct Tally {
    /// The same names in the same order for every image.
    pub(super) shares: Vec<Share>,
    /// The found links by confidence: how many, their summed confidence, and how many are right.
    pub(super) bins: [[f64; 3]; BINS],
    /// The same links one by one. Only a single image's tally has them.
    pub(super) links: Vec<(f32, bool)>,
    /// Also of a single image: its place in the review queue, and its links that are wrong or missing.
    pub(super) risk: Option<f32>,
    pub(super) wrong_links: [usize; 2],
}

/// One side's decisions as sets over keys that both sides share.
struct Side<'a> {
    reading: &'a Reading,
    /// Each scored mention's key, and its index in `reading`.
    kept: Vec<(usize, usize)>,
    spans: BTreeSet<Span>,
    chains: Vec<Chain>,
    /// Pairs of keys whose labels in the two directions agree, and those whose labels do not.
    null: BTreeSet<(usize, usize)>,
    coreference: BTreeSet<(usize, usize)>,
    subset: BTreeSet<(usize, usize)>,
    contradictory: BTreeSet<(usize, usize)>,
    links: BTreeSet<(usize, RegionIndex)>,
}

impl<'a> Side<'a> {
    fn new(reading: &'a Reading, keys: Vec<usize>, unlabelled: &[bool]) -> Self {
        let kept: Vec<_> = keys.into_iter().zip(0..).filter(|&(key, _)| unlabelled.get(key) != Some(&true)).collect();
        let labels = |a: usize, b: usize| (reading.labels[(a, b)], reading.labels[(b, a)]);
        let pairs_where = |wanted: &dyn Fn((Label, Label), bool) -> bool| {
            let pairs = cells(kept.len(), kept.len()).map(|(a, b)| (kept[a], kept[b])).filter(|(a, b)| a.0 != b.0);
            pairs.filter(|(a, b)| wanted(labels(a.1, b.1), a.0 < b.0)).map(|(a, b)| (a.0, b.0)).collect()
        };
        let visual: Vec<_> = kept.iter().filter(|&&(_, index)| reading.mentions[index].visual).collect();
        let joined = |a: usize, b: usize| labels(visual[a].1, visual[b].1) == (Label::Coreference, Label::Coreference);
        Self {
            spans: kept.iter().map(|&(_, index)| reading.mentions[index].span).collect(),
            chains: Components::of(visual.len(), joined)
                .into_lists()
                .map(|chain| chain.into_iter().map(|at| visual[at].0).collect())
                .collect(),
            null: pairs_where(&|labels, ordered| ordered && labels == (Label::Null, Label::Null)),
            coreference: pairs_where(&|labels, ordered| ordered && labels == (Label::Coreference, Label::Coreference)),
            subset: pairs_where(&|labels, _| labels == (Label::Subset, Label::Superset)),
            contradictory: pairs_where(&|(forward, backward), ordered| ordered && forward != backward.reversed()),
            links: kept
                .iter()
                .flat_map(|&(key, index)| reading.mentions[index].links.keys().map(move |&region| (key, region)))
                .collect(),
            reading,
            kept,
        }
    }

    /// How many things of each type there are: the sum over the entities that are no other's subset.
    fn things(&self, count: impl Fn(&Judged) -> usize) -> [usize; LexicalType::COUNT] {
        let mut things = [0; LexicalType::COUNT];
        let outermost = self
            .chains
            .iter()
            .filter_map(Chain::first)
            .filter(|&&key| self.subset.range((key, 0)..(key + 1, 0)).next().is_none());
        for entity in outermost.filter_map(|&key| self.mention(key)) {
            things[entity.lexical_type.unwrap_or_default() as usize] += count(entity);
        }
        things
    }

    fn mention(&self, key: usize) -> Option<&Judged> {
        self.kept.iter().find(|(own, _)| *own == key).map(|&(_, index)| &self.reading.mentions[index])
    }
}

/// For each found mention, the gold one that it overlaps most, or else a key of its own.
fn align(gold: &Reading, found: &Reading) -> Vec<usize> {
    let overlap = |(i, j): (usize, usize)| {
        let a = found.mentions[i].span;
        let b = gold.mentions[j].span;
        let shared = if a.caption_index == b.caption_index {
            a.char_end.min(b.char_end).saturating_sub(a.char_start.max(b.char_start))
        } else {
            0
        };
        (shared as f64 / (a.char_end.max(b.char_end) - a.char_start.min(b.char_start)) as f64, i, j)
    };
    let known = gold.mentions.len();
    let mut candidates: Vec<_> =
        cells(found.mentions.len(), known).map(overlap).filter(|&(share, ..)| share >= MIN_OVERLAP).collect();
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut keys: Vec<usize> = (known..known + found.mentions.len()).collect();
    for (_, i, j) in candidates {
        if keys[i] >= known && !keys.contains(&j) {
            keys[i] = j;
        }
    }
    keys
}

fn counts<T: Ord>(gold: &BTreeSet<T>, found: &BTreeSet<T>) -> [f64; 3] {
    [gold.intersection(found).count(), gold.len(), found.len()].map(|count| count as f64)
}

impl Tally {
    pub fn of_row(gold: &Gold, found: &Gold) -> Self {
        let (scene, annotation) = found.clone().into_annotated();
        let risk = super::risk(&scene, &annotation);
        let regions = &found.scene.regions;
        let reading = Reading::of_row(found);
        let detected = regions.iter().any(|region| region.detected) || regions.len() != gold.scene.regions.len();
        let mut tally = Self::of(gold, &reading, detected.then_some(regions));
        let words = |row: &Gold| -> BTreeSet<_> {
            let facts = row.facts.iter().flatten().filter(|_| gold.facts.is_some());
            facts.map(|fact| (fact.subject.clone(), fact.predicate.clone(), fact.object.clone())).collect()
        };
        tally.add_f1("fact", counts(&words(gold), &words(found)));
        Self { risk: Some(risk), ..tally }
    }

    pub fn new(row: &Gold, reading: &Reading) -> Self {
        Self::of(row, reading, None)
    }

    fn of(row: &Gold, reading: &Reading, detected: Option<&[Region]>) -> Self {
        let truth = Reading::of_row(row);
        let gold = Side::new(&truth, (0..truth.mentions.len()).collect(), &row.unlabelled);
        let found = Side::new(reading, align(&truth, reading), &row.unlabelled);
        let mut tally = Self::default();
        tally.add_f1("mention", counts(&gold.spans, &found.spans));
        tally.add_relations(&gold, &found);
        tally.add_chains(&gold.chains, &found.chains);
        tally.add_attachments(&gold, &found);
        let first = tally.shares.len();
        let mut hits = [0.0; 3];
        tally.add_grounding(&gold, &found, row.scene.regions.len());
        if let Some(regions) = detected {
            // The two sides' regions are different ones, so their indices mean nothing to each other.
            tally.shares[first..].iter_mut().for_each(|share| (share.part, share.whole) = (0.0, 0.0));
            (tally.bins, tally.wrong_links) = Default::default();
            let pairs = gold.kept.iter().map(|&(key, index)| (&truth.mentions[index], found.mention(key)));
            hits = detection::hits(pairs, [&row.scene.regions, regions]);
        }
        tally.add(("detection", "recall_at_1"), hits[0], hits[2]);
        tally.add(("detection", "recall_merged"), hits[1], hits[2]);
        tally.add_counts(&gold, &found);
        tally
    }

    fn add(&mut self, name: (&'static str, &'static str), part: f64, whole: f64) {
        self.shares.push(Share { name, part, whole });
    }

    fn add_f1(&mut self, name: &'static str, [both, gold, found]: [f64; 3]) {
        self.add((name, "p"), both, found);
        self.add((name, "r"), both, gold);
        self.add((name, "f1"), 2.0 * both, gold + found);
    }

    fn add_relations(&mut self, gold: &Side, found: &Side) {
        let labels = [
            ("coref", counts(&gold.coreference, &found.coreference)),
            ("subset", counts(&gold.subset, &found.subset)),
            ("null", counts(&gold.null, &found.null)),
        ];
        labels.into_iter().for_each(|(name, counts)| self.add_f1(name, counts));
        self.add(
            ("relation", "accuracy"),
            labels.iter().map(|(_, counts)| counts[0]).sum(),
            labels.iter().map(|(_, counts)| counts[1]).sum(),
        );
        let wrong = gold
            .coreference
            .symmetric_difference(&found.coreference)
            .chain(gold.subset.symmetric_difference(&found.subset));
        let misrelated: Chain = wrong.chain(&found.contradictory).flat_map(|&(a, b)| [a, b]).collect();
        let right = gold.chains.iter().filter(|chain| found.chains.contains(chain) && chain.is_disjoint(&misrelated));
        self.add(("correct", "chains"), right.count() as f64, gold.chains.len() as f64);
        self.add(("correct", "images_relations"), misrelated.is_empty().into(), 1.0);
    }

    /// A found entity stands for the gold chain that holds most of its mentions.
    fn add_attachments(&mut self, gold: &Side, found: &Side) {
        let related = |side: &Side, kinds: &[RelationKind]| -> BTreeSet<_> {
            let chain = |mentions: &Vec<usize>| {
                let keys: Chain =
                    side.kept.iter().filter(|(_, index)| mentions.contains(index)).map(|&(key, _)| key).collect();
                let shared: Vec<usize> = gold.chains.iter().map(|chain| chain.intersection(&keys).count()).collect();
                if shared.iter().any(|&count| count > 0) { argmax(&shared) } else { gold.chains.len() + mentions[0] }
            };
            let wanted = side.reading.attachments.iter().filter(|(kind, _)| kinds.contains(kind));
            wanted.map(|(kind, ends)| (*kind, ends.each_ref().map(chain))).collect()
        };
        let both = [RelationKind::PartOf, RelationKind::Wears];
        for (name, kinds) in [("part_of", &both[..1]), ("wears", &both[1..]), ("attachment", &both[..])] {
            self.add_f1(name, counts(&related(gold, kinds), &related(found, kinds)));
        }
    }

    fn add_chains(&mut self, gold: &[Chain], found: &[Chain]) {
        let neither = gold.is_empty() && found.is_empty();
        let [precision, recall] =
            if neither { [1.0; 2] } else { [chains::b_cubed(found, gold), chains::b_cubed(gold, found)] };
        self.add(("b3", "p"), precision, 1.0);
        self.add(("b3", "r"), recall, 1.0);
        self.add(("b3", "f1"), ratio(2.0 * precision * recall, precision + recall), 1.0);
        self.add_f1("muc", chains::muc(gold, found));
        self.add_f1("ceaf_e", chains::ceaf_e(gold, found));
        let [joined, apart] = chains::blanc(gold, found);
        self.add_f1("blanc_joined", joined);
        self.add_f1("blanc_apart", apart);
    }

    fn add_grounding(&mut self, gold: &Side, found: &Side, regions: usize) {
        self.add_f1("grounding", counts(&gold.links, &found.links));
        let wrong: Vec<usize> = gold.links.symmetric_difference(&found.links).map(|&(key, _)| key).collect();
        self.wrong_links = [found.links.difference(&gold.links).count(), wrong.len()];
        let wrong_links = |key: usize| wrong.iter().filter(|&&other| other == key).count();
        let mentions = gold.kept.len() as f64;
        let possible = (gold.kept.len() * regions) as f64;
        self.add(
            ("grounding", "accuracy"),
            possible - gold.kept.iter().map(|&(key, _)| wrong_links(key)).sum::<usize>() as f64,
            possible,
        );
        self.add(
            ("correct", "mentions_grounding"),
            gold.kept.iter().filter(|&&(key, _)| wrong_links(key) == 0).count() as f64,
            mentions,
        );
        self.add(("correct", "images_grounding"), wrong.is_empty().into(), 1.0);
        for &(key, index) in &found.kept {
            for (&region, confidence) in &found.reading.mentions[index].links {
                let (Some(confidence), right) = (*confidence, gold.links.contains(&(key, region))) else { continue };
                self.links.push((confidence, right));
                let confidence = f64::from(confidence);
                // A stored 0.7 is a hair under it, and belongs with 0.7 all the same.
                let bin = &mut self.bins[((confidence * BINS as f64 + 1e-5) as usize).min(BINS - 1)];
                *bin = [bin[0] + 1.0, bin[1] + confidence, bin[2] + f64::from(right)];
            }
        }
    }

    /// The poster's task. A gold entity with boxes is as many things as it has boxes, and is
    /// answered by the found chain that holds most of its mentions.
    fn add_counts(&mut self, gold: &Side, found: &Side) {
        let mut by_type = [[0.0; 2]; LexicalType::COUNT];
        let stated = found.reading.mentions.iter().any(|mention| mention.cardinality.is_some());
        for chain in gold.chains.iter().filter(|_| stated) {
            let Some(entity) =
                chain.first().and_then(|&key| gold.mention(key)).filter(|entity| !entity.links.is_empty())
            else {
                continue;
            };
            let shared: Vec<usize> = found.chains.iter().map(|other| chain.intersection(other).count()).collect();
            let answer = found
                .chains
                .get(argmax(&shared))
                .and_then(|other| found.mention(*other.intersection(chain).next()?)?.cardinality);
            let capped = |count: usize| count.min(CARDINALITIES - 1);
            let [right, all] = &mut by_type[entity.lexical_type.unwrap_or_default() as usize];
            (*right, *all) = (*right + f64::from(answer.map(capped) == Some(capped(entity.links.len()))), *all + 1.0);
        }
        self.add(
            ("count", "accuracy"),
            by_type.iter().map(|counts| counts[0]).sum(),
            by_type.iter().map(|counts| counts[1]).sum(),
        );
        for (kind, [right, all]) in LexicalType::ALL.into_iter().zip(by_type) {
            self.add(("count_accuracy", kind.name()), right, all);
        }
        let true_things = gold.things(|entity| entity.links.len().max(1));
        let found_things = found.things(|entity| entity.cardinality.unwrap_or(1));
        for (kind, (truth, answer)) in LexicalType::ALL.into_iter().zip(true_things.into_iter().zip(found_things)) {
            let asked = stated && truth > 0;
            self.add(("count_per_image", kind.name()), (asked && truth == answer).into(), asked.into());
        }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        if self.shares.is_empty() {
            return self.clone_from(other);
        }
        for (own, other) in self.shares.iter_mut().zip(&other.shares) {
            own.part += other.part;
            own.whole += other.whole;
        }
        self.bins.as_flattened_mut().iter_mut().zip(other.bins.as_flattened()).for_each(|(own, other)| *own += other);
    }
}
