//! Tells a table's [`Shape`] from its columns' names and kinds.
//!
//! Mapped names come first, then our own, and then other tools' names whose meaning is certain.

use super::Options;
use super::columns::{Rank, field_of, squeezed};
use super::kind::Kind;
use super::region_field::{REGION_NAMES, RegionField};
use super::shape::{Column, FACTS, OWN_COLUMNS, Passing, Shape, Slot};

/// All of these are squeezed, with the best first.
const FILE_NAMES: &[&str] = &[
    "filename",
    "imagename",
    "imagefile",
    "imagefilename",
    "imagepath",
    "imgpath",
    "image",
    "img",
    "filepath",
    "file",
    "path",
];
/// These count only where no column names the picture. The last two may as well number the rows.
const LESSER_IDS: &[&str] = &["image", "key", "uid", "uuid", "imageurl", "cocourl", "url", "imgid", "id"];
/// Folders of these names give a table of boxes its categories.
const CATEGORY_FOLDERS: &[&str] = &["category", "label", "class"];
const REGION_LISTS: &[&str] = &["regions", "objects", "annotations", "detections", "instances", "predictions", "boxes"];
/// A column of captions, and the columns of which one shows that it is of a layout that calls them so.
const KNOWN_CAPTIONS: [(&str, &[&str]); 5] = [
    ("sentencesraw", &["sentids", "imgid", "cocoid"]),
    ("sentences", &["sentids", "imgid", "cocoid"]),
    ("raw", &["sentids", "imgid", "cocoid"]),
    ("comment", &["commentnumber"]),
    ("txt", &["key"]),
];

struct Recogniser<'a> {
    options: &'a Options,
    /// Each with its squeezed name.
    columns: Vec<(Column, compact_str::CompactString)>,
}

impl Shape {
    /// `constants` are the names and values that the table's folders give its rows.
    pub fn of(
        columns: impl IntoIterator<Item = (String, Kind)>,
        constants: &[(&str, &str)],
        options: &Options,
    ) -> Result<Self, String> {
        let column = |(name, kind): (String, Kind)| {
            let key = squeezed(&name);
            (Column { name, kind, slot: None, passing: Passing::AsItIs, is_recognised: false }, key)
        };
        let mut table = Recogniser { options, columns: columns.into_iter().map(column).collect() };
        let own_count = table.columns.len();
        let is_category = |name: &str| {
            field_of(REGION_NAMES, name, options).is_some_and(|(names, _)| names.field == RegionField::Category)
        };
        let lacks_category = !table.columns.iter().any(|(column, _)| is_category(&column.name));
        // Any folder above the table may have such a name, so only ours and mapped ones count.
        let counts = |name: &str| {
            OWN_COLUMNS[..4].iter().any(|(ours, _)| *ours == name)
                || options.columns.values().any(|theirs| theirs == name)
                || lacks_category && CATEGORY_FOLDERS.contains(&name)
        };
        let is_new =
            |&&(name, _): &&(&str, &str)| counts(name) && !options.is_of_version_1() && table.find(name).is_none();
        let constants: Vec<_> = constants.iter().filter(is_new).collect();
        table.columns.extend(constants.iter().map(|(name, _)| column((name.to_string(), Kind::Text))));

        table.take_own_names();
        if !options.is_of_version_1() {
            table.recognise_others();
        }
        let mut shape = table.summary();
        let mut columns = table.columns.into_iter().map(|(column, _)| column);
        shape.columns = columns.by_ref().take(own_count).map(|column| (column.name.clone(), column)).collect();
        shape.constants = columns.zip(constants).map(|(column, (_, value))| (column, value.to_string())).collect();
        // Beside captions, such a folder is the row's own and passes through.
        shape.constants.retain(|(column, _)| match column.slot {
            Some(Slot::OfBox(_, rank)) => rank == Rank::Mapped || !shape.has_captions,
            slot => slot.is_some(),
        });
        shape.check(options)?;
        Ok(shape)
    }
}

impl Recogniser<'_> {
    fn find(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|(column, _)| column.name == name)
    }

    fn is_free(&self, at: usize) -> bool {
        self.columns[at].0.slot.is_none() && self.columns[at].0.passing == Passing::AsItIs
    }

    fn mapped(&self, ours: &str) -> Option<usize> {
        self.find(self.options.columns.get(ours).filter(|theirs| !theirs.is_empty())?).filter(|&at| self.is_free(at))
    }

    fn holder_of(&self, slot: Slot) -> Option<&Column> {
        self.columns.iter().map(|(column, _)| column).find(|column| column.slot == Some(slot))
    }

    fn has(&self, slot: Slot) -> bool {
        self.holder_of(slot).is_some()
    }

    fn has_any(&self, names: &[&str]) -> bool {
        self.columns.iter().any(|(_, key)| names.contains(&key.as_str()))
    }

    /// `--column image_id=file_name`, where there is one.
    fn goes_by_file_name(&self) -> bool {
        self.options.goes_by_file_name() && (self.has_any(FILE_NAMES) || self.options.columns.contains_key("file_name"))
    }

    fn take(&mut self, at: usize, slot: Slot) {
        let column = &mut self.columns[at].0;
        column.slot = Some(slot);
        column.passing = Passing::No;
    }

    /// Gives a slot its mapped column, and sets aside the one that has our name for it.
    fn take_mapped(&mut self, ours: &str, slot: Slot) {
        let is_off = self.options.is_switched_off(ours) || slot == Slot::ImageId && self.goes_by_file_name();
        let mapped = self.mapped(ours).filter(|_| !is_off);
        if let Some(at) = mapped {
            self.take(at, slot);
        }
        if let Some(own) = self.find(ours).filter(|&own| (is_off || mapped.is_some()) && self.is_free(own)) {
            self.columns[own].0.passing = Passing::Renamed;
        }
    }

    fn take_ours(&mut self, ours: &str, slot: Slot) {
        if let Some(at) = self.find(ours).filter(|&at| self.is_free(at) && !self.has(slot)) {
            self.take(at, slot);
        }
    }

    /// A detector that is prompted in words may call its categories `text`, as captions are called too.
    fn take_mapped_category(&mut self) {
        let names: Vec<String> = self.columns.iter().map(|(column, _)| column.name.clone()).collect();
        let is_box = !self.options.is_of_version_1() && RegionField::are_among(&names, self.options);
        if let Some(at) = self.mapped("category").filter(|&at| is_box && matches!(&*names[at], "text" | "caption")) {
            self.take(at, Slot::OfBox(RegionField::Category, Rank::Mapped));
        }
    }

    fn take_own_names(&mut self) {
        self.take_mapped_category();
        OWN_COLUMNS.iter().for_each(|&(ours, slot)| self.take_mapped(ours, slot));
        OWN_COLUMNS.iter().for_each(|&(ours, slot)| self.take_ours(ours, slot));
        for ours in ["caption", "text"] {
            if !self.has(Slot::Captions) {
                self.take_mapped(ours, Slot::Captions);
            }
        }
        ["caption", "text"].iter().for_each(|ours| self.take_ours(ours, Slot::Captions));
        if self.options.changes {
            self.take_ours("deleted", Slot::Deleted);
        }
        self.take_caption_id();
        self.take_facts();
    }

    /// Our own facts are labels. Anything else of that name passes through, and makes way for ours.
    fn take_facts(&mut self) {
        let Some(at) = self.find(FACTS).filter(|&at| self.is_free(at) && !self.options.is_of_version_1()) else {
            return;
        };
        let looks_ours = match &self.columns[at].0.kind {
            Kind::List(item) => match &**item {
                Kind::Object(keys) => ["subject", "predicate"].iter().all(|ours| keys.iter().any(|key| key == ours)),
                other => *other == Kind::Unknown,
            },
            _ => false,
        };
        if looks_ours && (self.options.labels || self.has(Slot::Solved)) {
            self.take(at, Slot::Facts);
        } else {
            self.columns[at].0.passing = Passing::Renamed;
        }
    }

    fn take_caption_id(&mut self) {
        if self.has_row_per_caption() && !self.has(Slot::CaptionId) {
            self.take_mapped("caption_id", Slot::CaptionId);
            self.take_ours("caption_id", Slot::CaptionId);
        }
    }

    fn has_row_per_caption(&self) -> bool {
        self.holder_of(Slot::Captions).is_some_and(|column| !matches!(column.kind, Kind::List(_) | Kind::Unknown))
    }

    /// Gives an empty slot the free column that has the best of these names, and a kind that fits.
    fn recognise(&mut self, slot: Slot, names: &[&str], fits: impl Fn(&Kind) -> bool) {
        let is_it =
            |name: &str, at: usize| self.is_free(at) && self.columns[at].1 == name && fits(&self.columns[at].0.kind);
        let found = names.iter().find_map(|name| (0..self.columns.len()).find(|&at| is_it(name, at)));
        if let Some(at) = found.filter(|_| !self.has(slot) && !self.options.is_switched_off(slot.name())) {
            self.take_recognised(at, slot);
        }
    }

    /// It goes on passing through beside captions, since our reading of it may be only a part of it. But SQL cannot
    /// tell `Image_ID` from `image_id`.
    fn take_recognised(&mut self, at: usize, slot: Slot) {
        let is_respelt = !matches!(slot, Slot::OfBox(..)) && self.columns[at].0.name.eq_ignore_ascii_case(slot.name());
        let stays = self.has(Slot::Captions) && !is_respelt && !matches!(slot, Slot::Captions | Slot::CaptionId);
        let column = &mut self.columns[at].0;
        column.slot = Some(slot);
        column.is_recognised = column.name != slot.name();
        column.passing = if stays { Passing::AsItIs } else { Passing::No };
    }

    fn recognise_others(&mut self) {
        self.recognise_captions();
        let options = self.options;
        self.recognise(Slot::Regions, REGION_LISTS, |kind| holds_boxes(kind, options));

        let has_own_file_name = self.has(Slot::FileName);
        if !self.goes_by_file_name() {
            self.recognise(Slot::ImageId, &["imageid"], Kind::is_single);
            if !has_own_file_name {
                self.recognise(Slot::ImageId, &["cocoid"], Kind::is_single);
            }
        }
        self.recognise(Slot::FileName, FILE_NAMES, |kind| *kind == Kind::Text);
        if !self.has(Slot::FileName) && !self.goes_by_file_name() {
            self.recognise(Slot::ImageId, LESSER_IDS, Kind::is_single);
        }
        self.recognise(Slot::FileName, FILE_NAMES, Kind::is_picture);

        if !self.has(Slot::Regions) && !self.options.is_switched_off("regions") {
            self.recognise_own_box();
        }
        self.recognise(Slot::ImageWidth, &["imagewidth", "imgwidth", "imgw", "width"], Kind::is_single);
        self.recognise(Slot::ImageHeight, &["imageheight", "imgheight", "imgh", "height"], Kind::is_single);
        if !self.has(Slot::ImageWidth) && !self.options.is_switched_off("image_width") {
            let is_size = |kind: &Kind| matches!(kind, Kind::Object(keys) if keys.contains(&"width".into()) && keys.contains(&"height".into()));
            self.recognise(Slot::ImageSize, &["imagesize", "image", "size"], is_size);
        }
    }

    fn recognise_captions(&mut self) {
        self.recognise(Slot::Captions, &["captions", "caption", "text"], |_| true);
        for (name, companions) in KNOWN_CAPTIONS {
            if self.has_any(companions) {
                self.recognise(Slot::Captions, &[name], |_| true);
            }
        }
        if !self.has(Slot::Captions) {
            for at in 0..self.columns.len() {
                if self.is_free(at) && is_numbered_caption(&self.columns[at].1) {
                    self.take_recognised(at, Slot::Captions);
                }
            }
        }
        self.take_caption_id();
        if self.has_row_per_caption() {
            self.recognise(Slot::CaptionId, &["captionid"], Kind::is_single);
        }
    }

    /// Where the row's columns are those of a box, or lists with a value for each of its boxes.
    fn recognise_own_box(&mut self) {
        use RegionField::*;
        let named = (0..self.columns.len()).filter(|&at| self.is_free(at)).filter_map(|at| {
            let (names, rank) = field_of(REGION_NAMES, &self.columns[at].0.name, self.options)?;
            Some((at, names.field, rank))
        });
        let mut found: Vec<(usize, RegionField, Rank)> = named.collect();
        let kind = |at: usize| &self.columns[at].0.kind;
        found.retain(|&(at, field, _)| {
            !matches!(field, Bbox | Corners) || !matches!(kind(at), Kind::Number | Kind::Other)
        });

        // A bare `width` is the picture's, if the box has no need of it.
        let is_bare = |&(at, _, rank): &(usize, RegionField, Rank)| {
            rank != Rank::Mapped && matches!(self.columns[at].1.as_str(), "width" | "height")
        };
        let place_a_box =
            |found: &[_]| RegionField::place_a_box(|wanted| found.iter().any(|&(_, field, _)| field == wanted));
        let without_bare: Vec<_> = found.iter().copied().filter(|column| !is_bare(column)).collect();
        if place_a_box(&without_bare) {
            found = without_bare;
        } else if !place_a_box(&found) {
            return;
        }

        // Beside lists of boxes, a single `label` or `score` is the row's. Beside captions, so are an `id` and a `name`.
        let is_list = |at: usize| matches!(kind(at), Kind::List(_));
        let has_lists = found.iter().any(|&(at, field, _)| match (field, kind(at)) {
            (Bbox | Corners, Kind::List(item)) => matches!(**item, Kind::List(_) | Kind::Unknown),
            (field, _) => matches!(field, X | X1 | CentreX) && is_list(at),
        });
        let is_of_row = |at: usize| self.has(Slot::Captions) && matches!(self.columns[at].1.as_str(), "id" | "name");
        found.retain(|&(at, field, rank)| {
            let is_usual = !is_of_row(at) && (matches!(field, Bbox | Corners | Features) || is_list(at) == has_lists);
            rank == Rank::Mapped || is_usual || *kind(at) == Kind::Unknown && !is_of_row(at)
        });
        for (at, field, rank) in found {
            self.take_recognised(at, Slot::OfBox(field, rank));
            self.columns[at].0.is_recognised &= rank != Rank::Mapped;
        }
    }

    /// All but the columns themselves.
    fn summary(&self) -> Shape {
        let is_box = |(column, _): &(Column, _)| matches!(column.slot, Some(Slot::Regions | Slot::OfBox(..)));
        Shape {
            has_ids: self.has(Slot::ImageId),
            has_captions: self.has(Slot::Captions) || self.has(Slot::Deleted),
            has_boxes: self.columns.iter().any(is_box),
            row_per_caption: self.has_row_per_caption(),
            guesses_file_name: self.holder_of(Slot::FileName).is_some_and(|column| column.is_recognised),
            is_output: self.has(Slot::Solved) && self.has(Slot::GivenMentions),
            ..Shape::default()
        }
    }
}

impl Shape {
    /// What a key that is not read is read as in a row that lacks the usual one, as when two shards were joined.
    pub fn stands_in_for(
        &self,
        name: &str,
        kind: impl FnOnce() -> Kind,
        filled: &[Slot],
        options: &Options,
    ) -> Option<Slot> {
        let is_open = |slot: Slot| {
            self.column_for(slot).is_some_and(|usual| options.columns.values().all(|theirs| *theirs != usual.name))
        };
        let slot = match name {
            _ if options.is_of_version_1() => return None,
            "captions" | "caption" | "text" => Slot::Captions,
            _ if REGION_LISTS.contains(&name) => Slot::Regions,
            _ => return None,
        };
        (!filled.contains(&slot) && is_open(slot) && (slot == Slot::Captions || holds_boxes(&kind(), options)))
            .then_some(slot)
    }
}

/// Whether a column of this name says which image a row is of.
pub(crate) fn names_images(name: &str) -> bool {
    let key = squeezed(name);
    [FILE_NAMES, LESSER_IDS, &["imageid", "cocoid"]].iter().any(|names| names.contains(&key.as_str()))
}

/// As `caption_2` is.
pub(crate) fn is_numbered_caption(name: &str) -> bool {
    squeezed(name).strip_prefix("caption").is_some_and(|rest| rest.parse::<u16>().is_ok())
}

/// An empty list may as well.
fn holds_boxes(kind: &Kind, options: &Options) -> bool {
    RegionField::are_among(kind.keys(), options) || *kind == Kind::List(Box::new(Kind::Unknown))
}
