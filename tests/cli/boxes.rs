//! What a box's numbers and categories mean is stated or certain, and never guessed.

use serde_json::{Value, json};

use crate::forms::{meaning, sides, with_clean_table};
use crate::support::{Sandbox, list, scenes};

/// The six scenes, with each region written anew.
fn write_regions(sandbox: &Sandbox, region: impl Fn([f64; 4], &str) -> Value) {
    let mut rows = scenes(6);
    for old in rows.iter_mut().flat_map(|row| row["regions"].as_array_mut().unwrap()) {
        *old = region(sides(old), old["category"].as_str().unwrap());
    }
    sandbox.write_rows("in.jsonl", &rows);
}

#[test]
fn a_convention_has_to_be_stated() {
    let (sandbox, clean) = with_clean_table();
    type Convert = fn([f64; 4]) -> [f64; 4];
    let cases: [(Convert, &str, &str); 4] = [
        (|[x, y, w, h]| [x, y, x + w, y + h], "--boxes xyxy", "boxes = 'xyxy'"),
        (|[x, y, w, h]| [x / 640.0, y / 480.0, w / 640.0, h / 480.0], "--box-units fraction", "box_units = 'fraction'"),
        (|[x, y, w, h]| [x / 6.4, y / 4.8, w / 6.4, h / 4.8], "--box-units percent", "box_units = 'percent'"),
        (
            |[x, y, w, h]| [(x + w / 2.0) / 640.0, (y + h / 2.0) / 480.0, w / 640.0, h / 480.0],
            "--boxes cxcywh --box-units fraction",
            "boxes = 'cxcywh'\nbox_units = 'fraction'",
        ),
    ];
    for (convert, flags, keys) in cases {
        write_regions(&sandbox, |sides, category| json!({ "bbox": convert(sides), "category": category }));
        sandbox.write("keys.toml", keys);
        sandbox.fail("annotate in.jsonl -o out", 1, flags.split(' ').next().unwrap());
        for stated in [flags, "--pipeline keys.toml"] {
            assert_eq!(meaning(&sandbox.annotate(&format!("in.jsonl {stated}"))), meaning(&clean), "{flags}");
        }
    }
    write_regions(&sandbox, |sides, category| json!({ "bbox": sides, "category": category }));
    sandbox.fail("annotate in.jsonl -o out --boxes xyxy", 1, "they fit as xywh");
    write_regions(&sandbox, |sides, category| json!({ "bbox": sides.map(|side| 9.0 * side), "category": category }));
    sandbox.fail("annotate in.jsonl -o out --boxes xywh", 1, "--box-units pixels takes them as they are");
    sandbox.fail("annotate in.jsonl --dry-run --boxes xywh --box-units pixels", 0, "do not fit their pictures");
    assert!(!sandbox.path("out").exists());
}

#[test]
fn names_that_are_certain_need_no_flag() {
    let (sandbox, clean) = with_clean_table();
    let forms: [fn([f64; 4], &str) -> Value; 5] = [
        |[x, y, w, h], name| json!({ "bbox": [x, y, x + w, y + h], "bbox_mode": 0, "category": { "id": 3, "name": name } }),
        |[x, y, w, h], name| json!({ "box": { "name": "rect", "x": x, "y": y, "w": w, "h": h }, "name": name }),
        |[x, y, w, h], name| json!({ "xmin": x, "ymin": y, "xmax": x + w, "ymax": y + h, "label": name }),
        |[x, y, w, h], name| json!({ "box": { "x1": x, "y1": y, "x2": x + w, "y2": y + h }, "class": 3, "name": name }),
        |[x, y, w, h], name| json!({ "cx": x + w / 2.0, "cy": y + h / 2.0, "w": w, "h": h, "category_name": name }),
    ];
    for form in forms {
        write_regions(&sandbox, form);
        assert_eq!(meaning(&sandbox.annotate("in.jsonl")), meaning(&clean));
    }
}

#[test]
fn a_field_that_is_not_read_is_named_with_its_flag() {
    let (sandbox, clean) = with_clean_table();
    write_regions(&sandbox, |sides, name| json!({ "rect": sides, "thing_type": name }));
    sandbox.fail("annotate in.jsonl -o out", 1, "--column bbox=");
    sandbox.fail("annotate in.jsonl --dry-run --column bbox=rect", 0, "--column category=thing_type");
    assert_eq!(meaning(&sandbox.annotate("in.jsonl --column bbox=rect --column category=thing_type")), meaning(&clean));

    write_regions(&sandbox, |sides, _| json!({ "bbox": sides, "name": "a.jpg", "certainty": 0.2 }));
    sandbox.fail("annotate in.jsonl --dry-run --min-score 0.5", 0, "--column score=").expect(0, "is a picture's name");

    let drawn = json!([{ "x": 0, "y": 0, "width": 90, "height": 90, "rectanglelabels": ["dog"] }]);
    sandbox.write_rows("in.jsonl", &[json!({ "image_id": 1, "caption": "A dog runs.", "label": drawn })]);
    sandbox.fail("annotate in.jsonl --dry-run", 0, "--column regions=label");
    let rows = sandbox.annotate("in.jsonl --column regions=label --column category=rectanglelabels");
    assert_eq!(rows[0]["regions"][0]["category"], "dog");

    for (column, advice) in [("rect", "--column bbox=rect"), ("detection_boxes", "y before x")] {
        sandbox.write_rows("boxes.jsonl", &[json!({ "image_id": 1, column: [0, 0, 90, 90] })]);
        sandbox.fail("annotate clean.jsonl boxes.jsonl -o out", 1, advice);
    }
}

#[test]
fn ids_of_categories_need_their_names() {
    let (sandbox, clean) = with_clean_table();
    let coco = [("dog", 18), ("person", 1), ("horse", 19), ("bench", 15), ("frisbee", 34), ("truck", 8), ("kite", 38)];
    let place = |name: &str| coco.iter().position(|(known, _)| *known == name).unwrap();
    write_regions(&sandbox, |sides, name| json!({ "bbox": sides, "category_id": coco[place(name)].1 }));
    sandbox.fail("annotate in.jsonl -o by-coco", 0, "by COCO's list");
    assert_eq!(meaning(&sandbox.rows("by-coco")), meaning(&clean));

    write_regions(&sandbox, |sides, name| json!({ "bbox": sides, "category": place(name) }));
    sandbox.fail("annotate in.jsonl -o out", 1, "--categories FILE");
    let names = coco.map(|(name, _)| name);
    let lists = [
        ("names.txt", format!("\u{feff}{}\r\n", names.join("\r\n"))),
        (
            "names.csv",
            names.iter().rev().fold("id,name\n".into(), |text, name| format!("{text}{},{name}\n", place(name))),
        ),
        ("column.csv", format!("name\n{}", names.join("\n"))),
        (
            "wide.csv",
            names.iter().rev().enumerate().fold(",supercategory,id,name\n".into(), |text, (row, name)| {
                format!("{text}{row},thing,{},{name}\n", place(name))
            }),
        ),
        ("names.json", json!(names).to_string()),
        (
            "config.json",
            json!({ "id2label": names.iter().map(|name| (place(name).to_string(), *name)).collect::<Value>() })
                .to_string(),
        ),
    ];
    for (file, text) in lists {
        sandbox.write(file, text);
        assert_eq!(meaning(&sandbox.annotate(&format!("in.jsonl --categories {file}"))), meaning(&clean), "{file}");
    }
    for (text, fault) in [
        ("dog\nperson", "is not in the list that was given"),
        ("label\ndog\nperson", "may be a header or a name"),
        ("0,dog,animal\n1,person,person", "over two columns"),
        ("item {\n  id: 1\n  name: 'dog'\n}", "a label map is not read"),
    ] {
        sandbox.write("bad.txt", text);
        sandbox.fail("annotate in.jsonl -o out --categories bad.txt", 1, fault);
    }
    for (start, end) in [("LABEL_", ""), ("tensor(", "., device='cuda:0')")] {
        write_regions(
            &sandbox,
            |sides, name| json!({ "bbox": sides, "label": format!("{start}{}{end}", place(name)) }),
        );
        sandbox.fail("annotate in.jsonl -o out", 1, "--categories FILE");
        assert_eq!(meaning(&sandbox.annotate("in.jsonl --categories names.txt")), meaning(&clean));
    }
}

#[test]
fn a_score_is_kept_and_a_doubtful_box_loses_to_a_sure_one() {
    let sandbox = Sandbox::new();
    let dog = |bbox: [u32; 4], score: f64| json!({ "bbox": bbox, "category": "dog", "score": score });
    let regions = [dog([100, 50, 400, 400], 0.01), dog([20, 20, 90, 90], 0.95)];
    let row = json!({ "image_id": 1, "image_width": 640, "image_height": 480, "captions": ["A dog runs."], "regions": regions });
    sandbox.write_rows("in.jsonl", &[row]);
    let scores = |output: &str| {
        let row = sandbox.rows(output).remove(0);
        let score = |link: &Value| row["regions"][link["region_index"].as_u64().unwrap() as usize]["score"].clone();
        (list(&row["regions"]).len(), list(&row["entities"][0]["links"]).iter().map(score).collect::<Value>())
    };
    sandbox.fail("annotate in.jsonl -o all", 0, "no link to 1 box with a score under 0.1");
    sandbox.fail("annotate in.jsonl -o sure --min-score 0.95", 0, "left out 1 box");
    assert_eq!([scores("all"), scores("sure")], [(2, json!([0.95])), (1, json!([0.95]))]);
}

#[test]
fn an_output_is_in_pixels_whatever_made_it() {
    let (sandbox, clean) = with_clean_table();
    write_regions(
        &sandbox,
        |[x, y, w, h], name| json!({ "bbox": [x / 6.4, y / 4.8, (x + w) / 6.4, (y + h) / 4.8], "category": name }),
    );
    sandbox.write("keys.toml", "boxes = 'xyxy'\nbox_units = 'percent'");
    sandbox.succeed("annotate in.jsonl -o out --pipeline keys.toml");
    assert_eq!(meaning(&sandbox.annotate("out --pipeline keys.toml")), meaning(&clean));
    sandbox.fail("update out in.jsonl", 0, "6 unchanged");
}

#[test]
fn a_size_in_an_object_shows_that_points_are_centres() {
    let sandbox = Sandbox::new();
    let dog = |x: u32| json!({ "x": x, "y": 400, "width": 160, "height": 160, "class": "dog" });
    let row = json!({ "image_id": 1, "caption": "Some dogs.", "image": { "width": 640, "height": 480 }, "predictions": ([90, 200, 300, 400, 550].map(dog)) });
    sandbox.write_rows("in.jsonl", &[row]);
    sandbox.fail("annotate in.jsonl -o out", 1, "--boxes cxcywh");
    let row = sandbox.annotate("in.jsonl --boxes cxcywh").remove(0);
    assert_eq!(json!([row["image_width"], row["regions"][0]["x"]]), json!([640, 10.0]));
}
