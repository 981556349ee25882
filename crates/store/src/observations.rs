//! The history that `anomaly` and `arrival` rules judge against.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::Observation;
use hallmark_governance::Fqn;

use crate::{Result, Transaction, sql, time};

/// Hourly baselines look back this far. Before that, a day's first and last run are enough.
const KEPT_BY_HOUR: TimeDelta = TimeDelta::days(36);

impl Transaction {
    /// Adds a run's observations, and thins those of the day that has just left the hourly window.
    pub async fn add_observations(&mut self, fqn: &Fqn, observations: &[Observation]) -> Result<()> {
        for seen in observations {
            let query = sql::query(
                "INSERT INTO observations (dataset, series, at, value, row_count) VALUES ($1, $2, $3, $4, $5)",
            );
            let query = query.bind(fqn.key()).bind(&seen.series).bind(seen.at.timestamp_micros());
            query.bind(seen.value).bind(seen.rows).execute(&mut self.0).await?;
        }
        let Some(newest) = observations.iter().map(|seen| seen.at).max() else { return Ok(()) };
        for (at, length) in [(newest, TimeDelta::hours(1)), (newest - KEPT_BY_HOUR, TimeDelta::days(1))] {
            let length = length.num_microseconds().unwrap_or(1);
            let query = sql::query(
                "DELETE FROM observations WHERE dataset = $1
                 AND at > (SELECT MIN(at) FROM observations WHERE dataset = $1 AND at >= $2)
                 AND at < (SELECT MAX(at) FROM observations WHERE dataset = $1 AND at < $3)",
            );
            let start = at.timestamp_micros().div_euclid(length) * length;
            query.bind(fqn.key()).bind(start).bind(start + length).execute(&mut self.0).await?;
        }
        Ok(())
    }

    /// Gives a renamed table the history of its former name.
    pub async fn copy_observations(&mut self, from: &Fqn, to: &Fqn) -> Result<()> {
        sql::query("DELETE FROM observations WHERE dataset = $1").bind(to.key()).execute(&mut self.0).await?;
        let query = sql::query(
            "INSERT INTO observations (dataset, series, at, value, row_count)
         SELECT $2, series, at, value, row_count FROM observations WHERE dataset = $1",
        );
        query.bind(from.key()).bind(to.key()).execute(&mut self.0).await?;
        Ok(())
    }

    pub async fn observations(&mut self, fqn: &Fqn, since: DateTime<Utc>) -> Result<Vec<Observation>> {
        let query = sql::query_as(
            "SELECT series, at, value, row_count FROM observations WHERE dataset = $1 AND at >= $2 ORDER BY at",
        );
        let rows: Vec<(String, i64, f64, Option<f64>)> =
            query.bind(fqn.key()).bind(since.timestamp_micros()).fetch_all(&mut self.0).await?;
        Ok(rows
            .into_iter()
            .map(|(series, at, value, rows)| Observation { series, at: time(at), value, rows })
            .collect())
    }
}
