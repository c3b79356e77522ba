//! Single values as other tools write them: an id as a number, a count as a float, a flag as 0 or 1.

use compact_str::{CompactString, ToCompactString};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, SeqAccess};

use super::categories::{is_category_id, printed_id};
use super::conventions::Sides;
use super::value::{Read, ValueReader};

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
    Bytes,
}

impl Scalar {
    pub(super) fn wrong<T>(&self, field: &str, expected: &str) -> Result<T, String> {
        let found = match self {
            Self::Null => "missing".into(),
            Self::Flag(flag) => flag.to_string(),
            Self::Integer(integer) => integer.to_string(),
            Self::Float(float) => format!("{float:?}"),
            Self::Text(text) => format!("{:?}", text.chars().take(40).collect::<String>()),
            Self::List(items) => format!("a list of {}", items.len()),
            Self::Object => "an object".into(),
            Self::Bytes => "raw bytes".into(),
        };
        Err(format!("{field} is {found}, and should be {expected}"))
    }

    /// The other, if this is null.
    pub fn or(self, other: Self) -> Self {
        if self == Self::Null { other } else { self }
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

    /// The same, with no allocation for a short one.
    pub fn short_name(self, field: &str) -> Result<Option<CompactString>, String> {
        if let Self::Integer(integer) = self
            && let Ok(integer) = u64::try_from(integer)
        {
            return Ok(Some(integer.to_compact_string()));
        }
        Ok(self.name(field)?.map(Into::into))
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
            Self::Text(text) => match text.trim().parse::<f64>() {
                Ok(number) => Ok(Some(number).filter(|number| !number.is_nan())),
                Err(_) => self.wrong(field, "a number"),
            },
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
            (Self::Text(text), _) if text.eq_ignore_ascii_case("true") => Ok(true),
            (Self::Text(text), _) if text.eq_ignore_ascii_case("false") => Ok(false),
            (_, Ok(number @ (None | Some(0 | 1)))) => Ok(number == Some(1)),
            _ => self.wrong(field, "true, false, 1 or 0"),
        }
    }

    /// `None` unless it is a list of finite numbers.
    pub fn vector(&self) -> Option<Vec<f32>> {
        let Self::List(items) = self else { return None };
        items.iter().map(|item| Some(item.number("").ok()?? as f32).filter(|number| number.is_finite())).collect()
    }

    /// Whether it is a category's name, or a list that starts with one.
    pub(super) fn holds_a_name(&self) -> bool {
        match self {
            Self::Text(text) => !is_category_id(text) && printed_id(text).is_none(),
            Self::List(items) => items.first().is_some_and(Self::holds_a_name),
            _ => false,
        }
    }

    /// Four numbers, as a list or as the text of one.
    pub fn bbox(&self) -> Result<Sides, String> {
        match self {
            Self::Null => Ok([None; 4]),
            Self::List(sides) => match &sides[..] {
                [] => Ok([None; 4]),
                [x, y, width, height] => {
                    Ok([x.number("x")?, y.number("y")?, width.number("width")?, height.number("height")?])
                }
                _ => self.wrong("bbox", "four numbers"),
            },
            Self::Text(text) => {
                let numbers = text.split(|letter: char| letter.is_whitespace() || "[](),;".contains(letter));
                let sides = numbers.filter(|number| !number.is_empty()).take(5).map(|number| Self::Text(number.into()));
                Self::List(sides.collect()).bbox().or_else(|_| self.wrong("bbox", "four numbers"))
            }
            _ => self.wrong("bbox", "four numbers"),
        }
    }
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(value: D) -> Result<Self, D::Error> {
        Read(AnyValue).deserialize(value)
    }
}

pub(super) struct AnyValue;

impl<'de> ValueReader<'de> for AnyValue {
    type Output = Scalar;

    fn single(self, value: Scalar) -> Result<Scalar, String> {
        Ok(value)
    }

    fn list<A: SeqAccess<'de>>(self, mut items: A) -> Result<Scalar, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Scalar::List)
    }
}
