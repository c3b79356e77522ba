//! An input as batches of scenes, joined, checked and in pixels.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};

use super::provenance::Provenance;
use super::{Remarks, Settings, Sources};
use crate::engine::rows::{input_batch, kept_rows};
use crate::error::{Error, Result};
use crate::formats::{Cutting, Input, Options, PictureFolder, Reading};
use crate::scene::ParsedRow;

/// Reads an input a unit at a time.
pub struct SceneReader {
    input: Input,
    schema: SchemaRef,
    next_unit: usize,
    /// Of the unit before.
    lines: u64,
}

/// A row that cannot be read.
pub struct UnreadRow {
    /// As in "captions.jsonl, line 7".
    pub place: String,
    /// `None` if not even that could be read.
    pub image_id: Option<String>,
    /// What is wrong with it.
    pub cause: String,
}

impl SceneReader {
    /// `pictures` is a folder, for the sizes that rows lack.
    pub fn open(sources: &Sources, settings: &Settings, pictures: Option<&str>) -> Result<Self> {
        let pictures = pictures.map(PictureFolder::open).transpose()?;
        let reading = Reading { cutting: Cutting::Packed, pictures, ..Reading::default() };
        let mut input = sources.open(Options::of(&sources.fit(settings)?), reading)?;
        if input.has_column("solved") {
            input.earlier_categories = sources.provenance()?.and_then(|earlier| earlier.categories);
        }
        input.check()?;
        let provenance = match sources.provenance_of_table() {
            Some(earlier) => earlier.followed_by(&settings.0),
            None => Provenance::new(&settings.0, input.category_list()),
        };
        let fields = [provenance.mark(input_batch(&[]).schema_ref().fields()), input.passed.clone()].concat();
        Ok(Self { input, schema: Arc::new(Schema::new(fields)), next_unit: 0, lines: 0 })
    }

    /// Of each of its batches.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// All are known once it is open.
    pub fn remarks(&self) -> Remarks {
        Remarks::of(&self.input)
    }

    /// The next unit's sound rows, and the others.
    pub fn next_batch(&mut self) -> Result<Option<(RecordBatch, Vec<UnreadRow>)>> {
        if self.next_unit == self.input.units() {
            return Ok(None);
        }
        let unit = self.input.read_after(self.next_unit, self.lines)?;
        self.next_unit += 1;
        self.lines = unit.lines;

        let mut scenes = Vec::new();
        let mut unread = Vec::new();
        let mut kept = Vec::new();
        for row in unit.rows {
            let image_id = row.image_id().map(str::to_owned);
            let scene = row.parsed.and_then(ParsedRow::into_scene);
            kept.push(scene.is_ok());
            match scene {
                Ok(scene) => scenes.push(scene),
                Err(cause) => unread.push(UnreadRow { place: row.place.to_string(), image_id, cause }),
            }
        }
        let batch = kept_rows(&unit.passed, &BooleanArray::from(kept))
            .and_then(|passed| RecordBatch::try_new(self.schema(), [input_batch(&scenes).columns(), &passed].concat()))
            .map_err(|cause| Error::Failed(format!("cannot build the scenes' table: {cause}")))?;
        Ok(Some((batch, unread)))
    }
}
