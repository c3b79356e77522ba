//! A pipeline file: the TOML that chooses a model, an inference scheme, batch sizes and limits.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::rows::columns::{ColumnNames, check_column_names};
use super::rows::{BoxForm, BoxUnits, Categories};
use crate::error::{Error, InFile, Result};
use crate::inference::{Inference, Solver};
use crate::model::{PictureSettings, Scoring, Training};
use crate::scene::{Limits, Region};
use crate::text::Convention;

macro_rules! built_in {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../pipelines/", $name, ".toml")))),*]
    };
}

const BUILT_IN: &[(&str, &str)] = &built_in![
    "coco",
    "flickr30k",
    "cca",
    "classifier",
    "greedy-chains",
    "grounding",
    "grounding-then-relation",
    "grounding-with-average",
    "grounding-with-classifier",
    "grounding-with-heuristic",
    "heuristic",
    "joint",
    "joint-with-visual",
    "logistic",
    "pairwise",
    "pixel-heads",
    "pronoun-rules",
    "relation",
    "relation-then-grounding",
    "relation-then-grounding-star",
    "relation-then-grounding-with-average",
    "thesis-network"
];

/// How scenes are annotated. docs/pipelines.md describes each key.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Pipeline {
    #[serde(skip)]
    pub name: String,
    #[serde(skip_serializing)]
    pub model: Option<PathBuf>,
    pub convention: Convention,
    pub batch_size: NonZeroUsize,
    pub scoring: Scoring,
    pub pictures: PictureSettings,
    pub inference: Inference,
    pub limits: Limits,
    /// From the scene table's name for a column or field to the input's.
    pub columns: ColumnNames,
    /// These four are stored only when they are set, so that runs from before them keep their identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boxes: Option<BoxForm>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub box_units: Option<BoxUnits>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub min_score: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub categories: Option<Categories>,
    /// And these two only when they are off.
    #[serde(skip_serializing_if = "is_on")]
    pub facts: bool,
    #[serde(skip_serializing_if = "is_on")]
    pub support: bool,
    #[serde(skip_serializing)]
    pub training: Training,
}

fn is_on(switch: &bool) -> bool {
    *switch
}

impl Default for Pipeline {
    fn default() -> Self {
        Self {
            name: String::new(),
            model: None,
            convention: Convention::Coco,
            batch_size: const { NonZeroUsize::new(32).unwrap() },
            scoring: Scoring::default(),
            pictures: PictureSettings::default(),
            inference: Inference::default(),
            limits: Limits::default(),
            columns: ColumnNames::new(),
            boxes: None,
            box_units: None,
            min_score: None,
            categories: None,
            facts: true,
            support: true,
            training: Training::default(),
        }
    }
}

impl Pipeline {
    pub fn built_in(name: &str) -> Option<Self> {
        let (_, text) = BUILT_IN.iter().find(|(known, _)| *known == name)?;
        Some(Self::parse(name, text).expect("the built-in pipelines are sound"))
    }

    pub fn built_in_names() -> Vec<&'static str> {
        BUILT_IN.iter().map(|(name, _)| *name).collect()
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let pipeline: Self = toml::from_str(text).map_err(|error| with_suggestion(&error)).in_file(name)?;
        pipeline.check().in_file(name)?;
        let stem = Path::new(name).file_stem().unwrap_or_default();
        Ok(Self { name: stem.to_string_lossy().into_owned(), ..pipeline })
    }

    fn check(&self) -> Result<(), String> {
        let inference = &self.inference;
        let ranges = [
            ("min_score", self.min_score.unwrap_or_default() as f32, 1.0),
            ("scoring.settled", self.scoring.settled, 1.0),
            ("inference.visual_threshold", inference.visual_threshold, 1.0),
            ("inference.link_threshold", inference.link_threshold, 1.0),
            ("inference.chain_threshold", inference.chain_threshold, 1.0),
            ("inference.detection_threshold", inference.detection_threshold, 1.0),
            ("inference.containment_weight", inference.containment_weight, 10.0),
            ("inference.coreference_weight", inference.coreference_weight, 1000.0),
            ("inference.subset_weight", inference.subset_weight, 1000.0),
            ("inference.cardinality_weight", inference.cardinality_weight, 1000.0),
            ("inference.sharing_penalty", inference.sharing_penalty, 1000.0),
            ("training.weight_decay", self.training.weight_decay as f32, 1.0),
        ];
        if let Some((key, value, most)) = ranges.iter().find(|(_, value, most)| !(0.0..=*most).contains(value)) {
            return Err(format!("{key} is {value}, and must be from 0 to {most}"));
        }
        let sizes = |limits: Limits| [limits.caption_chars, limits.captions, limits.mentions, limits.regions];
        let mut limits = ["caption_chars", "captions", "mentions", "regions"]
            .into_iter()
            .zip(sizes(self.limits))
            .zip(sizes(Limits::LOOSEST));
        if let Some(((key, value), most)) = limits.find(|((_, value), most)| value > most) {
            return Err(format!("limits.{key} is {value}, and must be from 0 to {most}"));
        }
        if inference.solver == Solver::Highs && !cfg!(feature = "highs") {
            return Err("this entiflow was built without HiGHS; build it with --features highs".into());
        }
        check_column_names(&self.columns)?;
        self.training.parser.check()?;
        self.training.architecture.check()
    }

    /// Refuses a scheme whose answers a scene table could not hold.
    pub fn require_consistent(&self) -> Result<()> {
        if self.inference.scheme.is_consistent() {
            return Ok(());
        }
        let name = &self.name;
        Err(Error::Usage(format!(
            "the scheme of pipeline {name} may give inconsistent answers, so it runs only under `entiflow eval --pipeline`"
        )))
    }

    pub fn category_list(&self) -> Option<Vec<String>> {
        Some(self.categories.as_ref()?.names()?.list())
    }

    /// The least score of a box that counts.
    pub fn least_score(&self) -> f64 {
        self.min_score.unwrap_or(Region::DOUBTFUL_SCORE)
    }

    /// The settings that can change a row, as a run's manifest and parts record them.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a pipeline is plain data")
    }
}

/// serde lists the valid names in backticks after the unknown one; this points out the nearest.
fn with_suggestion(error: &toml::de::Error) -> String {
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    let unknown = quoted.next().filter(|_| error.message().starts_with("unknown"));
    match unknown.and_then(|unknown| nearest(unknown, quoted)) {
        Some(nearest) => format!("{error}did you mean `{nearest}`?"),
        None => error.to_string().trim_end().to_owned(),
    }
}

pub(crate) fn nearest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    known.into_iter().min_by_key(|name| strsim::damerau_levenshtein(name, unknown))
}

#[test]
fn an_empty_file_is_the_default_pipeline() {
    assert_eq!(Pipeline::parse("coco", "").unwrap(), Pipeline::built_in("coco").unwrap());
}
