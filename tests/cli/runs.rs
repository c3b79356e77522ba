//! Each image exactly once, whatever happens to a run.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Sandbox, list, scenes};

/// An input of many parts, and an unbroken run's output in `whole`.
pub fn with_unbroken_run() -> Sandbox {
    with_unbroken_run_of(scenes(8000))
}

/// The same with far more mentions, so that a run lasts seconds and a test can catch it under way.
pub fn with_long_unbroken_run() -> Sandbox {
    let mut rows = scenes(8000);
    for row in &mut rows {
        let texts = list(&row["captions"]).iter().map(|caption| caption["text"].clone());
        row["captions"] = texts.cycle().take(24).collect();
    }
    with_unbroken_run_of(rows)
}

fn with_unbroken_run_of(mut rows: Vec<Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    rows.iter_mut().for_each(|row| row["entities"] = "padding that makes the parts smaller ".repeat(40).into());
    sandbox.write_rows("in.jsonl", &rows);
    sandbox.succeed("annotate in.jsonl -o whole --workers 1");
    assert!(sandbox.parts("whole").len() > 12);
    sandbox
}

#[test]
fn a_run_that_is_killed_at_random_moments_resumes() {
    let sandbox = with_long_unbroken_run();
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..6 {
        let before = sandbox.parts("out").len();
        let running = sandbox.start(&format!("annotate in.jsonl -o out --workers {}", 1 + round % 3));
        if round % 2 == 1 {
            sandbox.await_parts("out", (before + 1).min(sandbox.parts("whole").len()));
        }
        std::thread::sleep(Duration::from_millis(random.u64(..if round % 2 == 1 { 40 } else { 300 })));
        drop(running);
        assert!(!sandbox.path("out/_SUCCESS").exists() || sandbox.parts("out").len() == sandbox.parts("whole").len());
    }
    sandbox.succeed("annotate in.jsonl -o out --workers 2");
    sandbox.assert_same_table("out", "whole");
    assert_eq!(sandbox.json("status out")["rows_in"], 8000);
}

#[test]
fn ctrl_c_stops_a_run_that_then_resumes() {
    let sandbox = with_long_unbroken_run();
    let running = sandbox.start("annotate in.jsonl -o out --workers 1");
    sandbox.await_parts("out", 4);
    running.signal("INT");
    running.wait().expect(1, "the same command resumes the run");
    assert!(sandbox.succeed("status out").stdout.starts_with("unfinished"));
    let first = &sandbox.parts("out")[0];
    let written = |part: &std::path::Path| part.metadata().unwrap().modified().unwrap();
    let before = written(first);
    sandbox.succeed("annotate in.jsonl -o out");
    sandbox.assert_same_table("out", "whole");
    assert_eq!(written(first), before);
}

#[test]
fn identical_runs_can_race_on_one_folder() {
    let sandbox = with_unbroken_run();
    for running in [1, 2, 1].map(|workers| sandbox.start(&format!("annotate in.jsonl -o out --workers {workers}"))) {
        running.wait().expect(0, "");
    }
    sandbox.assert_same_table("out", "whole");
}

#[test]
fn shards_share_a_folder_and_the_last_one_seals_it() {
    let sandbox = with_unbroken_run();
    sandbox.succeed("annotate in.jsonl -o out --limit 700");
    assert_eq!(sandbox.rows("out").len(), 700);
    sandbox.fail("annotate in.jsonl -o out --shard 0/4", 1, "a different --limit; pass --overwrite");
    for running in [0, 2].map(|shard| sandbox.start(&format!("annotate in.jsonl -o out --shard {shard}/4 --overwrite")))
    {
        running.wait().expect(0, "");
    }
    let status = sandbox.json("status out");
    assert_eq!((&status["complete"], &status["missing_shards"]), (&json!(false), &json!(["1/4", "3/4"])));
    sandbox.succeed("annotate in.jsonl -o out --shard 1/4 --overwrite");
    assert!(!sandbox.path("out/_SUCCESS").exists());
    sandbox.succeed("annotate in.jsonl -o out --shard 3/4 --overwrite");
    sandbox.assert_same_table("out", "whole");

    std::fs::remove_file(&sandbox.parts("out")[3]).unwrap();
    assert_eq!(sandbox.json("status out")["complete"], false);
    sandbox.succeed("annotate in.jsonl -o out");
    sandbox.assert_same_table("out", "whole");
}

#[test]
fn a_run_that_is_overwritten_while_it_works_leaves_no_part() {
    let sandbox = with_long_unbroken_run();
    let old = sandbox.start("annotate in.jsonl -o out --pipeline flickr30k --workers 1");
    sandbox.await_parts("out", 1);
    old.signal("STOP");
    sandbox.succeed("annotate in.jsonl -o out --overwrite");
    old.signal("CONT");
    old.wait().expect(1, "another run has overwritten this one");
    sandbox.assert_same_table("out", "whole");
}

#[test]
fn many_small_files_make_few_parts_and_keep_their_lines() {
    let sandbox = Sandbox::new();
    let mut rows = scenes(1200);
    rows[701]["image_width"] = "n/a".into();
    rows.chunks(2).enumerate().for_each(|(file, rows)| sandbox.write_rows(&format!("in/{file:04}.jsonl"), rows));
    sandbox.fail("annotate in -o out", 0, "in/0350.jsonl, line 2: image_width");
    assert_eq!(sandbox.parts("out").len(), 3);
    sandbox.write_rows("one.jsonl", &rows);
    assert!(sandbox.rows("out") == sandbox.annotate("one.jsonl"));
}

#[test]
fn scenes_that_need_a_search_give_the_same_part_on_any_number_of_workers() {
    let sandbox = Sandbox::new();
    let mut rows = scenes(60);
    for (number, row) in rows.iter_mut().enumerate().filter(|(number, _)| number % 3 != 0) {
        let people = ["Two men", "A man", "Some people", "A boy", "Three boys", "The players", "A player", "They"];
        let caption =
            |at: usize| format!("{} stand by {}.", people[at % 8], people[(at * at + number) % 8].to_lowercase());
        row["captions"] = (0..24).map(caption).collect();
        row["regions"] = (0..12)
            .map(|at| json!({ "x": 50 * at, "y": 9, "width": 60, "height": 200, "category": "person" }))
            .collect();
    }
    sandbox.write_rows("in.jsonl", &rows);
    sandbox.write("small.toml", "batch_size = 2\n[inference]\nbudget = 2000000");
    sandbox.succeed("annotate in.jsonl -o whole --workers 1 --pipeline small.toml");
    let solver = sandbox.json("status whole")["solver"].take();
    assert!(solver["by_ilp"].as_u64() > Some(10) || solver["unproved"].as_u64() > Some(10), "{solver}");
    sandbox.succeed("annotate in.jsonl -o out --workers 3 --pipeline small.toml");
    sandbox.assert_same_table("out", "whole");
}

#[test]
fn a_changed_run_is_refused_until_it_is_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("in.jsonl", &scenes(5));
    sandbox.succeed("annotate in.jsonl -o out");
    sandbox.write_rows("copy.jsonl", &scenes(5));
    assert!(sandbox.succeed("annotate copy.jsonl -o out").stderr.contains("already done"));
    sandbox.fail("annotate in.jsonl -o out --pipeline flickr30k", 1, "a different pipeline; pass --overwrite");
    sandbox.write_rows("in.jsonl", &scenes(6)[1..]);
    sandbox.fail("annotate in.jsonl -o out", 1, "a different input; pass --overwrite");
    assert_eq!(sandbox.rows("out")[0]["image_id"], "0");
    sandbox.succeed("annotate in.jsonl -o out --overwrite");
    assert_eq!((sandbox.rows("out").len(), &sandbox.rows("out")[0]["image_id"]), (5, &json!("1")));
}

#[test]
fn other_data_is_never_overwritten() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("in.jsonl", &scenes(2));
    sandbox.succeed("annotate in.jsonl -o ours");
    let files = ["notes/todo.txt", "spark/scenes/part-00000-0123abcd.parquet", "ours/scenes/mine.parquet"];
    for file in files {
        sandbox.write(file, "precious");
        sandbox.fail(
            &format!("annotate in.jsonl -o {} --overwrite", file.split('/').next().unwrap()),
            1,
            "it holds other data",
        );
        assert_eq!(std::fs::read(sandbox.path(file)).unwrap(), b"precious");
    }
    std::fs::remove_file(sandbox.path(files[2])).unwrap();
    sandbox.fail("annotate in.jsonl -o in.jsonl --overwrite", 1, "it holds the input");
    sandbox.fail("annotate ours -o ours --overwrite", 1, "it holds the input");
    sandbox.fail("annotate in.jsonl -o notes/todo.txt --overwrite", 1, "it is a file");
    sandbox.fail("status notes", 1, "not an entiflow output");
}
