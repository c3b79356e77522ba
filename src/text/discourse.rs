//! Whether a mention's words bring in a new thing, take up a known one, deny it or only suppose it.

use super::{Chunk, Lexicon, Lists, ParsedMention, Token};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Determiner {
    #[default]
    Bare,
    /// "A dog"
    Indefinite,
    /// "The dog", "these dogs"
    Definite,
    Possessive,
    /// "Another dog", "other dogs"
    Other,
    /// "The other dog"
    TheOther,
    /// "One of the dogs", "some of them"
    Partitive,
    /// "Two dogs", "several dogs"
    Quantified,
    /// "No dogs"
    Negative,
}

impl Determiner {
    pub const COUNT: usize = 9;

    pub(super) fn of(words: &[Token], lexicon: &Lexicon) -> Self {
        let is_on = |token: &Token, lists| lexicon[token.word].is_on(lists);
        let first = &words[0];
        let is_other = words.iter().take(3).any(|token| is_on(token, Lists::OTHERNESS));
        let takes_from_known = |three: &[Token]| {
            is_on(&three[0], Lists::NUMBER | Lists::QUANTIFIER | Lists::OTHERNESS)
                && &*lexicon[three[1].word].text == "of"
                && is_on(&three[2], Lists::DEFINITE | Lists::OBJECT_PRONOUN | Lists::POSSESSIVE | Lists::RELATIVE)
        };
        match () {
            () if is_on(first, Lists::NEGATION) => Self::Negative,
            () if words.windows(3).any(takes_from_known) => Self::Partitive,
            () if is_other && is_on(first, Lists::DEFINITE) => Self::TheOther,
            () if is_other => Self::Other,
            () if is_on(first, Lists::DEFINITE) => Self::Definite,
            () if is_on(first, Lists::POSSESSIVE) => Self::Possessive,
            () if is_on(first, Lists::ARTICLE) => Self::Indefinite,
            () if is_on(first, Lists::NUMBER | Lists::QUANTIFIER) => Self::Quantified,
            () => Self::Bare,
        }
    }

    /// Whether it usually brings in a thing that the caption has not had yet.
    pub fn introduces(self) -> bool {
        !matches!(self, Self::Bare | Self::Definite | Self::Possessive)
    }
}

/// Where a word such as "not" or "perhaps" stands to a mention of its sentence, from the farthest to the nearest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Scope {
    #[default]
    Absent,
    Earlier,
    /// Before the next mention: "people are not visible".
    After,
    /// In or just before an earlier item of its list: "no cars or people".
    Listed,
    JustBefore,
    Inside,
}

impl Scope {
    pub const COUNT: usize = 6;
}

/// Fills in the denial and supposition of one sentence's mentions.
pub(super) fn mark_scopes(mentions: &mut [ParsedMention], tokens: &[Token], lexicon: &Lexicon) {
    let mut carried = [Scope::Absent; 2];
    for mention in mentions {
        let setting = &mention.setting;
        let lists_of =
            |tokens: &[Token]| tokens.iter().fold(Lists::empty(), |all, t| all | lexicon[t.word].listed.lists);
        let before = lists_of(&tokens[setting.gap_before.clone()]);
        let after = lists_of(&tokens[setting.gap_after.clone()]);
        let joins_list =
            setting.gap_before.len() <= 2 && matches!(setting.left_chunk, Chunk::Conjunction | Chunk::Punctuation);
        let scope = |list: Lists, previous: Scope| match () {
            () if mention.lists.contains(list) => Scope::Inside,
            () if before.contains(list) => Scope::JustBefore,
            () if joins_list && previous >= Scope::Listed => Scope::Listed,
            () if after.contains(list) => Scope::After,
            () if previous != Scope::Absent => Scope::Earlier,
            () => Scope::Absent,
        };
        carried = [scope(Lists::NEGATION, carried[0]), scope(Lists::SUPPOSITION, carried[1])];
        [mention.denial, mention.supposition] = carried;
    }
}
