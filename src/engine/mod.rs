//! The one way from scenes to annotations. The dataflow, `eval`, `review` and [`crate::Annotator`] all run an [`Engine`].
//!
//! [`Engine::annotate`] takes an Arrow batch and gives one. It is [`rows`] reading the batch, the [`stages`], and
//! [`rows`] building the result; callers inside the crate that hold scenes already enter at the stages.
//!
//! Nothing here touches a file, a thread or libtorch. What needs those is handed in, as a [`Scorer`] or a
//! [`PixelStage`], by `setup.rs`.

mod correct;
pub(crate) mod corrections;
mod describe;
mod heuristics;
mod pipeline;
pub(crate) mod rows;
mod stages;
#[cfg(test)]
mod tests;

pub(crate) use correct::Corrected;
pub(crate) use describe::Describer;
pub(crate) use pipeline::Pipeline;
pub(crate) use stages::{Attempt, Batch, PixelStage, PixelUse, Scored, Solution, advance, batch_end};

use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::{Schema, SchemaRef};

use crate::error::{Error, InFile, Result};
use crate::model::{Instructions, Model, NativeScorer, NativeTagger, NativeWeights, Scorer};
use crate::scene::{Annotation, ParsedRow, Scene};
use rows::{BatchReader, BoxTraits, CategoryNames, Column, HUGGING_FACE, Options, Slot, TableVersion, kept_rows};

/// Annotates Arrow batches, on the calling thread.
///
/// One engine may serve any number of threads, and its clones share its model. Once made, it reads and writes no file
/// and changes no global state. The exception is a model with one of the thesis's scorers or with heads for regions'
/// features, or a GPU: those run on libtorch, whose thread count they set to one.
///
/// ```
/// use std::sync::Arc;
///
/// use entiflow::Engine;
/// use entiflow::arrow::array::{ArrayRef, AsArray, ListBuilder, RecordBatch, StringArray, StringBuilder};
///
/// let mut captions = ListBuilder::new(StringBuilder::new());
/// captions.append_value([Some("A dog chases a frisbee."), Some("A brown dog runs.")]);
/// let scenes = RecordBatch::try_from_iter([
///     ("image_id", Arc::new(StringArray::from(vec!["park"])) as ArrayRef),
///     ("captions", Arc::new(captions.finish())),
/// ])?;
///
/// let table = Engine::new()?.annotate(&scenes)?;
/// assert_eq!(table["mentions"].as_list::<i32>().value_length(0), 3);
/// assert_eq!(table["entities"].as_list::<i32>().value_length(0), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct Engine {
    pub(crate) pipeline: Arc<Pipeline>,
    pub(crate) model: Arc<Model>,
    /// Scenes that go through the stages together.
    pub(crate) batch_size: usize,
    tagger: Arc<NativeTagger>,
    scorer: Arc<dyn Scorer>,
    pixels: Option<Arc<dyn PixelStage>>,
    /// `None` for a table of version 1, which has no place for what it adds.
    pub(crate) describer: Option<Describer>,
}

/// The parts of an engine that run on libtorch, if any do.
#[derive(Default)]
pub(crate) struct TorchParts {
    pub scorer: Option<Arc<dyn Scorer>>,
    pub pixels: Option<Arc<dyn PixelStage>>,
}

impl Engine {
    /// The `coco` pipeline and the built-in model.
    pub fn new() -> Result<Self> {
        Self::with_parts(
            Arc::new(Pipeline::built_in("coco").expect("coco is built in")),
            Model::built_in()?,
            TorchParts::default(),
        )
    }

    pub(crate) fn with_parts(pipeline: Arc<Pipeline>, model: Arc<Model>, parts: TorchParts) -> Result<Self> {
        let weights = NativeWeights { weights: &model.weights, instructions: Instructions::best() };
        let tagger = Arc::new(NativeTagger::new(&weights, &model).in_file(&model.name)?);
        let scorer = match parts.scorer {
            Some(scorer) => scorer,
            None => Arc::new(
                NativeScorer::new(&weights, model.clone(), pipeline.convention, pipeline.scoring)
                    .in_file(&model.name)?,
            ),
        };
        let describer = Some(Describer::new(&pipeline, &model)?);
        let batch_size = pipeline.batch_size.get();
        Ok(Self { batch_size, pipeline, model, tagger, scorer, pixels: parts.pixels, describer })
    }

    /// Fits it to the table that it is to write. `categories` is the input's own list, if it has one.
    pub(crate) fn for_table(&self, version: TableVersion, categories: Option<&[String]>) -> Self {
        let describer = self.describer.as_ref().filter(|_| version >= TableVersion::V2);
        Self { describer: describer.map(|describer| describer.with_input_categories(categories)), ..self.clone() }
    }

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
        let schema = batch.schema();
        let classes = schema.metadata().get(HUGGING_FACE).map(String::as_str);
        let options = Arc::new(Options::of(&self.pipeline));
        let reader = BatchReader::new(schema.fields(), &[], classes, options.clone()).map_err(Error::Usage)?;
        let shape = &reader.rows.shape;
        let Some(Column { name, .. }) = shape.column_for(Slot::Captions) else {
            return Err(Error::Usage(shape.lack_of_captions()));
        };
        if shape.row_per_caption {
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
        let ids: Vec<_> = parsed.iter().map(|row| Some(row.as_ref().ok()?.image_id().to_owned())).collect();
        let scene = |row: Result<ParsedRow, String>| {
            let mut scene = row?.into_scene()?;
            conventions.apply(&mut scene, shape.is_output).map(|_| scene)
        };
        let own_list = reader.rows.categories.as_ref().map(CategoryNames::list);
        let engine = self.for_table(TableVersion::NEWEST, own_list.as_deref());
        let solved = engine.run(parsed.into_iter().map(|row| scene(row).map_err(Error::Scene)))?;

        let kept: BooleanArray = solved.iter().map(|row| Some(row.is_ok())).collect();
        let mut rows: Vec<(Scene, Annotation)> = Vec::with_capacity(solved.len());
        for (row, (result, id)) in solved.into_iter().zip(ids).enumerate() {
            match (result, id) {
                (Ok((scene, solution)), _) => rows.push((scene, solution.annotation)),
                (Err(fault), Some(id)) => bad_row(row, Error::Scene(format!("row {row}, image {id}: {fault}")))?,
                (Err(fault), None) => bad_row(row, Error::Scene(format!("row {row}: {fault}")))?,
            }
        }
        let schema: SchemaRef = Arc::new(Schema::new([TableVersion::NEWEST.fields(), reader.passed_fields()].concat()));
        kept_rows(&reader.passed_columns(batch), &kept)
            .and_then(|passed| RecordBatch::try_new(schema, [TableVersion::NEWEST.columns(&rows), passed].concat()))
            .map_err(|cause| Error::Failed(format!("cannot build the scene table: {cause}")))
    }
}
