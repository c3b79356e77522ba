//! The run that made the table under review. `annotate --overwrite` may replace it while the page is open.

use std::path::PathBuf;

use super::editor::Editor;
use crate::error::Result;
use crate::formats::PictureFolder;
use crate::storage::Location;
use crate::table::{Finished, MovedPaths};

/// What `entiflow review` was given.
pub(crate) struct Settings {
    pub table: String,
    pub gold: Option<String>,
    pub images: Option<String>,
    pub model: Option<PathBuf>,
    pub threads: usize,
    pub warn: fn(&str),
}

pub(super) struct Run {
    /// Or why the table is no finished run on a disk.
    id: Result<String, String>,
    /// Or why the table cannot be corrected.
    pub editor: Result<Editor, String>,
    pub pictures: Option<PictureFolder>,
}

fn finished(name: &str) -> Result<(Finished, PathBuf), String> {
    match Location::parse(name) {
        Ok(Location::Disk(root)) if root.join("_run").is_dir() => {
            Finished::open(Location::Disk(root.clone())).map(|table| (table, root)).map_err(|cause| cause.to_string())
        }
        _ => Err("only an output folder on a disk can be corrected".into()),
    }
}

fn id_of(table: &Result<(Finished, PathBuf), String>) -> Result<String, String> {
    table.as_ref().map(|(table, _)| table.run_id().to_owned()).map_err(String::clone)
}

impl Run {
    pub fn open(settings: &Settings) -> Result<Self> {
        let table = finished(&settings.table);
        let of_run = || PictureFolder::open(table.as_ref().ok()?.0.images()?).ok();
        let pictures = settings.images.as_deref().map(PictureFolder::open).transpose()?.or_else(of_run);
        let now = MovedPaths { model: settings.model.as_deref(), images: settings.images.as_deref(), cache: None };
        let id = id_of(&table);
        let editor = table.and_then(|(table, root)| {
            Editor::open(table, &root, now, settings.threads, settings.warn).map_err(|cause| cause.to_string())
        });
        Ok(Self { id, editor, pictures })
    }

    pub fn follow(&mut self, settings: &Settings) -> Result<()> {
        if id_of(&finished(&settings.table)) != self.id {
            std::mem::replace(self, Self::open(settings)?).close();
        }
        Ok(())
    }

    pub fn close(self) {
        if let Ok(editor) = self.editor {
            editor.close();
        }
    }
}
