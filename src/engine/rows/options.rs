//! How rows are to be read.

use super::TableVersion;
use super::columns::ColumnNames;
use super::conventions::Conventions;
use crate::engine::Pipeline;

#[derive(Debug, Clone, Default)]
pub(crate) struct Options {
    pub columns: ColumnNames,
    pub conventions: Conventions,
    /// Whether entities and relations are read, and required.
    pub labels: bool,
    /// Whether a row may say `deleted`, and then needs no captions.
    pub changes: bool,
    /// Of the run that the rows are for.
    pub version: TableVersion,
}

impl Options {
    pub fn of(pipeline: &Pipeline) -> Self {
        Self { columns: pipeline.columns.clone(), conventions: Conventions::of(pipeline), ..Self::default() }
    }

    /// Whether `--column OURS=` says to read nothing as this.
    pub fn is_switched_off(&self, ours: &str) -> bool {
        self.columns.get(ours).is_some_and(String::is_empty)
    }

    /// Whether `--column image_id=file_name` has set all ids aside.
    pub fn goes_by_file_name(&self) -> bool {
        self.columns.get("image_id").is_some_and(|theirs| theirs == "file_name") && !self.is_of_version_1()
    }

    /// Whether tables are joined by image. Labels are of one row's own captions and boxes.
    pub fn joins(&self) -> bool {
        !self.labels && !self.is_of_version_1()
    }

    /// A run of version 1 is finished as it was begun: only our own names are read, only COCO's files are joined,
    /// and nothing is checked. Its units and its parts' schema depend on that.
    pub fn is_of_version_1(&self) -> bool {
        self.version == TableVersion::V1
    }
}
