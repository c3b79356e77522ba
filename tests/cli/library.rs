//! The public [`Engine`], as a Rust program uses it.

use std::fs::File;
use std::sync::Arc;

use entiflow::arrow::array::{ArrayRef, AsArray, Int64Array, RecordBatch, StringArray};
use entiflow::arrow::compute::{cast, concat_batches};
use entiflow::arrow::datatypes::{DataType, Field, Int64Type};
use entiflow::arrow::json::ReaderBuilder;
use entiflow::arrow::json::reader::infer_json_schema_from_iterator;
use entiflow::{Annotator, Device, Engine, Error};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use crate::support::{Sandbox, lines, scenes};

fn batch(rows: &[Value]) -> RecordBatch {
    let schema = infer_json_schema_from_iterator(rows.iter().map(Ok)).unwrap();
    ReaderBuilder::new(schema.into()).build(lines(rows).as_bytes()).unwrap().next().unwrap().unwrap()
}

#[test]
fn a_batch_gives_the_commands_table() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("in.jsonl", &scenes(100));
    sandbox.succeed("annotate in.jsonl -o out");
    let part = ParquetRecordBatchReaderBuilder::try_new(File::open(&sandbox.parts("out")[0]).unwrap()).unwrap();
    let stored = part.build().unwrap().next().unwrap().unwrap();
    let found = Engine::new().unwrap().annotate(&batch(&scenes(100))).unwrap();
    assert_eq!((found.schema().fields(), found.columns()), (stored.schema().fields(), stored.columns()));
}

#[test]
fn threads_share_an_engine_and_no_row_depends_on_its_batch() {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Engine>();
    is_shareable::<Annotator>();

    let engine = Engine::open("flickr30k", None, Device::Cpu).unwrap();
    let scenes = batch(&scenes(60));
    let whole = engine.annotate(&scenes).unwrap();
    let pieces = std::thread::scope(|scope| {
        let pieces = [(0, 1), (1, 0), (1, 7), (8, 52)].map(|(first, rows)| scenes.slice(first, rows));
        let engine = &engine;
        pieces.map(|piece| scope.spawn(move || engine.annotate(&piece).unwrap())).map(|thread| thread.join().unwrap())
    });
    assert_eq!(concat_batches(&whole.schema(), &pieces).unwrap(), whole);
}

/// Polars writes large lists and views, and pandas writes dictionaries.
#[test]
fn every_layout_of_strings_and_lists_reads_alike() {
    fn laid_out(plain: &DataType, text: &DataType) -> DataType {
        let field = |field: &Field| Arc::new(field.clone().with_data_type(laid_out(field.data_type(), text)));
        match plain {
            DataType::Utf8 => text.clone(),
            DataType::List(item) => DataType::LargeList(field(item)),
            DataType::Struct(fields) => DataType::Struct(fields.iter().map(|own| field(own)).collect()),
            other => other.clone(),
        }
    }
    let engine = Engine::new().unwrap();
    let plain = batch(&scenes(9));
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    for text in [DataType::LargeUtf8, DataType::Utf8View, dictionary] {
        let schema = plain.schema();
        let columns = schema.fields().iter().zip(plain.columns());
        let columns =
            columns.map(|(field, column)| (field.name(), cast(column, &laid_out(field.data_type(), &text)).unwrap()));
        let other = RecordBatch::try_from_iter(columns).unwrap();
        assert_eq!(engine.annotate(&other).unwrap(), engine.annotate(&plain).unwrap(), "{text}");
    }
}

#[test]
fn a_bad_row_is_named_or_skipped_and_other_columns_stay_with_their_rows() {
    let rows = [
        json!({ "image_id": "a", "captions": ["A dog."], "rank": 10 }),
        json!({ "image_id": null, "captions": ["A cat."], "rank": 11 }),
        json!({ "image_id": "c", "captions": ["a ".repeat(60_000)], "rank": 12 }),
        json!({ "image_id": "d", "captions": [], "rank": 13 }),
    ];
    let engine = Engine::new().unwrap();
    let refused = engine.annotate(&batch(&rows)).unwrap_err();
    assert!(matches!(&refused, Error::Scene(text) if text == "row 1: image_id is missing"), "{refused}");

    let mut skipped = Vec::new();
    let table = engine.annotate_or_skip(&batch(&rows), |row, fault| skipped.push((row, fault.to_string()))).unwrap();
    assert_eq!(table["rank"].as_primitive::<Int64Type>().values(), &[10, 13]);
    assert_eq!(table["image_id"].as_string::<i32>(), &StringArray::from(vec!["a", "d"]));
    assert_eq!(skipped.iter().map(|(row, _)| *row).collect::<Vec<_>>(), [1, 2]);
    assert!(skipped[1].1.starts_with("row 2, image c: 120000 characters in a caption"), "{skipped:?}");
}

#[test]
fn a_batch_that_is_no_scene_table_is_refused() {
    let engine = Engine::new().unwrap();
    let ids: ArrayRef = Arc::new(Int64Array::from(vec![1]));
    let texts: ArrayRef = Arc::new(StringArray::from(vec!["A dog."]));
    for (name, words) in [("note", "it has no `captions` column"), ("caption", "should hold a list")] {
        let scenes = RecordBatch::try_from_iter([("image_id", ids.clone()), (name, texts.clone())]).unwrap();
        assert!(engine.annotate(&scenes).unwrap_err().to_string().contains(words), "{name}");
    }
}
