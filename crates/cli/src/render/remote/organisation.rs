//! Policies and accounts.

use serde_json::{Value, json};

use super::{each, fill, items, line, lines, say, table, tables_listed, title};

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
        json!([own["email"], own["roles"], own["groups"], if own["has_left"] == true { "has left" } else { kind }])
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
