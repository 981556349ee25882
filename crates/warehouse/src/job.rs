//! The jobs that the server gives its worker process, and their answers.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use hallmark_catalogs::Retagging;
use hallmark_contract::{DaysOff, Observation, Report};
use hallmark_measure::{Mask, Snapshot, TableName};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use crate::SourceSpec;

/// A table of a source.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Target {
    pub source: SourceSpec,
    pub table: TableName,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Job {
    /// Gives a [`Measured`].
    Measure(Box<Measure>),
    /// Gives the [`Snapshots`](hallmark_contract::Snapshots) of all tables that this run would read, without measuring.
    Snapshot(Box<Measure>),
    /// Gives a [`Pinned`]: the table as it is now or at a version, read as its contract says if it has one.
    Pin { target: Target, contract: Option<(String, usize)>, version: Option<u64> },
    /// Copies the snapshot that has `digest` to a new folder.
    Keep { target: Target, version: Option<u64>, digest: String, folder: PathBuf },
    /// Gives the [`Diff`](hallmark_contract::Diff) from a certified snapshot to the table as it is now.
    Diff { target: Target, since: Certified, contract: Option<(String, usize)>, mask: Mask },
    /// Gives the table's columns, as a report has them.
    Columns { target: Target },
    /// Gives the text of a contract that the table passes. It lists no value of a masked column.
    Profile { target: Target, now: DateTime<Utc>, mask: Mask },
    /// Gives a Delta or Iceberg table's versions after a time and the last one before, oldest first, each with its time.
    Versions { target: Target, since: DateTime<Utc> },
    /// Gives the last version after `after`, and up to `last`, that rewrote rows. It gives none if the change before those
    /// did too, since the table is then loaded that way. `since` is a time at which `after` was the latest version.
    Rewrite { target: Target, since: DateTime<Utc>, after: u64, last: u64 },
    /// Gives the answer to one step of a survey.
    Survey { source: SourceSpec, step: hallmark_survey::Step },
    /// Gives the names of the tables that a query reads.
    Tables { sql: String },
    /// Gives a query's [`Rows`]. It sees only these tables, each under its name.
    Query { sql: String, tables: Vec<Queried>, now: DateTime<Utc> },
    /// Gives the [`Tagged`](hallmark_catalogs::Tagged) tables of these names; with none, all.
    Tags { source: SourceSpec, names: Vec<String> },
    /// Gives a [`Retagged`](hallmark_catalogs::Retagged) for each change.
    Retag { source: SourceSpec, changes: Vec<Retagging>, is_dry_run: bool },
}

/// Where a certified snapshot can still be read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Certified {
    /// A version of the table, which must still have this digest.
    Version(u64, String),
    /// A copy in the archive.
    Copy(PathBuf),
}

/// A table that a query names.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Queried {
    pub name: String,
    pub target: Target,
    /// Its contract's text and its position in that contract, which say how its files are read.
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
    /// For a replay, the table's version. Other tables are read as they were at `now`.
    pub version: Option<u64>,
    pub history: Vec<Observation>,
    pub days_off: Option<DaysOff>,
    pub anomaly_tolerance: f64,
    pub zone: chrono_tz::Tz,
    pub holidays: Vec<chrono::NaiveDate>,
    pub dismissed: Vec<hallmark_contract::Dismissed>,
    /// The folder that caches each file's measurements for the table's next run.
    pub state: Option<PathBuf>,
    /// The sources whose tables the contract may name by their FQNs.
    #[serde(default)]
    pub sources: Vec<(String, SourceSpec)>,
    /// The sources whose account is attested to be exempt from row filters and masks.
    pub attested: Vec<SourceSpec>,
    /// Which other tables the rules may read. The scope with the longest name decides, and with none they may.
    pub scopes: Vec<Scope>,
}

/// A source, or one of its schemas or tables.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Scope {
    pub source: SourceSpec,
    /// In lower case: nothing, a schema, or a schema and a table.
    pub name: Vec<String>,
    pub is_readable: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Measured {
    pub report: Report,
    pub observations: Vec<Observation>,
    /// The table's path within its source, if it is there.
    pub path: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pinned {
    pub snapshot: Snapshot,
    pub version: Option<u64>,
    /// When a Delta or Iceberg table may first drop that version.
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
    pub fn reads(&self, spec: &SourceSpec) -> bool {
        match self {
            Self::Measure(run) | Self::Snapshot(run) => run.target.source == *spec,
            Self::Pin { target, .. }
            | Self::Keep { target, .. }
            | Self::Diff { target, .. }
            | Self::Columns { target }
            | Self::Profile { target, .. }
            | Self::Versions { target, .. }
            | Self::Rewrite { target, .. } => target.source == *spec,
            Self::Tables { .. } => false,
            Self::Query { tables, .. } => tables.iter().any(|table| table.target.source == *spec),
            Self::Survey { source, .. } | Self::Tags { source, .. } | Self::Retag { source, .. } => source == spec,
        }
    }
}
