//! Scores annotations against gold labels. docs/evaluation.md defines each figure.

mod agreement;
mod audit;
mod audit_text;
mod captions;
mod chains;
mod detection;
mod reading;
mod report;
mod risk;
mod tally;

pub(crate) use audit::{Audit, Auditor};
pub(crate) use captions::{Answers, CaptionGold, CaptionReport};
pub(crate) use report::Report;
pub(crate) use risk::risk;

use std::sync::Arc;
use std::time::Instant;

use indexmap::IndexMap;

use crate::engine::{Engine, Pipeline, PixelUse};
use crate::error::{Error, Result};
use crate::formats::Input;
use crate::model::{Calibration, Calibrations, Device, Model};
use crate::scene::{Gold, Limits, Scene};
use crate::setup::Setup;
use agreement::Agreement;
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
        let mut rows = Vec::new();
        let mut detects = false;
        table.for_each_gold(&Limits::LOOSEST, |found, _| {
            detects |= found.scene.regions.iter().any(|region| region.detected);
            rows.extend(self.0.contains_key(&found.scene.image_id).then_some(found));
            Ok(())
        })?;
        rows.into_iter().try_for_each(|found| {
            let Some((index, id, gold)) = self.0.get_full(&found.scene.image_id) else { return Ok(()) };
            if !same_input(&gold.scene, &found.scene, detects) {
                return Err(Error::file(
                    name,
                    format!("image {id}: the captions or regions differ from gold's, or their order does"),
                ));
            }
            tallies[index].replace(Tally::of_row(gold, &found)).map_or(Ok(()), |_| Err(twice(name, id)))
        })?;
        let missing: Vec<_> = self.0.keys().zip(&tallies).filter(|(_, tally)| tally.is_none()).collect();
        if let Some((id, _)) = missing.first() {
            return Err(Error::file(name, format!("{} gold images have no row, such as {id}", missing.len())));
        }
        Ok(Report::new(&tallies.into_iter().flatten().collect::<Vec<_>>(), None))
    }

    /// Annotates in memory and scores that.
    pub fn score_pipeline(&self, engine: &Engine, withheld: Withheld) -> Result<Report> {
        let (tallies, spent) = self.annotate(engine, withheld)?;
        Ok(Report::new(&tallies, Some(spent)))
    }

    /// Fits the model's link confidences, under the pipeline's convention, to these scenes.
    pub fn calibrate(&self, model: &mut Model, pipeline: Arc<Pipeline>) -> Result<()> {
        let convention = pipeline.convention as usize;
        let mut uncalibrated = model.clone();
        uncalibrated.calibration = Calibrations::default();
        let setup = Setup::new(pipeline, Arc::new(uncalibrated), Device::Cpu, None, 1)?;
        let (tallies, _) = self.annotate(&setup.engine, Withheld::default())?;
        let mut links = [Vec::new(), Vec::new()];
        for (gold, tally) in self.0.values().zip(tallies) {
            links[usize::from(gold.scene.captions.len() == 1)].extend(tally.links);
        }
        // A kind of scene that is missing goes by the other.
        let fitted = |own: usize| Calibration::fit(&links[if links[own].is_empty() { 1 - own } else { own }]);
        model.calibration.several_captions[convention] = fitted(0);
        model.calibration.one_caption[convention] = fitted(1);
        Ok(())
    }

    /// Over the images that both sets have.
    pub fn agreement(&self, name: &str, other: &Input) -> Result<Agreement> {
        let other = Self::read(name, other)?;
        let pairs: Vec<_> = self.0.iter().filter_map(|(id, own)| Some([own, other.0.get(id)?])).collect();
        if let Some([own, _]) = pairs.iter().find(|[own, other]| !same_captions(&own.scene, &other.scene)) {
            return Err(Error::file(name, format!("image {}: the captions differ from gold's", own.scene.image_id)));
        }
        Agreement::of(&pairs).ok_or_else(|| Error::file(name, "it shares no labelled mention with gold"))
    }

    fn annotate(&self, engine: &Engine, withheld: Withheld) -> Result<(Vec<Tally>, Spent)> {
        let mut tallies = Vec::new();
        let mut spent = Spent::default();
        for batch in self.0.values().collect::<Vec<_>>().chunks(engine.batch_size) {
            let scenes = batch.iter().map(|gold| Scene {
                mentions: gold.scene.mentions.clone().filter(|_| !withheld.mentions),
                regions: if withheld.boxes { Vec::new() } else { gold.scene.regions.clone() },
                ..gold.scene.clone()
            });
            for (gold, scored) in batch.iter().zip(engine.prepare(scenes.map(|scene| Ok((scene, ()))).collect())?) {
                let (mut scene, scored) =
                    scored.map_err(|cause| Error::Scene(format!("image {}: {cause}", gold.scene.image_id)))?;
                let started = Instant::now();
                let decisions = engine.decide(&scored, None);
                spent.seconds += started.elapsed().as_secs_f64();
                spent.problems += decisions.effort;
                spent.relation_objective += decisions.relation_objective(&scored.scores);
                spent.picture_faults += u64::from(matches!(scored.pixel_use, PixelUse::Failed(_)));
                tallies.push(if engine.pipeline.inference.scheme.is_consistent() || withheld.boxes {
                    let annotation = engine.assemble(&mut scene, scored, &decisions).annotation;
                    Tally::of_row(gold, &Gold::from_annotation(scene, &annotation))
                } else {
                    Tally::new(gold, &Reading::of_decisions(&scored.features, &scored.scores, decisions))
                });
            }
        }
        Ok((tallies, spent))
    }
}

/// What of gold's scenes the pipeline has to find for itself.
#[derive(Clone, Copy, Default)]
pub(crate) struct Withheld {
    pub mentions: bool,
    pub boxes: bool,
}

fn same_captions(a: &Scene, b: &Scene) -> bool {
    a.captions.iter().map(|caption| &caption.text).eq(b.captions.iter().map(|caption| &caption.text))
}

/// A table that `detects` may have other regions than gold.
fn same_input(a: &Scene, b: &Scene, detects: bool) -> bool {
    let sides = |scene: &Scene| scene.regions.iter().flat_map(|r| [r.x, r.y, r.width, r.height]).collect::<Vec<_>>();
    let close = |(a, b): (Option<f64>, Option<f64>)| a == b || a.zip(b).is_some_and(|(a, b)| (a - b).abs() < 0.01);
    let same_regions = a.regions.len() == b.regions.len() && sides(a).into_iter().zip(sides(b)).all(close);
    same_captions(a, b) && (same_regions || b.regions.iter().all(|region| region.detected) && detects)
}
