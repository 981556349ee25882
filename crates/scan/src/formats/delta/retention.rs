//! How long a Delta table's retention settings keep a version readable.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_measure::At;
use percent_encoding::percent_decode_str;

use super::commits::{Action, onward_from};
use crate::{Options, Result};

/// Delta's defaults for `delta.deletedFileRetentionDuration` and `delta.logRetentionDuration`.
const FILES_KEPT: TimeDelta = TimeDelta::days(7);
const LOG_KEPT: TimeDelta = TimeDelta::days(30);

/// When VACUUM or log clean-up may first make a version unreadable; `None` if no retention period has begun.
pub fn kept_until(table: &Path, version: u64, options: &Options) -> Result<Option<DateTime<Utc>>> {
    let pinned = super::open(table, At::Version(version), options)?;
    let files: HashSet<_> = pinned.files.iter().map(|file| &*file.name).collect();
    let properties = super::properties(table)?;
    let or = |set: Option<Duration>, usual| set.map_or(Some(usual), |set| TimeDelta::from_std(set).ok());
    let files_kept = or(properties.deleted_file_retention_duration, FILES_KEPT);
    let log_kept = or(properties.log_retention_duration, LOG_KEPT)
        .filter(|_| properties.enable_expired_log_cleanup != Some(false));

    let (mut superseded, mut removed) = (None, None);
    for commit in onward_from(table, version.saturating_add(1)) {
        let (commit, actions) = commit?;
        superseded = superseded.or(Some(commit.at));
        if removes_any(&actions, &files) {
            removed = Some(commit.at);
            break;
        }
    }
    let ends = [superseded.zip(log_kept), removed.zip(files_kept)].into_iter().flatten();
    Ok(ends.filter_map(|(from, kept)| from.checked_add_signed(kept)).min())
}

fn removes_any(actions: &[Action], files: &HashSet<&str>) -> bool {
    let added: HashSet<_> = actions.iter().filter_map(|action| Some(&action.add.as_ref()?.path)).collect();
    // A file that only gains a deletion vector is removed and re-added, so it stays. A replaced vector is lost.
    let mut gone = actions
        .iter()
        .filter_map(|action| action.remove.as_ref())
        .filter(|file| file.deletion_vector.is_some() || !added.contains(&file.path));
    gone.any(|file| files.contains(&*percent_decode_str(&file.path).decode_utf8_lossy()))
}
