//! Measures tables inside a database, by SQL.
//!
//! Metrics are translated to the engine's dialect so that they mean what they do on files, and only values and samples
//! come back. A metric that cannot be translated is an error. Where a translation is exact only for ordinary values,
//! the statement also has a "guard" that counts the other values, and the metric is an error if the table has any.
//!
//! All that is particular to one database is in its folder under `engines/`.

mod address;
mod catalog;
mod database;
mod dialect;
mod engine;
mod engines;
mod epoch;
mod functions;
mod fused;
mod http;
mod keys;
mod known_values;
mod lower;
mod partitions;
mod query;
mod rules;
mod samples;
mod session;
mod snapshot;
#[cfg(test)]
mod sql_snapshots;
mod stored;
mod tables;

pub use address::Address;
pub use database::{Database, Options};
pub use engine::{Capabilities, EngineInfo};
use hallmark_measure::SourceError;
pub use partitions::PartitionCounts;
pub use session::{Answer, ResultColumn, Shape, stop};

type Result<T, E = SourceError> = std::result::Result<T, E>;

fn failure(message: impl Into<String>) -> SourceError {
    SourceError::Unreadable(message.into())
}

fn masked(column: &str) -> SourceError {
    SourceError::Denied(format!("`{column}` is masked for this account, so its values cannot be measured"))
}
