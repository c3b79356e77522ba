//! What to say of a table that lacks captions, ids or boxes, and which of its columns may hold them.

use super::Options;
use super::columns::squeezed;
use super::kind::Kind;
use super::region_field::RegionField;
use super::shape::{Column, Shape, Slot};

/// Parts of names, squeezed.
const OF_BOXES: &[&str] =
    &["box", "object", "detect", "region", "annotation", "instance", "rect", "coord", "xmin", "roi", "shapes"];
/// TensorFlow's and Gemini's, squeezed.
const WITH_Y_FIRST: &[&str] = &["detectionboxes", "box2d"];

impl Shape {
    /// A layout that is known, and has no captions as we mean them.
    fn unread_layout(&self) -> Option<&'static str> {
        let layout = |column: &Column| {
            let has_key = |wanted: &str| column.kind.keys().iter().any(|key| key == wanted);
            match &*column.name {
                "conversations" | "conversation" | "messages" => Some("a table of chat transcripts"),
                "regions" if has_key("phrase") => Some("Visual Genome's region descriptions"),
                "objects" | "attributes" | "relationships" if has_key("synsets") || has_key("names") => {
                    Some("Visual Genome's scene graphs")
                }
                _ => None,
            }
        };
        self.columns.values().find_map(layout).filter(|_| !self.has_captions)
    }

    pub(super) fn check(&self, options: &Options) -> Result<(), String> {
        let has =
            |slot| self.column_for(slot).is_some() || self.constants.iter().any(|(own, _)| own.slot == Some(slot));
        let names_images = self.has_ids || has(Slot::FileName);
        if let Some(layout) = self.unread_layout() {
            return Err(format!("it is {layout}, which is not read; docs/inputs.md has a recipe"));
        }
        if !self.has_captions && !(options.joins() && (self.has_boxes || names_images && has(Slot::ImageWidth))) {
            return Err(self.lack_of_captions());
        }
        match (names_images, self.has_captions) {
            (false, true) if self.row_per_caption => Err(self.lack_of_ids("a row per caption", "group")),
            (false, false) => Err(self.lack_of_ids("boxes", "join")),
            _ => Ok(()),
        }
    }

    fn listed_columns(&self) -> String {
        self.columns.keys().take(12).map(String::as_str).collect::<Vec<_>>().join(", ")
    }

    fn lack_of_ids(&self, rows: &str, purpose: &str) -> String {
        format!(
            "it has {rows}, but no `image_id` or `file_name` to {purpose} them by, only [{}]; --column image_id=NAME names one",
            self.listed_columns()
        )
    }

    /// The fault of a table that should have had captions.
    pub fn lack_of_captions(&self) -> String {
        let is_text =
            |kind: &Kind| matches!(kind, Kind::Text) || matches!(kind, Kind::List(item) if **item == Kind::Text);
        let texts: Vec<_> = self.unread().filter(|column| is_text(&column.kind)).collect();
        let example = if let [only] = texts[..] { &only.name } else { "NAME" };
        let boxes = self.unread_boxes([]).filter(|_| !self.has_boxes).map(|advice| format!(". Or, {advice}"));
        format!(
            "not a scene table: it has no `captions` column, only [{}]; --column captions={example} names one{}",
            self.listed_columns(),
            boxes.unwrap_or_default()
        )
    }

    /// How to read a column that seems to hold boxes. `later` are the keys that only later JSON rows have.
    pub fn unread_boxes(&self, later: impl IntoIterator<Item = String>) -> Option<String> {
        let by_keys = self.unread().find(|column| RegionField::are_among(column.kind.keys(), &Options::default()));
        let names = self.unread().map(|column| column.name.clone()).chain(later);
        let column = by_keys.map(|column| column.name.clone()).or_else(|| seeming(names, OF_BOXES))?;
        Some(match WITH_Y_FIRST.contains(&squeezed(&column).as_str()) {
            true => format!(
                "`{column}` seems to hold boxes with y before x, which is not read; save them as xmin, ymin, xmax and ymax"
            ),
            false => format!(
                "`{column}` seems to hold boxes; --column regions={column} reads a list of them, and --column bbox={column} four numbers"
            ),
        })
    }
}

/// The name that has the earliest of these parts.
pub(crate) fn seeming(names: impl IntoIterator<Item = String>, parts: &[&str]) -> Option<String> {
    let place = |name: &str| parts.iter().position(|part| squeezed(name).contains(part));
    names
        .into_iter()
        .filter_map(|name| Some((place(&name)?, name)))
        .min_by_key(|(place, _)| *place)
        .map(|(_, name)| name)
}
