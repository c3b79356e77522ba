//! What is known of each word: its lemma, parts of speech, hypernyms, type and vector.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};

use super::categories::{CategoryList, CategorySet, Naming};
use super::lists::{ListFiles, Listed, ListedWords, Lists};
use super::plural::{plural_stem, without_added_e};
use super::spelling::Speller;
use super::tokens::hash;
use super::word_ids::WordIds;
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
    /// Its synonyms and more general words: a stretch of the lexicon's, and a Bloom filter of them.
    hypernyms: Range<u32>,
    hypernym_filter: u64,
    pub listed: Listed,
    pub naming: Naming,
    ends_compound: bool,
}

impl Word {
    pub fn can_be(&self, part: PartOfSpeech) -> bool {
        self.parts_of_speech & (1 << part as u8) != 0
    }

    /// Whether an unknown word may be taken for a slip for this one.
    fn is_correction(&self) -> bool {
        self.count > 1 && !self.text.contains(' ')
    }

    pub fn is_on(&self, lists: Lists) -> bool {
        self.listed.lists.intersects(lists)
    }
}

/// Two words that make one noun.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Compound {
    /// Unknown if only the list of categories has it.
    pub word: WordId,
    pub naming: Naming,
}

/// What a lexicon is made of, beside its vectors, as the model file stores it.
#[derive(Debug, Clone)]
pub(crate) struct LexiconSources {
    /// The word table without its vectors.
    pub facts: String,
    /// Words that the table lacks but that are no misspellings, one a line.
    pub real_words: String,
    pub lists: ListFiles,
}

#[derive(Debug, Clone)]
pub(crate) struct Lexicon {
    words: Vec<Word>,
    ids: WordIds,
    speller: Speller,
    /// Their hashes.
    real_words: FxHashSet<u32>,
    hypernyms: Vec<WordId>,
    /// By the first word and the second's lemma.
    compounds: FxHashMap<(WordId, WordId), Compound>,
    categories: CategoryList,
    /// Unit vectors, a row a word, in [`Self::VECTOR_STEPS`].
    pub vectors: Arc<Grid<i8>>,
    pub sources: LexiconSources,
}

impl Lexicon {
    /// What stands for 1 in a vector.
    pub const VECTOR_STEPS: f32 = 127.0;

    /// Reads a word table (docs/training.md): a word a line, its vector in the last column.
    pub fn from_table(table: &str) -> Result<Self, String> {
        let mut facts = String::new();
        let mut real_words = String::new();
        let mut rows = Vec::new();
        for (index, line) in table.lines().enumerate() {
            if !rows.is_empty() && !line.is_empty() && line.bytes().all(|byte| byte.is_ascii_lowercase()) {
                real_words.extend([line, "\n"]);
                continue;
            }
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
        let steps = |word: usize, axis: usize| (rows[word - 1][axis] * Self::VECTOR_STEPS).round() as i8;
        let vectors = Grid::from_fn(rows.len() + 1, width, |word, axis| if word == 0 { 0 } else { steps(word, axis) });
        Self::new(LexiconSources { facts, real_words, lists: ListFiles::current() }, vectors.into())
    }

    pub fn new(sources: LexiconSources, vectors: Arc<Grid<i8>>) -> Result<Self, String> {
        let listed = ListedWords::parse(&sources.lists.words)?;
        let lines: Vec<&str> = sources.facts.lines().collect();
        let mut ids = WordIds::with_capacity(lines.len());
        for (line, id) in lines.iter().zip(1..) {
            ids.insert(fields(line, b'\t').next().unwrap_or_default(), WordId(id));
        }
        let mut words = Vec::with_capacity(lines.len() + 1);
        let mut hypernyms = Vec::new();
        words.push(Word::default());
        for (index, line) in lines.iter().enumerate() {
            let word = parse_word(line, &ids, &listed, &mut hypernyms);
            words.push(word.ok_or_else(|| format!("line {}: not the eight columns of a word table", index + 1))?);
        }
        if words.len() != vectors.rows() {
            return Err(format!("{} words have {} vectors", words.len(), vectors.rows()));
        }
        let speller = Speller::new(words.iter().filter(|word| word.is_correction()).map(|word| word.text.as_str()));
        let mut lexicon = Self {
            words,
            ids,
            speller,
            real_words: sources.real_words.lines().map(|word| hash(word.as_bytes())).collect(),
            hypernyms,
            compounds: FxHashMap::default(),
            categories: CategoryList::parse(&sources.lists.categories)?,
            vectors,
            sources,
        };
        lexicon.attach_categories();
        lexicon.find_compounds();
        Ok(lexicon)
    }

    fn attach_categories(&mut self) {
        let mut direct = FxHashMap::<WordId, Naming>::default();
        for (name, &naming) in &self.categories.namings {
            if let Some(id) = self.id(name) {
                *direct.entry(self[id].lemma).or_default() |= naming;
            }
        }
        for index in 0..self.words.len() {
            let word = &self.words[index];
            let inherited = self[word.lemma].listed.lists & (Lists::MALE | Lists::FEMALE | Lists::YOUNG);
            let naming = direct.get(&word.lemma).copied().unwrap_or_else(|| {
                let named =
                    self.hypernyms_of(word).iter().filter_map(|id| direct.get(id)).fold(0, |all, own| all | own.named);
                Naming { named, loose: 0 }
            });
            self.words[index].listed.lists |= inherited;
            self.words[index].naming = naming;
        }
    }

    fn find_compounds(&mut self) {
        let key = |name: &str| {
            let (first, last) = name.split_once(' ')?;
            Some((self.id(first)?, self[self.id(last)?].lemma))
        };
        let mut compounds = FxHashMap::<_, Compound>::default();
        for (name, &naming) in &self.categories.namings {
            if let Some(key) = key(name) {
                compounds.entry(key).or_default().naming |= naming;
            }
        }
        for (word, id) in self.words.iter().zip((0..).map(WordId)) {
            if let Some(key) = key(&word.text) {
                // A "coffee table" is whatever a table is.
                let naming = if self.is_kind_of(id, key.1) { self[key.1].naming } else { word.naming };
                compounds.entry(key).or_insert(Compound { word: id, naming }).word = id;
            }
        }
        compounds.keys().for_each(|(_, last)| self.words[last.index()].ends_compound = true);
        self.compounds = compounds;
    }

    /// The same words under other lists, with the types that gold mentions gave these lemmas.
    pub fn retyped(&self, types: &FxHashMap<WordId, LexicalType>, lists: ListFiles) -> Self {
        let mut facts = String::new();
        for (line, word) in self.sources.facts.lines().zip(&self.words[1..]) {
            let mut columns: Vec<&str> = line.split('\t').collect();
            columns[5] = types.get(&word.lemma).unwrap_or(&word.lexical_type).name();
            facts.extend([&columns.join("\t"), "\n"]);
        }
        let sources = LexiconSources { facts, real_words: self.sources.real_words.clone(), lists };
        Self::new(sources, self.vectors.clone()).expect("the words and the lists were each sound")
    }

    /// With these nouns at the end of the table. Like an unknown word, each has a vector of zeros.
    pub fn with_nouns(&self, counts: &BTreeMap<String, u32>) -> Self {
        let mut sources = self.sources.clone();
        sources.facts.extend(counts.iter().map(|(noun, count)| format!("{noun}\t{count}\t{noun}\tn\t0\tother\t\n")));
        let mut cells = self.vectors.cells().to_vec();
        cells.resize(cells.len() + counts.len() * self.vectors.columns(), 0);
        let vectors = Grid::from_cells(self.vectors.rows() + counts.len(), self.vectors.columns(), cells);
        Self::new(sources, vectors.into()).expect("a token has no tab or line break")
    }

    pub fn id(&self, text: &str) -> Option<WordId> {
        self.ids.get(text)
    }

    /// The word that a lower-case token most likely is.
    pub fn look_up(&self, text: &str) -> WordId {
        self.id(text).or_else(|| self.singular_of(text)).unwrap_or_else(|| self.guess(text))
    }

    /// For a plural that is too rare to be in the table.
    pub(super) fn singular_of(&self, text: &str) -> Option<WordId> {
        let stem = plural_stem(text)?;
        self.id(stem)
            .or_else(|| self.id(without_added_e(stem)?))
            .or_else(|| self.id(&format!("{}y", stem.strip_suffix("ie")?)))
    }

    /// What stands in for a text that the table lacks: a hyphenated word's end, or the word that it is a slip for.
    pub(super) fn guess(&self, text: &str) -> WordId {
        match text.rsplit_once('-') {
            Some((_, end)) => self.id(&text.replace('-', "")).or_else(|| self.id(end)),
            None => self.corrected(text),
        }
        .unwrap_or(WordId::UNKNOWN)
    }

    /// The commonest word one slip of the keyboard away.
    fn corrected(&self, text: &str) -> Option<WordId> {
        let is_plain = (4..=20).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_lowercase());
        if !is_plain || self.real_words.contains(&hash(text.as_bytes())) {
            return None;
        }
        let mut best = None::<WordId>;
        self.speller.candidates(text, |candidate| {
            let found = self.id(candidate).filter(|&id| self[id].is_correction());
            best = best.into_iter().chain(found).min();
        });
        best
    }

    /// The compound that a noun makes with the word before it.
    pub(super) fn compound(&self, before: WordId, noun: WordId) -> Option<Compound> {
        let lemma = self[noun].lemma;
        // Few nouns end a compound, and this runs for every mention.
        self[lemma].ends_compound.then(|| self.compounds.get(&(before, lemma)).copied()).flatten()
    }

    /// The listed category of exactly this name.
    pub fn listed_category(&self, name: &str) -> Option<CategorySet> {
        self.categories.find(name)
    }

    /// In the order of a [`CategorySet`]'s bits.
    pub fn listed_categories(&self) -> &[String] {
        &self.categories.names
    }

    /// Whether `general` is a synonym or hypernym of `specific`.
    #[inline]
    pub fn is_kind_of(&self, specific: WordId, general: WordId) -> bool {
        let word = &self[specific];
        word.hypernym_filter & filter_bit(general) != 0 && self.hypernyms_of(word).contains(&general)
    }

    /// Its synonyms, and then ever more general words.
    pub fn hypernyms_of(&self, word: &Word) -> &[WordId] {
        &self.hypernyms[word.hypernyms.start as usize..word.hypernyms.end as usize]
    }

    /// One number of a word's unit vector.
    pub fn coordinate(&self, word: WordId, axis: usize) -> f32 {
        f32::from(self.vectors[(word.index(), axis)]) / Self::VECTOR_STEPS
    }

    pub fn similarity(&self, a: WordId, b: WordId) -> f32 {
        // Blocks of a fixed length let the compiler use vector instructions.
        let dot = |a: &[i8], b: &[i8]| a.iter().zip(b).map(|(&a, &b)| i32::from(a) * i32::from(b)).sum::<i32>();
        let (a_blocks, a_rest) = self.vectors.row(a.index()).as_chunks::<32>();
        let (b_blocks, b_rest) = self.vectors.row(b.index()).as_chunks::<32>();
        let steps = a_blocks.iter().zip(b_blocks).map(|(a, b)| dot(a, b)).sum::<i32>() + dot(a_rest, b_rest);
        steps as f32 / Self::VECTOR_STEPS.powi(2)
    }
}

fn filter_bit(word: WordId) -> u64 {
    1 << (word.0 % u64::BITS)
}

/// What `split` gives, several times sooner for fields as short as these. Loading a model is mostly this.
fn fields(text: &str, separator: u8) -> impl Iterator<Item = &str> {
    let mut start = 0;
    text.as_bytes().split(move |&byte| byte == separator).map(move |bytes| {
        let field = &text[start..start + bytes.len()];
        start += bytes.len() + 1;
        field
    })
}

impl std::ops::Index<WordId> for Lexicon {
    type Output = Word;

    fn index(&self, id: WordId) -> &Word {
        &self.words[id.index()]
    }
}

/// Appends the word's hypernyms to `hypernyms`.
fn parse_word(line: &str, ids: &WordIds, listed: &ListedWords, hypernyms: &mut Vec<WordId>) -> Option<Word> {
    let mut columns = fields(line, b'\t');
    let text = columns.next()?;
    let count = columns.next()?.parse().ok()?;
    let lemma = ids.get(columns.next()?).or_else(|| ids.get(text))?;
    let mut parts = columns.next()?.chars().map(|class| match class {
        'n' => PartOfSpeech::Noun,
        'v' => PartOfSpeech::Verb,
        'a' => PartOfSpeech::Adjective,
        _ => PartOfSpeech::Adverb,
    });
    let supersense = columns.next()?.parse().ok().filter(|&file| file < 32)?;
    let lexical_type = LexicalType::from_name(columns.next()?)?;
    let first = hypernyms.len();
    let id_of = |name: &str| ids.get(name).or_else(|| ids.get(&name.replace('_', " ")));
    hypernyms.extend(fields(columns.next()?, b' ').filter(|name| !name.is_empty()).filter_map(id_of));
    Some(Word {
        text: text.into(),
        count,
        lemma,
        parts_of_speech: parts.clone().fold(0, |all, part| all | 1 << part as u8),
        usual_part_of_speech: parts.next(),
        supersense,
        lexical_type,
        hypernyms: first as u32..hypernyms.len() as u32,
        hypernym_filter: hypernyms[first..].iter().fold(0, |filter, &id| filter | filter_bit(id)),
        listed: listed.get(text),
        naming: Naming::default(),
        ends_compound: false,
    })
}
