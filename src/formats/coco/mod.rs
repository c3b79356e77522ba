//! COCO's captions, instances and panoptic files, and their kin: LVIS, Karpathy's splits and MDETR's JSON.
//!
//! They cannot be split, so they are read in one pass that keeps only what a scene needs.

mod annotations;
mod images;

use std::io::BufRead;

use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::description::Description;
use super::join::{HeldFile, Image};
use super::text::whole_text_of;
use super::{Options, category_file, json_row};
use crate::engine::rows::scalar::Scalar;
use crate::engine::rows::{BoxTraits, CategoryNames};
use crate::error::{Error, InFile, Result};
use crate::storage::File;
use crate::wording::counted;
use annotations::Annotations;
use images::{Entry, Listing};

#[derive(Deserialize)]
#[serde(expecting = "COCO's object of images and annotations")]
struct Document {
    images: Option<Listing>,
    annotations: Option<Annotations>,
    categories: Option<Vec<CategoryRecord>>,
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "a category with an id and a name")]
struct CategoryRecord {
    id: Scalar,
    name: Scalar,
}

pub(super) struct CocoFile {
    pub held: HeldFile,
    pub description: Description,
    pub warnings: Vec<String>,
}

/// `None` for sound JSON that has neither of COCO's lists.
pub(super) fn read(file: &File, options: &Options) -> Result<Option<CocoFile>> {
    let mut text = whole_text_of(file).in_file(file)?;
    if text.fill_buf().in_file(file)?.starts_with("\u{feff}".as_bytes()) {
        text.consume(3);
    }
    let explain = |cause: serde_json::Error| match cause.is_eof() {
        true => Error::file(file, format!("truncated: {cause}")),
        false => Error::file(file, format!("not sound COCO JSON: {}", json_row::explained(&cause))),
    };
    let mut json = serde_json::Deserializer::from_reader(std::io::BufReader::new(text));
    let document = Document::deserialize(&mut json).map_err(explain)?;
    // A table's rows may be under `images` too, and then they need no `id`.
    let lists_nothing = |listing: &Listing| listing.entries.is_empty() && !listing.strays.is_empty() && options.joins();
    if document.images.as_ref().is_none_or(lists_nothing) && document.annotations.is_none() {
        return Ok(None);
    }
    json.end().map_err(explain)?;
    let held = HeldFile { name: file.to_string().into(), files: vec![file.clone()], ..HeldFile::default() };
    let mut coco = CocoFile { held, description: Description::default(), warnings: Vec::new() };
    coco.take(document, options).in_file(file)?;
    Ok(Some(coco))
}

impl CocoFile {
    fn take(
        &mut self,
        Document { images, annotations, categories }: Document,
        options: &Options,
    ) -> Result<(), String> {
        let Listing { entries, strays: without_id, has_sentences, has_entry_per_caption } = images.unwrap_or_default();
        let Annotations { images: annotated, category_ids, strays, is_panoptic } = annotations.unwrap_or_default();
        // A file may well have a `caption` of each image beside those that its annotations are.
        let is_mdetr = has_entry_per_caption && annotated.values().all(|image| image.captions.is_empty());
        self.held.strays = [strays, without_id].concat();
        self.list_images(entries, annotated, is_mdetr, options)?;

        let named = |record: CategoryRecord| Some((record.id.name("id").ok()??, record.name.name("name").ok()??));
        let names = categories.into_iter().flatten().filter_map(named);
        self.held.names =
            if options.is_of_version_1() { CategoryNames(names.collect()) } else { category_file::by_id(names)? };
        self.name_categories(category_ids, is_mdetr, options);

        let form = options.conventions.boxes.unwrap_or_default();
        for instance in self.held.images.values_mut().flat_map(|image| &mut image.instances) {
            let form = instance.form.take().filter(|_| !options.is_of_version_1()).unwrap_or(form);
            instance.bbox = form.read(instance.bbox.map(Some)).map(|side| side.unwrap_or(f64::NAN));
            if options.is_of_version_1() {
                instance.score = f64::NAN;
            }
        }
        let held = &mut self.held;
        let boxes = held.images.values().map(|image| image.instances.len()).sum();
        held.has_captions = held.images.values().any(|image| !image.captions.is_empty());
        held.has_boxes = boxes > 0;
        held.traits = BoxTraits { has_lists: held.has_boxes, boxes, ..BoxTraits::default() };
        let (layout, used) = match (held.has_captions, held.has_boxes) {
            _ if has_sentences => {
                ("Karpathy's splits", "cocoid, filename, filepath, split, and each sentence's raw and sentid")
            }
            _ if is_mdetr => ("MDETR's JSON", "each image's caption, original id, file_name and size, and its boxes"),
            _ if is_panoptic => {
                ("COCO's panoptic segments", "images, categories, and each segment's id, bbox, category_id and iscrowd")
            }
            (true, true) => {
                ("COCO's captions and instances", "images, categories, and each annotation's caption or box")
            }
            (true, false) => ("COCO's captions", "images, and each annotation's id and caption"),
            (false, true) => (
                "COCO's instances",
                "images, categories, and each annotation's id, bbox, category_id, iscrowd and score",
            ),
            (false, false) => ("COCO's list of images", "each image's id, file_name and size"),
        };
        self.description = Description::of_document(&held.name, layout, used);
        Ok(())
    }

    /// In the order of the file's list, and then those that only annotations name.
    fn list_images(
        &mut self,
        entries: Vec<Entry>,
        mut annotated: indexmap::IndexMap<CompactString, Image, rustc_hash::FxBuildHasher>,
        is_mdetr: bool,
        options: &Options,
    ) -> Result<(), String> {
        let is_listing = !entries.is_empty();
        let goes_by_original = is_mdetr && original_ids_name_pictures(&entries);
        let goes_by_name = options.goes_by_file_name() || is_mdetr && !goes_by_original && !ids_name_pictures(&entries);
        let mut listed = FxHashMap::<CompactString, usize>::default();
        listed.reserve(entries.len());
        self.held.images.reserve(entries.len());
        for Entry { id, original_id, mut image } in entries {
            if !is_mdetr && image.captions.iter().all(|(id, _)| id.is_none()) && image.extra.is_none() {
                image.captions.clear();
            }
            let key = match (&image.file_name, original_id) {
                (Some(name), _) if goes_by_name => name.clone(),
                (_, Some(original)) if goes_by_original => original,
                _ => id.clone(),
            };
            let index = self.held.images.get_index_of(&key).unwrap_or(self.held.images.len());
            let own = annotated.get_mut(id.as_str()).map(std::mem::take).unwrap_or_default();
            let known = listed.insert(id.as_str().into(), index).map(|known| &self.held.images[known]);
            let collision = known.and_then(|known| known.identity(&id).collision(image.identity(&id)));
            let known = self.held.images.entry(key.clone()).or_default();
            let collision = collision.or_else(|| known.identity(&key).collision(image.identity(&key)));
            if let Some(fault) = collision.filter(|_| !options.is_of_version_1()) {
                return Err(fault);
            }
            add_entry(known, image, own, is_mdetr);
        }
        annotated.retain(|id, _| !listed.contains_key(id));
        if let Some((id, _)) = annotated.first().filter(|_| is_listing) {
            let images = counted(annotated.len() as u64, "image", "images");
            self.warnings
                .push(format!("{}: annotations name {images} that its `images` lack, such as {id}", self.held.name));
        }
        for (id, image) in annotated {
            add_entry(self.held.images.entry(id.into()).or_default(), Image::default(), image, is_mdetr);
        }
        Ok(())
    }

    fn name_categories(
        &mut self,
        ids: impl IntoIterator<Item = Option<CompactString>>,
        is_mdetr: bool,
        options: &Options,
    ) {
        let given = options.conventions.categories.as_deref();
        let names = &self.held.names;
        // MDETR's boxes have phrases, and one category only because COCO's tools want one.
        let has_none = is_mdetr && names.0.values().all(|name| name == "object");
        let mut unnamed = 0;
        let mut name = |id: CompactString| match (given.and_then(|given| given.get(&id)), names.get(&id)) {
            (Some(name), _) => Some(name.clone()),
            _ if has_none => None,
            (None, own) => {
                unnamed += usize::from(own.is_none());
                own.cloned()
            }
        };
        self.held.categories = ids.into_iter().map(|id| name(id?)).collect();
        if unnamed > 0 {
            let file = &self.held.name;
            self.warnings.push(format!(
                "{file}: {unnamed} category ids have no name, so their boxes have no category; --categories gives a list"
            ));
        }
    }
}

/// As when a file of instances has a `caption` on each image.
fn ids_name_pictures(entries: &[Entry]) -> bool {
    let mut names = FxHashSet::default();
    entries.iter().all(|entry| entry.original_id.is_none() && names.insert(&entry.image.file_name))
}

/// MDETR's mixed files hold pictures of two corpora, whose ids may be equal.
fn original_ids_name_pictures(entries: &[Entry]) -> bool {
    let mut names = FxHashMap::default();
    let mut ids = FxHashMap::default();
    entries.iter().all(|Entry { original_id, image: Image { file_name, .. }, .. }| {
        original_id.is_some()
            && *names.entry(original_id).or_insert(file_name) == file_name
            && (file_name.is_none() || *ids.entry(file_name).or_insert(original_id) == original_id)
    })
}

/// Adds an entry of the list, and its annotations. MDETR gives a box again for each caption that it is of.
fn add_entry(known: &mut Image, mut entry: Image, mut annotated: Image, is_mdetr: bool) {
    known.captions.append(&mut entry.captions);
    known.captions.append(&mut annotated.captions);
    if known.instances.is_empty() {
        known.instances = annotated.instances;
    } else {
        // Past any limit the image is rejected, and looking for repeats would only take long.
        let earlier = known.instances.len().min(crate::scene::Limits::LOOSEST.regions);
        for new in annotated.instances {
            if !is_mdetr
                || known.instances[..earlier].iter().all(|old| old.bbox != new.bbox || old.category != new.category)
            {
                known.instances.push(new);
            }
        }
    }
    known.fault = known.fault.take().or(entry.fault).or(annotated.fault);
    known.extra = known.extra.take().or(entry.extra);
    known.describe(entry.file_name, entry.size);
}
