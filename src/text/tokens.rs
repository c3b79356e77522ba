//! Captions as tokens that keep their offsets into the untouched text.
//!
//! Case, accents, spaces, emoji, Markdown and a sentence's final punctuation leave no trace in the tokens, so they
//! cannot change a decision.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

use super::markup::{HIDDEN, hide_markup, is_line_break};
use super::plural::plural_stem;
use super::{Lexicon, WordId, sentences};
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
    /// Whether `word` only stands in for it, as a correction does.
    pub guessed: bool,
    /// Whether Markdown or a line break stands between it and the token before.
    pub after_mark: bool,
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
    /// Every caption has at least one, though it may be empty.
    pub sentences: Vec<Sentence>,
}

#[derive(Debug, Clone)]
pub(crate) struct Sentence {
    pub caption_index: usize,
    pub tokens: Range<usize>,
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
    /// Tokenizes a checked scene. No token crosses the edge of a given mention, each such
    /// mention gets at least one, and no sentence ends inside it.
    pub fn of(scene: &Scene, lexicon: &Lexicon) -> Self {
        let mut given = scene.mentions.clone().unwrap_or_default();
        given.sort_unstable();
        let mut reader = Reader {
            lexicon,
            letters: Vec::with_capacity(128),
            text: String::with_capacity(32),
            tokens: Vec::with_capacity(scene.captions.iter().map(|caption| caption.text.len() / 4).sum()),
            sentences: Vec::with_capacity(scene.captions.len()),
            caption_index: 0,
            sentence_start: 0,
            kept: 0,
        };
        let mut captions = Vec::with_capacity(scene.captions.len());
        for (index, caption) in scene.captions.iter().enumerate() {
            let first = reader.tokens.len();
            reader.caption_index = index;
            reader.read_caption(&caption.text, given.iter().filter(|span| span.caption_index == index));
            captions.push(first..reader.tokens.len());
        }
        Self { all: reader.tokens, captions, sentences: reader.sentences }
    }

    pub fn sentence_of(&self, token: usize) -> &Sentence {
        &self.sentences[self.sentences.partition_point(|sentence| sentence.tokens.end <= token)]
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
    sentences: Vec<Sentence>,
    caption_index: usize,
    sentence_start: usize,
    /// The tokens before this one stay, even if they are punctuation that ends a sentence.
    kept: usize,
}

impl Reader<'_> {
    fn read_caption<'s>(&mut self, text: &str, given: impl Iterator<Item = &'s Span>) {
        self.letters.clear();
        self.letters.extend(text.chars());
        if text.bytes().any(|byte| !byte.is_ascii_alphabetic() && !matches!(byte, b' ' | b'.' | b',')) {
            hide_markup(&mut self.letters);
        }
        let mut reach = 0;
        for span in given {
            let own = span.char_start..span.char_end;
            if self.letters[own.clone()].iter().all(|&letter| letter == HIDDEN) {
                self.letters.splice(own.clone(), text.chars().skip(own.start).take(own.len()));
            }
            self.read(reach..own.start, usize::MAX);
            if self.read(own.clone(), 1) == 0 {
                self.push(own.clone(), true);
            }
            self.kept = self.tokens.len();
            reach = own.end;
        }
        self.read(reach..self.letters.len(), usize::MAX);
        self.end_sentence();
        if self.sentences.last().is_none_or(|last| last.caption_index != self.caption_index) {
            let nothing = self.tokens.len()..self.tokens.len();
            self.sentences.push(Sentence { caption_index: self.caption_index, tokens: nothing });
        }
    }

    /// Only the first `openers` tokens may start a sentence. Returns how many were read.
    fn read(&mut self, stretch: Range<usize>, openers: usize) -> usize {
        let mut start = stretch.start;
        let mut count = 0;
        while start < stretch.end {
            let length = token_length(&self.letters[start..stretch.end]);
            if length > 0 {
                self.push(start..start + length, count < openers);
                count += 1;
            }
            start += length.max(1);
        }
        count
    }

    fn end_sentence(&mut self) {
        let kept = self.kept.max(self.sentence_start);
        while self.tokens.len() > kept && self.tokens.last().is_some_and(|token| token.punctuation) {
            self.tokens.pop();
        }
        let tokens = self.sentence_start..self.tokens.len();
        self.sentence_start = tokens.end;
        if !tokens.is_empty() {
            self.sentences.push(Sentence { caption_index: self.caption_index, tokens });
        }
    }

    fn push(&mut self, stretch: Range<usize>, may_open_sentence: bool) {
        let mut token = self.token(stretch);
        let before = &self.tokens[self.sentence_start..];
        let gap = &self.letters[before.last().map_or(token.char_start, |last| last.char_end)..token.char_start];
        // Nearly every gap is one space, after a word.
        if gap == [' '] && before.last().is_some_and(|last| !last.punctuation) {
            return self.tokens.push(token);
        }
        token.after_mark = gap.iter().any(|&letter| letter == HIDDEN || is_line_break(letter));
        if may_open_sentence && sentences::ends_before(before, &token, &self.letters, self.lexicon) {
            self.end_sentence();
        }
        self.tokens.push(token);
    }

    fn token(&mut self, stretch: Range<usize>) -> Token {
        self.text.clear();
        self.letters[stretch.clone()].iter().for_each(|&letter| push_normalised(&mut self.text, letter));
        let text = self.text.as_str();
        let exact = self.lexicon.id(text);
        let of_plural = if exact.is_none() { self.lexicon.singular_of(text) } else { None };
        let word = exact.or(of_plural).unwrap_or_else(|| self.lexicon.guess(text));
        let entry = &self.lexicon[word];
        let known = word != WordId::UNKNOWN;
        let spelling = if known { &entry.text } else { text };
        Token {
            char_start: stretch.start,
            char_end: stretch.end,
            word,
            lemma_key: if known { entry.lemma.0 } else { unknown_key(text) },
            ending: hash(&spelling.as_bytes()[spelling.len().saturating_sub(3)..]),
            plural: if known { entry.lemma != word || of_plural.is_some() } else { plural_stem(text).is_some() },
            punctuation: !self.letters[stretch].iter().any(|letter| letter.is_alphanumeric()),
            guessed: exact.is_none() && of_plural.is_none(),
            after_mark: false,
        }
    }
}

/// The [`Token::lemma_key`] of a word that the lexicon lacks.
pub(super) fn unknown_key(text: &str) -> u32 {
    hash(plural_stem(text).unwrap_or(text).as_bytes()) | 1 << 31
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
