//! A list of categories in any vocabulary, and which of them a mention's words name.

use rustc_hash::FxHashMap;

use super::{CategoryName, CategorySet, Document, FactWords, Lexicon, Noun, ParsedMention, WordId, categories_in};

#[derive(Debug, Clone)]
pub(crate) struct KnownCategory {
    /// As its list spells it.
    pub spelling: String,
    pub name: CategoryName,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct KnownCategories {
    categories: Vec<KnownCategory>,
    by_spelling: FxHashMap<String, usize>,
    /// By the key of a name's last word, and the word before it if it has one.
    by_words: FxHashMap<(Option<WordId>, u32), usize>,
    /// By the bit of one of COCO's categories: the one here that stands for all of it.
    by_listed: FxHashMap<usize, usize>,
    /// Those that COCO lacks, and whose kinds WordNet has to tell.
    by_noun: FxHashMap<WordId, usize>,
}

/// The category that a mention names.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Named<'a> {
    pub category: &'a KnownCategory,
    /// Whether it uses the category's own word.
    pub is_exact: bool,
}

impl KnownCategories {
    pub fn new<'a>(spellings: impl IntoIterator<Item = &'a str>, lexicon: &Lexicon) -> Self {
        let mut list = Self::default();
        for spelling in spellings {
            if !list.by_spelling.contains_key(spelling)
                && let Some(name) = CategoryName::read(spelling, lexicon)
            {
                list.add(KnownCategory { spelling: spelling.to_owned(), name }, lexicon);
            }
        }
        list
    }

    fn add(&mut self, category: KnownCategory, lexicon: &Lexicon) {
        let index = self.categories.len();
        let CategoryName { words, noun, aliases, listed, .. } = &category.name;
        self.by_spelling.insert(category.spelling.clone(), index);
        self.by_words.entry((words.iter().rev().nth(1).copied(), noun.last_key)).or_insert(index);
        for alias in aliases.iter().filter(|alias| !alias.is_compound) {
            self.by_words.entry((None, alias.key)).or_insert(index);
        }
        if *listed == 0 && (words.len() == 1 || noun.is_compound) {
            self.by_noun.entry(noun.whole).or_insert(index);
        }
        for bit in categories_in(*listed) {
            let own_name = &lexicon.listed_categories()[bit];
            // "Motorbike" will do for motorcycle, but "man" is not any person.
            let is_synonym = lexicon.id(own_name).is_some_and(|word| lexicon.is_kind_of(word, noun.whole));
            if category.spelling.replace('_', " ").eq_ignore_ascii_case(own_name) {
                self.by_listed.insert(bit, index);
            } else if is_synonym || own_name != "person" {
                self.by_listed.entry(bit).or_insert(index);
            }
        }
        self.categories.push(category);
    }

    pub fn all(&self) -> std::slice::Iter<'_, KnownCategory> {
        self.categories.iter()
    }

    pub fn spelt(&self, spelling: &str) -> Option<&KnownCategory> {
        self.by_spelling.get(spelling).map(|&index| &self.categories[index])
    }

    /// The first here that stands for one of these of COCO's.
    pub fn standing_for(&self, listed: CategorySet) -> Option<&KnownCategory> {
        categories_in(listed).find_map(|bit| self.by_listed.get(&bit)).map(|&index| &self.categories[index])
    }

    /// By its noun, or else by its container: "a cup of tea" names a cup.
    pub fn named_by(&self, mention: &ParsedMention, document: &Document, lexicon: &Lexicon) -> Option<Named<'_>> {
        if mention.pronoun.is_some() && mention.noun.naming.named == 0 {
            return None;
        }
        let words = &document.tokens.all[mention.tokens.clone()];
        let before = words.iter().rfind(|token| token.char_end <= mention.head.char_start).map(|token| token.word);
        self.named_by_noun(before, &mention.noun, lexicon).or_else(|| {
            let container = mention.container?;
            let noun = Noun::new(None, container.word, container.lemma_key, lexicon);
            self.named_by_noun(None, &Noun { naming: mention.container_naming, ..noun }, lexicon)
        })
    }

    fn named_by_noun(&self, before: Option<WordId>, noun: &Noun, lexicon: &Lexicon) -> Option<Named<'_>> {
        let of_words = |before| self.by_words.get(&(before, noun.last_key)).map(|&index| &self.categories[index]);
        // A hot dog is no dog, and a teddy bear no bear.
        let is_last_word = |category: &&KnownCategory| {
            let listed = category.name.listed;
            noun.key == noun.last_key && (!noun.is_compound || listed == 0 || listed & noun.naming.named != 0)
        };
        if let Some(category) = before.and_then(|_| of_words(before)).or_else(|| of_words(None).filter(is_last_word)) {
            return Some(Named { category, is_exact: true });
        }
        let as_a_kind = || {
            let wider = if self.by_noun.is_empty() { &[][..] } else { lexicon.hypernyms_of(&lexicon[noun.whole]) };
            wider.iter().find_map(|word| self.by_noun.get(word)).map(|&index| &self.categories[index])
        };
        let of_coco = self.standing_for(noun.naming.named).filter(|_| !FactWords::Wild.has(&lexicon[noun.lemma].text));
        let category = of_coco.or_else(as_a_kind)?;
        Some(Named { category, is_exact: false })
    }
}
