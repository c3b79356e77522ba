//! The types of the Parquet columns that pass through.
//!
//! Parquet has no type for a duration or a time zone, so Arrow's writers note those in a schema of their own. That is
//! followed here for times alone. Large, view and dictionary columns read as plain ones, so that files agree.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef, IntervalUnit, Schema, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::basic::{ConvertedType, LogicalType, Type as PhysicalType};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, SchemaDescriptor, Type};

/// The zone that Parquet's instants have if no other is noted.
pub(super) const UTC: &str = "UTC";

fn children(data_type: &DataType) -> &[FieldRef] {
    use DataType::*;
    match data_type {
        List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) | Map(item, _) => {
            std::slice::from_ref(item)
        }
        Struct(fields) => fields,
        _ => &[],
    }
}

/// Of a type as Parquet alone gives it.
fn with_children(data_type: &DataType, mut fields: Vec<FieldRef>) -> DataType {
    match data_type {
        DataType::List(_) => DataType::List(fields.remove(0)),
        DataType::Map(_, sorted) => DataType::Map(fields.remove(0), *sorted),
        DataType::Struct(_) => DataType::Struct(fields.into()),
        other => other.clone(),
    }
}

/// With each field that has no children changed, at any depth.
pub(super) fn map_leaves(field: &FieldRef, change: &impl Fn(Field) -> Field) -> FieldRef {
    let own = Field::clone(field);
    Arc::new(match children(field.data_type()) {
        [] => change(own),
        fields => {
            let fields = fields.iter().map(|field| map_leaves(field, change)).collect();
            own.with_data_type(with_children(field.data_type(), fields))
        }
    })
}

/// As plain bytes or text, if it is a UUID or JSON.
pub(super) fn without_extension(field: Field) -> Field {
    let mut metadata = field.metadata().clone();
    metadata.retain(|key, _| !key.starts_with("ARROW:extension:"));
    field.with_metadata(metadata)
}

/// Whether a file of these columns has to note its Arrow schema. Others do without, since it takes room in each part.
pub(super) fn needs_arrow_schema(fields: &[FieldRef]) -> bool {
    use DataType::*;
    fields.iter().any(|field| match field.data_type() {
        Duration(_) | Date64 | Time32(TimeUnit::Second) | Timestamp(TimeUnit::Second, _) => true,
        Interval(IntervalUnit::YearMonth) => true,
        Timestamp(_, Some(zone)) => &**zone != UTC,
        other => needs_arrow_schema(children(other)),
    })
}

/// How a file's columns are to be read, if they are to come out as they went in.
#[derive(Default)]
pub(super) struct WrittenTypes {
    pub fields: Vec<FieldRef>,
    /// What cannot be kept of them.
    pub warnings: BTreeSet<String>,
    /// Leaf columns of intervals, whose months the parquet crate would drop.
    pub intervals: Vec<usize>,
}

impl WrittenTypes {
    /// `plain` is the schema that `parquet` alone gives, and `noted` the writer's own, as the footer has it.
    pub fn of(plain: &Schema, parquet: &SchemaDescriptor, noted: Option<&str>, passes: impl Fn(&str) -> bool) -> Self {
        let noted = noted.and_then(|text| BASE64_STANDARD.decode(text).ok());
        let noted = noted.and_then(|bytes| arrow_ipc::convert::try_schema_from_ipc_buffer(&bytes).ok());
        let mut types = Self::default();
        let mut leaves = parquet.columns().iter().enumerate();
        for field in plain.fields() {
            let name = field.name();
            let mut column = ColumnTypes { leaves: &mut leaves, changes: Vec::new(), intervals: Vec::new() };
            let written = column.field(field, noted.as_ref().and_then(|noted| noted.field_with_name(name).ok()));
            if !passes(name) {
                types.fields.push(field.clone());
                continue;
            }
            let root = parquet.root_schema().get_fields().iter().find(|root| root.name() == name);
            if root.is_some_and(|root| holds_variant(root)) {
                column.changes.push("the bytes of its variants, and not as variants");
            }
            types
                .warnings
                .extend(column.changes.iter().map(|change| format!("its column `{name}` passes through as {change}")));
            types.intervals.extend(column.intervals);
            types.fields.push(written);
        }
        types
    }
}

fn holds_variant(node: &Type) -> bool {
    matches!(node.get_basic_info().logical_type_ref(), Some(LogicalType::Variant(_)))
        || node.is_group() && node.get_fields().iter().any(|child| holds_variant(child))
}

/// The walk through one column's fields.
struct ColumnTypes<'a, 'schema> {
    /// Parquet's columns, which are in the order of the fields that have no children.
    leaves: &'a mut dyn Iterator<Item = (usize, &'schema ColumnDescPtr)>,
    changes: Vec<&'static str>,
    intervals: Vec<usize>,
}

impl ColumnTypes<'_, '_> {
    fn field(&mut self, plain: &FieldRef, noted: Option<&Field>) -> FieldRef {
        if noted.is_some_and(|noted| {
            noted.extension_type_name().is_some_and(|name| Some(name) != plain.extension_type_name())
        }) {
            self.changes.push("its stored values, without their extension type");
        }
        let noted = match noted.map(Field::data_type) {
            Some(DataType::Dictionary(_, values)) => {
                self.changes.push("plain values, and not as categories");
                Some(&**values)
            }
            Some(list @ DataType::FixedSizeList(..)) => {
                self.changes.push("lists of any length");
                Some(list)
            }
            other => other,
        };
        let data_type = match children(plain.data_type()) {
            [] => match self.leaves.next() {
                Some((index, leaf)) => self.leaf(index, leaf, plain.data_type(), noted),
                None => plain.data_type().clone(),
            },
            fields => {
                let noted = noted.map_or(&[][..], children);
                let field = |(at, field)| self.field(field, noted.get(at).map(Arc::as_ref));
                with_children(plain.data_type(), fields.iter().enumerate().map(field).collect())
            }
        };
        Arc::new(Field::clone(plain).with_data_type(data_type))
    }

    fn leaf(&mut self, index: usize, leaf: &ColumnDescriptor, plain: &DataType, noted: Option<&DataType>) -> DataType {
        use DataType::*;
        match leaf.logical_type_ref() {
            Some(LogicalType::Time(time)) if time.is_adjusted_to_u_t_c && noted.is_none() => {
                self.changes.push("times of day, without the mark that they are in UTC");
            }
            Some(
                LogicalType::Bson | LogicalType::Geometry(_) | LogicalType::Geography(_) | LogicalType::_Unknown { .. },
            ) => {
                self.changes.push("plain bytes");
            }
            _ => {}
        }
        match (plain, noted) {
            // Nanoseconds reach only from 1677 to 2262. Spark, whose type this is, counts in microseconds.
            _ if leaf.physical_type() == PhysicalType::INT96 => match noted {
                Some(Timestamp(unit, zone)) => Timestamp(TimeUnit::Millisecond.max(*unit), zone.clone()),
                _ => {
                    self.changes.push("timestamps in microseconds, in place of INT96");
                    Timestamp(TimeUnit::Microsecond, None)
                }
            },
            (Binary, _) if leaf.converted_type() == ConvertedType::ENUM => {
                self.changes.push("strings, and not as an enum");
                Utf8
            }
            (Timestamp(unit, Some(_)), Some(Timestamp(_, zone @ Some(_)))) => Timestamp(*unit, zone.clone()),
            (Int64, Some(noted @ (Duration(_) | Date64 | Timestamp(..))))
            | (Int32, Some(noted @ Time32(_)))
            | (Interval(_), Some(noted @ Interval(IntervalUnit::YearMonth))) => noted.clone(),
            (Interval(_), _) => {
                self.intervals.push(index);
                plain.clone()
            }
            _ => plain.clone(),
        }
    }
}
