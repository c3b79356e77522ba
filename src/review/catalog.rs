//! A table's scenes by id, which follows the table as it changes.
//!
//! The ids are read at once, which is quick. The summaries need every row, so a thread reads them meanwhile.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock, Weak};

use super::differences;
use super::summary::Summary;
use crate::error::{InFile, Result};
use crate::formats::{Input, Options, Reading, Row};
use crate::scene::{Gold, Limits, ParsedRow};
use crate::storage::Location;
use crate::table::folder::{SCENES, SUCCESS};
use crate::table::open_stored_rows;

/// One unit's rows.
struct Shelf {
    /// Each with whether its row can be read.
    ids: Vec<(String, bool)>,
    summaries: OnceLock<Vec<Summary>>,
}

/// The table at one moment.
pub(super) struct Index {
    input: Input,
    places: HashMap<String, Place>,
    /// Changes when the table does.
    revision: String,
}

struct Place {
    /// Of the image's first row.
    unit: usize,
    is_repeated: bool,
}

pub(super) struct Catalog {
    name: String,
    pub index: Arc<Index>,
    /// By unit, each under a key that changes when the unit does.
    shelves: Vec<(String, Arc<Shelf>)>,
    /// What the summaries are compared with.
    gold: Option<Arc<Index>>,
    /// Whether a thread has been started for them.
    is_summarising: bool,
    /// Each correction asks for its row again, which would mean reading its whole unit.
    last_row: Option<Gold>,
}

/// Of a file or an output folder on a disk. Anything else is taken not to change.
pub(super) fn revision(name: &str) -> String {
    let Ok(root @ Location::Disk(_)) = Location::parse(name) else { return String::new() };
    let places = [root.join(SCENES), root.join(SUCCESS), root];
    let changed = |place: Location| place.canonical().metadata().and_then(|found| found.modified()).ok();
    format!("{:?}", places.map(changed))
}

impl Index {
    pub fn has(&self, image_id: &str) -> bool {
        self.places.contains_key(image_id)
    }

    pub fn images(&self) -> usize {
        self.places.len()
    }

    pub fn is_repeated(&self, image_id: &str) -> bool {
        self.places.get(image_id).is_some_and(|place| place.is_repeated)
    }

    /// The sound rows of these images. Each unit that has any is read once.
    fn rows<'a>(&self, images: impl Iterator<Item = &'a str>) -> HashMap<String, Gold> {
        let images: BTreeSet<&str> = images.collect();
        let units: BTreeSet<usize> = images.iter().filter_map(|&id| Some(self.places.get(id)?.unit)).collect();
        let rows = units.into_iter().flat_map(|unit| self.sound_rows(unit));
        let wanted = rows.filter(|row| images.contains(&*row.scene.image_id));
        // In reverse, so that an image's first row stays.
        wanted.map(|row| (row.scene.image_id.clone(), row)).rev().collect()
    }

    fn sound_rows(&self, unit: usize) -> Vec<Gold> {
        let rows = self.input.read(unit).map(|unit| unit.rows).unwrap_or_default();
        rows.into_iter().filter_map(Row::into_gold).filter(|row| row.check(&Limits::LOOSEST).is_ok()).collect()
    }
}

impl Catalog {
    pub fn open(name: &str, gold: Option<Arc<Index>>) -> Result<Self> {
        Self::reusing(name, gold, &HashMap::new())
    }

    fn reusing(name: &str, gold: Option<Arc<Index>>, known: &HashMap<String, Arc<Shelf>>) -> Result<Self> {
        let revision = revision(name);
        let mut input =
            open_stored_rows(&[name.into()], Options { labels: true, ..Options::default() }, Reading::default())?;
        // The page follows updates, so they need not keep the parts that they replace.
        input.findings.outputs.iter_mut().for_each(|output| output.lock = None);
        let mut shelves = Vec::new();
        let mut places = HashMap::<String, Place>::new();
        for unit in 0..input.units() {
            let key = format!("{} {}", input.unit_key(unit), gold.as_ref().map_or("", |gold| &gold.revision));
            let new = || input.ids_and_soundness(unit).map(|ids| Arc::new(Shelf { ids, summaries: OnceLock::new() }));
            let shelf = known.get(&key).cloned().map_or_else(new, Ok)?;
            for (id, _) in &shelf.ids {
                places
                    .entry(id.clone())
                    .and_modify(|first| first.is_repeated = true)
                    .or_insert(Place { unit, is_repeated: false });
            }
            shelves.push((key, shelf));
        }
        if !shelves.iter().flat_map(|(_, shelf)| &shelf.ids).any(|&(_, is_sound)| is_sound) {
            // Says why, if the rows have no labels.
            input.for_each_gold(&Limits::LOOSEST, |_, _| Ok(()))?;
        }
        Ok(Self {
            name: name.into(),
            index: Arc::new(Index { input, places, revision }),
            shelves,
            gold,
            is_summarising: false,
            last_row: None,
        })
    }

    /// Starts to read the summaries that it lacks. After a correction those are few, and it waits for them, so that the
    /// list never has a gap.
    pub fn summarise(&mut self) {
        const FEW: usize = 4;
        if std::mem::replace(&mut self.is_summarising, true) {
            return;
        }
        let index = Arc::downgrade(&self.index);
        let shelves: Vec<_> = self.shelves.iter().map(|(_, shelf)| shelf.clone()).collect();
        let gold = self.gold.clone();
        if shelves.iter().filter(|shelf| shelf.summaries.get().is_none()).count() <= FEW {
            summarise(&index, shelves, gold.as_deref());
        } else {
            std::thread::spawn(move || summarise(&index, shelves, gold.as_deref()));
        }
    }

    fn reopen(&mut self) -> Result<()> {
        *self = Self::reusing(&self.name, self.gold.clone(), &self.shelves.iter().cloned().collect())?;
        Ok(())
    }

    /// Opens it again if the table or gold has changed.
    pub fn follow(&mut self, gold: Option<Arc<Index>>) -> Result<()> {
        let has_other_gold = gold.as_ref().map(|gold| &gold.revision) != self.gold.as_ref().map(|gold| &gold.revision);
        if has_other_gold || revision(&self.name) != self.index.revision {
            self.gold = gold;
            self.steadily(Self::reopen)?;
        }
        Ok(())
    }

    /// Tries again, for as long as an update keeps replacing the parts.
    fn steadily<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let mut outcome = read(self);
        for _ in 0..5 {
            if outcome.is_err() {
                std::thread::sleep(std::time::Duration::from_millis(40));
                outcome = self.reopen().and_then(|()| read(self));
            }
        }
        outcome
    }

    /// The image's first row, checked.
    pub fn row(&mut self, image_id: &str) -> Result<Option<Gold>> {
        if self.last_row.as_ref().is_some_and(|row| row.scene.image_id == image_id) {
            return Ok(self.last_row.clone());
        }
        let row = self.steadily(|Self { index, .. }| {
            let Some(place) = index.places.get(image_id) else { return Ok(None) };
            Ok(index.input.read(place.unit)?.rows.into_iter().find(|row| row.image_id() == Some(image_id)))
        })?;
        let checked = |row: Row| {
            row.parsed.and_then(ParsedRow::into_gold).and_then(|row| row.check(&Limits::LOOSEST).map(|()| row))
        };
        self.last_row = row.map(checked).transpose().in_file(&self.name)?;
        Ok(self.last_row.clone())
    }

    /// One for each image that has been read so far, in the table's order.
    pub fn summaries(&self) -> impl Iterator<Item = &Summary> {
        let mut repeated = BTreeSet::new();
        let all = self.shelves.iter().filter_map(|(_, shelf)| shelf.summaries.get()).flatten();
        let has_repeats = self.shelves.iter().map(|(_, shelf)| shelf.ids.len()).sum::<usize>() > self.index.images();
        all.filter(move |own| !has_repeats || !self.index.is_repeated(&own.image_id) || repeated.insert(&own.image_id))
    }

    pub fn is_summarised(&self) -> bool {
        self.shelves.iter().all(|(_, shelf)| shelf.summaries.get().is_some())
    }
}

/// It ends early if the catalog has been opened again.
fn summarise(index: &Weak<Index>, shelves: Vec<Arc<Shelf>>, gold: Option<&Index>) {
    let mut categories = BTreeSet::new();
    for (unit, shelf) in shelves.iter().enumerate().filter(|(_, shelf)| shelf.summaries.get().is_none()) {
        let Some(index) = index.upgrade() else { return };
        let golds = gold.map(|gold| gold.rows(shelf.ids.iter().map(|(id, _)| id.as_str()))).unwrap_or_default();
        let summary = |row: Gold| {
            let differs =
                golds.get(&row.scene.image_id).is_some_and(|gold| !differences::from_gold(&row, gold).is_empty());
            Summary::new(row, differs, &mut categories)
        };
        let _ = shelf.summaries.set(index.sound_rows(unit).into_iter().map(summary).collect());
    }
}
