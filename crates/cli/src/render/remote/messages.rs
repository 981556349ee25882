//! Notices, tasks, feedback and the log.

use serde_json::{Value, json};

use super::{each, fill, items, lines, say, table, title};

/// The items of one notice that are shown; JSON has them all.
const MOST_ITEMS: usize = 20;

pub fn inbox(answer: &Value) -> String {
    let notice = |own: &Value| {
        let shown: String =
            each(&own["items"]).take(MOST_ITEMS).map(|item| fill(item, "  {/subject}: {/text}\n")).collect();
        let more = each(&own["items"]).count().checked_sub(MOST_ITEMS).filter(|more| *more > 0);
        let more = more.map(|more| format!("  and {more} more, which --format json lists\n")).unwrap_or_default();
        title(
            say(&own["title"]),
            &(fill(own, "notice {/id}, {/at}") + if own["read"] == true { "" } else { ", unread" }),
        ) + &shown
            + &more
    };
    let all: Vec<_> = items(answer).into_iter().map(notice).collect();
    if all.is_empty() { "There are no such notices.\n".to_owned() } else { all.join("\n") }
}

pub fn tasks(answer: &Value) -> String {
    table(
        items(answer),
        &[("due", "{/due}"), ("table", "{/table_fqn}"), ("kind", "{/kind}"), ("task", "{/text}")],
        "Nothing is waiting for you.",
    )
}

pub fn deliveries(answer: &Value) -> String {
    let columns = [
        ("id", "{/id}"),
        ("channel", "{/channel}"),
        ("recipient", "{/recipient}"),
        ("status", "{/status}"),
        ("attempts", "{/attempts}"),
        ("next attempt", "{/due_at}"),
        ("error", "{/error}"),
    ];
    table(items(answer), &columns, "Nothing has been sent by mail or webhook.")
}

pub fn subscription(own: &Value) -> String {
    fill(
        own,
        if own["subscribed"] == true {
            "You subscribe to {/table_fqn}.\n"
        } else {
            "You do not subscribe to {/table_fqn}.\n"
        },
    )
}

pub fn consumers(answer: &Value) -> String {
    table(
        items(answer),
        &[("account", "{/account}"), ("name", "{/name}"), ("how", "{/how}"), ("last", "{/last_at}")],
        "It has no known consumers.",
    )
}

pub fn feedback(answer: &Value) -> String {
    let fields = [
        ("from", "{/by} at {/at}"),
        ("text", "{/text}"),
        ("rule", "{/rule}"),
        ("answer", "{/answer} ({/answered_by})"),
    ];
    let all: Vec<_> = items(answer)
        .into_iter()
        .map(|own| title(fill(own, "Feedback {/id}"), &fill(own, "{/table_fqn}, {/kind}")) + &lines(own, &fields))
        .collect();
    if all.is_empty() { "There is no such feedback.\n".to_owned() } else { all.join("\n") }
}

pub fn changes(answer: &Value) -> String {
    let row = |entry: &Value| {
        let keys = [
            "cert_id",
            "incident_id",
            "email",
            "consumer",
            "policy",
            "state",
            "reasons",
            "outcome",
            "reason",
            "detail",
            "reviewer_notes",
            "fix",
            "report_id",
            "name",
        ];
        let details: Vec<_> = keys.iter().map(|key| say(&entry[key])).filter(|text| !text.is_empty()).collect();
        json!([entry["index"], entry["at"], entry["actor"], entry["table_fqn"], entry["kind"], details])
    };
    let rows: Vec<_> = items(answer).into_iter().map(row).collect();
    let columns = [
        ("entry", "{/0}"),
        ("when", "{/1}"),
        ("who", "{/2}"),
        ("table", "{/3}"),
        ("what", "{/4}"),
        ("details", "{/5}"),
    ];
    table(rows.iter().collect(), &columns, "The log has nothing about it.")
}
