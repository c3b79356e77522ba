use std::path::PathBuf;

use clap::Args;

use super::export::check_destination;
use super::progress::Progress;
use super::{open_table, print, print_json, printable, say, warn};
use crate::error::{Error, Result};
use crate::eval::Auditor;
use crate::formats::export::AuditFile;
use crate::formats::read_categories;
use crate::model::Model;
use crate::scene::{Gold, Limits};
use crate::storage::Location;
use crate::table::{Manifest, manifest_near};
use crate::wording::counted;

const EXAMPLES: &str = "\
Examples:
  entiflow audit out
  entiflow audit out --json --top 100
  entiflow audit out -o captions.parquet";

/// Print how many captions invent things, which do, and which boxes seem to be missing
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Audit {
    /// An output folder or a labelled scene table
    table: String,
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
    /// Also write a row for each caption, to a .parquet, .csv or .jsonl file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the file that is at FILE
    #[arg(long, requires = "output")]
    overwrite: bool,
    /// How long each list is
    #[arg(long, value_name = "N", default_value = "20")]
    top: u16,
    /// For CHAIR: the categories that boxes were drawn for [default: the run's, or else COCO's]
    #[arg(long, value_name = "FILE")]
    categories: Option<PathBuf>,
}

impl Audit {
    pub fn run(self) -> Result<()> {
        let input = open_table(&self.table)?;
        if input.is_unannotated() {
            return Err(Error::file(&self.table, "it is not annotated; `entiflow annotate` makes the table to audit"));
        }
        let manifest = manifest_near(&Location::parse(&self.table)?)?;
        let categories = match &self.categories {
            Some(file) => Some(read_categories(file)?.list()),
            None => manifest.as_ref().and_then(Manifest::category_list),
        };
        let pipeline = manifest.map(|manifest| manifest.pipeline).unwrap_or_default();
        let model = Model::built_in()?;
        let mut auditor = Auditor::new(categories.as_deref(), pipeline.least_score(), self.top.into(), &model.lexicon);

        let mut progress = Progress::default();
        let mut read = 0;
        progress.show(read, input.estimated_rows())?;
        let create =
            |path: &PathBuf| check_destination(path, &input).and_then(|()| AuditFile::create(path, self.overwrite));
        let mut file = self.output.as_ref().map(create).transpose()?;
        input.for_each_unit(&Limits::LOOSEST, |scenes, _, _| {
            read += scenes.len() as u64;
            progress.show(read, input.estimated_rows().max(read))?;
            let scenes = scenes.into_iter().map(Gold::into_annotated);
            let rows: Vec<_> = scenes.flat_map(|(scene, annotation)| auditor.add(&scene, &annotation)).collect();
            file.as_mut().map_or(Ok(()), |file| file.add(&rows))
        })?;
        drop(progress);
        file.map_or(Ok(()), AuditFile::finish)?;

        let findings = auditor.finish();
        findings.blind_spots().iter().for_each(|warning| warn(warning));
        if let Some(doubt) = findings.doubt_of_other_list().filter(|_| self.categories.is_some()) {
            warn(&doubt);
        }
        if let Some(path) = &self.output {
            say(&format!("wrote {} to {}", counted(findings.captions, "caption", "captions"), path.display()));
        }
        if self.json { print_json(&findings) } else { print(&printable(&findings.as_text())) }
    }
}
