//! The tags that the server has put on tables in their catalogs.

use std::collections::BTreeSet;

use hallmark_governance::Fqn;

use crate::{Result, Transaction, sql};

impl Transaction {
    /// A table's tags, each with its value.
    pub async fn written_tags(&mut self, fqn: &Fqn) -> Result<BTreeSet<(String, String)>> {
        let query = sql::query_as("SELECT tag, value FROM written_tags WHERE dataset = $1");
        Ok(query.bind(fqn.key()).fetch_all(&mut self.0).await?.into_iter().collect())
    }

    pub async fn set_written_tags(&mut self, fqn: &Fqn, tags: &BTreeSet<(String, String)>) -> Result<()> {
        sql::query("DELETE FROM written_tags WHERE dataset = $1").bind(fqn.key()).execute(&mut self.0).await?;
        for (tag, value) in tags {
            let query = sql::query("INSERT INTO written_tags (dataset, tag, value) VALUES ($1, $2, $3)");
            query.bind(fqn.key()).bind(tag).bind(value).execute(&mut self.0).await?;
        }
        Ok(())
    }
}
