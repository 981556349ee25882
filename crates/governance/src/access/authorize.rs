//! The permission check. A refusal says who does have the permission.

use crate::ErrorCode;
use crate::{Actor, Facts, Refusal, Role};

/// The permission that an action needs. A permission on one table carries that table's [`Facts`].
#[derive(Clone, Copy)]
pub enum Right<'a> {
    /// Being an engineer, a steward or an owner, or being the table's named steward or owner.
    Build(&'a Facts),
    /// [`Build`](Self::Build) and [`ReadSource`](Self::ReadSource), since a rule's results reveal something of the rows.
    WriteRules(&'a Facts),
    ReadSource(&'a Facts),
    /// Being the table's steward or its owner.
    Review(&'a Facts),
    Steward(&'a Facts),
    Own(&'a Facts),
    /// Being an engineer, a steward or an owner, for an action that is not about one table.
    BuildAny,
    Administer,
    Audit,
    /// [`Audit`](Self::Audit), unless the pack is of the actor's own table or report. `who` describes such a person.
    ExportPack {
        is_theirs: bool,
        who: &'a str,
    },
}

/// Refuses an actor who lacks the right. `action` completes the message "only an admin may …".
pub fn authorize(actor: &Actor, right: Right, action: &str) -> Result<(), Refusal> {
    let builders = || "an engineer, a steward or an owner".to_owned();
    let steward = |facts: &Facts| holder("a", "steward", &facts.dataset.steward);
    let owner = |facts: &Facts| holder("an", "owner", &facts.dataset.owner);
    let (is_allowed, who) = match right {
        Right::Build(facts) => (actor.builds(&facts.dataset), builders()),
        Right::WriteRules(facts) => {
            authorize(actor, Right::Build(facts), action)?;
            return authorize(actor, Right::ReadSource(facts), &format!("{action} for its tables"));
        }
        Right::ReadSource(facts) => (
            actor.is_reader(facts.readers.as_deref()) || actor.is_named_on(&facts.dataset),
            format!("a reader of the source `{}`", facts.dataset.fqn.source),
        ),
        Right::Review(facts) => (actor.reviews(&facts.dataset), format!("{} or {}", steward(facts), owner(facts))),
        Right::Steward(facts) => (actor.stewards(&facts.dataset), steward(facts)),
        Right::Own(facts) => (actor.owns(&facts.dataset), owner(facts)),
        Right::BuildAny => (actor.is_builder(), builders()),
        Right::Administer => (actor.has(Role::Admin), "an admin".to_owned()),
        Right::Audit => (actor.exports(), "an auditor or an admin".to_owned()),
        Right::ExportPack { is_theirs, who } => {
            (actor.exports() || is_theirs, format!("an auditor, an admin or {who}"))
        }
    };
    let needs_person = matches!(right, Right::Review(_) | Right::Steward(_) | Right::Own(_));
    let aside = if needs_person && actor.is_service { ", and never a service account" } else { "" };
    is_allowed.then_some(()).ok_or_else(|| Refusal::forbidden(format!("only {who} may {action}{aside}")))
}

/// Allows self-approval only for an owner, and only where the policy permits it.
pub(crate) fn may_act_alone(facts: &Facts, actor: &Actor, involvement: &str) -> Result<bool, Refusal> {
    if actor.owns(&facts.dataset) && facts.policy.owner_alone {
        return Ok(true);
    }
    let message = format!("{involvement}, so someone else must approve it");
    Err(Refusal::Forbidden { code: ErrorCode::SecondPersonNeeded, message })
}

fn holder(article: &str, role: &str, named: &Option<String>) -> String {
    named.as_ref().map_or_else(|| format!("{article} {role}"), |named| format!("the table's {role} ({named})"))
}
