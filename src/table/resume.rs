//! Lets a run go on that an earlier release started, with the built-in model and the default limits of that release.

use std::sync::Arc;

use super::folder::stored_manifest;
use crate::engine::Pipeline;
use crate::error::Result;
use crate::model::Model;
use crate::scene::Limits;
use crate::storage::Location;

const VERSION_1_LIMITS: Limits = Limits { caption_chars: 2000, captions: 100, mentions: 256, regions: 512 };

/// Where today's defaults differ from those that the run in `root` was started with, takes the run's.
/// Whatever else differs is left for [`super::Folder::claim`] to refuse.
pub(crate) fn keep_former_defaults(root: &Location, pipeline: &mut Pipeline, model: &mut Arc<Model>) -> Result<()> {
    // A folder that cannot be read gets its message when it is claimed.
    let Ok(Some(stored)) = stored_manifest(root) else { return Ok(()) };
    let fields: [fn(&mut Limits) -> &mut usize; 2] =
        [|limits| &mut limits.caption_chars, |limits| &mut limits.mentions];
    for field in fields {
        let [today, former, of_run] =
            [Limits::default(), VERSION_1_LIMITS, stored.pipeline.limits].map(|mut limits| *field(&mut limits));
        if *field(&mut pipeline.limits) == today && of_run == former {
            *field(&mut pipeline.limits) = former;
        }
    }
    if model.file.is_none()
        && let Some(former) = Model::formerly_built_in(&stored.model)
    {
        *model = former?;
    }
    Ok(())
}
