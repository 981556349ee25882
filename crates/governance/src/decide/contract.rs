//! Changing a table's contract. A certified table stays measured under the rules that were approved.

use super::{approve, must_build, must_own};
use crate::{Actor, Event, Facts, Refusal, Status};

pub(super) fn put(facts: &Facts, digest: String, rules: String, actor: &Actor) -> Result<Vec<Event>, Refusal> {
    must_build(facts, actor, "write a contract")?;
    let dataset = &facts.dataset;
    let is_certified = dataset.certification.as_ref().is_some_and(|own| own.status == Status::Certified);
    Ok(match &dataset.contract {
        Some(own) if own.digest == digest && dataset.proposal.is_none() => Vec::new(),
        Some(own) if own.rules == rules => vec![Event::ContractSet { digest, rules, author: own.author.clone() }],
        Some(_) if is_certified && dataset.proposal.as_ref().is_some_and(|proposal| proposal.digest == digest) => {
            Vec::new()
        }
        Some(_) if is_certified => vec![Event::ContractProposed { digest, rules }],
        _ => vec![Event::ContractSet { digest, rules, author: actor.email.clone() }],
    })
}

pub(super) fn accept(facts: &Facts, seen: Option<String>, actor: &Actor) -> Result<Vec<Event>, Refusal> {
    must_own(facts, actor, "accept a change to its rules")?;
    let none = || Refusal::conflict("no_proposal", "no change to the table's rules is waiting");
    let proposal = facts.dataset.proposal.clone().ok_or_else(none)?;
    if seen.is_some_and(|seen| seen != proposal.digest) {
        return Err(Refusal::conflict(
            "stale_revision",
            "the proposal has changed; look at it again before you accept it",
        ));
    }
    if proposal.author == actor.email {
        approve::alone(facts, actor, "you wrote this proposal")?;
    }
    Ok(vec![Event::ContractSet { digest: proposal.digest, rules: proposal.rules, author: proposal.author }])
}
