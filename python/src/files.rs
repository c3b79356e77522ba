//! Reading whatever the command reads.

use std::sync::{Arc, Mutex, PoisonError};

use arrow_pyarrow::PyArrowType;
use entiflow::arrow::array::RecordBatch;
use entiflow::arrow::datatypes::Schema;
use entiflow::binding::{self, AuditResult, FoundScene, Settings, Sources, UnreadRow};
use pyo3::prelude::*;

use crate::waiting::{abandonable, stoppable};
use crate::{PyRemarks, exception, remarks};

type PyBatch = PyArrowType<RecordBatch>;
type PyTable = (PyArrowType<Schema>, Vec<(PyBatch, Vec<u64>)>);

fn sources(names: Vec<String>, tables: Vec<PyTable>) -> Sources {
    let table = |(schema, batches): PyTable| {
        (Arc::new(schema.0), batches.into_iter().map(|(batch, numbers)| (batch.0, numbers)).collect())
    };
    Sources { names, tables: tables.into_iter().map(table).collect() }
}

#[pyclass(frozen, module = "entiflow._native")]
pub struct SceneReader(Mutex<binding::SceneReader>);

/// A row's place, its image and what is wrong with it.
type PyUnreadRow = (String, Option<String>, String);

impl SceneReader {
    fn with<T: Send>(&self, py: Python, work: impl FnOnce(&mut binding::SceneReader) -> T + Send) -> T {
        py.detach(|| work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

#[pymethods]
impl SceneReader {
    #[new]
    fn new(
        py: Python,
        names: Vec<String>,
        tables: Vec<PyTable>,
        settings: &str,
        pictures: Option<String>,
    ) -> PyResult<Self> {
        let sources = sources(names, tables);
        let settings = Settings::from_json(settings).map_err(exception)?;
        let reader = abandonable(py, move || binding::SceneReader::open(&sources, &settings, pictures.as_deref()))?;
        Ok(Self(Mutex::new(reader)))
    }

    fn schema(&self, py: Python) -> PyArrowType<Schema> {
        PyArrowType(Schema::clone(&self.with(py, |reader| reader.schema())))
    }

    fn remarks(&self, py: Python) -> PyRemarks {
        remarks(self.with(py, |reader| reader.remarks()))
    }

    fn next_batch(&self, py: Python) -> PyResult<Option<(PyBatch, Vec<PyUnreadRow>)>> {
        let Some((batch, unread)) = self.with(py, |reader| reader.next_batch()).map_err(exception)? else {
            return Ok(None);
        };
        let unread = unread.into_iter().map(|UnreadRow { place, image_id, cause }| (place, image_id, cause));
        Ok(Some((PyArrowType(batch), unread.collect())))
    }
}

#[pyclass(frozen, module = "entiflow._native")]
pub struct LabelledScenes(Arc<binding::LabelledScenes>);

/// A JPEG, and the width and height that the boxes refer to.
type PyPicture = (Vec<u8>, [f64; 2]);

#[pymethods]
impl LabelledScenes {
    #[new]
    fn new(py: Python, names: Vec<String>, tables: Vec<PyTable>) -> PyResult<Self> {
        let sources = sources(names, tables);
        abandonable(py, move || binding::LabelledScenes::open(&sources)).map(|scenes| Self(Arc::new(scenes)))
    }

    fn remarks(&self) -> PyRemarks {
        remarks(self.0.remarks())
    }

    /// Returns its text, its figures as JSON, its captions and its warnings.
    fn audit(&self, py: Python, settings: &str, top: usize) -> PyResult<(String, String, Vec<PyBatch>, Vec<String>)> {
        let settings = Settings::from_json(settings).map_err(exception)?;
        let AuditResult { text, figures, captions, warnings } =
            stoppable(py, None, |go_on| self.0.audit(&settings, top, go_on))?;
        Ok((text, figures, captions.into_iter().map(PyArrowType).collect(), warnings))
    }

    /// Returns the row, its text, its picture, and why that is missing.
    fn find(
        &self,
        py: Python,
        image_id: String,
        pictures: Option<String>,
    ) -> PyResult<(PyBatch, String, Option<PyPicture>, Option<String>)> {
        let scenes = self.0.clone();
        let FoundScene { row, text, picture } = abandonable(py, move || scenes.find(&image_id, pictures.as_deref()))?;
        Ok(match picture.transpose() {
            Ok(picture) => (PyArrowType(row), text, picture, None),
            Err(fault) => (PyArrowType(row), text, None, Some(fault.to_string())),
        })
    }
}
