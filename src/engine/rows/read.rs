//! Arrow batches as scenes, in whichever of Arrow's types their writer chose.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, make_array};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, FieldRef, Fields};
use serde::Deserialize;

use super::columns::{ColumnNames, OWN, Shape, rename};
use super::record::{Identity, Labels, Record};
use super::{PassthroughColumns, TableVersion};
use crate::scene::ParsedRow;

type Cause = Box<dyn std::error::Error>;

#[derive(Debug, Default)]
pub(crate) struct Options {
    pub columns: ColumnNames,
    /// Whether entities and relations are read, and required.
    pub labels: bool,
    /// Whether a row may say `deleted`, and then needs no captions.
    pub changes: bool,
    /// Of the table that the rows are for.
    pub version: TableVersion,
}

/// Reads the batches of one schema.
pub(crate) struct BatchReader {
    options: Arc<Options>,
    /// The columns under the scene table's names.
    pub fields: Fields,
    pub shape: Shape,
}

impl BatchReader {
    pub fn new(fields: &Fields, options: Arc<Options>) -> Result<Self, String> {
        let fields = renamed(fields, &options.columns, None);
        let names: Vec<&str> = fields.iter().map(|field| field.name().as_str()).collect();
        let is_list = |name: &str| {
            let found = fields.find(name).map(|(_, field)| readable(field.data_type()));
            matches!(found, Some(DataType::List(_) | DataType::Null))
        };
        let shape = Shape::of(&names, is_list, options.changes)?;
        Ok(Self { options, fields, shape })
    }

    pub fn passed_fields(&self) -> Vec<FieldRef> {
        self.fields.iter().filter(|field| !self.shape.reads(field.name())).cloned().collect()
    }

    pub fn passed_columns(&self, batch: &RecordBatch) -> PassthroughColumns {
        let named = self.fields.iter().zip(batch.columns()).filter(|(field, _)| !self.shape.reads(field.name()));
        named.map(|(field, column)| (field.name().clone(), column.clone())).collect()
    }

    /// Each row's scene, or why it is none. `place` names the row of this index, in a table without ids.
    pub fn scenes(
        &self,
        batch: &RecordBatch,
        place: impl Fn(usize) -> String,
    ) -> Result<Vec<Result<ParsedRow, String>>, Cause> {
        let mut fields = Vec::new();
        let mut arrays = Vec::new();
        for (field, column) in self.fields.iter().zip(batch.columns()) {
            let name = field.name().as_str();
            if self.shape.reads(name) && (self.options.labels || !OWN.contains(&name)) {
                let column = cast(column, &readable(column.data_type()))?;
                let column = relabelled(&column, &renamed_within(column.data_type(), &self.options.columns, name))?;
                fields.push(Arc::new(Field::new(name, column.data_type().clone(), true)));
                arrays.push(column);
            }
        }
        let table = serde_arrow::Deserializer::from_arrow(&fields, &arrays)?;
        let scene = |index: usize| {
            let cells = || table.get(index).ok_or("the row is missing");
            let mut record = Record::deserialize(cells()?).map_err(|cause| cause.to_string())?;
            self.shape.supply_id(&mut record, || place(index));
            let labels = self.options.labels.then_some(cells()?).map(Labels::deserialize).transpose();
            record.parse(labels.map_err(|cause| cause.to_string())?)
        };
        let image_of = |index: usize| self.shape.image_of(Identity::deserialize(table.get(index)?).ok()?);
        let row = |index| scene(index).or_else(|reason| ParsedRow::faulty(image_of(index), reason));
        Ok((0..batch.num_rows()).map(row).collect())
    }
}

/// The fields of a row, or of the structs in the column `parent`, under the scene table's names.
fn renamed(fields: &Fields, names: &ColumnNames, parent: Option<&str>) -> Fields {
    let theirs: Vec<&str> = fields.iter().map(|field| field.name().as_str()).collect();
    fields.iter().map(|field| field.as_ref().clone().with_name(rename(names, parent, field.name(), &theirs))).collect()
}

fn renamed_within(data_type: &DataType, names: &ColumnNames, column: &str) -> DataType {
    match data_type {
        DataType::List(item) => {
            let inner = renamed_within(item.data_type(), names, column);
            DataType::List(Arc::new(item.as_ref().clone().with_data_type(inner)))
        }
        DataType::Struct(fields) => DataType::Struct(renamed(fields, names, Some(column))),
        _ => data_type.clone(),
    }
}

/// The same values under a type that differs only in its fields' names.
fn relabelled(array: &ArrayRef, data_type: &DataType) -> Result<ArrayRef, Cause> {
    let fields = match data_type {
        _ if array.data_type() == data_type => return Ok(array.clone()),
        DataType::Struct(fields) => &fields[..],
        DataType::List(item) => std::slice::from_ref(item),
        _ => &[],
    };
    let data = array.to_data();
    let children = data
        .child_data()
        .iter()
        .zip(fields)
        .map(|(child, field)| Ok(relabelled(&make_array(child.clone()), field.data_type())?.to_data()));
    let children = children.collect::<Result<_, Cause>>()?;
    Ok(make_array(data.into_builder().data_type(data_type.clone()).child_data(children).build()?))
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
