//! What all of a process's workers share: the pipeline, the model, the pictures and the device's thread.

use std::path::PathBuf;
use std::sync::Arc;

use crate::engine::Pipeline;
use crate::error::{Error, Result};
use crate::formats::PictureFolder;
use crate::inference::Affinity;
use crate::model::{Cache, DEFAULT_VISION, Device, DeviceNetworks, Gatherer, Model};

/// `--images` and `--cache`.
#[derive(Debug, Clone)]
pub(crate) struct Pictures {
    pub folder: PictureFolder,
    pub cache: Option<PathBuf>,
}

#[derive(Clone)]
pub(crate) struct Vision {
    pub name: String,
    pub folder: PictureFolder,
    pub(super) cache: Option<Cache>,
    pub(super) device: Gatherer,
}

#[derive(Clone)]
pub(crate) struct Setup {
    pub pipeline: Arc<Pipeline>,
    pub model: Arc<Model>,
    /// Where the heaviest network runs.
    pub device: Device,
    pub vision: Option<Vision>,
    /// Without it each worker scores its own scenes.
    pub(super) scorer: Option<Gatherer>,
}

impl Setup {
    /// For annotating. `threads` are the vision model's, if it runs on the CPU.
    pub fn new(
        pipeline: Arc<Pipeline>,
        model: Arc<Model>,
        device: Device,
        pictures: Option<Pictures>,
        threads: usize,
    ) -> Result<Self> {
        let facts = model.pixels.clone();
        if pictures.is_some() && facts.as_ref().is_none_or(|facts| facts.vision.is_none()) {
            return Err(Error::file(
                &model.name,
                "it was trained without pictures; train it with --images, or leave that out here",
            ));
        }
        if pipeline.inference.affinity == Affinity::Cca
            && pictures.is_none()
            && facts.as_ref().is_none_or(|facts| facts.vision.is_some())
        {
            return Err(Error::Usage("CCA affinity needs --images, or a model trained on regions' features".into()));
        }
        Self::start(pipeline, model, device, (pictures, facts.map(|facts| facts.width)), threads)
    }

    /// For teaching the model pixels, whatever it knew of them.
    pub fn for_training(
        pipeline: Arc<Pipeline>,
        model: Arc<Model>,
        device: Device,
        pictures: Option<Pictures>,
        threads: usize,
    ) -> Result<Self> {
        Self::start(pipeline, model, device, (pictures, None), threads)
    }

    fn start(
        pipeline: Arc<Pipeline>,
        model: Arc<Model>,
        asked: Device,
        (pictures, width): (Option<Pictures>, Option<usize>),
        threads: usize,
    ) -> Result<Self> {
        // The text networks are so small that the workers' own cores beat a GPU at them.
        let device = if asked == Device::Auto && pictures.is_none() { Device::Cpu } else { asked.resolve()? };
        let gathers_text = matches!(asked, Device::Cuda(_)) || pipeline.scoring.gather;
        let trained_on = model.pixels.as_ref().and_then(|facts| facts.vision.clone());
        let name = pipeline.pictures.vision.clone().or(trained_on).unwrap_or(DEFAULT_VISION.into());
        let duties = DeviceNetworks {
            scorer: gathers_text.then(|| (model.clone(), pipeline.scoring)),
            vision: pictures.as_ref().map(|_| (name.clone(), width, pipeline.pictures.half_precision)),
            threads,
        };
        let gatherer = (gathers_text || pictures.is_some()).then(|| Gatherer::start(device, duties)).transpose()?;
        let vision = pictures.zip(gatherer.clone()).map(|(Pictures { folder, cache }, device)| Vision {
            cache: cache.map(|folder| Cache { folder, vision: name.clone() }),
            name,
            folder,
            device,
        });
        Ok(Self { pipeline, model, device, vision, scorer: gatherer.filter(|_| gathers_text) })
    }

    /// Scenes that go through the stages together. A CPU takes seconds over a picture, and progress has to show.
    pub fn batch_size(&self) -> usize {
        let most = if self.vision.is_some() && self.device == Device::Cpu { 2 } else { usize::MAX };
        self.pipeline.batch_size.get().min(most)
    }
}
