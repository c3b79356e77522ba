//! A row's boxes: a list of objects, an object of lists, or the row's own columns.

use compact_str::CompactString;
use indexmap::IndexMap;
use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess};

use super::RowReader;
use super::categories::{is_category_id, printed_id};
use super::columns::{Rank, field_of, squeezed};
use super::conventions::{BoxForm, Sides};
use super::region_field::{REGION_NAMES, RegionField};
use super::scalar::{AnyValue, Scalar};
use super::value::{Read, ValueReader, next_key, too_many};
use crate::scene::{Limits, Region};

/// What reading some rows has shown of their boxes, beside the boxes themselves.
#[derive(Debug, Clone, Default)]
pub(crate) struct BoxTraits {
    /// Some are lists of four numbers, which do not say what they are.
    pub has_lists: bool,
    /// Some are `x`, `y`, `width` and `height`.
    pub has_sides: bool,
    /// Some have COCO's key `category_id`.
    pub has_coco_ids: bool,
    /// The first boxes' keys, each with the field that it was read as.
    pub keys: IndexMap<CompactString, Option<RegionField>>,
    pub boxes: usize,
}

impl BoxTraits {
    const KEYS_NOTED: usize = 32;
    const BOXES_NOTED: usize = 100;

    pub fn add(&mut self, other: &Self) {
        self.has_lists |= other.has_lists;
        self.has_sides |= other.has_sides;
        self.has_coco_ids |= other.has_coco_ids;
        self.keys.extend(other.keys.clone());
        self.boxes += other.boxes;
    }

    fn note(&mut self, key: &str, field: Option<RegionField>) {
        if self.boxes < Self::BOXES_NOTED && self.keys.len() < Self::KEYS_NOTED {
            self.keys.insert(key.into(), field);
        }
    }
}

/// The values of one box, or lists with a value for each of several.
#[derive(Default)]
pub(super) struct RegionValues {
    values: [Scalar; REGION_NAMES.len()],
    ranks: [Option<Rank>; REGION_NAMES.len()],
    has_coco_id: bool,
}

impl RegionValues {
    pub fn set(&mut self, field: RegionField, rank: Rank, key: &str, value: Scalar) {
        // A category's name is better than its id, under whatever key.
        let standing = |rank: Rank, value: &Scalar| {
            let is_id = field == RegionField::Category && !value.holds_a_name();
            (rank != Rank::Mapped, *value == Scalar::Null, is_id, rank)
        };
        let at = field as usize;
        if self.ranks[at].is_none_or(|known| standing(rank, &value) < standing(known, &self.values[at])) {
            if field == RegionField::Category {
                self.has_coco_id = rank != Rank::Ours && squeezed(key).starts_with("categoryid");
            }
            self.values[at] = value;
            self.ranks[at] = Some(rank);
        }
    }

    fn get(&self, field: RegionField) -> &Scalar {
        &self.values[field as usize]
    }

    fn take(&mut self, field: RegionField) -> Scalar {
        std::mem::take(&mut self.values[field as usize])
    }

    pub fn is_empty(&self) -> bool {
        self.values.iter().all(|value| *value == Scalar::Null)
    }

    /// How many boxes it has lists for, if it is not one box.
    fn length(&self) -> Option<usize> {
        use RegionField::*;
        let is_list_of_boxes =
            |items: &[Scalar]| items.iter().all(|item| matches!(item, Scalar::List(_) | Scalar::Null));
        [Bbox, Corners, X, X1, CentreX, Category].into_iter().find_map(|field| match (field, self.get(field)) {
            (Bbox | Corners, Scalar::List(items)) if items.iter().any(|item| matches!(item, Scalar::List(_))) => {
                is_list_of_boxes(items).then_some(items.len())
            }
            (Bbox | Corners, _) => None,
            (_, Scalar::List(items)) => Some(items.len()),
            _ => None,
        })
    }
}

/// Adds boxes to a row's list.
pub(super) struct Regions<'a> {
    pub list: &'a mut Vec<Region>,
    pub reader: &'a RowReader,
    pub traits: &'a mut BoxTraits,
}

impl Regions<'_> {
    /// A row's own columns, or an object that stands in place of a list.
    pub fn add_one_or_several(&mut self, mut values: RegionValues) -> Result<(), String> {
        let Some(length) = values.length() else {
            let has_none = values.is_empty() || *values.get(RegionField::Bbox) == Scalar::List(Vec::new());
            return if has_none { Ok(()) } else { self.add(values) };
        };
        let mut columns = Vec::new();
        for names in REGION_NAMES {
            match values.take(names.field) {
                Scalar::Null => {}
                Scalar::List(items) if items.len() == length => columns.push((names.field, items.into_iter())),
                other => return other.wrong(names.ours, &format!("a list of {length}, with a value for each box")),
            }
        }
        for _ in 0..length {
            let mut one = RegionValues { has_coco_id: values.has_coco_id, ..RegionValues::default() };
            columns
                .iter_mut()
                .for_each(|(field, items)| one.values[*field as usize] = items.next().unwrap_or_default());
            self.add(one)?;
        }
        Ok(())
    }

    fn add(&mut self, mut values: RegionValues) -> Result<(), String> {
        if self.list.len() == Limits::LOOSEST.regions {
            return Err(too_many(Limits::LOOSEST.regions, "regions"));
        }
        let [x, y, width, height] = self.sides(&values)?;
        let category = self.category(values.take(RegionField::Category))?;
        self.traits.has_coco_ids |= values.has_coco_id;
        self.traits.boxes += 1;
        let reads_score = !self.reader.options.is_of_version_1();
        self.list.push(Region {
            region_id: values.take(RegionField::Id).name("region_id")?,
            x,
            y,
            width,
            height,
            category,
            crowd: values.get(RegionField::Crowd).flag("crowd")?,
            detected: *values.get(RegionField::Detected) == Scalar::Flag(true),
            features: values.get(RegionField::Features).vector(),
            score: if reads_score { values.get(RegionField::Score).number("score")? } else { None },
        });
        Ok(())
    }

    /// As left, top, width and height. `--boxes` says what a list is, and what `x` and `y` are beside a width.
    fn sides(&mut self, values: &RegionValues) -> Result<Sides, String> {
        use RegionField::*;
        let has = |field| *values.get(field) != Scalar::Null;
        let numbers = |fields: [RegionField; 4]| -> Result<Sides, String> {
            let [a, b, c, d] = fields.map(|field| values.get(field).number(field.name()));
            Ok([a?, b?, c?, d?])
        };
        let stated = self.reader.options.conventions.boxes.filter(|_| !self.reader.shape.is_output).unwrap_or_default();
        let [left, top] = if has(X) || !has(X1) { [X, Y] } else { [X1, Y1] };
        Ok(if has(left) && has(Right) {
            BoxForm::Xyxy.read(numbers([left, top, Right, Bottom])?)
        } else if has(X) && has(X1) {
            BoxForm::Xyxy.read(numbers([X, Y, X1, Y1])?)
        } else if has(left) && (has(Width) || !has(Bbox)) {
            self.traits.has_sides = true;
            stated.read(numbers([left, top, Width, Height])?)
        } else if has(Corners) {
            BoxForm::Xyxy.read(values.get(Corners).bbox()?)
        } else if let Some(form) =
            BoxForm::of_mode(values.get(Mode)).filter(|_| has(Bbox) && !self.reader.options.is_of_version_1())
        {
            form.read(values.get(Bbox).bbox()?)
        } else if has(Bbox) {
            self.traits.has_lists = true;
            stated.read(values.get(Bbox).bbox()?)
        } else if has(CentreX) {
            BoxForm::Cxcywh.read(numbers([CentreX, CentreY, Width, Height])?)
        } else {
            numbers([X, Y, Width, Height])?
        })
    }

    /// By the file's own names, unless `--categories` has the id.
    fn category(&self, value: Scalar) -> Result<Option<String>, String> {
        let value = match value {
            // As Label Studio writes it.
            Scalar::List(mut names) if names.len() == 1 => names.remove(0),
            value => value,
        };
        let Some(category) = value.name("category")? else { return Ok(None) };
        let is_as_typed = self.reader.options.is_of_version_1() || self.reader.shape.is_output;
        let category = printed_id(&category).filter(|_| !is_as_typed).map(str::to_owned).unwrap_or(category);
        let Some(names) = self.reader.categories.as_ref().filter(|_| is_category_id(&category)) else {
            return Ok(Some(category));
        };
        let is_listed = self.reader.options.conventions.categories.as_ref().and_then(|list| list.get(&category));
        Ok(match names.get(&category) {
            Some(name) if is_listed.is_none() => Some(name.clone()),
            // Hugging Face's mark of a box without a label.
            None if category == "-1" => None,
            _ => Some(category),
        })
    }

    pub fn read_fields<'de, A: MapAccess<'de>>(
        &mut self,
        mut entries: A,
        values: &mut RegionValues,
        is_read: fn(RegionField, &str) -> bool,
    ) -> Result<(), A::Error> {
        while let Some(key) = next_key(&mut entries)? {
            let found =
                field_of(REGION_NAMES, &key, &self.reader.options).filter(|(names, _)| is_read(names.field, &key));
            self.traits.note(&key, found.map(|(names, _)| names.field));
            match found {
                Some((names, rank)) => entries.next_value_seed(Read(FieldValue {
                    regions: self,
                    values,
                    field: names.field,
                    rank,
                    key: &key,
                }))?,
                None => entries.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }
}

/// The value of one field.
pub(super) struct FieldValue<'a, 'row> {
    pub regions: &'a mut Regions<'row>,
    pub values: &'a mut RegionValues,
    pub field: RegionField,
    pub rank: Rank,
    pub key: &'a str,
}

impl<'de> ValueReader<'de> for FieldValue<'_, '_> {
    type Output = ();

    fn single(self, value: Scalar) -> Result<(), String> {
        self.values.set(self.field, self.rank, self.key, value);
        Ok(())
    }

    fn list<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        self.values.set(self.field, self.rank, self.key, AnyValue.list(items)?);
        Ok(())
    }

    /// As in `"box": {"x1": 5, …}` and `"category": {"name": "dog"}`.
    fn object<A: MapAccess<'de>>(self, entries: A) -> Result<(), A::Error> {
        use RegionField::*;
        match self.field {
            // Its `name` is its shape's, such as `rect`.
            Bbox => self.regions.read_fields(entries, self.values, |_, key| key != "name"),
            Category => self.regions.read_fields(entries, self.values, |field, _| field == Category),
            field => AnyValue.object(entries).map(|value| self.values.set(field, self.rank, self.key, value)),
        }
    }
}

/// The value of a row's `regions`.
impl<'de> ValueReader<'de> for &mut Regions<'_> {
    type Output = ();

    fn single(self, value: Scalar) -> Result<(), String> {
        match value {
            Scalar::Null => Ok(()),
            // A cell of a CSV file, in JSON or as Python prints a list.
            Scalar::Text(text) if text.trim_start().starts_with(['[', '{']) => {
                Read(self).deserialize(super::cell::parse(&text, "regions")?).map_err(|cause| cause.to_string())
            }
            other => other.wrong("regions", "a list of boxes"),
        }
    }

    fn list<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items.next_element_seed(Read(Item(self)))?.is_some() {}
        Ok(())
    }

    fn object<A: MapAccess<'de>>(self, entries: A) -> Result<(), A::Error> {
        let mut values = RegionValues::default();
        self.read_fields(entries, &mut values, |_, _| true)?;
        self.add_one_or_several(values).map_err(de::Error::custom)
    }
}

/// One of a list of boxes.
struct Item<'a, 'row>(&'a mut Regions<'row>);

impl<'de> ValueReader<'de> for Item<'_, '_> {
    type Output = ();

    fn single(self, value: Scalar) -> Result<(), String> {
        match value {
            Scalar::Null => self.0.add(RegionValues::default()),
            other => other.wrong("a region", "an object with a bbox, or with x, y, width and height"),
        }
    }

    fn list<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        let mut values = RegionValues::default();
        values.set(RegionField::Bbox, Rank::Ours, "bbox", AnyValue.list(items)?);
        self.0.add(values).map_err(de::Error::custom)
    }

    fn object<A: MapAccess<'de>>(self, entries: A) -> Result<(), A::Error> {
        let mut values = RegionValues::default();
        self.0.read_fields(entries, &mut values, |_, _| true)?;
        self.0.add(values).map_err(de::Error::custom)
    }
}
