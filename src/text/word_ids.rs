//! From a word's text to its id. This runs for every token, and for every hypernym when a model is loaded.

use compact_str::CompactString;
use rustc_hash::FxHashMap;

use super::WordId;

#[derive(Debug, Clone, Default)]
pub(super) struct WordIds {
    /// Most words fit in an integer, which is quicker to hash and compare than a string.
    short: FxHashMap<u64, WordId>,
    long: FxHashMap<CompactString, WordId>,
}

/// Up to seven bytes, after a 1 that tells their number.
fn packed(text: &str) -> Option<u64> {
    (text.len() < 8).then(|| text.bytes().fold(1, |key, byte| key << 8 | u64::from(byte)))
}

impl WordIds {
    pub fn with_capacity(words: usize) -> Self {
        let mut ids = Self::default();
        ids.short.reserve(words / 2);
        ids.long.reserve(words / 2);
        ids
    }

    pub fn insert(&mut self, text: &str, id: WordId) {
        match packed(text) {
            Some(key) => self.short.insert(key, id),
            None => self.long.insert(text.into(), id),
        };
    }

    #[inline]
    pub fn get(&self, text: &str) -> Option<WordId> {
        match packed(text) {
            Some(key) => self.short.get(&key).copied(),
            None => self.long.get(text).copied(),
        }
    }
}
