//! The ways in which reading a source can fail.

use serde::{Deserialize, Serialize};

/// Why a table could not be measured. A message never quotes a cell, since it may be stored and shown widely.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum SourceError {
    /// The source does not respond. A retry may work.
    #[error("{0}")]
    Unreachable(String),
    /// The source refuses the credentials, or may hide data from the account.
    #[error("{0}")]
    Denied(String),
    /// The source responds, but has no such table.
    #[error("{0}")]
    NotFound(String),
    /// The data is damaged, or the source refuses the query.
    #[error("{0}")]
    Unreadable(String),
    /// This kind of source cannot do what was asked.
    #[error("{0}")]
    Unsupported(String),
    /// The work would exceed one of the [`Limits`](crate::Limits).
    #[error("{0}")]
    OverLimit(String),
}

impl SourceError {
    /// The end of the message for a file that was written to during the read. A retry may succeed.
    pub const CHANGED_WHILE_READ: &str = "it changed while it was being read; run again when the write is done";

    /// The same kind of error with another message.
    pub fn reworded(mut self, reword: impl FnOnce(&str) -> String) -> Self {
        let (Self::Unreachable(message)
        | Self::Denied(message)
        | Self::NotFound(message)
        | Self::Unreadable(message)
        | Self::Unsupported(message)
        | Self::OverLimit(message)) = &mut self;
        *message = reword(message);
        self
    }
}

impl From<SourceError> for String {
    fn from(error: SourceError) -> Self {
        error.to_string()
    }
}
