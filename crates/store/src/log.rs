//! The log's entries and the hashes of its subtrees. Both are only ever added to.

use hallmark_governance::Fqn;

use crate::{Result, Transaction};

impl Transaction {
    pub async fn log_size(&mut self) -> Result<u64> {
        let query = sqlx::query_scalar::<_, i64>("SELECT COALESCE(MAX(position) + 1, 0) FROM log");
        Ok(query.fetch_one(&mut *self.0).await? as u64)
    }

    pub async fn add_entry(&mut self, position: u64, fqn: Option<&Fqn>, entry: &str) -> Result<()> {
        let query = sqlx::query("INSERT INTO log (position, dataset, entry) VALUES ($1, $2, $3)");
        query.bind(signed(position)).bind(fqn.map(Fqn::key)).bind(entry).execute(&mut *self.0).await?;
        Ok(())
    }

    /// The newest entries before a position, of one dataset or of all, each with its own position.
    pub async fn entries(&mut self, fqn: Option<&Fqn>, before: u64, most: u64) -> Result<Vec<(u64, String)>> {
        let query = match fqn {
            Some(_) => {
                "SELECT position, entry FROM log WHERE dataset = $1 AND position < $2 ORDER BY position DESC LIMIT $3"
            }
            None => {
                "SELECT position, entry FROM log WHERE $1 IS NULL AND position < $2 ORDER BY position DESC LIMIT $3"
            }
        };
        let query = sqlx::query_as(query).bind(fqn.map(Fqn::key)).bind(signed(before)).bind(signed(most));
        let rows: Vec<(i64, String)> = query.fetch_all(&mut *self.0).await?;
        Ok(rows.into_iter().map(|(position, entry)| (position as u64, entry)).collect())
    }

    pub async fn add_node(&mut self, level: u32, position: u64, hash: &str) -> Result<()> {
        let query = sqlx::query("INSERT INTO log_nodes (level, position, hash) VALUES ($1, $2, $3)");
        query.bind(i64::from(level)).bind(signed(position)).bind(hash).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn node(&mut self, level: u32, position: u64) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT hash FROM log_nodes WHERE level = $1 AND position = $2");
        Ok(query.bind(i64::from(level)).bind(signed(position)).fetch_optional(&mut *self.0).await?)
    }
}

/// SQL has no unsigned integers; the greatest signed one stands for "no limit".
pub(crate) fn signed(number: u64) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}
