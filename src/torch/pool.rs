//! Lets threads share networks whose tensors only one of them may use at a time.

use crossbeam::queue::SegQueue;

use super::device::use_one_thread;
use crate::error::Result;

/// It holds as many copies as threads have ever wanted at once.
pub(super) struct Pool<T> {
    idle: SegQueue<T>,
    load: Box<dyn Fn() -> Result<T> + Send + Sync>,
}

impl<T> Pool<T> {
    /// Loads one copy at once, so that a model that cannot run fails before any work.
    pub fn new(load: impl Fn() -> Result<T> + Send + Sync + 'static) -> Result<Self> {
        let pool = Self { idle: SegQueue::new(), load: Box::new(load) };
        pool.with(|_| ())?;
        Ok(pool)
    }

    pub fn with<R>(&self, work: impl FnOnce(&T) -> R) -> Result<R> {
        use_one_thread();
        let copy = self.idle.pop().map_or_else(&self.load, Ok)?;
        let result = work(&copy);
        self.idle.push(copy);
        Ok(result)
    }
}
