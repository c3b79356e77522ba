//! Which of a table's columns are the scene's, and what the user calls them.

use std::collections::BTreeMap;

use super::record::{Identity, Record};
use super::scalar::Scalar;
use crate::engine::pipeline::nearest;

/// The names read at each level: the row, and the items of each of its lists.
const ROW: &[&str] = &[
    "image_id",
    "file_name",
    "image_width",
    "image_height",
    "captions",
    "regions",
    "mentions",
    "entities",
    "relations",
];
const CAPTION: &[&str] = &["caption_id", "text"];
const REGION: &[&str] = &["region_id", "x", "y", "width", "height", "bbox", "category", "crowd", "features"];
const MENTION: &[&str] = &["caption_index", "char_start", "char_end"];

/// The columns that are read only as labels.
pub(crate) const OWN: &[&str] = &["entities", "relations", "solved", "reviewed", "given_mentions"];

/// The columns of a row that holds one caption.
const LOOSE_CAPTION: &[&str] = &["caption", "text", "caption_id"];

/// A pipeline's `[columns]`: from the scene table's name to the input's.
pub(crate) type ColumnNames = BTreeMap<String, String>;

pub(crate) fn check_column_names(names: &ColumnNames) -> Result<(), String> {
    let known = [ROW, CAPTION, REGION, MENTION, LOOSE_CAPTION].concat();
    match names.keys().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(format!(
            "[columns] maps `{name}`, which the scene table lacks; did you mean `{}`?",
            nearest(name, known).unwrap_or_default()
        )),
        None => Ok(()),
    }
}

/// The scene table's name for one of the input's fields, in the list `parent` or else in the row.
///
/// A field whose name is mapped to another one gets the suffix `_input`.
pub(crate) fn rename(names: &ColumnNames, parent: Option<&str>, theirs: &str, siblings: &[&str]) -> String {
    let mapped = |ours: &&str| names.get(*ours).map(String::as_str).filter(|theirs| siblings.contains(theirs));
    let has_list = siblings.contains(&"captions") || mapped(&"captions").is_some();
    let level = match parent {
        None if has_list => ROW.to_vec(),
        None => [ROW, LOOSE_CAPTION].concat(),
        Some("captions" | "caption") => CAPTION.to_vec(),
        Some("regions") => REGION.to_vec(),
        Some("mentions") => MENTION.to_vec(),
        Some(_) => Vec::new(),
    };
    match level.iter().find(|ours| mapped(ours) == Some(theirs)) {
        Some(ours) => (*ours).to_owned(),
        None if level.contains(&theirs) && mapped(&theirs).is_some() => format!("{theirs}_input"),
        None => theirs.to_owned(),
    }
}

/// How a table is laid out, as its columns or first rows show.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct Shape {
    /// The column that holds the captions.
    pub captions: &'static str,
    pub row_per_caption: bool,
    pub has_ids: bool,
    pub deletes: bool,
}

impl Shape {
    /// `is_list` tells whether the named column holds lists.
    pub fn of(columns: &[&str], is_list: impl Fn(&str) -> bool, deletes: bool) -> Result<Self, String> {
        let only_deletes = deletes && columns.contains(&"deleted");
        let Some(captions) = ["captions", "caption", "text"].into_iter().find(|name| columns.contains(name)) else {
            if only_deletes {
                return Ok(Self { captions: "captions", row_per_caption: false, has_ids: true, deletes });
            }
            let shown: Vec<_> = columns.iter().take(12).copied().collect();
            return Err(format!(
                "not a scene table: it has no `captions` column, only [{}]; a pipeline's [columns] can map other names",
                shown.join(", ")
            ));
        };
        let shape =
            Self { captions, row_per_caption: !is_list(captions), has_ids: columns.contains(&"image_id"), deletes };
        if shape.row_per_caption && !shape.has_ids && !columns.contains(&"file_name") {
            return Err("it has a row per caption, but no `image_id` or `file_name` to group them by".into());
        }
        Ok(shape)
    }

    /// Whether a column is read into the scene, and so does not pass through.
    pub fn reads(&self, column: &str) -> bool {
        let loose = column == self.captions || column == "caption_id" && self.row_per_caption;
        loose
            || ROW.contains(&column)
            || OWN.contains(&column)
            || column == "extra"
            || self.deletes && column == "deleted"
    }

    /// The image that a row names, where the rest of it cannot be used.
    pub fn image_of(&self, Identity { image_id, file_name }: Identity) -> Option<String> {
        let id = if !self.has_ids && image_id == Scalar::Null { file_name } else { image_id };
        id.name("image_id").ok()?.filter(|id| !id.is_empty())
    }

    /// Names a row of a table without ids by its picture, or else by its place.
    pub fn supply_id(&self, record: &mut Record, place: impl FnOnce() -> String) {
        if !self.deletes {
            record.deleted = Scalar::Null;
        }
        // A change's place in its file says nothing of which image it is.
        if !self.has_ids && record.image_id == Scalar::Null && !(self.deletes && record.file_name == Scalar::Null) {
            record.image_id =
                if record.file_name == Scalar::Null { Scalar::Text(place()) } else { record.file_name.clone() };
        }
    }
}
