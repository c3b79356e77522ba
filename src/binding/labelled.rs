//! An annotated table, to audit or to look into.

use arrow::array::RecordBatch;

use super::provenance::Provenance;
use super::{Remarks, Settings, Sources};
use crate::cli::scene_as_text;
use crate::error::{Error, InFile, Result};
use crate::eval::Auditor;
use crate::formats::export::AuditedCaption;
use crate::formats::{Input, Options, PictureFolder, Reading, TableVersion};
use crate::model::Model;
use crate::scene::{Gold, Limits, Region};

/// An output folder or a labelled scene table.
pub struct LabelledScenes {
    name: String,
    input: Input,
    provenance: Provenance,
}

/// All that `entiflow audit` gives.
pub struct AuditResult {
    /// As it prints them.
    pub text: String,
    /// As `--json` prints them.
    pub figures: String,
    /// A row for each caption, in at least one batch.
    pub captions: Vec<RecordBatch>,
    /// What it could not judge.
    pub warnings: Vec<String>,
}

/// One row, and its picture if that was asked for.
pub struct FoundScene {
    /// The scene table's own columns.
    pub row: RecordBatch,
    /// As `entiflow show` prints it.
    pub text: String,
    /// As a JPEG, with the width and height that the boxes refer to; or why it cannot be shown.
    pub picture: Option<Result<(Vec<u8>, [f64; 2])>>,
}

impl LabelledScenes {
    /// Fails for a table that is not annotated.
    pub fn open(sources: &Sources) -> Result<Self> {
        let name = sources.name();
        let input = sources.open(Options { labels: true, ..Options::default() }, Reading::default())?;
        if input.is_unannotated() {
            return Err(Error::file(name, "it is not annotated; entiflow.annotate makes the table"));
        }
        Ok(Self { name, input, provenance: sources.provenance()?.unwrap_or_default() })
    }

    /// How it was read is of no interest here.
    pub fn remarks(&self) -> Remarks {
        Remarks { notes: Vec::new(), ..Remarks::of(&self.input) }
    }

    /// By the categories of `settings`, or else by the table's. An error of `go_on` ends it.
    pub fn audit(&self, settings: &Settings, top: usize, go_on: &mut dyn FnMut() -> Result<()>) -> Result<AuditResult> {
        let given = settings.0.category_list();
        let categories = given.as_ref().or(self.provenance.categories.as_ref());
        let least_score = self.provenance.min_score.unwrap_or(Region::DOUBTFUL_SCORE);
        let model = Model::built_in()?;
        let mut auditor = Auditor::new(categories.map(Vec::as_slice), least_score, top, &model.lexicon);
        let mut captions = Vec::new();
        self.input.for_each_unit(&Limits::LOOSEST, |scenes, _, _| {
            let scenes = scenes.into_iter().map(Gold::into_annotated);
            let rows = scenes.flat_map(|(scene, annotation)| auditor.add(&scene, &annotation));
            captions.push(AuditedCaption::batch(rows.collect())?);
            go_on()
        })?;
        let audit = auditor.finish();
        let mut warnings = audit.blind_spots();
        if given.is_some() && given != self.provenance.categories {
            warnings.extend(audit.doubt_of_other_list());
        }
        let figures = serde_json::to_string(&audit).in_file(&self.name)?;
        Ok(AuditResult { text: audit.as_text(), figures, captions, warnings })
    }

    /// `pictures` is their folder.
    pub fn find(&self, image_id: &str, pictures: Option<&str>) -> Result<FoundScene> {
        let gold = self.input.find(&self.name, image_id)?;
        let text = anstream::adapter::strip_str(&scene_as_text(&gold)).to_string();
        let (scene, annotation) = gold.into_annotated();
        let picture = pictures.map(PictureFolder::open).transpose()?.map(|folder| {
            let picture = folder.decode(&scene)?;
            Ok((picture.as_jpeg()?, picture.frame))
        });
        Ok(FoundScene { row: TableVersion::NEWEST.batch(&[(scene, annotation)]), text, picture })
    }
}
