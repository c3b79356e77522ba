//! Whose each garment and body part is, by its caption's wording.

use super::{Chunk, Document, Gender, Lexicon, Lists, ParsedMention, PronounType};
use crate::scene::LexicalType::{self, Animals, Bodyparts, Clothing, Colors, People};

/// WordNet's files of acts and of communication. The corpora call a smile a body part.
const EXPRESSIONS: [u8; 2] = [4, 10];

struct Reader<'a> {
    document: &'a Document,
    types: &'a [LexicalType],
    lexicon: &'a Lexicon,
}

/// For each mention that is worn or is part of a body: the mention of its owner. `types` are the mentions'.
pub(crate) fn owners(document: &Document, types: &[LexicalType], lexicon: &Lexicon) -> Vec<Option<usize>> {
    let reader = Reader { document, types, lexicon };
    let mut owners = Vec::with_capacity(types.len());
    for (part, kind) in types.iter().enumerate() {
        let mention = &document.mentions[part];
        let is_anatomy = *kind == Bodyparts && !EXPRESSIONS.contains(&lexicon[mention.noun.lemma].supersense);
        let attachable = (is_anatomy || matches!(kind, Clothing | Colors)) && mention.pronoun.is_none();
        owners.push(if attachable { reader.owner(part, &owners) } else { None });
    }
    owners
}

/// The corpora call these clothing too.
fn is_carried(mention: &ParsedMention, lexicon: &Lexicon) -> bool {
    ["handbag", "umbrella"]
        .into_iter()
        .filter_map(|name| lexicon.listed_category(name))
        .any(|category| mention.noun.naming.all() & category != 0)
}

impl Reader<'_> {
    fn owner(&self, part: usize, earlier: &[Option<usize>]) -> Option<usize> {
        let mention = &self.document.mentions[part];
        let previous = self.document.previous(part);
        let gap: Vec<&str> = mention.setting.gap_before.clone().map(|token| self.text(token)).collect();
        let is_body = self.types[part] == Bodyparts;
        let worn = self.is_on(mention.setting.gap_before.clone(), Lists::WEARING);
        let joins_list =
            !gap.is_empty() && gap.iter().all(|word| matches!(*word, "and" | "," | "with" | "in" | "over"));
        let listed_owner = previous.and_then(|previous| earlier[previous]);
        let animate_before =
            || (self.document.neighbours(part).start..part).rev().filter(|&other| self.is_animate(other));

        // "No shoes" are nobody's, and "one in red" is not the group that came before.
        let denied = gap.contains(&"without") || self.text(mention.tokens.start) == "no";
        let picks_one = |tokens: std::ops::Range<usize>| self.is_on(tokens, Lists::DEICTIC);
        let after_one = previous.is_some_and(|at| self.document.mentions[at].pronoun == Some(PronounType::Deictic));
        if denied
            || after_one
            || picks_one(mention.setting.gap_before.clone())
            || !worn && is_carried(mention, self.lexicon)
        {
            return None;
        }
        if let Some(clitic) = mention.tokens.clone().skip(1).find(|&token| self.text(token) == "'s") {
            return self
                .named(clitic - 1)
                .filter(|_| !picks_one(mention.tokens.start..clitic) && (is_body || !self.is_handled(part)));
        }
        if gap == ["'s"] || gap.is_empty() && self.text(mention.tokens.start) == "'s" {
            return previous.filter(|&previous| self.is_animate(previous));
        }
        if self.lexicon[mention.first_word].is_on(Lists::POSSESSIVE) {
            return self
                .possessor(part)
                .filter(|_| is_body || worn || matches!(gap.last(), Some(&("in" | "on" | "of"))));
        }
        if is_body && mention.setting.before_of && self.is_animate(part + 1) {
            return Some(part + 1);
        }
        match gap[..] {
            _ if worn && !is_body => listed_owner.or_else(|| animate_before().next()),
            _ if joins_list && listed_owner.is_some() => listed_owner,
            [.., "with" | "has" | "have"] => {
                animate_before().next().filter(|&owner| is_body || Some(owner) == previous)
            }
            [.., "in"] if !is_body => previous.filter(|&previous| self.is_animate(previous)).or_else(|| {
                animate_before().find(|&other| self.types[other] == People && self.types[part] == Clothing)
            }),
            _ if is_body && gap.last() != Some(&"of") => animate_before().next_back(),
            _ => None,
        }
    }

    fn text(&self, token: usize) -> &str {
        &self.lexicon[self.document.tokens.all[token].word].text
    }

    fn is_on(&self, mut tokens: std::ops::Range<usize>, lists: Lists) -> bool {
        tokens.any(|token| self.lexicon[self.document.tokens.all[token].word].is_on(lists))
    }

    fn is_animate(&self, mention: usize) -> bool {
        matches!(self.types[mention], People | Animals)
    }

    /// "Washes his shirt" does not say that it is worn.
    fn is_handled(&self, part: usize) -> bool {
        self.document.mentions[part].setting.left_chunk == Chunk::Verb
    }

    /// The first creature of the scene with this token's lemma: the "dog" of "the dog's mouth".
    fn named(&self, token: usize) -> Option<usize> {
        let lemma = self.document.tokens.all[token].lemma_key;
        let named = |&other: &usize| {
            let other_mention = &self.document.mentions[other];
            self.is_animate(other) && other_mention.head.lemma_key == lemma && !other_mention.plural
        };
        (0..self.types.len()).find(named)
    }

    /// Whom "his", "her", "its" or "their" stands for: the clause's subject if it agrees, else the first that does. If
    /// its own sentence has none, it is the nearest earlier sentence's.
    fn possessor(&self, part: usize) -> Option<usize> {
        let word = &self.lexicon[self.document.mentions[part].first_word];
        let mentions = &self.document.mentions;
        let agrees = |other: &ParsedMention, kind| match &*word.text {
            "their" => other.plural,
            "its" => !other.plural && kind == Animals,
            _ => !other.plural && !Gender::of(word.listed.lists).clashes(other.gender),
        };
        let in_sentence = |members: &std::ops::Range<usize>| {
            let before = (members.start..members.end.min(part)).filter(|&other| self.is_animate(other));
            let mut agreeing = before.filter(|&other| agrees(&mentions[other], self.types[other]));
            agreeing.clone().rfind(|&other| mentions[other].setting.subject_of.is_some()).or_else(|| agreeing.next())
        };
        let opening = mentions[self.document.caption_of(part).start].sentence;
        self.document.sentences[opening..=mentions[part].sentence].iter().rev().find_map(in_sentence)
    }
}
