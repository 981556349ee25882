//! Sets a table's owner, steward, domain and policy.

use chrono::NaiveDate;

use crate::ErrorCode;
use crate::{Actor, Event, Facts, Policy, Refusal, Right, Role, Settings, authorize};

pub(super) fn name_people(
    facts: &Facts,
    owner: Option<String>,
    steward: Option<String>,
    actor: &Actor,
) -> Result<Vec<Event>, Refusal> {
    if !actor.has(Role::Admin) {
        authorize(actor, Right::Own(facts), "name its people, as an admin may")?;
        if facts.dataset.owner.as_ref().is_some_and(|owner| *owner != actor.email) {
            return Err(Refusal::forbidden("only its owner or an admin may name its people, and not a deputy"));
        }
        // A table's named owner and steward may see its rows.
        authorize(actor, Right::ReadSource(facts), "name the people of its tables, as an admin may")?;
    }
    let dataset = &facts.dataset;
    // Otherwise a badge that is amber because its owner has left would turn green with no owner at all.
    if owner.is_none() && dataset.owner.is_some() && dataset.certified().is_some() {
        return Err(Refusal::invalid("owner", "a certified table keeps an owner; name another"));
    }
    let is_change = (&owner, &steward) != (&dataset.owner, &dataset.steward);
    Ok(is_change.then_some(Event::PeopleNamed { owner, steward }).into_iter().collect())
}

pub(super) fn hand_over(facts: &Facts, person: &str, successor: &Actor, actor: &Actor) -> Result<Event, Refusal> {
    must_be_theirs(person, actor)?;
    if !actor.has(Role::Admin) {
        must_read(facts, successor, "successor")?;
    }
    let [owner, steward] = [&facts.dataset.owner, &facts.dataset.steward]
        .map(|named| named.clone().map(|named| if named == person { successor.email.clone() } else { named }));
    Ok(Event::PeopleNamed { owner, steward })
}

pub(super) fn name_deputy(
    facts: &Facts,
    person: String,
    deputy: Option<(Actor, NaiveDate, NaiveDate)>,
    actor: &Actor,
) -> Result<Vec<Event>, Refusal> {
    must_be_theirs(&person, actor)?;
    let Some((deputy, from, until)) = deputy else {
        let has_one = facts.dataset.deputies.iter().any(|one| one.person == person);
        return Ok(has_one.then_some(Event::DeputyEnded { person }).into_iter().collect());
    };
    must_read(facts, &deputy, "deputy")?;
    Ok(vec![Event::DeputyNamed { person, deputy: deputy.email, from, until }])
}

fn must_be_theirs(person: &str, actor: &Actor) -> Result<(), Refusal> {
    if actor.email == person { Ok(()) } else { authorize(actor, Right::Administer, "pass on another person's tables") }
}

/// Whoever decides on a table sees its rows.
fn must_read(facts: &Facts, other: &Actor, field: &'static str) -> Result<(), Refusal> {
    let refusal = |_| {
        Refusal::invalid(
            field,
            format!(
                "{} is not among the readers of {}; leave that table out, or ask an admin",
                other.email, facts.dataset.fqn
            ),
        )
    };
    authorize(other, Right::ReadSource(facts), "").map_err(refusal)
}

pub(super) fn configure(
    facts: &Facts,
    settings: Settings,
    policy: &Policy,
    actor: &Actor,
) -> Result<Vec<Event>, Refusal> {
    if !actor.has(Role::Admin) {
        authorize(actor, Right::Own(facts), "set its domain, policy or reprocessing, as an admin may")?;
        if !policy.is_as_strict_as(&facts.policy) {
            let message = format!(
                "`{}` asks for less than `{}` in some way, so only an admin may choose it",
                policy.name, facts.policy.name
            );
            return Err(Refusal::Forbidden { code: ErrorCode::WeakerPolicy, message });
        }
    }
    Ok((settings != facts.dataset.settings).then_some(Event::Configured { settings }).into_iter().collect())
}
