use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::input_options::InputOptions;
use super::progress::Progress;
use super::{cores, note, say, warn};
use crate::dataflow::{Applied, Changes, MOST_WORKERS, UPDATE_REJECTS, Updater};
use crate::engine::Pipeline;
use crate::error::{Error, Result};
use crate::formats::Options;
use crate::model::Device;
use crate::storage::Location;
use crate::table::{Finished, MovedPaths};
use crate::wording::{counted, grouped};

const EXAMPLES: &str = "\
Examples:
  entiflow update out changes.jsonl
  entiflow update out captions_v2.json instances_v2.json --snapshot
  entiflow update out --watch inbox
  entiflow update out                  # only applies new corrections

A row adds or replaces its image. The row {\"image_id\": \"42\", \"deleted\": true} deletes one.";

/// Long enough for `entiflow review` to finish storing a correction.
pub(super) const PATIENCE: Duration = Duration::from_secs(1);

/// Add, replace and delete images of a table, annotating only what changed
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Update {
    /// A finished run's output folder
    #[arg(value_name = "OUT")]
    output: String,
    /// Scene rows, in any form that annotate reads
    changes: Vec<String>,
    /// CHANGES are the whole corpus: delete the images that they lack
    #[arg(long, requires = "changes")]
    snapshot: bool,
    /// Stay up, and take each new file of this folder as an epoch
    #[arg(long, value_name = "DIR")]
    watch: Option<PathBuf>,
    /// Worker threads [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_WORKERS)))]
    workers: Option<u16>,
    /// Change nothing if more than N rows are bad [default: 1% of the rows, or 10 if that is more]
    #[arg(long, value_name = "N")]
    max_rejects: Option<u64>,
    /// The table's model file, if it has moved
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// The table's pictures, if they have moved
    #[arg(long, value_name = "DIR")]
    images: Option<String>,
    /// Where the networks run
    #[arg(long, default_value = "auto", value_name = "auto|cpu|cuda:N")]
    device: Device,
    #[command(flatten)]
    input: InputOptions,
}

impl Update {
    pub fn run(self) -> Result<()> {
        let table = Finished::open(Location::parse(&self.output)?)?;
        let workers = self.workers.map_or_else(cores, usize::from);
        if self.images.is_some() && table.images().is_none() {
            return Err(Error::Usage(
                "the table was annotated without pictures; annotate --images --overwrite adds them".into(),
            ));
        }
        if table.images().is_some() {
            super::warn_of_unused_gpu(self.device);
        }
        let now = MovedPaths { model: self.model.as_deref(), images: self.images.as_deref(), cache: None };
        let setup = table.setup(now, self.device, workers)?;
        let mut pipeline = Pipeline::clone(&setup.engine.pipeline);
        self.input.apply(&mut pipeline)?;
        let mut updater = Updater::open(table.folder(), setup.engine, workers, PATIENCE)?;
        updater.read_changes_with(Options::of(&pipeline), setup.pictures);
        if updater.is_rebuilt() {
            warn("_run/state.json was missing or damaged, and is made anew; --watch will take every file again");
        }
        let mut progress = Progress::resumable();
        progress.show(0, 0)?;
        let mut watcher = |done, expected| progress.show(done, expected);
        let applied = match &self.changes[..] {
            [] => updater.apply_corrections(&mut watcher),
            files => {
                updater.apply(&Changes { files, snapshot: self.snapshot, max_rejects: self.max_rejects }, &mut watcher)
            }
        };
        progress.hide();
        self.tell(&updater, "", &applied?);
        warn_of_unapplied(updater.unapplied());
        let Some(folder) = &self.watch else { return Ok(()) };
        say(&format!("watching {}; Ctrl-C stops it", folder.display()));
        let mut unapplied = updater.unapplied().clone();
        let watched =
            updater.watch(folder, self.max_rejects, &mut |_, _| progress.show(0, 0), &mut |updater, name, outcome| {
                match outcome {
                    Ok(applied) => self.tell(updater, &format!("{name}: "), &applied),
                    Err(fault) => warn(&format!("{name} is passed over until it changes: {fault}")),
                }
                if std::mem::replace(&mut unapplied, updater.unapplied().clone()) != unapplied {
                    warn_of_unapplied(updater.unapplied());
                }
            });
        if progress.is_interrupted() { Ok(()) } else { watched }
    }

    fn tell(&self, updater: &Updater, subject: &str, applied: &Applied) {
        applied.notes.iter().for_each(|text| note(text));
        applied.warnings.iter().for_each(|warning| warn(warning));
        if let Some(first) = applied.rejects.first() {
            let rows = counted(applied.rejects.len() as u64, "row", "rows");
            warn(&format!("rejected {rows}, as {}/{UPDATE_REJECTS} lists. The first is {first}", self.output));
        }
        for fault in &applied.picture_faults {
            warn(&format!("annotated image {} without pixels: {}", fault.image_id, fault.reason));
        }
        let [added, replaced, deleted, unchanged] =
            [applied.added, applied.replaced, applied.deleted, applied.unchanged].map(grouped);
        say(&format!(
            "{subject}{added} added, {replaced} annotated again, {deleted} deleted, {unchanged} unchanged; the table is at epoch {}",
            updater.epoch()
        ));
    }
}

pub(super) fn warn_of_unapplied(
    unapplied: &std::collections::BTreeMap<String, Vec<crate::engine::corrections::Unapplied>>,
) {
    const SHOWN: usize = 10;
    let all = unapplied.iter().flat_map(|(image, faults)| faults.iter().map(move |fault| (image, fault)));
    for (image, fault) in all.clone().filter(|(_, fault)| fault.partly).take(SHOWN) {
        note(&format!("correction {} of image {image} holds in part: {}", fault.number, fault.reason));
    }
    let all = all.filter(|(_, fault)| !fault.partly);
    for (image, fault) in all.clone().take(SHOWN) {
        warn(&format!("correction {} of image {image} does not apply: {}", fault.number, fault.reason));
    }
    if let Some(more @ 1..) = all.count().checked_sub(SHOWN) {
        warn(&format!("nor do {more} more, as `entiflow status --json` lists"));
    }
}
