//! Inputs that cannot be streamed, and so are held whole.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, UInt64Array};
use arrow::compute::{concat, take};
use arrow::datatypes::FieldRef;
use indexmap::IndexMap;
use serde_json::value::RawValue;

use super::{Fetched, Options, Place, Row, Source, Unit, json_lines, json_row};
use crate::engine::rows::columns::Shape;
use crate::error::{Error, InFile, Result};
use crate::scene::ParsedRow;
use crate::storage::File;

/// Stored runs depend on this, since it fixes their parts.
const UNIT_ROWS: usize = 512;

#[derive(Default)]
pub(super) struct InMemoryRows {
    pub rows: Vec<Row>,
    pub shape: Option<Shape>,
    pub passed: Vec<(FieldRef, ArrayRef)>,
}

impl InMemoryRows {
    /// Rows as one JSON array, or as objects that span lines.
    pub fn from_json(file: &File, options: &Options) -> Result<Self> {
        let text = std::io::read_to_string(json_lines::text_of(file, 4 << 20).in_file(file)?).in_file(file)?;
        let text = text.trim_start_matches('\u{feff}');
        let objects: serde_json::Result<Vec<&RawValue>> = match text.trim_start().starts_with('[') {
            true => serde_json::from_str(text),
            false => serde_json::Deserializer::from_str(text).into_iter().collect(),
        };
        let objects = objects.map_err(|cause| {
            Error::file(
                file,
                format!(
                    "{}: {}",
                    if cause.is_eof() { "truncated" } else { "not sound JSON" },
                    json_row::explained(&cause)
                ),
            )
        })?;
        let shape =
            json_row::shape(objects.iter().take(100).map(|object| object.get().as_bytes()), options).in_file(file)?;
        let source = Arc::from(file.to_string());
        let rows = (1..).zip(objects).map(|(row, object)| Row {
            place: Place { row: Some(row), ..Place::of(&source) },
            parsed: json_row::parse(object.get().as_bytes(), shape, options, || {
                format!("{}#{row}", file.location.name())
            }),
        });
        Ok(Self { rows: rows.collect(), shape: Some(shape), passed: Vec::new() })
    }

    /// Groups rows of one caption each by image. An image's other columns are its first row's.
    pub fn grouped(units: impl Iterator<Item = Result<Unit>>, fields: &[FieldRef]) -> Result<Self> {
        let mut images = IndexMap::<String, (u64, Row)>::new();
        let mut faulty = Vec::new();
        let mut pieces = vec![Vec::new(); fields.len()];
        let mut index = 0;
        for unit in units {
            let unit = unit?;
            pieces.iter_mut().zip(unit.passed).for_each(|(pieces, (_, array))| pieces.push(array));
            for mut row in unit.rows {
                // A line's number counts from its unit's start, which is lost here.
                row.place.line = None;
                match row.parsed.as_ref().map(|parsed| parsed.image_id().to_owned()) {
                    Err(_) => faulty.push((index, row)),
                    Ok(id) => match images.get_mut(&id) {
                        Some((_, first)) => {
                            first.parsed = merged(std::mem::replace(&mut first.parsed, Err(String::new())), row.parsed)
                        }
                        None => drop(images.insert(
                            id,
                            (index, Row { place: Place { text: Default::default(), ..row.place }, ..row }),
                        )),
                    },
                }
                index += 1;
            }
        }
        let (firsts, rows): (Vec<u64>, Vec<Row>) = images.into_values().chain(faulty).unzip();
        let firsts = UInt64Array::from(firsts);
        let column = |(field, pieces): (&FieldRef, Vec<ArrayRef>)| {
            let whole = concat(&pieces.iter().map(AsRef::as_ref).collect::<Vec<&dyn Array>>())?;
            take(&whole, &firsts, None).map(|array| (field.clone(), array))
        };
        let passed =
            fields.iter().zip(pieces).filter(|(_, pieces)| !pieces.is_empty()).map(column).collect::<Result<_, _>>();
        Ok(Self {
            rows,
            shape: None,
            passed: passed.map_err(|cause| Error::Failed(format!("cannot group the rows by image: {cause}")))?,
        })
    }
}

fn merged(first: Result<ParsedRow, String>, next: Result<ParsedRow, String>) -> Result<ParsedRow, String> {
    let mut first = first?;
    let (scene, next) = match (first.scene_mut(), next?) {
        // A deletion replaces the rows before it, and a later row replaces a deletion.
        (None, next) | (_, next @ ParsedRow::Deletion(_)) => return Ok(next),
        (Some(scene), next) => (scene, next.into_scene()?),
    };
    if scene.mentions != next.mentions {
        return Err(format!(
            "the rows of image {} differ in their mentions, which should be the whole image's",
            scene.image_id
        ));
    }
    scene.captions.extend(next.captions);
    if scene.regions != next.regions {
        let known = scene.regions.clone();
        scene.regions.extend(next.regions.into_iter().filter(|region| !known.contains(region)));
    }
    scene.file_name = scene.file_name.take().or(next.file_name);
    scene.image_width = scene.image_width.or(next.image_width);
    scene.image_height = scene.image_height.or(next.image_height);
    Ok(first)
}

impl Source for InMemoryRows {
    fn units(&self) -> usize {
        self.rows.len().div_ceil(UNIT_ROWS).max(1)
    }

    fn rows(&self) -> u64 {
        self.rows.len() as u64
    }

    fn shape(&self) -> Option<Shape> {
        self.shape
    }

    fn passed_columns(&self) -> Vec<FieldRef> {
        self.passed.iter().map(|(field, _)| field.clone()).collect()
    }

    fn fetch(&self, unit: usize) -> Result<Fetched<'_>> {
        let rows = unit * UNIT_ROWS..self.rows.len().min((unit + 1) * UNIT_ROWS);
        let passed = self
            .passed
            .iter()
            .map(|(field, array)| (field.name().clone(), array.slice(rows.start, rows.len())))
            .collect();
        Ok(Box::new(move || Ok(Unit { rows: self.rows[rows].to_vec(), lines: 0, passed })))
    }
}
