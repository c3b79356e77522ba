//! From the names that a user typed to the files that they stand for.

use std::collections::{BTreeSet, HashSet};

use super::description::Description;
use super::passed::{Partition, partitions};
use super::picture::without_picture_extension;
use super::sidecars::{PictureNames, Sidecars, take_shards, take_sidecars};
use super::text::unpacked_name;
use super::{Options, Reading, flickr, refusals};
use crate::error::{Error, Result};
use crate::storage::{File, Location, STANDARD_STREAM};

/// Any of these makes a folder an output folder, so the loss of one does not turn its feed into rows of its table.
const SIGNS_OF_OUTPUT: [&str; 3] = ["_run/manifest.json", "_run/state.json", "_run/report.json"];

pub(super) enum Found {
    File(FoundFile),
    Flickr(Location, Vec<String>),
    Sidecars(Location, Vec<Sidecars>),
}

pub(super) struct FoundFile {
    pub file: File,
    pub partitions: Vec<Partition>,
    pub picture_names: Option<PictureNames>,
    /// Whether the user named only its folder.
    pub is_in_folder: bool,
}

/// What is to be said of an input, beside its rows.
#[derive(Default)]
pub(crate) struct Findings {
    pub warnings: Vec<String>,
    /// How it was read, where that is certain but not plain.
    pub notes: Vec<String>,
    pub descriptions: Vec<Description>,
    /// Whether its check saw a box with a score.
    pub has_scores: bool,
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

struct Search<'a> {
    options: &'a Options,
    reading: &'a Reading,
    found: Vec<Found>,
    findings: Findings,
}

/// Each file once.
pub(super) fn search(names: &[String], options: &Options, reading: &Reading) -> Result<(Vec<Found>, Findings)> {
    let mut search = Search { options, reading, found: Vec::new(), findings: Findings::default() };
    names.iter().try_for_each(|name| search.find(name))?;
    let mut seen = HashSet::new();
    search.found.retain(|found| !matches!(found, Found::File(found) if !seen.insert(found.file.location.canonical())));
    let folders: BTreeSet<_> = seen.iter().filter_map(|file| file.parent()).collect();
    if let Some((folder, table)) =
        folders.into_iter().find_map(|folder| Some((folder, refusals::lakehouse_around(folder)?)))
    {
        search.findings.warnings.push(format!("{} is part of {}", folder.display(), refusals::stale_rows(table)));
    }
    Ok((search.found, search.findings))
}

impl Search<'_> {
    fn find(&mut self, name: &str) -> Result<()> {
        if name == STANDARD_STREAM {
            self.add_file(File::standard_input()?, None, false);
            return Ok(());
        }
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
            match (extension(&file) == "txt").then(|| flickr::split(&file)).transpose()?.flatten() {
                Some((folder, ids)) => self.found.push(Found::Flickr(folder, ids)),
                None => self.add_file(file, None, false),
            }
            return Ok(true);
        }
        if let Some(root) = location.parent_if_named("scenes")
            && root.join(SIGNS_OF_OUTPUT[0]).file()?.is_some()
        {
            self.parts_of(root)?.into_iter().for_each(|part| self.add_file(part, None, true));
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
        let is_current = !self.options.is_of_version_1();
        if let Some(table) =
            files.iter().find_map(|file| refusals::lakehouse(&file.location.below(folder))).filter(|_| is_current)
        {
            return Err(Error::file(folder, format!("it is {}", refusals::stale_rows(table))));
        }
        let mut loose: Vec<File> = files.into_iter().filter(|file| is_loose(&file.location.below(folder))).collect();
        let mut tables = Vec::new();
        let mut sidecars = Vec::new();
        if is_current {
            tables = take_shards(folder, &mut loose);
            sidecars = take_sidecars(folder, &mut loose)?;
        }
        let is_read = |name: &str| if is_current { is_input_name(name) } else { is_table_name(name) };
        let (read, mut others): (Vec<_>, Vec<_>) = loose.into_iter().partition(|file| is_read(&file.location.name()));
        tables.extend(read.into_iter().map(|file| (file, None)));
        for root in &outputs {
            let root = root.strip_suffix('/').map_or_else(|| folder.clone(), |root| folder.join(root));
            tables.extend(self.parts_of(root)?.into_iter().map(|part| (part, None)));
        }
        if tables.is_empty() && sidecars.is_empty() {
            let fault = "the folder has no .parquet, .jsonl, .json or .csv file, no picture with a .txt beside it, and no Sentences/ of Flickr30k";
            return Err(Error::file(folder, refusals::of_folder(&others).as_deref().unwrap_or(fault)));
        }
        others.retain(|file| without_picture_extension(&file.location.name()).is_none());
        if let Some(other) = others.first() {
            let count = others.len();
            let warning =
                format!("passed over {count} files that are not named as Parquet, JSON or CSV, such as {other}");
            self.findings.warnings.push(warning);
            self.findings
                .warnings
                .extend(refusals::of_text_files(&others).map(|refusal| format!("{folder}: {refusal}")));
        }
        self.found.extend((!sidecars.is_empty()).then(|| Found::Sidecars(folder.clone(), sidecars)));
        tables.sort_by_cached_key(|(file, _)| file.location.to_string());
        tables.into_iter().for_each(|(file, picture_names)| self.add_file(file, picture_names, true));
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

    fn add_file(&mut self, file: File, picture_names: Option<PictureNames>, is_in_folder: bool) {
        let partitions = partitions(&file.to_string());
        self.found.push(Found::File(FoundFile { file, partitions, picture_names, is_in_folder }));
    }
}

/// `_SUCCESS`, `.crc` files and their like, which Spark passes over too. Roboflow's `_annotations.coco.json` is none.
fn is_bookkeeping(path: &str) -> bool {
    let is_data = |name: &str| name.contains('=') || matches!(name, "." | "..") || name.starts_with("_annotations.");
    path.ends_with(".crc") || path.split('/').any(|name| name.starts_with(['.', '_']) && !is_data(name))
}

/// The file's extension, before any that says it is compressed.
pub(super) fn extension(file: &File) -> String {
    extension_of(&file.location.name())
}

/// Whether a folder's file of this name is Parquet or JSON, and no bookkeeping of any tool.
pub(crate) fn is_table_name(name: &str) -> bool {
    !name.starts_with("_annotations.") && is_input_name(name) && !is_delimited(name)
}

/// Whether a folder's file of this name is read.
pub(crate) fn is_input_name(name: &str) -> bool {
    let is_table = matches!(&*extension_of(name), "parquet" | "parq" | "pq" | "json" | "jsonl" | "ndjson");
    !is_bookkeeping(name) && (is_table || is_delimited(name))
}

fn is_delimited(name: &str) -> bool {
    matches!(&*extension_of(name), "csv" | "tsv" | "token") || name.ends_with(".token.txt") || name == "captions.txt"
}

fn extension_of(name: &str) -> String {
    unpacked_name(name).rsplit_once('.').unwrap_or_default().1.to_lowercase()
}
