//! One JSON object as a scene.

use std::fmt;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Options;
use super::passed::{Partition, constants};
use crate::engine::rows::scalar::Scalar;
use crate::engine::rows::{BoxTraits, FACTS, Kind, Passing, Record, RowReader, Shape, Slot, next_key};
use crate::scene::ParsedRow;

/// A syntax error, with its usual cause where serde_json's words do not give it.
pub(super) fn explained(cause: &serde_json::Error) -> String {
    let text = cause.to_string();
    if text.starts_with("expected value") {
        text + " (NaN, Infinity and comments are not JSON; a missing value is null)"
    } else {
        text
    }
}

fn text_of(row: &[u8]) -> Result<&str, String> {
    let text = std::str::from_utf8(row).map_err(|cause| format!("not UTF-8 text: {cause}"))?;
    Ok(text.trim_start_matches('\u{feff}'))
}

fn fault_of(row: &str, cause: &serde_json::Error) -> String {
    if cause.is_data() && row.trim_start().starts_with('{') {
        let text = cause.to_string();
        return text.rsplit_once(" at line ").map_or(&*text, |(fault, _)| fault).to_owned();
    }
    // serde_json calls every row line 1, which would mislead beside the row's real line.
    format!("not a JSON object: {}", explained(cause).replace(" at line 1 column ", " at column "))
}

/// The keys that a table's first rows have between them.
pub(super) fn columns<'a>(rows: impl IntoIterator<Item = &'a [u8]>) -> Result<IndexMap<String, Kind>, String> {
    let mut columns = IndexMap::<String, Kind>::new();
    let mut first_fault = None;
    let entries = |row| {
        let text = text_of(row)?;
        serde_json::from_str::<IndexMap<String, &RawValue>>(text).map_err(|cause| fault_of(text, &cause))
    };
    for row in rows {
        match entries(row) {
            Ok(entries) => {
                for (key, value) in entries {
                    columns.entry(key).or_default().widen(serde_json::from_str(value.get()).unwrap_or_default());
                }
            }
            Err(fault) => first_fault = first_fault.or(Some(fault)),
        }
    }
    if columns.is_empty() {
        return Err(
            first_fault.map_or("it has no rows".into(), |fault| format!("not a scene table; its first row is {fault}"))
        );
    }
    Ok(columns)
}

/// For the rows of a table that starts with these.
pub(super) fn reader<'a>(
    rows: impl IntoIterator<Item = &'a [u8]>,
    partitions: &[Partition],
    options: Arc<Options>,
) -> Result<RowReader, String> {
    let shape = Shape::of(columns(rows)?, &constants(partitions), &options)?;
    Ok(RowReader { options, shape, categories: None })
}

pub(super) fn parse(
    row: &[u8],
    reader: &RowReader,
    traits: &mut BoxTraits,
    place: impl FnOnce() -> String,
) -> Result<ParsedRow, String> {
    let text = text_of(row)?;
    reader.read(traits, place, |record| {
        let mut json = serde_json::Deserializer::from_str(text);
        json.deserialize_map(Entries { record, reader })
            .and_then(|()| json.end())
            .map_err(|cause| fault_of(text, &cause))
    })
}

/// Gives a record the keys that it reads, and the others as its `extra`, with their values' text untouched.
struct Entries<'a, 'row> {
    record: &'a mut Record<'row>,
    reader: &'a RowReader,
}

impl Entries<'_, '_> {
    fn read<E: serde::de::Error>(&mut self, slot: Option<Slot>, key: &str, value: &RawValue) -> Result<(), E> {
        self.record.seed(slot, key).deserialize(value).map_err(|cause| E::custom(fault_of("{", &cause)))
    }
}

impl<'de> Visitor<'de> for Entries<'_, '_> {
    type Value = ();

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a JSON object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        let mut others: Vec<(String, &RawValue)> = Vec::new();
        let mut filled = Vec::new();
        let mut slots = Vec::new();
        while let Some(key) = next_key(&mut entries)? {
            let (slot, passing) = match self.reader.shape.use_of(&key, &self.reader.options) {
                (Some(Slot::Extra), _) => (None, Passing::AsItIs),
                // Inside `extra` it is in nobody's way.
                (None, _) if key == FACTS => (None, Passing::AsItIs),
                usual => usual,
            };
            slots.extend(slot);
            let Some(name) = passing.name(&key) else {
                if filled.contains(&key) {
                    return Err(serde::de::Error::custom(format!("it has the key `{key}` twice")));
                }
                entries.next_value_seed(self.record.seed(slot, &key))?;
                filled.push(key);
                continue;
            };
            let value: &RawValue = entries.next_value()?;
            if slot.is_some() {
                self.read(slot, &key, value)?;
            }
            if name != "extra" || value.get() != "null" {
                others.push((name.into_owned(), value));
            }
        }
        for (key, value) in &others {
            let kind = || serde_json::from_str(value.get()).unwrap_or_default();
            if let Some(slot) = self.reader.shape.stands_in_for(key, kind, &slots, &self.reader.options) {
                slots.push(slot);
                self.read(Some(slot), key, value)?;
            }
        }
        self.record.extra = match &others[..] {
            [] => Scalar::Null,
            // One of our own rows, exported and brought back.
            [(key, value)] if key == "extra" && value.get().starts_with("\"{") => {
                serde_json::from_str(value.get()).map_err(serde::de::Error::custom)?
            }
            _ => Scalar::Text(as_object(&others)),
        };
        Ok(())
    }
}

pub(super) fn as_object(entries: &[(String, &RawValue)]) -> String {
    let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{}:{value}", serde_json::json!(key))).collect();
    format!("{{{}}}", entries.join(","))
}
