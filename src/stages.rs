//! The stages between reading and writing, as plain functions from batch to batch.
//!
//! The dataflow wraps each in an operator, and [`crate::Annotator`] calls them in a row. A scene that
//! fails keeps its place in the batch, as its error.

use std::sync::Arc;

use crate::error::{Error, Result};
use crate::features::Features;
use crate::grid::Grid;
use crate::inference::{Affinity, Decisions, Effort, Label, Pronouns, Scores, assemble, decide};
use crate::model::{Device, Model, Networks};
use crate::pipeline::Pipeline;
use crate::scene::{Annotation, Scene, within_limit};
use crate::text::{Document, Tokens, antecedent};

/// Scenes, each with what the last stage made of it.
pub(crate) type Batch<T> = Vec<Result<(Scene, T)>>;

pub(crate) struct Stages {
    pub pipeline: Arc<Pipeline>,
    pub model: Arc<Model>,
    networks: Networks,
}

fn advance<A, B>(batch: Batch<A>, mut step: impl FnMut(&Scene, A) -> Result<B>) -> Batch<B> {
    batch
        .into_iter()
        .map(|item| item.and_then(|(scene, state)| step(&scene, state).map(|next| (scene, next))))
        .collect()
}

impl Stages {
    pub fn new(pipeline: Arc<Pipeline>, model: Arc<Model>, device: Device) -> Result<Self> {
        Ok(Self { networks: Networks::new(model.clone(), pipeline.scoring, device)?, pipeline, model })
    }

    pub fn chunk(&self, batch: Batch<()>) -> Batch<Document> {
        let (limits, lexicon) = (&self.pipeline.limits, &self.model.lexicon);
        let batch = advance(batch, |scene, ()| scene.check(limits).map(|()| Tokens::of(scene, lexicon)));
        let untagged = batch.iter().flatten().filter(|(scene, _)| scene.mentions.is_none());
        let untagged: Vec<&Tokens> = untagged.map(|(_, tokens)| tokens).collect();
        let mut found = self.networks.chunk(&untagged, self.pipeline.convention).into_iter();
        advance(batch, |scene, tokens| {
            let mut spans = scene.mentions.clone().or_else(|| found.next()).unwrap_or_default();
            within_limit(spans.len(), limits.mentions, "mentions")?;
            spans.sort_unstable();
            Ok(Document::parse(tokens, &spans, lexicon))
        })
    }

    pub fn featurize(&self, batch: Batch<Document>) -> Batch<Features> {
        let Model { lexicon, counts, .. } = &*self.model;
        advance(batch, |scene, document| Ok(Features::new(scene, document, self.pipeline.convention, lexicon, counts)))
    }

    pub fn score(&self, batch: Batch<Features>) -> Batch<(Features, Scores)> {
        let scenes: Vec<&Features> = batch.iter().flatten().map(|(_, features)| features).collect();
        let mut scored = self.networks.score(&scenes).into_iter();
        advance(batch, |_, features| {
            let finite = scored.next().filter(Scores::is_finite);
            let mut scores =
                finite.ok_or_else(|| Error::Scene("the model gave it a score that is not a number".into()))?;
            self.apply_heuristics(&features, &mut scores);
            Ok((features, scores))
        })
    }

    pub fn solve(&self, batch: Batch<(Features, Scores)>) -> Batch<(Annotation, Effort)> {
        advance(batch, |scene, (features, scores)| {
            let decisions = self.decide(&features, &scores);
            Ok((self.assemble(scene, &features, &scores, &decisions), decisions.effort))
        })
    }

    pub fn assemble(&self, scene: &Scene, features: &Features, scores: &Scores, decisions: &Decisions) -> Annotation {
        let calibration = self.model.calibration[self.pipeline.convention as usize];
        assemble(scene, (&features.document, &features.layout), (scores, decisions), &self.model.lexicon, |p| {
            calibration.apply(p)
        })
    }

    pub fn decide(&self, features: &Features, scores: &Scores) -> Decisions {
        let allowed = self.pipeline.inference.same_category.then(|| shared_categories(features));
        decide(scores, allowed.as_ref(), &self.pipeline.inference)
    }

    /// The thesis's scorers that are rules and not classifiers.
    fn apply_heuristics(&self, features: &Features, scores: &mut Scores) {
        let (settings, document) = (&self.pipeline.inference, &features.document);
        if settings.affinity != Affinity::Classifier {
            let (shared, trust) =
                (shared_categories(features), if settings.affinity == Affinity::Average { 0.5 } else { 1.0 });
            let blend = |m, r| trust * f32::from(shared[(m, r)]) + (1.0 - trust) * scores.affinity[(m, r)];
            scores.affinity = Grid::from_fn(shared.rows(), shared.columns(), blend);
        }
        let by_rule =
            |&mention: &usize| settings.pronouns == Pronouns::Rules && document.mentions[mention].is_anaphor();
        for pronoun in (0..scores.mentions()).filter(by_rule) {
            // A pronoun stands to every other mention as its antecedent does.
            let antecedent = antecedent(document, pronoun, &self.model.lexicon);
            for other in (0..scores.mentions()).filter(|&other| other != pronoun) {
                let labels = match antecedent {
                    Some(antecedent) if antecedent == other => [0.0, 0.0, 0.0, 1.0],
                    Some(antecedent) => scores.relation[(antecedent, other)],
                    None => [1.0, 0.0, 0.0, 0.0],
                };
                (scores.relation[(pronoun, other)], scores.relation[(other, pronoun)]) =
                    (labels, Label::reverse_scores(labels));
            }
        }
    }
}

/// By mention and region: whether the lexicon gives the mention the box's category.
fn shared_categories(Features { document, layout, .. }: &Features) -> Grid<bool> {
    Grid::from_fn(document.mentions.len(), layout.len(), |mention, region| {
        let mention = &document.mentions[mention];
        layout.shapes[region].category.map(|at| &layout.categories[at]).is_some_and(|category| {
            let categories = mention.head_naming.all() | mention.container_naming.named;
            categories & category.listed != 0 || category.listed == 0 && category.noun_key == mention.head.lemma_key
        })
    })
}
