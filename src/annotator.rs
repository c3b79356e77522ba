use std::path::Path;
use std::sync::Arc;

use crate::engine::{Pipeline, Setup, Stages};
use crate::error::Result;
use crate::model::{Device, Model};
use crate::scene::{Annotation, Scene};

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
        Ok(Self { stages: Stages::new(Setup::new(Arc::new(pipeline), model, device, None, 1)?)? })
    }

    /// Fails for a scene whose given mentions do not fit its captions, or that is past the pipeline's limits.
    pub fn annotate(&self, scene: &Scene) -> Result<Annotation> {
        self.annotate_all(std::slice::from_ref(scene)).remove(0)
    }

    /// One result for each scene. This is several times faster than annotating them one by one.
    pub fn annotate_all(&self, scenes: &[Scene]) -> Vec<Result<Annotation>> {
        let annotate = |batch: &[Scene]| match self.stages.annotate(batch.iter().cloned()) {
            Ok(solved) => solved.into_iter().map(|result| result.map(|(_, solution)| solution.annotation)).collect(),
            Err(failure) => vec![Err(failure); batch.len()],
        };
        scenes.chunks(self.stages.setup.batch_size()).flat_map(annotate).collect()
    }
}
