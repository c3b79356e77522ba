//! Which of a table's columns are the scene's, and which pass through. [`super::recognise`] works that out.

use std::borrow::Cow;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::Options;
use super::columns::Rank;
use super::kind::Kind;
use super::region_field::RegionField;

/// What a column is read as.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Slot {
    ImageId,
    FileName,
    ImageWidth,
    ImageHeight,
    /// An object with a width and a height.
    ImageSize,
    Captions,
    CaptionId,
    Regions,
    /// The row is a box, or has a list for each field of its boxes.
    OfBox(RegionField, Rank),
    Mentions,
    Entities,
    Relations,
    Facts,
    Solved,
    Reviewed,
    GivenMentions,
    Extra,
    Deleted,
}

/// A column of this name is ours only if it looks so, since tables of version 1 let one pass through.
pub(crate) const FACTS: &str = "facts";

/// The other columns of the output, none of which can also pass through.
pub(super) const OWN_COLUMNS: [(&str, Slot); 13] = [
    ("image_id", Slot::ImageId),
    ("file_name", Slot::FileName),
    ("image_width", Slot::ImageWidth),
    ("image_height", Slot::ImageHeight),
    ("captions", Slot::Captions),
    ("regions", Slot::Regions),
    ("mentions", Slot::Mentions),
    ("entities", Slot::Entities),
    ("relations", Slot::Relations),
    ("solved", Slot::Solved),
    ("reviewed", Slot::Reviewed),
    ("given_mentions", Slot::GivenMentions),
    ("extra", Slot::Extra),
];

impl Slot {
    pub fn name(self) -> &'static str {
        match self {
            Self::ImageSize => "the image's size",
            Self::CaptionId => "caption_id",
            Self::OfBox(field, _) => field.name(),
            Self::Deleted => "deleted",
            Self::Facts => FACTS,
            _ => OWN_COLUMNS.iter().find(|(_, slot)| *slot == self).map_or("", |(name, _)| name),
        }
    }

    pub fn is_label(self) -> bool {
        matches!(
            self,
            Self::Entities | Self::Relations | Self::Facts | Self::Solved | Self::Reviewed | Self::GivenMentions
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Passing {
    No,
    AsItIs,
    /// With the suffix `_input`, since its name is taken.
    Renamed,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Column {
    pub name: String,
    pub kind: Kind,
    pub slot: Option<Slot>,
    pub passing: Passing,
    /// Whether it is read under a name that is neither ours nor mapped.
    pub is_recognised: bool,
}

impl Passing {
    /// What a column is called in the output, if it is there.
    pub fn name(self, own: &str) -> Option<Cow<'_, str>> {
        match self {
            Self::No => None,
            Self::AsItIs => Some(own.into()),
            Self::Renamed => Some(format!("{own}_input").into()),
        }
    }
}

/// How a table is laid out, as its columns or first rows show.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Shape {
    pub columns: IndexMap<String, Column, FxBuildHasher>,
    /// What folders such as `image_width=640/` say of every row.
    pub constants: Vec<(Column, String)>,
    pub has_ids: bool,
    /// A file of deletions counts as having captions: its rows stand alone, as theirs do.
    pub has_captions: bool,
    pub has_boxes: bool,
    pub row_per_caption: bool,
    /// Whether a row of one caption that names no picture is an image of its own.
    pub has_lone_captions: bool,
    pub guesses_file_name: bool,
    /// Whether entiflow wrote it, so that its boxes are in its own form and units.
    pub is_output: bool,
}

impl Shape {
    /// What becomes of a column. A JSON row may have keys that the first rows lack, and only our own names and mapped
    /// ones are read among those.
    pub fn use_of(&self, name: &str, options: &Options) -> (Option<Slot>, Passing) {
        if let Some(column) = self.columns.get(name) {
            return (column.slot, column.passing);
        }
        let is_mapped = |(ours, _): &&(&str, Slot)| options.columns.get(*ours).is_some_and(|theirs| theirs == name);
        let own = OWN_COLUMNS.iter().find(is_mapped).or_else(|| OWN_COLUMNS.iter().find(|(ours, _)| *ours == name));
        match own {
            Some(&(_, slot)) => (Some(slot), Passing::No),
            None if name == FACTS && options.labels && !options.is_of_version_1() => (Some(Slot::Facts), Passing::No),
            None if name == "deleted" && options.changes => (Some(Slot::Deleted), Passing::No),
            None if name == "caption_id" && self.row_per_caption => (Some(Slot::CaptionId), Passing::No),
            None => (None, Passing::AsItIs),
        }
    }

    /// Whether a folder of this name says something of the scene, and so is no column of its own.
    pub fn reads(&self, name: &str) -> bool {
        self.constants.iter().any(|(column, _)| column.name == name)
            || self.use_of(name, &Options::default()).0.is_some()
    }

    /// Whether its list of boxes passes through as well, with the fields that are not read.
    pub fn passes_regions(&self) -> bool {
        self.column_for(Slot::Regions).is_some_and(|column| column.passing != Passing::No)
    }

    pub fn column_for(&self, slot: Slot) -> Option<&Column> {
        self.columns.values().find(|column| column.slot == Some(slot))
    }

    /// Those that are not read.
    pub fn unread(&self) -> impl Iterator<Item = &Column> {
        self.columns.values().filter(|column| column.slot.is_none())
    }
}
