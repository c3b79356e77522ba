//! How far the decisions and the accuracy of the model of version 1 are from what the release of 742d7dc made of it.
//!
//! `make bench-decisions` builds that release if it is missing, and runs this.

mod support;

use std::path::Path;

use serde_json::Value;
use support::{Build, flickr_test, shared, stdout_of};

const FIGURES: [&str; 5] = ["mention_f1", "coref_f1", "subset_f1", "b3_f1", "grounding_f1"];
/// What version 2 of the table adds.
const NEWER: [&str; 4] = ["score", "support", "expected_category", "facts"];
const VERSION_1: [&str; 2] = ["--model", concat!(env!("CARGO_MANIFEST_DIR"), "/models/v1/entiflow.model")];

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let folder = folder.path();
    let val2017 = ["captions", "instances"].map(|name| shared(&format!("data/coco-val2017/{name}.json")));
    compare_rows("val2017", &[&val2017[0], &val2017[1]], "coco", folder);
    compare_rows("Flickr30k test", &[&flickr_test(folder, true)], "flickr30k", folder);
    compare_figures("COCO dev", &shared("data/coco-labelled/dev.jsonl"), "coco");
    compare_figures("Flickr30k test", &flickr_test(folder, false), "flickr30k");
}

fn compare_rows(name: &str, inputs: &[&Path], pipeline: &str, folder: &Path) {
    let table = folder.join("out");
    let exported = folder.join("rows.jsonl");
    let [released, ours] = [Build::Released, Build::Light].map(|build| {
        build.annotate(&[inputs, &VERSION_1.map(Path::new)].concat(), pipeline, &table, 2);
        stdout_of(
            build.command().arg("export").arg(&table).args(["--format", "jsonl", "--overwrite", "-o"]).arg(&exported),
        );
        let text = std::fs::read_to_string(&exported).unwrap();
        text.lines().map(|line| decisions(serde_json::from_str(line).unwrap())).collect::<Vec<_>>()
    });
    assert_eq!(released.len(), ours.len());
    let equal = released.iter().zip(&ours).filter(|(released, ours)| released == ours).count();
    println!("{name}: {equal} of {} rows are equal but for their confidences", ours.len());
}

fn decisions(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(decisions).collect(),
        Value::Object(fields) => {
            let kept =
                fields.into_iter().filter(|(name, _)| !name.ends_with("confidence") && !NEWER.contains(&&**name));
            kept.map(|(name, value)| (name, decisions(value))).collect()
        }
        other => other,
    }
}

fn compare_figures(name: &str, gold: &Path, pipeline: &str) {
    let [released, ours] = [Build::Released, Build::Light].map(|build| {
        let report = stdout_of(build.command().arg("eval").arg(gold).args(VERSION_1).args([
            "--raw",
            "--json",
            "--pipeline",
            pipeline,
        ]));
        serde_json::from_slice::<Value>(&report).unwrap()
    });
    for figure in FIGURES {
        println!("{name}, {figure}: {}, and the release has {}", ours[figure], released[figure]);
    }
}
