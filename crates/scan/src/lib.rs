//! Measures files and Delta or Iceberg tables.
//!
//! A table is split into parts that are read in parallel: row groups, or blocks of text. Each worker turns the needed
//! columns into [`cells`], evaluates every metric on them, and keeps a state that merges with the other workers'. Only
//! keys are held until the end of a pass (one read of a table). `docs/concepts/performance.md` says what is skipped.

mod archive;
mod batch;
mod cells;
mod change;
mod data_file;
mod eval;
mod export;
mod files;
mod formats;
mod keys;
mod layout;
mod listing;
mod locate;
mod pass;
pub mod state;
mod storage;
mod survey;
mod table;

pub use archive::copy_snapshot;
pub use change::change_markers;
pub use export::Export;
pub use files::{Files, Locator, Options, Progress};
pub use formats::{Format, Frame};
use hallmark_measure::SourceError;
pub use locate::{Listing, Place, find_schema, find_table, is_one_table, list_tables, reject_case_clash, table_name};
pub use storage::{check_bucket, exists, is_bucket, mount, namespace_of, refresh};

type Result<T, E = SourceError> = std::result::Result<T, E>;

/// The error for a file that cannot be read.
fn unreadable(path: &std::path::Path, cause: impl std::fmt::Display) -> SourceError {
    SourceError::Unreadable(format!("{} cannot be read: {cause}", path.display()))
}

/// The error for a file that is larger than a limit allows.
fn over_limit(path: &std::path::Path, cause: impl std::fmt::Display) -> SourceError {
    SourceError::OverLimit(unreadable(path, cause).into())
}
