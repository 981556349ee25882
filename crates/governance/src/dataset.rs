//! A dataset's stored state: what its log entries add up to.

use chrono::{DateTime, Utc};
use hallmark_contract::Outcome;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{BadgeState, Certification, Entry, Event, Fqn, Status};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Dataset {
    pub fqn: Fqn,
    pub owner: Option<String>,
    pub steward: Option<String>,
    /// The contract in force.
    pub contract: Option<ContractVersion>,
    /// A change to a certified table's rules, which waits for its owner.
    pub proposal: Option<ContractVersion>,
    /// The newest certification.
    pub certification: Option<Certification>,
    /// The verdict and the badge as they were last logged. They serve only to notice a change.
    pub logged_verdict: Option<(Outcome, Vec<String>)>,
    pub logged_badge: Option<(BadgeState, Vec<String>)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ContractVersion {
    /// The SHA-256 of its text.
    pub digest: String,
    /// The digest of all in it that decides a verdict.
    pub rules: String,
    /// Who last changed its rules.
    pub author: String,
    pub at: DateTime<Utc>,
}

impl Dataset {
    /// A table about which nothing has been logged.
    pub fn new(fqn: Fqn) -> Self {
        Self {
            fqn,
            owner: None,
            steward: None,
            contract: None,
            proposal: None,
            certification: None,
            logged_verdict: None,
            logged_badge: None,
        }
    }

    pub fn rules(&self) -> Option<&str> {
        self.contract.as_ref().map(|contract| contract.rules.as_str())
    }

    pub fn apply(&mut self, entry: &Entry) {
        let version = |digest: &str, rules: &str, author: &str| {
            Some(ContractVersion {
                digest: digest.to_owned(),
                rules: rules.to_owned(),
                author: author.to_owned(),
                at: entry.at,
            })
        };
        let mut is_material = true;
        match &entry.event {
            Event::PeopleNamed { owner, steward } => {
                (self.owner, self.steward, is_material) = (owner.clone(), steward.clone(), false)
            }
            Event::ContractSet { digest, rules, author } => {
                is_material = self.rules() != Some(rules);
                let pending =
                    self.certification.as_mut().filter(|own| is_material && own.status == Status::PendingReview);
                pending.into_iter().for_each(|own| own.rules_changed_by.push(author.clone()));
                (self.contract, self.proposal) = (version(digest, rules, author), None);
            }
            Event::ContractProposed { digest, rules } => self.proposal = version(digest, rules, &entry.actor),
            Event::VerdictChanged { outcome, failed, .. } => self.logged_verdict = Some((*outcome, failed.clone())),
            Event::BadgeChanged { state, reasons } => {
                (self.logged_badge, is_material) = (Some((*state, reasons.clone())), false)
            }
            event => {
                is_material = !matches!(event, Event::CertificateIssued { .. });
                self.apply_to_certification(entry);
            }
        }
        if let Some(own) = self
            .certification
            .as_mut()
            .filter(|own| is_material && (!own.status.has_ended() || entry.event.cert_id().is_some()))
        {
            own.revision += 1;
        }
    }

    fn apply_to_certification(&mut self, entry: &Entry) {
        let Some(cert_id) = entry.event.cert_id() else { return };
        self.certification.take_if(|own| own.cert_id != cert_id);
        let own = self.certification.get_or_insert_with(|| Certification::new(cert_id, &self.fqn));
        match entry.event.clone() {
            Event::Drafted { terms, .. } => own.terms = terms,
            Event::Requested { terms, .. } => {
                (own.status, own.terms, own.rules_changed_by) = (Status::PendingReview, terms, Vec::new());
                (own.requested_by, own.requested_at) = (Some(entry.actor.clone()), Some(entry.at));
            }
            Event::Withdrawn { .. } => own.status = Status::Draft,
            Event::Rejected { reviewer_notes, .. } => {
                (own.status, own.reviewer_notes) = (Status::Draft, reviewer_notes)
            }
            Event::Certified { reviewer_notes, next_review_date, expiry_date, acted_alone, rules, .. } => {
                (own.status, own.certified_by, own.certified_at) =
                    (Status::Certified, Some(entry.actor.clone()), Some(entry.at));
                (own.reviewer_notes, own.next_review_date, own.terms.expiry_date) =
                    (reviewer_notes, Some(next_review_date), expiry_date);
                (own.acted_alone, own.approved_rules) = (acted_alone, rules);
            }
            Event::CertificateIssued { digest, .. } => own.certificate = Some(digest),
            Event::Deprecated { reason, replaced_by, .. } => {
                (own.status, own.reason, own.replaced_by) = (Status::Deprecated, reason, replaced_by)
            }
            Event::Expired { expiry_date, .. } => own.expire(expiry_date),
            Event::Revoked { reason, expected_resolution, .. } => {
                (own.status, own.reason, own.expected_resolution) =
                    (Status::Revoked, Some(reason), expected_resolution);
            }
            _ => {}
        }
    }
}
