//! Answers the gate checks that pipelines make before they use a table, and manages exceptions.

use hallmark_contract::Snapshots;
use hallmark_governance::{Actor, Caller, Command, Event, Facts, Fqn, GateResult, Right, authorize, gate, settle};
use hallmark_text::names;
use hallmark_warehouse::Job;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::datasets::views::DatasetView;
use crate::gate::Gate;
use crate::home::pause::Pause;
use crate::{Error, Result, input};

const MAX_TABLES: usize = 200;
const GATED: &str = "gated";

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct GateRequest {
    pub tables: Vec<String>,
    /// Run the checks first on each certified table that would not pass as it is, and on the failing tables upstream of it.
    #[serde(default)]
    pub measure: bool,
    /// `process` lets through a badge that is amber only for reasons of that class; `unmeasured`, a certified table
    /// whose present snapshot has not been measured.
    #[serde(default)]
    pub allow: Vec<String>,
    /// The name that an exception was granted to; the caller's email by default.
    pub consumer: Option<String>,
    /// The policy that each table must have been certified under, unless its own asked for at least as much.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct GateView {
    pub passed: bool,
    pub tables: Vec<GateResult>,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewException {
    pub consumer: String,
    /// The only account that may use it. It may be left out if `consumer` is that account's email address.
    pub account: Option<String>,
    pub reason: String,
    /// The last day on which it holds, within a year.
    #[schema(format = Date)]
    pub expires: String,
}

impl Gate {
    pub async fn gate(&self, actor: &Actor, body: GateRequest) -> Result<GateView> {
        if !(1..=MAX_TABLES).contains(&body.tables.len()) {
            return Err(Error::invalid("tables", "name from 1 to 200 tables"));
        }
        let allowed = body
            .allow
            .iter()
            .map(|text| input::choice("allow", text, &["process", "unmeasured"], |name| name))
            .collect::<Result<Vec<_>>>()?;
        let consumer =
            body.consumer.as_deref().map_or(Ok(actor.email.clone()), |name| input::name("consumer", name))?;
        let settings = self.settings();
        let policy = body.policy.as_deref().map(|name| settings.policies.named(name)).transpose();
        let policy =
            policy.map_err(|cause| Error::invalid("policy", cause))?.map(|policy| policy.on(self.moment().today()));
        let caller = Caller {
            policy,
            consumer: &consumer,
            account: &actor.email,
            allows_process: allowed.contains(&"process"),
            allows_unmeasured: allowed.contains(&"unmeasured"),
        };
        let (mut fqns, mut snapshots) = (Vec::new(), Vec::new());
        for name in &body.tables {
            fqns.push(self.sources.resolve("tables", name).await?);
        }
        for fqn in fqns.iter().filter(|_| body.measure) {
            authorize(actor, Right::Build(&self.tables.current_facts(fqn).await?.0), "run checks, as `measure` does")?;
        }
        if let Some(tables) = self.decide_at_once(actor, &fqns, caller, body.measure).await? {
            return Ok(GateView { passed: tables.iter().all(|table| table.passed), tables });
        }
        let mut tried = std::collections::HashSet::new();
        for fqn in fqns.iter().filter(|_| body.measure) {
            self.measure_upstream(actor, fqn, &mut tried).await?;
        }
        for fqn in &fqns {
            snapshots.push(self.prepare(fqn, caller, body.measure).await?);
        }

        self.log.must_be_audited().await?;
        // Decide last and under the write lock, so that a revocation during the measuring is not missed.
        let (mut write, mut tables) = (self.writes.begin().await?, Vec::new());
        for (fqn, present) in fqns.iter().zip(&snapshots) {
            let mut facts = write.settled(fqn).await?;
            let signed = self.signed_policy(&mut write.transaction, &facts, caller).await?;
            let result = gate(&facts, present.as_ref().map_err(String::as_str), signed.as_ref(), caller, write.moment);
            if result.exception.is_some() {
                let objections = result.objections.iter().map(|objection| objection.code.name().to_owned()).collect();
                write
                    .record(&mut facts, &actor.email, Event::ExceptionUsed { consumer: consumer.clone(), objections })
                    .await?;
            }
            let (is_certified, user) =
                (facts.dataset.certified().is_some(), self.datasets.consumer(actor, &consumer, GATED));
            self.insights.note_use(&mut write.transaction, fqn, is_certified, user).await?;
            tables.push(result);
        }
        write.commit().await?;
        fqns.iter().for_each(|fqn| self.insights.know_consumer(fqn, &self.datasets.consumer(actor, &consumer, GATED)));
        Ok(GateView { passed: tables.iter().all(|table| table.passed), tables })
    }

    pub async fn grant_exception(&self, actor: &Actor, name: &str, body: NewException) -> Result<DatasetView> {
        let (consumer, reason) = (input::name("consumer", &body.consumer)?, input::required("reason", &body.reason)?);
        let expires = input::date("expires", Some(&body.expires))?
            .ok_or_else(|| Error::invalid("expires", "an exception must expire"))?;
        let account =
            body.account.as_deref().map(names::fold).or_else(|| consumer.contains('@').then(|| consumer.clone()));
        let (fqn, mut write) = (self.sources.resolve("fqn", name).await?, self.writes.begin().await?);
        if let Some(email) = &account {
            crate::identity::people::active(&mut write.transaction, "account", email).await?;
        }
        self.datasets
            .commit_command(write, &fqn, actor, Command::GrantException { consumer, account, reason, expires })
            .await
    }

    pub async fn end_exception(&self, actor: &Actor, name: &str, consumer: &str) -> Result<DatasetView> {
        let (fqn, consumer) = (self.sources.resolve("fqn", name).await?, input::name("consumer", consumer)?);
        self.datasets.commit_command(self.writes.begin().await?, &fqn, actor, Command::EndException { consumer }).await
    }

    /// Decides without the write lock. `None` if a table must be read, or if there is anything to log or to store.
    async fn decide_at_once(
        &self,
        actor: &Actor,
        fqns: &[Fqn],
        caller: Caller<'_>,
        measures: bool,
    ) -> Result<Option<Vec<GateResult>>> {
        let user = self.datasets.consumer(actor, caller.consumer, GATED);
        if !fqns.iter().all(|fqn| self.insights.knows_consumer(fqn, &user)) {
            return Ok(None);
        }
        self.log.must_be_audited().await?;
        Pause::must_be_resumed(self.home.folder())?;
        let (mut transaction, moment, mut all) = (self.store.read().await?, self.moment(), Vec::new());
        if !self.log.is_signed(&mut transaction).await? || !self.tables.map.is_current() {
            return Ok(None);
        }
        for fqn in fqns {
            let facts = self.tables.facts_of(&mut transaction, fqn, moment).await?;
            all.push((self.signed_policy(&mut transaction, &facts, caller).await?, facts));
        }
        drop(transaction);
        let mut results = Vec::new();
        for (signed, facts) in &all {
            let present = match self.unread(facts, caller, measures) {
                Some(cause) => Err(cause),
                None if let Some(snapshots) = self.remembered(facts).await => Ok(snapshots),
                None => return Ok(None),
            };
            let result = gate(facts, present.as_ref().map_err(|cause| *cause), signed.as_ref(), caller, moment);
            let needs_run = measures && (!result.objections.is_empty() || caller.allows_unmeasured);
            if needs_run || result.exception.is_some() || settle(facts, moment).is_some() {
                return Ok(None);
            }
            results.push(result);
        }
        all.iter().for_each(|(_, facts)| {
            self.insights.note_use_soon(&facts.dataset.fqn, facts.dataset.certified().is_some(), user.clone())
        });
        Ok(Some(results))
    }

    /// Why a table's digest is not read, if it is not.
    fn unread(&self, facts: &Facts, caller: Caller, measures: bool) -> Option<&'static str> {
        let is_moot = facts.dataset.certified().is_none()
            || facts.dataset.contract.is_none()
            || (caller.allows_unmeasured && !measures);
        match facts.is_in_source {
            false => Some("the server cannot reach it; --allow unmeasured goes by the last reported run"),
            true => is_moot.then_some("it was not looked at"),
        }
    }

    /// Measures a table if that was requested and could help, then returns its snapshot digests.
    async fn prepare(&self, fqn: &Fqn, caller: Caller<'_>, measures: bool) -> Result<Result<Snapshots, String>> {
        let (facts, moment) = self.tables.current_facts(fqn).await?;
        if let Some(cause) = self.unread(&facts, caller, measures) {
            return Ok(Err(cause.to_owned()));
        }
        let present = match self.remembered(&facts).await {
            Some(snapshots) => Ok(snapshots),
            None => self.snapshot_to_remember(&facts).await?,
        };
        let strict = Caller { allows_unmeasured: false, allows_process: true, policy: None, ..caller };
        if !measures
            || gate(&facts, present.as_ref().map_err(String::as_str), None, strict, moment).objections.is_empty()
        {
            return Ok(present);
        }
        self.runs.spawn_run(&facts, caller.account).await?.1.await??;
        self.snapshot(&facts).await
    }

    /// The current digests of everything that the table's rules read, or why they are unknown.
    pub(crate) async fn snapshot(&self, facts: &Facts) -> Result<Result<Snapshots, String>> {
        let digest = facts.dataset.contract.as_ref().map_or("", |contract| &contract.digest);
        let contract = self.tables.text(&mut self.store.read().await?, digest).await?;
        let job = self.runs.job_under(facts, contract, self.moment().now).await?;
        Ok(self.sources.read_job(Job::Snapshot(job.into())).await)
    }
}
