//! The location of a source: a folder, a bucket or a database.

use std::fmt;
use std::path::{Path, PathBuf};

use hallmark_measure::SourceError;
use serde::{Deserialize, Serialize};
use url::{Position, Url};

/// Parses a path or a URL. A relative path starts at the folder that is given.
pub type ParseSource = fn(&str, &Path) -> Result<SourceSpec, SourceError>;

/// A source's location. It prints without credentials or settings.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum SourceSpec {
    /// A folder of tables or, on the command line, one table or a pattern.
    Files(PathBuf),
    /// A bucket, or a catalog of tables that are in buckets.
    Bucket(Url),
    Database(DatabaseSpec),
}

/// A database's URL, with what the server needs to know about its engine.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DatabaseSpec {
    pub url: Url,
    /// The engine's usual scheme.
    pub scheme: String,
    /// The database's name in messages and lineage, such as `postgres://db:5432/shop`.
    pub location: String,
    /// Its other names in lineage.
    pub aliases: Vec<String>,
    /// The path, if the database is a local file.
    pub file: Option<PathBuf>,
    /// The engine's SQL for the date of the value `{}`.
    pub date_of: String,
    /// The name of its SQL dialect to the parser that derives lineage.
    pub sql_dialect: String,
    /// Whether the engine stops when it is idle, so that a query starts it or keeps it running.
    pub stops_when_idle: bool,
    /// Whether the engine bills each statement by what that scans.
    pub bills_by_scan: bool,
}

impl SourceSpec {
    /// `None` for a source on another host.
    pub fn local_path(&self) -> Option<&Path> {
        match self {
            Self::Files(path) => Some(path),
            Self::Bucket(_) => None,
            Self::Database(database) => database.file.as_deref(),
        }
    }

    pub fn is_remote(&self) -> bool {
        self.local_path().is_none()
    }

    pub fn database(&self) -> Option<&DatabaseSpec> {
        if let Self::Database(database) = self { Some(database) } else { None }
    }

    /// `None` for a local source.
    pub fn remote_url(&mut self) -> Option<&mut Url> {
        match self {
            Self::Bucket(url) | Self::Database(DatabaseSpec { url, file: None, .. }) => Some(url),
            _ => None,
        }
    }
}

impl fmt::Display for SourceSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Files(path) => f.write_str(path.to_string_lossy().trim_end_matches('/')),
            Self::Bucket(url) => f.write_str(url[..Position::AfterPath].trim_end_matches('/')),
            Self::Database(database) => f.write_str(&database.location),
        }
    }
}

impl fmt::Debug for SourceSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
