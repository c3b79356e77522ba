//! What a run has done: `_run/report.json` and `entiflow status`.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::counts::Counts;
use super::folder::{Folder, SUCCESS};
use super::inventory::{committed_parts, is_updated};
use super::manifest::Shard;
use super::pending::pending_images;
use super::receipt::{Cost, PictureFault, Reject};
use super::state::{STATE, State};
use super::stats::Group;
use super::{Ledger, locks};
use crate::engine::corrections::Unapplied;
use crate::error::Result;
use crate::inference::Effort;
use crate::storage::Location;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Report {
    pub parts: usize,
    pub parts_done: usize,
    #[serde(flatten)]
    pub counts: Counts,
    /// Rows whose `image_id` an earlier row has too, and the first of those ids.
    pub repeated_rows: u64,
    pub repeated_image_ids: IndexSet<String>,
    /// Summed over all workers.
    pub stages: IndexMap<String, Cost>,
    pub solver: Effort,
    pub first_reject: Option<Reject>,
    pub first_picture_fault: Option<PictureFault>,
    /// How many epochs have changed the table since, and by image the corrections that do not apply.
    pub epoch: u64,
    pub unapplied_corrections: BTreeMap<String, Vec<Unapplied>>,
    /// Those that hold for all that is left of their scenes.
    #[serde(default)]
    pub partly_applied_corrections: BTreeMap<String, Vec<Unapplied>>,
}

impl Report {
    pub fn is_complete(&self) -> bool {
        self.parts_done == self.parts
    }

    /// Has the counts describe the table as it is now.
    pub(crate) fn follow_updates(&mut self, folder: &Folder) -> Result<()> {
        let Some(State { epoch, unapplied, tallies, .. }) = State::of(folder)? else { return Ok(()) };
        let counts = &mut self.counts;
        let total = |name| tallies.get(Group::Totals, name) as u64;
        [counts.rows_out, counts.mentions, counts.entities, counts.links, counts.scenes_out_of_budget] =
            ["images", "mentions", "entities", "links", "out_of_budget"].map(total);
        counts.rows_in = counts.rows_out + counts.rejects;
        counts.relations = tallies.sum(Group::Relations) as u64;
        if epoch > 0 {
            // The state vouches for the parts, whatever has become of their receipts.
            self.parts_done = self.parts;
        }
        self.epoch = epoch;
        let those = |partly: bool| {
            let mut by_image = unapplied.clone();
            by_image.values_mut().for_each(|faults| faults.retain(|fault| fault.partly == partly));
            by_image.retain(|_, faults| !faults.is_empty());
            by_image
        };
        self.unapplied_corrections = those(false);
        self.partly_applied_corrections = those(true);
        Ok(())
    }
}

#[derive(Serialize)]
pub(crate) struct Status {
    /// Whether `_SUCCESS` is there, with every part.
    pub complete: bool,
    /// What is wrong with a table that was finished.
    pub damage: Option<String>,
    pub estimated_rows: u64,
    /// As `I/N`, for each N that the run has been started with.
    pub missing_shards: Vec<String>,
    /// The images whose corrections are saved, and not in their rows yet.
    pub pending_corrections: BTreeSet<String>,
    #[serde(flatten)]
    pub report: Report,
}

impl Status {
    pub fn of(root: Location) -> Result<Self> {
        let folder = Folder::open(root)?;
        let _lock = locks::join_readers(&folder);
        let listing = folder.list()?;
        let mut ledger = Ledger::default();
        ledger.read(&folder, &listing, 0..folder.manifest.units)?;
        let mut report = ledger.report(&folder)?;
        report.follow_updates(&folder)?;
        let was_finished = listing.has(SUCCESS) || is_updated(&folder, &listing)?;
        let damage = if was_finished { damage_to(&folder)? } else { None };
        let shards = folder
            .shard_counts(&listing)
            .into_iter()
            .flat_map(|count| (0..count).map(move |index| Shard { index, count }));
        let missing = shards.filter(|shard| !shard.of(report.parts).all(|unit| folder.is_done(unit, &listing)));
        Ok(Self {
            complete: report.is_complete() && listing.has(SUCCESS) && damage.is_none(),
            damage,
            estimated_rows: if report.is_complete() { report.counts.rows_in } else { folder.manifest.estimated_rows },
            missing_shards: missing.map(|Shard { index, count }| format!("{index}/{count}")).collect(),
            pending_corrections: pending_images(&folder, State::of(&folder)?.as_ref())?,
            report,
        })
    }
}

/// What is wrong with a table that was finished, if anything is.
fn damage_to(folder: &Folder) -> Result<Option<String>> {
    let state = State::of(folder)?;
    Ok(match committed_parts(folder, state.as_ref()) {
        Err(fault) => Some(fault.to_string()),
        Ok(_) if state.is_none() => Some(format!("{STATE} is missing or damaged; `entiflow update` makes it anew")),
        Ok(_) => None,
    })
}
