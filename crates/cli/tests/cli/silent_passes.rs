//! Ways in which a checker can pass what it never measured.

use crate::workspace::{NOW, Workspace, check, contract, contract_for};

#[test]
fn a_run_that_measures_nothing_does_not_pass() {
    check("t.csv", "a\n1\n", "quality: [{type: text, description: Looked at by hand.}]")
        .refuses(&["nothing was measured"]);
}

#[test]
fn a_table_that_is_not_there_does_not_pass() {
    let workspace = Workspace::new();
    workspace.write("lake/other.csv", "a\n1\n").write("lake/more.csv", "b\n1\n");
    workspace.check("lake", "properties: [{name: a, required: true}]").refuses(&["`t`"]);
}

#[test]
fn a_missing_parent_is_an_error_and_spoils_nothing_else() {
    let ran =
        check("t.csv", "a\n1\n", "properties: [{name: a, required: true, relationships: [{to: parent.id}]}]").exits(2);
    assert_eq!(
        (ran.verdict("t.a.relationship"), ran.verdict("t.a.required")),
        ("error null".into(), "passed 0".into())
    );
}

#[test]
fn a_failure_outranks_an_error_in_the_exit_code() {
    check(
        "t.csv",
        "a,b\n,1\n",
        "properties: [{name: a, required: true}]\nquality: [{type: sql, query: nonsense, mustBe: 0}]",
    )
    .exits(1);
}

#[test]
fn two_columns_that_differ_only_in_case_are_not_guessed_between() {
    assert_ne!(check("t.csv", "ID,Id\n1,\n", "properties: [{name: id, required: true}]").exit, 0);
    assert_ne!(check("t.csv", "id,id\n1,\n", "properties: [{name: id, required: true}]").exit, 0);
}

#[test]
fn a_filter_that_matches_nothing_is_pointed_out() {
    let rule = "properties: [{name: a, logicalType: integer, required: true, customProperties: [{property: rowFilter, value: a > 9}]}]";
    assert_eq!(check("t.csv", "a\n1\n", rule).verdict("t.a.required"), "skipped 0");
}

#[test]
fn a_date_in_the_future_does_not_make_a_stale_table_fresh() {
    let rules = "properties: [{name: at, logicalType: timestamp}]\nslaProperties: [{property: latency, element: t.at, value: 1, unit: d}]";
    let verdict = |rows: &str| check("t.csv", format!("id,at\n{rows}"), rules).verdict("t.at.latency");
    assert_eq!(verdict("1,2026-03-08T12:00:00Z\n2,2099-01-01T00:00:00Z\n"), "failed 172800");
    assert_eq!(verdict("1,2026-03-10T11:00:00Z\n2,2099-01-01T00:00:00Z\n"), "warned 3600");
    assert_eq!(verdict("1,\n"), "failed null");
}

#[test]
fn only_the_three_mild_severities_turn_a_failure_into_a_warning() {
    for (severity, exit) in [("info", 0), ("warn", 0), ("Warning", 0), ("error", 1), ("low", 1)] {
        check("t.csv", "a\n1\n", &format!("quality: [{{metric: rowCount, mustBe: 2, severity: {severity}}}]"))
            .exits(exit);
    }
}

#[test]
fn every_operator_judges_both_ways() {
    for (operator, holds, breaks) in [
        ("mustBe", "2", "3"),
        ("mustNotBe", "3", "2"),
        ("mustBeGreaterThan", "1", "2"),
        ("mustBeGreaterOrEqualTo", "2", "3"),
        ("mustBeLessThan", "3", "2"),
        ("mustBeLessOrEqualTo", "2", "1"),
        ("mustBeBetween", "[1, 3]", "[3, 5]"),
        ("mustNotBeBetween", "[3, 5]", "[1, 3]"),
    ] {
        let verdict = |limit| {
            check("t.csv", "a\n1\n2\n", &format!("quality: [{{metric: rowCount, {operator}: {limit}}}]"))
                .verdict("t.rowCount")
        };
        assert_eq!([verdict(holds), verdict(breaks)], ["passed 2", "failed 2"], "{operator}");
    }
}

#[test]
fn a_sum_beyond_a_double_is_exact() {
    let rules = "properties: [{name: a, logicalType: integer}]\nquality: [{type: sql, query: 'SELECT SUM(a) FROM t', mustBe: 18446744073709551614}]";
    let ran = check("t.csv", "a\n9223372036854775807\n9223372036854775807\n1\n", rules).exits(1);
    assert_eq!(ran.the("t.sql")["exact"], "18446744073709551615");
}

#[test]
fn a_relationship_into_another_contract_reads_that_contracts_table() {
    let workspace = Workspace::new();
    let parent = contract_for(
        "people",
        "physicalName: staff\nproperties: [{name: id, physicalName: ID_NO, logicalType: integer}]",
    );
    workspace.write("hr/people.yaml", parent + "servers: [{server: s, type: local, format: csv, path: staff.csv}]\n");
    workspace.write("hr/staff.csv", "ID_NO\n1\n").write("t.csv", "who\n1\n2\n");
    let ran = workspace.check(
        "t.csv",
        "properties: [{name: who, logicalType: integer, relationships: [{to: 'hr/people.yaml#people.id'}]}]",
    );
    assert_eq!(ran.verdict("t.who.relationship"), "failed 1");
}

#[test]
fn a_checks_id_does_not_depend_on_its_position() {
    let ids = |first: &str, second: &str| {
        let checks = check(
            "t.csv",
            "a\n1\n",
            &format!("quality: [{{metric: rowCount, {first}}}, {{metric: rowCount, {second}}}]"),
        )
        .checks();
        (checks[0]["id"].clone(), checks[1]["id"].clone())
    };
    let (low, high) = ids("mustBeGreaterThan: 0", "mustBeLessThan: 9");
    assert_ne!(low, high);
    assert_eq!(ids("mustBeLessThan: 9", "mustBeGreaterThan: 0"), (high, low));
}

#[test]
fn a_relative_path_starts_at_the_contracts_folder() {
    let workspace = Workspace::new();
    let servers = "servers: [{server: s, type: local, format: csv, path: t.csv}]\n";
    workspace.write("sub/c.yaml", contract("properties: [{name: a, unique: true}]") + servers);
    workspace
        .write("t.csv", "a\n1\n")
        .write("sub/t.csv", "a\n1\n1\n")
        .run(&["check", "sub/c.yaml", "--now", NOW])
        .exits(1);
}

#[test]
fn a_folder_that_cannot_be_read_whole_does_not_pass() {
    let rules = "properties: [{name: id, logicalType: integer, unique: true}]";
    let with = |name: &str, contents: &str| {
        Workspace::new().write("t/part-0.csv", "id,s\n1,a\n").write(name, contents).check("t", rules)
    };
    with("t/part-1.csv", "1,b\n3,c\n").refuses(&["part-1.csv", "header"]);
    with("t/part-1.csv.bz2", "BZh9").refuses(&["part-1.csv.bz2"]);
    with("t/day=2/000000_0", "1,b\n").refuses(&["000000_0"]);
    with("t/README", "Loaded nightly.").exits(0);
    assert_eq!(with("t/part-1.csv", "key,s\n1,b\n").verdict("t.id.present"), "warned null");
}

#[test]
fn json_keys_that_differ_in_case_are_one_column_unless_a_row_has_both() {
    let rules = "properties: [{name: id, logicalType: integer, unique: true}]";
    assert_eq!(check("t.jsonl", "{\"id\": 1}\n{\"ID\": 1}\n", rules).verdict("t.id.unique"), "failed 1");
    assert_eq!(check("t.jsonl", "{\"id\": 1}\n{\"ID\": 1, \"id\": 2}\n", rules).verdict("t.id.unique"), "passed 0");
    check("t.jsonl", "{\"id\": NaN}\n", rules).refuses(&["no NaN"]);
}

#[test]
fn json_items_are_compared_by_value_and_not_by_spelling() {
    let rules = "properties: [{name: a, logicalType: array, logicalTypeOptions: {uniqueItems: true}}]";
    let verdict = |items: &str| check("t.jsonl", format!("{{\"a\": [{items}]}}\n"), rules).verdict("t.a.uniqueItems");
    assert_eq!([r#"{"p":1,"q":[2]},{"q": [2], "p": 1}"#, "1,1.0"].map(verdict), ["failed 1"; 2]);
    assert_eq!([r#"1,"1""#, "[1,2],[2,1]", "9007199254740992,9007199254740993"].map(verdict), ["passed 0"; 3]);
}

#[test]
fn an_anomaly_rule_with_no_history_kept_does_not_pass() {
    let rules = "properties: [{name: a}]\nquality: [{type: custom, engine: hallmark, implementation: {check: anomaly, measure: rowCount}}]";
    assert_eq!(check("t.csv", "a\n1\n", rules).exits(2).verdict("t.anomaly"), "error null");
}

#[test]
fn a_file_that_is_named_as_the_data_is_read_or_refused() {
    let workspace = Workspace::new();
    let text = contract_for("orders", "properties: [{name: id, unique: true}]")
        + "  - {name: shops, properties: [{name: id}]}\n";
    workspace.write("c.yaml", text).write("lake/orders.csv", "id\n1\n").write("lake/shops.csv", "id\n1\n");
    workspace.write("lake/orders_new.csv", "id\n1\n1\n");
    workspace.run(&["check", "c.yaml", "--data", "lake/orders_new.csv"]).refuses(&["orders_new.csv", "`orders`"]);
    workspace.run(&["check", "c.yaml", "--data", "lake/orders.csv"]).exits(0);
}
