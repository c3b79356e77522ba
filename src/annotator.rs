use std::path::Path;
use std::sync::Arc;

use crate::error::Result;
use crate::model::{Device, Model};
use crate::pipeline::Pipeline;
use crate::scene::{Annotation, Scene};
use crate::stages::Stages;

/// Annotates scenes in memory, on the calling thread. Make one for each thread.
///
/// It sets libtorch's thread count to one.
pub struct Annotator {
    stages: Stages,
}

impl Annotator {
    /// The `coco` pipeline and the built-in model, on the CPU.
    pub fn new() -> Result<Self> {
        Self::open("coco", None, Device::Cpu)
    }

    /// A built-in pipeline or a pipeline file, with `model` in place of the pipeline's own if it is given.
    pub fn open(pipeline: &str, model: Option<&Path>, device: Device) -> Result<Self> {
        let pipeline = Pipeline::open(pipeline)?;
        pipeline.require_consistent()?;
        let model = Model::open(model.or(pipeline.model.as_deref()))?;
        Ok(Self { stages: Stages::new(Arc::new(pipeline), model, device)? })
    }

    /// Fails for a scene whose given mentions do not fit its captions, or that is past the pipeline's limits.
    pub fn annotate(&self, scene: &Scene) -> Result<Annotation> {
        self.annotate_all(std::slice::from_ref(scene)).remove(0)
    }

    /// One result for each scene. This is several times faster than annotating them one by one.
    pub fn annotate_all(&self, scenes: &[Scene]) -> Vec<Result<Annotation>> {
        let stages = &self.stages;
        let batches = scenes
            .chunks(stages.pipeline.batch_size.get())
            .map(|batch| batch.iter().map(|scene| Ok((scene.clone(), ()))).collect());
        let solved = batches.flat_map(|batch| stages.solve(stages.score(stages.featurize(stages.chunk(batch)))));
        solved.map(|result| result.map(|(_, (annotation, _))| annotation)).collect()
    }
}
