//! A mention's place in its sentence. Word classes and chunk patterns stand in for a parser.

use std::ops::Range;

use super::{Lexicon, Lists, ParsedMention, PartOfSpeech, Token, WordId};

/// The kind of phrase that a word outside every mention belongs to.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Chunk {
    /// The sentence's start or end.
    #[default]
    Edge,
    Noun,
    Verb,
    Preposition,
    Modifier,
    Conjunction,
    Subordinator,
    Punctuation,
}

impl Chunk {
    pub const COUNT: usize = 8;

    pub(super) fn of(token: &Token, lexicon: &Lexicon) -> Self {
        let word = &lexicon[token.word];
        match word.listed.lists {
            lists if lists.contains(Lists::CONJUNCTION) => Self::Conjunction,
            _ if token.punctuation => Self::Punctuation,
            lists if lists.contains(Lists::AUXILIARY) => Self::Verb,
            lists if lists.contains(Lists::PREPOSITION) => Self::Preposition,
            lists if lists.intersects(Lists::SUBORDINATOR | Lists::RELATIVE) => Self::Subordinator,
            // Nouns are inside mentions, so out here a word that can be a verb nearly always is one.
            _ if word.can_be(PartOfSpeech::Verb) && !matches!(&*word.text, "front" | "top" | "side") => Self::Verb,
            _ => Self::Modifier,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Setting {
    /// The tokens between this mention and the one before, or the sentence's start.
    pub gap_before: Range<usize>,
    pub gap_after: Range<usize>,
    /// Whether its sentence has a mention before it, and one after it.
    pub follows_mention: bool,
    pub precedes_mention: bool,
    pub left_chunk: Chunk,
    pub right_chunk: Chunk,
    pub left_preposition: Option<WordId>,
    pub right_preposition: Option<WordId>,
    pub subject_of: Option<WordId>,
    pub object_of: Option<WordId>,
    /// Only "of" parts it from the next mention.
    pub before_of: bool,
    /// Only a phrase of being or likeness parts it from the next mention.
    pub before_copula: bool,
    pub appositive: bool,
    pub in_list: bool,
}

/// Fills in the [`Setting`] of one sentence's mentions.
pub(super) fn mark_settings(
    mentions: &mut [ParsedMention],
    tokens: &[Token],
    sentence: Range<usize>,
    lexicon: &Lexicon,
) {
    let chunk = |at: usize| Chunk::of(&tokens[at], lexicon);
    let word_if = |at: Option<usize>, kind| at.filter(|&at| chunk(at) == kind).map(|at| tokens[at].word);
    let is_on = |at: usize, lists| lexicon[tokens[at].word].is_on(lists);
    // The mentions from here on still wait for their verb.
    let mut subject = Some(0);
    for index in 0..mentions.len() {
        let own = mentions[index].tokens.clone();
        let next = mentions.get(index + 1).map(|next| next.tokens.start);
        let before = index.checked_sub(1).map_or(sentence.start, |i| mentions[i].tokens.end)..own.start;
        let after = own.end..next.unwrap_or(sentence.end);
        let left = before.clone().next_back();
        let right = after.clone().next();
        let verbs = after.clone().filter(|&at| chunk(at) == Chunk::Verb);
        let verb = verbs.clone().find(|&at| !is_on(at, Lists::AUXILIARY)).or(verbs.clone().next());
        let opens_clause = left.is_some_and(|at| chunk(at) == Chunk::Subordinator) || mentions[index].is_anaphor();
        if opens_clause && right.is_some_and(|at| chunk(at) == Chunk::Verb) {
            subject = Some(index);
        }
        mentions[index].setting = Setting {
            follows_mention: index > 0,
            precedes_mention: next.is_some(),
            left_chunk: left.map_or(if index > 0 { Chunk::Noun } else { Chunk::Edge }, chunk),
            right_chunk: right.map_or(if next.is_some() { Chunk::Noun } else { Chunk::Edge }, chunk),
            left_preposition: word_if(left, Chunk::Preposition),
            right_preposition: word_if(right, Chunk::Preposition),
            object_of: word_if(left, Chunk::Verb),
            before_of: next.is_some() && after.len() == 1 && &*lexicon[tokens[own.end].word].text == "of",
            before_copula: next.is_some()
                && after.len() <= 3
                && after.clone().last().is_some_and(|at| is_on(at, Lists::COPULA)),
            gap_before: before,
            gap_after: after,
            ..Setting::default()
        };
        if let Some((first, verb)) = verb.and_then(|verb| subject.take().zip(Some(verb))) {
            for (offset, mention) in mentions[first..=index].iter_mut().enumerate() {
                if offset == 0 || mention.setting.left_chunk == Chunk::Conjunction && mention.is_animate() {
                    mention.setting.subject_of = Some(tokens[verb].word);
                }
            }
        }
    }
    mark_opening_pattern(mentions);
}

/// Section 4.1's patterns: `NP , NP ... ,` is an apposition, and `NP , NP (,) and NP` a list.
fn mark_opening_pattern(mentions: &mut [ParsedMention]) {
    let [first, rest @ ..] = &*mentions else { return };
    let Setting { gap_before, gap_after, right_chunk, .. } = &first.setting;
    if !gap_before.is_empty() || gap_after.len() != 1 || *right_chunk != Chunk::Punctuation {
        return;
    }
    let closed_by_comma = |m: &ParsedMention| m.setting.right_chunk == Chunk::Punctuation;
    let last_item = rest.iter().position(|m| m.setting.left_chunk != Chunk::Punctuation);
    let list_end = last_item.filter(|&at| rest[at].setting.left_chunk == Chunk::Conjunction);
    let apposition_end = rest.iter().position(closed_by_comma);
    for mention in list_end.map_or(&mut [][..], |end| &mut mentions[..end + 2]) {
        mention.setting.in_list = true;
    }
    for mention in apposition_end.map_or(&mut [][..], |end| &mut mentions[..end + 2]) {
        mention.setting.appositive = true;
    }
}
