//! Images per CPU-second on one worker, beside the release of 742d7dc and the spaCy peer; each stage's share; and scaling.
//!
//! `make bench-speed` builds what is missing of those and runs this. Our start-up is counted, and the peer's is not.

mod support;

use std::path::Path;

use serde_json::Value;
use support::{Build, five_caption_scenes, flickr_test, parse_lines, peer_rate, print_stages, repeated};

/// How often each corpus is repeated under new ids. entiflow keeps nothing from one row to the next.
const COCO_COPIES: usize = 6;
const FLICKR_COPIES: usize = 5;
/// A shared machine's speed drifts, so the builds take turns, and each one's best run counts.
const RUNS: usize = 3;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let output = folder.join("out");

    let scenes = five_caption_scenes();
    let images = scenes.len() * COCO_COPIES;
    let coco = repeated(&scenes, COCO_COPIES, &folder.join("coco.jsonl"));
    let rate = compare("coco", &coco, images, &output);

    let peer_rate = peer_rate(&scenes, folder);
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

    print_stages(output, images);
    rates[2]
}
