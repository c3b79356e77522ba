//! Lets an operator wait for a disk or a store without holding up its worker.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossbeam::channel::{Receiver, Sender, unbounded};
use timely::dataflow::operators::Capability;
use timely::scheduling::SyncActivator;

use crate::dataflow::shared::Shared;
use crate::error::Result;

/// A thread for each unit that is waited for. The operator bounds how many those are.
pub(super) struct Background<T> {
    shared: Arc<Shared>,
    operator: Arc<SyncActivator>,
    /// By unit. While one is held, the frontier cannot pass its unit.
    capabilities: BTreeMap<usize, Capability<usize>>,
    sender: Sender<(usize, T)>,
    results: Receiver<(usize, T)>,
}

impl<T: Send + 'static> Background<T> {
    pub fn new(shared: &Arc<Shared>, operator: SyncActivator) -> Self {
        let (sender, results) = unbounded();
        Self { shared: shared.clone(), operator: Arc::new(operator), capabilities: BTreeMap::new(), sender, results }
    }

    pub fn running(&self) -> usize {
        self.capabilities.len()
    }

    /// The operator is woken when the work is done. If it fails, the run stops.
    pub fn start(&mut self, capability: Capability<usize>, work: impl FnOnce(&Shared) -> Result<T> + Send + 'static) {
        let unit = *capability.time();
        let sender = self.sender.clone();
        let operator = self.operator.clone();
        self.capabilities.insert(unit, capability);
        self.shared.spawn(move |shared| {
            if let Some(result) = shared.attempt(|| work(shared)) {
                // Both fail only once the run has stopped.
                let _ = sender.send((unit, result));
                let _ = operator.activate();
            }
        });
    }

    pub fn finished(&mut self) -> impl Iterator<Item = (Capability<usize>, T)> {
        self.results.try_iter().filter_map(|(unit, result)| Some((self.capabilities.remove(&unit)?, result)))
    }
}
