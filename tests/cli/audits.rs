//! Whether anything backs a caption: `support`, `expected_category`, `audit` and `--min-support`.

use serde_json::{Value, json};

use crate::facts::{scene, table_of};
use crate::support::{Sandbox, list, read_parquet};

/// One caption invents a cat and one a laptop. Two captions name a bench that has no box.
fn corpus() -> Sandbox {
    let park = ["A dog chases a frisbee.", "A puppy and a cat play with a frisbee.", "A dog runs after a frisbee."];
    let street = ["A man sits on a bench.", "A person on a bench."];
    table_of(&[
        scene("park", &park, &["dog", "frisbee"]),
        scene("street", &street, &["person"]),
        scene("desk", &["=A laptop beside a cup."], &["cup"]),
    ])
}

fn support(row: &Value, phrase: &str) -> Option<f64> {
    list(&row["mentions"]).iter().find(|mention| mention["phrase"] == phrase).unwrap()["support"].as_f64()
}

fn expected(row: &Value) -> Value {
    list(&row["entities"]).iter().map(|entity| entity["expected_category"].clone()).collect()
}

#[test]
fn boxes_and_other_captions_support_a_mention() {
    let rows = corpus().rows("out");
    assert!(support(&rows[0], "A puppy").unwrap() > 0.9 && support(&rows[0], "a cat").unwrap() < 0.1);
    assert!(support(&rows[1], "a bench").unwrap() > 0.8);
    assert!(support(&rows[2], "A laptop").unwrap() < 0.3);
    assert_eq!(expected(&rows[0]), json!(["dog", "frisbee", "cat"]));
}

#[test]
fn without_evidence_nothing_is_accused() {
    let sandbox = Sandbox::new();
    let caption = ["A dog lies on a rug. It sleeps in the background."];
    sandbox
        .write_rows("in.jsonl", &[scene("bare", &caption, &[]), scene("other list", &caption, &["lampshade", "rug"])]);
    for row in sandbox.annotate("in.jsonl") {
        assert!(support(&row, "A dog").unwrap() > 0.5, "{row}");
        assert_eq!((support(&row, "It"), support(&row, "the background")), (None, None));
    }
}

#[test]
fn a_caption_that_says_a_thing_is_absent_is_not_accused_of_it() {
    let accused: [(&str, &[&str]); 18] = [
        ("A cat is not visible.", &[]),
        ("The cat isn't visible in the image, but it is near.", &[]),
        ("A cat cannot be seen.", &[]),
        ("People are not present here.", &[]),
        ("Cars, buses and people are absent.", &[]),
        ("The cat is not in this picture.", &[]),
        ("The dog looks at a cat that is not shown.", &[]),
        ("The sofa is old, and a cat is missing.", &[]),
        ("A cat sleeps and people are not visible.", &["cat"]),
        ("There is a cat, and people are not visible.", &["cat"]),
        ("The food for the cat is not visible.", &["cat"]),
        ("The bench is absent of any people.", &["bench"]),
        ("The cat has not shown up.", &["cat"]),
        ("The cat is not sleeping.", &["cat"]),
        ("The cat is not fully visible.", &["cat"]),
        ("The cat is not shown eating.", &["cat"]),
        ("The cat is missing an ear.", &["cat"]),
        ("The cat is not in the basket.", &["cat"]),
    ];
    let row = |(text, _): (&str, _)| scene(text, &[&format!("A dog lies on a sofa. {text}")], &["dog", "couch"]);
    let sandbox = table_of(&accused.map(row));
    sandbox.succeed("audit out -o captions.parquet");
    let found = read_parquet(&[sandbox.path("captions.parquet")]);
    assert_eq!(found.len(), accused.len());
    for (row, (text, categories)) in found.iter().zip(accused) {
        assert_eq!(row["hallucinated"], json!(categories), "{text}");
        assert!(!categories.is_empty() || row["support"].as_f64().unwrap() > 0.5, "{text}");
    }

    sandbox
        .write_rows("hidden.jsonl", &[scene("0", &["A dog sleeps. The dog is not visible, only its tail."], &["dog"])]);
    assert!(support(&sandbox.annotate("hidden.jsonl")[0], "The dog").unwrap() > 0.5);
}

#[test]
fn a_captions_own_repeats_are_no_evidence() {
    let sandbox = Sandbox::new();
    sandbox.write_rows(
        "in.jsonl",
        &[scene("0", &["A cat sits on a couch. The cat is black. The cat sleeps."], &["couch"])],
    );
    let row = sandbox.annotate("in.jsonl").remove(0);
    assert!(support(&row, "A cat").unwrap() < 0.3 && support(&row, "The cat").unwrap() < 0.3, "{row}");
}

#[test]
fn expected_categories_are_of_the_inputs_list_or_the_pipelines_or_cocos() {
    let sandbox = Sandbox::new();
    let caption = "A puppy, a hot dog and a lamp are near a couch.";
    sandbox.write_rows("in.jsonl", &[scene("1", &[caption], &[])]);
    assert_eq!(expected(&sandbox.annotate("in.jsonl")[0]), json!(["dog", "hot dog", null, "couch"]));
    sandbox.write("own.toml", r#"categories = ["Dog", "lamp", "sofa"]"#);
    assert_eq!(expected(&sandbox.annotate("in.jsonl --pipeline own.toml")[0]), json!(["Dog", null, "lamp", "sofa"]));

    let coco = json!({
        "images": [{ "id": 1, "width": 640, "height": 480 }],
        "annotations": [{ "id": 1, "image_id": 1, "caption": caption }, { "id": 2, "image_id": 1, "bbox": [9, 9, 90, 90], "category_id": 2 }],
        "categories": [{ "id": 1, "name": "lamp" }, { "id": 2, "name": "dog" }],
    });
    sandbox.write("coco.json", coco.to_string());
    sandbox.succeed("annotate coco.json -o out");
    sandbox.write_rows("changes.jsonl", &[scene("2", &[caption], &["dog"])]);
    sandbox.succeed("update out changes.jsonl");
    for row in sandbox.rows("out") {
        assert_eq!(expected(&row), json!(["dog", null, "lamp", null]));
    }
    assert_eq!(sandbox.json("audit out/scenes")["commonest_hallucinated_categories"], json!({ "lamp": 2 }));
    assert_eq!(expected(&sandbox.annotate("out/scenes")[0]), json!(["dog", null, "lamp", null]));

    sandbox.write("voc.toml", r#"categories = ["motorbike", "tvmonitor", "diningtable", "cat", "man"]"#);
    sandbox.write_rows("in.jsonl", &[scene("1", &["A motorcycle, a television, a table, a lion and a woman."], &[])]);
    let row = sandbox.annotate("in.jsonl --pipeline voc.toml").remove(0);
    assert_eq!(expected(&row), json!(["motorbike", "tvmonitor", "diningtable", null, null]));
}

#[test]
fn an_audit_gives_chairs_rates_and_names_the_culprits() {
    let sandbox = corpus();
    let audit = sandbox.json("audit out");
    // 2 of 6 captions, and 2 of 13 mentions.
    assert_eq!((&audit["chair_s"], &audit["chair_i"]), (&json!(33.33), &json!(15.38)));
    assert_eq!(audit["commonest_unsupported_words"], json!({ "cat": 1, "laptop": 1 }));
    assert_eq!(audit["least_supported_captions"][0]["least_supported"], "a cat");
    assert_eq!(audit["missing_boxes"], json!([{ "image_id": "street", "category": "bench", "captions": 2 }]));
    assert_eq!(list(&sandbox.json("audit out --top 1")["least_supported_captions"]).len(), 1);
    let text = sandbox.succeed("audit out").stdout;
    assert!(text.contains("CHAIRs       33.3%") && text.contains("street  bench, in 2 captions"), "{text}");
}

#[test]
fn an_audit_finds_a_thing_that_was_only_placed_and_tells_what_it_went_by() {
    let sandbox = Sandbox::new();
    let captions = ["A dog is to the left of a cat.", "A dog, and no cats.", "🐘"];
    let rows: Vec<_> = (0..60).map(|id| scene(&id.to_string(), &[captions[id % 3]], &["dog"])).collect();
    sandbox.write_rows("in.jsonl", &rows);
    sandbox.fail("audit in.jsonl", 1, "it is not annotated");
    sandbox.succeed("annotate in.jsonl -o out");
    assert_eq!(sandbox.json("audit out")["commonest_hallucinated_categories"], json!({ "cat": 20 }));
    sandbox.fail("audit out", 0, "only 1 of COCO's 80").expect(0, "20 captions in which nothing could be judged");
    sandbox.write("dogs.txt", "dog\n");
    sandbox.fail("audit out --categories dogs.txt", 0, "annotate with --categories");
    assert_eq!(sandbox.json("audit out --categories dogs.txt")["chair_s"], 0.0);
}

#[test]
fn an_audit_writes_a_row_for_each_caption() {
    let sandbox = corpus();
    for name in ["rows.parquet", "rows.jsonl", "rows.csv"] {
        sandbox.fail(&format!("audit out -o {name}"), 0, "wrote 6 captions");
    }
    let rows = sandbox.read_json("rows.jsonl");
    assert_eq!(rows, read_parquet(&[sandbox.path("rows.parquet")]));
    assert_eq!(
        (&rows[1]["categories"], &rows[1]["hallucinated"]),
        (&json!(["dog", "cat", "frisbee"]), &json!(["cat"]))
    );
    assert!(std::fs::read_to_string(sandbox.path("rows.csv")).unwrap().contains("desk,0,,'=A laptop beside a cup.,"));
    sandbox.fail("audit out -o rows.csv", 1, "--overwrite");
    sandbox.fail("audit out -o rows.txt", 2, "ends in .parquet, .csv or .jsonl");
    sandbox.fail("audit out -o out/scenes/rows.parquet", 1, "an output folder's own");
}

#[test]
fn min_support_leaves_out_captions_and_their_facts() {
    let sandbox = corpus();
    sandbox.fail(
        "export out --format jsonl -o sound.jsonl --min-support 0.5",
        0,
        "2 captions under --min-support, and 1 image",
    );
    let rows = sandbox.read_json("sound.jsonl");
    assert_eq!((rows.len(), list(&rows[0]["captions"]).len()), (2, 2));
    assert!(!rows[0].to_string().contains("\"cat\""), "{}", rows[0]);
    assert_eq!(rows[0]["facts"][1]["caption_indices"], json!([1]));
    assert_eq!(sandbox.json("audit sound.jsonl")["chair_s"], 0.0);
}

#[test]
fn a_table_without_support_or_boxes_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("in.jsonl", &[scene("0", &["A dog."], &[])]);
    sandbox.write("off.toml", "support = false");
    sandbox.succeed("annotate in.jsonl -o out --pipeline off.toml");
    sandbox.fail("export out --format jsonl -o sound.jsonl --min-support 0.5", 1, "nothing to go by");
    assert!(!sandbox.path("sound.jsonl").exists());
    sandbox.fail("audit out", 0, "nothing to measure CHAIR against");
    assert_eq!(sandbox.json("audit out")["chair_s"], Value::Null);
}

#[test]
fn eval_scores_support_against_known_wrong_captions() {
    let sandbox = Sandbox::new();
    let row = |id: &str, caption: &str, wrong: Value| {
        let mut row = scene(id, &[caption], &["dog"]);
        row["wrong"] = wrong;
        row
    };
    let wrong = [row("1", "A cat runs.", json!(true)), row("2", "A dog runs.", json!(true))];
    sandbox.write_rows("gold.jsonl", &[&wrong[..], &[row("0", "A dog runs.", json!(false))]].concat());
    sandbox.succeed("annotate gold.jsonl -o out");
    assert_eq!(sandbox.json("eval gold.jsonl out"), json!({ "support_auc": 75.0, "images": 3 }));
    sandbox.write_rows("one-sided.jsonl", &wrong);
    sandbox.fail("eval one-sided.jsonl --pipeline coco", 1, "needs both right and wrong captions");
    sandbox.write_rows("vague.jsonl", &[row("0", "A dog.", json!("maybe"))]);
    sandbox.fail("eval vague.jsonl --pipeline coco", 1, "neither true nor false");
}
