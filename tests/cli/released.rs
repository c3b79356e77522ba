//! What a release stored still opens. tests/released/freeze.py made these files with the binary of 742d7dc.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::review::Page;
use crate::support::{Sandbox, list, read_parquet};

fn version_1() -> Sandbox {
    stored("v1")
}

fn stored(release: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/released").join(release);
    for entry in walkdir::WalkDir::new(&root).into_iter().map(Result::unwrap).filter(|entry| entry.path().is_file()) {
        sandbox.write(entry.path().strip_prefix(&root).unwrap().to_str().unwrap(), fs::read(entry.path()).unwrap());
    }
    sandbox
}

/// Later releases may add keys. A confidence may differ in its last digit, as processors do.
#[track_caller]
fn assert_holds(found: &Value, stored: &Value, path: &str) {
    match (found, stored) {
        (Value::Object(_), Value::Object(stored)) => {
            stored.iter().for_each(|(key, stored)| assert_holds(&found[key], stored, &format!("{path}.{key}")));
        }
        (Value::Array(found), Value::Array(stored)) if found.len() == stored.len() => {
            found.iter().zip(stored).for_each(|(found, stored)| assert_holds(found, stored, path));
        }
        (Value::Number(found), Value::Number(stored)) => {
            let slack = if path.ends_with("confidence") || path.ends_with("support") { 0.0011 } else { 0.0 };
            assert!(
                (found.as_f64().unwrap() - stored.as_f64().unwrap()).abs() <= slack,
                "{path}: {found} is not {stored}"
            );
        }
        _ => assert_eq!(found, stored, "{path}"),
    }
}

#[track_caller]
fn assert_rows(sandbox: &Sandbox, found: Vec<Value>, expected: &str) {
    assert_holds(&found.into(), &sandbox.read_json(&format!("expected/{expected}.jsonl")).into(), expected);
}

#[test]
fn a_finished_folder_opens_and_exports_whole() {
    let sandbox = version_1();
    let status = sandbox.json("status finished");
    assert_holds(&status, &json!({ "complete": true, "rows_out": 8, "epoch": 2 }), "status");
    let stats = sandbox.read_json("expected/stats.json").remove(0);
    assert_holds(&sandbox.json("stats finished"), &stats, "stored figures");
    assert_holds(&sandbox.json("stats finished/scenes"), &stats, "counted figures");
    assert!(sandbox.succeed("show finished 1").stdout.contains("small horse"));
    sandbox.fail("annotate first.jsonl second.jsonl -o finished", 0, "already done");

    for format in ["tables", "flickr30k", "mdetr", "odvg", "grit", "coco-entities", "conll", "jsonl"] {
        sandbox.fail(&format!("export finished --format {format} -o {format}"), 0, "wrote 8 images");
    }
    assert_rows(&sandbox, sandbox.read_json("jsonl"), "finished");
    sandbox.fail("export finished --format jsonl -o accepted.jsonl --accepted", 0, "wrote 1 image");
}

#[test]
fn a_finished_folder_takes_updates_and_its_feed_goes_on() {
    let sandbox = version_1();
    sandbox.fail("update finished", 0, "0 annotated again");
    sandbox.fail("update finished first.jsonl", 0, "5 unchanged");

    // A new file name has each scene solved again around its stored corrections.
    let rename = |mut row: Value| {
        row["file_name"] = "moved.jpg".into();
        row
    };
    sandbox.write_rows("changes.jsonl", &sandbox.read_json("first.jsonl").into_iter().map(rename).collect::<Vec<_>>());
    let told = sandbox.fail("update finished changes.jsonl", 0, "5 annotated again");
    assert!(!told.stderr.contains("does not apply"), "{told:?}");
    let mut expected = sandbox.read_json("expected/finished.jsonl");
    expected[..5].iter_mut().for_each(|row| *row = rename(row.take()));
    assert_holds(&sandbox.rows("finished").into(), &expected.into(), "updated");

    let feed = read_parquet(&[1, 2, 3].map(|epoch| sandbox.path(&format!("finished/feed/epoch-{epoch:08}.parquet"))));
    let rows_of = |epoch: u64| feed.iter().filter(|row| row["epoch"] == epoch).count();
    assert_eq!([1, 2, 3].map(rows_of), [4, 10, 10]);
    assert_eq!(sandbox.json("stats finished"), sandbox.json("stats finished/scenes"));
}

#[test]
fn stored_corrections_keep_their_meaning_in_review() {
    let sandbox = version_1();
    let page = Page::open(&sandbox, "finished");
    let stored = sandbox.read_json("expected/finished.jsonl");
    for (id, corrections) in [1, 2, 2, 1, 1].into_iter().enumerate() {
        let shown = page.get(&format!("/api/scene?id={id}"));
        assert_holds(&shown["row"], &stored[id], "reviewed");
        assert_eq!(list(&shown["corrections"]).len(), corrections);
        assert!(list(&shown["corrections"]).iter().all(|correction| correction["fault"].is_null()), "{shown}");
    }
    let undone = page.correct(json!({ "kind": "undo", "undone": 1 }));
    assert_holds(&undone, &sandbox.read_json("expected/resumed.jsonl")[0], "undone");
}

#[test]
fn an_unfinished_folder_resumes_and_keeps_its_part() {
    let sandbox = version_1();
    assert_eq!(sandbox.json("status unfinished")["missing_shards"], json!(["1/2"]));
    let part = sandbox.parts("unfinished").remove(0);
    let stored = fs::read(&part).unwrap();
    sandbox.fail("annotate first.jsonl second.jsonl -o unfinished", 0, "annotated 3 images");
    assert!(fs::read(&part).unwrap() == stored && sandbox.path("unfinished/_SUCCESS").exists());
    assert_rows(&sandbox, sandbox.rows("unfinished"), "resumed");
}

#[test]
fn a_trained_model_gives_the_rows_that_it_gave() {
    let sandbox = version_1();
    assert_rows(&sandbox, sandbox.annotate("first.jsonl --model trained.model"), "trained");
}

#[test]
fn overwriting_an_old_folder_moves_it_to_todays_model() {
    let sandbox = version_1();
    let manifest = || sandbox.read_json("unfinished/_run/manifest.json").remove(0);
    let old = manifest();
    sandbox.succeed("annotate first.jsonl second.jsonl -o unfinished --overwrite");
    assert_ne!(manifest()["model"], old["model"]);
    assert_eq!(manifest()["pipeline"]["limits"]["caption_chars"], 16_000);
}

#[test]
fn an_old_folder_keeps_its_columns_and_an_old_model_gets_facts_in_a_new_one() {
    let sandbox = version_1();
    sandbox.write_rows("changes.jsonl", &[json!({ "image_id": "new", "captions": ["A man rides a horse."] })]);
    sandbox.succeed("update finished changes.jsonl");
    assert!(sandbox.rows("finished").iter().all(|row| row.get("facts").is_none()));
    assert_eq!(sandbox.json("stats finished")["facts"], 0);
    sandbox.fail("audit finished", 0, "A table of version 1 has none");

    let row = sandbox.annotate("first.jsonl --model trained.model").remove(0);
    assert!(list(&row["facts"]).iter().any(|fact| fact["predicate"] == "stand near"), "{row}");
    assert!(row["mentions"][0]["support"].as_f64().unwrap() > 0.5);
}

/// Its model was the built-in one before that had a parser, and its input has a column `facts` of its own.
#[test]
fn a_folder_of_the_second_built_in_model_resumes_and_updates() {
    let sandbox = stored("v1-model2");
    sandbox.fail("annotate first.parquet second.parquet -o unfinished", 0, "annotated 4 images");
    assert_rows(&sandbox, sandbox.rows("unfinished").split_off(1022), "resumed");
    let change = json!({ "image_id": "0", "captions": ["A cat."] });
    sandbox.write_rows("changes.jsonl", &[change]);
    sandbox.succeed("update unfinished changes.jsonl");
    let rows = sandbox.rows("unfinished");
    assert_eq!([&rows[0]["entities"][0]["label"], &rows[1]["facts"]], ["cat", "the input's own"]);
}

/// The light build of 5f2bbd0 made these: a table of version 2, with corrections of format 1.
#[test]
fn a_table_of_version_2_opens_resumes_and_keeps_its_corrections() {
    let sandbox = stored("v2");
    let status = sandbox.json("status finished");
    assert_holds(&status, &json!({ "complete": true, "rows_out": 8, "pending_corrections": [] }), "status");
    sandbox.fail("update finished", 0, "0 annotated again");
    assert_rows(&sandbox, sandbox.rows("finished"), "finished");
    sandbox.fail("annotate fillers.json second.jsonl -o unfinished", 0, "annotated 3 images");
    assert_rows(&sandbox, sandbox.rows("unfinished").split_off(512), "resumed");

    let page = Page::open(&sandbox, "finished");
    let stored = sandbox.read_json("expected/finished.jsonl");
    for (id, row) in stored.iter().enumerate().take(5) {
        assert_holds(&page.get(&format!("/api/scene?id={id}"))["row"], row, "reviewed");
    }
    // A new correction leaves the old one's link, which is to the café, as it is.
    let mention =
        json!({ "caption": stored[0]["captions"][0]["text"], "occurrence": 0, "char_start": 0, "char_end": 8 });
    page.correct(json!({ "kind": "visual", "mention": mention, "visual": false }));
    let row = page.correct(json!({ "kind": "visual", "mention": mention, "visual": true }));
    let cafe = |row: &Value| list(&row["entities"]).last().unwrap()["links"].clone();
    assert_holds(&cafe(&row), &cafe(&stored[0]), "café");
    assert!(list(&cafe(&row)).iter().any(|link| link["region_id"] == "0-1"));
}
