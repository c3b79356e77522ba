//! The formats of phrase grounding, which have a record for each caption: MDETR's, ODVG and GRIT.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufWriter, Seek, Write};

use parquet::arrow::ArrowWriter;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::row::{Exported, corners, tidy};
use super::{Exporter, Written, close, tables, write_line};
use crate::formats::PassthroughColumns;
use crate::formats::table::schema_of;
use crate::scene::slice_chars;

/// MDETR's mixed loader looks for such a picture in COCO's folder, and for any other in Visual Genome's.
const DATA_SOURCE: &str = "coco";

pub(super) struct Mdetr {
    images: BufWriter<File>,
    /// They come after all the images, so they wait in a file of their own.
    annotations: BufWriter<File>,
    image_count: u64,
    annotation_count: u64,
}

impl Mdetr {
    pub fn new(mut images: BufWriter<File>, spare: File) -> std::io::Result<Self> {
        images.write_all(
            br#"{"info":{},"licenses":[],"categories":[{"id":1,"name":"object","supercategory":"object"}],"images":["#,
        )?;
        Ok(Self { images, annotations: BufWriter::new(spare), image_count: 0, annotation_count: 0 })
    }
}

/// Writes a list's next item, which is given its number from 1.
fn append(out: &mut dyn Write, count: &mut u64, item: impl FnOnce(u64) -> Value) -> Written {
    out.write_all(if *count > 0 { b"," } else { b"" })?;
    *count += 1;
    write_line(out, &item(*count))
}

impl Exporter for Mdetr {
    fn add(&mut self, rows: Vec<Exported>, _: PassthroughColumns) -> Written {
        for (row, (index, caption)) in
            rows.iter().flat_map(|row| row.scene.captions.iter().enumerate().map(move |caption| (row, caption)))
        {
            let mut regions = BTreeMap::new();
            let mut phrases = Vec::new();
            let id = &row.scene.image_id;
            for mention in row.mentions(index) {
                let span = [mention.char_start, mention.char_end];
                let boxes = row.boxes(mention);
                phrases.extend((!boxes.is_empty()).then_some([span]));
                boxes.into_iter().for_each(|(link, rect)| {
                    regions.entry(link.region_index).or_insert((rect, Vec::new())).1.push(span)
                });
            }
            let original_id =
                id.parse::<i64>().ok().filter(|number| number.to_string() == *id).map_or(json!(id), Value::from);
            append(&mut self.images, &mut self.image_count, |id| {
                json!({
                    "id": id, "file_name": row.file_name(), "width": row.scene.image_width, "height": row.scene.image_height,
                    "caption": caption.text, "original_img_id": original_id, "sentence_id": row.caption_keys[index],
                    "tokens_positive_eval": phrases, "dataset_name": "entiflow", "data_source": DATA_SOURCE,
                })
            })?;
            for (region, (rect, spans)) in regions {
                append(&mut self.annotations, &mut self.annotation_count, |id| {
                    json!({
                        "id": id, "image_id": self.image_count, "category_id": 1, "tokens_positive": spans,
                        "bbox": ([rect.left, rect.top, rect.width(), rect.height()].map(tidy)), "area": tidy(rect.area()),
                        "iscrowd": u8::from(row.scene.regions[region].crowd),
                    })
                })?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Written {
        let mut annotations = self.annotations.into_inner()?;
        annotations.rewind()?;
        self.images.write_all(br#"],"annotations":["#)?;
        std::io::copy(&mut annotations, &mut self.images)?;
        self.images.write_all(b"]}\n")?;
        close(self.images)
    }
}

/// A region is one box, as Open-GroundingDino needs. A caption with no box is left out, since both trainers fail on one.
pub(super) fn write_odvg(out: &mut dyn Write, row: &Exported) -> Written {
    for (index, caption) in row.scene.captions.iter().enumerate() {
        // mmdetection strips a caption and lowers its case, and keeps the offsets. Only İ gets longer in lower case.
        let stripped = caption.text.trim_matches(is_python_space).replace('İ', "I");
        let lost = caption.text.chars().take_while(|&letter| is_python_space(letter)).count();
        let length = stripped.chars().count();
        let mut regions = Vec::new();
        for mention in row.mentions(index) {
            let [start, end] = [mention.char_start, mention.char_end].map(|edge| edge.saturating_sub(lost).min(length));
            let phrase = slice_chars(&stripped, start, end);
            for [left, top, right, bottom] in row.boxes(mention).iter().map(|(_, rect)| corners(rect)) {
                // mmdetection drops a thinner box, which could leave it a caption with none.
                if start < end && right - left >= 1.0 && bottom - top >= 1.0 {
                    let bbox = [left, top, right, bottom];
                    regions.push(json!({ "bbox": bbox, "phrase": phrase, "tokens_positive": [[start, end]] }));
                }
            }
        }
        if !regions.is_empty() {
            let width = row.scene.image_width;
            let height = row.scene.image_height;
            let grounding = json!({ "caption": stripped, "regions": regions });
            write_line(
                out,
                &json!({ "filename": row.file_name(), "height": height, "width": width, "grounding": grounding }),
            )?;
        }
    }
    Ok(())
}

fn is_python_space(letter: char) -> bool {
    letter.is_whitespace() || ('\u{1c}'..='\u{1f}').contains(&letter)
}

#[derive(Serialize, Deserialize)]
struct GritRow {
    key: String,
    image_id: String,
    file_name: String,
    caption: String,
    width: u32,
    height: u32,
    /// Each is the span, the corners in fractions of the picture, and the confidence.
    noun_chunks: Vec<Vec<f64>>,
    ref_exps: Vec<Vec<f64>>,
}

fn grit_rows(row: &Exported) -> impl Iterator<Item = GritRow> {
    row.scene.captions.iter().enumerate().filter_map(move |(index, caption)| {
        let [width, height] = row.scene.size()?;
        let mut noun_chunks = Vec::new();
        for mention in row.mentions(index) {
            for (link, rect) in row.boxes(mention) {
                let corners = corners(&rect.scaled([width, height].map(|side| f64::from(side).recip())));
                let span = [mention.char_start as f64, mention.char_end as f64];
                noun_chunks.push([&span[..], &corners, &[tidy(link.link_confidence.into())]].concat());
            }
        }
        let image_id = row.scene.image_id.clone();
        let caption = caption.text.clone();
        let key = format!("{image_id}#{}", row.caption_keys[index]);
        let ref_exps = noun_chunks.clone();
        Some(GritRow { key, image_id, file_name: row.file_name(), caption, width, height, noun_chunks, ref_exps })
    })
}

pub(super) fn write_grit(out: &mut dyn Write, row: &Exported) -> Written {
    grit_rows(row).try_for_each(|row| write_line(out, &row))
}

pub(super) struct GritTable(ArrowWriter<BufWriter<File>>);

impl GritTable {
    pub fn new(file: BufWriter<File>) -> parquet::errors::Result<Self> {
        tables::writer(file, arrow::datatypes::Schema::new(schema_of::<GritRow>()).into()).map(Self)
    }
}

impl Exporter for GritTable {
    fn add(&mut self, rows: Vec<Exported>, _: PassthroughColumns) -> Written {
        Ok(self.0.write(&tables::batch(rows.iter().flat_map(grit_rows))?)?)
    }

    fn finish(self: Box<Self>) -> Written {
        close(self.0.into_inner()?)
    }
}
