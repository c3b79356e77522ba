//! Joins any source of captions to any source of boxes, by image.
//!
//! Tables with captions stream. All else is *held* in memory by image: COCO's files, which cannot be split, and tables
//! of boxes. One pass through the streaming tables matches their rows to held images and checks that they agree. Each
//! row is then completed as it is read, and the held images that no row took follow as rows of their own.

mod held;
mod matching;
mod tables;

pub(super) use held::{HeldFile, HeldImages, Image, Instance, UntakenImages};
pub(super) use matching::Identity;
pub(super) use tables::{hold, share_images};

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Row;
use super::search::Findings;
use crate::error::{Error, Result};
use crate::scene::ParsedRow;
use matching::Finder;

/// Which held image each streamed row takes.
pub(super) struct Join {
    pub held: Arc<HeldImages>,
    /// By the row's id.
    matches: FxHashMap<String, usize>,
}

/// The pass through the streaming tables.
pub(super) struct JoinSurvey<'a> {
    held: &'a Arc<HeldImages>,
    finder: Finder<'a>,
    matches: FxHashMap<String, usize>,
    /// By held image: whether a row has taken it.
    taken: Vec<bool>,
    /// The ids of rows without boxes that match nothing, as hashes, and the first with its table.
    unmatched: rustc_hash::FxHashSet<u64>,
    first_unmatched: Option<(Arc<str>, String)>,
    has_sound_row: bool,
    first_fault: Option<String>,
}

impl<'a> JoinSurvey<'a> {
    pub fn new(held: &'a Arc<HeldImages>) -> Self {
        Self {
            held,
            finder: Finder::new(&held.images),
            matches: FxHashMap::default(),
            taken: vec![false; held.images.len()],
            unmatched: Default::default(),
            first_unmatched: None,
            has_sound_row: false,
            first_fault: None,
        }
    }

    pub fn add(&mut self, row: &Row) -> Result<()> {
        match row.fault() {
            Some(fault) => _ = self.first_fault.get_or_insert_with(|| format!("{}: {fault}", row.place)),
            None => self.has_sound_row = true,
        }
        let Ok(parsed) = &row.parsed else { return Ok(()) };
        let id = parsed.image_id();
        let scene = parsed.scene();
        let identity = scene.map_or(Identity { id, file_name: None, size: [None; 2] }, Identity::of_scene);
        let has_boxes = scene.is_some_and(|scene| scene.regions.iter().any(|region| !region.detected));
        let known = self.matches.get(id).copied();
        let fail = |fault: String| Error::file(&row.place.source, fault);
        let Some(index) = known.map_or_else(|| self.finder.find(identity), |index| Ok(Some(index))).map_err(fail)?
        else {
            if scene.is_some() && !has_boxes {
                self.unmatched.insert(crate::text::hash(id.as_bytes()).into());
                self.first_unmatched.get_or_insert_with(|| (row.place.source.clone(), id.to_owned()));
            }
            return Ok(());
        };
        self.held.check_agreement(index, identity, has_boxes).map_err(fail)?;
        if known.is_none() {
            if std::mem::replace(&mut self.taken[index], true) {
                let other = self.matches.iter().find(|&(_, &taken)| taken == index).map_or("", |(other, _)| other);
                return Err(fail(self.held.taken_twice(index, [other, id])));
            }
            self.matches.insert(id.to_owned(), index);
        }
        Ok(())
    }

    /// Returns the join, and by held image whether it is taken.
    pub fn finish(self, findings: &mut Findings) -> Result<(Join, Vec<bool>)> {
        // Or the images that only have boxes would pass for the run's result.
        if let Some(first) = self.first_fault.filter(|_| !self.has_sound_row && !self.held.has_captions()) {
            return Err(Error::TooManyRejects(format!("every row of captions was rejected. The first is {first}")));
        }
        findings.warnings.extend(self.finder.doubt);
        if let Some((table, id)) = &self.first_unmatched {
            if self.matches.is_empty() && !self.held.has_captions() {
                return Err(self.held.shares_no_image(table, id));
            }
            if !self.matches.is_empty() && self.held.has_boxes() {
                findings.warnings.push(self.held.lack_of_images(self.unmatched.len(), id));
            }
        }
        Ok((Join { held: self.held.clone(), matches: self.matches }, self.taken))
    }
}

impl Join {
    /// Adds what is held of a row's image, and its id unless the row `has_own_id`.
    pub fn complete(&self, row: &mut Row, has_own_id: bool) {
        let Some(&index) = row.image_id().and_then(|id| self.matches.get(id)) else { return };
        let Some(scene) = row.parsed.as_mut().ok().and_then(ParsedRow::scene_mut) else { return };
        let held = self.held.row(index);
        let more = match held.parsed.and_then(ParsedRow::into_scene) {
            Ok(more) => more,
            Err(reason) => {
                *row = Row { parsed: ParsedRow::faulty(Some(scene.image_id.clone()), reason), place: held.place };
                return;
            }
        };
        if !has_own_id {
            scene.image_id = more.image_id;
        }
        let own_captions = scene.captions.len();
        for caption in more.captions {
            if scene.captions[..own_captions].iter().all(|own| own.text != caption.text) {
                scene.captions.push(caption);
                // The row's given mentions would leave this caption with none.
                scene.mentions = None;
            }
        }
        if !more.regions.is_empty() {
            scene.regions = more.regions;
        }
        scene.file_name = scene.file_name.take().or(more.file_name);
        scene.image_width = scene.image_width.or(more.image_width);
        scene.image_height = scene.image_height.or(more.image_height);
        scene.extra = scene.extra.take().or(more.extra);
    }
}
