//! A list or an object that was saved as text, as JSON or as pandas prints one.

use serde_json::Value;

/// Nesting is read by recursion, and a list of boxes needs three levels.
const DEEPEST: isize = 32;
const LONGEST: usize = 1 << 20;

/// `column` is the name that a fault is told under.
pub(crate) fn parse(text: &str, column: &str) -> Result<Value, String> {
    let step = |letter| isize::from(matches!(letter, b'[' | b'{')) - isize::from(matches!(letter, b']' | b'}'));
    let mut depths = text.bytes().scan(0, |depth, letter| {
        *depth = (*depth + step(letter)).max(0);
        Some(*depth)
    });
    let is_small = text.len() <= LONGEST && depths.all(|depth| depth <= DEEPEST);
    let parsed = is_small.then(|| json5::from_str(text).ok()).flatten();
    parsed
        .ok_or_else(|| format!("{column} is text that starts as a list, but is no sound JSON of up to {LONGEST} bytes; save the table as Parquet or JSON"))
}
