//! A row's captions: a string, an object, a list of either, or an object of lists.

use serde::de::{self, IgnoredAny, MapAccess, SeqAccess};

use super::Options;
use super::columns::{FieldNames, Rank, field_of};
use super::scalar::Scalar;
use super::value::{Read, ValueReader, next_key, too_many};
use crate::scene::{Caption, Limits};

const CAPTION_NAMES: &[FieldNames<usize>] = &[
    FieldNames { field: 0, ours: "caption_id", others: &["captionid", "sentid", "sentenceid", "id"] },
    FieldNames { field: 1, ours: "text", others: &["text", "caption", "raw", "sentence"] },
];

/// Adds captions to a row's list, which is `None` until a column has a value.
pub(super) struct Captions<'a> {
    pub list: &'a mut Option<Vec<Caption>>,
    pub options: &'a Options,
    pub is_in_list: bool,
}

impl Captions<'_> {
    fn add(&mut self, id: Scalar, text: Scalar) -> Result<(), String> {
        let list = self.list.get_or_insert_default();
        if list.len() == Limits::LOOSEST.captions {
            return Err(too_many(Limits::LOOSEST.captions, "captions"));
        }
        list.push(Caption { caption_id: id.name("caption_id")?, text: text.text("a caption's text")? });
        Ok(())
    }

    fn add_several(&mut self, ids: Scalar, texts: Vec<Scalar>) -> Result<(), String> {
        let mut ids = match ids {
            Scalar::List(ids) if ids.len() == texts.len() => ids.into_iter(),
            Scalar::Null => Vec::new().into_iter(),
            other => return other.wrong("caption_id", "a list with an id for each caption"),
        };
        texts.into_iter().try_for_each(|text| self.add(ids.next().unwrap_or_default(), text))
    }
}

const NOT_A_CAPTION: &str = "a caption is null or a list, and should be a string or an object with text";

impl<'de> ValueReader<'de> for Captions<'_> {
    type Output = ();

    fn single(mut self, value: Scalar) -> Result<(), String> {
        match value {
            Scalar::Null if self.is_in_list => Err(NOT_A_CAPTION.into()),
            Scalar::Null => Ok(()),
            text => self.add(Scalar::Null, text),
        }
    }

    fn list<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        if self.is_in_list {
            return Err(de::Error::custom(NOT_A_CAPTION));
        }
        self.list.get_or_insert_default();
        while items
            .next_element_seed(Read(Captions { list: self.list, options: self.options, is_in_list: true }))?
            .is_some()
        {}
        Ok(())
    }

    fn object<A: MapAccess<'de>>(mut self, entries: A) -> Result<(), A::Error> {
        let added = match read_fields(CAPTION_NAMES, entries, self.options)? {
            [ids, Scalar::List(texts)] if !self.is_in_list => self.add_several(ids, texts),
            [_, Scalar::Null] => Err("a caption has no `text`; --column text=FIELD names the field that has it".into()),
            [id, text] => self.add(id, text),
        };
        added.map_err(de::Error::custom)
    }
}

/// An object's values for these fields, each from its best key.
pub(super) fn read_fields<'de, A: MapAccess<'de>, const N: usize>(
    fields: &[FieldNames<usize>],
    mut entries: A,
    options: &Options,
) -> Result<[Scalar; N], A::Error> {
    let mut values = std::array::from_fn(|_| Scalar::Null);
    let mut ranks: [Option<Rank>; N] = [None; N];
    while let Some(key) = next_key(&mut entries)? {
        match field_of(fields, &key, options) {
            Some((names, rank)) if ranks[names.field].is_none_or(|known| rank < known) => {
                values[names.field] = entries.next_value()?;
                ranks[names.field] = Some(rank);
            }
            _ => entries.next_value::<IgnoredAny>().map(drop)?,
        }
    }
    Ok(values)
}
