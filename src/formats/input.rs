//! All of a command's input, as one numbered list of units.

use std::sync::Arc;

use arrow::datatypes::{DataType, Field, FieldRef};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::discover::{self, Opened, Origin};
use super::in_memory::InMemoryRows;
use super::{Fetched, Options, PassthroughColumns, Row, Unit, passed};
use crate::error::{Error, InFile, Result};
use crate::scene::{Gold, Limits, ParsedRow};
use crate::storage::{File, Location, in_parallel};

/// Tables of at most this size in all are known by their whole content, so a copy is the same input.
const HASHED_WHOLE: u64 = 8 << 20;

pub(crate) struct Input {
    sources: Vec<Opened>,
    /// Each unit's source, and its number there.
    units: Vec<(usize, usize)>,
    /// The rows that a limit keeps in all, and of the last unit.
    limit: Option<(u64, usize)>,
    /// The columns that pass through.
    pub passed: Vec<FieldRef>,
    pub warnings: Vec<String>,
}

/// Tells one input from another, wherever it is mounted.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Signature {
    pub name: String,
    pub hash: String,
}

impl Input {
    pub fn open(names: &[String], options: Options) -> Result<Self> {
        let mut warnings = Vec::new();
        let sources = discover::open(names, &Arc::new(options), &mut warnings)?;
        if let Some(opened) = sources.iter().find(|opened| opened.source.shape().is_some_and(|shape| !shape.has_ids)) {
            warnings
                .push(format!("{} has no image_id, so its rows are named by file_name or by position", opened.name));
        }
        let (loose, mut sources): (Vec<_>, Vec<_>) =
            sources.into_iter().partition(|opened| opened.source.shape().is_some_and(|shape| shape.row_per_caption));
        if !loose.is_empty() {
            let loose = Self::of(loose, Vec::new())?;
            let source =
                Box::new(InMemoryRows::grouped((0..loose.units()).map(|unit| loose.read(unit)), &loose.passed)?);
            let files = loose.sources.iter().flat_map(|opened| opened.origin.files()).cloned().collect();
            sources.push(Opened {
                name: loose.sources[0].name.clone(),
                source,
                partitions: Vec::new(),
                origin: Origin::Whole(files),
            });
        }
        if sources.iter().all(|opened| opened.source.units() == 0) {
            // No rows still make one part, which gives readers the schema.
            sources.push(Opened {
                name: String::new(),
                source: Box::new(InMemoryRows::default()),
                partitions: Vec::new(),
                origin: Origin::Whole(Vec::new()),
            });
        }
        Self::of(sources, warnings)
    }

    fn of(mut sources: Vec<Opened>, warnings: Vec<String>) -> Result<Self> {
        let mut units = Vec::new();
        let mut fields = Vec::new();
        for (index, Opened { name, source, partitions, .. }) in sources.iter_mut().enumerate() {
            units.extend((0..source.units()).map(|unit| (index, unit)));
            let own = source.passed_columns();
            partitions.retain(|(name, _)| {
                !source.shape().unwrap_or_default().reads(name) && own.iter().all(|field| field.name() != name)
            });
            let constants = partitions.iter().map(|(name, _)| Arc::new(Field::new(name, DataType::Utf8, true)));
            own.into_iter().chain(constants).try_for_each(|field| passed::merge(&mut fields, &field)).in_file(name)?;
        }
        Ok(Self { sources, units, limit: None, passed: fields, warnings })
    }

    /// Keeps only the first rows.
    pub fn limit(&mut self, rows: u64) -> Result<()> {
        let mut wanted = rows as usize;
        for unit in 0..self.units() {
            let held = self.read(unit)?.rows.len();
            if held >= wanted {
                self.units.truncate(unit + 1);
                self.limit = Some((rows, wanted));
                break;
            }
            wanted -= held;
        }
        Ok(())
    }

    pub fn units(&self) -> usize {
        self.units.len()
    }

    /// The limit, if it leaves any row out or just fits.
    pub fn row_limit(&self) -> Option<u64> {
        self.limit.map(|(rows, _)| rows)
    }

    /// Exact for all but JSON Lines.
    pub fn estimated_rows(&self) -> u64 {
        self.limit.map_or_else(|| self.sources.iter().map(|opened| opened.source.rows()).sum(), |(rows, _)| rows)
    }

    /// Whether a unit is its file's first.
    pub fn starts_file(&self, unit: usize) -> bool {
        self.units[unit].1 == 0
    }

    /// Does the part of reading a unit that is cheapest in the units' order, and returns the rest.
    pub fn fetch(&self, unit: usize) -> Result<Fetched<'_>> {
        let opened = &self.sources[self.units[unit].0];
        let number = self.units[unit].1;
        let fetched = opened.source.fetch(number)?;
        let kept = self.limit.filter(|_| unit + 1 == self.units());
        Ok(Box::new(move || {
            let mut unit = fetched()?;
            unit.rows.truncate(kept.map_or(usize::MAX, |(_, rows)| rows));
            passed::conform(&mut unit, &opened.partitions, &self.passed).in_file(&opened.name)?;
            Ok(unit)
        }))
    }

    pub fn read(&self, unit: usize) -> Result<Unit> {
        self.fetch(unit)?()
    }

    /// A unit whose lines count on from the `lines` of the unit before, and so from their file's start.
    pub fn read_after(&self, index: usize, lines: u64) -> Result<Unit> {
        let mut unit = self.read(index)?;
        let before = if self.starts_file(index) { 0 } else { lines };
        unit.rows.iter_mut().for_each(|row| row.place.line = row.place.line.map(|line| before + line));
        unit.lines += before;
        Ok(unit)
    }

    /// Visits each unit's labelled scenes, with whether they are from a Flickr30k folder. A bad row is an error here.
    pub fn for_each_unit(
        &self,
        limits: &Limits,
        mut visit: impl FnMut(Vec<Gold>, PassthroughColumns, bool) -> Result<()>,
    ) -> Result<()> {
        let mut lines = 0;
        for (index, &(source, _)) in self.units.iter().enumerate() {
            let unit = self.read_after(index, lines)?;
            let checked = unit.rows.into_iter().map(|row| {
                let gold = row.parsed.and_then(ParsedRow::into_gold).in_file(&row.place)?;
                gold.check(limits)
                    .map_err(|cause| Error::file(&row.place, format!("image {}: {cause}", gold.scene.image_id)))?;
                Ok(gold)
            });
            visit(
                checked.collect::<Result<_>>()?,
                unit.passed,
                matches!(self.sources[source].origin, Origin::Flickr(_)),
            )?;
            lines = unit.lines;
        }
        Ok(())
    }

    pub fn for_each_gold(&self, limits: &Limits, mut visit: impl FnMut(Gold, bool) -> Result<()>) -> Result<()> {
        self.for_each_unit(limits, |golds, _, from_flickr| {
            golds.into_iter().try_for_each(|gold| visit(gold, from_flickr))
        })
    }

    /// The ids of a unit's rows, which in Parquet costs far less than the rows.
    pub fn ids(&self, unit: usize) -> Result<Vec<String>> {
        match self.sources[self.units[unit].0].source.ids(self.units[unit].1)? {
            Some(ids) => Ok(ids),
            None => Ok(self
                .read(unit)?
                .rows
                .into_iter()
                .filter_map(|row| Some(row.parsed.ok()?.image_id().into()))
                .collect()),
        }
    }

    /// A unit's first row with this id.
    pub fn find_in(&self, unit: usize, image_id: &str) -> Result<Option<Gold>> {
        Ok(self.read(unit)?.rows.into_iter().filter_map(Row::into_gold).find(|gold| gold.scene.image_id == image_id))
    }

    /// The same for as long as a unit's rows are.
    pub fn unit_key(&self, unit: usize) -> String {
        let opened = &self.sources[self.units[unit].0];
        let number = self.units[unit].1;
        let versions: Vec<_> = opened.origin.files().iter().map(|file| (&file.version, file.size)).collect();
        format!("{} {versions:?} {number}", opened.name)
    }

    pub fn reads_from(&self, folder: &Location) -> bool {
        let folder = folder.canonical();
        self.sources
            .iter()
            .flat_map(|opened| opened.origin.files())
            .any(|file| file.location.canonical().starts_with(&folder))
    }

    pub fn signatures(&self) -> Result<Vec<Signature>> {
        let split = self
            .sources
            .iter()
            .filter_map(|opened| if let Origin::Split(file) = &opened.origin { Some(file.size) } else { None });
        let small = split.sum::<u64>() <= HASHED_WHOLE;
        in_parallel(&self.sources, |opened| {
            let content = match &opened.origin {
                Origin::Flickr(hash) => hash.clone(),
                Origin::Split(file) if !small => sampled_hash(file)?,
                origin => origin.files().iter().map(whole_hash).collect::<Result<_>>()?,
            };
            let partitions: String = opened
                .partitions
                .iter()
                .flat_map(|(name, value)| [name, "=", value.as_deref().unwrap_or("/"), "/"])
                .collect();
            Ok(Signature { name: opened.name.clone(), hash: crate::digest((content + &partitions).as_bytes()) })
        })
    }
}

impl Origin {
    fn files(&self) -> &[File] {
        match self {
            Self::Split(file) => std::slice::from_ref(file),
            Self::Whole(files) => files,
            Self::Flickr(_) => &[],
        }
    }
}

fn whole_hash(file: &File) -> Result<String> {
    let mut hash = Sha256::new();
    std::io::copy(&mut file.reader(0, 4 << 20), &mut hash).in_file(file)?;
    Ok(format!("{:x}", hash.finalize()))
}

/// No process may read all of a large table, so it is known by its size, its version and its two ends.
fn sampled_hash(file: &File) -> Result<String> {
    let ends = [file.read(0..4096).in_file(file)?, file.read(file.size.saturating_sub(4096)..file.size).in_file(file)?];
    Ok(format!("{} {} {}", file.size, file.version, crate::digest(&ends.concat())))
}
