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
    pub batches: Vec<RecordBatch>,
    /// Whether it is only to be checked, and its batches have just the columns that are read.
    pub is_sample: bool,
}

pub(super) struct ArrowTable {
    table: GivenTable,
    rows: BatchReader,
}

impl ArrowTable {
    pub fn open(table: GivenTable, options: Arc<Options>) -> Result<Self> {
        let rows = BatchReader::of_schema(&table.schema, options).in_file(&table.name)?;
        Ok(Self { table, rows })
    }

    /// Rows count from 0 here, as they do in the program that holds the table.
    fn parse(&self, piece: usize) -> Result<Unit> {
        let GivenTable { name, batches, is_sample, .. } = &self.table;
        let batch = &batches[piece];
        let first_row: usize = batches[..piece].iter().map(RecordBatch::num_rows).sum();
        let mut unit = Unit::default();
        let scenes = self.rows.scenes(batch, &mut unit.box_traits, |index| (first_row + index).to_string());
        let source = Arc::from(name.as_str());
        let row = |(row, parsed)| Row { place: Place { row: Some(row), ..Place::of(&source) }, parsed };
        unit.rows = (first_row as u64..).zip(scenes.in_file(name)?).map(row).collect();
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
        let batch = &self.table.batches[piece];
        Size { rows: batch.num_rows(), bytes: batch.get_array_memory_size() as u64 }
    }

    fn rows(&self) -> u64 {
        self.table.batches.iter().map(|batch| batch.num_rows() as u64).sum()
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
