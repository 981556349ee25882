//! A dataset's stored state, which is the result of applying its log entries in order.

use chrono::{DateTime, Utc};
use hallmark_contract::{DaysOff, Outcome};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{
    BadgeState, Certification, Coverage, Deputy, Entry, Event, Exception, Fqn, Incident, Refresh, Status, Subject,
    Verdict,
};

/// Rarely set fields are boxed, since a server holds one of these for every table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Dataset {
    pub fqn: Fqn,
    pub owner: Option<String>,
    pub steward: Option<String>,
    /// The people involved with it who have left the organisation.
    pub departed: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deputies: Vec<Deputy>,
    /// The names that it had before, the latest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_names: Vec<Fqn>,
    /// Its new name, until this one is used for another table.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_to: Option<Box<Fqn>>,
    /// Whether its name was entered by mistake, and has not been used since.
    #[serde(default, skip_serializing_if = "super::event::is_false")]
    pub is_removed: bool,
    pub settings: Settings,
    /// The contract in force.
    pub contract: Option<ContractVersion>,
    /// A change to a certified table's rules, which waits for its owner.
    pub proposal: Option<Box<ContractVersion>>,
    pub refresh: Option<Refresh>,
    pub refresh_proposal: Option<Box<RefreshProposal>>,
    /// The newest certification.
    pub certification: Option<Certification>,
    /// Whether it has been revoked, and not certified since.
    pub is_revoked: bool,
    pub was_certified: bool,
    /// Whether the latest run that could measure it failed.
    pub is_failing: bool,
    /// Since when its lineage has had gaps.
    pub gaps_since: Option<DateTime<Utc>>,
    pub dismissals: Vec<Dismissal>,
    /// How many of `dismissals` a certificate has already listed.
    pub dismissals_shown: usize,
    pub exceptions: Vec<Exception>,
    /// The open incident.
    pub incident: Option<Box<Incident>>,
    /// The run that opened the newest incident.
    pub last_incident_run: Option<String>,
    /// The last logged run result, coverage and badge. They are used only to detect a change.
    pub logged_verdict: Option<Box<Verdict>>,
    pub logged_coverage: Option<Coverage>,
    pub logged_badge: Option<(BadgeState, Vec<String>)>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Settings {
    pub domain: Option<String>,
    /// The policy chosen for this table. It overrides the policy of the table's domain.
    pub policy: Option<String>,
    /// The name of the reprocessing webhook that the table's incidents call.
    pub reprocessing: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ContractVersion {
    /// The SHA-256 of the contract's text.
    pub digest: String,
    /// The digest of the parts of the contract that affect a run's outcome.
    pub rules: String,
    /// The account that last changed the rules.
    pub author: String,
    /// The account that put the rules in force.
    pub accepted_by: Option<String>,
    pub at: DateTime<Utc>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RefreshProposal {
    /// The proposed schedule; null proposes to remove the schedule.
    pub refresh: Option<Refresh>,
    pub author: String,
    pub at: DateTime<Utc>,
}

/// A failed run that a steward found to be a false alarm.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Dismissal {
    pub run: String,
    pub reason: String,
    pub by: String,
    pub at: DateTime<Utc>,
}

impl Dataset {
    /// Whether the server runs its checks by itself: it has a contract, and is not deprecated.
    pub fn is_checked(&self) -> bool {
        self.contract.is_some() && self.status() != Some(Status::Deprecated)
    }

    /// A table with no log entries.
    pub fn new(fqn: Fqn) -> Self {
        Self { fqn, ..Self::default() }
    }

    pub fn rules(&self) -> Option<&str> {
        self.contract.as_ref().map(|contract| contract.rules.as_str())
    }

    pub fn status(&self) -> Option<Status> {
        self.certification.as_ref().map(|cert| cert.status)
    }

    /// The newest certification, unless it has ended.
    pub fn live(&self) -> Option<&Certification> {
        self.certification.as_ref().filter(|cert| !cert.status.has_ended())
    }

    pub fn certified(&self) -> Option<&Certification> {
        self.certification.as_ref().filter(|cert| cert.status == Status::Certified)
    }

    /// Whether `people` may deprecate the table by replacing it: it is not certified, under review or someone else's.
    pub fn is_replaceable_by(&self, people: &[String]) -> bool {
        let named: Vec<_> = [&self.owner, &self.steward].into_iter().filter_map(|named| self.present(named)).collect();
        !matches!(self.status(), Some(Status::Certified | Status::PendingReview))
            && (named.is_empty() || named.iter().any(|named| people.contains(named)))
    }

    /// Its owner and steward, and `other`.
    pub fn people_and(&self, other: Option<&String>) -> Vec<String> {
        self.owner.iter().chain(&self.steward).chain(other).cloned().collect()
    }

    pub fn is_dismissed(&self, run: &str) -> bool {
        self.dismissals.iter().any(|dismissal| dismissal.run == run)
    }

    /// Whether time, runs or lineage can change its state.
    pub fn is_watched(&self) -> bool {
        self.contract.is_some() || self.live().is_some()
    }

    pub fn days_off(&self) -> Option<DaysOff> {
        self.refresh.as_ref().and_then(Refresh::days_off)
    }

    /// The table's engineer: the author of its request, else of its rules, else its steward or owner.
    pub fn engineer(&self) -> Option<&String> {
        let author =
            self.contract.as_ref().map(|contract| &contract.author).filter(|author| !self.departed.contains(author));
        self.live()
            .and_then(|cert| self.present(&cert.drafted_by))
            .or(author)
            .or(self.present(&self.steward))
            .or(self.present(&self.owner))
    }

    /// The person responsible for its data.
    pub fn responsible(&self) -> Option<&String> {
        let volunteer = self.incident.as_ref().and_then(|incident| self.present(&incident.acknowledged_by));
        let named = self.present(&self.steward).or(self.present(&self.owner));
        volunteer.or(named.map(|person| self.acting_for(person))).or_else(|| self.engineer())
    }

    /// Whether any of its tasks could be assigned to this person.
    pub fn involves(&self, email: &str) -> bool {
        let drafter = self.live().and_then(|cert| cert.drafted_by.as_ref());
        let volunteer = self.incident.as_ref().and_then(|incident| incident.acknowledged_by.as_ref());
        let author = self.contract.as_ref().map(|contract| &contract.author);
        [self.owner.as_ref(), self.steward.as_ref(), drafter, volunteer, author]
            .into_iter()
            .flatten()
            .chain(self.deputies.iter().map(|one| &one.deputy))
            .any(|person| person == email)
    }

    pub fn present<'a>(&self, person: &'a Option<String>) -> Option<&'a String> {
        person.as_ref().filter(|person| !self.departed.contains(person))
    }

    pub fn apply(&mut self, entry: &Entry) {
        if matches!(
            entry.event,
            Event::ContractSet { .. }
                | Event::Drafted { .. }
                | Event::Requested { .. }
                | Event::Imported { .. }
                | Event::RenamedFrom { .. }
                | Event::PeopleNamed { .. }
        ) {
            self.is_removed = false;
            self.renamed_to.take_if(|_| !matches!(entry.event, Event::PeopleNamed { .. }));
        }
        let moves_revision = match entry.event.cert_id() {
            Some(cert_id) => self.apply_to_certification(cert_id, entry),
            None => self.apply_to_table(entry) && self.live().is_some(),
        };
        self.certification.iter_mut().for_each(|cert| cert.revision += u64::from(moves_revision));
    }

    /// Returns whether the event changes anything that a reviewer decides on.
    fn apply_to_certification(&mut self, cert_id: &str, entry: &Entry) -> bool {
        self.certification.take_if(|cert| cert.cert_id != cert_id);
        let new =
            || Certification { cert_id: cert_id.to_owned(), table_fqn: self.fqn.clone(), ..Certification::default() };
        let was_certified = self.certification.as_ref().is_some_and(|cert| cert.status == Status::Certified);
        self.certification.get_or_insert_with(new).apply(entry);
        if was_certified && self.certified().is_none() {
            (self.proposal, self.refresh_proposal) = (None, None);
        }
        self.was_certified |= self.certified().is_some();
        self.is_revoked =
            matches!(entry.event, Event::Revoked { .. }) || (self.is_revoked && self.certified().is_none());
        match entry.event {
            // Exceptions were granted for the table's earlier state.
            Event::Certified { is_renewal: false, .. } | Event::Revoked { .. } => self.exceptions.clear(),
            Event::CertificateIssued { .. } => self.dismissals_shown = self.dismissals.len(),
            _ => {}
        }
        !matches!(
            entry.event,
            Event::CertificateIssued { .. } | Event::ExhibitAdded { .. } | Event::LineageLearned { .. }
        )
    }

    /// Applies an event that is not about one certification. Returns whether it changes what a reviewer decides on.
    fn apply_to_table(&mut self, entry: &Entry) -> bool {
        let (actor, at) = (entry.actor.clone(), entry.at);
        match entry.event.clone() {
            Event::PeopleNamed { owner, steward } => (self.owner, self.steward) = (owner, steward),
            Event::PersonLeft { email } => self.departed.push(email),
            Event::PersonReturned { email } => {
                // A former name is not handed over, so it may still name the address.
                self.owner.take_if(|person| *person == email);
                self.steward.take_if(|person| *person == email);
                self.departed.retain(|person| *person != email);
                self.deputies.retain(|one| one.deputy != email && one.person != email);
                self.exceptions.retain(|granted| granted.account.as_ref() != Some(&email));
            }
            Event::DeputyNamed { person, deputy, from, until } => {
                self.deputies.retain(|one| one.person != person);
                self.deputies.push(Deputy { person, deputy, from, until, is_acting: false });
            }
            Event::DeputyStarted { person, .. } => {
                self.deputies.iter_mut().for_each(|one| one.is_acting |= one.person == person)
            }
            Event::DeputyEnded { person } => self.deputies.retain(|one| one.person != person),
            // The tables below it now depend on the new name.
            Event::RenamedTo { to } => {
                (self.renamed_to, self.is_failing, self.is_revoked) = (Some(to.into()), false, false)
            }
            Event::RenamedFrom { inherited, .. } => inherited.give_to(self),
            Event::Removed {} => self.is_removed = true,
            Event::Configured { settings } => {
                // A recommendation is valid only under the policy that it was made under.
                let has_moved = (&settings.policy, &settings.domain) != (&self.settings.policy, &self.settings.domain);
                let pending =
                    self.certification.iter_mut().filter(|cert| has_moved && cert.status == Status::PendingReview);
                pending.for_each(|cert| cert.recommendation = None);
                self.settings = settings;
                return true;
            }
            Event::ContractSet { digest, rules, author, declassifies } => {
                for certification in self.certification.iter_mut().filter(|_| declassifies) {
                    certification.change_rules(&actor);
                    certification.end_recommendation();
                }
                let same = self.contract.take().filter(|old| old.rules == rules);
                if same.is_none() {
                    self.certification.iter_mut().for_each(|cert| cert.change_rules(&author));
                    self.proposal = None;
                }
                self.proposal.take_if(|proposal| proposal.digest == digest);
                self.gaps_since = self.gaps_since.or(Some(at).filter(|_| self.logged_coverage.is_none()));
                let accepted_by = same.as_ref().map_or(Some(actor), |old| old.accepted_by.clone());
                self.contract = Some(ContractVersion { digest, rules, author, accepted_by, at });
                return same.is_none() || declassifies;
            }
            Event::ContractProposed { digest, rules, author } => {
                self.proposal = Some(
                    ContractVersion { digest, rules, author: author.unwrap_or(actor), accepted_by: None, at }.into(),
                )
            }
            Event::ScheduleSet { refresh, author } => {
                self.certification.iter_mut().for_each(|cert| cert.change_rules(&author));
                (self.refresh, self.refresh_proposal) = (refresh, None);
                return true;
            }
            Event::ScheduleProposed { refresh } => {
                self.refresh_proposal = Some(RefreshProposal { refresh, author: actor, at }.into())
            }
            Event::ProposalDropped { subject: Subject::Contract, .. } => self.proposal = None,
            Event::ProposalDropped { subject: Subject::Refresh, .. } => self.refresh_proposal = None,
            Event::Dismissed { run, reason } => {
                self.dismissals.push(Dismissal { run, reason, by: actor, at });
                return true;
            }
            Event::ExceptionGranted { consumer, account, reason, expires } => {
                self.exceptions.retain(|granted| granted.consumer != consumer);
                self.exceptions.push(Exception {
                    consumer,
                    account,
                    reason,
                    expires,
                    granted_by: actor,
                    granted_at: at,
                });
            }
            Event::ExceptionEnded { consumer } => self.exceptions.retain(|granted| granted.consumer != consumer),
            Event::VerdictChanged { verdict } => {
                if !verdict.provisional && verdict.outcome != Outcome::Error {
                    self.is_failing = verdict.outcome == Outcome::Failed;
                }
                self.logged_verdict = Some(verdict.into());
                return true;
            }
            Event::CoverageChanged { coverage } => {
                self.gaps_since = self.gaps_since.or(Some(at)).filter(|_| coverage.is_none_or(|new| new.share() < 1.0));
                self.logged_coverage = coverage;
                return true;
            }
            Event::IncidentJoined { run, .. } => self.last_incident_run = Some(run),
            Event::BadgeChanged { state, reasons } => self.logged_badge = Some((state, reasons)),
            _ => {
                let after = Incident::after(self.incident.take().map(|incident| *incident), entry, &self.fqn);
                self.incident = after.filter(|incident| incident.closed_at.is_none()).map(Box::new);
                self.last_incident_run =
                    self.incident.as_ref().map(|incident| incident.run.clone()).or(self.last_incident_run.take());
            }
        }
        false
    }
}
