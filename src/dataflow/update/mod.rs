//! Changing a finished table, an epoch at a time.

mod changes;
mod differential;
mod epoch;
mod twins;
mod watch;

pub(crate) use changes::Changes;

use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use super::Watcher;
use crate::engine::Engine;
use crate::engine::corrections::Unapplied;
use crate::error::{InFile, Result};
use crate::formats::{Options, PictureFolder};
use crate::table::{Folder, LockedTable, Log, PictureFault, Reject, json_lines};
use differential::Differential;
use epoch::{Change, Epoch};

pub(crate) const REJECTS: &str = "_run/update-rejects.jsonl";
const REPEATED: &str = "its image has several rows in the table, so it cannot be changed";

/// More changes than these take several epochs, which keeps memory flat. The bytes are of the old rows and the new.
const EPOCH_IMAGES: usize = 4096;
const EPOCH_BYTES: u64 = 32 << 20;

/// What one or several epochs did.
#[derive(Default)]
pub(crate) struct Applied {
    pub added: u64,
    /// Annotated again, for a new input or for their corrections.
    pub replaced: u64,
    pub deleted: u64,
    pub unchanged: u64,
    /// Their images keep the rows that they had.
    pub rejects: Vec<Reject>,
    pub picture_faults: Vec<PictureFault>,
    /// The first image whose new row has none of its boxes, and how many such there are.
    lost_boxes: Option<(String, u64)>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

/// A locked table, and the dataflow that works out its changes.
pub(crate) struct Updater {
    table: LockedTable,
    engine: Engine,
    dataflow: Differential,
    /// How changes are read.
    options: Options,
    pictures: Option<PictureFolder>,
}

impl Updater {
    /// Waits that long for another update to end.
    pub fn open(folder: Folder, engine: Engine, workers: usize, patience: Duration) -> Result<Self> {
        let table = LockedTable::open(folder, &engine.pipeline, patience)?;
        let dataflow = Differential::start(engine.clone(), &table.state.tallies, workers);
        Ok(Self { table, options: Options::of(&engine.pipeline), engine, dataflow, pictures: None })
    }

    pub fn epoch(&self) -> u64 {
        self.table.state.epoch
    }

    /// Whether the table's state was lost, and has been made anew.
    pub fn is_rebuilt(&self) -> bool {
        self.table.is_rebuilt
    }

    /// By image: the corrections that have no effect, or not all of it.
    pub fn unapplied(&self) -> &BTreeMap<String, Vec<Unapplied>> {
        &self.table.state.unapplied
    }

    /// Brings the table up to date with its corrections.
    pub fn apply_corrections(&mut self, watcher: Watcher) -> Result<Applied> {
        self.table.refresh()?;
        Update::start(self, 0, watcher)?.finish(None)
    }
}

/// Gathers changes into epochs, and runs each when it is full.
struct Update<'a> {
    updater: &'a mut Updater,
    log: Log,
    epoch: Epoch,
    epoch_bytes: u64,
    applied: Applied,
    /// How many of the rejects are in the table's list of them.
    recorded: usize,
    watcher: Watcher<'a>,
    expected_rows: u64,
}

impl<'a> Update<'a> {
    fn start(updater: &'a mut Updater, expected_rows: u64, watcher: Watcher<'a>) -> Result<Self> {
        let mut log = Log::read(&updater.table.root)?;
        let applied = Applied { warnings: std::mem::take(&mut log.warnings), ..Applied::default() };
        Ok(Self { updater, log, epoch: Epoch::new(), epoch_bytes: 0, applied, recorded: 0, watcher, expected_rows })
    }

    /// Of an image that has been looked up. A later change replaces an earlier one.
    fn push(&mut self, image_id: String, change: Change) -> Result<()> {
        let old_bytes = self.updater.table.parts.place(&image_id).map_or(0, |place| u64::from(place.row_bytes));
        self.epoch_bytes += old_bytes
            + match &change {
                Change::Replace(input) => input.bytes(),
                Change::Correct => old_bytes,
                Change::Delete => 0,
            };
        self.epoch.insert(image_id, change);
        if self.epoch.len() >= EPOCH_IMAGES || self.epoch_bytes >= EPOCH_BYTES { self.commit(None) } else { Ok(()) }
    }

    fn rows_done(&self) -> u64 {
        let Applied { added, replaced, deleted, unchanged, ref rejects, .. } = self.applied;
        added + replaced + deleted + unchanged + rejects.len() as u64
    }

    fn show_progress(&mut self) -> Result<()> {
        let done = self.rows_done();
        (self.watcher)(done, self.expected_rows.max(done))
    }

    fn commit(&mut self, taken: Option<(String, String)>) -> Result<()> {
        let before = self.rows_done();
        let mut waiting =
            |done: usize| (self.watcher)(before + done as u64, self.expected_rows.max(before + done as u64));
        self.epoch_bytes = 0;
        self.updater.commit(std::mem::take(&mut self.epoch), &self.log, taken, &mut self.applied, &mut waiting)
    }

    /// Adds the images whose corrections are not those that their rows were solved around.
    fn push_corrections(&mut self) -> Result<()> {
        let table = &mut self.updater.table;
        let mut due = self.log.pending(&table.state.corrected);
        due.retain(|image_id| !self.epoch.contains_key(image_id));
        table.parts.look_up(due.iter().map(String::as_str))?;
        due.into_iter().try_for_each(|image_id| self.push(image_id, Change::Correct))
    }

    /// Runs the last epoch, with whatever corrections are new. `taken` is the watched file that it finishes.
    fn finish(mut self, taken: Option<(String, String)>) -> Result<Applied> {
        self.push_corrections()?;
        // Before the last commit, after which a watched file is never read again.
        self.record_rejects()?;
        self.commit(taken)?;
        // Those of images whose new input has just been rejected.
        self.push_corrections()?;
        self.commit(None)?;
        self.record_rejects()?;
        self.updater.table.parts.forget();
        if let Some((first, count)) = &self.applied.lost_boxes {
            self.applied.warnings.push(format!(
                "took all boxes from {count} of the images, such as {first}, since a row replaces all of its image; \
                 give the boxes beside the captions to keep them"
            ));
        }
        Ok(self.applied)
    }

    fn record_rejects(&mut self) -> Result<()> {
        let path = self.updater.table.root.join(REJECTS);
        let lines = json_lines(&self.applied.rejects[self.recorded..]).in_file(REJECTS)?;
        self.recorded = self.applied.rejects.len();
        let append = || std::fs::File::options().append(true).create(true).open(&path)?.write_all(&lines);
        if lines.is_empty() { Ok(()) } else { append().in_file(path.display()) }
    }
}
