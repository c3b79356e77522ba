//! FACTUAL's captions per CPU-second on one worker, beside SceneGraphParser; and what facts and support add to a run.
//!
//! `make bench-facts` runs this. Our start-up and all our stages are counted, and the peer's start-up is not.

mod support;

use std::path::Path;
use std::process::Command;

use support::{Build, five_caption_scenes, from_make, measure, parse_lines, repeated, shared, stdout_of};

/// How often each corpus is repeated under new ids. entiflow keeps nothing from one row to the next.
const FACTUAL_COPIES: usize = 100;
const COCO_COPIES: usize = 4;
/// A shared machine's speed drifts, so the jobs take turns, and each one's best run counts.
const RUNS: usize = 3;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    beside_the_peer(folder.path());
    added_cost(folder.path());
}

fn beside_the_peer(folder: &Path) {
    let mut scenes_of = Command::new("python3");
    scenes_of.arg(shared("tools/graph_score.py")).arg("scenes").arg(shared("data/factual/test.csv"));
    let scenes = parse_lines(&String::from_utf8(stdout_of(&mut scenes_of)).unwrap());
    let [none, once, many] =
        [0, 1, FACTUAL_COPIES].map(|copies| repeated(&scenes, copies, &folder.join(format!("{copies}.jsonl"))));
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/scene_graph_peer.py");
    let peer = |input: &Path| measure(Command::new(from_make("PEER_PYTHON")).arg(&script).arg(input)).cpu_seconds;
    let mut least = [f64::MAX; 3];
    for _ in 0..RUNS {
        let ours = Build::Light.annotate(&[&many], "coco", &folder.join("out"), 1).cpu_seconds;
        for (least, seconds) in least.iter_mut().zip([ours, peer(&once), peer(&none)]) {
            *least = least.min(seconds);
        }
    }
    let ours = (scenes.len() * FACTUAL_COPIES) as f64 / least[0];
    let theirs = scenes.len() as f64 / (least[1] - least[2]);
    println!(
        "FACTUAL test, captions per CPU-second: {ours:.0}, {:.0} times SceneGraphParser's {theirs:.0}",
        ours / theirs
    );
}

fn added_cost(folder: &Path) {
    let scenes = five_caption_scenes();
    let input = repeated(&scenes, COCO_COPIES, &folder.join("coco.jsonl"));
    let pipeline = |name: &str, text: &str| {
        let path = folder.join(name);
        std::fs::write(&path, text).unwrap();
        path.display().to_string()
    };
    let jobs = [
        ("the release", Build::Released, "coco".to_owned()),
        ("the default", Build::Light, "coco".to_owned()),
        ("facts = false", Build::Light, pipeline("no-facts.toml", "facts = false")),
        ("and support = false", Build::Light, pipeline("neither.toml", "facts = false\nsupport = false")),
    ];
    let mut least = [f64::MAX; 4];
    for _ in 0..RUNS {
        for (least, (_, build, pipeline)) in least.iter_mut().zip(&jobs) {
            *least = least.min(build.annotate(&[&input], pipeline, &folder.join("out"), 1).cpu_seconds);
        }
    }
    println!("coco-more, images per CPU-second:");
    for (seconds, (name, ..)) in least.iter().zip(&jobs) {
        let rate = (scenes.len() * COCO_COPIES) as f64 / seconds;
        println!("  {name}: {rate:.0}, {:.2} times the release", least[0] / seconds);
    }
}
