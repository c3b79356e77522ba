//! All that needs libtorch: training, GPUs, pictures and the thesis's scorers.
//!
//! This is the only user of tch, and the light build leaves it out.

mod backend;
mod device;
mod epochs;
mod examples;
mod gather;
mod graphs;
mod linear;
mod loss;
mod optimiser;
mod perceptron;
mod pixels;
mod pool;
mod scorers;
mod support;
mod tensors;
#[cfg(test)]
mod tests;
mod thesis;
mod training;
mod vocabulary;
mod wrong_captions;

pub(crate) use device::why_no_gpu;
pub(crate) use examples::Corpus;
pub(crate) use graphs::{Graphs, train_parser};
pub(crate) use optimiser::Progress;
pub(crate) use pixels::{PictureSource, PixelExample, Vision, pixel_examples, train_pixels};
pub(crate) use support::train_support;
pub(crate) use training::{Start, train};

use std::sync::Arc;

use crate::engine::{Pipeline, TorchParts};
use crate::error::Result;
use crate::model::{Device, Model, ScorerKind};
use gather::{DeviceNetworks, Gatherer};
use pixels::PixelScorer;
use pool::Pool;
use scorers::Ensemble;

/// Loads what this job needs of libtorch, and says where its heaviest network runs.
pub(crate) fn engine_parts(
    pipeline: &Pipeline,
    model: &Arc<Model>,
    asked: Device,
    pictures: Option<PictureSource>,
) -> Result<(TorchParts, Device)> {
    let device = if asked == Device::Auto && pictures.is_none() { Device::Cpu } else { asked.resolve()? };
    let Pipeline { convention, scoring, .. } = *pipeline;
    let gathers_text = matches!(asked, Device::Cuda(_)) || scoring.gather;
    let wanted = DeviceNetworks {
        scorer: gathers_text.then(|| (model.clone(), convention, scoring)),
        vision: pictures.as_ref().map(|pictures| pictures.vision_model(pipeline, model)),
    };
    let vision_name = wanted.vision.as_ref().map(|vision| vision.name.clone());
    let gatherer = (gathers_text || pictures.is_some()).then(|| Gatherer::start(device, wanted)).transpose()?;

    let mut parts = TorchParts::default();
    if let Some(gatherer) = gatherer.clone().filter(|_| gathers_text) {
        parts.scorer = Some(Arc::new(gatherer));
    } else if model.architecture.scorer != ScorerKind::Entiflow {
        let model = model.clone();
        parts.scorer =
            Some(Arc::new(Pool::new(move || Ensemble::load(model.clone(), convention, scoring, Device::Cpu))?));
    }
    let vision = match (pictures, vision_name, gatherer) {
        (Some(pictures), Some(name), Some(gatherer)) => Some(Vision::new(pictures, name, gatherer)),
        _ => None,
    };
    if let Some(facts) = model.pixels.as_ref().filter(|facts| vision.is_some() || facts.vision.is_none()) {
        parts.pixels = Some(Arc::new(PixelScorer::new(model.clone(), facts.clone(), vision)?));
    }
    Ok((parts, device))
}
