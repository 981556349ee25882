//! What the log holds. Entries are signed and kept for good, so a field may be added here but never changed.

use chrono::{DateTime, NaiveDate, Utc};
use hallmark_contract::Outcome;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BadgeState, Fqn, Role, Terms};

/// One entry of the log: who did what, when, and to which table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Entry {
    pub at: DateTime<Utc>,
    /// An email address, or `hallmark` for what follows from time or from a run.
    pub actor: String,
    #[schema(value_type = Option<String>)]
    pub table_fqn: Option<Fqn>,
    #[serde(flatten)]
    pub event: Event,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Event {
    AccountAdded {
        email: String,
        roles: Vec<Role>,
        is_service: bool,
    },
    PeopleNamed {
        owner: Option<String>,
        steward: Option<String>,
    },
    /// A contract came into force. `digest` is of its text, and `rules` of what decides verdicts.
    ContractSet {
        digest: String,
        rules: String,
        author: String,
    },
    ContractProposed {
        digest: String,
        rules: String,
    },
    Drafted {
        cert_id: String,
        #[serde(flatten)]
        terms: Terms,
    },
    Requested {
        cert_id: String,
        #[serde(flatten)]
        terms: Terms,
    },
    Withdrawn {
        cert_id: String,
    },
    Rejected {
        cert_id: String,
        reviewer_notes: Option<String>,
    },
    /// A first approval, or a renewal. `run` and `rules` are null for a sign-off with nothing measured.
    Certified {
        cert_id: String,
        reviewer_notes: Option<String>,
        next_review_date: NaiveDate,
        expiry_date: Option<NaiveDate>,
        policy: String,
        acted_alone: bool,
        is_renewal: bool,
        run: Option<String>,
        rules: Option<String>,
    },
    CertificateIssued {
        cert_id: String,
        digest: String,
    },
    Deprecated {
        cert_id: String,
        reason: Option<String>,
        #[schema(value_type = Option<String>)]
        replaced_by: Option<Fqn>,
    },
    Expired {
        cert_id: String,
        expiry_date: NaiveDate,
    },
    Revoked {
        cert_id: String,
        reason: String,
        expected_resolution: Option<String>,
    },
    VerdictChanged {
        run: String,
        outcome: Outcome,
        failed: Vec<String>,
    },
    /// `reasons` are codes.
    BadgeChanged {
        state: BadgeState,
        reasons: Vec<String>,
    },
}

impl Entry {
    /// The actor of what nobody commanded.
    pub const SYSTEM: &str = "hallmark";
}

impl Event {
    pub fn cert_id(&self) -> Option<&str> {
        match self {
            Self::Drafted { cert_id, .. }
            | Self::Requested { cert_id, .. }
            | Self::Withdrawn { cert_id }
            | Self::Rejected { cert_id, .. }
            | Self::Certified { cert_id, .. }
            | Self::CertificateIssued { cert_id, .. }
            | Self::Deprecated { cert_id, .. }
            | Self::Expired { cert_id, .. }
            | Self::Revoked { cert_id, .. } => Some(cert_id),
            _ => None,
        }
    }
}
