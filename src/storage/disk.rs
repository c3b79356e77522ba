use std::fs::{self, Metadata, Permissions};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;

use bytes::Bytes;

use super::{File, Location, if_found};

fn version(metadata: &Metadata) -> String {
    format!("{}.{:09}", metadata.mtime(), metadata.mtime_nsec())
}

pub(super) fn file(path: &Path) -> io::Result<Option<File>> {
    match if_found(fs::metadata(path))?.filter(|metadata| !metadata.is_dir()) {
        Some(metadata) if !metadata.is_file() => Err(io::Error::new(
            io::ErrorKind::InvalidInput,
            "is a pipe or a device; pipe it to the input -, or save it as a file first",
        )),
        found => Ok(found.map(|found| File {
            location: Location::Disk(path.into()),
            size: found.len(),
            version: version(&found),
            committed: None,
            spool: None,
        })),
    }
}

pub(super) fn list(folder: &Path) -> io::Result<Vec<File>> {
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(folder).min_depth(1).follow_links(true) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => files.extend(file(entry.path())?),
            Ok(_) => {}
            // Another process may rename a file away, but a broken link is data that would be missed.
            Err(cause) if cause.path().is_some_and(|path| matches!(if_found(path.symlink_metadata()), Ok(None))) => {}
            Err(cause) => return Err(io::Error::other(cause.to_string())),
        }
    }
    Ok(files)
}

pub(super) fn matches(pattern: &Path) -> io::Result<Vec<Location>> {
    let paths = glob::glob(&pattern.to_string_lossy()).map_err(io::Error::other)?;
    paths.map(|path| path.map(Location::Disk).map_err(io::Error::other)).collect()
}

pub(super) fn read(path: &Path, range: Range<u64>, expected_version: &str) -> io::Result<Bytes> {
    let file = fs::File::open(path)?;
    let read = read_range(&file, range);
    if version(&file.metadata()?) != expected_version {
        return Err(io::Error::other("the file changed while it was being read"));
    }
    read
}

pub(super) fn read_range(file: &fs::File, range: Range<u64>) -> io::Result<Bytes> {
    let mut bytes = vec![0; (range.end - range.start) as usize];
    file.read_exact_at(&mut bytes, range.start).map(|()| bytes.into())
}

pub(super) fn write(path: &Path, bytes: &[u8], staging: &Path, replace: bool) -> io::Result<()> {
    let folder = folder_of(path);
    create_folder(folder)?;
    create_folder(staging)?;
    let prefix = format!(".{}.", path.file_stem().unwrap_or_default().display());
    let mut staged = tempfile::Builder::new()
        .prefix(&prefix)
        .suffix(".tmp")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(staging)?;
    staged.as_file_mut().write_all(bytes)?;
    staged.as_file().sync_all()?;
    if replace { staged.persist(path) } else { staged.persist_noclobber(path) }?;
    fs::File::open(folder)?.sync_all()
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Like `create_dir_all`, but each new folder's name is durable too.
fn create_folder(folder: &Path) -> io::Result<()> {
    if folder.as_os_str().is_empty() || folder.is_dir() {
        return Ok(());
    }
    create_folder(folder_of(folder))?;
    fs::create_dir_all(folder)
        .map_err(|cause| io::Error::other(format!("cannot make the folder {}: {cause}", folder.display())))?;
    fs::File::open(folder_of(folder))?.sync_all()
}
