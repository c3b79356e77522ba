//! Files in, rows out, and back. This is the only user of parquet.
//!
//! Each file is cut into *pieces* of a bounded size, and small pieces are packed together. That gives a list of
//! *units*: runs of rows that the input alone fixes. Each unit becomes one part of the output, which is what makes a
//! run splittable and resumable.

mod arrange;
mod arrow_input;
mod caption_rows;
mod category_file;
mod checks;
mod coco;
mod completion;
mod delimited;
mod description;
mod discover;
pub(crate) mod export;
pub(crate) mod factual;
mod flickr;
mod handover;
mod in_memory;
mod input;
mod join;
mod json_array;
mod json_lines;
mod json_object;
mod json_row;
mod opening;
mod parquet_bytes;
mod parquet_input;
mod parquet_types;
mod part;
mod passed;
mod picture;
mod picture_key;
mod refusals;
#[cfg(test)]
mod schemas;
mod search;
mod sidecars;
mod signature;
mod table;
#[cfg(test)]
mod tests;
mod text;

pub(crate) use crate::engine::rows::{Options, PassthroughColumns, TableVersion};
pub(crate) use arrow_input::GivenTable;
pub(crate) use category_file::read_categories;
pub(crate) use description::Description;
pub(crate) use input::Input;
pub(crate) use part::{Part, PassthroughValues, StoredRow};
pub(crate) use picture::{PictureFolder, without_picture_extension};
pub(crate) use picture_key::{ByPicture, picture_key};
pub(crate) use search::{Findings, OutputFolder, is_input_name, is_table_name};
pub(crate) use signature::Signature;
pub(crate) use table::{PartEncoder, PartRows, row_as_json};

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use bytes::Bytes;

use crate::engine::rows::{BoxTraits, CategoryNames, Shape};
use crate::error::Result;
use crate::scene::{Gold, ParsedRow};
use crate::storage::Location;

/// Where a row came from. Lines and rows count from 1, and bytes from 0.
#[derive(Debug, Clone)]
pub(crate) struct Place {
    pub source: Arc<str>,
    /// Counted from its unit's start, since the lines before that have not been read.
    pub line: Option<u64>,
    pub byte: Option<u64>,
    pub row: Option<u64>,
    /// The row as written, if it is a line.
    pub text: Bytes,
}

impl Place {
    pub fn of(source: &Arc<str>) -> Self {
        Self { source: source.clone(), line: None, byte: None, row: None, text: Bytes::new() }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match (self.line, self.row, self.byte) {
            (Some(line), _, _) => write!(out, "{}, line {line}", self.source),
            (_, Some(row), _) => write!(out, "{}, row {row}", self.source),
            (_, _, Some(byte)) => write!(out, "{}, byte {byte}", self.source),
            _ => self.source.fmt(out),
        }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Row {
    pub place: Place,
    /// What it says, or why not even its image is known.
    pub parsed: Result<ParsedRow, String>,
}

impl Row {
    /// Known even of most rows that cannot be used.
    pub fn image_id(&self) -> Option<&str> {
        self.parsed.as_ref().ok().map(ParsedRow::image_id)
    }

    /// Why it cannot be used.
    pub fn fault(&self) -> Option<&str> {
        match &self.parsed {
            Ok(ParsedRow::Faulty { reason, .. }) | Err(reason) => Some(reason),
            Ok(_) => None,
        }
    }

    /// `None` for a row that cannot be read, or has no labels.
    pub fn into_gold(self) -> Option<Gold> {
        self.parsed.and_then(ParsedRow::into_gold).ok()
    }
}

#[derive(Default)]
pub(crate) struct Unit {
    pub rows: Vec<Row>,
    /// How many lines it has, blank ones included.
    pub lines: u64,
    pub passed: PassthroughColumns,
    pub box_traits: BoxTraits,
    /// How many boxes `--min-score` has left out of it.
    pub boxes_left_out: u64,
}

/// The half of reading that waits for a disk or a store.
pub(crate) type Fetch = Box<dyn FnOnce() -> Result<Loaded> + Send>;
/// The half that computes.
pub(crate) type Loaded = Box<dyn FnOnce() -> Result<Unit> + Send>;

/// How an input is cut into units.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Cutting {
    /// Each piece is a unit.
    #[default]
    Pieces,
    /// Small pieces are joined, as the parts of a run should be.
    Packed,
    /// As runs of format 1 were cut: by rows alone, and never joined.
    Version1,
}

#[derive(Clone, Default)]
pub(crate) struct Reading {
    pub cutting: Cutting,
    /// For the sizes that rows lack.
    pub pictures: Option<PictureFolder>,
    /// Whether an image that only a file of boxes has gets no row. In an update, that row would replace its captions.
    pub skips_uncaptioned: bool,
    /// Finds an output folder's parts. Without it, those that are there are taken on trust.
    pub output_folder: Option<fn(Location) -> Result<OutputFolder>>,
    /// They come before the files.
    pub tables: Vec<GivenTable>,
}

/// What a piece fills of a unit.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Size {
    pub rows: usize,
    /// In memory.
    pub bytes: u64,
}

impl Size {
    /// Stored runs depend on this, since it fixes their parts.
    pub const FULL: Self = Self { rows: 1024, bytes: 8 << 20 };
}

trait Source: Send + Sync {
    fn pieces(&self) -> usize;

    fn size(&self, piece: usize) -> Size;

    /// How many rows it has, or an estimate.
    fn rows(&self) -> u64;

    /// `None` if it is not a table as the user wrote it.
    fn shape(&self) -> Option<&Shape> {
        None
    }

    /// Its own list of categories.
    fn category_names(&self) -> Option<&CategoryNames> {
        None
    }

    fn passed_columns(&self) -> Vec<FieldRef> {
        Vec::new()
    }

    /// What a user should know of how it is read.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }

    /// What cannot be kept of the columns that pass through.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// A piece's ids, if they can be had without the rest of its rows.
    fn ids(&self, _piece: usize) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Equal for pieces that can only be read one after the other.
    fn stream(&self, piece: usize) -> usize {
        piece
    }

    /// Whether a piece's stream may take far more memory while it is open than the piece does.
    fn is_heavy(&self, _piece: usize) -> bool {
        false
    }

    /// `cursor` is what an earlier piece of the same stream left there, if any did.
    fn load(self: Arc<Self>, piece: usize, cursor: &mut handover::Cursor) -> Result<Loaded>;
}
