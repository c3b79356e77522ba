//! A table in other tools' formats. Each is written a unit at a time, and appears whole or not at all.

mod coco_entities;
mod conll;
mod flickr;
mod grounding;
mod row;
mod scene_lines;
mod tables;

pub(crate) use row::Filters;

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;

use arrow::array::BooleanArray;
use arrow::compute::filter;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::text::pack_as_named;
use super::{Input, PassthroughColumns};
use crate::error::{Error, InFile, Result};
use crate::scene::Limits;
use row::Exported;

type Written = Result<(), Box<dyn std::error::Error>>;

/// In a folder that an export made, so that no other folder is ever replaced.
const MARKER: &str = "_EXPORTED";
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
    let is_folder = target.format.is_folder();
    let path = std::path::absolute(path).in_file(&name)?;
    let path = path.canonicalize().unwrap_or(path);
    make_way(&path, is_folder, target.overwrite).in_file(&name)?;
    let parent = path.parent().unwrap_or(&path);
    let staging =
        fs::create_dir_all(parent).and_then(|()| tempfile::Builder::new().prefix(".export").tempdir_in(parent));
    let staging = staging.in_file(&name)?;
    let staged = staging.path().join("new");
    let exporter: Box<dyn Exporter> = match target.format {
        Format::Tables => Box::new(tables::Tables::new(&staged, &input.passed).in_file(&name)?),
        Format::Flickr30k => Box::new(flickr::Flickr::new(&staged).in_file(&name)?),
        _ => open_file(input, target, File::create(&staged).in_file(&name)?, staging.path()).in_file(&name)?,
    };
    let summary = feed(exporter, input, filters, target.format, &name, watcher)?;
    if is_folder {
        fs::write(staged.join(MARKER), "").in_file(&name)?;
        path.exists().then(|| fs::rename(&path, staging.path().join("old"))).transpose().in_file(&name)?;
    } else {
        pack_as_named(&staged, &name).in_file(&name)?;
    }
    fs::rename(&staged, &path).map_err(|cause| Error::file(&name, cause))?;
    Ok(Some(summary))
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
        for row in rows.into_iter().map(|row| filters.apply(row)) {
            let sizeless = format.needs_size() && row.as_ref().is_some_and(|row| row.scene.size().is_none());
            summary.sizeless_images += u64::from(sizeless);
            wanted.push(row.is_some() && !sizeless);
            kept.extend(row.filter(|_| !sizeless));
        }
        summary.images += kept.len() as u64;
        summary.unsure_captions += kept.iter().map(|row| row.unsure_captions as u64).sum::<u64>();
        let wanted = BooleanArray::from(wanted);
        let passed = passed.into_iter().map(|(name, column)| filter(&column, &wanted).map(|column| (name, column)));
        exporter.add(kept, passed.collect::<Result<_, _>>().in_file(name)?).in_file(name)
    })?;
    exporter.finish().in_file(name)?;
    Ok(summary)
}

fn make_way(path: &Path, is_folder: bool, overwrite: bool) -> Result<(), &'static str> {
    match (fs::read_dir(path).map(|mut entries| entries.next().is_none()), is_folder) {
        _ if !path.exists() => Ok(()),
        (Ok(_), false) => Err("it is a folder, and this format is a file"),
        (Err(_), true) => Err("it is a file, and this format is a folder"),
        (Err(_), false) if !path.is_file() => Err("it is a pipe or a device, and the export has to be a file"),
        (Ok(true), true) => Ok(()),
        (Ok(false), true) if !path.join(MARKER).exists() => {
            Err("it holds other data, and is left alone; choose a new or empty folder")
        }
        _ if overwrite => Ok(()),
        _ => Err("it exists; pass --overwrite to replace it"),
    }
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
