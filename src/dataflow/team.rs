//! Which of timely's workers does what.

use std::ops::Range;

/// Each process has a *clerk*, which computes nothing and so always answers, and then its workers.
///
/// Timely wants as many threads in each process, so one that has fewer workers than another leaves some idle.
#[derive(Debug, Clone)]
pub(super) struct Team {
    /// By process.
    pub workers: Vec<usize>,
    pub process: usize,
}

impl Team {
    /// The clerk of process 0, which plans the run, deals its units and closes it.
    pub const LEADER: usize = 0;

    pub fn leads(&self) -> bool {
        self.process == 0
    }

    /// Of each process.
    pub fn threads(&self) -> usize {
        1 + self.workers.iter().max().unwrap_or(&0)
    }

    pub fn clerk_of(&self, process: usize) -> usize {
        process * self.threads()
    }

    pub fn own_clerk(&self) -> usize {
        self.clerk_of(self.process)
    }

    pub fn own_workers(&self) -> Range<usize> {
        let first = self.own_clerk() + 1;
        first..first + self.workers[self.process]
    }

    pub fn other_processes(&self) -> impl Iterator<Item = usize> {
        (0..self.workers.len()).filter(|&process| process != self.process)
    }
}
