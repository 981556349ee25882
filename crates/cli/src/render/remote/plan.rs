//! Renders what a folder of contracts changes, as Markdown for a pull request.

use hallmark_text::words;
use serde_json::Value;

use super::{each, show};

/// The longest text that is shown whole.
const MAX_CHARACTERS: usize = 400;

/// Whether one of a table's changes breaks or weakens its contract.
pub fn is_risky(table: &Value) -> bool {
    each(&table["changes"]).any(|change| change["effect"] != "tightens")
}

pub fn markdown(plan: &Value) -> String {
    let mut changed: Vec<_> = each(&plan["tables"])
        .filter(|table| table["action"] != "unchanged" || !table["replaces_proposal_by"].is_null())
        .collect();
    changed.sort_by_key(|table| !is_risky(table));
    let (all, risky) = (each(&plan["tables"]).count() as u64, changed.iter().filter(|table| is_risky(table)).count());
    let title = if plan["applied"] == true { "Applied" } else { "Plan" };
    let mut text = format!("## {title}: changes to {} of {}\n\n", changed.len(), words::counted(all, "contract"));
    if risky > 0 {
        text += &format!("**{} broken or weakened.**\n\n", words::counted(risky as u64, "contract"));
    }
    let errors: String = each(&plan["errors"]).map(|error| format!("- {}\n", code(error))).collect();
    if !errors.is_empty() {
        text += &format!("### Errors\n\nNothing can be applied until these are corrected.\n\n{errors}\n");
    }
    text.extend(changed.into_iter().map(section));
    text + &listed("Only on the server, where they stay", &plan["only_on_server"])
}

fn section(table: &Value) -> String {
    let action = match table["action"].as_str() {
        Some("create") => "It gets its first contract.",
        Some("update") if each(&table["changes"]).next().is_none() => "No rule changes.",
        Some("update") => "The change takes effect at once, since the table is not certified.",
        Some("propose") => "The change is a proposal until the table's owner accepts it.",
        Some("already_proposed") => "This is already proposed, and waits for the table's owner.",
        _ => "The contract in force stays.",
    };
    let replaced = table["replaces_proposal_by"]
        .as_str()
        .map(|_| format!(" The proposal by {} ends.", code(&table["replaces_proposal_by"])));
    let row = |change: &Value| {
        let effect = show(&change["effect"]);
        let cells = ["id", "before", "after"].map(|key| code(&change[key]).replace('|', "\\|"));
        format!("| {} | {} |\n", if effect == "tightens" { effect } else { format!("**{effect}**") }, cells.join(" | "))
    };
    let rows: String = each(&table["changes"]).map(row).collect();
    let changes =
        if rows.is_empty() { rows } else { format!("| Effect | Rule | Before | After |\n|---|---|---|---|\n{rows}\n") };
    let reached = [
        ("Certified tables downstream", "certified_downstream"),
        ("Dashboards downstream", "dashboards"),
        ("People who rely on it", "people"),
    ];
    let reached: String = reached.into_iter().map(|(label, key)| listed(label, &table[key])).collect();
    format!(
        "### {}\n\nFrom {}. {action}{}\n\n{changes}{reached}",
        code(&table["table_fqn"]),
        code(&table["path"]),
        replaced.unwrap_or_default()
    )
}

fn listed(label: &str, names: &Value) -> String {
    let names: Vec<_> = each(names).map(code).collect();
    if names.is_empty() { String::new() } else { format!("{label}: {}\n\n", names.join(", ")) }
}

/// A code span, in which no text is taken for Markdown, HTML or a mention.
fn code(value: &Value) -> String {
    let whole = crate::output::printable(value.as_str().unwrap_or_default());
    let text = if whole.chars().count() > MAX_CHARACTERS {
        whole.chars().take(MAX_CHARACTERS).chain(['…']).collect()
    } else {
        whole
    };
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    match fence.len() {
        _ if text.is_empty() => text,
        1 => format!("`{text}`"),
        _ => format!("{fence} {text} {fence}"),
    }
}
