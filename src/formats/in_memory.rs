//! Inputs that cannot be streamed, and so are held whole.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt64Array};
use arrow::compute::{concat, take};
use arrow::datatypes::FieldRef;
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::caption_rows::merge;
use super::handover::Cursor;
use super::text::whole_text_of;
use super::{Loaded, Options, Place, Row, Size, Source, Unit, json_row};
use crate::engine::rows::columns::Shape;
use crate::error::{Error, InFile, Result};
use crate::storage::File;

/// Stored runs depend on this, since it fixes their parts.
const PIECE_ROWS: usize = 512;

#[derive(Default)]
pub(super) struct InMemoryRows {
    pub rows: Vec<Row>,
    pub shape: Option<Shape>,
    pub passed: Vec<(FieldRef, ArrayRef)>,
}

impl InMemoryRows {
    /// Rows as one JSON array, or as objects that span lines.
    pub fn from_json(file: &File, options: &Options) -> Result<Self> {
        let text = std::io::read_to_string(whole_text_of(file).in_file(file)?).in_file(file)?;
        let text = text.trim_start_matches('\u{feff}');
        let objects: serde_json::Result<Vec<&RawValue>> = match text.trim_start().starts_with('[') {
            true => serde_json::from_str(text),
            false => serde_json::Deserializer::from_str(text).into_iter().collect(),
        };
        let objects = objects.map_err(|cause| {
            Error::file(
                file,
                format!(
                    "{}: {}",
                    if cause.is_eof() { "truncated" } else { "not sound JSON" },
                    json_row::explained(&cause)
                ),
            )
        })?;
        let shape =
            json_row::shape(objects.iter().take(100).map(|object| object.get().as_bytes()), options).in_file(file)?;
        let source = Arc::from(file.to_string());
        let rows = (1..).zip(objects).map(|(row, object)| Row {
            place: Place { row: Some(row), ..Place::of(&source) },
            parsed: json_row::parse(object.get().as_bytes(), shape, options, || {
                format!("{}#{row}", file.location.name())
            }),
        });
        Ok(Self { rows: rows.collect(), shape: Some(shape), passed: Vec::new() })
    }

    /// Groups rows of one caption each by image, as runs of format 1 do. Bad rows come last.
    pub fn grouped(units: impl Iterator<Item = Result<Unit>>, fields: &[FieldRef]) -> Result<Self> {
        let mut images = IndexMap::<String, (u64, Row)>::new();
        let mut faulty = Vec::new();
        let mut pieces = vec![Vec::new(); fields.len()];
        let mut index = 0;
        for unit in units {
            let unit = unit?;
            pieces.iter_mut().zip(unit.passed).for_each(|(pieces, (_, array))| pieces.push(array));
            for mut row in unit.rows {
                // A line's number counts from its unit's start, which is lost here.
                row.place.line = None;
                match row.image_id().filter(|_| row.fault().is_none()).map(str::to_owned) {
                    None => faulty.push((index, row)),
                    Some(id) => match images.get_mut(&id) {
                        Some((_, first)) => merge(first, row),
                        None => {
                            row.place.text = Default::default();
                            images.insert(id, (index, row));
                        }
                    },
                }
                index += 1;
            }
        }
        let (firsts, rows): (Vec<u64>, Vec<Row>) = images.into_values().chain(faulty).unzip();
        let firsts = UInt64Array::from(firsts);
        let column = |(field, pieces): (&FieldRef, Vec<ArrayRef>)| {
            let whole = concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?;
            take(&whole, &firsts, None).map(|array| (field.clone(), array))
        };
        let passed =
            fields.iter().zip(pieces).filter(|(_, pieces)| !pieces.is_empty()).map(column).collect::<Result<_, _>>();
        Ok(Self {
            rows,
            shape: None,
            passed: passed.map_err(|cause| Error::Failed(format!("cannot group the rows by image: {cause}")))?,
        })
    }
}

impl Source for InMemoryRows {
    fn pieces(&self) -> usize {
        self.rows.len().div_ceil(PIECE_ROWS).max(1)
    }

    fn size(&self, piece: usize) -> Size {
        let rows = PIECE_ROWS.min(self.rows.len() - piece * PIECE_ROWS);
        Size { rows, bytes: Size::FULL.bytes * rows as u64 / PIECE_ROWS as u64 }
    }

    fn rows(&self) -> u64 {
        self.rows.len() as u64
    }

    fn shape(&self) -> Option<Shape> {
        self.shape
    }

    fn passed_columns(&self) -> Vec<FieldRef> {
        self.passed.iter().map(|(field, _)| field.clone()).collect()
    }

    fn load(self: Arc<Self>, piece: usize, _: &mut Cursor) -> Result<Loaded> {
        let rows = piece * PIECE_ROWS..self.rows.len().min((piece + 1) * PIECE_ROWS);
        let passed = self
            .passed
            .iter()
            .map(|(field, array)| (field.name().clone(), array.slice(rows.start, rows.len())))
            .collect();
        Ok(Box::new(move || Ok(Unit { rows: self.rows[rows].to_vec(), lines: 0, passed })))
    }
}
