//! The part of `entiflow train` that teaches a model facts and support.

use std::sync::Arc;

use super::Train;
use crate::cli::{check_and_tell, say};
use crate::engine::{Engine, Pipeline};
use crate::error::{InFile, Result};
use crate::formats::factual::{GraphRow, is_graph_file, read_graphs};
use crate::formats::{Options, Reading};
use crate::model::{Device, Model};
use crate::scene::{ParsedRow, Scene};
use crate::setup::Setup;
use crate::table::open_input;
use crate::torch::{Graphs, Progress, train_parser, train_support};
use crate::wording::grouped;

/// What the parser and the support network are trained on. Either may be empty.
pub(super) struct Lessons {
    graphs: Vec<GraphRow>,
    scenes: Vec<Scene>,
}

impl Train {
    pub(super) fn read_lessons(&self, pipeline: &Pipeline) -> Result<Lessons> {
        let mut lessons = Lessons { graphs: Vec::new(), scenes: Vec::new() };
        for name in self.gold.iter().filter(|name| is_graph_file(name)) {
            lessons.graphs.extend(read_graphs(name)?);
        }
        // One at a time, since a scene may be in several with other captions.
        for name in &self.support {
            let mut input = open_input(std::slice::from_ref(name), Options::of(pipeline), Reading::default())?;
            check_and_tell(&mut input)?;
            input.for_each_row(|row, _, _| {
                lessons.scenes.push(row.parsed.and_then(ParsedRow::into_scene).in_file(&row.place)?);
                Ok(())
            })?;
        }
        Ok(lessons)
    }

    pub(super) fn teach(
        &self,
        model: &mut Model,
        lessons: &Lessons,
        pipeline: &Pipeline,
        progress: Progress,
    ) -> Result<()> {
        let settings = &pipeline.training;
        let device = self.engine.device;
        if !lessons.graphs.is_empty() {
            let graphs = Graphs::new(&lessons.graphs, &plain_engine(model, pipeline)?)?;
            let tuples: usize = lessons.graphs.iter().map(|row| row.tuples.len()).sum();
            let [captions, tuples, left_out] =
                [lessons.graphs.len(), tuples, graphs.tuples_left_out()].map(|count| grouped(count as u64));
            say(&format!(
                "training the parser on {captions} captions; {left_out} of their {tuples} tuples are not in their words, and are left out"
            ));
            train_parser(model, &graphs, settings, self.fine_tune, device, progress)?;
        }
        if !lessons.scenes.is_empty() {
            say(&format!("training support on {} scenes", grouped(lessons.scenes.len() as u64)));
            train_support(model, &plain_engine(model, pipeline)?, &lessons.scenes, settings, device, progress)?;
        }
        Ok(())
    }
}

/// The model as it is so far, with no facts or support.
fn plain_engine(model: &Model, pipeline: &Pipeline) -> Result<Engine> {
    let pipeline = Arc::new(Pipeline { facts: false, support: false, ..pipeline.clone() });
    Ok(Setup::new(pipeline, Arc::new(model.clone()), Device::Cpu, None, 1)?.engine)
}
