//! Renders policies, accounts, tokens, keys and sources.

use serde_json::{Value, json};

use super::{each, fill, items, line, lines, show, table, tables_listed, title};
use crate::output::printable;

pub fn policies(answer: &Value) -> String {
    let fields = [
        ("owner", "{/owner}"),
        ("review date", "{/review_date}"),
        ("domains", "{/domains}"),
        ("people", "{/people}; an owner alone: {/owner_alone}"),
        ("parts", "{/parts}"),
        ("checks", "{/checks}"),
        (
            "thresholds",
            "streak {/streak_days} days, success rate {/min_success_rate}, coverage {/min_coverage}, score {/min_score}",
        ),
        ("weights", "{/weights}"),
        ("due in", "{/steward_days} business days for the steward, {/owner_days} for the owner"),
        ("watch", "grace {/grace_days} days, row drop {/drop_percent}%, escalation after {/escalate_hours} hours"),
    ];
    let policy = |policy: &Value| {
        let announced: String =
            each(&policy["announced"]).map(|change| fill(change, "\nFrom {/from}:\n") + &impact(change)).collect();
        title(show(&policy["name"]), if policy["is_default"] == true { "the default" } else { "" })
            + &lines(policy, &fields)
            + &announced
    };
    items(answer).into_iter().map(policy).collect::<Vec<_>>().join("\n")
}

pub fn impact(preview: &Value) -> String {
    let changes: String = each(&preview["changes"]).map(|change| line("change", show(change))).collect();
    let row = |table: &Value| {
        let unmet: Vec<_> = each(&table["newly_unmet"]).map(|lack| &lack["message"]).collect();
        json!([table["fqn"], table["owner"], table["steward"], unmet])
    };
    let rows: Vec<_> = each(&preview["tables"]).map(row).collect();
    let columns = [("table", "{/0}"), ("owner", "{/1}"), ("steward", "{/2}"), ("would newly lack", "{/3}")];
    changes + &table(rows.iter().collect(), &columns, "No table is under this policy.")
}

pub fn accounts(answer: &Value) -> String {
    let row = |account: &Value| {
        let kind = if account["is_service"] == true { "service" } else { "person" };
        let state = if account["has_left"] == true {
            "has left"
        } else if account["disabled"] == true {
            "disabled"
        } else {
            kind
        };
        json!([account["email"], account["roles"], account["groups"], state])
    };
    let rows: Vec<_> = items(answer).into_iter().map(row).collect();
    let columns = [("email", "{/0}"), ("roles", "{/1}"), ("groups", "{/2}"), ("kind", "{/3}")];
    table(rows.iter().collect(), &columns, "There are no accounts.")
}

pub fn handover(answer: &Value) -> String {
    let lead = if answer["dry_run"] == true { "This would re-assign" } else { "Re-assigned" };
    tables_listed(lead, &answer["reassigned"]) + &lines(answer, &[("policies", "{/policies}")])
}

pub fn deputy(answer: &Value) -> String {
    tables_listed(
        if answer["dry_run"] == true { "The deputy would decide on" } else { "The deputy decides on" },
        &answer["reassigned"],
    )
}

pub fn no_deputy(answer: &Value) -> String {
    tables_listed(
        if answer["dry_run"] == true { "There would be no deputy for" } else { "There is no deputy for" },
        &answer["reassigned"],
    )
}

pub fn tokens(answer: &Value) -> String {
    let columns = [("id", "{/id}"), ("for", "{/label}"), ("made", "{/created_at}"), ("expires", "{/expires_at}")];
    table(items(answer), &columns, "There is no token.")
}

/// Only the token, so that a shell can capture it.
pub fn token(answer: &Value) -> String {
    fill(answer, "{/token}\n")
}

pub fn keys(answer: &Value) -> String {
    let columns = [
        ("id", "{/id}"),
        ("state", "{/state}"),
        ("from", "{/used_from}"),
        ("until", "{/used_until}"),
        ("key", "{/key}"),
    ];
    table(items(answer), &columns, "There is no key.")
}

pub fn key_change(answer: &Value) -> String {
    let to_renew = each(&answer["tables"]).next().map(|_| tables_listed("A review is open of", &answer["tables"]));
    fill(answer, "The key in use is {/key}\n") + &to_renew.unwrap_or_default()
}

pub fn sources(answer: &Value) -> String {
    let columns = [
        ("source", "{/name}"),
        ("url", "{/url}"),
        ("readers", "{/readers}"),
        ("readers of", "{/readers_of}"),
        ("write-back", "{/write_back}"),
        ("error", "{/error}"),
    ];
    table(items(answer), &columns, "There is no source.")
}

/// Renders the statements as a SQL script.
pub fn write_back(answer: &Value) -> String {
    let statement = |sql: &Value| {
        sql.as_str().unwrap_or_default().split('\n').map(printable).collect::<Vec<_>>().join("\n") + ";\n"
    };
    let table = |entry: &Value| {
        fill(entry, "-- {/table_fqn}: {/error}\n") + &each(&entry["statements"]).map(statement).collect::<String>()
    };
    let script: String = each(&answer["tables"]).map(table).collect();
    let ending = match () {
        () if script.is_empty() => "The catalog shows every badge as it is.",
        () if answer["queued"] == true => "This is in the outbox; `hallmark outbox list` shows how it goes.",
        () => "This was a dry run: nothing was changed.",
    };
    format!("{script}-- {ending}\n")
}
