//! The interface between the server and its data sources. `hallmark-sources` implements it.
//!
//! These types are separate from that crate so that the server's crates need not build or link Arrow.

mod job;
mod spec;

use std::pin::Pin;

use hallmark_measure::{Limits, SourceError, TableName};
pub use job::{Certified, Job, Measure, Measured, Pinned, Queried, Rows, Scope, Target};
pub use spec::{DatabaseSpec, ParseSource, SourceSpec};

/// A running job, which gives its answer as JSON.
pub type Working = Pin<Box<dyn Future<Output = Result<String, SourceError>> + Send>>;

/// Every method but `work` may block.
pub trait Warehouse: Send + Sync {
    /// Fails if a source cannot be reached.
    fn ping(&self, source: &SourceSpec) -> Result<(), SourceError>;

    fn list(&self, source: &SourceSpec) -> Result<Vec<TableName>, SourceError>;

    /// Finds a table by its name in any letter case.
    fn find(&self, source: &SourceSpec, schema: &str, table: &str) -> Result<TableName, SourceError>;

    /// Runs a job that reads tables, in a separate process, so that a crash cannot harm the server.
    fn work(&self, job: Job, limits: Limits) -> Working;

    /// Reads each table's change marker, without a scan. `None` for a table that has no cheap one.
    fn change_markers(
        &self,
        source: &SourceSpec,
        tables: &[TableName],
    ) -> Result<Vec<Option<hallmark_measure::ChangeMarker>>, SourceError>;

    /// For each table, text that is certain to change when its digest does, and at once. `None` if it has no such text.
    fn exact_markers(&self, _: &SourceSpec, tables: &[TableName]) -> Result<Vec<Option<String>>, SourceError> {
        Ok(vec![None; tables.len()])
    }
}
