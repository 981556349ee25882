//! Renders lineage coverage, gaps, impact and the graph.

use hallmark_text::words;
use serde_json::{Value, json};

use super::{each, fill, items, line, lines, show, table, tables_listed, title, verdict};

pub fn loaded(answer: &Value) -> String {
    let count = |list: &Value, noun| words::counted(each(list).count() as u64, noun);
    let project = |dbt: &Value| {
        let offered = fill(dbt, "{/offered}; an admin marks them all with `hallmark lineage origins --offered`");
        format!("Took a dbt project with {}.\n", count(&dbt["tables"], "table"))
            + &lines(dbt, &[("in no source", "{/unmatched}")])
            + &line("offered", offered)
    };
    let has_events = answer["events"] != 0 || answer["projects"] == json!([]);
    let events =
        has_events.then(|| format!("Took {}.\n", words::counted(answer["events"].as_u64().unwrap_or(0), "event")));
    each(&answer["projects"])
        .map(project)
        .chain(events)
        .chain(each(&answer["refused"]).map(|refusal| fill(refusal, "Refused {/at}: {/reason}\n")))
        .collect()
}

pub fn coverage(lineage: &Value) -> String {
    let column = |column: &Value| {
        let hops = each(&column["path"]).skip(1).map(|hop| fill(hop, " ← {/dataset}.{/column}")).collect::<String>();
        let ending =
            fill(column, "{/fault}") + &if column["traced"] == true { show(&column["ends_at"]) } else { String::new() };
        let declared = if each(&column["inputs"]).any(|input| input["declared"] == true) { ", declared" } else { "" };
        format!(
            "  {}  {}{hops} ({}{declared})\n",
            verdict(column["traced"] == true, "traced", "gap"),
            show(&column["column"]),
            ending.replace('_', " ")
        )
    };
    let job = |job: &Value| {
        line(
            "job",
            show(&job["name"])
                + &fill(job, ", version {/version}")
                + if job["declared"] == true { ", declared" } else { "" },
        )
    };
    let others = each(&lineage["mismatches"])
        .map(|mismatch| lines(mismatch, &[("mismatch", "`{/field}`: {/message}")]))
        .chain(each(&lineage["tests"]).map(|test| lines(test, &[("test", "{/name}: {/outcome}")])));
    let about = lines(
        lineage,
        &[
            ("description", "{/description}"),
            ("owners", "{/owners}"),
            ("also known as", "{/aliases}"),
            ("origins", "{/origins/first}"),
        ],
    );
    heading(lineage)
        + &about
        + &each(&lineage["jobs"])
            .map(job)
            .chain(others)
            .chain(each(&lineage["columns"]).map(column))
            .collect::<String>()
}

pub fn gaps(lineage: &Value) -> String {
    let all: Vec<_> = each(&lineage["gaps"]).collect();
    let group = |same: &[&Value]| {
        let columns: Vec<_> = same.iter().map(|gap| show(&gap["column"])).collect();
        line("columns", columns.join(", "))
            + &lines(same[0], &[("", "{/message}"), ("", "{/remedy}"), ("", "{/owner}, by {/due}")])
    };
    heading(lineage) + &all.chunk_by(|left, right| left["message"] == right["message"]).map(group).collect::<String>()
}

pub fn impact(answer: &Value) -> String {
    let row = |node: &Value| {
        let columns = if node["columns"].is_null() { json!("perhaps any") } else { node["columns"].clone() };
        json!([node["depth"], node["dataset"], node["kind"], node["via"], node["owners"], columns])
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
    let width = 5 + usize::from(answer["column"].is_string());
    table(rows.iter().collect(), &columns[..width], "Nothing is known to be downstream.")
}

/// A declared link is dashed.
pub fn dot(answer: &Value) -> String {
    let quoted = |value: &Value| format!("\"{}\"", show(value).replace('\\', "\\\\").replace('"', "\\\""));
    let link = |edge: &Value| {
        let style = if edge["declared"] == true { ", style=dashed" } else { "" };
        format!("  {} -> {} [label={}{style}];\n", quoted(&edge["from"]), quoted(&edge["to"]), quoted(&edge["job"]))
    };
    format!(
        "digraph lineage {{\n  rankdir=LR;\n  node [shape=box];\n{}}}\n",
        items(answer).into_iter().map(link).collect::<String>()
    )
}

pub fn unmatched(answer: &Value) -> String {
    let columns = [("name", "{/name}"), ("origin", "{/origin}"), ("also known as", "{/aliases}")];
    table(items(answer), &columns, "Every name is a table's.")
}

pub fn origins(answer: &Value) -> String {
    let all = each(&answer["origins"])
        .map(|name| line("origin", show(name)))
        .chain(each(&answer["offered"]).map(|name| line("offered", show(name))));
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

fn heading(lineage: &Value) -> String {
    let (all, traced) = (
        each(&lineage["columns"]).count() as u64,
        each(&lineage["columns"]).filter(|column| column["traced"] == true).count(),
    );
    let share = words::percent(lineage["coverage"].as_f64().unwrap_or(0.0));
    title(show(&lineage["fqn"]), &format!("{share}: {traced} of {} traced", words::counted(all, "column")))
}
