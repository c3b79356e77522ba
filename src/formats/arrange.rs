//! Sorts an input's sources into those that stream and those that are held, and says how each was understood.

use indexmap::{IndexMap, IndexSet};

use super::Options;
use super::description::{Description, as_read, listed};
use super::discover::{Discovered, Opened};
use super::join::{HeldImages, hold, share_images};
use super::search::Findings;
use crate::engine::rows::{Shape, Slot};
use crate::error::{Error, Result};
use crate::wording::counted;

pub(super) struct Arranged {
    pub streamed: Vec<Opened>,
    pub held: Option<HeldImages>,
    /// Whether the held images complete the streamed rows, and are not just more images.
    pub is_joined: bool,
}

pub(super) fn arrange(
    Discovered { sources, coco_files }: Discovered,
    options: &Options,
    findings: &mut Findings,
) -> Result<Arranged> {
    let (mut streamed, mut to_hold): (Vec<_>, Vec<_>) = sources.into_iter().partition(Opened::has_captions);
    if options.joins() && captions_complete_others(&streamed)? {
        let (whole, captions): (Vec<_>, Vec<_>) = streamed.into_iter().partition(|opened| !has_only_captions(opened));
        streamed = whole;
        to_hold.extend(captions);
    }
    tables_of(&streamed).iter().for_each(|shards| describe(shards, false, findings));

    let mut files = Vec::new();
    for coco in coco_files {
        findings.descriptions.push(coco.description);
        findings.warnings.extend(coco.warnings);
        files.push(coco.held);
    }
    for shards in tables_of(&to_hold) {
        describe(&shards, true, findings);
        files.push(hold(shards, findings)?);
    }
    if streamed.is_empty() && !files.is_empty() && files.iter().all(|file| !file.has_captions) {
        // A table with columns that are not read may have its captions under another name.
        let (file, fault) = files
            .iter()
            .find_map(|file| Some((file, file.lack_of_captions.as_deref()?)))
            .unwrap_or((&files[0], "it has no captions; give a file of captions beside it"));
        return Err(Error::file(&file.name, fault));
    }
    let held = (!files.is_empty()).then(|| HeldImages::join(files, !options.is_of_version_1(), findings));
    let held = held.transpose()?;
    let is_whole =
        |held: &HeldImages| held.has_captions() && held.has_boxes() && streamed.iter().all(Opened::has_boxes);
    let is_joined = options.joins() && !streamed.is_empty() && held.as_ref().is_some_and(|held| !is_whole(held));
    let needs_ids = !is_joined && !options.goes_by_file_name();
    for shards in tables_of(&streamed).iter().filter(|shards| needs_ids && !shards[0].has_ids()) {
        let subject = subject_of(shards);
        findings.warnings.push(format!("{subject} has no image_id, so its rows are named by file_name or by position"));
    }
    Ok(Arranged { streamed, held, is_joined })
}

fn has_only_captions(opened: &Opened) -> bool {
    opened.source.shape().is_some_and(|shape| !shape.has_boxes && shape.column_for(Slot::Deleted).is_none())
}

/// Whether some tables are more captions for the images of others, and not more images.
fn captions_complete_others(tables: &[Opened]) -> Result<bool> {
    let (captions, whole): (Vec<_>, Vec<_>) = tables.iter().cloned().partition(has_only_captions);
    let whole: Vec<_> = whole.into_iter().filter(Opened::has_boxes).collect();
    let is_grouped = |opened: &Opened| opened.has_row_per_caption() && opened.has_ids();
    if captions.is_empty() || whole.is_empty() || tables.iter().all(is_grouped) {
        return Ok(false);
    }
    share_images(captions, whole)
}

/// Sources of one format and with the same columns are the shards of one table.
fn tables_of(sources: &[Opened]) -> Vec<Vec<Opened>> {
    let mut tables = IndexMap::<_, Vec<Opened>>::new();
    for opened in sources {
        let mut columns: Vec<&String> = opened.source.shape().iter().flat_map(|shape| shape.columns.keys()).collect();
        columns.sort_unstable();
        tables.entry((opened.format, columns)).or_default().push(opened.clone());
    }
    tables.into_values().collect()
}

fn subject_of(shards: &[Opened]) -> String {
    match shards.len() {
        1 => shards[0].name.clone(),
        count => format!("{} and {}", shards[0].name, counted(count as u64 - 1, "other file", "other files")),
    }
}

fn describe(shards: &[Opened], is_held: bool, findings: &mut Findings) {
    let Opened { name, format, source, .. } = &shards[0];
    let Some(shape) = source.shape() else {
        return findings.descriptions.push(Description::of_document(name, format, "Sentences/ and Annotations/"));
    };
    let description = Description::of_table(name, shards.len(), format, shape, is_held);
    let subject = subject_of(shards);
    let recognised = listed(shape.columns.values().filter(|column| column.is_recognised).map(as_read));
    if !recognised.is_empty() {
        findings.notes.push(format!("{subject}: read {recognised}"));
    }
    if is_held && !description.dropped.is_empty() {
        let dropped = &description.dropped;
        findings
            .notes
            .push(format!("{subject}: did not keep {dropped}, as the columns of a joined table do not pass through"));
    }
    if let Some(column) = displaced(shape) {
        findings
            .warnings
            .push(format!("{subject}: its column `{column}` cannot pass through, as the output has its own"));
    }
    findings.notes.extend(source.notes().into_iter().map(|note| format!("{subject}: {note}")));
    if !is_held {
        let warnings: IndexSet<String> = shards.iter().flat_map(|shard| shard.source.warnings()).collect();
        findings.warnings.extend(warnings.iter().map(|warning| format!("{subject}: {warning}")));
    }
    findings.descriptions.push(description);
}

/// A column with one of the output's names, in a table that is neither an output nor gold.
fn displaced(shape: &Shape) -> Option<&str> {
    let column = shape.columns.values().find(|column| column.slot.is_some_and(Slot::is_label))?;
    shape.column_for(Slot::Mentions).is_none().then_some(&column.name)
}
