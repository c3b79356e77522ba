//! Features of one region: its geometry, and how it stands among the scene's other boxes.

use super::layout::{REDRAWN, Shape};
use super::naming::Namings;
use super::{Layout, damped, larger_of};
use crate::text::Convention;

/// What the other boxes are to one box. Its *kin* are those of its category.
#[derive(Default)]
struct Surroundings<'a> {
    larger: usize,
    held: usize,
    holders: usize,
    smallest_holder: Option<&'a Shape>,
    overlap: f32,
    kin: usize,
    kin_held: usize,
    /// Kin of about its size and shape.
    twins: usize,
    largest_kin_area: f32,
    next_smaller_kin_area: f32,
    inside_kin: f32,
    /// These three are of the boxes of other categories that some caption mentions.
    touches_mentioned: f32,
    touches_chief_mentioned: f32,
    near_mentioned: f32,
}

fn salience(namings: &Namings, shape: &Shape) -> f32 {
    shape.category.map_or(0.0, |category| namings.salience[category])
}

impl<'a> Surroundings<'a> {
    fn of(layout: &'a Layout, namings: &Namings, index: usize) -> Self {
        let own = &layout.shapes[index];
        let mut found = Self::default();
        for (at, other) in layout.shapes.iter().enumerate().filter(|&(at, _)| at != index) {
            let is_held = usize::from(layout.is_inside(at, index));
            found.larger += usize::from(other.area > own.area);
            found.held += is_held;
            found.overlap = larger_of(found.overlap, layout.overlaps[(index, at)]);
            if layout.is_inside(index, at) {
                found.holders += 1;
                found.smallest_holder =
                    found.smallest_holder.filter(|holder| holder.area <= other.area).or(Some(other));
            }
            if other.category == own.category {
                let is_twin = ((other.aspect - own.aspect).abs() < 0.5) & (0.5..2.0).contains(&(other.area / own.area));
                let smaller_area = if other.area <= own.area { other.area } else { 0.0 };
                found.kin += 1;
                found.kin_held += is_held;
                found.twins += usize::from(is_twin);
                found.largest_kin_area = larger_of(found.largest_kin_area, other.area);
                found.next_smaller_kin_area = larger_of(found.next_smaller_kin_area, smaller_area);
                found.inside_kin = larger_of(found.inside_kin, layout.inside[(index, at)]);
            } else if salience(namings, other) > 0.0 {
                let contact = layout.contact(index, at);
                let chief_contact = if other.size_rank == 0 { contact } else { 0.0 };
                let apart = (own.centre_x - other.centre_x).abs() + (own.centre_y - other.centre_y).abs();
                found.touches_mentioned = larger_of(found.touches_mentioned, contact * salience(namings, other));
                found.touches_chief_mentioned = larger_of(found.touches_chief_mentioned, chief_contact);
                found.near_mentioned = larger_of(found.near_mentioned, (1.0 - 2.0 * apart) * salience(namings, other));
            }
        }
        found
    }
}

features! {
    pub(super) fn region_features(layout: &Layout, namings: &Namings, convention: Convention, index: usize) -> [f32; REGION_FEATURES] {
        let own = &layout.shapes[index];
        let others = Surroundings::of(layout, namings, index);
        let in_holder = |measure: fn(&Shape, &Shape) -> f32| others.smallest_holder.map_or(0.0, |holder| measure(own, holder).clamp(-2.0, 2.0));
        ---
        centre_x: own.centre_x * 4.0 - 2.0,
        centre_y: own.centre_y * 4.0 - 2.0,
        off_centre: centre_x.abs(),
        width: own.width * 2.0,
        height: own.height * 2.0,
        size: own.area.sqrt() * 2.0,
        log_area: own.area.ln().max(-10.0) / 2.0 + 2.0,
        aspect: own.aspect,
        at_side: own.width / 2.0 + (own.centre_x - 0.5).abs() > 0.49,
        at_top: own.centre_y - own.height / 2.0 < 0.01,
        at_bottom: own.centre_y + own.height / 2.0 > 0.99,
        crowd: own.crowd,
        has_category: own.category.is_some(),
        all_described: convention == Convention::Flickr30k,
        regions: damped(layout.len()),
        size_rank: damped(others.larger),
        kin_count: damped(others.kin),
        kin_rank: damped(own.size_rank),
        largest_of_kin: own.size_rank == 0,
        size_among_kin: (own.area / others.largest_kin_area.max(own.area)).sqrt(),
        next_smaller_kin: (others.next_smaller_kin_area / own.area).sqrt(),
        twins: damped(others.twins),
        kin_held: damped(others.kin_held),
        inside_kin: others.inside_kin,
        boxes_held: damped(others.held),
        holders: damped(others.holders),
        overlap: others.overlap,
        redrawn: REDRAWN.contains(&overlap),
        duplicated: overlap >= REDRAWN.end,
        x_in_holder: in_holder(|own, holder| (own.centre_x - holder.centre_x).abs() / holder.width * 3.0),
        y_in_holder: in_holder(|own, holder| (own.centre_y - holder.centre_y) / holder.height * 3.0),
        width_in_holder: in_holder(|own, holder| own.width / holder.width),
        height_in_holder: in_holder(|own, holder| own.height / holder.height),
        holder_aspect: in_holder(|_, holder| holder.aspect),
        mentioned: salience(namings, own),
        touches_mentioned: others.touches_mentioned,
        touches_chief_mentioned: others.touches_chief_mentioned,
        near_mentioned: others.near_mentioned,
    }
}
