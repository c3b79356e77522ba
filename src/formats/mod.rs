//! Files in, rows out, and back. This is the only user of parquet.
//!
//! Every input is a list of *units*: runs of rows that the input alone fixes. Each unit becomes one
//! part of the output, which is what makes a run splittable and resumable.

mod coco;
mod discover;
pub(crate) mod export;
mod flickr;
mod in_memory;
mod input;
mod json_lines;
mod json_row;
mod parquet_input;
mod part;
mod passed;
mod picture;
#[cfg(test)]
mod schemas;
mod table;
#[cfg(test)]
mod tests;

pub(crate) use crate::engine::rows::{Options, PassthroughColumns};
pub(crate) use discover::is_table_name;
pub(crate) use input::{Input, Signature};
pub(crate) use part::{Part, PassthroughValues, StoredRow};
pub(crate) use picture::PictureFolder;
pub(crate) use table::{PartEncoder, PartRows, SCHEMA_VERSION, row_as_json};

use std::fmt;
use std::sync::Arc;

use arrow::datatypes::FieldRef;
use bytes::Bytes;

use crate::engine::rows::columns::Shape;
use crate::error::Result;
use crate::scene::{Gold, ParsedRow};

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
    /// What it says, or why it cannot be read.
    pub parsed: Result<ParsedRow, String>,
}

impl Row {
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
}

/// What remains of reading a unit, which workers can do side by side.
pub(crate) type Fetched<'a> = Box<dyn FnOnce() -> Result<Unit> + 'a>;

trait Source: Send + Sync {
    fn units(&self) -> usize;

    /// How many rows it has, or an estimate.
    fn rows(&self) -> u64;

    /// `None` if it is not a table as the user wrote it.
    fn shape(&self) -> Option<Shape> {
        None
    }

    fn passed_columns(&self) -> Vec<FieldRef> {
        Vec::new()
    }

    /// A unit's ids, if they can be had without the rest of its rows.
    fn ids(&self, _unit: usize) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// Cheapest when units are asked for in order.
    fn fetch(&self, unit: usize) -> Result<Fetched<'_>>;
}
