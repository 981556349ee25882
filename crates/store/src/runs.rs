//! Runs, their reports, and the values that anomaly rules look back on.

use chrono::{DateTime, Utc};
use hallmark_contract::{Observation, Report};
use hallmark_governance::{Dataset, Evidence, Fqn, RunSummary};

use crate::log::signed;
use crate::{Result, Transaction, parse};

#[derive(Debug, Clone)]
pub struct Run {
    pub id: String,
    pub fqn: Fqn,
    pub started_by: String,
    pub started_at: DateTime<Utc>,
    /// The digest of the contract's text.
    pub contract: String,
    pub finished_at: Option<DateTime<Utc>>,
    pub report: Option<Report>,
}

type Row = (String, String, i64, String, Option<i64>, Option<String>);

impl Transaction {
    pub async fn add_run(&mut self, run: &Run) -> Result<()> {
        let query = sqlx::query(
            "INSERT INTO runs (id, position, dataset, started_by, started_at, contract)
             VALUES ($1, (SELECT COALESCE(MAX(position), 0) + 1 FROM runs), $2, $3, $4, $5)",
        );
        let query =
            query.bind(&run.id).bind(run.fqn.key()).bind(&run.started_by).bind(run.started_at.timestamp_micros());
        query.bind(&run.contract).execute(&mut *self.0).await?;
        Ok(())
    }

    /// Makes a run that has waited its turn the one that started last.
    pub async fn begin_run(&mut self, id: &str, at: DateTime<Utc>) -> Result<()> {
        let query = sqlx::query(
            "UPDATE runs SET started_at = $1, position = (SELECT MAX(position) + 1 FROM runs) WHERE id = $2",
        );
        query.bind(at.timestamp_micros()).bind(id).execute(&mut *self.0).await?;
        Ok(())
    }

    pub async fn finish_run(&mut self, run: &Run, report: &Report, at: DateTime<Utc>) -> Result<()> {
        let query = sqlx::query(
            "UPDATE runs SET finished_at = $1, outcome = $2, rules = $3, summary = $4, report = $5 WHERE id = $6",
        );
        let query = query.bind(at.timestamp_micros()).bind(report.outcome.name()).bind(&report.rules_digest);
        let query =
            query.bind(serde_json::to_string(&RunSummary::new(&run.id, report))?).bind(serde_json::to_string(report)?);
        query.bind(&run.id).execute(&mut *self.0).await?;
        for seen in report.observations() {
            let query = sqlx::query("INSERT INTO observations (dataset, series, at, value) VALUES ($1, $2, $3, $4)");
            query
                .bind(run.fqn.key())
                .bind(seen.series)
                .bind(seen.at.timestamp_micros())
                .bind(seen.value)
                .execute(&mut *self.0)
                .await?;
        }
        Ok(())
    }

    pub async fn run(&mut self, id: &str) -> Result<Option<Run>> {
        let query = sqlx::query_as(
            "SELECT state, started_by, started_at, contract, finished_at, report FROM runs JOIN datasets USING (dataset) WHERE id = $1",
        );
        let row: Option<Row> = query.bind(id).fetch_optional(&mut *self.0).await?;
        let Some((dataset, started_by, started_at, contract, finished_at, report)) = row else { return Ok(None) };
        let (fqn, report) = (parse::<Dataset>(dataset)?.fqn, report.map(parse).transpose()?);
        Ok(Some(Run {
            id: id.to_owned(),
            fqn,
            started_by,
            started_at: time(started_at),
            contract,
            finished_at: finished_at.map(time),
            report,
        }))
    }

    pub async fn unfinished_runs(&mut self) -> Result<Vec<String>> {
        Ok(sqlx::query_scalar("SELECT id FROM runs WHERE outcome IS NULL ORDER BY position")
            .fetch_all(&mut *self.0)
            .await?)
    }

    /// A dataset's newest finished runs before a position, each with its own.
    pub async fn runs(&mut self, fqn: &Fqn, before: u64, most: u64) -> Result<Vec<(u64, RunSummary)>> {
        let query = sqlx::query_as(
            "SELECT position, summary FROM runs WHERE dataset = $1 AND outcome IS NOT NULL AND position < $2
             ORDER BY position DESC LIMIT $3",
        );
        let rows: Vec<(i64, String)> =
            query.bind(fqn.key()).bind(signed(before)).bind(signed(most)).fetch_all(&mut *self.0).await?;
        rows.into_iter().map(|(position, summary)| Ok((position as u64, parse(summary)?))).collect()
    }

    pub async fn evidence(&mut self, dataset: &Dataset) -> Result<Evidence> {
        let query = sqlx::query_scalar::<_, String>(
            "SELECT summary FROM runs WHERE dataset = $1 AND rules = $2 AND outcome IN ('passed', 'failed')
             ORDER BY position DESC LIMIT 1",
        );
        let conclusive = query
            .bind(dataset.fqn.key())
            .bind(dataset.rules())
            .fetch_optional(&mut *self.0)
            .await?
            .map(parse)
            .transpose()?;
        Ok(Evidence { latest: self.runs(&dataset.fqn, u64::MAX, 1).await?.pop().map(|(_, run)| run), conclusive })
    }

    pub async fn observations(&mut self, fqn: &Fqn, since: DateTime<Utc>) -> Result<Vec<Observation>> {
        let query =
            sqlx::query_as("SELECT series, at, value FROM observations WHERE dataset = $1 AND at >= $2 ORDER BY at");
        let rows: Vec<(String, i64, f64)> =
            query.bind(fqn.key()).bind(since.timestamp_micros()).fetch_all(&mut *self.0).await?;
        Ok(rows.into_iter().map(|(series, at, value)| Observation { series, at: time(at), value }).collect())
    }
}

fn time(micros: i64) -> DateTime<Utc> {
    DateTime::from_timestamp_micros(micros).unwrap_or_default()
}
