//! Opens any source, whether files, a bucket or a database, for the command line and for the server.

mod anti_join;
mod diff;
mod discovery;
mod draft;
mod federation;
mod frames;
#[cfg(feature = "sql")]
mod query;
mod routing;
pub mod signals;
mod spec;
pub mod survey;
mod trial;
mod worker;

pub use diff::{Compared, diff};
pub use draft::draft;
pub use federation::Federation;
pub use frames::draft_frames;
use hallmark_measure::SourceError;
pub use hallmark_pushdown::EngineInfo;
pub use hallmark_scan::{Format, Frame, Options, Progress, table_name};
pub use hallmark_warehouse::SourceSpec;
#[cfg(feature = "sql")]
pub use query::query;
pub use routing::Choice;
pub use spec::{check_credentials, holds_tables, parse, parse_data, parse_unchecked};
pub use trial::{Step, Trial, test_source};
pub use worker::{Worker, serve_job};

type Result<T, E = SourceError> = std::result::Result<T, E>;

fn failure(cause: impl ToString) -> SourceError {
    SourceError::Unreadable(cause.to_string())
}
