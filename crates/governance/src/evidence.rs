//! What the runs say.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::{Check, Outcome, Report, Tally};
use hallmark_measure::words;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Facts;

/// Two cycles. With no refresh schedule, each day is one.
const CURRENT_FOR: TimeDelta = TimeDelta::days(2);
/// The most checks that a summary names.
const MOST_NAMED: usize = 20;

/// The finished runs that matter. Of two runs, the later is the one that started last.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Evidence {
    pub latest: Option<RunSummary>,
    /// The latest under the rules in force that passed or failed. An error says nothing about the data.
    pub conclusive: Option<RunSummary>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct RunSummary {
    pub id: String,
    pub started_at: DateTime<Utc>,
    pub outcome: Outcome,
    /// The digest of the rules that it measured.
    pub rules: String,
    pub rows: Option<u64>,
    pub quality: Tally,
    pub freshness: Tally,
    /// When the first of its freshness SLAs lapses.
    pub fresh_until: Option<DateTime<Utc>>,
    /// The ids of the first checks that failed.
    pub failed: Vec<String>,
    /// The message of the first check that failed, or else of the first that erred.
    pub cause: Option<String>,
}

/// Something that approval takes and the table lacks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Unmet {
    pub code: &'static str,
    pub message: String,
    pub remedy: &'static str,
}

impl RunSummary {
    pub fn new(id: &str, report: &Report) -> Self {
        let with = |outcome| report.checks.iter().filter(move |check| check.outcome == outcome);
        Self {
            id: id.to_owned(),
            started_at: report.checked_at,
            outcome: report.outcome,
            rules: report.rules_digest.clone(),
            rows: report.tables.first().and_then(|table| table.rows),
            quality: report.checks.iter().filter(|check| !check.is_freshness()).collect(),
            freshness: report.checks.iter().filter(|check| Check::is_freshness(check)).collect(),
            fresh_until: report.checks.iter().filter_map(|check| check.valid_until).min(),
            failed: with(Outcome::Failed).take(MOST_NAMED).map(|check| check.id.clone()).collect(),
            cause: with(Outcome::Failed).chain(with(Outcome::Error)).next().map(|check| check.message.clone()),
        }
    }

    pub fn is_current(&self, now: DateTime<Utc>) -> bool {
        now - self.started_at <= CURRENT_FOR
    }

    /// When its SLA lapsed, if that is before `now`.
    pub fn lapsed_at(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.fresh_until.filter(|until| *until < now)
    }

    /// `2 checks failed; the first: ...`.
    pub(crate) fn failure(&self) -> String {
        let cause = self.cause.as_deref().unwrap_or_default();
        match self.quality.failed + self.freshness.failed {
            1 => format!("a check failed: {cause}"),
            count => format!("{} failed; the first: {cause}", words::counted(count, "check")),
        }
    }
}

impl Facts {
    /// Whether approval must rest on a run. A table stays measurable if its source is taken out of the settings.
    pub fn is_measurable(&self) -> bool {
        self.dataset.contract.is_some() && (self.is_in_source || self.evidence.latest.is_some())
    }

    /// What the evidence lacks for an approval now.
    pub fn unmet(&self, now: DateTime<Utc>) -> Vec<Unmet> {
        let rerun = "run the checks again";
        let (code, message, remedy) = match &self.evidence.latest {
            _ if !self.is_measurable() => return Vec::new(),
            None => ("no_run", "the table has never been measured".to_owned(), "run the checks"),
            Some(run) if self.dataset.rules() != Some(&run.rules) => {
                ("rules_changed", "the rules have changed since the latest run".to_owned(), rerun)
            }
            Some(run) if run.outcome == Outcome::Failed => (
                "run_failed",
                format!("in the latest run, {}", run.failure()),
                "mend the data, and run the checks again",
            ),
            Some(run) if run.outcome != Outcome::Passed => {
                let cause = run.cause.as_deref().unwrap_or("nothing was measured");
                (
                    "run_error",
                    format!("the latest run could not measure the table: {cause}"),
                    "mend the cause, and run the checks again",
                )
            }
            Some(run) if !run.is_current(now) => (
                "run_stale",
                format!("the latest run is {} old", words::duration((now - run.started_at).num_seconds())),
                rerun,
            ),
            Some(run) if run.lapsed_at(now).is_some() => (
                "sla_lapsed",
                "the freshness SLA has lapsed since the latest run".to_owned(),
                "load the table, and run the checks again",
            ),
            Some(_) => return Vec::new(),
        };
        vec![Unmet { code, message, remedy }]
    }
}
