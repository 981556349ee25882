//! Stores and lists incidents.

use hallmark_governance::{Fqn, Incident};

use crate::{Result, Transaction, parse, sql};

impl Transaction {
    pub async fn incident(&mut self, id: &str) -> Result<Option<Incident>> {
        let query = sql::query_as::<String>("SELECT state FROM incidents WHERE id = $1").bind(id);
        query.fetch_optional(&mut self.0).await?.map(parse).transpose()
    }

    pub async fn save_incident(&mut self, incident: &Incident) -> Result<()> {
        let query = sql::query(
            "INSERT INTO incidents (id, position, dataset, is_open, state)
             VALUES ($1, (SELECT COALESCE(MAX(position), 0) + 1 FROM incidents), $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET dataset = $2, is_open = $3, state = $4",
        );
        let query = query.bind(&incident.incident_id).bind(incident.table_fqn.key()).bind(incident.closed_at.is_none());
        query.bind(serde_json::to_string(incident)?).execute(&mut self.0).await?;
        Ok(())
    }

    /// The newest incidents before a position, with their positions.
    pub async fn incidents(
        &mut self,
        fqn: Option<&Fqn>,
        is_open: Option<bool>,
        before: u64,
        most: u64,
    ) -> Result<Vec<(u64, Incident)>> {
        self.newest_of("incidents", fqn, is_open, before, most).await
    }
}
