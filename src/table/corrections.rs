//! `corrections.jsonl`, which is only ever appended to.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use crate::engine::corrections::{Correction, Edit};
use crate::error::{Error, InFile, Result};

const FORMAT_VERSION: u32 = 1;

#[derive(Debug, Default)]
pub(crate) struct Log {
    /// By image, oldest first, without those that were undone.
    pub live: BTreeMap<String, Vec<Correction>>,
    /// About the lines that could not be read.
    pub warnings: Vec<String>,
    last_number: u64,
}

impl Log {
    pub const FILE: &str = "corrections.jsonl";

    /// Of an output folder, which may have none.
    pub fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(Self::FILE);
        if !path.exists() {
            return Ok(Self::default());
        }
        let mut file = File::open(&path).in_file(path.display())?;
        let mut bytes = Vec::new();
        file.lock_shared().and_then(|()| file.read_to_end(&mut bytes)).in_file(path.display())?;
        Self::parse(&bytes, &path)
    }

    fn parse(bytes: &[u8], path: &Path) -> Result<Self> {
        let mut log = Self::default();
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        for (line, text) in
            (1..).zip(bytes.split(|&byte| byte == b'\n')).filter(|(_, text)| !text.trim_ascii().is_empty())
        {
            let value = serde_json::from_slice::<serde_json::Value>(text);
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
        Ok(log)
    }

    fn add(&mut self, correction: Correction) {
        let image_id = correction.image_id.clone();
        let live = self.live.entry(correction.image_id.clone()).or_default();
        self.last_number = self.last_number.max(correction.number);
        match correction.edit {
            Edit::Undo { undone } => live.retain(|earlier| earlier.number != undone),
            _ => live.push(correction),
        }
        if live.is_empty() {
            self.live.remove(&image_id);
        }
    }

    pub fn of(&self, image_id: &str) -> &[Correction] {
        self.live.get(image_id).map_or(&[], Vec::as_slice)
    }

    /// Returns once the correction is on the disk.
    pub fn append(folder: &Path, image_id: &str, edit: Edit) -> Result<()> {
        let path = folder.join(Self::FILE);
        let mut bytes = Vec::new();
        let mut file = File::options().read(true).append(true).create(true).open(&path).in_file(path.display())?;
        file.lock().and_then(|()| file.read_to_end(&mut bytes)).in_file(path.display())?;
        let number = Self::parse(&bytes, &path)?.last_number.saturating_add(1);
        let time = SystemTime::now().duration_since(UNIX_EPOCH);
        let time = time.unwrap_or_default().as_secs();
        let correction = Correction { format_version: FORMAT_VERSION, number, image_id: image_id.into(), time, edit };
        // A crash may have cut the last line short, which must not spoil this one.
        let start = if bytes.last().is_some_and(|&byte| byte != b'\n') { "\n" } else { "" };
        let line = format!("{start}{}\n", serde_json::to_string(&correction).in_file(path.display())?);
        file.write_all(line.as_bytes()).and_then(|()| file.sync_all()).in_file(path.display())?;
        File::open(folder).and_then(|folder| folder.sync_all()).in_file(folder.display())
    }
}
