//! Plans, starts, shows and stops a source's survey, and gives a table's draft.

use chrono::{DateTime, Utc};
use hallmark_governance::{Actor, ErrorCode, Facts, Refusal, Right, Role, authorize};
use hallmark_store::Transaction;
use hallmark_survey::{Inventory, Plan, Record, Step, Survey, SurveyOptions};
use hallmark_warehouse::Job;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Surveys;
use crate::{Error, Result, SourceConfig, secrets};

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SurveyView {
    pub source: String,
    pub status: SurveyStatus,
    pub started_by: String,
    pub started_at: DateTime<Utc>,
    pub options: SurveyOptions,
    pub plan: Plan,
    /// What it is doing or did last, with how many of those steps are done, and how many there are.
    pub activity: String,
    pub done: u64,
    pub steps: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum SurveyStatus {
    /// The answer to a dry run.
    Planned,
    Running,
    Finished,
    /// A person stopped it.
    Stopped,
    OutOfTime,
    /// Its server stopped, or could not store its findings.
    Interrupted,
}

/// A survey as it is stored. Only the task with this `id` may go on, so a new start ends any earlier one.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Stored {
    pub view: SurveyView,
    pub id: String,
    server: String,
}

impl Surveys {
    /// Starts a survey, which skips the tables that an earlier one has read. A dry run reads only metadata.
    pub async fn start_survey(
        &self,
        actor: &Actor,
        name: &str,
        options: SurveyOptions,
        is_dry_run: bool,
    ) -> Result<SurveyView> {
        let source = self.authorize_survey(actor, name)?;
        options.fault().map_or(Ok(()), |(field, cause)| Err(Error::invalid(field, cause)))?;
        let listing = Job::Survey { source: source.spec.clone(), step: Step::List { schema: options.schema.clone() } };
        let inventory: Inventory =
            self.sources.read_job(listing).await.map_err(|cause| Error::conflict(ErrorCode::UnreadableTable, cause))?;
        let earlier = self.store.read().await?.survey_records(&source.name).await?;
        let survey = Survey::new(&source.name, &source.spec.to_string(), inventory, earlier, &options);
        let view = SurveyView {
            source: source.name.clone(),
            status: if is_dry_run { SurveyStatus::Planned } else { SurveyStatus::Running },
            started_by: actor.email.clone(),
            started_at: self.moment().now,
            options,
            plan: survey.plan.clone(),
            activity: "starting".to_owned(),
            done: 0,
            steps: survey.plan.to_read,
        };
        if !is_dry_run {
            let stored = Stored {
                view: view.clone(),
                id: format!("survey_{}", secrets::random(8)?),
                server: self.cluster.id.clone(),
            };
            let (guard, mut transaction) = (self.cluster.working_on(&stored.id), self.store.write().await?);
            if self.view_of(&mut transaction, name).await?.is_some_and(|other| other.status == SurveyStatus::Running) {
                return Err(Error::conflict(
                    ErrorCode::AlreadyExists,
                    format!("`{name}` is being surveyed now; stop that survey first"),
                ));
            }
            transaction.save_survey(name, &stored).await?;
            transaction.commit().await?;
            // The survey may have found tables that are newer than the cached list of them.
            self.sources.listing.forget().await;
            self.search.list_into_catalog().await?;
            let surveys = self.clone();
            tokio::spawn(async move {
                let _guard = guard;
                surveys
                    .work(source.spec, survey, stored)
                    .await
                    .unwrap_or_else(|error| tracing::error!("a survey has stopped: {error}"));
            });
        }
        Ok(view)
    }

    pub async fn survey(&self, actor: &Actor, name: &str) -> Result<SurveyView> {
        self.authorize_survey(actor, name)?;
        self.view_of(&mut self.store.read().await?, name)
            .await?
            .ok_or_else(|| Error::not_found(format!("`{name}` has not been surveyed")))
    }

    /// The sources that `actor` may survey, each with its latest survey.
    pub async fn surveys(&self, actor: &Actor) -> Result<Vec<(String, Option<SurveyView>)>> {
        let (settings, mut transaction, mut all) = (self.settings(), self.store.read().await?, Vec::new());
        for source in settings.sources.iter().filter(|source| self.authorize_survey(actor, &source.name).is_ok()) {
            all.push((source.name.clone(), self.view_of(&mut transaction, &source.name).await?));
        }
        Ok(all)
    }

    /// The tables that are being read are finished first.
    pub async fn stop_survey(&self, actor: &Actor, name: &str) -> Result<SurveyView> {
        self.authorize_survey(actor, name)?;
        let mut transaction = self.store.write().await?;
        let running =
            transaction.survey::<Stored>(name).await?.filter(|stored| stored.view.status == SurveyStatus::Running);
        let mut stored = running
            .ok_or_else(|| Error::conflict(ErrorCode::WrongStatus, format!("`{name}` is not being surveyed")))?;
        stored.view.status = SurveyStatus::Stopped;
        transaction.save_survey(name, &stored).await?;
        transaction.commit().await?;
        Ok(stored.view)
    }

    /// The contract that a survey drafted for a table. It may list a column's values, so it needs the right to see rows.
    pub async fn surveyed_draft(&self, actor: &Actor, name: &str) -> Result<String> {
        let facts = self.contracts.authorize_draft(actor, name).await?;
        self.draft_for(&mut self.store.read().await?, actor, &facts).await
    }

    pub(crate) async fn draft_for(
        &self,
        transaction: &mut Transaction,
        actor: &Actor,
        facts: &Facts,
    ) -> Result<String> {
        let fqn = &facts.dataset.fqn;
        actor.may_read(facts, self.moment())?;
        let (record, mask) = (transaction.survey_record::<Record>(fqn).await?, self.datasets.mask_for(actor, facts));
        let draft =
            record.and_then(|record| record.draft(&fqn.to_string(), None, &mask, &record.finding.table_fqn.schema));
        draft.ok_or_else(|| Error::not_found("no survey has drafted a contract for this table"))
    }

    /// A survey shows names, sizes and use, so it is for the source's readers who work on tables, and for admins.
    pub(crate) fn authorize_survey(&self, actor: &Actor, name: &str) -> Result<SourceConfig> {
        if !actor.has(Role::Admin) {
            authorize(actor, Right::BuildAny, "survey a source, as an admin may")?;
        }
        let source = self.sources.named(name).map_err(|error| Error::not_found(error.to_string()))?;
        match actor.has(Role::Admin) || actor.is_reader(source.readers.as_deref()) {
            true => Ok(source),
            false => {
                Err(Refusal::forbidden(format!("only a reader of the source `{name}` or an admin may survey it"))
                    .into())
            }
        }
    }

    async fn view_of(&self, transaction: &mut Transaction, source: &str) -> Result<Option<SurveyView>> {
        Ok(transaction.survey(source).await?.map(|Stored { view, id, server }| match view.status {
            SurveyStatus::Running if !self.cluster.is_working(&server, &id) => {
                SurveyView { status: SurveyStatus::Interrupted, ..view }
            }
            _ => view,
        }))
    }
}

impl SurveyStatus {
    pub fn label(self) -> &'static str {
        match self {
            Self::Planned => "Planned",
            Self::Running => "Running",
            Self::Finished => "Finished",
            Self::Stopped => "Stopped",
            Self::OutOfTime => "Out of time",
            Self::Interrupted => "Interrupted",
        }
    }
}
