//! The input's other columns, which pass through to the output under one schema for all files.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, make_array, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef};

use super::Unit;
use super::parquet_types::{UTC, without_extension};

/// A value that a folder's name gives all rows below it, as in `split=val/`.
pub(super) type Partition = (String, Option<String>);

pub(super) fn partitions(path: &str) -> Vec<Partition> {
    let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let named =
        path.rsplit('/').skip(1).filter_map(|folder| folder.split_once('=')).filter(|(name, _)| !name.is_empty());
    named
        .map(|(name, value)| (decoded(name), (value != "__HIVE_DEFAULT_PARTITION__").then(|| decoded(value))))
        .collect()
}

/// Those that have a value.
pub(super) fn constants(partitions: &[Partition]) -> Vec<(&str, &str)> {
    partitions.iter().filter_map(|(name, value)| Some((&**name, value.as_deref()?))).collect()
}

/// Adds one file's column to those of the files before it. Returns a warning if that changes the column's type.
pub(super) fn merge(fields: &mut Vec<FieldRef>, field: &Field) -> Result<Option<String>, String> {
    let name = field.name();
    let Some(known) = fields.iter_mut().find(|known| known.name() == name) else {
        fields.push(Arc::new(field.clone().with_nullable(true)));
        return Ok(None);
    };
    let [own_type, known_type] = [field, known].map(type_name);
    let difference = format!("its column `{name}` is {own_type}, but {known_type} in an earlier file");
    let common = common_field(known, field).ok_or_else(|| difference.clone())?;
    let common_type = type_name(&common);
    let is_widened = common_type != known_type && !known_type.contains(UNTYPED);
    let is_widened = is_widened || common_type != own_type && !own_type.contains(UNTYPED);
    *known = common;
    Ok(is_widened.then(|| format!("{difference}, and passes through as {common_type}")))
}

/// The type of a column that has only nulls.
const UNTYPED: &str = "Null";

/// Without the names and the nullability of its inner fields, which writers differ in.
fn type_name(field: &Field) -> String {
    match (field.extension_type_name(), field.data_type()) {
        (Some(extension), _) => extension.trim_start_matches("arrow.").to_uppercase(),
        (_, DataType::List(item)) => format!("a list of {}", type_name(item)),
        (_, DataType::Struct(fields)) => {
            let fields: Vec<_> = fields.iter().map(|field| format!("{}: {}", field.name(), type_name(field))).collect();
            format!("{{{}}}", fields.join(", "))
        }
        (_, other) => other.to_string(),
    }
}

fn common_field(a: &Field, b: &Field) -> Option<FieldRef> {
    let common = match (a.data_type(), b.data_type()) {
        (DataType::Null, _) => b.clone().with_name(a.name()),
        (_, DataType::Null) => a.clone(),
        _ if a.extension_type_name() == b.extension_type_name() => a.clone(),
        _ => without_extension(a.clone()),
    };
    Some(Arc::new(common.with_data_type(common_type(a.data_type(), b.data_type())?).with_nullable(true)))
}

pub(super) fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (DataType::Null, known) | (known, DataType::Null) => Some(known.clone()),
        _ if a.is_integer() && b.is_integer() => Some(DataType::Int64),
        _ if a.is_numeric() && b.is_numeric() => Some(DataType::Float64),
        (DataType::Timestamp(a, zone), DataType::Timestamp(b, other)) if zone.is_some() == other.is_some() => {
            Some(DataType::Timestamp(*a.max(b), if zone == other { zone.clone() } else { Some(UTC.into()) }))
        }
        (DataType::Duration(a), DataType::Duration(b)) => Some(DataType::Duration(*a.max(b))),
        (DataType::List(a), DataType::List(b)) => common_field(a, b).map(DataType::List),
        (DataType::Struct(a), DataType::Struct(b)) if a.iter().map(|f| f.name()).eq(b.iter().map(|f| f.name())) => {
            a.iter().zip(b).map(|(a, b)| common_field(a, b)).collect::<Option<_>>().map(DataType::Struct)
        }
        _ => None,
    }
}

/// Gives a unit exactly these columns.
pub(super) fn conform(unit: &mut Unit, partitions: &[Partition], fields: &[FieldRef]) -> Result<(), String> {
    let rows = unit.rows.len();
    let column = |field: &FieldRef| {
        let own = unit.passed.iter().find(|(name, _)| name == field.name()).map(|(_, array)| array.slice(0, rows));
        let constant = || {
            let (_, value) = partitions.iter().find(|(name, _)| name == field.name())?;
            Some(Arc::new(std::iter::repeat_n(value.as_deref(), rows).collect::<StringArray>()) as ArrayRef)
        };
        let array = own.or_else(constant).unwrap_or_else(|| new_null_array(field.data_type(), rows));
        let name = field.name();
        let cast = strictly(&array, field.data_type()).filter(|_| fits(&array, field.data_type())).ok_or_else(|| {
            let common = type_name(field);
            format!("its column `{name}` has a value that {common} cannot hold, as other files need; give all files one type for it")
        })?;
        Ok((name.clone(), cast))
    };
    unit.passed = fields.iter().map(column).collect::<Result<_, String>>()?;
    Ok(())
}

pub(super) fn strictly(array: &ArrayRef, data_type: &DataType) -> Option<ArrayRef> {
    cast_with_options(array, data_type, &CastOptions { safe: false, ..CastOptions::default() }).ok()
}

/// Whether its integers and decimals keep all their digits where this type has floats.
fn fits(array: &ArrayRef, common: &DataType) -> bool {
    let child = |at: usize| make_array(array.to_data().child_data()[at].clone());
    match (array.data_type(), common) {
        (own, _) if own == common => true,
        (DataType::List(_), DataType::List(item)) => fits(&child(0), item.data_type()),
        (DataType::Struct(_), DataType::Struct(fields)) => {
            fields.iter().enumerate().all(|(at, field)| fits(&child(at), field.data_type()))
        }
        (own, DataType::Float64) if own.is_numeric() && !own.is_floating() => {
            strictly(array, common).and_then(|floats| strictly(&floats, own)).is_some_and(|back| *back == **array)
        }
        _ => true,
    }
}
