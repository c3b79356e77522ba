//! What has been understood of a file, in words.

use crate::engine::rows::{Column, Passing, Shape, Slot};

/// Of one file, or of several that are alike.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Description {
    /// The first one's.
    pub name: String,
    pub files: usize,
    pub layout: String,
    pub used: String,
    pub passed: String,
    pub dropped: String,
}

impl Description {
    pub(super) fn of_document(name: &str, layout: &str, used: &str) -> Self {
        Self {
            name: name.into(),
            files: 1,
            layout: layout.into(),
            used: used.into(),
            passed: String::new(),
            dropped: "all else".into(),
        }
    }

    /// A table that `is_held` passes no column through.
    pub(super) fn of_table(name: &str, files: usize, format: &str, shape: &Shape, is_held: bool) -> Self {
        let has_own_box = shape.columns.values().any(|column| matches!(column.slot, Some(Slot::OfBox(..))));
        let rows = match (shape.has_captions, shape.has_boxes) {
            (true, true) if shape.row_per_caption => "a row per caption, with boxes",
            (true, false) if shape.row_per_caption => "a row per caption",
            (true, true) => "a row per image, with captions and boxes",
            (true, false) => "a row per image, with captions",
            (false, true) if has_own_box => "rows of boxes",
            (false, true) => "a row per image, with boxes",
            (false, false) => "a row per image, with its size",
        };
        let all = || shape.columns.values().chain(shape.constants.iter().map(|(column, _)| column));
        let is_used = |column: &&Column| column.slot.is_some_and(|slot| !slot.is_label());
        let is_passed = |column: &&Column| !is_held && column.passing != Passing::No;
        let is_dropped = |column: &&Column| !is_used(column) && !is_passed(column);
        let names =
            |columns: &mut dyn Iterator<Item = &Column>| listed(columns.map(|column| format!("`{}`", column.name)));
        Self {
            name: name.into(),
            files,
            layout: format!("{format}, {rows}"),
            used: listed(all().filter(is_used).map(as_read)),
            passed: names(&mut shape.columns.values().filter(is_passed)),
            dropped: names(&mut shape.columns.values().filter(is_dropped)),
        }
    }
}

/// As in "`objects` as regions".
pub(super) fn as_read(column: &Column) -> String {
    match column.slot.map(Slot::name) {
        Some(ours) if ours != column.name => format!("`{}` as {ours}", column.name),
        _ => format!("`{}`", column.name),
    }
}

/// With commas, and only the first of very many.
pub(super) fn listed(items: impl IntoIterator<Item = String>) -> String {
    const MOST: usize = 24;
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(MOST).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
