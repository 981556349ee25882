//! A faulty contract gets its line, its column and a hint.

use crate::workspace::{Workspace, check};

#[test]
fn a_misspelt_key_is_shown_where_it_stands() {
    let ran = check("t.csv", "a\n1\n", "properties:\n  - name: a\n    requird: true")
        .refuses(&["c.yaml:10:9", "did you mean `required`?"]);
    assert_eq!(ran.out, "");
}

#[test]
fn a_misspelling_at_any_depth_is_an_error() {
    for (body, meant) in [
        ("propertes: []", "properties"),
        ("properties: [{name: a, logicalType: intger}]", "integer"),
        ("properties: [{name: a, logicalType: integer, logicalTypeOptions: {minimun: 2}}]", "minimum"),
        ("quality: [{metric: rowCont, mustBe: 1}]", "rowCount"),
        ("quality: [{metric: rowCount, mustbe: 1}]", "mustBe"),
        (
            "properties: [{name: a, quality: [{metric: invalidValues, arguments: {validValue: [1]}, mustBe: 0}]}]",
            "validValues",
        ),
        ("quality: [{type: custom, engine: hallmark, implementation: {check: anomoly}}]", "anomaly"),
        (
            "properties: [{name: a, required: true, customProperties: [{property: rowFiltr, value: a > 0}]}]",
            "rowFilter",
        ),
        ("properties: [{name: a}]\nslaProperties: [{property: latency, valu: 1}]", "value"),
    ] {
        check("t.csv", "a\n1\n", body).refuses(&["c.yaml:", &format!("`{meant}`")]);
    }
}

#[test]
fn a_rule_that_could_never_fail_or_says_two_things_is_an_error() {
    for body in [
        "quality: [{metric: rowCount}]",
        "properties: [{name: a, required: true, required: false}]",
        "properties: [{name: a, quality: [{metric: invalidValues, mustBe: 0}]}]",
        "properties: [{name: a, logicalType: string, logicalTypeOptions: {pattern: '('}}]",
        "properties: [{name: a, required: perhaps}]",
        "quality: [{metric: rowCount, mustBeBetween: [1]}]",
    ] {
        check("t.csv", "a\n1\n", body).exits(2);
    }
}

#[test]
fn what_is_not_a_contract_says_so() {
    let workspace = Workspace::new();
    for text in [
        "",
        "[1, 2]",
        "a: b: c",
        "apiVersion: v2.2.0\nkind: DataContract\nid: c\nversion: 1",
        "checks for t:\n  - row_count > 0",
    ] {
        workspace.write("c.yaml", text).run(&["check", "c.yaml", "--data", "."]).refuses(&["c.yaml"]);
    }
    workspace.run(&["check", "absent.yaml"]).refuses(&["absent.yaml"]);
}
