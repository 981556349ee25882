//! How the service reaches data.

use std::path::{Path, PathBuf};
use std::pin::Pin;

use chrono::{DateTime, Utc};
use hallmark_contract::{DaysOff, Observation, Report};
use hallmark_governance::Fqn;
use hallmark_measure::tags::Retagging;
use hallmark_measure::{Limits, Mask, Snapshot, SourceError};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::{App, Error, Result, SourceConfig};

/// A job's answer as JSON, or the cause of why it has none.
pub type Working = Pin<Box<dyn Future<Output = Result<String, String>> + Send>>;

/// A source is a folder, or the URL of a database or a bucket.
pub trait Warehouse: Send + Sync {
    /// Whether a source can be reached. This may block.
    fn answers(&self, source: &Path) -> Result<(), SourceError> {
        let unfit =
            |_| SourceError::Unreadable(format!("{} is not a folder that the server can read", source.display()));
        source.read_dir().map(drop).map_err(unfit)
    }

    /// Every table of a source. This may block.
    fn list(&self, source: &Path) -> Result<Vec<Listed>, SourceError>;

    /// One table, as its source spells it. This may block.
    fn find(&self, source: &Path, schema: &str, table: &str) -> Result<Listed, SourceError>;

    /// Reads tables, where a failure cannot harm the server.
    fn work(&self, job: Job, limits: Limits) -> Working;
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listed {
    pub schema: String,
    pub table: String,
}

/// A table of a source.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    pub source: PathBuf,
    pub table: Listed,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// Gives a [`Measured`].
    Measure(Box<Measure>),
    /// Gives the [`Snapshots`](hallmark_contract::Snapshots) of all that this run would read, and measures nothing.
    Snapshot(Box<Measure>),
    /// Gives a [`Pinned`]: the table as it is now or at a version, read as its contract says if it has one.
    Pin { target: Target, contract: Option<(String, usize)>, version: Option<u64> },
    /// Gives the table's columns, as a report has them.
    Columns { target: Target },
    /// Gives the text of a contract that the table passes. It lists no value of a masked column.
    Profile { target: Target, now: DateTime<Utc>, mask: Mask },
    /// Gives a Delta table's versions after a time and the last one before, oldest first, each with its time.
    Versions { target: Target, since: DateTime<Utc> },
    /// Gives the names of the tables that a query reads.
    Tables { sql: String },
    /// Gives a query's [`Rows`]. It sees only these tables, each under its name.
    Query { sql: String, tables: Vec<Queried>, now: DateTime<Utc> },
    /// Gives the [`Tagged`](hallmark_measure::tags::Tagged) tables of these names; with none, all.
    Tags { source: PathBuf, names: Vec<String> },
    /// Gives a [`Retagged`](hallmark_measure::tags::Retagged) for each change.
    Retag { source: PathBuf, changes: Vec<Retagging>, is_dry_run: bool },
}

/// A table that a query names.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Queried {
    pub name: String,
    pub target: Target,
    /// The text of its contract and its position in that, which say how its files are read.
    pub contract: Option<(String, usize)>,
    pub mask: Mask,
}

/// All that one run needs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Measure {
    pub target: Target,
    /// The contract's text, and the position in it of the table.
    pub contract: String,
    pub position: usize,
    pub now: DateTime<Utc>,
    /// For a replay, the table's version. Its neighbours are read as they were at `now`.
    pub version: Option<u64>,
    pub history: Vec<Observation>,
    pub days_off: Option<DaysOff>,
    pub anomaly_tolerance: f64,
    /// The folder that keeps what is measured of each file, for the table's next run.
    pub state: Option<PathBuf>,
    /// The sources whose tables the contract may name by their FQNs.
    #[serde(default)]
    pub sources: Vec<(String, PathBuf)>,
    /// The sources whose account is attested to be exempt from row filters and masks.
    pub attested: Vec<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Measured {
    pub report: Report,
    /// The table's path within its source, if it is there.
    pub path: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pinned {
    pub snapshot: Snapshot,
    pub version: Option<u64>,
    /// When a Delta table may first drop that version.
    pub kept_until: Option<DateTime<Utc>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Rows {
    pub columns: Vec<String>,
    /// A number keeps all its digits, which a double might not.
    #[schema(value_type = Vec<Vec<Value>>)]
    pub rows: Vec<Vec<Box<RawValue>>>,
    /// Each choice made in reading the tables that their reader might not expect.
    pub notes: Vec<String>,
}

impl Job {
    fn reads(&self, folder: &Path) -> bool {
        match self {
            Self::Measure(run) | Self::Snapshot(run) => run.target.source == folder,
            Self::Pin { target, .. }
            | Self::Columns { target }
            | Self::Profile { target, .. }
            | Self::Versions { target, .. } => target.source == folder,
            Self::Tables { .. } => false,
            Self::Query { tables, .. } => tables.iter().any(|table| table.target.source == folder),
            Self::Tags { source, .. } | Self::Retag { source, .. } => source == folder,
        }
    }
}

impl App {
    pub(crate) fn target(&self, fqn: &Fqn) -> Result<Target> {
        let outside = || {
            Error::conflict(
                "no_source",
                format!("`{}` is not one of the server's sources, so the server cannot read {fqn}", fqn.source),
            )
        };
        let source = self.settings().source(&fqn.source).ok_or_else(outside)?.folder.clone();
        Ok(Target { source, table: Listed { schema: fqn.schema.clone(), table: fqn.table.clone() } })
    }

    pub(crate) async fn answers(&self, source: &Path) -> Result<(), String> {
        let (warehouse, source) = (self.warehouse.clone(), source.to_owned());
        let answer = tokio::task::spawn_blocking(move || warehouse.answers(&source)).await;
        answer.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }

    /// Does a job that is no run, in its turn. Its source's turn comes first, so one that hangs leaves places for others.
    pub(crate) async fn look<T: DeserializeOwned>(&self, job: Job) -> Result<T, String> {
        let settings = self.settings();
        let is_limited = |source: &&SourceConfig| source.most_runs().is_some() && job.reads(&source.folder);
        // A query on several takes no turn of theirs, which it would keep while another of them hangs.
        let limited: Vec<_> = settings.sources.iter().filter(is_limited).collect();
        let _own = self.reading_turns.take(limited.first().copied().filter(|_| limited.len() == 1)).await;
        let _turn = self.reading.acquire().await;
        self.ask(job).await
    }

    pub(crate) async fn ask<T: DeserializeOwned>(&self, job: Job) -> Result<T, String> {
        self.ask_within(job, self.config.limits).await
    }

    pub(crate) async fn ask_within<T: DeserializeOwned>(&self, job: Job, limits: Limits) -> Result<T, String> {
        let answer = self.warehouse.work(job, limits).await.map_err(|cause| self.settings().without_paths(&cause))?;
        serde_json::from_str(&answer).map_err(|error| format!("the answer of the job cannot be read: {error}"))
    }
}
