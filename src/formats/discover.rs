//! Tells what kind each file of an input is, and opens it as a source.

use std::sync::Arc;

use super::coco::{Coco, CocoFile};
use super::in_memory::InMemoryRows;
use super::json_array::JsonArray;
use super::json_lines::{JsonLines, first_lines};
use super::parquet_input::ParquetTable;
use super::passed::Partition;
use super::search::{Findings, Found, extension, search};
use super::text::is_compressed;
use super::{Cutting, Options, Reading, Source, flickr};
use crate::error::{Error, InFile, Result};
use crate::storage::{File, in_parallel};

pub(super) struct Opened {
    pub name: String,
    pub source: Arc<dyn Source>,
    pub partitions: Vec<Partition>,
    pub origin: Origin,
}

impl Opened {
    pub fn in_memory(name: String, source: impl Source + 'static, origin: Origin) -> Self {
        Self { name, source: Arc::new(source), partitions: Vec::new(), origin }
    }

    pub fn has_row_per_caption(&self) -> bool {
        self.source.shape().is_some_and(|shape| shape.row_per_caption)
    }
}

/// What a source was read from, so that a change to it can be noticed.
pub(super) enum Origin {
    /// Read in pieces, perhaps by several processes.
    Split(File),
    Whole(Vec<File>),
    /// A Flickr30k folder's hash.
    Flickr(String),
}

impl Origin {
    pub fn files(&self) -> &[File] {
        match self {
            Self::Split(file) => std::slice::from_ref(file),
            Self::Whole(files) => files,
            Self::Flickr(_) => &[],
        }
    }
}

enum Read {
    Source(Opened),
    Coco(Box<CocoFile>),
    Empty(String),
}

pub(super) fn open(names: &[String], options: &Arc<Options>, reading: Reading) -> Result<(Vec<Opened>, Findings)> {
    let (found, mut findings) = search(names, reading)?;
    let mut opened = Vec::new();
    let mut coco = Vec::new();
    let mut empty = Vec::new();
    for read in in_parallel(&found, |found| read(found, options, reading.cutting))? {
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
        opened.push(Opened::in_memory(name, Coco::join(coco, &mut findings.warnings)?, origin));
    }
    match empty.first() {
        Some(name) if opened.is_empty() => return Err(Error::file(name, "the file is empty")),
        Some(name) => {
            findings.warnings.push(format!("{} input files are empty, such as {name}", empty.len()));
            findings.gap = Some(format!("{name} is empty"));
        }
        None => {}
    }
    Ok((opened, findings))
}

fn read(found: &Found, options: &Arc<Options>, cutting: Cutting) -> Result<Read> {
    let (file, partitions) = match found {
        Found::File(file, partitions) => (file, partitions),
        Found::Flickr(folder, ids) => {
            let (rows, hash) = flickr::read(folder, ids)?;
            let source = InMemoryRows { rows, ..InMemoryRows::default() };
            return Ok(Read::Source(Opened::in_memory(folder.to_string(), source, Origin::Flickr(hash))));
        }
    };
    let opened = |source: Arc<dyn Source>, origin| {
        Ok(Read::Source(Opened { name: file.to_string(), source, partitions: partitions.clone(), origin }))
    };
    if matches!(&*extension(file), "parquet" | "parq" | "pq") || file.read(0..4).in_file(file)? == b"PAR1"[..] {
        return opened(
            Arc::new(ParquetTable::open(file.clone(), partitions, options.clone(), cutting)?),
            Origin::Split(file.clone()),
        );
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
        let origin = if is_compressed(file) { whole() } else { Origin::Split(file.clone()) };
        return opened(Arc::new(JsonLines::open(file.clone(), &lines, partitions, options.clone())?), origin);
    }
    match first.first() {
        Some(b'{') if let Some(coco) = CocoFile::read(file)? => Ok(Read::Coco(Box::new(coco))),
        Some(b'{' | b'[') => opened(Arc::new(JsonArray::open(file, partitions, options.clone())?), whole()),
        _ => Err(Error::file(file, "it is not JSON, JSON Lines or Parquet")),
    }
}

#[derive(serde::Deserialize)]
struct CocoKeys {
    images: Option<serde::de::IgnoredAny>,
    annotations: Option<serde::de::IgnoredAny>,
}
