//! The versions of a table that keeps its history, such as a Delta table.

use chrono::{DateTime, Utc};

/// Which version of a table to read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum At {
    #[default]
    Latest,
    Version(u64),
    /// The last version committed at or before this time.
    Time(DateTime<Utc>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Commit {
    pub version: u64,
    pub at: DateTime<Utc>,
    pub changes_rows: bool,
    /// Whether it deletes or replaces rows, and does not only add them.
    pub rewrites_rows: bool,
    /// Whether its rows were copied from another table or format, so that its time is not when they were loaded.
    pub is_copy: bool,
}

/// Something cheap to read that changes whenever a table does, such as its version or a digest of its files' sizes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ChangeMarker {
    pub text: String,
    /// Whether a writer shows that it has not finished.
    pub is_writing: bool,
    /// Whether it is certain to change when the table's digest does, and at once.
    pub is_exact: bool,
}

impl From<String> for ChangeMarker {
    fn from(text: String) -> Self {
        Self { text, is_writing: false, is_exact: false }
    }
}
