//! The one way from scenes to annotations. The dataflow, `eval`, `review` and [`crate::Annotator`] all run an [`Engine`].
//!
//! [`Engine::annotate`] takes an Arrow batch and gives one. It is [`rows`] reading the batch, the [`stages`], and
//! [`rows`] building the result; callers inside the crate that hold scenes already enter at the stages.
//!
//! Nothing here touches a file, a thread or libtorch. What needs those is handed in, as a [`Scorer`] or a
//! [`PixelStage`], by `setup.rs`.

mod batches;
mod correct;
pub(crate) mod corrections;
mod describe;
mod heuristics;
mod pipeline;
pub(crate) mod rows;
mod stages;
#[cfg(test)]
mod tests;

pub use batches::BadRow;
pub(crate) use correct::Corrected;
pub(crate) use describe::Describer;
pub(crate) use pipeline::Pipeline;
pub(crate) use stages::{Attempt, Batch, PixelStage, PixelUse, Scored, Solution, advance, batch_end};

use std::sync::Arc;

use crate::error::{InFile, Result};
use crate::model::{Instructions, Model, NativeScorer, NativeTagger, NativeWeights, Scorer};
use rows::TableVersion;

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

    /// For boxes that were already sifted by this score.
    pub(crate) fn with_min_score(&self, min_score: f64) -> Self {
        let pipeline = Arc::new(Pipeline { min_score: Some(min_score), ..Pipeline::clone(&self.pipeline) });
        let describer = self.describer.as_ref().map(|describer| describer.with_least_score(min_score));
        Self { pipeline, describer, ..self.clone() }
    }
}
