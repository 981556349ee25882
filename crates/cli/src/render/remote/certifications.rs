//! Renders certifications, their exhibits, and imports.

use hallmark_text::words;
use serde_json::Value;

use super::{badge, each, fill, grid, items, line, lines, show, table, title, with_badges};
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

pub fn certification(cert: &Value) -> String {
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
    let schema: Vec<_> = each(&cert["dossier"]["schema"]).map(|column| fill(column, "{/name} {/type}")).collect();
    let rate = cert["dossier"]["success_rate"]
        .as_f64()
        .map(|rate| format!("{} of the cycles of 30 days", words::percent(rate)));
    let causes: String = each(&cert["review"])
        .map(|cause| lines(cause, &[("review open", "{/detail}; renew it by {/grace_until}")]))
        .collect();
    let answers = cert["answers"]
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, answer)| line("answered", format!("{}: {}", printable(name), show(answer))));
    let is_open = |(name, _): &(&String, &Value)| cert["due"].is_string() && cert["answers"][name].is_null();
    let open = cert["questions"].as_object().into_iter().flatten().filter(is_open);
    let questions: String =
        answers.chain(open.map(|(name, text)| line("asked", format!("{}: {}", printable(name), show(text))))).collect();
    let parts = [
        badge(&cert["badge"]),
        lines(cert, &fields),
        line("schema", schema.join(", ")),
        line("passed in", rate.unwrap_or_default()),
        causes,
        questions,
    ];
    title(show(&cert["cert_id"]), &show(&cert["table_fqn"])) + &parts.concat()
}

pub fn exhibits(answer: &Value) -> String {
    let all: Vec<_> = items(answer).into_iter().map(exhibit).collect();
    if all.is_empty() { "No query has been kept.\n".to_owned() } else { all.join("\n") }
}

pub fn exhibit(item: &Value) -> String {
    let comparison =
        item["matches"].as_bool().map(|matches| if matches { "the two give the same rows" } else { "the two DIFFER" });
    let hidden = item["queries"].is_null().then_some("you may not see the rows of all the tables that it read");
    let about = lines(item, &[("note", "{/note}")])
        + &line("comparison", comparison.unwrap_or_default())
        + &line("hidden", hidden.unwrap_or_default());
    title(fill(item, "Kept by {/by} at {/at}"), "") + &about + &each(&item["queries"]).map(query).collect::<String>()
}

/// Renders a query's SQL and rows.
pub(super) fn query(query: &Value) -> String {
    let cell = |cell: &Value| {
        if cell.is_null() { "NULL".to_owned() } else { cell.as_str().map_or(cell.to_string(), printable) }
    };
    let header: Vec<_> = each(&query["answer"]["columns"]).map(cell).collect();
    let rows: Vec<_> = each(&query["answer"]["rows"]).map(|row| each(row).map(cell).collect()).collect();
    let count = words::counted(query["row_count"].as_u64().unwrap_or(0), "row");
    format!("\n{}\n{}({count})\n", show(&query["sql"]), grid(&header, &rows, |_| false))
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
        let (dataset, cert) = (&row["result"], &row["result"]["certification"]);
        let (status, next_review) = (&cert["status"], &cert["next_review_date"]);
        serde_json::json!([row["line"], row["table_fqn"], status, dataset["owner"], next_review, result])
    };
    let rows: Vec<_> = each(&answer["rows"]).map(result).collect();
    let ending = if answer["applied"] == true { "" } else { "This was a dry run: nothing was changed.\n" };
    let columns = [
        ("line", "{/0}"),
        ("table", "{/1}"),
        ("status", "{/2}"),
        ("owner", "{/3}"),
        ("next review", "{/4}"),
        ("result", "{/5}"),
    ];
    table(rows.iter().collect(), &columns, "There is nothing to import.") + ending
}
