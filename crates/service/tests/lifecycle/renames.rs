//! A table or a column gets another name, or a name was never right.

use chrono::TimeDelta;
use hallmark_service::{DatasetView, Result};
use serde_json::{Value, json};

use crate::story::*;

const NEW: &str = "lake.sales.purchases";

fn move_file(story: &Story, from: &str, to: &str) {
    std::fs::rename(story.path(&format!("lake/sales/{from}.csv")), story.path(&format!("lake/sales/{to}.csv")))
        .unwrap();
}

fn rename(story: &Story, name: &str, from: &str, to: &str) -> Result<DatasetView> {
    story.skip(MEASURING);
    story.wait(story.app.renames.rename(&who(name), from, body(json!({"to": to}))))
}

fn codes(story: &Story, name: &str) -> Vec<String> {
    column(&json!(story.summary(name).badge.reasons), "code")
}

/// Says that `mart` is made from the column `pin` of `from`.
fn add_mart(story: &Story, from: &str) {
    story.write("mart.csv", "id\n1\n");
    let contract = format!(
        "apiVersion: v3.2.0\nkind: DataContract\nid: m\nversion: '1'\nschema: [{{name: mart, properties: [{{name: id, required: true, transformSourceObjects: [{from}.pin], transformLogic: pin}}]}}]"
    );
    story.json(story.app.contracts.put_contract(&who("engineer"), "lake.sales.mart", contract.as_bytes()));
    story.json(story.app.runs.run_and_wait(&who("engineer"), "lake.sales.mart"));
    let request = json!({"table_fqn": "lake.sales.mart", "status": "certified"});
    story.json(story.app.certification.request_certification(&who("owner"), body(request)));
}

#[test]
fn a_renamed_table_keeps_its_record_and_is_amber_until_it_is_renewed() {
    let story = Story::certified();
    story.json(story.app.datasets.subscribe(&who("analyst"), ORDERS, true));
    assert_eq!(story.json(story.app.renames.twins(ORDERS))["tables"], json!([]));
    move_file(&story, "orders", "purchases");
    story.write("other.csv", "id\n1\n");
    story.measure();
    assert_eq!(story.json(story.app.renames.twins(ORDERS))["tables"], json!([NEW]));
    assert_eq!(refusal(rename(&story, "steward", ORDERS, NEW)), "forbidden");
    assert_eq!(refusal(rename(&story, "owner", ORDERS, "lake.sales.other")), "forbidden");
    assert_eq!(refusal(rename(&story, "owner", ORDERS, "lake.sales.absent")), "to");

    let new = rename(&story, "owner", ORDERS, NEW).unwrap();
    assert_eq!(
        (new.owner, new.steward, new.policy.as_str()),
        (Some(email("owner")), Some(email("steward")), "standard")
    );
    assert_eq!(codes(&story, NEW), ["location_change"]);
    assert_eq!(story.json(story.app.datasets.checklist(NEW))["streak"]["complete"], true);
    assert_eq!(column(&story.json(story.app.datasets.consumers(NEW))["items"], "account"), [email("analyst")]);
    assert!(
        column(&story.json(story.app.exports.changes(Some(NEW), &all()))["items"], "kind")
            .contains(&"recommended".to_owned())
    );
    assert_eq!((story.badge().as_str(), text(&story.dataset()["renamed_to"])), ("deprecated", NEW));
    assert_eq!((&story.dataset()["incident"], text(&story.certificate()["table_fqn"])), (&Value::Null, ORDERS));
    assert_eq!(refusal(rename(&story, "owner", ORDERS, NEW)), "wrong_status");

    story.json(story.app.certification.renew(&who("owner"), &new.certification.unwrap().cert_id, body(json!({}))));
    assert!(story.summary(NEW).is_green());
    move_file(&story, "purchases", "orders");
    assert_eq!(rename(&story, "owner", NEW, ORDERS).unwrap().former_names, [NEW]);
    story.renew("owner").unwrap();
    assert_eq!(story.badge(), "certified");
    assert_eq!(story.wait(story.app.log.audit()).unwrap().faults, []);
}

#[test]
fn a_rename_does_not_end_a_revocation() {
    let story = Story::reviewed(START, "", json!({}));
    add_mart(&story, "orders");
    story.revoke("owner").unwrap();
    move_file(&story, "orders", "purchases");
    rename(&story, "owner", ORDERS, NEW).unwrap();
    let new = story.summary(NEW);
    assert_eq!((new.trust.to_string().as_str(), new.badge.state.name()), ("revoked", "revoked"));
    assert!(new.dataset.certification.as_ref().is_some_and(|cert| cert.reason.is_some()));
    assert_eq!(story.wait(story.app.log.audit()).unwrap().faults, []);
    assert_eq!(codes(&story, "lake.sales.mart"), ["upstream_revoked"]);
}

#[test]
fn a_table_that_still_reads_the_old_name_follows_the_new_one_until_that_name_is_used_again() {
    let story = Story::reviewed(START, "", json!({}));
    add_mart(&story, "orders");
    move_file(&story, "orders", "purchases");
    story.measure();
    rename(&story, "owner", ORDERS, NEW).unwrap();
    assert!(story.summary("lake.sales.mart").is_green());

    story.write("purchases.csv", story.rows([1, 1]));
    story.skip(MEASURING);
    story.json(story.app.runs.run_and_wait(&who("engineer"), NEW));
    assert_eq!(codes(&story, "lake.sales.mart"), ["upstream_failed"]);
    story.load(10);
    story.put_contract("engineer", &with_rules("{metric: rowCount, mustBeGreaterThan: 0}")).unwrap();
    assert!(story.summary("lake.sales.mart").is_green());
}

#[test]
fn a_contract_of_several_tables_still_describes_the_renamed_one() {
    let story = Story::at(START, "");
    story.put_contract("engineer", &format!("{CONTRACT}  - {{name: refunds, properties: [{{name: id}}]}}\n")).unwrap();
    story.measure();
    move_file(&story, "orders", "purchases");
    let run = rename(&story, "owner", ORDERS, NEW).unwrap().latest_run.unwrap();
    assert_eq!((run.outcome.name(), run.rows), ("passed", Some(10)));
}

#[test]
fn the_impact_of_a_renamed_column_is_found_under_either_name() {
    let story = Story::reviewed(START, "", json!({}));
    add_mart(&story, "orders");
    for name in ["code", "secret"] {
        story.write("orders.csv", story.rows(0..10).replace("pin", name));
        story.skip(TimeDelta::hours(1));
        story.measure();
    }
    let impact = |name| {
        column(&story.json(story.app.lineage.impact_of(ORDERS, Some(name), None))["downstream"], "dataset").concat()
    };
    assert_eq!(
        ["pin", "code", "secret", "id"].map(impact),
        ["lake.sales.mart", "lake.sales.mart", "lake.sales.mart", ""]
    );
}

#[test]
fn a_table_that_a_typo_made_is_removed_and_a_real_one_is_not() {
    let (story, typo) = (Story::reviewed(START, "", json!({})), "laek.sales.orders");
    story.request("engineer", json!({"table_fqn": typo})).unwrap();
    let names = || {
        story.wait(story.app.search.summaries()).unwrap().iter().map(|summary| summary.name.clone()).collect::<Vec<_>>()
    };
    let remove = |name, table| story.wait(story.app.datasets.remove_dataset(&who(name), table));
    assert_eq!(names(), [typo, ORDERS]);
    assert_eq!([refusal(remove("analyst", typo)), refusal(remove("owner", ORDERS))], ["forbidden", "wrong_status"]);
    remove("engineer", typo).unwrap();
    assert_eq!(names(), [ORDERS]);
    assert_eq!(column(&story.json(story.app.datasets.datasets("", None, &all()))["items"], "fqn"), [ORDERS]);
    story.request("engineer", json!({"table_fqn": typo})).unwrap();
    assert_eq!(names(), [typo, ORDERS]);
    assert_eq!(story.wait(story.app.log.audit()).unwrap().faults, []);
}

#[test]
fn the_tables_below_a_failing_one_do_not_turn_green_while_it_is_renamed() {
    let story = Story::reviewed(START, "", json!({}));
    add_mart(&story, "orders");
    story.write("orders.csv", story.rows([1, 1]));
    story.measure();
    move_file(&story, "orders", "purchases");
    story.measure();
    let greens = || {
        let changes = story.json(story.app.exports.changes(Some("lake.sales.mart"), &all()));
        changes["items"].as_array().unwrap().iter().filter(|entry| entry["state"] == "certified").count()
    };
    let before = greens();
    rename(&story, "owner", ORDERS, NEW).unwrap();
    assert_eq!((greens(), codes(&story, "lake.sales.mart")), (before, vec!["upstream_failed".to_owned()]));
}

#[test]
fn a_rename_shows_the_rows_to_nobody_new() {
    let own = "{'sales.orders' = ['owner@example.com', 'engineer@example.com'], 'sales.kept' = ['owner@example.com']}";
    let story = Story::at(START, &format!("[sources.lake]\nurl = 'lake'\nwatch_seconds = 0\nreaders_of = {own}"));
    story.put_contract("engineer", CONTRACT).unwrap();
    story.measure();
    move_file(&story, "orders", "purchases");
    assert_eq!(refusal(rename(&story, "admin", ORDERS, NEW)), "to");
    move_file(&story, "purchases", "kept");
    rename(&story, "admin", ORDERS, "lake.sales.kept").unwrap();
}

#[test]
fn a_former_name_is_not_handed_over() {
    let story = Story::certified();
    move_file(&story, "orders", "purchases");
    rename(&story, "owner", ORDERS, NEW).unwrap();
    let successor = body(json!({"successor": email("everything")}));
    let handover = story.wait(story.app.admin.reassign(&who("owner"), &email("owner"), successor, true));
    assert_eq!(handover.unwrap().reassigned, [NEW]);
}

#[test]
fn a_rename_names_the_contracts_that_refer_to_the_old_name() {
    let story = Story::certified();
    story.write("lines.csv", "id\n1\n");
    let contract = "apiVersion: v3.2.0\nkind: DataContract\nid: l\nversion: '1'\nschema: [{name: lines, properties: [{name: id, relationships: [{to: orders.id}]}]}]";
    story.json(story.app.contracts.put_contract(&who("engineer"), "lake.sales.lines", contract.as_bytes()));
    story.json(story.app.runs.run_and_wait(&who("engineer"), "lake.sales.lines"));
    move_file(&story, "orders", "purchases");
    let warnings = rename(&story, "owner", ORDERS, NEW).unwrap().warnings.concat();
    assert!(warnings.contains("the contract of lake.sales.lines refers to lake.sales.orders"), "{warnings}");
}
