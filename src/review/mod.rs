//! The page of `entiflow review`, and what it asks of the table.

mod catalog;
mod differences;
mod editor;
mod run;
mod search;
mod server;
mod summary;

pub(crate) use run::Settings;
pub(crate) use server::Server;

use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::engine::corrections::{Accepted, Correction, Edit, RegionKey, Unapplied};
use crate::error::{Error, Result};
use crate::formats::{PictureFolder, row_as_json};
use crate::scene::{Annotation, Gold, LexicalType, Scene};
use crate::table::Log;
use catalog::Catalog;
use run::Run;
use search::Query;

const REPEATED: &str = "this image_id has several rows in the table, so it cannot be corrected";

pub(crate) struct ReviewSite {
    settings: Settings,
    table: Catalog,
    gold: Option<Catalog>,
    run: Run,
}

/// A scene as it is with all its corrections, whether the table has them yet or not.
struct Current {
    scene: Scene,
    annotation: Annotation,
    corrections: Vec<Correction>,
    /// Those that can be redone. The next is last.
    undone: Vec<Correction>,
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

    fn labels(&self) -> Gold {
        Gold::from_annotation(self.scene.clone(), &self.annotation)
    }

    /// What is to be stored of an action on this scene, or why nothing is.
    fn edit_for(&self, action: Action) -> Result<Edit, &'static str> {
        let has = |corrections: &[Correction], number| corrections.iter().any(|own| own.number == number);
        match action {
            Action::Accept {} => Ok(Edit::Accept(Accepted::new(&self.scene, &self.annotation))),
            Action::Edit(Edit::Undo { undone }) if !has(&self.corrections, undone) => {
                Err("there is no such correction to undo")
            }
            Action::Edit(Edit::Redo { redone }) if !has(&self.undone, redone) => {
                Err("there is no such correction to redo")
            }
            Action::Edit(edit) if edit.fits(&self.scene) => Ok(edit.with_whole_entities(&self.scene, &self.annotation)),
            Action::Edit(_) => Err("the scene has no such mention or box"),
        }
    }
}

impl ReviewSite {
    pub fn open(settings: Settings) -> Result<Self> {
        let gold = settings.gold.as_deref().map(|name| Catalog::open(name, None)).transpose()?;
        let mut table = Catalog::open(&settings.table, gold.as_ref().map(|gold| gold.index.clone()))?;
        table.summarise();
        Ok(Self { run: Run::open(&settings)?, table, gold, settings })
    }

    /// Why the table cannot be corrected.
    pub fn read_only(&self) -> Option<&String> {
        self.run.editor.as_ref().err()
    }

    /// Returns once the last corrections are in the table.
    pub fn close(self) {
        self.run.close();
    }

    /// Takes in whatever has been done to the table since the last request.
    fn follow(&mut self) -> Result<()> {
        self.run.follow(&self.settings)?;
        if let Some(gold) = &mut self.gold {
            // While gold is being written anew, the rows that were read of it will do.
            let _ = gold.follow(None);
        }
        self.table.follow(self.gold.as_ref().map(|gold| gold.index.clone()))
    }

    /// The page asks again and again, and looks anew when `revision` has changed.
    fn about(&mut self) -> Result<Value> {
        self.run.follow(&self.settings)?;
        let Settings { table, gold, .. } = &self.settings;
        let log_size = Path::new(table).join(Log::FILE).metadata().map(|log| log.len()).ok();
        let revision = json!([catalog::revision(table), gold.as_deref().map(catalog::revision), log_size]);
        Ok(json!({
            "table": table, "read_only": self.read_only(), "gold": gold.is_some(), "pictures": self.run.pictures.is_some(),
            "types": LexicalType::ALL, "revision": crate::digest(revision.to_string().as_bytes()),
        }))
    }

    fn search(&mut self, query: &Query) -> Result<Value> {
        self.follow()?;
        self.table.summarise();
        Ok(query.answer(&self.table, self.gold.as_ref().map(|gold| &*gold.index)))
    }

    fn stored(&mut self, image_id: &str) -> Result<(Scene, Annotation)> {
        self.follow()?;
        let row = self.table.row(image_id)?;
        row.map(Gold::into_annotated).ok_or_else(|| Error::Scene(format!("no row has the image_id {image_id}")))
    }

    fn current(&mut self, image_id: &str) -> Result<Current> {
        let (scene, annotation) = self.stored(image_id)?;
        match &mut self.run.editor {
            Ok(editor) if !self.table.index.is_repeated(image_id) => editor.bring_up_to_date(scene, annotation),
            _ => Ok(Current { scene, annotation, corrections: Vec::new(), undone: Vec::new(), unapplied: Vec::new() }),
        }
    }

    fn why_read_only(&self, image_id: &str) -> Option<&str> {
        self.read_only().map(String::as_str).or(self.table.index.is_repeated(image_id).then_some(REPEATED))
    }

    fn scene(&mut self, image_id: &str) -> Result<Value> {
        let current = self.current(image_id)?;
        Ok(self.describe(current))
    }

    fn describe(&mut self, current: Current) -> Value {
        let image_id = &current.scene.image_id;
        let gold = self.gold.as_mut().map_or(Ok(None), |gold| gold.row(image_id));
        let gold_fault = gold.as_ref().err().map(Error::to_string);
        let gold = gold.unwrap_or_default();
        let corrections = current.corrections.iter().map(|Correction { number, edit, .. }| {
            let unapplied = current.unapplied.iter().find(|fault| fault.number == *number);
            let reason = |partly: bool| unapplied.filter(|own| own.partly == partly).map(|own| &own.reason);
            json!({ "number": number, "edit": edit, "fault": reason(false), "in_part": reason(true) })
        });
        json!({
            "version": current.version(),
            "read_only": self.why_read_only(image_id),
            "corrections": corrections.collect::<Vec<_>>(),
            "redo": current.undone.last().map(|own| json!({ "number": own.number, "edit": own.edit })),
            "region_keys": current.scene.regions.iter().map(RegionKey::new).collect::<Vec<_>>(),
            "differences": gold.as_ref().map(|gold| differences::from_gold(&current.labels(), gold)),
            "gold": gold.map(gold_as_json),
            "gold_fault": gold_fault,
            "row": row_as_json((current.scene, current.annotation)),
        })
    }

    /// Only a picture that a row names.
    fn picture_of(&mut self, image_id: &str) -> Result<(&PictureFolder, Scene)> {
        let (scene, _) = self.stored(image_id)?;
        Ok((self.run.pictures.as_ref().ok_or_else(|| Error::Scene("there is no --images".into()))?, scene))
    }

    /// Answers as [`Self::scene`] does, and with all else that the action has changed.
    fn submit(&mut self, Submission { image_id, version, action }: Submission) -> Result<Value> {
        let before = self.current(&image_id)?;
        let refuse = |reason: &str| Error::Usage(reason.into());
        if let Some(reason) = self.why_read_only(&image_id) {
            return Err(refuse(reason));
        }
        if version != before.version() {
            return Err(refuse("the scene has changed since this page showed it; look again"));
        }
        let edit = before.edit_for(action).map_err(refuse)?;
        self.run.editor.as_mut().map_err(|reason| refuse(reason))?.save(&image_id, edit.clone())?;
        // From here on it is saved, which a refusal would deny.
        let after = self.current(&image_id).map_err(|fault| Error::Failed(fault.to_string()))?;
        let changes = differences::changes(&after.labels(), &before.labels(), &edit);
        let mut answer = self.describe(after);
        answer["changes"] = json!(changes);
        Ok(answer)
    }
}

/// With null for each type, count and confidence that it does not state.
fn gold_as_json(gold: Gold) -> Value {
    let entities = gold.entities.clone();
    let mut row = row_as_json(gold.into_annotated());
    for (index, entity) in entities.iter().enumerate() {
        let shown = &mut row["entities"][index];
        shown["type"] = json!(entity.lexical_type);
        shown["cardinality"] = json!(entity.cardinality);
        shown["confidence"] = json!(entity.confidence);
        for (link, confidence) in entity.links.values().enumerate() {
            shown["links"][link]["link_confidence"] = json!(confidence);
        }
    }
    row
}
