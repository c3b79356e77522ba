//! Telling that two files speak of one image, and that they agree on it.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::held::Images;
use crate::formats::picture::without_picture_extension;
use crate::formats::picture_key::{are_in_other_folders, key_in_folder, picture_key};
use crate::scene::Scene;

/// What one file says of which image it means.
#[derive(Clone, Copy)]
pub(in crate::formats) struct Identity<'a> {
    pub id: &'a str,
    pub file_name: Option<&'a str>,
    pub size: [Option<u32>; 2],
}

impl<'a> Identity<'a> {
    pub fn of_scene(scene: &'a Scene) -> Self {
        Self {
            id: &scene.image_id,
            file_name: scene.file_name.as_deref(),
            size: [scene.image_width, scene.image_height],
        }
    }

    /// An id such as a URL may name the picture too.
    pub fn name(self) -> Option<&'a str> {
        self.file_name.or(without_picture_extension(self.id).map(|_| self.id))
    }

    /// What each of the two says of the image, if that differs. Two files may spell one picture's name otherwise.
    pub fn disagreement(self, other: Self) -> Option<[String; 2]> {
        self.disagreement_if(other, self.names_another_picture(other))
    }

    pub fn names_another_picture(self, other: Self) -> bool {
        let names =
            if self.id == other.id { self.file_name.zip(other.file_name) } else { self.name().zip(other.name()) };
        names.is_some_and(|(own, other)| own != other && picture_key(own) != picture_key(other))
    }

    /// The same for two entries of one file.
    pub fn collision(self, other: Self) -> Option<String> {
        let differ = self.file_name.zip(other.file_name).is_some_and(|(own, other)| own != other);
        let [first, second] = self.disagreement_if(other, differ)?;
        Some(format!("the image id {} is given to two pictures: {first}, and {second}", self.id))
    }

    fn disagreement_if(self, other: Self, names_differ: bool) -> Option<[String; 2]> {
        let sides = self.size.into_iter().zip(other.size).filter_map(|(own, other)| own.zip(other));
        let sizes_differ = sides.into_iter().any(|(own, other)| own != other && own.min(other) > 0);
        (names_differ || sizes_differ).then(|| [self.described(), other.described()])
    }

    fn described(self) -> String {
        let name = self.name().unwrap_or("a picture");
        match self.size {
            [Some(width), Some(height)] => format!("{name} of {width}x{height}"),
            _ => name.to_owned(),
        }
    }
}

/// By a spelling: the image that has it, or `None` if several do.
type Index = FxHashMap<String, Option<usize>>;

fn look_up(index: &Index, key: &str) -> Option<usize> {
    index.get(key).copied().flatten()
}

/// Finds a held image by its id, and else by its picture's name.
pub(super) struct Finder<'a> {
    images: &'a Images,
    /// Made only once an id is not found as it is spelt.
    indexes: OnceCell<Indexes>,
    /// An id with no name beside it that was found as an id, and one that was found only as a picture's name.
    bare_ids: [Option<String>; 2],
    /// Of the first match that only the last step of two paths speaks for.
    pub doubt: Option<String>,
}

#[derive(Default)]
struct Indexes {
    id_keys: Index,
    names: Index,
    keys_in_folders: Index,
    name_keys: Index,
}

impl<'a> Finder<'a> {
    pub fn new(images: &'a Images) -> Self {
        Self { images, indexes: OnceCell::new(), bare_ids: [None, None], doubt: None }
    }

    fn indexes(&self) -> &Indexes {
        self.indexes.get_or_init(|| {
            let mut indexes = Indexes::default();
            let enter =
                |index: &mut Index, key, at| _ = index.entry(key).and_modify(|one| *one = None).or_insert(Some(at));
            for (at, (id, image)) in self.images.iter().enumerate() {
                enter(&mut indexes.id_keys, picture_key(id), at);
                if let Some(name) = image.identity(id).name() {
                    enter(&mut indexes.names, name.to_owned(), at);
                    enter(&mut indexes.keys_in_folders, key_in_folder(name), at);
                    enter(&mut indexes.name_keys, picture_key(name), at);
                }
            }
            indexes
        })
    }

    fn by_name(&self, name: &str) -> Option<usize> {
        let Indexes { id_keys, names, keys_in_folders, name_keys } = self.indexes();
        let key = picture_key(name);
        look_up(names, name)
            .or_else(|| look_up(keys_in_folders, &key_in_folder(name)))
            .or_else(|| look_up(name_keys, &key))
            .or_else(|| look_up(id_keys, &key))
    }

    fn note_other_folder(&mut self, name: &str, found: usize) {
        let held = self.images.get_index(found).and_then(|(id, image)| image.identity(id).name());
        if let Some(held) = held.filter(|held| self.doubt.is_none() && are_in_other_folders(name, held)) {
            self.doubt = Some(format!("took {name} and {held} for one picture, though their folders differ"));
        }
    }

    pub fn find(&mut self, identity: Identity) -> Result<Option<usize>, String> {
        let (id, file_name) = (identity.id, identity.name());
        let by_id = self
            .images
            .get_index_of(id)
            .or_else(|| (file_name != Some(id)).then(|| look_up(&self.indexes().id_keys, &picture_key(id)))?);
        let name = file_name.unwrap_or(id);
        let found = by_id.or_else(|| self.by_name(name).inspect(|&found| self.note_other_folder(name, found)));
        if file_name.is_none() && found.is_some() {
            self.bare_ids[usize::from(by_id.is_none())].get_or_insert_with(|| id.to_owned());
        }
        match &self.bare_ids {
            // As when a tool has numbered COCO's pictures anew: the low ids would find the wrong ones.
            [Some(as_id), Some(as_name)] => Err(format!(
                "its image {as_id} is an id in the other file, and its image {as_name} only a picture's name; \
                 --column image_id=file_name joins by name alone"
            )),
            _ => Ok(found),
        }
    }
}
