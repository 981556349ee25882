use crate::{Error, Result, Transaction, sql};

/// In order. One that has been released is never edited: a change is a new file.
const MIGRATIONS: [&str; 7] = [
    include_str!("../migrations/0001_foundation.sql"),
    include_str!("../migrations/0002_lineage.sql"),
    include_str!("../migrations/0003_portal.sql"),
    include_str!("../migrations/0004_audit.sql"),
    include_str!("../migrations/0005_servers.sql"),
    include_str!("../migrations/0006_integrations.sql"),
    include_str!("../migrations/0007_sign_ins.sql"),
];

const NO_SUCH_TABLE: &str = "42P01";
const TABLE_EXISTS: &str = "42P07";

impl Transaction {
    /// Whether it needs no migration.
    pub async fn is_current(&mut self) -> Result<bool> {
        match self.version().await {
            Err(error) if error.has_code(&[NO_SUCH_TABLE]) => Err(Error::Unfit("no server has kept its state there")),
            version => Ok(version? == MIGRATIONS.len() as i64),
        }
    }

    pub(crate) async fn migrate(&mut self) -> Result<()> {
        sql::query("CREATE TABLE IF NOT EXISTS migrations (version BIGINT PRIMARY KEY)").execute(&mut self.0).await?;
        let found = self.version().await?;
        if found == 0 && self.0.is_postgres() {
            let encoding = sql::query_as::<String>("SELECT current_setting('server_encoding')");
            // SQL_ASCII keeps whatever bytes it is given.
            if !["UTF8", "SQL_ASCII"].contains(&&*encoding.fetch_one(&mut self.0).await?) {
                return Err(Error::Unfit("its encoding is not UTF8; name a database that was made with that one"));
            }
        }
        let taken = |error: Error| match error.has_code(&[TABLE_EXISTS]) {
            true => Error::Unfit("it has another program's tables; name an empty database or schema"),
            false => error,
        };
        for (version, migration) in (1i64..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
            let statements = if self.0.is_postgres() { for_postgres(migration) } else { migration.to_owned() };
            self.0.run(statements).await.map_err(|error| taken(error.into()))?;
            sql::query("INSERT INTO migrations (version) VALUES ($1)").bind(version).execute(&mut self.0).await?;
        }
        Ok(())
    }

    async fn version(&mut self) -> Result<i64> {
        let query = sql::query_as("SELECT COALESCE(MAX(version), 0) FROM migrations");
        let (found, known) = (query.fetch_one(&mut self.0).await?, MIGRATIONS.len() as i64);
        if found > known { Err(Error::TooNew { found, known }) } else { Ok(found) }
    }
}

/// Text is compared by its bytes there too. A new database has no rows to bring up to date in SQLite's own words.
fn for_postgres(migration: &str) -> String {
    let statements = migration.split_inclusive(";\n").filter(|own| !own.contains("json_extract("));
    statements.collect::<String>().replace(" TEXT", " TEXT COLLATE \"C\"")
}

#[cfg(test)]
mod tests {
    use crate::{Error, Store};

    #[tokio::test]
    async fn a_database_from_a_later_release_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("hallmark.db");
        let store = Store::open(&path, b"secret").await.unwrap();
        crate::sql::query("INSERT INTO migrations (version) VALUES (999)").fetch_alone(&store.pool).await.unwrap();
        assert!(matches!(Store::open(&path, b"secret").await, Err(Error::TooNew { found: 999, .. })));
    }
}
