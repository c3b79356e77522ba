use std::path::PathBuf;

use clap::Args;

use super::annotate::counted;
use super::progress::Progress;
use super::{open_table, say, warn};
use crate::error::{Error, Result};
use crate::formats::export::{Filters, Format, Target, export};
use crate::storage::Location;
use crate::table::Folder;

const EXAMPLES: &str = "\
Examples:
  entiflow export out --format tables -o tables
  entiflow export out --format odvg -o train.jsonl --min-confidence 0.8 --skip-pronouns --skip-crowd
  entiflow export out --format jsonl -o gold.jsonl --accepted";

/// Write a table as flat Parquet tables, or in a trainer's format
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Export {
    /// An output folder, a labelled scene table or a Flickr30k Entities folder
    table: String,
    #[arg(long, value_name = "NAME")]
    format: Format,
    /// The file to write; a folder for tables and flickr30k
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// Keep only links that are at least this sure
    #[arg(long, value_name = "P", default_value = "0", value_parser = probability)]
    min_confidence: f32,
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

fn probability(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|number| (0.0..=1.0).contains(number)).ok_or("a confidence is from 0 to 1")
}

impl Export {
    pub fn run(self) -> Result<()> {
        let Self { table, format, output, min_confidence, skip_pronouns, skip_crowd, accepted, split, overwrite } =
            self;
        if output.to_string_lossy().contains("://") {
            return Err(Error::Usage("export writes to a disk; copy its result to the store afterwards".into()));
        }
        if Folder::owns(&output) {
            return Err(Error::file(output.display(), "that place is an output folder's own; choose another path"));
        }
        let input = open_table(&table)?;
        if input.reads_from(&Location::Disk(output.clone())) {
            return Err(Error::file(output.display(), "it holds the table, and is left alone; choose another path"));
        }
        let filters = Filters { min_confidence, skip_pronouns, skip_crowd, accepted };
        let target = Target { format, path: &output, split: &split, overwrite };
        let expected = input.estimated_rows();
        let mut progress = Progress::default();
        let [written, sizeless] =
            export(&input, &filters, &target, &mut |read| progress.show(read, expected.max(read)))?;
        progress.hide();
        if sizeless > 0 {
            warn(&format!(
                "left out {} with no image_width and image_height, which this format needs",
                counted(sizeless, "image", "images")
            ));
        }
        say(&format!("wrote {} to {}", counted(written, "image", "images"), output.display()));
        Ok(())
    }
}
