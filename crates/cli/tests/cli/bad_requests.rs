//! Bad input gets a problem document, and changes nothing.

use serde_json::json;

use crate::server::{ORDERS, Server};
use crate::workspace::text;

const REQUEST: &str = "/governance/certifications";
const DECIDE: &str = "/governance/certifications/approve";

#[test]
fn each_fault_is_named_and_nothing_changes() {
    let server = Server::new();
    let cert_id = server.request();
    let state = || ["/api/v1/changes", "/api/v1/certifications", "/api/v1/datasets"].map(|path| server.get(path));
    let (before, other) = (state(), "elsewhere.sales.orders");
    for body in ["{\"table_fqn\": ", "table_fqn=x", "[]"] {
        server.send("owner", "POST", REQUEST, body).problem(400, "malformed_json");
    }
    for (path, body, field) in [
        (REQUEST, json!({"table_fqn": other, "status": "golden"}), "status"),
        (REQUEST, json!({"table_fqn": other, "expiry_date": "2026-02-30"}), "expiry_date"),
        (REQUEST, json!({"table_fqn": other, "review_frequency": "weekly"}), "review_frequency"),
        (REQUEST, json!({"table_fqn": other, "notes": 7}), "notes"),
        (REQUEST, json!({"table_fqn": other, "expiry": "2030-01-01"}), "expiry"),
        (REQUEST, json!({"table_fqn": ""}), "table_fqn"),
        (REQUEST, json!({"table_fqn": "orders"}), "table_fqn"),
        (REQUEST, json!({}), "table_fqn"),
        (DECIDE, json!({"cert_id": cert_id, "action": "bless"}), "action"),
        (
            DECIDE,
            json!({"cert_id": cert_id, "action": "approve", "next_review_date": "2999-01-01"}),
            "next_review_date",
        ),
    ] {
        assert_eq!(server.send("owner", "POST", path, &body).problem(422, "invalid_field")["field"], field, "{body}");
    }
    server.approve("owner", "cert_2020_01_01_001").problem(404, "not_found");
    let missing =
        server.send("owner", "POST", REQUEST, json!({"table_fqn": "lake.sales.order"})).problem(404, "not_found");
    assert_eq!(missing["nearest"][0], ORDERS);
    server.send("owner", "POST", REQUEST, json!({"table_fqn": ORDERS})).problem(409, "already_exists");
    let faulty = server.put_contract("properties: [{name: id, uniqe: true}]").problem(422, "invalid_contract");
    assert_eq!((&faulty["line"], text(&faulty["hint"])), (&json!(8), "did you mean `unique`?"));
    server.send("owner", "GET", "/api/v1/nothing", "").problem(404, "not_found");
    assert_eq!(state(), before);
}

#[test]
fn a_body_over_the_limit_is_refused() {
    let server = Server::with_settings("[limits]\ncontract_mib = 1");
    server.put_contract(&format!("description: {}", "x".repeat(1 << 20))).problem(413, "too_large");
}

#[test]
fn a_caller_with_no_token_is_told_how_to_get_one() {
    let problem = Server::new().public("/api/v1/datasets").problem(401, "unauthenticated");
    assert!(text(&problem["detail"]).contains("hallmark user add"));
}

#[test]
fn a_role_does_only_what_it_may() {
    let server = Server::new();
    server.send("analyst", "POST", REQUEST, json!({"table_fqn": ORDERS})).problem(403, "forbidden");
    server
        .send("steward", "POST", REQUEST, json!({"table_fqn": ORDERS, "status": "certified"}))
        .problem(403, "forbidden");
    let cert_id = server.request();
    for role in ["engineer", "admin", "analyst"] {
        server.approve(role, &cert_id).problem(403, "forbidden");
    }
}

#[test]
fn of_eight_approvals_at_once_exactly_one_succeeds() {
    let server = Server::new();
    let cert_id = server.request();
    let mut statuses = std::thread::scope(|scope| {
        [(); 8].map(|()| scope.spawn(|| server.approve("owner", &cert_id).status)).map(|thread| thread.join().unwrap())
    });
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409, 409, 409, 409, 409, 409]);
    assert_eq!(server.get("/api/v1/changes").to_string().matches("certificate_issued").count(), 1);
}
