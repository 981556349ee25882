//! Past standings, and what stood behind a report.

use serde_json::{Value, json};

use super::{badge, badge_words, each, fill, items, line, lines, say, table, title};

pub fn reports(answer: &Value) -> String {
    let row = |own: &Value| {
        let tables: Vec<_> = each(&own["pins"]).map(|pin| &pin["fqn"]).collect();
        json!([own["report_id"], own["name"], own["recorded_at"], own["recorded_by"], tables])
    };
    let rows: Vec<_> = items(answer).into_iter().map(row).collect();
    let columns = [("id", "{/0}"), ("name", "{/1}"), ("recorded", "{/2}"), ("by", "{/3}"), ("tables", "{/4}")];
    table(rows.iter().collect(), &columns, "No report or model is recorded.")
}

pub fn report(own: &Value) -> String {
    behind(own, &own["datasets"])
}

/// What a pack's `standing.json` says.
pub fn pack(own: &Value) -> String {
    let warnings: String = each(&own["warnings"]).map(|warning| line("warning", say(warning))).collect();
    match &own["report"] {
        Value::Null => {
            each(&own["datasets"]).map(|used| standing(&used["standing"]) + &version(used)).collect::<String>()
                + &warnings
        }
        report => behind(report, &own["datasets"]) + &warnings,
    }
}

/// A table as of a time.
pub fn standing(own: &Value) -> String {
    let fields = [
        ("certification", "{/certification/cert_id}, {/certification/status}"),
        ("requested by", "{/certification/requested_by}"),
        ("recommended by", "{/certification/recommendation/by} on {/certification/recommendation/at}"),
        ("approved by", "{/certification/certified_by} on {/certification/certified_at}"),
        ("renewed by", "{/certification/renewed_by} on {/certification/renewed_at}"),
        ("owner", "{/owner}"),
        ("steward", "{/steward}"),
        ("policy", "{/badge/policy}"),
        ("contract", "{/contract/digest}, by {/contract/author}"),
        ("latest run", "{/latest_run/outcome} at {/latest_run/started_at} ({/latest_run/id})"),
        ("failed", "{/latest_run/failed}"),
        ("inputs", "{/then/inputs}"),
    ];
    let coverage = own["coverage"].as_f64().map(hallmark_text::words::percent).unwrap_or_default();
    title(say(&own["fqn"]), &fill(own, "as of {/then/as_of}"))
        + &badge(&own["badge"])
        + &lines(own, &fields)
        + &line("coverage", coverage)
}

fn behind(report: &Value, tables: &Value) -> String {
    let fields = [("recorded", "{/recorded_at}, by {/recorded_by}"), ("its file", "{/sha256}"), ("notes", "{/notes}")];
    let one = |(place, pin): (usize, &Value)| {
        let (used, fields) = (
            &tables[place],
            [
                ("snapshot", "{/snapshot/digest}"),
                ("reported by", "{/reported_by}"),
                ("its checks", "{/outcome} ({/run})"),
            ],
        );
        let head = match used.is_null() {
            true => title(say(&pin["fqn"]), &fill(pin, "version {/version}")),
            false => standing(&used["standing"]),
        };
        format!("\n{head}{}{}", lines(pin, &fields), version(used))
    };
    title(say(&report["name"]), &say(&report["report_id"]))
        + &lines(report, &fields)
        + &each(&report["pins"]).enumerate().map(one).collect::<String>()
}

fn version(used: &Value) -> String {
    lines(used, &[("query", "{/query}"), ("kept until", "{/retention/kept_until}")])
        + &line("badge now", badge_words(&used["badge_now"]))
}
