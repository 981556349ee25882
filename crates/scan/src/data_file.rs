//! One file of a table, and how a change to it is noticed.

use std::collections::BTreeSet;
use std::fs::{self, Metadata};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use arrow::array::UInt32Array;
use hallmark_text::names;
use sha2::{Digest, Sha256};

use crate::batch::{Raw, Texts};
use crate::formats::Contents;
use crate::storage::Bucket;
use crate::table::Notes;
use crate::{Result, unreadable};

pub(crate) struct DataFile {
    pub path: PathBuf,
    /// Its path within the table.
    pub name: Arc<str>,
    pub stamp: Stamp,
    /// Its partition values, as text.
    pub partition: String,
    /// The value, as a column of one row, of each partition column.
    pub constants: Vec<(String, Raw)>,
    pub contents: Box<dyn Contents>,
    /// The requested columns that the file lacks.
    pub absent: Mutex<BTreeSet<String>>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Stamp {
    pub bytes: u64,
    pub modified: SystemTime,
    /// The inode change time, which no program can set. `None` if it is too recent to reveal another write.
    changed: Option<Duration>,
    /// For an object in a bucket, the start of the SHA-256 of its ETag.
    tag: Option<u128>,
    /// Tells apart two files with one name that were written in the same tick, should their folders be swapped.
    inode: u64,
}

impl DataFile {
    /// A cache key that changes whenever the file's rows do. `None` if no reliable key exists.
    pub fn identity(&self) -> Option<String> {
        Some(format!("{:?} {} {} {}", self.name, self.stamp.identity()?, self.partition, self.contents.identity()?))
    }

    /// A column that the file itself does not hold: a partition's value, or else NULL.
    pub fn constant(&self, name: &str, rows: usize, notes: &Notes) -> Result<Raw> {
        let Some((_, value)) = self.constants.iter().find(|(key, _)| names::fold(key) == names::fold(name)) else {
            self.note_absent(name, notes);
            return Ok(Raw::nulls(rows));
        };
        Ok(match value {
            Raw::Text(texts) => {
                Raw::Text(Texts::written(std::iter::repeat_n(texts.get(0).map(|(text, _)| text), rows).collect()))
            }
            Raw::Stored(array) => {
                let repeated = arrow::compute::take(array, &UInt32Array::from_value(0, rows), None);
                Raw::Stored(repeated.map_err(|error| unreadable(&self.path, error))?)
            }
        })
    }

    pub fn note_absent(&self, name: &str, notes: &Notes) {
        if self.absent.lock().unwrap_or_else(PoisonError::into_inner).insert(name.to_owned()) {
            notes.add(format!("`{name}` is missing from some of the files, and is NULL there"));
        }
    }

    pub fn absent(&self) -> BTreeSet<String> {
        self.absent.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Stamp {
    /// For a table that is not in a file.
    pub const NONE: Self = Self { bytes: 0, modified: SystemTime::UNIX_EPOCH, changed: None, tag: None, inode: 0 };

    pub fn of(path: &Path) -> Result<Self> {
        if let Some((bucket, key)) = Bucket::of(path) {
            let meta = bucket.object(&key).map_err(|error| unreadable(path, error))?;
            let tag = meta.e_tag.and_then(|tag| Some(u128::from_le_bytes(*Sha256::digest(tag).first_chunk()?)));
            return Ok(Self { bytes: meta.size, modified: meta.last_modified.into(), changed: None, tag, inode: 0 });
        }
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let metadata = fs::metadata(path).map_err(|error| unreadable(path, error))?;
        if !metadata.is_file() {
            return Err(unreadable(path, "it is not a regular file"));
        }
        // Two writes within one tick of the file system's clock leave the same time.
        let tick = |at: &Duration| Duration::from_millis(if at.subsec_nanos() == 0 { 2000 } else { 20 });
        let (changed, inode) = change_time_and_inode(&metadata).unzip();
        Ok(Self {
            bytes: metadata.len(),
            modified: metadata.modified().map_err(|error| unreadable(path, error))?,
            changed: changed.filter(|at| *at + tick(at) < now),
            tag: None,
            inode: inode.unwrap_or(0),
        })
    }

    /// Text that changes with any write. `None` if it might not.
    pub fn identity(&self) -> Option<String> {
        let Self { bytes, modified, changed, tag, inode } = *self;
        Some(format!("{inode} {bytes} {modified:?} {}", changed.map(|time| time.as_nanos()).or(tag)?))
    }

    pub fn shows_any_write(&self) -> bool {
        self.changed.is_some() || self.tag.is_some()
    }

    /// Whether the two stamps show that the file was not written between them.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.bytes, self.tag) == (other.bytes, other.tag) && (self.tag.is_some() || self.modified == other.modified)
    }
}

#[cfg(unix)]
fn change_time_and_inode(metadata: &Metadata) -> Option<(Duration, u64)> {
    use std::os::unix::fs::MetadataExt;
    Some((Duration::new(metadata.ctime().try_into().ok()?, metadata.ctime_nsec().try_into().ok()?), metadata.ino()))
}

#[cfg(not(unix))]
fn change_time_and_inode(_: &Metadata) -> Option<(Duration, u64)> {
    None
}
