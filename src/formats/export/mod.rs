//! A table in other tools' formats. Each is written a unit at a time, and appears whole or not at all.

mod audit;
mod coco_entities;
mod conll;
mod factual;
mod flickr;
mod grounding;
mod row;
mod scene_lines;
mod staged;
mod tables;

pub(crate) use audit::{AuditFile, AuditedCaption};
pub(crate) use factual::tuples_of;
pub(crate) use row::Filters;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;

use arrow::array::BooleanArray;
use arrow::compute::filter;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::{Input, PassthroughColumns};
use crate::error::{Error, InFile, Result};
use crate::scene::{Gold, Limits};
use row::Exported;
use staged::Staged;

type Written = Result<(), Box<dyn std::error::Error>>;

pub(crate) const NO_SUPPORT: &str = "no mention of the table has a `support`. A table of version 1 has none, nor one made with \
     `support = false`; `entiflow annotate TABLE/scenes -o NEW` adds it";
/// `EPIPE`, on Linux and macOS.
const BROKEN_PIPE: i32 = 32;

#[derive(Debug, Clone, Copy, PartialEq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Flat Parquet datasets with stable keys
    Tables,
    /// Sentences/ and Annotations/
    Flickr30k,
    /// COCO JSON with tokens_positive, for MDETR and GLIP
    Mdetr,
    /// JSON Lines for Grounding DINO
    Odvg,
    /// Kosmos-2's rows: Parquet if PATH ends so, else JSON Lines
    Grit,
    /// The JSON of Cornia et al.
    CocoEntities,
    /// CoNLL-2012 coreference
    Conll,
    /// CSV of scene graphs, in FACTUAL's notation
    Factual,
    /// The scene table as JSON Lines
    Jsonl,
}

impl Format {
    pub fn is_folder(self) -> bool {
        matches!(self, Self::Tables | Self::Flickr30k)
    }

    /// Whether a detector is trained on it, and so takes a missing box for a sign that nothing is there.
    pub fn trains_on_boxes(self) -> bool {
        self.needs_size() || matches!(self, Self::Flickr30k | Self::CocoEntities)
    }

    fn needs_size(self) -> bool {
        matches!(self, Self::Mdetr | Self::Odvg | Self::Grit)
    }
}

pub(crate) struct Target<'a> {
    pub format: Format,
    /// `None` is standard output, for a format that is a file.
    pub path: Option<&'a Path>,
    pub split: &'a str,
    pub overwrite: bool,
}

#[derive(Default)]
pub(crate) struct Summary {
    pub images: u64,
    /// Those that were left out for want of a size.
    pub sizeless_images: u64,
    /// Those that `min_confidence` took a box from.
    pub unsure_captions: u64,
    /// Those that `min_support` left out, and the images that had no other.
    pub unsupported_captions: u64,
    pub unsupported_images: u64,
    pub facts: u64,
}

impl Summary {
    /// Whether a row is written. What is left out is counted.
    fn admits(&mut self, row: &Exported, format: Format) -> bool {
        let is_unsupported = row.unsupported_captions > 0 && row.scene.captions.is_empty();
        let is_sizeless = !is_unsupported && format.needs_size() && row.scene.size().is_none();
        self.unsupported_captions += row.unsupported_captions as u64;
        self.unsupported_images += u64::from(is_unsupported);
        self.sizeless_images += u64::from(is_sizeless);
        !is_unsupported && !is_sizeless
    }
}

trait Exporter {
    /// `passed` has a value for each row.
    fn add(&mut self, rows: Vec<Exported>, passed: PassthroughColumns) -> Written;

    fn finish(self: Box<Self>) -> Written;
}

/// Told how many rows have been read, from before there is any temporary file. Its error ends the export.
type Watcher<'a> = &'a mut dyn FnMut(u64) -> Result<()>;

/// `None` if the reader of standard output has left, as `head` does.
pub(crate) fn export(input: &Input, filters: &Filters, target: &Target, watcher: Watcher) -> Result<Option<Summary>> {
    watcher(0)?;
    let Some(path) = target.path else {
        let name = "standard output";
        let output = File::from(io::stdout().as_fd().try_clone_to_owned().in_file(name)?);
        let exporter = open_file(input, target, output, &std::env::temp_dir()).in_file(name)?;
        // Each format's library wraps an error in its own way, and all keep the system's words.
        let broken_pipe = io::Error::from_raw_os_error(BROKEN_PIPE).to_string();
        return match feed(exporter, input, filters, target.format, name, watcher) {
            Err(Error::File { path, cause }) if path == name && cause.contains(&broken_pipe) => Ok(None),
            outcome => outcome.map(Some),
        };
    };
    let name = path.display().to_string();
    let staged = Staged::new(path, target.format.is_folder(), target.overwrite)?;
    let exporter: Box<dyn Exporter> = match target.format {
        Format::Tables => Box::new(tables::Tables::new(&staged.path(), &input.passed).in_file(&name)?),
        Format::Flickr30k => Box::new(flickr::Flickr::new(&staged.path()).in_file(&name)?),
        _ => open_file(input, target, File::create(staged.path()).in_file(&name)?, staged.scratch()).in_file(&name)?,
    };
    let summary = feed(exporter, input, filters, target.format, &name, watcher)?;
    staged.commit().map(|()| Some(summary))
}

/// Gives the exporter all the rows that the filters keep. `name` is that of what it writes.
fn feed(
    mut exporter: Box<dyn Exporter>,
    input: &Input,
    filters: &Filters,
    format: Format,
    name: &str,
    watcher: Watcher,
) -> Result<Summary> {
    let mut read = 0;
    let mut summary = Summary::default();
    input.for_each_unit(&Limits::LOOSEST, |rows, passed, _| {
        read += rows.len() as u64;
        watcher(read)?;
        let mut kept = Vec::new();
        let mut wanted = Vec::new();
        if filters.min_support.is_some() && rows.iter().any(Gold::lacks_support) {
            return Err(Error::Failed(format!("--min-support has nothing to go by: {NO_SUPPORT}")));
        }
        for row in rows.into_iter().map(|row| filters.apply(row)) {
            let row = row.filter(|row| summary.admits(row, format));
            wanted.push(row.is_some());
            kept.extend(row);
        }
        summary.facts += kept.iter().map(|row| row.annotation.facts.len() as u64).sum::<u64>();
        summary.images += kept.len() as u64;
        summary.unsure_captions += kept.iter().map(|row| row.unsure_captions as u64).sum::<u64>();
        let wanted = BooleanArray::from(wanted);
        let passed = passed.into_iter().map(|(name, column)| filter(&column, &wanted).map(|column| (name, column)));
        exporter.add(kept, passed.collect::<Result<_, _>>().in_file(name)?).in_file(name)
    })?;
    exporter.finish().in_file(name)?;
    Ok(summary)
}

/// Of a format that is one file. `scratch` is a folder for any that it needs beside it.
fn open_file(
    input: &Input,
    target: &Target,
    file: File,
    scratch: &Path,
) -> Result<Box<dyn Exporter>, Box<dyn std::error::Error>> {
    let file = BufWriter::new(file);
    let is_parquet = target.path.and_then(Path::extension).is_some_and(|end| end == "parquet");
    Ok(match target.format {
        Format::Tables | Format::Flickr30k => return Err("this format is a folder; name one with -o".into()),
        Format::Mdetr => Box::new(grounding::Mdetr::new(file, tempfile::tempfile_in(scratch)?)?),
        Format::Odvg => Box::new(Lines(file, grounding::write_odvg)),
        Format::Grit if is_parquet => Box::new(grounding::GritTable::new(file)?),
        Format::Grit => Box::new(Lines(file, grounding::write_grit)),
        Format::CocoEntities => Box::new(coco_entities::CocoEntities::new(file, target.split)?),
        Format::Conll => Box::new(Lines(file, conll::write)),
        Format::Factual => Box::new(factual::Factual::new(file)?),
        Format::Jsonl => Box::new(scene_lines::SceneLines { file, passed: input.passed.clone() }),
    })
}

fn close(file: BufWriter<File>) -> Written {
    let file = file.into_inner()?;
    // A pipe or a terminal cannot be synced.
    if file.metadata()?.is_file() { Ok(file.sync_all()?) } else { Ok(()) }
}

fn write_line(out: &mut dyn Write, value: &impl serde::Serialize) -> Written {
    serde_json::to_writer(&mut *out, value)?;
    Ok(out.write_all(b"\n")?)
}

/// An id as one word that is safe in a file name. Percent-decoding gives it back.
fn id_as_word(image_id: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    let word = utf8_percent_encode(image_id, ESCAPED).to_string();
    word.strip_prefix('.').map(|rest| format!("%2E{rest}")).unwrap_or(word)
}

/// A format in which each scene's lines stand alone.
struct Lines(BufWriter<File>, fn(&mut dyn Write, &Exported) -> Written);

impl Exporter for Lines {
    fn add(&mut self, rows: Vec<Exported>, _: PassthroughColumns) -> Written {
        rows.iter().try_for_each(|row| self.1(&mut self.0, row))
    }

    fn finish(self: Box<Self>) -> Written {
        close(self.0)
    }
}
