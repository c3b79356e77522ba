//! Files and tables in memory, opened as the command opens its input.

use arrow::array::{Array, AsArray, RecordBatch};
use arrow::datatypes::SchemaRef;

use super::Settings;
use super::provenance::Provenance;
use crate::engine::Pipeline;
use crate::error::Result;
use crate::formats::{GivenTable, Input, Options, Reading};
use crate::storage::Location;
use crate::table::{manifest_near, open_input};

/// Whatever the caller named.
pub struct Sources {
    /// Files, folders and globs.
    pub names: Vec<String>,
    /// Those that it holds in memory.
    pub tables: Vec<HeldTable>,
}

/// A schema and its batches, each with its rows' numbers.
pub type HeldTable = (SchemaRef, Vec<(RecordBatch, Vec<u64>)>);

impl Sources {
    /// For messages.
    pub(super) fn name(&self) -> String {
        self.names.first().cloned().unwrap_or_else(|| self.name_of_table(0))
    }

    fn name_of_table(&self, index: usize) -> String {
        if self.tables.len() == 1 { "the table".into() } else { format!("table {}", index + 1) }
    }

    fn is_one(&self) -> bool {
        self.names.len() + self.tables.len() == 1
    }

    /// The pipeline to read them by. Boxes that have been read before must not be converted again.
    pub(super) fn fit(&self, Settings(pipeline): &Settings) -> Result<Pipeline> {
        match self.provenance_of_table() {
            None => Ok(pipeline.clone()),
            Some(earlier) if self.is_one() => earlier.rest_of(pipeline),
            // The options are for the other sources, and cannot spare this one.
            Some(_) => Provenance::default().rest_of(pipeline),
        }
    }

    /// Of a table that has been read before, unless it gives only captions to other sources' boxes.
    pub(super) fn provenance_of_table(&self) -> Option<Provenance> {
        let has_boxes = |(batch, _): &(RecordBatch, _)| {
            let regions = batch.column_by_name("regions").and_then(|column| column.as_list_opt::<i32>());
            regions.is_some_and(|regions| !regions.values().is_empty())
        };
        let mut tables = self.tables.iter().filter(|(_, batches)| self.is_one() || batches.iter().any(has_boxes));
        tables.find_map(|(schema, _)| Provenance::of(schema))
    }

    /// That, or the run's if they are one output folder.
    pub(super) fn provenance(&self) -> Result<Option<Provenance>> {
        let ([], [name]) = (&self.tables[..], &self.names[..]) else { return Ok(self.provenance_of_table()) };
        let run = manifest_near(&Location::parse(name)?)?;
        Ok(run.map(|run| Provenance::new(&run.pipeline, run.category_list())))
    }

    pub(super) fn open(&self, options: Options, reading: Reading) -> Result<Input> {
        let table = |(index, (schema, batches)): (usize, &HeldTable)| GivenTable {
            name: self.name_of_table(index),
            schema: schema.clone(),
            batches: batches.clone(),
            is_alone: self.is_one(),
            is_sample: false,
        };
        let tables = self.tables.iter().enumerate().map(table).collect();
        open_input(&self.names, options, Reading { tables, ..reading })
    }
}
