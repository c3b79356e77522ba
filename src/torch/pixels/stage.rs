//! The stage that looks at pictures, or at the features that come with regions.

use std::path::PathBuf;
use std::sync::Arc;

use super::features::PixelFeatures;
use super::owl::DEFAULT_VISION;
use super::patch_scores::PatchScores;
use super::vision::Cache;
use super::{PixelExample, PixelHeads, VisionInput, VisionOutput};
use crate::engine::{Batch, Engine, Pipeline, PixelStage, PixelUse, Scored, advance};
use crate::error::{Error, Result};
use crate::features::Layout;
use crate::formats::PictureFolder;
use crate::grid::Grid;
use crate::inference::Affinity;
use crate::model::{Device, Model, PixelFacts};
use crate::scene::{Gold, Rect, Region, Scene};
use crate::torch::gather::{DeviceNetworks, Gatherer, VisionModel};
use crate::torch::pool::Pool;

pub(crate) struct PictureSource {
    pub folder: PictureFolder,
    pub cache: Option<PathBuf>,
    /// The vision model's, if it runs on the CPU.
    pub threads: usize,
}

impl PictureSource {
    pub(in crate::torch) fn vision_model(&self, pipeline: &Pipeline, model: &Model) -> VisionModel {
        let trained_on = model.pixels.as_ref().and_then(|facts| facts.vision.clone());
        VisionModel {
            name: pipeline.pictures.vision.clone().or(trained_on).unwrap_or(DEFAULT_VISION.into()),
            width: model.pixels.as_ref().map(|facts| facts.width),
            half_precision: pipeline.pictures.half_precision,
            threads: self.threads,
        }
    }
}

/// A folder of pictures, and the device's thread that runs the vision model on them.
pub(crate) struct Vision {
    pub name: String,
    folder: PictureFolder,
    cache: Option<Cache>,
    device: Gatherer,
}

/// A picture that has been through the vision model.
struct AnalysedPicture {
    output: VisionOutput,
    patch_scores: PatchScores,
    /// The size that boxes refer to.
    frame: [f64; 2],
}

pub(super) struct HeadInput {
    pub features: PixelFeatures,
    pub region_vectors: Grid<f32>,
}

impl Vision {
    pub(in crate::torch) fn new(source: PictureSource, name: String, device: Gatherer) -> Self {
        let cache = source.cache.map(|folder| Cache { folder, vision: name.clone() });
        Self { name, folder: source.folder, cache, device }
    }

    /// For teaching a new model pixels.
    pub fn start(source: PictureSource, pipeline: &Pipeline, model: &Model, device: Device) -> Result<Self> {
        let vision = source.vision_model(pipeline, model);
        let name = vision.name.clone();
        let gatherer = Gatherer::start(device.resolve()?, DeviceNetworks { scorer: None, vision: Some(vision) })?;
        Ok(Self::new(source, name, gatherer))
    }

    /// One entry for each scene of the batch that has not failed.
    fn analyse(&self, engine: &Engine, batch: &mut Batch<Scored>) -> Result<Vec<Option<AnalysedPicture>>> {
        let mut frames = Vec::new();
        let mut inputs = Vec::new();
        for (scene, Scored { features, pixel_use, .. }) in batch.iter_mut().flatten() {
            let detects = scene.regions.is_empty() && engine.pipeline.pictures.detect == Some(true);
            let has_work = features.mention_count() > 0 && (features.layout.len() > 0 || detects);
            frames.push(match has_work.then(|| self.folder.decode(scene)) {
                Some(Ok(picture)) => {
                    inputs.push(VisionInput::new(picture.pixels, scene, &features.document, &engine.model.lexicon));
                    Some(picture.frame)
                }
                Some(Err(Error::Scene(fault))) => {
                    *pixel_use = PixelUse::Failed(fault);
                    None
                }
                Some(Err(failure)) => return Err(failure),
                None => None,
            });
        }
        if let Some(cache) = &self.cache {
            inputs.iter_mut().for_each(|input| cache.recall(input));
        }
        let mut outputs = self.device.see(inputs)?.into_iter();
        let analysed = frames.into_iter().map(|frame| {
            let Some((frame, (input, output))) = frame.and_then(|frame| Some((frame, outputs.next()?))) else {
                return Ok(None);
            };
            if let Some(cache) = &self.cache {
                cache.keep(&input, &output)?;
            }
            Ok(Some(AnalysedPicture { patch_scores: output.patch_scores(), output, frame }))
        });
        analysed.collect()
    }
}

impl AnalysedPicture {
    /// `rects` are in fractions of the picture. Proposed ones have no `given` layout.
    fn head_input(&self, engine: &Engine, scored: &Scored, rects: &[Rect], given: Option<&Layout>) -> HeadInput {
        let overlaps = self.patch_scores.overlaps(rects);
        let pooled = self.patch_scores.pooled(rects, &overlaps, &scored.features.document, &scored.scores);
        HeadInput {
            features: PixelFeatures::new(scored, engine.pipeline.convention, rects, given, Some(pooled)),
            region_vectors: self.output.region_vectors(&overlaps),
        }
    }
}

/// A model's pixel heads, on pictures if it has `vision` and otherwise on regions' own features.
pub(in crate::torch) struct PixelScorer {
    heads: Pool<PixelHeads>,
    /// Of a region's features.
    width: usize,
    vision: Option<Vision>,
}

impl PixelScorer {
    pub fn new(model: Arc<Model>, facts: PixelFacts, vision: Option<Vision>) -> Result<Self> {
        Ok(Self { width: facts.width, heads: Pool::new(move || PixelHeads::load(&model, &facts))?, vision })
    }
}

impl PixelStage for PixelScorer {
    fn look(&self, engine: &Engine, mut batch: Batch<Scored>) -> Result<Batch<Scored>> {
        let lexicon = &engine.model.lexicon;
        let pictures = self.vision.as_ref().map(|vision| vision.analyse(engine, &mut batch)).transpose()?;
        let mut pictures = pictures.map(Vec::into_iter);
        let look = |heads: &PixelHeads| {
            advance(batch, |scene, mut scored| {
                let input = match pictures.as_mut().map(|pictures| pictures.next().flatten()) {
                    Some(Some(picture)) if scene.regions.is_empty() => {
                        Some(propose(engine, scene, &mut scored, &picture))
                    }
                    Some(picture) => picture.and_then(|picture| from_picture(engine, scene, &mut scored, &picture)),
                    None => from_own_features(engine, scene, &mut scored, Some(self.width)),
                };
                if let Some(HeadInput { mut features, region_vectors }) = input {
                    let cosines = heads.cosines(&scored.features.document, lexicon, &region_vectors);
                    features.set_cosines(&cosines);
                    scored.scores.affinity = match engine.pipeline.inference.affinity {
                        Affinity::Cca => heads.baseline(&cosines, &scored.scores),
                        _ => heads.affinity(&features, scored.pixel_use == PixelUse::ProposedBoxes),
                    };
                }
                Ok(scored)
            })
        };
        self.heads.with(look)
    }
}

/// What the pixel heads can learn from each gold scene, or why it has nothing for them.
pub(crate) fn pixel_examples(
    engine: &Engine,
    vision: Option<&Vision>,
    golds: &[&Gold],
) -> Result<Vec<Result<PixelExample, PixelUse>>> {
    let mut batch = engine.prepare(golds.iter().map(|gold| Ok((gold.scene.clone(), ()))).collect())?;
    let mut pictures =
        vision.map(|vision| vision.analyse(engine, &mut batch)).transpose()?.unwrap_or_default().into_iter();
    let examples = golds.iter().zip(batch).map(|(gold, item)| {
        let (scene, mut scored) = item?;
        let picture = pictures.next().flatten();
        let input = match vision {
            Some(_) => picture.as_ref().and_then(|picture| from_picture(engine, &scene, &mut scored, picture)),
            None => from_own_features(engine, &scene, &mut scored, None),
        };
        let Some(input) = input.filter(|_| scene.regions.len() == gold.scene.regions.len()) else {
            return Ok(Err(scored.pixel_use));
        };
        let mut example = PixelExample::new(gold, &scored, input, engine.pipeline.convention, &engine.model.lexicon);
        if let Some(picture) = picture {
            // Detection has to start from the scores of a scene without boxes.
            let (_, bare) = engine.prepare(vec![Ok((Scene { regions: Vec::new(), ..scene }, ()))])?.remove(0)?;
            let proposals = picture.patch_scores.proposals();
            let in_pixels: Vec<Rect> = proposals.iter().map(|rect| rect.scaled(picture.frame)).collect();
            example.add_proposals(
                gold,
                &bare.features,
                &in_pixels,
                picture.head_input(engine, &bare, &proposals, None),
            );
        }
        Ok(Ok(example))
    });
    examples.collect()
}

/// Gives a scene without boxes the vision model's proposals as its regions.
fn propose(engine: &Engine, scene: &mut Scene, scored: &mut Scored, picture: &AnalysedPicture) -> HeadInput {
    scene.regions = picture.patch_scores.proposals().iter().map(|rect| detected(rect.scaled(picture.frame))).collect();
    scored.features.layout = Layout::new(scene, 0.0, &engine.model.lexicon);
    scored.pixel_use = PixelUse::ProposedBoxes;
    picture.head_input(engine, scored, &usable_rects(scene, &scored.features.layout, picture.frame), None)
}

fn from_picture(engine: &Engine, scene: &Scene, scored: &mut Scored, picture: &AnalysedPicture) -> Option<HeadInput> {
    let layout = &scored.features.layout;
    if scored.scores.affinity.cells().is_empty() {
        return None;
    }
    scored.pixel_use = PixelUse::GivenBoxes;
    Some(picture.head_input(engine, scored, &usable_rects(scene, layout, picture.frame), Some(layout)))
}

/// Every region's features need this `width`, or else that of the first one's.
fn from_own_features(engine: &Engine, scene: &Scene, scored: &mut Scored, width: Option<usize>) -> Option<HeadInput> {
    let layout = &scored.features.layout;
    if scored.scores.affinity.cells().is_empty() {
        return None;
    }
    let own = |region: usize| scene.region(layout.sources[region]).features.as_deref().unwrap_or_default();
    let width = width.unwrap_or(own(0).len()).max(1);
    if let Some(region) = (0..layout.len()).find(|&region| own(region).len() != width) {
        let index = layout.sources[region].0;
        let found = own(region).len();
        scored.pixel_use = PixelUse::Failed(format!("region {index} has {found} features, and should have {width}"));
        return None;
    }
    scored.pixel_use = PixelUse::GivenBoxes;
    let rects = usable_rects(scene, layout, layout.frame);
    Some(HeadInput {
        features: PixelFeatures::new(scored, engine.pipeline.convention, &rects, Some(layout), None),
        region_vectors: Grid::from_fn(layout.len(), width, |region, axis| own(region)[axis]),
    })
}

fn usable_rects(scene: &Scene, layout: &Layout, [width, height]: [f64; 2]) -> Vec<Rect> {
    let rects = layout.sources.iter().filter_map(|&region| scene.visible_rect(scene.region(region)));
    rects.map(|rect| rect.scaled([width.recip(), height.recip()])).collect()
}

/// To a tenth of a pixel, rounded outwards so that it keeps an area.
fn detected(rect: Rect) -> Region {
    let [left, top] = [rect.left, rect.top].map(|edge| (edge * 10.0).floor());
    let [right, bottom] = [rect.right, rect.bottom].map(|edge| (edge * 10.0).ceil());
    Region { detected: true, ..Region::new([left, top, right - left, bottom - top].map(|tenths| tenths / 10.0), None) }
}
