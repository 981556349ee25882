//! One spell of failing, from the run that began it to the one that ended it.

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::Outcome;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Entry, Event, Facts, Fqn, Moment, RunSummary, Status};

/// The owner is told first, and then the admins.
const LEVELS: u8 = 2;
/// Tables are checked in no order, so a failure may be found this long before that of the table which caused it.
const SAME_CAUSE: TimeDelta = TimeDelta::hours(1);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Incident {
    pub incident_id: String,
    #[schema(value_type = String)]
    pub table_fqn: Fqn,
    pub opened_at: DateTime<Utc>,
    /// The run that failed.
    pub run: String,
    pub acknowledged_by: Option<String>,
    pub note: Option<String>,
    /// How many times it has gone a level up.
    pub escalations: u8,
    /// When its reprocessing hook was called.
    pub reprocessed_at: Vec<DateTime<Utc>>,
    pub closed_at: Option<DateTime<Utc>>,
    /// The incident of an upstream table that turned out to be its cause.
    pub merged_into: Option<String>,
    /// The run that passed; null if the table was deprecated, or the incident merged, instead.
    pub closing_run: Option<String>,
    pub fix: Option<String>,
    pub fixed_by: Option<String>,
}

/// How often, and how far apart, an incident may call its hook.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Reprocessing {
    pub attempts: usize,
    pub wait: TimeDelta,
}

impl Incident {
    /// The incident that `entry` opens, or else `known` with the entry applied.
    pub fn after(known: Option<Self>, entry: &Entry, fqn: &Fqn) -> Option<Self> {
        if let Event::IncidentOpened { incident_id, run, .. } = &entry.event {
            let (incident_id, table_fqn, opened_at, run) = (incident_id.clone(), fqn.clone(), entry.at, run.clone());
            return Some(Self { incident_id, table_fqn, opened_at, run, ..Self::default() });
        }
        let (mut own, actor) = (known?, Some(entry.actor.clone()));
        match entry.event.clone() {
            _ if entry.event.incident_id() != Some(&own.incident_id) => {}
            Event::IncidentAcknowledged { note, .. } => (own.acknowledged_by, own.note) = (actor, note),
            Event::IncidentEscalated { level, .. } => own.escalations = level,
            Event::ReprocessingCalled { .. } => own.reprocessed_at.push(entry.at),
            Event::IncidentClosed { run, merged_into, .. } => {
                (own.closed_at, own.closing_run, own.merged_into) = (Some(entry.at), run, merged_into)
            }
            Event::FixRecorded { fix, .. } => (own.fix, own.fixed_by) = (Some(fix), actor),
            _ => {}
        }
        Some(own)
    }
}

impl Facts {
    /// When the open incident goes a level up, unless someone takes it on.
    pub(crate) fn escalation(&self) -> Option<DateTime<Utc>> {
        let is_relied_on = self.dataset.owner.is_some() || self.dataset.certified().is_some();
        let is_ignored = |own: &&Incident| {
            own.acknowledged_by.is_none() && own.fix.is_none() && !self.dataset.is_dismissed(&own.run)
        };
        let own = self
            .dataset
            .incident
            .as_deref()
            .filter(is_ignored)
            .filter(|own| is_relied_on && own.escalations < LEVELS)?;
        Some(own.opened_at + TimeDelta::hours(i64::from(self.policy.escalate_hours) * i64::from(own.escalations + 1)))
    }

    /// When the last call of the hook has had its time.
    pub(crate) fn reprocessed_by(&self) -> Option<DateTime<Utc>> {
        Some(*self.dataset.incident.as_ref()?.reprocessed_at.last()? + self.reprocessing?.wait)
    }
}

/// The next thing that happens to a table's incident by itself.
pub(crate) fn next(facts: &Facts, moment: Moment) -> Option<Event> {
    let is_retired = facts.dataset.status() == Some(Status::Deprecated);
    let run = facts.evidence.conclusive.as_ref().filter(|_| !is_retired);
    let Some(own) = &facts.dataset.incident else {
        let run = run.filter(|run| run.outcome == Outcome::Failed)?;
        let (is_known, id) =
            (facts.dataset.last_incident_run.as_ref() == Some(&run.id), run.id.replace("run_", "inc_"));
        let opened = |incident_id| Event::IncidentOpened {
            incident_id,
            run: run.id.clone(),
            good_until: good_until(facts, run),
        };
        return match (facts.root_cause(), is_known) {
            (Some((into, _)), false) => Some(Event::IncidentJoined { run: run.id.clone(), into: into.clone() }),
            (Some(_), true) => None,
            (None, false) => Some(opened(id)),
            // The upstream incident that it shared has closed, and it still fails.
            (None, true) => {
                (!facts.dataset.is_dismissed(&run.id)).then(|| opened(format!("{id}_{:x}", moment.now.timestamp())))
            }
        };
    };
    let incident_id = own.incident_id.clone();
    if is_retired || run.is_some_and(|run| run.outcome == Outcome::Passed) {
        return Some(Event::IncidentClosed { incident_id, run: run.map(|run| run.id.clone()), merged_into: None });
    }
    let is_same = |(_, opened_at): &&(String, DateTime<Utc>)| {
        own.acknowledged_by.is_none() && (own.opened_at..=own.opened_at + SAME_CAUSE).contains(opened_at)
    };
    if let Some((into, _)) = facts.root_cause().filter(is_same) {
        return Some(Event::IncidentClosed { incident_id, run: None, merged_into: Some(into.clone()) });
    }
    if facts.escalation().is_some_and(|at| at <= moment.now) {
        return Some(Event::IncidentEscalated { incident_id, level: own.escalations + 1 });
    }
    // Another call is made only once a run has shown that the last did not help.
    let (hook, run) = (facts.reprocessing?, run.filter(|run| !facts.dataset.is_dismissed(&run.id))?);
    let is_due =
        own.reprocessed_at.len() < hook.attempts && facts.reprocessed_by().is_none_or(|by| by <= run.started_at);
    is_due.then(|| Event::ReprocessingCalled { incident_id, attempt: own.reprocessed_at.len() + 1 })
}

/// The last pass before a failed run or, if only its freshness failed, the later moment at which its SLA lapsed.
fn good_until(facts: &Facts, run: &RunSummary) -> Option<DateTime<Utc>> {
    let pass = facts.evidence.marks.iter().find(|mark| mark.outcome == Outcome::Passed && mark.at <= run.started_at)?;
    Some(pass.at).max(run.lapsed_at(run.started_at).filter(|_| run.quality.failed == 0))
}
