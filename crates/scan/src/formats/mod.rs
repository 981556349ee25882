//! The formats that tables are stored in. Each is a folder here, and a line in [`FORMATS`].

mod arrow_ipc;
mod avro;
mod batches;
mod csv;
mod delta;
mod excel;
mod format;
mod header;
mod iceberg;
pub(crate) mod json;
mod memory;
mod orc;
mod parquet;
mod text;
pub(crate) mod types;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;
pub(crate) use format::Copied;
pub use format::Format;
use format::TableFormat;
use hallmark_measure::Kind;
use hallmark_text::names;
pub use memory::Frame;

use crate::batch::{Places, Raw};
use crate::{Result, unreadable};

const FORMATS: &[Format] = &[
    Format(&csv::CsvFormat),
    Format(&json::JsonFormat),
    Format(&excel::ExcelFormat),
    Format(&parquet::ParquetFormat),
    Format(&avro::AvroFormat),
    Format(&orc::OrcFormat),
    Format(&arrow_ipc::ArrowFormat),
    Format(&delta::DeltaFormat),
    Format(&iceberg::IcebergFormat),
];

/// The extensions that may follow a text file's own.
pub(crate) const COMPRESSIONS: [&str; 4] = ["gz", "zst", "zstd", "bz2"];

/// The reader of one opened file.
pub(crate) trait Contents: Send + Sync {
    /// The names of its untyped columns.
    fn columns(&self) -> &[String] {
        &[]
    }

    /// Whether the file is known, without reading it, to lack this column of its table.
    fn lacks(&self, column: &str) -> bool {
        let (all, folded) = (self.columns(), names::fold(column));
        !all.is_empty() && !all.iter().any(|name| name == column) && !all.iter().any(|name| names::fold(name) == folded)
    }

    /// The character between its cells, which hints at how it writes numbers.
    fn delimiter(&self) -> Option<u8> {
        None
    }

    /// Whatever determines the rows besides the file's bytes and the table's types. `None` if other files affect them.
    fn identity(&self) -> Option<String> {
        None
    }

    /// What a sample's place in it is counted in.
    fn unit(&self) -> &'static str {
        "row"
    }

    /// Splits the file into parts for `workers` threads. This runs on one thread, so heavy work belongs in the parts.
    fn parts<'a>(&'a self, wanted: &'a [String], workers: usize) -> Result<Parts<'a>>;
}

pub(crate) type Parts<'a> = Box<dyn Iterator<Item = Result<Part<'a>>> + Send + 'a>;
pub(crate) type Sink<'a> = dyn FnMut(Chunk) -> Result<()> + 'a;
/// Reads a part, given which of the wanted columns are needed. The other columns come back as placeholders.
type Read<'a> = dyn FnOnce(&[bool], &mut Sink) -> Result<()> + Send + 'a;

pub(crate) struct Part<'a> {
    pub bytes: u64,
    /// The rows of its file that its statistics cover, counting from 1. Empty if it has none.
    pub rows: std::ops::Range<u64>,
    /// The statistics of the wanted column at a position.
    pub bounds: Box<dyn Fn(usize) -> Option<Bounds> + Send + 'a>,
    pub read: Box<Read<'a>>,
}

/// What is known of a part's column without reading it.
pub(crate) struct Bounds {
    /// The kind that the column is stored as.
    pub kind: Kind,
    pub nulls: Option<u64>,
    /// A lower and an upper bound on the column's values.
    pub ends: Option<ArrayRef>,
    /// Whether some rows have exactly those bounds. False if such rows may have been deleted.
    pub are_exact: bool,
}

impl<'a> Part<'a> {
    /// A part that has no statistics, and reads all its columns.
    fn plain(bytes: u64, read: impl FnOnce(&mut Sink) -> Result<()> + Send + 'a) -> Self {
        Self { bytes, rows: 0..0, bounds: Box::new(|_| None), read: Box::new(|_, sink| read(sink)) }
    }
}

/// Some rows of one file.
pub(crate) struct Chunk {
    pub rows: usize,
    /// Each wanted column, if the file has it.
    pub columns: Vec<Option<Raw>>,
    pub places: Places,
    pub blank_rows: u64,
}

/// The contents of each file, and the types of the columns that have one.
pub(crate) type Opened = (Vec<Box<dyn Contents>>, Option<SchemaRef>);

/// Opens files whose cells have no types. `have_headers` says that each file names its columns in a header.
fn open_untyped<C: Contents + 'static>(
    files: &[PathBuf],
    have_headers: bool,
    open: impl Fn(&Path) -> Result<C> + Sync,
) -> Result<Opened> {
    untyped(files, have_headers, crate::storage::open_each(files, |path| catch_panics(path, || open(path)))?)
}

fn untyped<C: Contents + 'static>(files: &[PathBuf], have_headers: bool, contents: Vec<C>) -> Result<Opened> {
    let mut filled = files.iter().zip(&contents).filter(|(_, contents)| !contents.columns().is_empty());
    // Writers leave an empty file for an empty partition, but a table with only such files is a failed export.
    let (_, first) = filled.next().ok_or_else(|| unreadable(&files[0], "it is empty: it has no header and no rows"))?;
    match filled.find(|(_, other)| have_headers && first.columns().iter().all(|column| other.lacks(column))) {
        Some((path, _)) => {
            Err(unreadable(path, "it has none of the columns of the table's first file; it may lack its header"))
        }
        None => Ok((contents.into_iter().map(|file| Box::new(file) as _).collect(), None)),
    }
}

pub(crate) fn open_file(path: &Path) -> Result<crate::storage::Opened> {
    crate::storage::open(path).map_err(|error| unreadable(path, error))
}

/// Turns a panic in `read` into an error, since the decoders that we use panic on some corrupt files.
pub(crate) fn catch_panics<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(unreadable(path, "it is corrupt: its decoder gave up on it")))
}

/// The position in `stored` of each wanted column. The files of one table may differ in letter case.
fn positions(wanted: &[String], stored: &[String]) -> Vec<Option<usize>> {
    let stored = names::Index::new(stored.iter().map(String::as_str));
    wanted.iter().map(|name| stored.find(name).first()).collect()
}
