//! The log's entries and events. Entries are signed and permanent, so a field may be added but never changed.

use std::collections::BTreeMap;

use chrono::{DateTime, NaiveDate, Utc};
use hallmark_contract::Outcome;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    BadgeState, Basis, Certification, Coverage, Dossier, Fqn, Inherited, Recording, Refresh, Role, Settings, Structure,
    Terms, Trigger, Triggered,
};

/// One entry of the log: who did what, when, and to which table.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Entry {
    pub at: DateTime<Utc>,
    /// An email address, or `hallmark` for an event caused by the passing of time or by a run.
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
        /// The readers of each schema or table that has its own.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        readers_of: BTreeMap<String, Vec<String>>,
    },
    /// An admin attests that no row filter or mask applies to the account that reads a source, while the source
    /// has this `url`. `statement` is null if the attestation is withdrawn.
    SourceAttested {
        source: String,
        url: Option<String>,
        statement: Option<String>,
    },
    /// An admin changed a policy, or where it applies. If its terms changed, a `policy_set` entry follows.
    PolicyEdited {
        policy: String,
        domains: Vec<String>,
        is_default: bool,
    },
    /// The policy terms with this `digest` are in force, or will be on the date `from`.
    PolicySet {
        policy: String,
        digest: String,
        from: Option<NaiveDate>,
    },
    /// The policy of each domain, and the default. These apply to tables that have no policy of their own.
    PoliciesApplied {
        default: String,
        domains: BTreeMap<String, String>,
    },
    /// The signing key was replaced. `rotation` is a DSSE envelope that both keys have signed.
    KeyRotated {
        previous: String,
        next: String,
        reason: Option<String>,
        #[schema(value_type = Object)]
        rotation: serde_json::Value,
    },
    /// A signing key was marked as compromised. What it signed before `since` is still trusted.
    KeyCompromised {
        key: String,
        since: Option<DateTime<Utc>>,
        reason: String,
    },
    /// The server resumed from a backup, from an earlier database, or with rows rebuilt from the log.
    Restored {
        reason: String,
        backup_taken_at: Option<DateTime<Utc>>,
        /// The last checkpoint known to have been signed before the restore, if the log no longer extends it.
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
    /// The address of someone who left has an account again.
    PersonReturned {
        email: String,
    },
    /// It replaces any earlier deputy of `person`. `until` is the last day.
    DeputyNamed {
        person: String,
        deputy: String,
        from: NaiveDate,
        until: NaiveDate,
    },
    DeputyStarted {
        person: String,
        deputy: String,
    },
    DeputyEnded {
        person: String,
    },
    /// The table has another name, under which its record goes on.
    RenamedTo {
        #[schema(value_type = String)]
        to: Fqn,
    },
    /// The table takes over the record of another.
    RenamedFrom {
        #[schema(value_type = String)]
        from: Fqn,
        reason: Option<String>,
        inherited: Box<Inherited>,
    },
    /// A renamed table's certification goes on under a new id, with no certificate until it is renewed.
    CarriedOver {
        cert_id: String,
        certification: Box<Certification>,
    },
    /// A name that was entered by mistake leaves the lists.
    Removed {},
    /// Past rows were rewritten. `from` and `to` are the days that those rows are about, if known. `version` is the
    /// table's version that showed it, unless a person declared it.
    Backfilled {
        reason: Option<String>,
        from: Option<NaiveDate>,
        to: Option<NaiveDate>,
        version: Option<u64>,
    },
    Configured {
        #[serde(flatten)]
        settings: Settings,
    },
    /// A contract came into force. `digest` hashes its text, and `rules` the parts that affect a run's outcome.
    ContractSet {
        digest: String,
        rules: String,
        author: String,
        /// Whether the contract loosens a column's classification, and changes no rule.
        #[serde(default, skip_serializing_if = "is_false")]
        declassifies: bool,
    },
    ContractProposed {
        digest: String,
        rules: String,
        /// The original author of the proposed rules, if the actor only changed descriptions in the proposal.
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
    /// A proposal was rejected, or withdrawn by its author.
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
    /// A run found that the data had changed while a request or a review was waiting for a decision.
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
    /// The known limitations and the pipeline notes of a certified table, as they are from now on.
    NotesCorrected {
        cert_id: String,
        known_limitations: Option<String>,
        pipeline_notes: Option<String>,
        reason: String,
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
    /// A request was returned to draft, because a requirement for submitting is no longer met.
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
        /// The approved columns and view query, if they differ from those in the request.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        structure: Option<Structure>,
        /// Whether the steward's recommendation ends, because the rules or columns have changed since.
        #[serde(default, skip_serializing_if = "is_false")]
        ends_recommendation: bool,
    },
    /// More of a certified table's lineage was discovered, and the known lineage did not change.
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
    /// A recertification was opened, or a cause was added to the open one.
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
    /// A table failed recertification. `needs_steward` is true if the steward must recommend it again.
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
    /// A table's badge changed. `reasons` are the codes of the reasons why it is at risk.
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
    /// A consumer passed the gate on an exception. `objections` are the codes that would have stopped it.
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
    /// A run failed while an upstream table had the incident `into` open, so no new incident was opened.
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
    /// Whether the run ended in an error because the whole source was unreachable.
    pub unreachable: bool,
    /// Whether the run came just after a change, when the load may be unfinished, so that another run will decide.
    #[serde(default, skip_serializing_if = "is_false")]
    pub provisional: bool,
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
            | Self::NotesCorrected { cert_id, .. }
            | Self::CarriedOver { cert_id, .. }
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
