//! Images that are held in memory, in as little room as a scene can take.

use std::sync::Arc;

use compact_str::CompactString;
use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::matching::{Finder, Identity};
use crate::engine::rows::{BoxForm, BoxTraits, CategoryNames, Sides};
use crate::error::{Error, Result};
use crate::formats::handover::Cursor;
use crate::formats::search::Findings;
use crate::formats::{Loaded, Place, Row, Size, Source, Unit};
use crate::scene::{Caption, ParsedRow, Region, Scene};
use crate::storage::File;
use crate::wording::counted;

/// Stored runs depend on this, since it fixes their parts.
const PIECE_IMAGES: usize = 512;

/// A region in half the space. NaN is a number that is missing.
pub(in crate::formats) struct Instance {
    pub id: Option<CompactString>,
    pub bbox: [f64; 4],
    /// What its own annotation says that `bbox` is, until that has been read.
    pub form: Option<BoxForm>,
    pub score: f64,
    /// Its place in its file's [`HeldFile::categories`].
    pub category: u32,
    pub crowd: bool,
}

impl Instance {
    pub fn new(id: Option<CompactString>, sides: Sides, score: Option<f64>, category: usize, crowd: bool) -> Self {
        let bbox = sides.map(|side| side.unwrap_or(f64::NAN));
        Self { id, bbox, form: None, score: score.unwrap_or(f64::NAN), category: category as u32, crowd }
    }
}

#[derive(Default)]
pub(in crate::formats) struct Image {
    pub file_name: Option<String>,
    pub size: [Option<u32>; 2],
    pub captions: Vec<(Option<CompactString>, Box<str>)>,
    pub instances: Vec<Instance>,
    /// Those of the instances that have any, by their places.
    pub features: Vec<(usize, Vec<f32>)>,
    pub extra: Option<Box<str>>,
    /// The first thing found wrong with it.
    pub fault: Option<String>,
    /// Which files its first entry, its boxes and its fault are from.
    pub first_file: u32,
    pub boxes_file: u32,
    pub fault_file: u32,
}

impl Image {
    pub fn identity<'a>(&'a self, id: &'a str) -> Identity<'a> {
        Identity { id, file_name: self.file_name.as_deref(), size: self.size }
    }

    /// Takes the name and the size that it lacks.
    pub fn describe(&mut self, file_name: Option<String>, size: [Option<u32>; 2]) {
        self.file_name = self.file_name.take().or(file_name);
        self.size = [0, 1].map(|side| self.size[side].or(size[side]));
    }
}

pub(in crate::formats) type Images = IndexMap<String, Image, FxBuildHasher>;

/// One of COCO's files, or the shards of one table.
#[derive(Default)]
pub(in crate::formats) struct HeldFile {
    pub name: Arc<str>,
    pub files: Vec<File>,
    /// Empty once it has been joined.
    pub images: Images,
    pub has_captions: bool,
    pub has_boxes: bool,
    /// By [`Instance::category`].
    pub categories: Vec<Option<String>>,
    /// Its own list of categories.
    pub names: CategoryNames,
    pub traits: BoxTraits,
    /// Faults that belong to no image.
    pub strays: Vec<String>,
    /// A table's columns that are not read.
    pub unread: Vec<String>,
    /// How to read a column that seems to hold boxes.
    pub unread_boxes: Option<String>,
    /// What to say if no file has captions.
    pub lack_of_captions: Option<String>,
}

#[derive(Default)]
pub(in crate::formats) struct HeldImages {
    pub images: Images,
    /// Those with captions come first.
    pub files: Vec<HeldFile>,
}

impl HeldImages {
    /// Without `is_checked`, files are joined by id whatever else they say of an image.
    pub fn join(mut files: Vec<HeldFile>, is_checked: bool, findings: &mut Findings) -> Result<Self> {
        files.sort_by_key(|file| !file.has_captions);
        let mut held = Self::default();
        for mut file in files {
            let images = std::mem::take(&mut file.images);
            let name = file.name.clone();
            held.files.push(file);
            held.add(images, is_checked, findings).map_err(|fault| Error::file(name, fault))?;
        }
        Ok(held)
    }

    /// Adds the last file's images.
    fn add(&mut self, images: Images, is_checked: bool, findings: &mut Findings) -> Result<(), String> {
        let number = self.files.len() - 1;
        let earlier = self.images.len();
        // Files of captions may be of several splits. Any other is there to complete them.
        let completes = earlier > 0 && !self.files[number].has_captions && self.has_captions();
        let mut finder = Finder::new(&self.images);
        let found = images.iter().map(|(id, image)| match number {
            0 => Ok(None),
            _ if self.files[number].has_captions => Ok(self.images.get_index_of(id)),
            _ => finder.find(image.identity(id)),
        });
        let matches = found.collect::<Result<Vec<_>, _>>()?;
        findings.warnings.extend(finder.doubt);
        if let Some((id, _)) = images.first().filter(|_| completes && matches.iter().all(Option::is_none)) {
            return Err(no_shared_image(&self.files[0].name, [id, self.images.keys().next().map_or("", |id| id)]));
        }

        let mut takers: Vec<Option<String>> = vec![None; earlier];
        self.images.reserve(matches.iter().filter(|found| found.is_none()).count());
        for ((id, mut image), found) in images.into_iter().zip(matches) {
            image.captions.shrink_to_fit();
            image.instances.shrink_to_fit();
            let Some(index) = found else {
                let file = number as u32;
                self.images.insert(id, Image { first_file: file, boxes_file: file, fault_file: file, ..image });
                continue;
            };
            if let Some(other) = &takers[index] {
                return Err(self.taken_twice(index, [other, &id]));
            }
            let unchecked = Identity { id: &id, file_name: None, size: [None; 2] };
            let identity = if is_checked { image.identity(&id) } else { unchecked };
            self.check_agreement(index, identity, !image.instances.is_empty())?;
            self.merge(index, image, number as u32);
            takers[index] = Some(id);
        }
        if completes && self.files.iter().filter(|file| file.has_boxes).count() == 1 && self.files[number].has_boxes {
            self.warn_of_unmatched(&takers, findings);
        }
        Ok(())
    }

    fn merge(&mut self, index: usize, mut image: Image, file: u32) {
        let known = &mut self.images[index];
        if !image.instances.is_empty() {
            known.instances = image.instances;
            known.features = image.features;
            known.boxes_file = file;
        }
        if known.fault.is_none() && image.fault.is_some() {
            known.fault = image.fault;
            known.fault_file = file;
        }
        // Karpathy's splits hold COCO's own captions again, under the same ids.
        image.captions.retain(|caption| caption.0.is_none() || !known.captions.contains(caption));
        known.captions.append(&mut image.captions);
        known.extra = known.extra.take().or(image.extra);
        known.describe(image.file_name, image.size);
    }

    fn warn_of_unmatched(&self, takers: &[Option<String>], findings: &mut Findings) {
        let mut unmatched = self.images.keys().zip(takers).filter(|(_, taker)| taker.is_none());
        if let Some((id, _)) = unmatched.next() {
            findings.warnings.push(self.lack_of_images(1 + unmatched.count(), id));
        }
    }

    /// Of so many images that have captions and no entry among the boxes.
    pub(super) fn lack_of_images(&self, count: usize, first_id: &str) -> String {
        let (boxes, images) = (self.name_of_boxes(), counted(count as u64, "image", "images"));
        format!("{boxes} lacks {images} of the captions, such as {first_id}; they get no boxes")
    }

    /// Fails if another file's entry, which `has_boxes` or not, cannot be of this held image.
    pub(super) fn check_agreement(&self, index: usize, other: Identity, has_boxes: bool) -> Result<(), String> {
        let (id, image) = self.images.get_index(index).expect("it has been found");
        if let Some([here, there]) = other.disagreement(image.identity(id)) {
            let file = &self.files[image.first_file as usize].name;
            let advice = match other.names_another_picture(image.identity(id)) {
                true => "if only their ids differ, --column image_id=file_name joins them by name",
                false => "boxes are of one size of a picture, so correct the size in one of them",
            };
            return Err(format!("image {} is {here} here, and {there} in {file}; {advice}", other.id));
        }
        if has_boxes && !image.instances.is_empty() {
            let file = &self.files[image.boxes_file as usize].name;
            return Err(format!(
                "{file} has boxes for image {} too; give one of the two, or set a table's aside with --column regions=",
                other.id
            ));
        }
        Ok(())
    }

    pub(super) fn taken_twice(&self, index: usize, [first, second]: [&str; 2]) -> String {
        let (id, image) = self.images.get_index(index).expect("it has been found");
        let file = &self.files[image.first_file as usize].name;
        format!("its images {first} and {second} both match image {id} of {file}; give the two files the same ids")
    }

    /// With a table whose first image has this id.
    pub(super) fn shares_no_image(&self, table: &str, id: &str) -> Error {
        Error::file(
            self.name_of_boxes(),
            no_shared_image(table, [self.images.keys().next().map_or("none", |id| id), id]),
        )
    }

    pub fn has_captions(&self) -> bool {
        self.files.iter().any(|file| file.has_captions)
    }

    pub fn has_boxes(&self) -> bool {
        self.files.iter().any(|file| file.has_boxes)
    }

    pub fn name_of_boxes(&self) -> &str {
        &self.files.iter().find(|file| file.has_boxes).unwrap_or(&self.files[0]).name
    }

    pub fn box_traits(&self) -> BoxTraits {
        let mut traits = BoxTraits::default();
        self.files.iter().for_each(|file| traits.add(&file.traits));
        traits
    }

    pub fn row(&self, index: usize) -> Row {
        let (id, image) = self.images.get_index(index).expect("it has been found");
        let file = &self.files[image.fault_file as usize].name;
        let place = Place { row: Some(index as u64 + 1), ..Place::of(file) };
        if let Some(fault) = &image.fault {
            return Row { place, parsed: ParsedRow::faulty(Some(id.clone()), format!("image {id}: {fault}")) };
        }
        let known = |number: f64| Some(number).filter(|number| !number.is_nan());
        let region = |instance: &Instance| {
            let [x, y, width, height] = instance.bbox.map(known);
            Region {
                region_id: instance.id.as_deref().map(Into::into),
                x,
                y,
                width,
                height,
                category: self.files[image.boxes_file as usize].categories[instance.category as usize].clone(),
                crowd: instance.crowd,
                score: known(instance.score),
                ..Region::default()
            }
        };
        let mut regions: Vec<Region> = image.instances.iter().map(region).collect();
        image.features.iter().for_each(|(at, features)| regions[*at].features = Some(features.clone()));
        let caption = |(id, text): &(Option<CompactString>, Box<str>)| Caption {
            caption_id: id.as_deref().map(Into::into),
            text: text.to_string(),
        };
        let scene = Scene {
            image_id: id.clone(),
            file_name: image.file_name.clone(),
            image_width: image.size[0],
            image_height: image.size[1],
            captions: image.captions.iter().map(caption).collect(),
            regions,
            mentions: None,
            extra: image.extra.as_deref().map(Into::into),
        };
        Row { place, parsed: Ok(ParsedRow::Input(scene)) }
    }
}

fn no_shared_image(other: &str, [own_id, other_id]: [&str; 2]) -> String {
    format!(
        "it shares no image with {other}: its first is {own_id}, and that file's {other_id}. \
         Are they of one split? --column image_id=NAME or file_name=NAME joins by another column"
    )
}

/// The held images that are rows of their own. Faults that belong to no image come last, as rejected rows.
pub(in crate::formats) struct UntakenImages {
    held: Arc<HeldImages>,
    images: Vec<usize>,
    strays: Vec<Row>,
}

impl UntakenImages {
    /// `taken` is by image, or empty. Those that only a file of boxes has are rows too, if it `keeps_uncaptioned`.
    pub fn new(held: Arc<HeldImages>, taken: &[bool], keeps_uncaptioned: bool, findings: &mut Findings) -> Self {
        let mut images: Vec<usize> = (0..held.images.len()).filter(|&index| taken.get(index) != Some(&true)).collect();
        let is_uncaptioned = |&index: &usize| !held.files[held.images[index].first_file as usize].has_captions;
        if let Some(first) = images.iter().copied().find(is_uncaptioned) {
            let (id, image) = held.images.get_index(first).expect("it is one of them");
            let file = &held.files[image.first_file as usize].name;
            let count = counted(images.iter().copied().filter(is_uncaptioned).count() as u64, "image", "images");
            let fate = if keeps_uncaptioned { "each gets a row with no captions" } else { "they are left as they are" };
            findings.warnings.push(format!("{file} has {count} that the captions lack, such as {id}; {fate}"));
        }
        images.retain(|index| keeps_uncaptioned || !is_uncaptioned(index));
        let strays_of = |file: &HeldFile| {
            let row = |fault: &String| Row { place: Place::of(&file.name), parsed: Err(fault.clone()) };
            file.strays.iter().map(row).collect::<Vec<_>>()
        };
        Self { strays: held.files.iter().flat_map(strays_of).collect(), held, images }
    }
}

impl Source for UntakenImages {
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
        let places = (piece * PIECE_IMAGES..self.rows() as usize).take(PIECE_IMAGES);
        Ok(Box::new(move || {
            let row = |at: usize| match self.images.get(at) {
                Some(&index) => self.held.row(index),
                None => self.strays[at - self.images.len()].clone(),
            };
            Ok(Unit { rows: places.map(row).collect(), ..Unit::default() })
        }))
    }
}
