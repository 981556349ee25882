//! A table that hangs, or takes all its memory.

use crate::server::{GOOD, ORDERS, RULES, Server};
use crate::workspace::text;

#[test]
fn a_run_that_hangs_is_an_error_while_the_server_keeps_answering() {
    let server = Server::with_settings("[limits]\nrun_seconds = 3");
    let endless = "SELECT COUNT(*) FROM (WITH RECURSIVE n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n) SELECT i FROM n), {object}";
    server.put_contract(&format!("{RULES}\nquality: [{{type: sql, query: '{endless}', mustBe: 0}}]")).ok();
    let started = server.send("engineer", "POST", &format!("/api/v1/datasets/{ORDERS}/runs"), "").ok();
    let (path, mut answers) = (format!("/api/v1/runs/{}", text(&started["id"])), 0);
    while server.get(&path)["status"] == "running" {
        answers += 1;
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let run = server.get(&path);
    assert!(
        answers > 0 && run["outcome"] == "error" && text(&run["checks"][0]["message"]).contains("`run_seconds`"),
        "{run}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_run_that_exhausts_its_memory_is_an_error_and_the_next_one_passes() {
    let server = Server::with_settings("[limits]\nrun_mib = 128\nrow_mib = 1024");
    server.put_contract(RULES).ok();
    let run = server.load(&format!("id,total\n1,{}\n", "9".repeat(160 << 20)));
    assert!(run["outcome"] == "error" && text(&run["checks"][0]["message"]).contains("`run_mib`"), "{run}");
    assert_eq!(server.load(GOOD)["outcome"], "passed");
}

#[test]
fn the_server_runs_a_check_that_is_due_by_itself() {
    let server = Server::new();
    server.put_contract("properties: [{name: at, logicalType: timestamp}]\nslaProperties: [{property: latency, value: 10, unit: s, element: orders.at}]").ok();
    server.load(&format!("at\n{}\n", chrono::Utc::now().to_rfc3339()));
    server.request();
    let outcome = || server.get(&format!("/api/v1/datasets/{ORDERS}"))["latest_run"]["outcome"].clone();
    let has_failed = (0..600).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        outcome() == "failed"
    });
    assert!(has_failed, "the lapse of the SLA was never checked");
}
