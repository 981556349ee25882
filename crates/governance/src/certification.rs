use chrono::{DateTime, NaiveDate, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Fqn, ReviewFrequency};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    #[default]
    Draft,
    PendingReview,
    Certified,
    Deprecated,
    Revoked,
}

/// What a request asks for.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Terms {
    pub review_frequency: ReviewFrequency,
    pub notes: Option<String>,
    /// The last day on which it is certified.
    pub expiry_date: Option<NaiveDate>,
}

/// One attempt at certifying a table, from its draft to its end.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Certification {
    pub cert_id: String,
    #[schema(value_type = String)]
    pub table_fqn: Fqn,
    pub status: Status,
    #[serde(flatten)]
    pub terms: Terms,
    /// Whoever last submitted it.
    pub requested_by: Option<String>,
    pub requested_at: Option<DateTime<Utc>>,
    /// Those who changed the table's rules while it was pending.
    pub rules_changed_by: Vec<String>,
    pub certified_by: Option<String>,
    pub certified_at: Option<DateTime<Utc>>,
    pub reviewer_notes: Option<String>,
    pub next_review_date: Option<NaiveDate>,
    /// Whether one person both asked and approved.
    pub acted_alone: bool,
    /// The digest of the rules that it was approved under; null for a sign-off with nothing measured.
    pub approved_rules: Option<String>,
    /// The digest of its latest certificate.
    pub certificate: Option<String>,
    /// Why it was deprecated or revoked.
    pub reason: Option<String>,
    #[schema(value_type = Option<String>)]
    pub replaced_by: Option<Fqn>,
    pub expected_resolution: Option<String>,
    /// Moves whenever something that a reviewer judges by changes.
    pub revision: u64,
}

impl Status {
    pub const ALL: [Self; 5] = [Self::Draft, Self::PendingReview, Self::Certified, Self::Deprecated, Self::Revoked];

    pub fn name(self) -> &'static str {
        match self {
            Self::Draft => "draft",
            Self::PendingReview => "pending_review",
            Self::Certified => "certified",
            Self::Deprecated => "deprecated",
            Self::Revoked => "revoked",
        }
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Deprecated | Self::Revoked)
    }
}

impl Certification {
    pub(crate) fn new(cert_id: &str, table_fqn: &Fqn) -> Self {
        Self {
            cert_id: cert_id.to_owned(),
            table_fqn: table_fqn.clone(),
            status: Status::Draft,
            terms: Terms::default(),
            requested_by: None,
            requested_at: None,
            rules_changed_by: Vec::new(),
            certified_by: None,
            certified_at: None,
            reviewer_notes: None,
            next_review_date: None,
            acted_alone: false,
            approved_rules: None,
            certificate: None,
            reason: None,
            replaced_by: None,
            expected_resolution: None,
            revision: 0,
        }
    }

    /// The date that has passed, if the status is still `certified` only because nobody has recorded that.
    pub fn lapsed_on(&self, today: NaiveDate) -> Option<NaiveDate> {
        self.terms.expiry_date.filter(|expiry| self.status == Status::Certified && *expiry < today)
    }

    /// The certification as it stands on a day, whether or not its expiry has been recorded.
    pub fn on(mut self, today: NaiveDate) -> Self {
        if let Some(expiry) = self.lapsed_on(today) {
            self.expire(expiry);
        }
        self
    }

    pub(crate) fn expire(&mut self, expiry: NaiveDate) {
        (self.status, self.reason) = (Status::Deprecated, Some(format!("It expired after {expiry}.")));
    }
}
