//! The readers of each kind of file.

mod conform;
mod csv;
pub(crate) mod delta;
pub(crate) mod delta_commits;
pub(crate) mod delta_retention;
mod header;
pub(crate) mod json;
mod parquet;
mod statistics;
mod text;
pub(crate) mod types;
mod workbook;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use arrow::array::ArrayRef;
use arrow::datatypes::SchemaRef;
use hallmark_measure::names;
use hallmark_measure::{Kind, Limits, Wanted};

use crate::batch::{Places, Raw};
use crate::layout::Layout;
use crate::table::Notes;
use crate::{Format, Result, unreadable};

/// What is in one file.
pub(crate) trait Contents: Send + Sync {
    /// The names of its untyped columns.
    fn columns(&self) -> &[String] {
        &[]
    }

    /// Whether it does not hold this column of its table, where that is known without reading it.
    fn lacks(&self, column: &str) -> bool {
        !self.columns().is_empty() && !self.columns().iter().any(|own| names::fold(own) == names::fold(column))
    }

    /// The character between its cells, which hints at how it writes numbers.
    fn delimiter(&self) -> Option<u8> {
        None
    }

    /// All that decides its rows, beside its bytes and its table's types. `None` if other files have a say in them.
    fn identity(&self) -> Option<String> {
        None
    }

    /// Cuts it into parts, for this many idle workers. This is done on one thread, so it leaves all that it can to the parts.
    fn parts<'a>(&'a self, wanted: &'a [String], workers: usize) -> Result<Parts<'a>>;
}

pub(crate) type Parts<'a> = Box<dyn Iterator<Item = Result<Part<'a>>> + Send + 'a>;
pub(crate) type Sink<'a> = dyn FnMut(Chunk) -> Result<()> + 'a;
/// It is told which of the wanted columns are needed. What it gives for the others means nothing.
type Read<'a> = dyn FnOnce(&[bool], &mut Sink) -> Result<()> + Send + 'a;

pub(crate) struct Part<'a> {
    pub bytes: u64,
    /// The rows that its statistics are of.
    pub rows: u64,
    /// Those of the wanted column at a position.
    pub bounds: Box<dyn Fn(usize) -> Option<Bounds> + Send + 'a>,
    pub read: Box<Read<'a>>,
}

/// What is known of a part's column without reading it.
pub(crate) struct Bounds {
    /// That which it is stored as.
    pub kind: Kind,
    pub nulls: Option<u64>,
    /// Two values that all of its own lie between.
    pub ends: Option<ArrayRef>,
    /// Whether the file has rows with those two values. They may have been deleted.
    pub are_reached: bool,
}

impl<'a> Part<'a> {
    /// One that has no statistics, and reads all its columns.
    fn plain(bytes: u64, read: impl FnOnce(&mut Sink) -> Result<()> + Send + 'a) -> Self {
        Self { bytes, rows: 0, bounds: Box::new(|_| None), read: Box::new(|_, sink| read(sink)) }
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

type Opened = (Vec<Box<dyn Contents>>, Option<SchemaRef>);

/// The contents of each file, and the types of the columns that have one.
pub(crate) fn open(layout: &Layout, wanted: &Wanted, limits: &Limits, notes: &Notes) -> Result<Opened> {
    if layout.format == Format::Parquet {
        return parquet::open_all(&layout.files).map(|(contents, schema)| (contents, Some(schema)));
    }
    let open = |path: &std::path::PathBuf| {
        surviving_panics(path, || -> Result<Box<dyn Contents>> {
            Ok(match layout.format {
                Format::JsonLines => Box::new(json::JsonLines::open(path, wanted, limits, notes)?),
                Format::Workbook => Box::new(workbook::Sheet::open(path, wanted, limits, notes)?),
                _ => Box::new(csv::Csv::open(path, wanted, limits, notes)?),
            })
        })
    };
    let contents: Vec<_> = layout.files.iter().map(open).collect::<Result<_>>()?;
    // Writers leave an empty file for an empty partition, but a table of nothing else is a failed export.
    if contents.iter().all(|contents| contents.columns().is_empty()) {
        return Err(unreadable(&layout.files[0], "it is empty: it has no header and no rows"));
    }
    let mut filled = layout.files.iter().zip(&contents).filter(|(_, contents)| !contents.columns().is_empty());
    if let Some((_, first)) = filled.next().filter(|_| layout.format != Format::JsonLines)
        && let Some((stranger, _)) = filled.find(|(_, other)| first.columns().iter().all(|column| other.lacks(column)))
    {
        return Err(unreadable(
            stranger,
            "it has none of the columns of the table's first file; it may lack its header",
        ));
    }
    Ok((contents, None))
}

pub(crate) fn open_file(path: &Path) -> Result<crate::storage::Opened> {
    crate::storage::open(path).map_err(|error| unreadable(path, error))
}

/// The decoders that we use panic on some corrupt files.
pub(crate) fn surviving_panics<T>(path: &Path, read: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(unreadable(path, "it is corrupt: its decoder gave up on it")))
}

/// The position in `own` of each wanted column. The files of one table may spell a name in different cases.
fn positions(wanted: &[String], own: &[String]) -> Vec<Option<usize>> {
    let own = names::Index::new(own.iter().map(String::as_str));
    wanted.iter().map(|name| own.find(name).first()).collect()
}
