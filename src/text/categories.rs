//! Which of COCO's categories a word can mean, from `lists/categories.txt`.

use std::ops::BitOrAssign;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;

use super::lists::{entries, split_words};

/// One bit for each category, in the file's order.
pub(crate) type CategorySet = u128;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Naming {
    /// Categories that the word names: "puppy" is a dog.
    pub named: CategorySet,
    /// Categories that it may cover: "fruit" spans bananas and apples.
    pub loose: CategorySet,
}

impl Naming {
    pub fn all(self) -> CategorySet {
        self.named | self.loose
    }
}

impl BitOrAssign for Naming {
    fn bitor_assign(&mut self, other: Self) {
        self.named |= other.named;
        self.loose |= other.loose;
    }
}

/// The listed category of exactly this name.
pub(crate) fn listed_category(name: &str) -> Option<CategorySet> {
    static CATEGORIES: LazyLock<FxHashMap<&str, usize>> =
        LazyLock::new(|| entries(include_str!("lists/categories.txt")).map(|(name, _)| name).zip(0..).collect());
    CATEGORIES.get(name).map(|index| 1 << index)
}

/// Each listed word or two-word compound.
pub(super) static NAMINGS: LazyLock<FxHashMap<&str, Naming>> = LazyLock::new(|| {
    let mut namings = FxHashMap::<_, Naming>::default();
    for (index, (category, words)) in entries(include_str!("lists/categories.txt")).enumerate() {
        let (named, loose) = words.split_once('|').expect("categories.txt has a bar on each line");
        for word in split_words(named).chain([category]) {
            namings.entry(word).or_default().named |= 1 << index;
        }
        for word in split_words(loose) {
            namings.entry(word).or_default().loose |= 1 << index;
        }
    }
    namings
});
