//! Captions as tokens that keep their offsets into the untouched text.
//!
//! Case, accents, spacing, emoji and final punctuation leave no trace in the tokens, so they cannot
//! change a decision.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::{Lexicon, WordId};
use crate::scene::{Scene, Span};

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Token {
    pub char_start: usize,
    pub char_end: usize,
    pub word: WordId,
    /// Equal for equal lemmas, even ones that the lexicon lacks.
    pub lemma_key: u32,
    /// A hash of the last letters, which hint at an unknown word's part of speech.
    pub ending: u32,
    /// Whether it is a plural, were it a noun.
    pub plural: bool,
    pub punctuation: bool,
}

impl Token {
    pub fn span(&self, caption_index: usize) -> Span {
        Span { caption_index, char_start: self.char_start, char_end: self.char_end }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Tokens {
    pub all: Vec<Token>,
    /// Each caption's stretch of `all`.
    pub captions: Vec<Range<usize>>,
}

/// FNV-1a. Model files depend on its values, so it must never change.
pub(crate) fn hash(bytes: &[u8]) -> u32 {
    bytes.iter().fold(0x811c_9dc5, |hash, &byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}

#[inline]
fn push_normalised(text: &mut String, letter: char) {
    match letter {
        '`' => text.push('\''),
        _ if letter.is_ascii() => text.push(letter.to_ascii_lowercase()),
        _ => push_normalised_unicode(text, letter),
    }
}

#[cold]
fn push_normalised_unicode(text: &mut String, letter: char) {
    match letter {
        '’' | '‘' => text.push('\''),
        '‐' | '‑' | '–' | '—' => text.push('-'),
        '“' | '”' => text.push('"'),
        _ => text.extend(letter.nfkd().flat_map(char::to_lowercase).filter(|&part| !is_combining_mark(part))),
    }
}

/// In lower case and without accents.
pub(crate) fn normalised(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    text.chars().for_each(|letter| push_normalised(&mut plain, letter));
    plain
}

impl Tokens {
    /// Tokenizes a checked scene. No token crosses the edge of a given mention, and each such
    /// mention gets at least one.
    pub fn of(scene: &Scene, lexicon: &Lexicon) -> Self {
        let mut given = scene.mentions.clone().unwrap_or_default();
        given.sort_unstable();
        let mut reader = Reader {
            lexicon,
            letters: Vec::with_capacity(128),
            text: String::with_capacity(32),
            tokens: Vec::with_capacity(80),
        };
        let mut captions = Vec::with_capacity(scene.captions.len());
        for (index, caption) in scene.captions.iter().enumerate() {
            reader.letters.clear();
            reader.letters.extend(caption.text.chars());
            let first = reader.tokens.len();
            let mut reach = 0;
            for span in given.iter().filter(|span| span.caption_index == index) {
                reader.read(reach..span.char_start);
                let before = reader.tokens.len();
                reader.read(span.char_start..span.char_end);
                if reader.tokens.len() == before {
                    reader.push(span.char_start..span.char_end);
                }
                reach = span.char_end;
            }
            let kept = reader.tokens.len();
            reader.read(reach..reader.letters.len());
            while reader.tokens.len() > kept && reader.tokens.last().is_some_and(|token| token.punctuation) {
                reader.tokens.pop();
            }
            captions.push(first..reader.tokens.len());
        }
        Self { all: reader.tokens, captions }
    }

    /// The tokens inside a span.
    pub fn within(&self, span: Span) -> Range<usize> {
        let caption = self.captions[span.caption_index].clone();
        let before = |offset| caption.start + self.all[caption.clone()].partition_point(|t| t.char_start < offset);
        before(span.char_start)..before(span.char_end)
    }
}

struct Reader<'a> {
    lexicon: &'a Lexicon,
    letters: Vec<char>,
    text: String,
    tokens: Vec<Token>,
}

impl Reader<'_> {
    fn read(&mut self, stretch: Range<usize>) {
        let mut start = stretch.start;
        while start < stretch.end {
            let length = token_length(&self.letters[start..stretch.end]);
            if length > 0 {
                self.push(start..start + length);
            }
            start += length.max(1);
        }
    }

    fn push(&mut self, stretch: Range<usize>) {
        self.text.clear();
        self.letters[stretch.clone()].iter().for_each(|&letter| push_normalised(&mut self.text, letter));
        let text = self.text.as_str();
        let word = self.lexicon.look_up(&self.text);
        let entry = &self.lexicon[word];
        let singular = text.strip_suffix('s').filter(|stem| stem.len() > 2 && !stem.ends_with('s'));
        let known = word != WordId::UNKNOWN;
        let spelling = if known { &entry.text } else { text };
        self.tokens.push(Token {
            char_start: stretch.start,
            char_end: stretch.end,
            word,
            lemma_key: if known { entry.lemma.0 } else { hash(singular.unwrap_or(text).as_bytes()) | 1 << 31 },
            ending: hash(&spelling.as_bytes()[spelling.len().saturating_sub(3)..]),
            plural: if known { entry.lemma != word || singular == Some(&entry.text) } else { singular.is_some() },
            punctuation: !self.letters[stretch].iter().any(|letter| letter.is_alphanumeric()),
        });
    }
}

/// The length of the token that starts here, or 0 at a space, emoji or other symbol.
fn token_length(letters: &[char]) -> usize {
    let in_word = |at: usize| letters.get(at).is_some_and(|letter| letter.is_alphanumeric());
    let is_apostrophe = |at: usize| matches!(letters[at], '\'' | '’' | '`');
    let starts_clitic = |at| is_apostrophe(at) && matches!(letters.get(at + 1), Some('s' | 'S')) && !in_word(at + 2);
    if starts_clitic(0) {
        return 2;
    }
    if !in_word(0) {
        return usize::from(letters[0].is_ascii_punctuation() || "’‘“”–—".contains(letters[0]));
    }
    let continues = |at: usize| {
        let joiner = matches!(letters[at], '-' | '‐' | '‑') || is_apostrophe(at) && !starts_clitic(at);
        let accent = ('\u{300}'..='\u{36f}').contains(&letters[at]);
        in_word(at) || accent || joiner && in_word(at + 1)
    };
    let plain = letters.iter().take_while(|letter| letter.is_ascii_alphanumeric()).count();
    (plain.max(1)..letters.len()).find(|&at| letters[at] == ' ' || !continues(at)).unwrap_or(letters.len())
}
