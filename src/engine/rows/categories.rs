//! The names of categories that an input gives as ids.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Options;
use super::columns::{Rank, field_of};
use super::region_field::{REGION_NAMES, RegionField};

/// COCO numbers its 80 categories from 1 to 90, and leaves these out.
const UNUSED_COCO_IDS: [usize; 10] = [12, 26, 29, 30, 45, 66, 68, 69, 71, 83];

/// A pipeline's `categories`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "categories is a file's path, a list of names, or a table of names by id")]
pub(crate) enum Categories {
    /// Its names take its place when the pipeline is opened, so that a run never needs it again.
    File(PathBuf),
    /// The ids count from 0.
    InOrder(Vec<String>),
    ById(BTreeMap<String, String>),
}

impl Categories {
    pub fn names(&self) -> Option<CategoryNames> {
        match self {
            Self::File(_) => None,
            Self::InOrder(names) => Some(CategoryNames::in_order(names.iter().map(String::as_str))),
            Self::ById(names) => Some(CategoryNames(names.clone())),
        }
    }
}

/// By id.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct CategoryNames(pub BTreeMap<String, String>);

impl CategoryNames {
    /// The ids count from 0.
    pub fn in_order<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().enumerate().map(|(id, name)| (id.to_string(), name.to_owned())).collect())
    }

    /// As COCO's own files number them.
    pub fn coco() -> Self {
        let ids = (1..).filter(|id| !UNUSED_COCO_IDS.contains(id));
        Self(ids.zip(crate::text::coco_categories()).map(|(id, name)| (id.to_string(), name.to_owned())).collect())
    }

    /// From 0 to 79, as YOLO and Hugging Face number them.
    pub fn coco_in_order() -> Self {
        Self::in_order(crate::text::coco_categories())
    }

    /// Those of the `ClassLabel` that one of these columns has as its categories, in a table's `huggingface` metadata.
    pub(super) fn of_hugging_face<'a>(
        metadata: &str,
        columns: impl IntoIterator<Item = &'a str>,
        options: &Options,
    ) -> Option<Self> {
        let metadata: Value = serde_json::from_str(metadata).ok()?;
        let mut labels = Vec::new();
        for column in columns {
            class_labels(column, &metadata["info"]["features"][column], &mut labels);
        }
        let ranked = labels.into_iter().filter_map(|(key, names)| -> Option<(Rank, _)> {
            let (found, rank) = field_of(REGION_NAMES, key, options)?;
            (found.field == RegionField::Category).then_some((rank, names))
        });
        let (_, names) = ranked.min_by_key(|&(rank, _)| rank)?;
        Some(Self::in_order(names.iter().map(|name| name.as_str().unwrap_or_default())))
    }

    pub fn get(&self, id: &str) -> Option<&String> {
        self.0.get(id)
    }

    pub fn list(&self) -> Vec<String> {
        self.0.values().cloned().collect()
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.0.values().any(|known| known == name)
    }
}

/// Finds each `ClassLabel` in a feature, with the name of its field.
fn class_labels<'a>(name: &'a str, feature: &'a Value, found: &mut Vec<(&'a str, &'a [Value])>) {
    match feature {
        Value::Array(items) => items.iter().for_each(|item| class_labels(name, item, found)),
        Value::Object(_) if feature["_type"] == "ClassLabel" => {
            found.extend(feature["names"].as_array().map(|names| (name, &names[..])));
        }
        Value::Object(fields) => {
            for (key, inner) in fields {
                class_labels(if key == "feature" { name } else { key }, inner, found);
            }
        }
        _ => {}
    }
}

/// Whether a category is a number, an id of WordNet (`n02084071`) or one of Open Images (`/m/0bt9lr`).
pub(crate) fn is_category_id(category: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    is_number(category.strip_prefix('-').unwrap_or(category))
        || category.strip_prefix('n').is_some_and(|digits| digits.len() == 8 && is_number(digits))
        || category.starts_with("/m/")
        || category.starts_with("/g/")
}

/// The id in `LABEL_44`, which a model without names gives, or in PyTorch's `tensor(44.)`.
pub(super) fn printed_id(category: &str) -> Option<&str> {
    let of_tensor = || category.strip_prefix("tensor(")?.split(['.', ',', ')']).next();
    category.strip_prefix("LABEL_").or_else(of_tensor).filter(|id| id.parse::<u32>().is_ok())
}

#[test]
fn coco_is_numbered_both_ways() {
    let named = |names: CategoryNames, ids: [&str; 3]| ids.map(|id| names.get(id).cloned().unwrap_or_default());
    assert_eq!(named(CategoryNames::coco(), ["1", "18", "90"]), ["person", "dog", "toothbrush"]);
    assert_eq!(named(CategoryNames::coco_in_order(), ["0", "16", "79"]), ["person", "dog", "toothbrush"]);
}
