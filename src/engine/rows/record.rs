//! One row on its way to a scene, filled a column at a time from JSON or Arrow alike.

use serde::Deserialize;
use serde::de::value::StrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, IgnoredAny};

use super::Options;
use super::caption::Captions;
use super::categories::CategoryNames;
use super::labels::{Labels, MentionRecord, Mentions};
use super::region::{BoxTraits, FieldValue, RegionValues, Regions};
use super::scalar::Scalar;
use super::shape::{Shape, Slot};
use super::value::Read;
use crate::scene::{Caption, ParsedRow, Region, Scene};

/// Longer text in a column such as `image` is the picture itself.
const LONGEST_GUESSED_NAME: usize = 2048;

/// All that it takes to read one table's rows.
#[derive(Debug)]
pub(crate) struct RowReader {
    pub options: std::sync::Arc<Options>,
    pub shape: Shape,
    /// The table's own names for its categories.
    pub categories: Option<CategoryNames>,
}

pub(crate) struct Record<'a> {
    reader: &'a RowReader,
    traits: &'a mut BoxTraits,
    /// Whether it takes only what says which image it is of, since the rest has a fault.
    only_identity: bool,
    image_id: Scalar,
    file_name: Scalar,
    image_width: Scalar,
    image_height: Scalar,
    captions: Option<Vec<Caption>>,
    caption_id: Scalar,
    regions: Vec<Region>,
    /// Where the row's own columns are a box's fields.
    own_box: Option<Box<RegionValues>>,
    mentions: Option<Vec<MentionRecord>>,
    labels: Labels,
    pub extra: Scalar,
    deleted: Scalar,
}

impl RowReader {
    /// `fill` gives a record the row's columns. `place` names a row of a table without ids.
    pub fn read(
        &self,
        traits: &mut BoxTraits,
        place: impl FnOnce() -> String,
        fill: impl Fn(&mut Record) -> Result<(), String>,
    ) -> Result<ParsedRow, String> {
        let filled = |record: &mut Record| {
            for (column, value) in &self.shape.constants {
                let text = StrDeserializer::<serde::de::value::Error>::new(value);
                record.seed(column.slot, &column.name).deserialize(text).map_err(|cause| cause.to_string())?;
            }
            fill(record)
        };
        let mut record = Record::new(self, traits, false);
        filled(&mut record).and_then(|()| record.finish(place)).or_else(|reason| {
            let mut identity = Record::new(self, traits, true);
            let image_id = filled(&mut identity).ok().and_then(|()| identity.image_id().ok()?);
            ParsedRow::faulty(image_id, reason)
        })
    }
}

impl<'a> Record<'a> {
    fn new(reader: &'a RowReader, traits: &'a mut BoxTraits, only_identity: bool) -> Self {
        Self {
            reader,
            traits,
            only_identity,
            image_id: Scalar::Null,
            file_name: Scalar::Null,
            image_width: Scalar::Null,
            image_height: Scalar::Null,
            captions: None,
            caption_id: Scalar::Null,
            regions: Vec::new(),
            own_box: None,
            mentions: None,
            labels: Labels::default(),
            extra: Scalar::Null,
            deleted: Scalar::Null,
        }
    }

    pub fn wants(&self, slot: Slot) -> bool {
        match slot {
            Slot::ImageId | Slot::FileName => true,
            _ if self.only_identity => false,
            _ => self.reader.options.labels || !slot.is_label(),
        }
    }

    /// Takes the value of the column `name`.
    pub fn seed<'b>(&'b mut self, slot: Option<Slot>, name: &'b str) -> ColumnValue<'b, 'a> {
        ColumnValue { slot: slot.filter(|&slot| self.wants(slot)), record: self, name }
    }

    /// A table without ids names its rows by their pictures.
    fn image_id(&mut self) -> Result<Option<String>, String> {
        if self.reader.shape.guesses_file_name
            && matches!(&self.file_name, Scalar::Text(name) if name.len() > LONGEST_GUESSED_NAME)
        {
            self.file_name = Scalar::Null;
        }
        let id = match std::mem::take(&mut self.image_id) {
            Scalar::Null if !self.reader.shape.has_ids => self.file_name.clone(),
            id => id,
        };
        Ok(id.name("image_id")?.filter(|id| !id.is_empty()))
    }

    fn finish(mut self, place: impl FnOnce() -> String) -> Result<ParsedRow, String> {
        let RowReader { options, shape, .. } = self.reader;
        // A change's place in its file says nothing of which image it is, and nor does a caption's or a box's.
        let is_whole_image = !shape.row_per_caption || shape.has_lone_captions;
        let goes_by_place = !shape.has_ids && !options.changes && shape.has_captions && is_whole_image;
        let image_id = self.image_id()?.or_else(|| goes_by_place.then(place)).ok_or("image_id is missing")?;
        if self.deleted.flag("deleted")? {
            return Ok(ParsedRow::Deletion(image_id));
        }
        if self.deleted != Scalar::Null && self.captions.is_none() {
            return Err("it is not deleted and has no captions; a row replaces all of its image".into());
        }
        let mut captions = self.captions.unwrap_or_default();
        if let [only @ Caption { caption_id: None, .. }] = &mut captions[..] {
            only.caption_id = self.caption_id.name("caption_id")?;
        }
        if let Some(values) = self.own_box {
            Regions { list: &mut self.regions, reader: self.reader, traits: self.traits }
                .add_one_or_several(*values)?;
        }
        let keeps_own_spans = shape.is_output && !options.labels && !options.is_of_version_1();
        if keeps_own_spans && self.mentions.iter().flatten().any(|mention| mention.is_stale(&captions)) {
            return Err("its captions have changed since its `mentions` were found; leave that column out".into());
        }
        let scene = Scene {
            image_id,
            file_name: self.file_name.name("file_name")?,
            image_width: self.image_width.whole("image_width")?,
            image_height: self.image_height.whole("image_height")?,
            captions,
            regions: self.regions,
            mentions: self.mentions.as_ref().map(|mentions| mentions.iter().map(|mention| mention.span).collect()),
            extra: self.extra.name("extra").unwrap_or_default(),
        };
        match options.labels {
            true => Ok(ParsedRow::Labelled(Box::new(self.labels.into_gold(scene, self.mentions)?))),
            false => Ok(ParsedRow::Input(scene)),
        }
    }
}

#[derive(Deserialize, Default)]
#[serde(default, expecting = "an image's size with a width and a height")]
struct ImageSize {
    width: Scalar,
    height: Scalar,
}

pub(crate) struct ColumnValue<'a, 'row> {
    record: &'a mut Record<'row>,
    slot: Option<Slot>,
    name: &'a str,
}

impl<'de> DeserializeSeed<'de> for ColumnValue<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, value: D) -> Result<(), D::Error> {
        let record = self.record;
        let options = &*record.reader.options;
        let mut regions = Regions { list: &mut record.regions, reader: record.reader, traits: record.traits };
        let Some(slot) = self.slot else { return IgnoredAny::deserialize(value).map(drop) };
        match slot {
            Slot::ImageId => record.image_id = Scalar::deserialize(value)?,
            Slot::FileName => record.file_name = Scalar::deserialize(value)?,
            Slot::ImageWidth => record.image_width = Scalar::deserialize(value)?,
            Slot::ImageHeight => record.image_height = Scalar::deserialize(value)?,
            Slot::ImageSize => {
                let size = Option::<ImageSize>::deserialize(value)?.unwrap_or_default();
                (record.image_width, record.image_height) = (size.width, size.height);
            }
            Slot::Captions => {
                Read(Captions { list: &mut record.captions, options, is_in_list: false }).deserialize(value)?
            }
            Slot::CaptionId => record.caption_id = Scalar::deserialize(value)?,
            Slot::Regions => Read(&mut regions).deserialize(value)?,
            Slot::OfBox(field, rank) => {
                let values = record.own_box.get_or_insert_default();
                Read(FieldValue { regions: &mut regions, values, field, rank, key: self.name }).deserialize(value)?;
            }
            Slot::Mentions => record.mentions = Read(Mentions(options)).deserialize(value)?,
            Slot::Entities => record.labels.entities = Deserialize::deserialize(value)?,
            Slot::Relations => record.labels.relations = Deserialize::deserialize(value)?,
            Slot::Facts => record.labels.facts = Deserialize::deserialize(value)?,
            Slot::Solved => record.labels.solved = Deserialize::deserialize(value)?,
            Slot::Reviewed => record.labels.reviewed = Deserialize::deserialize(value)?,
            Slot::GivenMentions => record.labels.given_mentions = Deserialize::deserialize(value)?,
            Slot::Extra => record.extra = Scalar::deserialize(value)?,
            Slot::Deleted => record.deleted = Scalar::deserialize(value)?,
        }
        Ok(())
    }
}
