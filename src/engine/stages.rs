//! The stages between reading and writing, as plain functions from batch to batch.
//!
//! [`Engine::run`] calls them in a row, and the dataflow wraps each in an operator. A scene that fails keeps its place
//! in the batch, as its error. A stage's own error is a device's, and ends the work.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Engine, heuristics};
use crate::error::{Error, Result};
use crate::features::Features;
use crate::grid::argmax;
use crate::inference::{
    Assembly, Constraints, Decisions, Effort, Givens, Inference, Scores, decide, decide_quickly, favour_containment,
};
use crate::model::Calibration;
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

pub(crate) enum Attempt {
    Solved(Solution),
    NeedsSearch(Box<Scored>),
}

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

/// Corrects affinities by pictures, or by the features that come with regions.
pub(crate) trait PixelStage: Send + Sync {
    fn look(&self, engine: &Engine, batch: Batch<Scored>) -> Result<Batch<Scored>>;
}

/// A panic costs only the scene that it happened in. Ending the run would end it again on every resume.
fn guarded<T>(work: impl FnOnce() -> T) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).map_err(|panic| Error::Scene(Error::bug(&*panic).to_string()))
}

pub(crate) fn advance<A, B>(batch: Batch<A>, mut step: impl FnMut(&mut Scene, A) -> Result<B>) -> Batch<B> {
    let mut advance = |(mut scene, state)| guarded(|| step(&mut scene, state))?.map(|next| (scene, next));
    batch.into_iter().map(|item| item.and_then(&mut advance)).collect()
}

/// How many of these scenes make the first batch. Huge scenes go in small batches, as features grow with the square.
pub(crate) fn batch_end(scenes: &VecDeque<Result<(Scene, ())>>, size: usize) -> usize {
    const MOST_CELLS: usize = 1 << 19;
    let items = |(scene, ()): &(Scene, ())| {
        scene.regions.len() + scene.captions.iter().map(|caption| caption.text.len() / 8).sum::<usize>()
    };
    let mut cells = 0;
    let too_large = scenes.iter().take(size).position(|scene| {
        cells += scene.as_ref().map_or(0, items).pow(2);
        cells > MOST_CELLS * size.div_ceil(32)
    });
    too_large.map_or(size, |last| last + 1).min(scenes.len())
}

impl Engine {
    /// All the stages, for any number of scenes.
    pub(crate) fn run(&self, scenes: impl IntoIterator<Item = Result<Scene>>) -> Result<Batch<Solution>> {
        self.run_while(scenes, &mut || Ok(()))
    }

    /// The same, but an error of `go_on`, which is called before each batch, ends it.
    pub(crate) fn run_while(
        &self,
        scenes: impl IntoIterator<Item = Result<Scene>>,
        go_on: &mut dyn FnMut() -> Result<()>,
    ) -> Result<Batch<Solution>> {
        let mut waiting: VecDeque<_> = scenes.into_iter().map(|scene| Ok((scene?, ()))).collect();
        let mut solved = Vec::with_capacity(waiting.len());
        while !waiting.is_empty() {
            go_on()?;
            let batch = waiting.drain(..batch_end(&waiting, self.batch_size)).collect();
            solved.extend(self.solve(self.prepare(batch)?));
        }
        Ok(solved)
    }

    /// All the stages before solving.
    pub(crate) fn prepare(&self, batch: Batch<()>) -> Result<Batch<Scored>> {
        self.prepare_chunked(self.chunk(batch, &mut 0))
    }

    pub(super) fn prepare_chunked(&self, batch: Batch<Document>) -> Result<Batch<Scored>> {
        self.look(self.score(self.featurize(batch), &mut 0)?)
    }

    /// Here and in [`Self::score`], the dense layers' floating-point operations are added to `flops`.
    pub(crate) fn chunk(&self, batch: Batch<()>, flops: &mut u64) -> Batch<Document> {
        let limits = &self.pipeline.limits;
        let lexicon = &self.model.lexicon;
        let batch = advance(batch, |scene, ()| {
            // Detected boxes are labels, and an input's labels are never read.
            scene.regions.retain(|region| !region.detected);
            scene.check(limits).map_err(Error::Scene)?;
            Ok(Tokens::of(scene, lexicon))
        });
        let untagged = batch.iter().flatten().filter(|(scene, _)| scene.mentions.is_none());
        let untagged: Vec<&Tokens> = untagged.map(|(_, tokens)| tokens).collect();
        let convention = self.pipeline.convention;
        let found = guarded(|| self.tagger.chunk(&untagged, convention, lexicon, flops));
        let mut found = found.unwrap_or_default().into_iter();
        advance(batch, |scene, tokens| {
            // If the batch failed, each scene is tagged alone.
            let alone = || self.tagger.chunk(&[&tokens], convention, lexicon, flops).remove(0);
            let mut spans = scene.mentions.clone().or_else(|| found.next()).unwrap_or_else(alone);
            within_limit(spans.len(), limits.mentions, "mentions").map_err(Error::Scene)?;
            spans.sort_unstable();
            let mut document = Document::parse(tokens, &spans, lexicon);
            if scene.mentions.is_none() {
                document.leave_marks_out_of_spans();
            }
            Ok(document)
        })
    }

    pub(crate) fn featurize(&self, batch: Batch<Document>) -> Batch<Features> {
        let knowledge = self.model.knowledge();
        let least_score = self.pipeline.least_score();
        advance(batch, |scene, document| {
            Ok(Features::new(scene, least_score, document, self.pipeline.convention, knowledge))
        })
    }

    pub(crate) fn score(&self, batch: Batch<Features>, flops: &mut u64) -> Result<Batch<Scored>> {
        let mut scenes = Vec::with_capacity(batch.len());
        let batch = advance(batch, |_, features| {
            scenes.push(features);
            Ok(())
        });
        let scored = guarded(|| self.scorer.score(scenes, flops));
        let mut scored = match scored {
            Ok(scored) => scored?.into_iter(),
            Err(panic) => {
                return self.singly(batch, &panic, |one| self.score(self.featurize(self.chunk(one, &mut 0)), &mut 0));
            }
        };
        let settings = &self.pipeline.inference;
        let lexicon = &self.model.lexicon;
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

    pub(crate) fn look(&self, batch: Batch<Scored>) -> Result<Batch<Scored>> {
        let Some(stage) = &self.pixels else { return Ok(batch) };
        let inputs = batch.iter().map(|item| item.as_ref().map(|(scene, _)| (scene.clone(), ())).map_err(Error::clone));
        let inputs = inputs.collect();
        guarded(|| stage.look(self, batch)).unwrap_or_else(|panic| self.singly(inputs, &panic, |one| self.prepare(one)))
    }

    /// After a panic in a step that takes a whole batch, finds the scenes that it is of by doing each again alone.
    fn singly<T>(
        &self,
        batch: Batch<()>,
        panic: &Error,
        redo: impl Fn(Batch<()>) -> Result<Batch<T>>,
    ) -> Result<Batch<T>> {
        if batch.len() == 1 {
            return Ok(advance(batch, |_, ()| Err(panic.clone())));
        }
        batch.into_iter().map(|item| Ok(redo(vec![item])?.remove(0))).collect()
    }

    pub(crate) fn solve(&self, batch: Batch<Scored>) -> Batch<Solution> {
        advance(batch, |scene, scored| {
            let decisions = self.decide(&scored, None);
            Ok(self.assemble(scene, scored, &decisions))
        })
    }

    /// The same solutions, for those scenes that take under a millisecond or so.
    pub(crate) fn solve_quickly(&self, batch: Batch<Scored>) -> Batch<Attempt> {
        advance(batch, |scene, scored| {
            Ok(match self.with_givens(&scored, None, decide_quickly) {
                Some(decisions) => Attempt::Solved(self.assemble(scene, scored, &decisions)),
                None => Attempt::NeedsSearch(Box::new(scored)),
            })
        })
    }

    pub(crate) fn decide(&self, scored: &Scored, constraints: Option<&Constraints>) -> Decisions {
        self.with_givens(scored, constraints, decide)
    }

    fn with_givens<T>(
        &self,
        scored: &Scored,
        constraints: Option<&Constraints>,
        decide: fn(&Scores, Givens, &Inference) -> T,
    ) -> T {
        let Scored { features, scores, pixel_use, .. } = scored;
        let settings = &self.pipeline.inference;
        let allowed = settings.same_category.then(|| heuristics::shared_categories(features));
        let proposals = (*pixel_use == PixelUse::ProposedBoxes).then_some(features);
        decide(scores, Givens { allowed: allowed.as_ref(), constraints, proposals }, settings)
    }

    /// Of a scene's proposed boxes, it keeps those that an entity took.
    pub(crate) fn assemble(&self, scene: &mut Scene, scored: Scored, decisions: &Decisions) -> Solution {
        let Scored { features, scores, owners, pixel_use } = scored;
        // The calibration is of the scorer's own probabilities.
        let calibration = match pixel_use {
            PixelUse::GivenBoxes | PixelUse::ProposedBoxes => Calibration::default(),
            PixelUse::Unused | PixelUse::Failed(_) => self.model.calibration.of(scene, self.pipeline.convention),
        };
        let lexicon = &self.model.lexicon;
        let assembly = Assembly { scene, features: &features, scores: &scores, owners: &owners, decisions, lexicon };
        let mut annotation = assembly.annotation(|probability| calibration.apply(probability));
        if pixel_use == PixelUse::ProposedBoxes {
            keep_linked_regions(scene, &mut annotation);
        }
        if let Some(describer) = &self.describer {
            describer.describe(scene, &features.document, &mut annotation);
        }
        Solution { annotation, effort: decisions.effort, pixel_use }
    }
}

fn keep_linked_regions(scene: &mut Scene, annotation: &mut Annotation) {
    let mut kept = indexmap::IndexSet::new();
    for entity in &mut annotation.entities {
        entity.links.sort_by(|a, b| b.link_confidence.total_cmp(&a.link_confidence));
        entity.links.iter_mut().for_each(|link| link.region_index = kept.insert_full(link.region_index).0);
    }
    scene.regions = kept.into_iter().map(|proposal| scene.regions[proposal].clone()).collect();
}
