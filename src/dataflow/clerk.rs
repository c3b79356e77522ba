//! A process's main thread during a run. It steps the clerk's operators, talks to the other clerks and watches them.

use std::mem::ManuallyDrop;
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use timely::communication::allocator::zero_copy::initialize::CommsGuard;
use timely::dataflow::ProbeHandle;

use super::operators::{Inbox, Letter};
use super::peers::{Message, Peers, SILENCE};
use super::shared::Shared;
use super::workers::{self, GuardedInput, GuardedWorker, Started};
use super::{MOMENT, Watcher};
use crate::error::{Error, Result};
use crate::table::Receipt;

const HEARTBEAT: Duration = Duration::from_millis(500);
/// How long the end of a run waits for its threads, and a failure for its last message to arrive.
const GRACE: Duration = Duration::from_secs(3);

pub(super) struct Clerk<'a> {
    pub shared: Arc<Shared>,
    pub peers: Peers,
    /// These three are the leader's.
    pub deals: GuardedInput<usize>,
    pub receipts: Inbox<Receipt>,
    pub probe: ProbeHandle<usize>,
    /// About how many rows this process will do. The watcher is told nothing before this is known.
    pub expected_rows: Option<u64>,
    worker: GuardedWorker,
    /// A message's timestamp is only its number.
    outbox: GuardedInput<Letter<Message>>,
    messages_sent: usize,
    messages: Inbox<Message>,
    /// Dropping it waits for every peer.
    network: ManuallyDrop<Option<CommsGuard>>,
    watcher: Watcher<'a>,
    last_heartbeat: Instant,
    last_look: Option<Instant>,
}

impl<'a> Clerk<'a> {
    pub fn start(shared: Shared, sockets: Option<Vec<Option<TcpStream>>>, watcher: Watcher<'a>) -> Result<Self> {
        let shared = Arc::new(shared);
        let Started { clerk, handles, network } = workers::start(&shared, sockets)?;
        let hosts = shared.job.hosts.iter();
        let names = hosts.flat_map(|hosts| shared.team.other_processes().map(|process| (process, hosts.name(process))));
        Ok(Self {
            peers: Peers::new(names),
            deals: GuardedInput::new(handles.deals),
            receipts: handles.receipts,
            probe: handles.probe,
            expected_rows: None,
            worker: clerk,
            outbox: GuardedInput::new(handles.outbox),
            messages_sent: 0,
            messages: handles.messages,
            network: ManuallyDrop::new(network),
            watcher,
            last_heartbeat: Instant::now(),
            last_look: None,
            shared,
        })
    }

    pub fn rows_done(&self) -> u64 {
        self.shared.rows_solved.load(Relaxed)
    }

    pub fn tell_others(&mut self, message: &Message) {
        let team = &self.shared.team;
        let letter =
            |process| Letter { from_process: team.process, to_clerk: team.clerk_of(process), content: message.clone() };
        self.outbox.send_at(self.messages_sent, team.other_processes().map(letter));
        self.messages_sent += 1;
    }

    /// Fails if a thread, a peer or the watcher has.
    pub fn step(&mut self) -> Result<()> {
        self.step_within(MOMENT)
    }

    fn step_within(&mut self, patience: Duration) -> Result<()> {
        let stepped = self.worker.step(patience);
        // A peer's own words say more than the connection that it then closed.
        self.read_messages()?;
        if self.peers.closed.is_some() {
            return Ok(());
        }
        stepped?;
        if let Some(failure) = self.shared.failure() {
            return Err(failure.clone());
        }
        if self.last_heartbeat.elapsed() > HEARTBEAT {
            self.last_heartbeat = Instant::now();
            let has_work = self.shared.units_under_way.load(Relaxed) > 0;
            self.tell_others(&Message::Heartbeat(has_work.then(|| self.shared.work_done())));
        }
        if self.last_look.is_none_or(|last| last.elapsed() > MOMENT) { self.look_around() } else { Ok(()) }
    }

    fn read_messages(&mut self) -> Result<()> {
        let messages = self.messages.take();
        let noted: Vec<_> = messages.into_iter().map(|(_, sender, message)| self.peers.note(sender, message)).collect();
        noted.into_iter().collect()
    }

    pub fn look_around(&mut self) -> Result<()> {
        self.last_look = Some(Instant::now());
        if let Some(expected) = self.expected_rows {
            let done = self.rows_done();
            (self.watcher)(done, expected.max(done))?;
        }
        self.peers.check()
    }

    /// Does slow work on another thread, so that the peers go on hearing from this one.
    pub fn meanwhile<T: Send>(&mut self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        if self.shared.team.workers.len() == 1 {
            return work();
        }
        std::thread::scope(|scope| {
            let working = scope.spawn(work);
            while !working.is_finished() {
                self.step_within(MOMENT / 10)?;
            }
            working.join().unwrap_or_else(|panic| Err(Error::bug(&*panic)))
        })
    }

    /// Stops this process's threads. One that is stuck on a disk or a store is left behind: whatever it writes is whole.
    pub fn stop_working(&self, cause: &Error) {
        self.shared.stop(cause.clone());
        self.shared.await_threads(GRACE);
    }

    /// Tells the peers of a failure, and stays until each has heard of one.
    pub fn leave_in_failure(mut self, error: &Error) {
        self.shared.stop(error.clone());
        let too_many_rejects = matches!(error, Error::TooManyRejects(_));
        self.tell_others(&Message::Failed { reason: error.to_string(), too_many_rejects });
        let started = Instant::now();
        while matches!(self.worker.step(MOMENT / 10), Ok(true))
            && !self.peers.have_all_failed()
            && started.elapsed() < GRACE
        {
            let _ = self.read_messages();
        }
        self.shared.await_threads(GRACE);
    }

    /// Ends the dataflow, which it does once every clerk has heard the outcome. Nothing that fails now matters.
    pub fn leave(mut self) {
        self.deals.close();
        self.outbox.close();
        let started = Instant::now();
        while matches!(self.worker.step(MOMENT), Ok(true)) && started.elapsed() < SILENCE {}
        let network = ManuallyDrop::into_inner(self.network);
        self.shared.spawn(|_| drop(catch_unwind(AssertUnwindSafe(|| drop(network)))));
        self.shared.await_threads(GRACE);
    }
}
