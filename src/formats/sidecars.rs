//! Folders of pictures as img2dataset leaves them: a Parquet file for each shard, and text files beside each picture.

use arrow::array::AsArray;
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

use super::picture::without_picture_extension;
use super::{Unit, refusals};
use crate::error::{Error, InFile, Result};
use crate::scene::ParsedRow;
use crate::storage::{File, Location, in_parallel};

const LONGEST_SIDECAR: u64 = 1 << 20;

/// How a shard's pictures are named after its rows' keys.
#[derive(Debug, Clone)]
pub(super) struct PictureNames {
    /// From the input folder.
    shard: String,
    extension: String,
}

impl PictureNames {
    pub fn name_rows(&self, unit: &mut Unit) {
        let keys = unit.passed.iter().find(|(name, _)| name == "key").and_then(|(_, keys)| keys.as_string_opt::<i32>());
        for (row, key) in unit.rows.iter_mut().zip(keys.into_iter().flatten()) {
            if let Some((scene, key)) = row.parsed.as_mut().ok().and_then(ParsedRow::scene_mut).zip(key) {
                scene.file_name.get_or_insert_with(|| format!("{}/{key}{}", self.shard, self.extension));
            }
        }
    }
}

/// Takes all that belongs to img2dataset's shards out of a folder's files. Returns each shard's Parquet file.
pub(super) fn take_shards(folder: &Location, files: &mut Vec<File>) -> Vec<(File, Option<PictureNames>)> {
    let path = |file: &File| file.location.below(folder);
    let is_numbered = |stem: &&str| {
        stem.rsplit('/').next().is_some_and(|name| name.len() >= 5 && name.bytes().all(|byte| byte.is_ascii_digit()))
    };
    let shard_of = |file: &File| {
        let path = path(file);
        let beside = ["_stats.json", ".tar", ".tfrecord"].iter().find_map(|end| path.strip_suffix(end));
        let is_sample = without_picture_extension(&path).is_some() || path.ends_with(".txt") || path.ends_with(".json");
        beside
            .or(path.rsplit_once('/').filter(|_| is_sample).map(|(shard, _)| shard))
            .filter(is_numbered)
            .map(str::to_owned)
    };
    let table_of = |file: &File| path(file).strip_suffix(".parquet").filter(is_numbered).map(str::to_owned);

    // By shard: the names of its pictures, if it has any.
    let mut shards: FxHashMap<String, Option<PictureNames>> =
        files.iter().filter_map(table_of).map(|shard| (shard, None)).collect();
    files.retain(|file| {
        let Some((shard, names)) = shard_of(file).and_then(|shard| Some((shard.clone(), shards.get_mut(&shard)?)))
        else {
            return !shard_of(file).is_some_and(|_| path(file).ends_with("_stats.json"));
        };
        let name = file.location.name();
        if let Some(stem) = without_picture_extension(&name) {
            names.get_or_insert_with(|| PictureNames { shard, extension: name[stem.len()..].to_owned() });
        }
        false
    });
    let tables = files.extract_if(.., |file| table_of(file).is_some());
    tables
        .map(|file| (table_of(&file).and_then(|shard| shards.remove(&shard)?), file))
        .map(|(names, file)| (file, names))
        .collect()
}

/// A picture with its caption in a text file of its own name, and perhaps more of it in a JSON file.
pub(super) struct Sidecars {
    /// From the input folder.
    picture: String,
    caption: File,
    details: Option<File>,
}

/// Takes those out of a folder's files.
pub(super) fn take_sidecars(folder: &Location, files: &mut Vec<File>) -> Result<Vec<Sidecars>> {
    let mut by_path: indexmap::IndexMap<String, Option<File>> =
        files.drain(..).map(|file| (file.location.below(folder), Some(file))).collect();
    let pictures: Vec<String> =
        by_path.keys().filter(|path| without_picture_extension(path).is_some()).cloned().collect();
    let mut found = Vec::new();
    for picture in pictures {
        let stem = without_picture_extension(&picture).unwrap_or_default();
        let mut take = |extension: &str| by_path.get_mut(&format!("{stem}.{extension}"))?.take();
        if let Some(caption) = take("txt") {
            let details = take("json");
            found.push(Sidecars { picture, caption, details });
        }
    }
    files.extend(by_path.into_values().flatten());
    match refusals::of_text_files(found.iter().map(|sidecars| &sidecars.caption)) {
        Some(refusal) => Err(Error::file(folder, refusal)),
        None => Ok(found),
    }
}

/// A row for each picture.
pub(super) fn as_json_lines(pictures: &[Sidecars]) -> Result<String> {
    let text = |file: &File| match file.size {
        0..=LONGEST_SIDECAR => super::text::decoded(file),
        _ => Err(Error::file(
            file,
            format!("it is longer than the limit of {LONGEST_SIDECAR} bytes for one picture's text"),
        )),
    };
    let rows = in_parallel(pictures, |Sidecars { picture, caption, details }| {
        let details = details.as_ref().map(|file| serde_json::from_str(&text(file)?).in_file(file));
        let mut row: Map<String, Value> = details.transpose()?.unwrap_or_default();
        row.shift_remove("caption");
        if let Some(key) = row.get("key").cloned() {
            row.entry("image_id").or_insert(key);
        }
        row.insert("file_name".into(), picture.as_str().into());
        row.insert("captions".into(), [text(caption)?.trim_end_matches(['\r', '\n'])].into());
        Ok(Value::from(row).to_string() + "\n")
    })?;
    Ok(rows.concat())
}
