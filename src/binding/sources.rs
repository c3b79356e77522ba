//! Files and tables in memory, opened as the command opens its input.

use arrow::array::RecordBatch;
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
    /// Each with its batches.
    pub tables: Vec<(SchemaRef, Vec<RecordBatch>)>,
}

impl Sources {
    /// For messages.
    pub(super) fn name(&self) -> String {
        self.names.first().cloned().unwrap_or_else(|| self.name_of_table(0))
    }

    fn name_of_table(&self, index: usize) -> String {
        if self.tables.len() == 1 { "the table".into() } else { format!("table {}", index + 1) }
    }

    /// The pipeline to read them by.
    pub(super) fn fit(&self, Settings(pipeline): &Settings) -> Result<Pipeline> {
        self.provenance_of_table().map_or_else(|| Ok(pipeline.clone()), |earlier| earlier.rest_of(pipeline))
    }

    /// If they are one table that has been read before.
    pub(super) fn provenance_of_table(&self) -> Option<Provenance> {
        match (&self.tables[..], &self.names[..]) {
            ([(schema, _)], []) => Provenance::of(schema),
            _ => None,
        }
    }

    /// That, or the run's if they are one output folder.
    pub(super) fn provenance(&self) -> Result<Option<Provenance>> {
        let ([], [name]) = (&self.tables[..], &self.names[..]) else { return Ok(self.provenance_of_table()) };
        let run = manifest_near(&Location::parse(name)?)?;
        Ok(run.map(|run| Provenance::new(&run.pipeline, run.category_list())))
    }

    pub(super) fn open(&self, options: Options, reading: Reading) -> Result<Input> {
        let table = |(index, (schema, batches)): (usize, &(SchemaRef, Vec<RecordBatch>))| GivenTable {
            name: self.name_of_table(index),
            schema: schema.clone(),
            batches: batches.clone(),
            is_sample: false,
        };
        open_input(
            &self.names,
            options,
            Reading { tables: self.tables.iter().enumerate().map(table).collect(), ..reading },
        )
    }
}
