//! All of a command's input, as one numbered list of units.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::Array;
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, FieldRef};

use super::completion::Completion;
use super::discover::{Opened, Origin};
use super::handover::Handover;
use super::join::HeldImages;
use super::search::Findings;
use super::{Cutting, Fetch, Loaded, Options, PassthroughColumns, Row, Size, TableVersion, Unit, passed};
use crate::engine::rows::{CategoryNames, Conventions, Shape};
use crate::error::{Error, InFile, Result};
use crate::scene::{Gold, Limits, ParsedRow};
use crate::storage::Location;

/// A piece counts as at least so many rows, which bounds the files that one unit opens.
const LEAST_ROWS: usize = 4;

#[derive(Default)]
pub(crate) struct Input {
    pub(super) sources: Vec<Arc<Opened>>,
    /// Each piece's source, and its number there.
    pieces: Vec<(usize, usize)>,
    /// Each unit's pieces.
    units: Vec<Range<usize>>,
    /// The rows that a limit keeps in all, and of the last unit.
    limit: Option<(u64, usize)>,
    pub(super) options: Arc<Options>,
    pub(super) held: Option<Arc<HeldImages>>,
    pub(super) completion: Completion,
    handover: Handover,
    pub cutting: Cutting,
    /// The columns that pass through.
    pub passed: Vec<FieldRef>,
    /// The names of those whose type the files differ in.
    widened: std::collections::BTreeSet<String>,
    pub findings: Findings,
    /// If it is an output folder: the categories that its run went by.
    pub earlier_categories: Option<Vec<String>>,
}

impl Input {
    /// With a unit for each piece.
    pub(super) fn of(sources: Vec<Opened>) -> Result<Self> {
        let mut input = Self::default();
        sources.into_iter().try_for_each(|opened| input.add(opened))?;
        Ok(input)
    }

    pub(super) fn add(&mut self, mut opened: Opened) -> Result<()> {
        for piece in 0..opened.source.pieces() {
            self.units.push(self.pieces.len()..self.pieces.len() + 1);
            self.pieces.push((self.sources.len(), piece));
        }
        let own = opened.source.passed_columns();
        let no_shape = Shape::default();
        let shape = opened.source.shape().unwrap_or(&no_shape);
        opened.partitions.retain(|(name, _)| !shape.reads(name) && own.iter().all(|field| field.name() != name));
        let constants = opened.partitions.iter().map(|(name, _)| Arc::new(Field::new(name, DataType::Utf8, true)));
        for field in own.into_iter().chain(constants) {
            let widening = passed::merge(&mut self.passed, &field).in_file(&opened.name)?;
            if let Some(widening) = widening.filter(|_| self.widened.insert(field.name().clone())) {
                self.findings.warnings.push(format!("{}: {widening}", opened.name));
            }
        }
        self.sources.push(Arc::new(opened));
        Ok(())
    }

    pub fn version(&self) -> TableVersion {
        self.options.version
    }

    /// With what its check has settled.
    pub fn conventions(&self) -> &Conventions {
        &self.completion.conventions
    }

    /// The categories that its boxes were drawn for, if it or the user lists them.
    pub fn category_list(&self) -> Option<Vec<String>> {
        let files = self.held.iter().flat_map(|held| &held.files);
        let of_files = files.clone().filter(|file| file.has_boxes).chain(files).map(|file| &file.names);
        let of_tables = self.sources.iter().filter_map(|opened| opened.source.category_names());
        let lists = self.conventions().categories.as_deref().into_iter().chain(of_files).chain(of_tables);
        // MDETR's files list one category, only because COCO's tools want one.
        let own = lists.map(CategoryNames::list).find(|names| names.iter().any(|name| name != "object"));
        own.or_else(|| self.earlier_categories.clone())
    }

    pub fn has_column(&self, name: &str) -> bool {
        self.sources.iter().filter_map(|opened| opened.source.shape()).any(|shape| shape.columns.contains_key(name))
    }

    /// Whether it has captions, and none of the labels that it was opened for.
    pub fn is_unannotated(&self) -> bool {
        !self.has_column("entities") && ["captions", "caption"].iter().any(|name| self.has_column(name))
    }

    /// Each source's that has one.
    pub(super) fn first_pieces(&self) -> Vec<usize> {
        (0..self.pieces.len()).filter(|&piece| self.pieces[piece].1 == 0).collect()
    }

    /// Joins small pieces, so that many small files make few parts. Stored runs depend on this, since it fixes those.
    pub(super) fn pack(&mut self) {
        let mut units: Vec<Range<usize>> = Vec::new();
        let mut filled = Size::FULL;
        for (piece, &(source, number)) in self.pieces.iter().enumerate() {
            let own = self.sources[source].source.size(number);
            let own =
                Size { rows: self.completion.caption_rows.images_in(piece).unwrap_or(own.rows).max(LEAST_ROWS), ..own };
            let joined = Size { rows: filled.rows + own.rows, bytes: filled.bytes + own.bytes };
            // A unit that starts within a file ends with it, as its lines' numbers count on from the unit before.
            let may_grow = |unit: &&mut Range<usize>| self.pieces[unit.start].1 == 0 || number > 0;
            match units.last_mut().filter(may_grow) {
                Some(unit) if joined.rows <= Size::FULL.rows && joined.bytes <= Size::FULL.bytes => {
                    unit.end = piece + 1;
                    filled = joined;
                }
                _ => {
                    units.push(piece..piece + 1);
                    filled = own;
                }
            }
        }
        self.units = units;
    }

    pub(super) fn source_of(&self, piece: usize) -> &Arc<Opened> {
        &self.sources[self.pieces[piece].0]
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

    /// Exact for all but JSON Lines with a row per image.
    pub fn estimated_rows(&self) -> u64 {
        let plain = self.sources.iter().filter(|opened| !opened.has_row_per_caption());
        let grouped = (0..self.pieces.len()).filter_map(|piece| self.completion.caption_rows.images_in(piece));
        let all = || plain.map(|opened| opened.source.rows()).sum::<u64>() + grouped.sum::<usize>() as u64;
        self.row_limit().unwrap_or_else(all)
    }

    /// The first row of one caption that is too damaged to say which image it is of.
    pub fn first_stray_caption(&self) -> Option<&str> {
        self.completion.caption_rows.first_stray.as_deref()
    }

    /// Whether any image's captions are in several rows.
    pub fn has_merged_rows(&self) -> bool {
        self.completion.caption_rows.has_merged
    }

    /// Whether a unit is its file's first.
    pub fn starts_file(&self, unit: usize) -> bool {
        self.pieces[self.units[unit].start].1 == 0
    }

    /// Takes a unit's turn at its files, and waits for nothing. Turns are cheapest in the units' order.
    pub fn fetch(&self, unit: usize) -> Fetch {
        let pieces: Vec<Fetch> =
            self.units[unit].clone().map(|piece| self.fetch_piece(piece, &self.completion)).collect();
        let kept = self.limit.filter(|_| unit + 1 == self.units()).map(|(_, rows)| rows);
        Box::new(move || {
            let loaded = pieces.into_iter().map(|fetch| fetch()).collect::<Result<Vec<Loaded>>>()?;
            Ok(Box::new(move || {
                let mut unit = joined(loaded.into_iter().map(|parse| parse()).collect::<Result<_>>()?)?;
                if let Some(rows) = kept {
                    unit.rows.truncate(rows);
                    unit.passed.iter_mut().for_each(|(_, column)| *column = column.slice(0, rows));
                }
                Ok(unit)
            }))
        })
    }

    pub(super) fn fetch_piece(&self, piece: usize, completion: &Completion) -> Fetch {
        let (source, number) = self.pieces[piece];
        let opened = self.sources[source].clone();
        let turn = self.handover.turn((source, opened.source.stream(number)), number, opened.source.is_heavy(number));
        let fields = self.passed.clone();
        let completion = completion.clone();
        Box::new(move || {
            let parse = turn.take(|cursor| opened.source.clone().load(number, cursor))?;
            Ok(Box::new(move || {
                let mut unit = parse()?;
                passed::conform(&mut unit, &opened.partitions, &fields).in_file(&opened.name)?;
                completion.apply(piece, &opened, &mut unit)?;
                Ok(unit)
            }))
        })
    }

    pub fn read(&self, unit: usize) -> Result<Unit> {
        self.fetch(unit)()?()
    }

    /// A unit whose lines count on from the `lines` of the unit before, and so from their file's start.
    pub fn read_after(&self, index: usize, lines: u64) -> Result<Unit> {
        let mut unit = self.read(index)?;
        let before = if self.starts_file(index) { 0 } else { lines };
        unit.rows.iter_mut().for_each(|row| row.place.line = row.place.line.map(|line| before + line));
        unit.lines += before;
        Ok(unit)
    }

    /// Visits each row, with its unit's other columns and its place in those.
    pub fn for_each_row(&self, mut visit: impl FnMut(Row, &PassthroughColumns, usize) -> Result<()>) -> Result<()> {
        let mut lines = 0;
        for index in 0..self.units() {
            let unit = self.read_after(index, lines)?;
            lines = unit.lines;
            unit.rows.into_iter().enumerate().try_for_each(|(at, row)| visit(row, &unit.passed, at))?;
        }
        Ok(())
    }

    /// Visits each unit's labelled scenes, with whether they are from a Flickr30k folder. A bad row is an error here.
    pub fn for_each_unit(
        &self,
        limits: &Limits,
        mut visit: impl FnMut(Vec<Gold>, PassthroughColumns, bool) -> Result<()>,
    ) -> Result<()> {
        let mut lines = 0;
        for (index, pieces) in self.units.iter().enumerate() {
            let unit = self.read_after(index, lines)?;
            let checked = unit.rows.into_iter().map(|row| {
                let gold = row.parsed.and_then(ParsedRow::into_gold).in_file(&row.place)?;
                gold.check(limits)
                    .map_err(|cause| Error::file(&row.place, format!("image {}: {cause}", gold.scene.image_id)))?;
                Ok(gold)
            });
            let from_flickr = matches!(self.source_of(pieces.start).origin, Origin::Flickr(_));
            visit(checked.collect::<Result<_>>()?, unit.passed, from_flickr)?;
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
        Ok(self.ids_and_soundness(unit)?.into_iter().filter_map(|(id, is_sound)| is_sound.then_some(id)).collect())
    }

    /// The same with those of the rows that are known to be bad.
    pub fn ids_and_soundness(&self, unit: usize) -> Result<Vec<(String, bool)>> {
        let pieces = &self.units[unit];
        let opened = self.source_of(pieces.start);
        if pieces.len() == 1
            && !opened.has_row_per_caption()
            && let Some(ids) = opened.source.ids(self.pieces[pieces.start].1)?
        {
            return Ok(ids.into_iter().map(|id| (id, true)).collect());
        }
        let rows = self.read(unit)?.rows;
        Ok(rows.iter().filter_map(|row| Some((row.image_id()?.into(), row.fault().is_none()))).collect())
    }

    /// A unit's first row with this id.
    pub fn find_in(&self, unit: usize, image_id: &str) -> Result<Option<Gold>> {
        Ok(self.read(unit)?.rows.into_iter().filter_map(Row::into_gold).find(|gold| gold.scene.image_id == image_id))
    }

    /// The first row with this id, checked. `name` is the input's, for messages.
    pub fn find(&self, name: &str, image_id: &str) -> Result<Gold> {
        for unit in 0..self.units() {
            if self.ids(unit)?.iter().any(|id| id == image_id)
                && let Some(gold) = self.find_in(unit, image_id)?
            {
                gold.check(&Limits::LOOSEST).in_file(name)?;
                return Ok(gold);
            }
        }
        let fault = self.read(0)?.rows.iter().find_map(|row| row.fault().map(str::to_owned));
        let hint = fault.map(|fault| format!("; a row could not be read: {fault}")).unwrap_or_default();
        Err(Error::file(name, format!("no row has the image_id {image_id}{hint}")))
    }

    /// The same for as long as the rows of a unit of one piece are.
    pub fn unit_key(&self, unit: usize) -> String {
        let piece = self.units[unit].start;
        let opened = self.source_of(piece);
        let versions: Vec<_> = opened.origin.files().iter().map(|file| (&file.version, file.size)).collect();
        format!("{} {versions:?} {}", opened.name, self.pieces[piece].1)
    }

    pub fn reads_from(&self, folder: &Location) -> bool {
        let folder = folder.canonical();
        self.sources
            .iter()
            .flat_map(|opened| opened.origin.files())
            .any(|file| file.location.canonical().starts_with(&folder))
    }
}

/// Pieces with the same columns, as one unit.
fn joined(mut pieces: Vec<Unit>) -> Result<Unit> {
    if pieces.len() == 1 {
        return Ok(pieces.remove(0));
    }
    let column = |(index, (name, _)): (usize, &(String, _))| {
        let arrays: Vec<&dyn Array> = pieces.iter().map(|piece| &*piece.passed[index].1).collect();
        let whole = concat(&arrays).map_err(|cause| Error::Failed(format!("cannot join the column `{name}`: {cause}")));
        Ok((name.clone(), whole?))
    };
    Ok(Unit {
        passed: pieces[0].passed.iter().enumerate().map(column).collect::<Result<_>>()?,
        lines: pieces.last().map_or(0, |piece| piece.lines),
        boxes_left_out: pieces.iter().map(|piece| piece.boxes_left_out).sum(),
        rows: pieces.into_iter().flat_map(|piece| piece.rows).collect(),
        ..Unit::default()
    })
}
