//! Layouts that are known and not read. Each is refused by its name, and docs/inputs.md has a way round it.

use crate::storage::{File, Location};

const YOLO: &str = "YOLO's labels";
const TAR: &str = "a tar archive, as WebDataset's shards are";

fn refusal(layout: &str) -> String {
    format!("it is {layout}, which is not read; docs/inputs.md has a recipe")
}

/// By a file's extension and its first line.
pub(super) fn of_file(extension: &str, first_line: &[u8]) -> Option<String> {
    let is_utf16 = first_line.starts_with(&[0xff, 0xfe]) || first_line.starts_with(&[0xfe, 0xff]);
    let starts_as_json = || first_line.iter().skip(2).find(|&&byte| byte != 0).is_some_and(|byte| b"[{".contains(byte));
    Some(match first_line {
        _ if matches!(extension, "tar" | "tgz") || first_line.get(257..262) == Some(b"ustar") => refusal(TAR),
        _ if is_utf16 && starts_as_json() => "it is UTF-16 text; save it as UTF-8".into(),
        _ if is_utf16 => return None,
        [0x1f, 0x8b, ..] | [0x28, 0xb5, 0x2f, 0xfd, ..] => "it is compressed; unpack it, or name it .gz or .zst".into(),
        _ if matches!(extension, "xlsx" | "xls" | "ods") => "it is a workbook; save its sheet as CSV UTF-8".into(),
        [b'P', b'K', 3, 4, ..] => "it is a zip archive; unpack it first".into(),
        _ if matches!(extension, "arrow" | "feather") => "it is an Arrow file; save it as Parquet".into(),
        _ if extension == "xml" => refusal("XML, as Pascal VOC's labels are"),
        _ if extension == "txt" && is_yolo_line(first_line) => refusal(YOLO),
        _ if first_line.contains(&0) && !first_line.starts_with(b"{") => {
            "it is not JSON, JSON Lines, Parquet or CSV".into()
        }
        _ => return None,
    })
}

/// A class and at least four more numbers.
fn is_yolo_line(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line);
    line.split(' ').count() >= 5 && line.split_whitespace().all(|word| word.parse::<f64>().is_ok())
}

/// Of the first of these text files that has any text.
pub(super) fn of_text_files<'a>(files: impl IntoIterator<Item = &'a File>) -> Option<String> {
    let starts = files.into_iter().filter(|file| file.size > 0).take(8).filter_map(|file| file.read(0..1024).ok());
    let mut is_yolo = starts.map(|start| start.split(|&byte| byte == b'\n').next().is_some_and(is_yolo_line));
    is_yolo.any(|is_yolo| is_yolo).then(|| refusal(&format!("a folder of {YOLO}")))
}

/// Of a folder that has no table.
pub(super) fn of_folder(files: &[File]) -> Option<String> {
    let with = |wanted: &'static str| files.iter().filter(move |file| super::search::extension(file) == wanted);
    let labels = with("txt").filter(|file| !file.location.name().to_lowercase().starts_with("readme"));
    let has = |extension| with(extension).next().is_some();
    of_text_files(labels)
        .or_else(|| has("tar").then(|| refusal("a folder of tar shards, as WebDataset's are")))
        .or_else(|| has("xml").then(|| refusal("a folder of XML files, as Pascal VOC's labels are")))
}

/// The kind of table that a path inside a folder shows it to be, if its files are not all rows of it.
pub(super) fn lakehouse(path: &str) -> Option<&'static str> {
    let has_step = |wanted: &str| path.split('/').any(|step| step == wanted);
    match path {
        _ if has_step("_delta_log") => Some("a Delta Lake table"),
        _ if has_step(".hoodie") => Some("a Hudi table"),
        _ if has_step("metadata") && path.ends_with(".metadata.json") => Some("an Iceberg table"),
        _ => None,
    }
}

/// The kind of such a table on a disk that a folder is in, or is a partition of.
pub(super) fn lakehouse_around(folder: &std::path::Path) -> Option<&'static str> {
    let is_partition =
        |folder: &&std::path::Path| folder.file_name().is_some_and(|name| name.to_string_lossy().contains('='));
    let root = folder.ancestors().find(|folder| !is_partition(folder))?;
    let metadata =
        root.ends_with("data").then(|| Location::Disk(root.with_file_name("metadata")).list().ok()).flatten();
    let logs = ["_delta_log", ".hoodie"].into_iter().filter(|log| root.join(log).is_dir()).map(str::to_owned);
    let mut signs = logs.chain(metadata.into_iter().flatten().map(|file| format!("metadata/{}", file.location.name())));
    signs.find_map(|sign| lakehouse(&sign))
}

pub(super) fn stale_rows(table: &str) -> String {
    format!(
        "{table}, whose files also hold the rows that were deleted or replaced; export it as plain Parquet, as docs/inputs.md shows"
    )
}
