//! An output folder: its parts, manifest, receipts, state, feed and corrections, and their versions.
//!
//! Nothing here knows of workers. docs/running.md shows the folder's layout.

mod corrections;
mod finished;
pub(crate) mod folder;
mod locked;
mod manifest;
mod parts;
mod receipt;
mod report;
mod resume;
mod state;
pub(crate) mod stats;

pub(crate) use corrections::Log;
pub(crate) use finished::{Finished, MovedPaths};
pub(crate) use folder::Folder;
pub(crate) use locked::LockedTable;
pub(crate) use manifest::{Manifest, Shard};
pub(crate) use receipt::{Costs, PictureFault, Receipt, Reject, Stage, default_reject_limit};
pub(crate) use report::{Report, Status};
pub(crate) use resume::keep_former_defaults;
pub(crate) use state::{State, stored_tallies};
