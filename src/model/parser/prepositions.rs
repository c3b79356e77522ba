//! Which of the parser's prepositions a sentence has. Those get a head start, so a rare one is copied and not guessed.

use rustc_hash::FxHashMap;

use super::{PREDICATE_LOGITS, VERB_SOURCES};
use crate::text::{Lexicon, Lists, Role, Token, WordId};

/// What is added to the logit of a preposition that is written before a pair's later noun, and of one that is only
/// elsewhere in the sentence.
const JUST_BEFORE: f32 = 4.0;
const ELSEWHERE: f32 = 2.5;

/// By its first word: each preposition's class and further words.
pub(crate) struct Prepositions(FxHashMap<WordId, Vec<(usize, Vec<WordId>)>>);

/// Where a preposition stands in a text.
pub(crate) struct WrittenPreposition {
    token: usize,
    class: usize,
}

impl Prepositions {
    pub fn new(classes: &[String], lexicon: &Lexicon) -> Self {
        let mut by_first_word = FxHashMap::<_, Vec<_>>::default();
        for (class, text) in classes.iter().enumerate() {
            let words: Option<Vec<WordId>> = text.split(' ').map(|word| lexicon.id(word)).collect();
            if let Some([first, rest @ ..]) = words.as_deref() {
                by_first_word.entry(*first).or_default().push((class, rest.to_vec()));
            }
        }
        Self(by_first_word)
    }

    /// In order. "On the side of" is `on side of`.
    pub fn written_in(&self, tokens: &[Token], lexicon: &Lexicon) -> Vec<WrittenPreposition> {
        let mut written = Vec::with_capacity(tokens.len() / 3);
        for (token, first) in tokens.iter().enumerate() {
            let following = tokens[token + 1..].iter().map(|next| next.word);
            let following = following.filter(|&word| !lexicon[word].is_on(Lists::ARTICLE));
            for (class, rest) in self.0.get(&first.word).into_iter().flatten() {
                if following.clone().take(rest.len()).eq(rest.iter().copied()) {
                    written.push(WrittenPreposition { token, class: *class });
                }
            }
        }
        written
    }
}

/// What is added to the predicate's logits of a pair whose later noun is this token.
pub(crate) fn head_starts(
    written: &[WrittenPreposition],
    roles: &[Role],
    sentence: std::ops::Range<usize>,
    later: usize,
) -> [f32; PREDICATE_LOGITS] {
    let mut starts = [0.0f32; PREDICATE_LOGITS];
    let lead_in = (sentence.start..later).rfind(|&token| roles[token] == Role::Noun).unwrap_or(sentence.start)..later;
    let first = written.partition_point(|own| own.token < sentence.start);
    for &WrittenPreposition { token, class } in written[first..].iter().take_while(|own| own.token < sentence.end) {
        let start = &mut starts[VERB_SOURCES + class];
        *start = start.max(if lead_in.contains(&token) { JUST_BEFORE } else { ELSEWHERE });
    }
    // Having none is always open.
    starts[VERB_SOURCES] = ELSEWHERE;
    starts
}
