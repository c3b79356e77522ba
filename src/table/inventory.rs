//! Which parts a finished table has, and the check of a folder against that.
//!
//! The list is in the state, and again in `_run/parts.json`, so that either can be lost.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::folder::{Folder, Listing, SCENES, SUCCESS};
use super::state::{FEED, STATE, State};
use super::stats::Group;
use super::{locks, pending_warning};
use crate::error::{Error, Result};
use crate::formats::{Findings, Input, Options, OutputFolder, Part, Reading, is_table_name};
use crate::storage::{Committed, File, Location, in_parallel};

pub(super) const INVENTORY: &str = "_run/parts.json";
/// Parts that an update has replaced, for as long as a reader may want them.
pub(super) const RETIRED: &str = "_run/retired";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PartRecord {
    pub bytes: u64,
    /// The start of its SHA-256. Parts of format 1 have none.
    pub digest: Option<String>,
    /// The one that wrote it, or 0 for the run.
    pub epoch: u64,
}

impl PartRecord {
    pub fn new(part: &[u8], epoch: u64) -> Self {
        Self { bytes: part.len() as u64, digest: Some(crate::digest(part)[..16].to_owned()), epoch }
    }

    /// Of a part that was committed without one.
    pub(super) fn as_found(part: &File) -> Self {
        Self { bytes: part.size, digest: None, epoch: 0 }
    }
}

/// Of a part as this epoch wrote it.
pub(super) fn retired_path(part: usize, epoch: u64) -> String {
    format!("{RETIRED}/{part}-{epoch}")
}

#[derive(Serialize, Deserialize)]
pub(super) struct Inventory {
    pub run_id: String,
    pub epoch: u64,
    /// `None` where a table of format 1 has kept no list.
    pub parts: Option<Vec<PartRecord>>,
}

impl Inventory {
    /// By the state, and without one by whatever else the folder shows.
    pub fn of(folder: &Folder, state: Option<&State>) -> Result<Self> {
        let run_id = folder.manifest.run_id.clone();
        if let Some(state) = state {
            return Ok(Self { run_id, epoch: state.epoch, parts: state.parts.clone() });
        }
        if let Some(copy) = folder.read_if_sound::<Self>(INVENTORY)?.filter(|copy| copy.run_id == run_id) {
            return Ok(copy);
        }
        let feed = folder.root.join(FEED).list()?;
        let epoch_of =
            |file: &File| file.location.name().strip_prefix("epoch-")?.strip_suffix(".parquet")?.parse().ok();
        let has_grown = folder.part(folder.manifest.units).file()?.is_some();
        Ok(Self { run_id, epoch: feed.iter().filter_map(epoch_of).max().unwrap_or(has_grown.into()), parts: None })
    }
}

/// Whether a folder's parts may be others than its run wrote. Most listings settle that, which spares a store's latency.
pub(crate) fn is_updated(folder: &Folder, listing: &Listing) -> Result<bool> {
    let has_sign = listing.paths().any(|path| [STATE, INVENTORY].contains(&path) || path.starts_with(FEED))
        || folder.listed_part(folder.manifest.units, listing).is_some();
    Ok(has_sign && Inventory::of(folder, State::of(folder)?.as_ref())?.epoch > 0)
}

/// A command's input, in which each output folder is checked, and stays as it is whatever updates do meanwhile.
pub(crate) fn open_input(names: &[String], options: Options, reading: Reading) -> Result<Input> {
    let mut input = open_stored_rows(names, options, reading)?;
    let Findings { outputs, warnings, .. } = &mut input.findings;
    warnings.extend(outputs.iter().filter_map(|output| pending_warning(&output.root)));
    Ok(input)
}

/// The same, with no look at whether a folder's rows have all its corrections.
pub(crate) fn open_stored_rows(names: &[String], options: Options, reading: Reading) -> Result<Input> {
    Input::open_as(names, options, Reading { output_folder: Some(snapshot), ..reading })
}

fn snapshot(root: Location) -> Result<OutputFolder> {
    let folder = Folder::open(root.clone())?;
    let lock = locks::join_readers(&folder);
    let state = State::of(&folder)?;
    let is_finished =
        state.is_some() || root.join(SUCCESS).file()?.is_some() || Inventory::of(&folder, None)?.epoch > 0;
    let (parts, warning) = if is_finished {
        let lost = format!("{} is missing or damaged; `entiflow update {root}` makes it anew", root.join(STATE));
        (committed_parts(&folder, state.as_ref())?, state.is_none().then_some(lost))
    } else {
        let mut present = root.join(SCENES).list()?;
        present.retain(|file| folder.number_of_part(file).is_some());
        (present, Some(format!("{root} is an unfinished run, so rows may be missing")))
    };
    Ok(OutputFolder { root, parts, is_finished, warning, lock })
}

/// The parts that a finished table had in this state. Fails if one is missing or of another size, or if there are more.
pub(crate) fn committed_parts(folder: &Folder, state: Option<&State>) -> Result<Vec<File>> {
    let inventory = Inventory::of(folder, state)?;
    // A part moves from staged to its place to retired, so looking in that order cannot miss it.
    let mut staged = BTreeMap::new();
    for (path, target) in state.iter().flat_map(|state| &state.renames) {
        if let Some((number, file)) = folder.number_of_part_at(target).zip(folder.root.join(path).file()?) {
            staged.insert(number, file);
        }
    }
    let mut listed = folder.root.join(SCENES).list()?;
    listed.retain(|file| is_table_name(&file.location.name()));
    let has_retired = !folder.root.join(RETIRED).list()?.is_empty();

    let mut in_place = BTreeMap::new();
    for file in listed {
        let number = folder.number_of_part(&file).ok_or_else(|| stray(&file))?;
        in_place.insert(number, file);
    }
    let found = in_place.keys().chain(staged.keys()).max().map_or(0, |last| last + 1);
    let count = inventory.parts.as_ref().map_or(found.max(folder.manifest.units), Vec::len);
    if let Some((_, extra)) = in_place.range(count..).next()
        && State::of(folder)?.is_none_or(|now| now.epoch == inventory.epoch)
    {
        return Err(stray(extra));
    }

    let remedy = remedy(folder, inventory.epoch);
    let damaged = format!("it is not the part that was committed, and so is damaged; {remedy}");
    let mut parts = Vec::new();
    for number in 0..count {
        let location = folder.part(number);
        let record = inventory.parts.as_ref().map(|parts| &parts[number]);
        let retired = folder.root.join(&retired_path(number, record.map_or(0, |record| record.epoch)));
        let kept = if has_retired { retired.file()? } else { None };
        let file = kept.or(staged.remove(&number)).or(in_place.remove(&number));
        let file = file.ok_or_else(|| Error::file(&location, format!("the part is missing; {remedy}")))?;
        if record.is_some_and(|record| record.bytes != file.size) {
            return Err(Error::file(location, damaged));
        }
        let digest = record.and_then(|record| Some((record.digest.clone()?, damaged.clone())));
        let places = [&file.location, &location, &retired].into_iter().filter_map(path_on_disk).collect();
        parts.push(File { location, committed: Some(Arc::new(Committed { digest, places })), ..file });
    }
    if let Some(state) = state.filter(|state| state.parts.is_none()) {
        check_row_count(folder, state, &parts)?;
    }
    Ok(parts)
}

fn path_on_disk(location: &Location) -> Option<PathBuf> {
    if let Location::Disk(path) = location { Some(path.clone()) } else { None }
}

fn stray(file: &File) -> Error {
    Error::file(file, "it is no part of this table, and other readers would take it for one; move it away")
}

fn remedy(folder: &Folder, epoch: u64) -> String {
    let anew = match epoch {
        0 => "with the part gone, the same `entiflow annotate` makes it anew",
        _ => "the table has been updated, so restore it from a copy, or start again with `annotate --overwrite`",
    };
    format!("{anew}. The input '{}' reads the files as they are", folder.root.join("scenes/*.parquet"))
}

/// A state of format 1 lists no parts, but it counts the images.
fn check_row_count(folder: &Folder, state: &State, parts: &[File]) -> Result<()> {
    let rows: usize = in_parallel(parts, |file| Ok(Part::open(file.clone())?.len()))?.into_iter().sum();
    let images = state.tallies.get(Group::Totals, "images");
    if rows as i64 == images {
        return Ok(());
    }
    let next = folder.part(parts.len()).name();
    let fault = format!("it has {rows} of its {images} images, so {next} or another part is missing");
    Err(Error::file(folder.root.join(SCENES), format!("{fault}; {}", remedy(folder, state.epoch))))
}
