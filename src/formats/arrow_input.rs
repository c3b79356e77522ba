//! Tables that the caller holds in memory. A piece is one of its batches.

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::{FieldRef, SchemaRef};

use super::handover::Cursor;
use super::{Loaded, Options, Place, Row, Size, Source, Unit};
use crate::engine::rows::{BatchReader, CategoryNames, Shape};
use crate::error::{InFile, Result};

#[derive(Clone)]
pub(crate) struct GivenTable {
    /// For messages.
    pub name: String,
    pub schema: SchemaRef,
    /// Each with its rows' numbers, as the caller counts them.
    pub batches: Vec<(RecordBatch, Vec<u64>)>,
    /// Whether it is the whole input, so that a row's number can be its id and match no other.
    pub is_alone: bool,
    /// Whether it is only to be checked, and its batches have just the columns that are read.
    pub is_sample: bool,
}

pub(super) struct ArrowTable {
    table: GivenTable,
    rows: BatchReader,
}

impl ArrowTable {
    pub fn open(table: GivenTable, options: Arc<Options>) -> Result<Self> {
        let mut rows = BatchReader::of_schema(&table.schema, options).in_file(&table.name)?;
        if table.is_alone {
            rows.allow_lone_captions();
        }
        Ok(Self { table, rows })
    }

    fn parse(&self, piece: usize) -> Result<Unit> {
        let GivenTable { name, batches, is_alone, is_sample, .. } = &self.table;
        let (batch, numbers) = &batches[piece];
        let prefix = if *is_alone { String::new() } else { format!("{name}#") };
        let mut unit = Unit::default();
        let scenes = self.rows.scenes(batch, &mut unit.box_traits, |index| format!("{prefix}{}", numbers[index]));
        let source = Arc::from(name.as_str());
        let row = |(&row, parsed)| Row { place: Place { row: Some(row), ..Place::of(&source) }, parsed };
        unit.rows = numbers.iter().zip(scenes.in_file(name)?).map(row).collect();
        if !is_sample {
            unit.passed = self.rows.passed_columns(batch);
        }
        Ok(unit)
    }
}

impl Source for ArrowTable {
    fn pieces(&self) -> usize {
        self.table.batches.len()
    }

    fn size(&self, piece: usize) -> Size {
        let (batch, _) = &self.table.batches[piece];
        Size { rows: batch.num_rows(), bytes: batch.get_array_memory_size() as u64 }
    }

    fn rows(&self) -> u64 {
        self.table.batches.iter().map(|(batch, _)| batch.num_rows() as u64).sum()
    }

    fn shape(&self) -> Option<&Shape> {
        Some(&self.rows.rows.shape)
    }

    fn category_names(&self) -> Option<&CategoryNames> {
        self.rows.rows.categories.as_ref()
    }

    fn passed_columns(&self) -> Vec<FieldRef> {
        if self.table.is_sample { Vec::new() } else { self.rows.passed_fields() }
    }

    fn load(self: Arc<Self>, piece: usize, _: &mut Cursor) -> Result<Loaded> {
        Ok(Box::new(move || self.parse(piece)))
    }
}
