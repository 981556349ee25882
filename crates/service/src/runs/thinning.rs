//! Thins old routine runs to a summary of their day.

use std::collections::HashSet;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_governance::RunSummary;
use hallmark_store::{Thinned, Transaction};

use crate::Result;
use crate::runs::Runs;

const KEPT_DAYS: i64 = 90;
const PROGRESS: &str = "runs thinned until";

/// What a table's log entries refer to.
#[derive(Default)]
pub(super) struct Cited {
    pub runs: HashSet<String>,
    /// When each report that used the table was recorded.
    pub reports: Vec<DateTime<Utc>>,
}

impl Runs {
    /// Returns how many runs were thinned. A day keeps its first and last run, each run that differs from the previous
    /// one, and each run that the log cites.
    pub async fn thin_runs(&self) -> Result<u64> {
        self.log.must_be_audited().await?;
        let (until, mut transaction) = (self.moment().now - self.lookback(), self.store.write().await?);
        let from = transaction.setting(PROGRESS, "").await?.parse().unwrap_or(DateTime::UNIX_EPOCH);
        transaction.commit().await?;

        let (busy, mut count) = (self.store.read().await?.busy_days(from, until).await?, 0);
        for of_table in busy.chunk_by(|left, right| left.0 == right.0) {
            let (key, mut transaction) = (&of_table[0].0, self.store.write().await?);
            let cited = self.cited(&mut transaction, key).await?.runs;
            for (_, day) in of_table {
                let runs = routine(&transaction.runs_of_day(key, *day).await?, &cited);
                if !runs.is_empty() {
                    count += runs.len() as u64;
                    transaction.thin_runs(key, *day, runs).await?;
                }
            }
            transaction.commit().await?;
        }
        let mut transaction = self.store.write().await?;
        transaction.change_setting(PROGRESS, &until.max(from).to_rfc3339()).await?;
        transaction.commit().await?;
        Ok(count)
    }

    /// How long runs are kept in full. No streak looks further back.
    pub(super) fn lookback(&self) -> TimeDelta {
        let settings = self.settings();
        let terms = settings
            .policies
            .all
            .iter()
            .flat_map(|policy| policy.changes.iter().map(|(_, to)| to).chain([&policy.first]));
        TimeDelta::days(terms.map(|policy| 33 + i64::from(policy.streak_days)).fold(KEPT_DAYS, i64::max))
    }

    pub(super) async fn cited(&self, transaction: &mut Transaction, key: &str) -> Result<Cited> {
        let (fqn, mut cited) = (key.parse().map_err(crate::Error::Internal)?, Cited::default());
        for (_, text) in transaction.entries(Some(&fqn), u64::MAX, u64::MAX).await? {
            let entry: serde_json::Value = serde_json::from_str(&text)?;
            cited.runs.extend(entry["run"].as_str().map(str::to_owned));
            if entry["kind"] == "snapshot_pinned" {
                cited.reports.push(serde_json::from_value(entry["at"].clone())?);
            }
        }
        Ok(cited)
    }
}

fn routine(runs: &[(RunSummary, DateTime<Utc>)], cited: &HashSet<String>) -> Vec<Thinned> {
    let repeats = |before: &RunSummary, run: &RunSummary| {
        (before.outcome, &before.rules, &before.origin, &before.failed)
            == (run.outcome, &run.rules, &run.origin, &run.failed)
            && (&before.columns, &before.days_off) == (&run.columns, &run.days_off)
            && (before.quality, before.freshness) == (run.quality, run.freshness)
            && before.anomalies.is_empty()
            && run.anomalies.is_empty()
    };
    let thinned = |[(before, _), (run, finished_at), _]: &[(RunSummary, DateTime<Utc>); 3]| {
        (repeats(before, run) && !cited.contains(&run.id)).then(|| Thinned {
            mark: run.mark(),
            rules: run.rules.clone(),
            finished_at: *finished_at,
            fresh_until: run.fresh_until,
        })
    };
    runs.array_windows().filter_map(thinned).collect()
}
