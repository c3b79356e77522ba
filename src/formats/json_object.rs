//! One JSON object that holds a whole table: as a list under one key, with a key for each image, or by column.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::json_row::as_object;
use super::picture::without_picture_extension;
use crate::engine::rows::{Kind, RegionField, names_images};

/// In the file's order, with a key that is there twice given twice.
struct Entries<'a>(Vec<(String, &'a RawValue)>);

/// Gives an object's rows as a JSON array, and what to call its layout. `None` if the text is no such object.
pub(super) type Layout = fn(&str) -> Option<(String, &'static str)>;

/// With a key for each image, or as the object's one list.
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

/// By column, as pandas's `to_json` and `to_dict` store a table.
pub(super) fn rows_of_columns(text: &str) -> Option<(String, &'static str)> {
    #[derive(serde::Deserialize)]
    struct Split<'a> {
        columns: Vec<String>,
        #[serde(borrow)]
        data: Vec<Vec<&'a RawValue>>,
    }
    let text = text.trim_start_matches('\u{feff}');
    let Entries(entries) = serde_json::from_str(text).ok()?;
    let has_key = |is_it: fn(&str) -> bool| entries.iter().any(|(key, _)| is_it(key));
    let Split { columns, data } = if has_key(|key| key == "columns") {
        serde_json::from_str(text).ok()?
    } else {
        let data = (entries.len() > 1 && has_key(names_images)).then(|| transposed(&entries))??;
        Split { columns: entries.iter().map(|(key, _)| key.clone()).collect(), data }
    };
    let row = |values: Vec<&RawValue>| {
        (values.len() == columns.len()).then(|| as_object(&columns.iter().cloned().zip(values).collect::<Vec<_>>()))
    };
    let rows: Vec<String> = data.into_iter().map(row).collect::<Option<_>>()?;
    Some((format!("[{}]", rows.join(",")), "a JSON object by column"))
}

/// `None` unless all are lists of one length, or objects with the same keys.
fn transposed<'a>(columns: &[(String, &'a RawValue)]) -> Option<Vec<Vec<&'a RawValue>>> {
    let cells = |column: &'a RawValue| match serde_json::from_str::<Vec<&RawValue>>(column.get()) {
        Ok(values) => Some((Vec::new(), values)),
        Err(_) => serde_json::from_str(column.get()).ok().map(|Entries(cells)| cells.into_iter().unzip()),
    };
    let columns: Vec<(Vec<String>, Vec<_>)> = columns.iter().map(|(_, column)| cells(column)).collect::<Option<_>>()?;
    let (index, first) = &columns[0];
    let is_even = columns.iter().all(|(keys, values)| keys == index && values.len() == first.len());
    is_even.then(|| (0..first.len()).map(|row| columns.iter().map(|(_, values)| values[row]).collect()).collect())
}

fn kind(value: &RawValue) -> Kind {
    serde_json::from_str(value.get()).unwrap_or_default()
}

/// Any object at all has keys, so the key has to be a number or a picture's name, or its value has to have a caption.
fn row_of_image(key: &str, value: &RawValue) -> Option<String> {
    let name = match without_picture_extension(key) {
        Some(_) => "file_name",
        None if key.parse::<u64>().is_ok() => "image_id",
        None => matches!(kind(value), Kind::Object(keys) if keys.iter().any(|key| key.starts_with("caption")))
            .then_some("file_name")?,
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
