//! The `annotations` of a COCO file, sorted by image as they are read.

use std::fmt;

use compact_str::CompactString;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;
use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};

use crate::engine::rows::BoxForm;
use crate::engine::rows::scalar::Scalar;
use crate::formats::join::{Image, Instance};

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an annotation with an image_id")]
struct AnnotationRecord {
    id: Scalar,
    image_id: Scalar,
    caption: Scalar,
    bbox: Scalar,
    category_id: Scalar,
    iscrowd: Scalar,
    score: Scalar,
    confidence: Scalar,
    bbox_mode: Scalar,
    /// In a panoptic file, an annotation is all of an image's boxes.
    segments_info: Option<Vec<AnnotationRecord>>,
}

#[derive(Default)]
pub(super) struct Annotations {
    pub images: indexmap::IndexMap<CompactString, Image, FxBuildHasher>,
    pub category_ids: IndexSet<Option<CompactString>, FxBuildHasher>,
    /// Entries that name no image.
    pub strays: Vec<String>,
    pub is_panoptic: bool,
}

impl Annotations {
    fn add(&mut self, index: usize, mut record: AnnotationRecord) {
        let image_id = std::mem::take(&mut record.image_id).short_name("image_id");
        let image = match image_id.and_then(|id| id.ok_or_else(|| "image_id is missing".into())) {
            Ok(id) => self.images.entry(id).or_default(),
            Err(fault) => return self.strays.push(format!("annotations[{index}]: {fault}")),
        };
        let added = match record.segments_info.take() {
            Some(segments) => {
                self.is_panoptic = true;
                segments.into_iter().try_for_each(|segment| segment.add_to(image, &mut self.category_ids))
            }
            None => record.add_to(image, &mut self.category_ids),
        };
        if let Err(fault) = added {
            image.fault.get_or_insert(format!("annotations[{index}]: {fault}"));
        }
    }
}

impl AnnotationRecord {
    fn add_to(
        self,
        image: &mut Image,
        category_ids: &mut IndexSet<Option<CompactString>, FxBuildHasher>,
    ) -> Result<(), String> {
        let id = self.id.short_name("id")?;
        let is_box = self.bbox != Scalar::Null || self.category_id != Scalar::Null;
        if self.caption != Scalar::Null || !is_box {
            image.captions.push((id.clone(), self.caption.text("caption")?.into()));
        }
        if is_box {
            let (category, _) = category_ids.insert_full(self.category_id.short_name("category_id")?);
            let score = self.score.or(self.confidence).number("score")?;
            let instance = Instance::new(id, self.bbox.bbox()?, score, category, self.iscrowd.flag("iscrowd")?);
            image.instances.push(Instance { form: BoxForm::of_mode(&self.bbox_mode), ..instance });
        }
        Ok(())
    }
}

impl<'de> Deserialize<'de> for Annotations {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Annotations {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of annotations")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut records: A) -> Result<Self, A::Error> {
        for (index, record) in std::iter::from_fn(|| records.next_element().transpose()).enumerate() {
            self.add(index, record?);
        }
        Ok(self)
    }
}
