//! Policies, accounts, tokens, keys and sources.

use serde_json::{Value, json};

use super::{each, fill, items, line, lines, say, table, tables_listed, title};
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
    let policy = |own: &Value| {
        let announced: String =
            each(&own["announced"]).map(|change| fill(change, "\nFrom {/from}:\n") + &impact(change)).collect();
        title(say(&own["name"]), if own["is_default"] == true { "the default" } else { "" })
            + &lines(own, &fields)
            + &announced
    };
    items(answer).into_iter().map(policy).collect::<Vec<_>>().join("\n")
}

pub fn impact(own: &Value) -> String {
    let changes: String = each(&own["changes"]).map(|change| line("change", say(change))).collect();
    let row = |table: &Value| {
        json!([
            table["fqn"],
            table["owner"],
            table["steward"],
            each(&table["newly_unmet"]).map(|lack| &lack["message"]).collect::<Vec<_>>()
        ])
    };
    let rows: Vec<_> = each(&own["tables"]).map(row).collect();
    let columns = [("table", "{/0}"), ("owner", "{/1}"), ("steward", "{/2}"), ("would newly lack", "{/3}")];
    changes + &table(rows.iter().collect(), &columns, "No table is under this policy.")
}

pub fn accounts(answer: &Value) -> String {
    let row = |own: &Value| {
        let kind = if own["is_service"] == true { "service" } else { "person" };
        let state = if own["has_left"] == true {
            "has left"
        } else if own["disabled"] == true {
            "disabled"
        } else {
            kind
        };
        json!([own["email"], own["roles"], own["groups"], state])
    };
    let rows: Vec<_> = items(answer).into_iter().map(row).collect();
    table(
        rows.iter().collect(),
        &[("email", "{/0}"), ("roles", "{/1}"), ("groups", "{/2}"), ("kind", "{/3}")],
        "There are no accounts.",
    )
}

pub fn handover(own: &Value) -> String {
    tables_listed("Re-assigned", &own["reassigned"])
}

pub fn tokens(answer: &Value) -> String {
    let columns = [("id", "{/id}"), ("for", "{/label}"), ("made", "{/created_at}"), ("expires", "{/expires_at}")];
    table(items(answer), &columns, "There is no token.")
}

/// Alone, for a shell to capture.
pub fn token(own: &Value) -> String {
    fill(own, "{/token}\n")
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

pub fn key_change(own: &Value) -> String {
    let to_renew = each(&own["tables"]).next().map(|_| tables_listed("A review is open of", &own["tables"]));
    fill(own, "The key in use is {/key}\n") + &to_renew.unwrap_or_default()
}

pub fn sources(answer: &Value) -> String {
    let columns = [
        ("source", "{/name}"),
        ("url", "{/url}"),
        ("readers", "{/readers}"),
        ("write-back", "{/write_back}"),
        ("error", "{/error}"),
    ];
    table(items(answer), &columns, "There is no source.")
}

/// As a script of SQL.
pub fn write_back(answer: &Value) -> String {
    let statement = |sql: &Value| {
        sql.as_str().unwrap_or_default().split('\n').map(printable).collect::<Vec<_>>().join("\n") + ";\n"
    };
    let table = |own: &Value| {
        fill(own, "-- {/table_fqn}: {/error}\n") + &each(&own["statements"]).map(statement).collect::<String>()
    };
    let script: String = each(&answer["tables"]).map(table).collect();
    let ending = match () {
        () if script.is_empty() => "The catalog shows every badge as it is.",
        () if answer["queued"] == true => "This is in the outbox; `hallmark outbox list` shows how it goes.",
        () => "This was a dry run: nothing was changed.",
    };
    format!("{script}-- {ending}\n")
}
