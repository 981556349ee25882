//! Opens a table: pins its snapshot where the engine can, and computes the snapshot's digest.

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use hallmark_measure::{At, Commit, Covers, LastChange, Mask, Snapshot, SourceError, TableId, TableInfo, TableName};
use sha2::{Digest, Sha256};

use crate::dialect::Raw;
use crate::tables::Table;
use crate::{Database, Result, stored};

const UNPINNED: &str =
    "the engine pins no snapshot of this table, so a write during the run may be seen by only some checks";
/// The version of a table that a run is pinned to, and what is known of it before its rows are read.
#[derive(Default)]
pub(crate) struct Pin {
    /// The SQL after the table's name in FROM that selects this version.
    pub clause: String,
    /// Whether the table with its clause must go in a subquery, since no alias may follow the clause.
    pub needs_subquery: bool,
    /// Whether the clause selects the past time that was asked for, in a table without numbered versions.
    pub is_past: bool,
    /// For a table that has numbered versions.
    pub version: Option<u64>,
    pub last_change: Option<LastChange>,
    /// An id that distinguishes this snapshot from any other of the table.
    pub identity: Option<String>,
    /// Aggregates that identify the snapshot more cheaply than a checksum of its rows.
    pub fingerprint: Option<String>,
    /// The columns that the account may not read.
    pub withheld: Vec<String>,
    /// Whether every statement of the run sees the same rows.
    pub is_stable: bool,
    /// Whether the database stores text in an encoding other than UTF-8.
    pub has_foreign_encoding: bool,
    /// Whether the engine has said that it has a row filter or a column mask.
    pub has_filter_or_mask: bool,
    /// For a view, its query.
    pub definition: Option<String>,
}

impl Database {
    /// Rows are read to compute a digest only if `needs_digest` is set.
    pub fn open_table(&mut self, name: &TableName, at: At, needs_digest: bool) -> Result<TableInfo> {
        let (mut table, mut pin) = self.pinned(name, at)?;
        if !pin.is_stable && pin.definition.is_none() {
            pin.definition = self.engine.view_definition(self, name)?;
        }
        let exemption = self.engine.exemption(self, &mut table, name, &pin)?;
        let info = TableInfo {
            id: TableId(self.tables.len()),
            columns: stored::columns(&table.columns),
            partial: Vec::new(),
            exemption,
            physical_types: table.physical_types.clone(),
            definition: pin.definition.as_ref().map(|query| hex::encode(Sha256::digest(query))),
            version: pin.version,
            snapshot: (needs_digest || pin.identity.is_some()).then(|| self.digest(&table, &pin)).transpose()?,
            last_change: pin.last_change.or(pin.version.is_none().then_some(LastChange::Unrecorded)),
        };
        self.tables.push(table.into());
        Ok(info)
    }

    /// Opens a table and selects no rows from it, which needs every right that a run does. Returns the notes on it.
    pub fn try_reading(&mut self, name: &TableName) -> Result<Vec<String>> {
        let id = self.open_table(name, At::Latest, false)?.id;
        let table = self.table(id);
        self.run_metadata(&self.dialect.first_rows(&format!("SELECT * FROM {} t", table.from), 0))?;
        let is_watched = self.change_markers(std::slice::from_ref(name))?.pop().flatten().is_some();
        let unwatched = (!is_watched).then(|| "its changes cannot be seen without a run".to_owned());
        Ok(table.notes.iter().cloned().chain(unwatched).collect())
    }

    /// The SQL that replaces a table in a user's query, with `mask` applied, and a note of what the mask hides.
    pub(crate) fn masked_table(&mut self, name: &TableName, at: At, mask: &Mask) -> Result<(String, Option<String>)> {
        let (table, pin) = self.pinned(name, at)?;
        let readable = || {
            table
                .columns
                .iter()
                .map(|(column, _)| column.as_str())
                .filter(|column| !pin.withheld.iter().any(|other| other == column))
        };
        let Some(note) = mask.note(&name.table, readable()) else { return Ok((table.from.clone(), None)) };
        let shown = |column: &str| match (self.dialect.quote(column), mask.hides(column)) {
            (quoted, true) => {
                format!("CASE WHEN {quoted} IS NOT NULL THEN {} END AS {quoted}", self.dialect.string(Mask::TEXT))
            }
            (quoted, false) => quoted,
        };
        Ok((
            format!("(SELECT {} FROM {})", readable().map(shown).collect::<Vec<_>>().join(", "), table.from),
            Some(note),
        ))
    }

    /// A table's commits, newest first; `None` if it has no versions.
    pub fn history(&mut self, name: &TableName) -> Result<Option<Vec<Commit>>> {
        self.engine.history(self, name)
    }

    /// The commits after `since` and the last one before it, newest first, without those that have expired.
    pub fn readable_history(&mut self, name: &TableName, since: DateTime<Utc>) -> Result<Option<Vec<Commit>>> {
        let Some(mut commits) = self.history(name)? else { return Ok(None) };
        commits.truncate(commits.iter().position(|commit| commit.at <= since).map_or(commits.len(), |last| last + 1));
        let mut has_expired = |commit: &Commit| self.engine.has_expired(self, name, commit.version);
        if commits.last().is_some_and(&mut has_expired) {
            commits.truncate(commits.partition_point(|commit| !has_expired(commit)));
        }
        Ok(Some(commits))
    }

    /// When the engine may first refuse or remove a version; `None` while it is the latest.
    pub fn kept_until(&mut self, name: &TableName, version: u64) -> Result<Option<DateTime<Utc>>> {
        self.engine.kept_until(self, name, version)
    }

    /// For each table, text that changes whenever it does, read without a scan. `None` if the table has no such marker.
    pub fn change_markers(&mut self, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        self.engine.change_markers(self, tables)
    }

    /// For each table, text that is certain to change when its digest does, and at once. `None` if it has no such text.
    pub fn exact_markers(&mut self, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        self.engine.exact_markers(self, tables)
    }

    fn pinned(&mut self, name: &TableName, at: At) -> Result<(Table, Pin)> {
        let (pin, engine) = (self.engine.pin(self, name, at)?, self.engine.info().name);
        if at != At::Latest && pin.version.is_none() && !pin.is_past {
            return Err(SourceError::Unsupported(format!("{engine} gives no earlier versions of `{}`", name.table)));
        }
        let from = self.qualified(&[&name.schema, &name.table]) + &pin.clause;
        let from = if pin.needs_subquery { format!("(SELECT * FROM {from})") } else { from };
        let described = self.engine.columns(self, name, &from)?.into_iter();
        let (columns, physical_types): (Vec<_>, _) =
            described.map(|column| ((column.name.clone(), column.stored), (column.name, column.physical_type))).unzip();
        let table = Table {
            physical_types,
            engine,
            name: name.clone(),
            from,
            positions: columns.iter().enumerate().map(|(position, (name, _))| (name.clone(), position)).collect(),
            columns,
            masked: BTreeSet::new(),
            is_unicode: !pin.has_foreign_encoding,
            fingerprint: pin.fingerprint.clone(),
            notes: (!pin.is_stable).then_some(UNPINNED).into_iter().map(str::to_owned).collect(),
        };
        Ok((table, pin))
    }

    fn digest(&mut self, table: &Table, pin: &Pin) -> Result<Snapshot> {
        let identity = match &pin.identity {
            Some(identity) => identity.clone(),
            None => {
                let raw = |(name, stored): &(String, stored::Stored)| Raw {
                    sql: format!("t.{}", self.dialect.quote(name)),
                    stored: stored.clone(),
                };
                let readable = table.columns.iter().filter(|(name, _)| !pin.withheld.contains(name));
                let checksum = self.dialect.checksum(&readable.map(raw).collect::<Vec<_>>());
                let select = |aggregates: &str| format!("SELECT {aggregates} FROM {} t", table.from);
                // An engine may refuse the fingerprint of some tables, as TimescaleDB does for compressed chunks.
                let quick =
                    pin.fingerprint.as_ref().map(|fingerprint| self.try_fetch(&select(fingerprint))).transpose()?;
                let answer = quick.flatten().map_or_else(|| self.fetch(&select(&checksum)), Ok);
                let cells = self.confirmed(answer)?.rows.concat();
                cells.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join(" ")
            }
        };
        let columns: Vec<_> =
            table.columns.iter().map(|(name, stored)| [name.clone(), stored.data_type().to_string()]).collect();
        let digest = Sha256::digest(serde_json::json!([columns, identity]).to_string());
        Ok(Snapshot { digest: hex::encode(digest), covers: Covers::Observed })
    }
}
