//! Renders search results and the assistant's answers.

use serde_json::Value;

use super::certifications::query;
use super::{badge, each, fill, lines, show, table, title, with_badges};
use crate::output::printable;

pub fn found(answer: &Value) -> String {
    let columns = [
        ("table", "{/fqn}"),
        ("badge", "{/badge_words}"),
        ("replaced by", "{/replaced_by/fqn} ({/replaced_by/badge/state})"),
        ("description", "{/description}"),
    ];
    let (rows, total) = (with_badges(answer), answer["total"].as_u64().unwrap_or(0) as usize);
    let more = if total > rows.len() { format!("and {} more\n", total - rows.len()) } else { String::new() };
    table(rows.iter().collect(), &columns, "No table matches.") + &more
}

pub fn answer(reply: &Value) -> String {
    let words: String =
        reply["answer"].as_str().unwrap_or_default().lines().map(|line| printable(line) + "\n").collect();
    let tried = |attempt: &Value| {
        if attempt["error"].is_null() { query(attempt) } else { fill(attempt, "\n{/sql}\n(no result: {/error})\n") }
    };
    let table = |dataset: &Value| {
        format!(
            "\n{}{}{}",
            title(show(&dataset["fqn"]), ""),
            badge(&dataset["badge"]),
            lines(dataset, &[("replaced by", "{/replaced_by/fqn} ({/replaced_by/badge/state})")])
        )
    };
    words
        + &fill(reply, "(written by {/model})\n")
        + &each(&reply["queries"]).map(tried).chain(each(&reply["tables"]).map(table)).collect::<String>()
}
