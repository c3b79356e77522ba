//! The page of `entiflow review`, and what it asks of the table.

mod catalog;
mod editor;
mod server;

pub(crate) use editor::Editor;
pub(crate) use server::Server;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::engine::corrections::{Accepted, Correction, Edit, RegionKey, Unapplied};
use crate::error::{Error, Result};
use crate::formats::{PictureFolder, row_as_json};
use crate::scene::{Annotation, LexicalType, Scene};
use catalog::{Catalog, Query};

pub(crate) struct ReviewSite {
    name: String,
    table: Catalog,
    gold: Option<Catalog>,
    pictures: Option<PictureFolder>,
    /// Or why the table cannot be corrected.
    editor: Result<Editor, String>,
}

/// A scene as it is with all its corrections, whether the table has them yet or not.
struct Current {
    scene: Scene,
    annotation: Annotation,
    corrections: Vec<Correction>,
    unapplied: Vec<Unapplied>,
}

#[derive(Deserialize)]
struct Submission {
    image_id: String,
    /// Of the scene that the person was looking at.
    version: String,
    #[serde(flatten)]
    action: Action,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Edit(Edit),
    Accept {},
}

impl Current {
    fn version(&self) -> String {
        let numbers: Vec<u64> = self.corrections.iter().map(|correction| correction.number).collect();
        crate::digest(json!([Accepted::new(&self.scene, &self.annotation), numbers]).to_string().as_bytes())
    }
}

impl ReviewSite {
    pub fn open(
        name: &str,
        gold: Option<&str>,
        pictures: Option<PictureFolder>,
        editor: Result<Editor, String>,
    ) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            table: Catalog::open(name)?,
            gold: gold.map(Catalog::open).transpose()?,
            pictures,
            editor,
        })
    }

    fn about(&self) -> Value {
        json!({
            "table": self.name, "read_only": self.editor.as_ref().err(), "gold": self.gold.is_some(),
            "pictures": self.pictures.is_some(), "types": LexicalType::ALL,
        })
    }

    fn search(&mut self, query: &Query) -> Result<Value> {
        self.table.search(query, self.gold.as_ref().filter(|_| query.with_gold))
    }

    fn stored(&mut self, image_id: &str) -> Result<(Scene, Annotation)> {
        self.table.scene(image_id)?.ok_or_else(|| Error::Scene(format!("no row has the image_id {image_id}")))
    }

    fn current(&mut self, image_id: &str) -> Result<Current> {
        let (scene, annotation) = self.stored(image_id)?;
        match &mut self.editor {
            Ok(editor) => editor.bring_up_to_date(scene, annotation),
            Err(_) => Ok(Current { scene, annotation, corrections: Vec::new(), unapplied: Vec::new() }),
        }
    }

    fn scene(&mut self, image_id: &str) -> Result<Value> {
        let current = self.current(image_id)?;
        let gold = self.gold.as_mut().map(|gold| gold.scene(image_id)).transpose()?.flatten();
        let corrections = current.corrections.iter().map(|Correction { number, edit, .. }| {
            let fault = current.unapplied.iter().find(|fault| fault.number == *number).map(|fault| &fault.reason);
            json!({ "number": number, "edit": edit, "fault": fault })
        });
        Ok(json!({
            "version": current.version(),
            "corrections": corrections.collect::<Vec<_>>(),
            "region_keys": current.scene.regions.iter().map(RegionKey::new).collect::<Vec<_>>(),
            "gold": gold.map(row_as_json),
            "row": row_as_json((current.scene, current.annotation)),
        }))
    }

    /// Only a picture that a row names.
    fn picture(&mut self, image_id: &str) -> Result<(bytes::Bytes, &'static str)> {
        let (scene, _) = self.stored(image_id)?;
        let folder = self.pictures.as_ref().ok_or_else(|| Error::Scene("there is no --images".into()))?;
        folder.read(scene.file_name.as_deref())
    }

    fn submit(&mut self, Submission { image_id, version, action }: Submission) -> Result<Value> {
        let current = self.current(&image_id)?;
        let editor = self.editor.as_mut().map_err(|reason| Error::Usage(reason.clone()))?;
        let edit = match action {
            _ if version != current.version() => Err("the scene has changed since this page showed it; look again"),
            Action::Accept {} => Ok(Edit::Accept(Accepted::new(&current.scene, &current.annotation))),
            Action::Edit(Edit::Undo { undone }) if current.corrections.iter().all(|live| live.number != undone) => {
                Err("there is no such correction to undo")
            }
            Action::Edit(edit) if edit.fits(&current.scene) => Ok(edit),
            Action::Edit(_) => Err("the scene has no such mention or box"),
        };
        editor.save(current, edit.map_err(|fault| Error::Usage(fault.into()))?)?;
        self.scene(&image_id)
    }
}
