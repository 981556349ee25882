//! The log's entries and events. Entries are signed and permanent, so a field may be added but never changed.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, Utc};
use hallmark_contract::Outcome;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    BadgeState, Basis, Coverage, Dossier, Fqn, Recording, Refresh, Role, Settings, Structure, Terms, Trigger, Triggered,
};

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
        groups: Vec<String>,
        is_service: bool,
    },
    AccountChanged {
        email: String,
        roles: Vec<Role>,
        groups: Vec<String>,
    },
    AccountClosed {
        email: String,
    },
    AccountDisabled {
        email: String,
    },
    AccountEnabled {
        email: String,
    },
    /// An admin was given a link that sets this account's password, or a token that acts as it.
    AccessIssued {
        email: String,
    },
    /// `url` is null if the source was removed.
    SourceSet {
        source: String,
        url: Option<String>,
        readers: Option<Vec<String>>,
    },
    /// An admin attests that no row filter or mask applies to the account that reads a source, while the source
    /// has this `url`. `statement` is null if the attestation is withdrawn.
    SourceAttested {
        source: String,
        url: Option<String>,
        statement: Option<String>,
    },
    /// An admin changed a policy, or where it applies. A `policy_set` follows for any new terms.
    PolicyEdited {
        policy: String,
        domains: Vec<String>,
        is_default: bool,
    },
    /// A policy's terms, by their digest, are in force or will be from a date.
    PolicySet {
        policy: String,
        digest: String,
        from: Option<NaiveDate>,
    },
    /// Which policy applies to a table that has none of its own: that of its domain, or else the default.
    PoliciesApplied {
        default: String,
        domains: BTreeMap<String, String>,
    },
    /// `rotation` is the DSSE envelope in which both keys have signed for it.
    KeyRotated {
        previous: String,
        next: String,
        reason: Option<String>,
        #[schema(value_type = Object)]
        rotation: serde_json::Value,
    },
    /// What the key signed before `since` is still trusted.
    KeyCompromised {
        key: String,
        since: Option<DateTime<Utc>>,
        reason: String,
    },
    /// The server resumed from a backup, from an earlier database, or with rows rebuilt from the log.
    Restored {
        reason: String,
        backup_taken_at: Option<DateTime<Utc>>,
        /// The last checkpoint that is known to have been signed before, if the log no longer extends it.
        lost_checkpoint: Option<String>,
        /// The rows that were rebuilt.
        rebuilt: Vec<String>,
        /// Whether a review of each certified table was opened.
        opens_reviews: bool,
    },
    ReportRecorded {
        #[serde(flatten)]
        recording: Recording,
    },
    /// A report used this table. The report's `report_recorded` entry follows.
    SnapshotPinned {
        report_id: String,
        name: String,
        snapshot: String,
        version: Option<u64>,
        run: Option<String>,
    },

    PeopleNamed {
        owner: Option<String>,
        steward: Option<String>,
    },
    PersonLeft {
        email: String,
    },
    Configured {
        #[serde(flatten)]
        settings: Settings,
    },
    /// A contract came into force. `digest` is of its text, and `rules` of what decides verdicts.
    ContractSet {
        digest: String,
        rules: String,
        author: String,
        /// Whether it loosens a classification, and changes no rule.
        #[serde(default, skip_serializing_if = "is_false")]
        declassifies: bool,
    },
    ContractProposed {
        digest: String,
        rules: String,
        /// Who proposed these rules, if the actor has only changed descriptions in their proposal.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        author: Option<String>,
    },
    ScheduleSet {
        refresh: Option<Refresh>,
        author: String,
    },
    ScheduleProposed {
        refresh: Option<Refresh>,
    },
    /// Rejected, or withdrawn by its author.
    ProposalDropped {
        subject: Subject,
        reason: Option<String>,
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
        dossier: Dossier,
        snapshot: Option<String>,
    },
    /// A run found other data while a request or a review waited for a decision.
    EvidenceChanged {
        cert_id: String,
        run: String,
        snapshot: Option<String>,
        /// Present if the columns, or a view's query, differ from those of the request.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        structure: Option<Structure>,
    },
    ExhibitAdded {
        cert_id: String,
        digest: String,
        note: Option<String>,
        matches: Option<bool>,
    },
    Answered {
        cert_id: String,
        answers: BTreeMap<String, String>,
        /// Whether the answers of an earlier review are discarded.
        #[serde(default, skip_serializing_if = "is_false")]
        replaces_earlier: bool,
    },
    Withdrawn {
        cert_id: String,
        /// Whether the reviewer's notes are discarded too.
        #[serde(default, skip_serializing_if = "is_false")]
        drops_notes: bool,
    },
    /// Returned to draft, since a requirement for submitting is no longer met.
    Returned {
        cert_id: String,
        reason: String,
    },
    Rejected {
        cert_id: String,
        reviewer_notes: Option<String>,
    },
    Recommended {
        cert_id: String,
        reviewer_notes: Option<String>,
        run: Option<String>,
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
        lineage: Basis,
        /// What was approved, if it is not what the request had.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        structure: Option<Structure>,
        /// Whether the steward's recommendation was of other rules or columns.
        #[serde(default, skip_serializing_if = "is_false")]
        ends_recommendation: bool,
    },
    /// More became known of a certified table's lineage, and nothing that was known has changed.
    LineageLearned {
        cert_id: String,
        lineage: Basis,
    },
    Imported {
        cert_id: String,
        #[serde(flatten)]
        terms: Terms,
        certified_by: Option<String>,
        certified_on: Option<NaiveDate>,
        next_review_date: NaiveDate,
    },
    CertificateIssued {
        cert_id: String,
        digest: String,
    },
    /// A recertification was opened, or the open one has one more cause.
    ReviewOpened {
        cert_id: String,
        #[serde(flatten)]
        cause: Triggered,
        /// The digest of the data that was last measured.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        snapshot: Option<String>,
    },
    /// One cause of the open review has changed, as when a second column is added.
    ReviewUpdated {
        cert_id: String,
        trigger: Trigger,
        detail: String,
    },
    /// `needs_steward` if the recommendation that it was certified on no longer stands.
    Downgraded {
        cert_id: String,
        reason: String,
        needs_steward: bool,
        /// The digest of the data that was last measured.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        snapshot: Option<String>,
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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        #[schema(value_type = Option<String>)]
        replaced_by: Option<Fqn>,
    },

    VerdictChanged {
        #[serde(flatten)]
        verdict: Verdict,
    },
    CoverageChanged {
        coverage: Option<Coverage>,
    },
    OriginMarked {
        name: String,
        is_origin: bool,
    },
    JobForgotten {
        job: String,
        reason: String,
    },
    /// `reasons` are codes.
    BadgeChanged {
        state: BadgeState,
        reasons: Vec<String>,
    },
    Dismissed {
        run: String,
        reason: String,
    },
    /// Past snapshots were measured, and now count towards the streak.
    Replayed {
        runs: u64,
        failed: u64,
        from: DateTime<Utc>,
    },
    ExceptionGranted {
        consumer: String,
        account: Option<String>,
        reason: String,
        expires: NaiveDate,
    },
    ExceptionEnded {
        consumer: String,
    },
    /// `objections` are the codes of what the gate would have stopped it for.
    ExceptionUsed {
        consumer: String,
        objections: Vec<String>,
    },

    IncidentOpened {
        incident_id: String,
        run: String,
        /// When the table was last known to be good.
        #[serde(default)]
        good_until: Option<DateTime<Utc>>,
    },
    IncidentAcknowledged {
        incident_id: String,
        note: Option<String>,
    },
    IncidentEscalated {
        incident_id: String,
        level: u8,
    },
    ReprocessingCalled {
        incident_id: String,
        attempt: usize,
    },
    IncidentClosed {
        incident_id: String,
        run: Option<String>,
        merged_into: Option<String>,
    },
    /// A run failed while an upstream table had this incident open, so it opened none of its own.
    IncidentJoined {
        run: String,
        into: String,
    },
    FixRecorded {
        incident_id: String,
        fix: String,
    },
}

/// What a proposal would change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Subject {
    Contract,
    Refresh,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Verdict {
    pub run: String,
    pub started_at: DateTime<Utc>,
    pub outcome: Outcome,
    /// The ids of the first checks that failed.
    pub failed: Vec<String>,
    /// Whether it ended in an error because the whole source was unreachable.
    pub unreachable: bool,
}

impl Entry {
    /// The actor of events that no command caused.
    pub const SYSTEM: &str = "hallmark";
}

impl Event {
    /// The event's `kind` in the log.
    pub fn kind(&self) -> String {
        serde_json::to_value(self).ok().and_then(|json| json["kind"].as_str().map(str::to_owned)).unwrap_or_default()
    }

    pub fn is_kind(name: &str) -> bool {
        let read = serde_json::from_value::<Self>(serde_json::json!({"kind": name}));
        !read.is_err_and(|error| error.to_string().starts_with("unknown variant"))
    }

    /// The digest of the stored document that the event refers to.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::PolicySet { digest, .. }
            | Self::ContractSet { digest, .. }
            | Self::ContractProposed { digest, .. }
            | Self::ExhibitAdded { digest, .. } => Some(digest),
            _ => None,
        }
    }

    pub fn cert_id(&self) -> Option<&str> {
        match self {
            Self::Drafted { cert_id, .. }
            | Self::Requested { cert_id, .. }
            | Self::EvidenceChanged { cert_id, .. }
            | Self::ExhibitAdded { cert_id, .. }
            | Self::Answered { cert_id, .. }
            | Self::Withdrawn { cert_id, .. }
            | Self::ReviewUpdated { cert_id, .. }
            | Self::Returned { cert_id, .. }
            | Self::Rejected { cert_id, .. }
            | Self::Recommended { cert_id, .. }
            | Self::Certified { cert_id, .. }
            | Self::LineageLearned { cert_id, .. }
            | Self::Imported { cert_id, .. }
            | Self::CertificateIssued { cert_id, .. }
            | Self::ReviewOpened { cert_id, .. }
            | Self::Downgraded { cert_id, .. }
            | Self::Deprecated { cert_id, .. }
            | Self::Expired { cert_id, .. }
            | Self::Revoked { cert_id, .. } => Some(cert_id),
            _ => None,
        }
    }

    pub fn incident_id(&self) -> Option<&str> {
        match self {
            Self::IncidentOpened { incident_id, .. }
            | Self::IncidentAcknowledged { incident_id, .. }
            | Self::IncidentEscalated { incident_id, .. }
            | Self::ReprocessingCalled { incident_id, .. }
            | Self::IncidentClosed { incident_id, .. }
            | Self::FixRecorded { incident_id, .. } => Some(incident_id),
            _ => None,
        }
    }
}

pub(crate) fn is_false(flag: &bool) -> bool {
    !flag
}
