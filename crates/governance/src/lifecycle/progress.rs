//! How far a table is on its way to a certificate: what comes next, and who must do it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Facts, Moment, Standing, Status, Step, TrustLevel, UnmetCode};

/// In the order in which a table passes them.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum NextStep {
    /// It needs a contract.
    Contract,
    /// It needs a current run that passed.
    Checks,
    /// It lacks something else that its policy asks for.
    Checklist,
    Request,
    /// Its steward must recommend it.
    Recommendation,
    Approval,
    /// It is certified, but its badge is not green.
    Repair,
    /// Its badge is green.
    Done,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, ToSchema)]
pub struct Progress {
    pub next_step: NextStep,
    /// Who must take that step; null if nobody is named for it.
    pub waits_for: Option<String>,
}

impl NextStep {
    pub const ALL: [Self; 8] = [
        Self::Contract,
        Self::Checks,
        Self::Checklist,
        Self::Request,
        Self::Recommendation,
        Self::Approval,
        Self::Repair,
        Self::Done,
    ];

    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn label(self) -> &'static str {
        match self {
            Self::Contract => "Needs a contract",
            Self::Checks => "Needs a passing run",
            Self::Checklist => "Checklist not met",
            Self::Request => "Ready to request",
            Self::Recommendation => "With its steward",
            Self::Approval => "Waits for approval",
            Self::Repair => "Certified, not green",
            Self::Done => "Green",
        }
    }
}

impl Facts {
    /// `None` for a deprecated table, which is on its way nowhere.
    pub fn progress(&self, standing: &Standing, moment: Moment) -> Option<Progress> {
        use UnmetCode::{NoRun, RulesChanged, RunError, RunFailed, RunStale, ScheduleChanged, SlaLapsed};
        let (dataset, status) = (&self.dataset, self.dataset.status());
        let (steward, owner) = (dataset.present(&dataset.steward), dataset.present(&dataset.owner));
        let is_pending = status == Some(Status::PendingReview);
        let mut unmet = if dataset.certified().is_none() && dataset.contract.is_some() {
            self.unmet(Step::Approve, moment)
        } else {
            Vec::new()
        };
        // These two are given with the request itself.
        unmet
            .retain(|unmet| is_pending || !matches!(unmet.code, UnmetCode::NoPipelineNotes | UnmetCode::NoLimitations));
        let is_of_run =
            |code| matches!(code, NoRun | RulesChanged | RunError | RunFailed | RunStale | ScheduleChanged | SlaLapsed);
        let is_recommended = dataset.live().is_some_and(|cert| cert.recommendation.is_some());
        let (next_step, person) = match status {
            Some(Status::Deprecated) => return None,
            _ if standing.trust == TrustLevel::Certified => (NextStep::Done, None),
            _ if dataset.contract.is_none() && !is_pending => (NextStep::Contract, dataset.engineer()),
            Some(Status::Certified) => (NextStep::Repair, dataset.responsible()),
            _ if unmet.iter().any(|unmet| is_of_run(unmet.code)) => (NextStep::Checks, dataset.engineer()),
            _ if !unmet.is_empty() => (NextStep::Checklist, dataset.engineer()),
            _ if !is_pending => (NextStep::Request, dataset.engineer()),
            _ if !self.policy.needs_three_people() => (NextStep::Approval, steward.or(owner)),
            _ if is_recommended => (NextStep::Approval, owner),
            _ => (NextStep::Recommendation, steward),
        };
        Some(Progress { next_step, waits_for: person.map(|person| dataset.acting_for(person).clone()) })
    }
}
