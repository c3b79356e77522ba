//! Files of changes, and whole new releases, as epochs.

use std::io::Write;

use rustc_hash::FxHashMap;
use serde::de::IgnoredAny;

use super::{Applied, Epoch, REJECTS, REPEATED, Updater, pieces};
use crate::dataflow::Watcher;
use crate::error::{Error, InFile, Result};
use crate::formats::{Input, Options, PassthroughValues};
use crate::scene::{ParsedRow, Scene};
use crate::table::{Reject, default_reject_limit};

/// More changes than this take several epochs, which keeps memory flat.
const EPOCH_IMAGES: usize = 4096;

pub(crate) struct Changes<'a> {
    pub files: &'a [String],
    /// Whether they are the whole corpus, so that an image that they lack is deleted.
    pub snapshot: bool,
    pub max_rejects: Option<u64>,
}

/// A row that is sound, or the rejected row.
type Change = Result<(String, Option<(Scene, PassthroughValues)>), Box<Reject>>;

impl Updater {
    pub fn apply(&mut self, changes: &Changes, watcher: Watcher) -> Result<Applied> {
        let checked = self.check(changes)?;
        self.apply_checked(checked, changes.snapshot, None, watcher)
    }

    /// Reads the changes once through, so that a bad file changes nothing. Returns them and their number.
    pub(super) fn check(&self, changes: &Changes) -> Result<(Input, u64)> {
        // Where `deleted` is one of the user's own columns, only a snapshot deletes.
        let deletes = self.table.parts.passed.iter().all(|column| column.name() != "deleted");
        let input = Input::open(
            changes.files,
            Options { columns: self.engine.pipeline.columns.clone(), changes: deletes, labels: false },
        )?;
        let mut rows = 0;
        let mut rejects = 0;
        let mut first = None;
        let mut shares_an_image = self.table.parts.all_ids().next().is_none();
        let mut lines = 0;
        for unit in 0..input.units() {
            for change in self.changes(&input, unit, &mut lines)? {
                rows += 1;
                match change {
                    Ok((image_id, _)) => shares_an_image |= self.table.parts.has(&image_id),
                    Err(reject) => {
                        rejects += 1;
                        first.get_or_insert(reject);
                    }
                }
            }
        }
        let allowed = changes.max_rejects.unwrap_or(if rejects == rows { 0 } else { default_reject_limit(rows) });
        match first.filter(|_| rejects > allowed) {
            Some(first) => Err(Error::TooManyRejects(format!(
                "{rejects} of {rows} rows cannot be used, which is past the limit of {allowed}, so nothing was changed. The first is {first}"
            ))),
            None if changes.snapshot && !shares_an_image => Err(Error::file(
                changes.files.join(" "),
                "it has none of the table's images, and as a snapshot would delete them all; are its ids right?",
            )),
            None => Ok((input, rows)),
        }
    }

    /// A unit's changes. `lines` counts the lines of its file that have been read.
    fn changes(&self, input: &Input, number: usize, lines: &mut u64) -> Result<Vec<Change>> {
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
                ParsedRow::Deletion(_) => Ok(None),
                replacement => replacement.into_scene().and_then(|scene| {
                    scene.check(&self.engine.pipeline.limits)?;
                    self.check_keys(&scene)?;
                    Ok(Some((scene, values)))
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
        match self
            .table
            .parts
            .passed
            .iter()
            .find(|column| keys.as_ref().is_some_and(|keys| keys.contains_key(column.name())))
        {
            Some(column) => Err(format!(
                "its key `{}` is a column of the table, which only changes in Parquet can set",
                column.name()
            )),
            None => Ok(()),
        }
    }

    pub(super) fn apply_checked(
        &mut self,
        (input, rows): (Input, u64),
        snapshot: bool,
        taken: Option<(String, String)>,
        watcher: Watcher,
    ) -> Result<Applied> {
        let mut applied = Applied { warnings: input.findings.warnings.clone(), ..Applied::default() };
        let mut epoch = Epoch::new();
        // A hash of each stored image's input, until the snapshot names that image.
        let mut unseen = FxHashMap::default();
        self.table.parts.read(&self.table.folder, self.table.parts.all_ids().filter(|_| snapshot), |gold, row| {
            let (scene, _) = gold.into_annotated();
            unseen.insert(scene.image_id.clone(), pieces::digest(&pieces::of_scene(scene, row.passed().to_bytes()?)));
            watcher(0, rows)
        })?;
        let mut lines = 0;
        let mut read = 0;
        for unit in 0..input.units() {
            for change in self.changes(&input, unit, &mut lines)? {
                read += 1;
                let (image_id, row) = match change {
                    Ok(change) => change,
                    Err(reject) => {
                        if let Some(id) = &reject.image_id {
                            unseen.remove(id);
                        }
                        applied.rejects.push(*reject);
                        continue;
                    }
                };
                match (unseen.remove(&image_id), &row) {
                    (Some(hash), Some((scene, values)))
                        if hash == pieces::digest(&pieces::of_scene(scene.clone(), values.to_bytes()?)) =>
                    {
                        applied.unchanged += 1;
                    }
                    _ => drop(epoch.insert(image_id, row)),
                }
            }
            let before = read - epoch.len() as u64;
            watcher(before, rows)?;
            if epoch.len() >= EPOCH_IMAGES {
                self.commit(std::mem::take(&mut epoch), None, &mut applied, &mut |done| {
                    watcher(before + done as u64, rows)
                })?;
            }
        }
        if !unseen.is_empty() && applied.rejects.iter().any(|reject| reject.image_id.is_none()) {
            let count = std::mem::take(&mut unseen).len();
            applied.warnings.push(format!(
                "kept {count} images that the snapshot seems to lack, since its unreadable rows may be theirs"
            ));
        }
        let missing: Vec<String> =
            self.table.parts.all_ids().filter(|&id| unseen.contains_key(id)).map(Into::into).collect();
        let before = read - epoch.len() as u64;
        for image_id in missing {
            epoch.insert(image_id, None);
            if epoch.len() >= EPOCH_IMAGES {
                self.commit(std::mem::take(&mut epoch), None, &mut applied, &mut |_| watcher(before, rows))?;
            }
        }
        // Before the last commit, after which a watched file is never read again.
        let recorded = applied.rejects.len();
        self.record(&applied.rejects)?;
        self.commit(epoch, taken, &mut applied, &mut |done| watcher(before + done as u64, rows))?;
        if !applied.rejects.is_empty() {
            self.commit(Epoch::new(), None, &mut applied, &mut |_| watcher(rows, rows))?;
        }
        self.record(&applied.rejects[recorded..]).map(|()| applied)
    }

    fn record(&self, rejects: &[Reject]) -> Result<()> {
        let path = self.table.root.join(REJECTS);
        let mut lines = String::new();
        for reject in rejects {
            lines += &(serde_json::to_string(reject).in_file(REJECTS)? + "\n");
        }
        let append = || std::fs::File::options().append(true).create(true).open(&path)?.write_all(lines.as_bytes());
        if rejects.is_empty() { Ok(()) } else { append().in_file(path.display()) }
    }
}
