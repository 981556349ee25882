//! The state of each source's survey, and what surveys found of each table.

use hallmark_governance::Fqn;
use hallmark_text::names;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Result, Transaction, parse, sql};

impl Transaction {
    pub async fn survey<T: DeserializeOwned>(&mut self, source: &str) -> Result<Option<T>> {
        let query = sql::query_as::<String>("SELECT state FROM surveys WHERE source = $1").bind(names::fold(source));
        query.fetch_optional(&mut self.0).await?.map(parse).transpose()
    }

    pub async fn save_survey(&mut self, source: &str, state: &impl Serialize) -> Result<()> {
        let query = sql::query(
            "INSERT INTO surveys (source, state) VALUES ($1, $2) ON CONFLICT (source) DO UPDATE SET state = $2",
        );
        query.bind(names::fold(source)).bind(serde_json::to_string(state)?).execute(&mut self.0).await?;
        Ok(())
    }

    /// The columns of a table for which a survey has proposed a classification.
    pub async fn proposed_masks(&mut self, fqn: &Fqn) -> Result<Vec<String>> {
        let query = sql::query_as::<String>("SELECT masked FROM surveyed WHERE dataset = $1").bind(fqn.key());
        query.fetch_optional(&mut self.0).await?.map_or(Ok(Vec::new()), parse)
    }

    pub async fn survey_record<T: DeserializeOwned>(&mut self, fqn: &Fqn) -> Result<Option<T>> {
        let query = sql::query_as::<String>("SELECT record FROM surveyed WHERE dataset = $1").bind(fqn.key());
        query.fetch_optional(&mut self.0).await?.map(parse).transpose()
    }

    pub async fn survey_records<T: DeserializeOwned>(&mut self, source: &str) -> Result<Vec<T>> {
        let query = sql::query_as::<String>("SELECT record FROM surveyed WHERE source = $1").bind(names::fold(source));
        query.fetch_all(&mut self.0).await?.into_iter().map(parse).collect()
    }

    pub async fn survey_findings<T: DeserializeOwned>(&mut self, source: &str) -> Result<Vec<T>> {
        let query = sql::query_as::<String>("SELECT finding FROM surveyed WHERE source = $1").bind(names::fold(source));
        query.fetch_all(&mut self.0).await?.into_iter().map(parse).collect()
    }

    pub async fn save_surveyed(
        &mut self,
        fqn: &Fqn,
        masked: &[&str],
        finding: &impl Serialize,
        record: &impl Serialize,
    ) -> Result<()> {
        let query = sql::query(
            "INSERT INTO surveyed (dataset, source, masked, finding, record) VALUES ($1, $2, $3, $4, $5) \
             ON CONFLICT (dataset) DO UPDATE SET masked = $3, finding = $4, record = $5",
        );
        let query = query.bind(fqn.key()).bind(names::fold(&fqn.source)).bind(serde_json::to_string(masked)?);
        query.bind(serde_json::to_string(finding)?).bind(serde_json::to_string(record)?).execute(&mut self.0).await?;
        Ok(())
    }
}
