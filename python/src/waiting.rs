//! Long work without the GIL, which Ctrl-C still ends.

use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use entiflow::Error;
use pyo3::prelude::*;

use crate::exception;

/// Taking the GIL from a busy thread costs 5 ms, so this is as seldom as feels prompt.
const PATIENCE: Duration = Duration::from_millis(100);

/// For work that often calls the closure that it is given. It ends at a signal, or once `stop`, an event, is set.
pub fn stoppable<T: Send>(
    py: Python,
    stop: Option<&Py<PyAny>>,
    work: impl FnOnce(&mut dyn FnMut() -> Result<(), Error>) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let is_stopped = |py: Python| {
        py.check_signals()?;
        stop.map_or(Ok(false), |stop| stop.call_method0(py, "is_set")?.is_truthy(py))
    };
    let mut raised = None;
    let outcome = py.detach(|| {
        let mut asked = Instant::now();
        work(&mut || {
            if asked.elapsed() < PATIENCE {
                return Ok(());
            }
            asked = Instant::now();
            match Python::attach(is_stopped) {
                Ok(false) => return Ok(()),
                Ok(true) => {}
                Err(interruption) => raised = Some(interruption),
            }
            Err(Error::Failed("interrupted".into()))
        })
    });
    outcome.map_err(|error| raised.unwrap_or_else(|| exception(error)))
}

/// For work that cannot be stopped, such as parsing one large file. At a signal it is left to finish unheeded.
pub fn abandonable<T: Send + 'static>(
    py: Python,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> PyResult<T> {
    let (sender, receiver) = channel();
    let worker = std::thread::Builder::new().spawn(move || drop(sender.send(work())))?;
    py.detach(move || {
        loop {
            match receiver.recv_timeout(PATIENCE) {
                Ok(outcome) => return outcome.map_err(exception),
                Err(RecvTimeoutError::Timeout) => Python::attach(|py| py.check_signals())?,
                Err(RecvTimeoutError::Disconnected) => std::panic::resume_unwind(worker.join().unwrap_err()),
            }
        }
    })
}
