//! `hallmark demo`, used as its greeting says.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::server::Serving;
use crate::workspace::{Workspace, text};

/// The demo, and the token, path and body of each `curl` that it prints.
fn demo(workspace: &Workspace) -> (Serving, Vec<[String; 3]>) {
    let mut command = workspace.command(&["demo"]);
    command.env("TMPDIR", workspace.path(""));
    let serving = Serving::start(command, "Ctrl-C");
    let curl = |line: &str| {
        let quoted: Vec<_> = line.split('\'').collect();
        let path = line.split(' ').nth(2).unwrap().strip_prefix(&serving.url).unwrap();
        [quoted[1].rsplit(' ').next().unwrap(), path, quoted[3]].map(str::to_owned)
    };
    let curls = serving.greeting.lines().filter(|line| line.starts_with("curl")).map(curl).collect();
    (serving, curls)
}

#[test]
fn it_has_every_stage_and_badge_a_month_of_runs_and_a_gap_and_its_commands_certify_another_table() {
    let workspace = Workspace::new();
    let (serving, curls) = demo(&workspace);
    let get = |path: &str| serving.send(Some(&curls[0][0]), "GET", &format!("/api/v1/datasets{path}"), "").ok();
    let all = |pointer: &str| {
        get("")["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| text(item.pointer(pointer).unwrap()).to_owned())
            .collect::<BTreeSet<_>>()
    };
    assert_eq!((all("/stage").len(), all("/badge/state").len()), (4, 7));
    let states = || {
        let tables = ["finance.daily_revenue", "marketing.campaign_spend", "sales.customers", "sales.orders"];
        tables.map(|table| get(&format!("/prod_warehouse.{table}"))["badge"]["state"].clone())
    };
    assert_eq!(states(), ["certified", "at_risk", "pending_review", "uncertified"]);
    assert_eq!(get("/prod_warehouse.finance.daily_revenue/checklist")["success"], json!({"good": 30, "measured": 30}));
    assert_eq!(get("/prod_warehouse.marketing.channel_roi/lineage")["gaps"][0]["column"], "target_ratio");
    for [token, path, body] in &curls {
        serving.send(Some(token), "POST", path, body).ok();
    }
    assert_eq!(states(), ["certified", "at_risk", "pending_review", "certified"]);
}

#[test]
fn a_request_is_approved_only_before_its_expiry_date() {
    let workspace = Workspace::new();
    let (serving, curls) = demo(&workspace);
    let request = json!({"table_fqn": "prod_warehouse.sales.orders", "status": "pending_review", "review_frequency": "quarterly", "notes": "Revenue reporting", "expiry_date": "2025-12-31"});
    let requested = serving.send(Some(&curls[0][0]), "POST", &curls[0][1], request).ok();
    assert!(text(&requested["warnings"][0]).contains("has passed"));

    let approve = |expiry: Value| {
        let approval = json!({"cert_id": requested["cert_id"], "action": "approve", "reviewer_notes": "Matches the monthly close", "expiry_date": expiry});
        serving.send(Some(&curls[1][0]), "POST", &curls[1][1], approval)
    };
    assert_eq!(approve(Value::Null).problem(422, "invalid_field")["field"], "expiry_date");
    let approved = approve(json!(chrono::Utc::now().date_naive() + chrono::Days::new(2))).ok();
    assert_eq!([&approved["status"], &approved["reviewer_notes"]], ["certified", "Matches the monthly close"]);
}
