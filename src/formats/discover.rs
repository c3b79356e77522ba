//! Tells what kind each file of an input is, and opens it as a source.

use std::sync::Arc;

use super::arrow_input::ArrowTable;
use super::coco::{self, CocoFile};
use super::delimited::DelimitedTable;
use super::in_memory::InMemoryRows;
use super::json_array::JsonArray;
use super::json_lines::{JsonLines, first_lines};
use super::parquet_input::ParquetTable;
use super::passed::Partition;
use super::search::{Findings, Found, FoundFile, extension, search};
use super::sidecars::{self, PictureNames};
use super::text::{is_compressed, whole_text_of};
use super::{Cutting, Options, Reading, Source, flickr, json_object, refusals};
use crate::error::{Error, InFile, Result};
use crate::storage::{File, in_parallel};

#[derive(Clone)]
pub(super) struct Opened {
    pub name: String,
    /// As a user would call it.
    pub format: &'static str,
    pub source: Arc<dyn Source>,
    pub partitions: Vec<Partition>,
    pub picture_names: Option<PictureNames>,
    pub origin: Origin,
}

impl Opened {
    pub fn new(name: String, format: &'static str, source: impl Source + 'static, origin: Origin) -> Self {
        Self { name, format, source: Arc::new(source), partitions: Vec::new(), picture_names: None, origin }
    }

    pub fn has_row_per_caption(&self) -> bool {
        self.source.shape().is_some_and(|shape| shape.row_per_caption)
    }

    pub fn has_ids(&self) -> bool {
        self.source.shape().is_none_or(|shape| shape.has_ids)
    }

    /// What is not a table has both captions and boxes.
    pub fn has_captions(&self) -> bool {
        self.source.shape().is_none_or(|shape| shape.has_captions)
    }

    pub fn has_boxes(&self) -> bool {
        self.source.shape().is_none_or(|shape| shape.has_boxes)
    }

    /// Whether its format says what its boxes' numbers are, whatever the flags say.
    pub fn has_fixed_boxes(&self) -> bool {
        matches!(self.origin, Origin::Flickr(_)) || self.source.shape().is_some_and(|shape| shape.is_output)
    }
}

/// What a source was read from, so that a change to it can be noticed.
#[derive(Clone)]
pub(super) enum Origin {
    /// Read in pieces, perhaps by several processes.
    Split(File),
    Whole(Vec<File>),
    /// A Flickr30k folder's hash.
    Flickr(String),
    /// The hash of the captions that lie beside a folder's pictures.
    Sidecars(String),
}

impl Origin {
    pub fn files(&self) -> &[File] {
        match self {
            Self::Split(file) => std::slice::from_ref(file),
            Self::Whole(files) => files,
            Self::Flickr(_) | Self::Sidecars(_) => &[],
        }
    }
}

#[derive(Default)]
pub(super) struct Discovered {
    pub sources: Vec<Opened>,
    pub coco_files: Vec<CocoFile>,
}

enum Read {
    Source(Opened),
    Coco(Box<CocoFile>),
    Empty(String),
    /// A folder's CSV file that has neither captions nor boxes, and why.
    PassedOver(Error),
}

pub(super) fn open(names: &[String], options: &Arc<Options>, reading: &Reading) -> Result<(Discovered, Findings)> {
    let (found, mut findings) = search(names, options, reading)?;
    let mut discovered = Discovered::default();
    for table in &reading.tables {
        let source = ArrowTable::open(table.clone(), options.clone())?;
        discovered.sources.push(Opened::new(table.name.clone(), "Arrow", source, Origin::Whole(Vec::new())));
    }
    let mut empty = Vec::new();
    let mut passed_over = Vec::new();
    for read in in_parallel(&found, |found| read(found, options, reading.cutting))? {
        match read {
            Read::Source(source) => discovered.sources.push(source),
            Read::Coco(file) => discovered.coco_files.push(*file),
            Read::Empty(name) => empty.push(name),
            Read::PassedOver(fault) => passed_over.push(fault),
        }
    }
    let Discovered { sources, coco_files } = &discovered;
    if let Some(first) = coco_files.first().filter(|_| options.labels) {
        return Err(Error::file(
            &first.held.name,
            "COCO's own files have no entity labels; give a labelled scene table or a Flickr30k folder",
        ));
    }
    let has_nothing = sources.is_empty() && coco_files.is_empty();
    match passed_over.first() {
        Some(fault) if has_nothing => return Err(fault.clone()),
        Some(fault) => findings.warnings.push(format!("passed over {} CSV files, such as {fault}", passed_over.len())),
        None => {}
    }
    // An empty shard of a table is usual. Beside COCO's files, it is a download that failed.
    match empty.first() {
        Some(name) if has_nothing || !coco_files.is_empty() => return Err(Error::file(name, "the file is empty")),
        Some(name) => {
            findings.warnings.push(format!("{} input files are empty, such as {name}", empty.len()));
            findings.gap = Some(format!("{name} is empty"));
        }
        None => {}
    }
    Ok((discovered, findings))
}

fn read(found: &Found, options: &Arc<Options>, cutting: Cutting) -> Result<Read> {
    match found {
        Found::File(found) => Ok(match read_file(found, options, cutting)? {
            Read::Source(opened) => Read::Source(Opened {
                partitions: found.partitions.clone(),
                picture_names: found.picture_names.clone(),
                ..opened
            }),
            other => other,
        }),
        Found::Flickr(folder, ids) => {
            let (rows, hash) = flickr::read(folder, ids)?;
            let source = InMemoryRows { rows, ..InMemoryRows::default() };
            Ok(Read::Source(Opened::new(folder.to_string(), "Flickr30k Entities", source, Origin::Flickr(hash))))
        }
        Found::Sidecars(folder, pictures) => {
            let rows = sidecars::as_json_lines(pictures)?;
            let origin = Origin::Sidecars(crate::digest(rows.as_bytes()));
            let source = JsonArray::of_text(folder, rows, &[], options.clone())?;
            Ok(Read::Source(Opened::new(folder.to_string(), "text files beside pictures", source, origin)))
        }
    }
}

fn read_file(found: &FoundFile, options: &Arc<Options>, cutting: Cutting) -> Result<Read> {
    let FoundFile { file, partitions, .. } = found;
    let name = file.to_string();
    let whole = || Origin::Whole(vec![file.clone()]);
    // Standard input has no time of change to be known by.
    let split = || if is_compressed(file) || file.spool.is_some() { whole() } else { Origin::Split(file.clone()) };
    let extension = extension(file);
    if matches!(&*extension, "parquet" | "parq" | "pq") || file.read(0..4).in_file(file)? == b"PAR1"[..] {
        let table = ParquetTable::open(file.clone(), partitions, options.clone(), cutting)?;
        return Ok(Read::Source(Opened::new(name, "Parquet", table, split())));
    }
    let lines = first_lines(file).map_err(|cause| Error::file(file, format!("truncated or unreadable: {cause}")))?;
    let Some(first) = lines.first() else { return Ok(Read::Empty(name)) };
    let first = first.strip_prefix("\u{feff}".as_bytes()).unwrap_or(first).trim_ascii();
    if let Some(refusal) = refusals::of_file(&extension, first) {
        return Err(Error::file(file, refusal));
    }
    let is_named_json = matches!(&*extension, "json" | "jsonl" | "ndjson");
    let is_lines = is_json_lines(&extension, first, lines.get(1).map(Vec::as_slice));
    if !is_lines
        && first.starts_with(b"{")
        && !has_bare_returns(first)
        && let Some(coco) = coco::read(file, options)?
    {
        return Ok(Read::Coco(coco.into()));
    }
    let may_be_one_object = first.starts_with(b"{")
        && !matches!(&*extension, "jsonl" | "ndjson")
        && !(is_lines && lines.len() > 1)
        && options.joins();
    let one_object = |rows: json_object::Layout| may_be_one_object.then(|| whole_object(found, options, rows))?;
    // It would pass for a single row.
    if let Some(table) = one_object(json_object::rows_of_columns) {
        return table;
    }
    let or_whole_object = |fault: Error| one_object(json_object::rows).unwrap_or(Err(fault));
    match first.first() {
        _ if is_lines => match JsonLines::open(file.clone(), &lines, partitions, options.clone()) {
            Ok(table) => Ok(Read::Source(Opened::new(name, "JSON Lines", table, split()))),
            Err(fault) => or_whole_object(fault),
        },
        Some(b'{' | b'[') if !matches!(&*extension, "csv" | "tsv") => {
            match JsonArray::open(file, partitions, options.clone()) {
                Ok(table) => Ok(Read::Source(Opened::new(name, "JSON", table, whole()))),
                Err(fault) => or_whole_object(fault),
            }
        }
        _ if is_named_json => Err(Error::file(file, "it is not JSON, JSON Lines or Parquet")),
        _ => match DelimitedTable::open(file, partitions, options.clone())? {
            Ok(table) => Ok(Read::Source(Opened::new(name, table.format(), table, whole()))),
            Err(fault) if found.is_in_folder => Ok(Read::PassedOver(fault)),
            Err(fault) => Err(fault),
        },
    }
}

/// Of a file whose one object is no row.
fn whole_object(
    FoundFile { file, partitions, .. }: &FoundFile,
    options: &Arc<Options>,
    rows: json_object::Layout,
) -> Option<Result<Read>> {
    let (rows, format) = rows(&std::io::read_to_string(whole_text_of(file).ok()?).ok()?)?;
    let table = JsonArray::of_text(&file.location, rows, partitions, options.clone());
    Some(
        table
            .map(|table| Read::Source(Opened::new(file.to_string(), format, table, Origin::Whole(vec![file.clone()])))),
    )
}

/// By the file's first two lines. Spark, DuckDB and pandas all write JSON Lines under the name .json.
fn is_json_lines(extension: &str, first: &[u8], second: Option<&[u8]>) -> bool {
    #[derive(serde::Deserialize)]
    struct CocoKeys {
        images: Option<serde::de::IgnoredAny>,
        annotations: Option<serde::de::IgnoredAny>,
    }
    let is_row = first.starts_with(b"{")
        && serde_json::from_slice::<CocoKeys>(first)
            .is_ok_and(|keys| keys.images.is_none() && keys.annotations.is_none());
    let has_second = second.is_some_and(|line| line.starts_with(b"{") && line.trim_ascii_end().ends_with(b"}"));
    let is_named_so = matches!(extension, "jsonl" | "ndjson") && !has_bare_returns(first);
    is_named_so && (!first.starts_with(b"[") || has_second && first.ends_with(b"]"))
        || is_row
        || first.ends_with(b"}") && has_second
}

/// Whether a line is several rows, each ended by a carriage return alone.
fn has_bare_returns(line: &[u8]) -> bool {
    line.windows(3).any(|three| three == b"}\r{")
}
