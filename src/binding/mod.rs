//! What the Python package needs of this crate. It knows nothing of Python, and is no part of the public API: it
//! changes with `python/src/`, its only user.

mod labelled;
mod provenance;
mod scene_reader;
mod settings;
mod sources;
mod table_annotator;

pub use crate::cli::{run as run_command, silence_panics};
pub use crate::engine::BadRow;
pub use labelled::{AuditResult, FoundScene, LabelledScenes};
pub use scene_reader::{SceneReader, UnreadRow};
pub use settings::Settings;
pub use sources::Sources;
pub use table_annotator::TableAnnotator;

use crate::formats::Input;

/// What the command would print of an input.
#[derive(Default)]
pub struct Remarks {
    /// How it was read.
    pub notes: Vec<String>,
    /// What may be wrong with it.
    pub warnings: Vec<String>,
}

impl Remarks {
    fn of(input: &Input) -> Self {
        Self { notes: input.findings.notes.clone(), warnings: input.findings.warnings.clone() }
    }
}
