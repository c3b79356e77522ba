//! Corrections that are saved, and have not reached the table's rows.

use std::collections::BTreeSet;

use super::folder::SCENES;
use super::{Folder, Log, State};
use crate::error::Result;
use crate::storage::Location;
use crate::wording::counted;

/// The images that have some. An unfinished run, which has no state, takes all in when it ends.
pub(super) fn pending_images(folder: &Folder, state: Option<&State>) -> Result<BTreeSet<String>> {
    state.map_or(Ok(BTreeSet::new()), |state| Ok(Log::of_folder(&folder.root)?.pending(&state.corrected)))
}

/// What to tell whoever reads an output folder or its `scenes`. A log that cannot be read does not stop them.
pub(crate) fn pending_warning(table: &Location) -> Option<String> {
    let folder = Folder::open(table.parent_if_named(SCENES).unwrap_or_else(|| table.clone())).ok()?;
    match pending_images(&folder, State::of(&folder).ok()?.as_ref()) {
        Ok(images) => images.first().map(|first| {
            let images = counted(images.len() as u64, "image", "images");
            let root = &folder.root;
            format!("the corrections of {images}, such as {first}, are not in the table yet; `entiflow update {root}` puts them there")
        }),
        Err(fault) => Some(format!("cannot tell whether the table has all its corrections: {fault}")),
    }
}
