//! Whether categories are names, and which list names them if they are ids.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Sample;
use crate::engine::rows::{CategoryNames, Conventions, is_category_id};
use crate::error::{Error, Result};
use crate::formats::join::HeldImages;
use crate::formats::picture::without_picture_extension;
use crate::formats::search::Findings;
use crate::scene::Scene;

const LISTS: &str = "--categories FILE gives their names, and --categories coco or coco80 COCO's, numbered from 1 to 90 or from 0 to 79";

pub(super) fn settle(
    samples: &[Sample],
    held: Option<&HeldImages>,
    conventions: &mut Conventions,
    findings: &mut Findings,
) -> Result<()> {
    let files = held.map_or(&[][..], |held| &held.files);
    let of_sample = |sample: &Sample| sample.regions().filter_map(|region| region.category.clone()).collect::<Vec<_>>();
    let of_held = files.iter().flat_map(|file| file.categories.iter().flatten().cloned());
    let categories: BTreeSet<String> = samples.iter().flat_map(of_sample).chain(of_held).collect();
    let picture = categories.iter().find(|category| without_picture_extension(category).is_some());
    if let Some((picture, sample)) = picture.zip(samples.first()) {
        findings.warnings.push(format!(
            "{}: its category {picture} is a picture's name; --column category=FIELD names the right field",
            sample.boxes_name
        ));
    }
    let ids: Vec<&String> = categories.iter().filter(|category| is_category_id(category)).collect();
    let has_an_id = |sample: &&Sample| of_sample(sample).iter().any(|category| is_category_id(category));
    let Some((sample, example)) = samples.iter().find(has_an_id).or(samples.first()).zip(ids.last()) else {
        return Ok(());
    };
    let name = &sample.boxes_name;

    let (names, list) = match (&conventions.categories, files.iter().find(|file| !file.names.0.is_empty())) {
        (Some(given), _) => (given.clone(), "the list that was given".to_owned()),
        // Among names, a number is the name of a digit or of a model.
        (None, _) if ids.len() * 2 <= categories.len() => return Ok(()),
        (None, _) if !sample.traits.has_coco_ids => {
            return Err(Error::file(
                name,
                format!(
                    "its categories are ids, such as {example}, and not names; {LISTS}. --column category= does without"
                ),
            ));
        }
        (None, Some(file)) => (Arc::new(file.names.clone()), format!("the list of {}", file.name)),
        (None, None) => (Arc::new(CategoryNames::coco()), "COCO's list".to_owned()),
    };
    if let Some(unknown) = ids.iter().find(|id| names.get(id).is_none() && !names.has_name(id)) {
        return Err(Error::file(name, format!("its category id {unknown} is not in {list}; {LISTS}")));
    }
    if conventions.categories.is_none() {
        let example = format!("{example} is {}", names.get(example).unwrap_or(example));
        findings.warnings.push(format!(
            "{name}: named its `category_id`s by {list}, in which {example}; --categories gives another"
        ));
    }
    if is_seldom_named(samples.iter().flat_map(|sample| &sample.scenes), &names) {
        findings.warnings.push(format!(
            "{name}: by {list}, the captions hardly ever name their boxes' categories; is it numbered as the boxes are?"
        ));
    }
    conventions.categories = Some(names);
    Ok(())
}

/// In COCO, the captions of most images have the very word of one of their categories.
fn is_seldom_named<'a>(scenes: impl Iterator<Item = &'a Scene>, names: &CategoryNames) -> bool {
    const ENOUGH_SCENES: usize = 50;
    let is_named = |scene: &Scene| {
        let text: String = scene.captions.iter().map(|caption| caption.text.to_lowercase() + " ").collect();
        let words: BTreeSet<&str> =
            text.split(|letter: char| !letter.is_alphabetic()).map(|word| word.trim_end_matches('s')).collect();
        let categories = scene.regions.iter().filter_map(|region| names.get(region.category.as_ref()?));
        categories.into_iter().any(|name| {
            let name = name.to_lowercase();
            name.split(|letter: char| !letter.is_alphabetic())
                .any(|word| word.len() > 1 && words.contains(word.trim_end_matches('s')))
        })
    };
    let named: Vec<bool> =
        scenes.filter(|scene| !scene.captions.is_empty() && !scene.regions.is_empty()).map(is_named).collect();
    named.len() >= ENOUGH_SCENES && named.iter().filter(|&&is_named| is_named).count() * 5 < named.len()
}
