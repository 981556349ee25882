//! Renders surveys, the board, and actions on many tables.

use hallmark_governance::NextStep;
use hallmark_text::words;
use serde_json::Value;

use super::{each, items, show, table, tables_listed};

pub fn plan(answer: &Value) -> String {
    each(&answer["plan"]["summary"]).map(|line| show(line) + "\n").collect()
}

pub fn surveyed(answer: &Value) -> String {
    let count = |state: &str| each(&answer["items"]).filter(|row| row["survey"]["state"] == state).count() as u64;
    let others = [("unreadable", "unreadable"), ("too_large", "too large"), ("waiting", "not read yet")];
    let others: String = others
        .iter()
        .filter(|(state, _)| count(state) > 0)
        .map(|(state, words)| format!(", {} {words}", count(state)))
        .collect();
    let rest = if answer["status"] == "finished" {
        ""
    } else {
        " The survey stopped early; the same command, without --again, resumes it."
    };
    format!("{}\n{} drafted{others}.{rest}\n", ranked(answer), words::counted(count("drafted"), "table"))
}

pub fn ranked(answer: &Value) -> String {
    let worded = |row: &Value| {
        let mut row = row.clone();
        let notes = each(&row["remarks"]).chain(each(&row["lacks"]).take(1)).map(show).collect::<Vec<_>>().join("; ");
        let owner = Some(show(&row["owner"])).filter(|owner| !owner.is_empty());
        row["owner"] = owner.unwrap_or_else(|| super::fill(&row, "likely {/survey/likely_owner}")).into();
        (row["next_step"], row["notes"]) = (label(&row["next_step"]).into(), notes.into());
        row
    };
    let rows: Vec<_> = items(answer).into_iter().map(worded).collect();
    let mut columns = vec![
        ("table", "{/table_fqn}"),
        ("rows", "{/survey/rows}"),
        ("reads", "{/survey/reads}"),
        ("downstream", "{/survey/downstream}"),
        ("owner", "{/owner}"),
        ("next", "{/next_step}"),
        ("waits for", "{/waits_for}"),
        ("notes", "{/notes}"),
    ];
    columns.retain(|(_, template)| rows.iter().any(|row| !super::fill(row, template).is_empty()));
    table(rows.iter().collect(), &columns, "There is no such table.")
}

pub fn board(answer: &Value) -> String {
    let worded = |domain: &Value| {
        let counted = |(name, count): (String, &Value)| format!("{name}: {count}");
        let steps = domain["steps"].as_object().into_iter().flatten().rev().filter(|(step, _)| *step != "done");
        let people =
            domain["waiting_for"].as_object().into_iter().flatten().map(|(person, count)| (person.clone(), count));
        let nobody = Some(("nobody named".to_owned(), &domain["unassigned"])).filter(|(_, count)| **count != 0);
        serde_json::json!({
            "domain": domain["domain"],
            "green": format!("{} of {}", domain["steps"]["done"].as_u64().unwrap_or(0), domain["tables"]),
            "next": steps.map(|(step, count)| (label(&step.as_str().into()), count)).map(counted).collect::<Vec<_>>(),
            "people": people.chain(nobody).map(counted).collect::<Vec<_>>(),
        })
    };
    let rows: Vec<_> = each(&answer["domains"]).map(worded).collect();
    table(
        rows.iter().collect(),
        &[("domain", "{/domain}"), ("green", "{/green}"), ("next", "{/next}"), ("waits for", "{/people}")],
        "There are no tables.",
    )
}

pub fn acted(answer: &Value) -> String {
    let line = |table: &Value| {
        let parts =
            ["result", "measured", "error"].map(|key| show(&table[key])).into_iter().filter(|part| !part.is_empty());
        let verdict = super::verdict(
            table["error"].is_null(),
            if answer["applied"] == true { "done" } else { "ready" },
            "failed",
        );
        format!("{verdict}  {}: {}\n", show(&table["table_fqn"]), parts.collect::<Vec<_>>().join("; "))
    };
    let (all, done) =
        (each(&answer["tables"]).count(), each(&answer["tables"]).filter(|table| table["error"].is_null()).count());
    let lead = if answer["applied"] == true { "Done for" } else { "Nothing is changed yet. It can be done for" };
    format!(
        "{}\n{lead} {done} of {}.\n",
        each(&answer["tables"]).map(line).collect::<String>(),
        words::counted(all as u64, "table")
    )
}

pub fn derived(answer: &Value) -> String {
    tables_listed("Derived the lineage of", &answer["tables"])
}

/// A step that a newer server has keeps its name.
fn label(step: &Value) -> String {
    serde_json::from_value::<NextStep>(step.clone()).map_or_else(|_| show(step), |step| step.label().to_lowercase())
}
