//! Pictures, through a tiny OWL-ViT of random weights. tests/real_data holds the real one to its figures.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use fastrand::Rng;
use image::{DynamicImage, ImageFormat, RgbImage};
use safetensors::tensor::{Dtype, TensorView};
use serde_json::{Value, json};

use crate::support::{Sandbox, decisions, gold_scene, list, scenes};

const TINY: &str = "--pipeline tiny.toml --images pictures";

fn with_vision() -> Sandbox {
    let sandbox = Sandbox::new();
    let mut random = Rng::with_seed(1);
    let mut shapes = Vec::new();
    let mut affine = |name: String, shape: &[usize]| {
        shapes.extend([(format!("{name}.weight"), shape.to_vec()), (format!("{name}.bias"), vec![shape[0]])])
    };
    for tower in ["owlvit.text_model", "owlvit.vision_model"] {
        for name in
            ["self_attn.q_proj", "self_attn.k_proj", "self_attn.v_proj", "self_attn.out_proj", "mlp.fc1", "mlp.fc2"]
        {
            affine(format!("{tower}.encoder.layers.0.{name}"), &[8, 8]);
        }
        for name in [
            "encoder.layers.0.layer_norm1",
            "encoder.layers.0.layer_norm2",
            "final_layer_norm",
            "pre_layernorm",
            "post_layernorm",
        ] {
            affine(format!("{tower}.{name}"), &[8]);
        }
        affine(format!("{tower}.embeddings.position_embedding"), &[17, 8]);
    }
    let heads = [
        ("class_head.dense0", 512),
        ("class_head.logit_shift", 1),
        ("class_head.logit_scale", 1),
        ("owlvit.text_projection", 512),
    ];
    for (name, outputs) in
        heads.into_iter().chain([("box_head.dense0", 8), ("box_head.dense1", 8), ("box_head.dense2", 4)])
    {
        affine(name.into(), &[outputs, 8]);
    }
    affine("layer_norm".into(), &[8]);
    affine("owlvit.text_model.embeddings.token_embedding".into(), &[514, 8]);
    affine("owlvit.vision_model.embeddings.patch_embedding".into(), &[8, 3, 8, 8]);
    shapes.push(("owlvit.vision_model.embeddings.class_embedding".into(), vec![8]));
    let values: Vec<Vec<u8>> = shapes
        .iter()
        .map(|(_, shape)| (0..shape.iter().product()).flat_map(|_| (random.f32() - 0.5).to_le_bytes()).collect())
        .collect();
    let views = shapes
        .iter()
        .zip(&values)
        .map(|((name, shape), bytes)| (name, TensorView::new(Dtype::F32, shape.clone(), bytes).unwrap()));
    sandbox.write("owl/model.safetensors", safetensors::serialize(views, None).unwrap());
    let tower = json!({ "num_hidden_layers": 1, "num_attention_heads": 2 });
    sandbox.write(
        "owl/config.json",
        json!({ "model_type": "owlvit", "text_config": tower, "vision_config": tower }).to_string(),
    );
    sandbox.write("owl/merges.txt", "#version: 0.2\n");
    sandbox.write(
        "tiny.toml",
        "pictures.vision = 'owl'\ninference.detection_threshold = 0\ntraining = { epochs = 0, tagger_epochs = 0 }",
    );
    sandbox
}

fn picture(width: u32, height: u32) -> DynamicImage {
    RgbImage::from_fn(width, height, |x, y| [(255 * x / width) as u8, (255 * y / height) as u8, 90].into()).into()
}

fn encoded(picture: &DynamicImage, format: ImageFormat) -> Vec<u8> {
    let mut bytes = std::io::Cursor::new(Vec::new());
    picture.write_to(&mut bytes, format).unwrap();
    bytes.into_inner()
}

fn with_pictures(count: usize) -> Sandbox {
    let sandbox = with_vision();
    (0..count).for_each(|number| {
        sandbox.write(&format!("pictures/{number}.jpg"), encoded(&picture(64, 48), ImageFormat::Png))
    });
    sandbox
}

#[test]
fn a_picture_that_cannot_be_used_is_reported_and_its_scene_annotated_without() {
    let sandbox = with_pictures(1);
    let mut rows = scenes(10);
    let jpeg = encoded(&picture(320, 240), ImageFormat::Jpeg);
    sandbox.write("pictures/1.jpg", encoded(&picture(640, 480).grayscale(), ImageFormat::Jpeg));
    sandbox.write("pictures/3.jpg", &jpeg[..jpeg.len() / 2]);
    sandbox.write("pictures/4.jpg", "<html>404</html>");
    sandbox.write("secret.jpg", &jpeg);
    std::os::unix::fs::symlink("../secret.jpg", sandbox.path("pictures/7.jpg")).unwrap();
    (rows[5]["file_name"], rows[6]["file_name"]) = (json!("../secret.jpg"), json!(sandbox.path("secret.jpg")));
    rows[8]["file_name"] = Value::Null;
    sandbox.write("pictures/9.jpg", "");
    sandbox.write_rows("in.jsonl", &rows);

    sandbox.fail(&format!("annotate in.jsonl -o out {TINY}"), 0, "annotated 8 scenes without pixels");
    let seen = sandbox.rows("out");
    let unseen = sandbox.annotate("in.jsonl");
    assert!(seen[0] != unseen[0] && seen[1] != unseen[1]);
    assert_eq!(decisions(&seen[2..]), decisions(&unseen[2..]));
    let reasons =
        ["missing", "truncated", "not a JPEG", "outside", "outside", "symbolic link", "no file_name", "not a JPEG"];
    for (fault, reason) in sandbox.read_json("out/_run/picture-faults.jsonl").iter().zip(reasons) {
        assert!(fault["reason"].as_str().unwrap().contains(reason), "{fault}");
    }
    sandbox.fail("annotate in.jsonl -o out --pipeline tiny.toml", 1, "--images; pass --overwrite");
    sandbox.fail("annotate in.jsonl -o other --images nowhere", 1, "no such folder of pictures");
}

#[test]
fn a_store_that_fails_over_a_picture_ends_the_run_and_is_not_recorded() {
    let sandbox = with_vision();
    sandbox.write_rows("in.jsonl", &scenes(1));
    let annotate = |status: &'static str| {
        let store = TcpListener::bind("127.0.0.1:0").unwrap();
        let endpoint = format!("http://{}", store.local_addr().unwrap());
        std::thread::spawn(move || {
            for mut socket in store.incoming().flatten() {
                BufReader::new(&socket)
                    .lines()
                    .map_while(Result::ok)
                    .take_while(|line| !line.is_empty())
                    .for_each(drop);
                let _ = write!(socket, "HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
            }
        });
        let variables = [("AWS_ENDPOINT_URL", &*endpoint), ("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "b")];
        sandbox
            .start_with("annotate in.jsonl -o out --pipeline tiny.toml --images s3://data/pictures", &variables)
            .wait()
    };
    annotate("503 Slow Down").expect(1, "s3://data/pictures/0.jpg");
    assert!(sandbox.parts("out").is_empty());
    annotate("404 Not Found").expect(0, "0.jpg is missing");
}

#[test]
fn the_devices_thread_and_the_cache_change_no_decision() {
    let sandbox = with_pictures(6);
    sandbox.write_rows("few.jsonl", &scenes(6));
    let plain = sandbox.annotate(&format!("few.jsonl {TINY}"));
    for _ in ["fills the cache", "reads it"] {
        assert_eq!(sandbox.annotate(&format!("few.jsonl {TINY} --cache seen")), plain);
    }
    sandbox.write("many.json", json!(scenes(2500)).to_string());
    sandbox.write("gather.toml", "scoring.gather = true");
    assert_eq!(
        decisions(&sandbox.annotate("many.json --pipeline gather.toml --workers 4")),
        decisions(&sandbox.annotate("many.json"))
    );
}

#[test]
fn a_scene_without_boxes_gets_detected_ones_that_fit_its_declared_size() {
    let sandbox = with_pictures(4);
    let mut rows = scenes(4);
    rows[..3].iter_mut().for_each(|row| row["regions"] = json!([]));
    sandbox.write_rows("in.jsonl", &rows);
    assert_eq!(sandbox.annotate(&format!("in.jsonl {TINY}"))[0]["regions"], json!([]));
    sandbox.succeed(&format!("annotate in.jsonl -o out --limit 3 {TINY}"));
    sandbox.succeed("update out in.jsonl");
    let found = sandbox.rows("out");
    for row in &found[..3] {
        let regions = list(&row["regions"]);
        let entities = list(&row["entities"]);
        let end =
            |region: &Value, edge: &str, side: &str| region[edge].as_f64().unwrap() + region[side].as_f64().unwrap();
        assert!(regions.iter().all(|region| region["detected"] == true
            && end(region, "x", "width") < 640.2
            && end(region, "y", "height") < 480.2));
        assert!(regions.iter().any(|region| end(region, "x", "width") > 64.0));
        assert!(entities.iter().all(|entity| !list(&entity["links"]).is_empty()));
        let links = || entities.iter().flat_map(|entity| list(&entity["links"]));
        assert!((0..regions.len()).all(|index| links().any(|link| link["region_index"] == index)));
    }
    assert!(list(&found[3]["regions"]).iter().all(|region| region["detected"] == false));
    assert_eq!(sandbox.json("stats out/scenes")["images"], 4);
    sandbox.fail("update out in.jsonl", 0, "4 unchanged");
    assert_eq!(sandbox.annotate("out")[0]["regions"], json!([]));
}

#[test]
fn a_row_without_a_size_gets_its_pictures() {
    let sandbox = with_pictures(1);
    let regions = [json!({ "cx": 0.5, "cy": 0.5, "w": 0.25, "h": 0.5, "label": "dog" })];
    sandbox.write_rows("in.jsonl", &[json!({ "file_name": "0.jpg", "captions": ["A dog."], "regions": regions })]);
    sandbox.fail("annotate in.jsonl -o out", 1, "--images");
    let row = sandbox.annotate(&format!("in.jsonl {TINY}")).remove(0);
    assert_eq!([&row["image_width"], &row["image_height"]], [64, 48]);
    assert_eq!(["x", "y", "width", "height"].map(|side| &row["regions"][0][side]), [24.0, 12.0, 16.0, 24.0]);
}

#[test]
fn pixel_heads_train_on_pictures() {
    let sandbox = with_pictures(12);
    sandbox.write_rows("gold.jsonl", &(0..13).map(gold_scene).collect::<Vec<_>>());
    sandbox.fail(&format!("train gold.jsonl -o my.model {TINY} --cache seen"), 0, "12.jpg is missing");
    let figures = sandbox.json("eval gold.jsonl --model my.model --images pictures --limit 12");
    assert!(figures["grounding_f1"].as_f64() > Some(90.0), "{figures}");
    let figures = sandbox.json("eval gold.jsonl --model my.model --images pictures --limit 12 --detect");
    assert!(figures["detection_recall_at_1"].is_number() && figures["grounding_f1"].is_null());
    sandbox.succeed("eval gold.jsonl --model my.model --images pictures --pipeline cca");
    sandbox.fail("eval gold.jsonl --pipeline cca", 2, "needs --images");
}

/// Only the features tell which of two like boxes is the lone creature.
#[test]
fn regions_features_may_be_a_column() {
    let sandbox = Sandbox::new();
    let mut random = Rng::with_seed(2);
    let mut scene = |number: usize| {
        let mut row = gold_scene(number);
        let lone = random.usize(..2);
        row["entities"][2]["links"][0]["region_index"] = lone.into();
        for region in 0..3 {
            let look = [region == lone, region == 1 - lone, region == 2].map(|on| f32::from(on) + 0.1 * random.f32());
            row["regions"][region]["features"] = json!(look);
        }
        row
    };
    sandbox.write_rows("train.jsonl", &(0..300).map(&mut scene).collect::<Vec<_>>());
    sandbox.write_rows("test.jsonl", &(300..400).map(&mut scene).collect::<Vec<_>>());
    sandbox.succeed("train train.jsonl -o my.model --pipeline pixel-heads");
    let [blind, seeing] = ["--pipeline coco", "--model my.model"]
        .map(|model| sandbox.json(&format!("eval test.jsonl {model}"))["grounding_f1"].as_f64().unwrap());
    assert!(seeing > 98.0 && blind < 95.0, "{seeing} with features, and {blind} without");
    sandbox.write_rows("bare.jsonl", &scenes(1));
    sandbox.fail("annotate bare.jsonl -o out --model my.model", 0, "region 0 has 0 features, and should have 3");
}

#[test]
fn parts_and_clothes_go_to_their_owners() {
    let sandbox = Sandbox::new();
    let captions = [
        "A woman in a red shirt and jeans raises her hand.",
        "A dog wags its tail beside a man wearing a hat.",
        "A shirt hangs on a line.",
    ];
    sandbox.write_rows("in.jsonl", &captions.map(|caption| json!({ "image_id": caption, "captions": [caption] })));
    let mut found = Vec::new();
    for row in sandbox.annotate("in.jsonl") {
        let label = |entity: &Value| row["entities"][entity.as_u64().unwrap() as usize]["label"].as_str().unwrap();
        found.extend(
            list(&row["relations"])
                .iter()
                .map(|r| format!("{} {} {}", label(&r["source"]), r["kind"].as_str().unwrap(), label(&r["target"]))),
        );
    }
    assert_eq!(
        found,
        ["woman wears shirt", "woman wears jean", "hand part_of woman", "tail part_of dog", "man wears hat"]
    );
}
