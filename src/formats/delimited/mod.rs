//! CSV and TSV as spreadsheets save them, and Flickr's token files.
//!
//! A quoted cell may span lines, so the text is held whole. One pass finds where each piece starts.

mod cells;
pub(super) mod dialect;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringBuilder};
use arrow::datatypes::{DataType, Field, FieldRef};
use bytes::Bytes;
use csv::StringRecord;
use serde::de::DeserializeSeed;
use serde::de::value::StrDeserializer;

use super::handover::Cursor;
use super::in_memory::{PIECE_ROWS, piece_size};
use super::passed::{Partition, constants};
use super::text::decoded;
use super::{Loaded, Options, Place, Row, Size, Source, Unit};
use crate::engine::rows::{BoxTraits, Column, Kind, Passing, Record, RowReader, Shape, Slot, cell};
use crate::error::{Error, InFile, Result};
use crate::scene::ParsedRow;
use crate::storage::File;
use crate::wording::counted;
use cells::DecimalMark;
use dialect::{Dialect, Header};

pub(super) struct DelimitedTable {
    file: File,
    text: String,
    dialect: Dialect,
    reader: RowReader,
    has_decimal_comma: bool,
    /// Where each piece starts, and on which line.
    pieces: Vec<(usize, u64)>,
    rows: usize,
}

/// A record that is not blank, the header again, or Markdown's fence.
struct Line<'a> {
    record: &'a StringRecord,
    bytes: Range<usize>,
    number: u64,
}

impl DelimitedTable {
    /// The inner error says that it is no table of captions or boxes, and the outer that it is a faulty one.
    pub fn open(file: &File, partitions: &[Partition], options: Arc<Options>) -> Result<Result<Self>> {
        let text = decoded(file)?;
        let (dialect, mut shape) = match Dialect::find(&text, &constants(partitions), &options) {
            Ok(found) => found,
            Err(fault) => return Ok(Err(Error::file(file, fault))),
        };
        let names = dialect.names();
        if let Some((_, twice)) =
            names.iter().enumerate().find(|&(at, name)| shape.columns.get_index_of(name) != Some(at))
        {
            return Err(Error::file(file, format!("it has two columns named `{twice}`")));
        }
        // A cell that is read is read whole.
        shape
            .columns
            .values_mut()
            .filter(|column| column.slot.is_some())
            .for_each(|column| column.passing = Passing::No);
        let reader = RowReader { options, shape, categories: None };
        let file = file.clone();
        let mut table = Self { file, text, dialect, reader, has_decimal_comma: false, pieces: Vec::new(), rows: 0 };
        let mut surveyed = table.survey();
        if surveyed.is_err() && table.dialect.may_be_unquoted() {
            table.dialect.is_quoted = false;
            surveyed = table.survey();
        }
        surveyed.in_file(&table.file)?;
        Ok(Ok(table))
    }

    pub fn format(&self) -> &'static str {
        match (&self.dialect.header, self.dialect.delimiter) {
            (Header::Tokens, _) => "Flickr's tokens",
            (_, b'\t') => "TSV",
            _ => "CSV",
        }
    }

    fn columns(&self) -> impl Iterator<Item = &Column> {
        self.reader.shape.columns.values()
    }

    /// Visits the lines from this place on, until it is told to stop.
    fn for_each_line(
        &self,
        (start, mut number): (usize, u64),
        mut visit: impl FnMut(Line) -> Result<bool, String>,
    ) -> Result<(), String> {
        let names = self.dialect.names();
        let mut records = self.dialect.records(&self.text.as_bytes()[start..]);
        let mut record = StringRecord::new();
        let mut counted_to = start;
        let mut reach = start;
        while records.read_record(&mut record).map_err(|cause| cause.to_string())? {
            let end = start + records.position().byte() as usize;
            let first = end - self.text[reach..end].trim_start_matches(['\r', '\n']).len();
            number += line_breaks(&self.text[counted_to..first]);
            counted_to = first;
            reach = end;
            let is_blank = record.iter().all(|cell| cell.trim().is_empty());
            let is_header = record.iter().map(|cell| cell.trim_matches([' ', '\u{feff}'])).eq(&names);
            let is_fence = record.len() == 1 && record[0].trim() == "```";
            if !is_blank && !is_header && !is_fence && !visit(Line { record: &record, bytes: first..end, number })? {
                break;
            }
        }
        Ok(())
    }

    fn survey(&mut self) -> Result<(), String> {
        let mut pieces = Vec::new();
        let mut rows = 0;
        let mut mark = DecimalMark::default();
        let mut is_filled = vec![false; self.reader.shape.columns.len()];
        let start = (self.dialect.start, 1 + line_breaks_before(&self.text, self.dialect.start));
        self.for_each_line(start, |Line { record, bytes, number }| {
            if !self.dialect.is_well_quoted(&self.text[bytes.clone()], record) {
                return Err(format!(
                    "row {number}: a cell starts with a quotation mark and does not end with one; \
                     put the whole cell in quotation marks, and double those inside it"
                ));
            }
            pieces.extend((rows % PIECE_ROWS == 0).then_some((bytes.start, number)));
            rows += 1;
            for ((column, cell), is_filled) in self.columns().zip(record).zip(&mut is_filled) {
                *is_filled |= !cell.trim().is_empty();
                if let Some(slot) = column.slot.filter(|&slot| cells::holds_numbers(slot)) {
                    mark.note(number, slot, cell);
                }
            }
            Ok(true)
        })?;
        self.has_decimal_comma = mark.settle()?;
        self.pieces = pieces;
        self.rows = rows;
        // A spreadsheet saves the empty columns that were ever formatted.
        for (at, (column, is_filled)) in self.reader.shape.columns.values_mut().zip(is_filled).enumerate() {
            if !is_filled && column.name == format!("column_{}", at + 1) {
                column.passing = Passing::No;
            }
        }
        Ok(())
    }

    /// A cell for each column, and then any that the header has no name for.
    fn cells<'a>(&self, record: &'a StringRecord) -> Vec<Cow<'a, str>> {
        if self.dialect.header == Header::Tokens {
            let token = record[0].trim();
            let (name, id) = token.rsplit_once('#').map_or((token, ""), |(name, _)| (name, token));
            let words: Vec<&str> = record.iter().skip(1).collect();
            return vec![name.into(), id.into(), words.join(&char::from(self.dialect.delimiter).to_string()).into()];
        }
        let unpadded = |cell: &'a str| if self.dialect.is_padded { cell.trim() } else { cell };
        record.iter().map(unpadded).map(Cow::from).collect()
    }

    fn fill(&self, record: &mut Record, cells: &[Cow<str>]) -> Result<(), String> {
        for (column, cell) in self.columns().zip(cells) {
            let Some(slot) = column.slot.filter(|&slot| record.wants(slot)) else { continue };
            let Some(cell) = cells::cleaned(slot, cell, self.has_decimal_comma)? else { continue };
            let seed = record.seed(column.slot, &column.name);
            let read = match column.kind {
                Kind::List(_) | Kind::Object(_) => seed.deserialize(cell::parse(&cell, &column.name)?),
                _ => seed.deserialize(StrDeserializer::new(&cell)),
            };
            read.map_err(|cause| cause.to_string())?;
        }
        Ok(())
    }

    fn row(&self, cells: &[Cow<str>], number: u64, traits: &mut BoxTraits) -> Result<ParsedRow, String> {
        let place = || format!("{}#{number}", self.file.location.name());
        let parsed = self.reader.read(traits, place, |record| self.fill(record, cells))?;
        match self.fault_of_width(cells) {
            Some(fault) => ParsedRow::faulty(Some(parsed.image_id().to_owned()), fault),
            None => Ok(parsed),
        }
    }

    /// Some programs leave out a row's last empty cells, so a row is too short only if it stops before any caption.
    fn fault_of_width(&self, cells: &[Cow<str>]) -> Option<String> {
        let columns = self.reader.shape.columns.len();
        let filled = cells.iter().rposition(|cell| !cell.trim().is_empty())? + 1;
        let first_caption = self.columns().position(|column| column.slot == Some(Slot::Captions));
        let (count, mark) = match cells.len() {
            _ if filled > columns => (filled, "delimiter"),
            count if count == 1 || first_caption.is_some_and(|at| count <= at) => (count, "line break"),
            _ => return None,
        };
        let cells = counted(count as u64, "cell", "cells");
        Some(format!("it has {cells}, and the header {columns}; a caption with a {mark} in it needs quotation marks"))
    }

    fn parse(&self, piece: usize) -> Result<Unit, String> {
        let source = Arc::from(self.file.to_string());
        let mut unit = Unit::default();
        let passing =
            self.columns().enumerate().filter_map(|(at, column)| Some((at, column.passing.name(&column.name)?)));
        let mut passed: Vec<_> = passing.map(|(at, name)| (at, name, StringBuilder::new())).collect();
        self.for_each_line(self.pieces[piece], |Line { record, bytes, number }| {
            let cells = self.cells(record);
            for (at, _, values) in &mut passed {
                values.append_option(cells.get(*at).filter(|cell| !cell.is_empty()));
            }
            let text = Bytes::copy_from_slice(self.text[bytes].as_bytes());
            let place = Place { row: Some(number), text, ..Place::of(&source) };
            let parsed = self.row(&cells, number, &mut unit.box_traits);
            unit.rows.push(Row { place, parsed });
            Ok(unit.rows.len() < PIECE_ROWS)
        })?;
        let column = |(_, name, mut values): (usize, Cow<str>, StringBuilder)| {
            (name.into_owned(), Arc::new(values.finish()) as ArrayRef)
        };
        Ok(Unit { passed: passed.into_iter().map(column).collect(), ..unit })
    }
}

fn line_breaks(text: &str) -> u64 {
    (text.bytes().filter(|byte| matches!(byte, b'\r' | b'\n')).count() - text.matches("\r\n").count()) as u64
}

/// A record ends at its carriage return, and the line feed after that is counted with the next.
fn line_breaks_before(text: &str, end: usize) -> u64 {
    line_breaks(&text[..end]) - u64::from(text[..end].ends_with('\r') && text[end..].starts_with('\n'))
}

impl Source for DelimitedTable {
    fn pieces(&self) -> usize {
        self.pieces.len()
    }

    fn size(&self, piece: usize) -> Size {
        piece_size(self.rows, piece)
    }

    fn rows(&self) -> u64 {
        self.rows as u64
    }

    fn shape(&self) -> Option<&Shape> {
        Some(&self.reader.shape)
    }

    fn passed_columns(&self) -> Vec<FieldRef> {
        let names = self.columns().filter_map(|column| column.passing.name(&column.name));
        names.map(|name| Arc::new(Field::new(name, DataType::Utf8, true))).collect()
    }

    fn notes(&self) -> Vec<String> {
        match self.dialect.header {
            Header::Named { titles: titles @ 1.., .. } => {
                vec![format!("passed over {} above the header", counted(titles as u64, "line", "lines"))]
            }
            _ => Vec::new(),
        }
    }

    fn load(self: Arc<Self>, piece: usize, _: &mut Cursor) -> Result<Loaded> {
        Ok(Box::new(move || self.parse(piece).in_file(&self.file)))
    }
}

/// Users' text as a cell that no spreadsheet takes for a formula.
pub(super) fn as_cell(text: &str) -> std::borrow::Cow<'_, str> {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']) && text.parse::<f64>().is_err();
    if is_formula { format!("'{text}").into() } else { text.into() }
}
