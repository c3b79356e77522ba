//! Matrices' memory, passed on from layer to layer and from run to run without being cleared.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, PoisonError};

/// Only one thread ever takes the lock. It is there so that a network's own tables, which are buffers too, can be shared.
#[derive(Clone, Default)]
pub(super) struct Spares(Arc<Mutex<Vec<Vec<f32>>>>);

/// The most numbers that a new buffer has room for beyond those asked for. The next run's matrix may be larger.
const SLACK: usize = 8192;

pub(super) struct Buffer {
    values: Vec<f32>,
    length: usize,
    /// Where it goes when it is dropped.
    home: Option<Spares>,
}

impl Spares {
    /// Its numbers are whatever its last user left.
    pub fn take(&self, length: usize) -> Buffer {
        let mut spares = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let fitting = (0..spares.len()).filter(|&at| spares[at].capacity() >= length);
        let tightest = fitting.min_by_key(|&at| spares[at].capacity());
        let mut values =
            tightest.map_or_else(|| Vec::with_capacity(length + length.min(SLACK)), |at| spares.swap_remove(at));
        if values.len() < length {
            values.resize(length, 0.0);
        }
        Buffer { values, length, home: Some(self.clone()) }
    }

    /// How many numbers they have room for.
    pub fn capacity(&self) -> usize {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().map(Vec::capacity).sum()
    }
}

impl From<Vec<f32>> for Buffer {
    fn from(values: Vec<f32>) -> Self {
        Self { length: values.len(), values, home: None }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some(Spares(spares)) = &self.home {
            spares.lock().unwrap_or_else(PoisonError::into_inner).push(std::mem::take(&mut self.values));
        }
    }
}

impl Deref for Buffer {
    type Target = [f32];

    #[inline(always)]
    fn deref(&self) -> &[f32] {
        &self.values[..self.length]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [f32] {
        &mut self.values[..self.length]
    }
}
