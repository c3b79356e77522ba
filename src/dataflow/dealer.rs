//! Decides which process does which unit.
//!
//! A process may hold so many units, and each receipt that it returns makes room for another. So a fast one takes more.
//! The room shrinks as the run nears its end, where a slow process would otherwise sit on the last units.

use std::collections::VecDeque;

/// The most units that a process holds for each of its workers. That keeps it busy while the dealer is slow to answer.
const MOST_HELD: usize = 16;
/// A process that is up to this many times slower than the others still ends with them.
const SLOWEST: usize = 10;
/// For each worker: how far dealing may run ahead of the oldest unit that is under way.
const MOST_AHEAD: usize = 1024;

pub(super) struct Dealer {
    pending: VecDeque<usize>,
    /// Both by process.
    workers: Vec<usize>,
    held: Vec<usize>,
}

impl Dealer {
    pub fn new(pending: Vec<usize>, workers: Vec<usize>) -> Self {
        Self { pending: pending.into(), held: vec![0; workers.len()], workers }
    }

    /// The next unit to be dealt.
    pub fn next(&self) -> Option<usize> {
        self.pending.front().copied()
    }

    pub fn note_receipt(&mut self, process: usize) {
        self.held[process] -= 1;
    }

    /// Gives each process that has room some consecutive units, which it can read in one sweep.
    /// Returns each unit with its process, in the units' order.
    pub fn deal(&mut self, oldest_under_way: usize) -> Vec<(usize, usize)> {
        let all_workers: usize = self.workers.iter().sum();
        let last = oldest_under_way + MOST_AHEAD * all_workers;
        let mut dealt = Vec::new();
        for (process, (&workers, held)) in self.workers.iter().zip(&mut self.held).enumerate() {
            let spare = self.pending.len().checked_div(SLOWEST * (all_workers - workers)).unwrap_or(MOST_HELD);
            let most = workers * MOST_HELD.min(1 + spare);
            let room = most.saturating_sub(*held);
            if room > (most - workers) / 4 {
                let count = self.pending.iter().take(room).take_while(|&&unit| unit <= last).count();
                dealt.extend(self.pending.drain(..count).map(|unit| (unit, process)));
                *held += count;
            }
        }
        dealt
    }
}

#[cfg(test)]
mod tests {
    use super::Dealer;

    /// When the last unit is done, where each process has one worker that takes so long over a unit.
    fn finish(units: usize, durations: &[usize]) -> usize {
        let mut dealer = Dealer::new((0..units).collect(), vec![1; durations.len()]);
        let mut free_at = vec![0; durations.len()];
        let mut receipts = std::collections::BTreeSet::new();
        let mut now = 0;
        let mut done = Vec::new();
        loop {
            let oldest = receipts.iter().map(|&(_, unit, _)| unit).min().or(dealer.next()).unwrap_or_default();
            for (unit, process) in dealer.deal(oldest) {
                free_at[process] = now.max(free_at[process]) + durations[process];
                receipts.insert((free_at[process], unit, process));
            }
            let Some((time, unit, process)) = receipts.pop_first() else { break };
            now = time;
            done.push(unit);
            dealer.note_receipt(process);
        }
        done.sort_unstable();
        assert!(done.into_iter().eq(0..units));
        now
    }

    #[test]
    fn every_unit_is_dealt_once_and_a_slow_process_does_not_set_the_finish() {
        for durations in [&[1][..], &[1, 1], &[1, 5], &[5, 1], &[1, 10], &[2, 2, 2, 16]] {
            for units in [100, 173, 5000] {
                let ideal = units as f64 / durations.iter().map(|&duration| 1.0 / duration as f64).sum::<f64>();
                assert!(finish(units, durations) as f64 <= 1.15 * ideal, "{units} units at {durations:?}");
            }
        }
    }
}
