//! Annotated scenes as the scene table's columns. Each column is named once, beside its values.
//!
//! The types are those that every reader has: Spark lacks unsigned integers, and Polars makes dictionaries categorical.

use std::sync::Arc;

use arrow::array::{
    ArrayRef, BooleanArray, Float32Array, Float64Array, Int32Array, ListArray, RecordBatch, StringBuilder, StructArray,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::compute::filter;
use arrow::datatypes::{Field, FieldRef};
use arrow::error::ArrowError;

use crate::scene::{Annotation, Caption, Entity, Fact, Link, Mention, Region, Relation, Reviewed, Scene, Span};

/// Of the scene table. An output folder keeps the one that it was started with, since its parts share one schema.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
pub(crate) enum TableVersion {
    V1 = 1,
    /// Adds `facts`, and `score`, `support` and `expected_category` to regions, mentions and entities.
    #[default]
    V2 = 2,
}

impl TableVersion {
    pub const NEWEST: Self = Self::V2;

    /// A number above the newest is refused before it gets here.
    pub fn of(number: u32) -> Self {
        if number == 1 { Self::V1 } else { Self::V2 }
    }

    pub fn number(self) -> u32 {
        self as u32
    }

    pub fn fields(self) -> Vec<FieldRef> {
        scene_columns(&[], self).into_iter().map(|(field, _)| field).collect()
    }

    /// In the order of [`Self::fields`].
    pub fn columns(self, rows: &[(Scene, Annotation)]) -> Vec<ArrayRef> {
        scene_columns(rows, self).into_iter().map(|(_, values)| values).collect()
    }

    pub fn batch(self, rows: &[(Scene, Annotation)]) -> RecordBatch {
        StructArray::from(scene_columns(rows, self)).into()
    }
}

/// Scenes as a table that is read back as the same scenes.
pub(crate) fn input_batch(scenes: &[Scene]) -> RecordBatch {
    let scenes: Vec<&Scene> = scenes.iter().collect();
    let mut columns = image_columns(&scenes, TableVersion::NEWEST);
    columns.push(optional("mentions", lists(&scenes, |scene| scene.mentions.as_deref(), spans)));
    columns.push(optional("extra", texts(&scenes, |scene| scene.extra.as_deref())));
    StructArray::from(columns).into()
}

type Column = (FieldRef, ArrayRef);

/// The input's other columns, without the rows that were rejected.
pub(crate) fn kept_rows(passed: &[(String, ArrayRef)], kept: &BooleanArray) -> Result<Vec<ArrayRef>, ArrowError> {
    passed.iter().map(|(_, column)| filter(column, kept)).collect()
}

fn image_columns(scenes: &[&Scene], version: TableVersion) -> Vec<Column> {
    vec![
        required("image_id", texts(scenes, |scene| Some(&scene.image_id))),
        optional("file_name", texts(scenes, |scene| scene.file_name.as_deref())),
        optional("image_width", pixels(scenes, |scene| scene.image_width)),
        optional("image_height", pixels(scenes, |scene| scene.image_height)),
        required("captions", lists(scenes, |scene| Some(&scene.captions), captions)),
        required("regions", lists(scenes, |scene| Some(&scene.regions), |items| regions(items, version))),
    ]
}

fn scene_columns(rows: &[(Scene, Annotation)], version: TableVersion) -> Vec<Column> {
    let scenes: Vec<&Scene> = rows.iter().map(|(scene, _)| scene).collect();
    let annotations: Vec<&Annotation> = rows.iter().map(|(_, annotation)| annotation).collect();
    let mut columns = image_columns(&scenes, version);
    columns.extend([
        required(
            "mentions",
            lists(&annotations, |annotation| Some(&annotation.mentions), |items| mentions(items, version)),
        ),
        required(
            "entities",
            lists(&annotations, |annotation| Some(&annotation.entities), |items| entities(items, version)),
        ),
        required("relations", lists(&annotations, |annotation| Some(&annotation.relations), relations)),
        required("solved", texts(&annotations, |annotation| Some(annotation.solved.name()))),
        optional("reviewed", texts(&annotations, |annotation| annotation.reviewed.map(Reviewed::name))),
        optional("given_mentions", lists(&scenes, |scene| scene.mentions.as_deref(), spans)),
        optional("extra", texts(&scenes, |scene| scene.extra.as_deref())),
    ]);
    if version >= TableVersion::V2 {
        columns.push(required("facts", lists(&annotations, |annotation| Some(&annotation.facts), facts)));
    }
    columns
}

fn captions(captions: &[&Caption]) -> ArrayRef {
    structs(vec![
        optional("caption_id", texts(captions, |caption| caption.caption_id.as_deref())),
        required("text", texts(captions, |caption| Some(&caption.text))),
    ])
}

fn regions(regions: &[&Region], version: TableVersion) -> ArrayRef {
    let vectors = |numbers: &[&f32]| floats(numbers, |number| *number);
    let mut columns = vec![
        optional("region_id", texts(regions, |region| region.region_id.as_deref())),
        optional("x", doubles(regions, |region| region.x)),
        optional("y", doubles(regions, |region| region.y)),
        optional("width", doubles(regions, |region| region.width)),
        optional("height", doubles(regions, |region| region.height)),
        optional("category", texts(regions, |region| region.category.as_deref())),
        required("crowd", flags(regions, |region| region.crowd)),
        required("detected", flags(regions, |region| region.detected)),
        optional("features", lists(regions, |region| region.features.as_deref(), vectors)),
    ];
    if version >= TableVersion::V2 {
        columns.push(optional("score", doubles(regions, |region| region.score)));
    }
    structs(columns)
}

fn mentions(mentions: &[&Mention], version: TableVersion) -> ArrayRef {
    let mut columns = vec![
        required("caption_index", indices(mentions, |mention| mention.caption_index)),
        required("char_start", indices(mentions, |mention| mention.char_start)),
        required("char_end", indices(mentions, |mention| mention.char_end)),
        required("phrase", texts(mentions, |mention| Some(&mention.phrase))),
        optional("entity_index", optional_indices(mentions, |mention| mention.entity_index)),
        required("head", texts(mentions, |mention| Some(&mention.head))),
        required("lemma", texts(mentions, |mention| Some(&mention.lemma))),
        required("pronoun", flags(mentions, |mention| mention.pronoun)),
    ];
    if version >= TableVersion::V2 {
        let supports: Float32Array = mentions.iter().map(|mention| mention.support).collect();
        columns.push(optional("support", Arc::new(supports)));
    }
    structs(columns)
}

fn entities(entities: &[&Entity], version: TableVersion) -> ArrayRef {
    let names = |names: &[&String]| texts(names, |name| Some(name));
    let mut columns = vec![
        required("type", texts(entities, |entity| Some(entity.lexical_type.name()))),
        required("links", lists(entities, |entity| Some(&entity.links), links)),
        required("label", texts(entities, |entity| Some(&entity.label))),
        required("cardinality", indices(entities, |entity| entity.cardinality)),
        required("categories", lists(entities, |entity| Some(&entity.categories), names)),
        required("confidence", floats(entities, |entity| entity.confidence)),
    ];
    if version >= TableVersion::V2 {
        columns.push(optional("expected_category", texts(entities, |entity| entity.expected_category.as_deref())));
    }
    structs(columns)
}

fn links(links: &[&Link]) -> ArrayRef {
    structs(vec![
        required("region_index", indices(links, |link| link.region_index)),
        optional("region_id", texts(links, |link| link.region_id.as_deref())),
        required("link_confidence", floats(links, |link| link.link_confidence)),
    ])
}

fn relations(relations: &[&Relation]) -> ArrayRef {
    structs(vec![
        required("kind", texts(relations, |relation| Some(relation.kind.name()))),
        required("source", indices(relations, |relation| relation.source)),
        required("target", indices(relations, |relation| relation.target)),
        required("confidence", floats(relations, |relation| relation.confidence)),
    ])
}

fn facts(facts: &[&Fact]) -> ArrayRef {
    let captions = |captions: &[&usize]| indices(captions, |caption| *caption);
    structs(vec![
        required("subject", texts(facts, |fact| Some(&fact.subject))),
        required("predicate", texts(facts, |fact| Some(&fact.predicate))),
        optional("object", texts(facts, |fact| fact.object.as_deref())),
        optional("subject_index", optional_indices(facts, |fact| fact.subject_index)),
        optional("object_index", optional_indices(facts, |fact| fact.object_index)),
        required("kind", texts(facts, |fact| Some(fact.kind.name()))),
        required("caption_indices", lists(facts, |fact| Some(&fact.caption_indices), captions)),
        required("confidence", floats(facts, |fact| fact.confidence)),
    ])
}

fn spans(spans: &[&Span]) -> ArrayRef {
    structs(vec![
        required("caption_index", indices(spans, |span| span.caption_index)),
        required("char_start", indices(spans, |span| span.char_start)),
        required("char_end", indices(spans, |span| span.char_end)),
    ])
}

fn required(name: &str, values: ArrayRef) -> Column {
    (Arc::new(Field::new(name, values.data_type().clone(), false)), values)
}

fn optional(name: &str, values: ArrayRef) -> Column {
    (Arc::new(Field::new(name, values.data_type().clone(), true)), values)
}

fn structs(columns: Vec<Column>) -> ArrayRef {
    Arc::new(StructArray::from(columns))
}

/// `encode` gets the items of all the rows' lists, end to end.
fn lists<R, T>(rows: &[&R], list: impl Fn(&R) -> Option<&[T]>, encode: impl FnOnce(&[&T]) -> ArrayRef) -> ArrayRef {
    let items = |row| list(row).unwrap_or_default();
    let offsets = OffsetBuffer::from_lengths(rows.iter().map(|row| items(row).len()));
    let present: NullBuffer = rows.iter().map(|row| list(row).is_some()).collect();
    let (field, values) = required("element", encode(&rows.iter().flat_map(|row| items(row)).collect::<Vec<_>>()));
    Arc::new(ListArray::new(field, offsets, values, Some(present).filter(|present| present.null_count() > 0)))
}

fn texts<R>(rows: &[&R], text: impl Fn(&R) -> Option<&str>) -> ArrayRef {
    let bytes = rows.iter().filter_map(|row| text(row)).map(str::len).sum();
    let mut builder = StringBuilder::with_capacity(rows.len(), bytes);
    rows.iter().for_each(|row| builder.append_option(text(row)));
    Arc::new(builder.finish())
}

/// The limits on a scene keep its indices and counts far below 2³¹.
fn indices<R>(rows: &[&R], index: impl Fn(&R) -> usize) -> ArrayRef {
    Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| index(row) as i32)))
}

fn optional_indices<R>(rows: &[&R], index: impl Fn(&R) -> Option<usize>) -> ArrayRef {
    Arc::new(rows.iter().map(|row| Some(index(row)? as i32)).collect::<Int32Array>())
}

/// Every reader refuses a size that 32 signed bits cannot hold.
fn pixels<R>(rows: &[&R], side: impl Fn(&R) -> Option<u32>) -> ArrayRef {
    Arc::new(rows.iter().map(|row| Some(side(row)? as i32)).collect::<Int32Array>())
}

fn floats<R>(rows: &[&R], number: impl Fn(&R) -> f32) -> ArrayRef {
    Arc::new(Float32Array::from_iter_values(rows.iter().map(|row| number(row))))
}

fn doubles<R>(rows: &[&R], number: impl Fn(&R) -> Option<f64>) -> ArrayRef {
    Arc::new(rows.iter().map(|row| number(row)).collect::<Float64Array>())
}

fn flags<R>(rows: &[&R], flag: impl Fn(&R) -> bool) -> ArrayRef {
    Arc::new(BooleanArray::new(rows.iter().map(|row| flag(row)).collect(), None))
}
