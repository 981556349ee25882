//! What a search finds, and what the assistant says.

use serde_json::Value;

use super::certifications::query;
use super::{badge, each, fill, lines, say, table, title, with_badges};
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

pub fn answer(own: &Value) -> String {
    let words: String = own["answer"].as_str().unwrap_or_default().lines().map(|line| printable(line) + "\n").collect();
    let tried =
        |own: &Value| if own["error"].is_null() { query(own) } else { fill(own, "\n{/sql}\n(no result: {/error})\n") };
    let table = |own: &Value| {
        format!(
            "\n{}{}{}",
            title(say(&own["fqn"]), ""),
            badge(&own["badge"]),
            lines(own, &[("replaced by", "{/replaced_by/fqn} ({/replaced_by/badge/state})")])
        )
    };
    words
        + &fill(own, "(written by {/model})\n")
        + &each(&own["queries"]).map(tried).chain(each(&own["tables"]).map(table)).collect::<String>()
}
