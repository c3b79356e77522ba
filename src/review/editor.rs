//! Saves corrections, works out scenes with them, and passes them on to the table.

use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{Receiver, RecvTimeoutError, Sender, unbounded};

use super::Current;
use crate::dataflow::Updater;
use crate::engine::corrections::{Correction, Edit};
use crate::engine::{Corrected, Engine};
use crate::error::{InFile, Result};
use crate::model::Device;
use crate::scene::{Annotation, Scene};
use crate::table::{Finished, Log, MovedPaths, pending_warning};

/// Corrections that come this close together reach the table as one epoch.
const PAUSE: Duration = Duration::from_secs(1);

pub(super) struct Editor {
    root: PathBuf,
    engine: Engine,
    log: Log,
    store: Sender<()>,
    storing: JoinHandle<()>,
    /// Spares the vision model a second look at a picture that is being corrected.
    _cache: tempfile::TempDir,
}

impl Editor {
    /// `warn` is told why corrections have not reached the table yet.
    pub fn open(table: Finished, root: &Path, now: MovedPaths, threads: usize, warn: fn(&str)) -> Result<Self> {
        let _cache = tempfile::tempdir().in_file(std::env::temp_dir().display())?;
        let engine = table.setup(MovedPaths { cache: Some(_cache.path()), ..now }, Device::Auto, threads)?.engine;
        let log = Log::read(root)?;
        log.warnings.iter().for_each(|warning| warn(warning));

        let (store, requests) = unbounded();
        let own_engine = engine.clone();
        let storing = std::thread::spawn(move || keep_table_corrected(&table, &own_engine, &requests, warn));
        if root.join(Log::FILE).exists() {
            let _ = store.send(());
        }
        Ok(Self { root: root.into(), engine, log, store, storing, _cache })
    }

    pub fn bring_up_to_date(&mut self, scene: Scene, annotation: Annotation) -> Result<Current> {
        self.log.read_again(&self.root)?;
        let corrections = self.log.of(&scene.image_id).to_vec();
        let undone = self.log.undone.get(&scene.image_id).cloned().unwrap_or_default();
        let stored = Current { scene, annotation, corrections, undone, unapplied: Vec::new() };
        if stored.corrections.is_empty() && stored.annotation.reviewed.is_none() {
            return Ok(stored);
        }
        Ok(match self.engine.correct(stored.scene.clone(), &stored.corrections) {
            Ok(Corrected { scene, solution, unapplied }) => {
                Current { scene, annotation: solution.annotation, unapplied, ..stored }
            }
            // The stored row is still shown, so that the correction can be undone.
            Err(fault) => {
                Current { unapplied: Correction::all_unapplied(&stored.corrections, &fault.to_string()), ..stored }
            }
        })
    }

    pub fn save(&mut self, image_id: &str, edit: Edit) -> Result<()> {
        self.log.append(&self.root, image_id, edit)?;
        let _ = self.store.send(());
        Ok(())
    }

    /// Returns once the last corrections are in the table, or `warn` has been told why not.
    pub fn close(self) {
        drop(self.store);
        let _ = self.storing.join();
    }
}

/// Runs an update once corrections pause, or the editor is closed. While another update has the table, it waits its turn.
fn keep_table_corrected(table: &Finished, engine: &Engine, requests: &Receiver<()>, warn: fn(&str)) {
    while requests.recv().is_ok() {
        loop {
            match requests.recv_timeout(PAUSE) {
                Err(RecvTimeoutError::Timeout) if !table.is_being_updated() => break,
                Err(RecvTimeoutError::Disconnected) => break,
                Ok(()) | Err(RecvTimeoutError::Timeout) => {}
            }
        }
        let updater = Updater::open(table.folder(), engine.clone(), 1, PAUSE);
        let stored = updater.and_then(|mut updater| updater.apply_corrections(&mut |_, _| Ok(())));
        // Another update, or a run that overwrites the table, may have taken them in.
        if let Err(cause) = stored
            && pending_warning(&table.folder().root).is_some()
        {
            warn(&format!("the corrections are saved, and the next `entiflow update` puts them in the table: {cause}"));
        }
    }
}
