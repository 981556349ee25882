//! A table's metadata file: its schemas, partition specs and snapshots.

use std::collections::{BTreeMap, HashMap};

use chrono::{DateTime, SecondsFormat, TimeDelta, Utc};
use hallmark_measure::{At, Commit, LastChange};
use serde::Deserialize;

use super::schema::Schema;

const NEWEST_FORMAT: u32 = 3;
/// Iceberg's default for `history.expire.max-snapshot-age-ms`.
const SNAPSHOTS_KEPT: TimeDelta = TimeDelta::days(5);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Metadata {
    format_version: u32,
    pub table_uuid: Option<String>,
    pub location: String,
    pub properties: BTreeMap<String, String>,
    pub schemas: Vec<Schema>,
    current_schema_id: i32,
    partition_specs: Vec<PartitionSpec>,
    /// Format 1 may have only these two, in the place of the lists.
    schema: Option<Schema>,
    partition_spec: Vec<PartitionField>,
    current_snapshot_id: Option<i64>,
    snapshots: Vec<Snapshot>,
    snapshot_log: Vec<LogEntry>,
    refs: HashMap<String, Reference>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct Snapshot {
    pub snapshot_id: i64,
    parent_snapshot_id: Option<i64>,
    #[serde(default)]
    sequence_number: u64,
    timestamp_ms: i64,
    pub manifest_list: Option<String>,
    schema_id: Option<i32>,
    #[serde(default)]
    summary: HashMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct PartitionSpec {
    spec_id: i32,
    fields: Vec<PartitionField>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) struct PartitionField {
    pub source_id: Option<i32>,
    pub transform: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct LogEntry {
    snapshot_id: i64,
    timestamp_ms: i64,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Reference {
    snapshot_id: i64,
}

/// What a read sees. A table that was never written has no snapshot.
pub(super) struct Pinned<'a> {
    pub snapshot: Option<&'a Snapshot>,
    pub schema: &'a Schema,
    /// `None` if the columns have changed since the snapshot, so that its version would be read with other columns.
    pub version: Option<u64>,
}

impl Metadata {
    pub fn parse(json: &[u8]) -> Result<Self, String> {
        let mut metadata: Self =
            serde_json::from_slice(json).map_err(|error| format!("its Iceberg metadata is faulty ({error})"))?;
        if !(1..=NEWEST_FORMAT).contains(&metadata.format_version) {
            let version = metadata.format_version;
            return Err(format!(
                "it has version {version} of Iceberg's format, and Hallmark reads 1 to {NEWEST_FORMAT}"
            ));
        }
        if let Some(only) = metadata.schema.take().filter(|_| metadata.schemas.is_empty()) {
            metadata.current_schema_id = only.schema_id;
            metadata.schemas.push(only);
        }
        if metadata.partition_specs.is_empty() {
            let fields = std::mem::take(&mut metadata.partition_spec);
            metadata.partition_specs.push(PartitionSpec { spec_id: 0, fields });
        }
        Ok(metadata)
    }

    /// A version may also be given as a snapshot's id.
    pub fn pin(&self, at: At) -> Result<Pinned<'_>, String> {
        let snapshot = match at {
            At::Latest => self.current()?,
            At::Version(version) => Some(self.of_version(version).ok_or_else(|| {
                let latest =
                    self.current().ok().flatten().map(|latest| format!("; the latest is {}", latest.version()));
                format!("it has no version {version}, or that snapshot has expired{}", latest.unwrap_or_default())
            })?),
            At::Time(time) => {
                let entry = self.snapshot_log.iter().rfind(|entry| entry.timestamp_ms <= time.timestamp_millis());
                let time = time.to_rfc3339_opts(SecondsFormat::AutoSi, true);
                let found = entry.and_then(|entry| self.snapshot(entry.snapshot_id));
                Some(found.ok_or_else(|| format!("{time} is before the first snapshot that it still has"))?)
            }
        };
        let written_with = snapshot.and_then(|snapshot| snapshot.schema_id).unwrap_or(self.current_schema_id);
        let id = if at == At::Latest { self.current_schema_id } else { written_with };
        let schema = self.schemas.iter().find(|schema| schema.schema_id == id);
        let schema = schema.ok_or_else(|| format!("its Iceberg metadata lacks the schema {id}"))?;
        Ok(Pinned { snapshot, schema, version: snapshot.filter(|_| id == written_with).map(Snapshot::version) })
    }

    pub fn partition_fields(&self, spec_id: i32) -> Option<&[PartitionField]> {
        self.partition_specs.iter().find(|spec| spec.spec_id == spec_id).map(|spec| &spec.fields[..])
    }

    /// The snapshots that were current after `since`, and the last one before it, newest first.
    pub fn commits_since(&self, since: DateTime<Utc>) -> Vec<Commit> {
        let mut commits = Vec::new();
        for entry in self.snapshot_log.iter().rev() {
            let Some(snapshot) = self.snapshot(entry.snapshot_id) else { break };
            // A rollback logs an earlier snapshot again.
            let changes_rows = snapshot.changes_rows() || entry.timestamp_ms != snapshot.timestamp_ms;
            let at = instant(entry.timestamp_ms);
            let is_append = snapshot.summary.get("operation").is_none_or(|operation| operation == "append");
            let rewrites_rows = (changes_rows && !is_append) || entry.timestamp_ms != snapshot.timestamp_ms;
            commits.push(Commit { version: snapshot.version(), at, changes_rows, rewrites_rows, is_copy: false });
            if at <= since {
                break;
            }
        }
        commits
    }

    pub fn last_change(&self, snapshot: &Snapshot) -> LastChange {
        let parent = |child: &&Snapshot| self.snapshot(child.parent_snapshot_id?);
        let ancestors: Vec<_> = std::iter::successors(Some(snapshot), |child| {
            Some(*child).filter(|child| !child.changes_rows()).as_ref().and_then(parent)
        })
        .take(self.snapshots.len())
        .collect();
        match ancestors.last().unwrap_or(&snapshot) {
            write if write.changes_rows() => LastChange::Commit(instant(write.timestamp_ms)),
            oldest => LastChange::Before(instant(oldest.timestamp_ms)),
        }
    }

    /// `None` while a branch or a tag points to the snapshot.
    pub fn kept_until(&self, version: u64) -> Option<DateTime<Utc>> {
        let snapshot = self.of_version(version)?;
        let mut held = self.refs.values().map(|reference| reference.snapshot_id).chain(self.current_snapshot_id);
        let age = self.properties.get("history.expire.max-snapshot-age-ms").and_then(|millis| millis.parse().ok());
        let kept = age.and_then(TimeDelta::try_milliseconds).unwrap_or(SNAPSHOTS_KEPT);
        instant(snapshot.timestamp_ms).checked_add_signed(kept).filter(|_| held.all(|id| id != snapshot.snapshot_id))
    }

    fn current(&self) -> Result<Option<&Snapshot>, String> {
        let id = self.current_snapshot_id.filter(|id| *id != -1);
        id.map(|id| self.snapshot(id).ok_or_else(|| format!("its Iceberg metadata lacks the snapshot {id}")))
            .transpose()
    }

    fn snapshot(&self, id: i64) -> Option<&Snapshot> {
        self.snapshots.iter().rfind(|snapshot| snapshot.snapshot_id == id)
    }

    fn of_version(&self, version: u64) -> Option<&Snapshot> {
        let numbered = self.snapshots.iter().rfind(|snapshot| snapshot.version() == version);
        numbered.or_else(|| self.snapshot(version.try_into().ok()?))
    }
}

impl Snapshot {
    /// Format 1 has no sequence numbers, so there it is the commit's time in milliseconds.
    pub fn version(&self) -> u64 {
        if self.sequence_number == 0 { self.timestamp_ms.unsigned_abs() } else { self.sequence_number }
    }

    /// Compaction does not, and nor does the empty commit that a stream makes while it is idle.
    fn changes_rows(&self) -> bool {
        let is_count = |key: &str| ["added-", "deleted-", "removed-"].iter().any(|start| key.starts_with(start));
        let is_idle = self.summary.contains_key("total-records")
            && self.summary.iter().all(|(key, value)| !is_count(key) || value == "0");
        !is_idle && self.summary.get("operation").is_none_or(|operation| operation != "replace")
    }
}

fn instant(millis: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_millis(millis).unwrap_or_default()
}
