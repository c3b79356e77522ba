//! Any source of captions joins any source of boxes, or the error says where they disagree.

use serde_json::{Value, json};

use crate::forms::{as_number, coco, gzip, meaning, row_for_each, sides, with_clean_table};
use crate::support::{Sandbox, by_id, list, scenes, without};

#[test]
fn coco_files_join_however_they_are_written() {
    let (sandbox, clean) = with_clean_table();
    let [captions, instances] = coco(as_number);
    let [_, with_string_ids] = coco(Value::clone);
    sandbox.write("coco/captions.json", captions.to_string());
    sandbox.write("coco/instances.json", instances.to_string());
    sandbox.write("strings.json", format!("\u{feff}{with_string_ids:#}").replace('\n', "\r\n"));
    sandbox.write("instances.json.gz", gzip(&instances.to_string()));
    for inputs in [
        "coco/captions.json coco/instances.json",
        "strings.json coco/captions.json",
        "coco/captions.json instances.json.gz",
        "coco",
        "coco coco/*.json",
    ] {
        assert_eq!(sandbox.annotate(inputs), clean, "{inputs}");
    }
    sandbox.fail("annotate coco/instances.json -o out", 1, "coco/instances.json: it has no captions");
    sandbox.write("failed.json", "");
    sandbox.fail("annotate coco/captions.json failed.json -o out", 1, "failed.json: the file is empty");
    sandbox.fail("annotate coco strings.json -o out", 1, "has boxes for image 0 too");
    sandbox.write("other.json", coco(|id| format!("x{id}").into())[1].to_string().replace(".jpg", "x.jpg"));
    sandbox.fail("annotate coco/captions.json other.json -o out", 1, "other.json: it shares no image");
    assert!(sandbox.succeed("annotate coco/captions.json -o out").stderr.contains("no boxes were given"));
}

#[test]
fn odd_coco_entries_lose_no_image_and_no_box() {
    let sandbox = Sandbox::new();
    sandbox.write("c.json", r#"{"images":[{"id":"007"},{"id":8}],"annotations":[{"image_id":"007","caption":"Two emus."},{"image_id":9,"caption":"A cat."},{"caption":"Lost."}]}"#);
    let boxes = r#"{"id":1,"image_id":7,"category_id":5,"bbox":[0,0,90,90]},{"id":1,"image_id":7,"category_id":5,"bbox":[99,0,90,90]},{"image_id":7,"category_id":5,"bbox":[null,null,null,null]}"#;
    sandbox.write("i.json", format!(r#"{{"categories":[{{"id":"5","name":"emu"}}],"annotations":[{boxes}]}}"#));
    let said = sandbox.succeed("annotate c.json i.json -o out").stderr;
    assert!(said.contains("no link to 1 box") && said.contains("annotations[2]: image_id is missing"), "{said}");
    let rows = sandbox.rows("out");
    assert_eq!(
        rows.iter().map(|row| (row["image_id"].as_str().unwrap(), list(&row["regions"]).len())).collect::<Vec<_>>(),
        [("007", 3), ("8", 0), ("9", 0)]
    );
    assert_eq!(
        (list(&rows[0]["entities"][0]["links"]).len(), &rows[0]["entities"][0]["categories"]),
        (2, &json!(["emu"]))
    );
}

#[test]
fn each_form_of_captions_joins_each_form_of_boxes() {
    let (sandbox, clean) = with_clean_table();
    let [captions, instances] = coco(as_number);
    let only = |keys: &[&str]| scenes(6).into_iter().map(|row| without(row, keys)).collect::<Vec<_>>();
    let results = row_for_each("captions", |scene, c| json!({ "image_id": scene["image_id"], "caption": c["text"] }));
    let by_name = row_for_each(
        "captions",
        |scene, caption| json!({ "image": format!("val/{:0>12}", scene["file_name"].as_str().unwrap()), "text": caption["text"] }),
    );
    let boxes = row_for_each(
        "regions",
        |scene, region| json!({ "image_id": scene["image_id"], "image_width": 640, "image_height": 480, "bbox": sides(region), "label": region["category"] }),
    );
    let by_image = |key: &str, name: &str| {
        scenes(6).iter().map(|row| (row[name].as_str().unwrap().to_owned(), row[key].clone())).collect::<Value>()
    };
    sandbox.write("keyed.json", by_image("captions", "file_name").to_string());
    sandbox.write("wrapped.json", format!("{:#}", json!({ "model": "mine", "results": results })));
    sandbox.write("under-images.json", json!({ "images": by_name }).to_string());
    let by_stem = scenes(6).into_iter().map(|row| {
        (format!("COCO_val2014_{}", row["image_id"].as_str().unwrap()), json!({ "captions": row["captions"] }))
    });
    sandbox.write("by-stem.json", by_stem.collect::<Value>().to_string());
    sandbox.write("captions.json", captions.to_string());
    sandbox.write("results.json", json!(results).to_string());
    sandbox.write_rows("by-name.jsonl", &by_name);
    sandbox.write_rows("captions.jsonl", &only(&["regions"]));
    sandbox.write("_annotations.coco.json", instances.to_string());
    sandbox.write("boxes.json", json!(boxes).to_string());
    sandbox.write_rows("regions.jsonl", &only(&["captions"]));
    for captions in [
        "captions.json",
        "results.json",
        "by-name.jsonl",
        "captions.jsonl",
        "keyed.json",
        "wrapped.json",
        "under-images.json",
        "by-stem.json",
    ] {
        for boxes in ["_annotations.coco.json", "boxes.json", "regions.jsonl"] {
            assert_eq!(
                meaning(&sandbox.annotate(&format!("{boxes} {captions}"))),
                meaning(&clean),
                "{captions} {boxes}"
            );
        }
    }
    // Captions that only name their pictures take the boxes' ids.
    assert!(!sandbox.succeed("annotate by-name.jsonl boxes.json -o named").stderr.contains("no image_id"));
    assert!(by_id(&sandbox.rows("named")).keys().eq(by_id(&clean).keys()));
    sandbox.write("keyed-boxes.json", by_image("regions", "image_id").to_string());
    assert_eq!(sandbox.annotate("captions.json keyed-boxes.json"), clean);
    sandbox.write("roboflow/train/_annotations.coco.json", instances.to_string());
    sandbox.write("roboflow/train/captions.json", captions.to_string());
    assert_eq!(sandbox.annotate("roboflow"), clean);
}

#[test]
fn files_that_disagree_on_an_image_are_refused() {
    let (sandbox, clean) = with_clean_table();
    let [captions, instances] = coco(as_number);
    sandbox.write("captions.json", captions.to_string());
    sandbox
        .write_rows("captions.jsonl", &scenes(6).into_iter().map(|row| without(row, &["regions"])).collect::<Vec<_>>());
    let mut resized = instances.clone();
    resized["images"][2]["width"] = 320.into();
    let mut repeated = instances.clone();
    repeated["images"][2]["id"] = 1.into();
    let [_, renumbered] = coco(|id| ((as_number(id).as_u64().unwrap() + 1) % 6).into());
    for captions in ["captions.json", "captions.jsonl"] {
        let cases = [
            (&resized, "2.jpg of 320x480"),
            (&repeated, "id 1 is given to two pictures"),
            (&renumbered, "joins them by name"),
        ];
        for (boxes, fault) in cases {
            sandbox.write("boxes.json", boxes.to_string());
            sandbox.fail(&format!("annotate {captions} boxes.json -o out"), 1, fault);
        }
        let by_name = sandbox.annotate(&format!("{captions} boxes.json --column image_id=file_name"));
        assert_eq!(meaning(&by_name), meaning(&clean));
    }
    assert!(!sandbox.path("out").exists());
}

#[test]
fn an_image_that_only_one_side_has_keeps_its_row() {
    let sandbox = Sandbox::new();
    let side = |skipped: &str, key: &str| {
        scenes(3)
            .into_iter()
            .filter(|row| row["image_id"] != skipped)
            .map(|row| without(row, &[key]))
            .collect::<Vec<_>>()
    };
    sandbox.write_rows("captions.jsonl", &side("2", "regions"));
    sandbox.write_rows("boxes.jsonl", &side("0", "captions"));
    let said =
        sandbox.fail("annotate captions.jsonl boxes.jsonl -o out", 0, "lacks 1 image of the captions, such as 0");
    said.expect(0, "has 1 image that the captions lack, such as 2");
    let counts = |row: &Value| [&row["captions"], &row["regions"]].map(|items| list(items).len());
    assert_eq!(sandbox.rows("out").iter().map(counts).collect::<Vec<_>>(), [[3, 0], [3, 3], [0, 3]]);

    // Such a row would take an image's captions away in an update.
    sandbox.write_rows("whole.jsonl", &scenes(3));
    sandbox.succeed("annotate whole.jsonl -o whole");
    sandbox.fail("update whole captions.jsonl boxes.jsonl", 0, "they are left as they are");
    assert_eq!(counts(&sandbox.rows("whole")[2]), [3, 3]);
}

#[test]
fn a_joined_run_is_the_same_in_shards_and_notices_other_boxes() {
    let sandbox = Sandbox::new();
    let mut rows = scenes(3000);
    sandbox.write_rows("whole.jsonl", &rows);
    sandbox
        .write_rows("captions.jsonl", &rows.iter().map(|row| without(row.clone(), &["regions"])).collect::<Vec<_>>());
    rows = rows.into_iter().rev().map(|row| without(row, &["captions"])).collect();
    sandbox.write_rows("boxes.jsonl", &rows);
    sandbox.succeed("annotate captions.jsonl boxes.jsonl -o out --shard 1/2");
    sandbox.succeed("annotate captions.jsonl boxes.jsonl -o out --shard 0/2");
    assert!(meaning(&sandbox.rows("out")) == meaning(&sandbox.annotate("whole.jsonl")));

    sandbox.fail("annotate captions.jsonl boxes.jsonl -o out --min-score 0.5", 1, "--overwrite");
    rows[7]["regions"][0]["x"] = 1.5.into();
    sandbox.write_rows("boxes.jsonl", &rows);
    sandbox.fail("annotate captions.jsonl boxes.jsonl -o out", 1, "--overwrite");
}

#[test]
fn a_number_that_only_counts_the_rows_joins_nothing() {
    let (sandbox, clean) = with_clean_table();
    sandbox.write("instances.json", coco(as_number)[1].to_string());
    let rows = row_for_each("captions", |scene, caption| {
        let number = as_number(&scene["image_id"]).as_u64().unwrap();
        json!({ "id": 5 - number, "url": format!("http://example.org/val/{number}.jpg"), "caption": caption["text"] })
    });
    sandbox.write_rows("captions.jsonl", &rows);
    assert_eq!(meaning(&sandbox.annotate("captions.jsonl instances.json")), meaning(&clean));
}

#[test]
fn pictures_of_one_name_are_told_apart_by_their_folders() {
    let sandbox = Sandbox::new();
    sandbox.write("captions.csv", "image,caption\ntrain/0.jpg,A dog runs.\nval/0.jpg,A cat sits.\n");
    let header = "image,label,x,y,w,h\n/data/val/0.jpg,cat,0,0,90,90\n";
    sandbox.write("boxes.csv", format!("{header}/data/train/0.jpg,dog,0,0,90,90\n"));
    let rows = sandbox.annotate("captions.csv boxes.csv");
    assert_eq!(rows.iter().map(|row| &row["regions"][0]["category"]).collect::<Vec<_>>(), ["dog", "cat"]);

    sandbox.write("captions.csv", "image,caption\ntrain/0.jpg,A dog runs.\n");
    sandbox.write("boxes.csv", header);
    sandbox.fail("annotate captions.csv boxes.csv --dry-run", 0, "for one picture, though their folders differ");
}

#[test]
fn a_table_by_column_is_read_as_pandas_meant_it() {
    let (sandbox, clean) = with_clean_table();
    sandbox.write("instances.json", coco(as_number)[1].to_string());
    let ids = row_for_each("captions", |scene, _| as_number(&scene["image_id"]));
    let texts = row_for_each("captions", |_, caption| caption["text"].clone());
    let indexed = |values: &[Value]| {
        values.iter().enumerate().map(|(row, value)| (format!("{row:02}"), value.clone())).collect::<Value>()
    };
    for table in [
        json!({ "image_id": indexed(&ids), "caption": indexed(&texts) }),
        json!({ "image_id": ids, "caption": texts }),
        json!({ "columns": ["image_id", "caption"], "data": ids.iter().zip(&texts).collect::<Vec<_>>() }),
    ] {
        for text in [table.to_string(), format!("{table:#}")] {
            sandbox.write("captions.json", text);
            assert_eq!(meaning(&sandbox.annotate("captions.json instances.json")), meaning(&clean));
        }
    }
    sandbox.write("captions.json", r#"{"image_id": [1, 2], "caption": "A dog."}"#);
    sandbox.fail("annotate captions.json instances.json -o out", 3, "every row of captions was rejected");
}

#[test]
fn a_table_of_boxes_may_have_its_categories_in_folders_or_as_text() {
    let sandbox = Sandbox::new();
    sandbox.write("captions.csv", "image_id,text\n1,A dog and a cat.\n");
    sandbox.write("boxes/category=dog/data_0.csv", "image_id,x,y,w,h\n1,0,0,90,90\n");
    sandbox.write("boxes/category=cat/data_0.csv", "image_id,x,y,w,h\n1,99,0,90,90\n");
    sandbox.write("prompted.csv", "image_id,text,x,y,w,h\n1,cat,99,0,90,90\n1,dog,0,0,90,90\n");
    assert!(!sandbox.succeed("annotate captions.csv boxes -o out").stderr.contains("warning"));
    let rows = sandbox.rows("out");
    assert_eq!([0, 1].map(|region| &rows[0]["regions"][region]["category"]), ["cat", "dog"]);
    sandbox.fail("annotate captions.csv prompted.csv --dry-run", 0, "--column category=text");
    assert_eq!(sandbox.annotate("captions.csv prompted.csv --column category=text"), rows);
}

#[test]
fn an_update_neither_adds_an_image_again_nor_drops_its_boxes_unsaid() {
    let sandbox = Sandbox::new();
    sandbox.write_rows("with-ids.jsonl", &scenes(2));
    sandbox.write("by-name.csv", "image,caption\n1.jpg,A cow grazes.\n");
    sandbox.succeed("annotate with-ids.jsonl -o with-ids");
    sandbox.succeed("annotate by-name.csv -o by-name");
    sandbox.fail("update with-ids by-name.csv", 1, "has that picture as image 1;");
    sandbox.write("gone.jsonl", r#"{"file_name": "1.jpg", "deleted": true}"#);
    sandbox.fail("update with-ids gone.jsonl", 1, "has that picture as image 1;");
    sandbox.fail("update by-name with-ids.jsonl", 1, "has its picture as image 1.jpg;");
    sandbox.fail("update by-name with-ids.jsonl --column image_id=file_name", 0, "1 added, 1 annotated again");

    sandbox.write("by-id.csv", "image_id,caption\n1,A cow grazes.\n");
    sandbox.fail("update with-ids by-id.csv", 0, "took all boxes from 1 of the images, such as 1,");
}

#[test]
fn a_table_of_sizes_says_that_its_boxes_were_not_read() {
    let sandbox = Sandbox::new();
    sandbox.write("captions.csv", "image,caption\n1.jpg,A dog runs.\n");
    let boxes = json!({ "instances": [{ "bbox": [0, 0, 90, 90] }] });
    sandbox.write_rows("boxes.jsonl", &[json!({ "image": "1.jpg", "width": 99, "height": 99, "detection": boxes })]);
    sandbox.fail("annotate captions.csv boxes.jsonl --dry-run", 0, "`detection` seems to hold boxes");
    sandbox.fail(
        "annotate captions.csv boxes.jsonl --dry-run --column regions=detection",
        0,
        "its regions have `instances`",
    );
}

#[test]
fn a_coco_file_may_have_captions_on_its_images_and_detectors_fields() {
    let sandbox = Sandbox::new();
    let image = json!({ "id": 7, "file_name": "a.jpg", "width": 640, "height": 480, "caption": "A dog runs." });
    let dog = json!({ "image_id": 7, "category_id": 1, "bbox": [10, 10, 90, 90], "bbox_mode": 0, "confidence": 0.5 });
    let file = json!({ "images": [image], "annotations": [dog], "categories": [{ "id": 1, "name": "dog" }] });
    sandbox.write("in.json", file.to_string());
    let row = sandbox.annotate("in.json").remove(0);
    let region = &row["regions"][0];
    assert_eq!(json!([row["image_id"], region["width"], region["score"]]), json!(["7", 80.0, 0.5]));
}
