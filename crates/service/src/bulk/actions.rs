//! Takes one action on many tables. Each table gets its own decision, and one that is refused stops no other.

use std::collections::BTreeMap;

use hallmark_governance::{Actor, Approval, Command, ErrorCode, Facts, Fqn, Request, Right, Role, Status, authorize};
use hallmark_proof::sha256;
use hallmark_survey::Record;
use hallmark_text::{names, words};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Bulk;
use crate::certification::decisions::{self, NewCertification};
use crate::writes::certificate::next_id;
use crate::writes::transaction::WriteTransaction;
use crate::{DatasetChange, Error, Renewal, Result};

/// The most tables in one write, which holds back every other write.
const AT_ONCE: usize = 500;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BulkAction {
    /// Make each table's draft from a survey its contract, and run its checks.
    AcceptDrafts,
    /// Change each table's people, domain, policy or schedule.
    Set,
    Run,
    Request,
    /// Take each pending request's next step: recommend it, or certify it.
    Approve,
}

#[derive(Debug, Clone, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct BulkRequest {
    pub action: BulkAction,
    /// FQNs, or patterns in which `*` stands for any characters.
    pub tables: Vec<String>,
    /// For `set`: what to change.
    #[serde(default)]
    pub change: DatasetChange,
    /// For `set`: make a table's likely owner its owner, where it has none and that person has an account.
    #[serde(default)]
    pub likely_owners: bool,
    /// For `request`, the notes of each request. For `approve`, the reviewer's notes.
    pub notes: Option<String>,
    /// For `request`.
    pub review_frequency: Option<String>,
    pub pipeline_notes: Option<String>,
    pub known_limitations: Option<String>,
    /// For `approve`: the answers to the policy's questions, which hold for every table that is asked them.
    #[serde(default)]
    pub answers: BTreeMap<String, String>,
    /// For `approve`: by FQN, the `evidence` that a dry run gave. A table whose evidence differs is refused.
    pub evidence: Option<BTreeMap<String, String>>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct BulkView {
    /// False after a dry run.
    pub applied: bool,
    pub tables: Vec<BulkResult>,
}

#[derive(Debug, Clone, Default, Serialize, ToSchema)]
pub struct BulkResult {
    pub table_fqn: String,
    /// What was done or, in a dry run, would be; null if the table was refused.
    pub result: Option<String>,
    pub error: Option<String>,
    /// For `approve`: the digest of the evidence that the approval signs, and that evidence in a sentence.
    pub evidence: Option<String>,
    pub measured: Option<String>,
}

impl BulkRequest {
    pub fn new(action: BulkAction, tables: Vec<String>) -> Self {
        let (change, likely_owners, notes, review_frequency, pipeline_notes, known_limitations, answers, evidence) =
            Default::default();
        Self {
            action,
            tables,
            change,
            likely_owners,
            notes,
            review_frequency,
            pipeline_notes,
            known_limitations,
            answers,
            evidence,
        }
    }
}

impl Bulk {
    pub async fn act(&self, actor: &Actor, request: BulkRequest, is_dry_run: bool) -> Result<BulkView> {
        let is_named = self.tables.map.get().tables().any(|table| table.people.contains(&actor.email));
        if !is_named && !actor.has(Role::Admin) {
            authorize(actor, Right::BuildAny, "act on many tables")?;
        }
        if request.action == BulkAction::Approve {
            self.log.must_be_audited().await?;
            let settings = self.settings();
            let asked: Vec<_> = settings
                .policies
                .all
                .iter()
                .flat_map(|policy| policy.on(self.moment().today()).questions.keys())
                .collect();
            if let Some(name) = request.answers.keys().find(|name| !asked.contains(&&names::fold(name))) {
                let hint = names::hint(name, asked.into_iter().map(String::as_str));
                return Err(Error::invalid("answers", format!("no policy has a question `{name}`; {hint}")));
            }
        }
        let (selected, mut tables) = (self.select(&request.tables).await?, Vec::new());
        for batch in selected.chunks(AT_ONCE) {
            tables.extend(self.act_on_batch(actor, &request, batch, is_dry_run).await?);
        }
        if !is_dry_run && matches!(request.action, BulkAction::AcceptDrafts | BulkAction::Run) {
            self.measure(actor, selected.iter().zip(&mut tables).filter(|(_, table)| table.error.is_none()).collect())
                .await?;
        }
        Ok(BulkView { applied: !is_dry_run, tables })
    }

    /// The questions, by name, that the policies of these tables need an answer to.
    pub async fn questions(&self, tables: &[String]) -> Result<BTreeMap<String, String>> {
        let mut questions = BTreeMap::new();
        for fqn in self.select(tables).await? {
            let policy = self.tables.current_facts(&fqn).await?.0.policy;
            questions.extend(policy.questions.into_iter().filter(|_| policy.answers_required));
        }
        Ok(questions)
    }

    /// One write gives each recipient one notice. A refusal may follow part of a table's change, so a write that meets
    /// one is dropped, and begun again without that table.
    async fn act_on_batch(
        &self,
        actor: &Actor,
        request: &BulkRequest,
        batch: &[Fqn],
        is_dry_run: bool,
    ) -> Result<Vec<BulkResult>> {
        let mut results: Vec<_> =
            batch.iter().map(|fqn| BulkResult { table_fqn: fqn.to_string(), ..BulkResult::default() }).collect();
        loop {
            let (mut write, mut is_clean) = (self.writes.begin().await?, true);
            for (fqn, result) in batch.iter().zip(&mut results).filter(|(_, result)| result.error.is_none()) {
                let facts = write.settled(fqn).await?;
                let size = write.next_position();
                match self.act_on(&mut write, actor, request, facts, result).await {
                    Ok(done) => result.result = Some(done),
                    Err(error @ (Error::Refused(_) | Error::NotFound { .. } | Error::Contract(_))) => {
                        (result.result, result.error) = (None, Some(error.to_string()));
                        is_clean &= write.next_position() == size;
                    }
                    Err(error) => return Err(error),
                }
            }
            if is_dry_run {
                return Ok(results);
            } else if is_clean {
                return write.commit().await.map(|()| results);
            }
        }
    }

    /// Returns what was done.
    async fn act_on(
        &self,
        write: &mut WriteTransaction<'_>,
        actor: &Actor,
        request: &BulkRequest,
        facts: Facts,
        result: &mut BulkResult,
    ) -> Result<String> {
        let (fqn, size) = (&facts.dataset.fqn, write.next_position());
        Ok(match request.action {
            BulkAction::AcceptDrafts => {
                authorize(actor, Right::WriteRules(&facts), "write a contract")?;
                if facts.dataset.contract.is_some() {
                    return Err(Error::conflict(ErrorCode::AlreadyExists, "it has a contract already"));
                }
                let text = self.surveys.draft_for(&mut write.transaction, actor, &facts).await?;
                let (contract, position) = self.tables.load_contract(&text, fqn).await?;
                let outline = self
                    .contracts
                    .put_in(write, actor, fqn, (&text, &contract, position), None)
                    .await?
                    .outline
                    .unwrap_or_default();
                let masked = outline.columns.iter().filter(|column| column.is_masked).count() as u64;
                format!(
                    "a contract of {}, with {}",
                    words::counted(outline.checks.len() as u64, "check"),
                    words::counted(masked, "masked column")
                )
            }
            BulkAction::Set => {
                let mut change = request.change.clone();
                if request.likely_owners && facts.dataset.owner.is_none() {
                    change.owner = self.likely_owner(write, fqn).await?.map(Some).or(change.owner);
                }
                let after = self.datasets.apply_change(write, actor, fqn, change).await?.dataset;
                let owner = after.owner.filter(|owner| Some(owner) != facts.dataset.owner.as_ref());
                match owner {
                    _ if write.next_position() == size => "unchanged".to_owned(),
                    _ if after.refresh_proposal != facts.dataset.refresh_proposal => {
                        "its schedule waits for its owner".to_owned()
                    }
                    Some(owner) => format!("changed; its owner is {owner}"),
                    None => "changed".to_owned(),
                }
            }
            BulkAction::Run => {
                authorize(actor, Right::Build(&facts), "run checks")?;
                self.runs.new_run(&facts, &actor.email, write.moment.now, Default::default())?;
                "measured".to_owned()
            }
            BulkAction::Request => {
                let terms = decisions::terms(&NewCertification {
                    review_frequency: request.review_frequency.clone(),
                    notes: request.notes.clone().map(Some),
                    pipeline_notes: request.pipeline_notes.clone().map(Some),
                    known_limitations: request.known_limitations.clone().map(Some),
                    ..NewCertification::default()
                })?;
                must_have_contract(&facts)?;
                let new_id = next_id(&mut write.transaction, write.moment).await?;
                write
                    .command(fqn, actor, Command::Request(Request { new_id, status: Status::PendingReview, ..terms }))
                    .await?;
                "requested".to_owned()
            }
            BulkAction::Approve => self.approve(write, actor, request, &facts, result).await?,
        })
    }

    async fn approve(
        &self,
        write: &mut WriteTransaction<'_>,
        actor: &Actor,
        request: &BulkRequest,
        facts: &Facts,
        result: &mut BulkResult,
    ) -> Result<String> {
        let (fqn, evidence) = (&facts.dataset.fqn, sha256(facts.as_reviewed()));
        let pending = facts.dataset.live().filter(|cert| cert.status == Status::PendingReview);
        let cert = pending.ok_or_else(|| Error::conflict(ErrorCode::WrongStatus, "it has no pending request"))?;
        must_have_contract(facts)?;
        let seen = request.evidence.as_ref().map(|seen| seen.get(&result.table_fqn).cloned().unwrap_or_default());
        decisions::unchanged(write, fqn, seen).await?;
        let mut answers = request.answers.clone();
        answers.retain(|name, _| facts.policy.questions.contains_key(&names::fold(name)));
        let renewal = Renewal { reviewer_notes: request.notes.clone(), answers, ..Renewal::default() };
        let approval: Approval = decisions::approval(&cert.cert_id, renewal)?;
        let after = write.command(fqn, actor, Command::Approve(approval)).await?;
        let warnings = self.certification.newest_view(facts, write.moment)?.warnings;
        result.evidence = Some(evidence);
        result.measured = facts.evidence.latest.as_ref().map(|run| {
            let checks =
                words::counted(facts.outline.as_ref().map_or(0, |outline| outline.checks.len() as u64), "check");
            let passed = format!(
                "{checks} passed on {} at {}",
                words::counted(run.rows.unwrap_or(0), "row"),
                self.format_time(run.started_at)
            );
            [passed].into_iter().chain(warnings).collect::<Vec<_>>().join("; ")
        });
        Ok(if after.dataset.certified().is_some() { "certified" } else { "recommended" }.to_owned())
    }

    /// The account of a table's likely owner: by its address or, for a database's account, by the part before the `@`.
    async fn likely_owner(&self, write: &mut WriteTransaction<'_>, fqn: &Fqn) -> Result<Option<String>> {
        let record = write.transaction.survey_record::<Record>(fqn).await?;
        let Some(likely) = record.and_then(|record| record.finding.likely_owner).map(|name| names::fold(&name)) else {
            return Ok(None);
        };
        let people = write
            .transaction
            .accounts()
            .await?
            .into_iter()
            .filter(|account| !account.has_left && !account.actor.is_service);
        let mut fitting = people
            .map(|account| account.actor.email)
            .filter(|email| *email == likely || email.split('@').next() == Some(&likely));
        Ok(fitting.next().filter(|_| fitting.next().is_none()))
    }

    /// Starts every run first, so that they go on if the caller disconnects.
    async fn measure(&self, actor: &Actor, tables: Vec<(&Fqn, &mut BulkResult)>) -> Result<()> {
        let mut started = Vec::new();
        for (fqn, result) in tables {
            match self.runs.spawn_run(&self.tables.current_facts(fqn).await?.0, &actor.email).await {
                Ok(run) => started.push((run, result)),
                Err(Error::Refused(refusal)) => (result.result, result.error) = (None, Some(refusal.to_string())),
                Err(error) => return Err(error),
            }
        }
        for ((run, finished), result) in started {
            finished.await??;
            let Some(tally) = self.runs.run(actor, &run.id).await?.report.map(|report| report.tally()) else {
                continue;
            };
            result.result = result.result.take().map(|done| format!("{done}: {tally}"));
            result.error =
                (tally.outcome() != hallmark_contract::Outcome::Passed).then(|| "its run did not pass".to_owned());
        }
        Ok(())
    }
}

/// A sign-off with nothing measured is a decision about one table, so a pattern must not make it.
fn must_have_contract(facts: &Facts) -> Result<()> {
    match facts.is_measurable() {
        true if facts.evidence.latest.as_ref().is_some_and(|run| run.rows == Some(0)) => Err(Error::conflict(
            ErrorCode::WrongStatus,
            "it is empty, so its checks show nothing; decide on it by itself",
        )),
        true => Ok(()),
        false => Err(Error::conflict(ErrorCode::NoContract, "it has no contract, so there is no evidence to approve")),
    }
}
