//! Whose rights and masks apply to a cell, in a sample or in a rule's value.

use serde_json::{Value, json};

use crate::story::*;

const GRANTED: &str = "[sources.lake]\nurl = 'lake'\nunmasked = ['steward@example.com']";

fn shown(story: &Story, name: &str, run: &Value) -> String {
    story.json(story.app.runs.run(&who(name), text(&run["id"]))).to_string()
}

#[test]
fn a_rules_value_shows_a_classified_column_only_to_those_who_are_granted_it() {
    let story = Story::at(START, GRANTED);
    story.write("orders.csv", story.rows(0..10).replace("1234", "918"));
    let sum = "{type: custom, engine: hallmark, implementation: {check: reconcile, reference: ledger, measure: sum, column: pin}}";
    story.write("ledger.csv", "id,pin\n1,0\n");
    story.put_contract("engineer", &with_rules(sum)).unwrap();
    let run = story.measure();
    assert_eq!(
        ["steward", "engineer", "owner", "analyst"].map(|name| shown(&story, name, &run).contains("9,180")),
        [true, false, false, false]
    );
    let public = json!([
        story.dataset(),
        story.log(),
        story.inbox("owner"),
        story.json(story.app.datasets.incidents(None, None, &all()))
    ])
    .to_string();
    assert!(public.contains("orders.pin.reconcile") && !public.contains("9,180"), "{public}");
}

#[test]
fn a_sample_of_another_table_keeps_that_tables_masks() {
    let story = Story::at(START, "");
    story.write("ledger.csv", "code\n550123\n");
    let ledger = "apiVersion: v3.2.0\nkind: DataContract\nid: l\nversion: 1.0.0\nschema: [{name: ledger, properties: [{name: code, logicalType: integer, classification: CLASS}]}]";
    let rule = "{type: custom, engine: hallmark, implementation: {check: reconcile, reference: ledger, measure: rows, key: id, referenceKey: code}}";
    story.put_contract("engineer", &with_rules(rule)).unwrap();
    let run = story.measure();
    for (class, is_shown) in [("public", true), ("confidential", false)] {
        story.json(story.app.contracts.put_contract(
            &who("engineer"),
            "lake.sales.ledger",
            ledger.replace("CLASS", class).as_bytes(),
        ));
        assert_eq!(shown(&story, "engineer", &run).contains("550123"), is_shown, "{class}");
    }
}

#[test]
fn unclassified_columns_are_masked_for_analysts_until_the_table_is_approved() {
    let story = Story::at(START, "");
    let draft = CONTRACT.replace("classification", "businessName").replace(
        "name: pin,",
        "name: pin, quality: [{metric: invalidValues, arguments: {validValues: [1]}, mustBe: 0, severity: warning}],",
    );
    story.put_contract("steward", &draft).unwrap();
    let run = story.measure();
    let sees = || ["engineer", "analyst"].map(|name| shown(&story, name, &run).contains("\"1234\""));
    assert_eq!(sees(), [true, false]);
    story.request("owner", json!({"status": "certified"})).unwrap();
    assert_eq!(sees(), [true, true]);
}

#[test]
fn someone_who_may_not_read_a_source_neither_tries_nor_saves_a_rule_on_it() {
    let story = Story::at(START, "[sources.lake]\nurl = 'lake'\nreaders = ['engineer@example.com']");
    let rule = with_rules("{type: sql, query: 'SELECT max(id) FROM orders', mustBe: 0}");
    assert_eq!(refusal(story.put_contract("everything", &rule)), "forbidden");
    assert_eq!(
        refusal(story.wait(story.app.contracts.try_contract(&who("everything"), ORDERS, &rule))),
        "rows_forbidden"
    );
}

#[test]
fn an_exception_is_granted_only_to_an_account() {
    let story = Story::at(START, "");
    let terms = json!({"consumer": "churn-model", "reason": "A trial", "expires": "2026-01-06"});
    assert_eq!(refusal(story.wait(story.app.gate.grant_exception(&who("owner"), ORDERS, body(terms)))), "account");
}
