//! What a file format implements, and how a path is matched to one.

use std::fmt;
use std::path::{Path, PathBuf};

use chrono::{DateTime, Utc};
use hallmark_measure::{At, Commit, SourceError, TableRequest};

use super::{FORMATS, Opened};
use crate::layout::{Layout, file_name, with_head};
use crate::storage::is_file;
use crate::table::{Notes, Table};
use crate::{Options, Place, Result};

/// A way of storing a table in files. A plain format, such as CSV, implements `open_files`. A format with a log, such
/// as Delta, implements `is_plain`, `has_log` and the methods after it.
pub(crate) trait TableFormat: Sync {
    /// Its name in a contract's `servers`, and then its other names and file extensions.
    fn names(&self) -> &'static [&'static str];

    /// The programs that write the files which the tests read.
    fn tested_against(&self) -> &'static str {
        "PyArrow"
    }

    /// The bytes that a file starts with, which identify one that has no extension.
    fn magic(&self) -> Option<&'static [u8]> {
        None
    }

    fn open_files(&self, _files: &[PathBuf], _: &TableRequest, _: &Options, _: &Notes) -> Result<Opened> {
        Err(no_log(self.names()[0]))
    }

    /// Whether each file stands by itself, with no log.
    fn is_plain(&self) -> bool {
        true
    }

    /// Whether one file may hold several tables, each chosen by [`ReadOptions::sheet`](hallmark_measure::Reading).
    fn has_sheets(&self) -> bool {
        false
    }

    /// Whether a folder is a table of this format, with a log that lists its files.
    fn has_log(&self, _folder: &Path) -> bool {
        false
    }

    fn open_version(&self, _folder: &Path, _: At, _: &Options) -> Result<Table> {
        Err(no_log(self.names()[0]))
    }

    fn commits_since(&self, _folder: &Path, _since: DateTime<Utc>) -> Result<Vec<Commit>> {
        Err(no_log(self.names()[0]))
    }

    /// Text that changes with each commit. No file is opened for it.
    fn change_marker(&self, _folder: &Path) -> Result<String> {
        Err(no_log(self.names()[0]))
    }

    /// The files of a copy of the table whose latest version is `at`, each with its path in that copy.
    fn snapshot_files(&self, _folder: &Path, _: At, _: &Options) -> Result<Vec<(PathBuf, Copied)>> {
        Err(no_log(self.names()[0]))
    }

    /// The URL schemes of the catalogs that list such tables.
    fn catalog_schemes(&self) -> &'static [&'static str] {
        &[]
    }

    /// For a catalog's scheme, each URL parameter that names a secret, with the variable that it names by default.
    fn usual_secrets(&self, _scheme: &str) -> &'static [(&'static str, &'static str)] {
        &[]
    }

    /// Sends no request.
    fn connect_catalog(&self, _: &url::Url) -> Result<Box<dyn crate::storage::TableCatalog>, String> {
        Err(format!("{} has no catalogs", self.names()[0]))
    }

    fn kept_until(&self, _folder: &Path, _version: u64, _: &Options) -> Result<Option<DateTime<Utc>>> {
        Ok(None)
    }
}

/// What a file in a copy of a table holds.
pub(crate) enum Copied {
    File(PathBuf),
    Bytes(Vec<u8>),
}

/// One of the registered formats.
#[derive(Clone, Copy)]
pub struct Format(pub(crate) &'static dyn TableFormat);

impl Format {
    /// The format that a contract's server or a file's extension names.
    pub fn named(name: &str) -> Option<Self> {
        let name = name.trim().to_lowercase();
        FORMATS.iter().copied().find(|format| format.0.names().contains(&name.as_str()))
    }

    pub fn all() -> &'static [Self] {
        FORMATS
    }

    pub fn name(self) -> &'static str {
        self.0.names()[0]
    }

    pub fn has_sheets(self) -> bool {
        self.0.has_sheets()
    }

    /// The format of the table at `path`, which is a file or a folder.
    pub fn of_table(path: &Path) -> Result<Self> {
        Self::with_log(path).map_or_else(|| Ok(Layout::of(&Place::at(path))?.format), Ok)
    }

    /// The format of a folder that has a log, and so has versions.
    pub fn with_log(folder: &Path) -> Option<Self> {
        FORMATS.iter().copied().find(|format| format.0.has_log(folder))
    }

    /// For a catalog's scheme, each URL parameter that names a secret, with the variable that it names by default.
    pub fn usual_secrets(scheme: &str) -> &'static [(&'static str, &'static str)] {
        Self::of_catalog(scheme).map_or(&[], |format| format.0.usual_secrets(scheme))
    }

    /// Its file extensions, and the schemes of its catalogs. A format with a log has no extension.
    pub fn addresses(self) -> Vec<String> {
        let extensions =
            self.0.names().iter().filter(|name| self.0.is_plain() && **name != "excel").map(|name| format!(".{name}"));
        extensions.chain(self.0.catalog_schemes().iter().map(|scheme| format!("{scheme}://"))).collect()
    }

    pub fn has_versions(self) -> bool {
        !self.0.is_plain()
    }

    /// The programs that write the files which the tests read.
    pub fn tested_against(self) -> &'static str {
        self.0.tested_against()
    }

    pub(crate) fn of_catalog(scheme: &str) -> Option<Self> {
        FORMATS.iter().copied().find(|format| format.0.catalog_schemes().contains(&scheme))
    }

    /// The commits after `since` and the last one before it, newest first.
    pub fn commits_since(self, folder: &Path, since: DateTime<Utc>) -> Result<Vec<Commit>> {
        self.0.commits_since(folder, since)
    }

    /// When clean-up may first make a version unreadable; `None` if no retention period has begun.
    pub fn kept_until(self, folder: &Path, version: u64, options: &Options) -> Result<Option<DateTime<Utc>>> {
        self.0.kept_until(folder, version, options)
    }

    /// By the file's extension or, if it has none, by its first bytes.
    pub(crate) fn of_file(path: &Path) -> Result<Option<Self>> {
        let name = file_name(path).to_lowercase();
        let unpacked = name.rsplit_once('.').filter(|(_, last)| super::COMPRESSIONS.contains(last));
        if let Some((_, extension)) = unpacked.map_or(&*name, |(stem, _)| stem).rsplit_once('.') {
            return Ok(Self::named(extension).filter(|format| format.0.is_plain()));
        }
        let head = if is_file(path) { with_head(path)?.0 } else { Vec::new() };
        Ok(FORMATS.iter().copied().find(|format| format.0.magic().is_some_and(|magic| head.starts_with(magic))))
    }
}

impl PartialEq for Format {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl fmt::Debug for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

fn no_log(format: &str) -> SourceError {
    SourceError::Unsupported(format!("this is not a {format} table with a log, so it has no versions"))
}
