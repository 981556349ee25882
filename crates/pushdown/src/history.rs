//! The versions of a Delta table, as Spark and Databricks tell them.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_measure::spelling;

use crate::link::Fault;
use crate::{Database, Engine, Name, Result, failure};

/// Each other operation is taken to leave the rows alone, so that one which is not known cannot make a table look fresh.
const WRITES: [&str; 10] =
    ["WRITE", "STREAMING UPDATE", "COPY INTO", "MERGE", "UPDATE", "DELETE", "TRUNCATE", "RESTORE", "CLONE", "CONVERT"];
/// The first of these groups that an operation's metrics have says how many rows it changed.
const ROW_METRICS: [&[&str]; 3] = [
    &["numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"],
    &["numDeletedRows", "numUpdatedRows"],
    &["numOutputRows"],
];

/// Which version of a Delta table to read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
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
    removes_files: bool,
}

impl Database {
    /// A table's commits, newest first; `None` if the engine tells none, as of a view or a table that is not Delta.
    pub fn history(&mut self, name: &Name) -> Result<Option<Vec<Commit>>> {
        if !matches!(self.address.engine, Engine::Spark | Engine::Databricks) {
            return Ok(None);
        }
        Ok(self.commits(name)?.ok().filter(|commits| !commits.is_empty()))
    }

    /// The same, or why the engine refuses to tell them.
    pub(crate) fn commits(&mut self, name: &Name) -> Result<Result<Vec<Commit>, String>> {
        // Without the limit, a Spark that lacks Delta would take HISTORY for the name of a table.
        let sql = format!("DESCRIBE HISTORY {} LIMIT 100000", self.qualified(&[&name.schema, &name.table]));
        let answer = match self.session.ask(&sql, self.patience()) {
            Err(Fault::Refused { cause, .. }) => return Ok(Err(cause)),
            answer => answer?,
        };
        let [versions, times, operations, metrics, appends] =
            ["version", "timestamp", "operation", "operationMetrics", "isBlindAppend"].map(|own| answer.column(&[own]));
        let commit = |row: usize| {
            let is_write = WRITES.contains(&operations[row].as_str()) || operations[row].ends_with("AS SELECT");
            let changes_rows = is_write && rows_changed(&metrics[row]) != Some(0);
            Some(Commit {
                version: versions[row].parse().ok()?,
                at: spelling::timestamp(&times[row], None, chrono_tz::Tz::UTC)?,
                changes_rows,
                removes_files: (changes_rows && appends[row] != "true") || operations[row] == "OPTIMIZE",
            })
        };
        let commits = (0..answer.rows.len()).map(commit).collect::<Option<Vec<_>>>();
        let mut commits = commits.ok_or_else(|| failure(format!("the history of `{}` cannot be read", name.table)))?;
        commits.sort_by_key(|commit| std::cmp::Reverse(commit.version));
        Ok(Ok(commits))
    }

    /// When VACUUM or the cleaning of the log may first make a version unreadable; `None` if nothing has started that clock.
    pub fn kept_until(&mut self, name: &Name, version: u64) -> Result<Option<DateTime<Utc>>> {
        let mut later = self.history(name)?.unwrap_or_default();
        later.retain(|commit| commit.version > version);
        let answer = self.ask(&format!("SHOW TBLPROPERTIES {}", self.qualified(&[&name.schema, &name.table])))?;
        let properties: Vec<_> = answer.column(&["key"]).into_iter().zip(answer.column(&["value"])).collect();
        let kept = |key: &str, days| {
            let set = properties.iter().find(|(own, _)| own == key).and_then(|(_, value)| interval(value));
            set.unwrap_or(TimeDelta::days(days))
        };
        let ends = [
            (later.last(), kept("delta.logRetentionDuration", 30)),
            (later.iter().rfind(|commit| commit.removes_files), kept("delta.deletedFileRetentionDuration", 7)),
        ];
        Ok(ends.into_iter().filter_map(|(commit, kept)| commit?.at.checked_add_signed(kept)).min())
    }
}

impl At {
    /// The position of that version among commits that are newest first.
    pub(crate) fn among(self, commits: &[Commit], table: &str) -> Result<usize> {
        let (found, wanted) = match self {
            Self::Latest => return Ok(0),
            Self::Version(version) => {
                (commits.iter().position(|own| own.version == version), format!("version {version}"))
            }
            Self::Time(time) => (commits.iter().position(|own| own.at <= time), format!("version as old as {time}")),
        };
        let (last, first) = (commits[0].version, commits[commits.len() - 1].version);
        found.ok_or_else(|| failure(format!("`{table}` has no {wanted}; its history has versions {first} to {last}")))
    }
}

/// The metrics are a map, as JSON or as Arrow prints it.
fn rows_changed(metrics: &str) -> Option<u64> {
    let words: Vec<_> = metrics.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let value = |key: &&str| words.windows(2).find(|pair| pair[0] == *key)?[1].parse::<u64>().ok();
    ROW_METRICS.iter().find_map(|group| group.iter().filter_map(value).reduce(u64::saturating_add))
}

/// Such as `interval 2 weeks`.
fn interval(text: &str) -> Option<TimeDelta> {
    let text = text.to_lowercase();
    let (count, unit) = text.trim_start_matches("interval").trim().split_once(' ')?;
    let units = [("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400), ("week", 604_800)];
    let (_, seconds) = units.iter().find(|(name, _)| unit.trim().starts_with(name))?;
    TimeDelta::try_seconds(count.parse::<i64>().ok()?.checked_mul(*seconds)?)
}
