//! What an input's numbers mean: `--boxes`, `--box-units`, `--min-score` and `--categories`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::categories::{Categories, CategoryNames, is_category_id};
use super::scalar::Scalar;
use crate::engine::Pipeline;
use crate::scene::Scene;

/// The order of a box's four numbers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BoxForm {
    /// Left, top, width and height, as in COCO
    #[default]
    Xywh,
    /// Left, top, right and bottom
    Xyxy,
    /// The centre, width and height, as in YOLO
    Cxcywh,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum BoxUnits {
    #[default]
    Pixels,
    /// Of the picture's width and height, from 0 to 1
    Fraction,
    /// The same, from 0 to 100
    Percent,
}

/// A box's four numbers, of which any may be missing.
pub(crate) type Sides = [Option<f64>; 4];

impl BoxForm {
    pub fn name(self) -> &'static str {
        match self {
            Self::Xywh => "xywh",
            Self::Xyxy => "xyxy",
            Self::Cxcywh => "cxcywh",
        }
    }

    /// By Detectron2's `bbox_mode`, whose other values are not of plain boxes in pixels.
    pub fn of_mode(mode: &Scalar) -> Option<Self> {
        match mode.number("bbox_mode").ok()?? {
            0.0 => Some(Self::Xyxy),
            1.0 => Some(Self::Xywh),
            _ => None,
        }
    }

    /// As left, top, width and height.
    pub fn read(self, sides: Sides) -> Sides {
        let [x, y, third, fourth] = sides;
        let minus = |a: Option<f64>, b: Option<f64>, share: f64| Some(tidy(a? - share * b?));
        match self {
            Self::Xywh => sides,
            Self::Xyxy => [x, y, minus(third, x, 1.0), minus(fourth, y, 1.0)],
            Self::Cxcywh => [minus(x, third, 0.5), minus(y, fourth, 0.5), third, fourth],
        }
    }
}

/// Without the noise that arithmetic leaves in the last digits.
fn tidy(number: f64) -> f64 {
    (number * 1e9).round() / 1e9
}

/// `None` where the user has not said.
#[derive(Debug, Clone, Default)]
pub(crate) struct Conventions {
    pub boxes: Option<BoxForm>,
    pub box_units: Option<BoxUnits>,
    pub min_score: Option<f64>,
    pub categories: Option<Arc<CategoryNames>>,
}

impl Conventions {
    pub fn of(pipeline: &Pipeline) -> Self {
        let Pipeline { boxes, box_units, min_score, .. } = *pipeline;
        let categories = pipeline.categories.as_ref().and_then(Categories::names).map(Arc::new);
        Self { boxes, box_units, min_score, categories }
    }

    /// Finishes a scene whose boxes have been read in their form, once all that is known of its image is in it.
    /// Returns how many boxes it left out.
    pub fn apply(&self, scene: &mut Scene, is_in_pixels: bool) -> Result<usize, String> {
        let count = scene.regions.len();
        if let Some(least) = self.min_score {
            scene.regions.retain(|region| !region.scores_under(least));
        }
        if let Some(names) = &self.categories {
            for category in scene.regions.iter_mut().filter_map(|region| region.category.as_mut()) {
                match names.get(category) {
                    Some(name) => name.clone_into(category),
                    None if is_category_id(category) && !names.has_name(category) => {
                        return Err(format!("the category {category} is not in the list of names; see --categories"));
                    }
                    None => {}
                }
            }
        }
        if !is_in_pixels {
            self.scale_to_pixels(scene)?;
        }
        Ok(count - scene.regions.len())
    }

    fn scale_to_pixels(&self, scene: &mut Scene) -> Result<(), String> {
        let whole = match self.box_units.unwrap_or_default() {
            BoxUnits::Fraction if !scene.regions.is_empty() => 1.0,
            BoxUnits::Percent if !scene.regions.is_empty() => 100.0,
            _ => return Ok(()),
        };
        let [width, height] = scene.size().ok_or(
            "its boxes are shares of the picture, and it has no image_width and image_height; \
             give a file that has the sizes, or the pictures with --images",
        )?;
        for region in &mut scene.regions {
            for (number, side) in [
                (&mut region.x, width),
                (&mut region.y, height),
                (&mut region.width, width),
                (&mut region.height, height),
            ] {
                *number = number.map(|share| tidy(share * f64::from(side) / whole));
            }
        }
        Ok(())
    }
}
