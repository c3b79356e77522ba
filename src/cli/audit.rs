use std::path::PathBuf;

use clap::Args;
use indexmap::IndexMap;

use super::annotate::counted;
use super::export::check_destination;
use super::progress::Progress;
use super::{grouped, open_table, print, print_json, printable, say, warn};
use crate::error::{Error, Result};
use crate::eval::{Audit as Findings, Auditor};
use crate::formats::export::{AuditFile, NO_SUPPORT};
use crate::formats::read_categories;
use crate::model::Model;
use crate::scene::{Gold, Limits};
use crate::storage::Location;
use crate::table::{Manifest, manifest_near};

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
        if !input.has_column("entities") && ["captions", "caption"].iter().any(|name| input.has_column(name)) {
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
        warn_of_blind_spots(&findings);
        if self.categories.is_some() && findings.mentions_with_support > 0 {
            warn("support is as `annotate` stored it; for that to go by this list too, annotate with --categories");
        }
        if let Some(path) = &self.output {
            say(&format!("wrote {} to {}", counted(findings.captions, "caption", "captions"), path.display()));
        }
        if self.json { print_json(&findings) } else { print(&printable(&as_text(&findings))) }
    }
}

fn warn_of_blind_spots(findings: &Findings) {
    if findings.chair_s.is_none() {
        warn("no image has a box with a category, so there is nothing to measure CHAIR against");
    } else if findings.images_without_boxes > 0 {
        warn(&format!(
            "found {} with no box of any category, where CHAIR goes by the other captions alone",
            counted(findings.images_without_boxes, "image", "images")
        ));
    }
    // A few dozen photographs of anything have more of COCO's categories than that.
    if findings.assumes_coco && findings.images >= 50 && (1..20).contains(&findings.boxed_categories) {
        warn(&format!(
            "only {} of COCO's 80 categories have any box; if the others were never looked for, --categories gives the list",
            findings.boxed_categories
        ));
    }
    if findings.mentions_with_support == 0 {
        warn(NO_SUPPORT);
    } else if findings.unjudged_captions > 0 {
        let captions = counted(findings.unjudged_captions, "caption", "captions");
        warn(&format!("found {captions} in which nothing could be judged, which --min-support keeps"));
    }
}

fn as_text(findings: &Findings) -> String {
    let mut lines = vec![format!(
        "{}, {}, {} list of {}\n",
        counted(findings.images, "image", "images"),
        counted(findings.captions, "caption", "captions"),
        if findings.assumes_coco { "COCO's" } else { "a" },
        counted(findings.listed_categories as u64, "category", "categories")
    )];
    let rate = |name: &str, part: u64, whole: u64, what: &str| {
        format!(
            "{name:<12}{:>5.1}%   {} of {} {what}",
            100.0 * part as f64 / whole.max(1) as f64,
            grouped(part),
            grouped(whole)
        )
    };
    let has_boxes = findings.chair_s.is_some();
    if has_boxes {
        let what = "captions name a category that no box or other caption has";
        lines.push(rate("CHAIRs", findings.hallucinating_captions, findings.captions, what));
        lines.push(rate(
            "CHAIRi",
            findings.hallucinated_mentions,
            findings.category_mentions,
            "mentions of a category do",
        ));
    }
    if findings.mentions_with_support > 0 {
        let what = "mentions have a support under 0.5";
        lines.push(rate("unsupported", findings.unsupported_mentions, findings.mentions_with_support, what));
        lines.push(rate("", findings.unsupported_captions, findings.captions, "captions have such a mention"));
    }
    let mut section = |heading: String, entries: Vec<String>| {
        if !entries.is_empty() {
            lines.push(format!("\n{heading}"));
            lines.extend(entries.into_iter().map(|entry| format!("  {}", entry.replace('\n', " "))));
        }
    };
    let counts = |counts: &IndexMap<String, u64>| {
        counts.iter().map(|(word, &uses)| format!("{word:<24}{:>10}", grouped(uses))).collect()
    };
    if has_boxes {
        section("commonest hallucinated categories".into(), counts(&findings.commonest_hallucinated_categories));
    }
    section("commonest unsupported words".into(), counts(&findings.commonest_unsupported_words));
    let captions = findings.least_supported_captions.iter().map(|row| {
        let phrase = row.least_supported.as_deref().unwrap_or_default();
        format!("{:.2}  {}  [{phrase}]  {}", row.support.unwrap_or_default(), row.image_id, shortened(&row.text))
    });
    section("least supported captions".into(), captions.collect());
    let missing = findings.missing_boxes.iter().filter(|_| has_boxes);
    let missing = missing.map(|own| format!("{}  {}, in {} captions", own.image_id, own.category, own.captions));
    section(format!("boxes that seem to be missing: {}", grouped(findings.missing_box_count)), missing.collect());
    lines.join("\n")
}

fn shortened(text: &str) -> String {
    const LONGEST: usize = 100;
    match text.trim().char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &text.trim()[..end]),
        None => text.trim().to_owned(),
    }
}
