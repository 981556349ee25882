//! A table's facts, the input to every decision about it: its state, runs, policy, schedule and lineage.

use std::sync::Arc;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use hallmark_contract::Outline;

use crate::{Cycles, Dataset, Entry, Event, Evidence, Lineage, Moment, Policy, Reprocessing, Triggered};

#[derive(Debug, Clone)]
pub struct Facts {
    pub dataset: Dataset,
    pub evidence: Evidence,
    /// The policy that applies to the table today.
    pub policy: Policy,
    pub cycles: Cycles,
    /// A summary of the contract in force.
    pub outline: Option<Arc<Outline>>,
    /// The columns for which a survey has proposed a classification that masks them.
    pub proposed_masks: Vec<String>,
    pub lineage: Lineage,
    pub watch: crate::Watch,
    /// The retry limits of the reprocessing webhook that the table's incidents may call.
    pub reprocessing: Option<Reprocessing>,
    /// Dates that do not count as business days.
    pub holidays: Arc<[NaiveDate]>,
    /// Whether its FQN names one of the server's sources.
    pub is_in_source: bool,
    /// The emails and groups that may see its rows; everyone, if absent.
    pub readers: Option<Vec<String>>,
}

impl Facts {
    /// How far back the run history in [`Evidence::marks`] must go.
    pub fn marks_since(policy: &Policy, cycles: &Cycles, now: DateTime<Utc>) -> DateTime<Utc> {
        let by_days = now - TimeDelta::days(32 + i64::from(policy.streak_days));
        cycles.back_from(now).nth(5).map_or(by_days, |by_cycles| by_cycles.min(by_days))
    }

    /// Whether the latest run found a fault in a load that may be unfinished. See [`Origin`](crate::Origin).
    pub fn is_provisional(&self) -> bool {
        self.evidence.latest.as_ref().is_some_and(|run| run.origin.is_provisional())
    }

    /// Whether approval must rest on a run. A table stays measurable if its source is taken out of the settings.
    pub fn is_measurable(&self) -> bool {
        self.dataset.contract.is_some() && (self.is_in_source || self.evidence.latest.is_some())
    }

    /// Everything that a reviewer sees and an approval would sign, as text to compare. Another run on the same
    /// data, with the same result, does not change it.
    pub fn as_reviewed(&self) -> String {
        let (dataset, Evidence { latest, conclusive, .. }) = (&self.dataset, &self.evidence);
        let runs = [latest, conclusive].map(|run| {
            run.as_ref().map(|run| {
                (&run.snapshot, &run.referenced, &run.columns, &run.definition, &run.rules, run.quality, run.freshness)
            })
        });
        let request =
            dataset.live().map(|cert| (&cert.cert_id, &cert.terms, &cert.exhibits, &cert.answers, &cert.review));
        let contract = dataset.contract.as_ref().map(|contract| &contract.digest);
        let upstream: Vec<_> = self.lineage.upstream_failures.iter().map(|(_, path)| path).collect();
        let people = (&dataset.owner, &dataset.steward);
        format!(
            "{:?}",
            (runs, request, contract, &dataset.refresh, people, &self.policy, &self.lineage.basis, upstream)
        )
    }

    /// The event that opens a review of its certification, or adds a cause to the open one.
    pub fn review_opened(&self, cert_id: String, cause: Triggered) -> Event {
        Event::ReviewOpened { cert_id, cause, snapshot: self.measured_snapshot() }
    }

    /// The downgrade event. `is_stewards` means that the steward rejected the review, which drops their recommendation.
    pub(crate) fn downgraded(&self, cert_id: String, reason: String, is_stewards: bool) -> Event {
        let needs_steward = is_stewards || self.needs_first_review() || self.differs_from_approval();
        Event::Downgraded { cert_id, reason, needs_steward, snapshot: self.measured_snapshot() }
    }

    /// Whether its rules, its columns or a view's query are no longer those that were approved.
    pub(crate) fn differs_from_approval(&self) -> bool {
        let Some(certification) = self.dataset.certified() else { return false };
        let runs = self.evidence.approved.as_ref().zip(self.evidence.conclusive.as_ref());
        certification.approved_rules.as_deref() != self.dataset.rules().filter(|_| self.is_measurable())
            || runs.is_some_and(|(approved, now)| approved.structure().changes_to(&now.structure()).is_some())
    }

    fn measured_snapshot(&self) -> Option<String> {
        self.evidence.conclusive.as_ref()?.snapshot.clone()
    }

    /// A copy of these facts with `event`, caused by `actor`, applied.
    pub(crate) fn with(&self, event: Event, actor: &str, moment: Moment) -> Self {
        let mut facts = self.clone();
        facts.dataset.apply(&Entry { at: moment.now, actor: actor.to_owned(), table_fqn: None, event });
        facts
    }
}
