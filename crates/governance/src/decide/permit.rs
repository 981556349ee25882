//! The roles that commands take, with a refusal that says who has them.

use crate::{Actor, Facts, Refusal};

pub fn must_build(facts: &Facts, actor: &Actor, action: &str) -> Result<(), Refusal> {
    must(actor.builds(&facts.dataset), "an engineer, a steward or an owner", action, "")
}

/// A rule's results tell of the rows, so writing one takes the right to read the source.
pub fn must_write_rules(facts: &Facts, actor: &Actor) -> Result<(), Refusal> {
    must_build(facts, actor, "write a contract")?;
    must_read_source(facts, actor, "write a contract for its tables")
}

pub(super) fn must_read_source(facts: &Facts, actor: &Actor, action: &str) -> Result<(), Refusal> {
    let may = actor.is_reader(facts.readers.as_deref()) || actor.is_named_on(&facts.dataset);
    must(may, &format!("a reader of the source `{}`", facts.dataset.fqn.source), action, "")
}

pub fn must_review(facts: &Facts, actor: &Actor, action: &str) -> Result<(), Refusal> {
    let who = format!("{} or {}", holder("steward", &facts.dataset.steward), holder("owner", &facts.dataset.owner));
    must(actor.reviews(&facts.dataset), &who, action, in_person(actor))
}

pub(super) fn must_steward(facts: &Facts, actor: &Actor, action: &str) -> Result<(), Refusal> {
    must(actor.stewards(&facts.dataset), &holder("steward", &facts.dataset.steward), action, in_person(actor))
}

pub(super) fn must_own(facts: &Facts, actor: &Actor, action: &str) -> Result<(), Refusal> {
    must(actor.owns(&facts.dataset), &holder("owner", &facts.dataset.owner), action, in_person(actor))
}

/// Lets an owner, and only an owner, judge their own work, where the policy allows it.
pub(super) fn alone(facts: &Facts, actor: &Actor, involvement: &str) -> Result<bool, Refusal> {
    if actor.owns(&facts.dataset) && facts.policy.owner_alone {
        return Ok(true);
    }
    Err(Refusal::Forbidden {
        code: "second_person_needed",
        message: format!("{involvement}, so someone else must approve it"),
    })
}

fn must(may: bool, who: &str, action: &str, aside: &str) -> Result<(), Refusal> {
    may.then_some(()).ok_or_else(|| Refusal::forbidden(format!("only {who} may {action}{aside}")))
}

fn holder(role: &str, named: &Option<String>) -> String {
    let article = if role.starts_with('o') { "an" } else { "a" };
    named.as_ref().map_or_else(|| format!("{article} {role}"), |named| format!("the table's {role} ({named})"))
}

fn in_person(actor: &Actor) -> &'static str {
    if actor.is_service { ", and never a service account" } else { "" }
}
