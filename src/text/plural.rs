//! What the spelling of a word says of its singular, where the word table does not have the word.

/// The word without its "s", if that looks like a plural's.
pub(super) fn plural_stem(text: &str) -> Option<&str> {
    text.strip_suffix('s').filter(|stem| stem.len() > 2 && !stem.ends_with('s'))
}

/// "box" for the stem "boxe": a plural adds an "e" after a hissing sound.
pub(super) fn without_added_e(stem: &str) -> Option<&str> {
    stem.strip_suffix('e').filter(|short| ["s", "x", "z", "ch", "sh"].iter().any(|ending| short.ends_with(ending)))
}
