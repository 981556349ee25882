//! Delta tables. The kernel replays the log; the files that it lists are read like any other Parquet.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{Field, Schema};
use chrono::{DateTime, SecondsFormat, Utc};
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::history_manager::{HistoryCommitType, latest_version_as_of};
use delta_kernel::object_store::local::LocalFileSystem;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::table_features::ColumnMappingMode;
use delta_kernel::{Engine, Snapshot as Log, SnapshotRef};
use delta_kernel_default_engine::DefaultEngineBuilder;
use hallmark_measure::{Covers, LastChange, Snapshot, SourceError};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use sha2::{Digest, Sha256};

use super::conform::Mapping;
use super::parquet::ParquetFile;
use super::{surviving_panics, types};
use crate::batch::Raw;
use crate::table::{DataFile, Stamp, Table, confine};
use crate::{Options, Result, unreadable};

/// The kernel sees the table's folder as the root of a store, so no path in the log can lead it elsewhere.
const ROOT: &str = "file:///";

/// Which version of a Delta table to read.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum At {
    #[default]
    Latest,
    Version(u64),
    /// The last version committed at or before this time.
    Time(DateTime<Utc>),
}

pub(crate) fn open(path: &Path, at: At, options: &Options) -> Result<Table> {
    let boundary = options.within.as_deref().unwrap_or(path);
    for entry in glob::glob(&format!("{}/_delta_log/**/*", glob::Pattern::escape(&path.to_string_lossy())))
        .into_iter()
        .flatten()
        .flatten()
    {
        if entry.is_symlink() || entry.parent().is_some_and(Path::is_symlink) {
            confine(&entry, options.within.as_deref())?;
        }
    }
    let store = LocalFileSystem::new_with_prefix(path).map_err(|error| unreadable(path, error))?;
    let engine = DefaultEngineBuilder::new(Arc::new(store)).build();
    surviving_panics(path, || read_log(path, boundary, &pin(path, &engine, at)?, &engine))
}

fn pin(path: &Path, engine: &dyn Engine, at: At) -> Result<SnapshotRef> {
    let latest = || Log::builder_for(ROOT).build(engine).map_err(|error| faulty(path, error));
    let version = match at {
        At::Latest => return latest(),
        At::Version(version) => version,
        At::Time(time) => {
            let found =
                latest_version_as_of(&*latest()?, engine, time.timestamp_millis(), HistoryCommitType::Recreatable);
            let shown = time.to_rfc3339_opts(SecondsFormat::AutoSi, true);
            let explain = |error: delta_kernel::KernelError| match error.to_string() {
                cause if cause.contains("out of range") => {
                    unreadable(path, format!("{shown} is before the first commit that its log still has"))
                }
                _ => faulty(path, error),
            };
            found.map_err(explain)?.version
        }
    };
    Log::builder_for(ROOT).at_version(version).build(engine).map_err(|error| match latest() {
        Ok(latest) if version > latest.version() => {
            unreadable(path, format!("it has no version {version}; the latest is {}", latest.version()))
        }
        _ => unreadable(path, format!("version {version} cannot be rebuilt from what is left of its log ({error})")),
    })
}

fn read_log(path: &Path, boundary: &Path, log: &SnapshotRef, engine: &dyn Engine) -> Result<Table> {
    let schema: Schema = log.schema().as_ref().try_into_arrow().map_err(|error| faulty(path, error))?;
    let fields: Vec<_> = schema.fields().iter().map(|field| types::relaxed(field)).collect();
    let configuration = log.table_configuration();
    let mapping = match configuration.column_mapping_mode() {
        ColumnMappingMode::None => Mapping::Names,
        ColumnMappingMode::Name => Mapping::PhysicalNames,
        ColumnMappingMode::Id => Mapping::Ids,
    };
    let is_partition = |field: &Field| configuration.metadata().partition_columns().contains(field.name());
    let (partitions, stored): (Vec<_>, Vec<_>) = fields.iter().cloned().partition(is_partition);
    let stored = Arc::new(Schema::new(stored));

    let mut listed = live_files(log, engine).map_err(|error| faulty(path, error))?;
    listed.sort_by(|left, right| left.path.cmp(&right.path));
    let (mut table, mut digest) = (Table::empty(path), Sha256::new());
    for file in &listed {
        let file_path = resolve(path, &file.path)?;
        let gone = |what: &str| {
            unreadable(
                path,
                format!(
                    "version {} needs {what} {}, which is gone; it may have been vacuumed",
                    log.version(),
                    file.path
                ),
            )
        };
        let stamp = Stamp::of(&file_path).map_err(|_| gone("the file"))?;
        confine(&file_path, Some(boundary))?;
        let deleted = file.dv_info.get_row_indexes(engine, log.table_root()).map_err(|error| {
            match error.to_string().to_lowercase() {
                cause if cause.contains("not found") => gone("the deletion vector of"),
                _ => faulty(path, error),
            }
        })?;
        let deleted = deleted.unwrap_or_default();
        let removed = deleted.iter().fold(Sha256::new(), |digest, row| digest.chain_update(row.to_be_bytes()));
        digest.update(format!("{} {} {}\n", file.path, stamp.bytes, hex::encode(removed.finalize())));
        let constant = |field: &Field| {
            let text = file.partition_values.get(mapping.stored_name(field)).filter(|text| !text.is_empty());
            let value =
                mapping.column(&(Arc::new(StringArray::from(vec![text.cloned()])) as ArrayRef), field.data_type());
            Ok((field.name().clone(), Raw::Stored(value.map_err(|error| faulty(path, error))?)))
        };
        table.files.push(DataFile {
            name: percent_decode_str(&file.path).decode_utf8_lossy().into(),
            constants: partitions.iter().map(constant).collect::<Result<_>>()?,
            contents: Box::new(ParquetFile { path: file_path.clone(), schema: stored.clone(), mapping, deleted }),
            path: file_path,
            stamp,
        });
    }
    // Where the commits have been cleaned up, the newest file is the best witness that is left.
    let newest_file = listed.iter().filter_map(|file| DateTime::from_timestamp_millis(file.modification_time)).max();
    table.last_change = last_change(path, log.version())?.or(newest_file).map(LastChange::Commit);
    table.snapshot = Some(Snapshot { digest: hex::encode(digest.finalize()), covers: Covers::FileList });
    table.version = Some(log.version());
    table.stored = Some(Arc::new(Schema::new(fields)));
    table.gather_columns();
    Ok(table)
}

fn live_files(log: &SnapshotRef, engine: &dyn Engine) -> Result<Vec<ScanFile>, delta_kernel::KernelError> {
    let scan = log.clone().scan_builder().build()?;
    let mut files = Vec::new();
    for metadata in scan.scan_metadata(engine)? {
        files = metadata?.visit_scan_files(files, |files: &mut Vec<ScanFile>, file| files.push(file))?;
    }
    Ok(files)
}

/// A path in the log is a URL, and usually a relative one.
fn resolve(table: &Path, listed: &str) -> Result<PathBuf> {
    match url::Url::parse(listed) {
        Ok(url) => url
            .to_file_path()
            .map_err(|()| unreadable(table, format!("its log names a file elsewhere, on {}:", url.scheme()))),
        Err(_) => Ok(table.join(&*percent_decode_str(listed).decode_utf8_lossy())),
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Action {
    add: Option<FileAction>,
    remove: Option<FileAction>,
    commit_info: Option<CommitInfo>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FileAction {
    data_change: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct CommitInfo {
    in_commit_timestamp: Option<i64>,
    timestamp: Option<serde_json::Value>,
    operation: Option<serde_json::Value>,
}

/// The time of the last commit, up to `version`, that changed rows.
fn last_change(table: &Path, version: u64) -> Result<Option<DateTime<Utc>>> {
    for version in (0..=version).rev() {
        let path = table.join(format!("_delta_log/{version:020}.json"));
        let Ok(file) = std::fs::File::open(&path) else { break };
        let modified =
            file.metadata().and_then(|metadata| metadata.modified()).map_err(|error| unreadable(&path, error))?;
        let (mut info, mut changes_rows) = (CommitInfo::default(), false);
        for line in BufReader::new(file).lines() {
            let Ok(action) = serde_json::from_str::<Action>(&line.map_err(|error| unreadable(&path, error))?) else {
                continue;
            };
            changes_rows |= action.add.or(action.remove).is_some_and(|file| file.data_change != Some(false));
            info = action.commit_info.unwrap_or(info);
        }
        if changes_rows && info.operation.is_none_or(|operation| operation != "OPTIMIZE") {
            // Copying a table resets its files' times, and must not make it look fresh.
            let written = info.timestamp.and_then(|millis| DateTime::from_timestamp_millis(millis.as_i64()?));
            let without_protocol = written.map_or(modified.into(), |written| written.min(modified.into()));
            return Ok(Some(
                info.in_commit_timestamp.and_then(DateTime::from_timestamp_millis).unwrap_or(without_protocol),
            ));
        }
    }
    Ok(None)
}

fn faulty(path: &Path, cause: impl std::fmt::Display) -> SourceError {
    let cause = cause.to_string().replace(ROOT, "");
    let what = if cause.to_lowercase().contains("supported") {
        "it needs something that this reader lacks"
    } else {
        "its Delta log is faulty"
    };
    unreadable(
        path,
        format!("{what} ({})", cause.lines().next().unwrap_or_default().chars().take(300).collect::<String>()),
    )
}
