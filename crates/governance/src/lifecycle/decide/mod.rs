//! Validates a command and turns it into events.

mod approve;
mod proposal;
mod request;
mod settings;

use crate::ErrorCode;
pub use approve::{Approval, may_review};
use chrono::NaiveDate;
pub(crate) use proposal::may_accept;
pub use request::{Import, Request};

use crate::{
    Actor, Certification, Event, Facts, Fqn, Moment, Policy, Refresh, Refusal, Right, Settings, Status, Subject,
    Trigger, authorize,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    Request(Request),
    Import(Import),
    Withdraw {
        cert_id: String,
    },
    /// Takes the next step: recommends, certifies or, during a recertification, renews.
    Approve(Approval),
    /// Returns a request to draft, or fails a recertification.
    Reject(Approval),
    Renew(Approval),
    AddExhibit {
        cert_id: String,
        digest: String,
        note: Option<String>,
        matches: Option<bool>,
    },
    OpenReview {
        cert_id: String,
        reason: String,
    },
    /// A text that is `None` stays as it is.
    CorrectNotes {
        cert_id: String,
        known_limitations: Option<String>,
        pipeline_notes: Option<String>,
        reason: String,
    },
    Deprecate {
        cert_id: String,
        reason: String,
        replaced_by: Option<Fqn>,
    },
    /// Deprecates an ad-hoc table because its replacement `by` was certified. `people` own, steward or requested `by`.
    Supersede {
        new_id: String,
        by: Fqn,
        people: Vec<String>,
    },
    Revoke {
        cert_id: String,
        reason: String,
        expected_resolution: Option<String>,
        replaced_by: Option<Fqn>,
    },
    PutContract {
        digest: String,
        rules: String,
        /// Whether it loosens a classification of the contract in force.
        declassifies: bool,
        /// Whether it loosens a classification of the pending proposal.
        declassifies_proposal: bool,
    },
    PutRefresh(Option<Refresh>),
    /// `seen` is the digest of the contract, or the time of the proposal, that the owner saw.
    Accept {
        subject: Subject,
        seen: Option<String>,
    },
    DropProposal {
        subject: Subject,
        reason: Option<String>,
        seen: Option<String>,
    },
    NamePeople {
        owner: Option<String>,
        steward: Option<String>,
    },
    /// Makes `successor` the table's owner or steward wherever `person` is.
    HandOver {
        person: String,
        successor: Actor,
    },
    /// `deputy` comes with a first and a last day. With none, the person's deputy ends.
    NameDeputy {
        person: String,
        deputy: Option<(Actor, NaiveDate, NaiveDate)>,
    },
    DeclareBackfill {
        reason: String,
        from: Option<NaiveDate>,
        to: Option<NaiveDate>,
    },
    Remove,
    /// `policy` is the one that these settings would put the table under.
    Configure {
        settings: Settings,
        policy: Policy,
    },
    Dismiss {
        run: String,
        is_alarm: bool,
        reason: String,
    },
    GrantException {
        consumer: String,
        account: Option<String>,
        reason: String,
        expires: NaiveDate,
    },
    EndException {
        consumer: String,
    },
    Acknowledge {
        incident_id: String,
        note: Option<String>,
    },
    RecordFix {
        incident_id: String,
        fix: String,
    },
}

/// The events for `command`, or a refusal if `actor` may not issue it now. First [`settle`](crate::settle) `facts`.
pub fn decide(facts: &Facts, command: Command, actor: &Actor, moment: Moment) -> Result<Vec<Event>, Refusal> {
    const LIVE: [Status; 3] = [Status::Draft, Status::PendingReview, Status::Certified];
    let dataset = &facts.dataset;
    let event = match command {
        Command::Request(request) => return request::request(facts, request, actor, moment),
        Command::Import(import) => return request::import(facts, import, actor, moment),
        Command::Supersede { new_id, by, people } => return Ok(request::supersede(facts, new_id, by, &people)),
        Command::Approve(approval) => return approve::approve(facts, approval, actor, moment),
        Command::Reject(approval) => return approve::reject(facts, approval, actor),
        Command::Renew(approval) => return approve::renew(facts, approval, actor, moment),
        Command::PutContract { digest, rules, declassifies, declassifies_proposal } => {
            return proposal::put_contract(facts, digest, rules, [declassifies, declassifies_proposal], actor);
        }
        Command::PutRefresh(refresh) => return proposal::put_refresh(facts, refresh, actor),
        Command::NamePeople { owner, steward } => return settings::name_people(facts, owner, steward, actor),
        Command::Configure { settings, policy } => return settings::configure(facts, settings, &policy, actor),
        Command::HandOver { person, successor } => settings::hand_over(facts, &person, &successor, actor)?,
        Command::NameDeputy { person, deputy } => return settings::name_deputy(facts, person, deputy, actor),
        Command::Remove => return request::remove(facts, actor),
        Command::DeclareBackfill { reason, from, to } => {
            authorize(actor, Right::Build(facts), "declare a backfill")?;
            if from.zip(to).is_some_and(|(from, to)| from > to) {
                return Err(Refusal::invalid("to", "the last day is before the first"));
            }
            if from.is_some_and(|from| from > moment.today()) {
                return Err(Refusal::invalid("from", "a backfill rewrites past data, and that day is still to come"));
            }
            Event::Backfilled { reason: Some(reason), from, to, version: None }
        }
        Command::Accept { subject, seen } => proposal::accept(facts, subject, seen, actor)?,
        Command::DropProposal { subject, reason, seen } => proposal::drop(facts, subject, reason, seen, actor)?,
        Command::Withdraw { cert_id } => {
            if dataset.live().is_none_or(|cert| cert.requested_by.as_ref() != Some(&actor.email)) {
                authorize(actor, Right::Review(facts), "withdraw another's request")?;
            }
            let drops_notes = current(facts, &cert_id, &[Status::PendingReview], "withdrawn")?.reviewer_notes.is_some();
            Event::Withdrawn { cert_id, drops_notes }
        }
        Command::AddExhibit { cert_id, digest, note, matches } => {
            authorize(actor, Right::Review(facts), "add evidence to a review")?;
            current(facts, &cert_id, &LIVE[1..], "given evidence")?;
            Event::ExhibitAdded { cert_id, digest, note, matches }
        }
        Command::OpenReview { cert_id, reason } => {
            authorize(actor, Right::Review(facts), "open a review")?;
            current(facts, &cert_id, &[Status::Certified], "reviewed again")?;
            facts.review_opened(cert_id, facts.triggered(Trigger::Declared, reason, moment.today()))
        }
        Command::CorrectNotes { cert_id, known_limitations, pipeline_notes, reason } => {
            authorize(actor, Right::Review(facts), "correct its notes")?;
            let terms = &current(facts, &cert_id, &[Status::Certified], "corrected")?.terms;
            let known_limitations = known_limitations.or(terms.known_limitations.clone());
            let pipeline_notes = pipeline_notes.or(terms.pipeline_notes.clone());
            if (&known_limitations, &pipeline_notes) == (&terms.known_limitations, &terms.pipeline_notes) {
                return Err(Refusal::invalid("known_limitations", "give new known limitations, or new pipeline notes"));
            }
            Event::NotesCorrected { cert_id, known_limitations, pipeline_notes, reason }
        }
        Command::Deprecate { cert_id, reason, replaced_by } => {
            authorize(actor, Right::Review(facts), "deprecate it")?;
            current(facts, &cert_id, &LIVE, "deprecated")?;
            Event::Deprecated { cert_id, reason: Some(reason), replaced_by: check_replacement(facts, replaced_by)? }
        }
        Command::Revoke { cert_id, reason, expected_resolution, replaced_by } => {
            authorize(actor, Right::Own(facts), "revoke its certification")?;
            // A downgraded table still has a certificate, and people who rely on it.
            let was_certified = dataset.live().is_some_and(|cert| cert.downgraded);
            current(facts, &cert_id, if was_certified { &LIVE } else { &[Status::Certified] }, "revoked")?;
            Event::Revoked { cert_id, reason, expected_resolution, replaced_by: check_replacement(facts, replaced_by)? }
        }
        Command::Dismiss { run, is_alarm, reason } => {
            authorize(actor, Right::Review(facts), "dismiss a false alarm")?;
            if !is_alarm || dataset.is_dismissed(&run) {
                return Err(Refusal::conflict(
                    ErrorCode::NoAlarm,
                    "only a run that failed or found an anomaly can be dismissed, and only once",
                ));
            }
            Event::Dismissed { run, reason }
        }
        Command::GrantException { consumer, account, reason, expires } => {
            authorize(actor, Right::Own(facts), "grant an exception")?;
            if !(0..=366).contains(&(expires - moment.today()).num_days()) {
                return Err(Refusal::invalid("expires", "an exception expires from today to a year from now"));
            }
            if account.is_none() {
                return Err(Refusal::invalid(
                    "account",
                    "name the account that may use the exception, or anyone could give its consumer's name",
                ));
            }
            Event::ExceptionGranted { consumer, account, reason, expires }
        }
        Command::EndException { consumer } => {
            authorize(actor, Right::Own(facts), "end an exception")?;
            if dataset.exceptions.iter().all(|exception| exception.consumer != consumer) {
                return Err(Refusal::conflict(
                    ErrorCode::NoException,
                    format!("`{consumer}` has no exception for this table"),
                ));
            }
            Event::ExceptionEnded { consumer }
        }
        Command::Acknowledge { incident_id, note } => {
            authorize(actor, Right::Build(facts), "take an incident on")?;
            if dataset.incident.as_ref().is_none_or(|open| open.incident_id != incident_id) {
                return Err(Refusal::conflict(ErrorCode::WrongStatus, format!("{incident_id} is closed")));
            }
            let earlier = dataset.incident.as_ref().and_then(|open| open.note.clone());
            let earlier = earlier.filter(|earlier| note.as_ref().is_none_or(|note| !note.contains(earlier)));
            let note = earlier.into_iter().chain(note).reduce(|earlier, note| format!("{earlier}\n{note}"));
            Event::IncidentAcknowledged { incident_id, note }
        }
        Command::RecordFix { incident_id, fix } => {
            authorize(actor, Right::Build(facts), "record a fix")?;
            Event::FixRecorded { incident_id, fix }
        }
    };
    Ok(vec![event])
}

fn check_replacement(facts: &Facts, replacement: Option<Fqn>) -> Result<Option<Fqn>, Refusal> {
    match replacement {
        Some(other) if other.key() == facts.dataset.fqn.key() => {
            Err(Refusal::invalid("replaced_by", "a table cannot replace itself"))
        }
        other => Ok(other),
    }
}

/// The certification that a command names, if it is the table's newest and in one of these statuses.
fn current<'a>(facts: &'a Facts, cert_id: &str, allowed: &[Status], verb: &str) -> Result<&'a Certification, Refusal> {
    let found = match facts.dataset.certification.as_ref().filter(|cert| cert.cert_id == cert_id) {
        Some(cert) if allowed.contains(&cert.status) => return Ok(cert),
        Some(cert) => format!(
            "its status is {}{}",
            cert.status.name(),
            cert.reason.as_ref().map(|why| format!(" ({why})")).unwrap_or_default()
        ),
        None => "it has ended, and the table has a newer one".to_owned(),
    };
    Err(Refusal::conflict(ErrorCode::WrongStatus, format!("{cert_id} cannot be {verb}: {found}")))
}
