//! Which of COCO's categories a word can mean, from `lists/categories.txt`.

use std::ops::BitOrAssign;

use rustc_hash::FxHashMap;

use super::lists::{entries, split_words};

/// One bit for each category, in the file's order.
pub(crate) type CategorySet = u128;

/// In COCO's order.
pub(crate) fn coco_categories() -> impl Iterator<Item = &'static str> {
    entries(include_str!("lists/categories.txt")).map(|(category, _)| category)
}

/// Their places in the file.
pub(crate) fn categories_in(mut set: CategorySet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lowest
    })
}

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

#[derive(Debug, Clone)]
pub(super) struct CategoryList {
    /// In the order of a [`CategorySet`]'s bits.
    pub names: Vec<String>,
    /// Each listed word or two-word compound.
    pub namings: FxHashMap<String, Naming>,
}

impl CategoryList {
    pub fn parse(file: &str) -> Result<Self, String> {
        let mut names = Vec::new();
        let mut namings = FxHashMap::<_, Naming>::default();
        for (category, words) in entries(file) {
            let bit = CategorySet::checked_shl(1, names.len() as u32).ok_or("there are too many listed categories")?;
            let (named, loose) = words.split_once('|').ok_or_else(|| format!("category {category} lacks its bar"))?;
            for word in split_words(named).chain([category]) {
                namings.entry(word.to_owned()).or_default().named |= bit;
            }
            for word in split_words(loose) {
                namings.entry(word.to_owned()).or_default().loose |= bit;
            }
            names.push(category.to_owned());
        }
        Ok(Self { names, namings })
    }

    /// The category of exactly this name.
    pub fn find(&self, name: &str) -> Option<CategorySet> {
        let named = self.namings.get(name)?.named;
        categories_in(named).find(|&index| self.names[index] == name).map(|index| 1 << index)
    }
}
