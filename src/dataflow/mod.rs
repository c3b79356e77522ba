//! A bulk run: planning it, working through it on timely, and closing it. [`update`] changes its table afterwards.
//!
//! This is the only user of timely and differential-dataflow.

mod clerk;
mod closing;
mod dealer;
mod in_process;
mod operators;
mod peers;
mod rendezvous;
mod shared;
mod team;
#[cfg(test)]
mod tests;
mod update;
mod workers;

pub(crate) use rendezvous::Hosts;
pub(crate) use update::{Applied, Changes, REJECTS as UPDATE_REJECTS, Updater};

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::formats::Input;
use crate::setup::Setup;
use crate::storage::Location;
use crate::table::{Claim, Folder, Ledger, Manifest, Report, Shard};
use clerk::Clerk;
use dealer::Dealer;
use peers::{Message, Plan};
use shared::Shared;
use team::Team;

pub(crate) const MOST_WORKERS: u16 = 1024;
const MOMENT: Duration = Duration::from_millis(100);

pub(crate) struct Job {
    pub input: Input,
    pub output: Location,
    pub setup: Setup,
    pub workers: usize,
    pub shard: Shard,
    pub hosts: Option<Hosts>,
    pub max_rejects: Option<u64>,
    pub overwrite: bool,
    #[cfg(test)]
    pub panic_at_unit: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Outcome {
    /// The rows that this process went through.
    pub rows: u64,
    /// Whether there was nothing left to do.
    pub already_done: bool,
    /// The whole folder's, earlier runs and other shards included.
    pub report: Report,
    pub warnings: Vec<String>,
}

/// Told several times a second how many of about how many rows this process has been through.
/// An error from it stops the run.
pub(crate) type Watcher<'a> = &'a mut dyn FnMut(u64, u64) -> Result<()>;

pub(crate) fn run(mut job: Job, watcher: Watcher) -> Result<Outcome> {
    job.setup.engine.pipeline.require_consistent()?;
    if job.input.reads_from(&job.output) {
        return Err(Error::file(&job.output, "it holds the input, and is left alone; choose another folder"));
    }

    let manifest = Manifest::new(&job.input, &job.setup)?;
    job.setup.engine = manifest.fit(&job.setup.engine);
    let (team, sockets) = match &job.hosts {
        // Timely's channels grow with the square of the workers, which a few scenes do not repay.
        None => (Team { workers: vec![job.workers.min(manifest.estimated_rows.max(1) as usize)], process: 0 }, None),
        Some(hosts) => {
            let options =
                [("--shard", format!("{:?}", job.shard)), ("--max-rejects", format!("{:?}", job.max_rejects))];
            let traits = manifest.traits().into_iter().chain(options).map(|(name, hash)| (name.into(), hash));
            let (sockets, workers) = rendezvous::connect(hosts, traits.collect(), job.workers)?;
            (Team { workers, process: hosts.process }, Some(sockets))
        }
    };
    let leads = team.leads();
    let mut clerk = Clerk::start(Shared::new(Arc::new(job), team), sockets, watcher)?;
    let outcome = if leads { clerk.lead(manifest) } else { clerk.follow(manifest) };
    let rows = clerk.rows_done();
    match &outcome {
        Ok(_) => clerk.leave(),
        Err(error) => clerk.leave_in_failure(error),
    }
    Ok(Outcome { rows, ..outcome? })
}

impl Clerk<'_> {
    /// Process 0 plans the run, deals its units and closes it, as does a process that is alone.
    fn lead(&mut self, manifest: Manifest) -> Result<Outcome> {
        let job = self.shared.job.clone();
        let Claim { folder, pending, mut ledger } =
            self.meanwhile(|| Claim::new(job.output.clone(), manifest, job.shard, job.overwrite))?;
        let rows = folder.manifest.estimated_rows * pending.len() as u64 / folder.manifest.units as u64;
        let plan = Plan { run_id: folder.manifest.run_id.clone(), rows };
        self.tell_others(&Message::Plan(plan.clone()));
        self.begin(folder.clone(), &plan)?;

        let has_work = !pending.is_empty();
        if has_work && let Some(allowed) = self.deal(pending, &mut ledger)? {
            self.stop_working(&Error::TooManyRejects(String::new()));
            return Err(job.give_up(&folder, allowed)?);
        }
        let outcome = self.meanwhile(|| job.close(&folder, ledger, has_work))?;
        self.tell_others(&Message::Closed(serde_json::to_string(&outcome).expect("an outcome is plain data")));
        Ok(outcome)
    }

    fn follow(&mut self, manifest: Manifest) -> Result<Outcome> {
        self.deals.close();
        loop {
            self.step()?;
            if let Some(plan) = self.peers.plan.take() {
                let manifest = Manifest { run_id: plan.run_id.clone(), ..manifest.clone() };
                self.begin(Folder { root: self.shared.job.output.clone(), manifest }, &plan)?;
            }
            if let Some(outcome) = &self.peers.closed {
                let unsound = |cause| Error::Failed(format!("process 0 sent no sound outcome: {cause}"));
                return serde_json::from_str(outcome).map_err(unsound);
            }
        }
    }

    /// The watcher hears of the run before it has written a part.
    fn begin(&mut self, folder: Folder, plan: &Plan) -> Result<()> {
        let team = &self.shared.team;
        self.expected_rows =
            Some(plan.rows * team.own_workers().len() as u64 / team.workers.iter().sum::<usize>() as u64);
        self.shared.folder.get_or_init(|| folder);
        self.look_around()
    }

    /// Deals the units and enters their receipts, until the frontier has passed them all.
    /// If too many rows are rejected before that, it returns how many were allowed.
    fn deal(&mut self, pending: Vec<usize>, ledger: &mut Ledger) -> Result<Option<u64>> {
        let shared = self.shared.clone();
        let mut dealer = Dealer::new(pending, shared.team.workers.clone());
        let estimated_rows = shared.job.input.estimated_rows();
        loop {
            for (unit, process, receipt) in self.receipts.take() {
                dealer.note_receipt(process);
                ledger.add(unit, receipt);
            }
            if self.probe.done() {
                return Ok(None);
            }
            // Until the end the number of rows is a guess, so a run is stopped only when it is well past its limit.
            let allowed = shared.job.rejects_allowed(2 * estimated_rows.max(ledger.counts.rows_in));
            if ledger.counts.rejects > allowed {
                return Ok(Some(allowed));
            }
            let oldest = self.probe.with_frontier(|frontier| frontier.first().copied()).unwrap_or_default();
            for (unit, process) in dealer.deal(oldest) {
                self.deals.send_at(unit, [shared.team.clerk_of(process)]);
            }
            match dealer.next() {
                Some(unit) => self.deals.advance_to(unit),
                None => self.deals.close(),
            }
            self.step()?;
        }
    }
}
