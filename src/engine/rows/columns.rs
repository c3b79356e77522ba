//! The names that users' files have for the scene table's columns and fields.

use std::collections::BTreeMap;

use compact_str::CompactString;

use super::Options;
use super::region_field::REGION_NAMES;
use crate::engine::pipeline::nearest;

/// `--column` and a pipeline's `[columns]`: from the scene table's name to the input's. An empty one reads nothing.
pub(crate) type ColumnNames = BTreeMap<String, String>;

/// The names that can be mapped, beside those of a region's fields.
const MAPPABLE: &[&str] = &[
    "image_id",
    "file_name",
    "image_width",
    "image_height",
    "captions",
    "regions",
    "mentions",
    "entities",
    "relations",
    "caption",
    "caption_id",
    "text",
    "caption_index",
    "char_start",
    "char_end",
];

pub(crate) fn check_column_names(names: &ColumnNames) -> Result<(), String> {
    let known = || MAPPABLE.iter().copied().chain(REGION_NAMES.iter().map(|names| names.ours));
    match names.keys().find(|name| known().all(|known| known != *name)) {
        Some(name) => Err(format!(
            "[columns] maps `{name}`, which the scene table lacks; did you mean `{}`?",
            nearest(name, known()).unwrap_or_default()
        )),
        None => Ok(()),
    }
}

/// The same for `Image ID`, `imageId` and `image_id`.
pub(crate) fn squeezed(name: &str) -> CompactString {
    name.chars().filter(|letter| letter.is_alphanumeric()).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// A field of a caption, a region or a mention.
pub(super) struct FieldNames<F> {
    pub field: F,
    pub ours: &'static str,
    /// Other names whose meaning is certain, squeezed, with the best first.
    pub others: &'static [&'static str],
}

/// How good a name a key is for its field. Where several keys name one field, the least wins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Mapped,
    Ours,
    Other(u8),
}

/// Which of these fields a key names.
pub(super) fn field_of<'a, F>(
    fields: &'a [FieldNames<F>],
    key: &str,
    options: &Options,
) -> Option<(&'a FieldNames<F>, Rank)> {
    let mapping = |names: &FieldNames<F>| options.columns.get(names.ours).map(String::as_str);
    if !options.columns.is_empty()
        && let Some(names) = fields.iter().find(|names| !key.is_empty() && mapping(names) == Some(key))
    {
        return Some((names, Rank::Mapped));
    }
    let found = match fields.iter().find(|names| names.ours == key) {
        Some(names) => (names, Rank::Ours),
        None if options.is_of_version_1() => return None,
        None => {
            let key = squeezed(key);
            let place = |names: &FieldNames<F>| names.others.iter().position(|other| *other == key);
            fields.iter().find_map(|names| Some((names, Rank::Other(place(names)? as u8))))?
        }
    };
    (mapping(found.0) != Some("")).then_some(found)
}
