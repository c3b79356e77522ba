//! COCO Entities (Cornia et al., 2019): one JSON object, by image and then by caption.

use std::fs::File;
use std::io::{BufWriter, Write};

use indexmap::IndexMap;
use serde_json::{Map, Value, json};

use super::row::{Exported, corners};
use super::{Exporter, Written, close, write_line};
use crate::formats::PassthroughColumns;
use crate::scene::Mention;

/// The class of a chunk that has no box.
const UNMATCHED: &str = "_";

pub(super) struct CocoEntities {
    out: BufWriter<File>,
    split: String,
    separator: &'static str,
}

impl CocoEntities {
    pub fn new(mut out: BufWriter<File>, split: &str) -> std::io::Result<Self> {
        out.write_all(b"{").map(|()| Self { out, split: split.into(), separator: "" })
    }

    fn caption(&self, row: &Exported, index: usize) -> Value {
        let class = |mention: &Mention| match mention.entity_index.map(|entity| &row.annotation.entities[entity]) {
            Some(_) if row.boxes(mention).is_empty() => UNMATCHED,
            Some(entity) if entity.categories.len() == 1 => &entity.categories[0],
            Some(entity) => &entity.label,
            None => UNMATCHED,
        };
        let mentions = row.mentions(index);
        let mut detections = IndexMap::<&str, Vec<(usize, [f64; 4])>>::new();
        for &mention in &mentions {
            for (link, rect) in row.boxes(mention) {
                let boxes = detections.entry(class(mention)).or_default();
                let detection = (link.region_index, corners(&rect));
                boxes.extend((!boxes.contains(&detection)).then_some(detection));
            }
        }
        let words = row.scene.captions[index].text.split([' ', '\t']).scan(0, |next, word| {
            let start = *next;
            let end = *next + word.chars().count();
            *next = end + 1;
            Some(
                mentions
                    .iter()
                    .find(|mention| mention.char_start < end && start < mention.char_end)
                    .map(|mention| class(mention)),
            )
        });
        let matched = mentions.iter().filter(|mention| class(mention) != UNMATCHED);
        let chunks: Vec<_> = matched.map(|mention| (as_key(&mention.phrase), class(mention))).collect();
        json!({ "det_sequences": words.collect::<Vec<_>>(), "noun_chunks": chunks, "detections": detections, "split": self.split })
    }
}

/// A caption as show-control-and-tell looks it up.
fn as_key(text: &str) -> String {
    text.to_lowercase().replace('\t', " ").replace('\n', "")
}

impl Exporter for CocoEntities {
    fn add(&mut self, rows: Vec<Exported>, _: PassthroughColumns) -> Written {
        for row in rows {
            let mut captions = Map::new();
            for (index, caption) in row.scene.captions.iter().enumerate() {
                captions.entry(as_key(&caption.text)).or_insert_with(|| self.caption(&row, index));
            }
            write!(self.out, "{}{}:", std::mem::replace(&mut self.separator, ","), json!(row.scene.image_id))?;
            write_line(&mut self.out, &captions)?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Written {
        self.out.write_all(b"}\n")?;
        close(self.out)
    }
}
