//! Affinity from pixels: a frozen vision model, and small heads on what it sees.

mod cca;
mod features;
mod head;
mod owl;
mod patch_scores;
mod stage;
mod training;
mod transformer;
mod vision;

pub(super) use owl::Owl;
pub(super) use stage::PixelScorer;
pub(crate) use stage::{PictureSource, Vision, pixel_examples};
pub(crate) use training::{PixelExample, train_pixels};
pub(super) use vision::{VisionInput, VisionOutput, see};

use tch::nn::VarStore;

use super::backend::load_weights;
use crate::error::Result;
use crate::grid::{Grid, argmax};
use crate::inference::Scores;
use crate::model::outputs::sigmoid;
use crate::model::{Calibration, Model, PixelFacts};
use crate::scene::LexicalType;
use crate::text::{Document, Lexicon};
use cca::{Cca, mention_vectors};
use features::PixelFeatures;
use head::Head;

/// On the CPU, for one thread's use at a time.
struct PixelHeads {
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

    fn load(model: &Model, facts: &PixelFacts) -> Result<Self> {
        let store = VarStore::new(tch::Device::Cpu);
        let heads = Self::build([&store; 3], facts, &model.lexicon);
        load_weights(model, &store).map(|()| heads)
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
