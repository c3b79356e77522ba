//! An output folder: its parts, manifest, receipts, state, feed and corrections, and their versions.
//!
//! Nothing here knows of workers. docs/running.md shows the folder's layout.

mod claim;
mod corrections;
mod counts;
mod finished;
pub(crate) mod folder;
mod inventory;
mod ledger;
mod locked;
mod locks;
mod manifest;
mod parts;
mod pending;
mod receipt;
mod report;
mod resume;
mod state;
pub(crate) mod stats;

pub(crate) use claim::Claim;
pub(crate) use corrections::Log;
pub(crate) use counts::Counts;
pub(crate) use finished::{Finished, MovedPaths};
pub(crate) use folder::Folder;
pub(crate) use folder::manifest_near;
pub(crate) use inventory::{is_updated, open_input, open_stored_rows};
pub(crate) use ledger::{Ledger, json_lines};
pub(crate) use locked::LockedTable;
pub(crate) use manifest::{Manifest, Shard};
pub(crate) use parts::{NewRow, Parts};
pub(crate) use pending::pending_warning;
pub(crate) use receipt::{Costs, PictureFault, Receipt, Reject, Stage, default_reject_limit};
pub(crate) use report::{Report, Status};
pub(crate) use resume::{format_of_run, keep_former_defaults};
pub(crate) use state::{State, stored_tallies};
