//! The closed word lists of `lists/words.txt`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

bitflags::bitflags! {
    /// The lists that a word is on, named as in the file.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub(crate) struct Lists: u64 {
        const COLLECTIVE = 1;
        const MASS = 1 << 1;
        const PORTION = 1 << 2;
        const SUBJECT_PRONOUN = 1 << 3;
        const OBJECT_PRONOUN = 1 << 4;
        const REFLEXIVE = 1 << 5;
        const RECIPROCAL = 1 << 6;
        const RELATIVE = 1 << 7;
        const DEMONSTRATIVE = 1 << 8;
        const INDEFINITE = 1 << 9;
        const DEICTIC = 1 << 10;
        const OTHER_PRONOUN = 1 << 11;
        const POSSESSIVE = 1 << 12;
        const SINGULAR_DETERMINER = 1 << 13;
        const PLURAL_DETERMINER = 1 << 14;
        const ARTICLE = 1 << 15;
        const PLURAL = 1 << 16;
        const MALE = 1 << 17;
        const FEMALE = 1 << 18;
        const YOUNG = 1 << 19;
        const PREPOSITION = 1 << 20;
        const CONJUNCTION = 1 << 21;
        const SUBORDINATOR = 1 << 22;
        const COPULA = 1 << 23;
        const AUXILIARY = 1 << 24;
        const COLOUR = 1 << 25;
        const NUMBER = 1 << 26;
        const WEARING = 1 << 27;
        const DEFINITE = 1 << 28;
        const OTHERNESS = 1 << 29;
        const QUANTIFIER = 1 << 30;
        const NEGATION = 1 << 31;
        const SUPPOSITION = 1 << 32;
        const FRAME = 1 << 33;
        const ORDINAL = 1 << 34;
        const LEFT = 1 << 35;
        const RIGHT = 1 << 36;
        const MIDDLE = 1 << 37;
        const TOP = 1 << 38;
        const BOTTOM = 1 << 39;
        const FRONT = 1 << 40;
        const BACK = 1 << 41;
        const BIG = 1 << 42;
        const SMALL = 1 << 43;
    }
}

/// What the lists say of one word.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Listed {
    pub lists: Lists,
    /// One bit for each colour.
    pub colour: u32,
    /// The number that the word names, or 0.
    pub quantity: u8,
    /// The place in a row that it names, or 0.
    pub ordinal: u8,
}

/// The texts of `lists/words.txt` and `lists/categories.txt`. A model file holds those that it was trained with.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct ListFiles {
    pub words: String,
    pub categories: String,
}

impl ListFiles {
    /// What a new model is trained with.
    pub fn current() -> Self {
        Self { words: include_str!("lists/words.txt").into(), categories: include_str!("lists/categories.txt").into() }
    }
}

pub(super) struct ListedWords<'a>(FxHashMap<&'a str, Listed>);

impl<'a> ListedWords<'a> {
    pub fn parse(file: &'a str) -> Result<Self, String> {
        let mut words = FxHashMap::<_, Listed>::default();
        for (name, members) in entries(file) {
            let list = Lists::from_name(&name.to_uppercase()).ok_or_else(|| format!("unknown word list {name}"))?;
            for (rank, word) in split_words(members).enumerate() {
                let entry = words.entry(word).or_default();
                entry.lists |= list;
                match list {
                    Lists::COLOUR => entry.colour = 1 << rank.min(31),
                    Lists::NUMBER => entry.quantity = rank.min(9) as u8 + 1,
                    Lists::ORDINAL => entry.ordinal = rank.min(9) as u8 + 1,
                    _ => {}
                }
            }
        }
        Ok(Self(words))
    }

    pub fn get(&self, word: &str) -> Listed {
        match word.parse::<u8>() {
            Ok(quantity @ 1..=10) => Listed { lists: Lists::NUMBER, quantity, ..Listed::default() },
            _ => self.0.get(word).copied().unwrap_or_default(),
        }
    }
}

pub(crate) fn is_pronoun(phrase: &str) -> bool {
    static WORDS: LazyLock<ListedWords> =
        LazyLock::new(|| ListedWords::parse(include_str!("lists/words.txt")).expect("words.txt names known lists"));
    PronounType::of(WORDS.get(&phrase.to_lowercase()).lists).is_some()
}

/// The `name: rest` lines of a list file.
pub(crate) fn entries(file: &str) -> impl Iterator<Item = (&str, &str)> {
    file.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.split_once(':'))
}

pub(crate) fn split_words(words: &str) -> impl Iterator<Item = &str> {
    words.split(',').map(str::trim).filter(|word| !word.is_empty())
}

/// The pronoun types of appendix A.1.2. Their number is kept apart, as the mention's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PronounType {
    Subject,
    Object,
    Reflexive,
    Reciprocal,
    Relative,
    Demonstrative,
    Indefinite,
    Deictic,
    Other,
}

impl PronounType {
    pub fn of(lists: Lists) -> Option<Self> {
        [
            (Lists::SUBJECT_PRONOUN, Self::Subject),
            (Lists::OBJECT_PRONOUN, Self::Object),
            (Lists::REFLEXIVE, Self::Reflexive),
            (Lists::RECIPROCAL, Self::Reciprocal),
            (Lists::RELATIVE, Self::Relative),
            (Lists::DEMONSTRATIVE, Self::Demonstrative),
            (Lists::INDEFINITE, Self::Indefinite),
            (Lists::DEICTIC, Self::Deictic),
            (Lists::OTHER_PRONOUN, Self::Other),
        ]
        .into_iter()
        .find_map(|(list, kind)| lists.contains(list).then_some(kind))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gender {
    Unknown,
    Male,
    Female,
}

impl Gender {
    pub fn of(lists: Lists) -> Self {
        match (lists.contains(Lists::MALE), lists.contains(Lists::FEMALE)) {
            (true, false) => Self::Male,
            (false, true) => Self::Female,
            _ => Self::Unknown,
        }
    }

    pub fn clashes(self, other: Self) -> bool {
        (self != other) & (self != Self::Unknown) & (other != Self::Unknown)
    }
}
