//! Runs, their reports and samples, and the observations that anomaly rules compare with.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::{CheckSample, Outcome, Report};
use hallmark_governance::{Dataset, Evidence, Fqn, Origin, RunSummary};

use crate::log::signed;
use crate::{Error, Result, Transaction, parse, sql, time};

const SAMPLES_KEPT_FOR: TimeDelta = TimeDelta::days(30);

#[derive(Debug, Clone)]
pub struct Run {
    pub id: String,
    pub fqn: Fqn,
    pub started_by: String,
    pub started_at: DateTime<Utc>,
    /// The digest of the contract's text.
    pub contract: String,
    pub finished_at: Option<DateTime<Utc>>,
    pub origin: Origin,
    pub report: Option<Report>,
}

/// A run's sample rows, by the ids of their checks.
pub type Samples = BTreeMap<String, Vec<CheckSample>>;

type Row = (String, String, String, i64, String, Option<i64>, Option<String>, Option<String>);

impl Transaction {
    /// Stores an unfinished run. If it is already stored, restarts it as the newest.
    pub async fn begin_run(&mut self, run: &Run) -> Result<()> {
        let query = sql::query(
            "INSERT INTO runs (id, position, dataset, started_by, started_at, contract, is_replay)
             VALUES ($1, (SELECT COALESCE(MAX(position), 0) + 1 FROM runs), $2, $3, $4, $5, $6)
             ON CONFLICT (id) DO UPDATE SET position = excluded.position, started_at = $4, contract = $5",
        );
        let query =
            query.bind(&run.id).bind(run.fqn.key()).bind(&run.started_by).bind(run.started_at.timestamp_micros());
        query.bind(&run.contract).bind(run.origin.replayed).execute(&mut self.0).await?;
        Ok(())
    }

    /// Stores a run's report. Its sample rows are stored separately, and only for a limited time.
    pub async fn finish_run(&mut self, run: &Run, report: &Report, at: DateTime<Utc>) -> Result<()> {
        let (key, summary) = (run.fqn.key(), RunSummary::new(&run.id, report, run.origin.clone()));
        let query = sql::query(
            "UPDATE runs SET finished_at = $1, outcome = $2, rules = $3, summary = $4, mark = $5, report = $6 WHERE id = $7",
        );
        let query = query.bind(at.timestamp_micros()).bind(report.outcome.name()).bind(&report.rules_digest);
        let query = query
            .bind(self.1.close(&key, &summary)?)
            .bind(self.1.close(&format!("{key} {}", summary.rules), &summary.mark())?);
        query.bind(self.1.close(&key, &report.clone().without_samples())?).bind(&run.id).execute(&mut self.0).await?;
        if !summary.anomalies.is_empty() && !run.origin.replayed && !run.origin.is_provisional() {
            let query = sql::query("INSERT INTO alarms (run, source, at) VALUES ($1, $2, $3)");
            query
                .bind(&run.id)
                .bind(run.fqn.source.to_lowercase())
                .bind(run.started_at.timestamp_micros())
                .execute(&mut self.0)
                .await?;
        }
        let query = sql::query("DELETE FROM samples WHERE dataset = $1 AND at < $2");
        query.bind(&key).bind((at - SAMPLES_KEPT_FOR).timestamp_micros()).execute(&mut self.0).await?;
        let shown = report.checks.iter().filter(|check| !check.samples.is_empty());
        let samples: Samples = shown.map(|check| (check.id.clone(), check.samples.clone())).collect();
        if !samples.is_empty() {
            let query = sql::query("INSERT INTO samples (run, dataset, at, body) VALUES ($1, $2, $3, $4)");
            query
                .bind(&run.id)
                .bind(&key)
                .bind(at.timestamp_micros())
                .bind(serde_json::to_string(&samples)?)
                .execute(&mut self.0)
                .await?;
        }
        Ok(())
    }

    /// A run, whose report has no samples.
    pub async fn run(&mut self, id: &str) -> Result<Option<Run>> {
        let query = sql::query_as(
            "SELECT dataset, state, started_by, started_at, contract, finished_at, summary, report
             FROM runs JOIN datasets USING (dataset) WHERE id = $1",
        );
        let row: Option<Row> = query.bind(id).fetch_optional(&mut self.0).await?;
        let Some((key, state, started_by, started_at, contract, finished_at, summary, report)) = row else {
            return Ok(None);
        };
        let summary = summary.map(|summary| self.1.open::<RunSummary>(&key, &summary)).transpose()?;
        Ok(Some(Run {
            id: id.to_owned(),
            fqn: self.1.open::<Dataset>(&key, &state)?.fqn,
            started_by,
            started_at: time(started_at),
            contract,
            finished_at: finished_at.map(time),
            origin: summary.map(|summary| summary.origin).unwrap_or_default(),
            report: report.map(|report| self.1.open(&key, &report)).transpose()?,
        }))
    }

    pub async fn samples(&mut self, run: &str) -> Result<Samples> {
        let query = sql::query_as::<String>("SELECT body FROM samples WHERE run = $1").bind(run);
        query.fetch_optional(&mut self.0).await?.map_or(Ok(Samples::new()), parse)
    }

    pub async fn unfinished_runs(&mut self) -> Result<Vec<String>> {
        Ok(sql::query_as("SELECT id FROM runs WHERE outcome IS NULL ORDER BY position").fetch_all(&mut self.0).await?)
    }

    /// A dataset's finished runs that started before the run at `before`, latest first, with their positions.
    pub async fn runs(&mut self, fqn: &Fqn, before: u64, most: u64) -> Result<Vec<(u64, RunSummary)>> {
        let query = sql::query_as(
            "SELECT position, summary FROM runs WHERE dataset = $1 AND outcome IS NOT NULL
             AND (started_at, position) < (COALESCE((SELECT started_at FROM runs WHERE position = $2), 9223372036854775807), $2)
             ORDER BY started_at DESC, position DESC LIMIT $3",
        );
        let rows: Vec<(i64, String)> =
            query.bind(fqn.key()).bind(signed(before)).bind(signed(most)).fetch_all(&mut self.0).await?;
        rows.into_iter().map(|(position, summary)| Ok((position as u64, self.1.open(&fqn.key(), &summary)?))).collect()
    }

    /// The reports of a dataset's latest finished runs, the latest first.
    pub async fn reports(&mut self, fqn: &Fqn, most: u64) -> Result<Vec<Report>> {
        let query = sql::query_as::<String>(
            "SELECT report FROM runs WHERE dataset = $1 AND report IS NOT NULL ORDER BY started_at DESC, position DESC LIMIT $2",
        );
        let reports = query.bind(fqn.key()).bind(signed(most)).fetch_all(&mut self.0).await?;
        reports.iter().map(|report| self.1.open(&fqn.key(), report)).collect()
    }

    pub async fn evidence(&mut self, dataset: &Dataset, marks_since: DateTime<Utc>) -> Result<Evidence> {
        const FIRST_WITH_TYPES: &str =
            "SELECT summary FROM runs WHERE dataset = $1 AND NOT is_replay AND summary LIKE '%\"physical_type\":\"%'
            AND started_at >= (SELECT started_at FROM runs WHERE id = $2) ORDER BY started_at, position LIMIT 1";
        let has_stored_structure = |run: &RunSummary| run.columns.iter().any(|column| column.physical_type.is_some());
        const LATEST: &str = "SELECT summary FROM runs WHERE dataset = $1 AND NOT is_replay AND outcome IS NOT NULL
            AND ($2 IS NULL OR (rules = $2 AND outcome <> 'error')) ORDER BY started_at DESC, position DESC LIMIT 1";
        let (key, Some(rules)) = (dataset.fqn.key(), dataset.rules()) else { return Ok(Evidence::default()) };
        let latest = self.summary(LATEST, &key, None).await?;
        let is_conclusive = |run: &RunSummary| run.rules == rules && run.outcome != Outcome::Error;
        let conclusive = match latest.clone().filter(is_conclusive) {
            None => self.summary(LATEST, &key, Some(rules)).await?.filter(is_conclusive),
            found => found,
        };
        let mut approved = match dataset.certified().and_then(|cert| cert.approved_run.as_deref()) {
            Some(id) => self.summary("SELECT summary FROM runs WHERE dataset = $1 AND id = $2", &key, Some(id)).await?,
            None => None,
        };
        // A run of database format 6 recorded no stored types or view query. The first later run that did is their baseline.
        if let Some(approved) = approved.as_mut().filter(|run| !has_stored_structure(run))
            && latest.as_ref().is_some_and(has_stored_structure)
            && let Some(first) = self.summary(FIRST_WITH_TYPES, &key, Some(&approved.id)).await?
        {
            approved.definition = first.definition;
            for column in &mut approved.columns {
                column.physical_type = first
                    .columns
                    .iter()
                    .find(|later| later.name == column.name)
                    .and_then(|later| later.physical_type.clone());
            }
        }
        // Detect a logged run that was deleted from `runs`, or hidden behind an older one.
        let logged = dataset.logged_verdict.as_ref();
        if logged.is_some_and(|logged| {
            latest.as_ref().is_none_or(|run| run.origin.replayed || run.started_at < logged.started_at)
        }) {
            return Err(Error::Edited(key));
        }
        // They come as the lines of one text, since a row costs more to fetch than a mark does to read.
        let query = sql::query_as::<Option<String>>(
            "SELECT string_agg(mark, $4 ORDER BY started_at DESC, position DESC) FROM runs
            WHERE dataset = $1 AND rules = $2 AND started_at >= $3",
        );
        let marks =
            query.bind(&key).bind(rules).bind(marks_since.timestamp_micros()).bind("\n").fetch_one(&mut self.0).await?;
        let key = format!("{key} {rules}");
        let marks = marks
            .iter()
            .flat_map(|marks| marks.split('\n'))
            .map(|mark| self.1.open(&key, mark))
            .collect::<Result<_>>()?;
        Ok(Evidence { latest, conclusive, approved, marks })
    }

    pub async fn mark_false_alarm(&mut self, run: &str) -> Result<()> {
        sql::query("UPDATE alarms SET is_false = TRUE WHERE run = $1").bind(run).execute(&mut self.0).await?;
        Ok(())
    }

    /// How many anomaly alarms a source's tables have raised, and how many of them were false.
    pub async fn alarms(&mut self, source: &str, since: DateTime<Utc>) -> Result<(u64, u64)> {
        let query = sql::query_as(
            "SELECT COUNT(*), COUNT(*) FILTER (WHERE is_false) FROM alarms WHERE source = $1 AND at >= $2",
        );
        let (all, false_ones): (i64, i64) =
            query.bind(source.to_lowercase()).bind(since.timestamp_micros()).fetch_one(&mut self.0).await?;
        Ok((all as u64, false_ones as u64))
    }

    async fn summary(&mut self, query: &'static str, key: &str, argument: Option<&str>) -> Result<Option<RunSummary>> {
        let summary: Option<String> = sql::query_as(query).bind(key).bind(argument).fetch_optional(&mut self.0).await?;
        summary.map(|summary| self.1.open(key, &summary)).transpose()
    }
}
