//! The words that are one slip of the keyboard away from an unknown one.
//!
//! There are hundreds of slips to try. Each one's hash follows from the hashes of the text around it, so nearly all
//! are ruled out without being spelt.

/// The hash of a text is its bytes as the digits of a number in this base.
const BASE: u64 = 0x9e37_79b9_7f4a_7c15;
const FILTER_BITS: u32 = 18;

/// A Bloom filter of the words that may be meant.
#[derive(Debug, Clone)]
pub(super) struct Speller(Vec<u64>);

fn extended(hash: u64, text: &str) -> u64 {
    text.bytes().fold(hash, |hash, byte| hash.wrapping_mul(BASE).wrapping_add(byte.into()))
}

/// A place in the filter, and the bit there.
fn bit(hash: u64) -> (usize, u64) {
    let index = hash.wrapping_mul(BASE) >> (u64::BITS - FILTER_BITS);
    ((index / 64) as usize, 1 << (index % 64))
}

impl Speller {
    pub fn new<'a>(words: impl Iterator<Item = &'a str>) -> Self {
        let mut filter = vec![0; (1 << FILTER_BITS) / 64];
        for (place, bit) in words.map(|word| bit(extended(0, word))) {
            filter[place] |= bit;
        }
        Self(filter)
    }

    /// Visits all the words that `text`, of lower-case ASCII letters, may be a slip for, and a few texts that are no word.
    pub fn candidates(&self, text: &str, mut visit: impl FnMut(&str)) {
        const LETTERS: &str = "abcdefghijklmnopqrstuvwxyz";
        // Tries each of `middles` between the text before `start` and the text from `end` on.
        let mut replace = |start: usize, end: usize, middles: &mut dyn Iterator<Item = &str>| {
            let before = extended(0, &text[..start]);
            let after = extended(0, &text[end..]);
            let shift = BASE.wrapping_pow((text.len() - end) as u32);
            for middle in middles {
                let (place, bit) = bit(extended(before, middle).wrapping_mul(shift).wrapping_add(after));
                if self.0[place] & bit != 0 {
                    visit(&[&text[..start], middle, &text[end..]].concat());
                }
            }
        };
        let letters = || (0..LETTERS.len()).map(|at| &LETTERS[at..=at]);
        for at in 0..=text.len() {
            replace(at, at, &mut letters());
            if at < text.len() {
                replace(at, at + 1, &mut letters().chain([""]));
            }
            if let Some(pair) = text.get(at..at + 2) {
                replace(at, at + 2, &mut [[&pair[1..], &pair[..1]].concat().as_str()].into_iter());
            }
        }
    }
}

#[test]
fn each_kind_of_slip_is_found_at_each_place() {
    let speller = Speller::new(["zebra", "giraffe"].into_iter());
    let meant = |text: &str| {
        let mut found = std::collections::BTreeSet::new();
        speller.candidates(text, |word| _ = found.insert(word.to_owned()));
        found.into_iter().collect::<Vec<_>>()
    };
    for slip in ["ebra", "zbra", "zebr", "xzebra", "zebbra", "zebras", "sebra", "zebrs", "ezbra", "zerba", "zebar"] {
        assert_eq!(meant(slip), ["zebra"], "{slip}");
    }
    assert!(meant("zbera").len() == 1 && meant("zbr").is_empty() && meant("sebrs").is_empty());
}
