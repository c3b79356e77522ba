//! Six scenes, and the same in other tools' forms.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::{Sandbox, list, scenes};

pub fn with_clean_table() -> (Sandbox, Vec<Value>) {
    let sandbox = Sandbox::new();
    sandbox.write_rows("clean.jsonl", &scenes(6));
    let clean = sandbox.annotate("clean.jsonl");
    assert!(clean.len() == 6 && clean.iter().all(|row| !list(&row["entities"][0]["links"]).is_empty()));
    (sandbox, clean)
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// The captions file and the instances file, with each id written by `id`.
pub fn coco(id: fn(&Value) -> Value) -> [Value; 2] {
    let scenes = scenes(6);
    let names = ["dog", "person", "horse", "bench", "frisbee", "truck", "kite"];
    let images: Vec<_> = scenes
        .iter()
        .map(|s| json!({ "id": id(&s["image_id"]), "file_name": s["file_name"], "width": 640, "height": 480 }))
        .collect();
    let items = |key: &'static str| {
        scenes.iter().flat_map(move |scene| list(&scene[key]).iter().map(move |item| (id(&scene["image_id"]), item)))
    };
    let captions: Vec<_> = items("captions")
        .map(|(image, c)| json!({ "image_id": image, "id": id(&c["caption_id"]), "caption": c["text"] }))
        .collect();
    let instances = items("regions").map(|(image, r)| {
        let category = 10 * names.iter().position(|name| r["category"] == *name).unwrap();
        let segmentation = if category == 0 { json!({ "counts": "a1b2", "size": [480, 640] }) } else { json!([[1.5, 2, 3, 4, 5, 6]]) };
        json!({ "segmentation": segmentation, "iscrowd": false, "image_id": image, "id": id(&r["region_id"]), "category_id": category, "bbox": [r["x"], r["y"], r["width"], r["height"]] })
    });
    let categories: Vec<_> =
        names.iter().enumerate().map(|(index, name)| json!({ "id": 10 * index, "name": name })).collect();
    [
        json!({ "info": {}, "images": images, "annotations": captions }),
        json!({ "annotations": instances.collect::<Vec<_>>(), "categories": categories, "images": images }),
    ]
}

pub fn as_number(id: &Value) -> Value {
    id.as_str().unwrap().parse::<u64>().unwrap().into()
}

/// A row for each caption or region of the six scenes. `row` is given the scene and the item.
pub fn row_for_each(key: &str, row: impl Fn(&Value, &Value) -> Value) -> Vec<Value> {
    scenes(6)
        .iter()
        .flat_map(|scene| list(&scene[key]).iter().map(|item| row(scene, item)).collect::<Vec<_>>())
        .collect()
}

pub fn sides(region: &Value) -> [f64; 4] {
    ["x", "y", "width", "height"].map(|side| region[side].as_f64().unwrap())
}

/// What rows say, without the ids that only some forms have.
pub fn meaning(rows: &[Value]) -> Vec<Value> {
    let each = |items: &Value, part: &dyn Fn(&Value) -> Value| list(items).iter().map(part).collect::<Value>();
    let region = |region: &Value| json!([sides(region).map(|side| (side * 1e3).round()), region["category"]]);
    let links = |entity: &Value| each(&entity["links"], &|link| link["region_index"].clone());
    let of_row = |row: &Value| {
        let texts = each(&row["captions"], &|caption| caption["text"].clone());
        json!([texts, each(&row["regions"], &region), each(&row["entities"], &links)])
    };
    rows.iter().map(of_row).collect()
}
