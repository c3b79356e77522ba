use std::path::{Path, PathBuf};

use clap::Args;

use super::progress::Progress;
use super::update::PATIENCE;
use super::{cores, note, open_table, probability, say, warn};
use crate::dataflow::Updater;
use crate::error::{Error, Result};
use crate::formats::Input;
use crate::formats::export::{Filters, Format, Summary, Target, export};
use crate::model::Device;
use crate::storage::{Location, STANDARD_STREAM};
use crate::table::folder::SCENES;
use crate::table::{Finished, Folder, MovedPaths, pending_warning};
use crate::wording::counted;

const EXAMPLES: &str = "\
Examples:
  entiflow export out --format tables -o tables
  entiflow export out --format odvg -o train.jsonl --min-confidence 0.8 --skip-unsure-captions --skip-crowd
  entiflow export out --format jsonl -o sound.jsonl --min-support 0.5
  entiflow export out --format jsonl -o gold.jsonl --accepted";

/// Write a table as flat Parquet tables, or in a trainer's format
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Export {
    /// An output folder, a labelled scene table or a Flickr30k Entities folder
    table: String,
    #[arg(long, value_name = "NAME")]
    format: Format,
    /// The file to write, or - for standard output; a folder for tables and flickr30k
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Keep only links that are at least this sure
    #[arg(long, value_name = "P", default_value = "0", value_parser = probability::<f32>)]
    min_confidence: f32,
    /// Leave out each caption that --min-confidence takes a box from
    #[arg(long, requires = "min_confidence")]
    skip_unsure_captions: bool,
    /// Leave out each caption that has a mention with less support, and each image that then has none
    #[arg(long, value_name = "P", value_parser = probability::<f32>)]
    min_support: Option<f32>,
    /// Leave out pronouns, and entities that have no other mention
    #[arg(long)]
    skip_pronouns: bool,
    /// Leave out links to crowd boxes
    #[arg(long)]
    skip_crowd: bool,
    /// Keep only the scenes that were accepted in `entiflow review`
    #[arg(long)]
    accepted: bool,
    /// The split that coco-entities names
    #[arg(long, value_name = "NAME", default_value = "train")]
    split: String,
    /// Replace the file, or the earlier export's folder, that is at PATH
    #[arg(long)]
    overwrite: bool,
}

impl Export {
    pub fn run(self) -> Result<()> {
        let path = Some(&*self.output).filter(|path| path.as_os_str() != STANDARD_STREAM);
        if path.is_none() && self.format.is_folder() {
            return Err(Error::Usage("this format is a folder, which standard output cannot take".into()));
        }
        take_in_corrections(&self.table)?;
        let input = open_table(&self.table)?;
        path.map_or(Ok(()), |path| check_destination(path, &input))?;
        let Self { min_confidence, min_support, skip_pronouns, skip_crowd, skip_unsure_captions, accepted, .. } = self;
        let filters =
            Filters { min_confidence, min_support, skip_pronouns, skip_crowd, skip_unsure_captions, accepted };
        let target = Target { format: self.format, path, split: &self.split, overwrite: self.overwrite };
        if let Some(summary) = export_with_progress(&input, &filters, &target)? {
            self.tell(&summary);
            let place = path.map_or("standard output".into(), Path::to_string_lossy);
            say(&format!("wrote {} to {place}", counted(summary.images, "image", "images")));
        }
        Ok(())
    }

    fn tell(&self, summary: &Summary) {
        if summary.sizeless_images > 0 {
            warn(&format!(
                "left out {} with no image_width and image_height, which this format needs; `annotate --images` adds them",
                counted(summary.sizeless_images, "image", "images")
            ));
        }
        if self.format == Format::Factual && summary.facts == 0 {
            warn(
                "the table has no facts, so the graphs have only nouns; one of version 1 has none, nor one made with `facts = false`",
            );
        }
        if self.min_support.is_some() {
            say(&format!(
                "left out {} under --min-support, and {} that had no other",
                counted(summary.unsupported_captions, "caption", "captions"),
                counted(summary.unsupported_images, "image", "images")
            ));
        }
        let captions = counted(summary.unsure_captions, "caption", "captions");
        if self.skip_unsure_captions {
            say(&format!("left out {captions} with a link under --min-confidence"));
        } else if summary.unsure_captions > 0 && self.format.trains_on_boxes() {
            warn(&format!(
                "--min-confidence took boxes from {captions}, which teaches a detector to miss them; \
                 --skip-unsure-captions leaves such captions out"
            ));
        }
    }
}

/// Those that a review has saved in its last moments. If they cannot be taken in, opening the table warns of them.
fn take_in_corrections(table: &str) -> Result<()> {
    let location = Location::parse(table)?;
    if pending_warning(&location).is_some() {
        let update = || {
            let table = Finished::open(location.parent_if_named(SCENES).unwrap_or(location))?;
            let engine = table.setup(MovedPaths::default(), Device::Cpu, cores())?.engine;
            Updater::open(table.folder(), engine, cores(), PATIENCE)?.apply_corrections(&mut |_, _| Ok(()))
        };
        match update() {
            Ok(applied) => {
                applied.warnings.iter().for_each(|warning| warn(warning));
                note(&format!(
                    "first put the corrections of {} in the table",
                    counted(applied.replaced, "image", "images")
                ));
            }
            Err(fault) => warn(&format!("cannot put the latest corrections in the table: {fault}")),
        }
    }
    Ok(())
}

/// Refuses a place that is no disk's, or that is part of a table.
pub(super) fn check_destination(path: &Path, table: &Input) -> Result<()> {
    if path.to_string_lossy().contains("://") {
        return Err(Error::Usage("an export is written to a disk; copy its result to the store afterwards".into()));
    }
    if Folder::owns(path) {
        return Err(Error::file(path.display(), "that place is an output folder's own; choose another path"));
    }
    if table.reads_from(&Location::Disk(path.into())) {
        return Err(Error::file(path.display(), "it holds the table, and is left alone; choose another path"));
    }
    Ok(())
}

pub(super) fn export_with_progress(input: &Input, filters: &Filters, target: &Target) -> Result<Option<Summary>> {
    let expected = input.estimated_rows();
    let mut progress = Progress::default();
    export(input, filters, target, &mut |read| progress.show(read, expected.max(read)))
}
