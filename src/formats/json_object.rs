//! One JSON object that holds a whole table: as a list under one key, or with a key for each image.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::picture::without_picture_extension;
use crate::engine::rows::{Kind, RegionField};

/// In the file's order, with a key that is there twice given twice.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

/// Its rows as a JSON array, and what to call its layout. `None` if the text is no such object.
pub(super) fn rows(text: &str) -> Option<(String, &'static str)> {
    let Entries(entries) = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    if let Some(rows) = entries.iter().map(|(key, value)| row_of_image(key, value)).collect::<Option<Vec<_>>>() {
        return Some((format!("[{}]", rows.join(",")), "a JSON object by image"));
    }
    let mut lists =
        entries.iter().filter(|(_, value)| matches!(kind(value), Kind::List(item) if !item.keys().is_empty()));
    let (_, list) = lists.next().filter(|_| lists.next().is_none())?;
    Some((list.get().to_owned(), "a list inside a JSON object"))
}

fn kind(value: &RawValue) -> Kind {
    serde_json::from_str(value.get()).unwrap_or_default()
}

/// The key has to be a number or a picture's name, since any object at all has keys.
fn row_of_image(key: &str, value: &RawValue) -> Option<String> {
    let name = match without_picture_extension(key) {
        Some(_) => "file_name",
        None => key.parse::<u64>().ok().map(|_| "image_id")?,
    };
    let identity = format!("\"{name}\":{}", serde_json::Value::from(key));
    Some(match kind(value) {
        // A number may as well count the rows, as pandas's index does.
        Kind::Object(keys) if name == "image_id" || keys.is_empty() || keys.iter().any(|key| key == name) => {
            value.get().to_owned()
        }
        Kind::Object(_) => format!("{{{identity},{}", &value.get()[1..]),
        list if RegionField::are_among(list.keys(), &Default::default()) => {
            format!("{{{identity},\"regions\":{value}}}")
        }
        _ => format!("{{{identity},\"captions\":{value}}}"),
    })
}

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(object: D) -> Result<Self, D::Error> {
        object.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Entries<'de> {
    type Value = Self;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Self)
    }
}
