//! What to do about a reason or an unmet part, for someone who has only the portal.

use hallmark_governance::{Reason, Unmet};

use super::{contract_path, table_path};
use crate::portal::address::link;

pub struct Remedy {
    pub words: &'static str,
    /// A link's words, and where it leads.
    pub link: Option<(&'static str, String)>,
}

pub fn of_unmet(unmet: &Unmet, table: &str) -> Remedy {
    let page = table_path(table);
    let edit = ("Edit the contract", format!("{}/edit", contract_path(table)));
    let (words, link) = match unmet.code {
        "no_contract" => ("start one from the table's profile", Some(("Write a contract", edit.1))),
        "no_run" if unmet.remedy.contains('`') => ("have its pipeline report one", None),
        "coverage_low" => ("close the gaps in its lineage", Some(("See the gaps", format!("{page}#lineage")))),
        "no_pipeline_notes" | "no_limitations" => {
            ("give them with the request", Some(("Open the request", certify_path(table))))
        }
        "no_sla"
        | "checks_missing"
        | "no_purpose"
        | "no_description"
        | "columns_undescribed"
        | "columns_unclassified" => (unmet.remedy, Some(edit)),
        "no_owner" | "no_steward" | "one_person_in_two_roles" => {
            (unmet.remedy, Some(("Name its people", format!("{page}/settings"))))
        }
        "run_failed" | "run_error" => (unmet.remedy, Some(("See the checks", format!("{page}#checks")))),
        _ => (unmet.remedy, None),
    };
    Remedy { words, link }
}

pub fn of_reason(reason: &Reason, table: &str) -> Remedy {
    let link = match (reason.code, reason.path.first()) {
        (_, Some(upstream)) => ("See that table", table_path(upstream)),
        ("run_failed" | "no_recent_pass" | "sla_lapsed", _) => {
            ("See the checks", format!("{}#checks", table_path(table)))
        }
        ("owner_left", _) => ("Name its people", format!("{}/settings", table_path(table))),
        _ => ("Open the review", review_path(table)),
    };
    Remedy { words: reason.remedy, link: Some(link) }
}

pub fn review_path(table: &str) -> String {
    link("/governance/approvals", [("table_fqn", table)])
}

pub fn certify_path(table: &str) -> String {
    link("/portal/certify", [("table_fqn", table)])
}
