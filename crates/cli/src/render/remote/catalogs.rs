//! Renders catalogs, their syncs and imports, and dashboards.

use serde_json::{Value, json};

use super::{each, fill, items, show, table};

const DRY_RUN: &str = "This was a dry run: nothing was changed.\n";

pub fn catalogs(answer: &Value) -> String {
    let columns = [
        ("catalog", "{/name}"),
        ("url", "{/url}"),
        ("last read", "{/last_sync/at}"),
        ("tables", "{/last_sync/tables}"),
        ("dashboards", "{/last_sync/dashboards}"),
        ("error", "{/last_sync/error}"),
    ];
    table(items(answer), &columns, "The settings have no catalog.")
}

pub fn sync(answer: &Value) -> String {
    let row =
        |change: &Value| json!([change["asset"], change["badge"].as_str().unwrap_or("no badge"), change["error"]]);
    let rows: Vec<_> = each(&answer["changes"]).map(row).collect();
    let columns = [("in the catalog", "{/0}"), ("gets", "{/1}"), ("error", "{/2}")];
    fill(answer, "Tables that match one here: {/tables}. Dashboards: {/dashboards}.\n")
        + &table(rows.iter().collect(), &columns, "The catalog shows every badge as it is.")
        + ending(answer)
}

pub fn import(answer: &Value) -> String {
    let columns = [("table", "{/table_fqn}"), ("owner", "{/owner}"), ("domain", "{/domain}"), ("note", "{/note}")];
    table(each(&answer["tables"]).collect(), &columns, "The catalog has no owner or domain that a table lacks.")
        + ending(answer)
}

pub fn dashboards(answer: &Value) -> String {
    let row = |dashboard: &Value| {
        let worst = Some(&dashboard["tables"][0]).filter(|_| dashboard["badge"] != "certified");
        let worst = worst.map(|table| show(&table["name"]) + &fill(table, ": {/reasons}"));
        json!([dashboard["title"], show(&dashboard["badge"]).replace('_', " "), worst, dashboard["owners"]])
    };
    let rows: Vec<_> = items(answer).into_iter().map(row).collect();
    let columns = [("dashboard", "{/0}"), ("badge", "{/1}"), ("because of", "{/2}"), ("owners", "{/3}")];
    table(rows.iter().collect(), &columns, "There is no dashboard.")
}

fn ending(answer: &Value) -> &'static str {
    if answer["dry_run"] == true { DRY_RUN } else { "" }
}
