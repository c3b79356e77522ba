use clap::Args;

use super::annotate::{contents, warn_of_faults, warn_of_rejects};
use super::{print, print_json, printable};
use crate::error::Result;
use crate::storage::Location;
use crate::table;
use crate::wording::{counted, grouped};

/// Tell how far a run is, and which shards are missing
#[derive(Args)]
#[command(after_help = "Examples:\n  entiflow status out\n  entiflow status s3://bucket/out --json")]
pub(super) struct Status {
    /// The run's output folder
    #[arg(value_name = "OUT")]
    output: String,
    /// Print the run's report as JSON
    #[arg(long)]
    json: bool,
}

impl Status {
    pub fn run(self) -> Result<()> {
        let output = Location::parse(&self.output)?;
        let status = table::Status::of(output.clone())?;
        if self.json {
            return print_json(&status);
        }
        if let Some(damage) = &status.damage {
            // The counts are of what was committed, which is not what the folder holds.
            return print(&printable(&format!("damaged: {damage}")));
        }
        let report = &status.report;
        warn_of_rejects(report, &output);
        warn_of_faults(report, report.counts.regions_under_min_score > 0);
        let state = match status.complete {
            true if let Some(first) = status.pending_corrections.first() => format!(
                "annotated, but the corrections of {}, such as {first}, are not in the table yet; `entiflow update {output}` puts them there",
                counted(status.pending_corrections.len() as u64, "image", "images")
            ),
            true if report.epoch > 0 => format!("complete, and updated to epoch {}", report.epoch),
            true => "complete".to_owned(),
            false => format!(
                "unfinished: {} of about {} rows read; the same command resumes it",
                grouped(report.counts.rows_in),
                grouped(status.estimated_rows)
            ),
        };
        let missing = if status.missing_shards.is_empty() {
            String::new()
        } else {
            format!("missing shards: {}", status.missing_shards.join(" "))
        };
        print(&printable(&[state, contents(report, &output), missing].join("\n")))
    }
}
