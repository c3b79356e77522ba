//! What each kind of correction does to a draft.
//!
//! No step moves a mention that it does not name. The solver only chooses boxes, for the entities that a step has left
//! in doubt.

use super::draft::EntityId;
use super::{Correction, Draft, Edit, FOR_THE_REST, MentionKey, NO_CAPTION, NO_REGION, Regrounding, Unapplied};
use crate::scene::{RegionIndex, Scene, Span};

/// One correction on its way.
struct Step<'a> {
    draft: &'a mut Draft,
    scene: &'a Scene,
    in_doubt: Vec<Regrounding>,
}

/// Why a correction has no effect, or not all of it.
type Taken = Result<(), &'static str>;

impl Draft {
    /// Returns the entities whose boxes are in doubt now. `usable` are the scene's regions that may be linked, in order.
    pub fn take(
        &mut self,
        correction: &Correction,
        scene: &Scene,
        usable: &[RegionIndex],
    ) -> (Vec<Regrounding>, Option<Unapplied>) {
        let mut step = Step { draft: self, scene, in_doubt: Vec::new() };
        let taken = match &correction.edit {
            Edit::Span { from, to } => step.set_span(from.as_ref(), to.as_ref()),
            Edit::Visual { mention, visual } => step.set_visual(mention, *visual),
            Edit::Merge { mentions, entity } => step.merge(if entity.is_empty() { mentions } else { entity }),
            Edit::Split { mention, from } => step.split(mention, from),
            Edit::Subset { part, whole, holds, part_entity, whole_entity } => {
                step.set_subset(&or_alone(part_entity, part), &or_alone(whole_entity, whole), *holds)
            }
            Edit::Link { mention, region, linked, entity } => {
                let region = region.find(scene).filter(|region| usable.binary_search(region).is_ok());
                region.ok_or(NO_REGION).and_then(|region| step.set_link(&or_alone(entity, mention), region, *linked))
            }
            Edit::Accept(_) | Edit::Undo { .. } | Edit::Redo { .. } => Ok(()),
        };
        let in_doubt = step.in_doubt;
        self.drop_empty_entities();
        (in_doubt, taken.err().map(|reason| correction.unapplied(reason)))
    }
}

/// A line of format 1 names no entity, and nor does one that follows an undone one.
fn or_alone(entity: &[MentionKey], mention: &MentionKey) -> Vec<MentionKey> {
    if entity.is_empty() { vec![mention.clone()] } else { entity.to_vec() }
}

impl Step<'_> {
    /// Those that the scene still has captions for, of which there is at least one.
    fn find(&self, keys: &[MentionKey]) -> Result<Vec<Span>, &'static str> {
        let spans: Vec<Span> = keys.iter().filter_map(|key| key.find(self.scene)).collect();
        if spans.is_empty() { Err(NO_CAPTION) } else { Ok(spans) }
    }

    /// Another model may have found other edges, or no mention at all.
    fn entity_at(&self, span: Span) -> Option<EntityId> {
        self.draft.entity_of(self.draft.mention_at(span)?)
    }

    /// Makes these mentions one entity, as they are already unless the model or the input has changed.
    fn entity(&mut self, spans: &[Span]) -> EntityId {
        let mut whole = None;
        for &span in spans {
            let own = self.entity_at(span).unwrap_or_else(|| self.draft.detach(span));
            self.draft.put(span, Some(own));
            self.draft.merge(*whole.get_or_insert(own), own);
        }
        whole.expect("there is a mention")
    }

    /// The entity of `leaving`, once none of those is in an entity with any of `staying`, and the entity of these.
    fn separate(&mut self, leaving: &[Span], staying: &[Span]) -> [EntityId; 2] {
        let stays = self.entity(staying);
        let mut has_left = false;
        for &span in leaving {
            if self.entity_at(span) == Some(stays) {
                self.draft.detach(span);
                has_left = true;
            }
        }
        let leaves = self.entity(leaving);
        if has_left {
            self.in_doubt.push(Regrounding { entity: leaves, may_gain: true });
        }
        [leaves, stays]
    }

    fn add_entity(&mut self, span: Span) {
        let entity = self.draft.detach(span);
        self.in_doubt.push(Regrounding { entity, may_gain: true });
    }

    fn set_span(&mut self, from: Option<&MentionKey>, to: Option<&MentionKey>) -> Taken {
        let find = |key: Option<&MentionKey>| key.map(|key| key.find(self.scene).ok_or(NO_CAPTION)).transpose();
        let from = find(from)?;
        let to = find(to)?;
        let old = from.or(to).and_then(|span| self.draft.mention_at(span));
        let entity = old.and_then(|old| self.draft.entity_of(old));
        if let Some(from) = from {
            self.draft.remove(from);
        }
        match to {
            Some(to) if old.is_some() => self.draft.put(to, entity),
            Some(to) => self.add_entity(to),
            None => {}
        }
        Ok(())
    }

    fn set_visual(&mut self, mention: &MentionKey, visual: bool) -> Taken {
        let span = mention.find(self.scene).ok_or(NO_CAPTION)?;
        match self.entity_at(span) {
            None if visual => self.add_entity(span),
            entity => self.draft.put(span, entity.filter(|_| visual)),
        }
        Ok(())
    }

    fn merge(&mut self, mentions: &[MentionKey]) -> Taken {
        let spans = self.find(mentions)?;
        let boxes = spans.iter().filter_map(|&span| Some(self.draft.links(self.entity_at(span)?).clone()));
        let most_boxes = boxes.map(|boxes| boxes.len()).max().unwrap_or_default();
        let entity = self.entity(&spans);
        self.draft.say_chain(entity);
        // Two single things that each had a box seldom have both.
        if self.draft.links(entity).len() > most_boxes {
            self.in_doubt.push(Regrounding { entity, may_gain: false });
        }
        match spans.len() {
            count if count == mentions.len() => Ok(()),
            1 => Err(NO_CAPTION),
            _ => Err(FOR_THE_REST),
        }
    }

    fn split(&mut self, mention: &MentionKey, from: &[MentionKey]) -> Taken {
        let span = mention.find(self.scene).ok_or(NO_CAPTION)?;
        // If the others' captions are gone, it is apart from them.
        let others = if from.is_empty() { self.draft.partners(span) } else { self.find(from).unwrap_or_default() };
        if !others.is_empty() {
            let [alone, _] = self.separate(&[span], &others);
            self.draft.say_chain(alone);
        }
        Ok(())
    }

    fn set_subset(&mut self, part: &[MentionKey], whole: &[MentionKey], holds: bool) -> Taken {
        let [part, whole] = self.separate(&self.find(part)?, &self.find(whole)?);
        if holds {
            self.draft.say_subset(part, whole)
        } else {
            self.draft.remove_subset(part, whole)
        }
        Ok(())
    }

    /// A box that another entity has is being moved. Then that one may take another box, and this one give one up.
    fn set_link(&mut self, mentions: &[MentionKey], region: RegionIndex, linked: bool) -> Taken {
        let entity = self.entity(&self.find(mentions)?);
        let rivals = if linked { self.draft.rivals(entity, region) } else { Vec::new() };
        self.draft.say_link(entity, region, linked);
        if !rivals.is_empty() {
            self.in_doubt.push(Regrounding { entity, may_gain: false });
            self.in_doubt.extend(rivals.into_iter().map(|entity| Regrounding { entity, may_gain: true }));
        }
        Ok(())
    }
}
