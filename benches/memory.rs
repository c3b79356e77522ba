//! Peak memory on two workers, as the corpus grows and for COCO files of train2017's size.
//!
//! `IMAGES` lists the corpus sizes.

mod support;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use serde_json::Value;
use support::{Build, corpus, shared};

/// train2017 has 118,287 images, and val2017 5,000.
const COPIES: u64 = 24;

fn main() {
    let folder = tempfile::tempdir().unwrap();
    let output = folder.path().join("out");
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/scenes.jsonl");
    for build in [Build::Full, Build::Light] {
        let cost = build.annotate(&[&example], "coco", &output, 2);
        println!("{build:?}, the example: {:.0} MB, {:.2} CPU-seconds", cost.peak_megabytes, cost.cpu_seconds);
    }
    for images in std::env::var("IMAGES").unwrap_or("25000 250000".into()).split(' ').map(|size| size.parse().unwrap())
    {
        let input = corpus(folder.path(), images);
        for build in [Build::Full, Build::Light] {
            let cost = build.annotate(&[&input], "coco", &output, 2);
            println!("{build:?}, {images} images: {:.0} MB, {:.0} s", cost.peak_megabytes, cost.wall_seconds);
        }
    }
    let [captions, instances] = ["captions.json", "instances.json"].map(|name| folder.path().join(name));
    enlarge("captions.json", &captions);
    enlarge("instances.json", &instances);
    let cost = Build::Light.annotate(&[&captions, &instances], "coco", &output, 2);
    let size = instances.metadata().unwrap().len() / 1_000_000;
    println!(
        "Light, {} images as COCO JSON, with {size} MB of instances: {:.0} MB, {:.0} s",
        COPIES * 5000,
        cost.peak_megabytes,
        cost.wall_seconds
    );
}

/// Repeats one of val2017's files under new ids, and gives each box a polygon of the usual length.
fn enlarge(name: &str, target: &Path) {
    let source: Value =
        serde_json::from_slice(&std::fs::read(shared("data/coco-val2017").join(name)).unwrap()).unwrap();
    let polygon: Vec<f64> = (0..58).map(|corner| f64::from(10_001 + 731 * corner) / 100.0).collect();
    let mut out = BufWriter::new(File::create(target).unwrap());
    write!(out, "{{\"categories\":{}", source["categories"]).unwrap();
    for (list, id) in [("images", "id"), ("annotations", "image_id")] {
        let mut separator = format!(",\"{list}\":[");
        for (copy, item) in
            (0..COPIES).flat_map(|copy| source[list].as_array().unwrap().iter().map(move |item| (copy, item)))
        {
            let mut item = item.clone();
            item[id] = (item[id].as_u64().unwrap() + copy * 1_000_000).into();
            if item.get("bbox").is_some() {
                item["segmentation"] = serde_json::json!([polygon]);
            }
            write!(out, "{}{item}", std::mem::replace(&mut separator, ",".into())).unwrap();
        }
        write!(out, "]").unwrap();
    }
    write!(out, "}}").and_then(|()| out.flush()).unwrap();
}
