//! The actions that a viewer may take on a table, as a menu.

use askama::Template;
use hallmark_governance::{Action, Dataset, Status};

use super::remedies::{certify_path, review_path};
use super::{Markup, contract_path, icon, table_path, unique};

#[derive(Clone)]
pub struct ActionLink {
    pub action: Action,
    pub words: &'static str,
    pub path: String,
}

#[derive(Template)]
#[template(path = "parts/menu.html")]
struct Menu<'a> {
    table: &'a str,
    offers: &'a [ActionLink],
}

/// Leaves out `Action::Run`, which has its own button.
pub fn offers(actions: &[Action], dataset: &Dataset) -> Vec<ActionLink> {
    let name = dataset.fqn.to_string();
    let form = |form: &str| format!("{}/{form}", table_path(&name));
    let offer = |action: &Action| {
        let (words, path) = match action {
            Action::Request if dataset.status() == Some(Status::Draft) => ("Edit or submit", certify_path(&name)),
            Action::Request => ("Request certification", certify_path(&name)),
            Action::Review => ("Review", review_path(&name)),
            Action::Renew => ("Renew", review_path(&name)),
            Action::Withdraw => ("Withdraw", form("withdraw")),
            Action::OpenReview => ("Open a review", form("review")),
            Action::CorrectNotes => ("Correct its notes", form("notes")),
            Action::Deprecate => ("Deprecate", form("deprecate")),
            Action::Revoke => ("Revoke", form("revoke")),
            Action::WriteContract if dataset.contract.is_none() => {
                ("Write a contract", format!("{}/edit", contract_path(&name)))
            }
            Action::WriteContract => ("Edit the contract", format!("{}/edit", contract_path(&name))),
            Action::Schedule => ("Set the schedule", form("schedule")),
            Action::Configure => ("People and policy", form("settings")),
            Action::GrantException => ("Grant an exception", form("exception")),
            Action::DeclareBackfill => ("Declare a backfill", form("backfill")),
            Action::Rename => ("Rename or move", form("rename")),
            Action::Remove => ("Remove", form("remove")),
            Action::Run => return None,
        };
        Some(ActionLink { action: *action, words, path })
    };
    actions.iter().filter_map(offer).collect()
}

pub fn menu(table: &str, offers: &[ActionLink]) -> Markup {
    Markup::of(Menu { table, offers })
}
