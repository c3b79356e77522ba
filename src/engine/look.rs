//! The stage that looks at pictures, or at the features that come with regions.

use super::{Batch, Scored, Stages, advance};
use crate::error::Result;
use crate::features::{Layout, PatchScores, PixelFeatures};
use crate::grid::Grid;
use crate::inference::Affinity;
use crate::model::{PixelExample, VisionInput, VisionOutput};
use crate::scene::{Annotation, Gold, Rect, Region, Scene};

/// What pixels had to do with a scene's links.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum PixelUse {
    Unused,
    /// Why its picture or features could not be used.
    Failed(String),
    GivenBoxes,
    /// The scene had no boxes, and its regions are proposals.
    ProposedBoxes,
}

impl PixelUse {
    pub fn is_used(&self) -> bool {
        matches!(self, Self::GivenBoxes | Self::ProposedBoxes)
    }
}

/// A picture that has been through the vision model.
struct AnalysedPicture {
    output: VisionOutput,
    patch_scores: PatchScores,
    /// The size that boxes refer to.
    frame: [f64; 2],
}

/// A pixel head's input, and each region's features.
type HeadInput = (PixelFeatures, Grid<f32>);

fn usable_rects(scene: &Scene, layout: &Layout, [width, height]: [f64; 2]) -> Vec<Rect> {
    let rects = layout.sources.iter().filter_map(|&region| scene.visible_rect(&scene.regions[region]));
    rects.map(|rect| rect.scaled([width.recip(), height.recip()])).collect()
}

impl Stages {
    pub fn look(&self, mut batch: Batch<Scored>) -> Result<Batch<Scored>> {
        let (Some(heads), Some(facts)) = (&self.heads, &self.setup.model.pixels) else { return Ok(batch) };
        if facts.vision.is_some() && self.setup.vision.is_none() {
            return Ok(batch);
        }
        let lexicon = &self.setup.model.lexicon;
        let mut seen = self.see(&mut batch)?.into_iter();
        Ok(advance(batch, |scene, mut scored| {
            let head_input = match seen.next().flatten() {
                Some(seen) if scene.regions.is_empty() => {
                    scene.regions =
                        seen.patch_scores.proposals().iter().map(|rect| detected(rect.scaled(seen.frame))).collect();
                    (scored.features.layout, scored.pixel_use) = (Layout::new(scene, lexicon), PixelUse::ProposedBoxes);
                    Some(self.head_input(
                        &scored,
                        &usable_rects(scene, &scored.features.layout, seen.frame),
                        &seen,
                        true,
                    ))
                }
                seen => self.given_box_features(scene, &mut scored, seen.as_ref(), Some(facts.width)),
            };
            if let Some((mut pixel_features, vectors)) = head_input {
                let cosines = heads.cosines(&scored.features.document, lexicon, &vectors);
                pixel_features.set_cosines(&cosines);
                scored.scores.affinity = match self.setup.pipeline.inference.affinity {
                    Affinity::Cca => heads.baseline(&cosines, &scored.scores),
                    _ => heads.affinity(&pixel_features, scored.pixel_use == PixelUse::ProposedBoxes),
                };
            }
            Ok(scored)
        }))
    }

    /// What the pixel heads can learn from each gold scene, or why it has nothing for them.
    pub fn pixel_examples(&self, golds: &[&Gold]) -> Result<Vec<Result<PixelExample, PixelUse>>> {
        let scenes = golds.iter().map(|gold| Ok((gold.scene.clone(), ())));
        let mut batch = self.score(self.featurize(self.chunk(scenes.collect())))?;
        let mut seen = self.see(&mut batch)?.into_iter();
        let examples = golds.iter().zip(batch).map(|(gold, item)| {
            let (scene, mut scored) = item?;
            let seen = seen.next().flatten();
            let usable = scene.regions.len() == gold.scene.regions.len();
            let Some(head_input) = self.given_box_features(&scene, &mut scored, seen.as_ref(), None).filter(|_| usable)
            else {
                return Ok(Err(scored.pixel_use));
            };
            let convention = self.setup.pipeline.convention;
            let lexicon = &self.setup.model.lexicon;
            let mut example =
                PixelExample::new(gold, (&scored.features, &scored.scores), head_input, convention, lexicon);
            if let Some(seen) = seen {
                // Detection has to start from the scores of a scene without boxes.
                let bare = vec![Ok((Scene { regions: Vec::new(), ..scene }, ()))];
                let (_, bare) = self.score(self.featurize(self.chunk(bare)))?.remove(0)?;
                let proposals = seen.patch_scores.proposals();
                let in_pixels: Vec<Rect> = proposals.iter().map(|rect| rect.scaled(seen.frame)).collect();
                example.add_proposals(
                    gold,
                    &bare.features,
                    &in_pixels,
                    self.head_input(&bare, &proposals, &seen, true),
                );
            }
            Ok(Ok(example))
        });
        examples.collect()
    }

    /// One entry for each scene of the batch that has not failed.
    fn see(&self, batch: &mut Batch<Scored>) -> Result<Vec<Option<AnalysedPicture>>> {
        let Some(vision) = &self.setup.vision else { return Ok(Vec::new()) };
        let mut frames = Vec::new();
        let mut views = Vec::new();
        for (scene, Scored { features, pixel_use, .. }) in batch.iter_mut().flatten() {
            let has_work = features.layout.len() > 0
                || scene.regions.is_empty() && self.setup.pipeline.pictures.detect == Some(true);
            let picture = (has_work && features.mention_count() > 0).then(|| vision.folder.decode(scene));
            let picture =
                picture.and_then(|picture| picture.map_err(|fault| *pixel_use = PixelUse::Failed(fault)).ok());
            frames.push(picture.as_ref().map(|picture| picture.frame));
            views.extend(
                picture.map(|picture| {
                    VisionInput::new(picture.pixels, scene, &features.document, &self.setup.model.lexicon)
                }),
            );
        }
        vision.cache.iter().for_each(|cache| views.iter_mut().for_each(|view| cache.recall(view)));
        let mut outputs = vision.device.see(views)?.into_iter();
        let seen = frames.into_iter().map(|frame| {
            let Some((frame, (view, output))) = frame.and_then(|frame| Some((frame, outputs.next()?))) else {
                return Ok(None);
            };
            vision.cache.as_ref().map_or(Ok(()), |cache| cache.keep(&view, &output))?;
            Ok(Some(AnalysedPicture { patch_scores: output.patch_scores(), output, frame }))
        });
        seen.collect()
    }

    fn head_input(&self, scored: &Scored, rects: &[Rect], seen: &AnalysedPicture, proposed: bool) -> HeadInput {
        let Scored { features, scores, owners, .. } = scored;
        let text = (&features.document, scores, &owners[..]);
        let given = (!proposed).then_some(&features.layout);
        let pixel_features =
            PixelFeatures::new(text, self.setup.pipeline.convention, rects, given, Some(&seen.patch_scores));
        (pixel_features, seen.output.region_vectors(&seen.patch_scores.overlaps(rects)))
    }

    /// By the picture in a run that has pictures, and otherwise by the regions' own features, of this width.
    fn given_box_features(
        &self,
        scene: &Scene,
        scored: &mut Scored,
        seen: Option<&AnalysedPicture>,
        width: Option<usize>,
    ) -> Option<HeadInput> {
        let layout = &scored.features.layout;
        if layout.len() == 0 || scored.features.mention_count() == 0 || seen.is_none() && self.setup.vision.is_some() {
            return None;
        }
        let head_input = match seen {
            Some(seen) => self.head_input(scored, &usable_rects(scene, layout, seen.frame), seen, false),
            None => {
                let own = |region: usize| scene.regions[layout.sources[region]].features.as_deref().unwrap_or_default();
                let width = width.unwrap_or(own(0).len()).max(1);
                if let Some(region) = (0..layout.len()).find(|&region| own(region).len() != width) {
                    let index = layout.sources[region];
                    let found = own(region).len();
                    scored.pixel_use =
                        PixelUse::Failed(format!("region {index} has {found} features, and should have {width}"));
                    return None;
                }
                let text = (&scored.features.document, &scored.scores, &scored.owners[..]);
                let rects = usable_rects(scene, layout, layout.frame);
                let pixel_features =
                    PixelFeatures::new(text, self.setup.pipeline.convention, &rects, Some(layout), None);
                (pixel_features, Grid::from_fn(layout.len(), width, |region, axis| own(region)[axis]))
            }
        };
        scored.pixel_use = PixelUse::GivenBoxes;
        Some(head_input)
    }
}

/// To a tenth of a pixel, rounded outwards so that it keeps an area.
fn detected(rect: Rect) -> Region {
    let [left, top] = [rect.left, rect.top].map(|edge| (edge * 10.0).floor());
    let [right, bottom] = [rect.right, rect.bottom].map(|edge| (edge * 10.0).ceil());
    Region { detected: true, ..Region::new([left, top, right - left, bottom - top].map(|tenths| tenths / 10.0), None) }
}

pub(super) fn keep_linked_regions(scene: &mut Scene, annotation: &mut Annotation) {
    let mut kept = indexmap::IndexSet::new();
    for entity in &mut annotation.entities {
        entity.links.sort_by(|a, b| b.link_confidence.total_cmp(&a.link_confidence));
        entity.links.iter_mut().for_each(|link| link.region_index = kept.insert_full(link.region_index).0);
    }
    scene.regions = kept.into_iter().map(|proposal| scene.regions[proposal].clone()).collect();
}
