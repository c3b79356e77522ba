use serde_json::{Value, json};

use crate::support::{Sandbox, gold_scene, list, scenes};

#[test]
fn figures_match_a_count_by_hand() {
    let sandbox = Sandbox::new();
    // Gold has the chains {0, 5} {1, 4} {2} {3}. The answer moves mention 5 to the chain of 2, and gives that chain box 1.
    let mut found = gold_scene(0);
    (found["mentions"][5]["entity_index"], found["relations"]) = (json!(2), json!([]));
    found["entities"][2]["links"] = json!([{ "region_index": 1, "link_confidence": 0.7 }]);
    (found["entities"][0]["cardinality"], found["entities"][1]["cardinality"], found["entities"][2]["cardinality"]) =
        (json!(2), json!(3), json!(1));
    sandbox.write_rows("gold.jsonl", &[gold_scene(0)]);
    sandbox.write_rows("found.jsonl", &[gold_scene(1), found]);
    let report = sandbox.json("eval gold.jsonl found.jsonl");
    let expected = [
        ("mention_f1", 100.0),
        ("coref_f1", 50.0),
        ("subset_r", 0.0),
        ("null_r", 100.0),
        ("relation_accuracy", 80.0),
        ("b3_f1", 83.33),
        ("muc_f1", 50.0),
        ("ceaf_e_f1", 83.33),
        ("blanc_f1", 71.15),
        ("correct_chains", 50.0),
        ("grounding_p", 83.33),
        ("grounding_r", 71.43),
        ("grounding_accuracy", 83.33),
        ("correct_mentions_grounding", 66.67),
        ("count_accuracy", 66.67),
        ("count_accuracy_other", 0.0),
        ("count_per_image_animals", 0.0),
        ("count_per_image_scene", 100.0),
        ("link_calibration_error", 20.0),
    ];
    expected.iter().for_each(|(name, value)| assert_eq!(report[name], *value, "{name}"));
    assert_eq!(
        list(&report["link_thresholds"]).last(),
        Some(&json!({ "min_confidence": 0.7, "precision": 50.0, "recall": 14.29 }))
    );
    sandbox.fail("eval found.jsonl gold.jsonl", 1, "1 gold images have no row, such as 1");
    sandbox.write_rows("bare.jsonl", &scenes(1));
    sandbox.fail("eval gold.jsonl bare.jsonl", 1, "bare.jsonl, line 1: it has no labels");
}

#[test]
fn a_pipeline_scores_as_its_table_does() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("gold.jsonl", &(0..40).map(gold_scene).collect::<Vec<_>>());
    sandbox.write_rows("in.jsonl", &scenes(40));
    sandbox.succeed("annotate in.jsonl -o out");
    let of_table = sandbox.json("eval gold.jsonl out");
    let mut in_memory = sandbox.json("eval gold.jsonl --pipeline coco --raw");
    in_memory.as_object_mut().unwrap().remove("inference");
    assert_eq!(of_table, in_memory);
    let [value, low, high] = [
        &of_table["grounding_f1"],
        &of_table["intervals"]["grounding_f1"][0],
        &of_table["intervals"]["grounding_f1"][1],
    ]
    .map(Value::as_f64);
    assert!(Some(80.0) < low && low <= value && value <= high, "{of_table}");
}

#[test]
fn every_built_in_pipeline_runs_and_inconsistent_ones_only_under_eval() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("gold.jsonl", &(0..5).map(gold_scene).collect::<Vec<_>>());
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/pipelines")).unwrap() {
        let name = entry.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned();
        if name == "cca" {
            // It needs pictures, and is tested with them.
            continue;
        }
        let report = sandbox.json(&format!("eval gold.jsonl --pipeline {name}"));
        assert!(
            report["coref_f1"].as_f64() > Some(70.0) && report["grounding_f1"].as_f64() > Some(60.0),
            "{name}: {report}"
        );
        let annotated = sandbox.start(&format!("annotate gold.jsonl -o {name} --pipeline {name}")).wait();
        if [
            "pairwise",
            "relation",
            "grounding",
            "pronoun-rules",
            "classifier",
            "heuristic",
            "logistic",
            "thesis-network",
        ]
        .contains(&&*name)
            || name.starts_with("grounding-with")
        {
            annotated.expect(2, "runs only under `entiflow eval --pipeline`");
        } else {
            annotated.expect(0, "");
            assert_eq!(
                sandbox.json(&format!("eval gold.jsonl {name}"))["grounding_f1"],
                report["grounding_f1"],
                "{name}"
            );
        }
    }
}
