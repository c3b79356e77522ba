//! Lets a run go on that an earlier release started, with that release's units, columns, built-in model and limits.

use std::sync::Arc;

use super::folder::stored_manifest;
use crate::engine::Pipeline;
use crate::error::Result;
use crate::formats::{Cutting, TableVersion};
use crate::model::Model;
use crate::scene::Limits;
use crate::storage::Location;

const VERSION_1_CAPTION_CHARS: usize = 2000;
const VERSION_1_MENTIONS: usize = 256;

/// How the run in `root` cuts its input, and which version of the table it writes. `None` if there is no run.
pub(crate) fn format_of_run(root: &Location) -> Option<(Cutting, TableVersion)> {
    let stored = stored_manifest(root).ok()??;
    let cutting = if stored.format_version == 1 { Cutting::Version1 } else { Cutting::Packed };
    Some((cutting, stored.table_version()))
}

/// Where today's defaults differ from those that the run in `root` was started with, takes the run's.
/// Whatever else differs is left for [`super::Claim::new`] to refuse.
pub(crate) fn keep_former_defaults(root: &Location, pipeline: &mut Pipeline, model: &mut Arc<Model>) -> Result<()> {
    // A folder that cannot be read gets its message when it is claimed.
    let Ok(Some(stored)) = stored_manifest(root) else { return Ok(()) };
    let today = Limits::default();
    let of_run = stored.pipeline.limits;
    let limits = &mut pipeline.limits;
    if limits.caption_chars == today.caption_chars && of_run.caption_chars == VERSION_1_CAPTION_CHARS {
        limits.caption_chars = of_run.caption_chars;
    }
    if limits.mentions == today.mentions && of_run.mentions == VERSION_1_MENTIONS {
        limits.mentions = of_run.mentions;
    }
    if model.file.is_none()
        && model.hash != stored.model
        && let Some(former) = Model::formerly_built_in(&stored.model)
    {
        *model = former?;
    }
    Ok(())
}
