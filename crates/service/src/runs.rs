//! Measuring a table on the server.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::Report;
use hallmark_governance::{Actor, Facts, Refusal, Role, RunSummary};
use hallmark_store::Run;
use serde::Serialize;
use tokio::task::JoinHandle;
use utoipa::ToSchema;

use crate::{App, Error, Job, Listed, Page, Paging, Result, secrets};

/// How far back anomaly rules look.
const HISTORY: TimeDelta = TimeDelta::days(400);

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
    pub report: Option<Report>,
}

impl App {
    /// Starts a run, which goes on whatever becomes of the caller.
    pub async fn start_run(&self, actor: &Actor, name: &str) -> Result<RunView> {
        Ok(self.spawn_run(actor, name).await?.0)
    }

    /// Runs the checks. Samples are never stored, so this is the only answer that has them, for those who may see rows.
    pub async fn run_and_wait(&self, actor: &Actor, name: &str) -> Result<RunView> {
        self.spawn_run(actor, name).await?.1.await?
    }

    pub async fn run(&self, id: &str) -> Result<RunView> {
        let run = self.store.read().await?.run(id).await?;
        run.map(RunView::from).ok_or_else(|| Error::not_found("there is no run with this id"))
    }

    /// A table's finished runs, the latest first.
    pub async fn runs(&self, name: &str, paging: &Paging) -> Result<Page<RunSummary>> {
        let fqn = self.resolve("fqn", name).await?;
        Ok(paging.page(self.store.read().await?.runs(&fqn, paging.before()?, paging.size() + 1).await?))
    }

    /// Ends a run with this report or, where there is none, with every check erring for that cause.
    pub(crate) async fn finish_run(&self, mut run: Run, measured: Result<Report, String>) -> Result<Run> {
        let report = match measured {
            Ok(report) => report,
            Err(cause) => {
                let text = self.store.read().await?.text(&run.contract).await?;
                let (contract, position) = self.load_contract(&text, &run.fqn).await?;
                hallmark_contract::unmeasured(&contract, position, &cause, run.started_at)
            }
        };
        let mut ledger = self.ledger().await?;
        // What time has done so far is logged before what the run does.
        ledger.settled(&run.fqn).await?;
        ledger.transaction.finish_run(&run, &report.clone().without_samples(), ledger.moment.now).await?;
        ledger.settled(&run.fqn).await?;
        (run.finished_at, run.report) = (Some(ledger.moment.now), Some(report));
        ledger.commit().await?;
        Ok(run)
    }

    async fn spawn_run(&self, actor: &Actor, name: &str) -> Result<(RunView, JoinHandle<Result<RunView>>)> {
        let fqn = self.resolve("fqn", name).await?;
        let mut transaction = self.store.write().await?;
        let facts = self.facts_of(&mut transaction, &fqn).await?;
        if !actor.builds(&facts.dataset) {
            let message = "only an engineer, a steward or an owner may run checks".to_owned();
            return Err(Refusal::Forbidden { code: "forbidden", message }.into());
        }
        let missing =
            || Error::conflict("no_contract", format!("{fqn} has no contract to be measured against; PUT one first"));
        let contract = facts.dataset.contract.as_ref().ok_or_else(missing)?.digest.clone();
        if !facts.is_in_source {
            return Err(Error::conflict(
                "no_source",
                format!("`{}` is not one of the server's sources, so {fqn} cannot be measured", fqn.source),
            ));
        }
        let id = format!("run_{}", secrets::random(8)?);
        let run = Run {
            id,
            fqn,
            started_by: actor.email.clone(),
            started_at: self.moment().now,
            contract,
            finished_at: None,
            report: None,
        };
        transaction.add_run(&run).await?;
        let (app, view, shows_rows) = (self.clone(), RunView::from(run.clone()), self.shows_rows(actor, &facts));
        // The commit is part of the task, so that a caller who hangs up cannot leave a run that nothing will finish.
        let (committed, is_committed) = tokio::sync::oneshot::channel();
        let task = tokio::spawn(async move {
            let _ = committed.send(transaction.commit().await.is_ok());
            let mut run = app
                .carry_out(run)
                .await
                .inspect_err(|error| tracing::error!("a run could not be recorded: {error}"))?;
            run.report = run.report.map(|report| if shows_rows { report } else { report.without_samples() });
            Ok(run.into())
        });
        if is_committed.await != Ok(true) {
            return Err(Error::internal("the run could not be stored"));
        }
        Ok((view, task))
    }

    async fn carry_out(&self, mut run: Run) -> Result<Run> {
        let _turn = self.measuring.acquire().await.map_err(Error::internal)?;
        let mut transaction = self.store.write().await?;
        run.started_at = self.moment().now;
        transaction.begin_run(&run.id, run.started_at).await?;
        let (contract, history) = (
            transaction.text(&run.contract).await?,
            transaction.observations(&run.fqn, run.started_at - HISTORY).await?,
        );
        transaction.commit().await?;
        let (_, position) = self.load_contract(&contract, &run.fqn).await?;
        let source = self
            .config
            .source(&run.fqn.source)
            .ok_or_else(|| Error::internal("the run's source is gone"))?
            .folder
            .clone();
        let table = Listed { schema: run.fqn.schema.clone(), table: run.fqn.table.clone() };
        let job = Job { source, table, contract, position, now: run.started_at, history, limits: self.config.limits };
        let measured = self.warehouse.measure(job).await;
        self.finish_run(run, measured).await
    }

    /// Engineers see rows at every stage, if the source lets them. A table's own steward and owner always do.
    fn shows_rows(&self, actor: &Actor, facts: &Facts) -> bool {
        let source = self.config.source(&facts.dataset.fqn.source);
        let is_reader =
            source.is_some_and(|source| source.readers.as_ref().is_none_or(|readers| readers.contains(&actor.email)));
        actor.is_named_on(&facts.dataset) || (actor.has(Role::Engineer) && is_reader)
    }
}

impl From<Run> for RunView {
    fn from(Run { id, fqn, started_by, started_at, finished_at, report, .. }: Run) -> Self {
        let status = if report.is_some() { "finished" } else { "running" };
        Self { id, table_fqn: fqn.to_string(), status, started_by, started_at, finished_at, report }
    }
}
