//! Flat Parquet datasets. Every row's key is `image_id` and its indices in the scene table.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{AsArray, RecordBatch};
use arrow::compute::interleave_record_batch;
use arrow::datatypes::{FieldRef, Schema, SchemaRef};
use parquet::arrow::ArrowWriter;
use parquet::basic::{Compression, ZstdLevel};
use parquet::file::properties::WriterProperties;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::row::Exported;
use super::{Exporter, Written, close};
use crate::formats::PassthroughColumns;
use crate::formats::table::{self, schema_of};
use crate::scene::{FactKind, LexicalType, RelationKind, Reviewed, Solved};

/// As many as are sorted in memory.
const IMAGES_A_FILE: usize = 50_000;
/// Of columns that pass through, which may hold whole pictures.
const BYTES_A_FILE: usize = 64 << 20;
const ROWS_A_GROUP: usize = 8192;

/// Declares a table's rows, each column's type beside its value. All start with `image_id`.
macro_rules! table {
    ($name:ident($row:ident): for $item:pat in $items:expr => { $($column:ident: $type:ty = $value:expr,)* }) => {
        fn $name(rows: &[Exported]) -> serde_arrow::Result<RecordBatch> {
            #[derive(Serialize, Deserialize)]
            struct Flat {
                image_id: String,
                $($column: $type,)*
            }
            batch(rows.iter().flat_map(|$row| $items.map(move |$item| Flat { image_id: $row.scene.image_id.clone(), $($column: $value,)* })))
        }
    };
}

table!(images(row): for scene in std::iter::once(&row.scene) => {
    file_name: Option<String> = scene.file_name.clone(),
    image_width: Option<u32> = scene.image_width,
    image_height: Option<u32> = scene.image_height,
    solved: Solved = row.annotation.solved,
    reviewed: Option<Reviewed> = row.annotation.reviewed,
    extra: Option<String> = scene.extra.clone(),
});

table!(captions(row): for (caption, &key) in row.scene.captions.iter().zip(&row.caption_keys) => {
    caption_index: usize = key,
    caption_id: Option<String> = caption.caption_id.clone(),
    text: String = caption.text.clone(),
});

table!(regions(row): for (index, region) in row.scene.regions.iter().enumerate() => {
    region_index: usize = index,
    region_id: Option<String> = region.region_id.clone(),
    x: Option<f64> = region.x,
    y: Option<f64> = region.y,
    width: Option<f64> = region.width,
    height: Option<f64> = region.height,
    category: Option<String> = region.category.clone(),
    crowd: bool = region.crowd,
    detected: bool = region.detected,
    features: Option<Vec<f32>> = region.features.clone(),
    score: Option<f64> = region.score,
});

table!(mentions(row): for (mention, &key) in row.annotation.mentions.iter().zip(&row.mention_keys) => {
    mention_index: usize = key,
    caption_index: usize = row.caption_keys[mention.caption_index],
    char_start: usize = mention.char_start,
    char_end: usize = mention.char_end,
    phrase: String = mention.phrase.clone(),
    entity_index: Option<usize> = mention.entity_index.map(|entity| row.entity_keys[entity]),
    head: String = mention.head.clone(),
    lemma: String = mention.lemma.clone(),
    pronoun: bool = mention.pronoun,
    support: Option<f32> = mention.support,
});

table!(entities(row): for (entity, &key) in row.annotation.entities.iter().zip(&row.entity_keys) => {
    entity_index: usize = key,
    r#type: LexicalType = entity.lexical_type,
    label: String = entity.label.clone(),
    cardinality: usize = entity.cardinality,
    categories: Vec<String> = entity.categories.clone(),
    confidence: f32 = entity.confidence,
    expected_category: Option<String> = entity.expected_category.clone(),
});

table!(links(row): for (key, link) in
    row.annotation.entities.iter().zip(&row.entity_keys).flat_map(|(entity, &key)| entity.links.iter().map(move |link| (key, link)))
=> {
    entity_index: usize = key,
    region_index: usize = link.region_index,
    region_id: Option<String> = link.region_id.clone(),
    link_confidence: f32 = link.link_confidence,
});

table!(relations(row): for relation in row.annotation.relations.iter() => {
    kind: RelationKind = relation.kind,
    source: usize = row.entity_keys[relation.source],
    target: usize = row.entity_keys[relation.target],
    confidence: f32 = relation.confidence,
});

table!(facts(row): for fact in row.annotation.facts.iter() => {
    subject: String = fact.subject.clone(),
    predicate: String = fact.predicate.clone(),
    object: Option<String> = fact.object.clone(),
    subject_index: Option<usize> = fact.subject_index.map(|entity| row.entity_keys[entity]),
    object_index: Option<usize> = fact.object_index.map(|entity| row.entity_keys[entity]),
    kind: FactKind = fact.kind,
    caption_indices: Vec<usize> = fact.caption_indices.iter().map(|&caption| row.caption_keys[caption]).collect(),
    confidence: f32 = fact.confidence,
});

type Flatten = fn(&[Exported]) -> serde_arrow::Result<RecordBatch>;

const TABLES: [(&str, Flatten); 8] = [
    ("images", images),
    ("captions", captions),
    ("regions", regions),
    ("mentions", mentions),
    ("entities", entities),
    ("links", links),
    ("relations", relations),
    ("facts", facts),
];

pub(super) fn batch<T: Serialize + DeserializeOwned>(
    rows: impl Iterator<Item = T>,
) -> serde_arrow::Result<RecordBatch> {
    serde_arrow::to_record_batch(&schema_of::<T>(), &rows.collect::<Vec<_>>())
}

pub(super) fn writer(
    file: BufWriter<File>,
    schema: SchemaRef,
) -> parquet::errors::Result<ArrowWriter<BufWriter<File>>> {
    let properties = WriterProperties::builder().set_compression(Compression::ZSTD(ZstdLevel::default()));
    let properties = properties.set_max_row_group_row_count(Some(ROWS_A_GROUP)).build();
    table::writer(file, schema, properties)
}

pub(super) struct Tables {
    folder: PathBuf,
    /// Each table's schema, and its rows since the last file.
    waiting: Vec<(SchemaRef, Vec<RecordBatch>)>,
    images: usize,
    passed_bytes: usize,
    files: usize,
}

impl Tables {
    /// `images` gets the columns that pass through.
    pub fn new(folder: &Path, passed: &[FieldRef]) -> Result<Self, Box<dyn std::error::Error>> {
        let mut waiting = Vec::new();
        for (name, flatten) in TABLES {
            fs::create_dir_all(folder.join(name))?;
            let fields = [&flatten(&[])?.schema().fields()[..], if name == "images" { passed } else { &[] }].concat();
            waiting.push((Arc::new(Schema::new(fields)), Vec::new()));
        }
        Ok(Self { folder: folder.into(), waiting, images: 0, passed_bytes: 0, files: 0 })
    }

    fn flush(&mut self) -> Written {
        for ((name, _), (schema, batches)) in TABLES.iter().zip(&mut self.waiting) {
            let batches = std::mem::take(batches);
            let places =
                batches.iter().enumerate().flat_map(|(at, batch)| (0..batch.num_rows()).map(move |row| (at, row)));
            let mut order: Vec<_> = places.collect();
            let ids: Vec<_> = batches.iter().map(|batch| batch.column(0).as_string::<i32>()).collect();
            order.sort_by_key(|&(at, row)| ids[at].value(row));
            let file = File::create(self.folder.join(format!("{name}/part-{:05}.parquet", self.files)))?;
            let mut writer = writer(BufWriter::new(file), schema.clone())?;
            let batches: Vec<_> = batches.iter().collect();
            order.chunks(ROWS_A_GROUP).try_for_each(|rows| writer.write(&interleave_record_batch(&batches, rows)?))?;
            close(writer.into_inner()?)?;
        }
        self.images = 0;
        self.passed_bytes = 0;
        self.files += 1;
        Ok(())
    }
}

impl Exporter for Tables {
    fn add(&mut self, rows: Vec<Exported>, mut passed: PassthroughColumns) -> Written {
        self.passed_bytes += passed.iter().map(|(_, column)| column.get_buffer_memory_size()).sum::<usize>();
        for ((_, flatten), (schema, batches)) in TABLES.iter().zip(&mut self.waiting) {
            let columns = flatten(&rows)?.into_parts().1.into_iter().chain(passed.drain(..).map(|(_, column)| column));
            batches.push(RecordBatch::try_new(schema.clone(), columns.collect())?);
        }
        self.images += rows.len();
        if self.images >= IMAGES_A_FILE || self.passed_bytes >= BYTES_A_FILE { self.flush() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Written {
        if self.images > 0 || self.files == 0 { self.flush() } else { Ok(()) }
    }
}
