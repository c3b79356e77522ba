//! The output folder, which is also the whole state of a run.
//!
//! A bulk run takes no lock. A unit is done once its receipt and its part both exist, and each of them
//! appears whole or not at all. So any number of processes may work on
//! one folder, and any of them may die at any moment.

use std::collections::BTreeMap;
use std::path::Path;

use bytes::Bytes;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Log;
use super::inventory::PartRecord;
use super::manifest::{FORMAT_VERSION, Manifest};
use super::receipt::Receipt;
use super::state::FEED;
use crate::error::{Error, Result};
use crate::formats::TableVersion;
use crate::storage::{File, Location, in_parallel};

pub(crate) const SCENES: &str = "scenes";
pub(super) const MANIFEST: &str = "_run/manifest.json";
pub(crate) const REPORT: &str = "_run/report.json";
pub(crate) const REJECTS: &str = "_run/rejects.jsonl";
pub(crate) const PICTURE_FAULTS: &str = "_run/picture-faults.jsonl";
pub(crate) const SUCCESS: &str = "_SUCCESS";
/// All that a run puts at the top of its folder.
const OWN_NAMES: [&str; 5] = [SCENES, "_run", FEED, SUCCESS, Log::FILE];
pub(super) const STAGING: &str = "_run/tmp";
const SHARDS: &str = "_run/shards/of-";

/// A kind of file that there is one of for each unit: its name's start and end.
type Series = (&'static str, &'static str);
const PARTS: Series = ("scenes/part-", ".parquet");
const RECEIPTS: Series = ("_run/receipts/part-", ".json");

#[derive(Clone)]
pub(crate) struct Folder {
    pub root: Location,
    pub manifest: Manifest,
}

/// The files in a folder at one moment, by their paths there.
pub(crate) struct Listing(BTreeMap<String, File>);

/// The unit and the run that a path belongs to, if it is of this series.
fn member(path: &str, (start, end): Series) -> Option<(usize, &str)> {
    let (unit, run_id) = path.strip_prefix(start)?.strip_suffix(end)?.split_once('-')?;
    Some((unit.parse().ok()?, run_id))
        .filter(|_| run_id.len() == 8 && run_id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub(super) fn json(value: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string_pretty(value).expect("a run's records are plain data") + "\n").into_bytes()
}

pub(super) fn stored_manifest(root: &Location) -> Result<Option<Manifest>> {
    #[derive(serde::Deserialize)]
    struct Versions {
        format_version: u32,
        schema_version: Option<u32>,
    }
    let file = root.join(MANIFEST);
    let Some(bytes) = file.read()? else { return Ok(None) };
    let damaged = |cause| Error::file(&file, format!("it is damaged ({cause}); `annotate --overwrite` starts again"));
    let Versions { format_version, schema_version } = serde_json::from_slice(&bytes).map_err(damaged)?;
    let versions = [
        ("run format", format_version, FORMAT_VERSION),
        ("scene table", schema_version.unwrap_or(1), TableVersion::NEWEST.number()),
    ];
    if let Some((kind, found, newest)) = versions.into_iter().find(|(_, found, newest)| found > newest) {
        return Err(Error::file(
            &file,
            format!("{kind} {found} needs a newer entiflow; this one reads up to {newest}"),
        ));
    }
    serde_json::from_slice(&bytes).map_err(damaged)
}

/// That of the run whose folder, or whose `scenes`, this is.
pub(crate) fn manifest_near(table: &Location) -> Result<Option<Manifest>> {
    if table.file()?.is_some() {
        return Ok(None);
    }
    stored_manifest(&table.parent_if_named(SCENES).unwrap_or_else(|| table.clone()))
}

impl Folder {
    pub fn open(root: Location) -> Result<Self> {
        let manifest = stored_manifest(&root)?
            .ok_or_else(|| Error::file(&root, format!("not an entiflow output: it has no {MANIFEST}")))?;
        Ok(Self { root, manifest })
    }

    /// Whether a path is one of some output folder's files, or inside one of its folders.
    pub fn owns(path: &Path) -> bool {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_default();
        path.ancestors().any(|step| {
            let is_own = step.file_name().is_some_and(|name| OWN_NAMES.iter().any(|own| name == *own));
            is_own && step.with_file_name(MANIFEST).exists()
        })
    }

    pub fn list(&self) -> Result<Listing> {
        Ok(Listing(self.root.list()?.into_iter().map(|file| (file.location.below(&self.root), file)).collect()))
    }

    fn path(&self, (start, end): Series, unit: usize) -> String {
        format!("{start}{unit:06}-{}{end}", self.manifest.run_id)
    }

    pub fn part(&self, unit: usize) -> Location {
        self.root.join(&self.path(PARTS, unit))
    }

    pub(super) fn listed_part<'a>(&self, unit: usize, listing: &'a Listing) -> Option<&'a File> {
        listing.0.get(&self.path(PARTS, unit))
    }

    /// `None` unless the file is one of this run's parts.
    pub(super) fn number_of_part(&self, file: &File) -> Option<usize> {
        self.number_of_part_at(&file.location.below(&self.root))
    }

    pub(super) fn number_of_part_at(&self, path: &str) -> Option<usize> {
        member(path, PARTS).map(|(number, _)| number).filter(|&number| self.path(PARTS, number) == path)
    }

    /// Whether a path is among the parts, and is no run's part.
    pub(super) fn is_foreign_to_scenes(path: &str) -> bool {
        path.starts_with("scenes/") && member(path, PARTS).is_none()
    }

    pub(super) fn paths_of_unit(&self, unit: usize) -> [String; 2] {
        [PARTS, RECEIPTS].map(|series| self.path(series, unit))
    }

    pub fn is_done(&self, unit: usize, listing: &Listing) -> bool {
        self.paths_of_unit(unit).iter().all(|path| listing.has(path))
    }

    pub(super) fn mark_shards(&self, count: usize) -> Result<()> {
        self.write(&format!("{SHARDS}{count}-{}", self.manifest.run_id), Vec::new())
    }

    /// Each number of shards that this run has been started with.
    pub fn shard_counts(&self, listing: &Listing) -> Vec<usize> {
        let markers = listing.paths().filter_map(|path| member(path, (SHARDS, "")));
        markers.filter(|&(_, run_id)| run_id == self.manifest.run_id).map(|(count, _)| count).collect()
    }

    /// Fails if another run has taken the folder over.
    pub fn check_owner(&self) -> Result<()> {
        match stored_manifest(&self.root)? {
            Some(stored) if stored.run_id == self.manifest.run_id => Ok(()),
            Some(_) => Err(Error::file(&self.root, "another run has overwritten this one")),
            None => Err(Error::file(
                &self.root,
                format!("{MANIFEST} is gone; was the folder removed, or is it not shared by all processes?"),
            )),
        }
    }

    /// Returns the receipt that the folder then has, which is another process's if that did the unit first.
    pub fn commit(&self, unit: usize, mut receipt: Receipt, part: Vec<u8>) -> Result<Receipt> {
        self.check_owner()?;
        let part = Bytes::from(part);
        let path = self.path(RECEIPTS, unit);
        let staging = self.root.join(STAGING);
        receipt.part = Some(PartRecord::new(&part, 0));
        // Processors differ in a confidence's last digit, so whoever makes one of the two makes the other agree.
        match (self.create_json(&path, &receipt)?, self.part(unit).create(part.clone(), &staging)?) {
            (true, true) => {}
            (true, false) => self.part(unit).replace(part, &staging)?,
            (false, true) => self.write_json(&path, &receipt)?,
            (false, false) => return Ok(self.read_if_sound(&path)?.unwrap_or(receipt)),
        }
        Ok(receipt)
    }

    /// Visits these units' receipts in order, with only a few in memory. One that is damaged or gone is `None`.
    pub(super) fn for_each_receipt(
        &self,
        units: &[usize],
        mut visit: impl FnMut(usize, Option<Receipt>) -> Result<()>,
    ) -> Result<()> {
        for units in units.chunks(64) {
            let receipts = in_parallel(units, |&unit| self.read_if_sound(&self.path(RECEIPTS, unit)))?;
            units.iter().zip(receipts).try_for_each(|(&unit, receipt)| visit(unit, receipt))?;
        }
        Ok(())
    }

    /// For what can be made anew, so that a damaged file is as good as none.
    pub(super) fn read_if_sound<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        Ok(self.root.join(path).read()?.and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    /// Says whether it wrote the file, which it does unless there is one.
    pub(super) fn create_json(&self, path: &str, value: &impl Serialize) -> Result<bool> {
        self.root.join(path).create(json(value), &self.root.join(STAGING))
    }

    pub fn write(&self, path: &str, bytes: Vec<u8>) -> Result<()> {
        self.root.join(path).replace(bytes, &self.root.join(STAGING))
    }

    pub fn write_json(&self, path: &str, value: &impl Serialize) -> Result<()> {
        self.write(path, json(value))
    }

    pub(super) fn remove_listed(
        &self,
        listing: &Listing,
        paths: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<()> {
        let files: Vec<&File> = paths.into_iter().filter_map(|path| listing.0.get(path.as_ref())).collect();
        in_parallel(&files, |file| file.location.remove()).map(drop)
    }

    pub(super) fn remove_other_runs(&self, listing: &Listing) -> Result<()> {
        let of_another = |path: &&str| {
            [PARTS, RECEIPTS, (SHARDS, "")]
                .into_iter()
                .filter_map(|series| member(path, series))
                .any(|(_, run_id)| run_id != self.manifest.run_id)
        };
        self.remove_listed(listing, listing.paths().filter(of_another))
    }

    /// Clears what killed and overwritten runs left, and marks the run whole.
    pub fn seal(&self, listing: &Listing) -> Result<()> {
        self.check_owner()?;
        self.remove_other_runs(listing)?;
        let staged = format!("{STAGING}/.part-");
        self.remove_listed(listing, listing.paths().filter(|path| path.starts_with(&staged)))?;
        self.write(SUCCESS, Vec::new())
    }
}

impl Listing {
    pub fn has(&self, path: &str) -> bool {
        self.0.contains_key(path)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}
