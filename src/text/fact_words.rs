//! The words of `lists/facts.txt`, which tell one kind of fact from another.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::lists::{entries, split_words};

fn list(name: &'static str) -> impl Iterator<Item = &'static str> {
    let own = entries(include_str!("lists/facts.txt")).filter(move |(found, _)| *found == name);
    own.flat_map(|(_, words)| split_words(words))
}

/// The lists of plain words, named as in the file.
#[derive(Clone, Copy)]
pub(crate) enum FactWords {
    /// Beyond those of `lists/words.txt`.
    Colours,
    /// "Glasses" are no glass.
    Plurals,
    /// "Hundred" and "dozen".
    Multiples,
    Hedges,
    Intents,
    /// "Not visible".
    Absences,
    Wild,
}

impl FactWords {
    pub fn has(self, word: &str) -> bool {
        static LISTS: LazyLock<[FxHashSet<&str>; 7]> = LazyLock::new(|| {
            ["colours", "plurals", "multiples", "hedges", "intents", "absences", "wild"]
                .map(|name| list(name).collect())
        });
        LISTS[self as usize].contains(word)
    }
}

/// What digits say, or a word up to "ninety-nine".
pub(crate) fn number_of(word: &str) -> Option<u32> {
    static WORDS: LazyLock<FxHashMap<&str, u32>> =
        LazyLock::new(|| list("numbers").zip(0..).chain(list("tens").zip((0..).step_by(10))).collect());
    let in_two_parts = || {
        let (tens, units) = word.split_once('-')?;
        Some(WORDS.get(tens).filter(|&&tens| tens >= 20)? + WORDS.get(units).filter(|&&units| units < 10)?)
    };
    WORDS.get(word).copied().or_else(|| word.parse().ok()).or_else(in_two_parts)
}

#[test]
fn numbers_are_read_in_words_and_in_digits() {
    let found = ["two", "twelve", "forty", "twenty-one", "14", "two-tone", "one-two", "dog"].map(number_of);
    assert_eq!(found, [Some(2), Some(12), Some(40), Some(21), Some(14), None, None, None]);
}
