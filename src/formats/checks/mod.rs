//! Checks a sample of what was read before anything is written.
//!
//! Where a sample's meaning is certain it settles the [`Conventions`]. Where it is not, the error names the flag that
//! does. What only the whole input can show is counted in the run's report.

mod boxes;
mod captions;
mod categories;
mod unread;

use super::completion::{Completion, scene_of};
use super::search::Findings;
use super::{Input, Options};
use crate::engine::rows::{BoxTraits, Conventions, Shape};
use crate::error::Result;
use crate::scene::{Region, Scene};

/// Sampling stops at whichever comes first.
const SAMPLED_SOURCES: usize = 8;
const SAMPLED_ROWS: usize = 2000;

/// The first rows of one source, as they are before any convention.
#[derive(Clone, Default)]
struct Sample {
    name: String,
    /// Of the file that its boxes are from.
    boxes_name: String,
    shape: Option<Shape>,
    scenes: Vec<Scene>,
    traits: BoxTraits,
    has_fixed_boxes: bool,
}

impl Sample {
    fn regions(&self) -> impl Iterator<Item = &Region> {
        self.scenes.iter().flat_map(|scene| &scene.regions)
    }
}

impl Input {
    pub fn check(&mut self) -> Result<()> {
        if self.options.is_of_version_1() {
            return Ok(());
        }
        let samples = self.samples()?;
        let conventions = &mut self.completion.conventions;
        let findings = &mut self.findings;
        let held = self.held.as_deref();
        let regions = || samples.iter().flat_map(Sample::regions);
        findings.has_scores = regions().any(|region| region.score.is_some());
        // A table's changes need not be in the form that it was made from.
        if conventions.min_score.is_some()
            && !findings.has_scores
            && regions().next().is_some()
            && !self.options.changes
        {
            findings
                .warnings
                .push("the first boxes have no score for --min-score; --column score=FIELD names it".into());
        }
        unread::check(&samples, held, &self.options, self.completion.pictures.is_some(), findings)?;
        findings.warnings.extend(samples.iter().find_map(captions::doubt));
        categories::settle(&samples, held, conventions, findings)?;
        check_boxes(&samples, conventions, findings)?;
        warn_of_unused_mappings(&samples, &self.options, findings);
        Ok(())
    }

    /// From sources that are spread over the input.
    fn samples(&self) -> Result<Vec<Sample>> {
        let firsts = self.first_pieces();
        let unconverted = Completion { conventions: Conventions::default(), ..self.completion.clone() };
        let mut samples = Vec::new();
        let mut rows = 0;
        for &piece in spread(&firsts) {
            let opened = self.source_of(piece);
            let mut unit = self.fetch_piece(piece, &unconverted)()?()?;
            let mut boxes_name = opened.name.clone();
            if let Some(held) = self.held.as_ref().filter(|_| unit.box_traits.boxes == 0 && !opened.has_fixed_boxes()) {
                unit.box_traits = held.box_traits();
                boxes_name = held.name_of_boxes().to_owned();
            }
            samples.push(Sample {
                name: opened.name.clone(),
                boxes_name,
                shape: opened.source.shape().cloned(),
                scenes: unit.rows.iter().filter_map(scene_of).cloned().collect(),
                has_fixed_boxes: opened.has_fixed_boxes(),
                traits: unit.box_traits,
            });
            rows += unit.rows.len();
            if rows >= SAMPLED_ROWS || opened.source.is_heavy(0) {
                break;
            }
        }
        Ok(samples)
    }
}

/// The first, the last, and then evenly between them.
fn spread<T>(items: &[T]) -> impl Iterator<Item = &T> {
    let last = items.len().saturating_sub(1);
    let steps = [0, SAMPLED_SOURCES - 1].into_iter().chain(1..SAMPLED_SOURCES - 1);
    let places: indexmap::IndexSet<usize> = steps.map(|step| last * step / (SAMPLED_SOURCES - 1)).collect();
    places.into_iter().filter_map(|place| items.get(place))
}

/// All the samples together, and then each that has enough boxes to be judged alone.
fn check_boxes(samples: &[Sample], conventions: &mut Conventions, findings: &mut Findings) -> Result<()> {
    let samples: Vec<&Sample> =
        samples.iter().filter(|sample| !sample.has_fixed_boxes && sample.traits.boxes > 0).collect();
    let Some((first, others)) = samples.split_first() else { return Ok(()) };
    let mut all = Sample::clone(first);
    for other in others {
        all.scenes.extend(other.scenes.iter().cloned());
        all.traits.add(&other.traits);
    }
    for sample in samples.iter().filter(|sample| !others.is_empty() && sample.traits.boxes >= boxes::ENOUGH) {
        boxes::check(sample, &mut conventions.clone(), &mut Findings::default())?;
    }
    boxes::check(&all, conventions, findings)
}

fn warn_of_unused_mappings(samples: &[Sample], options: &Options, findings: &mut Findings) {
    let is_a_key = |theirs: &str| {
        let mut columns = samples.iter().flat_map(|sample| &sample.shape).flat_map(|shape| shape.columns.values());
        columns.any(|column| column.name == theirs || column.kind.keys().iter().any(|key| key == theirs))
            || samples.iter().any(|sample| sample.traits.keys.contains_key(theirs))
            || findings.descriptions.iter().any(|description| description.used.contains(&format!("`{theirs}`")))
    };
    let is_unused =
        |(_, theirs): &(&String, &String)| !["", "file_name"].contains(&theirs.as_str()) && !is_a_key(theirs);
    // A table's changes need not be in the form that it was made from.
    let unused = options.columns.iter().find(is_unused).filter(|_| !options.changes);
    let warning = unused.map(|(ours, theirs)| {
        format!("`{theirs}` is mapped to {ours}, but no table has a column or field of that name")
    });
    findings.warnings.extend(warning);
}
