//! Telling that two files speak of one image, and that they agree on it.

use std::cell::OnceCell;

use rustc_hash::FxHashMap;

use super::held::Images;
use crate::formats::picture::without_picture_extension;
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

    /// What each of the two says of the image, if that differs. Two files may spell one picture's name otherwise.
    pub fn disagreement(self, other: Self) -> Option<[String; 2]> {
        let names = self.file_name.zip(other.file_name);
        let differ = names.is_some_and(|(own, other)| own != other && picture_key(own) != picture_key(other));
        self.disagreement_if(other, differ)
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
        let name = self.file_name.unwrap_or("a picture");
        match self.size {
            [Some(width), Some(height)] => format!("{name} of {width}x{height}"),
            _ => name.to_owned(),
        }
    }
}

/// The same for `42`, `000000000042.jpg`, `val2014/COCO_val2014_000000000042.jpg` and a URL that ends so.
pub(super) fn picture_key(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default().trim().to_lowercase();
    let stem = without_picture_extension(&name).unwrap_or(&name);
    let stem = stem.strip_prefix("coco_").and_then(|rest| rest.rsplit_once('_')).map_or(stem, |(_, number)| number);
    let is_number = stem.bytes().all(|byte| byte.is_ascii_digit());
    if is_number { stem.trim_start_matches('0') } else { stem }.to_owned()
}

/// By a spelling: the image that has it, or `None` if several do.
type Index = FxHashMap<String, Option<usize>>;

/// Finds a held image by its id, and else by its picture's name.
pub(super) struct Finder<'a> {
    images: &'a Images,
    /// Made only once an id is not found as it is spelt.
    indexes: OnceCell<Indexes>,
    /// An id with no name beside it that was found as an id, and one that was found only as a picture's name.
    bare_ids: [Option<String>; 2],
}

#[derive(Default)]
struct Indexes {
    id_keys: Index,
    names: Index,
    name_keys: Index,
}

impl<'a> Finder<'a> {
    pub fn new(images: &'a Images) -> Self {
        Self { images, indexes: OnceCell::new(), bare_ids: [None, None] }
    }

    fn indexes(&self) -> &Indexes {
        self.indexes.get_or_init(|| {
            let mut indexes = Indexes::default();
            let enter =
                |index: &mut Index, key, at| _ = index.entry(key).and_modify(|one| *one = None).or_insert(Some(at));
            for (at, (id, image)) in self.images.iter().enumerate() {
                enter(&mut indexes.id_keys, picture_key(id), at);
                if let Some(name) = &image.file_name {
                    enter(&mut indexes.names, name.clone(), at);
                    enter(&mut indexes.name_keys, picture_key(name), at);
                }
            }
            indexes
        })
    }

    pub fn find(&mut self, Identity { id, file_name, .. }: Identity) -> Result<Option<usize>, String> {
        let look_up = |index: &Index, key: &str| index.get(key).copied().flatten();
        let by_id = self
            .images
            .get_index_of(id)
            .or_else(|| (file_name != Some(id)).then(|| look_up(&self.indexes().id_keys, &picture_key(id)))?);
        let found = by_id.or_else(|| {
            let Indexes { id_keys, names, name_keys } = self.indexes();
            let name = file_name.unwrap_or(id);
            let key = picture_key(name);
            look_up(names, name).or_else(|| look_up(name_keys, &key)).or_else(|| look_up(id_keys, &key))
        });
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

#[test]
fn a_picture_has_one_key_however_it_is_named() {
    for name in ["42", "0042", "000000000042.JPG", "val2014/COCO_val2014_000000000042.jpg", "C:\\pictures\\42.png"] {
        assert_eq!(picture_key(name), "42", "{name}");
    }
    assert_ne!(picture_key("clip.1"), picture_key("clip.2"));
}
