//! A bulk run: planning it, working through it on timely, and closing it. [`update`] changes its table afterwards.
//!
//! This is the only user of timely and differential-dataflow.

mod closing;
mod cluster;
mod in_process;
mod operators;
mod rendezvous;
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
use cluster::{Cluster, Message};
use workers::Workers;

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

/// What is left to do when the processes start.
#[derive(Debug, Clone, Serialize, Deserialize)]
struct Plan {
    run_id: String,
    pending: Vec<usize>,
    earlier_rejects: u64,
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

pub(crate) fn run(job: Job, watcher: Watcher) -> Result<Outcome> {
    job.setup.engine.pipeline.require_consistent()?;
    if job.input.reads_from(&job.output) {
        return Err(Error::file(&job.output, "it holds the input, and is left alone; choose another folder"));
    }

    let manifest = Manifest::new(&job.input, &job.setup)?;
    let traits = manifest
        .traits()
        .into_iter()
        .chain([("--shard", format!("{:?}", job.shard)), ("--max-rejects", format!("{:?}", job.max_rejects))]);
    let cluster = job
        .hosts
        .clone()
        .map(|hosts| Cluster::join(hosts, traits.map(|(name, hash)| (name.into(), hash)).collect()))
        .transpose()?;

    let mut process = Process { job: Arc::new(job), cluster, watcher, rows: [0; 2] };
    let outcome = process.run(manifest);
    if let Some(cluster) = process.cluster {
        cluster.leave(match &outcome {
            Ok(outcome) if cluster_leader(&process.job) => {
                Message::Closed(serde_json::to_string(outcome).expect("an outcome is plain data"))
            }
            Ok(_) => Message::Heartbeat,
            Err(error) => Message::Failed {
                reason: error.to_string(),
                too_many_rejects: matches!(error, Error::TooManyRejects(_)),
            },
        });
    }
    outcome
}

/// Process 0 plans and closes the run, as does a process that is alone.
fn cluster_leader(job: &Job) -> bool {
    job.hosts.as_ref().is_none_or(|hosts| hosts.process == 0)
}

struct Process<'a> {
    job: Arc<Job>,
    cluster: Option<Cluster>,
    watcher: Watcher<'a>,
    /// Rows done and expected.
    rows: [u64; 2],
}

impl Process<'_> {
    fn run(&mut self, manifest: Manifest) -> Result<Outcome> {
        let leads = cluster_leader(&self.job);
        let (folder, plan) = if leads { self.plan(manifest)? } else { self.await_plan(manifest)? };
        let folder = Arc::new(folder);
        match self.work(&folder, &plan) {
            Err(Error::TooManyRejects(_)) => {
                return Err(self.job.give_up(&folder, self.rejects_allowed_so_far())?);
            }
            worked => worked?,
        }
        if !leads {
            let closed = self.await_cluster(|cluster| cluster.closed.clone())?;
            let outcome = serde_json::from_str(&closed)
                .map_err(|cause| Error::Failed(format!("process 0 sent no sound outcome: {cause}")))?;
            return Ok(Outcome { rows: self.rows[0], ..outcome });
        }
        if self.cluster.is_some() {
            self.await_cluster(|cluster| cluster.others_finished().then_some(()))?;
        }
        Ok(Outcome { rows: self.rows[0], ..self.job.close(&folder, Ledger::default(), !plan.pending.is_empty())? })
    }

    fn plan(&self, manifest: Manifest) -> Result<(Folder, Plan)> {
        let Job { output, shard, overwrite, .. } = &*self.job;
        let Claim { folder, pending, ledger } = Claim::new(output.clone(), manifest, *shard, *overwrite)?;
        let earlier_rejects = if pending.is_empty() { 0 } else { ledger.counts.rejects };
        let plan = Plan { run_id: folder.manifest.run_id.clone(), pending, earlier_rejects };
        self.tell(Message::Plan(plan.clone()));
        Ok((folder, plan))
    }

    fn await_plan(&mut self, manifest: Manifest) -> Result<(Folder, Plan)> {
        let plan = self.await_cluster(|cluster| cluster.plan.take())?;
        Ok((
            Folder { root: self.job.output.clone(), manifest: Manifest { run_id: plan.run_id.clone(), ..manifest } },
            plan,
        ))
    }

    fn work(&mut self, folder: &Arc<Folder>, plan: &Plan) -> Result<()> {
        let share = self
            .job
            .hosts
            .as_ref()
            .map_or(Shard::WHOLE, |hosts| Shard { index: hosts.process, count: hosts.addresses.len() });
        let units = plan.pending[share.of(plan.pending.len())].to_vec();
        self.rows[1] = folder.manifest.estimated_rows * units.len() as u64 / folder.manifest.units as u64;
        // The watcher hears of the run before it has written a part.
        self.look_around()?;
        let workers = Workers::start(self.job.clone(), folder.clone(), units);
        loop {
            let ended = workers.wait(MOMENT)?;
            let [rows, rejects, ticks] = workers.progress().read();
            self.rows = [rows, if ended { rows } else { self.rows[1].max(rows) }];
            self.tell(if ended { Message::Finished { rejects } } else { Message::Progress { rejects, ticks } });
            self.look_around()?;
            if plan.earlier_rejects + rejects + self.cluster.as_ref().map_or(0, Cluster::rejects)
                > self.rejects_allowed_so_far()
            {
                return Err(Error::TooManyRejects(String::new()));
            }
            if ended {
                return Ok(());
            }
        }
    }

    /// Until the end the number of rows is a guess, so a run is stopped only when it is well past its limit.
    fn rejects_allowed_so_far(&self) -> u64 {
        self.job.rejects_allowed(2 * self.job.input.estimated_rows().max(self.rows[0]))
    }

    fn tell(&self, message: Message) {
        if let Some(cluster) = &self.cluster {
            cluster.send(message);
        }
    }

    fn look_around(&mut self) -> Result<()> {
        (self.watcher)(self.rows[0], self.rows[1])?;
        self.cluster.as_mut().map_or(Ok(()), Cluster::listen)
    }

    fn await_cluster<T>(&mut self, ready: impl Fn(&mut Cluster) -> Option<T>) -> Result<T> {
        loop {
            self.look_around()?;
            if let Some(value) = self.cluster.as_mut().and_then(&ready) {
                return Ok(value);
            }
            std::thread::sleep(MOMENT / 5);
        }
    }
}
