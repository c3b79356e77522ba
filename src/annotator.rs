use std::path::Path;

use crate::engine::Engine;
use crate::error::Result;
use crate::model::Device;
use crate::scene::{Annotation, Scene};

/// An [`Engine`] for scenes that are Rust values. It works on the calling thread, and threads may share it.
pub struct Annotator {
    engine: Engine,
}

impl Annotator {
    /// The `coco` pipeline and the built-in model, on the CPU.
    pub fn new() -> Result<Self> {
        Ok(Self { engine: Engine::new()? })
    }

    /// A built-in pipeline or a pipeline file, with `model` in place of the pipeline's own if it is given.
    pub fn open(pipeline: &str, model: Option<&Path>, device: Device) -> Result<Self> {
        Ok(Self { engine: Engine::open(pipeline, model, device)? })
    }

    /// Fails for a scene whose given mentions do not fit its captions, or that is past the pipeline's limits.
    pub fn annotate(&self, scene: &Scene) -> Result<Annotation> {
        self.annotate_all(std::slice::from_ref(scene)).remove(0)
    }

    /// One result for each scene.
    pub fn annotate_all(&self, scenes: &[Scene]) -> Vec<Result<Annotation>> {
        let annotate = |batch: &[Scene]| match self.engine.run(batch.iter().cloned().map(Ok)) {
            Ok(solved) => solved.into_iter().map(|result| result.map(|(_, solution)| solution.annotation)).collect(),
            Err(failure) => vec![Err(failure); batch.len()],
        };
        scenes.chunks(self.engine.batch_size).flat_map(annotate).collect()
    }
}
