//! The output folder, which is also the whole state of a run.
//!
//! A bulk run takes no lock. A unit is done once its receipt and its part both exist, and each of them
//! appears whole or not at all, and never replaces another. So any number of processes may work on
//! one folder, and any of them may die at any moment.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Log;
use super::manifest::{FORMAT_VERSION, Manifest, Shard};
use super::receipt::Receipt;
use super::state::{self, FEED, STATE, State};
use crate::error::{Error, InFile, Result};
use crate::storage::{Location, in_parallel};

const MANIFEST: &str = "_run/manifest.json";
pub(crate) const REPORT: &str = "_run/report.json";
pub(crate) const REJECTS: &str = "_run/rejects.jsonl";
pub(crate) const PICTURE_FAULTS: &str = "_run/picture-faults.jsonl";
pub(crate) const SUCCESS: &str = "_SUCCESS";
/// All that a run puts at the top of its folder.
const OWN_NAMES: [&str; 5] = ["scenes", "_run", FEED, SUCCESS, Log::FILE];
const STAGING: &str = "_run/tmp";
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

/// The paths in a folder at one moment.
pub(crate) struct Listing(BTreeSet<String>);

/// The unit and the run that a path belongs to, if it is of this series.
fn member(path: &str, (start, end): Series) -> Option<(usize, &str)> {
    let (unit, run_id) = path.strip_prefix(start)?.strip_suffix(end)?.split_once('-')?;
    Some((unit.parse().ok()?, run_id))
        .filter(|_| run_id.len() == 8 && run_id.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

fn read_json<T: DeserializeOwned>(file: &Location) -> Result<Option<T>> {
    file.read()?.map(|bytes| serde_json::from_slice(&bytes).in_file(file)).transpose()
}

fn json(value: &impl Serialize) -> Vec<u8> {
    (serde_json::to_string_pretty(value).expect("a run's records are plain data") + "\n").into_bytes()
}

pub(super) fn stored_manifest(root: &Location) -> Result<Option<Manifest>> {
    #[derive(serde::Deserialize)]
    struct Versioned {
        format_version: u32,
    }
    let file = root.join(MANIFEST);
    match read_json::<Versioned>(&file)? {
        Some(Versioned { format_version }) if format_version > FORMAT_VERSION => Err(Error::file(
            file,
            format!("run format {format_version} needs a newer entiflow; this one reads format {FORMAT_VERSION}"),
        )),
        _ => read_json(&file),
    }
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

    /// Starts or joins the run of this manifest, and returns the shard's units that are still to do.
    pub fn claim(root: Location, manifest: Manifest, shard: Shard, overwrite: bool) -> Result<(Self, Vec<usize>)> {
        if root.file()?.is_some() {
            return Err(Error::file(root, "it is a file, and the output is a folder"));
        }
        let mut folder = Self { root, manifest };
        // Listed first: whoever wrote a listed part had written the manifest before it.
        let mut listing = folder.list()?;
        let mut stored = stored_manifest(&folder.root)?;
        let foreign = |path: &&String| match stored {
            None => !path.starts_with(STAGING) && *path != Log::FILE,
            Some(_) => path.starts_with("scenes/") && member(path, PARTS).is_none(),
        };
        if let Some(path) = listing.0.iter().find(foreign) {
            return Err(Error::file(
                &folder.root,
                format!("it holds other data, such as {path}, and is left alone; choose a new or empty folder"),
            ));
        }
        if stored.is_none() && !folder.root.join(MANIFEST).create(json(&folder.manifest), &folder.root.join(STAGING))? {
            stored = stored_manifest(&folder.root)?;
        }
        let no_update = if overwrite { state::hold(&folder, Duration::from_secs(3))? } else { None };
        // Read under the lock, since another shard may just have started the run again.
        stored = if no_update.is_some() && stored.is_some() { stored_manifest(&folder.root)? } else { stored };
        let updated = folder
            .read_json::<State>(STATE)?
            .filter(|state| state.epoch > 0 && Some(&state.run_id) == stored.as_ref().map(|run| &run.run_id));
        match stored.map(|stored| (stored.differences(&folder.manifest), stored)) {
            None => {}
            Some((differences, stored)) if differences.is_empty() && !(overwrite && updated.is_some()) => {
                folder.manifest = stored
            }
            Some((_, stored)) if overwrite => {
                // An updated table's parts are not what its run wrote, so the same command makes another run.
                if stored.run_id == folder.manifest.run_id {
                    folder.manifest.run_id = crate::digest(stored.run_id.as_bytes())[..8].to_owned();
                }
                folder.remove(&[SUCCESS, REPORT, REJECTS, PICTURE_FAULTS])?;
                let feed = format!("{FEED}/epoch-");
                folder.remove(&listing.0.iter().filter(|path| path.starts_with(&feed)).collect::<Vec<_>>())?;
                folder.write(MANIFEST, json(&folder.manifest))?;
            }
            Some((differences, _)) => {
                let changed = differences.join(" and ");
                return Err(Error::file(
                    &folder.root,
                    format!(
                        "it holds a run with a different {changed}; pass --overwrite to replace that run, or choose another folder"
                    ),
                ));
            }
        }
        folder.remove_other_runs(&listing)?;

        let units = shard.of(folder.manifest.units);
        let pending: Vec<usize> = units.filter(|&unit| overwrite || !folder.is_done(unit, &listing)).collect();
        if let Some(unit) = pending.first().filter(|_| updated.is_some() && !overwrite) {
            return Err(Error::file(
                folder.part(*unit),
                "it is missing from a table that has been updated since; --overwrite starts again",
            ));
        }
        if !pending.is_empty() {
            folder.remove(&[SUCCESS, STATE].into_iter().filter(|path| listing.0.remove(*path)).collect::<Vec<_>>())?;
        }
        let stale = pending.iter().flat_map(|&unit| [PARTS, RECEIPTS].map(|series| folder.path(series, unit)));
        folder.remove(&stale.filter(|path| overwrite && listing.0.contains(path)).collect::<Vec<_>>())?;
        if shard.count > 1 {
            folder.write(&format!("{SHARDS}{}-{}", shard.count, folder.manifest.run_id), Vec::new())?;
        }
        Ok((folder, pending))
    }

    pub fn list(&self) -> Result<Listing> {
        Ok(Listing(self.root.list()?.iter().map(|file| file.location.below(&self.root)).collect()))
    }

    fn path(&self, (start, end): Series, unit: usize) -> String {
        format!("{start}{unit:06}-{}{end}", self.manifest.run_id)
    }

    pub fn part(&self, unit: usize) -> Location {
        self.root.join(&self.path(PARTS, unit))
    }

    pub fn is_done(&self, unit: usize, listing: &Listing) -> bool {
        [PARTS, RECEIPTS].iter().all(|&series| listing.0.contains(&self.path(series, unit)))
    }

    /// Each number of shards that this run has been started with.
    pub fn shard_counts(&self, listing: &Listing) -> Vec<usize> {
        let markers = listing.0.iter().filter_map(|path| member(path, (SHARDS, "")));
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

    pub fn commit(&self, unit: usize, receipt: &Receipt, part: Vec<u8>) -> Result<()> {
        self.check_owner()?;
        let staging = self.root.join(STAGING);
        self.root.join(&self.path(RECEIPTS, unit)).create(json(receipt), &staging)?;
        self.part(unit).create(part, &staging).map(drop)
    }

    /// Visits these units' receipts in order, with only a few in memory.
    pub fn for_each_receipt(&self, units: &[usize], mut visit: impl FnMut(usize, Receipt) -> Result<()>) -> Result<()> {
        for units in units.chunks(64) {
            let receipts = in_parallel(units, |&unit| {
                let file = self.root.join(&self.path(RECEIPTS, unit));
                read_json(&file)?.ok_or_else(|| Error::file(file, "another run has removed it"))
            })?;
            units.iter().zip(receipts).try_for_each(|(&unit, receipt)| visit(unit, receipt))?;
        }
        Ok(())
    }

    pub fn read_json<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>> {
        read_json(&self.root.join(path))
    }

    pub fn write(&self, path: &str, bytes: Vec<u8>) -> Result<()> {
        self.root.join(path).replace(bytes, &self.root.join(STAGING))
    }

    pub fn write_json(&self, path: &str, value: &impl Serialize) -> Result<()> {
        self.write(path, json(value))
    }

    fn remove(&self, paths: &[impl AsRef<str> + Sync]) -> Result<()> {
        in_parallel(paths, |path| self.root.join(path.as_ref()).remove()).map(drop)
    }

    fn remove_other_runs(&self, listing: &Listing) -> Result<()> {
        let of_another = |path: &&String| {
            [PARTS, RECEIPTS, (SHARDS, "")]
                .into_iter()
                .filter_map(|series| member(path, series))
                .any(|(_, run_id)| run_id != self.manifest.run_id)
        };
        self.remove(&listing.0.iter().filter(of_another).collect::<Vec<_>>())
    }

    /// Clears what killed and overwritten runs left, and marks the run whole.
    pub fn seal(&self, listing: &Listing) -> Result<()> {
        self.check_owner()?;
        self.remove_other_runs(listing)?;
        let staged = format!("{STAGING}/.part-");
        self.remove(&listing.0.iter().filter(|path| path.starts_with(&staged)).collect::<Vec<_>>())?;
        self.write(SUCCESS, Vec::new())
    }
}

impl Listing {
    pub fn has(&self, path: &str) -> bool {
        self.0.contains(path)
    }
}
