//! Creates and upgrades the tables, with sqlx's migrator and one set of SQL files for each database.
//!
//! Each file also writes its number to the table `migrations`. That is the format number, by which every release
//! refuses a database from a later one.

use sqlx::SqlSafeStr;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};

use crate::sql::{self, Connection};
use crate::{Error, Result, Transaction};

/// The number, and the SQL for SQLite and for PostgreSQL.
macro_rules! migration {
    ($version:literal, $file:literal) => {
        (
            $version,
            include_str!(concat!("../migrations/sqlite/", $file)),
            include_str!(concat!("../migrations/postgres/", $file)),
        )
    };
}

/// In order. A released file is never edited: the migrator checks its checksum.
const MIGRATIONS: [(i64, &str, &str); 5] = [
    migration!(6, "0006_baseline.sql"),
    migration!(7, "0007_sign_ins.sql"),
    migration!(8, "0008_watching.sql"),
    migration!(9, "0009_surveys.sql"),
    migration!(10, "0010_reads.sql"),
];
const BASELINE: i64 = MIGRATIONS[0].0;
const LATEST: i64 = MIGRATIONS[MIGRATIONS.len() - 1].0;

const NO_SUCH_TABLE: &str = "42P01";
const TABLE_EXISTS: &str = "42P07";

impl Transaction {
    /// Whether the database needs no migration.
    pub async fn is_current(&mut self) -> Result<bool> {
        match self.version().await {
            Err(error) if error.has_code(&[NO_SUCH_TABLE]) => Err(Error::Unfit("no server has kept its state there")),
            version => Ok(version? == LATEST),
        }
    }

    /// Brings the tables up to a format or, with `None`, to the latest.
    pub(crate) async fn migrate(&mut self, format: Option<i64>) -> Result<()> {
        sql::query("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").execute(&mut self.0).await?;
        let found = self.version().await?;
        if found == 0 && self.0.is_postgres() {
            let encoding = sql::query_as::<String>("SELECT current_setting('server_encoding')");
            // SQL_ASCII keeps whatever bytes it is given.
            if !["UTF8", "SQL_ASCII"].contains(&&*encoding.fetch_one(&mut self.0).await?) {
                return Err(Error::Unfit("its encoding is not UTF8; name a database that was made with that one"));
            }
        }
        // A database of format 6 has its tables, but the migrator has no record of them.
        self.run_migrator(found, true).await?;
        self.run_migrator(format.unwrap_or(LATEST), false).await
    }

    /// Applies the migrations up to `target` or, with `only_record`, records them as applied.
    async fn run_migrator(&mut self, target: i64, only_record: bool) -> Result<()> {
        let migrations = MIGRATIONS.map(|(version, sqlite, postgres)| {
            let sql = if self.0.is_postgres() { postgres } else { sqlite };
            Migration::new(version, "".into(), MigrationType::Simple, sql.into_sql_str(), false)
        });
        let mut migrator = Migrator::with_migrations(migrations.into());
        // This transaction holds the write lock.
        migrator.set_locking(false);
        let result = match &mut self.0 {
            Connection::Sqlite(connection) => migrator.run_direct(Some(target), &mut **connection, only_record).await,
            Connection::Postgres(connection) => migrator.run_direct(Some(target), &mut **connection, only_record).await,
        };
        let error = match result {
            Ok(()) => return Ok(()),
            Err(MigrateError::Execute(cause) | MigrateError::ExecuteMigration(cause, _)) => Error::from(cause),
            Err(other) => sqlx::Error::from(other).into(),
        };
        match error.has_code(&[TABLE_EXISTS]) {
            true => Err(Error::Unfit("it has another program's tables; name an empty database or schema")),
            false => Err(error),
        }
    }

    pub(crate) async fn version(&mut self) -> Result<i64> {
        match sql::query_as("SELECT COALESCE(MAX(version), 0) FROM migrations").fetch_one(&mut self.0).await? {
            found if found > LATEST => Err(Error::TooNew { found, known: LATEST }),
            1..BASELINE => Err(Error::Unfit("it was written by a development build from before the first release")),
            found => Ok(found),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::{Error, Store};

    #[tokio::test]
    async fn a_database_from_a_later_release_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("hallmark.db");
        let store = Store::open(&path, b"secret").await.unwrap();
        crate::sql::query("INSERT INTO migrations (version) VALUES (999)").fetch_on_pool(&store.pool).await.unwrap();
        assert!(matches!(Store::open(&path, b"secret").await, Err(Error::TooNew { found: 999, .. })));
    }
}
