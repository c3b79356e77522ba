//! Saves corrections, solves scenes around them, and passes them on to the table.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam::channel::{Sender, unbounded};

use super::Current;
use crate::dataflow::Updater;
use crate::engine::corrections::{Correction, Edit};
use crate::engine::{Corrected, Engine};
use crate::error::{InFile, Result};
use crate::model::Device;
use crate::scene::{Annotation, Scene};
use crate::storage::Location;
use crate::table::{Finished, Log, MovedPaths};

/// Corrections that come this close together reach the table as one epoch.
const PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Editor {
    root: PathBuf,
    engine: Engine,
    store: Sender<()>,
    /// Spares the vision model a second look at a picture that is being corrected.
    _cache: tempfile::TempDir,
}

impl Editor {
    /// The folder of a table that may be corrected, or why there is none.
    pub fn table(name: &str) -> Result<(Finished, PathBuf), String> {
        match Location::parse(name) {
            Ok(Location::Disk(root)) if root.join("_run").is_dir() => Finished::open(Location::Disk(root.clone()))
                .map(|table| (table, root))
                .map_err(|cause| cause.to_string()),
            _ => Err("only an output folder on a disk can be corrected".into()),
        }
    }

    /// `warn` is told why corrections have not reached the table yet.
    pub fn open(table: Finished, root: &Path, now: MovedPaths, threads: usize, warn: fn(&str)) -> Result<Self> {
        let _cache = tempfile::tempdir().in_file(std::env::temp_dir().display())?;
        let engine = table.setup(MovedPaths { cache: Some(_cache.path()), ..now }, Device::Auto, threads)?.engine;
        let log = Log::read(root)?;

        log.warnings.iter().for_each(|warning| warn(warning));
        let store = keep_table_corrected(table, engine.clone(), warn);
        if root.join(Log::FILE).exists() {
            let _ = store.send(());
        }
        Ok(Self { root: root.into(), engine, store, _cache })
    }

    pub(super) fn bring_up_to_date(&self, scene: Scene, annotation: Annotation) -> Result<Current> {
        let corrections = Log::read(&self.root)?.live.remove(&scene.image_id).unwrap_or_default();
        if corrections.is_empty() && annotation.reviewed.is_none() {
            return Ok(Current { scene, annotation, corrections, unapplied: Vec::new() });
        }
        Ok(match self.engine.correct(scene.clone(), &corrections) {
            Ok(Corrected { scene, solution, unapplied }) => {
                Current { scene, annotation: solution.annotation, corrections, unapplied }
            }
            // The stored row is still shown, so that the correction can be undone.
            Err(fault) => Current {
                scene,
                annotation,
                unapplied: Correction::all_unapplied(&corrections, &fault.to_string()),
                corrections,
            },
        })
    }

    pub(super) fn save(&self, current: Current, edit: Edit) -> Result<()> {
        Log::append(&self.root, &current.scene.image_id, edit)?;
        let _ = self.store.send(());
        Ok(())
    }
}

/// A thread that runs an update once corrections pause. While another update has the table, it waits its turn.
fn keep_table_corrected(table: Finished, engine: Engine, warn: fn(&str)) -> Sender<()> {
    let (store, requests) = unbounded();
    std::thread::spawn(move || {
        while requests.recv().is_ok() {
            loop {
                std::thread::sleep(PAUSE);
                if requests.try_iter().count() == 0 && !table.is_being_updated() {
                    break;
                }
            }
            let updater = Updater::open(table.folder(), engine.clone(), 1, PAUSE);
            if let Err(cause) = updater.and_then(|mut updater| updater.apply_corrections(&mut |_, _| Ok(()))) {
                warn(&format!(
                    "the corrections are saved, and the next `entiflow update` puts them in the table: {cause}"
                ));
            }
        }
    });
    store
}
