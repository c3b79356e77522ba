//! Annotating batches.

use std::path::PathBuf;
use std::sync::Arc;

use arrow_pyarrow::PyArrowType;
use entiflow::arrow::datatypes::Schema;
use entiflow::binding::{self, BadRow, Settings};
use pyo3::prelude::*;

use crate::batches::{Batch, export};
use crate::waiting::stoppable;
use crate::{PyRemarks, exception, remarks};

/// Returns the settings as JSON, and the model file that the pipeline names.
#[pyfunction]
pub fn resolve_settings(pipeline: &str, options: &str) -> PyResult<(String, Option<PathBuf>)> {
    let settings = Settings::new(pipeline, options).map_err(exception)?;
    Ok((settings.to_json(), settings.model()))
}

#[pyclass(frozen, module = "entiflow._native")]
pub struct Engine(entiflow::Engine);

#[pymethods]
impl Engine {
    #[new]
    fn new(py: Python, settings: &str, model: Option<(String, Bound<pyo3::types::PyBytes>)>) -> PyResult<Self> {
        let model = model.as_ref().map(|(name, bytes)| (name.as_str(), bytes.as_bytes()));
        py.detach(|| Settings::from_json(settings)?.engine(model)).map(Self).map_err(exception)
    }
}

#[pyclass(module = "entiflow._native")]
pub struct TableAnnotator(binding::TableAnnotator);

/// A row's index in its batch, its image and what is wrong with it.
type PyBadRow = (usize, Option<String>, String);

#[pymethods]
impl TableAnnotator {
    #[new]
    fn new(engine: &Engine, schema: PyArrowType<Schema>) -> PyResult<Self> {
        binding::TableAnnotator::new(&engine.0, Arc::new(schema.0)).map(Self).map_err(exception)
    }

    fn read_columns(&self) -> Vec<String> {
        self.0.read_columns()
    }

    fn passed_columns(&self) -> Vec<(String, String)> {
        self.0.passed_columns()
    }

    fn has_row_per_caption(&self) -> bool {
        self.0.has_row_per_caption()
    }

    fn check(&mut self, py: Python, sample: &Batch) -> PyResult<PyRemarks> {
        py.detach(|| self.0.check(sample.0.clone())).map(remarks).map_err(exception)
    }

    fn annotate<'py>(
        &self,
        py: Python<'py>,
        batch: &Batch,
        row_numbers: Vec<u64>,
        stop: Option<Py<PyAny>>,
    ) -> PyResult<(Bound<'py, PyAny>, Vec<PyBadRow>)> {
        let (table, bad_rows) = stoppable(py, stop.as_ref(), |go_on| self.0.annotate(&batch.0, &row_numbers, go_on))?;
        let bad_rows = bad_rows.into_iter().map(|BadRow { index, image_id, cause }| (index, image_id, cause));
        Ok((export(py, table)?, bad_rows.collect()))
    }

    fn warnings(&self) -> Vec<String> {
        self.0.warnings()
    }
}
