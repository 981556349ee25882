//! Advice and portal links for fixing a badge's reason or an unmet checklist part.

use hallmark_governance::{Actor, Dataset, Reason, ReasonClass, ReasonCode, Role, Unmet, UnmetCode};

use super::{contract_path, table_path};
use crate::portal::address::link;

pub struct Remedy {
    pub words: &'static str,
    /// A link's label and URL.
    pub link: Option<(&'static str, String)>,
}

pub fn of_unmet(unmet: &Unmet, table: &str) -> Remedy {
    let page = table_path(table);
    let edit = ("Edit the contract", format!("{}/edit", contract_path(table)));
    let (words, link) = match unmet.code {
        UnmetCode::NoContract => ("start one from the table's profile", Some(("Write a contract", edit.1))),
        UnmetCode::NoRun if unmet.remedy.contains('`') => ("have its pipeline report one", None),
        UnmetCode::CoverageLow => ("close the gaps in its lineage", Some(("See the gaps", format!("{page}#lineage")))),
        UnmetCode::NoPipelineNotes | UnmetCode::NoLimitations => {
            ("give them with the request", Some(("Open the request", certify_path(table))))
        }
        UnmetCode::NoSla
        | UnmetCode::ChecksMissing
        | UnmetCode::NoPurpose
        | UnmetCode::NoDescription
        | UnmetCode::ColumnsUndescribed
        | UnmetCode::ColumnsUnclassified => (unmet.remedy, Some(edit)),
        UnmetCode::NoOwner | UnmetCode::NoSteward | UnmetCode::OnePersonInTwoRoles => {
            (unmet.remedy, Some(("Name its people", format!("{page}/settings"))))
        }
        UnmetCode::RunFailed | UnmetCode::RunError => {
            (unmet.remedy, Some(("See the checks", format!("{page}#checks"))))
        }
        _ => (unmet.remedy, None),
    };
    Remedy { words, link }
}

/// Whether the viewer could do what a reason's remedy says.
pub fn is_for(reason: &Reason, actor: &Actor, dataset: &Dataset) -> bool {
    match (reason.code, reason.class) {
        (ReasonCode::OwnerLeft, _) => actor.has(Role::Admin),
        (_, ReasonClass::Data) => actor.builds(dataset),
        (_, ReasonClass::Process) => actor.reviews(dataset),
    }
}

/// What happens next, for a reader who can do nothing about it.
pub fn outlook(reason: &Reason) -> String {
    let person = reason.responsible.as_deref().unwrap_or("Its team");
    match (reason.code, reason.class) {
        (ReasonCode::OwnerLeft, _) => "An admin must name a new owner.".to_owned(),
        (code, _) if code.is_upstream() => {
            format!("{person} must put that table right. This then clears by itself.")
        }
        (_, ReasonClass::Data) => format!("{person} must fix this. It clears by itself when a run passes."),
        (_, ReasonClass::Process) => {
            format!("{person} must review the table, and then renews or ends its certification.")
        }
    }
}

pub fn of_reason(reason: &Reason, table: &str) -> Remedy {
    let link = match (reason.code, reason.path.first()) {
        (_, Some(upstream)) => ("See that table", table_path(upstream)),
        (
            ReasonCode::RunFailed
            | ReasonCode::LoadFailing
            | ReasonCode::RunError
            | ReasonCode::SourceUnreachable
            | ReasonCode::NoRecentPass
            | ReasonCode::SlaLapsed,
            _,
        ) => ("See the checks", format!("{}#checks", table_path(table))),
        (ReasonCode::OwnerLeft, _) => ("Name its people", format!("{}/settings", table_path(table))),
        _ => ("Open the review", review_path(table)),
    };
    Remedy { words: reason.remedy, link: Some(link) }
}

pub fn review_path(table: &str) -> String {
    link("/governance/approvals", [("table_fqn", table)])
}

/// Shows a table's proposals, and nothing else that waits.
pub fn proposal_path(table: &str) -> String {
    link("/governance/approvals", [("table_fqn", table), ("show", "proposals")])
}

pub fn certify_path(table: &str) -> String {
    link("/portal/certify", [("table_fqn", table)])
}
