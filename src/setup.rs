//! Makes an [`Engine`] of what the user named: it reads the pipeline and the model, and calls on libtorch if the job
//! needs that.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::engine::rows::Categories;
use crate::engine::{Engine, Pipeline, TorchParts};
use crate::error::{Error, InFile, Result};
use crate::formats::{PictureFolder, read_categories};
use crate::inference::Affinity;
use crate::model::{Device, Model, ScorerKind};

/// `--images` and `--cache`.
#[derive(Debug, Clone)]
pub(crate) struct Pictures {
    pub folder: PictureFolder,
    pub cache: Option<PathBuf>,
}

/// What all of a process's workers share.
#[derive(Clone)]
pub(crate) struct Setup {
    pub engine: Engine,
    /// Where the heaviest network runs.
    pub device: Device,
    pub pictures: Option<PictureFolder>,
}

impl Engine {
    /// A built-in pipeline or a pipeline file, with `model` in place of the pipeline's own if it is given.
    pub fn open(pipeline: &str, model: Option<&Path>, device: Device) -> Result<Self> {
        let pipeline = Pipeline::open(pipeline)?;
        pipeline.require_consistent()?;
        let model = Model::open(model.or(pipeline.model.as_deref()))?;
        Ok(Setup::new(Arc::new(pipeline), model, device, None, 1)?.engine)
    }
}

impl Setup {
    /// `threads` are the vision model's, if it runs on the CPU.
    pub fn new(
        pipeline: Arc<Pipeline>,
        model: Arc<Model>,
        asked: Device,
        pictures: Option<Pictures>,
        threads: usize,
    ) -> Result<Self> {
        let reads_pictures = model.pixels.as_ref().is_some_and(|facts| facts.vision.is_some());
        let reads_features = model.pixels.as_ref().is_some_and(|facts| facts.vision.is_none());
        if pictures.is_some() && !reads_pictures {
            let cause = "it was trained without pictures; train it with --images, or leave that out here";
            return Err(Error::file(&model.name, cause));
        }
        if pipeline.inference.affinity == Affinity::Cca && pictures.is_none() && !reads_features {
            return Err(Error::Usage("CCA affinity needs --images, or a model trained on regions' features".into()));
        }
        // Text alone stays on the CPU under `auto`: its networks are so small that the workers' own cores beat a GPU.
        let torch_jobs = [
            (pictures.is_some(), "--images"),
            (matches!(asked, Device::Cuda(_)), "a GPU"),
            (model.architecture.scorer != ScorerKind::Entiflow, "a model with one of the thesis's scorers"),
            (reads_features, "a model trained on regions' features"),
            (pipeline.scoring.gather && cfg!(feature = "torch"), "scoring.gather"),
        ];
        let folder = pictures.as_ref().map(|pictures| pictures.folder.clone());
        let (parts, device) = match torch_jobs.into_iter().find(|&(wanted, _)| wanted) {
            Some((_, job)) => on_torch(job, &pipeline, &model, asked, pictures, threads)?,
            None => (TorchParts::default(), Device::Cpu),
        };
        let mut engine = Engine::with_parts(pipeline, model, parts)?;
        if folder.is_some() && device == Device::Cpu {
            // A CPU takes seconds over a picture, and progress has to show.
            engine.batch_size = engine.batch_size.min(2);
        }
        Ok(Self { engine, device, pictures: folder })
    }
}

#[cfg(feature = "torch")]
fn on_torch(
    _job: &str,
    pipeline: &Pipeline,
    model: &Arc<Model>,
    asked: Device,
    pictures: Option<Pictures>,
    threads: usize,
) -> Result<(TorchParts, Device)> {
    let pictures = pictures.map(|Pictures { folder, cache }| crate::torch::PictureSource { folder, cache, threads });
    crate::torch::engine_parts(pipeline, model, asked, pictures)
}

#[cfg(not(feature = "torch"))]
fn on_torch(
    job: &str,
    _: &Pipeline,
    _: &Arc<Model>,
    _: Device,
    _: Option<Pictures>,
    _: usize,
) -> Result<(TorchParts, Device)> {
    Err(needs_torch(job))
}

#[cfg(not(feature = "torch"))]
pub(crate) fn needs_torch(job: &str) -> Error {
    Error::Failed(format!(
        "{job} needs libtorch, and this is the light build. `make install` fetches libtorch and installs the full \
         entiflow; with cargo, keep the default feature `torch`. See docs/install.md."
    ))
}

impl Pipeline {
    /// A built-in pipeline by its name, or else a file.
    pub fn open(name: &str) -> Result<Self> {
        if let Some(pipeline) = Self::built_in(name) {
            return Ok(pipeline);
        }
        let text = std::fs::read_to_string(name).map_err(|cause| {
            Error::file(name, format!("{cause}; the built-in pipelines are {}", Self::built_in_names().join(", ")))
        })?;
        let mut pipeline = Self::parse(name, &text)?;
        let beside = Path::new(name).with_file_name("");
        pipeline.model = pipeline.model.map(|model| beside.join(model));
        if let Some(Ok(folder)) = pipeline.pictures.vision.as_ref().map(|vision| beside.join(vision).canonicalize()) {
            pipeline.pictures.vision = Some(folder.display().to_string());
        }
        if let Some(Categories::File(file)) = &pipeline.categories {
            pipeline.read_categories(&beside.join(file))?;
        }
        Ok(pipeline)
    }

    pub fn read_categories(&mut self, file: &Path) -> Result<()> {
        self.categories = Some(Categories::ById(read_categories(file)?.0));
        Ok(())
    }
}

impl Model {
    /// The model at `path`, or else the one in the binary.
    pub fn open(path: Option<&Path>) -> Result<Arc<Self>> {
        let Some(path) = path else { return Self::built_in() };
        let model = Self::from_bytes(&path.display().to_string(), &std::fs::read(path).in_file(path.display())?)?;
        Ok(Arc::new(Self { file: path.canonicalize().ok(), ..model }))
    }
}
