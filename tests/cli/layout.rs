//! Keeps the source in the layers of docs/architecture.md.

use std::path::Path;

/// A module may import only those before it, so there is no cycle.
const LAYERS: [&str; 20] = [
    "scene",
    "error",
    "grid",
    "wording",
    "text",
    "features",
    "inference",
    "model",
    "engine",
    "storage",
    "formats",
    "torch",
    "setup",
    "table",
    "dataflow",
    "eval",
    "review",
    "annotator",
    "cli",
    "binding",
];
const CORE: &[&str] = LAYERS.split_at(9).0;

/// What the core may not name: files, threads, the network, the environment and state that outlives a call.
const EFFECTS: [&str; 9] =
    ["fs::", "thread::", "net::", "env::", "process::", "thread_local!", "crossbeam::", "println!", "Instant::"];

/// Each crate, and the modules that alone use it.
const OWNERS: [(&str, &[&str]); 6] = [
    ("tch::", &["torch"]),
    ("timely::", &["dataflow"]),
    ("differential_dataflow::", &["dataflow"]),
    ("good_lp::", &["inference"]),
    ("parquet::", &["formats"]),
    ("object_store::", &["storage"]),
];

/// The rules that a file breaks. `path` is below `src/`.
fn faults(path: &Path, source: &str) -> Vec<String> {
    let module = path.iter().next().and_then(|first| Path::new(first).file_stem()?.to_str()).unwrap();
    let Some(layer) = LAYERS.iter().position(|name| *name == module) else {
        return vec![format!("{module} has no place among the layers")];
    };
    let code: String = source.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let is_in_name = |letter: char| letter.is_alphanumeric() || letter == '_';
    let names = |word: &str| code.match_indices(word).any(|(at, _)| !code[..at].ends_with(is_in_name));

    // `super` may lead to the crate's root too.
    let depth = path.iter().count() - usize::from(path.ends_with("mod.rs"));
    let roots = ["crate::".to_owned(), "super::".repeat(depth)];
    let after_root = roots.iter().flat_map(|root| code.split(root.as_str()).skip(1));
    let imports = after_root.map(|rest| rest.split(|letter| !is_in_name(letter)).next().unwrap_or_default());
    let is_allowed = |name: &str| LAYERS[..=layer].contains(&name) || name == "digest" && module != "scene";

    let upward = imports.filter(|name| !is_allowed(name)).map(|name| format!("imports crate::{name}"));
    let effects = EFFECTS.into_iter().filter(|effect| CORE.contains(&module) && names(effect));
    let foreign = OWNERS.into_iter().filter(|(name, owners)| !owners.contains(&module) && names(name));
    upward.chain(effects.chain(foreign.map(|(name, _)| name)).map(|name| format!("uses {name}"))).collect()
}

#[test]
fn the_source_keeps_its_layers() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap) {
        let path = entry.path().strip_prefix(&root).unwrap();
        let is_exempt = ["lib.rs", "main.rs", "tests.rs"].iter().any(|name| path.ends_with(name));
        if path.extension().is_some_and(|extension| extension == "rs") && !is_exempt {
            let source = std::fs::read_to_string(entry.path()).unwrap();
            let shipped = source.split("\nmod tests {").next().unwrap();
            found.extend(faults(path, shipped).into_iter().map(|fault| format!("{}: {fault}", path.display())));
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn each_kind_of_breach_is_found() {
    let breaches = [
        ("features/pair.rs", "use crate::inference::Scores;", "imports crate::inference"),
        ("scene/mod.rs", "use super::error::Error;", "imports crate::error"),
        ("text/mod.rs", "fn of(engine: &crate::Engine) {}", "imports crate::Engine"),
        ("engine/mod.rs", "fn open() { std::fs::read(path) }", "uses fs::"),
        ("model/file.rs", "use tch::Tensor;", "uses tch::"),
        ("helpers.rs", "", "helpers has no place among the layers"),
    ];
    for (path, source, fault) in breaches {
        assert_eq!(faults(Path::new(path), source), [fault]);
    }
}
