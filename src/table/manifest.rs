//! What a run is: the things that decide its rows.

use std::ops::Range;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::engine::{Engine, Pipeline};
use crate::error::Result;
use crate::formats::{Cutting, Input, Signature, TableVersion};
use crate::setup::Setup;

/// The layout of `_run/`, and how inputs are cut into units.
pub(crate) const FORMAT_VERSION: u32 = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub format_version: u32,
    pub schema_version: u32,
    /// In every part's name, so that one run's parts are never taken for another's.
    pub run_id: String,
    pub units: usize,
    pub estimated_rows: u64,
    pub limit: Option<u64>,
    pub model: String,
    pub pipeline: Pipeline,
    /// These three are for updates to find again. Of them, only whether there are pictures tells runs apart.
    pub pipeline_name: String,
    pub model_file: Option<PathBuf>,
    pub images: Option<String>,
    pub inputs: Vec<Signature>,
    /// The input's own list, if it has one. Updates and audits go by it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub categories: Option<Vec<String>>,
}

impl Manifest {
    pub fn new(input: &Input, Setup { engine, pictures, .. }: &Setup) -> Result<Self> {
        let Engine { pipeline, model, .. } = engine;
        let mut manifest = Self {
            format_version: if input.cutting == Cutting::Version1 { 1 } else { FORMAT_VERSION },
            schema_version: input.version().number(),
            run_id: String::new(),
            units: input.units(),
            estimated_rows: input.estimated_rows(),
            limit: input.row_limit(),
            model: model.hash.clone(),
            pipeline: Pipeline::clone(pipeline),
            pipeline_name: pipeline.name.clone(),
            model_file: model.file.clone(),
            images: pictures.as_ref().map(ToString::to_string),
            inputs: input.signatures()?,
            categories: input.category_list(),
        };
        manifest.run_id = crate::digest(manifest.traits().map(|(_, hash)| hash).concat().as_bytes())[..8].to_owned();
        Ok(manifest)
    }

    /// What must be equal for two runs to be one, each with its name for the user.
    pub fn traits(&self) -> [(&'static str, String); 6] {
        let inputs: String = self.inputs.iter().map(|input| &*input.hash).collect();
        let format = match self.table_version() {
            TableVersion::V1 => self.format_version.to_string(),
            later => format!("{}.{}", self.format_version, later.number()),
        };
        [
            ("input", crate::digest(inputs.as_bytes())),
            ("--limit", format!("{:?}", self.limit)),
            ("pipeline", crate::digest(self.pipeline.to_json().as_bytes())),
            ("model", self.model.clone()),
            ("--images", self.images.is_some().to_string()),
            ("run format", format),
        ]
    }

    pub fn table_version(&self) -> TableVersion {
        TableVersion::of(self.schema_version)
    }

    /// The one that the run went by, unless that was COCO's for want of any.
    pub fn category_list(&self) -> Option<Vec<String>> {
        self.pipeline.category_list().or_else(|| self.categories.clone())
    }

    /// The engine that gives this run's rows.
    pub fn fit(&self, engine: &Engine) -> Engine {
        engine.for_table(self.table_version(), self.categories.as_deref())
    }

    pub fn differences(&self, other: &Self) -> Vec<&'static str> {
        self.traits()
            .into_iter()
            .zip(other.traits())
            .filter(|(own, other)| own != other)
            .map(|((name, _), _)| name)
            .collect()
    }
}

/// One of several even shares of a list.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 0, count: 1 };
    const MOST: usize = 1_000_000;

    /// Consecutive items, so that a share is read in one sweep.
    pub(crate) fn of(self, items: usize) -> Range<usize> {
        items * self.index / self.count..items * (self.index + 1) / self.count
    }
}

impl FromStr for Shard {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parsed = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        let sound = parsed.filter(|shard| shard.index < shard.count && shard.count <= Self::MOST);
        sound.ok_or_else(|| {
            format!("a shard is I/N, where I counts from 0 and is less than N, and N is at most {}", Self::MOST)
        })
    }
}
