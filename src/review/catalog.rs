//! A table's scenes by id, and a summary of each to search.
//!
//! The ids are read at once, which is quick. The summaries need every row, so a thread reads them meanwhile.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use crate::error::{InFile, Result};
use crate::formats::{Input, Options, Reading, Row};
use crate::scene::{Annotation, Gold, LexicalType, Limits, Reviewed, Scene};
use crate::storage::Location;
use crate::table::open_input;
use crate::text::normalised;

const PAGE: usize = 100;

#[derive(Default)]
pub(super) struct Query {
    /// An id, or the starts of words that the captions must all have.
    pub words: String,
    pub lexical_type: String,
    pub category: String,
    pub by_risk: bool,
    pub with_gold: bool,
    pub offset: usize,
}

struct Summary {
    image_id: String,
    first_caption: String,
    /// The captions' words, each after a space.
    words: String,
    types: Vec<LexicalType>,
    categories: Vec<Arc<str>>,
    risk: f32,
    reviewed: Option<Reviewed>,
}

/// One unit's rows.
struct Shelf {
    ids: Vec<String>,
    summaries: OnceLock<Vec<Summary>>,
}

pub(super) struct Catalog {
    name: String,
    input: Arc<Input>,
    /// By unit, each under a key that changes when the unit does.
    shelves: Vec<(String, Arc<Shelf>)>,
    unit_of: HashMap<String, usize>,
    /// Of an output folder: tells whether an update has run.
    version: Option<String>,
}

fn searchable(text: &str) -> String {
    normalised(text)
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .flat_map(|word| [" ", word])
        .collect()
}

fn version(name: &str) -> Option<String> {
    let root = Location::parse(name).ok().filter(|root| matches!(root, Location::Disk(_)))?;
    Some(format!("{:?}", root.join("scenes").canonical().metadata().ok()?.modified().ok()?))
}

impl Catalog {
    pub fn open(name: &str) -> Result<Self> {
        Self::reusing(name, &HashMap::new())
    }

    fn reusing(name: &str, known: &HashMap<String, Arc<Shelf>>) -> Result<Self> {
        let version = version(name);
        let mut input = open_input(&[name.into()], Options { labels: true, ..Options::default() }, Reading::default())?;
        // The page follows updates, so they need not keep the parts that they replace.
        input.findings.outputs.iter_mut().for_each(|output| output.lock = None);
        let input = Arc::new(input);
        let mut shelves = Vec::new();
        let mut unit_of = HashMap::new();
        for (unit, key) in (0..input.units()).map(|unit| (unit, input.unit_key(unit))) {
            let new = || input.ids(unit).map(|ids| Arc::new(Shelf { ids, summaries: OnceLock::new() }));
            let shelf = known.get(&key).cloned().map_or_else(new, Ok)?;
            shelf.ids.iter().for_each(|id| _ = unit_of.entry(id.clone()).or_insert(unit));
            shelves.push((key, shelf));
        }
        if unit_of.is_empty() {
            // Says why, if the rows have no labels.
            input.for_each_gold(&Limits::LOOSEST, |_, _| Ok(()))?;
        }
        let source = Arc::downgrade(&input);
        let unread: Vec<_> = shelves.iter().map(|(_, shelf)| shelf.clone()).collect();
        std::thread::spawn(move || {
            let mut categories = BTreeSet::new();
            for (unit, shelf) in unread.iter().enumerate().filter(|(_, shelf)| shelf.summaries.get().is_none()) {
                let Some(input) = source.upgrade() else { return };
                let rows =
                    input.read(unit).map(|unit| unit.rows).unwrap_or_default().into_iter().filter_map(Row::into_gold);
                let sound = rows.filter(|row| row.check(&Limits::LOOSEST).is_ok());
                let _ = shelf.summaries.set(sound.map(|row| Summary::new(row, &mut categories)).collect());
            }
        });
        Ok(Self { name: name.into(), input, shelves, unit_of, version })
    }

    fn reopen(&mut self) -> Result<()> {
        *self = Self::reusing(&self.name, &self.shelves.iter().cloned().collect())?;
        Ok(())
    }

    /// Reads again, for as long as an update keeps replacing the parts.
    fn steadily<T>(&mut self, read: impl Fn(&Self) -> Result<T>) -> Result<T> {
        let mut outcome =
            if version(&self.name) == self.version { read(self) } else { self.reopen().and_then(|()| read(self)) };
        for _ in 0..5 {
            if outcome.is_err() {
                std::thread::sleep(std::time::Duration::from_millis(40));
                outcome = self.reopen().and_then(|()| read(self));
            }
        }
        outcome
    }

    pub fn scene(&mut self, image_id: &str) -> Result<Option<(Scene, Annotation)>> {
        let row = self.steadily(|catalog| {
            let Some(&unit) = catalog.unit_of.get(image_id) else { return Ok(None) };
            catalog.input.find_in(unit, image_id)
        })?;
        row.map(|row| row.check(&Limits::LOOSEST).in_file(&self.name).map(|()| row.into_annotated())).transpose()
    }

    /// A page of the matching scenes, among those that `within` has too.
    pub fn search(&mut self, query: &Query, within: Option<&Self>) -> Result<Value> {
        self.steadily(|_| Ok(()))?;
        let id = query.words.trim();
        let words = searchable(&query.words);
        let words: Vec<String> = words.split_whitespace().map(|word| format!(" {word}")).collect();
        let summaries = || self.shelves.iter().filter_map(|(_, shelf)| shelf.summaries.get()).flatten();
        let matches = |summary: &&Summary| {
            (summary.image_id.starts_with(id)
                || !words.is_empty() && words.iter().all(|word| summary.words.contains(word)))
                && (query.lexical_type.is_empty() || summary.types.iter().any(|kind| kind.name() == query.lexical_type))
                && (query.category.is_empty() || summary.categories.iter().any(|category| **category == query.category))
                && within.is_none_or(|gold| gold.unit_of.contains_key(&summary.image_id))
        };
        let mut found: Vec<&Summary> = summaries().filter(matches).collect();
        let rank = |summary: &Summary| match summary.reviewed {
            _ if summary.image_id == id => f32::MAX,
            _ if !query.by_risk => 0.0,
            Some(Reviewed::Accepted) => -1.0,
            _ => summary.risk,
        };
        found.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        let scenes = found.iter().skip(query.offset).take(PAGE).map(|summary| {
            json!({ "image_id": summary.image_id, "caption": summary.first_caption, "risk": summary.risk, "reviewed": summary.reviewed })
        });
        let categories: BTreeSet<&str> =
            summaries().flat_map(|summary| &summary.categories).map(|category| &**category).collect();
        Ok(json!({
            "scenes": scenes.collect::<Vec<_>>(), "matches": found.len(), "images": self.unit_of.len(), "categories": categories,
            "exact": self.unit_of.contains_key(id), "whole": self.shelves.iter().all(|(_, shelf)| shelf.summaries.get().is_some()),
        }))
    }
}

impl Summary {
    fn new(row: Gold, known: &mut BTreeSet<Arc<str>>) -> Self {
        let (scene, annotation) = row.into_annotated();
        let names: BTreeSet<&str> = scene.regions.iter().filter_map(|region| region.category.as_deref()).collect();
        let shared = |name: &str| {
            let name = known.get(name).cloned().unwrap_or_else(|| name.into());
            known.insert(name.clone());
            name
        };
        Self {
            first_caption: scene
                .captions
                .first()
                .map(|caption| caption.text.chars().take(120).collect())
                .unwrap_or_default(),
            words: scene.captions.iter().map(|caption| searchable(&caption.text)).collect(),
            types: annotation.entities.iter().map(|entity| entity.lexical_type).collect(),
            categories: names.into_iter().map(shared).collect(),
            risk: crate::eval::risk(&scene, &annotation),
            reviewed: annotation.reviewed,
            image_id: scene.image_id,
        }
    }
}
