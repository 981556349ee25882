//! Starts, executes and records the runs that the server measures itself.

use hallmark_governance::ErrorCode;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::{Check, Dismissed, Outcome, Report};
use hallmark_governance::{Actor, Command, Entry, Facts, Fqn, Origin, Right, RunSummary, authorize};
use hallmark_measure::SourceError;
use hallmark_store::WatchState;
use hallmark_store::{Run, Transaction};
use hallmark_text::names;
use hallmark_warehouse::{Job, Measure, Measured};
use serde::{Deserialize, Serialize};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use utoipa::ToSchema;

use crate::datasets::views::DatasetView;
use crate::runs::Runs;
use crate::{Error, Page, Paging, Result, input, secrets};

/// How far back anomaly rules look.
const HISTORY: TimeDelta = TimeDelta::days(400);
/// How many of a table's newest dismissals its anomaly rules learn from.
const MAX_DISMISSALS: usize = 20;
/// The folder in the server's home that caches the measurements of each data file.
const FILE_CACHE: &str = "files-1";
/// How long a source has to answer a ping after a run ends in an error. The run holds its permit meanwhile.
const PING_TIMEOUT: Duration = Duration::from_secs(10);

/// A run and, once it has finished, the members of its report.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct RunView {
    pub id: String,
    pub table_fqn: String,
    /// `running` or `finished`.
    pub status: &'static str,
    pub started_by: String,
    pub started_at: DateTime<Utc>,
    pub finished_at: Option<DateTime<Utc>>,
    #[serde(flatten)]
    pub origin: Origin,
    #[serde(flatten)]
    pub report: Option<Report>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Reasoned {
    pub reason: String,
}

impl Runs {
    /// Starts a run, which continues even if the caller disconnects.
    pub async fn start_run(&self, actor: &Actor, name: &str) -> Result<RunView> {
        Ok(self.spawn_run(&self.authorize_run(actor, name).await?, &actor.email).await?.0.into())
    }

    pub async fn run_and_wait(&self, actor: &Actor, name: &str) -> Result<RunView> {
        let (run, finished) = self.spawn_run(&self.authorize_run(actor, name).await?, &actor.email).await?;
        finished.await??;
        // Another server may have taken it over.
        loop {
            match self.run(actor, &run.id).await? {
                RunView { report: None, .. } => tokio::time::sleep(Duration::from_millis(250)).await,
                finished => return Ok(finished),
            }
        }
    }

    /// A run, with the samples and values that `actor` may see.
    pub async fn run(&self, actor: &Actor, id: &str) -> Result<RunView> {
        let mut transaction = self.store.read().await?;
        let (mut run, mut samples) = (find(&mut transaction, id).await?, transaction.samples(id).await?);
        drop(transaction);
        for check in run.report.iter_mut().flat_map(|report| &mut report.checks) {
            check.samples = samples.remove(&check.id).unwrap_or_default();
        }
        self.datasets.redact(actor, &run.fqn, run.report.as_mut_slice()).await?;
        Ok(run.into())
    }

    /// A table's finished runs, the latest first.
    pub async fn runs(&self, name: &str, paging: &Paging) -> Result<Page<RunSummary>> {
        let fqn = self.sources.resolve("fqn", name).await?;
        let runs = self.store.read().await?.runs(&fqn, paging.before()?, paging.size() + 1).await?;
        Ok(paging.page(runs.into_iter().map(|(position, run)| (position, run.without_cells())).collect()))
    }

    /// Leaves a failed run out of the streak. The badge still waits for a run that passes.
    pub async fn dismiss(&self, actor: &Actor, id: &str, body: Reasoned) -> Result<DatasetView> {
        let (reason, mut write) = (input::required("reason", &body.reason)?, self.writes.begin().await?);
        let run = find(&mut write.transaction, id).await?;
        let is_alarm = run
            .report
            .is_some_and(|report| report.outcome == Outcome::Failed || report.checks.iter().any(Check::is_anomalous));
        write.transaction.mark_false_alarm(id).await?;
        self.datasets.commit_command(write, &run.fqn, actor, Command::Dismiss { run: run.id, is_alarm, reason }).await
    }

    pub(crate) async fn spawn_run(&self, facts: &Facts, started_by: &str) -> Result<(Run, JoinHandle<Result<()>>)> {
        if self.is_stopping() {
            return Err(Error::Stopping);
        }
        let run = self.new_run(facts, started_by, self.moment().now, Origin::default())?;
        self.sources.target(&run.fqn)?;
        let (runs, task_run, (stored, is_stored)) = (self.clone(), run.clone(), tokio::sync::oneshot::channel());
        // The task stores the run, so that a caller who disconnects cannot leave a run that nothing will finish.
        let task = tokio::spawn(async move {
            let _guard = runs.cluster.working_on(&task_run.id);
            runs.begin(runs.store.write().await?, &task_run).await?;
            let _ = stored.send(());
            runs.execute(task_run).await.inspect_err(|error| tracing::error!("a run could not be recorded: {error}"))
        });
        match is_stored.await {
            Ok(()) => Ok((run, task)),
            Err(_) => Err(task.await?.err().unwrap_or_else(|| Error::internal("the run could not be stored"))),
        }
    }

    /// Checks that a run is due in the same write that stores it, so that two servers cannot both start it.
    pub(crate) async fn run_if_due(&self, fqn: &Fqn) -> Result<()> {
        let (mut transaction, moment) = (self.store.write().await?, self.moment());
        let facts = self.tables.facts_of(&mut transaction, fqn, moment).await?.on(moment).into_owned();
        let is_begun = self.store.is_shared() && transaction.is_running(fqn, Entry::SYSTEM).await?;
        if is_begun || self.is_stopping() || facts.next_check().is_none_or(|at| at > moment.now) {
            return Ok(());
        }
        let run = self.new_run(&facts, Entry::SYSTEM, moment.now, Origin::default())?;
        let (_guard, _) = (self.cluster.working_on(&run.id), self.sources.target(fqn)?);
        self.begin(transaction, &run).await?;
        self.execute(run).await
    }

    /// Runs a table's checks because it has changed, unless a run has seen that change or is in progress.
    pub(crate) async fn run_if_changed(&self, fqn: &Fqn) -> Result<bool> {
        let (mut transaction, moment) = (self.store.write().await?, self.moment());
        let facts = self.tables.facts_of(&mut transaction, fqn, moment).await?;
        if facts.watch.changed_at.is_none() || self.is_stopping() || transaction.has_unfinished_run(fqn).await? {
            return Ok(false);
        }
        let run = self.new_run(&facts, Entry::SYSTEM, moment.now, Origin::default())?;
        let _guard = self.cluster.working_on(&run.id);
        self.begin(transaction, &run).await?;
        self.execute(run).await.map(|()| true)
    }

    /// Finishes a run that measured nothing: every check ends in an error with this cause.
    pub(crate) async fn fail_run(&self, run: &Run, cause: &str) -> Result<()> {
        self.finish_run(run, self.or_unmeasured(run, Err(cause.to_owned())).await?, None).await
    }

    async fn finish_run(&self, run: &Run, measured: Measured, watch: Option<WatchState>) -> Result<()> {
        let Measured { mut report, observations, .. } = measured;
        let mut write = self.writes.begin().await?;
        if !self.holds(&mut write.transaction, run).await? {
            return Ok(());
        }
        // Log the changes that are due to elapsed time before those that the run causes.
        let facts = write.settled(&run.fqn).await?;
        if report.outcome == Outcome::Failed {
            report.upstream_changes = super::upstream::changes(&mut write, &facts).await?;
        }
        write.transaction.finish_run(run, &report, write.moment.now).await?;
        if let Some(watch) = watch {
            write.transaction.save_watch(&run.fqn, &watch).await?;
        }
        if !run.origin.is_provisional() {
            write.transaction.add_observations(&run.fqn, &observations).await?;
            write.note_columns_in(&run.fqn, &report).await?;
        }
        write.notify_pinners(&run.fqn, &report).await?;
        write.settled(&run.fqn).await?;
        let (outcome, seconds) = (report.outcome.name(), (write.moment.now - run.started_at).as_seconds_f64());
        write.commit().await?;
        self.metrics.count_run(&run.fqn.source, outcome, seconds);
        tracing::debug!(run = run.id, table = %run.fqn, outcome, seconds, "a run has finished");
        Ok(())
    }

    pub(crate) async fn authorize_run(&self, actor: &Actor, name: &str) -> Result<Facts> {
        let (facts, _) = self.tables.current_facts(&self.sources.resolve("fqn", name).await?).await?;
        authorize(actor, Right::Build(&facts), "run checks")?;
        Ok(facts)
    }

    pub(crate) fn new_run(
        &self,
        facts: &Facts,
        started_by: &str,
        started_at: DateTime<Utc>,
        origin: Origin,
    ) -> Result<Run> {
        let fqn = facts.dataset.fqn.clone();
        let missing = || {
            Error::conflict(
                ErrorCode::NoContract,
                format!("{fqn} has no contract to be measured against; PUT one first"),
            )
        };
        let (contract, id) = (
            facts.dataset.contract.as_ref().ok_or_else(missing)?.digest.clone(),
            format!("run_{}", secrets::random(8)?),
        );
        Ok(Run {
            id,
            fqn,
            started_by: started_by.to_owned(),
            started_at,
            contract,
            finished_at: None,
            origin,
            report: None,
        })
    }

    async fn begin(&self, mut transaction: Transaction, run: &Run) -> Result<()> {
        transaction.begin_run(run).await?;
        transaction.hand_over(&run.id, None, &self.cluster.id).await?;
        Ok(transaction.commit().await?)
    }

    pub(crate) async fn execute(&self, run: Run) -> Result<()> {
        let _permit = self.unless_abandoned(self.sources.run_permits(&run.fqn)).await?;
        // The rules may have changed while the run waited for its permit.
        let (facts, moment) = self.tables.current_facts(&run.fqn).await?;
        let mut run = Run { id: run.id, ..self.new_run(&facts, &run.started_by, moment.now, run.origin)? };
        let mut transaction = self.store.write().await?;
        if !self.holds(&mut transaction, &run).await? {
            return Ok(());
        }
        self.begin(transaction, &run).await?;
        let job = self.job(&facts, &run).await?;
        let start = self.unless_abandoned(self.look_before(&run.fqn)).await??;
        let measured = self.unless_abandoned(self.measure(&mut run, job)).await?;
        // The worker process may have been killed by the shutdown, which says nothing about the table.
        if measured.is_err() && self.is_stopping() {
            return Err(Error::Stopping);
        }
        let measured = self.or_unmeasured(&run, measured).await?;
        let watch = match start.filter(|_| !run.origin.unreachable) {
            Some(start) => Some(self.look_after(start, &facts, &mut run, &measured.report).await?),
            None => None,
        };
        let version = measured.report.tables.first().and_then(|table| table.version);
        self.finish_run(&run, measured, watch).await?;
        let noted = self.datasets.note_rewrite(&facts, version).await;
        noted.unwrap_or_else(|error| tracing::error!("a backfill of {} could not be logged: {error}", run.fqn));
        if facts.evidence.approved.is_some_and(|approved| approved.version.is_some()) {
            let watched = self.datasets.watch_version(&run.fqn).await;
            watched.unwrap_or_else(|error| {
                tracing::error!("the certified version of {} could not be checked: {error}", run.fqn)
            });
        }
        Ok(())
    }

    pub(crate) async fn job(&self, facts: &Facts, run: &Run) -> Result<Measure> {
        let contract = self.tables.text(&mut self.store.read().await?, &run.contract).await?;
        let state = Some(self.home.folder().join(FILE_CACHE).join(hallmark_proof::sha256(run.fqn.key())));
        Ok(Measure { state, ..self.job_under(facts, contract, run.started_at).await? })
    }

    pub(crate) async fn job_under(&self, facts: &Facts, contract: String, now: DateTime<Utc>) -> Result<Measure> {
        let (settings, attestations) = (self.settings(), self.sources.attestations().await?);
        let attested = settings.sources.iter().filter(|source| attestations.contains_key(&names::fold(&source.name)));
        let (mut transaction, fqn) = (self.store.read().await?, &facts.dataset.fqn);

        let mut dismissed = Vec::new();
        for dismissal in facts.dataset.dismissals.iter().rev().take(MAX_DISMISSALS) {
            let Some(report) = transaction.run(&dismissal.run).await?.and_then(|run| run.report) else { continue };
            let outliers = report.checks.into_iter().filter_map(|check| check.trend).flat_map(|trend| trend.outliers);
            dismissed.extend(outliers.map(|outlier| Dismissed { at: report.checked_at, outlier }));
        }
        Ok(Measure {
            dismissed,
            zone: self.config.time_zone,
            holidays: self.config.holidays.to_vec(),
            sources: settings.sources_for(fqn).map(|source| (source.name.clone(), source.spec.clone())).collect(),
            scopes: settings.scopes(fqn),
            position: self.tables.load_contract(&contract, fqn).await?.1,
            target: self.sources.target(fqn)?,
            contract,
            now,
            version: None,
            state: None,
            attested: attested.map(|source| source.spec.clone()).collect(),
            history: transaction.observations(fqn, now - HISTORY).await?,
            days_off: facts.dataset.days_off(),
            anomaly_tolerance: self.datasets.anomaly_tolerance(&mut transaction, &fqn.source).await?,
        })
    }

    /// Measures, and notes in `run` where the table was found.
    pub(crate) async fn measure(&self, run: &mut Run, job: Measure) -> Result<Measured, String> {
        let (source, settings) = (job.target.source.clone(), self.settings());
        let is_there = source.is_remote() || self.sources.ping(&source).await.is_ok();
        let measured =
            if is_there { Some(self.sources.run_job::<Measured>(Job::Measure(job.into())).await) } else { None };
        let has_error = !matches!(&measured, Some(Ok(result)) if result.report.outcome != Outcome::Error);
        // A folder that went away during the run would make its table look gone. Any other source gives its own error.
        run.origin.unreachable = match source.is_remote() {
            true => has_error && !matches!(timeout(PING_TIMEOUT, self.sources.ping(&source)).await, Ok(Ok(()))),
            false => !is_there || self.sources.ping(&source).await.is_err(),
        };
        let down = || format!("the source `{}` cannot be reached", run.fqn.source);
        let Measured { mut report, observations, path } =
            measured.filter(|_| source.is_remote() || !run.origin.unreachable).ok_or_else(down)??;
        report.checks.iter_mut().for_each(|check| check.message = settings.without_paths(&check.message));
        let url = match settings.source(&run.fqn.source).filter(|_| !source.is_remote()) {
            Some(local) => local.url.trim_end_matches('/').to_owned(),
            None => source.to_string(),
        };
        let mut errors = report.checks.iter().filter(|check| check.outcome == Outcome::Error).peekable();
        run.origin.interrupted =
            errors.peek().is_some() && errors.all(|check| check.message.ends_with(SourceError::CHANGED_WHILE_READ));
        run.origin.location = path.as_ref().map(|path| format!("{url}/{path}"));
        Ok(Measured { report, observations, path })
    }

    /// The result of a run or, given an error, a report in which every check ends in that error.
    pub(crate) async fn or_unmeasured(&self, run: &Run, measured: Result<Measured, String>) -> Result<Measured> {
        let cause = match measured {
            Ok(measured) => return Ok(measured),
            Err(cause) => cause,
        };
        let text = self.tables.text(&mut self.store.read().await?, &run.contract).await?;
        let (contract, position) = self.tables.load_contract(&text, &run.fqn).await?;
        let report = hallmark_contract::unmeasured(&contract, position, &cause, run.started_at);
        Ok(Measured { report, observations: Vec::new(), path: None })
    }
}

async fn find(transaction: &mut Transaction, id: &str) -> Result<Run> {
    transaction.run(id).await?.ok_or_else(|| Error::not_found("there is no run with this id"))
}

impl From<Run> for RunView {
    fn from(Run { id, fqn, started_by, started_at, finished_at, origin, report, .. }: Run) -> Self {
        let status = if report.is_some() { "finished" } else { "running" };
        Self { id, table_fqn: fqn.to_string(), status, started_by, started_at, finished_at, origin, report }
    }
}
