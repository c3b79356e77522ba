//! Files on a disk or in an S3 bucket, behind one small interface.

mod bucket;
mod disk;
mod hub;

pub(crate) use hub::{Pin, model_folder};

use std::fmt;
use std::io::{self, IsTerminal, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use sha2::{Digest, Sha256};

use crate::error::{Error, InFile, Result};
use bucket::Bucket;

/// In place of a path: standard input or output.
pub(crate) const STANDARD_STREAM: &str = "-";

#[derive(Debug, Clone)]
pub(crate) enum Location {
    Disk(PathBuf),
    /// A key has no slash at either end.
    Object {
        bucket: Arc<Bucket>,
        key: String,
    },
}

/// A file that exists.
#[derive(Debug, Clone)]
pub(crate) struct File {
    pub location: Location,
    pub size: u64,
    /// Changes when the file does: its modification time or entity tag.
    pub version: String,
    /// Of a part of an output folder.
    pub committed: Option<Arc<Committed>>,
    /// Of standard input: the nameless file that it has been copied to.
    pub spool: Option<Arc<std::fs::File>>,
}

/// What an output folder says of one of its parts.
#[derive(Debug)]
pub(crate) struct Committed {
    /// Its SHA-256, or the start of that, and what to say if it has another.
    pub digest: Option<(String, String)>,
    /// Each place that an update may move it to, in turn. Empty in a store, which takes no updates.
    pub places: Vec<PathBuf>,
}

/// All that this process has read of any [`File`]. While that grows, the process is not stuck.
static BYTES_READ: AtomicU64 = AtomicU64::new(0);

pub(crate) fn bytes_read() -> u64 {
    BYTES_READ.load(Relaxed)
}

impl Location {
    pub fn parse(name: &str) -> Result<Self> {
        match name.split_once("://") {
            Some(("s3" | "s3a", rest)) => {
                let (bucket, key) = rest.split_once('/').unwrap_or((rest, ""));
                Ok(Self::Object {
                    bucket: Arc::new(Bucket::open(bucket).in_file(name)?),
                    key: key.trim_matches('/').into(),
                })
            }
            Some((scheme, _)) if scheme.chars().all(char::is_alphanumeric) => {
                Err(Error::file(name, "only paths and s3:// are supported"))
            }
            _ => Ok(Self::Disk(name.into())),
        }
    }

    pub fn join(&self, name: &str) -> Self {
        match self {
            Self::Disk(path) => Self::Disk(path.join(name)),
            Self::Object { bucket, key } => {
                Self::Object { bucket: bucket.clone(), key: format!("{key}/{name}").trim_matches('/').into() }
            }
        }
    }

    /// The part of the path after the last slash.
    pub fn name(&self) -> String {
        self.to_string().rsplit('/').next().unwrap_or_default().to_owned()
    }

    /// The folder that this is in, if this has that name.
    pub fn parent_if_named(&self, name: &str) -> Option<Self> {
        match self {
            Self::Disk(path) => {
                let parent = path.parent().filter(|_| path.ends_with(name))?;
                Some(Self::Disk(if parent.as_os_str().is_empty() { ".".into() } else { parent.into() }))
            }
            Self::Object { bucket, key } => {
                let (parent, own) = key.rsplit_once('/').unwrap_or(("", key));
                (own == name).then(|| Self::Object { bucket: bucket.clone(), key: parent.into() })
            }
        }
    }

    /// The path from `folder`, which this was listed under.
    pub fn below(&self, folder: &Self) -> String {
        let path = self.to_string();
        path.strip_prefix(&folder.to_string()).unwrap_or(&path).trim_start_matches('/').to_owned()
    }

    /// The same place by one spelling, to compare it with another.
    pub fn canonical(&self) -> PathBuf {
        match self {
            Self::Disk(path) => path.canonicalize().unwrap_or_else(|_| path.clone()),
            Self::Object { .. } => self.to_string().into(),
        }
    }

    /// `None` for a folder, or if nothing is here.
    pub fn file(&self) -> Result<Option<File>> {
        self.look_up().in_file(self)
    }

    /// The same, for a caller that tells kinds of failure apart.
    pub fn look_up(&self) -> io::Result<Option<File>> {
        match self {
            Self::Disk(path) => disk::file(path),
            Self::Object { bucket, key } => bucket.file(key),
        }
    }

    /// Every file below this folder, in order of name; none if there is no such folder.
    pub fn list(&self) -> Result<Vec<File>> {
        let listed = match self {
            Self::Disk(path) => disk::list(path),
            Self::Object { bucket, key } => bucket.list(key),
        };
        let mut files = listed.in_file(self)?;
        files.sort_by_cached_key(|file| file.location.to_string());
        Ok(files)
    }

    /// The files and folders that match this as a glob, in order of name.
    pub fn matches(&self) -> Result<Vec<Self>> {
        match self {
            Self::Disk(pattern) => disk::matches(pattern),
            Self::Object { bucket, key } => bucket.matches(key),
        }
        .in_file(self)
    }

    /// The whole file, if it exists.
    pub fn read(&self) -> Result<Option<Bytes>> {
        let read = match self {
            Self::Disk(path) => std::fs::read(path).map(Bytes::from),
            Self::Object { bucket, key } => bucket.read(key, None),
        };
        if_found(read).in_file(self)
    }

    /// Writes a whole, durable file unless one is here already, and says whether it did.
    ///
    /// On a disk the bytes first go to a temporary file in `staging`.
    pub fn create(&self, bytes: impl Into<Bytes>, staging: &Self) -> Result<bool> {
        match self.write(bytes.into(), staging, false) {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            // Whoever finishes a run clears its temporary files, this one among them.
            Err(cause) if cause.kind() == io::ErrorKind::NotFound && self.file()?.is_some() => Ok(false),
            Err(cause) => Err(Error::file(self, cause)),
        }
    }

    /// Writes a whole, durable file in place of any that is here.
    pub fn replace(&self, bytes: impl Into<Bytes>, staging: &Self) -> Result<()> {
        self.write(bytes.into(), staging, true).in_file(self)
    }

    fn write(&self, bytes: Bytes, staging: &Self, replace: bool) -> io::Result<()> {
        match (self, staging) {
            (Self::Object { bucket, key }, _) if replace => bucket.replace(key, bytes),
            (Self::Object { bucket, key }, _) => bucket.create(key, bytes),
            (Self::Disk(path), Self::Disk(staging)) => disk::write(path, &bytes, staging, replace),
            (Self::Disk(_), Self::Object { .. }) => Err(io::ErrorKind::CrossesDevices.into()),
        }
    }

    pub fn remove(&self) -> Result<()> {
        let removed = match self {
            Self::Disk(path) => std::fs::remove_file(path),
            Self::Object { bucket, key } => bucket.remove(key),
        };
        if_found(removed).map(drop).in_file(self)
    }
}

fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Disk(path) => path.display().fmt(out),
            Self::Object { bucket, key } => write!(out, "s3://{}/{key}", bucket.name),
        }
    }
}

impl fmt::Display for File {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        self.location.fmt(out)
    }
}

impl File {
    /// All of standard input. It is copied once, since an input is read more than once and in pieces.
    pub fn standard_input() -> Result<Self> {
        const NAME: &str = "standard input";
        static COPY: OnceLock<Result<File>> = OnceLock::new();
        if io::stdin().is_terminal() {
            return Err(Error::Usage("the input - is standard input, and nothing is piped to it".into()));
        }
        let copy = || -> io::Result<Self> {
            let mut spool = tempfile::tempfile()?;
            let size = io::copy(&mut io::stdin().lock(), &mut spool)?;
            let location = Location::Disk(NAME.into());
            Ok(Self { location, size, version: String::new(), committed: None, spool: Some(Arc::new(spool)) })
        };
        COPY.get_or_init(|| copy().in_file(NAME)).clone()
    }

    /// Reads as much of the range as the file has, and fails if the file has changed since it was found.
    pub fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        let range = range.start.min(self.size)..range.end.min(self.size);
        let places = self.committed.as_ref().map_or(&[][..], |committed| &committed.places);
        let bytes = match &self.location {
            _ if range.is_empty() => Bytes::new(),
            _ if let Some(spool) = &self.spool => disk::read_range(spool, range)?,
            Location::Disk(path) => {
                let read = |path: &PathBuf| disk::read(path, range.clone(), &self.version);
                places.iter().find_map(|place| read(place).ok()).map_or_else(|| read(path), Ok)?
            }
            Location::Object { bucket, key } => bucket.read(key, Some((range, &self.version)))?,
        };
        BYTES_READ.fetch_add(bytes.len() as u64, Relaxed);
        Ok(bytes)
    }

    /// SHA-256, in hexadecimal.
    pub fn digest(&self) -> Result<String> {
        let mut hash = Sha256::new();
        io::copy(&mut self.reader(0, 4 << 20), &mut hash).in_file(self)?;
        Ok(format!("{:x}", hash.finalize()))
    }

    /// Fails if it is a part whose bytes are not the committed ones.
    pub fn verify(&self) -> Result<()> {
        match self.committed.as_ref().and_then(|committed| committed.digest.as_ref()) {
            Some((digest, fault)) if !self.digest()?.starts_with(digest) => Err(Error::file(self, fault)),
            _ => Ok(()),
        }
    }

    /// Reads on from `start`, fetching `block` bytes at a time.
    pub fn reader(&self, start: u64, block: u64) -> Reader {
        let file = self.clone();
        Reader::new(start, move |next| file.read(next..next.saturating_add(block)))
    }
}

pub(crate) struct Reader {
    fetch: Box<dyn Fn(u64) -> io::Result<Bytes> + Send>,
    next: u64,
    held: Bytes,
}

impl Reader {
    /// `fetch` gives some bytes from an offset on, and none at the end.
    pub fn new(start: u64, fetch: impl Fn(u64) -> io::Result<Bytes> + Send + 'static) -> Self {
        Self { fetch: Box::new(fetch), next: start, held: Bytes::new() }
    }
}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.held.is_empty() {
            self.held = (self.fetch)(self.next)?;
            self.next += self.held.len() as u64;
        }
        let taken = self.held.split_to(buffer.len().min(self.held.len()));
        buffer[..taken.len()].copy_from_slice(&taken);
        Ok(taken.len())
    }
}

/// Maps items on several threads, so that the waits for a remote store overlap, and so does the parsing of large files.
pub(crate) fn in_parallel<T: Sync, U: Send>(items: &[T], map: impl Fn(&T) -> Result<U> + Sync) -> Result<Vec<U>> {
    const THREADS: usize = 8;
    if items.len() < 2 {
        return items.iter().map(map).collect();
    }
    std::thread::scope(|scope| {
        let shares = items.chunks(items.len().div_ceil(THREADS));
        let threads: Vec<_> =
            shares.map(|share| scope.spawn(|| share.iter().map(&map).collect::<Result<Vec<U>>>())).collect();
        let mut mapped = Vec::with_capacity(items.len());
        for thread in threads {
            mapped.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Ok(mapped)
    })
}
