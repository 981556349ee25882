//! SQL on the server, with the caller's rights.

use serde_json::json;

use crate::server::{GOOD, ORDERS, RULES, Server};
use crate::workspace::{Ran, text};

fn query(server: &Server, role: &str, sql: &str) -> Ran {
    server.run(role, "query --format csv", &[sql])
}

#[test]
fn who_may_query_a_table_follows_its_stage() {
    let server = Server::new();
    let may = || {
        ["engineer", "analyst", "admin"]
            .map(|role| query(&server, role, "SELECT COUNT(total) AS n FROM Lake.Sales.Orders").out == "n\n2\n")
    };
    assert_eq!(may(), [true, false, false]);
    query(&server, "analyst", &format!("SELECT 1 FROM {ORDERS}")).refuses(&["is raw"]);
    server.put_contract(RULES).ok();
    server.load(GOOD);
    assert_eq!(may(), [true, true, false]);
    let cert_id = server.certify();
    assert_eq!(may(), [true, true, true]);
    server.run("owner", &format!("cert revoke {cert_id} --reason Doubled"), &[]).exits(0);
    assert_eq!(may(), [true, false, false]);
    server.run("admin", "inbox", &[]).says(0, &["Certification revoked"]);
}

#[test]
fn every_table_that_a_query_reads_is_guarded_wherever_it_is_named() {
    let server = Server::certified();
    server.workspace.write("lake/sales/raw.csv", "id\n7\n");
    let path = server.workspace.path("lake/sales/raw.csv");
    for sql in [
        format!("SELECT * FROM {ORDERS} JOIN lake.sales.raw ON true"),
        format!("SELECT (SELECT MAX(id) FROM lake.sales.raw) FROM {ORDERS}"),
        format!("WITH orders AS (SELECT id FROM lake.sales.raw) SELECT id FROM orders UNION SELECT id FROM {ORDERS}"),
        "SELECT * FROM \"lake.sales.raw\"".to_owned(),
        format!("SELECT * FROM '{}'", path.display()),
    ] {
        assert_eq!(query(&server, "analyst", &sql).exits(2).out, "", "{sql}");
    }
}

#[test]
fn a_sources_readers_are_people_or_groups() {
    let server = Server::with_settings("[sources.pay]\nurl = '../pay'\nreaders = ['Finance', 'steward@example.com']");
    server.workspace.write("pay/q1.final/salaries.csv", "amount\n12345678901234567890.10\n");
    let sql = "SELECT amount, NULL AS nothing, 'a\"b' AS t, true AS b FROM pay.\"q1.final\".salaries";
    query(&server, "engineer", sql).refuses(&["readers that the source `pay` lists"]);
    server.run("admin", "account set engineer@example.com --group finance", &[]).says(0, &["finance"]);
    assert_eq!(query(&server, "engineer", sql).out, "amount,nothing,t,b\n12345678901234567890.10,,\"a\"\"b\",true\n");
    server.run("admin", "account set engineer@example.com --group", &[]).exits(0);
    query(&server, "engineer", sql).exits(2);

    #[cfg(unix)]
    std::os::unix::fs::symlink(
        server.workspace.path("pay/q1.final/salaries.csv"),
        server.workspace.path("lake/sales/link.csv"),
    )
    .unwrap();
    query(&server, "engineer", "SELECT * FROM lake.sales.link").exits(2);
}

#[test]
fn a_file_with_an_equals_sign_in_its_name_is_a_table_and_no_partition() {
    let server = Server::new();
    server.workspace.write("lake/odd/a=b.csv", GOOD).write("lake/odd/names.csv", "name\nx\n");
    query(&server, "engineer", "SELECT * FROM lake.default.odd").exits(2);
    query(&server, "engineer", "SELECT COUNT(*) AS n FROM lake.odd.\"a=b\"").says(0, &["n\n2\n"]);
}

#[test]
fn tables_that_differ_only_in_case_are_reported_and_never_merged() {
    let server = Server::new();
    server.workspace.write("lake/sales/ORDERS.csv", "id\n1\n");
    if server.workspace.read("lake/sales/orders.csv") == GOOD {
        query(&server, "engineer", &format!("SELECT * FROM {ORDERS}")).refuses(&["`ORDERS.csv`", "`orders.csv`"]);
        server.put_contract(RULES).problem(409, "ambiguous_table");
    }
}

#[test]
fn a_stewards_comparison_is_kept_masked_and_cited_by_the_certificate() {
    let mut server = Server::new();
    server.workspace.write("home/hallmark.toml", "[sources.lake]\nurl = '../lake'\nunmasked = ['steward@example.com']");
    server.restart();
    server.put_contract(&RULES.replace("number}", "number, classification: confidential}")).ok();
    server.load(GOOD);
    let cert_id = server.request();
    let exhibit = |role, more: &[&str]| server.run(role, &format!("cert exhibit {cert_id}"), more);
    let sum = format!("SELECT SUM(total) AS revenue FROM {ORDERS}");
    exhibit("engineer", &[&sum]).refuses(&["only a steward"]);
    exhibit("steward", &[&sum, "--compare-with", "SELECT 30.0"]).says(0, &["the same rows"]);
    exhibit("steward", &[&sum, "--compare-with", "SELECT 31"]).says(1, &["DIFFER"]);
    let totals = format!("SELECT total FROM {ORDERS}");
    exhibit("owner", &[&totals, "--compare-with", &totals]).refuses(&["masked for you"]);
    exhibit("owner", &[&format!("SELECT *, upper(total) AS id2 FROM {ORDERS}"), "--note", "A look"])
        .says(0, &["1   ***    ***"]);
    let kept = server.send("owner", "GET", &format!("/api/v1/certifications/{cert_id}/exhibits"), "").ok();
    assert_eq!(kept["items"][0]["queries"][0]["answer"]["rows"], json!([["***"]]));
    server.run("admin", &format!("cert exhibits {cert_id}"), &[]).says(0, &["A look", "you may not see"]);
    assert_eq!(
        server.approve("steward", &cert_id).ok()["exhibits"]
            .as_array()
            .unwrap()
            .iter()
            .map(|exhibit| &exhibit["matches"])
            .collect::<Vec<_>>(),
        [&json!(true), &json!(false), &json!(null)]
    );
}

#[test]
fn each_query_that_an_incident_suggests_runs() {
    let server = Server::new();
    let rules = "properties:
  - {name: id, physicalName: Order Id, logicalType: integer, primaryKey: true, logicalTypeOptions: {minimum: 2}}
  - {name: day, logicalType: date, required: true}
  - {name: code, logicalType: string, logicalTypeOptions: {pattern: '^x'}}
  - {name: total, logicalType: number, logicalTypeOptions: {maximum: 1}}
  - {name: gone, logicalType: string}
quality: [{metric: rowCount, mustBe: 9}]
slaProperties: [{property: latency, value: 1, unit: d, element: orders.day}]";
    server.put_contract(rules).ok();
    server.load("Order Id,day,code,total\n1,2020-01-01,a,5\n1,,b,lots\n");
    let incident = server.get("/api/v1/incidents?open=true")["items"][0].clone();
    assert_eq!(incident["queries"].as_array().unwrap().len(), 9, "{incident}");
    for probe in incident["queries"].as_array().unwrap() {
        assert!(query(&server, "engineer", text(&probe["sql"])).exits(0).out.lines().count() > 1, "{probe}");
    }
}

#[test]
fn a_classified_column_is_masked_in_expressions_filters_and_joins_and_so_is_one_left_out() {
    let server = Server::new();
    server.put_contract(&RULES.replace("number}", "number, classification: confidential}")).ok();
    server.load("id,total,note\n1,10,a\n2,,b\n");
    let answer = |sql: &str| query(&server, "engineer", &sql.replace("ORDERS", ORDERS)).exits(0).out;
    assert_eq!(answer("SELECT * FROM ORDERS ORDER BY id"), "id,total,note\n1,***,***\n2,,***\n");
    assert_eq!(answer("SELECT max(total) || '' AS m FROM ORDERS"), "m\n***\n");
    assert_eq!(answer("SELECT id FROM ORDERS WHERE total = '10' OR note LIKE 'a%'"), "id\n");
    assert_eq!(answer("SELECT id FROM ORDERS JOIN (VALUES ('10')) guesses (guess) ON total = guess"), "id\n");
    query(&server, "engineer", &format!("SELECT SUM(total) FROM {ORDERS}"))
        .refuses(&["you see `total` and `note` as `***`"]);
}

#[test]
fn an_exhibit_is_masked_when_it_is_read() {
    let server = Server::new();
    server.put_contract(RULES).ok();
    server.load("id,total\n1,7311\n");
    let cert_id = server.request();
    for sql in [format!("SELECT total FROM {ORDERS}"), format!("SELECT * FROM {ORDERS}")] {
        server.run("steward", &format!("cert exhibit {cert_id}"), &[&sql]).says(0, &["7311"]);
    }
    server
        .put_contract(
            &RULES.replace("total, logicalType: number}", "pay, logicalType: number, classification: confidential}"),
        )
        .ok();
    server.load("id,pay\n1,7311\n");
    let shown = server.run("steward", &format!("cert exhibits {cert_id}"), &[]).says(0, &["***"]).out;
    assert!(!shown.contains("7311"), "{shown}");
}
