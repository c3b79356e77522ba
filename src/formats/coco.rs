//! COCO's captions and instances files, joined by image.
//!
//! They cannot be split, so they are read in one pass that keeps only what a scene needs.

use std::fmt;
use std::io::BufRead;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::Deserialize;
use serde::de::{Deserializer, SeqAccess, Visitor};

use super::handover::Cursor;
use super::text::whole_text_of;
use super::{Loaded, Place, Row, Size, Source, Unit, json_row};
use crate::engine::rows::scalar::Scalar;
use crate::error::{Error, InFile, Result};
use crate::scene::{Caption, ParsedRow, Region, Scene};
use crate::storage::File;

/// Stored runs depend on this, since it fixes their parts.
const PIECE_IMAGES: usize = 512;

#[derive(Deserialize)]
#[serde(expecting = "COCO's object of images and annotations")]
struct Layout {
    images: Option<Vec<ImageRecord>>,
    annotations: Option<Annotations>,
    categories: Option<Vec<CategoryRecord>>,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an image with an id")]
struct ImageRecord {
    id: Scalar,
    file_name: Scalar,
    width: Scalar,
    height: Scalar,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a category with an id and a name")]
struct CategoryRecord {
    id: Scalar,
    name: Scalar,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an annotation with an image_id")]
struct AnnotationRecord {
    id: Scalar,
    image_id: Scalar,
    caption: Scalar,
    bbox: Scalar,
    category_id: Scalar,
    iscrowd: Scalar,
}

/// A region in half the space.
struct Instance {
    id: Option<Box<str>>,
    /// NaN where a number is missing.
    bbox: [f64; 4],
    category: u32,
    crowd: bool,
}

#[derive(Default)]
struct Image {
    file_name: Option<String>,
    size: [Option<u32>; 2],
    captions: Vec<(Option<Box<str>>, Box<str>)>,
    instances: Vec<Instance>,
    /// The first thing found wrong with it.
    fault: Option<String>,
    /// Which files its boxes, and its fault or else its first entry, are from.
    boxes_file: usize,
    file: usize,
}

type Images = IndexMap<String, Image, FxBuildHasher>;

#[derive(Default)]
struct Annotations {
    images: Images,
    category_ids: IndexMap<Option<String>, (), FxBuildHasher>,
    /// Entries that name no image.
    strays: Vec<String>,
}

impl Annotations {
    fn add(&mut self, index: usize, record: AnnotationRecord) {
        let image_id = record.image_id.name("image_id").and_then(|id| id.ok_or_else(|| "image_id is missing".into()));
        let image = match image_id {
            Ok(id) => self.images.entry(id).or_default(),
            Err(fault) => return self.strays.push(format!("annotations[{index}]: {fault}")),
        };
        let add = || {
            let id = record.id.name("id")?.map(String::into_boxed_str);
            if record.caption != Scalar::Null || record.bbox == Scalar::Null && record.category_id == Scalar::Null {
                image.captions.push((id.clone(), record.caption.text("caption")?.into()));
            }
            if record.bbox != Scalar::Null || record.category_id != Scalar::Null {
                let category = self.category_ids.insert_full(record.category_id.name("category_id")?, ()).0 as u32;
                let bbox = record.bbox.bbox()?.map(|side| side.unwrap_or(f64::NAN));
                image.instances.push(Instance { id, bbox, category, crowd: record.iscrowd.flag("iscrowd")? });
            }
            Ok(())
        };
        if let Err::<(), String>(fault) = add() {
            image.fault.get_or_insert(format!("annotations[{index}]: {fault}"));
        }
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

pub(super) struct CocoFile {
    pub file: File,
    images: Images,
    /// By [`Instance::category`].
    categories: Vec<Option<String>>,
    strays: Vec<String>,
    unnamed_categories: usize,
}

impl CocoFile {
    /// `None` for sound JSON that has neither of COCO's lists.
    pub fn read(file: &File) -> Result<Option<Self>> {
        let mut text = whole_text_of(file).in_file(file)?;
        if text.fill_buf().in_file(file)?.starts_with("\u{feff}".as_bytes()) {
            text.consume(3);
        }
        let explain = |cause: serde_json::Error| match cause.is_eof() {
            true => Error::file(file, format!("truncated: {cause}")),
            false => Error::file(file, format!("not sound COCO JSON: {}", json_row::explained(&cause))),
        };
        let mut json = serde_json::Deserializer::from_reader(std::io::BufReader::new(text));
        let Layout { images: listed, annotations, categories } = Layout::deserialize(&mut json).map_err(explain)?;
        if listed.is_none() && annotations.is_none() {
            return Ok(None);
        }
        json.end().map_err(explain)?;
        let Annotations { images: mut annotated, category_ids, mut strays } = annotations.unwrap_or_default();
        let mut images = Images::default();
        for (index, record) in listed.unwrap_or_default().into_iter().enumerate() {
            let Ok(Some(id)) = record.id.name("id") else {
                strays.push(format!("images[{index}]: id is missing, or is not a string or an integer"));
                continue;
            };
            let image =
                images.entry(id).or_insert_with_key(|id| annotated.get_mut(id).map(std::mem::take).unwrap_or_default());
            let describe = || {
                Ok((
                    record.file_name.name("file_name")?,
                    [record.width.whole("width")?, record.height.whole("height")?],
                ))
            };
            match describe() {
                Ok(described) => (image.file_name, image.size) = described,
                Err::<_, String>(fault) => image.fault = Some(format!("images[{index}]: {fault}")),
            }
        }
        for (id, image) in annotated {
            images.entry(id).or_insert(image);
        }
        let named = |record: CategoryRecord| Some((record.id.name("id").ok()??, record.name.name("name").ok()??));
        let names: FxHashMap<String, String> = categories.into_iter().flatten().filter_map(named).collect();
        let categories: Vec<_> = category_ids.keys().map(|id| names.get(id.as_ref()?).cloned()).collect();
        let unnamed_categories = category_ids.keys().flatten().filter(|id| !names.contains_key(*id)).count();
        Ok(Some(Self { file: file.clone(), images, categories, strays, unnamed_categories }))
    }

    pub fn has_captions(&self) -> bool {
        self.images.values().any(|image| !image.captions.is_empty())
    }
}

pub(super) struct Coco {
    images: Images,
    /// Each file's name and categories.
    files: Vec<(Arc<str>, Vec<Option<String>>)>,
    /// Faults that belong to no image, with their files. They come last, as rejected rows.
    strays: Vec<(usize, String)>,
}

/// The same for "000042" and 42.
fn unpadded(id: &str) -> &str {
    if id.bytes().all(|byte| byte.is_ascii_digit()) { id.trim_start_matches('0') } else { id }
}

impl Coco {
    /// Joins files, of which those with captions come first.
    pub fn join(files: Vec<CocoFile>, warnings: &mut Vec<String>) -> Result<Self> {
        if let Some(first) = files.first().filter(|first| !first.has_captions()) {
            return Err(Error::file(
                &first.file,
                "it has no captions; give COCO's captions file with its instances file",
            ));
        }
        let mut coco = Self { images: Images::default(), files: Vec::new(), strays: Vec::new() };
        for file in files {
            if file.unnamed_categories > 0 {
                warnings.push(format!(
                    "{}: {} category ids have no name, so their boxes have no category",
                    file.file, file.unnamed_categories
                ));
            }
            coco.add(file)?;
        }
        if coco.images.values().all(|image| image.instances.is_empty()) {
            warnings.push(format!(
                "{}: no boxes were given, so no entity gets one; add COCO's instances file",
                coco.files[0].0
            ));
        }
        Ok(coco)
    }

    fn add(&mut self, file: CocoFile) -> Result<()> {
        let number = self.files.len();
        let boxes_only = !file.has_captions() && !file.images.is_empty();
        let spelt_otherwise =
            self.images.keys().enumerate().filter(|(_, id)| boxes_only && !file.images.contains_key(*id));
        let by_number: FxHashMap<String, usize> =
            spelt_otherwise.map(|(index, id)| (unpadded(id).to_owned(), index)).collect();
        let mut joined = false;
        for (id, mut image) in file.images {
            image.captions.shrink_to_fit();
            image.instances.shrink_to_fit();
            let Some(index) = self.images.get_index_of(&id).or_else(|| by_number.get(unpadded(&id)).copied()) else {
                self.images.insert(id, Image { boxes_file: number, file: number, ..image });
                continue;
            };
            let known = &mut self.images[index];
            joined = true;
            if !image.instances.is_empty() {
                if !known.instances.is_empty() {
                    return Err(Error::file(
                        &file.file,
                        format!("{} has boxes for image {id} too; give one of the two", self.files[known.boxes_file].0),
                    ));
                }
                known.instances = image.instances;
                known.boxes_file = number;
            }
            if known.fault.is_none() && image.fault.is_some() {
                known.fault = image.fault;
                known.file = number;
            }
            known.captions.append(&mut image.captions);
            known.file_name = known.file_name.take().or(image.file_name);
            known.size = [0, 1].map(|side| known.size[side].or(image.size[side]));
        }
        if boxes_only && !joined {
            return Err(Error::file(
                &file.file,
                format!("it shares no image with {}; are they of one split?", self.files[0].0),
            ));
        }
        self.strays.extend(file.strays.into_iter().map(|fault| (number, fault)));
        self.files.push((file.file.to_string().into(), file.categories));
        Ok(())
    }

    fn row(&self, index: usize) -> Row {
        let Some((id, image)) = self.images.get_index(index) else {
            let (file, fault) = &self.strays[index - self.images.len()];
            return Row { place: Place::of(&self.files[*file].0), parsed: Err(fault.clone()) };
        };
        let region = |instance: &Instance| {
            let [x, y, width, height] = instance.bbox.map(|side| Some(side).filter(|side| !side.is_nan()));
            let category = self.files[image.boxes_file].1[instance.category as usize].clone();
            Region {
                region_id: instance.id.as_deref().map(Into::into),
                x,
                y,
                width,
                height,
                category,
                crowd: instance.crowd,
                ..Region::default()
            }
        };
        let scene = Scene {
            image_id: id.clone(),
            file_name: image.file_name.clone(),
            image_width: image.size[0],
            image_height: image.size[1],
            captions: image
                .captions
                .iter()
                .map(|(id, text)| Caption { caption_id: id.as_deref().map(Into::into), text: text.to_string() })
                .collect(),
            regions: image.instances.iter().map(region).collect(),
            ..Scene::default()
        };
        let parsed = match &image.fault {
            Some(fault) => ParsedRow::faulty(Some(id.clone()), format!("image {id}: {fault}")),
            None => Ok(ParsedRow::Input(scene)),
        };
        Row { place: Place { row: Some(index as u64 + 1), ..Place::of(&self.files[image.file].0) }, parsed }
    }
}

impl Source for Coco {
    fn pieces(&self) -> usize {
        (self.rows() as usize).div_ceil(PIECE_IMAGES)
    }

    fn rows(&self) -> u64 {
        (self.images.len() + self.strays.len()) as u64
    }

    fn size(&self, _piece: usize) -> Size {
        Size::FULL
    }

    fn load(self: Arc<Self>, piece: usize, _: &mut Cursor) -> Result<Loaded> {
        let indices = (piece * PIECE_IMAGES..self.rows() as usize).take(PIECE_IMAGES);
        Ok(Box::new(move || Ok(Unit { rows: indices.map(|index| self.row(index)).collect(), ..Unit::default() })))
    }
}
