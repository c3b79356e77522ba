//! What the captions say: the facts of a scene, wherever they appear.

use serde_json::{Value, json};

use crate::review::Page;
use crate::support::{Sandbox, list, read_parquet};

pub fn scene(id: &str, captions: &[&str], categories: &[&str]) -> Value {
    let region = |(at, category): (usize, &&str)| json!({ "region_id": at.to_string(), "x": 20 + 150 * at, "y": 60, "width": 140, "height": 200, "category": category });
    let regions: Vec<_> = categories.iter().enumerate().map(region).collect();
    json!({ "image_id": id, "image_width": 640, "image_height": 480, "captions": captions, "regions": regions })
}

fn rider() -> Value {
    let captions = ["A man rides a horse.", "The cowboy is on a brown horse.", "A man riding a brown horse."];
    scene("0", &captions, &["person", "horse"])
}

pub fn table_of(rows: &[Value]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write_rows("in.jsonl", rows);
    sandbox.succeed("annotate in.jsonl -o out");
    sandbox
}

/// Each as "kind: subject predicate object".
fn said(row: &Value) -> Vec<String> {
    let words = |fact: &Value| {
        ["subject", "predicate", "object"].iter().filter_map(|key| fact[key].as_str()).collect::<Vec<_>>().join(" ")
    };
    list(&row["facts"]).iter().map(|fact| format!("{}: {}", fact["kind"].as_str().unwrap(), words(fact))).collect()
}

#[track_caller]
fn assert_facts(cases: &[(&str, &[&str])]) {
    let scenes: Vec<_> = cases.iter().map(|&(caption, _)| scene(caption, &[caption], &[])).collect();
    for (row, (caption, expected)) in table_of(&scenes).rows("out").iter().zip(cases) {
        assert_eq!(said(row), *expected, "{caption}");
    }
}

#[test]
fn each_kind_of_fact_is_read_in_plain_words() {
    assert_facts(&[
        ("The bus is red.", &["color: bus is red"]),
        ("Two dogs run.", &["count: dog is 2", "action: dog run"]),
        ("Twelve sheep graze in a field.", &["count: sheep is 12", "action: sheep graze in field"]),
        ("A cat lying on top of a wooden table.", &["quality: table is wooden", "action: cat lie on top of table"]),
        ("A mirror above a sink.", &["position: mirror above sink"]),
        ("The horse is ridden by a boy.", &["action: boy ride horse"]),
        ("A WOMAN HOLDS A TENNIS RACKET", &["action: woman hold tennis racket"]),
        ("A woman in a light blue coat.", &["color: coat is light blue", "action: woman wear coat"]),
        ("A girl wears glasses.", &["action: girl wear glasses"]),
    ]);
}

#[test]
fn a_count_or_a_side_is_as_written_or_left_out() {
    assert_facts(&[
        ("Two hundred sheep.", &[]),
        ("Two or three dogs.", &[]),
        ("Twenty five cars.", &[]),
        ("Zero dogs are on the couch.", &[]),
        ("A lamp stands to the left of the bed.", &["position: lamp on left of bed"]),
        ("The car is red and the bus is blue.", &["color: car is red", "color: bus is blue"]),
        ("A cup is to the left of a plate.", &["position: cup on left of plate"]),
        ("A cup is to the right of a plate.", &["position: cup on right of plate"]),
    ]);
}

#[test]
fn what_is_denied_supposed_or_asked_gives_no_fact() {
    assert_facts(&[
        ("The bus is not red.", &[]),
        ("A man is not riding the horse.", &[]),
        ("The dog isn't chasing the ball.", &[]),
        ("There are no cars on the street.", &[]),
        ("Nobody is sitting on the bench.", &[]),
        ("The man might be holding a phone.", &[]),
        ("A child is about to kick a ball.", &[]),
        ("Is the dog wearing a collar?", &[]),
        ("A woman without a hat holds an umbrella.", &["action: woman hold umbrella"]),
        ("A dog that looks like a fox sleeps on a sofa.", &["action: dog sleep on sofa"]),
    ]);
}

#[test]
fn facts_are_merged_through_the_entities() {
    let story = scene("story", &["A woman sits on a bench. She holds a book."], &["person", "bench", "book"]);
    let rows = table_of(&[rider(), story, scene("hand", &["The man's hand holds a cup."], &["cup"])]).rows("out");
    assert_eq!(said(&rows[0]), ["action: man ride horse", "color: horse is brown", "position: man on horse"]);
    let column = |row: &Value, key: &str| list(&row["facts"]).iter().map(|fact| fact[key].clone()).collect::<Value>();
    assert_eq!(column(&rows[0], "caption_indices"), json!([[0, 2], [1, 2], [1]]));
    assert_eq!(column(&rows[0], "subject_index"), json!([0, 1, 0]));
    assert_eq!(column(&rows[0], "object_index"), json!([1, null, 1]));
    assert_eq!(said(&rows[1]), ["action: woman sit on bench", "action: woman hold book"]);
    assert_eq!(said(&rows[2]), ["possession: man have hand", "action: hand hold cup"]);
    assert_eq!(column(&rows[2], "subject_index"), json!([null, 0]));
}

#[test]
fn facts_appear_in_show_stats_and_the_exports() {
    let sandbox = table_of(&[rider(), scene("=1+1", &["Two men lying on a bed.", "A lamp."], &[])]);
    let shown = sandbox.succeed("show out 0").stdout;
    assert!(shown.contains("[man]0 ride [horse]1") && shown.contains("support"), "{shown}");

    let stats = sandbox.json("stats out");
    assert_eq!((&stats["facts"], &stats["commonest_actions"]), (&json!(5), &json!({ "lie": 1, "ride": 1 })));
    sandbox.write_rows("changes.jsonl", &[scene("0", &["A boy feeds a goat."], &["person"])]);
    sandbox.succeed("update out changes.jsonl");
    assert_eq!(sandbox.json("stats out")["commonest_actions"], json!({ "feed": 1, "lie": 1 }));
    assert_eq!(sandbox.json("stats out"), sandbox.json("stats out/scenes"));

    let graphs = "image_id,scene_graph\n0,\"( boy , feed , goat )\"\n'=1+1,\"( men , is , 2 ) , ( men , lay on , bed ) , ( lamp )\"\n";
    assert_eq!(sandbox.succeed("export out --format factual -o -").stdout, graphs);
    sandbox.succeed("export out --format tables -o tables");
    assert_eq!(read_parquet(&[sandbox.path("tables/facts/part-00000.parquet")]).len(), 3);
    sandbox.succeed("export out --format jsonl -o rows.jsonl");
    assert_eq!(sandbox.read_json("rows.jsonl"), sandbox.rows("out"));
    assert_eq!(sandbox.json("eval rows.jsonl out")["fact_f1"], 100.0);
}

#[test]
fn facts_follow_corrections() {
    let sandbox = table_of(&[rider()]);
    let page = Page::open(&sandbox, "out");
    let key = |caption: usize, start: usize, end: usize| json!({ "caption": rider()["captions"][caption], "occurrence": 0, "char_start": start, "char_end": end });
    let split =
        page.correct(json!({ "kind": "split", "mention": key(1, 0, 10), "from": [key(0, 0, 5), key(2, 0, 5)] }));
    assert_eq!(said(&split)[2], "position: cowboy on horse");
    assert_ne!(split["facts"][2]["subject_index"], split["facts"][0]["subject_index"]);
    let hidden = page.correct(json!({ "kind": "visual", "mention": key(1, 0, 10), "visual": false }));
    assert_eq!(said(&hidden), ["action: man ride horse", "color: horse is brown"]);
    let removed = page.correct(json!({ "kind": "span", "from": key(0, 0, 5), "to": null }));
    let riding = list(&removed["facts"]).iter().filter(|fact| fact["predicate"] == "ride");
    assert_eq!(riding.map(|fact| &fact["caption_indices"]).collect::<Vec<_>>(), [&json!([2])]);
    drop(page);
    sandbox.succeed("update out");
    assert_eq!(said(&sandbox.rows("out")[0]), said(&removed));
}

#[test]
fn a_pipeline_turns_facts_and_support_off_and_keeps_the_columns() {
    let sandbox = table_of(&[rider()]);
    sandbox.write("no-facts.toml", "facts = false");
    sandbox.write("no-support.toml", "support = false");
    let [full, no_facts, no_support] = ["coco", "no-facts.toml", "no-support.toml"]
        .map(|pipeline| sandbox.annotate(&format!("in.jsonl --pipeline {pipeline}")).remove(0));
    assert_eq!((&no_facts["facts"], &no_facts["mentions"]), (&json!([]), &full["mentions"]));
    assert_eq!((&no_support["facts"], &no_support["mentions"][0]["support"]), (&full["facts"], &Value::Null));
}

#[test]
fn an_inputs_own_facts_pass_through_and_ours_do_not() {
    let sandbox = table_of(&[rider()]);
    sandbox.write("own.csv", "image_id,caption,facts\n1,A red bus.,checked twice\n");
    let row = sandbox.annotate("own.csv").remove(0);
    assert_eq!(said(&row), ["color: bus is red"]);
    assert!(row.to_string().contains("checked twice"), "{row}");
    let again = sandbox.annotate("out/scenes").remove(0);
    assert_eq!((said(&again), again.get("facts_input")), (said(&sandbox.rows("out")[0]), None));
}

#[test]
fn eval_scores_written_graphs() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "gold.csv",
        "caption,scene_graph\nA red bus.,\"( bus , is , red )\"\nA dog on a bed.,\"(dog, under, beds)\"\n",
    );
    assert_eq!(
        sandbox.json("eval gold.csv --pipeline coco"),
        json!({ "tuple_f1": 83.33, "set_match": 50.0, "images": 2 })
    );
    sandbox.write("bad.csv", "caption,scene_graph\nA red bus.,bus is red\n");
    sandbox.fail("eval bad.csv --pipeline coco", 1, "row 1: its scene graph is not of the form");
    sandbox.write("other.csv", "text,graph\nA red bus.,( bus )\n");
    sandbox.fail("eval other.csv --pipeline coco", 1, "no header with the columns");
    sandbox.write("sheet.csv", "My graphs\r\nCaption;Scene Graph\r\n;\r\nA red bus.;( bus , is , red )\r\n");
    assert_eq!(
        sandbox.json("eval sheet.csv --pipeline coco"),
        json!({ "tuple_f1": 100.0, "set_match": 100.0, "images": 1 })
    );
}
