//! What dbt's artifacts give: contracts that are checked on data, and lineage.

use serde_json::{Value, json};

use crate::server::{ORDERS, Server};
use crate::workspace::{Ran, Workspace};

const PENS: &str = "model.farm.pens";
const SHEEP: &str = "model.farm.sheep";

/// Checks these rows of `sheep` against the contract of a model with these further keys, and these tests.
fn checked(rows: &str, keys: Value, tests: &[Value]) -> Ran {
    let model = |name| json!({"resource_type": "model", "name": name, "alias": name, "database": "d", "schema": "s"});
    let mut nodes = json!({SHEEP: model("sheep"), PENS: model("pens")});
    nodes[SHEEP].as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
    for (number, test) in tests.iter().enumerate() {
        nodes[format!("test.farm.t{number}")] = json!({
            "resource_type": "test", "name": format!("t{number}"), "attached_node": SHEEP, "column_name": test["kwargs"]["column_name"],
            "test_metadata": test, "depends_on": {"nodes": [PENS, SHEEP]},
        });
    }
    let manifest =
        json!({"metadata": {"project_name": "farm", "generated_at": "2026-03-10T06:00:00Z"}, "nodes": nodes});
    let workspace = Workspace::new();
    workspace
        .write("target/manifest.json", manifest.to_string())
        .write("data/sheep.csv", rows)
        .write("data/pens.csv", "Pen Id\n1\n");
    let contract = workspace.run(&["lineage", "contract", "target", "sheep"]).exits(0).out;
    workspace.write("c.yaml", contract).run(&["check", "c.yaml", "--data", "data", "--format", "json"])
}

fn failed(ran: &Ran) -> Vec<String> {
    let failed = ran.checks().into_iter().filter(|check| check["outcome"] != "passed");
    let mut lines: Vec<_> =
        failed.map(|check| format!("{} {}", check["kind"].as_str().unwrap(), check["value"])).collect();
    lines.sort();
    lines
}

#[test]
fn constraints_become_rules() {
    let column = |name, constraints: Value| json!({"name": name, "data_type": "integer", "constraints": constraints});
    let keys = json!({
        "columns": {"id": column("id", json!([])), "kg": column("kg", json!([{"type": "not_null"}, {"type": "check", "expression": "kg > 0"}]))},
        "constraints": [{"type": "primary_key", "columns": ["id"]}],
    });
    assert_eq!(failed(&checked("id,kg\n1,40\n1,\n2,-3\n", keys, &[])), ["primaryKey 1", "required 1", "sql 1"]);
}

#[test]
fn quotes_that_are_for_sql_are_no_part_of_a_value_or_a_name() {
    let tests = [
        json!({"name": "accepted_values", "kwargs": {"column_name": "side", "values": ["'north'"], "quote": false}}),
        json!({"name": "relationships", "kwargs": {"column_name": "pen", "to": "ref('pens')", "field": "\"Pen Id\""}}),
    ];
    assert_eq!(
        failed(&checked("side,pen\nnorth,1\nnorth,1\nsouth,2\n", json!({}), &tests)),
        ["invalidValues 1", "relationship 1"]
    );
}

#[test]
fn the_columns_that_dbt_adds_to_a_snapshot_are_traced_under_their_configured_names() {
    let server = Server::new();
    server.workspace.write("lake/sales/raw.csv", "id\n1\n");
    server.put_contract("properties: [{name: id}]").ok();
    server.load("id,dbt_scd_id,dbt_updated_at,dbt_valid_from,until,dbt_is_deleted\n1,a,b,c,d,e\n");
    let snapshot = json!({
        "resource_type": "snapshot", "name": "orders", "alias": "orders", "database": "lake", "schema": "sales",
        "compiled_code": "SELECT id FROM lake.sales.raw", "checksum": {"checksum": "1"}, "depends_on": {"nodes": ["source.shop.raw"]},
        "config": {"hard_deletes": "new_record", "snapshot_meta_column_names": {"dbt_valid_to": "until"}},
    });
    let raw =
        json!({"resource_type": "source", "name": "raw", "identifier": "raw", "database": "lake", "schema": "sales"});
    let manifest = json!({
        "metadata": {"project_name": "shop", "generated_at": "2026-03-10T06:00:00Z"},
        "nodes": {"snapshot.shop.orders": snapshot}, "sources": {"source.shop.raw": raw},
    });
    server.send("engineer", "POST", "/api/v1/lineage/dbt", json!({"manifest": manifest})).ok();
    server.run("admin", "lineage origins lake.sales.raw", &[]).exits(0);
    server.run("analyst", &format!("lineage gaps {ORDERS}"), &[]).says(0, &["6 of 6"]);
}
