//! From a command to its events.

mod approve;
mod contract;
mod request;

pub use approve::{Approval, may_review};
use hallmark_contract::Outcome;
pub use request::Request;

use crate::{Actor, Certification, Event, Facts, Fqn, Moment, Refusal, Role, Status, standing};

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    Request(Request),
    Withdraw {
        cert_id: String,
    },
    Approve(Approval),
    Reject {
        cert_id: String,
        reviewer_notes: Option<String>,
        revision: Option<u64>,
    },
    Renew(Approval),
    Deprecate {
        cert_id: String,
        reason: String,
        replaced_by: Option<Fqn>,
    },
    Revoke {
        cert_id: String,
        reason: String,
        expected_resolution: Option<String>,
    },
    PutContract {
        digest: String,
        rules: String,
    },
    /// `digest` is that of the proposal which the owner saw.
    AcceptContract {
        digest: Option<String>,
    },
    NamePeople {
        owner: Option<String>,
        steward: Option<String>,
    },
}

/// The events that `command` gives, if `actor` may give it now. The facts must be [settled](settle).
pub fn decide(facts: &Facts, command: Command, actor: &Actor, moment: Moment) -> Result<Vec<Event>, Refusal> {
    let dataset = &facts.dataset;
    match command {
        Command::Request(request) => request::request(facts, request, actor, moment),
        Command::Approve(approval) => approve::approve(facts, approval, actor, moment),
        Command::Renew(approval) => approve::renew(facts, approval, actor, moment),
        Command::PutContract { digest, rules } => contract::put(facts, digest, rules, actor),
        Command::AcceptContract { digest } => contract::accept(facts, digest, actor),
        Command::Withdraw { cert_id } => {
            let is_requester =
                dataset.certification.as_ref().is_some_and(|own| own.requested_by.as_ref() == Some(&actor.email));
            if !is_requester {
                must_review(facts, actor, "withdraw another's request")?;
            }
            current(facts, &cert_id, &[Status::PendingReview], "withdrawn")?;
            Ok(vec![Event::Withdrawn { cert_id }])
        }
        Command::Reject { cert_id, reviewer_notes, revision } => {
            must_review(facts, actor, "reject a request")?;
            unmoved(current(facts, &cert_id, &[Status::PendingReview], "rejected")?, revision)?;
            Ok(vec![Event::Rejected { cert_id, reviewer_notes }])
        }
        Command::Deprecate { cert_id, reason, replaced_by } => {
            must_review(facts, actor, "deprecate it")?;
            current(facts, &cert_id, &[Status::Draft, Status::PendingReview, Status::Certified], "deprecated")?;
            if replaced_by.as_ref().is_some_and(|other| other.key() == dataset.fqn.key()) {
                return Err(Refusal::Invalid {
                    field: "replaced_by",
                    message: "a table cannot replace itself".to_owned(),
                });
            }
            Ok(vec![Event::Deprecated { cert_id, reason: Some(reason), replaced_by }])
        }
        Command::Revoke { cert_id, reason, expected_resolution } => {
            must_own(facts, actor, "revoke its certification")?;
            current(facts, &cert_id, &[Status::Certified], "revoked")?;
            Ok(vec![Event::Revoked { cert_id, reason, expected_resolution }])
        }
        Command::NamePeople { owner, steward } => {
            if !actor.has(Role::Admin) {
                must_own(facts, actor, "name its people, as an admin may")?;
            }
            let is_change = (&owner, &steward) != (&dataset.owner, &dataset.steward);
            Ok(is_change.then_some(Event::PeopleNamed { owner, steward }).into_iter().collect())
        }
    }
}

/// The next event that time or a run has caused and the log lacks. Apply it and ask again, until there is none.
pub fn settle(facts: &Facts, moment: Moment) -> Option<Event> {
    let dataset = &facts.dataset;
    if let Some(own) = &dataset.certification
        && let Some(expiry_date) = own.lapsed_on(moment.today())
    {
        return Some(Event::Expired { cert_id: own.cert_id.clone(), expiry_date });
    }
    if let Some(run) = &facts.evidence.latest {
        let verdict = (run.outcome, if run.outcome == Outcome::Failed { run.failed.clone() } else { Vec::new() });
        if dataset.logged_verdict.as_ref() != Some(&verdict) {
            return Some(Event::VerdictChanged { run: run.id.clone(), outcome: verdict.0, failed: verdict.1 });
        }
    }
    let badge = standing(facts, moment).badge;
    let (state, reasons) = (badge.state, badge.reasons.iter().map(|reason| reason.code.to_owned()).collect::<Vec<_>>());
    // A move between the other statuses is told in full by its own event.
    let is_news = match &dataset.logged_badge {
        Some((logged, codes)) if is_of_certified(*logged) => (*logged, codes) != (state, &reasons),
        _ => is_of_certified(state),
    };
    is_news.then_some(Event::BadgeChanged { state, reasons })
}

fn is_of_certified(state: crate::BadgeState) -> bool {
    matches!(state, crate::BadgeState::Certified | crate::BadgeState::AtRisk)
}

/// The certification that a command names, if it is the table's newest and in one of these statuses.
fn current<'a>(facts: &'a Facts, cert_id: &str, allowed: &[Status], verb: &str) -> Result<&'a Certification, Refusal> {
    let found = match facts.dataset.certification.as_ref().filter(|own| own.cert_id == cert_id) {
        Some(own) if allowed.contains(&own.status) => return Ok(own),
        Some(own) => format!("its status is {}", own.status.name()),
        None => "it has ended, and the table has a newer one".to_owned(),
    };
    Err(Refusal::conflict("wrong_status", format!("{cert_id} cannot be {verb}: {found}")))
}

fn unmoved(certification: &Certification, seen: Option<u64>) -> Result<(), Refusal> {
    match seen.filter(|seen| *seen != certification.revision) {
        Some(seen) => {
            let message = format!(
                "the request or its evidence has changed since revision {seen}; look at it again before you decide"
            );
            Err(Refusal::conflict("stale_revision", message))
        }
        None => Ok(()),
    }
}

fn must_build(facts: &Facts, actor: &Actor, action: &str) -> Result<(), Refusal> {
    let refusal = || Refusal::forbidden(format!("only an engineer, a steward or an owner may {action}"));
    actor.builds(&facts.dataset).then_some(()).ok_or_else(refusal)
}

fn must_review(facts: &Facts, actor: &Actor, action: &str) -> Result<(), Refusal> {
    let dataset = &facts.dataset;
    let (steward, owner) = (holder("steward", &dataset.steward), holder("owner", &dataset.owner));
    let refusal = || Refusal::forbidden(format!("only {steward} or {owner} may {action}{}", in_person(actor)));
    (actor.stewards(dataset) || actor.owns(dataset)).then_some(()).ok_or_else(refusal)
}

fn must_own(facts: &Facts, actor: &Actor, action: &str) -> Result<(), Refusal> {
    let refusal = || {
        Refusal::forbidden(format!("only {} may {action}{}", holder("owner", &facts.dataset.owner), in_person(actor)))
    };
    actor.owns(&facts.dataset).then_some(()).ok_or_else(refusal)
}

fn holder(role: &str, named: &Option<String>) -> String {
    let article = if role.starts_with('o') { "an" } else { "a" };
    named.as_ref().map_or_else(|| format!("{article} {role}"), |named| format!("the table's {role} ({named})"))
}

fn in_person(actor: &Actor) -> &'static str {
    if actor.is_service { ", and never a service account" } else { "" }
}
