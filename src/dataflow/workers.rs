//! A process's timely workers, and what they share.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, RecvTimeoutError, bounded};

use super::{Job, operators};
use crate::error::{Error, Result};
use crate::formats::{Loaded, PartEncoder};
use crate::table::Folder;

#[derive(Default)]
pub(super) struct Progress {
    rows: AtomicU64,
    rejects: AtomicU64,
    /// Rises whenever any work gets done.
    ticks: AtomicU64,
}

impl Progress {
    pub fn tick(&self) {
        self.ticks.fetch_add(1, Relaxed);
    }

    pub fn add_rows(&self, rows: usize) {
        self.rows.fetch_add(rows as u64, Relaxed);
        self.tick();
    }

    pub fn add_rejects(&self, rejects: u64) {
        self.rejects.fetch_add(rejects, Relaxed);
    }

    /// Rows, rejects and ticks.
    pub fn read(&self) -> [u64; 3] {
        [&self.rows, &self.rejects, &self.ticks].map(|count| count.load(Relaxed))
    }
}

pub(super) struct Shared {
    pub job: Arc<Job>,
    pub folder: Arc<Folder>,
    pub encoder: PartEncoder,
    pub progress: Progress,
    queue: Mutex<std::vec::IntoIter<usize>>,
    /// The first failure, which stops every worker.
    failure: OnceLock<Error>,
}

impl Shared {
    pub fn is_stopped(&self) -> bool {
        self.failure.get().is_some()
    }

    /// Does some work unless the run has stopped, and stops the run if it fails.
    ///
    /// A panic that left an operator would leave the other workers waiting for this one for ever.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Option<T> {
        if self.is_stopped() {
            return None;
        }
        let outcome = catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| Err(Error::bug(&*panic)));
        outcome.map_err(|error| self.failure.set(error)).ok()
    }

    /// Fetched under the queue's lock, so that a file that cannot be skipped through is read in order.
    pub fn take_unit(&self) -> Result<Option<(usize, Instant, Loaded)>> {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let (Some(unit), started) = (queue.next(), Instant::now()) else { return Ok(None) };
        #[cfg(test)]
        assert_ne!(Some(unit), self.job.panic_at_unit, "a test's panic");
        Ok(Some((unit, started, self.job.input.fetch(unit)()?)))
    }
}

pub(super) struct Workers {
    shared: Arc<Shared>,
    /// Disconnects when the workers have ended.
    running: Receiver<()>,
}

impl Workers {
    pub fn start(job: Arc<Job>, folder: Arc<Folder>, units: Vec<usize>) -> Self {
        let threads = job.workers.min(units.len()).max(1);
        let encoder = PartEncoder::new(&job.input.passed, &job.setup.engine.pipeline, &job.setup.engine.model.hash);
        let shared = Arc::new(Shared {
            job,
            folder,
            encoder,
            progress: Progress::default(),
            queue: Mutex::new(units.into_iter()),
            failure: OnceLock::new(),
        });
        let (alive, running) = bounded(0);
        let own = shared.clone();
        std::thread::spawn(move || {
            let _alive = alive;
            let shared = own.clone();
            own.attempt(|| {
                let guards =
                    timely::execute(timely::Config::process(threads), move |worker| operators::build(worker, &shared));
                guards
                    .and_then(|guards| guards.join().into_iter().try_for_each(|ended| ended.map(drop)))
                    .map_err(Error::Failed)
            });
        });
        Self { shared, running }
    }

    pub fn progress(&self) -> &Progress {
        &self.shared.progress
    }

    /// Waits a moment, and says whether all units are done.
    pub fn wait(&self, moment: Duration) -> Result<bool> {
        let ended = self.running.recv_timeout(moment) != Err(RecvTimeoutError::Timeout);
        self.shared.failure.get().map_or(Ok(ended), |error| Err(error.clone()))
    }
}

impl Drop for Workers {
    /// A worker that is stuck on a disk or a store is left behind: whatever it writes is whole.
    fn drop(&mut self) {
        let _ = self.shared.failure.set(Error::Failed("stopped".into()));
        let _ = self.running.recv_timeout(Duration::from_secs(3));
    }
}
