//! The error type of every use case.

use hallmark_contract::Problem;
use hallmark_governance::ErrorCode;
use hallmark_governance::Refusal;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a use case failed. Nothing was changed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("{0}")]
    Contract(#[from] Problem),
    #[error("{0}")]
    Unauthenticated(&'static str),
    /// `nearest` are the names most like the one that was asked for.
    #[error("{message}")]
    NotFound { message: String, nearest: Vec<String> },
    #[error("there have been too many attempts; wait ten minutes (the limit `sign_in_attempts`)")]
    TooManyAttempts,
    #[error("there have been over {most} requests in a minute (the limit `requests_per_minute`); wait {seconds} s")]
    TooManyRequests { most: u64, seconds: u64 },
    #[error("the disk is full, or cannot be written to; nothing was changed")]
    DiskFull,
    #[error("{0}")]
    SourceUnavailable(String),
    #[error("the server's database cannot be reached just now; try again shortly")]
    StoreUnavailable,
    #[error("the server is stopping")]
    Stopping,
    /// The database does not agree with the signed log, so nothing is signed or decided.
    #[error("the database cannot be trusted: {0}")]
    Tampered(String),
    #[error("{0}")]
    Internal(String),
}

impl Error {
    pub fn invalid(field: &'static str, message: impl Into<String>) -> Self {
        Refusal::Invalid { field, message: message.into() }.into()
    }

    pub(crate) fn conflict(code: ErrorCode, message: impl Into<String>) -> Self {
        Refusal::Conflict { code, message: message.into() }.into()
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::NotFound { message: message.into(), nearest: Vec::new() }
    }

    pub(crate) fn internal(cause: impl std::fmt::Display) -> Self {
        Self::Internal(cause.to_string())
    }
}

impl From<hallmark_store::Error> for Error {
    fn from(error: hallmark_store::Error) -> Self {
        match error {
            hallmark_store::Error::Edited(_) => Self::Tampered(error.to_string()),
            _ if error.is_disk_full() => Self::DiskFull,
            _ if error.is_long_key() => Self::invalid(
                "name",
                "the name of a table, a job or a run is too long for a store in PostgreSQL, which takes about 2,600 bytes",
            ),
            _ if error.is_transient() => {
                tracing::debug!("{error}");
                Self::StoreUnavailable
            }
            _ => Self::internal(error),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::internal(error)
    }
}

impl From<tokio::task::JoinError> for Error {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::internal(error)
    }
}
