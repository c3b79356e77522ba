//! A run's receipts, added up as they come and in any order.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::counts::Counts;
use super::folder::{Folder, Listing, PICTURE_FAULTS, REJECTS, REPORT};
use super::inventory::{PartRecord, is_updated};
use super::receipt::{Costs, PictureFault, Receipt, Reject, Stage, id_hash};
use super::report::Report;
use super::stats::Tallies;
use crate::error::{InFile, Result};
use crate::formats::Part;
use crate::inference::Effort;

const NAMED_REPEATS: usize = 1000;

#[derive(Default)]
pub(crate) struct Ledger {
    pub counts: Counts,
    pub tallies: Tallies,
    costs: Costs,
    solver: Effort,
    units: BTreeMap<usize, Entry>,
    /// A hash of each row's id.
    ids: Vec<u64>,
}

/// What does not add up of a receipt.
struct Entry {
    part: Option<PartRecord>,
    starts_file: bool,
    lines: u64,
    rejects: Vec<Reject>,
    picture_faults: Vec<PictureFault>,
}

impl Ledger {
    pub fn has(&self, unit: usize) -> bool {
        self.units.contains_key(&unit)
    }

    pub fn add(&mut self, unit: usize, receipt: Receipt) {
        self.ids.extend(receipt.ids());
        let Receipt { counts, costs, solver, tallies, part, starts_file, lines, rejects, picture_faults, .. } = receipt;
        self.counts += counts;
        self.costs += costs;
        self.solver += solver;
        self.tallies += &tallies;
        self.units.insert(unit, Entry { part, starts_file, lines, rejects, picture_faults });
    }

    /// Adds those of these units that the folder has done. Returns the ones whose receipt or part is damaged.
    pub fn read(&mut self, folder: &Folder, listing: &Listing, units: Range<usize>) -> Result<Vec<usize>> {
        let unread: Vec<usize> = units.filter(|&unit| !self.has(unit) && folder.is_done(unit, listing)).collect();
        let parts_may_differ = !unread.is_empty() && is_updated(folder, listing)?;
        let mut damaged = Vec::new();
        folder.for_each_receipt(&unread, |unit, receipt| {
            let found = folder.listed_part(unit, listing).map(PartRecord::as_found);
            let fits =
                |part: &PartRecord| parts_may_differ || found.as_ref().is_some_and(|found| found.bytes == part.bytes);
            match receipt.filter(|receipt| receipt.part.as_ref().is_none_or(fits)) {
                Some(mut receipt) => {
                    receipt.part = receipt.part.or(found);
                    self.add(unit, receipt);
                }
                None => damaged.push(unit),
            }
            Ok(())
        })?;
        Ok(damaged)
    }

    pub fn parts(&self) -> Vec<PartRecord> {
        self.units.values().filter_map(|entry| entry.part.clone()).collect()
    }

    /// In order, with each line counted from its file's start if the units before it are done.
    fn rejects(&self) -> impl Iterator<Item = Reject> {
        // The unit that follows the last one seen, and the lines of its file before it, if they are known.
        let mut next = (0, None);
        self.units.iter().flat_map(move |(&unit, entry)| {
            let lines_before = if entry.starts_file { Some(0) } else { next.1.filter(|_| next.0 == unit) };
            next = (unit + 1, lines_before.map(|lines| lines + entry.lines));
            entry.rejects.iter().map(move |reject| Reject {
                line: reject.line.zip(lines_before).map(|(line, before)| line + before),
                ..reject.clone()
            })
        })
    }

    fn picture_faults(&self) -> impl Iterator<Item = &PictureFault> {
        self.units.values().flat_map(|entry| &entry.picture_faults)
    }

    pub fn report(&mut self, folder: &Folder) -> Result<Report> {
        self.ids.sort_unstable();
        let repeats = || self.ids.windows(2).filter(|pair| pair[0] == pair[1]).map(|pair| pair[0]);
        Ok(Report {
            parts: folder.manifest.units,
            parts_done: self.units.len(),
            counts: self.counts,
            repeated_rows: repeats().count() as u64,
            repeated_image_ids: self.name_repeats(folder, repeats().collect())?.into_iter().collect(),
            stages: Stage::NAMES.into_iter().map(String::from).zip(self.costs.0).collect(),
            solver: self.solver,
            first_reject: self.rejects().next().map(|reject| Reject { text: None, ..reject }),
            first_picture_fault: self.picture_faults().next().cloned(),
            ..Report::default()
        })
    }

    /// Receipts hold only hashes, so the ids come from the parts that have them.
    fn name_repeats(&self, folder: &Folder, mut unnamed: BTreeSet<u64>) -> Result<Vec<String>> {
        let mut named = Vec::new();
        let units: Vec<usize> = self.units.keys().copied().filter(|_| !unnamed.is_empty()).collect();
        folder.for_each_receipt(&units, |unit, receipt| {
            let has_repeat = receipt.is_some_and(|receipt| receipt.ids().any(|id| unnamed.contains(&id)));
            if named.len() < NAMED_REPEATS
                && has_repeat
                && let Some(file) = folder.part(unit).file()?
            {
                let is_new =
                    |id: &String| u64::from_str_radix(&id_hash(id), 16).is_ok_and(|hash| unnamed.remove(&hash));
                named.extend(Part::open(file)?.ids()?.into_iter().filter(is_new));
            }
            Ok(())
        })?;
        named.truncate(NAMED_REPEATS);
        Ok(named)
    }

    /// Writes the report, and the lists that it is too short to hold.
    pub fn store(&self, folder: &Folder, report: &Report) -> Result<()> {
        folder.check_owner()?;
        folder.write(REJECTS, json_lines(self.rejects()).in_file(REJECTS)?)?;
        folder.write(PICTURE_FAULTS, json_lines(self.picture_faults()).in_file(PICTURE_FAULTS)?)?;
        folder.write_json(REPORT, report)
    }
}

pub(crate) fn json_lines(rows: impl IntoIterator<Item = impl serde::Serialize>) -> serde_json::Result<Vec<u8>> {
    let mut lines = Vec::new();
    for row in rows {
        serde_json::to_writer(&mut lines, &row)?;
        lines.push(b'\n');
    }
    Ok(lines)
}
