//! The rule-based pronoun resolver of thesis section 3.2.5.

use super::{Document, Gender, Lexicon, PronounType};
use crate::scene::LexicalType;

/// The mention of the same sentence that a pronoun refers to, if a rule finds one.
pub(crate) fn antecedent(document: &Document, pronoun: usize, lexicon: &Lexicon) -> Option<usize> {
    let own = &document.mentions[pronoun];
    let kind = own.pronoun?;
    let text = &*lexicon[own.head.word].text;
    let agrees = |&candidate: &usize| {
        let other = &document.mentions[candidate];
        let person = other.lexical_type == LexicalType::People;
        let fits = match text {
            "it" | "itself" => !person,
            "who" | "whom" | "whose" => other.is_animate(),
            _ => own.gender == Gender::Unknown || other.is_animate(),
        };
        let same_number = kind == PronounType::Relative || own.plural == other.plural;
        fits && same_number && !other.is_anaphor() && !own.gender.clashes(other.gender)
    };
    let mut candidates = (document.neighbours(pronoun).start..pronoun).filter(agrees);
    match kind {
        _ if matches!(text, "it" | "both" | "all") => candidates.next_back(),
        PronounType::Subject | PronounType::Object => candidates.next(),
        PronounType::Reflexive | PronounType::Reciprocal => candidates.next_back(),
        PronounType::Relative if text == "what" && own.setting.before_copula => document.next(pronoun),
        PronounType::Relative => {
            candidates.rfind(|&other| other + 1 != pronoun || !document.mentions[other].setting.before_of)
        }
        _ => None,
    }
}
