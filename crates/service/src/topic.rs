//! The topics of notices, and their headlines.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What a notice is about. The topics are in order of urgency, most urgent first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Revoked,
    SourceDown,
    Deprecated,
    Downgraded,
    Escalated,
    Incident,
    AtRisk,
    Backfill,
    Returned,
    CheckError,
    Overdue,
    Recertification,
    Certified,
    ReviewWanted,
    Proposal,
    SourceBack,
    Recovered,
    Assigned,
    Retention,
    Feedback,
    Exception,
    Policy,
}

impl Topic {
    pub(crate) fn name(self) -> String {
        serde_json::to_value(self).ok().and_then(|name| name.as_str().map(str::to_owned)).unwrap_or_default()
    }

    pub(crate) fn headline(self) -> &'static str {
        match self {
            Self::Revoked => "Certification revoked",
            Self::SourceDown => "Source down",
            Self::Deprecated => "Deprecated",
            Self::Downgraded => "Failed recertification",
            Self::Escalated => "Incident escalated",
            Self::Incident => "Checks failed",
            Self::AtRisk => "Badge at risk",
            Self::Backfill => "Past data rewritten",
            Self::Returned => "Back in draft",
            Self::CheckError => "Could not be measured",
            Self::Overdue => "Overdue",
            Self::Recertification => "Recertification open",
            Self::Certified => "Certified",
            Self::ReviewWanted => "Review wanted",
            Self::Proposal => "Change to rules or schedule",
            Self::SourceBack => "Source back",
            Self::Recovered => "Recovered",
            Self::Assigned => "Assigned to you",
            Self::Retention => "Certified version going",
            Self::Feedback => "Feedback",
            Self::Exception => "Exception granted",
            Self::Policy => "Policy",
        }
    }

    /// Whether it says that a table has begun to fail, or that the failure is over or no longer matters.
    pub(crate) fn is_of_failure(self) -> bool {
        self <= Self::AtRisk || matches!(self, Self::SourceBack | Self::Recovered)
    }

    /// Whether it is about a whole source.
    pub(crate) fn is_of_source(self) -> bool {
        matches!(self, Self::SourceDown | Self::SourceBack)
    }

    /// The topics that this one contradicts. Their notices take no more lines, so that the newest notice is true.
    pub(crate) fn opposites(self) -> &'static [Self] {
        match self {
            Self::SourceDown => &[Self::SourceBack],
            Self::SourceBack => &[Self::SourceDown],
            Self::Incident | Self::AtRisk => &[Self::Recovered],
            Self::Recovered => &[Self::Incident, Self::AtRisk],
            _ => &[],
        }
    }
}
