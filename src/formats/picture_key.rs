//! Telling that two spellings are of one picture's name.

use super::picture::without_picture_extension;

/// The same for `42`, `000000000042.jpg`, `val2014/COCO_val2014_000000000042.jpg`, a URL that ends so, and Roboflow's
/// `42_jpg.rf.HASH.jpg`.
pub(crate) fn picture_key(name: &str) -> String {
    let name = name.rsplit(['/', '\\']).next().unwrap_or_default().trim().to_lowercase();
    let before_roboflow = name.split_once(".rf.").and_then(|(start, _)| Some(start.rsplit_once('_')?.0));
    let stem = before_roboflow.or_else(|| without_picture_extension(&name)).unwrap_or(&name);
    let stem = stem.strip_prefix("coco_").and_then(|rest| rest.rsplit_once('_')).map_or(stem, |(_, number)| number);
    let is_number = stem.bytes().all(|byte| byte.is_ascii_digit());
    if is_number { stem.trim_start_matches('0') } else { stem }.to_owned()
}

fn folder(name: &str) -> Option<&str> {
    name.rsplit(['/', '\\']).nth(1).filter(|&folder| folder != ".")
}

/// Tells `train/1.jpg` from `val/1.jpg`, wherever those folders are.
pub(super) fn key_in_folder(name: &str) -> String {
    format!("{}/{}", folder(name).unwrap_or_default(), picture_key(name))
}

pub(super) fn are_in_other_folders(name: &str, other: &str) -> bool {
    folder(name).zip(folder(other)).is_some_and(|(own, other)| own != other)
}

/// A set of pictures' names, each with a value, that knows a name however it is spelt.
pub(crate) struct ByPicture<T>(rustc_hash::FxHashMap<String, Vec<(String, T)>>);

impl<T> ByPicture<T> {
    pub fn new(entries: impl IntoIterator<Item = (String, T)>) -> Self {
        let mut keys = rustc_hash::FxHashMap::<_, Vec<_>>::default();
        entries.into_iter().for_each(|entry| keys.entry(picture_key(&entry.0)).or_default().push(entry));
        Self(keys)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, name: &str) -> Option<&T> {
        let mut alike = self.0.get(&picture_key(name))?.iter();
        alike.find(|(own, _)| !are_in_other_folders(own, name)).map(|(_, value)| value)
    }
}

#[test]
fn a_picture_has_one_key_however_it_is_named() {
    let names = ["42", "0042", "000000000042.JPG", "val2014/COCO_val2014_000000000042.jpg", "C:\\pictures\\42.png"];
    for name in names.into_iter().chain(["0042_jpg.rf.9f3c.jpg"]) {
        assert_eq!(picture_key(name), "42", "{name}");
    }
    assert_ne!(picture_key("clip.1"), picture_key("clip.2"));
}
