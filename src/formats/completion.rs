//! What is done to a piece's rows once they are parsed: all that needs to know more than one file.

use std::sync::Arc;

use super::caption_rows::CaptionRows;
use super::discover::Opened;
use super::join::Join;
use super::{PictureFolder, Row, Unit};
use crate::engine::rows::Conventions;
use crate::error::{InFile, Result};
use crate::scene::{ParsedRow, Scene};
use crate::storage::in_parallel;

/// Each step does nothing until it is set.
#[derive(Clone, Default)]
pub(super) struct Completion {
    pub caption_rows: Arc<CaptionRows>,
    pub join: Option<Arc<Join>>,
    /// For the sizes that rows lack.
    pub pictures: Option<PictureFolder>,
    pub conventions: Conventions,
}

impl Completion {
    /// `piece` is its number in the whole input.
    pub fn apply(&self, piece: usize, opened: &Opened, unit: &mut Unit) -> Result<()> {
        self.caption_rows.group(piece, unit).in_file(&opened.name)?;
        let has_own_boxes =
            |row: &Row| scene_of(row).is_some_and(|scene| scene.regions.iter().any(|region| !region.detected));
        let is_in_pixels: Vec<bool> =
            unit.rows.iter().map(|row| opened.has_fixed_boxes() && has_own_boxes(row)).collect();
        if let Some(join) = &self.join {
            unit.rows.iter_mut().for_each(|row| join.complete(row, opened.has_ids()));
        }
        if let Some(names) = &opened.picture_names {
            names.name_rows(unit);
        }
        self.measure_pictures(&mut unit.rows)?;
        for (row, is_in_pixels) in unit.rows.iter_mut().zip(is_in_pixels) {
            let Some(scene) = row.parsed.as_mut().ok().and_then(ParsedRow::scene_mut) else { continue };
            match self.conventions.apply(scene, is_in_pixels) {
                Ok(left_out) => unit.boxes_left_out += left_out as u64,
                Err(reason) => row.parsed = ParsedRow::faulty(Some(scene.image_id.clone()), reason),
            }
        }
        Ok(())
    }

    fn measure_pictures(&self, rows: &mut [Row]) -> Result<()> {
        let Some(pictures) = &self.pictures else { return Ok(()) };
        let scenes = rows.iter_mut().filter_map(|row| row.parsed.as_mut().ok()?.scene_mut());
        let sizeless: Vec<&mut Scene> = scenes.filter(|scene| scene.size().is_none()).collect();
        let sizes = in_parallel(&sizeless, |scene| pictures.size(scene.file_name.as_deref()))?;
        for (scene, [width, height]) in sizeless.into_iter().zip(sizes).filter_map(|(scene, size)| Some((scene, size?)))
        {
            scene.image_width = Some(width);
            scene.image_height = Some(height);
        }
        Ok(())
    }
}

pub(super) fn scene_of(row: &Row) -> Option<&Scene> {
    row.parsed.as_ref().ok()?.scene()
}
