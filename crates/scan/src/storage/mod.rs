//! File access on a local disk or in a mounted bucket. A path in a bucket is written as its URL.

mod bucket;
mod catalog;
pub(crate) mod clouds;
pub(crate) mod credentials;
mod object;

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use bucket::{Bucket, Entry, mount_vended};
pub use bucket::{is_bucket, mount, namespace_of, refresh};
pub(crate) use catalog::TableCatalog;
pub(crate) use credentials::cause;
use hallmark_measure::SourceError;
pub(crate) use object::Object;
use object_store::ObjectStore;

use crate::{Result, unreadable};

/// An open file.
#[expect(clippy::large_enum_variant, reason = "few are open at once")]
pub(crate) enum Opened {
    Local(File),
    Remote(Object),
}

/// False also if a bucket does not respond. [`answers`] distinguishes that case.
pub(crate) fn is_dir(path: &Path) -> bool {
    Bucket::of(path).map_or_else(
        || path.is_dir(),
        |(bucket, key)| matches!(bucket.entry(&key), Ok(Some(Entry::Folder | Entry::Table(_)))),
    )
}

pub(crate) fn is_file(path: &Path) -> bool {
    size(path).is_some()
}

pub fn exists(path: &Path) -> bool {
    Bucket::of(path).map_or_else(|| path.exists(), |(bucket, key)| matches!(bucket.entry(&key), Ok(Some(_))))
}

/// Text that changes whenever a file is written; `None` for a folder.
pub(crate) fn stamp(path: &Path) -> io::Result<Option<String>> {
    if let Some((bucket, key)) = Bucket::of(path) {
        let Some(Entry::Object(meta)) = bucket.entry(&key)? else { return Ok(None) };
        return Ok(Some(format!("{} {} {:?}", meta.size, meta.last_modified.timestamp(), meta.e_tag)));
    }
    let meta = path.metadata()?;
    // A program can keep a file's modification time, but not its inode's change time.
    #[cfg(unix)]
    let changed = (std::os::unix::fs::MetadataExt::ctime(&meta), std::os::unix::fs::MetadataExt::ctime_nsec(&meta));
    #[cfg(not(unix))]
    let changed = ();
    Ok((!meta.is_dir()).then(|| format!("{} {:?} {changed:?}", meta.len(), meta.modified().ok())))
}

/// The size of a regular file; `None` for anything else.
pub(crate) fn size(path: &Path) -> Option<u64> {
    match Bucket::of(path) {
        Some((bucket, key)) => bucket.object(&key).ok().map(|meta| meta.size),
        None => path.metadata().ok().filter(|meta| meta.is_file()).map(|meta| meta.len()),
    }
}

/// Fails if any request to the bucket of `path` has failed, since results derived from it cannot be trusted.
pub fn check_bucket(path: &Path) -> Result<()> {
    Bucket::of(path).map_or(Ok(()), |(bucket, _)| {
        bucket.check_reachable().map_err(|error| SourceError::Unreachable(unreadable(path, error).into()))
    })
}

/// Everything directly in a folder.
pub(crate) fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    if let Some((bucket, key)) = Bucket::of(folder) {
        return Ok(bucket.folder(&key)?.keys().map(|name| folder.join(name)).collect());
    }
    let listing = fs::read_dir(if folder.as_os_str().is_empty() { Path::new(".") } else { folder })?;
    listing.map(|entry| Ok(folder.join(entry?.file_name()))).collect()
}

/// Lists a bucket's folder recursively and caches the result, to avoid a request for each subfolder.
pub(crate) fn prefetch_listing(folder: &Path) -> Result<()> {
    Bucket::of(folder)
        .map_or(Ok(()), |(bucket, key)| bucket.prefetch_listing(&key).map_err(|error| unreadable(folder, error)))
}

/// Looks up objects of one bucket several at a time, and caches the results. It needs no right to list the bucket.
pub(crate) fn prefetch_objects(paths: &[&Path]) -> Result<()> {
    let Some((bucket, _)) = paths.first().and_then(|path| Bucket::of(path)) else { return Ok(()) };
    let keys = paths.iter().filter_map(|path| Some(Bucket::of(path)?.1));
    bucket
        .prefetch_objects(keys.collect())
        .map_err(|error| SourceError::Unreachable(unreadable(paths[0], error).into()))
}

/// Runs the requests to all buckets and catalogs.
pub(crate) fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: std::sync::LazyLock<tokio::runtime::Runtime> = std::sync::LazyLock::new(|| {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
        runtime.expect("the process can start two threads")
    });
    &RUNTIME
}

pub(crate) fn open(path: &Path) -> io::Result<Opened> {
    match Bucket::of(path) {
        Some((bucket, key)) => Ok(Opened::Remote(Object::new(bucket.object(&key)?, bucket))),
        None => File::open(path).map(Opened::Local),
    }
}

/// The path with its symlinks resolved. A bucket has none.
pub(crate) fn real(path: &Path) -> io::Result<PathBuf> {
    match Bucket::of(path) {
        Some(_) if path.iter().any(|part| part == "..") => Err(io::Error::other("a path in a bucket cannot hold `..`")),
        Some(_) => Ok(path.to_owned()),
        None => path.canonicalize(),
    }
}

/// A store whose root is this folder.
pub(crate) fn store_at(folder: &Path) -> object_store::Result<Arc<dyn ObjectStore>> {
    Ok(match Bucket::of(folder) {
        Some((bucket, key)) => Arc::new(object_store::prefix::PrefixStore::new(
            bucket.store.clone(),
            object_store::path::Path::parse(key)?,
        )),
        None => Arc::new(object_store::local::LocalFileSystem::new_with_prefix(folder)?),
    })
}

impl Read for Opened {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Local(file) => file.read(buffer),
            Self::Remote(object) => object.read(buffer),
        }
    }
}

impl Seek for Opened {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        match self {
            Self::Local(file) => file.seek(to),
            Self::Remote(object) => object.seek(to),
        }
    }
}

/// Runs parallel work on a path's files. In a bucket it gets more threads than there are cores, since most of them wait.
pub(crate) fn in_threads<T: Send>(path: &Path, work: impl FnOnce() -> T + Send) -> T {
    static WAITING: std::sync::LazyLock<Option<rayon::ThreadPool>> = std::sync::LazyLock::new(|| {
        rayon::ThreadPoolBuilder::new().num_threads(rayon::current_num_threads().max(8)).build().ok()
    });
    match Bucket::of(path).and_then(|_| WAITING.as_ref()) {
        Some(pool) => pool.install(work),
        None => work(),
    }
}

/// Opens files in parallel. If several cannot be opened, the error is that of the first.
pub(crate) fn open_each<T: Send>(paths: &[PathBuf], open: impl Fn(&Path) -> Result<T> + Sync) -> Result<Vec<T>> {
    use rayon::prelude::*;
    let all: Vec<_> = match paths {
        [] | [_] => paths.iter().map(|path| open(path)).collect(),
        [first, ..] => in_threads(first, || paths.par_iter().map(|path| open(path)).collect()),
    };
    all.into_iter().collect()
}
