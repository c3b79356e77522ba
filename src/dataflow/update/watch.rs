//! A folder whose every new file is an epoch.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use super::{Applied, Changes, Updater};
use crate::dataflow::Watcher;
use crate::error::{Error, InFile, Result};
use crate::formats::is_input_name;
use crate::storage::Location;
use crate::table::{Folder, Log};

/// A file is taken once it has been the same for this long.
const POLL: Duration = Duration::from_millis(200);

/// Told of each file, or of the corrections, and what came of it.
pub(crate) type Listener<'a> = &'a mut dyn FnMut(&Updater, &str, Result<Applied>);

fn version(path: &Path) -> Option<String> {
    let file = Location::Disk(path.into()).file().ok()??;
    Some(format!("{} {}", file.version, file.size))
}

/// Each table's name and version.
fn tables(folder: &Path) -> Result<BTreeMap<String, String>> {
    let entries = std::fs::read_dir(folder).in_file(folder.display())?.flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok()).filter(|name| is_input_name(name));
    Ok(names.filter_map(|name| Some((name.clone(), version(&folder.join(name))?))).collect())
}

impl Updater {
    /// Runs until `watcher` fails. Files that arrive together are taken in order of name.
    ///
    /// A file that cannot be used is passed over until it changes. One that changes while it is read is taken again.
    pub fn watch(
        &mut self,
        folder: &Path,
        max_rejects: Option<u64>,
        watcher: Watcher,
        listener: Listener,
    ) -> Result<()> {
        let watched = folder.canonicalize().in_file(folder.display())?;
        if Folder::owns(&watched) || watched == self.table.folder.root.canonical() {
            return Err(Error::file(folder.display(), "it holds the table's own files; watch another folder"));
        }
        let mut earlier = BTreeMap::new();
        let mut refused = BTreeMap::new();
        let mut log = None;
        loop {
            let present = tables(folder)?;
            self.table.state.watched.retain(|name, _| present.contains_key(name));
            refused.retain(|name, _| present.contains_key(name));
            let is_new = |&(name, version): &(&String, &String)| {
                [&self.table.state.watched, &refused].iter().all(|known| known.get(name) != Some(version))
            };
            let ready = present.iter().filter(is_new).filter(|&(name, version)| earlier.get(name) == Some(version));
            for (name, version) in ready.map(|(name, version)| (name.clone(), version.clone())).collect::<Vec<_>>() {
                let path = folder.join(&name);
                let files = [path.display().to_string()];
                let has_changed = |fault: &Error| {
                    matches!(fault, Error::File { path, .. } if *path == files[0])
                        && self::version(&path).as_ref() != Some(&version)
                };
                // Damage to the table is no fault of this file's.
                self.table.refresh()?;
                let outcome = match self.check(&Changes { files: &files, snapshot: false, max_rejects }) {
                    Ok(checked) => match self.apply_checked(checked, Some((name, version.clone())), watcher) {
                        Err(fault) if has_changed(&fault) => continue,
                        applied => Ok(applied?),
                    },
                    Err(fault) if has_changed(&fault) => continue,
                    Err(fault) => {
                        refused.insert(name, version);
                        Err(fault)
                    }
                };
                listener(self, &files[0], outcome);
            }
            let current = version(&self.table.root.join(Log::FILE));
            if std::mem::replace(&mut log, current.clone()) != current {
                let applied = self.apply_corrections(watcher)?;
                listener(self, Log::FILE, Ok(applied));
            }
            earlier = present;
            watcher(0, 0)?;
            std::thread::sleep(POLL);
        }
    }
}
