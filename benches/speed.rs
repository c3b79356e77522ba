//! Images per CPU-second on one worker, beside the release of 742d7dc and the spaCy peer; each stage's share; and scaling.
//!
//! `make bench-speed` builds what is missing of those and runs this. Our start-up is counted, and the peer's is not.

mod support;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use support::{Build, flickr_test, from_make, measure, shared};

/// How often each corpus is repeated under new ids. entiflow keeps nothing from one row to the next.
const COCO_COPIES: usize = 6;
const FLICKR_COPIES: usize = 5;
/// A shared machine's speed drifts, so the builds take turns, and each one's best run counts.
const RUNS: usize = 3;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let output = folder.join("out");

    let scenes = unseen_coco_scenes();
    let images = scenes.len() * COCO_COPIES;
    let coco = repeated(&scenes, COCO_COPIES, &folder.join("coco.jsonl"));
    let rate = compare("coco", &coco, images, &output);

    let peer = |copies| {
        let input = repeated(&scenes, copies, &folder.join("peer.jsonl"));
        measure(Command::new(from_make("PEER_PYTHON")).arg(shared("tools/spacy_peer.py")).arg(input)).cpu_seconds
    };
    let peer_rate = scenes.len() as f64 / (peer(1) - peer(0));
    println!("  the spaCy peer: {peer_rate:.0}; the light build is {:.1} times that", rate / peer_rate);
    let [one, two] = [1, 2].map(|workers| Build::Light.annotate(&[&coco], "coco", &output, workers).wall_seconds);
    println!("  two workers: {:.0} images a second, {:.2} times one", images as f64 / two, one / two);

    let scenes = flickr_test(folder, true);
    let scenes: Vec<Value> = parse_lines(&std::fs::read_to_string(scenes).unwrap());
    let flickr = repeated(&scenes, FLICKR_COPIES, &folder.join("flickr.jsonl"));
    compare("flickr30k", &flickr, scenes.len() * FLICKR_COPIES, &output);
}

/// Prints each build's rate and the light one's stages, and returns its rate.
fn compare(pipeline: &str, input: &Path, images: usize, output: &Path) -> f64 {
    let builds = [Build::Released, Build::Full, Build::Light];
    let mut rates = [0.0f64; 3];
    for _ in 0..RUNS {
        for (rate, build) in rates.iter_mut().zip(builds) {
            *rate = rate.max(images as f64 / build.annotate(&[input], pipeline, output, 1).cpu_seconds);
        }
    }
    println!("{pipeline}, {images} images; images per CPU-second:");
    for (rate, build) in rates.iter().zip(builds) {
        println!("  {build:?}: {rate:.0}, {:.2} times the release", rate / rates[0]);
    }

    let report: Value = serde_json::from_slice(&std::fs::read(output.join("_run/report.json")).unwrap()).unwrap();
    for (stage, cost) in report["stages"].as_object().unwrap() {
        let [seconds, flops] = ["seconds", "flops"].map(|key| cost[key].as_f64().unwrap() / images as f64);
        println!("{stage:>12} {:>5.0} µs and {:>4.1} MFLOP an image", seconds * 1e6, flops / 1e6);
    }
    println!("  problems: {}", report["solver"]);
    rates[2]
}

/// The scenes of coco-more that have five captions. No training has seen them.
fn unseen_coco_scenes() -> Vec<Value> {
    let file = std::fs::File::open(shared("data/coco-more/scenes.jsonl.gz")).unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
    parse_lines(&text).into_iter().filter(|scene| scene["captions"].as_array().unwrap().len() >= 5).collect()
}

fn parse_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn repeated(scenes: &[Value], copies: usize, path: &Path) -> PathBuf {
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
