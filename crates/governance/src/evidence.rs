//! What the runs say.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use hallmark_contract::{ColumnReport, DaysOff, Outcome, Report, Tally};
use hallmark_measure::words;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The most checks that a summary names.
const MOST_NAMED: usize = 20;

/// The finished runs that matter. Of two runs, the later is the one that started last, and a replay is never either.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    pub latest: Option<RunSummary>,
    /// The latest under the rules in force that passed or failed. An error says nothing about the data.
    pub conclusive: Option<RunSummary>,
    /// The run that the newest certificate cites.
    pub approved: Option<RunSummary>,
    /// The recent runs under the rules in force, replays too, newest first.
    pub marks: Vec<Mark>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunSummary {
    pub id: String,
    /// For a replay, the past time that it judged.
    pub started_at: DateTime<Utc>,
    pub outcome: Outcome,
    /// The digest of the rules that it measured.
    pub rules: String,
    #[serde(flatten)]
    pub origin: Origin,
    pub rows: Option<u64>,
    pub version: Option<u64>,
    /// The digest of the data that it measured.
    pub snapshot: Option<String>,
    pub columns: Vec<ColumnReport>,
    pub quality: Tally,
    pub freshness: Tally,
    /// When the first of its freshness SLAs lapses, or lapsed.
    pub fresh_until: Option<DateTime<Utc>>,
    /// The age of its newest data, by its slowest `latency` check.
    #[serde(default)]
    pub age_seconds: Option<i64>,
    pub days_off: Option<DaysOff>,
    /// The ids of the first checks that failed.
    pub failed: Vec<String>,
    /// The value of each of the first anomaly checks that found something, by its id.
    pub anomalies: BTreeMap<String, f64>,
    /// The message of the first check that failed, or else of the first that erred.
    pub cause: Option<String>,
}

/// Where a run's results come from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Origin {
    /// Whether it measured a past snapshot.
    pub replayed: bool,
    /// The account whose pipeline measured it, if the server did not.
    pub reported_by: Option<String>,
    /// Where in its source the server found the table.
    pub location: Option<String>,
    /// Whether the source as a whole did not answer.
    pub unreachable: bool,
}

/// As much of a run as a streak needs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mark {
    pub id: String,
    pub at: DateTime<Utc>,
    pub outcome: Outcome,
    /// Whether its freshness checks passed, if any was measured.
    pub is_on_time: Option<bool>,
    pub rows: Option<u64>,
    pub is_replayed: bool,
    #[serde(default)]
    pub age_seconds: Option<i64>,
}

impl RunSummary {
    pub fn new(id: &str, report: &Report, origin: Origin) -> Self {
        let with = |outcome| report.checks.iter().filter(move |check| check.outcome == outcome);
        let anomalous = report.checks.iter().filter(|check| check.is_anomalous()).take(MOST_NAMED);
        let latencies = report.checks.iter().filter(|check| check.kind == "latency");
        let table = report.tables.first().cloned().unwrap_or_default();
        Self {
            id: id.to_owned(),
            started_at: report.checked_at,
            outcome: report.outcome,
            rules: report.rules_digest.clone(),
            origin,
            rows: table.rows,
            version: table.version,
            snapshot: table.snapshot.map(|snapshot| snapshot.digest),
            columns: table.columns,
            quality: report.checks.iter().filter(|check| !check.is_freshness()).collect(),
            freshness: report.checks.iter().filter(|check| check.is_freshness()).collect(),
            fresh_until: report.checks.iter().filter_map(|check| check.valid_until).min(),
            age_seconds: latencies.filter_map(|check| check.value.as_ref()?.as_i64()).max(),
            days_off: report.days_off.clone(),
            failed: with(Outcome::Failed).take(MOST_NAMED).map(|check| check.id.clone()).collect(),
            anomalies: anomalous
                .filter_map(|check| Some((check.id.clone(), check.value.as_ref()?.as_f64()?)))
                .collect(),
            cause: with(Outcome::Failed).chain(with(Outcome::Error)).next().map(|check| check.message.clone()),
        }
    }

    pub fn mark(&self) -> Mark {
        let is_on_time =
            Some(self.freshness.outcome()).filter(|outcome| *outcome != Outcome::Error).map(Outcome::is_passing);
        let Self { id, started_at, outcome, rows, origin, .. } = self;
        Mark {
            id: id.clone(),
            at: *started_at,
            outcome: *outcome,
            is_on_time,
            rows: *rows,
            is_replayed: origin.replayed,
            age_seconds: self.age_seconds,
        }
    }

    /// When its SLA lapsed, if that is before `now`.
    pub fn lapsed_at(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.fresh_until.filter(|until| *until < now)
    }

    /// `2 checks failed; the first: ...`.
    pub fn failure(&self) -> String {
        let cause = self.cause.as_deref().unwrap_or_default();
        match self.quality.failed + self.freshness.failed {
            1 => format!("a check failed: {cause}"),
            count => format!("{} failed; the first: {cause}", words::counted(count, "check")),
        }
    }
}
