//! Tables that are held, so that other tables' rows can be completed from them.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::held::{HeldFile, Instance};
use super::matching::Identity;
use crate::error::{InFile, Result};
use crate::formats::discover::Opened;
use crate::formats::picture_key::picture_key;
use crate::formats::search::Findings;
use crate::formats::{Input, Row};
use crate::scene::{ParsedRow, Scene};

/// Reads the shards of one table whole.
pub(in crate::formats) fn hold(shards: Vec<Opened>, findings: &mut Findings) -> Result<HeldFile> {
    let shape = shards[0].source.shape().cloned().unwrap_or_default();
    let file = HeldFile {
        name: shards[0].name.as_str().into(),
        files: shards.iter().flat_map(|shard| shard.origin.files()).cloned().collect(),
        has_captions: shape.has_captions,
        has_boxes: shape.has_boxes,
        unread: shape.unread().map(|column| column.name.clone()).collect(),
        unread_boxes: shape.unread_boxes([]),
        lack_of_captions: shape.unread().next().map(|_| shape.lack_of_captions()),
        names: shards.iter().find_map(|shard| shard.source.category_names()).cloned().unwrap_or_default(),
        ..HeldFile::default()
    };
    let may_overlap = !are_one_writers(&shards);
    let mut holder = Holder { file, ..Holder::default() };
    let mut table = Input::of(shards)?;
    table.passed.clear();
    let mut lines = 0;
    for index in 0..table.units() {
        let unit = table.read_after(index, lines)?;
        lines = unit.lines;
        holder.file.traits.add(&unit.box_traits);
        unit.rows.into_iter().try_for_each(|row| holder.add(row))?;
    }
    findings.warnings.extend(holder.overlap.filter(|_| may_overlap));
    Ok(HeldFile { categories: holder.categories.into_iter().collect(), ..holder.file })
}

/// Spark and DuckDB deal one table's rows over such files, with no regard to their images.
fn are_one_writers(shards: &[Opened]) -> bool {
    let folder = |shard: &Opened| {
        let (folder, name) = shard.name.rsplit_once('/').unwrap_or(("", &shard.name));
        let table = folder.split('/').take_while(|step| !step.contains('=')).collect::<Vec<_>>().join("/");
        (name.starts_with("part-") || name.starts_with("data_") || !shard.partitions.is_empty()).then_some(table)
    };
    let first = folder(&shards[0]);
    first.is_some() && shards.iter().all(|shard| folder(shard) == first)
}

#[derive(Default)]
struct Holder {
    file: HeldFile,
    categories: IndexSet<Option<String>, FxBuildHasher>,
    /// By image: the shard that it was first seen in.
    shards: FxHashMap<usize, std::sync::Arc<str>>,
    overlap: Option<String>,
}

impl Holder {
    fn add(&mut self, Row { place, parsed }: Row) -> Result<()> {
        let parsed = match parsed {
            Ok(parsed) => parsed,
            Err(fault) => {
                self.file.strays.push(format!("{place}: {fault}"));
                return Ok(());
            }
        };
        let index = self
            .file
            .images
            .get_index_of(parsed.image_id())
            .unwrap_or_else(|| self.file.images.insert_full(parsed.image_id().to_owned(), Default::default()).0);
        let first_shard = self.shards.entry(index).or_insert_with(|| place.source.clone());
        if *first_shard != place.source && self.file.has_boxes && self.overlap.is_none() {
            let id = parsed.image_id();
            self.overlap =
                Some(format!("{first_shard} and {} both have boxes for image {id}; all are kept", place.source));
        }
        match parsed.into_scene() {
            Ok(scene) => self.add_scene(index, scene).in_file(&place)?,
            Err(fault) => _ = self.file.images[index].fault.get_or_insert(format!("{place}: {fault}")),
        }
        Ok(())
    }

    fn add_scene(&mut self, index: usize, scene: Scene) -> Result<(), String> {
        let image = &mut self.file.images[index];
        if let Some(fault) = image.identity(&scene.image_id).collision(Identity::of_scene(&scene)) {
            return Err(fault);
        }
        image.describe(scene.file_name, [scene.image_width, scene.image_height]);
        let captions = scene.captions.into_iter();
        image.captions.extend(captions.map(|caption| (caption.caption_id.map(Into::into), caption.text.into())));
        for region in scene.regions.into_iter().filter(|region| !region.detected) {
            let sides = [region.x, region.y, region.width, region.height];
            let (category, _) = self.categories.insert_full(region.category);
            image.features.extend(region.features.map(|features| (image.instances.len(), features)));
            image.instances.push(Instance::new(
                region.region_id.map(Into::into),
                sides,
                region.score,
                category,
                region.crowd,
            ));
        }
        Ok(())
    }
}

/// Whether any of the first images of tables with only captions is in the tables that have boxes too.
pub(in crate::formats) fn share_images(captions: Vec<Opened>, whole: Vec<Opened>) -> Result<bool> {
    const SAMPLED_PIECES: usize = 4;
    let keys = |row: Row| {
        let scene = row.parsed.and_then(ParsedRow::into_scene).ok();
        scene
            .into_iter()
            .flat_map(|scene| [Some(scene.image_id), scene.file_name])
            .flatten()
            .map(|name| picture_key(&name))
    };
    let captions = Input::of(captions)?;
    let mut sample = FxHashSet::default();
    for unit in 0..captions.units().min(SAMPLED_PIECES) {
        sample.extend(captions.read(unit)?.rows.into_iter().flat_map(keys));
    }
    let whole = Input::of(whole)?;
    for unit in 0..whole.units() {
        if whole.read(unit)?.rows.into_iter().flat_map(keys).any(|key| sample.contains(&key)) {
            return Ok(true);
        }
    }
    Ok(false)
}
