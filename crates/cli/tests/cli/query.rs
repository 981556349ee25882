//! SQL, in rules and on the command line.

use crate::workspace::{Ran, Workspace, contract};

fn lake() -> Workspace {
    let workspace = Workspace::new();
    workspace.write("lake/t.csv", "id,Total\n1,0.1\n2,0.2\n").write("lake/secret.csv", "word\nswordfish\n");
    workspace
}

fn query(workspace: &Workspace, sql: &str, more: &[&str]) -> Ran {
    workspace.run(&[&["query", sql, "--data", "lake", "--format", "csv"], more].concat())
}

#[test]
fn sums_are_exact_and_names_take_any_case() {
    assert_eq!(
        query(&lake(), "SELECT SUM(total) = 0.3 AS exact, 1 / 2 AS half FROM T", &[]).exits(0).out,
        "exact,half\ntrue,0.5\n"
    );
}

#[test]
fn nothing_but_one_select_runs() {
    let workspace = lake();
    for sql in [
        "COPY (SELECT 1) TO 'out.csv'",
        "CREATE EXTERNAL TABLE x STORED AS CSV LOCATION 'lake/secret.csv'",
        "INSERT INTO t VALUES (3, 1)",
        "DROP TABLE t",
        "SET datafusion.execution.batch_size = 1",
        "SELECT 1; SELECT 2",
        "SELECT * INTO other FROM t",
    ] {
        query(&workspace, sql, &[]).exits(2);
    }
    assert!(!workspace.path("out.csv").exists());
}

#[test]
fn a_rule_sees_only_the_contracts_tables() {
    let workspace = lake();
    let path = workspace.path("lake/secret.csv").display().to_string();
    for table in
        ["secret".to_owned(), format!("\"{path}\""), format!("''{path}''"), "information_schema.tables".to_owned()]
    {
        let ran = workspace.check(
            "lake",
            &format!(
                "properties: [{{name: id}}]\nquality: [{{type: sql, query: 'SELECT COUNT(*) FROM {table}', mustBe: 1}}]"
            ),
        );
        assert_eq!(ran.verdict("t.sql"), "error null", "{table}");
    }
}

#[test]
fn time_travel_on_a_plain_file_is_an_error_and_never_ignored() {
    let workspace = lake();
    query(&workspace, "SELECT * FROM t VERSION AS OF 0", &[]).refuses(&["Delta"]);
    workspace.write("c.yaml", contract("properties: [{name: id}]"));
    workspace.run(&["check", "c.yaml", "--data", "lake", "--as-of", "2026-01-01"]).refuses(&["Delta"]);
}

#[test]
fn a_query_is_held_to_its_limits() {
    let workspace = lake();
    workspace.write("lake/n.csv", (0..3000).fold("n\n".to_owned(), |text, n| text + &format!("{n}\n")));
    let endless = "SELECT COUNT(*) FROM n a, n b, n c, n d WHERE a.n + b.n > c.n * d.n";
    query(&workspace, endless, &["--limit", "query_seconds=1"]).refuses(&["query_seconds"]);
    let hungry = "SELECT array_agg(a.n * b.n) FROM n a, n b";
    query(&workspace, hungry, &["--limit", "query_mib=4"]).refuses(&["query_mib"]);
    assert!(query(&workspace, "SELECT * FROM n", &["--limit", "query_rows=10"]).err.contains("query_rows"));
}

#[test]
fn an_average_keeps_its_small_digits() {
    let workspace = lake();
    workspace.write("lake/n.csv", format!("a\n1.0\n{}", "0.0\n".repeat(199_999)));
    let shares = "SELECT avg(a), avg(CASE WHEN a = 1 THEN 1.0 ELSE 0.0 END) AS b, count_if(a = 1) AS c FROM n";
    assert_eq!(query(&workspace, shares, &[]).exits(0).out, "avg(a),b,c\n0.000005,0.000005,1\n");
    let middles = "SELECT median(id) a, median(total) b, percentile_cont(0.5) WITHIN GROUP (ORDER BY total) c, avg(total) = 0.15 d FROM t";
    assert_eq!(query(&workspace, middles, &[]).exits(0).out, "a,b,c,d\n1.5,0.15,0.15,true\n");
}

#[test]
fn floats_that_a_program_wrote_out_can_be_multiplied() {
    let workspace = lake();
    workspace.write("lake/f.csv", "a,b\n0.30000000000000004,1.2345678901234567e-05\n12345678.9,123456789012.5\n");
    assert_eq!(
        query(&workspace, "SELECT sum(a * a * b) BETWEEN 1e25 AND 1e300 AS big FROM f", &[]).exits(0).out,
        "big\ntrue\n"
    );
}

#[test]
fn a_rule_does_not_compare_numbers_as_text_because_one_cell_is_dirty() {
    let rule = "quality: [{type: sql, query: 'SELECT COUNT(*) FROM t WHERE a > b', mustBe: 0}]";
    crate::workspace::check("t.csv", "id,a,b\n1,100,20\n2,?,?\n", &format!("properties: [{{name: id}}]\n{rule}"))
        .refuses(&["`a`", "logicalType"]);
}

#[test]
fn a_rule_reads_times_in_their_columns_zone() {
    let column = "properties: [{name: at, logicalType: timestamp, logicalTypeOptions: {defaultTimezone: Asia/Seoul}}]";
    let sql = "SELECT COUNT(*) FROM t WHERE at >= '2026-03-10 07:00:00' AND extract(hour FROM at) = 8 AND CAST(at AS date) = '2026-03-10'";
    crate::workspace::check(
        "t.csv",
        "at\n2026-03-10 08:00:00\n",
        &format!("{column}\nquality: [{{type: sql, query: \"{sql}\", mustBe: 1}}]"),
    )
    .exits(0);
}
