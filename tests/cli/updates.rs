use std::collections::BTreeMap;
use std::io::Write;
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Sandbox, await_until, by_id, lines, list, read_parquet, scenes};

type Corpus = BTreeMap<String, Value>;

/// A table of three parts.
fn table(images: usize) -> (Sandbox, Corpus) {
    let sandbox = Sandbox::new();
    let rows = scenes(images);
    sandbox.write("in.json", json!(rows).to_string());
    sandbox.succeed("annotate in.json -o out");
    (sandbox, rows.into_iter().map(|row| (row["image_id"].as_str().unwrap().to_owned(), row)).collect())
}

/// Inserts, edits and deletes at random, and returns the rows that say so.
fn change(corpus: &mut Corpus, count: usize, random: &mut Rng) -> Vec<Value> {
    let donors = scenes(40);
    let change = |_| {
        let id = random.usize(..corpus.len() + 200).to_string();
        let donor = random.choice(&donors).unwrap();
        let mut row = corpus.remove(&id).unwrap_or_else(|| donor.clone());
        row["image_id"] = id.clone().into();
        match random.u8(..7) {
            0 | 1 => return json!({ "image_id": id, "deleted": true }),
            2 => row["captions"].as_array_mut().unwrap().push(donor["captions"][1].clone()),
            3 => row["regions"] = donor["regions"].clone(),
            4 => row["captions"].as_array_mut().unwrap().reverse(),
            5 => row["note"] = random.u8(..).into(),
            _ => {}
        }
        corpus.insert(id, row.clone());
        row
    };
    (0..count).map(change).collect()
}

#[track_caller]
fn assert_as_fresh(sandbox: &Sandbox, corpus: &Corpus) {
    sandbox.write_rows("all.jsonl", &corpus.values().cloned().collect::<Vec<_>>());
    sandbox.succeed("annotate all.jsonl -o fresh --overwrite");
    let [updated, fresh] = ["out", "fresh"].map(|output| {
        let mut rows = sandbox.rows(output);
        rows.sort_by_cached_key(|row| row["image_id"].to_string());
        rows
    });
    assert!(updated == fresh, "the table is not a fresh run's");
    assert_eq!(sandbox.json("stats out"), sandbox.json("stats fresh/scenes"));
    assert_eq!(sandbox.json("status out")["rows_out"], corpus.len());
}

fn feed(sandbox: &Sandbox) -> Vec<Value> {
    let mut files: Vec<_> =
        std::fs::read_dir(sandbox.path("out/feed")).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    read_parquet(&files)
}

#[test]
fn any_sequence_of_changes_gives_a_fresh_runs_table_and_a_feed_that_replays() {
    for (seed, workers) in [(1, 1), (2, 3)] {
        let (sandbox, mut corpus) = table(1100);
        let mut random = Rng::with_seed(seed);
        let mut replayed = by_id(&sandbox.rows("out"));
        let first_parts = sandbox.parts("out");
        for round in 0..4 {
            sandbox.write_rows("changes.jsonl", &change(&mut corpus, [1, 300, 20, 60][round], &mut random));
            if round == 3 {
                sandbox.write_rows("changes.jsonl", &corpus.values().cloned().collect::<Vec<_>>());
            }
            sandbox.succeed(&format!(
                "update out changes.jsonl --workers {workers} {}",
                if round == 3 { "--snapshot" } else { "" }
            ));
            assert_as_fresh(&sandbox, &corpus);
        }
        assert!(sandbox.parts("out").starts_with(&first_parts));
        for mut row in feed(&sandbox) {
            let [_, diff] = ["epoch", "diff"].map(|column| row.as_object_mut().unwrap().shift_remove(column).unwrap());
            let (id, row) = by_id(&[row]).pop_first().unwrap();
            match diff.as_i64() {
                Some(-1) => assert_eq!(replayed.remove(&id), Some(row)),
                _ => assert_eq!(replayed.insert(id, row), None),
            }
        }
        assert!(replayed == by_id(&sandbox.rows("out")));
    }
}

#[test]
fn only_what_changed_is_annotated_and_only_its_part_is_written() {
    let (sandbox, mut corpus) = table(1100);
    let contents = || sandbox.parts("out").iter().map(|part| std::fs::read(part).unwrap()).collect::<Vec<_>>();
    let before = contents();
    sandbox.fail(
        "update out in.json --snapshot",
        0,
        "0 added, 0 annotated again, 0 deleted, 1,100 unchanged; the table is at epoch 0",
    );
    corpus.get_mut("600").unwrap()["regions"][0]["x"] = 333.into();
    sandbox.write_rows("changes.jsonl", &[corpus["600"].clone(), corpus["7"].clone()]);
    sandbox.fail("update out changes.jsonl", 0, "1 annotated again, 0 deleted, 1 unchanged");
    assert_eq!(before.iter().zip(contents()).map(|(old, new)| *old == new).collect::<Vec<_>>(), [true, false, true]);
    sandbox.fail("annotate in.json -o out", 0, "already done");
    assert_as_fresh(&sandbox, &corpus);

    sandbox.write_rows(
        "changes.jsonl",
        &[json!({ "image_id": "new", "captions": ["A dog."] }), json!({ "image_id": 5, "deleted": true })],
    );
    sandbox.succeed("update out changes.jsonl");
    sandbox.succeed("annotate in.json -o out --overwrite");
    assert!(contents() == before && feed(&sandbox).is_empty());
    assert_eq!(sandbox.json("stats out"), sandbox.json("stats out/scenes"));
}

#[test]
fn a_kill_at_any_moment_loses_nothing() {
    let (sandbox, mut corpus) = table(1100);
    let mut random = Rng::with_seed(3);
    for round in 0..8 {
        let before = corpus.clone();
        sandbox.write_rows("changes.jsonl", &change(&mut corpus, 150, &mut random));
        let state = std::fs::read(sandbox.path("out/_run/state.json")).unwrap();
        let running = sandbox.start("update out changes.jsonl");
        // At any time, once files are being staged, and once they are being renamed.
        let committed = || std::fs::read(sandbox.path("out/_run/state.json")).unwrap() != state;
        match round % 3 {
            0 => std::thread::sleep(Duration::from_millis(random.u64(..500))),
            1 => await_until(|| {
                sandbox.path("out/_run/staged").read_dir().is_ok_and(|files| files.count() > 0) || committed()
            }),
            _ => await_until(committed),
        }
        drop(running);
        let present = by_id(&sandbox.rows("out"));
        assert!(before.keys().filter(|&id| corpus.contains_key(id)).all(|id| present.contains_key(id)));
        assert_eq!(sandbox.json("stats out"), sandbox.json("stats out/scenes"));
        sandbox.succeed("update out changes.jsonl");
    }
    assert_as_fresh(&sandbox, &corpus);
    assert_eq!(feed(&sandbox).last().unwrap()["epoch"], 8);
}

#[test]
fn a_watched_folders_files_are_each_taken_once_and_no_other_update_runs_meanwhile() {
    let (sandbox, mut corpus) = table(30);
    let mut random = Rng::with_seed(4);
    let epoch = || sandbox.json("status out")["epoch"].clone();
    sandbox.write_rows("inbox/1.jsonl", &change(&mut corpus, 20, &mut random));
    sandbox.write("inbox/2.jsonl", r#"{"image_id": "late", "capt"#);
    let watching = sandbox.start("update out --watch inbox");
    await_until(|| epoch() == 1);
    sandbox.fail("update out in.json", 1, "another update is running");
    sandbox.fail("annotate in.json -o out --overwrite", 1, "another update is running");
    corpus.insert("late".into(), json!({ "image_id": "late", "captions": ["A cat."] }));
    sandbox.write_rows("inbox/2.jsonl", &[corpus["late"].clone()]);
    await_until(|| epoch() == 2);
    watching.signal("INT");
    watching.wait().expect(0, "2.jsonl is passed over until it changes");

    corpus.remove("late");
    sandbox.write_rows("gone.jsonl", &[json!({ "image_id": "late", "deleted": true })]);
    sandbox.succeed("update out gone.jsonl");
    sandbox.write_rows("inbox/3.jsonl", &change(&mut corpus, 20, &mut random));
    let _watching = sandbox.start("update out --watch inbox");
    await_until(|| epoch() == 4);
    assert_as_fresh(&sandbox, &corpus);
}

#[test]
#[cfg(target_os = "linux")]
fn an_overwrite_that_waits_for_an_update_clears_what_that_wrote() {
    let (sandbox, _) = table(30);
    sandbox.write_rows("changes.jsonl", &[json!({ "image_id": 1, "deleted": true })]);
    sandbox.succeed("update out changes.jsonl");
    let lock = std::fs::File::open(sandbox.path("out/_run/lock")).unwrap();
    lock.lock().unwrap();
    let overwriting = sandbox.start("annotate in.json -o out --overwrite");
    await_until(|| overwriting.has_open("_run/lock"));
    sandbox.write("out/feed/epoch-00000002.parquet", "the update's last file");
    lock.unlock().unwrap();
    overwriting.wait().expect(0, "holds 30 images");
    assert!(feed(&sandbox).is_empty());
}

#[test]
fn bad_rows_cost_no_image() {
    let (sandbox, corpus) = table(30);
    let mut rows: Vec<Value> = corpus.values().cloned().collect();
    rows[0]["captions"] = json!([7]);
    rows[1]["captions"] = json!(["a dog and ".repeat(1200), "a cat and ".repeat(1200)]);
    sandbox.write_rows("release.jsonl", &rows);
    sandbox.fail("update out release.jsonl --snapshot --max-rejects 0", 3, "nothing was changed");
    sandbox.fail("update out release.jsonl --snapshot", 0, "0 deleted, 28 unchanged");
    assert_eq!(sandbox.read_json("out/_run/update-rejects.jsonl").len(), 2);
    rows[2]["image_id"] = json!(null);
    sandbox.write_rows("release.jsonl", &rows);
    sandbox.fail("update out release.jsonl --snapshot", 0, "kept 1 images that the snapshot seems to lack");
    sandbox.write("odd.jsonl", r#"{"image_id": 3, "deleted": false}"#);
    sandbox.fail("update out odd.jsonl", 3, "is not deleted and has no captions");
    sandbox.write("odd.jsonl", r#"{"number": 3, "captions": ["A cow."]}"#);
    sandbox.fail("update out odd.jsonl", 3, "image_id is missing");
    sandbox.write("odd.jsonl", r#"{"image_id": "other", "captions": ["A cow."]}"#);
    sandbox.fail("update out odd.jsonl --snapshot", 1, "would delete them all");
    sandbox.write("odd.jsonl", "{\"image_id\": 99, \"caption\": \"A cow.\"}\n{\"image_id\": 99, \"deleted\": true}");
    sandbox.succeed("update out odd.jsonl");
    assert_as_fresh(&sandbox, &corpus);
    sandbox.fail("update nowhere odd.jsonl", 1, "not an entiflow output");
    assert!(list(&sandbox.json("status out")["missing_shards"]).is_empty());
}

#[test]
fn a_snapshot_that_may_not_be_whole_deletes_nothing() {
    let (sandbox, corpus) = table(30);
    let rows: Vec<Value> = corpus.values().cloned().collect();
    sandbox.write_rows("release/a.jsonl", &rows[..20]);
    sandbox.write("release/b.jsonl", "");
    sandbox.fail(
        "update out release --snapshot",
        0,
        "kept 10 images that the snapshot seems to lack, since release/b.jsonl is empty",
    );
    sandbox.write_rows("many.jsonl", &scenes(3000));
    sandbox.succeed("annotate many.jsonl -o half --shard 1/2");
    sandbox.fail("update out release/a.jsonl half --snapshot", 0, "since half is an unfinished run");
    assert!(corpus.keys().all(|id| by_id(&sandbox.rows("out")).contains_key(id)));
    sandbox.fail("update out release/a.jsonl --snapshot", 0, "warning: the snapshot lacks");
    assert_eq!(sandbox.rows("out").len(), 20);
}

#[test]
fn a_growing_file_holds_up_no_other_and_is_taken_whole() {
    let (sandbox, mut corpus) = table(30);
    let rows: Vec<Value> = scenes(12_000).split_off(30);
    sandbox.write_rows("inbox/2.jsonl", &[json!({ "image_id": 0, "deleted": true })]);
    corpus.remove("0");
    let mut growing = std::fs::File::create(sandbox.path("inbox/1.jsonl")).unwrap();
    let mut append = |rows: &[Value]| growing.write_all(lines(rows).as_bytes()).unwrap();
    let watching = sandbox.start("update out --watch inbox");
    let has_epoch = |epoch: u64| sandbox.path(&format!("out/feed/epoch-{epoch:08}.parquet")).exists();
    while !has_epoch(1) {
        append(&rows[..1]);
        std::thread::sleep(Duration::from_millis(10));
    }
    append(&rows[1..11_000]);
    // It takes several epochs, and grows again after the first.
    await_until(|| by_id(&sandbox.rows("out")).contains_key("1000"));
    append(&rows[11_000..]);
    await_until(|| sandbox.json("stats out")["images"] == 11_999);
    watching.signal("INT");
    watching.wait().expect(0, "");
    corpus.extend(rows.into_iter().map(|row| (row["image_id"].as_str().unwrap().to_owned(), row)));
    assert_as_fresh(&sandbox, &corpus);
}

#[test]
fn an_export_has_the_table_as_it_was_when_it_began() {
    let (sandbox, _) = table(12_000);
    sandbox.succeed("export out --format jsonl -o before.jsonl");
    let is_staging = || sandbox.path("to").read_dir().is_ok_and(|mut entries| entries.next().is_some());
    let exporting = sandbox.start("export out --format jsonl -o to/during.jsonl");
    await_until(is_staging);
    exporting.signal("STOP");
    for change in [json!({ "deleted": true }), json!({ "captions": ["A cow."] }), json!({ "captions": ["A hen."] })] {
        let of_image = |id: usize| {
            let mut row = change.clone();
            row["image_id"] = id.into();
            row
        };
        sandbox.write_rows("changes.jsonl", &[3, 6000, 11_999].map(of_image));
        sandbox.succeed("update out changes.jsonl");
    }
    exporting.signal("CONT");
    exporting.wait().expect(0, "wrote 12,000 images");
    assert!(sandbox.read_json("to/during.jsonl") == sandbox.read_json("before.jsonl"));
    sandbox.succeed("update out");
    assert_eq!(sandbox.path("out/_run/retired").read_dir().unwrap().count(), 0);

    std::fs::remove_file(sandbox.path("to/during.jsonl")).unwrap();
    let exporting = sandbox.start("export out --format jsonl -o to/during.jsonl");
    await_until(is_staging);
    exporting.signal("INT");
    exporting.wait().expect(1, "nothing was written");
    assert!(!is_staging());
}

#[test]
fn columns_that_pass_through_follow_their_rows() {
    let sandbox = Sandbox::new();
    let rows = scenes(4);
    sandbox.write_rows("v1/split=train/rows.jsonl", &rows);
    sandbox.write_rows("v2/split=train/rows.jsonl", &rows[..2]);
    sandbox.write_rows("v2/split=val/rows.jsonl", &rows[3..]);
    sandbox.write_rows("v3/year=2026/rows.jsonl", &rows);
    sandbox.succeed("annotate v1 -o out");
    sandbox.fail("update out v2 --snapshot", 0, "1 annotated again, 1 deleted, 2 unchanged");
    assert_eq!(by_id(&sandbox.rows("out")), by_id(&sandbox.annotate("v2")));
    sandbox.fail("update out v3", 1, "a column `year`, which the table lacks");
    sandbox.write("keyed.jsonl", r#"{"image_id": 0, "captions": ["A cow."], "split": "val"}"#);
    sandbox.fail("update out keyed.jsonl", 3, "`split` is a column of the table");
}
