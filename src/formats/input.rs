//! All of a command's input, as one numbered list of units.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::Array;
use arrow::compute::concat;
use arrow::datatypes::{DataType, Field, FieldRef};

use super::caption_rows::{CaptionRows, Survey};
use super::discover::{self, Opened, Origin};
use super::handover::Handover;
use super::in_memory::InMemoryRows;
use super::search::Findings;
use super::{Cutting, Fetch, Loaded, Options, PassthroughColumns, Reading, Row, Size, TableVersion, Unit, passed};
use crate::error::{Error, InFile, Result};
use crate::scene::{Gold, Limits, ParsedRow};
use crate::storage::Location;

/// A piece counts as at least so many rows, which bounds the files that one unit opens.
const LEAST_ROWS: usize = 4;

pub(crate) struct Input {
    pub(super) sources: Vec<Arc<Opened>>,
    /// Each piece's source, and its number there.
    pieces: Vec<(usize, usize)>,
    /// Each unit's pieces.
    units: Vec<Range<usize>>,
    /// The rows that a limit keeps in all, and of the last unit.
    limit: Option<(u64, usize)>,
    caption_rows: Arc<CaptionRows>,
    handover: Handover,
    pub cutting: Cutting,
    pub version: TableVersion,
    /// The columns that pass through.
    pub passed: Vec<FieldRef>,
    pub findings: Findings,
}

impl Input {
    #[cfg(test)]
    pub fn open(names: &[String], options: Options) -> Result<Self> {
        Self::open_as(names, options, Reading::default())
    }

    pub fn open_as(names: &[String], options: Options, reading: Reading) -> Result<Self> {
        let version = options.version;
        let (mut sources, mut findings) = discover::open(names, &Arc::new(options), reading)?;
        if let Some(opened) = sources.iter().find(|opened| opened.source.shape().is_some_and(|shape| !shape.has_ids)) {
            let warning = format!("{} has no image_id, so its rows are named by file_name or by position", opened.name);
            findings.warnings.push(warning);
        }
        if reading.cutting == Cutting::Version1 {
            sources = group_as_version_1(sources)?;
        }
        if sources.iter().all(|opened| opened.source.pieces() == 0) {
            // No rows still make one part, which gives readers the schema.
            sources.push(Opened::in_memory(String::new(), InMemoryRows::default(), Origin::Whole(Vec::new())));
        }
        let mut input = Self { cutting: reading.cutting, version, findings, ..Self::of(sources)? };
        input.survey_caption_rows()?;
        if reading.cutting == Cutting::Packed {
            input.pack();
        }
        Ok(input)
    }

    /// With a unit for each piece.
    fn of(mut sources: Vec<Opened>) -> Result<Self> {
        let mut pieces = Vec::new();
        let mut fields = Vec::new();
        for (index, Opened { name, source, partitions, .. }) in sources.iter_mut().enumerate() {
            pieces.extend((0..source.pieces()).map(|piece| (index, piece)));
            let own = source.passed_columns();
            partitions.retain(|(name, _)| {
                let shape = source.shape().cloned().unwrap_or_default();
                let is_read = shape.constants.iter().any(|(column, _)| column.name == *name)
                    || shape.use_of(name, &Options::default()).0.is_some();
                !is_read && own.iter().all(|field| field.name() != name)
            });
            let constants = partitions.iter().map(|(name, _)| Arc::new(Field::new(name, DataType::Utf8, true)));
            own.into_iter().chain(constants).try_for_each(|field| passed::merge(&mut fields, &field)).in_file(name)?;
        }
        Ok(Self {
            sources: sources.into_iter().map(Arc::new).collect(),
            units: (0..pieces.len()).map(|piece| piece..piece + 1).collect(),
            pieces,
            limit: None,
            caption_rows: Arc::default(),
            handover: Handover::default(),
            cutting: Cutting::Pieces,
            version: TableVersion::NEWEST,
            passed: fields,
            findings: Findings::default(),
        })
    }

    fn survey_caption_rows(&mut self) -> Result<()> {
        let mut survey = Survey::default();
        let mut lines = 0;
        for piece in (0..self.pieces.len()).filter(|&piece| self.source_of(piece).has_row_per_caption()) {
            let unit = self.read_after(piece, lines)?;
            lines = unit.lines;
            survey.add(piece, unit.rows);
        }
        self.caption_rows = Arc::new(survey.finish());
        Ok(())
    }

    /// Joins small pieces, so that many small files make few parts. Stored runs depend on this, since it fixes those.
    fn pack(&mut self) {
        let mut units: Vec<Range<usize>> = Vec::new();
        let mut filled = Size::FULL;
        for (piece, &(source, number)) in self.pieces.iter().enumerate() {
            let own = self.sources[source].source.size(number);
            let own = Size { rows: self.caption_rows.images_in(piece).unwrap_or(own.rows).max(LEAST_ROWS), ..own };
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

    fn source_of(&self, piece: usize) -> &Arc<Opened> {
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
        let grouped = (0..self.pieces.len()).filter_map(|piece| self.caption_rows.images_in(piece));
        let all = || plain.map(|opened| opened.source.rows()).sum::<u64>() + grouped.sum::<usize>() as u64;
        self.row_limit().unwrap_or_else(all)
    }

    /// The first row of one caption that is too damaged to say which image it is of.
    pub fn first_stray_caption(&self) -> Option<&str> {
        self.caption_rows.first_stray.as_deref()
    }

    /// Whether a unit is its file's first.
    pub fn starts_file(&self, unit: usize) -> bool {
        self.pieces[self.units[unit].start].1 == 0
    }

    /// Takes a unit's turn at its files, and waits for nothing. Turns are cheapest in the units' order.
    pub fn fetch(&self, unit: usize) -> Fetch {
        let pieces: Vec<Fetch> = self.units[unit].clone().map(|piece| self.fetch_piece(piece)).collect();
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

    fn fetch_piece(&self, piece: usize) -> Fetch {
        let (source, number) = self.pieces[piece];
        let opened = self.sources[source].clone();
        let turn = self.handover.turn((source, opened.source.stream(number)), number, opened.source.is_heavy(number));
        let fields = self.passed.clone();
        let caption_rows = self.caption_rows.clone();
        Box::new(move || {
            let parse = turn.take(|cursor| opened.source.clone().load(number, cursor))?;
            Ok(Box::new(move || {
                let mut unit = parse()?;
                passed::conform(&mut unit, &opened.partitions, &fields).in_file(&opened.name)?;
                caption_rows.group(piece, &mut unit).in_file(&opened.name)?;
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
        let pieces = &self.units[unit];
        let opened = self.source_of(pieces.start);
        if pieces.len() == 1
            && !opened.has_row_per_caption()
            && let Some(ids) = opened.source.ids(self.pieces[pieces.start].1)?
        {
            return Ok(ids);
        }
        let rows = self.read(unit)?.rows.into_iter();
        Ok(rows.filter(|row| row.fault().is_none()).filter_map(|row| row.image_id().map(Into::into)).collect())
    }

    /// A unit's first row with this id.
    pub fn find_in(&self, unit: usize, image_id: &str) -> Result<Option<Gold>> {
        Ok(self.read(unit)?.rows.into_iter().filter_map(Row::into_gold).find(|gold| gold.scene.image_id == image_id))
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

/// A run of version 1 holds all tables with a row per caption in memory, as its last source.
fn group_as_version_1(sources: Vec<Opened>) -> Result<Vec<Opened>> {
    let (loose, mut sources): (Vec<_>, Vec<_>) = sources.into_iter().partition(Opened::has_row_per_caption);
    if !loose.is_empty() {
        let loose = Input::of(loose)?;
        let rows = InMemoryRows::grouped((0..loose.units()).map(|unit| loose.read(unit)), &loose.passed)?;
        let files = loose.sources.iter().flat_map(|opened| opened.origin.files()).cloned().collect();
        sources.push(Opened::in_memory(loose.sources[0].name.clone(), rows, Origin::Whole(files)));
    }
    Ok(sources)
}
