//! How a table's boxes were read, kept in the metadata of its `regions` field.
//!
//! The command reads, annotates and audits with one set of options and one folder. In Python those are three calls, and
//! this is what the later ones have to know of the earlier: not to convert the boxes again, and the list of categories.

use std::collections::HashMap;
use std::sync::Arc;

use arrow::datatypes::{FieldRef, Schema};
use serde::{Deserialize, Serialize};

use crate::engine::Pipeline;
use crate::engine::rows::columns::ColumnNames;
use crate::engine::rows::{BoxForm, BoxUnits};
use crate::error::{Error, Result};

const COLUMN: &str = "regions";
const KEY: &str = "entiflow.provenance";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Provenance {
    boxes: Option<BoxForm>,
    box_units: Option<BoxUnits>,
    columns: ColumnNames,
    pub min_score: Option<f64>,
    /// The categories that the boxes were drawn for, if they were listed.
    pub categories: Option<Vec<String>>,
}

impl Provenance {
    pub fn new(pipeline: &Pipeline, categories: Option<Vec<String>>) -> Self {
        let Pipeline { boxes, box_units, min_score, .. } = *pipeline;
        Self { boxes, box_units, columns: pipeline.columns.clone(), min_score, categories }
    }

    pub fn of(schema: &Schema) -> Option<Self> {
        serde_json::from_str(schema.field_with_name(COLUMN).ok()?.metadata().get(KEY)?).ok()
    }

    /// Once the table has been through this pipeline too.
    pub fn followed_by(self, pipeline: &Pipeline) -> Self {
        let categories = pipeline.category_list().or(self.categories);
        Self { categories, min_score: pipeline.min_score.or(self.min_score), ..self }
    }

    /// The pipeline without what has been done to the table already.
    pub fn rest_of(&self, pipeline: &Pipeline) -> Result<Pipeline> {
        let has_other_form = pipeline.boxes.is_some_and(|form| form != BoxForm::Xywh && Some(form) != self.boxes);
        let has_other_units =
            pipeline.box_units.is_some_and(|units| units != BoxUnits::Pixels && Some(units) != self.box_units);
        if has_other_form || has_other_units {
            let cause =
                "entiflow has read these boxes already; give --boxes and --box-units to the call that first reads them";
            return Err(Error::Usage(cause.into()));
        }
        let mut columns = pipeline.columns.clone();
        columns.retain(|ours, theirs| self.columns.get(ours) != Some(theirs));
        Ok(Pipeline { boxes: None, box_units: None, columns, ..pipeline.clone() })
    }

    pub fn mark(&self, fields: &[FieldRef]) -> Vec<FieldRef> {
        let entry = (KEY.to_owned(), serde_json::to_string(self).expect("it is plain data"));
        let marked = |field: &FieldRef| match field.name() == COLUMN {
            true => Arc::new(field.as_ref().clone().with_metadata(HashMap::from([entry.clone()]))),
            false => field.clone(),
        };
        fields.iter().map(marked).collect()
    }
}
