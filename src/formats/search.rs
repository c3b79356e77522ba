//! From the names that a user typed to the files that they stand for.

use std::collections::{BTreeSet, HashSet};

use super::passed::{Partition, partitions};
use super::{Reading, flickr};
use crate::error::{Error, Result};
use crate::storage::{File, Location};

/// Any of these makes a folder an output folder, so the loss of one does not turn its feed into rows of its table.
const SIGNS_OF_OUTPUT: [&str; 3] = ["_run/manifest.json", "_run/state.json", "_run/report.json"];

pub(super) enum Found {
    File(File, Vec<Partition>),
    Flickr(Location, Vec<String>),
}

/// What is to be said of an input, beside its rows.
#[derive(Default)]
pub(crate) struct Findings {
    pub warnings: Vec<String>,
    /// A sign that it lacks rows which it was meant to have.
    pub gap: Option<String>,
    /// The output folders among it.
    pub outputs: Vec<OutputFolder>,
}

/// An output folder's table at one moment.
pub(crate) struct OutputFolder {
    pub root: Location,
    pub parts: Vec<File>,
    pub is_finished: bool,
    pub warning: Option<String>,
    /// While this is held, updates keep the parts that they replace.
    pub lock: Option<std::fs::File>,
}

struct Search {
    reading: Reading,
    found: Vec<Found>,
    findings: Findings,
}

/// Each file once.
pub(super) fn search(names: &[String], reading: Reading) -> Result<(Vec<Found>, Findings)> {
    let mut search = Search { reading, found: Vec::new(), findings: Findings::default() };
    names.iter().try_for_each(|name| search.find(name))?;
    let mut seen = HashSet::new();
    search.found.retain(|found| !matches!(found, Found::File(file, _) if !seen.insert(file.location.canonical())));
    Ok((search.found, search.findings))
}

impl Search {
    fn find(&mut self, name: &str) -> Result<()> {
        let location = Location::parse(name)?;
        if self.find_at(&location)? {
            return Ok(());
        }
        if !name.contains(['*', '?', '[']) {
            let is_folder = location.canonical().is_dir();
            return Err(Error::file(name, if is_folder { "the folder is empty" } else { "no such file or folder" }));
        }
        let fixed = name.split(['*', '?', '[']).next().unwrap_or_default();
        let before = self.found.len();
        let steps = |path: &str| -> Vec<String> {
            path.split('/').filter(|step| !matches!(*step, "" | ".")).map(str::to_owned).collect()
        };
        // Only what a wildcard matched can be bookkeeping: the folders before it were asked for by name.
        let named = steps(fixed.rsplit_once('/').unwrap_or_default().0).len();
        let shown =
            |matched: &Location| !steps(&matched.to_string()).iter().skip(named).any(|step| is_bookkeeping(step));
        for matched in location.matches()?.into_iter().filter(shown) {
            self.find_at(&matched)?;
        }
        if self.found.len() == before { Err(Error::file(name, "no file matches")) } else { Ok(()) }
    }

    /// Whether there is anything at this place.
    fn find_at(&mut self, location: &Location) -> Result<bool> {
        if let Some(file) = location.file()? {
            if extension(&file) == "txt" {
                self.found.push(flickr::split(&file).map(|(folder, ids)| Found::Flickr(folder, ids))?);
            } else {
                self.add_tables(vec![file]);
            }
            return Ok(true);
        }
        if let Some(root) = location.parent_if_named("scenes")
            && root.join(SIGNS_OF_OUTPUT[0]).file()?.is_some()
        {
            let parts = self.parts_of(root)?;
            self.add_tables(parts);
            return Ok(true);
        }
        let files = location.list()?;
        if files.is_empty() {
            return Ok(false);
        }
        match flickr::ids_in(location, &files) {
            Some(ids) => self.found.push(Found::Flickr(location.clone(), ids)),
            None => self.add_folder(location, files)?,
        }
        Ok(true)
    }

    fn add_folder(&mut self, folder: &Location, files: Vec<File>) -> Result<()> {
        let root_of = |path: String| SIGNS_OF_OUTPUT.iter().find_map(|sign| Some(path.strip_suffix(sign)?.to_owned()));
        let outputs: BTreeSet<String> = files.iter().filter_map(|file| root_of(file.location.below(folder))).collect();
        let is_loose = |path: &str| !is_bookkeeping(path) && !outputs.iter().any(|root| path.starts_with(root));
        let loose = files.into_iter().filter(|file| is_loose(&file.location.below(folder)));
        let (mut tables, others): (Vec<_>, Vec<_>) = loose.partition(|file| is_table_name(&file.location.name()));
        for root in &outputs {
            let root = root.strip_suffix('/').map_or_else(|| folder.clone(), |root| folder.join(root));
            tables.extend(self.parts_of(root)?);
        }
        if tables.is_empty() {
            let fault = "the folder has no .parquet, .jsonl or .json file, and no Sentences/ of Flickr30k";
            return Err(Error::file(folder, fault));
        }
        if let Some(other) = others.first() {
            let count = others.len();
            let warning = format!("passed over {count} files that are not named as Parquet or JSON, such as {other}");
            self.findings.warnings.push(warning);
        }
        tables.sort_by_cached_key(|file| file.location.to_string());
        self.add_tables(tables);
        Ok(())
    }

    /// An output folder's feed and corrections are no part of its table.
    fn parts_of(&mut self, root: Location) -> Result<Vec<File>> {
        let Some(open) = self.reading.output_folder else { return root.join("scenes").list() };
        let mut output = open(root)?;
        self.findings.warnings.extend(output.warning.take());
        if !output.is_finished {
            self.findings.gap = Some(format!("{} is an unfinished run", output.root));
        }
        let parts = std::mem::take(&mut output.parts);
        self.findings.outputs.push(output);
        Ok(parts)
    }

    fn add_tables(&mut self, files: Vec<File>) {
        self.found.extend(files.into_iter().map(|file| {
            let partitions = partitions(&file.to_string());
            Found::File(file, partitions)
        }));
    }
}

/// `_SUCCESS`, `.crc` files and their like, which Spark passes over too.
fn is_bookkeeping(path: &str) -> bool {
    path.ends_with(".crc")
        || path
            .split('/')
            .any(|name| name.starts_with(['.', '_']) && !name.contains('=') && !matches!(name, "." | ".."))
}

/// The file's extension, before any that says it is compressed.
pub(super) fn extension(file: &File) -> String {
    extension_of(&file.location.name())
}

/// Whether a folder's file of this name is one of its tables.
pub(crate) fn is_table_name(name: &str) -> bool {
    !is_bookkeeping(name) && matches!(&*extension_of(name), "parquet" | "parq" | "pq" | "json" | "jsonl" | "ndjson")
}

fn extension_of(name: &str) -> String {
    let name = name.to_lowercase();
    let name = [".gz", ".zst", ".zstd"].iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(&name);
    name.rsplit_once('.').unwrap_or_default().1.to_owned()
}
