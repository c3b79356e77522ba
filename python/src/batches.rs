//! Batches on their way from pyarrow and back. For a single scene, that takes as long as annotating it.

use std::sync::{Mutex, PoisonError};

use arrow_pyarrow::{PyArrowType, ToPyArrow};
use entiflow::arrow::array::{Array, RecordBatch, StructArray};
use entiflow::arrow::datatypes::SchemaRef;
use entiflow::arrow::ffi::FFI_ArrowArray;
use pyo3::prelude::*;

/// One that has crossed and is validated, and can be used again.
#[pyclass(frozen, module = "entiflow._native")]
pub struct Batch(pub RecordBatch);

#[pymethods]
impl Batch {
    #[new]
    fn new(batch: PyArrowType<RecordBatch>) -> Self {
        Self(batch.0)
    }
}

/// As `ToPyArrow` does, but the scene table's schema, with its dozens of nested fields, crosses only when it changes.
pub fn export(py: Python, batch: RecordBatch) -> PyResult<Bound<PyAny>> {
    let schema = exported_schema(py, batch.schema())?;
    // pyarrow moves the array out of this, and otherwise it is released here.
    let mut array = FFI_ArrowArray::new(&StructArray::from(batch).into_data());
    let address = (&raw mut array).expose_provenance();
    py.import("pyarrow")?.getattr("RecordBatch")?.call_method1("_import_from_c", (address, schema))
}

fn exported_schema(py: Python, schema: SchemaRef) -> PyResult<Bound<PyAny>> {
    // No Python runs while this is locked, so a thread that holds it never waits for the GIL.
    static LAST: Mutex<Option<(SchemaRef, Py<PyAny>)>> = Mutex::new(None);
    let last = || LAST.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, exported)) = last().as_ref().filter(|(known, _)| *known == schema) {
        return Ok(exported.bind(py).clone());
    }
    let exported = schema.to_pyarrow(py)?;
    let replaced = last().replace((schema, exported.clone().unbind()));
    drop(replaced);
    Ok(exported)
}
