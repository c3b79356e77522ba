//! The dataflow that spans a cluster's processes, on timely's networking.
//!
//! Scenes never cross the network, since each process reads and writes its own units. What crosses
//! is the plan, heartbeats and how the run ended. This dataflow has a thread to itself, so that a
//! busy process still answers and a stalled one is noticed.

use std::mem::ManuallyDrop;
use std::net::TcpStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use crossbeam::channel::{Receiver, Sender, TryRecvError, unbounded};
use serde::{Deserialize, Serialize};
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::{Allocator, ProcessBuilder};
use timely::dataflow::InputHandleVec;
use timely::dataflow::operators::Inspect;
use timely::dataflow::operators::vec::Broadcast;
use timely::worker::Worker;

use super::rendezvous::{Hosts, connect};
use crate::error::{Error, Result};

const HEARTBEAT: Duration = Duration::from_millis(500);
/// How long a peer may send nothing, and how long it may have work and do none of it.
const SILENCE: Duration = Duration::from_secs(30);
const STANDSTILL: Duration = Duration::from_secs(50);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Message {
    Heartbeat,
    /// From process 0.
    Plan(super::Plan),
    Progress {
        rejects: u64,
        ticks: u64,
    },
    /// The sender's units are all written.
    Finished {
        rejects: u64,
    },
    /// From process 0: the outcome, as JSON.
    Closed(String),
    Failed {
        reason: String,
        too_many_rejects: bool,
    },
}

struct Peer {
    heard: Instant,
    /// Its last count of work done and when that changed, while it has work.
    working: Option<(u64, Instant)>,
    rejects: u64,
    finished: bool,
}

pub(super) struct Cluster {
    pub hosts: Hosts,
    outbox: Sender<Message>,
    /// Disconnects when the network fails, or once every process has left.
    inbox: Receiver<(usize, Message)>,
    peers: Vec<Peer>,
    /// What process 0 has announced.
    pub plan: Option<super::Plan>,
    pub closed: Option<String>,
}

impl Cluster {
    pub fn join(hosts: Hosts, traits: Vec<(String, String)>) -> Result<Self> {
        let sockets = connect(&hosts, traits)?;
        let process = hosts.process;
        let (outbox, to_send) = unbounded();
        let (received, inbox) = unbounded();
        std::thread::spawn(move || relay(sockets, process, &to_send, &received));
        let peers = hosts
            .addresses
            .iter()
            .map(|_| Peer { heard: Instant::now(), working: None, rejects: 0, finished: false })
            .collect();
        Ok(Self { hosts, outbox, inbox, peers, plan: None, closed: None })
    }

    pub fn send(&self, message: Message) {
        // A failed network shows at the next `listen`.
        let _ = self.outbox.send(message);
    }

    /// Takes in what has arrived. Fails if a peer has failed, died or stalled.
    pub fn listen(&mut self) -> Result<()> {
        loop {
            match self.inbox.try_recv() {
                Ok((sender, message)) => self.note(sender, message)?,
                Err(_) if self.closed.is_some() => return Ok(()),
                Err(TryRecvError::Empty) => break,
                Err(TryRecvError::Disconnected) => {
                    return Err(Error::Failed("lost the connection to another process of the cluster".into()));
                }
            }
        }
        for (index, peer) in self.peers.iter().enumerate().filter(|&(index, _)| index != self.hosts.process) {
            let stalled = |how: &str, limit: Duration| {
                Err(Error::Failed(format!(
                    "{} has stalled: {how} for {} seconds",
                    self.hosts.name(index),
                    limit.as_secs()
                )))
            };
            if peer.heard.elapsed() > SILENCE {
                return stalled("it has sent nothing", SILENCE);
            }
            if peer.working.is_some_and(|(_, since)| since.elapsed() > STANDSTILL) {
                return stalled("it has done no work", STANDSTILL);
            }
        }
        Ok(())
    }

    fn note(&mut self, sender: usize, message: Message) -> Result<()> {
        let Some(peer) = self.peers.get_mut(sender).filter(|_| sender != self.hosts.process) else { return Ok(()) };
        peer.heard = Instant::now();
        match message {
            Message::Heartbeat => {}
            Message::Plan(plan) => self.plan = Some(plan),
            Message::Progress { rejects, ticks } => {
                peer.rejects = rejects;
                peer.working = peer.working.filter(|&(before, _)| before == ticks).or(Some((ticks, Instant::now())));
            }
            Message::Finished { rejects } => (peer.rejects, peer.working, peer.finished) = (rejects, None, true),
            Message::Closed(outcome) => self.closed = Some(outcome),
            Message::Failed { reason, too_many_rejects } => {
                let reason = format!("{} stopped: {reason}", self.hosts.name(sender));
                return Err(if too_many_rejects { Error::TooManyRejects(reason) } else { Error::Failed(reason) });
            }
        }
        Ok(())
    }

    /// The rows that the other processes have rejected.
    pub fn rejects(&self) -> u64 {
        self.peers.iter().map(|peer| peer.rejects).sum()
    }

    pub fn others_finished(&self) -> bool {
        self.peers.iter().filter(|peer| peer.finished).count() + 1 == self.peers.len()
    }

    /// Sends a last message, and gives it a moment to arrive.
    pub fn leave(self, last: Message) {
        self.send(last);
        drop(self.outbox);
        let deadline = Instant::now() + Duration::from_secs(3);
        while self.inbox.recv_deadline(deadline).is_ok() {}
    }
}

/// Broadcasts each message to send, and hands on each that arrives, until all processes have left.
fn relay(
    sockets: Vec<Option<TcpStream>>,
    process: usize,
    to_send: &Receiver<Message>,
    received: &Sender<(usize, Message)>,
) -> Option<()> {
    let hooks = timely::communication::Hooks::default();
    let local = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), hooks.spill.clone());
    let (mut builders, threads) = initialize_networking_from_sockets(local, sockets, process, 1, hooks).ok()?;
    let worker =
        Worker::new(timely::WorkerConfig::default(), Allocator::Tcp(builders.pop()?.build()), Some(Instant::now()));
    // Timely panics when a connection breaks, and would panic again if it were dropped after that.
    let mut network = ManuallyDrop::new((worker, threads, Some(InputHandleVec::new())));
    let (worker, _, input) = &mut *network;
    let (arrived, arrivals) = unbounded();
    let relayed = catch_unwind(AssertUnwindSafe(|| {
        worker.dataflow::<(), _, _>(|scope| {
            input.as_mut().map(|input| {
                drop(
                    input
                        .to_stream(scope)
                        .broadcast()
                        .inspect(move |message: &(usize, Message)| drop(arrived.send(message.clone()))),
                )
            })
        });
        let mut last_beat = Instant::now();
        while worker.has_dataflows() {
            let next = match to_send.try_recv() {
                Err(TryRecvError::Empty) if last_beat.elapsed() > HEARTBEAT => Ok(Message::Heartbeat),
                next => next,
            };
            match (next, input.as_mut()) {
                (Ok(message), Some(input)) => {
                    input.send((process, message));
                    input.flush();
                    last_beat = Instant::now();
                }
                (Err(TryRecvError::Disconnected), _) => *input = None,
                _ => {}
            }
            worker.step_or_park(Some(Duration::from_millis(20)));
            arrivals.try_iter().for_each(|message| drop(received.send(message)));
        }
    }));
    arrivals.try_iter().for_each(|message| drop(received.send(message)));
    relayed.ok().map(|()| drop(ManuallyDrop::into_inner(network)))
}
