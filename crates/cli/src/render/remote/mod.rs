//! Renders API responses for a terminal. They are read as untyped JSON, so a newer server's extra fields do no harm.

pub mod answers;
pub mod audit;
pub mod catalogs;
pub mod certifications;
pub mod evidence;
pub mod lineage;
pub mod messages;
pub mod onboarding;
pub mod organisation;
pub mod plan;
pub mod tables;

use chrono::{DateTime, Utc};
use hallmark_text::words;
use serde_json::Value;

use super::grid::grid;
use crate::output::{BOLD, DIM, GREEN, RED, YELLOW, printable};

const LABEL_WIDTH: usize = 15;

/// Any value as printable text on one line; empty if it is null.
fn show(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => match text.parse::<DateTime<Utc>>() {
            Ok(at) => at.format("%Y-%m-%d %H:%M UTC").to_string(),
            Err(_) => printable(&text.replace('\n', " ")),
        },
        Value::Array(items) => items.iter().map(show).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => fields
            .iter()
            .map(|(name, value)| format!("{} {}", printable(name), show(value)))
            .collect::<Vec<_>>()
            .join(", "),
        plain => plain.to_string().trim_end_matches(".0").to_owned(),
    }
}

/// `template` with each `{/pointer}` replaced by what `value` has there; empty if one of them is null.
fn fill(value: &Value, template: &str) -> String {
    let mut parts = template.split(['{', '}']);
    let mut text = parts.next().unwrap_or_default().to_owned();
    while let Some(pointer) = parts.next() {
        let Some(found) = value.pointer(pointer).map(show).filter(|found| !found.is_empty()) else {
            return String::new();
        };
        text = text + &found + parts.next().unwrap_or_default();
    }
    text
}

fn each(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// A list's items, or one item by itself.
fn items(answer: &Value) -> Vec<&Value> {
    answer.get("items").map_or(vec![answer], |items| each(items).collect())
}

/// A column for each heading, [filled](fill) from its template.
fn table(rows: Vec<&Value>, columns: &[(&str, &str)], if_empty: &str) -> String {
    let cells: Vec<Vec<_>> =
        rows.iter().map(|row| columns.iter().map(|(_, template)| fill(row, template)).collect()).collect();
    let header: Vec<_> = columns.iter().map(|(heading, _)| (*heading).to_owned()).collect();
    if cells.is_empty() { format!("{if_empty}\n") } else { grid(&header, &cells, |_| false) }
}

/// A sentence that counts some tables, and then their names.
fn tables_listed(lead: &str, tables: &Value) -> String {
    let all: Vec<_> = each(tables).map(|name| format!("  {}\n", show(name))).collect();
    format!("{lead} {}.\n{}", words::counted(all.len() as u64, "table"), all.concat())
}

/// A labelled line, or nothing if `text` is empty.
fn line(label: &str, text: impl AsRef<str>) -> String {
    let text = text.as_ref();
    if text.is_empty() { String::new() } else { format!("  {DIM}{label:LABEL_WIDTH$}{DIM:#}{text}\n") }
}

/// A [line] for each label, [filled](fill) from its template.
fn lines(value: &Value, fields: &[(&str, &str)]) -> String {
    fields.iter().map(|(label, template)| line(label, fill(value, template))).collect()
}

fn title(text: String, rest: &str) -> String {
    format!("{BOLD}{text}{BOLD:#}  {rest}").trim_end().to_owned() + "\n"
}

fn verdict(is_good: bool, good: &str, bad: &str) -> String {
    let (width, (style, word)) = (good.len().max(bad.len()), if is_good { (GREEN, good) } else { (RED, bad) });
    format!("{style}{word:width$}{style:#}")
}

/// A badge's label. Only a measured certification is plainly `certified`.
fn badge_words(badge: &Value) -> String {
    match show(&badge["state"]).as_str() {
        "certified" if badge["imported"] == true => "imported, not measured".to_owned(),
        "certified" if badge["measured"] != true => "signed off, not measured".to_owned(),
        state @ ("certified" | "at_risk") => state.replace('_', " ") + &fill(badge, ", as reported by {/reported_by}"),
        state => state.replace('_', " "),
    }
}

/// A badge in its colour, and a line for each reason against it.
fn badge(badge: &Value) -> String {
    let style = match badge["state"].as_str() {
        Some("certified") if badge["measured"] == true => GREEN,
        Some("at_risk") => YELLOW,
        Some("revoked") => RED,
        Some(_) => BOLD,
        None => return String::new(),
    };
    let reason = |reason: &Value| line("", fill(reason, "{/message}; {/remedy}") + &fill(reason, " ({/responsible})"));
    line("badge", format!("{style}{}{style:#}", badge_words(badge)))
        + &each(&badge["reasons"]).map(reason).collect::<String>()
        + &line("changed", if badge["changed"] == true { "yes, since it was last measured" } else { "" })
        + &line("pillars", show(&badge["pillars"]).replace('_', " "))
}

/// The items, each with its badge's label added as `badge_words`.
fn with_badges(answer: &Value) -> Vec<Value> {
    let worded = |item: &Value| {
        let mut item = item.clone();
        item["badge_words"] = badge_words(&item["badge"]).into();
        item
    };
    items(answer).into_iter().map(worded).collect()
}
