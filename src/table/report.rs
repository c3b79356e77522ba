//! A run's receipts, added up: `_run/report.json`, `_run/rejects.jsonl` and `entiflow status`.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};

use super::folder::{Folder, Listing, PICTURE_FAULTS, REJECTS, REPORT, SUCCESS};
use super::manifest::Shard;
use super::receipt::{Cost, Counts, PictureFault, Reject, Stage, id_hash};
use super::state::State;
use super::stats::{Group, Tallies};
use crate::engine::corrections::Unapplied;
use crate::error::{InFile, Result};
use crate::formats::{Input, Options};
use crate::inference::Effort;
use crate::storage::Location;

const NAMED_REPEATS: usize = 1000;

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
}

/// What a report is too short to hold.
#[derive(Default)]
pub(crate) struct Details {
    pub tallies: Tallies,
    /// Both as JSON Lines.
    rejects: Vec<u8>,
    picture_faults: Vec<u8>,
}

impl Report {
    pub fn is_complete(&self) -> bool {
        self.parts_done == self.parts
    }

    /// Adds up all that is done.
    pub(crate) fn gather(folder: &Folder, listing: &Listing) -> Result<(Self, Details)> {
        let done: Vec<usize> = (0..folder.manifest.units).filter(|&unit| folder.is_done(unit, listing)).collect();
        let mut report = Self { parts: folder.manifest.units, parts_done: done.len(), ..Self::default() };
        report.stages = Stage::NAMES.into_iter().map(|stage| (stage.into(), Cost::default())).collect();
        let mut ids = Vec::new();
        let mut details = Details::default();
        // The unit that follows the last one seen, and the lines of its file before it, if they are known.
        let mut next = (0, None);
        folder.for_each_receipt(&done, |unit, receipt| {
            let lines_before = if receipt.starts_file { Some(0) } else { next.1.filter(|_| next.0 == unit) };
            next = (unit + 1, lines_before.map(|lines| lines + receipt.lines));
            report.counts += receipt.counts;
            report.solver += receipt.solver;
            details.tallies += &receipt.tallies;
            report.stages.values_mut().zip(receipt.costs.0).for_each(|(sum, cost)| *sum += cost);
            ids.extend(receipt.ids());
            for mut reject in receipt.rejects {
                reject.line = reject.line.zip(lines_before).map(|(line, before)| line + before);
                serde_json::to_writer(&mut details.rejects, &reject).in_file(REJECTS)?;
                details.rejects.push(b'\n');
                report.first_reject.get_or_insert(Reject { text: None, ..reject });
            }
            for fault in receipt.picture_faults {
                serde_json::to_writer(&mut details.picture_faults, &fault).in_file(PICTURE_FAULTS)?;
                details.picture_faults.push(b'\n');
                report.first_picture_fault.get_or_insert(fault);
            }
            Ok(())
        })?;
        ids.sort_unstable();
        let repeats = || ids.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]);
        report.repeated_rows = repeats().count() as u64;
        report.name_repeats(folder, &done, repeats().collect())?;
        Ok((report, details))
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
        self.epoch = epoch;
        self.unapplied_corrections = unapplied;
        Ok(())
    }

    /// Receipts hold only hashes, so the ids come from the parts that have them.
    fn name_repeats(&mut self, folder: &Folder, done: &[usize], mut unnamed: BTreeSet<u64>) -> Result<()> {
        folder.for_each_receipt(if unnamed.is_empty() { &[] } else { done }, |unit, receipt| {
            if self.repeated_image_ids.len() < NAMED_REPEATS && receipt.ids().any(|id| unnamed.contains(&id)) {
                let part = Input::open(&[folder.part(unit).to_string()], Options::default())?;
                for unit in 0..part.units() {
                    let ids = part.ids(unit)?.into_iter();
                    self.repeated_image_ids.extend(
                        ids.filter(|id| u64::from_str_radix(&id_hash(id), 16).is_ok_and(|hash| unnamed.remove(&hash))),
                    );
                }
            }
            Ok(())
        })?;
        self.repeated_image_ids.truncate(NAMED_REPEATS);
        Ok(())
    }

    pub(crate) fn store(&self, folder: &Folder, details: Details) -> Result<()> {
        folder.check_owner()?;
        folder.write(REJECTS, details.rejects)?;
        folder.write(PICTURE_FAULTS, details.picture_faults)?;
        folder.write_json(REPORT, self)
    }
}

#[derive(Serialize)]
pub(crate) struct Status {
    /// Whether `_SUCCESS` is there, with every part.
    pub complete: bool,
    pub estimated_rows: u64,
    /// As `I/N`, for each N that the run has been started with.
    pub missing_shards: Vec<String>,
    #[serde(flatten)]
    pub report: Report,
}

impl Status {
    pub fn of(root: Location) -> Result<Self> {
        let folder = Folder::open(root)?;
        let listing = folder.list()?;
        let (mut report, _) = Report::gather(&folder, &listing)?;
        report.follow_updates(&folder)?;
        let shards = folder
            .shard_counts(&listing)
            .into_iter()
            .flat_map(|count| (0..count).map(move |index| Shard { index, count }));
        let missing = shards.filter(|shard| !shard.of(report.parts).all(|unit| folder.is_done(unit, &listing)));
        Ok(Self {
            complete: report.is_complete() && listing.has(SUCCESS),
            estimated_rows: if report.is_complete() { report.counts.rows_in } else { folder.manifest.estimated_rows },
            missing_shards: missing.map(|Shard { index, count }| format!("{index}/{count}")).collect(),
            report,
        })
    }
}
