//! The words that a mention and an entity are grouped by. They are the caption's own, and never a correction.

use super::plural::{plural_stem, without_added_e};
use super::{Document, Lexicon, ParsedMention, Token, normalised};
use crate::scene::{Scene, slice_chars};

/// The dictionary form of a noun of this caption.
pub(crate) fn lemma(caption: &str, head: &Token, lexicon: &Lexicon) -> String {
    if !head.guessed {
        return lexicon[lexicon[head.word].lemma].text.as_str().to_owned();
    }
    let plain = spelling(caption, head);
    let Some(stem) = plural_stem(&plain).filter(|_| head.plural) else { return plain };
    // With no dictionary to ask, "vases" and "mazes" are likelier than "buses" and "quizzes".
    let is_sure = |short: &&str| !short.ends_with(['s', 'z']) || short.ends_with("ss");
    without_added_e(stem).filter(is_sure).unwrap_or(stem).to_owned()
}

/// In lower case and without accents.
pub(crate) fn spelling(caption: &str, token: &Token) -> String {
    normalised(slice_chars(caption, token.char_start, token.char_end))
}

/// The commonest noun of these mentions, whole if it is a compound. A pronoun or a misspelling is a last resort.
pub(crate) fn entity_label(scene: &Scene, document: &Document, chain: &[usize], lexicon: &Lexicon) -> String {
    let members = || chain.iter().map(|&member| &document.mentions[member]);
    let rank = |own: &&ParsedMention| {
        let of_lemma = members().filter(|other| other.noun.key == own.noun.key);
        let is_respelt = own.head.guessed && own.head.word != super::WordId::UNKNOWN;
        let in_full = of_lemma.clone().filter(|other| other.noun.is(&own.noun)).count();
        (own.pronoun.is_none(), of_lemma.count(), !is_respelt, in_full, own.noun.is_compound)
    };
    // Backwards, since a tie goes to the first and `max_by_key` gives the last.
    let Some(best) = members().rev().max_by_key(rank) else { return String::new() };
    let caption = &scene.captions[best.span.caption_index].text;
    let last = lemma(caption, &best.head, lexicon);
    match document.tokens.all[best.tokens.clone()].iter().rfind(|token| token.char_end <= best.head.char_start) {
        Some(first) if best.noun.is_compound => format!("{} {last}", spelling(caption, first)),
        _ => last,
    }
}
