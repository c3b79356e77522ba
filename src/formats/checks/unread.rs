//! Whether there are boxes and categories at all, where a file has a field that seems to hold them.

use serde::de::IgnoredAny;

use super::Sample;
use crate::engine::rows::{RegionField, Shape, Slot, seeming};
use crate::error::{Error, Result};
use crate::formats::Options;
use crate::formats::description::listed;
use crate::formats::join::HeldImages;
use crate::formats::search::Findings;

/// Parts of names, squeezed.
const OF_CATEGORIES: &[&str] =
    &["categor", "class", "label", "name", "tag", "type", "kind", "object", "phrase", "synset"];

pub(super) fn check(
    samples: &[Sample],
    held: Option<&HeldImages>,
    options: &Options,
    has_pictures: bool,
    findings: &mut Findings,
) -> Result<()> {
    let Some(sample) = samples.iter().find(|sample| sample.regions().next().is_some()) else {
        findings
            .warnings
            .extend(lack_of_boxes(samples, held, has_pictures).filter(|_| !options.is_switched_off("regions")));
        return Ok(());
    };

    // Alone, such a table is one of referring expressions.
    if findings.descriptions.len() > 1 && !options.is_switched_off("category") {
        findings.warnings.extend(samples.iter().find_map(|sample| {
            let (name, column) = (&sample.name, captions_of_a_box(sample.shape.as_ref()?)?);
            Some(format!(
                "{name}: read `{column}` as captions; if it is its boxes' category, say --column category={column}"
            ))
        }));
    }

    let name = &sample.boxes_name;
    let unread: Vec<String> =
        sample.traits.keys.iter().filter(|(_, field)| field.is_none()).map(|(key, _)| key.to_string()).collect();
    let quoted = || listed(unread.iter().map(|key| format!("`{key}`")));
    let has_place = |field| sample.traits.keys.values().any(|read| *read == Some(field));
    if sample.regions().all(|region| region.rect().is_none())
        && !unread.is_empty()
        && !RegionField::place_a_box(has_place)
    {
        return Err(Error::file(
            name,
            format!(
                "its boxes have no bbox, nor x, y, width and height, but {}; --column bbox=FIELD names a list of four numbers",
                quoted()
            ),
        ));
    }
    if sample.regions().all(|region| region.category.is_none()) && !options.is_switched_off("category") {
        let of_row = if sample.traits.keys.is_empty() { other_columns(sample) } else { Vec::new() };
        let dropped = held.into_iter().flat_map(|held| &held.files).flat_map(|file| file.unread.clone());
        let fields = unread.iter().cloned().chain(of_row).chain(dropped);
        if let Some(field) = seeming(fields, OF_CATEGORIES) {
            findings.warnings.push(format!("{name}: its boxes have no category, though `{field}` seems to hold one; --column category={field} reads it"));
        }
    }
    if !unread.is_empty() && sample.shape.as_ref().is_none_or(|shape| !shape.passes_regions()) {
        findings.notes.push(format!("{name}: did not keep its boxes' {}", quoted()));
    }
    Ok(())
}

/// What to say of samples that have no boxes, unless later rows have some or none were meant.
fn lack_of_boxes(samples: &[Sample], held: Option<&HeldImages>, has_pictures: bool) -> Option<String> {
    let files = held.map_or(&[][..], |held| &held.files);
    if files.iter().any(|file| file.traits.boxes > 0) {
        return None;
    }
    let of_samples = samples.iter().filter_map(|sample| {
        let keys =
            listed(sample.traits.keys.iter().filter(|(_, field)| field.is_none()).map(|(key, _)| format!("`{key}`")));
        match sample.traits.keys.values().all(Option::is_none) && !keys.is_empty() {
            true => {
                Some((&*sample.boxes_name, format!("its regions have {keys}; save the boxes as a list of their own")))
            }
            false => Some((&*sample.name, sample.shape.as_ref()?.unread_boxes(other_columns(sample))?)),
        }
    });
    let of_held = files.iter().filter_map(|file| Some((&*file.name, file.unread_boxes.clone()?)));
    match of_samples.chain(of_held).next() {
        Some((name, advice)) => Some(format!("{name}: no boxes were read, though {advice}")),
        None if has_pictures => None,
        None => {
            Some(format!("{}: no boxes were given, so no entity gets one; add a file of boxes", files.first()?.name))
        }
    }
}

/// The column of captions, where each row is also a box with no category.
fn captions_of_a_box(shape: &Shape) -> Option<&str> {
    let fields: Vec<_> = (shape.columns.values())
        .filter_map(|column| if let Slot::OfBox(field, _) = column.slot? { Some(field) } else { None })
        .collect();
    let is_bare_box = shape.row_per_caption && !fields.is_empty() && !fields.contains(&RegionField::Category);
    shape.column_for(Slot::Captions).filter(|_| is_bare_box).map(|column| &*column.name)
}

/// Those that are not read, with the keys that only later JSON rows have.
fn other_columns(sample: &Sample) -> Vec<String> {
    let extras = sample.scenes.iter().filter_map(|scene| scene.extra.as_deref());
    let keys = extras.filter_map(|extra| serde_json::from_str::<indexmap::IndexMap<String, IgnoredAny>>(extra).ok());
    let Some(shape) = &sample.shape else { return Vec::new() };
    let later = keys.flat_map(|keys| keys.into_keys()).filter(|key| !shape.columns.contains_key(key));
    shape.unread().map(|column| column.name.clone()).chain(later).collect()
}
