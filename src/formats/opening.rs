//! From the names that a user typed to an [`Input`]: its files are opened, surveyed and joined.

use std::sync::Arc;

use super::arrange::{Arranged, arrange};
use super::caption_rows::Survey;
use super::description::listed;
use super::discover::{self, Opened, Origin};
use super::in_memory::InMemoryRows;
use super::join::{HeldImages, JoinSurvey, UntakenImages};
use super::{Cutting, Input, Options, Reading};
use crate::engine::rows::Passing;
use crate::error::Result;

impl Input {
    #[cfg(test)]
    pub fn open(names: &[String], options: Options) -> Result<Self> {
        Self::open_as(names, options, Reading::default())
    }

    pub fn open_as(names: &[String], options: Options, reading: Reading) -> Result<Self> {
        let options = Arc::new(options);
        let (discovered, mut findings) = discover::open(names, &options, &reading)?;
        let Arranged { streamed: mut sources, held, is_joined } = arrange(discovered, &options, &mut findings)?;
        let held = held.map(Arc::new);
        let joined = held.clone().filter(|_| is_joined);
        if let Some(held) = held.clone().filter(|_| joined.is_none()) {
            sources.push(untaken(held, &[], &reading, &mut findings));
        }
        if reading.cutting == Cutting::Version1 {
            sources = group_as_version_1(sources)?;
        }

        let mut input = Self::of(sources)?;
        findings.warnings.append(&mut input.findings.warnings);
        input.findings = findings;
        input.held = held;
        input.survey(joined.as_ref(), &reading)?;
        if input.units() == 0 {
            // No rows still make one part, which gives readers the schema.
            input.add(Opened::new(String::new(), "", InMemoryRows::default(), Origin::Whole(Vec::new())))?;
        }
        input.cutting = reading.cutting;
        if reading.cutting == Cutting::Packed {
            input.pack();
        }
        if !options.is_of_version_1() {
            input.completion.pictures = reading.pictures;
            input.completion.conventions = options.conventions.clone();
            // Labels name boxes by their places.
            input.completion.conventions.min_score.take_if(|_| options.labels);
        }
        input.options = options;
        Ok(input)
    }

    /// One pass through the tables whose rows cannot be finished from their own pieces.
    fn survey(&mut self, held: Option<&Arc<HeldImages>>, reading: &Reading) -> Result<()> {
        let mut caption_rows = Survey::default();
        let mut join = held.map(JoinSurvey::new);
        let mut lines = 0;
        for piece in 0..self.units() {
            let is_grouped = self.source_of(piece).has_row_per_caption();
            if !is_grouped && join.is_none() {
                continue;
            }
            let unit = self.read_after(piece, lines)?;
            lines = unit.lines;
            if let Some(join) = &mut join {
                unit.rows.iter().try_for_each(|row| join.add(row))?;
            }
            if is_grouped {
                caption_rows.add(piece, unit.rows);
            }
        }
        self.completion.caption_rows = Arc::new(caption_rows.finish());
        self.tell_of_first_rows();
        if let Some(join) = join {
            let (join, taken) = join.finish(&mut self.findings)?;
            let rest = untaken(join.held.clone(), &taken, reading, &mut self.findings);
            self.completion.join = Some(Arc::new(join));
            self.add(rest)?;
        }
        Ok(())
    }

    fn tell_of_first_rows(&mut self) {
        let grouped = self.sources.iter().find(|opened| opened.has_row_per_caption());
        let Some((opened, shape)) = grouped.and_then(|opened| Some((opened, opened.source.shape()?))) else { return };
        let passed = shape.unread().filter(|column| column.passing != Passing::No);
        let passed = listed(passed.map(|column| format!("`{}`", column.name)));
        if self.completion.caption_rows.has_merged && !passed.is_empty() {
            self.findings.notes.push(format!("{}: kept {passed} from each image's first row only", opened.name));
        }
    }
}

fn untaken(held: Arc<HeldImages>, taken: &[bool], reading: &Reading, findings: &mut super::search::Findings) -> Opened {
    let name = held.files[0].name.to_string();
    let origin = Origin::Whole(held.files.iter().flat_map(|file| file.files.clone()).collect());
    Opened::new(name, "", UntakenImages::new(held, taken, !reading.skips_uncaptioned, findings), origin)
}

/// A run of format 1 holds all tables with a row per caption in memory, as its last source.
fn group_as_version_1(sources: Vec<Opened>) -> Result<Vec<Opened>> {
    let (loose, mut sources): (Vec<_>, Vec<_>) = sources.into_iter().partition(Opened::has_row_per_caption);
    if !loose.is_empty() {
        let loose = Input::of(loose)?;
        let rows = InMemoryRows::grouped((0..loose.units()).map(|unit| loose.read(unit)), &loose.passed)?;
        let files = loose.sources.iter().flat_map(|opened| opened.origin.files()).cloned().collect();
        sources.push(Opened::new(loose.sources[0].name.clone(), "", rows, Origin::Whole(files)));
    }
    Ok(sources)
}
