//! `corrections.jsonl`, which is only ever appended to.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::json_lines;
use crate::engine::corrections::{Correction, Edit};
use crate::error::{Error, InFile, Result};
use crate::storage::Location;

const FORMAT_VERSION: u32 = 2;

#[derive(Debug, Default)]
pub(crate) struct Log {
    /// By image, oldest first, without those that were undone.
    pub live: BTreeMap<String, Vec<Correction>>,
    /// By image: those that were undone since its last other correction, and so can be redone. The next is last.
    pub undone: BTreeMap<String, Vec<Correction>>,
    /// About the lines that could not be read.
    pub warnings: Vec<String>,
    last_number: u64,
    /// All that it was read from, so that reading again need parse only what is new.
    bytes: Vec<u8>,
    /// By image and number: the edits, as they were made, of those that followed a correction which is now undone, and
    /// how many such there are. The entities that they saw may be of its making, and naming those would bring it back.
    loosened: BTreeMap<(String, u64), (Edit, usize)>,
    /// How often it has had each edit of an image at one time, undone or not.
    made: BTreeMap<String, usize>,
}

impl Log {
    pub const FILE: &str = "corrections.jsonl";

    /// Of an output folder, which may have none.
    pub fn read(folder: &Path) -> Result<Self> {
        let mut log = Self::default();
        log.read_again(folder).map(|()| log)
    }

    pub fn read_again(&mut self, folder: &Path) -> Result<()> {
        let path = folder.join(Self::FILE);
        let mut bytes = Vec::new();
        if path.exists() {
            let mut file = File::open(&path).in_file(path.display())?;
            file.lock_shared().and_then(|()| file.read_to_end(&mut bytes)).in_file(path.display())?;
        }
        self.parse(bytes, &path)
    }

    /// Of an output folder on a disk or in a store.
    pub fn of_folder(root: &Location) -> Result<Self> {
        match root {
            Location::Disk(folder) => Self::read(folder),
            stored => {
                let file = stored.join(Self::FILE);
                let mut log = Self::default();
                log.parse(file.read()?.unwrap_or_default().into(), Path::new(&file.to_string())).map(|()| log)
            }
        }
    }

    /// `whole` is all of the file.
    fn parse(&mut self, whole: Vec<u8>, path: &Path) -> Result<()> {
        let mut log = std::mem::take(self);
        if !(log.bytes.ends_with(b"\n") && whole.starts_with(&log.bytes)) {
            log = Self::default();
        }
        let new = &whole[log.bytes.len()..];
        let new = new.strip_prefix("\u{feff}".as_bytes()).unwrap_or(new);
        let first_line = 1 + log.bytes.iter().filter(|&&byte| byte == b'\n').count();
        for (line, text) in
            (first_line..).zip(new.split(|&byte| byte == b'\n')).filter(|(_, text)| !text.trim_ascii().is_empty())
        {
            let value = serde_json::from_slice::<Value>(text);
            if value.as_ref().is_ok_and(|value| value["format_version"].as_u64() > Some(FORMAT_VERSION.into())) {
                return Err(Error::file(path.display(), format!("line {line} needs a newer entiflow")));
            }
            match value.and_then(serde_json::from_value::<Correction>) {
                Ok(correction) => log.add(correction),
                Err(cause) => log
                    .warnings
                    .push(format!("{}, line {line} is no correction, and has no effect: {cause}", path.display())),
            }
        }
        *self = Self { bytes: whole, ..log };
        Ok(())
    }

    fn add(&mut self, correction: Correction) {
        let image_id = correction.image_id.clone();
        *self.made.entry(identity(&correction)).or_default() += 1;
        let live = self.live.entry(correction.image_id.clone()).or_default();
        self.last_number = self.last_number.max(correction.number);
        let undone = self.undone.entry(image_id.clone()).or_default();
        match correction.edit {
            Edit::Undo { undone: number } if live.iter().any(|own| own.number == number) => {
                undone.extend(live.extract_if(.., |own| own.number == number));
                for later in live.iter_mut().chain(undone).filter(|own| own.number > number && own.format_version > 1) {
                    self.loosened
                        .entry((image_id.clone(), later.number))
                        .or_insert_with(|| (later.edit.clone(), 0))
                        .1 += 1;
                    later.edit = later.edit.clone().without_entities();
                }
            }
            Edit::Redo { redone } if let Some(at) = undone.iter().position(|own| own.number == redone) => {
                live.insert(live.partition_point(|earlier| earlier.number < redone), undone.remove(at));
                for later in live.iter_mut().chain(undone).filter(|own| own.number > redone) {
                    if let Some((as_made, count @ 1..)) = self.loosened.get_mut(&(image_id.clone(), later.number)) {
                        *count -= 1;
                        if *count == 0 {
                            later.edit = as_made.clone();
                        }
                    }
                }
            }
            Edit::Undo { .. } | Edit::Redo { .. } => {}
            _ => {
                undone.clear();
                live.push(correction);
            }
        }
        if live.is_empty() {
            self.live.remove(&image_id);
        }
    }

    pub fn of(&self, image_id: &str) -> &[Correction] {
        self.live.get(image_id).map_or(&[], Vec::as_slice)
    }

    /// Tells an image's live corrections from any others. States hold it, so it is the same in every release.
    pub fn digest(&self, image_id: &str) -> Option<String> {
        let line = |correction| serde_json::to_string(correction).expect("a correction is plain data");
        let lines = self.live.get(image_id)?.iter().enumerate();
        let lines: Value = lines.map(|(position, own)| json!({ "Correction": [position, line(own)] })).collect();
        Some(crate::digest(lines.to_string().as_bytes())[..32].to_owned())
    }

    /// The images whose rows were solved around other corrections than these. `solved_around` has those digests.
    pub fn pending(&self, solved_around: &BTreeMap<String, String>) -> BTreeSet<String> {
        let images = self.live.keys().chain(solved_around.keys());
        images.filter(|&id| self.digest(id).as_ref() != solved_around.get(id)).cloned().collect()
    }

    /// Returns once the correction is on the disk.
    pub fn append(&mut self, folder: &Path, image_id: &str, edit: Edit) -> Result<()> {
        let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let correction =
            Correction { format_version: FORMAT_VERSION, number: 0, image_id: image_id.into(), time, edit };
        self.extend(folder, |_| vec![correction]).map(drop)
    }

    /// Appends those of its live corrections that another folder has never had, and returns how many that was.
    pub fn carry_over(self, folder: &Path) -> Result<usize> {
        let mut corrections: Vec<Correction> = self.live.into_values().flatten().collect();
        if corrections.is_empty() {
            return Ok(0);
        }
        corrections.sort_by_key(|correction| correction.number);
        Self::default().extend(folder, |there| {
            corrections.retain(|correction| {
                let unmatched = there.made.get_mut(&identity(correction)).filter(|count| **count > 0);
                unmatched.map(|count| *count -= 1).is_none()
            });
            corrections
        })
    }

    /// Numbers and appends the corrections that `choose` gives for the log as it is, and returns how many those were.
    fn extend(&mut self, folder: &Path, choose: impl FnOnce(&mut Self) -> Vec<Correction>) -> Result<usize> {
        let path = folder.join(Self::FILE);
        let mut bytes = Vec::new();
        let mut file = File::options().read(true).append(true).create(true).open(&path).in_file(path.display())?;
        file.lock().and_then(|()| file.read_to_end(&mut bytes)).in_file(path.display())?;
        self.parse(bytes, &path)?;
        let last_number = self.last_number;
        let mut corrections = choose(self);
        (1..).zip(&mut corrections).for_each(|(step, correction)| correction.number = last_number.saturating_add(step));
        // A crash may have cut the last line short, which must not spoil these.
        let start: &[u8] = if self.bytes.last().is_some_and(|&byte| byte != b'\n') { b"\n" } else { b"" };
        let lines = [start, &json_lines(&corrections).in_file(path.display())?].concat();
        file.write_all(&lines).and_then(|()| file.sync_all()).in_file(path.display())?;
        File::open(folder).and_then(|folder| folder.sync_all()).in_file(folder.display())?;
        Ok(corrections.len())
    }
}

/// What a correction keeps when it moves to another log.
fn identity(Correction { image_id, time, edit, .. }: &Correction) -> String {
    crate::digest(json!([image_id, time, edit]).to_string().as_bytes())
}
