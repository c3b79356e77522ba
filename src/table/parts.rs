//! Which part each image is in, and the revised parts of an epoch.

use std::collections::BTreeMap;

use arrow::datatypes::FieldRef;
use compact_str::CompactString;
use rustc_hash::{FxHashMap, FxHashSet};

use super::folder::Folder;
use crate::error::{Error, Result};
use crate::formats::{Part, PartEncoder, StoredRow};
use crate::scene::Gold;

/// New images go to parts of their own, of this many rows.
const PART_ROWS: usize = 1024;

pub(crate) struct Parts {
    /// Each part's ids, in the order of its rows.
    ids: Vec<Vec<CompactString>>,
    part_of: FxHashMap<CompactString, u32>,
    repeated: FxHashSet<CompactString>,
    pub passed: Vec<FieldRef>,
}

/// What an epoch does to one part.
#[derive(Default)]
pub(crate) struct Revision {
    edits: BTreeMap<usize, Option<StoredRow>>,
    added: Vec<StoredRow>,
    /// The part's ids afterwards.
    ids: Vec<CompactString>,
}

fn open(folder: &Folder, part: usize) -> Result<Option<Part>> {
    folder.part(part).file()?.map(Part::open).transpose()
}

impl Parts {
    /// Reads nothing but the ids.
    pub fn open(folder: &Folder) -> Result<Self> {
        let mut parts =
            Self { ids: Vec::new(), part_of: FxHashMap::default(), repeated: FxHashSet::default(), passed: Vec::new() };
        while let Some(part) = open(folder, parts.ids.len())? {
            let ids: Vec<CompactString> = part.ids()?.into_iter().map(Into::into).collect();
            let earlier = ids.iter().filter(|&id| parts.part_of.insert(id.clone(), parts.ids.len() as u32).is_some());
            parts.repeated.extend(earlier.cloned());
            parts.ids.push(ids);
            parts.passed = part.passed_columns();
        }
        if parts.ids.len() < folder.manifest.units.max(folder.root.join("scenes").list()?.len()) {
            return Err(Error::file(
                folder.part(parts.ids.len()),
                "it is missing, or scenes/ holds a file that is no part",
            ));
        }
        Ok(parts)
    }

    /// Of the images that have exactly one row, which are those that can be changed.
    pub fn all_ids(&self) -> impl Iterator<Item = &str> {
        self.ids.iter().flatten().map(|id| &**id).filter(|id| !self.is_repeated(id))
    }

    pub fn has(&self, image_id: &str) -> bool {
        self.part_of.contains_key(image_id)
    }

    pub fn is_repeated(&self, image_id: &str) -> bool {
        self.repeated.contains(image_id)
    }

    fn place(&self, image_id: &str) -> Option<(usize, usize)> {
        let part = *self.part_of.get(image_id)? as usize;
        Some((part, self.ids[part].iter().position(|id| id == image_id)?))
    }

    /// Visits the stored rows of those of these images that have one.
    pub fn read<'a>(
        &self,
        folder: &Folder,
        images: impl Iterator<Item = &'a str>,
        mut visit: impl FnMut(Gold, StoredRow) -> Result<()>,
    ) -> Result<()> {
        let mut wanted = BTreeMap::<usize, Vec<usize>>::new();
        for image_id in images {
            self.place(image_id).into_iter().for_each(|(part, row)| wanted.entry(part).or_default().push(row));
        }
        for (number, mut rows) in wanted {
            rows.sort_unstable();
            open(folder, number)?
                .ok_or_else(|| Error::file(folder.part(number), "it is gone"))?
                .read(&rows, &mut visit)?;
        }
        Ok(())
    }

    /// Sorts images' new rows by part. `None` removes an image.
    pub fn plan(
        &self,
        folder: &Folder,
        rows: impl Iterator<Item = (String, Option<StoredRow>)>,
    ) -> BTreeMap<usize, Revision> {
        let mut revisions = BTreeMap::<usize, Revision>::new();
        let mut last = folder.manifest.units.max(self.ids.len() - 1);
        let untouched =
            |part: usize| Revision { ids: self.ids.get(part).cloned().unwrap_or_default(), ..Revision::default() };
        for (image_id, row) in rows {
            if let Some((part, at)) = self.place(&image_id) {
                let revision = revisions.entry(part).or_insert_with(|| untouched(part));
                revision.ids.retain(|id| row.is_some() || *id != image_id);
                revision.edits.insert(at, row);
            } else if let Some(row) = row {
                let length =
                    revisions.get(&last).map(|revision| &revision.ids).or(self.ids.get(last)).map_or(0, Vec::len);
                last += usize::from(length >= PART_ROWS);
                let revision = revisions.entry(last).or_insert_with(|| untouched(last));
                revision.ids.push(image_id.into());
                revision.added.push(row);
            }
        }
        revisions
    }

    /// Takes note of a committed epoch.
    pub fn adopt(&mut self, revisions: BTreeMap<usize, Revision>) {
        for (part, Revision { ids, .. }) in revisions {
            self.ids.resize(self.ids.len().max(part + 1), Vec::new());
            self.ids[part].iter().for_each(|id| _ = self.part_of.remove(id));
            self.part_of.extend(ids.iter().map(|id| (id.clone(), part as u32)));
            self.ids[part] = ids;
        }
    }
}

impl Revision {
    pub fn encode(&self, folder: &Folder, part: usize, encoder: &PartEncoder) -> Result<Vec<u8>> {
        encoder.revise(open(folder, part)?.as_ref(), &self.edits, &self.added)
    }
}
