//! What is known of each word: its lemma, parts of speech, hypernyms, type and vector.

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::categories::{NAMINGS, Naming};
use super::lists::{Listed, Lists, listed};
use crate::grid::Grid;
use crate::scene::LexicalType;

/// A word's rank by frequency, after [`WordId::UNKNOWN`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct WordId(pub u32);

impl WordId {
    pub const UNKNOWN: Self = Self(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PartOfSpeech {
    Noun,
    Verb,
    Adjective,
    Adverb,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Word {
    pub text: CompactString,
    /// How often the training captions use it.
    pub count: u32,
    /// Its dictionary form, were it a noun.
    pub lemma: WordId,
    /// One bit for each [`PartOfSpeech`] that it can be.
    pub parts_of_speech: u8,
    pub usual_part_of_speech: Option<PartOfSpeech>,
    /// WordNet's lexicographer file, below 32.
    pub supersense: u8,
    pub lexical_type: LexicalType,
    /// Its synonyms and more general words, nearest first.
    pub hypernyms: Box<[WordId]>,
    pub listed: Listed,
    pub naming: Naming,
}

impl Word {
    pub fn can_be(&self, part: PartOfSpeech) -> bool {
        self.parts_of_speech & (1 << part as u8) != 0
    }

    pub fn is_on(&self, lists: Lists) -> bool {
        self.listed.lists.intersects(lists)
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Lexicon {
    words: Vec<Word>,
    ids: FxHashMap<CompactString, WordId>,
    compounds: FxHashMap<(WordId, WordId), Naming>,
    /// Unit vectors, a row a word.
    pub vectors: Grid<f32>,
    /// The word table without its vectors, as the model file stores it.
    pub facts: String,
}

impl Lexicon {
    /// Reads a word table (docs/training.md): a word a line, its vector in the last column.
    pub fn from_table(table: &str) -> Result<Self, String> {
        let mut facts = String::new();
        let mut rows = Vec::new();
        for (index, line) in table.lines().enumerate() {
            let (fact, numbers) = line.rsplit_once('\t').unwrap_or_default();
            let vector: Vec<f32> = numbers.split(' ').map_while(|x| x.parse().ok()).collect();
            let expected = rows.first().map_or(vector.len().max(1), Vec::len);
            if vector.len() != expected || !vector.iter().all(|x| x.abs() <= 1.0) {
                return Err(format!("line {}: the last column is not a unit vector of {expected} numbers", index + 1));
            }
            facts.extend([fact, "\n"]);
            rows.push(vector);
        }
        let width = rows.first().ok_or("there are no words")?.len();
        // The model file keeps a byte a number, and training must see what annotation will.
        let rounded = |word: usize, axis: usize| (rows[word - 1][axis] * 127.0).round() / 127.0;
        Self::new(facts, Grid::from_fn(rows.len() + 1, width, |w, axis| if w == 0 { 0.0 } else { rounded(w, axis) }))
    }

    pub fn new(facts: String, vectors: Grid<f32>) -> Result<Self, String> {
        let texts = facts.lines().map(|line| line.split('\t').next().unwrap_or_default());
        let ids: FxHashMap<CompactString, WordId> =
            texts.zip(1..).map(|(text, id)| (text.into(), WordId(id))).collect();
        let mut words = vec![Word::default()];
        for (index, line) in facts.lines().enumerate() {
            let word = parse_word(line, &ids);
            words.push(word.ok_or_else(|| format!("line {}: not the eight columns of a word table", index + 1))?);
        }
        if words.len() != vectors.rows() {
            return Err(format!("{} words have {} vectors", words.len(), vectors.rows()));
        }
        let mut lexicon = Self { words, ids, compounds: FxHashMap::default(), vectors, facts };
        lexicon.attach_lists();
        Ok(lexicon)
    }

    fn attach_lists(&mut self) {
        let mut direct = vec![Naming::default(); self.words.len()];
        for (name, &naming) in NAMINGS.iter() {
            let lemma = |text| self.id(text).map(|id| self[id].lemma);
            match name.split_once(' ') {
                Some((first, last)) => {
                    if let Some(key) = self.id(first).zip(lemma(last)) {
                        *self.compounds.entry(key).or_default() |= naming;
                    }
                }
                None => direct[lemma(name).unwrap_or_default().index()] |= naming,
            }
        }
        direct[WordId::UNKNOWN.index()] = Naming::default();
        for index in 0..self.words.len() {
            let inherited = self[self.words[index].lemma].listed.lists & (Lists::MALE | Lists::FEMALE | Lists::YOUNG);
            let word = &mut self.words[index];
            word.listed.lists |= inherited;
            word.naming = direct[word.lemma.index()];
            if word.naming.all() == 0 {
                word.naming.named = word.hypernyms.iter().fold(0, |all, id| all | direct[id.index()].named);
            }
        }
    }

    /// The same words, with the types that gold mentions gave these lemmas.
    pub fn with_types(&self, types: &FxHashMap<WordId, LexicalType>) -> Self {
        let mut facts = String::new();
        for (line, word) in self.facts.lines().zip(&self.words[1..]) {
            let mut columns: Vec<&str> = line.split('\t').collect();
            columns[5] = types.get(&word.lemma).unwrap_or(&word.lexical_type).name();
            facts.extend([&columns.join("\t"), "\n"]);
        }
        Self::new(facts, self.vectors.clone()).expect("only the types changed")
    }

    pub fn id(&self, text: &str) -> Option<WordId> {
        self.ids.get(text).copied()
    }

    /// The word that a lower-case token most likely is.
    pub fn look_up(&self, text: &str) -> WordId {
        self.id(text)
            .or_else(|| self.id(&text.replace('-', "")))
            .or_else(|| self.id(text.rsplit_once('-')?.1))
            .or_else(|| self.corrected(text))
            .unwrap_or(WordId::UNKNOWN)
    }

    /// The commonest word one slip of the keyboard away, or the singular of a rare plural.
    fn corrected(&self, text: &str) -> Option<WordId> {
        if !(4..=20).contains(&text.len()) || !text.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return None;
        }
        let mut best = None::<WordId>;
        let mut candidate = String::new();
        let mut consider = |parts: [&str; 4]| {
            candidate.clear();
            candidate.extend(parts);
            let found = self.id(&candidate).filter(|&id| self[id].count > 1);
            best = best.into_iter().chain(found).min();
        };
        const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz";
        for at in 0..=text.len() {
            let (before, rest) = text.split_at(at);
            let after = rest.get(1..).unwrap_or_default();
            consider([before, after, "", ""]);
            if rest.len() >= 2 {
                consider([before, &rest[1..2], &rest[..1], &rest[2..]]);
            }
            for letter in (0..LETTERS.len()).map(|i| &LETTERS[i..=i]) {
                consider([before, letter, rest, ""]);
                consider([before, letter, after, ""]);
            }
        }
        text.strip_suffix('s').and_then(|singular| self.id(singular)).or(best)
    }

    /// The categories of a noun, given the word before it: a "hot dog" is no dog.
    pub fn naming(&self, before: Option<WordId>, noun: WordId) -> Naming {
        let compound = before.and_then(|before| self.compounds.get(&(before, self[noun].lemma)));
        compound.copied().unwrap_or(self[noun].naming)
    }

    /// Whether `general` is a synonym or hypernym of `specific`.
    pub fn is_kind_of(&self, specific: WordId, general: WordId) -> bool {
        self[specific].hypernyms.contains(&general)
    }

    pub fn vector(&self, word: WordId) -> &[f32] {
        self.vectors.row(word.index())
    }

    pub fn similarity(&self, a: WordId, b: WordId) -> f32 {
        // Eight running sums let the compiler use vector instructions.
        let mut sums = [0.0; 8];
        let (a_blocks, a_rest) = self.vector(a).as_chunks::<8>();
        let (b_blocks, b_rest) = self.vector(b).as_chunks::<8>();
        for (a, b) in a_blocks.iter().zip(b_blocks) {
            sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
        }
        sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| a * b)).sum()
    }
}

impl std::ops::Index<WordId> for Lexicon {
    type Output = Word;

    fn index(&self, id: WordId) -> &Word {
        &self.words[id.index()]
    }
}

fn parse_word(line: &str, ids: &FxHashMap<CompactString, WordId>) -> Option<Word> {
    let mut columns = line.split('\t');
    let text = columns.next()?;
    let count = columns.next()?;
    let lemma = columns.next()?;
    let classes = columns.next()?;
    let mut parts = classes.chars().map(|class| match class {
        'n' => PartOfSpeech::Noun,
        'v' => PartOfSpeech::Verb,
        'a' => PartOfSpeech::Adjective,
        _ => PartOfSpeech::Adverb,
    });
    Some(Word {
        text: text.into(),
        count: count.parse().ok()?,
        lemma: *ids.get(lemma).or(ids.get(text))?,
        parts_of_speech: parts.clone().fold(0, |all, part| all | 1 << part as u8),
        usual_part_of_speech: parts.next(),
        supersense: columns.next()?.parse().ok().filter(|&file| file < 32)?,
        lexical_type: LexicalType::from_name(columns.next()?)?,
        hypernyms: columns.next()?.split(' ').filter_map(|name| ids.get(name).copied()).collect(),
        listed: listed(text),
        naming: Naming::default(),
    })
}
