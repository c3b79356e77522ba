//! Finds the differences between two rows, one for each entity and kind of fault.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use super::matching::Matching;
use super::{Difference, Subjects, Topic};
use crate::grid::{cells, pairs};
use crate::scene::{Gold, GoldEntity, RelationKind};

/// Mentions that are of one entity in our row, and of one in theirs.
struct Group {
    our_entity: usize,
    /// `None` if they are no visual mentions there.
    their_entity: Option<usize>,
    ours: Subjects,
    theirs: Subjects,
}

struct Comparison<'a> {
    ours: &'a Gold,
    theirs: &'a Gold,
    matching: Matching,
    found: Vec<Difference>,
}

/// `with_new_entities` also tells the boxes of those that only our row has.
pub(super) fn compare(ours: &Gold, theirs: &Gold, with_new_entities: bool) -> Vec<Difference> {
    let mut comparison = Comparison { ours, theirs, matching: Matching::new(ours, theirs), found: Vec::new() };
    comparison.inputs();
    comparison.mentions();
    let mut groups = comparison.groups();
    groups.retain(|group| group.their_entity.is_some() || with_new_entities);
    pairs(groups.len()).for_each(|(a, b)| comparison.standing(&groups[a], &groups[b]));
    groups.iter().for_each(|group| comparison.links(group));
    groups.iter().for_each(|group| comparison.type_and_count(group));
    cells(groups.len(), groups.len()).for_each(|(a, b)| comparison.attachments(&groups[a], &groups[b]));
    comparison.found
}

fn quoted(row: &Gold, mention: usize) -> String {
    let span = row.spans()[mention];
    let caption =
        if row.scene.captions.len() > 1 { format!(" (caption {})", span.caption_index + 1) } else { String::new() };
    format!("“{}”{caption}", row.scene.phrase(span))
}

/// As the page names it.
fn box_name(row: &Gold, region: usize) -> String {
    format!("{} #{region}", row.scene.regions[region].category.as_deref().unwrap_or("box"))
}

/// For a box that the page's row lacks, and so has no number for.
fn box_by_place(row: &Gold, region: usize) -> String {
    let region = &row.scene.regions[region];
    let [x, y] = [region.x, region.y].map(Option::unwrap_or_default);
    format!("the {} at {x:.0}, {y:.0}", region.category.as_deref().unwrap_or("box"))
}

fn mentions(indices: impl IntoIterator<Item = usize>) -> Subjects {
    Subjects { mentions: indices.into_iter().collect(), regions: Vec::new() }
}

fn regions(indices: impl IntoIterator<Item = usize>) -> Subjects {
    Subjects { mentions: Vec::new(), regions: indices.into_iter().collect() }
}

impl Comparison<'_> {
    fn note(
        &mut self,
        topic: Topic,
        (we_say, ours): (Option<String>, Subjects),
        (they_say, theirs): (Option<String>, Subjects),
    ) {
        if we_say != they_say {
            self.found.push(Difference { topic, we_say, they_say, ours, theirs });
        }
    }

    /// Of two groups. `say` is given a row, and their entities there.
    fn note_of_pair(&mut self, topic: Topic, [a, b]: [&Group; 2], say: impl Fn(&Gold, usize, usize) -> Option<String>) {
        let Some((their_a, their_b)) = a.their_entity.zip(b.their_entity) else { return };
        let both = |first: &Subjects, second: &Subjects| mentions([&first.mentions[..], &second.mentions].concat());
        let we_say = say(self.ours, a.our_entity, b.our_entity);
        let they_say = say(self.theirs, their_a, their_b);
        if we_say != they_say {
            self.note(topic, (we_say, both(&a.ours, &b.ours)), (they_say, both(&a.theirs, &b.theirs)));
        }
    }

    fn inputs(&mut self) {
        let Self { ours, theirs, .. } = *self;
        let nothing = || (None, Subjects::default());
        for caption in unmatched(ours.scene.captions.len(), &self.matching.captions) {
            self.note(
                Topic::Input,
                (Some(format!("the image has caption {}", caption + 1)), Subjects::default()),
                nothing(),
            );
        }
        for caption in lone(&self.matching.captions) {
            let text: String = theirs.scene.captions[caption].text.chars().take(80).collect();
            self.note(
                Topic::Input,
                nothing(),
                (Some(format!("the image also has the caption “{text}”")), Subjects::default()),
            );
        }
        // A table of detected boxes has only those that are linked, and the links tell of them.
        if ours.scene.regions.iter().any(|region| region.detected) {
            return;
        }
        for region in unmatched(ours.scene.regions.len(), &self.matching.regions) {
            self.note(
                Topic::Input,
                (Some(format!("the image has {}", box_name(ours, region))), regions([region])),
                nothing(),
            );
        }
        for region in lone(&self.matching.regions) {
            self.note(
                Topic::Input,
                nothing(),
                (Some(format!("the image also has {}", box_by_place(theirs, region))), regions([region])),
            );
        }
    }

    fn mentions(&mut self) {
        let Self { ours, theirs, .. } = *self;
        let is_one = |row, mention| (Some(format!("{} is a mention", quoted(row, mention))), mentions([mention]));
        for own in unmatched(ours.spans().len(), &self.matching.mentions) {
            if self.matching.captions.contains(&Some(ours.spans()[own].caption_index)) {
                self.note(Topic::Mention, is_one(ours, own), (None, Subjects::default()));
            }
        }
        for (other, own) in self.matching.mentions.clone().into_iter().enumerate() {
            let span = theirs.spans()[other];
            let Some(own) = own else {
                if self.matching.captions[span.caption_index].is_some() {
                    self.note(Topic::Mention, (None, Subjects::default()), is_one(theirs, other));
                }
                continue;
            };
            if ours.scene.phrase(ours.spans()[own]) != theirs.scene.phrase(span) {
                self.note(Topic::Mention, is_one(ours, own), is_one(theirs, other));
            }
            let visual = |entity: Option<usize>| {
                Some(format!("{} is {}", quoted(ours, own), if entity.is_some() { "visual" } else { "nonvisual" }))
            };
            if !theirs.unlabelled[other] {
                self.note(
                    Topic::Mention,
                    (visual(ours.entity_of[own]), mentions([own])),
                    (visual(theirs.entity_of[other]), mentions([other])),
                );
            }
        }
    }

    fn groups(&self) -> Vec<Group> {
        let mut groups = IndexMap::new();
        for (own, our_entity) in
            self.ours.entity_of.iter().enumerate().filter_map(|(own, entity)| Some((own, (*entity)?)))
        {
            let other = self.matching.mentions.iter().position(|&partner| partner == Some(own));
            let their_entity =
                other.filter(|&other| !self.theirs.unlabelled[other]).and_then(|other| self.theirs.entity_of[other]);
            let new = || Group { our_entity, their_entity, ours: Subjects::default(), theirs: Subjects::default() };
            let group = groups.entry((our_entity, their_entity)).or_insert_with(new);
            group.ours.mentions.push(own);
            group.theirs.mentions.extend(other);
        }
        groups.into_values().collect()
    }

    fn standing(&mut self, a: &Group, b: &Group) {
        let ours = self.ours;
        let name = |group: &Group| quoted(ours, group.ours.mentions[0]);
        self.note_of_pair(Topic::Standing, [a, b], |row, first, second| {
            if first == second {
                Some(format!("{} and {} are one entity", name(a), name(b)))
            } else if row.subsets.contains(&(first, second)) {
                Some(format!("{} is a subset of {}", name(a), name(b)))
            } else {
                row.subsets.contains(&(second, first)).then(|| format!("{} is a subset of {}", name(b), name(a)))
            }
        });
    }

    fn attachments(&mut self, a: &Group, b: &Group) {
        let ours = self.ours;
        let name = |group: &Group| quoted(ours, group.ours.mentions[0]);
        for (kind, verb) in [(RelationKind::PartOf, "is a part of"), (RelationKind::Wears, "wears")] {
            self.note_of_pair(Topic::Detail, [a, b], |row, source, target| {
                row.relations.contains_key(&(kind, source, target)).then(|| format!("{} {verb} {}", name(a), name(b)))
            });
        }
    }

    fn links(&mut self, group: &Group) {
        let Self { ours, theirs, .. } = *self;
        let linked = |entity: &GoldEntity| entity.links.keys().map(|region| region.0).collect::<BTreeSet<_>>();
        let our_links = linked(&ours.entities[group.our_entity]);
        let their_links = group.their_entity.map(|entity| linked(&theirs.entities[entity])).unwrap_or_default();
        let matched = self.matching.regions.clone();
        let has = |names: Vec<String>| {
            (!names.is_empty()).then(|| format!("{} has {}", quoted(ours, group.ours.mentions[0]), names.join(", ")))
        };
        let with = |subjects: &Subjects, regions: Vec<usize>| Subjects { regions, ..subjects.clone() };

        let is_theirs_too = |own: usize| their_links.iter().any(|&other| matched[other] == Some(own));
        let extra: Vec<usize> = our_links.iter().copied().filter(|&own| !is_theirs_too(own)).collect();
        let extra_there =
            extra.iter().filter_map(|&own| matched.iter().position(|&partner| partner == Some(own))).collect();
        let we_say = has(extra.iter().map(|&own| box_name(ours, own)).collect());
        self.note(Topic::Link, (we_say, with(&group.ours, extra)), (None, with(&group.theirs, extra_there)));

        let is_ours_too = |other: usize| matched[other].is_some_and(|own| our_links.contains(&own));
        let missing: Vec<usize> = their_links.iter().copied().filter(|&other| !is_ours_too(other)).collect();
        let missing_here = missing.iter().filter_map(|&other| matched[other]).collect();
        let name =
            |&other: &usize| matched[other].map_or_else(|| box_by_place(theirs, other), |own| box_name(ours, own));
        let they_say = has(missing.iter().map(name).collect());
        self.note(Topic::Link, (None, with(&group.ours, missing_here)), (they_say, with(&group.theirs, missing)));
    }

    /// Where both rows state them.
    fn type_and_count(&mut self, group: &Group) {
        let Some(their_entity) = group.their_entity else { return };
        let name = quoted(self.ours, group.ours.mentions[0]);
        let (ours, theirs) = (self.ours, self.theirs);
        let [own, other] = [&ours.entities[group.our_entity], &theirs.entities[their_entity]];
        let types =
            [own, other].map(|entity| entity.lexical_type.map(|kind| format!("{name} is of the type {}", kind.name())));
        let counts =
            [own, other].map(|entity| entity.cardinality.map(|count| format!("{name} has a count of {count}")));
        let is_also_of_that_type = own.lexical_type.is_some_and(|kind| other.further_types.contains(&kind));
        for [we_say, they_say] in (!is_also_of_that_type).then_some(types).into_iter().chain([counts]) {
            if we_say.is_some() && they_say.is_some() {
                self.note(Topic::Detail, (we_say, group.ours.clone()), (they_say, group.theirs.clone()));
            }
        }
    }
}

/// Those of our `count` things that none of theirs is matched to.
fn unmatched(count: usize, partners: &[Option<usize>]) -> Vec<usize> {
    (0..count).filter(|&own| !partners.contains(&Some(own))).collect()
}

/// Those of their things that have no match.
fn lone(partners: &[Option<usize>]) -> Vec<usize> {
    (0..partners.len()).filter(|&other| partners[other].is_none()).collect()
}
