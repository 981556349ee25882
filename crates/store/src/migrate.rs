use crate::{Error, Result, Transaction};

/// In order. One that has been released is never edited: a change is a new file.
const MIGRATIONS: [&str; 4] = [
    include_str!("../migrations/0001_foundation.sql"),
    include_str!("../migrations/0002_lineage.sql"),
    include_str!("../migrations/0003_portal.sql"),
    include_str!("../migrations/0004_audit.sql"),
];

impl Transaction {
    /// Whether it needs no migration.
    pub(crate) async fn is_current(&mut self) -> Result<bool> {
        Ok(self.version().await? == MIGRATIONS.len() as i64)
    }

    pub(crate) async fn migrate(&mut self) -> Result<()> {
        sqlx::query("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").execute(&mut *self.0).await?;
        let found = self.version().await?;
        for (version, migration) in (1..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
            sqlx::raw_sql(migration).execute(&mut *self.0).await?;
            sqlx::query("INSERT INTO migrations (version) VALUES ($1)").bind(version).execute(&mut *self.0).await?;
        }
        Ok(())
    }

    async fn version(&mut self) -> Result<i64> {
        let query = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM migrations");
        let (found, known) = (query.fetch_one(&mut *self.0).await?, MIGRATIONS.len() as i64);
        if found > known { Err(Error::TooNew { found, known }) } else { Ok(found) }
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
        sqlx::query("INSERT INTO migrations (version) VALUES (999)").execute(&store.pool).await.unwrap();
        assert!(matches!(Store::open(&path, b"secret").await, Err(Error::TooNew { found: 999, .. })));
    }
}
