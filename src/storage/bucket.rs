//! An S3 bucket, through object_store, for callers that block.

use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures_util::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder, AmazonS3ConfigKey};
use object_store::client::{HttpError, HttpErrorKind};
use object_store::path::Path;
use object_store::{
    BackoffConfig, ClientConfigKey, GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, RetryConfig,
};
use tokio::runtime::Runtime;

use super::{File, Location, if_found};

/// How long a request may take.
const TIMEOUT: Duration = Duration::from_secs(20);
/// How long after its first start a request may start again. That is longer, so one that times out is retried too.
const PATIENCE: Duration = Duration::from_secs(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub(crate) struct Bucket {
    pub(super) name: String,
    store: AmazonS3,
}

/// A forked process has none of its parent's threads, so it starts a runtime of its own.
fn runtime() -> io::Result<&'static Runtime> {
    static STARTED: Mutex<Option<(u32, &'static Runtime)>> = Mutex::new(None);
    let mut started = STARTED.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, runtime)) = started.filter(|&(process, _)| process == std::process::id()) {
        return Ok(runtime);
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
    Ok(started.insert((std::process::id(), Box::leak(Box::new(runtime)))).1)
}

fn wait<T>(request: impl Future<Output = object_store::Result<T>>) -> io::Result<T> {
    runtime()?.block_on(request).map_err(|error| match error {
        object_store::Error::NotFound { .. } => io::Error::new(io::ErrorKind::NotFound, error),
        object_store::Error::AlreadyExists { .. } => io::Error::new(io::ErrorKind::AlreadyExists, error),
        object_store::Error::Precondition { .. } => io::Error::other("the object changed while it was being read"),
        _ => io::Error::other(error),
    })
}

/// Whether a request timed out or lost its connection.
fn was_cut(error: &io::Error) -> bool {
    let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
    causes.any(|cause| {
        let kind = cause.downcast_ref::<HttpError>().map(HttpError::kind);
        matches!(kind, Some(HttpErrorKind::Timeout | HttpErrorKind::Interrupted))
    })
}

fn path(key: &str) -> io::Result<Path> {
    Path::parse(key).map_err(|cause| io::Error::new(io::ErrorKind::InvalidInput, cause))
}

impl Bucket {
    /// Takes the endpoint, region and credentials from the `AWS_*` variables.
    pub(super) fn open(name: &str) -> io::Result<Self> {
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(name);
        let backoff = BackoffConfig { max_backoff: LONGEST_PAUSE, ..BackoffConfig::default() };
        builder = builder.with_retry(RetryConfig { backoff, max_retries: usize::MAX, retry_timeout: PATIENCE });
        if std::env::var_os("AWS_TIMEOUT").is_none() {
            builder = builder
                .with_config(AmazonS3ConfigKey::Client(ClientConfigKey::Timeout), format!("{}s", TIMEOUT.as_secs()));
        }
        // An endpoint that the user spelt with http:// needs no second permission.
        let endpoints =
            [AmazonS3ConfigKey::Endpoint, AmazonS3ConfigKey::S3Endpoint].map(|key| builder.get_config_value(&key));
        if endpoints.iter().flatten().any(|endpoint| endpoint.starts_with("http://")) {
            builder = builder.with_allow_http(true);
        }
        Ok(Self { name: name.into(), store: builder.build().map_err(io::Error::other)? })
    }

    fn describe(self: &Arc<Self>, object: ObjectMeta) -> File {
        let location = Location::Object { bucket: self.clone(), key: object.location.into() };
        File { location, size: object.size, version: object.e_tag.unwrap_or_default(), committed: None, spool: None }
    }

    pub(super) fn file(self: &Arc<Self>, key: &str) -> io::Result<Option<File>> {
        if key.is_empty() {
            return Ok(None);
        }
        let found = if_found(wait(self.store.head(&path(key)?)))?;
        // Some servers answer for a folder as for an empty object.
        let is_folder = found.as_ref().is_some_and(|object| object.size == 0) && !self.list(key)?.is_empty();
        Ok(found.filter(|_| !is_folder).map(|object| self.describe(object)))
    }

    pub(super) fn list(self: &Arc<Self>, prefix: &str) -> io::Result<Vec<File>> {
        let objects: Vec<ObjectMeta> = wait(self.store.list(Some(&path(prefix)?)).try_collect())?;
        // Hadoop and S3's console mark a folder with an empty object, whose last slash object_store drops.
        let keys = objects.iter().map(|object| object.location.as_ref());
        let folders: HashSet<&str> = keys.flat_map(|key| key.match_indices('/').map(|(end, _)| &key[..end])).collect();
        let is_file = |object: &&ObjectMeta| {
            let key = object.location.as_ref();
            key != prefix && (object.size > 0 || !folders.contains(key))
        };
        Ok(objects.iter().filter(is_file).map(|object| self.describe(object.clone())).collect())
    }

    pub(super) fn matches(self: &Arc<Self>, key: &str) -> io::Result<Vec<Location>> {
        let pattern = glob::Pattern::new(key).map_err(io::Error::other)?;
        let fixed = key.split(['*', '?', '[']).next().and_then(|start| start.rsplit_once('/')).unwrap_or_default().0;
        let options = glob::MatchOptions { require_literal_separator: true, ..glob::MatchOptions::new() };
        let mut keys = std::collections::BTreeSet::new();
        for file in self.list(fixed)? {
            let Location::Object { key, .. } = file.location else { continue };
            let ends = key.match_indices('/').map(|(end, _)| end).chain([key.len()]);
            keys.extend(ends.map(|end| key[..end].to_owned()).filter(|start| pattern.matches_with(start, options)));
        }
        Ok(keys.into_iter().map(|key| Location::Object { bucket: self.clone(), key }).collect())
    }

    /// The whole object, or a range of the version with this entity tag.
    pub(super) fn read(&self, key: &str, part: Option<(Range<u64>, &str)>) -> io::Result<Bytes> {
        let (range, tag) = part.unzip();
        let if_match = tag.filter(|tag| !tag.is_empty()).map(str::to_owned);
        let path = path(key)?;
        let options = GetOptions { range: range.map(Into::into), if_match, ..GetOptions::default() };
        wait(async { self.store.get_opts(&path, options).await?.bytes().await })
    }

    pub(super) fn replace(&self, key: &str, bytes: Bytes) -> io::Result<()> {
        wait(self.store.put(&path(key)?, bytes.into())).map(drop)
    }

    /// object_store does not retry a conditional write that timed out, and takes a 409 for an object that exists. AWS
    /// answers so to a write that met another one, which may yet fail.
    pub(super) fn create(&self, key: &str, bytes: Bytes) -> io::Result<()> {
        let path = path(key)?;
        let started = Instant::now();
        loop {
            let Err(cause) = wait(self.store.put_opts(&path, bytes.clone().into(), PutMode::Create.into())) else {
                return Ok(());
            };
            let is_conflict = cause.kind() == io::ErrorKind::AlreadyExists;
            let may_pass =
                if is_conflict { if_found(wait(self.store.head(&path)))?.is_none() } else { was_cut(&cause) };
            if !may_pass {
                return Err(cause);
            }
            if started.elapsed() > PATIENCE {
                return Err(io::Error::other(cause));
            }
            std::thread::sleep(Duration::from_millis(fastrand::u64(100..500)));
        }
    }

    pub(super) fn remove(&self, key: &str) -> io::Result<()> {
        wait(self.store.delete(&path(key)?))
    }
}
