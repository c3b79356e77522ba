//! Bad rows are set aside with their place and reason, and the rest go on.

use serde_json::json;

use crate::support::{Sandbox, scenes};

#[test]
fn rows_in_are_rows_out_and_rejects() {
    let sandbox = Sandbox::new();
    let region = json!({ "x": 1, "y": 1, "width": 9, "height": 9 });
    let bad: [(Vec<u8>, &str); 10] = [
        (b"{\"image_id\": 1, \"captions\": [".into(), "not a JSON object"),
        (b"[1, 2]".into(), "not a JSON object"),
        (b"{\"image_id\": 1, \"captions\": [\"caf\xe9\"]}".into(), "not UTF-8"),
        (json!({ "captions": ["A cat."] }).to_string().into(), "image_id is missing"),
        (json!({ "image_id": 1, "captions": 7 }).to_string().into(), "a caption's text is 7, and should be a string"),
        (json!({ "image_id": 1, "captions": [], "regions": [{ "x": "left" }] }).to_string().into(), "x is \"left\""),
        (
            json!({ "image_id": 1, "captions": ["a ".repeat(50_000)] }).to_string().into(),
            "characters in a caption, and the limit is 16000",
        ),
        (
            json!({ "image_id": 1, "captions": [], "regions": vec![region; 513] }).to_string().into(),
            "513 regions, and the limit is 512",
        ),
        (
            json!({ "image_id": 1, "captions": vec!["A cat near a dog on a bed. ".repeat(10); 90] }).to_string().into(),
            "2700 mentions, and the limit is 2048",
        ),
        (
            json!({ "image_id": 1, "captions": ["x".repeat(9 << 20)] }).to_string().into(),
            "the line is longer than the limit",
        ),
    ];
    let mut lines: Vec<Vec<u8>> = scenes(4000).iter().map(|row| row.to_string().into()).collect();
    bad.iter().enumerate().for_each(|(index, (line, _))| lines.insert(400 * index, line.clone()));
    let text = lines.join(&b'\n');
    sandbox.write("in.jsonl", &text);

    assert!(sandbox.succeed("annotate in.jsonl -o out").stderr.contains("rejected 10 rows"));
    let report = &sandbox.read_json("out/_run/report.json")[0];
    let rejects = sandbox.read_json("out/_run/rejects.jsonl");
    assert_eq!([&report["rows_in"], &report["rows_out"], &report["rejects"]], [4010, 4000, 10]);
    assert_eq!((sandbox.rows("out").len(), rejects.len()), (4000, 10));
    for (index, (reject, (line, reason))) in rejects.iter().zip(&bad).enumerate() {
        assert!(reject["reason"].as_str().unwrap().contains(reason), "{} lacks {reason}", reject["reason"]);
        assert_eq!((&reject["source"], &reject["line"]), (&json!("in.jsonl"), &json!(400 * index + 1)));
        assert!(text[reject["byte"].as_u64().unwrap() as usize..].starts_with(line));
    }
}

#[test]
fn too_many_rejects_stop_a_run_that_a_higher_limit_resumes() {
    let sandbox = Sandbox::new();
    let mut rows = scenes(200);
    rows.iter_mut().take(11).for_each(|row| row["image_width"] = json!(-1));
    sandbox.write_rows("in.jsonl", &rows);
    for limit in ["", "", "--max-rejects 10"] {
        sandbox.fail(&format!("annotate in.jsonl -o out {limit}"), 3, "in.jsonl, line 1: image_width is -1");
        assert!(!sandbox.path("out/_SUCCESS").exists() && sandbox.read_json("out/_run/rejects.jsonl").len() == 11);
    }
    sandbox.succeed("annotate in.jsonl -o out --max-rejects 11");
    assert!(sandbox.path("out/_SUCCESS").exists() && sandbox.rows("out").len() == 189);
}

#[test]
fn a_part_with_no_rows_counts_as_done() {
    let sandbox = Sandbox::new();
    // They fill a unit.
    sandbox.write("a.json", json!(vec![json!({ "image_id": 1, "captions": [7] }); 1024]).to_string());
    sandbox.write_rows("b.jsonl", &scenes(1));
    sandbox.fail("annotate a.json -o none --max-rejects 2000", 3, "every row was rejected");
    sandbox.succeed("annotate a.json b.jsonl -o out --max-rejects 2000");
    let footer = parquet::file::metadata::ParquetMetaDataReader::new()
        .parse_and_finish(&std::fs::File::open(&sandbox.parts("out")[0]).unwrap())
        .unwrap();
    let keys: Vec<_> = footer.file_metadata().key_value_metadata().unwrap().iter().map(|entry| &*entry.key).collect();
    assert_eq!(
        (footer.num_row_groups(), keys),
        (0, vec!["entiflow.schema_version", "entiflow.pipeline", "entiflow.settings", "entiflow.model"])
    );
    assert!(sandbox.succeed("annotate a.json b.jsonl -o out --max-rejects 2000").stderr.contains("already done"));
    assert_eq!(sandbox.annotate("out").len(), 1);
}

#[test]
fn a_repeated_id_is_reported_and_kept() {
    let sandbox = Sandbox::new();
    let mut rows = scenes(3000);
    rows[2999]["image_id"] = json!(17);
    sandbox.write_rows("in.jsonl", &rows);
    assert!(
        sandbox.succeed("annotate in.jsonl -o out").stderr.contains("1 row with an earlier row's image_id, such as 17")
    );
    let status = sandbox.json("status out");
    assert_eq!(
        [&status["repeated_rows"], &status["repeated_image_ids"], &status["rows_out"]],
        [&json!(1), &json!(["17"]), &json!(3000)]
    );
}
