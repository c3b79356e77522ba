//! Tells one input from another, wherever it is mounted.

use serde::{Deserialize, Serialize};

use super::Input;
use super::discover::Origin;
use crate::error::{InFile, Result};
use crate::storage::{File, in_parallel};

/// Tables of at most this size in all are known by their whole content, so a copy is the same input.
const HASHED_WHOLE: u64 = 8 << 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub name: String,
    pub hash: String,
}

impl Input {
    pub fn signatures(&self) -> Result<Vec<Signature>> {
        let split = self.sources.iter().filter(|opened| matches!(opened.origin, Origin::Split(_)));
        let small = split.flat_map(|opened| opened.origin.files()).map(|file| file.size).sum::<u64>() <= HASHED_WHOLE;
        in_parallel(&self.sources, |opened| {
            let content = match &opened.origin {
                Origin::Flickr(hash) | Origin::Sidecars(hash) => hash.clone(),
                Origin::Split(file) if !small && !opened.has_row_per_caption() => sampled_hash(file)?,
                origin => in_parallel(origin.files(), File::digest)?.concat(),
            };
            let passed = opened.partitions.iter().map(|(name, value)| (name, value.as_deref().unwrap_or("/")));
            let read = opened.source.shape().into_iter().flat_map(|shape| &shape.constants);
            let partitions = passed.chain(read.map(|(column, value)| (&column.name, &**value)));
            let partitions: String = partitions.flat_map(|(name, value)| [name, "=", value, "/"]).collect();
            Ok(Signature { name: opened.name.clone(), hash: crate::digest((content + &partitions).as_bytes()) })
        })
    }
}

/// No process may read all of a large table, so it is known by its size, its version and its two ends.
fn sampled_hash(file: &File) -> Result<String> {
    let ends = [file.read(0..4096).in_file(file)?, file.read(file.size.saturating_sub(4096)..file.size).in_file(file)?];
    Ok(format!("{} {} {}", file.size, file.version, crate::digest(&ends.concat())))
}
