//! Measures tables inside PostgreSQL, Spark, Databricks and Trino, by SQL.
//!
//! Metrics are lowered to an engine's dialect so that they mean what they do on files, and only values and samples come
//! back. What cannot be translated is an error. So is a metric whose translation holds only for usual cells, where the
//! table has another: such a statement also counts the cells that are in doubt.

mod address;
mod catalog;
mod concealed;
mod database;
mod dialect;
mod functions;
mod fused;
mod history;
mod keys;
mod link;
mod lower;
mod query;
mod replaced;
mod rules;
mod samples;
mod snapshot;
mod stored;
mod tagging;

pub use address::{Address, Engine};
pub use catalog::Name;
pub use database::{Database, Options};
use hallmark_measure::SourceError;
pub use history::{At, Commit};
pub use link::{Answer, Head, Shape, stop};

type Result<T, E = SourceError> = std::result::Result<T, E>;

fn failure(message: impl Into<String>) -> SourceError {
    SourceError::Unreadable(message.into())
}
