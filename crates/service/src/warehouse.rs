//! How the service reaches data.

use std::path::{Path, PathBuf};
use std::pin::Pin;

use chrono::{DateTime, Utc};
use hallmark_contract::{Observation, Report};
use hallmark_measure::{Limits, SourceError};
use serde::{Deserialize, Serialize};

pub type Measuring = Pin<Box<dyn Future<Output = Result<Report, String>> + Send>>;

pub trait Warehouse: Send + Sync {
    /// Every table of a source. This may block.
    fn list(&self, source: &Path) -> Result<Vec<Listed>, SourceError>;

    /// One table, as its source spells it. This may block.
    fn find(&self, source: &Path, schema: &str, table: &str) -> Result<Listed, SourceError>;

    /// Measures, where a failure cannot harm the server. An error is the cause of why there is no report.
    fn measure(&self, job: Job) -> Measuring;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    pub schema: String,
    pub table: String,
}

/// All that one run needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub source: PathBuf,
    pub table: Listed,
    /// The contract's text, and the position in it of the table.
    pub contract: String,
    pub position: usize,
    pub now: DateTime<Utc>,
    pub history: Vec<Observation>,
    pub limits: Limits,
}
