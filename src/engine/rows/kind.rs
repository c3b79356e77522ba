//! What a column holds, as far as telling a table's layout needs.

use arrow::datatypes::DataType;
use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::scalar::Scalar;
use super::value::{Read, ValueReader, next_key};

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Kind {
    /// Only nulls have been seen.
    #[default]
    Unknown,
    Other,
    Number,
    Text,
    /// With its keys.
    Object(Vec<String>),
    List(Box<Kind>),
}

impl Kind {
    pub fn of_type(data_type: &DataType) -> Self {
        use DataType::*;
        match data_type {
            Null => Self::Unknown,
            Utf8 | LargeUtf8 | Utf8View => Self::Text,
            List(item) | LargeList(item) | FixedSizeList(item, _) | ListView(item) | LargeListView(item) => {
                Self::List(Box::new(Self::of_type(item.data_type())))
            }
            Struct(fields) => Self::Object(fields.iter().map(|field| field.name().clone()).collect()),
            Dictionary(_, values) => Self::of_type(values),
            RunEndEncoded(_, values) => Self::of_type(values.data_type()),
            FixedSizeBinary(16) => Self::Text,
            other if other.is_numeric() => Self::Number,
            _ => Self::Other,
        }
    }

    /// Takes in the kind of another row's value.
    pub fn widen(&mut self, other: Self) {
        match (self, other) {
            (Self::List(own), Self::List(other)) => own.widen(*other),
            (own @ Self::Unknown, other) | (own, other @ Self::List(_)) => *own = other,
            (own @ (Self::Other | Self::Number), other @ (Self::Text | Self::Object(_))) => *own = other,
            _ => {}
        }
    }

    pub fn is_single(&self) -> bool {
        matches!(self, Self::Unknown | Self::Number | Self::Text)
    }

    /// Whether it is a picture as Hugging Face stores one.
    pub fn is_picture(&self) -> bool {
        matches!(self, Self::Object(keys) if keys.len() == 2 && keys.iter().all(|key| key == "bytes" || key == "path"))
    }

    /// Those of the object, or of the list's objects.
    pub fn keys(&self) -> &[String] {
        match self {
            Self::Object(keys) => keys,
            Self::List(item) => item.keys(),
            _ => &[],
        }
    }
}

/// Of one JSON value. A list is known by its first item.
impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        Read(KindOfValue).deserialize(value)
    }
}

struct KindOfValue;

impl<'de> ValueReader<'de> for KindOfValue {
    type Output = Kind;

    fn single(self, value: Scalar) -> Result<Kind, String> {
        Ok(match value {
            Scalar::Null => Kind::Unknown,
            Scalar::Text(_) => Kind::Text,
            Scalar::Integer(_) | Scalar::Float(_) => Kind::Number,
            _ => Kind::Other,
        })
    }

    fn list<A: SeqAccess<'de>>(self, mut items: A) -> Result<Kind, A::Error> {
        let first: Option<Kind> = items.next_element()?;
        if first.is_some() {
            IgnoredAny.visit_seq(items)?;
        }
        Ok(Kind::List(Box::new(first.unwrap_or_default())))
    }

    fn object<A: MapAccess<'de>>(self, mut entries: A) -> Result<Kind, A::Error> {
        const MOST_KEYS: usize = 64;
        let mut keys = Vec::new();
        while let Some(key) = next_key(&mut entries)? {
            entries.next_value::<IgnoredAny>()?;
            keys.extend((keys.len() < MOST_KEYS).then(|| key.into()));
        }
        Ok(Kind::Object(keys))
    }
}
