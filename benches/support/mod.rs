//! Runs commands and reads what they cost.

#![allow(dead_code, reason = "each benchmark uses a part of this")]

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;

pub struct Cost {
    pub cpu_seconds: f64,
    pub wall_seconds: f64,
    pub peak_megabytes: f64,
}

/// A path in the folder of corpora and reference tools.
pub fn shared(path: &str) -> PathBuf {
    Path::new(&std::env::var_os("SHARED").unwrap_or("../shared".into())).join(path)
}

/// A path that the Makefile passes on.
pub fn from_make(variable: &str) -> PathBuf {
    std::env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set; run this benchmark with make")).into()
}

#[derive(Debug, Clone, Copy)]
pub enum Build {
    /// The binary of 742d7dc.
    Released,
    Full,
    Light,
}

impl Build {
    pub fn command(self) -> Command {
        Command::new(match self {
            Self::Released => from_make("ENTIFLOW_RELEASED"),
            Self::Full => env!("CARGO_BIN_EXE_entiflow").into(),
            Self::Light => from_make("ENTIFLOW_LIGHT"),
        })
    }

    pub fn annotate(self, inputs: &[&Path], pipeline: &str, output: &Path, workers: usize) -> Cost {
        // The release would refuse to overwrite a folder of a later format.
        let _ = std::fs::remove_dir_all(output);
        let options = ["--pipeline", pipeline, "--device", "cpu", "--workers", &workers.to_string()];
        measure(self.command().arg("annotate").args(inputs).args(options).arg("-o").arg(output).stderr(Stdio::null()))
    }
}

pub fn stdout_of(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[expect(clippy::zombie_processes, reason = "wait4 reaps the child")]
pub fn measure(command: &mut Command) -> Cost {
    let started = Instant::now();
    let mut status = 0;
    let child = command.stdout(Stdio::null()).spawn().unwrap_or_else(|cause| panic!("{command:?}: {cause}"));
    // SAFETY: rusage is plain numbers, and both pointers outlive the call.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        assert!(libc::wait4(child.id() as i32, &mut status, 0, &mut usage) > 0);
        usage
    };
    assert_eq!(status, 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Cost {
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        wall_seconds: started.elapsed().as_secs_f64(),
        peak_megabytes: usage.ru_maxrss as f64 * 1024.0 / 1e6,
    }
}

/// Flickr30k's test split as JSON Lines: with its labels, or `raw`, with none and no mentions.
pub fn flickr_test(folder: &Path, raw: bool) -> PathBuf {
    let corpus = from_make("FLICKR");
    let path = folder.join("flickr-test.jsonl");
    let tool = |name: &str, arguments: [&Path; 2]| {
        std::fs::write(&path, stdout_of(Command::new("python3").arg(shared(name)).args(arguments))).unwrap();
    };
    tool("tools/flickr_gold.py", [&corpus, &corpus.join("test.txt")]);
    if raw {
        tool("tools/score.py", [Path::new("strip"), &path]);
    }
    path
}

/// COCO val2017 as JSON Lines, repeated under new ids to this many images.
pub fn corpus(folder: &Path, images: usize) -> PathBuf {
    let path = folder.join(format!("{images}.jsonl"));
    let mut command = Command::new("python3");
    command.args(
        ["tools/coco_scenes.py", "data/coco-val2017/captions.json", "data/coco-val2017/instances.json"].map(shared),
    );
    assert!(command.arg((images / 5000).to_string()).stdout(File::create(&path).unwrap()).status().unwrap().success());
    path
}

/// The rows of a gzipped corpus in the shared folder.
pub fn gzipped_scenes(path: &str) -> Vec<Value> {
    let mut text = String::new();
    flate2::read::GzDecoder::new(File::open(shared(path)).unwrap()).read_to_string(&mut text).unwrap();
    parse_lines(&text)
}

/// The scenes of coco-more that have five captions.
pub fn five_caption_scenes() -> Vec<Value> {
    let scenes = gzipped_scenes("data/coco-more/scenes.jsonl.gz").into_iter();
    scenes.filter(|scene| scene["captions"].as_array().unwrap().len() >= 5).collect()
}

pub fn parse_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// Writes the scenes so many times over, under new ids.
pub fn repeated(scenes: &[Value], copies: usize, path: &Path) -> PathBuf {
    let mut text = String::new();
    for copy in 0..copies {
        for mut scene in scenes.iter().cloned() {
            scene["image_id"] = format!("{}-{copy}", scene["image_id"].as_str().unwrap()).into();
            text += &format!("{scene}\n");
        }
    }
    std::fs::write(path, text).unwrap();
    path.into()
}

/// The spaCy peer's images per CPU-second, with its start-up taken off.
pub fn peer_rate(scenes: &[Value], folder: &Path) -> f64 {
    let seconds = |copies| {
        let input = repeated(scenes, copies, &folder.join("peer.jsonl"));
        measure(Command::new(from_make("PEER_PYTHON")).arg(shared("tools/spacy_peer.py")).arg(input)).cpu_seconds
    };
    scenes.len() as f64 / (seconds(1) - seconds(0))
}

/// Prints what each stage of a run cost, and how its problems were solved.
pub fn print_stages(output: &Path, images: usize) {
    let report: Value = serde_json::from_slice(&std::fs::read(output.join("_run/report.json")).unwrap()).unwrap();
    for (stage, cost) in report["stages"].as_object().unwrap() {
        let [seconds, flops] = ["seconds", "flops"].map(|key| cost[key].as_f64().unwrap() / images as f64);
        println!("{stage:>12} {:>5.0} µs and {:>4.1} MFLOP an image", seconds * 1e6, flops / 1e6);
    }
    println!("  problems: {}", report["solver"]);
}
