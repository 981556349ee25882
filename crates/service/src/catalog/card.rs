//! As much of a table as a list shows.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::Range;

use chrono::{DateTime, NaiveDate, Utc};
use hallmark_contract::{Outcome, Outline};
use hallmark_governance::{
    Action, Actor, Badge, BadgeState, Certification, Dataset, Facts, Fqn, Moment, PillarScore, Reliance, Sla, Stage,
    Status, Task, standing,
};
use hallmark_measure::names;
use hallmark_store::Transaction;

use super::search::{Place, Term};
use crate::consumers::SUBSCRIBER;
use crate::{App, Result, Stowed, locked};

pub struct Card {
    /// Its FQN.
    pub name: String,
    /// Less its digests and all else that only a decision needs.
    pub dataset: Stowed<Dataset>,
    pub stage: Stage,
    pub badge: Badge,
    pub scores: Scores,
    /// The policy of its next approval.
    pub policy: String,
    pub outline: Option<Gist>,
    pub description: Option<String>,
    /// When its latest run started, and what it found.
    pub checked: Option<(DateTime<Utc>, Outcome)>,
    pub rows: Option<u64>,
    /// Only while it is certified.
    pub sla: Option<Sla>,
    /// The day by which its request or its recertification is to be decided.
    pub due: Option<NaiveDate>,
    /// Its certifications that have ended and been followed by another.
    pub earlier: Vec<Certification>,
    pub is_in_source: bool,
    /// Its FQN without regard to letter case.
    pub key: String,
    pub(crate) reliance: Reliance,
    /// A hash of the name of each of its contract's columns, sorted, so that two tables are quickly compared.
    pub(super) columns: Box<[u32]>,
    pub(super) terms: Box<[Term]>,
    pub(super) holds: Range<DateTime<Utc>>,
    /// With the facts that say whose they are.
    tasks: Option<Box<(Vec<Task>, Facts)>>,
}

/// Of its contract.
pub struct Gist {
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

impl Card {
    pub fn tasks_of<'a>(&'a self, actor: &'a Actor) -> impl Iterator<Item = &'a Task> {
        let all = self.tasks.iter().filter(|_| actor.builds(&self.dataset));
        all.flat_map(move |own| own.0.iter().filter(move |task| task.is_for(actor, &own.1)))
    }

    pub fn actions(&self, actor: &Actor) -> Vec<Action> {
        actor.actions(&self.dataset, self.is_in_source)
    }

    /// Whether a request, a recertification or a proposal waits for a decision.
    pub fn awaits_decision(&self) -> bool {
        let dataset = &self.dataset;
        dataset.status() == Some(Status::PendingReview)
            || dataset.certified().is_some_and(|own| !own.review.is_empty())
            || self.badge.reasons.iter().any(|reason| reason.code == "contract_changed")
            || dataset.proposal.is_some()
            || dataset.refresh_proposal.is_some()
    }

    /// Whether it is certified on measured evidence, with no reason against it.
    pub fn is_green(&self) -> bool {
        self.badge.is_green()
    }

    /// The table that was named to take its place, when its certification ended.
    pub fn replacement(&self) -> Option<&Fqn> {
        let newest = self.dataset.certification.as_ref()?;
        // A new request does not undo a revocation.
        let revoked = self.earlier.iter().filter(|own| self.dataset.is_revoked && own.status == Status::Revoked);
        newest.replaced_by.as_ref().or_else(|| revoked.max_by_key(|own| own.certified_at)?.replaced_by.as_ref())
    }

    /// The lower, the more it can be relied on.
    pub fn rank(&self) -> u8 {
        match (self.badge.state, self.stage) {
            (BadgeState::Certified, _) if self.badge.measured => 0,
            (BadgeState::Certified, _) => 1,
            (BadgeState::AtRisk, _) => 2,
            (BadgeState::Deprecated, _) => 6,
            _ if self.dataset.is_revoked => 7,
            (_, Stage::Recommended) => 3,
            (_, Stage::Validated) => 4,
            _ => 5,
        }
    }
}

impl App {
    pub(super) async fn card(&self, transaction: &mut Transaction, fqn: &Fqn, moment: Moment) -> Result<Card> {
        let stored = self.facts_of(transaction, fqn, moment).await?;
        let mut facts = stored.on(moment).into_owned();
        let (standing, score, tasks) = (standing(&facts, moment), facts.score(moment), facts.tasks(moment));
        let (key, graph, dataset) = (fqn.key(), self.map.get().graph, &facts.dataset);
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
            (Place::Notes, dataset.live().map_or(none, |own| own.terms.notes.iter().collect())),
            (Place::ColumnDescription, outline.columns.iter().flat_map(|column| &column.description).collect()),
        ];
        let terms = locked(&self.catalog.vocabulary).terms(&texts);
        let measured = |pillar: PillarScore| pillar.measured.then_some(pillar.score);
        let mut card = Card {
            name: dataset.fqn.to_string(),
            dataset: Stowed::new(shed(dataset.clone())),
            stage: standing.stage,
            badge: standing.badge,
            scores: Scores {
                overall: dataset.contract.as_ref().map(|_| score.overall),
                quality: measured(score.quality),
                freshness: measured(score.freshness),
                lineage: measured(score.lineage),
            },
            policy: facts.policy.name.clone(),
            outline: facts.outline.as_ref().map(|own| Gist {
                checks: own.checks.len(),
                columns: own.columns.len(),
                limitations: own.limitations.clone(),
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
            reliance: Reliance {
                last_used_at: consumers.iter().map(|consumer| consumer.last_at).max(),
                has_followers: consumers.iter().any(|consumer| consumer.how == SUBSCRIBER),
            },
            holds: moment.now..facts.holds_until(moment),
            tasks: None,
        };
        card.earlier.iter_mut().for_each(shed_certification);
        card.sla.iter_mut().for_each(|own| own.cycles.shrink_to_fit());
        facts.evidence = Default::default();
        card.tasks = (!tasks.is_empty()).then(|| Box::new((tasks, facts)));
        Ok(card)
    }
}

fn column_hashes(outline: &Outline) -> Box<[u32]> {
    let hash = |name: &str| BuildHasherDefault::<DefaultHasher>::new().hash_one(names::fold(name)) as u32;
    outline.columns.iter().map(|column| hash(&column.label)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// A list asks only whether a digest is there.
fn shed(mut dataset: Dataset) -> Dataset {
    (dataset.logged_verdict, dataset.logged_badge, dataset.last_incident_run) = (None, None, None);
    dataset.dismissals = Vec::new();
    dataset.contract.iter_mut().for_each(|own| (own.digest, own.rules, own.accepted_by) = Default::default());
    dataset.certification.iter_mut().for_each(shed_certification);
    dataset
}

fn shed_certification(own: &mut Certification) {
    (own.dossier, own.lineage, own.exhibits, own.answers) = Default::default();
    let digests = [&mut own.snapshot, &mut own.approved_rules, &mut own.approved_run, &mut own.certificate];
    digests.into_iter().flatten().for_each(|digest| *digest = String::new());
}
