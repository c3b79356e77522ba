//! What the list of scenes keeps of a row, to search and to order it by.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::formats::picture_key;
use crate::scene::{Gold, LexicalType, Reviewed};
use crate::text::normalised;

pub(super) struct Summary {
    pub image_id: String,
    /// The same for each spelling of its id, and of its file's name.
    pub picture_keys: Vec<String>,
    pub first_caption: String,
    /// Of all its captions, as [`searchable`] gives them.
    pub words: String,
    pub types: Vec<LexicalType>,
    pub categories: Vec<Arc<str>>,
    pub risk: f32,
    /// Of its least supported mention.
    pub support: Option<f32>,
    pub reviewed: Option<Reviewed>,
    pub differs_from_gold: bool,
}

/// The words, each after a space. An apostrophe inside one is a part of it, so "man's" does not find "man sits".
pub(super) fn searchable(text: &str) -> String {
    normalised(text)
        .split(|letter: char| !letter.is_alphanumeric() && letter != '\'')
        .map(|word| word.trim_matches('\''))
        .filter(|word| !word.is_empty())
        .flat_map(|word| [" ", word])
        .collect()
}

impl Summary {
    /// `known` are the categories' names so far, which summaries share.
    pub fn new(row: Gold, differs_from_gold: bool, known: &mut BTreeSet<Arc<str>>) -> Self {
        let (scene, annotation) = row.into_annotated();
        let names: BTreeSet<&str> = scene.regions.iter().filter_map(|region| region.category.as_deref()).collect();
        let shared = |name: &str| {
            let name = known.get(name).cloned().unwrap_or_else(|| name.into());
            known.insert(name.clone());
            name
        };
        let mut picture_keys: Vec<String> =
            scene.file_name.iter().chain([&scene.image_id]).map(|name| picture_key(name)).collect();
        picture_keys.dedup();
        Self {
            picture_keys,
            first_caption: scene.captions.iter().take(1).flat_map(|caption| caption.text.chars()).take(120).collect(),
            words: scene.captions.iter().map(|caption| searchable(&caption.text)).collect(),
            types: annotation.entities.iter().map(|entity| entity.lexical_type).collect(),
            categories: names.into_iter().map(shared).collect(),
            risk: crate::eval::risk(&scene, &annotation),
            support: annotation.mentions.iter().filter_map(|mention| mention.support).reduce(f32::min),
            reviewed: annotation.reviewed,
            differs_from_gold,
            image_id: scene.image_id,
        }
    }
}
