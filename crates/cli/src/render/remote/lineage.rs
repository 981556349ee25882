//! Coverage, gaps, impact and the graph.

use hallmark_text::words;
use serde_json::{Value, json};

use super::{each, fill, items, line, lines, say, table, tables_listed, title, verdict};

pub fn loaded(answer: &Value) -> String {
    let count = |list: &Value, noun| words::counted(each(list).count() as u64, noun);
    let project = |own: &Value| {
        let offered = fill(own, "{/offered}; an admin marks them all with `hallmark lineage origins --offered`");
        format!("Took a dbt project with {}.\n", count(&own["tables"], "table"))
            + &lines(own, &[("in no source", "{/unmatched}")])
            + &line("offered", offered)
    };
    let has_events = answer["events"] != 0 || answer["projects"] == json!([]);
    let events =
        has_events.then(|| format!("Took {}.\n", words::counted(answer["events"].as_u64().unwrap_or(0), "event")));
    each(&answer["projects"])
        .map(project)
        .chain(events)
        .chain(each(&answer["refused"]).map(|own| fill(own, "Refused {/at}: {/reason}\n")))
        .collect()
}

pub fn coverage(own: &Value) -> String {
    let column = |column: &Value| {
        let hops = each(&column["path"]).skip(1).map(|hop| fill(hop, " ← {/dataset}.{/column}")).collect::<String>();
        let ending =
            fill(column, "{/fault}") + &if column["traced"] == true { say(&column["ends_at"]) } else { String::new() };
        let declared = if each(&column["inputs"]).any(|input| input["declared"] == true) { ", declared" } else { "" };
        format!(
            "  {}  {}{hops} ({}{declared})\n",
            verdict(column["traced"] == true, "traced", "gap"),
            say(&column["column"]),
            ending.replace('_', " ")
        )
    };
    let job = |job: &Value| {
        line(
            "job",
            say(&job["name"])
                + &fill(job, ", version {/version}")
                + if job["declared"] == true { ", declared" } else { "" },
        )
    };
    let others = each(&own["mismatches"])
        .map(|own| lines(own, &[("mismatch", "`{/field}`: {/message}")]))
        .chain(each(&own["tests"]).map(|own| lines(own, &[("test", "{/name}: {/outcome}")])));
    let about = lines(
        own,
        &[
            ("description", "{/description}"),
            ("owners", "{/owners}"),
            ("also known as", "{/aliases}"),
            ("origins", "{/origins/first}"),
        ],
    );
    heading(own)
        + &about
        + &each(&own["jobs"]).map(job).chain(others).chain(each(&own["columns"]).map(column)).collect::<String>()
}

pub fn gaps(own: &Value) -> String {
    let all: Vec<_> = each(&own["gaps"]).collect();
    let group = |same: &[&Value]| {
        let columns: Vec<_> = same.iter().map(|gap| say(&gap["column"])).collect();
        line("columns", columns.join(", "))
            + &lines(same[0], &[("", "{/message}"), ("", "{/remedy}"), ("", "{/owner}, by {/due}")])
    };
    heading(own) + &all.chunk_by(|left, right| left["message"] == right["message"]).map(group).collect::<String>()
}

pub fn impact(answer: &Value) -> String {
    let row = |own: &Value| {
        json!([
            own["depth"],
            own["dataset"],
            own["kind"],
            own["via"],
            own["owners"],
            if own["columns"].is_null() { json!("perhaps any") } else { own["columns"].clone() }
        ])
    };
    let rows: Vec<_> = each(&answer["downstream"]).map(row).collect();
    let columns = [
        ("depth", "{/0}"),
        ("dataset", "{/1}"),
        ("kind", "{/2}"),
        ("via", "{/3}"),
        ("owners", "{/4}"),
        ("columns", "{/5}"),
    ];
    table(
        rows.iter().collect(),
        &columns[..5 + usize::from(answer["column"].is_string())],
        "Nothing is known to be downstream.",
    )
}

/// A declared link is dashed.
pub fn dot(answer: &Value) -> String {
    let quoted = |value: &Value| format!("\"{}\"", say(value).replace('\\', "\\\\").replace('"', "\\\""));
    let link = |own: &Value| {
        let style = if own["declared"] == true { ", style=dashed" } else { "" };
        format!("  {} -> {} [label={}{style}];\n", quoted(&own["from"]), quoted(&own["to"]), quoted(&own["job"]))
    };
    format!(
        "digraph lineage {{\n  rankdir=LR;\n  node [shape=box];\n{}}}\n",
        items(answer).into_iter().map(link).collect::<String>()
    )
}

pub fn unmatched(answer: &Value) -> String {
    table(
        items(answer),
        &[("name", "{/name}"), ("origin", "{/origin}"), ("also known as", "{/aliases}")],
        "Every name is a table's.",
    )
}

pub fn origins(answer: &Value) -> String {
    let all = each(&answer["origins"])
        .map(|name| line("origin", say(name)))
        .chain(each(&answer["offered"]).map(|name| line("offered", say(name))));
    Some(all.collect::<String>())
        .filter(|text| !text.is_empty())
        .unwrap_or_else(|| "Nothing is marked as an origin.\n".to_owned())
}

pub fn reviewed(answer: &Value) -> String {
    tables_listed("Opened a review of", &answer["tables"])
}

pub fn forgotten(answer: &Value) -> String {
    tables_listed("It is no longer taken to write", &answer["tables"])
}

fn heading(own: &Value) -> String {
    let (all, traced) =
        (each(&own["columns"]).count() as u64, each(&own["columns"]).filter(|column| column["traced"] == true).count());
    let share = words::percent(own["coverage"].as_f64().unwrap_or(0.0));
    title(say(&own["fqn"]), &format!("{share}: {traced} of {} traced", words::counted(all, "column")))
}
