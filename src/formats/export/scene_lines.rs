//! The scene table as JSON Lines.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, RecordBatch, StringArray};
use arrow::datatypes::{DataType, Field, FieldRef};
use arrow::json::writer::{LineDelimited, WriterBuilder};
use uuid::Uuid;

use super::row::Exported;
use super::{Exporter, Written, close};
use crate::formats::parquet_types::map_leaves;
use crate::formats::passed::strictly;
use crate::formats::{PassthroughColumns, TableVersion};

pub(super) struct SceneLines {
    pub file: BufWriter<File>,
    pub passed: Vec<FieldRef>,
}

impl Exporter for SceneLines {
    fn add(&mut self, rows: Vec<Exported>, passed: PassthroughColumns) -> Written {
        let own =
            TableVersion::NEWEST.columns(&rows.into_iter().map(|row| (row.scene, row.annotation)).collect::<Vec<_>>());
        let names = TableVersion::NEWEST.fields().into_iter().map(|field| field.name().clone());
        let mut columns: PassthroughColumns = names.zip(own).collect();
        for (field, (name, column)) in self.passed.iter().zip(passed) {
            let fault = || {
                format!("the column `{name}` has a date too far off to be written as text; --format tables keeps it")
            };
            let column = printable(field, &column).ok_or_else(fault)?;
            columns.push((name, column));
        }
        let mut writer = WriterBuilder::new().with_explicit_nulls(true).build::<_, LineDelimited>(&mut self.file);
        Ok(writer.write(&RecordBatch::try_from_iter(columns)?)?)
    }

    fn finish(self: Box<Self>) -> Written {
        close(self.file)
    }
}

/// With its UUIDs and dates as text. Left to itself, arrow would write its error in place of a date that it cannot print.
fn printable(field: &FieldRef, column: &ArrayRef) -> Option<ArrayRef> {
    use DataType::*;
    if field.extension_type_name() == Some("arrow.uuid") {
        let text = |bytes: Option<&[u8]>| Some(Uuid::from_slice(bytes?).ok()?.to_string());
        return Some(Arc::new(column.as_fixed_size_binary_opt()?.iter().map(text).collect::<StringArray>()));
    }
    // arrow prints only zones that are offsets.
    let in_utc = map_leaves(field, &|leaf: Field| match *leaf.data_type() {
        Timestamp(unit, Some(_)) => leaf.with_data_type(Timestamp(unit, Some("+00:00".into()))),
        _ => leaf,
    });
    let as_text = map_leaves(field, &|leaf: Field| match leaf.data_type() {
        Timestamp(..) | Date32 | Date64 | Time32(_) | Time64(_) => leaf.with_data_type(Utf8),
        _ => leaf,
    });
    strictly(&strictly(column, in_utc.data_type())?, as_text.data_type())
}
