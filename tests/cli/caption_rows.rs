//! Tables with a row per caption.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Sandbox, by_id, list, scenes};

fn caption_rows(scenes: &[Value]) -> Vec<Value> {
    let of_scene = |scene: &Value| {
        let of_caption = |caption: &Value| {
            let mut row = scene.clone();
            row.as_object_mut().unwrap().remove("captions");
            row["caption_id"] = caption["caption_id"].clone();
            row["caption"] = caption["text"].clone();
            row
        };
        list(&scene["captions"]).iter().map(of_caption).collect::<Vec<_>>()
    };
    scenes.iter().flat_map(of_scene).collect()
}

#[test]
fn an_images_rows_are_joined_wherever_they_are() {
    let sandbox = Sandbox::new();
    let images = scenes(2500);
    sandbox.write_rows("images.jsonl", &images);
    let expected = sandbox.annotate("images.jsonl");
    let mut rows = caption_rows(&images);
    sandbox.write_rows("grouped.jsonl", &rows);
    assert!(sandbox.annotate("grouped.jsonl") == expected);

    // Each image's captions stay in order, and are spread over three files.
    Rng::with_seed(1).shuffle(&mut rows);
    rows.sort_by_key(|row| row["caption_id"].as_str().unwrap().parse::<usize>().unwrap() % 3);
    rows.chunks(2900).enumerate().for_each(|(file, rows)| sandbox.write_rows(&format!("spread/{file}.jsonl"), rows));
    assert!(by_id(&sandbox.annotate("spread")) == by_id(&expected));
}

#[test]
fn one_bad_row_rejects_its_whole_image_by_name() {
    let sandbox = Sandbox::new();
    let mut rows = caption_rows(&scenes(4));
    sandbox.write_rows("in.jsonl", &rows);
    sandbox.succeed("annotate in.jsonl -o out");
    let before = sandbox.rows("out");

    rows[4]["image_width"] = "n/a".into();
    sandbox.write_rows("bad.jsonl", &rows);
    sandbox.fail("annotate bad.jsonl -o fewer", 0, "bad.jsonl, line 5: image_width");
    assert_eq!(sandbox.read_json("fewer/_run/rejects.jsonl")[0]["image_id"], "1");
    assert_eq!(by_id(&sandbox.rows("fewer")).into_keys().collect::<Vec<_>>(), ["0", "2", "3"]);
    for snapshot in ["", "--snapshot"] {
        sandbox.fail(&format!("update out bad.jsonl {snapshot}"), 0, "0 annotated again, 0 deleted, 3 unchanged");
    }
    rows[4]["image_id"] = json!(null);
    sandbox.write_rows("bad.jsonl", &rows);
    sandbox.fail("update out bad.jsonl", 3, "nothing was changed. It is bad.jsonl, line 5");
    assert!(sandbox.rows("out") == before);
}

#[test]
fn an_image_of_endless_rows_is_rejected() {
    let sandbox = Sandbox::new();
    let row = |at: usize| json!({ "image_id": "all", "caption": "A dog.", "regions": [{ "x": at, "y": 0, "width": 9, "height": 9 }] });
    sandbox.write_rows("in.jsonl", &(0..16_000).map(row).collect::<Vec<_>>());
    sandbox.fail("annotate in.jsonl -o out", 3, "past any limit");
    assert_eq!(sandbox.read_json("out/_run/rejects.jsonl").len(), 1);
}
