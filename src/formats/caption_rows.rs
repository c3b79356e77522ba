//! Tables with a row per caption, read as a row per image.
//!
//! An image belongs to the piece of the input that has its first row. One pass through the input finds its rows in
//! later pieces, and only those are held. So a table that is grouped by image streams, and any other still works.

use arrow::array::UInt32Array;
use arrow::compute::take;
use arrow::error::ArrowError;
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};
use sha2::{Digest, Sha256};

use super::join::Identity;
use super::{Row, Unit};
use crate::scene::{Limits, ParsedRow, Scene};

#[derive(Default)]
pub(super) struct CaptionRows {
    pieces: FxHashMap<usize, Piece>,
    remainders: FxHashMap<String, Remainder>,
    /// The first row that is too damaged to say whose caption it is.
    pub first_stray: Option<String>,
    /// Whether any image has several rows.
    pub has_merged: bool,
}

#[derive(Default)]
struct Piece {
    /// Those of its rows that belong to an earlier piece's images, in order.
    late_rows: Vec<usize>,
    /// How many rows it has once they are grouped.
    images: usize,
}

/// What later pieces add to an image.
struct Remainder {
    row: Row,
    /// Whether they delete the image, so that its rows before that do not count.
    starts_anew: bool,
}

/// The pass through the input.
#[derive(Default)]
pub(super) struct Survey {
    found: CaptionRows,
    /// Hashes of the ids so far, which take a third of the ids' room.
    earlier_images: FxHashSet<[u8; 16]>,
}

impl Survey {
    pub fn add(&mut self, number: usize, rows: Vec<Row>) {
        let mut piece = Piece::default();
        let mut own_images = FxHashSet::default();
        let count = rows.len();
        for (index, mut row) in rows.into_iter().enumerate() {
            let id = match &row.parsed {
                Ok(parsed) => parsed.image_id(),
                Err(reason) => {
                    piece.images += 1;
                    self.found.first_stray.get_or_insert_with(|| format!("{}: {reason}", row.place));
                    continue;
                }
            };
            let hash: [u8; 16] = *Sha256::digest(id).first_chunk().expect("a hash is longer");
            if !self.earlier_images.contains(&hash) {
                own_images.insert(hash);
                continue;
            }
            piece.late_rows.push(index);
            // A line's number counts from its unit's start, and this row moves to another unit.
            row.place.line = None;
            let starts_anew = matches!(row.parsed, Ok(ParsedRow::Deletion(_)));
            match self.found.remainders.get_mut(id) {
                Some(remainder) => {
                    remainder.starts_anew |= starts_anew;
                    merge(&mut remainder.row, row);
                }
                None => {
                    let id = id.to_owned();
                    // Only an image's first row gives it its other keys, and they may hold a whole picture.
                    if let Some(scene) = row.parsed.as_mut().ok().and_then(ParsedRow::scene_mut) {
                        scene.extra = None;
                        row.place.text = Default::default();
                    }
                    self.found.remainders.insert(id, Remainder { row, starts_anew });
                }
            }
        }
        piece.images += own_images.len();
        self.found.has_merged |= piece.images < count;
        self.earlier_images.extend(own_images);
        self.found.pieces.insert(number, piece);
    }

    pub fn finish(self) -> CaptionRows {
        self.found
    }
}

impl CaptionRows {
    /// How many images start in a piece, if it has a row per caption.
    pub fn images_in(&self, piece: usize) -> Option<usize> {
        self.pieces.get(&piece).map(|piece| piece.images)
    }

    /// Gives a piece one whole row for each image that starts in it. An image's other columns are its first row's.
    pub fn group(&self, piece: usize, unit: &mut Unit) -> Result<(), ArrowError> {
        let Some(Piece { late_rows, .. }) = self.pieces.get(&piece) else { return Ok(()) };
        // A row that names no image stands alone, under its index.
        let mut images = IndexMap::<Result<String, usize>, (u32, Row)>::new();
        for (index, row) in unit.rows.drain(..).enumerate().filter(|(at, _)| late_rows.binary_search(at).is_err()) {
            let key = row.image_id().map(str::to_owned).ok_or(index);
            match images.get_mut(&key) {
                Some((_, first)) => merge(first, row),
                None => drop(images.insert(key, (index as u32, row))),
            }
        }
        for (id, (_, row)) in &mut images {
            match id.as_ref().ok().and_then(|id| self.remainders.get(id)) {
                Some(remainder) if remainder.starts_anew => *row = remainder.row.clone(),
                Some(remainder) => merge(row, remainder.row.clone()),
                None => {}
            }
        }
        let (firsts, rows): (Vec<u32>, Vec<Row>) = images.into_values().unzip();
        let firsts = UInt32Array::from(firsts);
        for (_, column) in &mut unit.passed {
            *column = take(column, &firsts, None)?;
        }
        unit.rows = rows;
        Ok(())
    }
}

/// Adds an image's next row. An image is whole or is rejected, so one bad row stands for all of them.
pub(super) fn merge(first: &mut Row, next: Row) {
    let Row { parsed, place } = next;
    match (&mut first.parsed, parsed) {
        // A deletion replaces the rows before it, and a later row replaces a deletion.
        (Ok(ParsedRow::Deletion(_)), parsed) | (_, parsed @ Ok(ParsedRow::Deletion(_))) => {
            *first = Row { parsed, place };
        }
        (so_far, parsed) => {
            let Some(scene) = so_far.as_mut().ok().and_then(ParsedRow::scene_mut) else { return };
            if let Err(reason) = parsed.and_then(ParsedRow::into_scene).and_then(|more| add_to(scene, more)) {
                *first = Row { parsed: ParsedRow::faulty(Some(scene.image_id.clone()), reason), place };
            }
        }
    }
}

fn add_to(scene: &mut Scene, next: Scene) -> Result<(), String> {
    if scene.mentions != next.mentions {
        return Err("its rows differ in their mentions, which should be the whole image's".into());
    }
    if let Some(fault) = Identity::of_scene(scene).collision(Identity::of_scene(&next)) {
        return Err(fault);
    }
    if scene.regions == next.regions || next.regions.is_empty() {
        scene.captions.extend(next.captions);
    } else {
        // A table with a row per box has its caption again in each.
        let new: Vec<_> = next.captions.into_iter().filter(|caption| !scene.captions.contains(caption)).collect();
        scene.captions.extend(new);
        let new: Vec<_> = next.regions.into_iter().filter(|region| !scene.regions.contains(region)).collect();
        scene.regions.extend(new);
    }
    scene.file_name = scene.file_name.take().or(next.file_name);
    scene.image_width = scene.image_width.or(next.image_width);
    scene.image_height = scene.image_height.or(next.image_height);
    // No pipeline would take it, so its further rows need not be kept.
    let Limits { captions, regions, .. } = Limits::LOOSEST;
    if scene.captions.len() > captions || scene.regions.len() > regions {
        return Err(format!("its rows have over {captions} captions or {regions} regions, which is past any limit"));
    }
    Ok(())
}
