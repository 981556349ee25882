//! Reads runs as of a past time, and thins old runs: replaces them with a summary of their day.

use chrono::{DateTime, Utc};
use hallmark_contract::Outcome;
use hallmark_governance::{Dataset, Evidence, RunPoint, RunSummary};
use serde::{Deserialize, Serialize};

use crate::{Result, Transaction, sql, time};

const DAY: i64 = 86_400_000_000;

/// The summary of a thinned run. With the run before it, that is enough to compute the badge at its time.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thinned {
    #[serde(flatten)]
    pub mark: RunPoint,
    pub rules: String,
    pub finished_at: DateTime<Utc>,
    pub fresh_until: Option<DateTime<Utc>>,
}

impl Transaction {
    /// The evidence as it was at a time, and the runs of that period that have since been thinned, newest first.
    pub async fn evidence_at(
        &mut self,
        dataset: &Dataset,
        at: DateTime<Utc>,
        marks_since: DateTime<Utc>,
    ) -> Result<(Evidence, Vec<Thinned>)> {
        const LATEST: &str = "SELECT summary FROM runs WHERE dataset = $1 AND started_at <= $3 AND finished_at <= $3
            AND NOT is_replay AND ($2 IS NULL OR (rules = $2 AND outcome <> 'error')) ORDER BY started_at DESC, position DESC LIMIT 1";
        const BY_ID: &str = "SELECT summary FROM runs WHERE dataset = $1 AND id = $2 AND finished_at <= $3";
        let (key, Some(rules)) = (dataset.fqn.key(), dataset.rules()) else { return Ok(Default::default()) };
        let approved = dataset.certified().and_then(|cert| cert.approved_run.as_deref());
        let mut found = Vec::new();
        for (query, argument) in [(LATEST, None), (LATEST, Some(rules)), (BY_ID, approved)] {
            let query = sql::query_as::<String>(query).bind(&key).bind(argument).bind(at.timestamp_micros());
            let summary = query.fetch_optional(&mut self.0).await?;
            found.push(summary.map(|summary| self.1.open::<RunSummary>(&key, &summary)).transpose()?);
        }
        let (approved, conclusive, latest) = (found.pop().flatten(), found.pop().flatten(), found.pop().flatten());
        let conclusive = conclusive.filter(|run| run.rules == rules && run.outcome != Outcome::Error);

        let query = sql::query_as::<String>(
            "SELECT mark FROM runs WHERE dataset = $1 AND rules = $2 AND started_at BETWEEN $3 AND $4 AND finished_at <= $4
             ORDER BY started_at DESC, position DESC",
        );
        let query = query.bind(&key).bind(rules).bind(marks_since.timestamp_micros()).bind(at.timestamp_micros());
        let (sealed, of_rules) = (query.fetch_all(&mut self.0).await?, format!("{key} {rules}"));
        let mut marks = sealed.iter().map(|mark| self.1.open(&of_rules, mark)).collect::<Result<Vec<RunPoint>>>()?;
        let mut thinned = self.thinned(&key, day_of(marks_since), day_of(at)).await?;
        thinned.retain(|run| run.rules == rules && run.mark.at >= marks_since && run.finished_at <= at);
        thinned.reverse();
        marks.extend(thinned.iter().map(|run| run.mark.clone()));
        marks.sort_by_key(|mark| std::cmp::Reverse(mark.at));
        Ok((Evidence { latest, conclusive, approved, marks }, thinned))
    }

    /// The dataset key and start of each UTC day between two times on which that dataset had more than two runs.
    pub async fn busy_days(&mut self, from: DateTime<Utc>, to: DateTime<Utc>) -> Result<Vec<(String, DateTime<Utc>)>> {
        let query = sql::query_as(
            "SELECT dataset, runs.started_at / $1 AS day FROM datasets JOIN runs USING (dataset)
             WHERE started_at >= $2 AND started_at < $3 GROUP BY dataset, day HAVING COUNT(*) > 2 ORDER BY dataset, day",
        );
        let query = query.bind(DAY).bind(day_of(from) * DAY).bind(day_of(to) * DAY);
        let rows: Vec<(String, i64)> = query.fetch_all(&mut self.0).await?;
        Ok(rows.into_iter().map(|(key, day)| (key, time(day * DAY))).collect())
    }

    /// The finished runs of a day that are not replays, oldest first, each with when it finished.
    pub async fn runs_of_day(&mut self, key: &str, day: DateTime<Utc>) -> Result<Vec<(RunSummary, DateTime<Utc>)>> {
        let query = sql::query_as(
            "SELECT summary, finished_at FROM runs WHERE dataset = $1 AND started_at >= $2 AND started_at < $2 + $3
             AND outcome IS NOT NULL AND NOT is_replay ORDER BY started_at, position",
        );
        let rows: Vec<(String, i64)> =
            query.bind(key).bind(day.timestamp_micros()).bind(DAY).fetch_all(&mut self.0).await?;
        rows.into_iter().map(|(summary, at)| Ok((self.1.open(key, &summary)?, time(at)))).collect()
    }

    /// Moves runs of a day into its summary.
    pub async fn thin_runs(&mut self, key: &str, day: DateTime<Utc>, runs: Vec<Thinned>) -> Result<()> {
        for run in &runs {
            self.delete_run(&run.mark.id).await?;
        }
        let mut all = [self.thinned(key, day_of(day), day_of(day)).await?, runs].concat();
        all.sort_by_key(|run| run.mark.at);
        let query = sql::query(
            "INSERT INTO run_days (dataset, day, runs) VALUES ($1, $2, $3) ON CONFLICT (dataset, day) DO UPDATE SET runs = $3",
        );
        query.bind(key).bind(day_of(day)).bind(self.1.close(key, &all)?).execute(&mut self.0).await?;
        Ok(())
    }

    /// The latest run that measured this snapshot and passed or failed, among a dataset's last `most` runs.
    pub async fn run_on(&mut self, key: &str, snapshot: &str, most: u32) -> Result<Option<RunSummary>> {
        let query = sql::query_as::<String>(
            "SELECT summary FROM (SELECT summary, outcome FROM runs WHERE dataset = $1 ORDER BY started_at DESC, position DESC LIMIT $3)
             AS recent WHERE outcome <> 'error' AND summary LIKE '%' || $2 || '%' LIMIT 1",
        );
        let found = query.bind(key).bind(snapshot).bind(i64::from(most)).fetch_optional(&mut self.0).await?;
        let found = found.map(|summary| self.1.open::<RunSummary>(key, &summary)).transpose()?;
        Ok(found.filter(|run| run.snapshot.as_deref() == Some(snapshot)))
    }

    /// The thinned runs of a range of days, oldest first.
    async fn thinned(&mut self, key: &str, first_day: i64, last_day: i64) -> Result<Vec<Thinned>> {
        let query = sql::query_as::<String>(
            "SELECT runs FROM run_days WHERE dataset = $1 AND day BETWEEN $2 AND $3 ORDER BY day",
        );
        let days = query.bind(key).bind(first_day).bind(last_day).fetch_all(&mut self.0).await?;
        Ok(days.iter().map(|runs| self.1.open::<Vec<Thinned>>(key, runs)).collect::<Result<Vec<_>>>()?.concat())
    }
}

pub(crate) fn day_of(at: DateTime<Utc>) -> i64 {
    at.timestamp_micros().div_euclid(DAY)
}
