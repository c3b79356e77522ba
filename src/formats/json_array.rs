//! Rows as one JSON array, or as objects that span lines. The text is held whole, and parsed a piece at a time.

use std::ops::Range;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::handover::Cursor;
use super::in_memory::{PIECE_ROWS, piece_size};
use super::passed::Partition;
use super::text::whole_text_of;
use super::{Loaded, Options, Place, Row, Size, Source, Unit, json_row};
use crate::engine::rows::{RowReader, Shape};
use crate::error::{Error, InFile, Result};
use crate::storage::{File, Location};

const SAMPLE_ROWS: usize = 100;

pub(super) struct JsonArray {
    location: Location,
    text: String,
    /// Where each row is in the text.
    rows: Vec<Range<usize>>,
    reader: RowReader,
}

impl JsonArray {
    pub fn open(file: &File, partitions: &[Partition], options: Arc<Options>) -> Result<Self> {
        let text = std::io::read_to_string(whole_text_of(file).in_file(file)?).in_file(file)?;
        Self::of_text(&file.location, text, partitions, options)
    }

    pub fn of_text(file: &Location, text: String, partitions: &[Partition], options: Arc<Options>) -> Result<Self> {
        let json = text.trim_start_matches('\u{feff}');
        let objects: serde_json::Result<Vec<&RawValue>> = match json.trim_start().starts_with('[') {
            true => serde_json::from_str(json),
            false => serde_json::Deserializer::from_str(json).into_iter().collect(),
        };
        let objects = objects.map_err(|cause| {
            let kind = if cause.is_eof() { "truncated" } else { "not sound JSON" };
            Error::file(file, format!("{kind}: {}", json_row::explained(&cause)))
        })?;
        let sample = objects.iter().take(SAMPLE_ROWS).map(|object| object.get().as_bytes());
        let reader = json_row::reader(sample, partitions, options).in_file(file)?;
        let range = |object: &RawValue| {
            let start = object.get().as_ptr().addr() - text.as_ptr().addr();
            start..start + object.get().len()
        };
        let rows = objects.into_iter().map(range).collect();
        Ok(Self { location: file.clone(), text, rows, reader })
    }

    fn parse(&self, piece: usize) -> Unit {
        let source = Arc::from(self.location.to_string());
        let mut unit = Unit::default();
        for (index, range) in self.rows.iter().enumerate().skip(piece * PIECE_ROWS).take(PIECE_ROWS) {
            let row = index as u64 + 1;
            let place = || format!("{}#{row}", self.location.name());
            let parsed =
                json_row::parse(self.text[range.clone()].as_bytes(), &self.reader, &mut unit.box_traits, place);
            unit.rows.push(Row { place: Place { row: Some(row), ..Place::of(&source) }, parsed });
        }
        unit
    }
}

impl Source for JsonArray {
    fn pieces(&self) -> usize {
        self.rows.len().div_ceil(PIECE_ROWS)
    }

    fn size(&self, piece: usize) -> Size {
        piece_size(self.rows.len(), piece)
    }

    fn rows(&self) -> u64 {
        self.rows.len() as u64
    }

    fn shape(&self) -> Option<&Shape> {
        Some(&self.reader.shape)
    }

    fn load(self: Arc<Self>, piece: usize, _: &mut Cursor) -> Result<Loaded> {
        Ok(Box::new(move || Ok(self.parse(piece))))
    }
}
