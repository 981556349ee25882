//! Renders datasets, their contracts, and gate results.

use serde_json::Value;

use super::{badge, each, fill, line, lines, show, table, title, verdict, with_badges};

pub fn datasets(answer: &Value) -> String {
    let columns = [
        ("table", "{/fqn}"),
        ("stage", "{/stage}"),
        ("badge", "{/badge_words}"),
        ("score", "{/score}"),
        ("owner", "{/owner}"),
    ];
    table(with_badges(answer).iter().collect(), &columns, "No table matches.")
}

pub fn dataset(dataset: &Value) -> String {
    let schedule = |refresh: &Value| {
        let grace = if refresh["grace_minutes"] == 0 {
            String::new()
        } else {
            fill(refresh, ", with {/grace_minutes} minutes of grace")
        };
        fill(refresh, "{/cron} in {/time_zone}") + &grace + &fill(refresh, "; off on {/days_off}")
    };
    let proposed = dataset["refresh_proposal"].as_object().map(|proposal| match &proposal["refresh"] {
        Value::Null => format!("no schedule, by {}", show(&proposal["author"])),
        refresh => format!("{}, by {}", schedule(refresh), show(&proposal["author"])),
    });
    let fields = [
        ("renamed to", "{/renamed_to}"),
        ("formerly", "{/former_names}"),
        ("stage", "{/stage}"),
        ("certification", "{/certification/cert_id}"),
        ("next review", "{/certification/next_review_date}"),
        ("policy", "{/policy}"),
        ("domain", "{/domain}"),
        ("owner", "{/owner}"),
        ("steward", "{/steward}"),
        ("score", "{/score}"),
        ("latest run", "{/latest_run/outcome} at {/latest_run/started_at} ({/latest_run/id})"),
        ("next check", "{/next_check}"),
        ("not watched", "{/watch/not_watched}"),
        ("kept snapshot", "{/kept_snapshot}"),
        ("incident", "{/incident}"),
        ("reprocessing", "{/reprocessing}"),
        ("proposed", "a change to its rules, by {/proposal/author}"),
    ];
    let exceptions: String = each(&dataset["exceptions"])
        .map(|one| lines(one, &[("exception", "`{/consumer}`, up to {/expires}: {/reason}")]))
        .collect();
    let parts = [
        badge(&dataset["badge"]),
        lines(dataset, &fields),
        line("coverage", dataset["coverage"].as_f64().map(hallmark_text::words::percent).unwrap_or_default()),
        line("schedule", schedule(&dataset["refresh"])),
        line("proposed", proposed.unwrap_or_default()),
        exceptions,
        each(&dataset["deputies"])
            .map(|one| lines(one, &[("deputy", "{/deputy} for {/person}, from {/from} to {/until}")]))
            .collect(),
    ];
    title(show(&dataset["fqn"]), "") + &parts.concat()
}

pub fn twins(answer: &Value) -> String {
    match each(&answer["tables"]).next() {
        Some(_) => super::tables_listed("It is gone. Give its new name. Its columns are in", &answer["tables"]),
        None => "Give its new name. It is not known to be gone, or no other table has its columns.\n".to_owned(),
    }
}

pub fn backfilled(dataset: &Value) -> String {
    fill(dataset, "The backfill of {/fqn} is logged. Anyone who recorded a report on the earlier data is told.\n")
}

pub fn removed(dataset: &Value) -> String {
    fill(dataset, "{/fqn} is removed.\n")
}

pub fn diff(answer: &Value) -> String {
    serde_json::from_value(answer.clone()).map_or_else(|_| format!("{answer:#}\n"), |diff| crate::render::diff(&diff))
}

pub fn badge_of(answer: &Value) -> String {
    title(show(&answer["fqn"]), "") + &badge(answer)
}

pub fn contract(contract: &Value) -> String {
    let change = |change: &Value| {
        let kind = match (&change["before"], &change["after"]) {
            (Value::Null, _) => "adds",
            (_, Value::Null) => "removes",
            _ => "changes",
        };
        line(kind, show(&change["id"])) + &lines(change, &[("", "- {/before}"), ("", "+ {/after}")])
    };
    let fields = [("in force", "{/digest}, by {/author}"), ("proposed", "{/proposal/digest}, by {/proposal/author}")];
    title(show(&contract["table_fqn"]), "")
        + &lines(contract, &fields)
        + &each(&contract["proposal"]["changes"]).map(change).collect::<String>()
}

pub fn gate(answer: &Value) -> String {
    let render = |result: &Value| {
        let objections: String =
            each(&result["objections"]).map(|objection| fill(objection, "      {/message} ({/code})\n")).collect();
        let exception = fill(
            result,
            "      let through by the exception that {/exception/granted_by} granted up to {/exception/expires}: {/exception/reason}\n",
        );
        format!(
            "{}  {}\n{objections}{exception}",
            verdict(result["passed"] == true, "pass", "STOP"),
            show(&result["fqn"])
        )
    };
    each(&answer["tables"]).map(render).collect()
}
