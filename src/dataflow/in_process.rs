//! Records that move between the workers of one process.

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Timely wants to be able to serialise whatever is exchanged, but within a process it only moves the value. This is
/// for tensors, open files and scenes, which are never sent further.
#[derive(Clone)]
pub(super) struct InProcess<T> {
    /// A worker of the sender's process.
    pub to: usize,
    pub value: T,
}

impl<T> InProcess<T> {
    pub fn route(&self) -> u64 {
        self.to as u64
    }
}

const MISROUTED: &str = "this record may not leave its process";

impl<T> Serialize for InProcess<T> {
    fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
        Err(serde::ser::Error::custom(MISROUTED))
    }
}

impl<'de, T> Deserialize<'de> for InProcess<T> {
    fn deserialize<D: Deserializer<'de>>(_: D) -> Result<Self, D::Error> {
        Err(serde::de::Error::custom(MISROUTED))
    }
}
