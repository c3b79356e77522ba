//! The command line. It parses and prints; the work is done elsewhere.

mod annotate;
mod audit;
mod dry_run;
mod eval;
mod export;
mod input_options;
mod progress;
mod review;
mod show;
mod stats;
mod status;
mod train;
mod update;

use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anstyle::{AnsiColor, Style};
use clap::{Args, CommandFactory, Parser, Subcommand};

use crate::engine::Pipeline;
use crate::error::{Error, InFile, Result};
use crate::formats::{Input, Options, PictureFolder, Reading};
use crate::model::{Device, Model};
use crate::setup::{Pictures, Setup};
use crate::table::open_input;
use input_options::InputOptions;
pub(crate) use show::as_text as scene_as_text;

const EXAMPLES: &str = "\
Examples:
  entiflow annotate captions_val2017.json instances_val2017.json -o out
  entiflow show out 397133
  entiflow audit out
  entiflow review out --images val2017
  entiflow export out --format tables -o tables

Exit codes: 0 done, 1 failure, 2 bad usage, 3 too many rejected rows.";

/// Turns image captions and boxes into entity annotations.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Annotate(annotate::Annotate),
    Update(update::Update),
    Status(status::Status),
    Stats(stats::Stats),
    Audit(audit::Audit),
    Show(show::Show),
    Review(review::Review),
    Export(export::Export),
    Train(train::Train),
    Eval(eval::Eval),
    /// Print a shell's completion script
    #[command(after_help = "Examples:\n  source <(entiflow completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// The choices that every command with a model shares.
#[derive(Args)]
struct EngineOptions {
    /// A built-in pipeline (coco, flickr30k and others) or a TOML file [default: coco]
    #[arg(long, value_name = "NAME|FILE")]
    pipeline: Option<String>,
    /// A model file, in place of the pipeline's or the built-in one
    #[arg(long, value_name = "FILE")]
    model: Option<PathBuf>,
    /// Where the networks run
    #[arg(long, default_value = "auto", value_name = "auto|cpu|cuda:N")]
    device: Device,
    /// The folder of the pictures that rows name by file_name
    #[arg(long, value_name = "DIR")]
    images: Option<String>,
    /// Keep what the vision model sees here (0.6 MB a picture), so that another run need not look again
    #[arg(long, value_name = "DIR", requires = "images")]
    cache: Option<PathBuf>,
    #[command(flatten)]
    input: InputOptions,
}

fn probability<T: std::str::FromStr + Into<f64> + Copy>(text: &str) -> Result<T, &'static str> {
    text.parse().ok().filter(|&number: &T| (0.0..=1.0).contains(&number.into())).ok_or("it is a number from 0 to 1")
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

impl EngineOptions {
    fn pipeline(&self) -> Result<Arc<Pipeline>> {
        let mut pipeline = Pipeline::open(self.pipeline.as_deref().unwrap_or("coco"))?;
        self.input.apply(&mut pipeline)?;
        Ok(Arc::new(pipeline))
    }

    fn model(&self, pipeline: &Pipeline) -> Result<Arc<Model>> {
        Model::open(self.model.as_deref().or(pipeline.model.as_deref()))
    }

    fn pictures(&self) -> Result<Option<Pictures>> {
        let folder = self.images.as_deref().map(PictureFolder::open).transpose()?;
        if folder.is_some() {
            warn_of_unused_gpu(self.device);
        }
        Ok(folder.map(|folder| Pictures { folder, cache: self.cache.clone() }))
    }

    fn setup(&self, pipeline: &Arc<Pipeline>, threads: usize) -> Result<Setup> {
        Setup::new(pipeline.clone(), self.model(pipeline)?, self.device, self.pictures()?, threads)
    }
}

/// For the jobs that `auto` would give to a GPU.
fn warn_of_unused_gpu(device: Device) {
    if device == Device::Auto {
        #[cfg(feature = "torch")]
        if let Some(cause) = crate::torch::why_no_gpu() {
            warn(&format!("running on the CPU, since {cause}"));
        }
    }
}

/// Runs the `entiflow` command on the process's arguments.
pub fn main() -> ExitCode {
    run(std::env::args_os().collect()).into()
}

/// A panic is caught and worded where it ends a command, or where it means a damaged file or a lost peer.
pub fn silence_panics() {
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        std::panic::set_hook(Box::new(|_| {}));
    }
}

/// Returns the exit code. The first argument is the command's own name.
pub fn run(arguments: Vec<OsString>) -> u8 {
    let command = Arguments::parse_from(arguments).command;
    silence_panics();
    let outcome = std::panic::catch_unwind(|| match command {
        Command::Annotate(command) => command.run(),
        Command::Update(command) => command.run(),
        Command::Stats(command) => command.run(),
        Command::Audit(command) => command.run(),
        Command::Review(command) => command.run(),
        Command::Export(command) => command.run(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "entiflow", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
        Command::Status(command) => command.run(),
        Command::Show(command) => command.run(),
        Command::Train(command) => command.run(),
        Command::Eval(command) => command.run(),
    });
    let Err(error) = outcome.unwrap_or_else(|panic| Err(Error::bug(&*panic))) else { return 0 };
    say_labelled("error", AnsiColor::Red, &error.to_string());
    match error {
        Error::Usage(_) => 2,
        Error::TooManyRejects(_) => 3,
        _ => 1,
    }
}

/// Labelled scenes, read as the pipeline says and checked.
fn open_gold(names: &[String], pipeline: &Pipeline) -> Result<Input> {
    let mut input = open_input(names, Options { labels: true, ..Options::of(pipeline) }, Reading::default())?;
    check_and_tell(&mut input).map(|()| input)
}

/// An output folder or a labelled scene table.
fn open_table(name: &str) -> Result<Input> {
    let input = open_input(&[name.into()], Options { labels: true, ..Options::default() }, Reading::default())?;
    input.findings.warnings.iter().for_each(|warning| warn(warning));
    Ok(input)
}

/// What is known of an input is told even if its check fails, since that may be why.
fn check_and_tell(input: &mut Input) -> Result<()> {
    let checked = input.check();
    input.findings.notes.iter().for_each(|text| note(text));
    input.findings.warnings.iter().for_each(|warning| warn(warning));
    checked
}

/// Writes a result to standard output. A reader that has left, such as `head`, is no failure.
fn print(text: &str) -> Result<()> {
    match writeln!(anstream::stdout(), "{}", text.trim_end()) {
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => Ok(()),
        written => written.in_file("standard output"),
    }
}

fn print_json(value: &impl serde::Serialize) -> Result<()> {
    print(&serde_json::to_string_pretty(value).in_file("standard output")?)
}

/// Writes a message to standard error, which may be closed or full without harm to the work.
fn say(text: &str) {
    let _ = writeln!(anstream::stderr(), "{}", printable(text));
}

fn note(text: &str) {
    say_labelled("note", AnsiColor::Cyan, text);
}

fn warn(text: &str) {
    say_labelled("warning", AnsiColor::Yellow, text);
}

fn say_labelled(label: &str, colour: AnsiColor, text: &str) {
    let style: Style = colour.on_default().bold();
    let _ = writeln!(anstream::stderr(), "{style}{label}:{style:#} {}", printable(text));
}

/// Users' text without the characters that would steer a terminal.
fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() && letter != '\n', " ")
}
