//! Corrections as mentions and constraints. Where two contradict each other, the later one wins.

use std::collections::BTreeSet;

use super::{Accepted, Correction, Edit, FOR_THE_REST, MentionKey, NO_CAPTION, NO_REGION, RegionKey, Unapplied};
use crate::grid::cells;
use crate::inference::{Constraints, Fact};
use crate::scene::{RegionIndex, Scene, Span};

const NO_MENTION: &str = "a later correction removed its mention";
/// A person who changes their mind needs no warning. The states of earlier releases hold these reasons.
pub(crate) const OF_LATER_CORRECTIONS: [&str; 2] =
    [NO_MENTION, "a later correction contradicts it, in whole or in part"];
const OUTDATED: &str = "the scene has gained captions or boxes since it was accepted";

pub(crate) struct Resolution<'a> {
    corrections: &'a [Correction],
    /// The scene's mentions, in reading order.
    pub spans: Vec<Span>,
    /// Per correction: the span that it moved or removed, and where to.
    moves: Vec<Option<(Span, Option<Span>)>>,
}

impl Edit {
    /// The mentions that have to exist for it.
    fn mentions(&self) -> Vec<MentionKey> {
        match self.clone() {
            Self::Span { to, .. } => to.into_iter().collect(),
            Self::Visual { mention, .. } | Self::Link { mention, .. } => vec![mention],
            Self::Merge { mentions, .. } => mentions,
            Self::Split { mention, from } => [vec![mention], from].concat(),
            Self::Subset { part, whole, .. } => vec![part, whole],
            Self::Accept(scene) => {
                scene.mentions.iter().map_while(|&(span, _)| MentionKey::new(&scene.captions, span)).collect()
            }
            Self::Undo { .. } | Self::Redo { .. } => Vec::new(),
        }
    }

    /// Whether the scene has all that it names.
    pub fn fits(&self, scene: &Scene) -> bool {
        let others = match self {
            Self::Span { from, to } => from.as_ref().map_or(to.is_some(), |from| from.find(scene).is_some()),
            Self::Link { region, .. } => {
                region.find(scene).is_some_and(|region| scene.visible_rect(scene.region(region)).is_some())
            }
            Self::Subset { part, whole, .. } => part != whole,
            _ => true,
        };
        others && self.mentions().iter().all(|mention| mention.find(scene).is_some())
    }
}

impl<'a> Resolution<'a> {
    /// Edits the mentions that the scene was given, or that the tagger found.
    pub fn new(corrections: &'a [Correction], scene: &Scene, found: impl IntoIterator<Item = Span>) -> Self {
        let mut spans: BTreeSet<Span> = found.into_iter().collect();
        let mut moves = Vec::new();
        for Correction { edit, .. } in corrections {
            let mut moved = None;
            match edit {
                Edit::Span { from: Some(from), to } => {
                    moved = from.find(scene).map(|from| (from, to.as_ref().and_then(|to| to.find(scene))));
                    spans.retain(|&span| !moved.is_some_and(|(from, _)| span.overlaps(from)));
                }
                Edit::Accept(Accepted { captions, .. }) => {
                    let key =
                        |caption_index| MentionKey::new(captions, Span { caption_index, char_start: 0, char_end: 0 });
                    let accepted: Vec<usize> =
                        (0..captions.len()).filter_map(|caption| key(caption)?.caption_in(scene)).collect();
                    spans.retain(|span| !accepted.contains(&span.caption_index));
                }
                _ => {}
            }
            for named in edit.mentions().iter().filter_map(|mention| mention.find(scene)) {
                spans.retain(|&span| !span.overlaps(named));
                spans.insert(named);
            }
            moves.push(moved);
        }
        Self { corrections, spans: spans.into_iter().collect(), moves }
    }

    /// `usable` are the scene's usable regions, in order.
    pub fn constraints(&self, scene: &Scene, usable: &[RegionIndex]) -> (Constraints, Vec<Unapplied>) {
        let mut constraints = Constraints::new(self.spans.len(), usable.len());
        let mut unapplied = Vec::new();
        for (at, correction) in self.corrections.iter().enumerate().rev() {
            let edit = &correction.edit;
            let mut reading = Reading { scene, usable, fault: None };
            let mentions: Vec<_> =
                edit.mentions().iter().map(|key| reading.note(self.mention(key, at, scene))).collect();
            for fact in reading.facts(edit, &mentions) {
                constraints.add(fact);
            }
            let is_merged = matches!(edit, Edit::Merge { .. }) && mentions.iter().flatten().count() > 1;
            unapplied.extend(
                reading.fault.map(|reason| correction.unapplied(if is_merged { FOR_THE_REST } else { reason })),
            );
        }
        unapplied.reverse();
        (constraints, unapplied)
    }

    /// Where the mention that correction `at` named is now.
    fn mention(&self, key: &MentionKey, at: usize, scene: &Scene) -> Result<usize, &'static str> {
        let mut moves = self.moves[at + 1..].iter().flatten();
        let span = moves.try_fold(
            key.find(scene).ok_or(NO_CAPTION)?,
            |span, &(from, to)| if span == from { to } else { Some(span) },
        );
        span.and_then(|span| self.spans.binary_search(&span).ok()).ok_or(NO_MENTION)
    }
}

/// One correction being read against a scene, with the first thing that did not fit.
struct Reading<'a> {
    scene: &'a Scene,
    usable: &'a [RegionIndex],
    fault: Option<&'static str>,
}

impl Reading<'_> {
    fn note<T>(&mut self, found: Result<T, &'static str>) -> Option<T> {
        self.fault = self.fault.or(found.as_ref().err().copied().filter(|&fault| fault != NO_MENTION));
        found.ok()
    }

    fn region(&self, key: &RegionKey) -> Result<usize, &'static str> {
        key.find(self.scene).and_then(|region| self.usable.binary_search(&region).ok()).ok_or(NO_REGION)
    }

    /// `mentions` are the edit's, where they are still there.
    fn facts(&mut self, edit: &Edit, mentions: &[Option<usize>]) -> Vec<Fact> {
        match (edit, mentions) {
            (Edit::Span { from: Some(from), .. }, _) => {
                self.note(from.find(self.scene).ok_or(NO_CAPTION));
                Vec::new()
            }
            (&Edit::Visual { visual, .. }, &[Some(mention)]) => vec![Fact::Visual(mention, visual)],
            (Edit::Merge { .. }, _) => {
                let members: Vec<usize> = mentions.iter().flatten().copied().collect();
                members.iter().flat_map(|&i| members.iter().flat_map(move |&j| same(i, j))).collect()
            }
            (Edit::Split { .. }, &[Some(mention), ref others @ ..]) => {
                others.iter().flatten().map(|&other| Fact::Distinct(mention, other)).collect()
            }
            (Edit::Subset { holds: true, .. }, &[Some(part), Some(whole)]) => {
                vec![Fact::Within(part, whole, true), Fact::Within(whole, part, false)]
            }
            (Edit::Subset { .. }, &[Some(part), Some(whole)]) => {
                vec![Fact::Within(part, whole, false), Fact::Distinct(part, whole)]
            }
            (&Edit::Link { ref region, linked, .. }, &[Some(mention)]) => {
                self.note(self.region(region)).map(|region| Fact::Linked(mention, region, linked)).into_iter().collect()
            }
            (Edit::Accept(accepted), _) => self.accepted_facts(accepted, mentions),
            _ => Vec::new(),
        }
    }

    fn accepted_facts(&mut self, accepted: &Accepted, mentions: &[Option<usize>]) -> Vec<Fact> {
        let Self { scene, usable, .. } = *self;
        let regions: Vec<Option<RegionIndex>> =
            accepted.regions.iter().map(|key| self.note(key.find(scene).ok_or(NO_REGION))).collect();
        let is_new = |region: RegionIndex| !regions.contains(&Some(region)) && !scene.region(region).detected;
        let [then, now] = [
            accepted.captions.iter().collect(),
            scene.captions.iter().map(|caption| &caption.text).collect::<Vec<_>>(),
        ];
        let grown = now.len() > then.len()
            || now.iter().any(|text| !then.contains(text))
            || (0..scene.regions.len()).map(RegionIndex).any(is_new);
        self.note((!grown).then_some(()).ok_or(OUTDATED));

        let members =
            mentions.iter().zip(&accepted.mentions).filter_map(|(&mention, &(_, entity))| Some((mention?, entity)));
        let mut facts: Vec<Fact> =
            members.clone().map(|(mention, entity)| Fact::Visual(mention, entity.is_some())).collect();
        let visual: Vec<(usize, usize)> = members.filter_map(|(mention, entity)| Some((mention, entity?))).collect();
        for ((i, a), (j, b)) in
            cells(visual.len(), visual.len()).map(|(i, j)| (visual[i], visual[j])).filter(|(i, j)| i.0 != j.0)
        {
            facts.push(Fact::Within(i, j, a == b || accepted.subsets.contains(&(a, b))));
        }
        for ((mention, entity), at) in cells(visual.len(), usable.len()).map(|(member, at)| (visual[member], at)) {
            let linked = accepted
                .links
                .get(entity)
                .into_iter()
                .flatten()
                .any(|&key| regions.get(key) == Some(&Some(usable[at])));
            facts.extend((!is_new(usable[at])).then_some(Fact::Linked(mention, at, linked)));
        }
        facts
    }
}

fn same(first: usize, second: usize) -> impl Iterator<Item = Fact> {
    [Fact::Within(first, second, true), Fact::Within(second, first, true)].into_iter()
}
