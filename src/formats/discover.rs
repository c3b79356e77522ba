//! From the names that a user typed to the sources that they stand for.

use std::collections::HashSet;
use std::sync::Arc;

use super::coco::{Coco, CocoFile};
use super::in_memory::InMemoryRows;
use super::json_lines::{JsonLines, first_lines};
use super::parquet_input::ParquetTable;
use super::passed::{Partition, partitions};
use super::{Options, Source, flickr};
use crate::error::{Error, InFile, Result};
use crate::storage::{File, Location, in_parallel};

pub(super) struct Opened {
    pub name: String,
    pub source: Box<dyn Source>,
    pub partitions: Vec<Partition>,
    pub origin: Origin,
}

/// What a source was read from, so that a change to it can be noticed.
pub(super) enum Origin {
    /// Read in pieces, perhaps by several processes.
    Split(File),
    Whole(Vec<File>),
    /// A Flickr30k folder's hash.
    Flickr(String),
}

enum Found {
    File(File, Vec<Partition>),
    Flickr(Location, Vec<String>),
}

enum Read {
    Source(Opened),
    Coco(Box<CocoFile>),
    Empty(String),
}

pub(super) fn open(names: &[String], options: &Arc<Options>, warnings: &mut Vec<String>) -> Result<Vec<Opened>> {
    let mut found = Vec::new();
    for name in names {
        find(name, &mut found, warnings)?;
    }
    let mut seen = HashSet::new();
    found.retain(|found| !matches!(found, Found::File(file, _) if !seen.insert(file.location.canonical())));

    let mut opened = Vec::new();
    let mut coco = Vec::new();
    let mut empty = Vec::new();
    for read in in_parallel(&found, |found| read(found, options))? {
        match read {
            Read::Source(source) => opened.push(source),
            Read::Coco(file) => coco.push(*file),
            Read::Empty(name) => empty.push(name),
        }
    }
    if let Some(first) = coco.first().filter(|_| options.labels) {
        return Err(Error::file(
            &first.file,
            "COCO's own files have no entity labels; give a labelled scene table or a Flickr30k folder",
        ));
    }
    // An empty shard of a table is usual. Beside COCO's files, it is a download that failed.
    if let Some(name) = empty.first().filter(|_| !coco.is_empty()) {
        return Err(Error::file(name, "the file is empty"));
    }
    coco.sort_by_cached_key(|file| !file.has_captions());
    if let Some(name) = coco.first().map(|first| first.file.to_string()) {
        let origin = Origin::Whole(coco.iter().map(|file| file.file.clone()).collect());
        opened.push(Opened { name, source: Box::new(Coco::join(coco, warnings)?), partitions: Vec::new(), origin });
    }
    match empty.first() {
        Some(name) if opened.is_empty() => return Err(Error::file(name, "the file is empty")),
        Some(name) => warnings.push(format!("{} input files are empty, such as {name}", empty.len())),
        None => {}
    }
    Ok(opened)
}

fn find(name: &str, found: &mut Vec<Found>, warnings: &mut Vec<String>) -> Result<()> {
    let location = Location::parse(name)?;
    if find_at(&location, found, warnings)? {
        return Ok(());
    }
    if !name.contains(['*', '?', '[']) {
        return Err(Error::file(
            name,
            if location.canonical().is_dir() { "the folder is empty" } else { "no such file or folder" },
        ));
    }
    let fixed = name.split(['*', '?', '[']).next().unwrap_or_default();
    let before = found.len();
    let steps =
        |path: &str| path.split('/').filter(|step| !matches!(*step, "" | ".")).map(str::to_owned).collect::<Vec<_>>();
    // Only what a wildcard matched can be bookkeeping: the folders before it were asked for by name.
    let named = steps(fixed.rsplit_once('/').unwrap_or_default().0).len();
    let shown = |matched: &Location| !steps(&matched.to_string()).iter().skip(named).any(|step| is_bookkeeping(step));
    for matched in location.matches()?.into_iter().filter(shown) {
        find_at(&matched, found, warnings)?;
    }
    if found.len() == before { Err(Error::file(name, "no file matches")) } else { Ok(()) }
}

/// `_SUCCESS`, `.crc` files and their like, which Spark passes over too.
fn is_bookkeeping(path: &str) -> bool {
    path.ends_with(".crc")
        || path
            .split('/')
            .any(|name| name.starts_with(['.', '_']) && !name.contains('=') && !matches!(name, "." | ".."))
}

/// The file's extension, before any that says it is compressed.
fn extension(file: &File) -> String {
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

/// Whether there is anything at this place.
fn find_at(location: &Location, found: &mut Vec<Found>, warnings: &mut Vec<String>) -> Result<bool> {
    let table = |file: File| {
        let partitions = partitions(&file.to_string());
        Found::File(file, partitions)
    };
    if let Some(file) = location.file()? {
        found.push(if extension(&file) == "txt" {
            flickr::split(&file).map(|(folder, ids)| Found::Flickr(folder, ids))?
        } else {
            table(file)
        });
        return Ok(true);
    }
    let files = location.list()?;
    if let Some(ids) = flickr::ids_in(location, &files) {
        found.push(Found::Flickr(location.clone(), ids));
        return Ok(true);
    }
    let has = |name: &str| files.iter().any(|file| file.location.below(location) == name);
    if has("_run/manifest.json") && !has("_SUCCESS") {
        warnings.push(format!("{location} is an unfinished run, so rows may be missing"));
    }
    let is_table = |file: &File| is_table_name(&file.location.name());
    // An output folder's feed and corrections are no part of its table.
    let paths = || files.iter().map(|file| file.location.below(location));
    let outputs: Vec<String> =
        paths().filter_map(|path| Some(path.strip_suffix("_run/manifest.json")?.to_owned())).collect();
    let is_data = |path: &str| {
        !is_bookkeeping(path)
            && outputs.iter().filter_map(|root| path.strip_prefix(root)).all(|rest| rest.starts_with("scenes/"))
    };
    let anything = !files.is_empty();
    let (tables, others): (Vec<_>, Vec<_>) =
        files.into_iter().filter(|file| is_data(&file.location.below(location))).partition(is_table);
    if anything && tables.is_empty() {
        return Err(Error::file(
            location,
            "the folder has no .parquet, .jsonl or .json file, and no Sentences/ of Flickr30k",
        ));
    }
    if let Some(other) = others.first() {
        warnings
            .push(format!("passed over {} files that are not named as Parquet or JSON, such as {other}", others.len()));
    }
    found.extend(tables.into_iter().map(table));
    Ok(anything)
}

fn read(found: &Found, options: &Arc<Options>) -> Result<Read> {
    let (file, partitions) = match found {
        Found::File(file, partitions) => (file, partitions),
        Found::Flickr(folder, ids) => {
            let (rows, hash) = flickr::read(folder, ids)?;
            let source = Box::new(InMemoryRows { rows, ..InMemoryRows::default() });
            return Ok(Read::Source(Opened {
                name: folder.to_string(),
                source,
                partitions: Vec::new(),
                origin: Origin::Flickr(hash),
            }));
        }
    };
    let opened = |source, origin| {
        Ok(Read::Source(Opened { name: file.to_string(), source, partitions: partitions.clone(), origin }))
    };
    if matches!(&*extension(file), "parquet" | "parq" | "pq") || file.read(0..4).in_file(file)? == b"PAR1"[..] {
        return opened(Box::new(ParquetTable::open(file.clone(), options.clone())?), Origin::Split(file.clone()));
    }
    let lines = first_lines(file).map_err(|cause| Error::file(file, format!("truncated or unreadable: {cause}")))?;
    let Some(first) = lines.first() else { return Ok(Read::Empty(file.to_string())) };
    if first.starts_with(&[0xff, 0xfe]) || first.starts_with(&[0xfe, 0xff]) {
        return Err(Error::file(file, "it is UTF-16 text; save it as UTF-8"));
    }
    let first = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first).trim_ascii();
    let whole = || Origin::Whole(vec![file.clone()]);
    // Spark, DuckDB and pandas all write JSON Lines under the name .json.
    let is_row = |line: &[u8]| {
        line.starts_with(b"{")
            && serde_json::from_slice::<CocoKeys>(line)
                .is_ok_and(|keys| keys.images.is_none() && keys.annotations.is_none())
    };
    let is_line = |line: &Vec<u8>| line.starts_with(b"{") && line.trim_ascii_end().ends_with(b"}");
    if matches!(&*extension(file), "jsonl" | "ndjson")
        && (!first.starts_with(b"[") || lines.get(1).is_some_and(is_line) && first.ends_with(b"]"))
        || is_row(first)
        || first.ends_with(b"}") && lines.get(1).is_some_and(is_line)
    {
        let origin = if super::json_lines::is_compressed(file) { whole() } else { Origin::Split(file.clone()) };
        return opened(Box::new(JsonLines::open(file.clone(), &lines, options.clone())?), origin);
    }
    match first.first() {
        Some(b'{') if let Some(coco) = CocoFile::read(file)? => Ok(Read::Coco(Box::new(coco))),
        Some(b'{' | b'[') => opened(Box::new(InMemoryRows::from_json(file, options)?), whole()),
        _ => Err(Error::file(file, "it is not JSON, JSON Lines or Parquet")),
    }
}

#[derive(serde::Deserialize)]
struct CocoKeys {
    images: Option<serde::de::IgnoredAny>,
    annotations: Option<serde::de::IgnoredAny>,
}
