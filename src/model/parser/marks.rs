//! What the parser is told of a token beside its word.

use crate::text::{Document, Lexicon, Lists, Token};

const PLACES: usize = 5 * 4;
/// How long ago a word of some list was: never, lately, or before that.
const RECENCIES: usize = 3;
const LATELY: usize = 5;

pub(super) const MARKS: usize = PLACES + RECENCIES * RECENCIES * 2;

/// Each token with two marks: its place in its mention and its sentence, and what the words before it have set up.
pub(super) fn marked_tokens<'a>(document: &'a Document, lexicon: &Lexicon) -> Vec<(&'a Token, [usize; 2])> {
    let tokens = &document.tokens.all;
    let mut marked: Vec<_> = tokens.iter().map(|token| (token, [0; 2])).collect();
    for mention in &document.mentions {
        for at in mention.tokens.clone() {
            let ends = usize::from(at == mention.tokens.start) + 2 * usize::from(at + 1 == mention.tokens.end);
            marked[at].1[0] = 4 * (1 + ends);
        }
    }
    for sentence in &document.tokens.sentences {
        let mut denial = None;
        let mut supposition = None;
        let mut after_comma = false;
        for at in sentence.tokens.clone() {
            let recency = |last: Option<usize>| last.map_or(0, |last| if at - last <= LATELY { 1 } else { 2 });
            let [place, scope] = &mut marked[at].1;
            *place += usize::from(at == sentence.tokens.start) + 2 * usize::from(at + 1 == sentence.tokens.end);
            *scope = PLACES + (recency(denial) * RECENCIES + recency(supposition)) * 2 + usize::from(after_comma);
            let word = &lexicon[tokens[at].word];
            if word.is_on(Lists::NEGATION) {
                denial = Some(at);
            }
            if word.is_on(Lists::SUPPOSITION) {
                supposition = Some(at);
            }
            after_comma |= tokens[at].punctuation;
        }
    }
    marked
}
