//! A model's counts, frozen in a table that is made for looking many keys up at once.
//!
//! Nearly every look-up misses the processor's caches. A general hash map takes two misses for a key, one after the
//! other. Here a key nearly always takes one, and the misses of a scene's keys overlap.

use super::counts::Tally;

/// No key has both top bits set.
const VACANT: u64 = u64::MAX;

#[derive(Debug, Clone)]
pub(crate) struct Counts {
    /// Open addressing: a key is in its home slot or soon after it. The last slot is vacant.
    slots: Vec<(u64, Tally)>,
    homes: usize,
}

impl Counts {
    pub fn new(entries: impl ExactSizeIterator<Item = (u64, Tally)>) -> Self {
        const FREE: (u64, Tally) = (VACANT, [[0; 4]; 2]);
        let homes = entries.len() * 3 / 2 + 1;
        let mut slots = Vec::with_capacity(homes + 1024);
        slots.resize(homes + 1, FREE);
        let mut counts = Self { slots, homes };
        for (key, tally) in entries.filter(|&(key, _)| key != VACANT) {
            let slot = counts.slot(key, counts.home(key));
            counts.slots[slot] = (key, tally);
            if slot + 1 == counts.slots.len() {
                counts.slots.push(FREE);
            }
        }
        counts
    }

    pub fn entries(&self) -> impl Iterator<Item = (u64, Tally)> {
        self.slots.iter().copied().filter(|&(key, _)| key != VACANT)
    }

    /// Zeros for a key that was never counted.
    pub(super) fn look_up(&self, keys: &[u64]) -> Vec<Tally> {
        // This loop has no branch that waits for a slot, so the processor fetches them side by side.
        let at_home: Vec<u64> = keys.iter().map(|&key| self.slots[self.home(key)].0).collect();
        let tally = |(&key, found): (&u64, u64)| {
            let home = self.home(key);
            self.slots[if found == key || found == VACANT { home } else { self.slot(key, home + 1) }].1
        };
        keys.iter().zip(at_home).map(tally).collect()
    }

    fn home(&self, key: u64) -> usize {
        let mixed = (key ^ key >> 29).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((u128::from(mixed) * self.homes as u128) >> 64) as usize
    }

    /// The first slot from this one on that has the key or is vacant.
    fn slot(&self, key: u64, mut slot: usize) -> usize {
        while self.slots[slot].0 != key && self.slots[slot].0 != VACANT {
            slot += 1;
        }
        slot
    }
}

#[test]
fn it_holds_what_a_map_would() {
    let mut random = fastrand::Rng::with_seed(1);
    for size in (0..40).chain([5000]) {
        let entry = |_| (random.u64(..3 * size), [[random.u16(1..); 4]; 2]);
        let map: std::collections::BTreeMap<u64, Tally> = (0..size).map(entry).collect();
        let counts = Counts::new(map.clone().into_iter());
        let keys: Vec<u64> = (0..3 * size + 1).collect();
        let expected: Vec<Tally> = keys.iter().map(|key| map.get(key).copied().unwrap_or_default()).collect();
        assert_eq!(counts.look_up(&keys), expected);
        assert_eq!(counts.entries().count(), map.len());
    }
}
