//! The server's database, in SQLite or PostgreSQL. Reads and writes go through a [`Transaction`]. No business rules.

mod accounts;
mod consumers;
mod copy;
mod datasets;
mod expiry;
mod identities;
mod incidents;
mod inspection;
mod lineage;
mod log;
mod migrate;
mod notices;
mod observations;
mod outbox;
mod past_runs;
mod postgres;
mod reads;
mod runs;
mod seal;
mod servers;
mod sql;
mod surveys;
mod usage;
mod watches;
mod written_tags;

use std::path::Path;
use std::time::Duration;

pub use accounts::{Account, Credential, StoredToken};
use chrono::{DateTime, Utc};
pub use consumers::Consumer;
pub use datasets::StoredCertificate;
use hallmark_governance::Fqn;
pub use inspection::{Derived, LogRow};
pub use lineage::LineageRow;
pub use log::LogFilter;
pub use notices::Notice;
pub use past_runs::Thinned;
pub use postgres::Postgres;
pub use reads::Reads;
pub use runs::{Run, Samples};
pub use seal::SealKey;
use serde::de::DeserializeOwned;
pub use servers::Lease;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
pub use usage::Opinion;
pub use watches::{Markers, WatchRun, WatchState};

use crate::log::signed;
use crate::seal::Seal;
use crate::sql::{Connection, Pool};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed: {}", .0.as_database_error().map_or_else(|| .0.to_string(), |cause| cause.message().to_owned()))]
    Database(#[from] sqlx::Error),
    #[error("the database holds a record that cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("what it holds about {0} was not written by this server")]
    Edited(String),
    #[error("the database has schema {found}, from a later Hallmark; this one knows up to {known}")]
    TooNew { found: i64, known: i64 },
    #[error("the database was opened without the key that seals its rows")]
    NoSealKey,
    #[error("its schema is not there, or this account may not use it; make it with CREATE SCHEMA")]
    NoSchema,
    #[error("the store cannot be used: {0}")]
    Unfit(&'static str),
}

#[derive(Clone)]
pub struct Store {
    pool: Pool,
    seal: Seal,
}

/// Sees one snapshot of the database, and changes nothing unless it is committed.
pub struct Transaction(Connection, Seal);

impl Error {
    /// Whether a key was too long for one of PostgreSQL's indexes.
    pub fn is_long_key(&self) -> bool {
        self.has_code(&["54000"]) && self.to_string().contains("index row")
    }

    pub(crate) fn has_code(&self, codes: &[&str]) -> bool {
        let Self::Database(sqlx::Error::Database(cause)) = self else { return false };
        cause.code().is_some_and(|code| codes.contains(&&*code))
    }

    pub fn is_disk_full(&self) -> bool {
        // SQLITE_FULL, SQLITE_IOERR_WRITE, SQLITE_IOERR_SHMSIZE, and PostgreSQL's disk_full.
        self.has_code(&["13", "778", "4874", "53100"])
    }
}

impl Store {
    /// Opens the database, creating or upgrading it if needed. Rows that decide a badge get an HMAC keyed by `secret`.
    pub async fn open(path: &Path, secret: &[u8]) -> Result<Self> {
        Self::open_sealed(path, Some(&SealKey::derived_from(secret))).await
    }

    /// Opens the database read-only, and returns whether it needs no migration. Without a key, HMACs are not checked.
    pub async fn inspect(path: &Path, key: Option<&SealKey>) -> Result<(Self, bool)> {
        let options = SqliteConnectOptions::new().filename(path).read_only(true).busy_timeout(Duration::from_secs(30));
        let open = async |options| {
            let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
            let store = Self { pool: Pool::Sqlite(pool), seal: Seal::new(key) };
            let is_current = store.read().await?.is_current().await?;
            Ok((store, is_current))
        };
        match open(options.clone()).await {
            // A reader creates WAL files, which fails in a read-only folder. Without a WAL file there is no writer.
            Err(Error::Database(_)) if !path.with_extension("db-wal").exists() => open(options.immutable(true)).await,
            opened => opened,
        }
    }

    pub async fn open_sealed(path: &Path, key: Option<&SealKey>) -> Result<Self> {
        Self::open_file(path, key).await?.upgraded().await
    }

    async fn open_file(path: &Path, key: Option<&SealKey>) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30));
        let pool = SqlitePoolOptions::new().max_connections(8).test_before_acquire(false).connect_with(options).await?;
        Ok(Self { pool: Pool::Sqlite(pool), seal: Seal::new(key) })
    }

    /// Creates or upgrades the database's tables, if needed.
    pub async fn upgraded(self) -> Result<Self> {
        let mut transaction = self.write().await?;
        transaction.migrate(None).await?;
        transaction.commit().await.map(|()| self)
    }

    pub async fn read(&self) -> Result<Transaction> {
        self.begin("BEGIN", postgres::READ).await
    }

    /// Takes the write lock at once, so that what is read inside stays true until the commit.
    pub async fn write(&self) -> Result<Transaction> {
        self.begin("BEGIN IMMEDIATE", postgres::WRITE).await
    }

    /// Waits for the open transactions, and checkpoints the write-ahead log into the database file.
    pub async fn close(&self) {
        match &self.pool {
            Pool::Sqlite(pool) => pool.close().await,
            Pool::Postgres(pool) => pool.close().await,
        }
    }

    async fn begin(&self, on_sqlite: &'static str, on_postgres: &'static str) -> Result<Transaction> {
        let connection = match self.pool.clone() {
            Pool::Sqlite(pool) => Connection::Sqlite(pool.begin_with(on_sqlite).await?),
            // Begin in a task: a caller that disconnects midway would leave a pooled connection holding the lock.
            Pool::Postgres(pool) => {
                let begun = tokio::spawn(async move { postgres::begin(&pool, on_postgres).await }).await;
                Connection::Postgres(begun.unwrap_or(Err(sqlx::Error::PoolClosed))?)
            }
        };
        Ok(Transaction(connection, self.seal.clone()))
    }
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        match self.0 {
            Connection::Sqlite(transaction) => Ok(transaction.commit().await?),
            Connection::Postgres(transaction) => Ok(postgres::with_timeout(transaction.commit()).await?),
        }
    }

    /// The value of a setting. If it has none, stores and returns `initial`.
    pub async fn setting(&mut self, name: &str, initial: &str) -> Result<String> {
        let insert = sql::query("INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        insert.bind(name).bind(initial).execute(&mut self.0).await?;
        Ok(sql::query_as("SELECT value FROM settings WHERE name = $1").bind(name).fetch_one(&mut self.0).await?)
    }

    pub async fn find_setting(&mut self, name: &str) -> Result<Option<String>> {
        Ok(sql::query_as("SELECT value FROM settings WHERE name = $1").bind(name).fetch_optional(&mut self.0).await?)
    }

    /// Sets a setting, and returns whether it changed.
    pub async fn change_setting(&mut self, name: &str, value: &str) -> Result<bool> {
        let query = sql::query(
            "INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2 WHERE settings.value <> $2",
        );
        Ok(query.bind(name).bind(value).execute(&mut self.0).await? > 0)
    }

    /// The newest rows before a position, with their positions, from a table that has an `is_open` column.
    async fn newest_of<T: DeserializeOwned>(
        &mut self,
        table: &'static str,
        fqn: Option<&Fqn>,
        is_open: Option<bool>,
        before: u64,
        most: u64,
    ) -> Result<Vec<(u64, T)>> {
        // With `OR`, no index would be used.
        let (of_dataset, of_state) =
            (fqn.map_or("$1 IS NULL", |_| "dataset = $1"), is_open.map_or("$2 IS NULL", |_| "is_open = $2"));
        let query = sql::query_as(format!(
            "SELECT position, state FROM {table} WHERE {of_dataset} AND {of_state} AND position < $3 ORDER BY position DESC LIMIT $4"
        ));
        let query = query.bind(fqn.map(Fqn::key)).bind(is_open).bind(signed(before)).bind(signed(most));
        positioned(query.fetch_all(&mut self.0).await?)
    }
}

fn time(micros: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_micros(micros).unwrap_or_default()
}

/// Parses the JSON in rows of (position, JSON).
fn positioned<T: DeserializeOwned>(rows: Vec<(i64, String)>) -> Result<Vec<(u64, T)>> {
    rows.into_iter().map(|(position, state)| Ok((position as u64, parse(state)?))).collect()
}

fn parse<T: DeserializeOwned>(text: impl AsRef<str>) -> Result<T> {
    Ok(serde_json::from_str(text.as_ref())?)
}
