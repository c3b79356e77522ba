//! Scores annotations against gold labels. docs/evaluation.md defines each figure.

mod chains;
mod reading;
mod report;
mod tally;

pub(crate) use report::Report;

use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexMap;

use crate::error::{Error, Result};
use crate::formats::Input;
use crate::model::{Calibration, Device, Model};
use crate::pipeline::Pipeline;
use crate::scene::{Gold, Limits, Scene};
use crate::stages::Stages;
use reading::Reading;
use report::Spent;
use tally::Tally;

/// Equal bins of link confidence.
const BINS: usize = 10;

fn ratio(part: f64, whole: f64) -> f64 {
    if whole == 0.0 { 0.0 } else { part / whole }
}

fn twice(name: &str, id: &str) -> Error {
    Error::file(name, format!("image {id} appears twice"))
}

/// Gold scenes by id.
pub(crate) struct GoldSet(IndexMap<String, Gold>);

impl GoldSet {
    pub fn read(name: &str, input: &Input) -> Result<Self> {
        let mut scenes = IndexMap::new();
        input.for_each_gold(&Limits::LOOSEST, |gold, _| match scenes.insert(gold.scene.image_id.clone(), gold) {
            Some(earlier) => Err(twice(name, &earlier.scene.image_id)),
            None => Ok(()),
        })?;
        if scenes.is_empty() { Err(Error::file(name, "it has no rows")) } else { Ok(Self(scenes)) }
    }

    /// Scores a table, which may hold other images too.
    pub fn score_table(&self, name: &str, table: &Input) -> Result<Report> {
        let mut tallies = vec![None; self.0.len()];
        table.for_each_gold(&Limits::LOOSEST, |found, _| {
            let Some((index, id, gold)) = self.0.get_full(&found.scene.image_id) else { return Ok(()) };
            if !same_input(&gold.scene, &found.scene) {
                return Err(Error::file(
                    name,
                    format!("image {id}: the captions or regions differ from gold's, or their order does"),
                ));
            }
            tallies[index].replace(Tally::new(gold, &Reading::of_row(&found))).map_or(Ok(()), |_| Err(twice(name, id)))
        })?;
        let missing: Vec<_> = self.0.keys().zip(&tallies).filter(|(_, tally)| tally.is_none()).collect();
        if let Some((id, _)) = missing.first() {
            return Err(Error::file(name, format!("{} gold images have no row, such as {id}", missing.len())));
        }
        Ok(Report::new(&tallies.into_iter().flatten().collect::<Vec<_>>(), None))
    }

    /// Annotates in memory and scores that. With `raw` the tagger has to find the mentions.
    pub fn score_pipeline(
        &self,
        pipeline: Arc<Pipeline>,
        model: Arc<Model>,
        device: Device,
        raw: bool,
    ) -> Result<Report> {
        let (tallies, spent) = self.annotate(&Stages::new(pipeline, model, device)?, raw)?;
        Ok(Report::new(&tallies, Some(spent)))
    }

    /// Fits the model's link confidences, under the pipeline's convention, to these scenes.
    pub fn calibrate(&self, model: &mut Model, pipeline: Arc<Pipeline>, device: Device) -> Result<()> {
        let convention = pipeline.convention as usize;
        model.calibration[convention] = Calibration::default();
        let (tallies, _) = self.annotate(&Stages::new(pipeline, Arc::new(model.clone()), device)?, false)?;
        model.calibration[convention] =
            Calibration::fit(&tallies.into_iter().flat_map(|tally| tally.links).collect::<Vec<_>>());
        Ok(())
    }

    fn annotate(&self, stages: &Stages, raw: bool) -> Result<(Vec<Tally>, Spent)> {
        let (mut tallies, mut spent) = (Vec::new(), Spent::default());
        for batch in self.0.values().collect::<Vec<_>>().chunks(stages.pipeline.batch_size.get()) {
            let scenes = batch.iter().map(|gold| {
                Ok((Scene { mentions: gold.scene.mentions.clone().filter(|_| !raw), ..gold.scene.clone() }, ()))
            });
            for (gold, scored) in batch.iter().zip(stages.score(stages.featurize(stages.chunk(scenes.collect())))) {
                let (scene, (features, scores)) =
                    scored.map_err(|cause| Error::Scene(format!("image {}: {cause}", gold.scene.image_id)))?;
                let started = Instant::now();
                let decisions = stages.decide(&features, &scores);
                spent.seconds += started.elapsed().as_secs_f64();
                spent.problems += decisions.effort;
                spent.relation_objective += decisions.relation_objective(&scores);
                let reading = if stages.pipeline.inference.scheme.is_consistent() {
                    let annotation = stages.assemble(&scene, &features, &scores, &decisions);
                    Reading::of_annotation(scene, &annotation)
                } else {
                    Reading::of_decisions(&features, &scores, decisions)
                };
                tallies.push(Tally::new(gold, &reading));
            }
        }
        Ok((tallies, spent))
    }
}

fn same_input(a: &Scene, b: &Scene) -> bool {
    let sides = |scene: &Scene| scene.regions.iter().flat_map(|r| [r.x, r.y, r.width, r.height]).collect::<Vec<_>>();
    let close = |(a, b): (Option<f64>, Option<f64>)| a == b || a.zip(b).is_some_and(|(a, b)| (a - b).abs() < 0.01);
    let same_captions =
        a.captions.iter().map(|caption| &caption.text).eq(b.captions.iter().map(|caption| &caption.text));
    same_captions && a.regions.len() == b.regions.len() && sides(a).into_iter().zip(sides(b)).all(close)
}
