//! Seeded fuzzing of every reader: damaged files give rows or an error, and never a panic.
//!
//! `FUZZ_ROUNDS` sets a longer run.

use std::path::Path;

use fastrand::Rng;

use super::{Input, Options, PartEncoder, Row, TableVersion};
use crate::engine::{Engine, Pipeline};
use crate::error::Result;

const ROW: &str = r#"{"image_id":"a","image_width":64,"image_height":48,"note":[1.50],"captions":[{"caption_id":1,"text":"Two cafés’ dogs 🐕 run."},"It naps"],"regions":[{"x":1,"y":2,"width":30,"height":20,"category":"dog","crowd":0}],"mentions":[{"caption_index":0,"char_start":0,"char_end":15,"entity_index":0},{"caption_index":1,"char_start":0,"char_end":2,"entity_index":1}],"entities":[{"type":"animals","links":[{"region_index":0}]},{"links":[]}],"relations":[{"kind":"subset","source":1,"target":0}]}"#;
const COCO: &str = r#"{"images":[{"id":1,"width":64,"height":48}],"annotations":[{"id":2,"image_id":1,"caption":"A man's dog, naïve."},{"id":3,"image_id":1,"bbox":[1,2,30,20],"category_id":18,"iscrowd":0}],"categories":[{"id":18,"name":"dog"}]}"#;
const SHEET: &str =
    "image_id;caption;bbox;label;score\r\n1;\"A \"\"café\"\";\ndog.\";[1, 2, 30, 20];dog;0,5\r\n2;A cat.;;;\r\n";
const TOKENS: &str = "a.jpg#0\tA café’s dog .\na.jpg#1\tIt \"naps .\n";
const SENTENCES: &str = "[/EN#1/people Two men] see [/EN#0/notvisual it] .\n[/EN#2/people/other A mán] runs .\n";
const BOXES: &str = "<annotation><size><width>64</width><height>48</height></size><object><name>1</name><name>2</name><bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object><object><name>1</name><bndbox><xmin>11</xmin><ymin>2</ymin><xmax>19</xmax><ymax>9</ymax></bndbox></object></annotation>";
const SNIPPETS: &[&str] = &[
    "null",
    "-1",
    "1e999",
    "1e300",
    "4294967296",
    "0.5",
    "[]",
    "{}",
    "\"\"",
    "\n",
    "[/EN#",
    "]",
    "\u{feff}",
    "\\ud800",
    "é\u{301}",
    "ﬁ",
    "İ",
    "'s",
    "\u{0}",
];

fn damaged(sample: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = sample.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let word = bytes[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let (removed, inserted) = match random.u8(..5) {
            0 => (1, vec![random.u8(..)]),
            1 => (random.usize(..40), Vec::new()),
            2 => (0, sample[random.usize(..sample.len())..].iter().take(30).copied().collect()),
            _ => (word, SNIPPETS[random.usize(..SNIPPETS.len())].into()),
        };
        bytes.splice(start..bytes.len().min(start + removed), inserted);
    }
    bytes
}

fn read(path: &Path, labels: bool) -> Result<Vec<Row>> {
    let mut input = Input::open(&[path.display().to_string()], Options { labels, ..Options::default() })?;
    input.check()?;
    let units: Result<Vec<_>> = (0..input.units()).map(|unit| input.read(unit)).collect();
    Ok(units?.into_iter().flat_map(|unit| unit.rows).collect())
}

#[test]
fn damaged_files_never_panic() {
    let folder = tempfile::tempdir().unwrap();
    let pipeline = Pipeline::default();
    let path = |name: &str| folder.path().join(name);
    let encoder = PartEncoder::new(TableVersion::NEWEST, &[], &pipeline, "");
    let engine = Engine::new().unwrap();
    let annotate = |rows: Vec<Row>| {
        rows.iter().cloned().filter_map(Row::into_gold).for_each(|gold| drop(gold.check(&pipeline.limits)));
        let scenes = rows.into_iter().filter_map(|row| row.parsed.ok()?.into_scene().ok());
        let solved = engine.run(scenes.map(Ok)).unwrap();
        solved.into_iter().flatten().map(|(scene, solution)| (scene, solution.annotation)).collect::<Vec<_>>()
    };
    ["Sentences", "Annotations"].iter().for_each(|name| std::fs::create_dir_all(path("flickr").join(name)).unwrap());
    std::fs::write(path("flickr/Annotations/1.xml"), BOXES).unwrap();
    std::fs::write(path("rows.jsonl"), ROW).unwrap();
    let mut rows = encoder.start_part();
    annotate(read(&path("rows.jsonl"), true).unwrap())
        .into_iter()
        .for_each(|(scene, annotation)| rows.push(scene, annotation));
    let parquet = encoder.encode(rows, &[], vec![true]).unwrap();
    let samples = [
        ("rows.jsonl", "rows.jsonl", format!("{ROW}\n{ROW}\n").into_bytes()),
        ("rows.json", "rows.json", format!("[{ROW},\n{ROW}]").into_bytes()),
        ("coco.json", "coco.json", COCO.into()),
        ("sheet.csv", "sheet.csv", SHEET.into()),
        ("captions.token", "captions.token", TOKENS.into()),
        ("rows.parquet", "rows.parquet", parquet),
        ("flickr", "flickr/Sentences/1.txt", SENTENCES.into()),
        ("flickr", "flickr/Annotations/1.xml", BOXES.into()),
    ];
    let rounds = std::env::var("FUZZ_ROUNDS").map_or(600, |rounds| rounds.parse().unwrap());
    for (input, file, sample) in samples {
        let mut random = Rng::with_seed(7);
        let mut annotated = 0;
        for _ in 0..rounds {
            std::fs::write(path(file), damaged(&sample, &mut random)).unwrap();
            for (scene, annotation) in
                annotate(read(&path(input), random.bool() && input != "coco.json").unwrap_or_default())
            {
                crate::scene::Gold::from_annotation(scene, &annotation).check(&pipeline.limits).unwrap();
                annotated += 1;
            }
        }
        assert!(annotated > 0, "{file}: no damaged file got as far as the solver");
        std::fs::write(path(file), &sample).unwrap();
    }
}

#[test]
fn every_line_is_in_exactly_one_unit() {
    let folder = tempfile::tempdir().unwrap();
    let mut random = Rng::with_seed(3);
    let line = |id: usize, length: usize| format!(r#"{{"image_id":{id},"captions":[]}}"#) + &" ".repeat(length) + "\n";
    // The second line starts exactly at a unit's edge, the third a byte before one, and the fourth spans several.
    let mut text = String::new();
    for (id, end) in [1 << 20, (2 << 20) - 1, (2 << 20) + 100, 5 << 20].into_iter().enumerate() {
        text += line(id, 0).trim_end();
        text += &(" ".repeat(end - text.len() - 1) + "\n");
    }
    (4..3000).for_each(|id| text += &line(id, random.usize(..2000)));
    std::fs::write(folder.path().join("rows.jsonl"), &text).unwrap();
    std::fs::write(folder.path().join("rows.jsonl.zst"), zstd::encode_all(text.as_bytes(), 1).unwrap()).unwrap();
    for name in ["rows.jsonl", "rows.jsonl.zst"] {
        let input = Input::open(&[folder.path().join(name).display().to_string()], Options::default()).unwrap();
        let mut order: Vec<usize> = (0..input.units()).collect();
        assert_eq!(order.len(), 8);
        for _ in 0..4 {
            let rows = order.iter().flat_map(|&unit| input.read(unit).unwrap().rows);
            let mut ids: Vec<usize> = rows.map(|row| row.parsed.unwrap().image_id().parse().unwrap()).collect();
            ids.sort_unstable();
            assert!(ids.into_iter().eq(0..3000), "{name} in the order {order:?}");
            random.shuffle(&mut order);
        }
    }
}
