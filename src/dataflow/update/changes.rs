//! Files of changes, and whole new releases, as epochs.

use compact_str::CompactString;
use rustc_hash::FxHashMap;
use serde::de::IgnoredAny;

use super::epoch::{Change, ImageInput};
use super::twins::first_twin;
use super::{Applied, REPEATED, Update, Updater};
use crate::dataflow::Watcher;
use crate::error::{Error, InFile, Result};
use crate::formats::{
    Input, Options, PassthroughValues, PictureFolder, Reading, TableVersion, without_picture_extension,
};
use crate::scene::{ParsedRow, Scene};
use crate::table::stats::Group;
use crate::table::{Reject, default_reject_limit, open_input};

pub(crate) struct Changes<'a> {
    pub files: &'a [String],
    /// Whether they are the whole corpus, so that an image that they lack is deleted.
    pub snapshot: bool,
    pub max_rejects: Option<u64>,
}

/// Changes that have been read through once, and whose images have been looked up.
pub(super) struct Checked {
    input: Input,
    rows: u64,
    snapshot: bool,
}

/// An image and its change, or the rejected row.
type ReadChange = Result<(String, Change), Box<Reject>>;

/// By image: the fingerprint of its stored input, until a snapshot names it.
type Unseen = FxHashMap<CompactString, [u8; 16]>;

impl Updater {
    /// Until this is called, changes are read as the table's pipeline says, and without their pictures' sizes.
    pub fn read_changes_with(&mut self, options: Options, pictures: Option<PictureFolder>) {
        self.options = options;
        self.pictures = pictures;
    }

    pub fn apply(&mut self, changes: &Changes, watcher: Watcher) -> Result<Applied> {
        let checked = self.check(changes)?;
        self.apply_checked(checked, None, watcher)
    }

    /// Reads the changes once through, so that a bad file changes nothing.
    pub(super) fn check(&mut self, changes: &Changes) -> Result<Checked> {
        // Where `deleted` is one of the user's own columns, only a snapshot deletes.
        let deletes = self.table.parts.passed.iter().all(|column| column.name() != "deleted");
        let options = Options { changes: deletes, ..self.options.clone() };
        let reading =
            Reading { pictures: self.pictures.clone(), skips_uncaptioned: !changes.snapshot, ..Reading::default() };
        let mut input = open_input(changes.files, options, reading)?;
        input.check()?;
        if let Some(stray) = input.first_stray_caption() {
            return Err(Error::TooManyRejects(format!(
                "a row does not say which image it is of, and any image might lose that caption, so nothing was changed. It is {stray}"
            )));
        }
        let mut images: Vec<CompactString> = Vec::new();
        let mut pictures = Vec::new();
        let mut rejects = 0;
        let mut first = None;
        let mut lines = 0;
        self.table.parts.forget();
        for unit in 0..input.units() {
            for change in self.changes(&input, unit, &mut lines)? {
                match change {
                    Ok((image_id, change)) => {
                        let name = match change {
                            _ if changes.snapshot => None,
                            Change::Replace(new) => new.scene.file_name,
                            _ => without_picture_extension(&image_id).map(|_| image_id.clone()),
                        };
                        pictures.extend(name.map(|name| (image_id.as_str().into(), name)));
                        images.push(image_id.into());
                    }
                    Err(reject) => {
                        rejects += 1;
                        first.get_or_insert_with(|| reject.to_string());
                    }
                }
            }
        }
        let rows = images.len() as u64 + rejects;

        self.table.refresh()?;
        let parts = &mut self.table.parts;
        let ids = || images.iter().map(CompactString::as_str);
        let names = pictures.iter().map(|(_, name)| name.as_str());
        if changes.snapshot { parts.look_up_all(ids()) } else { parts.look_up(ids().chain(names)) }?;
        if let Some(fault) = first_twin(parts, pictures, &images)? {
            return Err(Error::file(changes.files.join(" "), fault));
        }
        for image_id in ids().filter(|id| parts.is_repeated(id)) {
            rejects += 1;
            first.get_or_insert_with(|| format!("image {image_id}: {REPEATED}"));
        }
        let is_disjoint = ids().all(|id| parts.place(id).is_none()) && self.images() > 0;
        let allowed = changes.max_rejects.unwrap_or(if rejects == rows { 0 } else { default_reject_limit(rows) });
        match first.filter(|_| rejects > allowed) {
            Some(first) => Err(Error::TooManyRejects(format!(
                "{rejects} of {rows} rows cannot be used, which is past the limit of {allowed}, so nothing was changed. The first is {first}"
            ))),
            None if changes.snapshot && is_disjoint => Err(Error::file(
                changes.files.join(" "),
                "it has none of the table's images, and as a snapshot would delete them all; are its ids right?",
            )),
            None => Ok(Checked { input, rows, snapshot: changes.snapshot }),
        }
    }

    fn images(&self) -> usize {
        self.table.state.tallies.get(Group::Totals, "images") as usize
    }

    /// A unit's changes. `lines` counts the lines of its file that have been read.
    fn changes(&self, input: &Input, number: usize, lines: &mut u64) -> Result<Vec<ReadChange>> {
        let unit = input.read_after(number, *lines)?;
        *lines = unit.lines;
        let source = unit.rows.first().map(|row| row.place.source.clone()).unwrap_or_default();
        let values =
            PassthroughValues::of_rows(&unit.passed, unit.rows.len(), &self.table.parts.passed).in_file(source)?;
        let changes = unit.rows.into_iter().zip(values).map(|(row, values)| {
            let parsed = row.parsed.map_err(|reason| Reject::new(row.place.clone(), None, reason))?;
            let id = parsed.image_id().to_owned();
            let checked = match parsed {
                _ if self.table.parts.is_repeated(&id) => Err(REPEATED.into()),
                ParsedRow::Deletion(_) => Ok(Change::Delete),
                replacement => replacement.into_scene().and_then(|mut scene| {
                    if self.table.folder.manifest.table_version() == TableVersion::V1 {
                        // Or its input would never be equal to the stored one.
                        scene.regions.iter_mut().for_each(|region| region.score = None);
                    }
                    scene.check(&self.engine.pipeline.limits)?;
                    self.check_keys(&scene)?;
                    Ok(Change::Replace(ImageInput::new(scene, values).into()))
                }),
            };
            match checked {
                Ok(change) => Ok((id, change)),
                Err(fault) => Err(Reject::new(row.place, Some(id), fault).into()),
            }
        });
        Ok(changes.collect())
    }

    /// A JSON row's other keys go to `extra`, which would leave a column of the same name null.
    fn check_keys(&self, scene: &Scene) -> Result<(), String> {
        let keys =
            scene.extra.as_deref().and_then(|extra| serde_json::from_str::<FxHashMap<String, IgnoredAny>>(extra).ok());
        let mut columns = self.table.parts.passed.iter().map(|column| column.name());
        match columns.find(|&name| keys.as_ref().is_some_and(|keys| keys.contains_key(name))) {
            Some(name) => {
                Err(format!("its key `{name}` is a column of the table, which only changes in Parquet can set"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn apply_checked(
        &mut self,
        Checked { input, rows, snapshot }: Checked,
        taken: Option<(String, String)>,
        watcher: Watcher,
    ) -> Result<Applied> {
        let images = self.images();
        let mut unseen = if snapshot { self.fingerprints(&mut || watcher(0, rows))? } else { Unseen::default() };
        let mut update = Update::start(self, rows, watcher)?;
        update.applied.warnings.extend(input.findings.warnings.iter().cloned());
        update.applied.notes.extend(input.findings.notes.iter().cloned());
        if input.findings.has_scores && update.updater.table.folder.manifest.table_version() == TableVersion::V1 {
            update
                .applied
                .warnings
                .push("the table is of version 1, which keeps no scores; --min-score still applies".into());
        }
        let mut lines = 0;
        for unit in 0..input.units() {
            for change in update.updater.changes(&input, unit, &mut lines)? {
                match change {
                    Ok((image_id, change)) => match (unseen.remove(&*image_id), &change) {
                        (Some(stored), Change::Replace(new)) if stored == new.fingerprint()? => {
                            update.applied.unchanged += 1;
                        }
                        _ => update.push(image_id, change)?,
                    },
                    Err(reject) => {
                        if let Some(image_id) = &reject.image_id {
                            unseen.remove(&**image_id);
                        }
                        update.applied.rejects.push(*reject);
                    }
                }
            }
            update.show_progress()?;
        }
        update.delete_unseen(unseen, images, &input)?;
        update.finish(taken)
    }

    /// Of all the images that can be changed.
    fn fingerprints(&self, waiting: &mut dyn FnMut() -> Result<()>) -> Result<Unseen> {
        let parts = &self.table.parts;
        let mut fingerprints = Unseen::default();
        parts.read_all(|gold, row| {
            let input = ImageInput::new(gold.into_annotated().0, row.passed());
            if !parts.is_repeated(&input.scene.image_id) {
                fingerprints.insert(input.scene.image_id.as_str().into(), input.fingerprint()?);
            }
            waiting()
        })?;
        Ok(fingerprints)
    }
}

impl Update<'_> {
    /// Deletes what a snapshot lacks, of a table that had so many images, unless the snapshot may not be whole.
    fn delete_unseen(&mut self, unseen: Unseen, images: usize, snapshot: &Input) -> Result<()> {
        let count = unseen.len();
        let has_strays = self.applied.rejects.iter().any(|reject| reject.image_id.is_none());
        let doubt = snapshot.findings.gap.as_deref().or(has_strays.then_some("its unreadable rows may be theirs"));
        if let Some(doubt) = doubt.filter(|_| count > 0) {
            self.applied.warnings.push(format!("kept {count} images that the snapshot seems to lack, since {doubt}"));
            return Ok(());
        }
        if count > images / 10 {
            let warning =
                format!("the snapshot lacks {count} of the table's {images} images; their rows are in the feed");
            self.applied.warnings.push(warning);
        }
        // Part by part, so that each is written again as seldom as can be.
        let mut missing: Vec<CompactString> = unseen.into_keys().collect();
        missing.sort_by_cached_key(|id| (self.updater.table.parts.place(id).map(|place| place.part), id.clone()));
        missing.into_iter().try_for_each(|image_id| self.push(image_id.into(), Change::Delete))
    }
}
