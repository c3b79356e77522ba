//! A scene's labels while they are being corrected.
//!
//! Every method keeps the scene table's invariants, and changes as little else as it can: subsets stay transitive and
//! acyclic, and a superset has all the boxes of its subsets.

use std::collections::{BTreeMap, BTreeSet};

use crate::grid::{Grid, cells};
use crate::inference::{Constraints, Decisions, Effort};
use crate::scene::{Annotation, Label, RegionIndex, RelationKind, Span};

/// An entity keeps its number for as long as the draft lasts.
pub(super) type EntityId = usize;

pub(crate) struct Draft {
    /// Each with its entity, or `None` if it is nonvisual.
    mentions: BTreeMap<Span, Option<EntityId>>,
    entities: Vec<DraftEntity>,
    /// Part and whole, and whether a person said so.
    subsets: BTreeMap<(EntityId, EntityId), bool>,
}

#[derive(Default)]
struct DraftEntity {
    links: BTreeSet<RegionIndex>,
    /// What a person has said of its boxes.
    said_links: BTreeMap<RegionIndex, bool>,
    /// Whether a person has said which mentions it has.
    is_said: bool,
}

/// An entity whose boxes the solver is to choose again, but for those that a person has settled.
#[derive(Clone, Copy)]
pub(crate) struct Regrounding {
    pub(super) entity: EntityId,
    /// Otherwise it chooses among those that the entity has.
    pub(super) may_gain: bool,
}

impl Draft {
    /// `spans` are in reading order, and `usable` are the regions that the decisions count by.
    pub fn new(spans: &[Span], usable: &[RegionIndex], decisions: &Decisions, said: &Constraints) -> Self {
        let mut draft = Self {
            mentions: spans.iter().map(|&span| (span, None)).collect(),
            entities: Vec::new(),
            subsets: BTreeMap::new(),
        };
        let chains = decisions.chains();
        for (id, chain) in chains.iter().enumerate() {
            let mut entity = DraftEntity::default();
            for (at, &region) in usable.iter().enumerate() {
                entity.links.extend(decisions.links[(chain[0], at)].then_some(region));
                entity.said_links.extend(chain.iter().find_map(|&mention| Some((region, said.link(mention, at)?))));
            }
            draft.entities.push(entity);
            draft.mentions.extend(chain.iter().map(|&mention| (spans[mention], Some(id))));
        }
        let is_subset =
            |&(part, whole): &(usize, usize)| decisions.labels[(chains[part][0], chains[whole][0])] == Label::Subset;
        draft.subsets = cells(chains.len(), chains.len()).filter(is_subset).map(|pair| (pair, false)).collect();
        draft
    }

    /// In reading order.
    pub fn spans(&self) -> Vec<Span> {
        self.mentions.keys().copied().collect()
    }

    fn owners(&self) -> Vec<Option<EntityId>> {
        self.mentions.values().copied().collect()
    }

    /// The reverse of [`Self::new`].
    pub fn decisions(&self, usable: &[RegionIndex], effort: Effort) -> Decisions {
        let owners = self.owners();
        let is_within =
            |i: usize, j: usize| i == j || owners[i].zip(owners[j]).is_some_and(|(a, b)| self.is_within(a, b));
        Decisions {
            visual: owners.iter().map(Option::is_some).collect(),
            labels: Grid::from_fn(owners.len(), owners.len(), |i, j| Label::of(is_within(i, j), is_within(j, i))),
            links: Grid::from_fn(owners.len(), usable.len(), |mention, at| {
                owners[mention].is_some_and(|entity| self.has_link(entity, usable[at]))
            }),
            effort,
        }
    }

    /// By mention and usable region: the links that a person made.
    pub fn said_links(&self, usable: &[RegionIndex]) -> Grid<bool> {
        let owners = self.owners();
        Grid::from_fn(owners.len(), usable.len(), |mention, at| {
            owners[mention].is_some_and(|entity| self.entities[entity].said_links.get(&usable[at]) == Some(&true))
        })
    }

    /// A person has looked at all of it.
    pub fn accept(&mut self) {
        self.entities.iter_mut().for_each(|entity| entity.is_said = true);
        self.subsets.values_mut().for_each(|is_said| *is_said = true);
    }

    /// Gives the chains and subsets that a person made a confidence of one, in the annotation of this draft.
    pub fn mark_certain(&self, annotation: &mut Annotation) {
        let ids: BTreeMap<usize, EntityId> =
            annotation.mentions.iter().filter_map(|own| own.entity_index.zip(self.entity_of(own.span()))).collect();
        for (&index, _) in ids.iter().filter(|&(_, &id)| self.entities[id].is_said) {
            annotation.entities[index].confidence = 1.0;
        }
        for subset in annotation.relations.iter_mut().filter(|relation| relation.kind == RelationKind::Subset) {
            if self.subsets.get(&(ids[&subset.source], ids[&subset.target])) == Some(&true) {
                subset.confidence = 1.0;
            }
        }
    }

    // Mentions

    pub(super) fn entity_of(&self, span: Span) -> Option<EntityId> {
        *self.mentions.get(&span)?
    }

    /// The mention that shares most with a span.
    pub(super) fn mention_at(&self, span: Span) -> Option<Span> {
        self.mentions.keys().copied().filter(|own| own.overlaps(span)).max_by_key(|own| own.overlap(span))
    }

    /// The other mentions of the entity at a span.
    pub(super) fn partners(&self, span: Span) -> Vec<Span> {
        let entity = self.mention_at(span).and_then(|own| self.entity_of(own));
        let members = self.mentions.iter().filter(|&(_, &of)| of.is_some() && of == entity);
        members.map(|(&own, _)| own).filter(|own| !own.overlaps(span)).collect()
    }

    /// Makes a span a mention of this entity, in place of all that it overlaps.
    pub(super) fn put(&mut self, span: Span, entity: Option<EntityId>) {
        self.mentions.retain(|own, _| !own.overlaps(span));
        self.mentions.insert(span, entity);
    }

    pub(super) fn remove(&mut self, span: Span) {
        self.mentions.retain(|own, _| !own.overlaps(span));
    }

    /// Gives a mention an entity of its own, with no boxes and no subsets.
    pub(super) fn detach(&mut self, span: Span) -> EntityId {
        self.entities.push(DraftEntity::default());
        self.put(span, Some(self.entities.len() - 1));
        self.entities.len() - 1
    }

    /// Forgets the subsets and boxes of entities that have lost their last mention.
    pub(super) fn drop_empty_entities(&mut self) {
        let alive: BTreeSet<EntityId> = self.mentions.values().flatten().copied().collect();
        self.subsets.retain(|(part, whole), _| alive.contains(part) && alive.contains(whole));
        for (_, entity) in self.entities.iter_mut().enumerate().filter(|(id, _)| !alive.contains(id)) {
            *entity = DraftEntity::default();
        }
    }

    // Entities

    pub(super) fn say_chain(&mut self, entity: EntityId) {
        self.entities[entity].is_said = true;
    }

    /// `kept` takes on the other's mentions, boxes and subsets.
    pub(super) fn merge(&mut self, kept: EntityId, other: EntityId) {
        if kept == other {
            return;
        }
        let renamed = |entity: EntityId| if entity == other { kept } else { entity };
        self.mentions.values_mut().flatten().for_each(|entity| *entity = renamed(*entity));
        let DraftEntity { links, said_links, .. } = std::mem::take(&mut self.entities[other]);
        self.entities[kept].links.extend(links);
        for (region, linked) in said_links {
            *self.entities[kept].said_links.entry(region).or_default() |= linked;
        }
        let (mut theirs, others): (Vec<_>, Vec<_>) = std::mem::take(&mut self.subsets)
            .into_iter()
            .map(|((part, whole), is_said)| ((renamed(part), renamed(whole)), is_said))
            .partition(|&((part, whole), _)| part == kept || whole == kept);
        self.subsets = others.into_iter().collect();
        // An entity that lay between the two stays a subset, and is no superset any more.
        theirs.sort_by_key(|&((part, _), _)| part == kept);
        for ((part, whole), is_said) in theirs {
            if !self.is_within(whole, part) {
                self.add_subset(part, whole, is_said);
            }
        }
        self.pass_links_up();
    }

    // Subsets

    pub(super) fn is_within(&self, part: EntityId, whole: EntityId) -> bool {
        part == whole || self.subsets.contains_key(&(part, whole))
    }

    fn all(&self, holds: impl Fn(EntityId) -> bool) -> Vec<EntityId> {
        (0..self.entities.len()).filter(|&entity| holds(entity)).collect()
    }

    /// It takes the place of the opposite subset, if there is one.
    pub(super) fn say_subset(&mut self, part: EntityId, whole: EntityId) {
        self.remove_subset(whole, part);
        self.add_subset(part, whole, true);
        self.pass_links_up();
    }

    fn add_subset(&mut self, part: EntityId, whole: EntityId, is_said: bool) {
        let wholes = self.all(|above| self.is_within(whole, above));
        for below in self.all(|below| self.is_within(below, part)) {
            wholes.iter().for_each(|&above| _ = self.subsets.entry((below, above)).or_default());
        }
        *self.subsets.entry((part, whole)).or_default() |= is_said;
    }

    /// The part also leaves the whole's other subsets, through which it would still be one.
    pub(super) fn remove_subset(&mut self, part: EntityId, whole: EntityId) {
        for between in self.all(|between| self.is_within(between, whole)) {
            self.subsets.remove(&(part, between));
        }
    }

    // Links

    pub(super) fn links(&self, entity: EntityId) -> &BTreeSet<RegionIndex> {
        &self.entities[entity].links
    }

    fn has_link(&self, entity: EntityId, region: RegionIndex) -> bool {
        self.links(entity).contains(&region)
    }

    /// The unrelated entities whose only box this is. One that has several is a group, which may well share it.
    pub(super) fn rivals(&self, entity: EntityId, region: RegionIndex) -> Vec<EntityId> {
        let is_related = |other| self.is_within(entity, other) || self.is_within(other, entity);
        self.all(|other| self.links(other).iter().eq([&region]) && !is_related(other))
    }

    /// Its supersets gain the box too, or its subsets lose it.
    pub(super) fn say_link(&mut self, entity: EntityId, region: RegionIndex, linked: bool) {
        let follows = |other| if linked { self.is_within(entity, other) } else { self.is_within(other, entity) };
        for other in self.all(follows) {
            self.set_link(other, region, linked);
        }
        self.entities[entity].said_links.insert(region, linked);
    }

    fn set_link(&mut self, entity: EntityId, region: RegionIndex, linked: bool) {
        let DraftEntity { links, said_links, .. } = &mut self.entities[entity];
        if linked {
            links.insert(region)
        } else {
            links.remove(&region)
        };
        if said_links.get(&region) == Some(&!linked) {
            said_links.remove(&region);
        }
    }

    fn pass_links_up(&mut self) {
        for (part, whole) in self.subsets.keys().copied().collect::<Vec<_>>() {
            self.links(part).clone().into_iter().for_each(|region| self.set_link(whole, region, true));
        }
    }

    /// For when the scene's regions are numbered anew, as detected ones are.
    pub fn renumber_regions(&mut self, new: impl Fn(RegionIndex) -> Option<RegionIndex>) {
        for DraftEntity { links, said_links, .. } in &mut self.entities {
            *links = links.iter().filter_map(|&region| new(region)).collect();
            *said_links = said_links.iter().filter_map(|(&region, &linked)| Some((new(region)?, linked))).collect();
        }
    }

    /// `solve` gets the links that are fixed, by mention and usable region, and returns all of them.
    pub fn reground(
        &mut self,
        free: &[Regrounding],
        usable: &[RegionIndex],
        solve: impl FnOnce(&Self, Grid<Option<bool>>) -> Grid<bool>,
    ) {
        let is_said = |entity: EntityId, region| self.entities[entity].said_links.contains_key(&region);
        let is_free = |entity: EntityId, region| {
            let is_open = |own: &Regrounding| own.entity == entity && (own.may_gain || self.has_link(entity, region));
            !is_said(entity, region) && free.iter().any(is_open)
        };
        // A superset has to be able to follow.
        let may_follow = |whole: EntityId, region| {
            !is_said(whole, region)
                && !self.has_link(whole, region)
                && free.iter().any(|own| own.may_gain && self.is_within(own.entity, whole))
        };
        let owners = self.owners();
        let fixed = Grid::from_fn(owners.len(), usable.len(), |mention, at| {
            let region = usable[at];
            let entity = owners[mention].filter(|&entity| !is_free(entity, region) && !may_follow(entity, region))?;
            Some(self.has_link(entity, region))
        });
        let links = solve(self, fixed);
        let chosen = cells(owners.len(), usable.len()).filter_map(|(mention, at)| {
            let entity = owners[mention].filter(|&entity| is_free(entity, usable[at]))?;
            Some((entity, usable[at], links[(mention, at)]))
        });
        for (entity, region, linked) in chosen.collect::<Vec<_>>() {
            self.set_link(entity, region, linked);
        }
        self.pass_links_up();
    }
}
