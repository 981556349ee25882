//! Builds the summary of a table that lists and search results show.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use chrono::{DateTime, NaiveDate, Utc};
use hallmark_contract::{Outcome, Outline};
use hallmark_governance::{
    Action, Actor, Badge, Certification, Dataset, Facts, Fqn, Moment, PillarScore, ReasonCode, Sla, Stage, Status,
    Task, TrustLevel, UsageSignals, standing,
};
use hallmark_store::Transaction;
use hallmark_text::names;

use crate::search::Search;
use crate::search::ranking::{Place, Term};
use crate::tables::facts::SUBSCRIBER;
use crate::{Result, locked};

pub struct DatasetSummary {
    /// Its FQN.
    pub name: String,
    pub dataset: Dataset,
    pub stage: Stage,
    pub trust: TrustLevel,
    pub badge: Badge,
    pub scores: Scores,
    /// `None` for a deprecated table.
    pub progress: Option<hallmark_governance::Progress>,
    /// The policy of its next approval.
    pub policy: String,
    pub outline: Option<ContractSummary>,
    pub description: Option<String>,
    /// When its latest run started, and what it found.
    pub checked: Option<(DateTime<Utc>, Outcome)>,
    pub rows: Option<u64>,
    /// Only while it is certified.
    pub sla: Option<Sla>,
    /// The day by which its request or its recertification is to be decided.
    pub due: Option<NaiveDate>,
    /// Its earlier certifications, which newer ones have replaced.
    pub earlier: Vec<Certification>,
    pub is_in_source: bool,
    /// Its case-folded FQN.
    pub key: String,
    pub(crate) reliance: UsageSignals,
    /// Sorted hashes of the contract's column names, for comparing two tables quickly.
    pub(crate) columns: Box<[u32]>,
    pub(crate) terms: Box<[Term]>,
    pub(crate) holds: Range<DateTime<Utc>>,
    /// Its open tasks, with the [`Facts`] needed to decide who is assigned to each.
    tasks: Option<Box<(Vec<Task>, Facts)>>,
}

pub struct ContractSummary {
    pub checks: usize,
    pub columns: usize,
    pub limitations: Option<String>,
}

/// Each from 0 to 100, and `None` if it was not measured.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Scores {
    pub overall: Option<f64>,
    pub quality: Option<f64>,
    pub freshness: Option<f64>,
    pub lineage: Option<f64>,
}

impl DatasetSummary {
    pub fn tasks_of<'a>(&'a self, actor: &'a Actor) -> impl Iterator<Item = &'a Task> {
        let all = self.tasks.iter().filter(|_| actor.builds(&self.dataset));
        all.flat_map(move |pair| pair.0.iter().filter(move |task| task.is_for(actor, &pair.1)))
    }

    pub fn actions(&self, actor: &Actor) -> Vec<Action> {
        actor.actions(&self.dataset, self.is_in_source)
    }

    /// Whether a request, a recertification or a proposal waits for a decision.
    pub fn awaits_decision(&self) -> bool {
        let dataset = &self.dataset;
        dataset.status() == Some(Status::PendingReview)
            || dataset.certified().is_some_and(|cert| !cert.review.is_empty())
            || self.badge.reasons.iter().any(|reason| reason.code == ReasonCode::ContractChanged)
            || dataset.proposal.is_some()
            || dataset.refresh_proposal.is_some()
    }

    /// Whether the table is certified on measured evidence, and is not at risk.
    pub fn is_green(&self) -> bool {
        self.trust == TrustLevel::Certified
    }

    /// The table named as its replacement when its certification ended.
    pub fn replacement(&self) -> Option<&Fqn> {
        let newest = self.dataset.certification.as_ref()?;
        // A new request does not undo a revocation.
        let revoked = self.earlier.iter().filter(|cert| self.dataset.is_revoked && cert.status == Status::Revoked);
        newest.replaced_by.as_ref().or_else(|| revoked.max_by_key(|cert| cert.certified_at)?.replaced_by.as_ref())
    }

    /// A sort key: more trustworthy tables come first.
    pub fn rank(&self) -> (TrustLevel, bool) {
        (self.trust, self.trust == TrustLevel::Uncertified && self.stage == Stage::Raw)
    }
}

impl Search {
    pub(crate) async fn summarize(
        &self,
        transaction: &mut Transaction,
        fqn: &Fqn,
        moment: Moment,
    ) -> Result<DatasetSummary> {
        let stored = self.tables.facts_of(transaction, fqn, moment).await?;
        let mut facts = stored.on(moment).into_owned();
        let (standing, score, tasks) = (standing(&facts, moment), facts.score(moment), facts.tasks(moment));
        let (key, graph, dataset) = (fqn.key(), self.tables.map.get().graph, &facts.dataset);
        let (earlier, consumers) = match &dataset.certification {
            Some(newest) => (transaction.earlier_certifications(newest).await?, transaction.consumers(fqn).await?),
            None => Default::default(),
        };
        let outline = facts.outline.clone().unwrap_or_default();
        let description = outline.description.clone().or(outline.purpose.clone()).or_else(|| graph.description(&key));
        let (columns, none) = (graph.columns(&key), Vec::new());
        let tags = outline.tags.iter().chain(outline.columns.iter().flat_map(|column| &column.tags));
        let texts = [
            (Place::Name, vec![&fqn.table]),
            (Place::Tag, tags.chain(&dataset.settings.domain).collect()),
            (Place::Schema, vec![&fqn.source, &fqn.schema]),
            (Place::Column, outline.columns.iter().map(|column| &column.label).chain(&columns).collect()),
            (Place::Description, description.iter().chain(&outline.purpose).collect()),
            (Place::Notes, dataset.live().map_or(none, |cert| cert.terms.notes.iter().collect())),
            (Place::ColumnDescription, outline.columns.iter().flat_map(|column| &column.description).collect()),
        ];
        let terms = locked(&self.cache.vocabulary).terms(&texts);
        let measured = |pillar: PillarScore| pillar.measured.then_some(pillar.score);
        let mut summary = DatasetSummary {
            name: dataset.fqn.to_string(),
            dataset: dataset.clone(),
            progress: facts.progress(&standing, moment),
            stage: standing.stage,
            trust: standing.trust,
            badge: standing.badge,
            scores: Scores {
                overall: dataset.contract.as_ref().map(|_| score.overall),
                quality: measured(score.quality),
                freshness: measured(score.freshness),
                lineage: measured(score.lineage),
            },
            policy: facts.policy.name.clone(),
            outline: facts.outline.as_ref().map(|outline| ContractSummary {
                checks: outline.checks.len(),
                columns: outline.columns.len(),
                limitations: outline.limitations.clone(),
            }),
            columns: column_hashes(&outline),
            terms,
            description,
            checked: facts.evidence.latest.as_ref().map(|run| (run.started_at, run.outcome)),
            rows: facts.evidence.conclusive.as_ref().and_then(|run| run.rows),
            sla: dataset.certified().map(|_| facts.sla(moment)),
            due: tasks.iter().find(|task| ["review", "recertification"].contains(&task.kind)).and_then(|task| task.due),
            earlier,
            is_in_source: facts.is_in_source,
            key,
            reliance: UsageSignals {
                last_used_at: consumers.iter().map(|consumer| consumer.last_at).max(),
                has_followers: consumers.iter().any(|consumer| consumer.how == SUBSCRIBER),
            },
            holds: moment.now..facts.unchanged_until(moment),
            tasks: None,
        };

        facts.evidence = Default::default();
        summary.tasks = (!tasks.is_empty()).then(|| Box::new((tasks, facts)));
        Ok(summary)
    }
}

fn column_hashes(outline: &Outline) -> Box<[u32]> {
    let hash = |name: &str| BuildHasherDefault::<DefaultHasher>::new().hash_one(names::fold(name)) as u32;
    outline.columns.iter().map(|column| hash(&column.label)).collect::<BTreeSet<_>>().into_iter().collect()
}
