//! The stable codes for why a badge is amber, and for why the gate stops a pipeline.

use serde::{Serialize, Serializer};

use crate::Trigger;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ReasonCode {
    RunFailed,
    /// A load that may be unfinished does not pass.
    LoadFailing,
    NoRecentPass,
    SlaLapsed,
    SourceUnreachable,
    RunError,
    UpstreamRevoked,
    UpstreamFailed,
    ContractChanged,
    ReviewOverdue,
    OwnerLeft,
    /// A review is open. The code is the name of its trigger.
    Review(Trigger),
    // Only the gate uses the remaining codes.
    NotCertified,
    Unmeasured,
    SnapshotUnknown,
    SnapshotChanged,
    WeakerPolicy,
}

impl ReasonCode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Review(trigger) => trigger.name(),
            other => other.into(),
        }
    }

    /// The code with this name in the log.
    pub fn named(name: &str) -> Option<Self> {
        name.parse().map(Self::Review).or_else(|_| name.parse()).ok()
    }

    /// A few words that name no check, table or person.
    pub fn summary(self) -> &'static str {
        match self {
            Self::RunFailed => "Its checks fail",
            Self::LoadFailing => "Its latest load does not pass",
            Self::RunError => "It could not be measured",
            Self::SourceUnreachable => "Its source is down",
            Self::NoRecentPass => "No recent pass",
            Self::SlaLapsed => "Its data is late",
            Self::UpstreamFailed => "It is made from a failing table",
            Self::UpstreamRevoked => "It is made from a revoked table",
            Self::ContractChanged => "Its rules have changed",
            Self::ReviewOverdue => "Its review is overdue",
            Self::OwnerLeft => "Its owner has left",
            _ => "A review is open",
        }
    }

    /// Whether the fault is another table's.
    pub fn is_upstream(self) -> bool {
        matches!(self, Self::UpstreamFailed | Self::UpstreamRevoked)
    }
}

impl Serialize for ReasonCode {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}
