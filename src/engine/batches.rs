//! The Arrow entry point: a batch of scenes in, and the scene table out.

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::Schema;

use super::rows::{BatchReader, BoxTraits, CategoryNames, Column, Conventions, Options, Slot, TableVersion, kept_rows};
use super::{Engine, Solution};
use crate::error::{Error, Result};
use crate::scene::{ParsedRow, Scene};

/// What became of a batch's rows.
#[derive(Default)]
pub(crate) struct AnnotatedRows {
    pub solved: Vec<(Scene, Solution)>,
    pub bad: Vec<BadRow>,
}

/// A row that is malformed or past a limit.
pub struct BadRow {
    /// In its batch.
    pub index: usize,
    /// `None` if not even that could be read.
    pub image_id: Option<String>,
    /// What is wrong with it.
    pub cause: String,
}

impl BadRow {
    fn error(&self) -> Error {
        let image = self.image_id.as_ref().map(|id| format!(", image {id}")).unwrap_or_default();
        Error::Scene(format!("row {}{image}: {}", self.index, self.cause))
    }
}

impl AnnotatedRows {
    /// Without the input's other columns.
    pub fn into_table(self) -> RecordBatch {
        let rows: Vec<_> = self.solved.into_iter().map(|(scene, solution)| (scene, solution.annotation)).collect();
        TableVersion::NEWEST.batch(&rows)
    }
}

impl Engine {
    /// The scene table of these scenes, a row for each. The input's other columns follow the table's own, untouched.
    ///
    /// docs/scene-table.md lists the columns that are read. It fails at the first row that is malformed or past the
    /// pipeline's limits, with an [`Error::Scene`] that names the row.
    pub fn annotate(&self, scenes: &RecordBatch) -> Result<RecordBatch> {
        self.annotate_rows(scenes, |_, fault| Err(fault))
    }

    /// The same, but a bad row is left out. `skipped` is told its index and what is wrong with it.
    pub fn annotate_or_skip(&self, scenes: &RecordBatch, mut skipped: impl FnMut(usize, Error)) -> Result<RecordBatch> {
        self.annotate_rows(scenes, |row, fault| {
            skipped(row, fault);
            Ok(())
        })
    }

    fn annotate_rows(
        &self,
        batch: &RecordBatch,
        mut bad_row: impl FnMut(usize, Error) -> Result<()>,
    ) -> Result<RecordBatch> {
        let options = Arc::new(Options::of(&self.pipeline));
        let reader = BatchReader::of_scenes(batch.schema_ref(), options.clone()).map_err(Error::Usage)?;
        let shape = &reader.rows.shape;
        if let Some(Column { name, .. }) = shape.column_for(Slot::Captions).filter(|_| shape.row_per_caption) {
            return Err(Error::Usage(format!("a row is an image, so `{name}` should hold a list of its captions")));
        }
        let mut traits = BoxTraits::default();
        let parsed = reader
            .scenes(batch, &mut traits, |row| row.to_string())
            .map_err(|cause| Error::Usage(format!("the batch cannot be read as scenes: {cause}")))?;
        let mut conventions = options.conventions.clone();
        if traits.has_coco_ids {
            conventions.categories.get_or_insert_with(|| Arc::new(CategoryNames::coco()));
        }
        let own_list = reader.rows.categories.as_ref().map(CategoryNames::list);
        let engine = self.for_table(TableVersion::NEWEST, own_list.as_deref());
        let rows = engine.annotate_parsed(parsed, &conventions, shape.is_output, &mut || Ok(()))?;

        let mut kept = vec![true; batch.num_rows()];
        for row in &rows.bad {
            kept[row.index] = false;
            bad_row(row.index, row.error())?;
        }
        let schema = Arc::new(Schema::new([TableVersion::NEWEST.fields(), reader.passed_fields()].concat()));
        kept_rows(&reader.passed_columns(batch), &BooleanArray::from(kept))
            .and_then(|passed| RecordBatch::try_new(schema, [rows.into_table().columns(), &passed].concat()))
            .map_err(|cause| Error::Failed(format!("cannot build the scene table: {cause}")))
    }

    /// `go_on` is as for [`Self::run_while`].
    pub(crate) fn annotate_parsed(
        &self,
        parsed: Vec<Result<ParsedRow, String>>,
        conventions: &Conventions,
        is_in_pixels: bool,
        go_on: &mut dyn FnMut() -> Result<()>,
    ) -> Result<AnnotatedRows> {
        let ids: Vec<_> = parsed.iter().map(|row| Some(row.as_ref().ok()?.image_id().to_owned())).collect();
        let scene = |row: Result<ParsedRow, String>| {
            let mut scene = row?.into_scene()?;
            conventions.apply(&mut scene, is_in_pixels).map(|_| scene)
        };
        let results = self.run_while(parsed.into_iter().map(|row| scene(row).map_err(Error::Scene)), go_on)?;
        let mut rows = AnnotatedRows::default();
        for (index, (result, image_id)) in results.into_iter().zip(ids).enumerate() {
            match result {
                Ok(solved) => rows.solved.push(solved),
                Err(fault) => rows.bad.push(BadRow { index, image_id, cause: fault.to_string() }),
            }
        }
        Ok(rows)
    }
}
