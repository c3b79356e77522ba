//! What the threads of one process share during a run.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crossbeam::queue::SegQueue;
use timely::scheduling::SyncActivator;

use super::Job;
use super::team::Team;
use crate::error::{Error, Result};
use crate::formats::PartEncoder;
use crate::table::Folder;

pub(super) struct Shared {
    pub job: Arc<Job>,
    pub team: Team,
    pub encoder: PartEncoder,
    /// Known once process 0 has planned the run.
    pub folder: OnceLock<Folder>,
    /// The workers that have room for a unit.
    pub asking: SegQueue<usize>,
    /// Wakes the clerk's operator that answers them.
    pub loader: OnceLock<SyncActivator>,
    /// From the start of their reading to the end of their writing.
    pub units_under_way: AtomicUsize,
    /// Scenes on their way to an ILP worker.
    pub searches_waiting: AtomicUsize,
    pub rows_solved: AtomicU64,
    /// The threads that are still running.
    threads: AtomicUsize,
    /// The first failure, which stops them all.
    failure: OnceLock<Error>,
}

impl Shared {
    pub fn new(job: Arc<Job>, team: Team) -> Self {
        let engine = &job.setup.engine;
        Self {
            encoder: PartEncoder::new(job.input.version(), &job.input.passed, &engine.pipeline, &engine.model.hash),
            job,
            team,
            folder: OnceLock::new(),
            asking: SegQueue::new(),
            loader: OnceLock::new(),
            units_under_way: AtomicUsize::new(0),
            searches_waiting: AtomicUsize::new(0),
            rows_solved: AtomicU64::new(0),
            threads: AtomicUsize::new(0),
            failure: OnceLock::new(),
        }
    }

    pub fn failure(&self) -> Option<&Error> {
        self.failure.get()
    }

    pub fn stop(&self, cause: Error) {
        let _ = self.failure.set(cause);
    }

    /// Does some work unless the run has stopped, and stops the run if it fails.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        if self.failure().is_some() {
            return None;
        }
        let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::bug(&*panic)));
        outcome.map_err(|cause| self.stop(cause)).ok()
    }

    /// Starts a thread that the end of the run waits a moment for.
    pub fn spawn(self: &Arc<Self>, work: impl FnOnce(&Arc<Self>) + Send + 'static) {
        let shared = self.clone();
        self.threads.fetch_add(1, Relaxed);
        let started = std::thread::Builder::new().spawn(move || {
            work(&shared);
            shared.threads.fetch_sub(1, Relaxed);
        });
        if let Err(cause) = started {
            self.stop(Error::Failed(format!("cannot start a thread: {cause}")));
        }
    }

    pub fn await_threads(&self, patience: Duration) {
        let started = Instant::now();
        while self.threads.load(Relaxed) > 0 && started.elapsed() < patience {
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    pub fn wake_loader(&self) {
        if let Some(loader) = self.loader.get() {
            // It fails only once the clerk has ended.
            let _ = loader.activate();
        }
    }

    /// Rises whenever any work gets done. Skipping through a compressed file is work too.
    pub fn work_done(&self) -> u64 {
        self.rows_solved.load(Relaxed) + crate::storage::bytes_read()
    }
}
