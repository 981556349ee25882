//! What a database engine implements: its URL, its connection, its SQL dialect and its metadata queries.

use std::any::Any;
use std::time::Duration;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use hallmark_measure::{At, Commit, DataType, Exemption, TableName};

use crate::address::Secret;
use crate::dialect::Dialect;
use crate::engines::ENGINES;
use crate::partitions::Partitions;
use crate::session::{Fault, Sink};
use crate::snapshot::Pin;
use crate::tables::{StoredColumn, Table};
use crate::{Address, Database, Options, Result, ResultColumn};

/// An engine's URL and settings.
pub struct EngineInfo {
    pub name: &'static str,
    /// Its URL schemes, with the canonical one first.
    pub schemes: &'static [&'static str],
    pub example_url: &'static str,
    pub default_port: u16,
    /// For a database that is a local file, the extensions of such files. Empty for a server.
    pub file_extensions: &'static [&'static str],
    /// The URL parameters that it takes beside the shared ones; `None` if it takes any.
    pub parameters: Option<&'static [&'static str]>,
    pub tls_parameter: &'static str,
    /// The environment variable from which the engine's own clients read a password.
    pub password_variable: Option<&'static str>,
    pub token_variable: Option<&'static str>,
    pub default_schema: &'static str,
    /// Whether a table's full name starts with its catalog.
    pub names_catalog: bool,
    /// The SQL for the date of the value `{}`, in queries that are suggested to users.
    pub date_of: &'static str,
    /// The name of its SQL dialect to the parser that derives lineage.
    pub sql_dialect: &'static str,
    /// The schemes under which lineage producers name it without a port.
    pub lineage_schemes: &'static [&'static str],
    /// Whether the engine at an address stops when it is idle, so that a query starts it or keeps it running.
    pub stops_when_idle: fn(&Address) -> bool,
    /// Whether it bills each statement by what that scans.
    pub bills_by_scan: bool,
    /// Whether [`crate::Database::exact_markers`] can give any.
    pub has_exact_markers: bool,
    /// What an admin runs or sets to let an account read. `{user}`, `{catalog}` and `{schema}` are filled in.
    pub grants: &'static str,
    pub capabilities: Capabilities,
}

/// What a source can do, in the words of the manual's table.
#[derive(Clone, Copy)]
pub struct Capabilities {
    /// What a run sees.
    pub snapshot: &'static str,
    pub time_travel: &'static str,
    pub change_marker: &'static str,
    pub nested: &'static str,
    /// How row filters and masks are found.
    pub policies: &'static str,
    pub tested_against: &'static str,
}

/// A kind of database. The methods that have a default are its optional capabilities.
#[async_trait(?Send)]
pub(crate) trait Engine: Sync {
    fn info(&self) -> &'static EngineInfo;

    fn dialect(&self) -> &'static dyn Dialect;

    /// Fills in an address's defaults, or says what its URL lacks, as in "names no catalog".
    fn complete_address(&self, _address: &mut Address) -> Result<(), &'static str> {
        Ok(())
    }

    async fn connect(
        &self,
        address: &Address,
        secret: Option<&Secret>,
        options: Options,
    ) -> Result<Box<dyn Connection>, Fault>;

    /// All schemas but the system's.
    fn schemas(&self, database: &mut Database) -> Result<Vec<String>>;

    fn tables(&self, database: &mut Database, schema: &str, with_partitions: bool) -> Result<Vec<String>>;

    /// A table's columns. `from` is the table's name in SQL, with its pinned version.
    fn columns(&self, database: &mut Database, name: &TableName, from: &str) -> Result<Vec<StoredColumn>>;

    /// Fixes the snapshot that all of a run's statements read, as far as the engine can.
    fn pin(&self, database: &mut Database, name: &TableName, at: At) -> Result<Pin>;

    /// A view's query, if [`Engine::pin`] did not give it.
    fn view_definition(&self, _: &mut Database, _: &TableName) -> Result<Option<String>> {
        Ok(None)
    }

    /// Fails if a table was replaced while the run's statements were reading it.
    fn confirm_snapshot(&self, _: &mut Database) -> Result<()> {
        Ok(())
    }

    /// How it is known that no row filter or mask hides data from the account; `None` if the engine has neither.
    /// It marks the columns that are masked.
    fn exemption(&self, _: &mut Database, _: &mut Table, _: &TableName, _: &Pin) -> Result<Option<Exemption>> {
        Ok(None)
    }

    /// Fails if a query reads a column that is masked.
    fn refuse_masked(&self, _: &mut Database, _query: &str) -> Result<()> {
        Ok(())
    }

    /// The type that fits every cell of a column whose declared type does not say.
    fn infer_type(&self, _: &mut Database, _: &Table, _column: &str) -> Result<DataType> {
        Ok(DataType::Untyped)
    }

    /// A table's commits, newest first; `None` if it has no versions.
    fn history(&self, _: &mut Database, _: &TableName) -> Result<Option<Vec<Commit>>> {
        Ok(None)
    }

    /// For each table, text that changes whenever it does, read without a scan. `None` if the table has no such marker.
    fn change_markers(&self, _: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        Ok(vec![None; tables.len()])
    }

    /// Like [`Engine::change_markers`], but each is certain to change as a write commits.
    fn exact_markers(&self, _: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        Ok(vec![None; tables.len()])
    }

    /// `None` unless the table has partitions, and the engine shows for certain which of them have changed.
    fn partitions(&self, _: &mut Database, _: &Table) -> Result<Option<Partitions>> {
        Ok(None)
    }

    /// The queries that describe a schema's tables. Each has the column `table_name`, and any of `column_name`,
    /// `remark`, `owner_name`, `row_count` and `byte_count`.
    fn catalog_queries(&self, _: &Database, _schema: &str) -> Vec<String> {
        Vec::new()
    }

    /// The query for recent statements that succeeded, the commonest first, or else how to turn the history on. It has
    /// the columns `query_text` and `runs`, and any of `user_name`, `schema_name` and `is_own`, which is 0 or 1.
    fn history_query(&self, _: &mut Database) -> Result<String> {
        Err(hallmark_measure::SourceError::Unsupported(format!("Hallmark reads none from {}", self.info().name)))
    }

    /// Whether the engine refuses to read a version because it is too old.
    fn has_expired(&self, _: &mut Database, _: &TableName, _version: u64) -> bool {
        false
    }

    /// When the engine may first refuse or remove a version; `None` while it is the latest.
    fn kept_until(&self, _: &mut Database, _: &TableName, _version: u64) -> Result<Option<DateTime<Utc>>> {
        Ok(None)
    }
}

/// An open connection, which runs one statement at a time.
#[async_trait(?Send)]
pub(crate) trait Connection: Any {
    /// Passes each row to `each`, and returns the columns.
    async fn run(&mut self, sql: &str, allowed: Duration, each: Sink<'_>) -> Result<Vec<ResultColumn>, Fault>;

    /// Whether `run` ends a statement by itself after `allowed`. If not, the session cancels it.
    fn enforces_timeout(&self) -> bool {
        false
    }

    /// Does nothing if the last statement has ended.
    async fn cancel(&mut self) {}

    /// Ends the transaction, if there is one, with `COMMIT` or `ROLLBACK`, and begins another.
    async fn end_transaction(&mut self, _statement: &'static str) -> Result<(), Fault> {
        Ok(())
    }

    async fn close(&mut self) {}

    /// Whether a statement that failed has ended the run's transaction, so that later ones see a later snapshot.
    fn has_lost_snapshot(&self) -> bool {
        false
    }

    /// What the statements so far have scanned, for an engine that bills by it.
    fn cost(&self) -> Option<String> {
        None
    }
}

impl EngineInfo {
    /// The settings that most engines share.
    pub(crate) const DEFAULT: Self = Self {
        name: "",
        schemes: &[],
        example_url: "",
        default_port: 443,
        file_extensions: &[],
        parameters: Some(&["tls"]),
        tls_parameter: "tls",
        password_variable: None,
        token_variable: None,
        default_schema: "default",
        names_catalog: true,
        date_of: "TRY_CAST({} AS DATE)",
        sql_dialect: "generic",
        lineage_schemes: &[],
        stops_when_idle: |_| false,
        bills_by_scan: false,
        has_exact_markers: false,
        grants: "",
        capabilities: Capabilities::NONE,
    };

    pub fn all() -> impl Iterator<Item = &'static Self> {
        ENGINES.iter().map(|engine| engine.info())
    }

    pub fn of_url(url: &str) -> Option<&'static Self> {
        of_url(url).map(|engine| engine.info())
    }

    pub fn is_file(&self) -> bool {
        !self.file_extensions.is_empty()
    }
}

impl Capabilities {
    pub const NONE: Self = Self {
        snapshot: "None",
        time_travel: "No",
        change_marker: "None",
        nested: "No",
        policies: "It has none",
        tested_against: "",
    };
}

pub(crate) fn of_url(url: &str) -> Option<&'static dyn Engine> {
    let scheme = url.trim().split_once("://")?.0.to_lowercase();
    ENGINES.iter().copied().find(|engine| engine.info().schemes.contains(&scheme.as_str()))
}
