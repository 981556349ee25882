//! Renders a table's past standing, and the data that a recorded report used.

use serde_json::{Value, json};

use super::{badge, badge_words, each, fill, items, line, lines, show, table, title};

pub fn reports(answer: &Value) -> String {
    let row = |report: &Value| {
        let tables: Vec<_> = each(&report["pins"]).map(|pin| &pin["fqn"]).collect();
        json!([report["report_id"], report["name"], report["recorded_at"], report["recorded_by"], tables])
    };
    let rows: Vec<_> = items(answer).into_iter().map(row).collect();
    let columns = [("id", "{/0}"), ("name", "{/1}"), ("recorded", "{/2}"), ("by", "{/3}"), ("tables", "{/4}")];
    table(rows.iter().collect(), &columns, "No report or model is recorded.")
}

pub fn report(report: &Value) -> String {
    report_with_tables(report, &report["datasets"])
}

/// Renders an audit pack's `standing.json`.
pub fn pack(pack: &Value) -> String {
    let warnings: String = each(&pack["warnings"]).map(|warning| line("warning", show(warning))).collect();
    match &pack["report"] {
        Value::Null => {
            each(&pack["datasets"]).map(|used| standing(&used["standing"]) + &version(used)).collect::<String>()
                + &warnings
        }
        report => report_with_tables(report, &pack["datasets"]) + &warnings,
    }
}

/// A table as of a time.
pub fn standing(past: &Value) -> String {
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
    let coverage = past["coverage"].as_f64().map(hallmark_text::words::percent).unwrap_or_default();
    title(show(&past["fqn"]), &fill(past, "as of {/then/as_of}"))
        + &badge(&past["badge"])
        + &lines(past, &fields)
        + &line("coverage", coverage)
}

fn report_with_tables(report: &Value, tables: &Value) -> String {
    let fields = [("recorded", "{/recorded_at}, by {/recorded_by}"), ("its file", "{/sha256}"), ("notes", "{/notes}")];
    let one = |(index, pin): (usize, &Value)| {
        let used = &tables[index];
        let fields = [
            ("snapshot", "{/snapshot/digest}"),
            ("reported by", "{/reported_by}"),
            ("its checks", "{/outcome} ({/run})"),
        ];
        let head = match used.is_null() {
            true => title(show(&pin["fqn"]), &fill(pin, "version {/version}")),
            false => standing(&used["standing"]),
        };
        format!("\n{head}{}{}", lines(pin, &fields), version(used))
    };
    title(show(&report["name"]), &show(&report["report_id"]))
        + &lines(report, &fields)
        + &each(&report["pins"]).enumerate().map(one).collect::<String>()
}

fn version(used: &Value) -> String {
    lines(used, &[("query", "{/query}"), ("kept until", "{/retention/kept_until}")])
        + &line("badge now", badge_words(&used["badge_now"]))
}
