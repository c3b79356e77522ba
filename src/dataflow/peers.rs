//! What a cluster's clerks tell each other, and the watchdog that notices when one of them stops.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// How long a peer may send nothing, and how long it may have work and do none of it.
pub(super) const SILENCE: Duration = Duration::from_secs(30);
const STANDSTILL: Duration = Duration::from_secs(50);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Message {
    /// With a count that rises as work is done, while the sender has any.
    Heartbeat(Option<u64>),
    /// From the leader.
    Plan(Plan),
    /// From the leader: the outcome, as JSON.
    Closed(String),
    Failed {
        reason: String,
        too_many_rejects: bool,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub run_id: String,
    /// About how many are still to do.
    pub rows: u64,
}

struct Peer {
    name: String,
    heard: Instant,
    /// Its last count of work done and when that changed, while it has work.
    working: Option<(u64, Instant)>,
    has_failed: bool,
}

pub(super) struct Peers {
    by_process: BTreeMap<usize, Peer>,
    /// What the leader has announced.
    pub plan: Option<Plan>,
    pub closed: Option<String>,
}

impl Peers {
    pub fn new(names: impl Iterator<Item = (usize, String)>) -> Self {
        let peer = |name| Peer { name, heard: Instant::now(), working: None, has_failed: false };
        Self { by_process: names.map(|(process, name)| (process, peer(name))).collect(), plan: None, closed: None }
    }

    /// Fails if the message is of a failure.
    pub fn note(&mut self, sender: usize, message: Message) -> Result<()> {
        let Some(peer) = self.by_process.get_mut(&sender) else { return Ok(()) };
        peer.heard = Instant::now();
        match message {
            Message::Heartbeat(count) => {
                let standing = peer.working.filter(|&(before, _)| Some(before) == count);
                peer.working = standing.or(count.map(|count| (count, Instant::now())));
            }
            Message::Plan(plan) => self.plan = Some(plan),
            Message::Closed(outcome) => self.closed = Some(outcome),
            Message::Failed { reason, too_many_rejects } => {
                peer.has_failed = true;
                let reason = format!("{} stopped: {reason}", peer.name);
                return Err(if too_many_rejects { Error::TooManyRejects(reason) } else { Error::Failed(reason) });
            }
        }
        Ok(())
    }

    /// Fails if a peer has stalled.
    pub fn check(&self) -> Result<()> {
        for peer in self.by_process.values() {
            let stalled = |how: &str, limit: Duration| {
                Err(Error::Failed(format!("{} has stalled: {how} for {} seconds", peer.name, limit.as_secs())))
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

    pub fn have_all_failed(&self) -> bool {
        self.by_process.values().all(|peer| peer.has_failed)
    }
}
