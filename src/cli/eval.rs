use std::num::NonZeroU64;
use std::sync::Arc;

use clap::Args;

use super::{EngineOptions, cores, open_gold, open_table, print, print_json, printable, warn};
use crate::engine::Pipeline;
use crate::error::{Error, Result};
use crate::eval::{Answers, CaptionGold, CaptionReport, GoldSet, Report, Withheld};
use crate::formats::factual::{is_graph_file, read_graphs};
use crate::formats::{Options, Reading};
use crate::table::open_input;

const EXAMPLES: &str = "\
Examples:
  entiflow eval gold.jsonl out
  entiflow eval gold.jsonl --pipeline coco --raw --json
  entiflow eval flickr30k/test.txt --pipeline joint --limit 100
  entiflow eval factual/test.csv --pipeline coco";

/// Score a table, or a pipeline, against gold labels
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Eval {
    /// A labelled scene table, a Flickr30k Entities folder, or a list of ids inside one. Or a CSV file of captions and
    /// scene graphs, or scenes that say whether their first caption is `wrong`
    gold: String,
    /// The table to score. Without one, the pipeline annotates gold's scenes in memory
    #[arg(conflicts_with_all = ["pipeline", "model", "raw", "detect", "images"])]
    table: Option<String>,
    /// Find the mentions in the raw captions, in place of taking gold's
    #[arg(long)]
    raw: bool,
    /// Find the boxes in the pictures, in place of taking gold's
    #[arg(long, requires = "images")]
    detect: bool,
    /// Take TABLE as a second set of labels, and print how far the two agree
    #[arg(long, requires = "table")]
    agreement: bool,
    /// Score only the first N gold scenes
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU64>,
    /// Print every figure as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: EngineOptions,
}

impl Eval {
    pub fn run(self) -> Result<()> {
        if self.table.is_none() && self.engine.pipeline.is_none() && self.engine.model.is_none() {
            return Err(Error::Usage("give a TABLE to score, or --pipeline to annotate and score in memory".into()));
        }
        let mut pipeline = self.engine.pipeline()?;
        Arc::make_mut(&mut pipeline).pictures.detect = Some(self.detect);
        if is_graph_file(&self.gold) {
            let mut rows = read_graphs(&self.gold)?;
            rows.truncate(self.limit.map_or(usize::MAX, |rows| rows.get() as usize));
            return self.score_captions(&CaptionGold::of_graphs(rows), &pipeline);
        }
        let names = std::slice::from_ref(&self.gold);
        let mut gold = open_gold(names, &pipeline)?;
        if gold.has_column("wrong") && !gold.has_column("entities") {
            let mut scenes = open_input(names, Options::of(&pipeline), Reading::default())?;
            scenes.check()?;
            self.limit.map_or(Ok(()), |rows| scenes.limit(rows.get()))?;
            return self.score_captions(&CaptionGold::of_verdicts(&self.gold, &scenes)?, &pipeline);
        }
        self.limit.map_or(Ok(()), |rows| gold.limit(rows.get()))?;
        let gold = GoldSet::read(&self.gold, &gold)?;
        let report = match &self.table {
            Some(table) if self.agreement => {
                let other = open_table(table)?;
                let agreement = gold.agreement(table, &other)?;
                return if self.json { print_json(&agreement) } else { print(&agreement.to_string()) };
            }
            Some(table) => gold.score_table(table, &open_table(table)?)?,
            None => gold.score_pipeline(
                &self.engine.setup(&pipeline, cores())?.engine,
                Withheld { mentions: self.raw, boxes: self.detect },
            )?,
        };
        if let Some(faults @ 1..) = report.inference.as_ref().map(|spent| spent.picture_faults) {
            warn(&format!("{faults} scenes were annotated without pixels"));
        }
        if self.json { print_json(&report) } else { print(&as_text(&report)) }
    }

    fn score_captions(&self, gold: &CaptionGold, pipeline: &Arc<Pipeline>) -> Result<()> {
        if self.agreement || self.detect {
            return Err(Error::Usage("--agreement and --detect need gold with mentions and entities".into()));
        }
        let report = match &self.table {
            Some(table) => gold.score(Answers::Table(table, &open_table(table)?))?,
            None => gold.score(Answers::Engine(&self.engine.setup(pipeline, cores())?.engine))?,
        };
        if self.json { print_json(&report) } else { print(&printable(&captions_as_text(&report))) }
    }
}

fn captions_as_text(report: &CaptionReport) -> String {
    let lines = report.figures.iter().map(|(name, value)| format!("\n{name:<31}{value:>8.2}"));
    format!("{} images; figures in percent\n{}", report.images, lines.collect::<String>())
}

fn as_text(report: &Report) -> String {
    let figure = |name: &str| report.figures.get(name).map_or_else(String::new, |value| format!("{value:.2}"));
    let interval = |name: &str| {
        report.intervals.get(name).map_or_else(String::new, |[low, high]| format!("{low:.1} to {high:.1}"))
    };
    let mut lines = vec![
        format!("{} images; figures in percent\n", report.images),
        format!("{:<14}{:>9} {:>7}{:>8}   95% interval", "", "precision", "recall", "F1"),
    ];
    for measure in report.figures.keys().filter_map(|name| name.strip_suffix("_f1")) {
        let [precision, recall, f1] = ["p", "r", "f1"].map(|part| figure(&format!("{measure}_{part}")));
        lines.push(format!("{measure:<14}{precision:>9} {recall:>7}{f1:>8}   {}", interval(&format!("{measure}_f1"))));
    }
    lines.push(String::new());
    for name in report.figures.keys().filter(|name| !["_p", "_r", "_f1"].iter().any(|part| name.ends_with(part))) {
        lines.push(format!("{name:<31}{:>8}   {}", figure(name), interval(name)));
    }
    if !report.link_thresholds.is_empty() {
        lines.push(format!("\n{:<14}{:>9} {:>7}", "links from", "precision", "recall"));
        lines.extend(
            report
                .link_thresholds
                .iter()
                .map(|row| format!("{:<14.1}{:>9.2} {:>7.2}", row.min_confidence, row.precision, row.recall)),
        );
    }
    lines.join("\n")
}
