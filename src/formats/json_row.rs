//! One JSON object as a scene.

use std::borrow::Cow;
use std::fmt;

use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Options;
use crate::engine::rows::columns::{ColumnNames, OWN, Shape, rename};
use crate::engine::rows::record::{Labels, Record};
use crate::engine::rows::scalar::Scalar;
use crate::scene::ParsedRow;

/// An object's keys, with their values' text untouched.
struct Entries<'a>(Vec<Entry<'a>>);

type Entry<'a> = (Cow<'a, str>, Cow<'a, RawValue>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct AnyObject;

        impl<'de> Visitor<'de> for AnyObject {
            type Value = Entries<'de>;

            fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
                out.write_str("a JSON object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let entries = std::iter::from_fn(|| map.next_entry::<String, &RawValue>().transpose());
                entries
                    .map(|entry| entry.map(|(key, value)| (key.into(), Cow::Borrowed(value))))
                    .collect::<Result<_, _>>()
                    .map(Entries)
            }
        }
        deserializer.deserialize_map(AnyObject)
    }
}

impl Serialize for Entries<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().map(|(key, value)| (key, value)))
    }
}

impl Entries<'_> {
    fn rename(&mut self, names: &ColumnNames, parent: Option<&str>) -> serde_json::Result<()> {
        let theirs: Vec<&str> = self.0.iter().map(|(key, _)| &**key).collect();
        let ours: Vec<String> = theirs.iter().map(|key| rename(names, parent, key, &theirs)).collect();
        for ((key, value), ours) in self.0.iter_mut().zip(ours) {
            if parent.is_none() && matches!(&*ours, "captions" | "caption" | "regions" | "mentions") {
                let renamed = match serde_json::from_str::<Vec<Entries>>(value.get()) {
                    Ok(mut items) => {
                        items.iter_mut().try_for_each(|item| item.rename(names, Some(&ours)))?;
                        Some(serde_json::value::to_raw_value(&items)?)
                    }
                    Err(_) => None,
                };
                *value = renamed.map_or_else(|| value.clone(), Cow::Owned);
            }
            *key = ours.into();
        }
        Ok(())
    }
}

fn entries<'a>(row: &'a [u8], names: &ColumnNames) -> Result<(&'a str, Entries<'a>), String> {
    let text = std::str::from_utf8(row).map_err(|cause| format!("not UTF-8 text: {cause}"))?;
    let text = text.trim_start_matches('\u{feff}');
    let mut entries: Entries =
        serde_json::from_str(text).map_err(|cause| format!("not a JSON object: {}", in_row(&explained(&cause))))?;
    if !names.is_empty() {
        entries.rename(names, None).map_err(|cause| cause.to_string())?;
    }
    Ok((text, entries))
}

/// A syntax error, with its usual cause where serde_json's words do not give it.
pub(super) fn explained(cause: &serde_json::Error) -> String {
    let text = cause.to_string();
    if text.starts_with("expected value") {
        text + " (NaN, Infinity and comments are not JSON; a missing value is null)"
    } else {
        text
    }
}

/// serde_json calls every row line 1, which would mislead beside the row's real line.
fn in_row(cause: &impl fmt::Display) -> String {
    cause.to_string().replace(" at line 1 column ", " at column ")
}

/// The shape that a table's first rows have between them.
pub(super) fn shape<'a>(rows: impl IntoIterator<Item = &'a [u8]>, options: &Options) -> Result<Shape, String> {
    let mut fields = Vec::new();
    let mut first_fault = None;
    for row in rows {
        match entries(row, &options.columns) {
            Ok((_, entries)) => fields.extend(entries.0),
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    if fields.is_empty() {
        return Err(
            first_fault.map_or("it has no rows".into(), |fault| format!("not a scene table; its first row is {fault}"))
        );
    }
    let mut columns: Vec<&str> = fields.iter().map(|(key, _)| &**key).collect();
    columns.sort_unstable();
    columns.dedup();
    let starts =
        |column: &str, with: &[char]| fields.iter().any(|(key, value)| key == column && value.get().starts_with(with));
    Shape::of(&columns, |column| starts(column, &['[']) || !starts(column, &['"', '{']), options.changes)
}

pub(super) fn parse(
    row: &[u8],
    shape: Shape,
    options: &Options,
    place: impl FnOnce() -> String,
) -> Result<ParsedRow, String> {
    let image_id = || {
        let (_, mut entries) = entries(row, &options.columns).ok()?;
        entries.0.retain(|(key, _)| matches!(&**key, "image_id" | "file_name"));
        shape.image_of(typed(&serde_json::to_string(&entries).ok()?).ok()?)
    };
    parse_sound(row, shape, options, place).or_else(|reason| ParsedRow::faulty(image_id(), reason))
}

fn parse_sound(
    row: &[u8],
    shape: Shape,
    options: &Options,
    place: impl FnOnce() -> String,
) -> Result<ParsedRow, String> {
    let plain = (options.columns.is_empty() && !options.labels).then(|| in_one_pass(row, shape)).flatten();
    let (mut record, mut others, labels) = match plain {
        Some((record, others)) => (record, others, None),
        None => in_steps(row, shape, options)?,
    };
    others.retain(|(key, value)| key != "extra" || value.get() != "null");
    record.extra = match &others[..] {
        [] => Scalar::Null,
        // One of our own rows, exported and brought back.
        [(key, value)] if key == "extra" && value.get().starts_with("\"{") => typed(value.get())?,
        _ => Scalar::Text(serde_json::to_string(&Entries(others)).map_err(|cause| cause.to_string())?),
    };
    shape.supply_id(&mut record, place);
    record.parse(labels)
}

fn passes_through(key: &str, shape: Shape) -> bool {
    !shape.reads(key) || key == "extra"
}

/// Any row's record, its other keys and its labels, or what is wrong with it.
fn in_steps<'a>(
    row: &'a [u8],
    shape: Shape,
    options: &Options,
) -> Result<(Record, Vec<Entry<'a>>, Option<Labels>), String> {
    let (text, entries) = entries(row, &options.columns)?;
    let (others, mut read): (Vec<_>, Vec<_>) = entries.0.into_iter().partition(|(key, _)| passes_through(key, shape));
    let text = if options.columns.is_empty() && others.is_empty() {
        Cow::Borrowed(text)
    } else {
        read.retain(|(key, _)| options.labels || !OWN.contains(&&**key));
        serde_json::to_string(&Entries(read)).map_err(|cause| cause.to_string())?.into()
    };
    Ok((typed(&text)?, others, options.labels.then(|| typed(&text)).transpose()?))
}

/// The same in half the time, for a sound row that has no labels to read and no key to rename.
fn in_one_pass(row: &[u8], shape: Shape) -> Option<(Record, Vec<Entry<'_>>)> {
    struct Sorter(Shape);

    impl<'de> Visitor<'de> for Sorter {
        type Value = (Record, Vec<Entry<'de>>);

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("a JSON object")
        }

        fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
            let mut own = OwnKeys { map, shape: self.0, others: Vec::new() };
            Ok((Record::deserialize(MapAccessDeserializer::new(&mut own))?, own.others))
        }
    }
    let mut text = serde_json::Deserializer::from_str(std::str::from_utf8(row).ok()?);
    let sorted = text.deserialize_map(Sorter(shape)).ok()?;
    text.end().ok().map(|()| sorted)
}

/// An object without the keys that pass through, which it sets aside.
struct OwnKeys<'de, A> {
    map: A,
    shape: Shape,
    others: Vec<Entry<'de>>,
}

impl<'de, A: MapAccess<'de>> MapAccess<'de> for OwnKeys<'de, A> {
    type Error = A::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(&mut self, seed: K) -> Result<Option<K::Value>, A::Error> {
        while let Some(key) = self.map.next_key::<&str>()? {
            if !passes_through(key, self.shape) {
                return seed.deserialize(key.into_deserializer()).map(Some);
            }
            self.others.push((key.into(), Cow::Borrowed(self.map.next_value()?)));
        }
        Ok(None)
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, A::Error> {
        self.map.next_value_seed(seed)
    }
}

/// Tracking the path to a fault is slow, so it is done only once there is one.
fn typed<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_json::from_str(text).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|cause| in_row(&cause))
    })
}
