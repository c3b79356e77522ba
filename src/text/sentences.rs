//! Where a caption's sentences end. Capitals are no evidence, since many corpora have none.

use std::sync::LazyLock;

use super::lists::{entries, split_words};
use super::markup::{HIDDEN, PARAGRAPH_END, is_line_break};
use super::{Lexicon, Lists, Token, WordId};

static ABBREVIATIONS: LazyLock<Vec<&str>> = LazyLock::new(|| listed("abbreviation"));
static OPENINGS: LazyLock<Vec<&str>> = LazyLock::new(|| listed("opening"));

fn listed(list: &str) -> Vec<&'static str> {
    let lines = entries(include_str!("lists/abbreviations.txt")).filter(|(name, _)| *name == list);
    lines.flat_map(|(_, members)| split_words(members)).collect()
}

/// Whether a sentence ends between `before`, which is its tokens so far, and `next`.
pub(super) fn ends_before(before: &[Token], next: &Token, letters: &[char], lexicon: &Lexicon) -> bool {
    let Some(last) = before.last() else { return false };
    let gap = &letters[last.char_end..next.char_start];
    if gap.iter().any(|&letter| matches!(letter, '。' | '…' | '！' | '？' | PARAGRAPH_END))
        || gap.iter().any(|&letter| is_line_break(letter)) && !is_wrapped(last, next, letters, lexicon)
    {
        return true;
    }
    if !last.punctuation {
        return false;
    }
    // The stop may be followed by closing brackets and quotation marks, but only by a few.
    let marks = before.iter().rev().take(8).take_while(|token| token.punctuation).count();
    let (words, marks) = before.split_at(before.len() - marks);
    let has_mark = |wanted: char| marks.iter().any(|mark| letters[mark.char_start] == wanted);
    if has_mark('!') || has_mark('?') {
        return !gap.is_empty() || !next.punctuation;
    }
    let Some(word) = words.last().filter(|_| has_mark('.') && letters[last.char_start] != ',') else { return false };
    let is_on = |list: &[&str], token: &Token| {
        let text = &letters[token.char_start..token.char_end];
        list.iter().any(|member| member.chars().eq(text.iter().map(char::to_ascii_lowercase)))
    };
    let starts_with_letter = |token: &Token| letters[token.char_start].is_alphabetic();
    if word.char_end == word.char_start + 1 && starts_with_letter(word) || is_on(&ABBREVIATIONS, word) {
        return is_on(&OPENINGS, next);
    }
    // "3.5" and "dogs.example" go on, while "sofa.The" lacks only its space.
    !gap.is_empty() || starts_with_letter(word) && starts_with_letter(next) && next.word != WordId::UNKNOWN
}

/// Whether a line break between these two is only where the text was wrapped.
fn is_wrapped(last: &Token, next: &Token, letters: &[char], lexicon: &Lexicon) -> bool {
    /// Few editors wrap lines that are shorter.
    const WRAPPED_LINE: usize = 50;
    let gap = &letters[last.char_end..next.char_start];
    let breaks = |kind: char| gap.iter().filter(|&&letter| letter == kind).count();
    if breaks('\n').max(breaks('\r')) > 1 || gap.contains(&HIDDEN) {
        return false;
    }
    if last.punctuation {
        return letters[last.char_start] == ',';
    }
    let joining = Lists::PREPOSITION | Lists::CONJUNCTION | Lists::AUXILIARY;
    let line = letters[..last.char_end].iter().rev().take(WRAPPED_LINE).take_while(|&&letter| !is_line_break(letter));
    lexicon[last.word].is_on(joining | Lists::ARTICLE)
        || lexicon[next.word].is_on(joining)
        || line.count() == WRAPPED_LINE
            && !lexicon[next.word].is_on(Lists::ARTICLE | Lists::SUBJECT_PRONOUN | Lists::NUMBER)
}
