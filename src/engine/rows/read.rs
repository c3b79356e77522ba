//! Arrow batches as scenes, in whichever of Arrow's types their writer chose.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Fields, Schema};
use serde::de::{DeserializeSeed, MapAccess, SeqAccess};

use super::categories::CategoryNames;
use super::kind::Kind;
use super::record::Record;
use super::scalar::Scalar;
use super::shape::{Column, Shape, Slot};
use super::value::{Read, ValueReader, next_key};
use super::{BoxTraits, Options, PassthroughColumns, RowReader};
use crate::scene::ParsedRow;

/// The key of the metadata in which Hugging Face keeps the names of a table's classes.
pub(crate) const HUGGING_FACE: &str = "huggingface";

/// Reads the batches of one schema.
pub(crate) struct BatchReader {
    fields: Fields,
    pub rows: RowReader,
}

impl BatchReader {
    /// `constants` are those of [`Shape::of`], and `metadata` is the table's under [`HUGGING_FACE`].
    pub fn new(
        fields: &Fields,
        constants: &[(&str, &str)],
        metadata: Option<&str>,
        options: Arc<Options>,
    ) -> Result<Self, String> {
        let mut names = rustc_hash::FxHashSet::default();
        if let Some(twice) = fields.iter().find(|field| !names.insert(field.name())) {
            return Err(format!("it has two columns named `{}`", twice.name()));
        }
        let kinds = fields.iter().map(|field| (field.name().clone(), Kind::of_type(field.data_type())));
        let shape = Shape::of(kinds, constants, &options)?;
        let of_boxes =
            shape.columns.values().filter(|column| matches!(column.slot, Some(Slot::Regions | Slot::OfBox(..))));
        let categories = metadata.filter(|_| !options.is_of_version_1()).and_then(|metadata| {
            CategoryNames::of_hugging_face(metadata, of_boxes.map(|column| &*column.name), &options)
        });
        Ok(Self { fields: fields.clone(), rows: RowReader { options, shape, categories } })
    }

    /// Of batches that are in memory, and so carry their own metadata.
    pub fn of_schema(schema: &Schema, options: Arc<Options>) -> Result<Self, String> {
        Self::new(schema.fields(), &[], schema.metadata().get(HUGGING_FACE).map(String::as_str), options)
    }

    /// The same, but it needs captions.
    pub fn of_scenes(schema: &Schema, options: Arc<Options>) -> Result<Self, String> {
        let reader = Self::of_schema(schema, options)?;
        match reader.rows.shape.column_for(Slot::Captions) {
            Some(_) => Ok(reader),
            None => Err(reader.rows.shape.lack_of_captions()),
        }
    }

    /// For a table that is joined to none. If nothing could say which captions belong together, each stands alone.
    pub fn allow_lone_captions(&mut self) {
        let shape = &mut self.rows.shape;
        shape.has_lone_captions = shape.column_for(Slot::FileName).is_none_or(|column| column.kind.is_picture());
    }

    /// The only ones that [`Self::scenes`] needs.
    pub fn read_columns(&self) -> impl Iterator<Item = &Column> {
        self.columns().filter(|column| column.slot.is_some_and(|slot| self.rows.options.labels || !slot.is_label()))
    }

    /// In the order of the fields.
    fn columns(&self) -> impl Iterator<Item = &Column> {
        self.rows.shape.columns.values()
    }

    pub fn passed_fields(&self) -> Vec<FieldRef> {
        let passed = |(column, field): (&Column, &FieldRef)| {
            Some(Arc::new(field.as_ref().clone().with_name(column.passing.name(&column.name)?)))
        };
        self.columns().zip(&self.fields).filter_map(passed).collect()
    }

    pub fn passed_columns(&self, batch: &RecordBatch) -> PassthroughColumns {
        let passed = |(column, values): (&Column, &ArrayRef)| {
            Some((column.passing.name(&column.name)?.into_owned(), values.clone()))
        };
        self.columns().zip(batch.columns()).filter_map(passed).collect()
    }

    /// Each row's scene, or why it is none. `place` names the row of this index, in a table without ids.
    pub fn scenes(
        &self,
        batch: &RecordBatch,
        traits: &mut BoxTraits,
        place: impl Fn(usize) -> String,
    ) -> Result<Vec<Result<ParsedRow, String>>, String> {
        let read: Vec<&Column> = self.read_columns().collect();
        let mut fields = Vec::new();
        let mut arrays = Vec::new();
        for &column in &read {
            let values = batch.column_by_name(&column.name).ok_or_else(|| format!("it lacks `{}`", column.name))?;
            let values = match values.as_struct_opt().filter(|_| column.kind.is_picture()) {
                Some(picture) => picture.column_by_name("path").unwrap_or(values),
                None => values,
            };
            let values = cast(values, &readable(values.data_type())).map_err(|_| unreadable([column]))?;
            fields.push(Arc::new(Field::new(&column.name, values.data_type().clone(), true)));
            arrays.push(values);
        }
        let table = serde_arrow::Deserializer::from_arrow(&fields, &arrays).map_err(|_| {
            let fails =
                |at: &usize| serde_arrow::Deserializer::from_arrow(&fields[*at..=*at], &arrays[*at..=*at]).is_err();
            unreadable((0..read.len()).filter(fails).map(|at| read[at]))
        })?;
        let row = |index: usize| {
            self.rows.read(
                traits,
                || place(index),
                |record| {
                    let cells = table.get(index).ok_or("the row is missing")?;
                    Read(Cells { record, columns: &read })
                        .deserialize(cells)
                        .map_err(|cause| cause.message().trim_start_matches("deserialization failed: ").to_owned())
                },
            )
        };
        Ok((0..batch.num_rows()).map(row).collect())
    }
}

fn unreadable<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    let names: Vec<_> = columns.into_iter().map(|column| format!("`{}`", column.name)).collect();
    format!("its column {} should hold only strings, numbers, flags, lists and structs", names.join(" and "))
}

/// A row's values of these columns, in their order.
struct Cells<'a, 'row> {
    record: &'a mut Record<'row>,
    columns: &'a [&'a Column],
}

impl<'de> ValueReader<'de> for Cells<'_, '_> {
    type Output = ();

    fn single(self, _: Scalar) -> Result<(), String> {
        Ok(())
    }

    fn list<A: SeqAccess<'de>>(self, _: A) -> Result<(), A::Error> {
        Ok(())
    }

    fn object<A: MapAccess<'de>>(self, mut cells: A) -> Result<(), A::Error> {
        for column in self.columns {
            next_key(&mut cells)?;
            cells.next_value_seed(self.record.seed(column.slot, &column.name))?;
        }
        Ok(())
    }
}

/// The nearest type that serde reads as a string, a number or a plain list.
fn readable(data_type: &DataType) -> DataType {
    use DataType::*;
    let field = |field: &FieldRef| Arc::new(Field::new(field.name(), readable(field.data_type()), true));
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
            List(field(item))
        }
        Struct(fields) => Struct(fields.iter().map(field).collect()),
        Dictionary(_, values) => readable(values),
        RunEndEncoded(_, values) => readable(values.data_type()),
        Binary | LargeBinary | BinaryView | Decimal32(_, 0) | Decimal64(_, 0) | Decimal128(_, 0) | Decimal256(_, 0) => {
            Utf8
        }
        Float16 | Decimal32(..) | Decimal64(..) | Decimal128(..) | Decimal256(..) => Float64,
        _ => data_type.clone(),
    }
}
