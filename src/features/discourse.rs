//! Features of two mentions of one caption that come from their order: what stands between them, and whether the later
//! one sounds known or new.

use super::damped;
use crate::grid::Grid;
use crate::scene::LexicalType;
use crate::text::{Determiner, Document, Gender, Lists, ParsedMention, PronounType};

/// Word vectors this close are mostly of near synonyms.
const ALIKE: f32 = 0.7;

/// Counts of the mentions between two, as a reader passes them on looking back from the later one.
pub(super) struct LookingBack<'a> {
    document: &'a Document,
    similarities: &'a [f32],
    pub later: usize,
    /// The earliest that has been passed.
    reached: usize,
    same_noun: usize,
    alike: usize,
    /// Alike ones that brought in a new thing.
    introductions: usize,
    agreeing: usize,
    agreeing_subjects: usize,
    /// Plural things that it could be taken from.
    sets: usize,
}

/// Whether a pronoun could stand for the earlier mention, or the earlier pronoun for the same thing as a noun.
fn agree(earlier: &ParsedMention, later: &ParsedMention) -> bool {
    let fits = |pronoun: &ParsedMention, other: &ParsedMention| match pronoun.gender {
        _ if other.pronoun.is_some() => pronoun.gender == other.gender,
        Gender::Unknown => pronoun.plural || other.lexical_type != LexicalType::People,
        gender => other.is_animate() && !gender.clashes(other.gender),
    };
    let in_kind =
        if later.pronoun.is_some() { fits(later, earlier) } else { earlier.pronoun.is_some() && fits(earlier, later) };
    in_kind && earlier.plural == later.plural && !earlier.placing.is_place
}

impl<'a> LookingBack<'a> {
    pub fn new(document: &'a Document, similarity: &'a Grid<f32>, later: usize) -> Self {
        Self {
            document,
            similarities: similarity.row(later),
            later,
            reached: later,
            same_noun: 0,
            alike: 0,
            introductions: 0,
            agreeing: 0,
            agreeing_subjects: 0,
            sets: 0,
        }
    }

    fn is_alike(&self, earlier: usize) -> bool {
        let a = &self.document.mentions[earlier];
        let b = &self.document.mentions[self.later];
        let shares_category =
            a.noun.naming.named & b.noun.naming.all() != 0 || a.noun.naming.loose & b.noun.naming.named != 0;
        (self.similarities[earlier] > ALIKE || shares_category) && !a.gender.clashes(b.gender)
    }

    /// Passes all the mentions after `earlier`, which is no later than the last time.
    pub fn reach(&mut self, earlier: usize) {
        let later = &self.document.mentions[self.later];
        for at in earlier + 1..self.reached {
            let passed = &self.document.mentions[at];
            let same_number = passed.plural == later.plural;
            let is_alike = same_number && self.is_alike(at);
            let agrees = passed.pronoun.is_none() && agree(passed, later);
            self.same_noun += usize::from(same_number && passed.noun.key == later.noun.key);
            self.alike += usize::from(is_alike);
            self.introductions += usize::from(is_alike && passed.determiner.introduces());
            self.agreeing += usize::from(agrees);
            self.agreeing_subjects += usize::from(agrees && passed.setting.subject_of.is_some());
            self.sets += usize::from(passed.plural && passed.pronoun.is_none() && !passed.placing.is_place);
        }
        self.reached = earlier + 1;
    }
}

/// 1 with none in between, and then falling.
fn nearest(between: usize) -> f32 {
    1.0 / (1.0 + between as i32 as f32)
}

features! {
    /// `back` has reached mention `i`.
    pub(super) fn discourse_features(back: &LookingBack, i: usize) -> [f32; DISCOURSE_FEATURES] {
        let a = &back.document.mentions[i];
        let b = &back.document.mentions[back.later];
        let alike = back.is_alike(i);
        let same_number = a.plural == b.plural;
        let agrees = agree(a, b);
        let sides = [a, b].map(|mention| mention.placing.own & Lists::PLACES);
        let is_other = matches!(b.determiner, Determiner::Other | Determiner::TheOther);
        let picks_from_set = b.head_lists.contains(Lists::DEICTIC) || is_other || b.determiner == Determiner::Partitive;
        ---
        same_caption: true,
        sentences_apart: damped(b.sentence - a.sentence) * 2.0,
        mentions_apart: damped((back.later - i) / 3),
        next_sentence: b.sentence == a.sentence + 1,
        nearest_same_noun: f32::from(same_number & (a.noun.key == b.noun.key)) * nearest(back.same_noun),
        nearest_alike: f32::from(same_number & alike) * nearest(back.alike),
        introduced_between: f32::from(alike) * damped(back.introductions) * 3.0,
        known_again: alike & same_number & (b.determiner == Determiner::Definite),
        new_again: alike & b.determiner.introduces(),
        other_than: alike & is_other,
        nearest_agreeing: f32::from(agrees) * nearest(back.agreeing),
        nearest_agreeing_subject: f32::from(agrees & a.setting.subject_of.is_some()) * nearest(back.agreeing_subjects),
        // "The man watches him" is of two.
        object_of_subject: (a.sentence == b.sentence) & a.setting.subject_of.is_some() & (b.pronoun == Some(PronounType::Object)),
        nearest_set: f32::from(a.plural & picks_from_set) * nearest(back.sets),
        alike_set: alike & a.plural & !b.plural,
        place_agreement: f32::from(sides.iter().all(|side| !side.is_empty())) * (2.0 * f32::from(sides[0].intersects(sides[1])) - 1.0),
        new_modifier: b.modifier_set & !a.modifier_set != 0,
    }
}
