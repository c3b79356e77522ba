//! The end of a run. Whoever finds every unit done writes the report and `_SUCCESS`.

use std::time::Duration;

use super::{Job, Outcome, Updater};
use crate::error::{Error, Result};
use crate::storage::Location;
use crate::table::folder::{REJECTS, SUCCESS};
use crate::table::{Folder, Ledger, Log, Report, State, default_reject_limit, is_updated};

impl Job {
    /// The ledger has this shard's units, of which it has just done some if it `has_worked`.
    pub(super) fn close(&self, folder: &Folder, mut ledger: Ledger, has_worked: bool) -> Result<Outcome> {
        let listing = folder.list()?;
        folder.check_owner()?;
        let is_updated = is_updated(folder, &listing)?;
        if !is_updated && !self.shard.of(folder.manifest.units).all(|unit| folder.is_done(unit, &listing)) {
            let fault = "parts that this run wrote are gone; do all processes share this folder, and no other run?";
            return Err(Error::file(&folder.root, fault));
        }
        ledger.read(folder, &listing, 0..folder.manifest.units)?;
        let mut report = ledger.report(folder)?;
        let mut warnings = Vec::new();
        if report.is_complete() || is_updated {
            let is_sealed = listing.has(SUCCESS) && !has_worked;
            if !is_sealed && !is_updated {
                ledger.store(folder, &report)?;
                if let Some(first) = report.first_reject.as_ref().filter(|_| report.counts.rows_out == 0) {
                    let list = self.output.join(REJECTS);
                    return Err(Error::TooManyRejects(format!(
                        "every row was rejected. The first is {first}\nSee {list}."
                    )));
                }
                let allowed = self.rejects_allowed(report.counts.rows_in);
                if report.counts.rejects > allowed {
                    return Err(self.too_many_rejects(&report, allowed));
                }
            }
            State::begin(folder, &listing, ledger.tallies.clone(), ledger.parts())?;
            if self.carry_corrections(folder, &mut warnings)? > 0 || !is_sealed {
                warnings.extend(self.apply_corrections(folder)?);
            }
            if !is_sealed {
                folder.seal(&listing)?;
            }
        }
        report.follow_updates(folder)?;
        Ok(Outcome { rows: 0, already_done: !has_worked, report, warnings })
    }

    /// Stores what has been rejected, and returns the error that ends a run which has too many rejects.
    pub(super) fn give_up(&self, folder: &Folder, allowed: u64) -> Result<Error> {
        let mut ledger = Ledger::default();
        ledger.read(folder, &folder.list()?, 0..folder.manifest.units)?;
        let report = ledger.report(folder)?;
        ledger.store(folder, &report)?;
        Ok(self.too_many_rejects(&report, allowed))
    }

    /// From the output folders that are this run's input. Returns how many were new.
    fn carry_corrections(&self, folder: &Folder, warnings: &mut Vec<String>) -> Result<usize> {
        let mut carried = 0;
        for source in &self.input.findings.outputs {
            let mut log = Log::of_folder(&source.root)?;
            warnings.append(&mut log.warnings);
            match &folder.root {
                Location::Disk(root) => carried += log.carry_over(root)?,
                _ if log.live.is_empty() => {}
                _ => warnings.push(format!(
                    "the corrections of {} are not in the new table, since only a table on a disk takes any",
                    source.root
                )),
            }
        }
        Ok(carried)
    }

    /// Those that people made to an earlier run. Returns what is to be said of them.
    fn apply_corrections(&self, folder: &Folder) -> Result<Vec<String>> {
        if !matches!(folder.root, Location::Disk(_)) || folder.root.join(Log::FILE).file()?.is_none() {
            return Ok(Vec::new());
        }
        // Another shard may be doing the same.
        let mut updater = Updater::open(folder.clone(), self.setup.engine.clone(), self.workers, Duration::MAX)?;
        Ok(updater.apply_corrections(&mut |_, _| Ok(()))?.warnings)
    }

    pub(super) fn rejects_allowed(&self, rows: u64) -> u64 {
        self.max_rejects.unwrap_or(default_reject_limit(rows))
    }

    fn too_many_rejects(&self, report: &Report, allowed: u64) -> Error {
        let limit = if self.max_rejects.is_some() {
            format!("--max-rejects {allowed}")
        } else {
            "1% of the rows, or 10".into()
        };
        let first = report.first_reject.as_ref().map(|reject| format!(". The first is {reject}")).unwrap_or_default();
        let rejects = report.counts.rejects;
        let rows = report.counts.rows_in;
        let list = self.output.join(REJECTS);
        Error::TooManyRejects(format!(
            "{rejects} of {rows} rows so far were rejected, which is past the limit ({limit}){first}\nSee {list}. A higher --max-rejects resumes the run."
        ))
    }
}
