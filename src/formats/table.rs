//! The output: annotated scenes as Parquet parts.

use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};

use arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_arrow::schema::{SchemaLike, TracingOptions};

use super::parquet_types::needs_arrow_schema;
use crate::engine::Pipeline;
use crate::engine::rows::{TableVersion, kept_rows};
use crate::error::{Error, Result};
use crate::scene::{Annotation, Caption, Entity, Fact, Mention, Region, Relation, Reviewed, Scene, Solved, Span};

/// An update encodes a whole row group again for each row that it changes.
pub(super) const GROUP_ROWS: usize = 256;

/// A row as the review page reads it.
#[derive(Serialize, Deserialize)]
struct Row {
    image_id: String,
    file_name: Option<String>,
    image_width: Option<u32>,
    image_height: Option<u32>,
    captions: Vec<Caption>,
    regions: Vec<Region>,
    mentions: Vec<Mention>,
    entities: Vec<Entity>,
    relations: Vec<Relation>,
    solved: Solved,
    reviewed: Option<Reviewed>,
    given_mentions: Option<Vec<Span>>,
    extra: Option<String>,
    facts: Vec<Fact>,
}

impl Row {
    fn new((scene, annotation): (Scene, Annotation)) -> Self {
        let Scene {
            image_id,
            file_name,
            image_width,
            image_height,
            captions,
            regions,
            extra,
            mentions: given_mentions,
        } = scene;
        let Annotation { mentions, entities, relations, facts, solved, reviewed } = annotation;
        Self {
            image_id,
            file_name,
            image_width,
            image_height,
            captions,
            regions,
            mentions,
            entities,
            relations,
            solved,
            reviewed,
            given_mentions,
            extra,
            facts,
        }
    }
}

/// The columns of a row of an export, traced from its Rust type.
pub(super) fn schema_of<T: DeserializeOwned>() -> Vec<FieldRef> {
    let traced = Vec::<FieldRef>::from_type::<T>(TracingOptions::default().enums_without_data_as_strings(true));
    traced.expect("a row is plain data").iter().map(plain).collect()
}

pub(crate) fn row_as_json(row: (Scene, Annotation)) -> serde_json::Value {
    serde_json::json!(Row::new(row))
}

/// In the types that every reader has: Spark lacks unsigned integers, and Polars makes dictionaries categorical.
fn plain(field: &FieldRef) -> FieldRef {
    let data_type = match field.data_type() {
        DataType::UInt32 | DataType::UInt64 => DataType::Int32,
        DataType::LargeUtf8 | DataType::Dictionary(..) => DataType::Utf8,
        DataType::LargeList(item) | DataType::List(item) => DataType::List(plain(item)),
        DataType::Struct(fields) => DataType::Struct(fields.iter().map(plain).collect()),
        other => other.clone(),
    };
    Arc::new(Field::new(field.name(), data_type, field.is_nullable()))
}

pub(super) fn unwritable(cause: impl std::fmt::Display) -> Error {
    Error::Failed(format!("cannot encode the output as Parquet: {cause}"))
}

pub(super) fn writer<W: std::io::Write + Send>(
    out: W,
    schema: SchemaRef,
    properties: WriterProperties,
) -> parquet::errors::Result<ArrowWriter<W>> {
    let options = ArrowWriterOptions::new().with_skip_arrow_metadata(!needs_arrow_schema(schema.fields()));
    ArrowWriter::try_new_with_options(out, schema, options.with_properties(properties))
}

/// Encodes a run's parts, which all have one schema.
pub(crate) struct PartEncoder {
    pub(super) version: TableVersion,
    pub(super) schema: SchemaRef,
    pub(super) properties: WriterProperties,
}

impl PartEncoder {
    pub fn new(version: TableVersion, passed: &[FieldRef], pipeline: &Pipeline, model_hash: &str) -> Self {
        let metadata = [
            ("schema_version", version.number().to_string()),
            ("pipeline", pipeline.name.clone()),
            ("settings", pipeline.to_json()),
            ("model", model_hash.into()),
        ];
        let properties = WriterProperties::builder()
            .set_compression(Compression::ZSTD(ZstdLevel::default()))
            // A part is too small for dictionaries to pay, and only ids are worth filtering on by range.
            .set_dictionary_enabled(false)
            .set_offset_index_disabled(true)
            .set_max_row_group_row_count(Some(GROUP_ROWS))
            .set_statistics_enabled(EnabledStatistics::None)
            .set_column_statistics_enabled("image_id".into(), EnabledStatistics::Chunk)
            .set_key_value_metadata(Some(
                metadata.map(|(key, value)| KeyValue::new(format!("entiflow.{key}"), value)).into(),
            ));
        let schema = Arc::new(Schema::new([&version.fields(), passed].concat()));
        Self { version, schema, properties: properties.build() }
    }

    pub fn start_part(&self) -> PartRows {
        PartRows { version: self.version, groups: Vec::new(), open: Vec::new() }
    }

    /// `passed` holds the unit's other columns, and `kept` says which of its rows the scenes are.
    pub fn encode(&self, mut scenes: PartRows, passed: &[(String, ArrayRef)], kept: Vec<bool>) -> Result<Vec<u8>> {
        scenes.close_group();
        let passed = kept_rows(passed, &kept.into()).map_err(unwritable)?;
        let batch = |(group, mut columns): (usize, Vec<ArrayRef>)| {
            let rows = columns[0].len();
            columns.extend(passed.iter().map(|column| column.slice(group * GROUP_ROWS, rows)));
            RecordBatch::try_new(self.schema.clone(), columns)
        };
        let batches: Result<Vec<_>, _> = scenes.groups.into_iter().enumerate().map(batch).collect();
        self.write(&batches.map_err(unwritable)?)
    }

    /// There is at least one batch.
    pub(super) fn write(&self, batches: &[RecordBatch]) -> Result<Vec<u8>> {
        let mut writer = writer(Vec::new(), batches[0].schema(), self.properties.clone()).map_err(unwritable)?;
        batches.iter().try_for_each(|batch| writer.write(batch)).and_then(|()| writer.into_inner()).map_err(unwritable)
    }
}

/// A part's rows so far. They become columns a row group at a time, while they are still in the cache.
pub(crate) struct PartRows {
    version: TableVersion,
    groups: Vec<Vec<ArrayRef>>,
    open: Vec<(Scene, Annotation)>,
}

impl PartRows {
    pub fn push(&mut self, scene: Scene, annotation: Annotation) {
        if self.open.len() == GROUP_ROWS {
            self.close_group();
        }
        self.open.push((scene, annotation));
    }

    fn close_group(&mut self) {
        self.groups.push(self.version.columns(&self.open));
        self.open.clear();
    }
}

#[test]
fn the_pages_row_has_the_tables_columns() {
    assert_eq!(schema_of::<Row>(), TableVersion::NEWEST.fields());
}
