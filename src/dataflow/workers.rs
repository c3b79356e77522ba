//! Starts a process's timely workers, connected to those of the other processes.

use std::mem::ManuallyDrop;
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use timely::communication::allocator::zero_copy::initialize::{CommsGuard, initialize_networking_from_sockets};
use timely::communication::allocator::{Allocator, ProcessBuilder};
use timely::dataflow::InputHandleVec;
use timely::worker::Worker;

use super::operators::{self, Handles};
use super::shared::Shared;
use crate::error::{Error, Result};

/// Makes a worker's ends of the channels, which it has to do on its own thread.
type Builder = Box<dyn FnOnce() -> Allocator + Send>;

/// Timely panics when a connection breaks, and would panic again if a worker were dropped after that. So it is dropped
/// only once its dataflow has ended.
pub(super) struct GuardedWorker {
    worker: Option<ManuallyDrop<Worker>>,
    is_in_cluster: bool,
}

impl GuardedWorker {
    fn start(builder: Builder, shared: &Arc<Shared>) -> (Self, Handles) {
        // Workers wait for whole units, so spinning would only take a core from another.
        let config = timely::WorkerConfig::default().idle_spin(Duration::ZERO);
        let mut worker = Worker::new(config, builder(), Some(Instant::now()));
        let handles = operators::build(&mut worker, shared);
        (Self { worker: Some(ManuallyDrop::new(worker)), is_in_cluster: shared.team.workers.len() > 1 }, handles)
    }

    /// Does what there is to do, or else waits up to so long for something. Returns whether the dataflow goes on.
    pub fn step(&mut self, patience: Duration) -> Result<bool> {
        let Some(mut worker) = self.worker.take() else { return Ok(false) };
        match catch_unwind(AssertUnwindSafe(|| worker.step_or_park(Some(patience)))) {
            Ok(true) => self.worker = Some(worker),
            Ok(false) => drop(catch_unwind(AssertUnwindSafe(|| drop(ManuallyDrop::into_inner(worker))))),
            Err(_) if self.is_in_cluster => {
                return Err(Error::Failed("lost the connection to another process of the cluster".into()));
            }
            Err(panic) => return Err(Error::bug(&*panic)),
        }
        Ok(self.worker.is_some())
    }
}

/// An input that does not panic when a connection has broken. The worker's next step says that it has.
pub(super) struct GuardedInput<T: Clone + 'static>(Option<InputHandleVec<usize, T>>);

impl<T: Clone + 'static> GuardedInput<T> {
    pub fn new(input: InputHandleVec<usize, T>) -> Self {
        Self(Some(input))
    }

    /// Timely sends nothing until time moves on, so this moves it one further.
    pub fn send_at(&mut self, time: usize, records: impl IntoIterator<Item = T>) {
        self.advance_to(time);
        self.guarded(|input| records.into_iter().for_each(|record| input.send(record)));
        self.advance_to(time + 1);
    }

    pub fn advance_to(&mut self, time: usize) {
        self.guarded(|input| input.advance_to(time));
    }

    pub fn close(&mut self) {
        let input = self.0.take();
        let _ = catch_unwind(AssertUnwindSafe(|| drop(input)));
    }

    fn guarded(&mut self, change: impl FnOnce(&mut InputHandleVec<usize, T>)) {
        let _ = catch_unwind(AssertUnwindSafe(|| self.0.as_mut().map(change)));
    }
}

impl<T: Clone + 'static> Drop for GuardedInput<T> {
    fn drop(&mut self) {
        self.close();
    }
}

/// The calling thread's worker, and the threads that carry a cluster's traffic.
pub(super) struct Started {
    pub clerk: GuardedWorker,
    pub handles: Handles,
    pub network: Option<CommsGuard>,
}

/// `sockets` has one for each other process, if this one is in a cluster.
pub(super) fn start(shared: &Arc<Shared>, sockets: Option<Vec<Option<TcpStream>>>) -> Result<Started> {
    let threads = shared.team.threads();
    let hooks = timely::communication::Hooks::default();
    // Typed channels move values within a process, and do not serialise them.
    let local = ProcessBuilder::new_typed_vector(threads, hooks.refill.clone(), hooks.spill.clone());
    let (mut builders, network): (Vec<_>, _) = match sockets {
        None => (local.into_iter().map(|own| Box::new(|| Allocator::Process(own.build())) as Builder).collect(), None),
        Some(sockets) => {
            let (builders, network) =
                initialize_networking_from_sockets(local, sockets, shared.team.process, threads, hooks)
                    .map_err(|cause| Error::Failed(format!("cannot use the cluster's connections: {cause}")))?;
            (
                builders.into_iter().map(|own| Box::new(|| Allocator::Tcp(own.build())) as Builder).collect(),
                Some(network),
            )
        }
    };
    for builder in builders.drain(1..) {
        shared.spawn(move |shared| {
            shared.attempt(|| {
                let (mut worker, _) = GuardedWorker::start(builder, shared);
                while shared.failure().is_none() && worker.step(super::MOMENT)? {}
                Ok(())
            });
        });
    }
    // The others would wait for ever for a thread that could not start.
    if let Some(failure) = shared.failure() {
        std::mem::forget(network);
        return Err(failure.clone());
    }
    let (clerk, handles) = GuardedWorker::start(builders.remove(0), shared);
    Ok(Started { clerk, handles, network })
}
