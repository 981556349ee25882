use std::sync::Arc;

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use hallmark_contract::Outline;

use crate::{Cycles, Dataset, Entry, Event, Evidence, Lineage, Moment, Policy, Reprocessing};

/// All that is stored about a dataset and bears on a decision.
#[derive(Debug, Clone)]
pub struct Facts {
    pub dataset: Dataset,
    pub evidence: Evidence,
    /// The policy that applies to it today.
    pub policy: Policy,
    pub cycles: Cycles,
    /// What the contract in force says.
    pub outline: Option<Arc<Outline>>,
    pub lineage: Lineage,
    /// The hook that its incidents may call.
    pub reprocessing: Option<Reprocessing>,
    /// The weekdays on which no reviewer works.
    pub holidays: Arc<[NaiveDate]>,
    /// Whether its FQN names one of the server's sources.
    pub is_in_source: bool,
}

impl Facts {
    /// How far back [`Evidence::marks`] must go.
    pub fn marks_since(policy: &Policy, cycles: &Cycles, now: DateTime<Utc>) -> DateTime<Utc> {
        let by_days = now - TimeDelta::days(32 + i64::from(policy.streak_days));
        cycles.back_from(now).nth(5).map_or(by_days, |by_cycles| by_cycles.min(by_days))
    }

    /// Whether approval must rest on a run. A table stays measurable if its source is taken out of the settings.
    pub fn is_measurable(&self) -> bool {
        self.dataset.contract.is_some() && (self.is_in_source || self.evidence.latest.is_some())
    }

    /// All that a reviewer has before them and an approval would sign, as text to compare. Another run on the same
    /// data, with the same result, leaves it as it is.
    pub fn as_reviewed(&self) -> String {
        let (dataset, Evidence { latest, conclusive, .. }) = (&self.dataset, &self.evidence);
        let runs = [latest, conclusive]
            .map(|run| run.as_ref().map(|run| (&run.snapshot, &run.rules, run.quality, run.freshness)));
        let request = dataset.live().map(|own| (&own.cert_id, &own.terms, &own.exhibits, &own.answers, &own.review));
        let contract = dataset.contract.as_ref().map(|contract| &contract.digest);
        let upstream: Vec<_> = self.lineage.troubles.iter().map(|(_, path)| path).collect();
        let people = (&dataset.owner, &dataset.steward);
        format!(
            "{:?}",
            (runs, request, contract, &dataset.refresh, people, &self.policy, &self.lineage.basis, upstream)
        )
    }

    /// The facts once `actor` has caused `event`.
    pub(crate) fn with(&self, event: Event, actor: &str, moment: Moment) -> Self {
        let mut facts = self.clone();
        facts.dataset.apply(&Entry { at: moment.now, actor: actor.to_owned(), table_fqn: None, event });
        facts
    }
}
