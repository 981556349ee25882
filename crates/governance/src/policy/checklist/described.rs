//! The checklist's documentation, ownership and classification parts.

use hallmark_contract::{ColumnOutline, Outline};
use hallmark_text::words;

use super::{Lacks, UnmetCode};
use crate::Facts;

const MAX_NAMED: usize = 10;

pub(super) fn documentation(facts: &Facts) -> Lacks {
    let (none, terms) = (Outline::default(), facts.dataset.live().map(|cert| &cert.terms));
    let outline = facts.outline.as_deref().unwrap_or(&none);
    let has_limitations = outline.limitations.is_some() || terms.is_some_and(|terms| terms.known_limitations.is_some());
    let lacks = [
        (outline.purpose.is_some(), UnmetCode::NoPurpose, "the contract gives no purpose", "add `description.purpose`"),
        (
            outline.description.is_some(),
            UnmetCode::NoDescription,
            "the table is not described",
            "add its `description` in the contract",
        ),
        (
            terms.is_some_and(|terms| terms.pipeline_notes.is_some()),
            UnmetCode::NoPipelineNotes,
            "the request has no pipeline notes",
            "give `pipeline_notes` with the request",
        ),
        (
            has_limitations,
            UnmetCode::NoLimitations,
            "no known limitations are given",
            "give `known_limitations` with the request, or add `description.limitations`",
        ),
    ];
    let lacks = lacks
        .into_iter()
        .filter(|(is_met, ..)| !is_met)
        .map(|(_, code, message, remedy)| (code, message.to_owned(), remedy));
    let columns = lacking(facts, |column| column.is_described, "description");
    lacks
        .chain(
            columns
                .map(|message| (UnmetCode::ColumnsUndescribed, message, "give each a `description` in the contract")),
        )
        .collect()
}

pub(super) fn ownership(facts: &Facts) -> Lacks {
    let (dataset, mut lacks) = (&facts.dataset, Vec::new());
    let remedy = "have its owner or an admin name one";
    for (code, role, named) in
        [(UnmetCode::NoOwner, "owner", &dataset.owner), (UnmetCode::NoSteward, "steward", &dataset.steward)]
    {
        match named {
            None => lacks.push((code, format!("the table has no named {role}"), remedy)),
            Some(named) if dataset.departed.contains(named) => {
                lacks.push((code, format!("its {role}, {named}, has left"), remedy))
            }
            Some(_) => {}
        }
    }
    if facts.policy.needs_three_people() && dataset.owner.is_some() && dataset.owner == dataset.steward {
        lacks.push((
            UnmetCode::OnePersonInTwoRoles,
            "its owner is also its steward".to_owned(),
            "name another steward",
        ));
    }
    lacks
}

pub(super) fn classification(facts: &Facts) -> Lacks {
    let columns = lacking(facts, |column| column.classification.is_some(), "classification");
    columns
        .map(|message| (UnmetCode::ColumnsUnclassified, message, "give each a `classification` in the contract"))
        .into_iter()
        .collect()
}

/// Lists the columns for which `has` is false, and those that the table has but the contract leaves out.
fn lacking(facts: &Facts, has: fn(&ColumnOutline) -> bool, what: &str) -> Option<String> {
    let Some(outline) = &facts.outline else { return Some(format!("with no contract, no column has a {what}")) };
    let stored = facts.evidence.conclusive.iter().flat_map(|run| &run.columns).map(|column| &column.name);
    let declared = outline.columns.iter().filter(|column| !has(column)).map(|column| &column.label);
    let names: Vec<_> = declared.chain(stored.filter(|name| outline.column(name).is_none())).collect();
    let more = if names.len() > MAX_NAMED { format!(", and {} more", names.len() - MAX_NAMED) } else { String::new() };
    (!names.is_empty()).then(|| format!("there is no {what} of {}{more}", words::quoted(names.iter().take(MAX_NAMED))))
}
