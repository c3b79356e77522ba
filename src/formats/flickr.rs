//! A Flickr30k Entities folder: `Sentences/ID.txt` and `Annotations/ID.xml`.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Place, Row};
use crate::error::{InFile, Result};
use crate::grid::cells;
use crate::scene::{Caption, Gold, GoldEntity, LexicalType, ParsedRow, Region, RegionIndex, Scene, Span};
use crate::storage::{File, Location, in_parallel};

/// The last words of the mentions that the corpus leaves without a chain.
const PRONOUNS: &str = include_str!("flickr_pronouns.txt");

/// The ids of all of a folder's images, if it is such a folder.
pub(super) fn ids_in(folder: &Location, files: &[File]) -> Option<Vec<String>> {
    let id =
        |file: &File| Some(file.location.below(folder).strip_prefix("Sentences/")?.strip_suffix(".txt")?.to_owned());
    let ids: Vec<String> = files.iter().filter_map(id).filter(|id| !id.starts_with('.')).collect();
    (!ids.is_empty()).then_some(ids)
}

/// The ids that a split's list names, and the folder that the list is in. `None` if it is no such list.
pub(super) fn split(list: &File) -> Result<Option<(Location, Vec<String>)>> {
    let bytes = list.read(0..list.size).in_file(list)?;
    let text = String::from_utf8_lossy(&bytes);
    let ids = text.trim_start_matches('\u{feff}').split_whitespace();
    let ids: Vec<String> = ids.map(|id| id.trim_end_matches(".jpg").to_owned()).collect();
    let folder = Location::parse(list.to_string().strip_suffix(&list.location.name()).unwrap_or_default())?;
    let plain =
        |id: &String| id.len() < 100 && id.chars().all(|letter| letter.is_alphanumeric() || "_-.".contains(letter));
    let is_list = ids.iter().all(plain) && text.lines().all(|line| !line.trim().contains(['\t', ' ']));
    match ids.iter().all(plain) && !folder.join("Sentences").list()?.is_empty() {
        true => Ok(Some((folder, ids))),
        false if is_list => {
            Err("a list of Flickr30k ids belongs in the folder that holds Sentences/ and Annotations/").in_file(list)
        }
        false => Ok(None),
    }
}

/// The images' rows, and a hash of all that was read.
pub(super) fn read(folder: &Location, ids: &[String]) -> Result<(Vec<Row>, String)> {
    let read = in_parallel(ids, |id| {
        let files = [folder.join(&format!("Sentences/{id}.txt")), folder.join(&format!("Annotations/{id}.xml"))];
        let contents = [files[0].read()?, files[1].read()?];
        let text = |file: usize| {
            let bytes = contents[file].as_ref().ok_or("the file is missing")?;
            std::str::from_utf8(bytes)
                .map(|text| text.trim_start_matches('\u{feff}'))
                .map_err(|cause| format!("not UTF-8 text: {cause}"))
        };
        let (file, parsed) = match text(0).and_then(|sentences| Image::from_sentences(id, sentences)) {
            Ok(image) => (1, text(1).and_then(|xml| image.with_boxes(xml))),
            Err(fault) => (0, Err(fault)),
        };
        let parsed = parsed.map(|gold| ParsedRow::Labelled(Box::new(gold)));
        let hash = crate::digest(
            &[id.as_bytes(), contents[0].as_deref().unwrap_or_default(), contents[1].as_deref().unwrap_or_default()]
                .concat(),
        );
        Ok((Row { place: Place::of(&Arc::from(files[file].to_string())), parsed }, hash))
    })?;
    let (rows, hashes): (Vec<Row>, String) = read.into_iter().unzip();
    Ok((rows, crate::digest(hashes.as_bytes())))
}

pub(super) struct Image<'a> {
    gold: Gold,
    /// Each entity's chain id, and the types that its mentions give, with repeats.
    chains: Vec<(&'a str, Vec<&'a str>)>,
}

impl<'a> Image<'a> {
    pub fn from_sentences(id: &str, sentences: &'a str) -> Result<Self, String> {
        let scene = Scene {
            image_id: id.into(),
            file_name: Some(format!("{id}.jpg")),
            mentions: Some(Vec::new()),
            ..Scene::default()
        };
        let mut image = Self { gold: Gold { scene, ..Gold::default() }, chains: Vec::new() };
        for (number, line) in (1..).zip(sentences.lines()).filter(|(_, line)| !line.trim().is_empty()) {
            image
                .add_caption(line)
                .ok_or_else(|| format!("line {number}: a mention is not of the form [/EN#chain/type words]"))?;
        }
        Ok(image)
    }

    fn add_caption(&mut self, line: &'a str) -> Option<()> {
        let Gold { scene, entity_of, unlabelled, .. } = &mut self.gold;
        let caption_index = scene.captions.len();
        let mut pieces = line.split("[/EN#");
        let mut text = pieces.next()?.to_owned();
        let mut length = text.chars().count();
        for piece in pieces {
            let (marked, after) = piece.split_once(']')?;
            let (head, words) = marked.split_once(' ')?;
            let (chain, types) = head.split_once('/')?;
            let char_end = length + words.chars().count();
            scene.mentions.as_mut()?.push(Span { caption_index, char_start: length, char_end });
            text.extend([words, after]);
            length = char_end + after.chars().count();
            let last_word = words.split_whitespace().next_back()?.to_lowercase();
            unlabelled.push(chain == "0" && PRONOUNS.split_whitespace().any(|pronoun| pronoun == last_word));
            entity_of.push((chain != "0").then(|| {
                let entity = self.chains.iter().position(|(known, _)| *known == chain).unwrap_or_else(|| {
                    self.chains.push((chain, Vec::new()));
                    self.chains.len() - 1
                });
                self.chains[entity].1.extend(types.split('/'));
                entity
            }));
        }
        scene.captions.push(Caption { caption_id: Some(format!("{}#{caption_index}", scene.image_id)), text });
        Some(())
    }

    pub fn with_boxes(self, xml: &str) -> Result<Gold, String> {
        let Self { mut gold, chains } = self;
        let document = roxmltree::Document::parse(xml).map_err(|cause| format!("not sound XML: {cause}"))?;
        let number = |parent: Option<roxmltree::Node>, name| {
            let text = parent.and_then(|parent| children(parent, name).next()?.text());
            text.and_then(|text| text.trim().parse::<i32>().ok())
                .ok_or_else(|| format!("<{name}> is missing or not a whole number"))
        };
        let size = children(document.root_element(), "size").next();
        [gold.scene.image_width, gold.scene.image_height] =
            ["width", "height"].map(|side| u32::try_from(number(size, side).ok()?).ok());
        let mut boxes = Vec::new();
        for object in children(document.root_element(), "object") {
            if let corners @ Some(_) = children(object, "bndbox").next() {
                boxes.push((
                    [
                        number(corners, "xmin")?,
                        number(corners, "ymin")?,
                        number(corners, "xmax")?,
                        number(corners, "ymax")?,
                    ],
                    object,
                ));
            }
        }
        // The file's own order gives the chains away.
        boxes.sort_by_key(|(corners, _)| *corners);
        gold.scene.regions = (boxes.iter().enumerate())
            .map(|(index, (corners, _))| {
                let [left, top, right, bottom] = corners.map(f64::from);
                Region {
                    region_id: Some(index.to_string()),
                    ..Region::new([left - 1.0, top - 1.0, right - left + 1.0, bottom - top + 1.0], None)
                }
            })
            .collect();
        if chains.len() > 1000 || boxes.len() > 5000 {
            return Err(format!(
                "{} chains and {} boxes are far more than a scene may have",
                chains.len(),
                boxes.len()
            ));
        }
        for (chain, types) in &chains {
            let named = |(_, object): &(_, roxmltree::Node)| {
                children(*object, "name").any(|name| name.text().map(str::trim) == Some(chain))
            };
            let commonest = types.iter().rev().max_by_key(|own| types.iter().filter(|other| other == own).count());
            gold.entities.push(GoldEntity {
                lexical_type: commonest.and_then(|name| LexicalType::from_name(name)),
                links: (0..boxes.len())
                    .filter(|&region| named(&boxes[region]))
                    .map(|region| (RegionIndex(region), None))
                    .collect(),
                further_types: LexicalType::ALL
                    .into_iter()
                    .filter(|kind| types.contains(&kind.name()) && commonest != Some(&kind.name()))
                    .collect(),
                ..GoldEntity::default()
            });
        }
        gold.subsets = subsets_by_boxes(&gold, |a, b| chains[a].1.iter().any(|kind| chains[b].1.contains(kind)));
        gold.close_subsets();
        Ok(gold)
    }
}

fn children<'a, 'text>(
    parent: roxmltree::Node<'a, 'text>,
    name: &'static str,
) -> impl Iterator<Item = roxmltree::Node<'a, 'text>> {
    parent.children().filter(move |child| child.has_tag_name(name))
}

/// Thesis section 3.2.5: a chain is a subset of one of its type that has more boxes, its own among them.
fn subsets_by_boxes(gold: &Gold, share_a_type: impl Fn(usize, usize) -> bool) -> BTreeSet<(usize, usize)> {
    let rect = |&region: &RegionIndex| gold.scene.region(region).rect();
    let is_subset = |&(a, b): &(usize, usize)| {
        let part = &gold.entities[a].links;
        let whole = &gold.entities[b].links;
        let among = |own| {
            whole.keys().any(|other| rect(own).zip(rect(other)).is_some_and(|(own, other)| own.iou(&other) > 0.9))
        };
        (1..whole.len()).contains(&part.len()) && share_a_type(a, b) && part.keys().all(among)
    };
    cells(gold.entities.len(), gold.entities.len()).filter(is_subset).collect()
}
