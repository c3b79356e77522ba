//! Dicts of plain values as an Arrow batch, in the types that pyarrow would infer.
//!
//! pyarrow's own conversion imports pandas, which takes several times as long as loading the model. So it is left only
//! the lists that this gives up on: those with other values, such as dates, or with values of unlike kinds.

use std::sync::Arc;

use arrow_pyarrow::PyArrowType;
use entiflow::arrow::array::{
    ArrayRef, AsArray, BooleanArray, Float64Array, Int64Array, ListArray, NullArray, RecordBatch, StringArray,
    StructArray,
};
use entiflow::arrow::buffer::{NullBuffer, OffsetBuffer};
use entiflow::arrow::datatypes::Field;
use indexmap::IndexMap;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString};

/// `None` stands for Python's, and for a key that a dict lacks.
type Values<'py> = Vec<Option<Bound<'py, PyAny>>>;

/// A list that holds itself has no end.
const DEEPEST: usize = 16;
/// Each key of any dict is a column for all, so dicts that are maps would take the square of their room.
const MOST_KEYS: usize = 256;
/// Past this, a float cannot hold every integer.
const LARGEST_EXACT: u64 = 1 << f64::MANTISSA_DIGITS;

#[pyfunction]
pub fn plain_batch(rows: Vec<Bound<PyAny>>) -> Option<PyArrowType<RecordBatch>> {
    let rows = structs(&rows.into_iter().map(Some).collect(), 0)?;
    Some(PyArrowType(rows.as_struct().into()))
}

fn present(value: Bound<PyAny>) -> Option<Bound<PyAny>> {
    (!value.is_none()).then_some(value)
}

fn column(values: &Values, depth: usize) -> Option<ArrayRef> {
    let Some(first) = values.iter().flatten().next() else { return Some(Arc::new(NullArray::new(values.len()))) };
    if depth > DEEPEST {
        None
    } else if first.is_exact_instance_of::<PyString>() {
        let texts = each(values, |value| value.cast_exact::<PyString>().ok()?.to_str().ok())?;
        i32::try_from(texts.iter().flatten().map(|text| text.len()).sum::<usize>()).ok()?;
        Some(Arc::new(StringArray::from(texts)))
    } else if first.is_exact_instance_of::<PyBool>() {
        Some(Arc::new(BooleanArray::from(each(values, |value| Some(value.cast_exact::<PyBool>().ok()?.is_true()))?)))
    } else if first.is_exact_instance_of::<PyList>() {
        lists(values, depth)
    } else if first.is_exact_instance_of::<PyDict>() {
        structs(values, depth)
    } else if let Some(integers) = each(values, integer) {
        Some(Arc::new(Int64Array::from(integers)))
    } else {
        Some(Arc::new(Float64Array::from(each(values, float)?)))
    }
}

/// `None` if any value is of another kind.
fn each<'a, 'py, T>(
    values: &'a Values<'py>,
    read: impl Fn(&'a Bound<'py, PyAny>) -> Option<T>,
) -> Option<Vec<Option<T>>> {
    values.iter().map(|value| value.as_ref().map_or(Some(None), |value| read(value).map(Some))).collect()
}

fn integer(value: &Bound<PyAny>) -> Option<i64> {
    value.cast_exact::<PyInt>().ok()?.extract().ok()
}

fn float(value: &Bound<PyAny>) -> Option<f64> {
    match value.cast_exact::<PyFloat>() {
        Ok(number) => Some(number.value()),
        Err(_) => integer(value).filter(|whole| whole.unsigned_abs() <= LARGEST_EXACT).map(|whole| whole as f64),
    }
}

fn nulls(values: &Values) -> Option<NullBuffer> {
    Some(values.iter().map(Option::is_some).collect::<NullBuffer>()).filter(|nulls| nulls.null_count() > 0)
}

fn lists(values: &Values, depth: usize) -> Option<ArrayRef> {
    let lists = each(values, |value| value.cast_exact::<PyList>().ok())?;
    let items = column(&lists.iter().flatten().flat_map(|list| list.iter()).map(present).collect(), depth + 1)?;
    let offsets = OffsetBuffer::try_from_lengths(lists.iter().map(|list| list.map_or(0, |list| list.len()))).ok()?;
    let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
    Some(Arc::new(ListArray::try_new(field, offsets, items, nulls(values)).ok()?))
}

fn structs(values: &Values, depth: usize) -> Option<ArrayRef> {
    let dicts = each(values, |value| value.cast_exact::<PyDict>().ok())?;
    let mut by_key = IndexMap::<String, Values>::new();
    for (row, dict) in dicts.iter().enumerate() {
        for (key, value) in dict.iter().flat_map(|dict| dict.iter()) {
            let key = key.cast_exact::<PyString>().ok()?.to_str().ok()?;
            let index =
                by_key.get_index_of(key).unwrap_or_else(|| by_key.insert_full(key.into(), vec![None; dicts.len()]).0);
            if index >= MOST_KEYS || key.contains('\0') {
                return None;
            }
            by_key[index][row] = present(value);
        }
    }
    let columns: Vec<ArrayRef> = by_key.values().map(|values| column(values, depth + 1)).collect::<Option<_>>()?;
    let fields = by_key.keys().zip(&columns).map(|(key, column)| Field::new(key, column.data_type().clone(), true));
    Some(Arc::new(StructArray::try_new_with_length(fields.collect(), columns, nulls(values), values.len()).ok()?))
}
