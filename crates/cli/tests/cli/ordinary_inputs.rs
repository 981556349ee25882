//! Contracts and files as people and their tools write them, each with its right verdict.

use crate::workspace::{Workspace, check, contract};

fn consistency(condition: &str) -> String {
    format!(
        "quality: [{{type: custom, engine: hallmark, implementation: {{check: consistency, condition: \"{condition}\"}}}}]"
    )
}

#[test]
fn current_date_is_the_day_in_the_columns_zone() {
    let rules = "properties:
  - {name: d, logicalType: date, logicalTypeOptions: {defaultTimezone: Europe/Berlin}}
  - {name: x, logicalType: string, required: true, customProperties: [{property: rowFilter, value: d = current_date}]}";
    assert_eq!(check("t.csv", "d,x\n2026-03-09,a\n2026-03-10,\n", rules).verdict("t.x.required"), "failed 1");
}

#[test]
fn an_empty_quoted_cell_in_a_file_of_one_column_is_a_null() {
    let ran = check("t.csv", "s\na\n\"\"\nb\n", "properties: [{name: s, logicalType: string, required: true}]");
    assert_eq!((ran.verdict("t.s.required"), ran.results().0), ("failed 1".into(), 3.into()));
}

#[test]
fn the_last_day_of_year_9999_is_after_now() {
    for value in ["valid_to", "CAST(valid_to AS TIMESTAMP)", "TRY_CAST(valid_to AS TIMESTAMP)"] {
        let rules = format!(
            "properties: [{{name: valid_to, logicalType: date}}]\nquality: [{{type: sql, query: 'SELECT COUNT(*) FROM t WHERE {value} > now()', mustBe: 1}}]"
        );
        assert_eq!(
            check("t.csv", "valid_to\n9999-12-31\n2020-01-01\n", &rules).verdict("t.sql"),
            "passed 1",
            "{value}"
        );
    }
}

#[test]
fn milliseconds_and_a_team_members_comment_are_read() {
    let rules = "properties: [{name: at, logicalType: date}]\nslaProperties: [{property: latency, element: t.at, value: 90000000, unit: ms}]";
    let text =
        contract(rules).replace("v3.2.0", "v3.0.0") + "team: [{username: sample, role: owner, comment: On leave}]\n";
    for (day, exit) in [("10", 0), ("09", 1)] {
        let workspace = Workspace::new();
        workspace.write("c.yaml", &text).write("t.csv", format!("at\n2026-03-{day}\n"));
        workspace.run(&["check", "c.yaml", "--data", "t.csv", "--now", crate::workspace::NOW]).exits(exit);
    }
}

#[test]
fn is_true_and_its_kin_take_any_condition_and_count_null_as_sql_does() {
    for (test, broken) in [("IS TRUE", 2), ("IS NOT TRUE", 1), ("IS FALSE", 2), ("IS NOT FALSE", 1)] {
        let rules = format!(
            "properties: [{{name: a, logicalType: integer}}, {{name: b, logicalType: integer}}]\n{}",
            consistency(&format!("(b > a) {test}"))
        );
        assert_eq!(
            check("t.csv", "a,b\n1,2\n2,1\n1,\n", &rules).verdict("t.consistency"),
            format!("failed {broken}"),
            "{test}"
        );
    }
}

#[test]
fn a_sql_rule_may_name_its_table_after_a_placeholder_for_the_schema() {
    let rules = "properties: [{name: a, logicalType: integer}]\nquality: [{type: sql, query: 'SELECT SUM(a) FROM ${schema}.${table}', mustBe: 3}]";
    assert_eq!(check("t.csv", "a\n1\n2\n", rules).verdict("t.sql"), "passed 3");
}

#[test]
fn an_exponent_as_r_writes_it_is_an_integer_and_one_that_a_spreadsheet_has_cut_is_not() {
    let rules = "properties: [{name: a, logicalType: integer, logicalTypeOptions: {minimum: 300000000000000000}}]";
    check("t.csv", "a\n3e+17\n", rules).exits(0);
    assert_eq!(check("t.csv", "a\n3.1E+17\n", rules).verdict("t.a.type"), "failed 1");
}

#[test]
fn a_format_that_mixes_up_months_and_minutes_is_named_as_the_fault() {
    for (format, words) in [("yyyy-mm-dd hh:mm:ss", "`mm` is minutes"), ("yyyy-MM-dd HH:MM:ss", "`MM` is the month")] {
        let rules =
            format!("properties: [{{name: at, logicalType: timestamp, logicalTypeOptions: {{format: '{format}'}}}}]");
        check("t.csv", "at\n2026-03-09 10:30:00\n", &rules).refuses(&["c.yaml", words]);
    }
}

#[test]
fn a_csv_file_as_spark_writes_it_is_read_by_the_settings_that_the_messages_name() {
    let rules = "properties: [{name: id, logicalType: integer, unique: true}, {name: s, logicalType: string, enum: [{value: 'a \"b\", c'}]}]";
    let with = |name: &str, value: &str| format!("{rules}\ncustomProperties: [{{property: {name}, value: {value}}}]");
    let (headless, escaped) = ("1,x\n2,x\n3,x\n", "id,s\n1,\"a \\\"b\\\", c\"\n");
    check("t.csv", headless, rules).refuses(&["`header`"]);
    assert_eq!(check("t.csv", headless, &with("header", "false")).verdict("t.s.enum"), "failed 3");
    check("t.csv", escaped, rules).refuses(&["`escape`"]);
    check("t.csv", escaped, &with("escape", "backslash")).exits(0);

    let workspace = Workspace::new();
    workspace.write("t.csv", headless).run(&["init", "t.csv"]).refuses(&["--header"]);
    let draft = workspace.run(&["init", "t.csv", "--header", "false"]).says(0, &["column1"]).out;
    assert_eq!(workspace.write("c.yaml", draft).run(&["check", "c.yaml", "--format", "json"]).exits(0).results().0, 3);
}

#[test]
fn csv_from_the_command_line_holds_no_formula() {
    let workspace = Workspace::new();
    workspace
        .write("t.csv", "id,s\n1,=1+1\n1,@SUM(A1)\n1,-5\n")
        .write("c.yaml", contract("properties: [{name: s, enum: [{value: a}]}]"));
    let ran = workspace.run(&["query", "SELECT s AS \"=s\" FROM t", "--data", "t.csv", "--format", "csv"]);
    assert_eq!(ran.exits(0).out, "'=s\n'=1+1\n'@SUM(A1)\n-5\n");
    workspace.run(&["check", "c.yaml", "--data", "t.csv", "--failing-rows", "bad.csv"]).exits(1);
    assert!(workspace.read("bad.csv").contains(",'=1+1"), "{}", workspace.read("bad.csv"));
}
