//! Whether there are boxes and categories at all, where a file has a field that seems to hold them.

use serde::de::IgnoredAny;

use super::Sample;
use crate::engine::rows::RegionField;
use crate::engine::rows::columns::squeezed;
use crate::error::{Error, Result};
use crate::formats::Options;
use crate::formats::description::listed;
use crate::formats::join::HeldImages;
use crate::formats::search::Findings;
use crate::scene::Region;

/// Parts of names, squeezed.
const OF_BOXES: &[&str] =
    &["box", "object", "detect", "region", "annotation", "instance", "rect", "coord", "xmin", "roi"];
const OF_CATEGORIES: &[&str] =
    &["categor", "class", "label", "name", "tag", "type", "kind", "object", "phrase", "synset"];

pub(super) fn check(
    samples: &[Sample],
    held: Option<&HeldImages>,
    options: &Options,
    has_pictures: bool,
    findings: &mut Findings,
) -> Result<()> {
    let is_switched_off = |ours: &str| options.columns.get(ours).is_some_and(String::is_empty);
    let Some(sample) = samples.iter().find(|sample| regions(sample).next().is_some()) else {
        let has_boxes = held.is_some_and(HeldImages::has_boxes);
        let warning = samples.iter().find_map(|sample| {
            let column = seeming(other_columns(sample), OF_BOXES)?;
            Some(format!(
                "{}: no boxes were read, though `{column}` seems to hold some; --column regions={column} reads a list of boxes, \
                 and --column bbox={column} four numbers",
                sample.name
            ))
        });
        let is_coco = held.is_some_and(HeldImages::has_captions) && !has_pictures;
        let lack = held.filter(|_| is_coco).map(|held| {
            format!("{}: no boxes were given, so no entity gets one; add a file of boxes", held.files[0].name)
        });
        findings.warnings.extend(warning.or(lack).filter(|_| !has_boxes && !is_switched_off("regions")));
        return Ok(());
    };

    let name = &sample.boxes_name;
    let unread: Vec<String> =
        sample.traits.keys.iter().filter(|(_, field)| field.is_none()).map(|(key, _)| key.to_string()).collect();
    let quoted = || listed(unread.iter().map(|key| format!("`{key}`")));
    let has_place = |field| sample.traits.keys.values().any(|read| *read == Some(field));
    if regions(sample).all(|region| region.rect().is_none())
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
    if regions(sample).all(|region| region.category.is_none()) && !is_switched_off("category") {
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

fn regions(sample: &Sample) -> impl Iterator<Item = &Region> {
    sample.scenes.iter().flat_map(|scene| &scene.regions)
}

/// Those that are not read, with the keys that only later JSON rows have.
fn other_columns(sample: &Sample) -> Vec<String> {
    let extras = sample.scenes.iter().filter_map(|scene| scene.extra.as_deref());
    let keys = extras.filter_map(|extra| serde_json::from_str::<indexmap::IndexMap<String, IgnoredAny>>(extra).ok());
    let Some(shape) = &sample.shape else { return Vec::new() };
    let later = keys.flat_map(|keys| keys.into_keys()).filter(|key| !shape.columns.contains_key(key));
    shape.unread().map(|column| column.name.clone()).chain(later).collect()
}

/// The name that has the earliest of these parts.
fn seeming(names: impl IntoIterator<Item = String>, parts: &[&str]) -> Option<String> {
    let place = |name: &str| parts.iter().position(|part| squeezed(name).contains(part));
    names
        .into_iter()
        .filter_map(|name| Some((place(&name)?, name)))
        .min_by_key(|(place, _)| *place)
        .map(|(_, name)| name)
}
