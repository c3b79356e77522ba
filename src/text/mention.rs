//! What a mention's own words say of it.

use std::ops::Range;

use super::syntax::Setting;
use super::{Determiner, Gender, Lexicon, Lists, Naming, Noun, Placing, PronounType, Scope, Token, Tokens, WordId};
use crate::scene::{LexicalType, Span};

#[derive(Debug, Clone)]
pub(crate) struct ParsedMention {
    pub span: Span,
    /// Its stretch of the document's tokens; never empty.
    pub tokens: Range<usize>,
    /// The last word, as in the thesis.
    pub head: Token,
    /// The head, with the word before it if the two make a compound.
    pub noun: Noun,
    /// Which of the document's sentences it is in.
    pub sentence: usize,
    /// The X of "X of Y": the *group* of people, the *slice* of pizza.
    pub container: Option<Token>,
    pub first_word: WordId,
    /// The lists that its first word is on, and its head.
    pub first_lists: Lists,
    pub head_lists: Lists,
    /// A Bloom filter of the pairs of neighbouring bytes in its lemma.
    pub lemma_bigrams: u64,
    pub lexical_type: LexicalType,
    /// Whether its sentence has no other mention of its type.
    pub only_of_type: bool,
    pub pronoun: Option<PronounType>,
    pub plural: bool,
    /// The number that it states, or 0.
    pub quantity: u8,
    pub gender: Gender,
    /// The lists that any of its words is on.
    pub lists: Lists,
    pub colours: u32,
    /// A hash of the words before the head.
    pub extent: u32,
    /// A hash of those that are no determiner or number; 0 without any.
    pub modifiers: u32,
    /// A Bloom filter of the same words' lemmas.
    pub modifier_set: u64,
    /// The categories of the container, and of the words before the head.
    pub container_naming: Naming,
    pub modifier_naming: Naming,
    pub setting: Setting,
    pub determiner: Determiner,
    pub denial: Scope,
    pub supposition: Scope,
    /// "A cat is not visible."
    pub said_to_be_absent: bool,
    pub placing: Placing,
}

impl ParsedMention {
    pub(super) fn new(span: Span, all: &Tokens, lexicon: &Lexicon) -> Self {
        let tokens = all.within(span);
        let words = &all.all[tokens.clone()];
        let head_at = words.iter().rposition(|token| !token.punctuation).unwrap_or(0);
        let head = words[head_at];
        let before = &words[..head_at];
        let container_at = before.iter().skip(1).position(|token| &*lexicon[token.word].text == "of");
        let container = container_at.map(|at| words[at]);
        let noun_at = |at: usize| {
            Noun::new(at.checked_sub(1).map(|at| words[at].word), words[at].word, words[at].lemma_key, lexicon)
        };
        let noun = noun_at(head_at);
        let head_word = &lexicon[head.word];
        let first_word = &lexicon[words[0].word];

        let mut mention = Self {
            span,
            sentence: all.sentences.partition_point(|sentence| sentence.tokens.end <= tokens.start),
            tokens,
            head,
            noun,
            container,
            first_word: words[0].word,
            first_lists: first_word.listed.lists,
            head_lists: head_word.listed.lists,
            lemma_bigrams: bigrams(&lexicon[noun.lemma].text),
            lexical_type: if noun.key == noun.last_key { head_word } else { &lexicon[noun.lemma] }.lexical_type,
            only_of_type: false,
            pronoun: match before {
                [] => PronounType::of(head_word.listed.lists),
                [_] if head_word.is_on(Lists::DEICTIC) && first_word.is_on(Lists::RECIPROCAL) => {
                    Some(PronounType::Reciprocal)
                }
                [_] if (&*first_word.text, &*head_word.text) == ("one", "another") => Some(PronounType::Reciprocal),
                [_] if head_word.is_on(Lists::DEICTIC) && first_word.is_on(Lists::ARTICLE) => {
                    Some(PronounType::Deictic)
                }
                _ => None,
            },
            plural: false,
            quantity: 0,
            gender: Gender::Unknown,
            lists: head_word.listed.lists,
            colours: head_word.listed.colour,
            extent: 0,
            modifiers: 0,
            modifier_set: 0,
            container_naming: container_at.map(|at| noun_at(at).naming).unwrap_or_default(),
            modifier_naming: Naming::default(),
            setting: Setting::default(),
            determiner: Determiner::of(words, lexicon),
            denial: Scope::Absent,
            supposition: Scope::Absent,
            said_to_be_absent: false,
            placing: Placing::default(),
        };
        before.iter().for_each(|token| mention.add_modifier(token, lexicon));
        mention.gender = Gender::of(mention.lists_of_referent(before, lexicon));
        mention.quantity = words.iter().map(|t| lexicon[t.word].listed.quantity).find(|&n| n > 0).unwrap_or(0);
        mention.plural = match mention.pronoun {
            Some(PronounType::Reciprocal) => true,
            Some(_) => head_word.is_on(Lists::PLURAL) || mention.quantity > 1,
            None if mention.quantity > 0 => mention.quantity > 1,
            None => {
                let many = |t: &Token| t.plural || lexicon[t.word].is_on(Lists::PLURAL | Lists::COLLECTIVE);
                many(&head) || container.as_ref().is_some_and(many)
            }
        };
        mention
    }

    fn add_modifier(&mut self, token: &Token, lexicon: &Lexicon) {
        let word = &lexicon[token.word];
        let mixed = |hash: u32| (hash.rotate_left(5) ^ token.lemma_key).wrapping_mul(0x9e37_79b9);
        self.lists |= word.listed.lists;
        self.colours |= word.listed.colour;
        self.modifier_naming |= word.naming;
        self.extent = mixed(self.extent);
        let function_words = Lists::SINGULAR_DETERMINER
            | Lists::PLURAL_DETERMINER
            | Lists::POSSESSIVE
            | Lists::NUMBER
            | Lists::PREPOSITION
            | Lists::CONJUNCTION;
        if !token.punctuation && !word.is_on(function_words) {
            self.modifiers = mixed(self.modifiers);
            self.modifier_set |= 1 << (mixed(0) >> 26);
        }
    }

    /// "His daughter" and "a man's wife" are female, so owners are passed over.
    fn lists_of_referent(&self, before: &[Token], lexicon: &Lexicon) -> Lists {
        let own = before.iter().rev().map(|token| &lexicon[token.word]);
        let own = own.take_while(|word| &*word.text != "'s" && !word.is_on(Lists::POSSESSIVE));
        own.fold(lexicon[self.head.word].listed.lists, |all, word| all | word.listed.lists)
    }

    /// A pronoun that points at something else; "someone" does not.
    pub fn is_anaphor(&self) -> bool {
        self.pronoun.is_some_and(|kind| kind != PronounType::Indefinite)
    }

    /// "No dogs", "without a hat or a coat", "people are not shown".
    pub fn is_denied(&self) -> bool {
        self.denial >= Scope::Listed || self.said_to_be_absent
    }

    pub fn is_animate(&self) -> bool {
        matches!(self.lexical_type, LexicalType::People | LexicalType::Animals)
    }
}

fn bigrams(text: &str) -> u64 {
    let bit = |pair: &[u8]| 1 << ((u32::from(pair[0]) * 11 + u32::from(pair[1])) % u64::BITS);
    text.as_bytes().windows(2).fold(0, |filter, pair| filter | bit(pair))
}
