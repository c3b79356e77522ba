//! The noun that a mention or a category's name ends in, which may be a compound.

use super::{Lexicon, Naming, WordId};

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Noun {
    /// What it is a kind of: "table" for a coffee table, but "hot dog" for a hot dog.
    pub lemma: WordId,
    /// Equal for equal lemmas, even ones that the lexicon lacks.
    pub key: u32,
    /// The whole compound if the lexicon has it, and else the lemma.
    pub whole: WordId,
    pub is_compound: bool,
    /// The key of its last word alone.
    pub last_key: u32,
    pub naming: Naming,
}

impl Noun {
    /// From its last word, that word's [`super::Token::lemma_key`], and the word before it.
    pub fn new(before: Option<WordId>, last: WordId, last_key: u32, lexicon: &Lexicon) -> Self {
        let lemma = lexicon[last].lemma;
        let alone =
            Self { lemma, key: last_key, whole: lemma, is_compound: false, last_key, naming: lexicon[last].naming };
        let Some(compound) = before.and_then(|before| lexicon.compound(before, last)) else { return alone };
        let joined = Self { is_compound: true, naming: compound.naming, ..alone };
        match compound.word {
            WordId::UNKNOWN => joined,
            whole if lexicon.is_kind_of(whole, lemma) => Self { whole, ..joined },
            whole => Self { lemma: whole, key: whole.0, whole, ..joined },
        }
    }

    /// Whether the two are the same word or compound.
    pub fn is(&self, other: &Self) -> bool {
        self.key == other.key && self.whole == other.whole
    }

    /// A dog and a hot dog end alike, and are unrelated.
    pub fn is_namesake_of(&self, other: &Self) -> bool {
        self.last_key == other.last_key && self.key != other.key
    }
}
