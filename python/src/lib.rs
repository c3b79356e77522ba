//! `entiflow._native`: converts between Python's values and `entiflow::binding`, and releases the GIL around the work.
//!
//! What users call is in `python/entiflow/`, and `_native.pyi` there has the types of all that is here.

mod batches;
mod dicts;
mod files;
mod tables;
mod waiting;

use std::ffi::OsString;

use entiflow::Error;
use entiflow::binding::Remarks;
use pyo3::prelude::*;

/// It serves only this library's own allocations, and leaves `malloc` alone.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An exception of the package's own, whose message names keywords and not flags.
fn exception(error: Error) -> PyErr {
    let is_of_input = !matches!(error, Error::Failed(_));
    Python::attach(|py| {
        let made = py
            .import("entiflow._errors")
            .and_then(|errors| errors.call_method1("from_engine", (error.to_string(), is_of_input)));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// Notes and warnings.
type PyRemarks = (Vec<String>, Vec<String>);

fn remarks(Remarks { notes, warnings }: Remarks) -> PyRemarks {
    (notes, warnings)
}

#[pyfunction]
fn run_command(py: Python, arguments: Vec<OsString>) -> u8 {
    py.detach(|| entiflow::binding::run_command(arguments))
}

/// Those that this process may use, as a batch scheduler or a container limits them.
#[pyfunction]
fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

#[pymodule]
fn _native(module: &Bound<PyModule>) -> PyResult<()> {
    entiflow::binding::silence_panics();
    module.add("VERSION", env!("CARGO_PKG_VERSION"))?;
    module.add_function(wrap_pyfunction!(run_command, module)?)?;
    module.add_function(wrap_pyfunction!(cores, module)?)?;
    module.add_function(wrap_pyfunction!(dicts::plain_batch, module)?)?;
    module.add_function(wrap_pyfunction!(tables::resolve_settings, module)?)?;
    module.add_class::<batches::Batch>()?;
    module.add_class::<tables::Engine>()?;
    module.add_class::<tables::TableAnnotator>()?;
    module.add_class::<files::SceneReader>()?;
    module.add_class::<files::LabelledScenes>()
}
