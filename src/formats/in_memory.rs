//! Inputs that cannot be streamed, and so are held whole.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt64Array};
use arrow::compute::{concat, take};
use arrow::datatypes::FieldRef;
use indexmap::IndexMap;

use super::caption_rows::merge;
use super::handover::Cursor;
use super::{Loaded, Row, Size, Source, Unit};
use crate::error::{Error, Result};

/// Stored runs depend on this, since it fixes their parts.
pub(super) const PIECE_ROWS: usize = 512;

/// Of one piece of so many rows.
pub(super) fn piece_size(rows: usize, piece: usize) -> Size {
    let rows = PIECE_ROWS.min(rows - piece * PIECE_ROWS);
    Size { rows, bytes: Size::FULL.bytes * rows as u64 / PIECE_ROWS as u64 }
}

#[derive(Default)]
pub(super) struct InMemoryRows {
    pub rows: Vec<Row>,
    pub passed: Vec<(FieldRef, ArrayRef)>,
}

impl InMemoryRows {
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
            passed: passed.map_err(|cause| Error::Failed(format!("cannot group the rows by image: {cause}")))?,
        })
    }
}

impl Source for InMemoryRows {
    fn pieces(&self) -> usize {
        self.rows.len().div_ceil(PIECE_ROWS).max(1)
    }

    fn size(&self, piece: usize) -> Size {
        piece_size(self.rows.len(), piece)
    }

    fn rows(&self) -> u64 {
        self.rows.len() as u64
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
        Ok(Box::new(move || Ok(Unit { rows: self.rows[rows].to_vec(), passed, ..Unit::default() })))
    }
}
