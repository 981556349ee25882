//! Changes to a table's contract and schedule. On a certified table they are proposals until accepted.

use crate::ErrorCode;
use chrono::{DateTime, Utc};

use crate::access::authorize::may_act_alone;
use crate::{Actor, Event, Facts, Refresh, Refusal, Right, Role, Subject, authorize};

/// Whether `actor` may accept a proposal by `author`.
pub(crate) fn may_accept(facts: &Facts, actor: &Actor, author: &str) -> Result<(), Refusal> {
    let is_the_owners = facts.dataset.owner.as_deref() == Some(author);
    if !(is_the_owners && actor.email != author && actor.has(Role::Owner) && !actor.is_service) {
        authorize(actor, Right::Own(facts), "accept a change to its rules or schedule")?;
    }
    if actor.email == author {
        may_act_alone(facts, actor, "you wrote this proposal").map(std::mem::drop)
    } else {
        Ok(())
    }
}

pub(super) fn put_contract(
    facts: &Facts,
    digest: String,
    rules: String,
    [declassifies, declassifies_proposal]: [bool; 2],
    actor: &Actor,
) -> Result<Vec<Event>, Refusal> {
    authorize(actor, Right::WriteRules(facts), "write a contract")?;
    let dataset = &facts.dataset;
    // Loosening a classification unmasks cells at once, so an engineer only proposes it, even on an uncertified table.
    let needs_acceptance = dataset.certified().is_some() || (declassifies && !actor.reviews(dataset));
    Ok(match &dataset.contract {
        Some(current) if current.rules == rules && !(declassifies && needs_acceptance) => {
            let is_taken_back = dataset.proposal.as_ref().is_some_and(|proposal| proposal.author == actor.email);
            let dropped = is_taken_back.then_some(Event::ProposalDropped { subject: Subject::Contract, reason: None });
            let described = (current.digest != digest).then(|| Event::ContractSet {
                digest,
                rules,
                author: current.author.clone(),
                declassifies,
            });
            dropped.into_iter().chain(described).collect()
        }
        Some(_) if dataset.proposal.as_ref().is_some_and(|proposal| proposal.digest == digest) => Vec::new(),
        Some(_) if needs_acceptance => {
            let described =
                dataset.proposal.as_ref().filter(|proposal| proposal.rules == rules && !declassifies_proposal);
            let author = described.map(|proposal| proposal.author.clone()).filter(|author| *author != actor.email);
            vec![Event::ContractProposed { digest, rules, author }]
        }
        _ => vec![Event::ContractSet { digest, rules, author: actor.email.clone(), declassifies: false }],
    })
}

pub(super) fn put_refresh(facts: &Facts, refresh: Option<Refresh>, actor: &Actor) -> Result<Vec<Event>, Refusal> {
    if !actor.has(Role::Admin) {
        authorize(actor, Right::Build(facts), "set its schedule")?;
    }
    let dataset = &facts.dataset;
    let is_author = dataset.refresh_proposal.as_ref().is_some_and(|proposal| proposal.author == actor.email);
    Ok(match dataset.certified() {
        _ if dataset.refresh == refresh && is_author => {
            vec![Event::ProposalDropped { subject: Subject::Refresh, reason: None }]
        }
        _ if dataset.refresh == refresh
            || dataset.refresh_proposal.as_ref().is_some_and(|proposal| proposal.refresh == refresh) =>
        {
            Vec::new()
        }
        Some(_) => vec![Event::ScheduleProposed { refresh }],
        None => vec![Event::ScheduleSet { refresh, author: actor.email.clone() }],
    })
}

pub(super) fn accept(facts: &Facts, subject: Subject, seen: Option<String>, actor: &Actor) -> Result<Event, Refusal> {
    let dataset = &facts.dataset;
    may_accept(facts, actor, author(facts, subject)?)?;
    check_unchanged(facts, subject, seen)?;
    match (subject, dataset.proposal.clone(), dataset.refresh_proposal.clone()) {
        (Subject::Contract, Some(proposal), _) => {
            // If the rules are unchanged, only a loosened classification could have needed a proposal.
            let declassifies = dataset.rules() == Some(&proposal.rules);
            Ok(Event::ContractSet {
                digest: proposal.digest,
                rules: proposal.rules,
                author: proposal.author,
                declassifies,
            })
        }
        (_, _, Some(proposal)) => Ok(Event::ScheduleSet { refresh: proposal.refresh, author: proposal.author }),
        _ => Err(no_proposal()),
    }
}

/// `seen` is the digest of a proposed contract, or the time of a proposed schedule.
fn check_unchanged(facts: &Facts, subject: Subject, seen: Option<String>) -> Result<(), Refusal> {
    let is_waiting = |seen: String| match subject {
        Subject::Contract => facts.dataset.proposal.as_ref().is_some_and(|proposal| proposal.digest == seen),
        Subject::Refresh => facts
            .dataset
            .refresh_proposal
            .as_ref()
            .is_some_and(|proposal| seen.parse::<DateTime<Utc>>() == Ok(proposal.at)),
    };
    let stale =
        || Refusal::conflict(ErrorCode::StaleRevision, "the proposal has changed; look at it again before you decide");
    seen.is_none_or(is_waiting).then_some(()).ok_or_else(stale)
}

pub(super) fn drop(
    facts: &Facts,
    subject: Subject,
    reason: Option<String>,
    seen: Option<String>,
    actor: &Actor,
) -> Result<Event, Refusal> {
    let author = author(facts, subject)?;
    if actor.email != author {
        may_accept(facts, actor, author)?;
    }
    check_unchanged(facts, subject, seen)?;
    Ok(Event::ProposalDropped { subject, reason })
}

fn author(facts: &Facts, subject: Subject) -> Result<&str, Refusal> {
    let author = match subject {
        Subject::Contract => facts.dataset.proposal.as_ref().map(|proposal| proposal.author.as_str()),
        Subject::Refresh => facts.dataset.refresh_proposal.as_ref().map(|proposal| proposal.author.as_str()),
    };
    author.ok_or_else(no_proposal)
}

fn no_proposal() -> Refusal {
    Refusal::conflict(ErrorCode::NoProposal, "no such change is waiting")
}
