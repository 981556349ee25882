//! When a Delta table's commits were made, and which of them changed rows.

use std::io::{BufRead, BufReader};
use std::path::Path;

use chrono::{DateTime, Utc};
use hallmark_measure::{Commit, LastChange};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::data_file::Stamp;
use crate::layout::file_name;
use crate::{Result, storage, unreadable};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Action {
    pub add: Option<FileAction>,
    pub remove: Option<FileAction>,
    commit_info: Option<CommitInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct FileAction {
    #[serde(default)]
    pub path: String,
    pub deletion_vector: Option<IgnoredAny>,
    data_change: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommitInfo {
    in_commit_timestamp: Option<i64>,
    timestamp: Option<serde_json::Value>,
    operation: Option<serde_json::Value>,
}

/// The commits after `since` and the last one before, newest first. Times are clamped to be monotonic.
pub(super) fn since(table: &Path, since: DateTime<Utc>) -> Result<Vec<Commit>> {
    let log = storage::list(&table.join("_delta_log")).map_err(|error| unreadable(table, error))?;
    let latest = log.iter().filter_map(|entry| file_name(entry).strip_suffix(".json")?.parse().ok()).max();
    let mut commits: Vec<Commit> = Vec::new();
    for commit in latest.into_iter().flat_map(|latest| back_from(table, latest)) {
        let commit = commit?;
        let at = commits.last().map_or(commit.at, |later| later.at.min(commit.at));
        commits.push(Commit { at, ..commit });
        if at <= since {
            break;
        }
    }
    Ok(commits)
}

/// When the rows of `version` last changed. `newest_file` is the time of its newest data file, which `OPTIMIZE` resets.
pub(super) fn last_change(
    table: &Path,
    version: u64,
    newest_file: Option<DateTime<Utc>>,
) -> Result<Option<LastChange>> {
    let mut no_later = newest_file;
    for commit in back_from(table, version) {
        match commit? {
            Commit { changes_rows: true, is_copy: false, at, .. } => return Ok(Some(LastChange::Commit(at))),
            Commit { changes_rows: true, at, .. } => return Ok(Some(LastChange::Before(at))),
            Commit { at, .. } => no_later = no_later.map(|known| known.min(at)),
        }
    }
    Ok(no_later.map(LastChange::Before))
}

/// The commits from `version` back, as far as the log has them.
fn back_from(table: &Path, version: u64) -> impl Iterator<Item = Result<Commit>> {
    each_of(table, (0..=version).rev()).map(|found| found.map(|(commit, _)| commit))
}

/// The commits from `version` on, each with its actions, such as the files that it adds and removes.
pub(super) fn onward_from(table: &Path, version: u64) -> impl Iterator<Item = Result<(Commit, Vec<Action>)>> {
    each_of(table, version..u64::MAX)
}

fn each_of(table: &Path, versions: impl Iterator<Item = u64>) -> impl Iterator<Item = Result<(Commit, Vec<Action>)>> {
    let paths = versions.map(|version| (version, table.join(format!("_delta_log/{version:020}.json"))));
    paths
        .take_while(|(_, path)| storage::is_file(path))
        .map(|(version, path)| read(&path, version).map_err(|error| unreadable(&path, error)))
}

fn read(path: &Path, version: u64) -> std::io::Result<(Commit, Vec<Action>)> {
    let file = storage::open(path)?;
    let (modified, mut info, mut changes_rows) =
        (Stamp::of(path).map_err(std::io::Error::other)?.modified.into(), CommitInfo::default(), false);
    let mut actions = Vec::new();
    for line in BufReader::new(file).lines() {
        let Ok(mut action) = serde_json::from_str::<Action>(&line?) else { continue };
        changes_rows |=
            action.add.as_ref().or(action.remove.as_ref()).is_some_and(|file| file.data_change != Some(false));
        info = action.commit_info.take().unwrap_or(info);
        actions.push(action);
    }
    // Copying a table resets its files' times, and must not make it look fresh.
    let written = info.timestamp.and_then(|millis| DateTime::from_timestamp_millis(millis.as_i64()?));
    let without_protocol = written.map_or(modified, |written| written.min(modified));
    let changes_rows = changes_rows && info.operation.as_ref().is_none_or(|operation| operation != "OPTIMIZE");
    let removes = actions.iter().flat_map(|action| &action.remove).any(|file| file.data_change != Some(false));
    let commit = Commit {
        version,
        at: info.in_commit_timestamp.and_then(DateTime::from_timestamp_millis).unwrap_or(without_protocol),
        is_copy: info.operation.as_ref().is_some_and(|operation| operation == "CLONE" || operation == "CONVERT"),
        changes_rows,
        rewrites_rows: changes_rows && removes,
    };
    Ok((commit, actions))
}
