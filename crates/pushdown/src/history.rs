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
/// A `WRITE` with `replaceWhere` has both, and deletes nothing when it loads a new range.
const WRITE_METRICS: [&[&str]; 1] = [&["numOutputRows", "numDeletedRows"]];
/// The commits to ask for. Databricks refuses an answer over 25 MiB, so a long history is asked for again in part.
const HISTORY_LIMITS: [u32; 2] = [100_000, 1000];
/// The error class of a version that is older than `delta.deletedFileRetentionDuration`.
const BEYOND_RETENTION: &str = "BEYOND_DELETED_FILE_RETENTION";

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
    /// Whether its rows come from another table or format, so that its time says nothing of when they were loaded.
    pub is_copy: bool,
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
        let table = self.qualified(&[&name.schema, &name.table]);
        let [all, recent] = HISTORY_LIMITS.map(|limit| format!("DESCRIBE HISTORY {table} LIMIT {limit}"));
        let answer = match self.session.ask(&all, self.patience()) {
            Err(fault) if fault.clone().told(true).contains("Inline byte limit") => self.ask(&recent)?,
            Err(Fault::Refused { cause, .. }) => return Ok(Err(cause)),
            answer => answer?,
        };
        let [versions, times, operations, metrics] =
            ["version", "timestamp", "operation", "operationMetrics"].map(|own| answer.column(&[own]));
        let commit = |row: usize| {
            let is_write = WRITES.contains(&operations[row].as_str()) || operations[row].ends_with("AS SELECT");
            let counted = if operations[row] == "WRITE" { &WRITE_METRICS[..] } else { &ROW_METRICS };
            let changes_rows = is_write && rows_changed(&metrics[row], counted) != Some(0);
            Some(Commit {
                version: versions[row].parse().ok()?,
                at: spelling::timestamp(&times[row], None, chrono_tz::Tz::UTC)?,
                changes_rows,
                is_copy: ["CLONE", "CONVERT"].contains(&operations[row].as_str()),
            })
        };
        let commits = (0..answer.rows.len()).map(commit).collect::<Option<Vec<_>>>();
        let mut commits = commits.ok_or_else(|| failure(format!("the history of `{}` cannot be read", name.table)))?;
        commits.sort_by_key(|commit| std::cmp::Reverse(commit.version));
        Ok(Ok(commits))
    }

    /// The commits after `since` and the last one before, newest first, as far back as the engine will read their versions.
    pub fn readable_history(&mut self, name: &Name, since: DateTime<Utc>) -> Result<Option<Vec<Commit>>> {
        let Some(mut commits) = self.history(name)? else { return Ok(None) };
        commits.truncate(commits.iter().position(|commit| commit.at <= since).map_or(commits.len(), |last| last + 1));
        let table = self.qualified(&[&name.schema, &name.table]);
        let mut is_refused = |commit: &Commit| {
            let answer = self
                .session
                .ask(&format!("SELECT 1 FROM {table} VERSION AS OF {} LIMIT 0", commit.version), self.patience());
            answer.is_err_and(|fault| fault.told(true).contains(BEYOND_RETENTION))
        };
        if commits.last().is_some_and(&mut is_refused) {
            commits.truncate(commits.partition_point(|commit| !is_refused(commit)));
        }
        Ok(Some(commits))
    }

    /// When the engine may first refuse a version, or VACUUM remove it; `None` while it is the latest.
    pub fn kept_until(&mut self, name: &Name, version: u64) -> Result<Option<DateTime<Utc>>> {
        let history = self.history(name)?.unwrap_or_default();
        let Some(next) = history.iter().rfind(|commit| commit.version > version) else { return Ok(None) };
        let Some(commit) = history.iter().find(|commit| commit.version == version) else { return Ok(Some(next.at)) };
        let answer = self.ask(&format!("SHOW TBLPROPERTIES {}", self.qualified(&[&name.schema, &name.table])))?;
        let properties: Vec<_> = answer.column(&["key"]).into_iter().zip(answer.column(&["value"])).collect();
        let kept = |key: &str, days| {
            let set = properties.iter().find(|(name, _)| name == key).and_then(|(_, value)| interval(value));
            set.unwrap_or(TimeDelta::days(days))
        };
        // Time travel is refused by the age of the version itself, whether or not its files are still there.
        let kept = kept("delta.logRetentionDuration", 30).min(kept("delta.deletedFileRetentionDuration", 7));
        Ok(commit.at.checked_add_signed(kept).map(|end| end.max(next.at)))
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
fn rows_changed(metrics: &str, groups: &[&[&str]]) -> Option<u64> {
    let words: Vec<_> = metrics.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let value = |key: &&str| words.windows(2).find(|pair| pair[0] == *key)?[1].parse::<u64>().ok();
    groups.iter().find_map(|group| group.iter().filter_map(value).reduce(u64::saturating_add))
}

/// Such as `interval 2 weeks`.
fn interval(text: &str) -> Option<TimeDelta> {
    let text = text.to_lowercase();
    let (count, unit) = text.trim_start_matches("interval").trim().split_once(' ')?;
    let units = [("second", 1), ("minute", 60), ("hour", 3600), ("day", 86_400), ("week", 604_800)];
    let (_, seconds) = units.iter().find(|(name, _)| unit.trim().starts_with(name))?;
    TimeDelta::try_seconds(count.parse::<i64>().ok()?.checked_mul(*seconds)?)
}
