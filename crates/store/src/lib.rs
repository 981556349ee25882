//! The server's database. All reading and writing is done on a [`Transaction`], and no rule lives here.

mod accounts;
mod datasets;
mod log;
mod migrate;
mod runs;

use std::path::Path;
use std::time::Duration;

pub use accounts::{Account, Credential};
pub use datasets::StoredCertificate;
pub use runs::Run;
use serde::de::DeserializeOwned;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{Sqlite, SqlitePool};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the database failed: {0}")]
    Database(#[from] sqlx::Error),
    #[error("the database holds a record that cannot be read: {0}")]
    Record(#[from] serde_json::Error),
    #[error("the database has schema {found}, from a later Hallmark; this one knows up to {known}")]
    TooNew { found: i64, known: i64 },
}

#[derive(Clone)]
pub struct Store {
    pool: SqlitePool,
}

/// Sees one state of the database. Unless it is committed, it changes nothing.
pub struct Transaction(sqlx::Transaction<'static, Sqlite>);

impl Store {
    /// Opens the database, making or upgrading it if need be.
    pub async fn open(path: &Path) -> Result<Self> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .busy_timeout(Duration::from_secs(30));
        let store = Self { pool: SqlitePoolOptions::new().max_connections(8).connect_with(options).await? };
        let mut transaction = store.write().await?;
        transaction.migrate().await?;
        transaction.commit().await?;
        Ok(store)
    }

    pub async fn read(&self) -> Result<Transaction> {
        Ok(Transaction(self.pool.begin().await?))
    }

    /// Takes the write lock at once, so that what is read inside stays true until the commit.
    pub async fn write(&self) -> Result<Transaction> {
        Ok(Transaction(self.pool.begin_with("BEGIN IMMEDIATE").await?))
    }

    /// Waits for the open transactions, and folds the write-ahead log into the database file.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Transaction {
    pub async fn commit(self) -> Result<()> {
        Ok(self.0.commit().await?)
    }

    /// The value of a setting, which is `initial` from now on if it had none.
    pub async fn setting(&mut self, name: &str, initial: &str) -> Result<String> {
        let insert = sqlx::query("INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT DO NOTHING");
        insert.bind(name).bind(initial).execute(&mut *self.0).await?;
        Ok(sqlx::query_scalar("SELECT value FROM settings WHERE name = $1").bind(name).fetch_one(&mut *self.0).await?)
    }
}

fn parse<T: DeserializeOwned>(text: impl AsRef<str>) -> Result<T> {
    Ok(serde_json::from_str(text.as_ref())?)
}
