//! Reads a Delta table's version history from Spark or Databricks.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_measure::{At, Commit, LastChange, TableName, spelling};

use crate::session::Fault;
use crate::snapshot::Pin;
use crate::{Database, Result, failure};

/// The operations that change rows. Any other is assumed not to, so an unknown one cannot make a table look fresh.
const WRITES: [&str; 10] =
    ["WRITE", "STREAMING UPDATE", "COPY INTO", "MERGE", "UPDATE", "DELETE", "TRUNCATE", "RESTORE", "CLONE", "CONVERT"];
/// The first of these groups found in an operation's metrics gives the number of rows that it changed.
const ROW_METRICS: [&[&str]; 3] = [
    &["numTargetRowsInserted", "numTargetRowsUpdated", "numTargetRowsDeleted"],
    &["numDeletedRows", "numUpdatedRows"],
    &["numOutputRows"],
];
/// A `WRITE` with `replaceWhere` reports both metrics, and deletes no rows when it loads a new range.
const WRITE_METRICS: [&[&str]; 1] = [&["numOutputRows", "numDeletedRows"]];
/// How many commits to request. Databricks refuses a result over 25 MiB, so a long history is retried with fewer.
const HISTORY_LIMITS: [u32; 2] = [100_000, 1000];
/// The error class of a version that is older than `delta.deletedFileRetentionDuration`.
const BEYOND_RETENTION: &str = "BEYOND_DELETED_FILE_RETENTION";

/// Parts of the error classes with which Databricks refuses the history of a table that has a row filter or a mask.
const GUARDED: [&str; 3] = ["ROW_LEVEL_SECURITY", "COLUMN_MASK", "FGAC_"];

pub(super) fn pin(database: &mut Database, name: &TableName, at: At) -> Result<Pin> {
    let commits = match commits(database, name)? {
        Ok(commits) if !commits.is_empty() => commits,
        Err(cause) => {
            return Ok(Pin { has_filter_or_mask: GUARDED.iter().any(|class| cause.contains(class)), ..Pin::default() });
        }
        Ok(_) => return Ok(Pin::default()),
    };
    let commits = &commits[position_of(at, &commits, &name.table)?..];
    let last_change = match commits.iter().find(|commit| commit.changes_rows) {
        Some(commit) if !commit.is_copy => Some(LastChange::Commit(commit.at)),
        copy => copy.or(commits.last().filter(|oldest| oldest.version > 0)).map(|commit| LastChange::Before(commit.at)),
    };
    Ok(Pin {
        clause: format!(" VERSION AS OF {}", commits[0].version),
        version: Some(commits[0].version),
        last_change,
        identity: Some(format!("{} {}", commits[0].version, commits[0].at.timestamp_millis())),
        is_stable: true,
        ..Pin::default()
    })
}

/// A table's commits, newest first, or the engine's reason for refusing to list them.
pub(super) fn commits(database: &mut Database, name: &TableName) -> Result<Result<Vec<Commit>, String>> {
    // Without the limit, a Spark that lacks Delta would take HISTORY for the name of a table.
    let table = database.qualified(&[&name.schema, &name.table]);
    let [all, recent] = HISTORY_LIMITS.map(|limit| format!("DESCRIBE HISTORY {table} LIMIT {limit}"));
    let answer = match database.session.fetch(&all, database.deadline()) {
        Err(fault) if fault.clone().message(true).contains("Inline byte limit") => database.fetch(&recent)?,
        Err(Fault::Refused { cause, .. }) => return Ok(Err(cause)),
        answer => answer?,
    };
    let [versions, times, operations, parameters, metrics] =
        ["version", "timestamp", "operation", "operationParameters", "operationMetrics"]
            .map(|name| answer.column(&[name]));
    let commit = |row: usize| {
        let is_write = WRITES.contains(&operations[row].as_str()) || operations[row].ends_with("AS SELECT");
        let counted = if operations[row] == "WRITE" { &WRITE_METRICS[..] } else { &ROW_METRICS };
        let changes_rows = is_write && rows_changed(&metrics[row], counted) != Some(0);
        let rewrites = match operations[row].as_str() {
            "WRITE" => {
                parameters[row].contains("Overwrite") && rows_changed(&metrics[row], &[&["numDeletedRows"]]) != Some(0)
            }
            "MERGE" => rows_changed(&metrics[row], &[&["numTargetRowsUpdated", "numTargetRowsDeleted"]]) != Some(0),
            operation => {
                ["DELETE", "UPDATE", "RESTORE", "TRUNCATE"].contains(&operation) || operation.contains("REPLACE")
            }
        };
        Some(Commit {
            rewrites_rows: changes_rows && rewrites,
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

pub(super) fn has_expired(database: &mut Database, name: &TableName, version: u64) -> bool {
    let sql =
        format!("SELECT 1 FROM {} VERSION AS OF {version} LIMIT 0", database.qualified(&[&name.schema, &name.table]));
    database.session.fetch(&sql, database.deadline()).is_err_and(|fault| fault.message(true).contains(BEYOND_RETENTION))
}

pub(super) fn kept_until(database: &mut Database, name: &TableName, version: u64) -> Result<Option<DateTime<Utc>>> {
    let history = commits(database, name)?.unwrap_or_default();
    let Some(next) = history.iter().rfind(|commit| commit.version > version) else { return Ok(None) };
    let Some(commit) = history.iter().find(|commit| commit.version == version) else { return Ok(Some(next.at)) };
    let answer = database.fetch(&format!("SHOW TBLPROPERTIES {}", database.qualified(&[&name.schema, &name.table])))?;
    let properties: Vec<_> = answer.column(&["key"]).into_iter().zip(answer.column(&["value"])).collect();
    let kept = |key: &str, days| {
        let set = properties.iter().find(|(name, _)| name == key).and_then(|(_, value)| interval(value));
        set.unwrap_or(TimeDelta::days(days))
    };
    // Time travel is refused by the age of the version itself, whether or not its files are still there.
    let kept = kept("delta.logRetentionDuration", 30).min(kept("delta.deletedFileRetentionDuration", 7));
    Ok(commit.at.checked_add_signed(kept).map(|end| end.max(next.at)))
}

/// The position of a version among commits that are newest first.
fn position_of(at: At, commits: &[Commit], table: &str) -> Result<usize> {
    let (found, wanted) = match at {
        At::Latest => return Ok(0),
        At::Version(version) => (commits.iter().position(|c| c.version == version), format!("version {version}")),
        At::Time(time) => (commits.iter().position(|c| c.at <= time), format!("version as old as {time}")),
    };
    let (last, first) = (commits[0].version, commits[commits.len() - 1].version);
    found.ok_or_else(|| failure(format!("`{table}` has no {wanted}; its history has versions {first} to {last}")))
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
