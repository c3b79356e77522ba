//! Paragraphs per CPU-second on one worker beside the spaCy peer, and how the time grows with a caption's length.
//!
//! `make bench-long-captions` runs this. Our start-up is counted, and the peer's is not.

mod support;

use serde_json::{Value, json};
use support::{Build, gzipped_scenes, peer_rate, print_stages, repeated};

/// How often the corpus is repeated under new ids. entiflow keeps nothing from one row to the next.
const COPIES: usize = 2;
/// The peer is slow, so it reads only every so-manyth scene.
const PEER_STEP: usize = 5;
const LENGTHS: [usize; 4] = [1250, 2500, 5000, 10_000];

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let output = folder.join("out");
    let seconds = |scenes: &[Value], copies| {
        let input = repeated(scenes, copies, &folder.join("long.jsonl"));
        Build::Full.annotate(&[&input], "coco", &output, 1).cpu_seconds
    };

    let scenes = gzipped_scenes("data/long-captions/unlabelled.jsonl.gz");
    let images = scenes.len() * COPIES;
    let rate = images as f64 / seconds(&scenes, COPIES);
    let peer = peer_rate(&scenes.iter().step_by(PEER_STEP).cloned().collect::<Vec<_>>(), folder);
    println!("{images} images: {rate:.0} a CPU-second, and the peer {peer:.0}, so {:.1} times that", rate / peer);
    print_stages(&output, images);

    println!("the same text, joined into captions of at least so many characters:");
    for length in LENGTHS {
        let joined = joined(&scenes, length);
        let characters: usize = joined.iter().map(|scene| text(scene).len()).sum();
        println!("{length:>12} {:>5.2} µs a character", seconds(&joined, 1) * 1e6 / characters as f64);
    }
}

fn text(scene: &Value) -> &str {
    scene["captions"][0]["text"].as_str().unwrap()
}

/// Each has the boxes of the last scene that went into it.
fn joined(scenes: &[Value], length: usize) -> Vec<Value> {
    let mut caption = String::new();
    let mut longer = Vec::new();
    for scene in scenes {
        caption.extend([text(scene), "\n\n"]);
        if caption.len() >= length {
            let mut scene = scene.clone();
            scene["captions"] = json!([{ "text": std::mem::take(&mut caption) }]);
            longer.push(scene);
        }
    }
    longer
}
