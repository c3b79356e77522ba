//! Which part each image is in, and the revised parts of an epoch.
//!
//! There is no index of the whole table. The ids that an update names are looked up in one pass over the parts' ids, so
//! its memory goes by the changes and not by the table.

use std::collections::BTreeMap;

use arrow::datatypes::FieldRef;
use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::error::Result;
use crate::formats::{Part, PartEncoder, Size, StoredRow};
use crate::scene::Gold;
use crate::storage::File;

pub(crate) struct Parts {
    pub(super) files: Vec<File>,
    /// How many of them the run wrote. New images go to parts of their own.
    of_run: usize,
    /// Of the images that have been looked up. `None` for one that the table lacks.
    places: FxHashMap<CompactString, Option<Place>>,
    pub passed: Vec<FieldRef>,
}

#[derive(Clone, Copy)]
pub(crate) struct Place {
    pub part: u32,
    /// The mean of its part, in memory.
    pub row_bytes: u32,
    /// Whether the image has several rows, and so cannot be changed.
    pub is_repeated: bool,
}

/// An image's row after an epoch.
pub(crate) struct NewRow {
    pub image_id: String,
    pub row: StoredRow,
    /// About what it takes in memory.
    pub bytes: u64,
}

/// What an epoch does to one part.
#[derive(Default)]
pub(super) struct Revision {
    /// `None` removes an image.
    edits: FxHashMap<String, Option<StoredRow>>,
    added: Vec<NewRow>,
    /// How much larger its edited rows have become.
    growth: u64,
}

impl Parts {
    pub(super) fn new(files: Vec<File>, of_run: usize) -> Result<Self> {
        let passed = files.first().cloned().map(Part::open).transpose()?.map(|part| part.passed_columns());
        Ok(Self { files, of_run, places: FxHashMap::default(), passed: passed.unwrap_or_default() })
    }

    fn open(&self, part: usize) -> Result<Option<Part>> {
        self.files.get(part).cloned().map(Part::open).transpose()
    }

    /// Has [`Self::place`] know these images.
    pub fn look_up<'a>(&mut self, images: impl IntoIterator<Item = &'a str>) -> Result<()> {
        let wanted: FxHashSet<&str> = images.into_iter().filter(|&id| !self.places.contains_key(id)).collect();
        if !wanted.is_empty() {
            self.scan(|id| wanted.contains(id))?;
            wanted.into_iter().for_each(|id| _ = self.places.entry(id.into()).or_default());
        }
        Ok(())
    }

    /// Has it know these, and all that the table has.
    pub fn look_up_all<'a>(&mut self, others: impl IntoIterator<Item = &'a str>) -> Result<()> {
        self.forget();
        self.scan(|_| true)?;
        others.into_iter().for_each(|id| _ = self.places.entry(id.into()).or_default());
        Ok(())
    }

    fn scan(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<()> {
        for (number, file) in (0..).zip(&self.files) {
            let part = Part::open(file.clone())?;
            let row_bytes = (part.size().bytes / part.len().max(1) as u64) as u32;
            part.for_each_id(|id| {
                if is_wanted(id) {
                    let place = self.places.entry(id.into()).or_default();
                    *place = Some(Place { part: number, row_bytes, is_repeated: place.is_some() });
                }
            })?;
        }
        Ok(())
    }

    /// Visits the id and the `file_name` of each row that has one.
    pub fn for_each_picture(&self, mut visit: impl FnMut(&str, &str)) -> Result<()> {
        self.files.iter().try_for_each(|file| Part::open(file.clone())?.for_each_picture(&mut visit))
    }

    pub fn forget(&mut self) {
        self.places = FxHashMap::default();
    }

    /// Of an image that has been looked up, and is in the table.
    pub fn place(&self, image_id: &str) -> Option<Place> {
        *self.places.get(image_id)?
    }

    pub fn is_repeated(&self, image_id: &str) -> bool {
        self.place(image_id).is_some_and(|place| place.is_repeated)
    }

    /// Visits the stored rows of those of these images that have exactly one.
    pub fn read<'a>(
        &self,
        images: impl Iterator<Item = &'a str>,
        mut visit: impl FnMut(Gold, StoredRow) -> Result<()>,
    ) -> Result<()> {
        let mut wanted = BTreeMap::<u32, FxHashSet<&str>>::new();
        for id in images {
            if let Some(place) = self.place(id).filter(|place| !place.is_repeated) {
                wanted.entry(place.part).or_default().insert(id);
            }
        }
        for (number, images) in wanted {
            let part = Part::open(self.files[number as usize].clone())?;
            let rows = (0..).zip(part.ids()?).filter(|(_, id)| images.contains(&**id));
            part.read(&rows.map(|(row, _)| row).collect::<Vec<_>>(), &mut visit)?;
        }
        Ok(())
    }

    pub fn read_all(&self, mut visit: impl FnMut(Gold, StoredRow) -> Result<()>) -> Result<()> {
        self.files.iter().try_for_each(|file| Part::open(file.clone())?.read_all(&mut visit))
    }

    /// Sorts an epoch's rows by part.
    pub(super) fn plan(&self, rows: Vec<NewRow>, removed: Vec<String>) -> Result<BTreeMap<usize, Revision>> {
        let mut revisions = BTreeMap::<usize, Revision>::new();
        for (place, image_id) in removed.into_iter().filter_map(|id| Some((self.place(&id)?, id))) {
            revisions.entry(place.part as usize).or_default().edits.insert(image_id, None);
        }
        let mut last = self.of_run.max(self.files.len() - 1);
        let mut filled = self.open(last)?.map_or(Size { rows: 0, bytes: 0 }, |part| part.size());
        for new in rows {
            if let Some(place) = self.place(&new.image_id) {
                let revision = revisions.entry(place.part as usize).or_default();
                let growth = new.bytes.saturating_sub(2 * u64::from(place.row_bytes));
                // An image leaves its part only if rows that gain pictures would make the part too large to handle.
                let size = self.files[place.part as usize].size + revision.growth;
                if growth < Size::FULL.bytes / Size::FULL.rows as u64 || size + growth <= 4 * Size::FULL.bytes {
                    revision.growth += growth;
                    revision.edits.insert(new.image_id, Some(new.row));
                    continue;
                }
                revision.edits.insert(new.image_id.clone(), None);
            }
            if filled.rows >= Size::FULL.rows || filled.bytes >= Size::FULL.bytes {
                last += 1;
                filled = Size { rows: 0, bytes: 0 };
            }
            filled = Size { rows: filled.rows + 1, bytes: filled.bytes + new.bytes };
            revisions.entry(last).or_default().added.push(new);
        }
        Ok(revisions)
    }

    pub(super) fn encode(&self, number: usize, revision: &Revision, encoder: &PartEncoder) -> Result<Vec<u8>> {
        let part = self.open(number)?;
        let ids = part.as_ref().map(Part::ids).transpose()?.unwrap_or_default();
        let edits = (0..).zip(ids).filter_map(|(row, id)| Some((row, revision.edits.get(&id)?.clone()))).collect();
        let added: Vec<StoredRow> = revision.added.iter().map(|new| new.row.clone()).collect();
        encoder.revise(part.as_ref(), &edits, &added)
    }

    /// Takes note of a committed epoch.
    pub(super) fn adopt(&mut self, revisions: BTreeMap<usize, Revision>) {
        for (id, _) in revisions.values().flat_map(|revision| &revision.edits).filter(|(_, row)| row.is_none()) {
            self.places.insert(id.into(), None);
        }
        for (part, Revision { added, .. }) in revisions {
            let place = |new: &NewRow| Place { part: part as u32, row_bytes: new.bytes as u32, is_repeated: false };
            self.places.extend(added.iter().map(|new| (new.image_id.as_str().into(), Some(place(new)))));
        }
    }
}
