//! Single values as other tools write them: an id as a number, a count as a float, a flag as 0 or 1.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// Any value at all, so that a wrong one spoils its row and not its file.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Scalar {
    #[default]
    Null,
    Flag(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    List(Vec<Scalar>),
    Object,
}

impl Scalar {
    fn wrong<T>(&self, field: &str, expected: &str) -> Result<T, String> {
        let found = match self {
            Self::Null => "missing".into(),
            Self::Flag(flag) => flag.to_string(),
            Self::Integer(integer) => integer.to_string(),
            Self::Float(float) => format!("{float:?}"),
            Self::Text(text) => format!("{:?}", text.chars().take(40).collect::<String>()),
            Self::List(items) => format!("a list of {}", items.len()),
            Self::Object => "an object".into(),
        };
        Err(format!("{field} is {found}, and should be {expected}"))
    }

    /// An id or a name, as its source spells it.
    pub fn name(self, field: &str) -> Result<Option<String>, String> {
        match self {
            Self::Null => Ok(None),
            Self::Text(text) => Ok(Some(text)),
            Self::Integer(integer) => Ok(Some(integer.to_string())),
            // Past 2^53 a float has lost digits, and two ids could become one.
            Self::Float(float) if float.fract() == 0.0 && float.abs() < 9e15 => Ok(Some(format!("{float:.0}"))),
            _ => self.wrong(field, "a string or an integer"),
        }
    }

    pub fn text(self, field: &str) -> Result<String, String> {
        match self {
            Self::Text(text) => Ok(text),
            _ => self.wrong(field, "a string"),
        }
    }

    pub fn number(&self, field: &str) -> Result<Option<f64>, String> {
        match self {
            Self::Null => Ok(None),
            Self::Integer(integer) => Ok(Some(*integer as f64)),
            Self::Float(float) => Ok(Some(*float)),
            Self::Text(text) => text.trim().parse().map(Some).or_else(|_| self.wrong(field, "a number")),
            _ => self.wrong(field, "a number"),
        }
    }

    /// A count or an index, which the output's 32-bit columns can hold.
    pub fn whole(&self, field: &str) -> Result<Option<u32>, String> {
        match self.number(field) {
            Ok(None) => Ok(None),
            Ok(Some(number)) if number.fract() == 0.0 && (0.0..=i32::MAX.into()).contains(&number) => {
                Ok(Some(number as u32))
            }
            _ => self.wrong(field, "a whole number from 0"),
        }
    }

    pub fn index(&self, field: &str) -> Result<usize, String> {
        self.whole(field)?.map_or_else(|| self.wrong(field, "a whole number from 0"), |index| Ok(index as usize))
    }

    pub fn flag(&self, field: &str) -> Result<bool, String> {
        match (self, self.whole(field)) {
            (Self::Flag(flag), _) => Ok(*flag),
            (_, Ok(number @ (None | Some(0 | 1)))) => Ok(number == Some(1)),
            _ => self.wrong(field, "true, false, 1 or 0"),
        }
    }

    /// `None` unless it is a list of finite numbers.
    pub fn vector(&self) -> Option<Vec<f32>> {
        let Self::List(items) = self else { return None };
        items.iter().map(|item| Some(item.number("").ok()?? as f32).filter(|number| number.is_finite())).collect()
    }

    /// COCO's `[x, y, width, height]`.
    pub fn bbox(&self) -> Result<[Option<f64>; 4], String> {
        match self {
            Self::Null => Ok([None; 4]),
            Self::List(sides) => match &sides[..] {
                [] => Ok([None; 4]),
                [x, y, width, height] => {
                    Ok([x.number("x")?, y.number("y")?, width.number("width")?, height.number("height")?])
                }
                _ => self.wrong("bbox", "four numbers"),
            },
            _ => self.wrong("bbox", "four numbers"),
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Scalar;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("a value")
    }

    fn visit_unit<E>(self) -> Result<Scalar, E> {
        Ok(Scalar::Null)
    }

    fn visit_none<E>(self) -> Result<Scalar, E> {
        Ok(Scalar::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Scalar, D::Error> {
        deserializer.deserialize_any(self)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Scalar, E> {
        Ok(Scalar::Flag(flag))
    }

    fn visit_i64<E>(self, integer: i64) -> Result<Scalar, E> {
        Ok(Scalar::Integer(integer.into()))
    }

    fn visit_u64<E>(self, integer: u64) -> Result<Scalar, E> {
        Ok(Scalar::Integer(integer.into()))
    }

    /// By its digits, so that 10.1 does not become 10.100000381.
    fn visit_f32<E: de::Error>(self, float: f32) -> Result<Scalar, E> {
        self.visit_f64(float.to_string().parse().map_err(E::custom)?)
    }

    /// pandas writes a missing number as NaN.
    fn visit_f64<E>(self, float: f64) -> Result<Scalar, E> {
        Ok(if float.is_nan() { Scalar::Null } else { Scalar::Float(float) })
    }

    fn visit_str<E>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Scalar, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Scalar::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Scalar, A::Error> {
        IgnoredAny.visit_map(entries).map(|_| Scalar::Object)
    }
}
