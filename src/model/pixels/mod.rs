//! Affinity from pixels: a frozen vision model, and small heads on what it sees.

mod cca;
mod head;
mod owl;
mod training;
mod transformer;
mod vision;

pub(super) use owl::Owl;
pub(crate) use training::{PixelExample, train_pixels};
pub(super) use vision::see;
pub(crate) use vision::{Cache, VisionInput, VisionOutput};

use serde::{Deserialize, Serialize};
use tch::nn::VarStore;

use super::tensors::sigmoid;
use super::{Calibration, Model};
use crate::error::{Error, Result};
use crate::features::PixelFeatures;
use crate::grid::{Grid, argmax};
use crate::inference::Scores;
use crate::scene::LexicalType;
use crate::text::{Document, Lexicon};
use cca::{Cca, mention_vectors};
use head::Head;

pub(crate) const DEFAULT_VISION: &str = "google/owlvit-base-patch32";

/// A pipeline's `[pictures]`; docs/pictures.md describes each key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PictureSettings {
    pub vision: Option<String>,
    pub half_precision: bool,
    /// Left open, the command decides by its input.
    pub detect: Option<bool>,
}

impl Default for PictureSettings {
    fn default() -> Self {
        Self { vision: None, half_precision: true, detect: None }
    }
}

/// What a model file says of its pixel heads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct PixelFacts {
    /// The vision model that they were trained on; `None` for the input's own `features`.
    pub vision: Option<String>,
    /// Of a region's features.
    pub width: usize,
    cca_calibration: [Calibration; LexicalType::COUNT],
}

impl PixelFacts {
    pub const WIDEST: usize = 8192;
}

/// On the CPU, for one thread's use.
pub(crate) struct PixelHeads {
    cca: Cca,
    for_boxes: Head,
    for_detection: Head,
    cca_calibration: [Calibration; LexicalType::COUNT],
}

/// A cosine on the scale that a [`Calibration`] takes.
fn squashed(cosine: f32) -> f32 {
    sigmoid(5.0 * cosine)
}

impl PixelHeads {
    fn build(stores: [&VarStore; 3], facts: &PixelFacts, lexicon: &Lexicon) -> Self {
        Self {
            cca: Cca::new(&(stores[0].root() / "pixels" / "cca"), lexicon, facts.width),
            for_boxes: Head::new(&(stores[1].root() / "pixels" / "boxes")),
            for_detection: Head::new(&(stores[2].root() / "pixels" / "detection")),
            cca_calibration: facts.cca_calibration,
        }
    }

    pub fn of(model: &Model) -> Result<Option<Self>> {
        let (Some(facts), store) = (&model.pixels, VarStore::new(tch::Device::Cpu)) else { return Ok(None) };
        let heads = Self::build([&store; 3], facts, &model.lexicon);
        model.weights.load_into(&store).map_err(|cause| Error::file(&model.name, cause))?;
        Ok(Some(heads))
    }

    /// By mention and region, in the shared space of words and regions.
    pub fn cosines(&self, document: &Document, lexicon: &Lexicon, regions: &Grid<f32>) -> Grid<f32> {
        self.cca.cosines(&mention_vectors(document, lexicon), regions)
    }

    /// The thesis's baseline: cosines as probabilities, by each mention's type.
    pub fn baseline(&self, cosines: &Grid<f32>, scores: &Scores) -> Grid<f32> {
        Grid::from_fn(cosines.rows(), cosines.columns(), |mention, region| {
            self.cca_calibration[argmax(&scores.types[mention])].apply(squashed(cosines[(mention, region)]))
        })
    }

    pub fn affinity(&self, pixel_features: &PixelFeatures, detecting: bool) -> Grid<f32> {
        let _no_gradients = tch::no_grad_guard();
        (if detecting { &self.for_detection } else { &self.for_boxes }).forward(&[pixel_features], None).1.remove(0)
    }
}
