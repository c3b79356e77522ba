//! Reads a box's category in any vocabulary: `teddy bear`, `car_(automobile)`, `Monitor/TV`.

use super::tokens::unknown_key;
use super::{CategorySet, Lexicon, Noun, WordId, hash, normalised};

/// More words than this say nothing further.
const MOST_WORDS: usize = 8;

#[derive(Debug, Clone)]
pub(crate) struct CategoryName {
    /// Equal for equal names, whatever their case and underscores.
    pub key: u32,
    /// What it goes by in the model's counts: the key of the listed category that it stands for, or its own.
    pub count_key: u32,
    /// The listed categories that it stands for: "sofa" is COCO's couch.
    pub listed: CategorySet,
    /// Those of its first name.
    pub words: Vec<WordId>,
    pub noun: Noun,
    /// The nouns of its further names, which slashes or commas part.
    pub aliases: Vec<Noun>,
}

impl CategoryName {
    /// `None` if it has no letter or digit.
    pub fn read(spelling: &str, lexicon: &Lexicon) -> Option<Self> {
        let mut text = normalised(spelling.trim_matches(|letter: char| !letter.is_alphanumeric()));
        if text.contains('_') {
            text = text.replace('_', " ");
        }
        let (names, hint) = text.split_once('(').unwrap_or((&text, ""));
        let mut names = names.split(['/', ',', ';']).map(str::trim).filter(|name| !name.is_empty());
        let first = names.next()?;
        let (words, noun) = read_name(first, lexicon);
        let aliases: Vec<Noun> = names.take(MOST_WORDS).map(|name| read_name(name, lexicon).1).collect();

        let named = lexicon
            .listed_category(first)
            .unwrap_or_else(|| aliases.iter().fold(noun.naming.named, |all, alias| all | alias.naming.named));
        let listed = if hint.is_empty() { named } else { confirmed(named, first, hint, lexicon) };
        let key = hash(text.as_bytes());
        let stands_for_one = listed.is_power_of_two().then(|| &lexicon.listed_categories()[listed.ilog2() as usize]);
        let count_key = stands_for_one.map_or(key, |name| hash(name.as_bytes()));
        Some(Self { key, count_key, listed, words, noun, aliases })
    }

    pub fn nouns(&self) -> impl Iterator<Item = &Noun> {
        [&self.noun].into_iter().chain(&self.aliases)
    }
}

fn read_name(name: &str, lexicon: &Lexicon) -> (Vec<WordId>, Noun) {
    let texts = || name.split_whitespace().take(MOST_WORDS);
    let words: Vec<WordId> = match run_together(name, lexicon) {
        Some(words) => words.into(),
        None => texts().map(|text| lexicon.look_up(text)).collect(),
    };
    let last = words.last().copied().unwrap_or_default();
    let key = match last {
        WordId::UNKNOWN => unknown_key(texts().last().unwrap_or_default()),
        known => lexicon[known].lemma.0,
    };
    let noun = Noun::new(words.iter().rev().nth(1).copied(), last, key, lexicon);
    (words, noun)
}

/// The two common words of a name such as "diningtable".
fn run_together(name: &str, lexicon: &Lexicon) -> Option<[WordId; 2]> {
    if lexicon.id(name).is_some() || name.len() > 24 || !name.bytes().all(|byte| byte.is_ascii_lowercase()) {
        return None;
    }
    let common = |text: &str| lexicon.id(text).filter(|&word| lexicon[word].count >= 50);
    (2..name.len().saturating_sub(2)).find_map(|at| Some([common(&name[..at])?, common(&name[at..])?]))
}

/// Which of the `named` categories a hint in brackets leaves: `cab_(taxi)` is a car, and `bat_(animal)` no baseball bat.
fn confirmed(named: CategorySet, name: &str, hint: &str, lexicon: &Lexicon) -> CategorySet {
    let words = hint.split(|letter: char| !letter.is_alphanumeric()).take(MOST_WORDS);
    let hinted = words.filter_map(|word| lexicon.id(word)).fold(0, |all, word| all | lexicon[word].naming.all());
    if hinted == 0 { lexicon.listed_category(name).unwrap_or(0) } else { named & hinted }
}
