//! A pipeline with the caller's options in it, in a form that another machine can take.

use std::path::PathBuf;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::engine::rows::columns::{ColumnNames, check_column_names};
use crate::engine::rows::{BoxForm, BoxUnits, Categories};
use crate::engine::{Engine, Pipeline};
use crate::error::{Error, Result};
use crate::model::{Device, Model};
use crate::setup::Setup;

/// A pipeline that needs no file but its model.
#[derive(Clone)]
pub struct Settings(pub(super) Pipeline);

/// The command's flags for reading an input.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct InputOptions {
    boxes: Option<BoxForm>,
    box_units: Option<BoxUnits>,
    min_score: Option<f64>,
    categories: Option<Categories>,
    columns: Option<ColumnNames>,
}

fn misuse(cause: impl ToString) -> Error {
    Error::Usage(cause.to_string())
}

impl Settings {
    /// `options` is a JSON object of the pipeline's keys for reading an input, which win over its own.
    pub fn new(pipeline: &str, options: &str) -> Result<Self> {
        let mut pipeline = Pipeline::open(pipeline)?;
        pipeline.require_consistent()?;
        let options: Map<String, Value> = serde_json::from_str(options).map_err(misuse)?;
        // Each alone first, so that a fault can name its option.
        for (name, value) in &options {
            InputOptions::deserialize(json!({ name: value })).map_err(|cause| misuse(format!("{name}: {cause}")))?;
        }
        let options = InputOptions::deserialize(Value::Object(options)).map_err(misuse)?;
        if let Some(score) = options.min_score.filter(|score| !(0.0..=1.0).contains(score)) {
            return Err(misuse(format!("min_score is {score}, and must be from 0 to 1")));
        }
        pipeline.boxes = options.boxes.or(pipeline.boxes);
        pipeline.box_units = options.box_units.or(pipeline.box_units);
        pipeline.min_score = options.min_score.or(pipeline.min_score);
        pipeline.columns.extend(options.columns.unwrap_or_default());
        check_column_names(&pipeline.columns).map_err(|fault| {
            misuse(format!(
                "{} Its keys are the scene table's names, and its values the input's.",
                fault.replace("[columns]", "columns")
            ))
        })?;
        match options.categories {
            Some(Categories::File(file)) => pipeline.read_categories(&file)?,
            Some(names) => pipeline.categories = Some(names),
            None => {}
        }
        Ok(Self(pipeline))
    }

    /// The model file that the pipeline names.
    pub fn model(&self) -> Option<PathBuf> {
        self.0.model.clone()
    }

    /// All of it but [`Self::model`].
    pub fn to_json(&self) -> String {
        self.0.to_json()
    }

    /// The reverse of [`Self::to_json`].
    pub fn from_json(json: &str) -> Result<Self> {
        serde_json::from_str(json).map(Self).map_err(misuse)
    }

    /// With the model of this name and content, or else the built-in one.
    pub fn engine(&self, model: Option<(&str, &[u8])>) -> Result<Engine> {
        let model = match model {
            Some((name, bytes)) => Arc::new(Model::from_bytes(name, bytes)?),
            None => Model::built_in()?,
        };
        Ok(Setup::new(Arc::new(self.0.clone()), model, Device::Cpu, None, 1)?.engine)
    }
}
