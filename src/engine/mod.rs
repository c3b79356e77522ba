//! The stages between reading and writing, as plain functions from batch to batch.
//!
//! The dataflow wraps each in an operator, and [`crate::Annotator`] calls them in a row. A scene that
//! fails keeps its place in the batch, as its error. A stage's own error is a device's, and ends the work.

mod correct;
pub(crate) mod corrections;
mod heuristics;
mod look;
mod pipeline;
pub(crate) mod rows;
mod setup;

pub(crate) use correct::Corrected;
pub(crate) use look::PixelUse;
pub(crate) use pipeline::Pipeline;
pub(crate) use setup::{Pictures, Setup};

use crate::error::{Error, Result};
use crate::features::Features;
use crate::grid::argmax;
use crate::inference::{Constraints, Decisions, Effort, Givens, Scores, assemble, decide, favour_containment};
use crate::model::{Model, Networks, PixelHeads};
use crate::scene::{Annotation, LexicalType, Scene, within_limit};
use crate::text::{Document, Tokens, owners};

/// Scenes, each with what the last stage made of it.
pub(crate) type Batch<T> = Vec<Result<(Scene, T)>>;

pub(crate) struct Scored {
    pub features: Features,
    pub scores: Scores,
    /// Per mention: the mention that wears it, or that it is a part of.
    pub owners: Vec<Option<usize>>,
    pub pixel_use: PixelUse,
}

pub(crate) struct Solution {
    pub annotation: Annotation,
    pub effort: Effort,
    pub pixel_use: PixelUse,
}

/// One thread's stages.
pub(crate) struct Stages {
    pub setup: Setup,
    networks: Networks,
    heads: Option<PixelHeads>,
}

fn advance<A, B>(batch: Batch<A>, mut step: impl FnMut(&mut Scene, A) -> Result<B>) -> Batch<B> {
    batch
        .into_iter()
        .map(|item| item.and_then(|(mut scene, state)| step(&mut scene, state).map(|next| (scene, next))))
        .collect()
}

impl Stages {
    pub fn new(setup: Setup) -> Result<Self> {
        let networks = Networks::new(setup.model.clone(), setup.pipeline.scoring, crate::Device::Cpu)?;
        Ok(Self { networks, heads: PixelHeads::of(&setup.model)?, setup })
    }

    /// All the stages.
    pub fn annotate(&self, scenes: impl IntoIterator<Item = Scene>) -> Result<Batch<Solution>> {
        Ok(self.solve(self.prepare(scenes)?))
    }

    /// All the stages before solving.
    pub fn prepare(&self, scenes: impl IntoIterator<Item = Scene>) -> Result<Batch<Scored>> {
        self.look(self.score(self.featurize(self.chunk(scenes.into_iter().map(|scene| Ok((scene, ()))).collect())))?)
    }

    pub fn chunk(&self, batch: Batch<()>) -> Batch<Document> {
        let pipeline = &self.setup.pipeline;
        let lexicon = &self.setup.model.lexicon;
        let batch = advance(batch, |scene, ()| {
            // Detected boxes are labels, and an input's labels are never read.
            scene.regions.retain(|region| !region.detected);
            scene.check(&pipeline.limits).map_err(Error::Scene)?;
            Ok(Tokens::of(scene, lexicon))
        });
        let untagged = batch.iter().flatten().filter(|(scene, _)| scene.mentions.is_none());
        let untagged: Vec<&Tokens> = untagged.map(|(_, tokens)| tokens).collect();
        let mut found = self.networks.chunk(&untagged, pipeline.convention).into_iter();
        advance(batch, |scene, tokens| {
            let mut spans = scene.mentions.clone().or_else(|| found.next()).unwrap_or_default();
            within_limit(spans.len(), pipeline.limits.mentions, "mentions").map_err(Error::Scene)?;
            spans.sort_unstable();
            Ok(Document::parse(tokens, &spans, lexicon))
        })
    }

    pub fn featurize(&self, batch: Batch<Document>) -> Batch<Features> {
        let Model { lexicon, counts, .. } = &*self.setup.model;
        let convention = self.setup.pipeline.convention;
        advance(batch, |scene, document| Ok(Features::new(scene, document, convention, lexicon, counts)))
    }

    pub fn score(&self, batch: Batch<Features>) -> Result<Batch<Scored>> {
        let mut scenes = Vec::with_capacity(batch.len());
        let batch = advance(batch, |_, features| {
            scenes.push(features);
            Ok(())
        });
        let scored = match &self.setup.scorer {
            Some(device) => device.score(scenes)?,
            None => {
                let scores = self.networks.score(&scenes.iter().collect::<Vec<_>>());
                scenes.into_iter().zip(scores).collect()
            }
        };
        let settings = &self.setup.pipeline.inference;
        let lexicon = &self.setup.model.lexicon;
        let mut scored = scored.into_iter();
        Ok(advance(batch, |_, ()| {
            let finite = scored.next().filter(|(_, scores)| scores.is_finite());
            let (features, mut scores) =
                finite.ok_or_else(|| Error::Scene("the model gave it a score that is not a number".into()))?;
            heuristics::apply(&features, &mut scores, settings, lexicon);
            let types: Vec<_> = scores.types.iter().map(|types| LexicalType::ALL[argmax(types)]).collect();
            let owners = owners(&features.document, &types, lexicon);
            if settings.is_shipped() {
                favour_containment(&mut scores, &owners, &features.layout, settings.containment_weight);
            }
            Ok(Scored { features, scores, owners, pixel_use: PixelUse::Unused })
        }))
    }

    pub fn solve(&self, batch: Batch<Scored>) -> Batch<Solution> {
        advance(batch, |scene, scored| {
            let decisions = self.decide(&scored, None);
            Ok(self.assemble(scene, scored, &decisions))
        })
    }

    pub fn decide(
        &self,
        Scored { features, scores, pixel_use, .. }: &Scored,
        constraints: Option<&Constraints>,
    ) -> Decisions {
        let settings = &self.setup.pipeline.inference;
        let allowed = settings.same_category.then(|| heuristics::shared_categories(features));
        let proposals = (*pixel_use == PixelUse::ProposedBoxes).then_some((&features.document, &features.layout));
        decide(scores, Givens { allowed: allowed.as_ref(), constraints, proposals }, settings)
    }

    /// Of a scene's proposed boxes, it keeps those that an entity took.
    pub fn assemble(&self, scene: &mut Scene, scored: Scored, decisions: &Decisions) -> Solution {
        let Setup { model, pipeline, .. } = &self.setup;
        let Scored { features, scores, owners, pixel_use } = scored;
        // The calibration is of the scorer's own probabilities.
        let calibration =
            if pixel_use.is_used() { Default::default() } else { model.calibration[pipeline.convention as usize] };
        let parsed = (&features.document, &features.layout, &owners[..]);
        let mut annotation = assemble(scene, parsed, (&scores, decisions), &model.lexicon, |p| calibration.apply(p));
        if pixel_use == PixelUse::ProposedBoxes {
            look::keep_linked_regions(scene, &mut annotation);
        }
        Solution { annotation, effort: decisions.effort, pixel_use }
    }
}
