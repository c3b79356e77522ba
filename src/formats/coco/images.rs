//! The `images` of a COCO file. In Karpathy's splits they hold the captions, and in MDETR's each is one caption.

use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};

use crate::engine::rows::scalar::Scalar;
use crate::formats::join::Image;

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an image with an id")]
struct ImageRecord {
    id: Scalar,
    file_name: Scalar,
    width: Scalar,
    height: Scalar,
    /// LVIS has only this for a name.
    coco_url: Scalar,

    cocoid: Scalar,
    filename: Scalar,
    filepath: Scalar,
    split: Scalar,
    sentences: Option<Vec<Sentence>>,

    caption: Scalar,
    original_img_id: Scalar,
    original_id: Scalar,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a sentence with its text as raw")]
struct Sentence {
    sentid: Scalar,
    raw: Scalar,
}

#[derive(Default)]
pub(super) struct Listing {
    pub entries: Vec<Entry>,
    /// Entries that have no id.
    pub strays: Vec<String>,
    pub has_sentences: bool,
    pub has_entry_per_caption: bool,
}

pub(super) struct Entry {
    pub id: String,
    /// Of the picture, where an entry is one caption of it.
    pub original_id: Option<String>,
    pub image: Image,
}

impl Listing {
    fn add(&mut self, index: usize, mut record: ImageRecord) {
        self.has_sentences |= record.sentences.is_some();
        self.has_entry_per_caption |= record.caption != Scalar::Null;
        // Karpathy's `imgid` only counts his file's images, and would join the wrong ones.
        let id = first([&mut record.id, &mut record.cocoid]).or(record.filename.clone());
        let Ok(Some(id)) = id.name("id") else {
            return self.strays.push(format!("images[{index}]: id is missing, or is not a string or an integer"));
        };
        let original_id = first([&mut record.original_img_id, &mut record.original_id]).name("").ok().flatten();
        let faulty = |fault| Image { fault: Some(format!("images[{index}]: {fault}")), ..Image::default() };
        self.entries.push(Entry { id, original_id, image: record.into_image().unwrap_or_else(faulty) });
    }
}

fn first([one, other]: [&mut Scalar; 2]) -> Scalar {
    std::mem::take(one).or(std::mem::take(other))
}

impl ImageRecord {
    fn into_image(self) -> Result<Image, String> {
        let in_url = || Some(self.coco_url.name("").ok()??.rsplit('/').next()?.to_owned());
        let mut image = Image {
            file_name: self.file_name.or(self.filename).name("file_name")?.or_else(in_url),
            size: [self.width.whole("width")?, self.height.whole("height")?],
            ..Image::default()
        };
        if self.caption != Scalar::Null {
            image.captions.push((None, self.caption.text("caption")?.into()));
        }
        if let Some(sentences) = self.sentences {
            for Sentence { sentid, raw } in sentences {
                image.captions.push((sentid.name("sentid")?.map(Into::into), raw.text("a sentence's raw")?.into()));
            }
            let others = [("split", self.split), ("filepath", self.filepath)].into_iter();
            let others: serde_json::Map<_, _> =
                others.filter_map(|(key, value)| Some((key.to_owned(), value.name(key).ok()??.into()))).collect();
            image.extra = (!others.is_empty()).then(|| serde_json::Value::from(others).to_string().into());
        }
        Ok(image)
    }
}

impl<'de> Deserialize<'de> for Listing {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Listing {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a list of images")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut records: A) -> Result<Self, A::Error> {
        for (index, record) in std::iter::from_fn(|| records.next_element().transpose()).enumerate() {
            self.add(index, record?);
        }
        Ok(self)
    }
}
