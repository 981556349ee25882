//! A certification's stored state, and how each event changes it.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, Utc};
use hallmark_contract::ColumnReport;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::lifecycle::event::is_false;
use crate::{Basis, Entry, Event, Fqn, Policy, ReviewFrequency, Triggered};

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

/// The terms of a certification request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Terms {
    pub review_frequency: ReviewFrequency,
    pub notes: Option<String>,
    /// The last day on which the table is certified.
    pub expiry_date: Option<NaiveDate>,
    /// How the table is produced.
    pub pipeline_notes: Option<String>,
    pub known_limitations: Option<String>,
    /// The ad-hoc tables that are deprecated when this table is certified.
    #[schema(value_type = Vec<String>)]
    pub replaces: Vec<Fqn>,
}

/// A table's columns and, for a view, the digest of its query.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Structure {
    pub schema: Vec<ColumnReport>,
    pub definition: Option<String>,
}

/// The table as its reviewers see it or, once it is certified, as it was last approved.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Dossier {
    pub schema: Vec<ColumnReport>,
    /// For a view, the digest of its query.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
    pub location: Option<String>,
    /// The share of the past 30 days' cycles that passed.
    pub success_rate: Option<f64>,
    /// The known limitations in the request, or else those in the contract.
    pub known_limitations: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Recommendation {
    pub by: String,
    pub at: DateTime<Utc>,
    pub notes: Option<String>,
}

/// A query or comparison that a reviewer keeps as evidence. Its SQL and rows are outside the log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Exhibit {
    /// The SHA-256 of the exhibit's queries and their results.
    pub digest: String,
    pub by: String,
    pub at: DateTime<Utc>,
    pub note: Option<String>,
    /// For a comparison, whether the two queries gave the same rows.
    pub matches: Option<bool>,
}

/// The details of an approval that was imported from another system.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Imported {
    pub imported_by: String,
    pub certified_by: Option<String>,
    pub certified_on: Option<NaiveDate>,
}

/// One attempt at certifying a table, from its draft to its end.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Certification {
    pub cert_id: String,
    #[schema(value_type = String)]
    pub table_fqn: Fqn,
    pub status: Status,
    #[serde(flatten)]
    pub terms: Terms,
    /// The account that last drafted or submitted the request.
    pub drafted_by: Option<String>,
    /// The account that last submitted the request.
    pub requested_by: Option<String>,
    pub requested_at: Option<DateTime<Utc>>,
    /// When the request was last submitted, or the table last downgraded.
    pub pending_since: Option<DateTime<Utc>>,
    pub dossier: Option<Box<Dossier>>,
    /// The digest of the data under review.
    pub snapshot: Option<String>,
    /// The accounts that changed the table's rules or schedule while the request was pending.
    pub rules_changed_by: Vec<String>,
    pub exhibits: Vec<Exhibit>,
    /// The reviewers' answers to the policy's questions.
    pub answers: BTreeMap<String, String>,
    pub recommendation: Option<Box<Recommendation>>,
    /// Whether the table was certified on a steward's recommendation, and its rules or columns have changed since.
    #[serde(default, skip_serializing_if = "is_false")]
    pub was_recommended: bool,
    pub certified_by: Option<String>,
    pub certified_at: Option<DateTime<Utc>>,
    pub renewed_by: Option<String>,
    pub renewed_at: Option<DateTime<Utc>>,
    pub reviewer_notes: Option<String>,
    pub next_review_date: Option<NaiveDate>,
    /// The causes of the open recertification; empty if none is open.
    pub review: Vec<Triggered>,
    /// Whether the certification is pending again because the table failed recertification.
    pub downgraded: bool,
    /// Whether the last approval or renewal was a self-approval.
    pub acted_alone: bool,
    /// The policy that the table was approved under.
    pub policy: Option<String>,
    /// The digest of the approved rules; null for a sign-off (an approval with nothing measured).
    pub approved_rules: Option<String>,
    pub approved_run: Option<String>,
    /// The lineage at the time of approval, plus any that has been discovered since.
    pub lineage: Basis,
    /// For an imported certification, its original approval. Null once it has been reviewed in Hallmark.
    pub imported: Option<Box<Imported>>,
    /// The digest of the latest certificate.
    pub certificate: Option<String>,
    /// Why the certification was deprecated, revoked, downgraded or returned to draft.
    pub reason: Option<String>,
    #[schema(value_type = Option<String>)]
    pub replaced_by: Option<Fqn>,
    pub expected_resolution: Option<String>,
    /// Increases whenever anything that a reviewer decides on changes.
    pub revision: u64,
}

impl Status {
    pub const ALL: [Self; 5] = [Self::Draft, Self::PendingReview, Self::Certified, Self::Deprecated, Self::Revoked];

    pub fn name(self) -> &'static str {
        ["draft", "pending_review", "certified", "deprecated", "revoked"][self as usize]
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Deprecated | Self::Revoked)
    }
}

impl Certification {
    /// Whether `certified_by` approved their own work. After a renewal, `acted_alone` is about `renewed_by`.
    pub fn approved_alone(&self) -> bool {
        self.acted_alone && self.renewed_by.is_none()
    }

    /// The notes of the reviewer who sent it back to draft.
    pub fn rejection(&self) -> Option<&String> {
        self.reviewer_notes.as_ref().filter(|_| self.status == Status::Draft && self.reason.is_none())
    }

    /// Whether the next approval keeps the answers so far. Only the owner's approval, after the steward's, does.
    pub fn keeps_answers(&self) -> bool {
        self.status == Status::PendingReview && self.recommendation.is_some() && !self.downgraded
    }

    pub(crate) fn apply(&mut self, entry: &Entry) {
        let (actor, at) = (Some(entry.actor.clone()), Some(entry.at));
        match entry.event.clone() {
            Event::Drafted { terms, .. } => (self.terms, self.drafted_by) = (terms, actor),
            Event::Requested { terms, dossier, snapshot, .. } => {
                (self.status, self.terms, self.dossier, self.snapshot) =
                    (Status::PendingReview, terms, Some(dossier.into()), snapshot);
                (self.drafted_by, self.requested_by, self.requested_at, self.pending_since) =
                    (actor.clone(), actor, at, at);
                (self.rules_changed_by, self.reason) = (Vec::new(), None);
            }
            Event::EvidenceChanged { snapshot, structure, .. } => {
                self.snapshot = snapshot;
                if let Some(structure) = structure {
                    self.set_structure(structure);
                    self.end_recommendation();
                }
            }
            Event::ExhibitAdded { digest, note, matches, .. } => {
                self.exhibits.push(Exhibit { digest, by: entry.actor.clone(), at: entry.at, note, matches });
            }
            Event::NotesCorrected { known_limitations, pipeline_notes, .. } => {
                if known_limitations != self.terms.known_limitations {
                    self.dossier
                        .iter_mut()
                        .for_each(|dossier| dossier.known_limitations.clone_from(&known_limitations));
                }
                (self.terms.known_limitations, self.terms.pipeline_notes) = (known_limitations, pipeline_notes);
            }
            Event::CarriedOver { certification, .. } => *self = *certification,
            Event::Answered { answers, replaces_earlier: true, .. } => self.answers = answers,
            Event::Answered { answers, .. } => self.answers.extend(answers),
            Event::Withdrawn { drops_notes, .. } => {
                self.return_to_draft(None);
                self.reviewer_notes.take_if(|_| drops_notes);
            }
            Event::Returned { reason, .. } => self.return_to_draft(Some(reason)),
            Event::Rejected { reviewer_notes, .. } => {
                self.return_to_draft(None);
                self.reviewer_notes = reviewer_notes;
            }
            Event::Recommended { reviewer_notes, .. } => {
                self.recommendation = Some(
                    Recommendation { by: entry.actor.clone(), at: entry.at, notes: reviewer_notes.clone() }.into(),
                );
                self.reviewer_notes = reviewer_notes;
            }
            Event::Certified {
                reviewer_notes,
                next_review_date,
                expiry_date,
                policy,
                acted_alone,
                is_renewal,
                run,
                rules,
                lineage,
                structure,
                ends_recommendation,
                ..
            } => {
                structure.into_iter().for_each(|structure| self.set_structure(structure));
                self.was_recommended &= is_renewal;
                if ends_recommendation {
                    self.end_recommendation();
                }
                if is_renewal && self.imported.is_none() {
                    (self.renewed_by, self.renewed_at) = (actor, at);
                } else {
                    (self.certified_by, self.certified_at, self.renewed_by, self.renewed_at) = (actor, at, None, None);
                }
                (self.status, self.reviewer_notes, self.next_review_date) =
                    (Status::Certified, reviewer_notes, Some(next_review_date));
                (self.terms.expiry_date, self.policy, self.acted_alone) = (expiry_date, Some(policy), acted_alone);
                (self.approved_run, self.approved_rules, self.lineage) = (run, rules, lineage);
                (self.review, self.downgraded, self.imported, self.reason) = (Vec::new(), false, None, None);
            }
            Event::Imported { terms, certified_by, certified_on, next_review_date, .. } => {
                (self.status, self.terms, self.next_review_date) = (Status::Certified, terms, Some(next_review_date));
                (self.policy, self.certified_by, self.certified_at) =
                    (Some(Policy::IMPORTED.to_owned()), certified_by.clone(), at);
                self.imported = Some(Imported { imported_by: entry.actor.clone(), certified_by, certified_on }.into());
            }
            Event::LineageLearned { lineage, .. } => self.lineage = lineage,
            Event::CertificateIssued { digest, .. } => self.certificate = Some(digest),
            Event::ReviewOpened { cause, snapshot, .. } => {
                self.review.push(cause);
                self.snapshot = snapshot.or(self.snapshot.take());
            }
            Event::ReviewUpdated { trigger, detail, .. } => {
                self.review
                    .iter_mut()
                    .filter(|cause| cause.trigger == trigger)
                    .for_each(|cause| cause.detail.clone_from(&detail));
            }
            Event::Downgraded { reason, needs_steward, snapshot, .. } => {
                self.snapshot = snapshot.or(self.snapshot.take());
                self.recommendation.take_if(|_| needs_steward);
                (self.status, self.downgraded, self.pending_since) = (Status::PendingReview, true, at);
                (self.reason, self.review, self.rules_changed_by) = (Some(reason), Vec::new(), Vec::new());
            }
            Event::Deprecated { reason, replaced_by, .. } => {
                self.end(Status::Deprecated, reason);
                self.replaced_by = replaced_by;
            }
            Event::Expired { expiry_date, .. } => {
                self.end(Status::Deprecated, Some(format!("It expired after {expiry_date}.")))
            }
            Event::Revoked { reason, expected_resolution, replaced_by, .. } => {
                self.end(Status::Revoked, Some(reason));
                (self.expected_resolution, self.replaced_by) = (expected_resolution, replaced_by);
            }
            _ => {}
        }
    }

    /// Records a change to the rules or schedule. This drops the steward's recommendation, which was for the old ones.
    pub(crate) fn change_rules(&mut self, author: &str) {
        if self.status == Status::PendingReview {
            self.rules_changed_by.push(author.to_owned());
            self.recommendation = None;
        }
    }

    pub(crate) fn end_recommendation(&mut self) {
        self.was_recommended |= self.recommendation.take().is_some() && self.status == Status::Certified;
    }

    fn set_structure(&mut self, Structure { schema, definition }: Structure) {
        let dossier = self.dossier.get_or_insert_default();
        (dossier.schema, dossier.definition) = (schema, definition);
    }

    fn return_to_draft(&mut self, reason: Option<String>) {
        (self.status, self.reason, self.recommendation, self.downgraded) = (Status::Draft, reason, None, false);
    }

    fn end(&mut self, status: Status, reason: Option<String>) {
        (self.status, self.reason, self.review, self.downgraded) = (status, reason, Vec::new(), false);
    }
}
