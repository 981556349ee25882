//! The gate, and runs that a pipeline reports.

use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::server::{GOOD, ORDERS, REPEATED, RULES, Server};
use crate::workspace::{Workspace, contract_for};

const FAR: &str = "factory.sales.orders";

#[test]
fn the_gate_exits_by_the_badge_and_the_present_snapshot() {
    let server = Server::new();
    let gate = |options: &[&str]| server.run("analyst", &format!("gate {ORDERS}"), options);
    gate(&[]).says(1, &["STOP", "it is uncertified"]);
    let cert_id = server.certify();
    gate(&[]).says(0, &["pass"]);
    server.workspace.write("lake/sales/orders.csv", REPEATED);
    gate(&[]).says(1, &["snapshot_changed"]);
    let measure = || server.run("engineer", &format!("gate {ORDERS} --measure"), &[]);
    measure().says(1, &["run_failed"]);
    server.workspace.write("lake/sales/orders.csv", format!("{GOOD}3,30\n"));
    measure().exits(0);
    gate(&["lake.sales.ordrs"]).refuses(&["the nearest: lake.sales.orders"]);

    server.run("owner", &format!("cert revoke {cert_id} --reason Doubled"), &[]).exits(0);
    gate(&["--allow", "process,unmeasured"]).says(1, &["it is revoked: Doubled"]);
    server.run("analyst", "inbox", &[]).says(0, &["Certification revoked", "Doubled"]);
    let tomorrow = (Utc::now() + TimeDelta::days(1)).date_naive();
    server
        .run(
            "owner",
            &format!(
                "exception grant {ORDERS} ml/churn --account analyst@example.com --reason Trial --expires {tomorrow}"
            ),
            &[],
        )
        .says(0, &["`ml/churn`"]);
    gate(&["--consumer", "ml/churn"]).says(0, &["let through by the exception"]);
    server.run("owner", &format!("exception end {ORDERS} ml/churn"), &[]).exits(0);
    gate(&["--consumer", "ml/churn"]).exits(1);
}

#[test]
fn the_gate_does_not_pass_without_a_server() {
    Workspace::new().run(&["gate", ORDERS]).refuses(&["HALLMARK_URL"]);
    let mut server = Server::certified();
    server.serving.kill();
    server.run("analyst", &format!("gate {ORDERS}"), &[]).refuses(&["cannot be reached"]);
}

#[test]
fn a_table_that_the_server_cannot_reach_is_certified_on_its_pipelines_word() {
    let server = Server::new();
    server
        .workspace
        .write("c.yaml", contract_for("orders", RULES))
        .write("good.csv", GOOD)
        .write("bad.csv", "id,total\n1,a-cell\n");
    let publish =
        |data: &str, fqn: &[&str]| server.run("engineer", &format!("check c.yaml --data {data} --publish"), fqn);
    publish("good.csv", &[]).refuses(&["SOURCE.SCHEMA.TABLE"]);
    publish("good.csv", &[FAR]).exits(0);
    server
        .run("owner", &format!("cert request {FAR} --status certified"), &[])
        .says(0, &["certified, as reported by engineer@example.com"]);
    server.run("analyst", &format!("gate {FAR}"), &[]).says(1, &["snapshot_unknown"]);
    server.run("analyst", &format!("gate {FAR} --allow unmeasured"), &[]).exits(0);
    server.workspace.write("bundle.json", server.run("analyst", &format!("dataset certificate {FAR}"), &[]).out);
    let key = server.public("/api/v1/log/key").text;
    server
        .run("analyst", "verify bundle.json --data good.csv --key", &[key.trim()])
        .says(0, &["reported by engineer@example.com"]);

    publish("bad.csv", &[]).says(1, &["a-cell"]);
    let dataset = server.get(&format!("/api/v1/datasets/{FAR}"));
    assert_eq!(dataset["badge"]["state"], "at_risk");
    assert!(
        !server
            .send("engineer", "GET", &format!("/api/v1/runs/{}", dataset["latest_run"]["id"].as_str().unwrap()), "")
            .text
            .contains("a-cell")
    );
    server.workspace.write("c.yaml", contract_for("orders", "properties: [{name: id, logicalType: integer}]"));
    publish("bad.csv", &[FAR]).refuses(&["not the ones in force"]);
}

#[test]
fn a_report_must_be_whole_and_recent_and_of_a_table_that_the_server_cannot_measure() {
    let server = Server::certified();
    server.workspace.write("c.yaml", contract_for("orders", RULES)).write("t.csv", GOOD);
    server
        .run("engineer", &format!("check c.yaml --data t.csv --publish {ORDERS}"), &[])
        .refuses(&["measures it itself"]);
    let report = server
        .run("engineer", &format!("check c.yaml --data t.csv --format json --publish {FAR}"), &[])
        .exits(0)
        .json();
    let path = format!("/api/v1/datasets/{FAR}/runs/reported");
    server.send("analyst", "POST", &path, &report).problem(403, "forbidden");
    let edits = [
        ("/checks", json!([report["checks"][0]])),
        ("/checks/0/outcome", json!("failed")),
        ("/checked_at", json!(Utc::now() - TimeDelta::days(1))),
        ("/checked_at", json!(Utc::now() + TimeDelta::hours(1))),
    ];
    for (pointer, value) in edits {
        let mut edited = report.clone();
        *edited.pointer_mut(pointer).unwrap() = value;
        server.send("engineer", "POST", &path, edited).problem(422, "invalid_field");
    }
}
