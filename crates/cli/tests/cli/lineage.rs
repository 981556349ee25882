//! Lineage over HTTP and from files.

use serde_json::{Value, json};

use crate::corpus::corpus;
use crate::saved_files::{encodings, gzip};
use crate::server::{ORDERS, Server};

/// A run that reads a table of a database, and writes the lake's `orders` by its path.
fn event(server: &Server) -> Value {
    let fields = json!([{"name": "id", "type": "long"}, {"name": "totl", "type": "double"}]);
    json!({
        "eventTime": "2026-03-10T06:00:00Z", "eventType": "COMPLETE", "run": {"runId": "0190b1c2-0000-7000-8000-000000000001"},
        "job": {"namespace": "spark", "name": "Aufträge \"neu\"", "facets": {"sql": {"query": "SELECT no AS id FROM public.sales"}}},
        "inputs": [{"namespace": "postgres://shop:5432", "name": "shop.public.sales"}],
        "outputs": [{"namespace": "file", "name": server.workspace.path("lake/sales/orders.csv"), "facets": {"schema": {"fields": fields}}}],
    })
}

#[test]
fn coverage_gaps_impact_and_the_graph_are_shown() {
    let server = Server::new();
    server.send("engineer", "POST", "/api/v1/lineage", event(&server)).ok();
    let run = |role, line: &str| server.run(role, &format!("lineage {}", line.replace("FQN", ORDERS)), &[]);
    run("analyst", "gaps FQN")
        .says(1, &["0%: 0 of 2 columns", "nothing is known above postgres://shop:5432/shop.public.sales"]);
    run("analyst", "unmatched").says(0, &["postgres://shop:5432/shop.public.sales"]);
    run("owner", "origins postgres://shop:5432").refuses(&["only an admin"]);
    run("admin", "origins lkae").refuses(&["did you mean `lake`"]);
    run("admin", "origins postgres://shop:5432").says(0, &["postgres://shop:5432"]);
    run("analyst", "coverage FQN").says(
        0,
        &[
            "50%",
            "id ← postgres://shop:5432/shop.public.sales.no (origin)",
            "`totl`: the table has no such column; did you mean `total`?",
        ],
    );
    run("analyst", "impact postgres://shop:5432/shop.public.sales --column no").says(0, &[ORDERS, "id"]);
    run("analyst", "graph FQN").says(
        0,
        &[r#""postgres://shop:5432/shop.public.sales" -> "lake.sales.orders" [label="spark/Aufträge \"neu\""];"#],
    );
    run("analyst", "coverage FQN --as-of 2026-03-09").says(0, &["0%"]);
    run("admin", "origins lake").exits(0);
    run("analyst", "gaps FQN").says(0, &["100%"]);
    run("admin", "origins FQN --remove").refuses(&["another mark"]);
}

#[test]
fn a_bad_event_gets_a_problem_document_and_spoils_no_other() {
    let server = Server::new();
    let (good, post) = (event(&server), |path: &str, body: &dyn ToString| {
        server.send("engineer", "POST", &format!("/api/v1/lineage{path}"), body.to_string())
    });
    let mut future = good.clone();
    future["eventTime"] = json!("2999-01-01T00:00:00Z");
    server.send("analyst", "POST", "/api/v1/lineage", &good).problem(403, "forbidden");
    post("", &"{").problem(400, "malformed_json");
    post("/batch", &good).problem(400, "malformed_json");
    for bad in [json!({}), json!([good]), json!(7), future.clone()] {
        post("", &bad).problem(422, "invalid_event");
    }
    assert_eq!(server.get("/api/v1/lineage/links")["items"], json!([]));
    let answer = post("/batch", &json!([future, good, null])).ok();
    assert_eq!(
        (&answer["status"], &answer["summary"]),
        (&json!("partial_success"), &json!({"received": 3, "successful": 1, "failed": 2}))
    );
    assert_eq!(
        (&answer["failed_events"][1]["index"], &server.get("/api/v1/lineage/links")["items"][0]["to"]),
        (&json!(2), &json!(ORDERS))
    );
}

#[test]
fn a_gzipped_body_is_taken_within_the_limit() {
    let server = Server::with_settings("[limits]\nlineage_mib = 1");
    let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let post = |body: Vec<u8>| {
        let request =
            client.post(format!("{}/api/v1/lineage", server.serving.url)).bearer_auth(server.token("engineer"));
        request.header("content-encoding", "gzip").body(body).send().unwrap().status().as_u16()
    };
    let zipped = gzip(event(&server).to_string().as_bytes());
    assert_eq!([zipped[..60].to_vec(), gzip(&vec![b' '; 2 << 20]), zipped].map(post), [400, 413, 200]);
}

#[test]
fn files_of_events_are_read_however_they_were_saved() {
    let server = Server::new();
    let event = event(&server);
    let shapes = [
        format!("{event:#}"),
        format!("{:#}", json!([event, event])),
        format!("{event}\n\n{event}\n"),
        format!("{event:#}\n{event:#}"),
    ];
    for (name, bytes) in shapes.iter().flat_map(|text| encodings(text)).chain([("gzip", gzip(shapes[2].as_bytes()))]) {
        server.workspace.write("events/e.json", bytes);
        assert_eq!(server.run("engineer", "lineage load events", &[]).exit, 0, "{name}");
    }
    assert_eq!(server.get("/api/v1/lineage/links")["items"].as_array().unwrap().len(), 1);
    server.workspace.write("e.jsonl", format!("{event}\n{{\"cut\n{{}}\n"));
    server
        .run("engineer", "lineage load e.jsonl", &[])
        .says(1, &["Took 1 event.", "e.jsonl:2: it is not JSON", "e.jsonl:3: `eventTime`"]);
}

#[test]
#[ignore = "needs the corpus, with which scripts/test runs it"]
fn the_server_takes_every_event_of_the_corpus() {
    let events = corpus("openlineage/events");
    let server =
        Server::with_settings("[sources.hive]\nurl = 'nowhere'\naliases = ['hive://dataproc-producer-test-m:9083']");
    server.run("engineer", "lineage load", &[events.join("captured").to_str().unwrap()]).says(0, &["Took 91 events."]);
    server.run("engineer", "lineage load", &[events.join("handwritten").to_str().unwrap()]).exits(0);
    server
        .run("analyst", "lineage coverage hive.default.t2", &[])
        .says(0, &["100%", "a ← hive.default.t1.a (constant)"]);
}
