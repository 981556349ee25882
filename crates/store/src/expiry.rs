//! Deletes history that is older than the server keeps.

use std::collections::HashSet;
use std::ops::Range;

use chrono::{DateTime, Utc};

use crate::past_runs::day_of;
use crate::{Result, Transaction, sql, time};

/// How many of the newest deliveries are kept once they have ended.
const DELIVERIES_KEPT: i64 = 100_000;

impl Transaction {
    /// The keys of the datasets that have a run in a period.
    pub async fn datasets_run_in(&mut self, period: &Range<DateTime<Utc>>) -> Result<Vec<String>> {
        let query = sql::query_as(
            "SELECT dataset FROM datasets WHERE EXISTS
                (SELECT 1 FROM runs WHERE runs.dataset = datasets.dataset AND started_at >= $1 AND started_at < $2)",
        );
        Ok(query
            .bind(period.start.timestamp_micros())
            .bind(period.end.timestamp_micros())
            .fetch_all(&mut self.0)
            .await?)
    }

    /// Deletes a dataset's runs and observations of a period, and returns how many runs. It keeps the latest run, those
    /// that are `cited`, and those at a time that `is_kept`.
    pub async fn delete_runs(
        &mut self,
        key: &str,
        period: &Range<DateTime<Utc>>,
        cited: &HashSet<String>,
        is_kept: impl Fn(DateTime<Utc>) -> bool,
    ) -> Result<u64> {
        let (start, end) = (period.start.timestamp_micros(), period.end.timestamp_micros());
        let query = sql::query_as::<(String, i64)>(
            "SELECT id, started_at FROM runs WHERE dataset = $1 AND started_at >= $2 AND started_at < $3 AND outcome IS NOT NULL
            AND started_at < (SELECT started_at FROM runs WHERE dataset = $1 AND outcome IS NOT NULL AND NOT is_replay
                ORDER BY started_at DESC LIMIT 1)",
        );
        let mut runs = query.bind(key).bind(start).bind(end).fetch_all(&mut self.0).await?;
        runs.retain(|(_, at)| !is_kept(time(*at)));
        let days: HashSet<_> = runs.iter().map(|(_, at)| day_of(time(*at))).collect();
        for day in days {
            sql::query("DELETE FROM run_days WHERE dataset = $1 AND day = $2")
                .bind(key)
                .bind(day)
                .execute(&mut self.0)
                .await?;
        }
        runs.retain(|(id, _)| !cited.contains(id));
        for (id, _) in &runs {
            self.delete_run(id).await?;
        }
        sql::query("DELETE FROM observations WHERE dataset = $1 AND at < $2")
            .bind(key)
            .bind(end)
            .execute(&mut self.0)
            .await?;
        Ok(runs.len() as u64)
    }

    /// Deletes the notices that closed before a time, and all but the newest of the deliveries that have ended.
    pub async fn delete_messages(&mut self, before: DateTime<Utc>) -> Result<()> {
        for statement in [
            "DELETE FROM notice_lines WHERE notice IN (SELECT position FROM notices WHERE open_until < $1)",
            "DELETE FROM notices WHERE open_until < $1",
        ] {
            sql::query(statement).bind(before.timestamp_micros()).execute(&mut self.0).await?;
        }
        let query = sql::query(
            "DELETE FROM outbox WHERE due_at IS NULL AND position <= (SELECT MAX(position) FROM outbox) - $1",
        );
        query.bind(DELIVERIES_KEPT).execute(&mut self.0).await?;
        Ok(())
    }

    pub(crate) async fn delete_run(&mut self, id: &str) -> Result<()> {
        for statement in [
            "DELETE FROM alarms WHERE run = $1",
            "DELETE FROM samples WHERE run = $1",
            "DELETE FROM runs WHERE id = $1",
        ] {
            sql::query(statement).bind(id).execute(&mut self.0).await?;
        }
        Ok(())
    }
}
