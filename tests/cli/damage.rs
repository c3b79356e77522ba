//! A folder that has lost a file, or had one torn or changed, is mended or refused. It is never read short.

use std::fs;

use serde_json::json;

use crate::support::{Sandbox, by_id, scenes};

const READERS: [&str; 6] = [
    "export out --format jsonl -o exported --overwrite",
    "export out/scenes --format conll -o exported --overwrite",
    "stats out",
    "show out 1",
    "annotate out -o next --overwrite",
    "update out",
];

/// Three parts.
fn table() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.json", json!(scenes(1100)).to_string());
    sandbox.succeed("annotate in.json -o out");
    sandbox
}

/// A fourth part, and two epochs.
fn update(sandbox: &Sandbox) {
    for row in [json!({ "image_id": 3, "deleted": true }), json!({ "image_id": "new", "captions": ["A cow."] })] {
        sandbox.write_rows("changes.jsonl", &[row]);
        sandbox.succeed("update out changes.jsonl");
    }
}

#[test]
fn a_lost_or_cut_part_is_named_and_made_anew() {
    let sandbox = table();
    sandbox.succeed("annotate in.json -o whole");
    let part = sandbox.parts("out").remove(1);
    let name = part.file_name().unwrap().to_str().unwrap();
    for is_cut in [false, true] {
        if is_cut { fs::write(&part, "PAR1") } else { fs::remove_file(&part) }.unwrap();
        for reader in READERS {
            assert!(sandbox.fail(reader, 1, name).stderr.contains("`entiflow annotate` makes it anew"));
        }
        assert!(sandbox.succeed("status out").stdout.contains(name));
        sandbox.fail("annotate in.json -o out", 0, "annotated 512 images");
        sandbox.assert_same_table("out", "whole");
    }
}

#[test]
fn a_changed_byte_is_found_by_whoever_reads_the_part() {
    let sandbox = table();
    let part = sandbox.parts("out").remove(0);
    let mut bytes = fs::read(&part).unwrap();
    bytes[9000] ^= 1;
    fs::write(&part, bytes).unwrap();
    sandbox.write_rows("changes.jsonl", &[json!({ "image_id": 500, "deleted": true })]);
    for reader in [READERS[0], READERS[4], "update out changes.jsonl"] {
        sandbox.fail(reader, 1, "it is not the part that was committed");
    }
}

#[test]
fn a_part_that_an_update_added_is_missed_too() {
    let sandbox = table();
    update(&sandbox);
    let part = sandbox.parts("out").pop().unwrap();
    let name = part.file_name().unwrap().to_str().unwrap();
    let bytes = fs::read(&part).unwrap();
    fs::remove_file(&part).unwrap();
    for has_state in [true, false] {
        if !has_state {
            fs::remove_file(sandbox.path("out/_run/state.json")).unwrap();
        }
        for reader in READERS.into_iter().chain(["annotate in.json -o out"]) {
            assert!(sandbox.fail(reader, 1, name).stderr.contains("restore it from a copy"));
        }
        let status = sandbox.json("status out");
        assert!(status["complete"] == false && status["damage"].as_str().unwrap().contains(name), "{status}");
    }
    sandbox.fail("export out/scenes/*.parquet --format jsonl -o rest", 0, "wrote 1,099 images");
    fs::write(&part, &bytes).unwrap();
    sandbox.fail(READERS[0], 0, "wrote 1,100 images");
    sandbox.write("out/scenes/copy.parquet", bytes);
    sandbox.fail(READERS[0], 1, "copy.parquet: it is no part of this table");
}

#[test]
fn a_lost_state_or_receipt_is_made_anew() {
    for is_updated in [false, true] {
        let sandbox = table();
        if is_updated {
            update(&sandbox);
        }
        let figures = sandbox.json("stats out");
        let rows = by_id(&sandbox.rows("out"));
        let receipt = sandbox.path("out/_run/receipts").read_dir().unwrap().next().unwrap().unwrap().path();
        let [state, inventory] = ["state", "parts"].map(|name| sandbox.path(&format!("out/_run/{name}.json")));
        for mend in ["update out", "annotate in.json -o out"] {
            for files in [&[&state][..], &[&state, &inventory]] {
                files.iter().for_each(|file| fs::write(file, "{\"run_id\": \"").unwrap());
                assert!(sandbox.succeed("status out").stdout.contains("state.json"));
                assert_eq!(sandbox.json("stats out"), figures);
                sandbox.succeed(mend);
                let status = sandbox.json("status out");
                assert!(status["complete"] == true && status["epoch"] == 2 * u64::from(is_updated), "{status}");
                assert_eq!(sandbox.json("stats out"), figures);
            }
        }
        fs::write(&receipt, "").unwrap();
        sandbox.succeed("annotate in.json -o out");
        assert!(sandbox.json("status out")["complete"] == true && by_id(&sandbox.rows("out")) == rows);
        for file in [&state, &sandbox.path("out/_run/manifest.json")] {
            fs::write(file, "{").unwrap();
            sandbox.succeed("annotate in.json -o out --overwrite");
            sandbox.fail(READERS[0], 0, "wrote 1,100 images");
        }
    }
}

#[test]
fn a_newer_version_is_refused_by_every_command() {
    let sandbox = table();
    let manifest = sandbox.read_json("out/_run/manifest.json").remove(0);
    for version in ["format_version", "schema_version"] {
        let mut newer = manifest.clone();
        newer[version] = 9.into();
        sandbox.write("out/_run/manifest.json", newer.to_string());
        for command in READERS.into_iter().chain(["status out", "annotate in.json -o out --overwrite"]) {
            sandbox.fail(command, 1, "9 needs a newer entiflow");
        }
    }
}
