//! Renders notices, tasks, deliveries, feedback and the log.

use serde_json::{Value, json};

use super::{each, fill, items, lines, show, table, title};

/// The maximum number of items printed for one notice. JSON output has them all.
const MAX_ITEMS: usize = 20;

pub fn inbox(answer: &Value) -> String {
    let notice = |notice: &Value| {
        let shown: String =
            each(&notice["items"]).take(MAX_ITEMS).map(|item| fill(item, "  {/subject}: {/text}\n")).collect();
        let more = each(&notice["items"]).count().checked_sub(MAX_ITEMS).filter(|more| *more > 0);
        let more = more.map(|more| format!("  and {more} more, which --format json lists\n")).unwrap_or_default();
        title(
            show(&notice["title"]),
            &(fill(notice, "notice {/id}, {/at}") + if notice["read"] == true { "" } else { ", unread" }),
        ) + &shown
            + &more
    };
    let all: Vec<_> = items(answer).into_iter().map(notice).collect();
    if all.is_empty() { "There are no such notices.\n".to_owned() } else { all.join("\n") }
}

pub fn tasks(answer: &Value) -> String {
    let columns = [("due", "{/due}"), ("table", "{/table_fqn}"), ("kind", "{/kind}"), ("task", "{/text}")];
    table(items(answer), &columns, "Nothing is waiting for you.")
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

pub fn subscription(answer: &Value) -> String {
    let verb = if answer["subscribed"] == true { "subscribe" } else { "do not subscribe" };
    fill(answer, &format!("You {verb} to {{/table_fqn}}.\n"))
}

pub fn consumers(answer: &Value) -> String {
    let columns = [("account", "{/account}"), ("name", "{/name}"), ("how", "{/how}"), ("last", "{/last_at}")];
    table(items(answer), &columns, "It has no known consumers.")
}

pub fn reads(answer: &Value) -> String {
    let columns = [
        ("day", "{/day}"),
        ("account", "{/account}"),
        ("name", "{/name}"),
        ("how", "{/how}"),
        ("times", "{/times}"),
        ("first", "{/first_at}"),
        ("last", "{/last_at}"),
    ];
    table(items(answer), &columns, "Nobody read it through the gate or a query.")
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
        .map(|item| title(fill(item, "Feedback {/id}"), &fill(item, "{/table_fqn}, {/kind}")) + &lines(item, &fields))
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
        let details: Vec<_> = keys.iter().map(|key| show(&entry[key])).filter(|text| !text.is_empty()).collect();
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
