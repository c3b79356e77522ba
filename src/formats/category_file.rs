//! The file of `--categories`, in the forms that detectors and datasets keep their names in.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value;

use crate::engine::rows::columns::squeezed;
use crate::engine::rows::scalar::Scalar;
use crate::engine::rows::{CategoryNames, is_category_id};
use crate::error::{InFile, Result};
use crate::storage::Location;

/// A file, or else `coco` or `coco80`.
pub(crate) fn read_categories(path: &Path) -> Result<CategoryNames> {
    let name = path.display();
    let Some(file) = Location::Disk(path.into()).file()? else {
        return match path.file_name().and_then(|name| name.to_str()) {
            Some("coco") => Ok(CategoryNames::coco()),
            Some("coco80") => Ok(CategoryNames::coco_in_order()),
            _ => Err("no such file; the built-in lists are coco and coco80").in_file(name),
        };
    };
    let extension = super::search::extension(&file);
    if matches!(&*extension, "yaml" | "yml") {
        return Err("YAML is not read; save its names as a text file, one a line").in_file(name);
    }
    let text = super::text::decoded(&file)?;
    let entries = match text.trim_start().as_bytes().first() {
        Some(b'[' | b'{') => from_json(&text),
        _ => from_table(&text, matches!(&*extension, "csv" | "tsv")).unwrap_or_else(|| from_lines(&text)),
    };
    by_id(entries.in_file(&name)?).in_file(&name)
}

/// Fails if an id has two names.
pub(super) fn by_id(entries: impl IntoIterator<Item = (String, String)>) -> Result<CategoryNames, String> {
    let mut names = CategoryNames::default();
    for (id, name) in entries {
        if let Some(other) = names.0.insert(id.clone(), name.clone()).filter(|other| *other != name) {
            return Err(format!("the category id {id} is both `{other}` and `{name}`"));
        }
    }
    Ok(names)
}

const JSON_FORMS: &str =
    "it should be a list of names, an object of names by id, or have `categories` as COCO's files do";

fn from_json(text: &str) -> Result<Vec<(String, String)>, String> {
    /// All else in an instances file is skipped without being held.
    #[derive(Deserialize)]
    struct Holder {
        #[serde(alias = "id2label", alias = "names")]
        categories: Value,
    }
    let holder = text.trim_start().starts_with('{').then(|| serde_json::from_str::<Holder>(text).ok()).flatten();
    let list = match holder {
        Some(holder) => holder.categories,
        None => serde_json::from_str(text).map_err(|cause| format!("not sound JSON: {cause}"))?,
    };
    let spelt = |value: &Value| Scalar::deserialize(value).ok()?.name("").ok()?;
    let entries: Option<Vec<_>> = match &list {
        Value::Array(items) => (items.iter().enumerate())
            .map(|(at, item)| match item {
                Value::String(name) => Some((at.to_string(), name.clone())),
                _ => spelt(&item["id"]).zip(spelt(&item["name"])),
            })
            .collect(),
        Value::Object(entries) => (entries.iter())
            .map(|(key, value)| match value {
                Value::String(name) => Some((key.clone(), name.clone())),
                _ => Some((spelt(value)?, key.clone())),
            })
            .collect(),
        _ => None,
    };
    entries.filter(|entries| !entries.is_empty()).ok_or_else(|| JSON_FORMS.into())
}

/// Squeezed, with the best first.
const NAME_HEADINGS: &[&str] = &[
    "name",
    "names",
    "displayname",
    "categoryname",
    "classname",
    "labelname",
    "category",
    "class",
    "classes",
    "label",
    "labels",
];

/// `None` unless a header says which column has the names.
fn from_table(text: &str, is_named_so: bool) -> Option<Result<Vec<(String, String)>, String>> {
    let first_line = text.lines().next()?;
    let delimiter = [b'\t', b';'].into_iter().find(|&mark| first_line.contains(char::from(mark))).unwrap_or(b',');
    let mut table = csv::ReaderBuilder::new().delimiter(delimiter).trim(csv::Trim::All).from_reader(text.as_bytes());
    let headings: Vec<_> = table.headers().ok()?.iter().map(squeezed).collect();
    let rows: Vec<_> = table.records().collect::<Result<_, _>>().ok()?;
    let holds_ids = |column: &usize| rows.iter().all(|row| is_category_id(&row[*column]));
    let is_data = headings.iter().any(|heading| is_category_id(heading));
    let mut headed = NAME_HEADINGS.iter().filter_map(|wanted| headings.iter().position(|heading| heading == wanted));
    let names = headed.find(|column| !holds_ids(column)).filter(|_| !is_data)?;
    let id_columns = (0..headings.len()).filter(holds_ids);
    // pandas's index has no heading.
    let ids = id_columns.min_by_key(|&column| {
        (headings[column] != "id", !headings[column].ends_with("id"), headings[column].is_empty())
    });
    Some(match ids {
        Some(ids) => Ok(rows.iter().map(|row| (row[ids].to_owned(), row[names].to_owned())).collect()),
        None if headings.len() > 1 => Err("it has several columns, and none of ids".into()),
        None if is_named_so => from_lines(text.split_once('\n')?.1),
        None => Err(format!(
            "its first line, `{first_line}`, may be a header or a name; remove it, or put an id before each name"
        )),
    })
}

/// A name a line, from id 0; or an id and a name a line, perhaps under a header.
fn from_lines(text: &str) -> Result<Vec<(String, String)>, String> {
    let lines: Vec<&str> = text.trim_end().lines().map(str::trim).collect();
    let entry = |line: &str| {
        let (id, name) = line.split_once([',', ';', '\t', ':', ' '])?;
        let [id, name] = [id, name].map(|cell| cell.trim().trim_matches('"').to_owned());
        is_category_id(&id).then_some((id, name))
    };
    let has_header = lines.len() > 1 && entry(lines[0]).is_none();
    let numbered: Option<Vec<_>> = lines[has_header.into()..].iter().map(|line| entry(line)).collect();
    match numbered {
        _ if lines.is_empty() => Err("the file is empty".into()),
        _ if lines.iter().any(|line| line.ends_with('{')) => {
            Err("a label map is not read; save it as text, with an id and a name a line".into())
        }
        Some(entries) if entries.iter().all(|(_, name)| name.contains([',', ';', '\t'])) => {
            Err("it has over two columns; add a header that calls two of them id and name".into())
        }
        Some(entries) => Ok(entries),
        None if lines.contains(&"") => Err("a blank line leaves it unclear which ids the names after it have".into()),
        None if lines.iter().all(|line| line.contains([',', ';', '\t'])) => {
            Err("it has several columns, and the first should be the ids".into())
        }
        None => Ok(CategoryNames::in_order(lines).0.into_iter().collect()),
    }
}
