//! The input's other columns, which pass through to the output under one schema for all files.

use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray, new_null_array};
use arrow::compute::{CastOptions, cast_with_options};
use arrow::datatypes::{DataType, Field, FieldRef};
use arrow::error::ArrowError;

use super::Unit;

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

/// Adds one file's column to those of the files before it.
pub(super) fn merge(fields: &mut Vec<FieldRef>, field: &Field) -> Result<(), String> {
    let Some(known) = fields.iter_mut().find(|known| known.name() == field.name()) else {
        fields.push(Arc::new(field.clone().with_nullable(true)));
        return Ok(());
    };
    let common = common_type(known.data_type(), field.data_type()).ok_or_else(|| {
        format!("its column `{}` is {}, but {} in an earlier file", field.name(), field.data_type(), known.data_type())
    })?;
    *known = Arc::new(known.as_ref().clone().with_data_type(common));
    Ok(())
}

pub(super) fn common_type(a: &DataType, b: &DataType) -> Option<DataType> {
    let field = |a: &FieldRef, b: &FieldRef| {
        Some(Arc::new(Field::new(a.name(), common_type(a.data_type(), b.data_type())?, true)))
    };
    match (a, b) {
        _ if a == b => Some(a.clone()),
        (DataType::Null, known) | (known, DataType::Null) => Some(known.clone()),
        _ if a.is_integer() && b.is_integer() => Some(DataType::Int64),
        _ if a.is_numeric() && b.is_numeric() => Some(DataType::Float64),
        (DataType::Timestamp(a, zone), DataType::Timestamp(b, other)) if zone == other => {
            Some(DataType::Timestamp(*a.max(b), zone.clone()))
        }
        (DataType::List(a), DataType::List(b)) => field(a, b).map(DataType::List),
        (DataType::Struct(a), DataType::Struct(b)) if a.iter().map(|f| f.name()).eq(b.iter().map(|f| f.name())) => {
            a.iter().zip(b).map(|(a, b)| field(a, b)).collect::<Option<_>>().map(DataType::Struct)
        }
        _ => None,
    }
}

/// Gives a unit exactly these columns.
pub(super) fn conform(unit: &mut Unit, partitions: &[Partition], fields: &[FieldRef]) -> Result<(), ArrowError> {
    let rows = unit.rows.len();
    let column = |field: &FieldRef| {
        let own = unit.passed.iter().find(|(name, _)| name == field.name()).map(|(_, array)| array.slice(0, rows));
        let constant = || {
            let (_, value) = partitions.iter().find(|(name, _)| name == field.name())?;
            Some(Arc::new(std::iter::repeat_n(value.as_deref(), rows).collect::<StringArray>()) as ArrayRef)
        };
        let array = own.or_else(constant).unwrap_or_else(|| new_null_array(field.data_type(), rows));
        Ok((
            field.name().clone(),
            cast_with_options(&array, field.data_type(), &CastOptions { safe: false, ..CastOptions::default() })?,
        ))
    };
    unit.passed = fields.iter().map(column).collect::<Result<_, ArrowError>>()?;
    Ok(())
}
