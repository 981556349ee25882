//! Certifications, their exhibits, and imports.

use hallmark_text::words;
use serde_json::Value;

use super::{badge, each, fill, grid, items, line, lines, say, table, title, with_badges};
use crate::output::printable;

pub fn list(answer: &Value) -> String {
    let columns = [
        ("id", "{/cert_id}"),
        ("table", "{/table_fqn}"),
        ("status", "{/status}"),
        ("badge", "{/badge_words}"),
        ("certified by", "{/certified_by}"),
        ("next review", "{/next_review_date}"),
    ];
    table(with_badges(answer).iter().collect(), &columns, "There are no such certifications.")
}

pub fn certification(own: &Value) -> String {
    let fields = [
        ("status", "{/status}, at revision {/revision}"),
        ("stage", "{/stage}"),
        ("reason", "{/reason}"),
        ("replaced by", "{/replaced_by}"),
        ("resolution", "{/expected_resolution}"),
        ("requested", "by {/requested_by} at {/requested_at}"),
        ("notes", "{/notes}"),
        ("pipeline", "{/pipeline_notes}"),
        ("limitations", "{/dossier/known_limitations}"),
        ("location", "{/dossier/location}"),
        ("replaces", "{/replaces}"),
        ("recommended", "by {/recommendation/by} at {/recommendation/at}"),
        ("certified", "by {/certified_by} under `{/policy}`"),
        ("renewed", "by {/renewed_by} at {/renewed_at}"),
        ("review notes", "{/reviewer_notes}"),
        ("decision due", "{/due}"),
        ("next review", "{/next_review_date} ({/review_frequency})"),
        ("expires after", "{/expiry_date}"),
    ];
    let schema: Vec<_> = each(&own["dossier"]["schema"]).map(|column| fill(column, "{/name} {/type}")).collect();
    let rate = own["dossier"]["success_rate"]
        .as_f64()
        .map(|rate| format!("{} of the cycles of 30 days", words::percent(rate)));
    let causes: String = each(&own["review"])
        .map(|cause| lines(cause, &[("review open", "{/detail}; renew it by {/grace_until}")]))
        .collect();
    let answers = own["answers"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, answer)| line("answered", format!("{}: {}", printable(name), say(answer))));
    let is_open = |(name, _): &(&String, &Value)| own["due"].is_string() && own["answers"][name].is_null();
    let open = own["questions"].as_object().into_iter().flatten().filter(is_open);
    let questions: String =
        answers.chain(open.map(|(name, text)| line("asked", format!("{}: {}", printable(name), say(text))))).collect();
    let parts = [
        badge(&own["badge"]),
        lines(own, &fields),
        line("schema", schema.join(", ")),
        line("passed in", rate.unwrap_or_default()),
        causes,
        questions,
    ];
    title(say(&own["cert_id"]), &say(&own["table_fqn"])) + &parts.concat()
}

pub fn exhibits(answer: &Value) -> String {
    let all: Vec<_> = items(answer).into_iter().map(exhibit).collect();
    if all.is_empty() { "No query has been kept.\n".to_owned() } else { all.join("\n") }
}

pub fn exhibit(own: &Value) -> String {
    let comparison =
        own["matches"].as_bool().map(|matches| if matches { "the two give the same rows" } else { "the two DIFFER" });
    let hidden = own["queries"].is_null().then_some("you may not see the rows of all the tables that it read");
    let about = lines(own, &[("note", "{/note}")])
        + &line("comparison", comparison.unwrap_or_default())
        + &line("hidden", hidden.unwrap_or_default());
    title(fill(own, "Kept by {/by} at {/at}"), "") + &about + &each(&own["queries"]).map(query).collect::<String>()
}

/// Its SQL, and its rows.
pub(super) fn query(query: &Value) -> String {
    let cell = |cell: &Value| {
        if cell.is_null() { "NULL".to_owned() } else { cell.as_str().map_or(cell.to_string(), printable) }
    };
    let header: Vec<_> = each(&query["answer"]["columns"]).map(cell).collect();
    let rows: Vec<_> = each(&query["answer"]["rows"]).map(|row| each(row).map(cell).collect()).collect();
    let count = words::counted(query["row_count"].as_u64().unwrap_or(0), "row");
    format!("\n{}\n{}({count})\n", say(&query["sql"]), grid(&header, &rows, |_| false))
}

pub fn import(answer: &Value) -> String {
    let result = |row: &Value| {
        let result = match (&row["error"], row["changes"] == true) {
            (Value::String(_), _) => fill(row, "error: {/error}"),
            (_, true) => {
                (if answer["applied"] == true { "imported" } else { "would be imported" }).to_owned()
                    + &fill(row, "; {/warnings}")
            }
            (_, false) => "nothing to change".to_owned() + &fill(row, "; {/warnings}"),
        };
        let (own, certification) = (&row["result"], &row["result"]["certification"]);
        serde_json::json!([
            row["line"],
            row["table_fqn"],
            certification["status"],
            own["owner"],
            certification["next_review_date"],
            result
        ])
    };
    let rows: Vec<_> = each(&answer["rows"]).map(result).collect();
    let ending = if answer["applied"] == true { "" } else { "This was a dry run: nothing was changed.\n" };
    table(
        rows.iter().collect(),
        &[
            ("line", "{/0}"),
            ("table", "{/1}"),
            ("status", "{/2}"),
            ("owner", "{/3}"),
            ("next review", "{/4}"),
            ("result", "{/5}"),
        ],
        "There is nothing to import.",
    ) + ending
}
