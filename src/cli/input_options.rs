//! The flags that say how to read an input. Each is a pipeline's key too, and wins over it.

use std::path::PathBuf;

use clap::Args;

use super::probability;
use crate::engine::Pipeline;
use crate::engine::rows::columns::check_column_names;
use crate::engine::rows::{BoxForm, BoxUnits};
use crate::error::{Error, Result};

const HEADING: &str = "Reading the input";

#[derive(Args)]
pub(super) struct InputOptions {
    /// What a box's four numbers are [default: xywh]
    #[arg(long, help_heading = HEADING, value_name = "FORM")]
    boxes: Option<BoxForm>,
    /// What they are measured in [default: pixels]
    #[arg(long, help_heading = HEADING, value_name = "UNITS")]
    box_units: Option<BoxUnits>,
    /// Leave out boxes that score less [default: keep all, and link none under 0.1]
    #[arg(long, help_heading = HEADING, value_name = "P", value_parser = probability::<f64>)]
    min_score: Option<f64>,
    /// The names of categories that are given as ids: a file, coco (1 to 90) or coco80 (0 to 79)
    #[arg(long, help_heading = HEADING, value_name = "FILE")]
    categories: Option<PathBuf>,
    /// Read the input's column or field THEIRS as OURS, or nothing as OURS if THEIRS is empty; may be repeated
    #[arg(long, help_heading = HEADING, value_name = "OURS=THEIRS", value_parser = mapping)]
    column: Vec<(String, String)>,
}

fn mapping(text: &str) -> Result<(String, String), &'static str> {
    let (ours, theirs) =
        text.split_once('=').ok_or("it is the scene table's name, = and the input's, as in captions=sentences")?;
    Ok((ours.into(), theirs.into()))
}

impl InputOptions {
    pub fn apply(&self, pipeline: &mut Pipeline) -> Result<()> {
        pipeline.boxes = self.boxes.or(pipeline.boxes);
        pipeline.box_units = self.box_units.or(pipeline.box_units);
        pipeline.min_score = self.min_score.or(pipeline.min_score);
        pipeline.columns.extend(self.column.iter().cloned());
        check_column_names(&pipeline.columns).map_err(|fault| Error::Usage(fault.replace("[columns]", "--column")))?;
        self.categories.as_deref().map_or(Ok(()), |file| pipeline.read_categories(file))
    }
}
