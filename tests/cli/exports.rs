//! tests/system reads each format with other tools.

use serde_json::{Value, json};

use crate::forms::meaning;
use crate::support::{Sandbox, gold_scene, list, scenes};

#[test]
fn json_lines_are_the_table_itself() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("in/split=val/rows.jsonl", &scenes(20));
    sandbox.succeed("annotate in -o out");
    sandbox.succeed("export out --format jsonl -o rows.jsonl");
    assert_eq!(sandbox.read_json("rows.jsonl"), sandbox.rows("out"));
    for place in ["out/corrections.jsonl", "out/_run/state.json", "out/scenes/more/rows.jsonl"] {
        sandbox.fail(&format!("export out --format jsonl -o {place} --overwrite"), 1, "an output folder's own");
    }
}

#[test]
fn filters_keep_the_tables_invariants() {
    let sandbox = Sandbox::new();
    let mut rows = scenes(30);
    rows[0]["captions"] = json!(["It is near them.", "Two dogs and a bench."]);
    rows.iter_mut().for_each(|row| row["regions"][2]["crowd"] = true.into());
    sandbox.write_rows("in.jsonl", &rows);
    sandbox.succeed("annotate in.jsonl -o out");
    let links = |rows: &[Value]| {
        rows.iter()
            .flat_map(|row| list(&row["entities"]))
            .flat_map(|entity| list(&entity["links"]))
            .cloned()
            .collect::<Vec<_>>()
    };
    let all = links(&sandbox.rows("out")[1..]);
    let kept = |link: &Value| link["link_confidence"].as_f64() >= Some(0.9) && link["region_index"] != 2;
    sandbox.succeed("export out --format jsonl -o few.jsonl --min-confidence 0.9 --skip-crowd --skip-pronouns");
    let few = sandbox.read_json("few.jsonl");
    assert!(all.iter().any(kept) && !all.iter().all(kept));
    assert_eq!(links(&few[1..]), all.into_iter().filter(kept).collect::<Vec<_>>());
    assert_eq!(list(&few[0]["mentions"]).len(), 2);
    assert_eq!(sandbox.json("stats few.jsonl")["images"], 30);
    sandbox.fail("export out --format odvg -o x --min-confidence 80", 2, "from 0 to 1");
}

#[test]
fn an_export_replaces_nothing_else_and_leaves_nothing_half_done() {
    let sandbox = Sandbox::new();
    let mut rows = [gold_scene(0), gold_scene(1)];
    rows[0]["image_id"] = "../up".into();
    sandbox.write_rows("gold.jsonl", &rows);
    sandbox.write("mine/notes.txt", "mine");
    sandbox.fail("export gold.jsonl --format tables -o mine --overwrite", 1, "holds other data");
    sandbox.fail("export gold.jsonl --format conll -o mine/notes.txt", 1, "pass --overwrite");
    sandbox.fail("export gold.jsonl --format jsonl -o gold.jsonl --overwrite", 1, "holds the table");
    sandbox.succeed("export gold.jsonl --format flickr30k -o flickr");
    sandbox.succeed("export gold.jsonl --format flickr30k -o flickr --overwrite");
    assert!(sandbox.path("flickr/Sentences/%2E.%2Fup.txt").exists());
    rows[1]["entities"] = json!([]);
    sandbox.write_rows("gold.jsonl", &rows);
    sandbox.fail("export gold.jsonl --format mdetr -o half.json", 1, "gold.jsonl, line 2");
    assert_eq!(sandbox.path("").read_dir().unwrap().count(), 3);
}

#[test]
fn stats_count_what_the_rows_hold() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("gold.jsonl", &(0..10).map(gold_scene).collect::<Vec<_>>());
    let stats = sandbox.json("stats gold.jsonl");
    let names = [
        "mentions_per_image",
        "entities_per_image",
        "mentions_per_entity",
        "percent_mentions_grounded",
        "percent_regions_described",
    ];
    assert_eq!(names.map(|name| stats[name].as_f64().unwrap()), [6.0, 4.0, 1.5, 83.33, 100.0]);
    assert_eq!(stats["types"]["scene"], json!({ "mentions": 10, "entities": 10, "grounded_entities": 0 }));
    let words = stats["commonest_words_without_category"].as_object().unwrap();
    assert!(
        words.keys().all(|word| ["park", "field", "street"].contains(&&**word))
            && words.values().flat_map(Value::as_u64).sum::<u64>() == 10
    );
    assert!(sandbox.succeed("stats gold.jsonl").stdout.contains("83.3%"));
    assert!(sandbox.succeed("completions bash").stdout.contains("--min-confidence"));
}

#[test]
fn a_caption_that_loses_a_box_can_be_left_out() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("in.jsonl", &scenes(30));
    sandbox.succeed("annotate in.jsonl -o out");
    let export = |filters: &str, words: &str| {
        let lines = sandbox.fail(&format!("export out --format odvg -o - {filters}"), 0, words).stdout;
        lines.lines().map(str::to_owned).collect::<Vec<_>>()
    };
    let all = export("", "to standard output");
    let rows = sandbox.rows("out");
    let links = rows.iter().flat_map(|row| list(&row["entities"])).flat_map(|entity| list(&entity["links"]));
    let mut confidences: Vec<f64> = links.map(|link| link["link_confidence"].as_f64().unwrap()).collect();
    confidences.sort_by(f64::total_cmp);
    let filter = format!("--min-confidence {}", confidences[confidences.len() / 2]);
    let thinned = export(&filter, "--skip-unsure-captions leaves such captions out");
    let whole = export(&format!("{filter} --skip-unsure-captions"), "left out");
    assert!(!whole.is_empty() && whole.len() < thinned.len());
    assert_eq!(whole, thinned.into_iter().filter(|line| all.contains(line)).collect::<Vec<_>>());
    sandbox.fail("export out --format tables -o -", 2, "is a folder");
    assert!(!sandbox.path("-").exists());
}

#[test]
fn an_export_is_compressed_if_its_name_says_so() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("in.jsonl", &scenes(3));
    sandbox.succeed("annotate in.jsonl -o out");
    for name in ["rows.jsonl.gz", "rows.jsonl.zst"] {
        sandbox.succeed(&format!("export out --format jsonl -o {name}"));
        assert_eq!(meaning(&sandbox.annotate(name)), meaning(&sandbox.rows("out")));
    }
}
