use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use clap::Args;
use clap::builder::NonEmptyStringValueParser;

use super::export::export_with_progress;
use super::progress::Progress;
use super::{EngineOptions, check_and_tell, cores, dry_run, open_table, say, warn};
use crate::dataflow::{self, Hosts, Job, MOST_WORKERS, Outcome};
use crate::engine::Pipeline;
use crate::error::{Error, InFile, Result};
use crate::formats::export::{Filters, Format, Target};
use crate::formats::{Cutting, Input, Options, PictureFolder, Reading, TableVersion};
use crate::setup::Setup;
use crate::storage::{Location, STANDARD_STREAM};
use crate::table::folder::REJECTS;
use crate::table::{Reject, Report, Shard, format_of_run, keep_former_defaults, manifest_near, open_input};
use crate::wording::{counted, grouped};

const EXAMPLES: &str = "\
Examples:
  entiflow annotate captions_val2017.json instances_val2017.json -o out
  entiflow annotate my_captions.csv detections.json --min-score 0.5 --dry-run
  entiflow annotate captions_val2017.json --images val2017 -o out
  entiflow annotate 'scenes/*.parquet' -o s3://bucket/out --shard 3/16
  entiflow annotate scenes.jsonl.zst -o /shared/out --hosts hosts.txt --process 0
  entiflow annotate flickr30k/test.txt -o out --pipeline flickr30k

Running the same command again resumes it.";

/// Annotate captions and boxes, and write a scene table in Parquet
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Annotate {
    /// Captions and boxes, together or apart: COCO's files, Parquet, JSON or CSV, as files, folders, globs or -
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<String>,
    /// The output folder, on a disk or at s3://, or - for JSON Lines on standard output
    #[arg(short, long, value_name = "OUT", required_unless_present = "dry_run", value_parser = NonEmptyStringValueParser::new())]
    output: Option<String>,
    /// Print what was understood of the input, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    engine: EngineOptions,
    /// Worker threads in this process [default: one a core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=i64::from(MOST_WORKERS)))]
    workers: Option<u16>,
    /// Run as a cluster: a file with a host:port a line
    #[arg(long, value_name = "FILE", requires = "process")]
    hosts: Option<PathBuf>,
    /// This process's line of the hosts file, from 0
    #[arg(long, value_name = "I", requires = "hosts")]
    process: Option<usize>,
    /// Do only share I of N, from 0, for job arrays that write to one folder
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Read only the input's first N rows
    #[arg(long, value_name = "N")]
    limit: Option<NonZeroU64>,
    /// Stop once more than N rows are rejected [default: 1% of the rows, or 10 if that is more]
    #[arg(long, value_name = "N")]
    max_rejects: Option<u64>,
    /// Start again, in place of the run that OUT holds
    #[arg(long)]
    overwrite: bool,
}

impl Annotate {
    pub fn run(self) -> Result<()> {
        let pipeline = self.engine.pipeline()?;
        pipeline.require_consistent()?;
        match self.output.as_deref().filter(|_| !self.dry_run) {
            None => self.open(&pipeline, None).and_then(|input| dry_run::print_contents(&input, &pipeline)),
            Some(STANDARD_STREAM) => self.to_standard_output(pipeline),
            Some(name) => {
                let output = Location::parse(name)?;
                let report = self.annotate(pipeline, &output)?;
                warn_of_rejects(&report, &output);
                say(&contents(&report, &output));
                Ok(())
            }
        }
    }

    /// `resumed` is the format of the run that is to go on.
    fn open(&self, pipeline: &Pipeline, resumed: Option<(Cutting, TableVersion)>) -> Result<Input> {
        let (cutting, version) = resumed.unwrap_or((Cutting::Packed, TableVersion::NEWEST));
        let pictures = self.engine.images.as_deref().map(PictureFolder::open).transpose()?;
        let options = Options { version, ..Options::of(pipeline) };
        let mut input = open_input(&self.inputs, options, Reading { cutting, pictures, ..Reading::default() })?;
        if let [only] = &self.inputs[..]
            && input.has_column("solved")
        {
            input.earlier_categories = manifest_near(&Location::parse(only)?)?.and_then(|run| run.category_list());
        }
        if self.dry_run {
            dry_run::print_files(&input)?;
        }
        check_and_tell(&mut input)?;
        self.limit.map_or(Ok(()), |rows| input.limit(rows.get()))?;
        Ok(input)
    }

    /// By way of a temporary folder, so its rejected rows are all told.
    fn to_standard_output(&self, pipeline: Arc<Pipeline>) -> Result<()> {
        if self.hosts.is_some() || self.shard.is_some() {
            return Err(Error::Usage("a cluster and shards need an output folder, and - is standard output".into()));
        }
        let folder = tempfile::tempdir().in_file(std::env::temp_dir().display())?;
        let output = Location::Disk(folder.path().into());
        let outcome = self.annotate(pipeline, &output);
        let rejects = output.join(REJECTS).read()?.unwrap_or_default();
        for reject in serde_json::Deserializer::from_slice(&rejects).into_iter::<Reject>().flatten() {
            warn(&format!("rejected {reject}"));
        }
        if let Err(Error::TooManyRejects(told)) = &outcome {
            // Its second line names the folder.
            return Err(Error::TooManyRejects(told.lines().next().unwrap_or_default().into()));
        }
        for fault in outcome?.first_picture_fault.iter() {
            warn(&format!("annotated some scenes without pixels. The first is {}: {}", fault.image_id, fault.reason));
        }
        let target = Target { format: Format::Jsonl, path: None, split: "", overwrite: false };
        export_with_progress(&open_table(&output.to_string())?, &Filters::default(), &target).map(drop)
    }

    fn annotate(&self, mut pipeline: Arc<Pipeline>, output: &Location) -> Result<Report> {
        let started = Instant::now();
        let hosts =
            self.hosts.as_deref().zip(self.process).map(|(path, process)| Hosts::read(path, process)).transpose()?;
        let workers = self.workers.map_or_else(cores, usize::from);
        let input = self.open(&pipeline, if self.overwrite { None } else { format_of_run(output) })?;
        let has_min_score = pipeline.min_score.is_some();
        if self.engine.images.is_some() && pipeline.pictures.detect.is_none() {
            // In a corpus that has boxes, an image without any has nothing to box.
            let scenes = input.read(0)?.rows.into_iter().filter_map(|row| row.parsed.ok()?.into_scene().ok());
            let boxless = scenes.flat_map(|scene| scene.regions).all(|region| region.detected);
            Arc::make_mut(&mut pipeline).pictures.detect = Some(boxless);
        }
        let mut model = self.engine.model(&pipeline)?;
        if !self.overwrite {
            keep_former_defaults(output, Arc::make_mut(&mut pipeline), &mut model)?;
        }
        let setup = Setup::new(pipeline, model, self.engine.device, self.engine.pictures()?, workers)?;
        let device = setup.device;
        let job = Job {
            input,
            output: output.clone(),
            setup,
            workers,
            shard: self.shard.unwrap_or(Shard::WHOLE),
            hosts,
            max_rejects: self.max_rejects,
            overwrite: self.overwrite,
            #[cfg(test)]
            panic_at_unit: None,
        };
        let mut progress = Progress::resumable();
        let outcome = dataflow::run(job, &mut |done, expected| progress.show(done, expected));
        drop(progress);

        let Outcome { rows, already_done, report, warnings } = outcome?;
        warnings.iter().for_each(|warning| warn(warning));
        let seconds = started.elapsed().as_secs_f64();
        warn_of_faults(&report, has_min_score);
        say(&match already_done {
            true => "already done".to_owned(),
            false => format!(
                "annotated {} on {device} in {seconds:.1} s, {} a second",
                counted(rows, "image", "images"),
                grouped((rows as f64 / seconds) as u64)
            ),
        });
        Ok(report)
    }
}

pub(super) fn contents(report: &Report, output: &Location) -> String {
    let counts = &report.counts;
    let images = counted(counts.rows_out, "image", "images");
    let labels = [
        counted(counts.mentions, "mention", "mentions"),
        counted(counts.entities, "entity", "entities"),
        counted(counts.links, "link", "links"),
        counted(counts.relations, "relation", "relations"),
    ];
    let parts = if report.is_complete() {
        String::new()
    } else {
        format!(", in {} of {} parts so far", report.parts_done, report.parts)
    };
    format!("{} holds {images}{parts}: {}", output.join("scenes"), labels.join(", "))
}

/// Of the rows and pictures that the folder has lists of.
pub(super) fn warn_of_rejects(report: &Report, output: &Location) {
    let counts = &report.counts;
    if let Some(first) = &report.first_reject {
        let list = if report.is_complete() {
            format!(", as {} lists", output.join("_run/rejects.jsonl"))
        } else {
            String::new()
        };
        warn(&format!("rejected {}{list}. The first is {first}", counted(counts.rejects, "row", "rows")));
    }
    if let Some(first) = &report.first_picture_fault {
        warn(&format!(
            "annotated {} without pixels, as {} lists. The first is {}: {}",
            counted(counts.picture_faults, "scene", "scenes"),
            output.join("_run/picture-faults.jsonl"),
            first.image_id,
            first.reason
        ));
    }
}

pub(super) fn warn_of_faults(report: &Report, has_min_score: bool) {
    super::update::warn_of_unapplied(&report.partly_applied_corrections);
    super::update::warn_of_unapplied(&report.unapplied_corrections);
    if let Some(id) = report.repeated_image_ids.first() {
        warn(&format!(
            "kept {} with an earlier row's image_id, such as {id}",
            counted(report.repeated_rows, "row", "rows")
        ));
    }
    report.counts.warnings(has_min_score).iter().for_each(|warning| warn(warning));
    if has_min_score {
        say(&format!("left out {} under --min-score", counted(report.counts.regions_under_min_score, "box", "boxes")));
    }
}
