//! Reading a value of any kind from JSON or Arrow alike, without serde's own words in any message.

use std::fmt;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::scalar::Scalar;

/// What to do with a value, by its kind. An error ends the reading of its row.
pub(super) trait ValueReader<'de>: Sized {
    type Output;

    /// Anything but a list or an object.
    fn single(self, value: Scalar) -> Result<Self::Output, String>;

    fn list<A: SeqAccess<'de>>(self, items: A) -> Result<Self::Output, A::Error>;

    fn object<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Output, A::Error> {
        IgnoredAny.visit_map(entries)?;
        self.single(Scalar::Object).map_err(de::Error::custom)
    }
}

/// A [`ValueReader`] as serde takes one.
pub(super) struct Read<R>(pub R);

/// The fault of a list that is refused as soon as it passes a limit, and so before it fills the memory.
pub(super) fn too_many(most: usize, items: &str) -> String {
    format!("it has over {most} {items}, which is past any limit")
}

/// An object's next key, which takes no allocation if it is short.
pub(crate) fn next_key<'de, A: MapAccess<'de>>(
    entries: &mut A,
) -> Result<Option<compact_str::CompactString>, A::Error> {
    struct Key;

    impl<'de> DeserializeSeed<'de> for Key {
        type Value = compact_str::CompactString;

        fn deserialize<D: Deserializer<'de>>(self, key: D) -> Result<Self::Value, D::Error> {
            key.deserialize_any(self)
        }
    }

    impl Visitor<'_> for Key {
        type Value = compact_str::CompactString;

        fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
            out.write_str("a field's name")
        }

        fn visit_str<E>(self, key: &str) -> Result<Self::Value, E> {
            Ok(key.into())
        }
    }
    entries.next_key_seed(Key)
}

impl<'de, R: ValueReader<'de>> DeserializeSeed<'de> for Read<R> {
    type Value = R::Output;

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<R::Output, D::Error> {
        value.deserialize_any(self)
    }
}

impl<'de, R: ValueReader<'de>> Visitor<'de> for Read<R> {
    type Value = R::Output;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a value")
    }

    fn visit_unit<E: de::Error>(self) -> Result<R::Output, E> {
        self.0.single(Scalar::Null).map_err(E::custom)
    }

    fn visit_none<E: de::Error>(self) -> Result<R::Output, E> {
        self.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(self, value: D) -> Result<R::Output, D::Error> {
        value.deserialize_any(self)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<R::Output, E> {
        self.0.single(Scalar::Flag(flag)).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, integer: i64) -> Result<R::Output, E> {
        self.0.single(Scalar::Integer(integer.into())).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, integer: u64) -> Result<R::Output, E> {
        self.0.single(Scalar::Integer(integer.into())).map_err(E::custom)
    }

    /// By its digits, so that 10.1 does not become 10.100000381.
    fn visit_f32<E: de::Error>(self, float: f32) -> Result<R::Output, E> {
        self.visit_f64(float.to_string().parse().map_err(E::custom)?)
    }

    /// pandas writes a missing number as NaN.
    fn visit_f64<E: de::Error>(self, float: f64) -> Result<R::Output, E> {
        self.0.single(if float.is_nan() { Scalar::Null } else { Scalar::Float(float) }).map_err(E::custom)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<R::Output, E> {
        self.0.single(Scalar::Text(text.into())).map_err(E::custom)
    }

    /// Only a column of a fixed length gets here.
    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<R::Output, E> {
        let value = uuid::Uuid::from_slice(bytes).map_or(Scalar::Bytes, |id| Scalar::Text(id.to_string()));
        self.0.single(value).map_err(E::custom)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<R::Output, A::Error> {
        self.0.list(items)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<R::Output, A::Error> {
        self.0.object(entries)
    }
}
