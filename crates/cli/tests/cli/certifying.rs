//! From a table to a signed badge, over HTTP.

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::saved_files::encodings;
use crate::server::{GOOD, ORDERS, REPEATED, RULES, Server, Serving};
use crate::workspace::{Ran, Workspace, contract_for, text};

fn bundle(server: &Server) -> Value {
    server.get(&format!("/api/v1/datasets/{ORDERS}/certificate"))
}

fn verify(server: &Server, bundle: &Value, more: &[&str]) -> Ran {
    let key = server.public("/api/v1/log/key").text;
    server
        .workspace
        .write("bundle.json", bundle.to_string())
        .run(&[&["verify", "bundle.json", "--key", key.trim()], more].concat())
}

/// The certificate's statement, once AWS-LC has accepted its signature.
fn statement(server: &Server) -> Value {
    let (envelope, key) = (bundle(server)["envelope"].clone(), server.public("/api/v1/log/key").text);
    let decode = |text: &str| BASE64_STANDARD.decode(text).unwrap();
    let (body, kind) = (decode(text(&envelope["payload"])), text(&envelope["payloadType"]));
    let signed = [format!("DSSEv1 {} {kind} {} ", kind.len(), body.len()).as_bytes(), &body].concat();
    let key = decode(key.trim().splitn(3, '+').nth(2).unwrap());
    UnparsedPublicKey::new(&ED25519, &key[1..])
        .verify(&signed, &decode(text(&envelope["signatures"][0]["sig"])))
        .unwrap();
    serde_json::from_slice(&body).unwrap()
}

#[test]
fn a_table_is_refused_mended_certified_spoiled_and_restored() {
    let server = Server::new();
    server.put_contract(RULES).ok();
    let cert_id = server.request();
    assert_eq!(server.approve("steward", &cert_id).problem(409, "evidence_unmet")["unmet"][0]["code"], "no_run");
    assert_eq!(server.load(REPEATED)["outcome"], "failed");
    assert_eq!(server.approve("steward", &cert_id).problem(409, "evidence_unmet")["unmet"][0]["code"], "run_failed");

    assert_eq!(server.load(GOOD)["outcome"], "passed");
    assert_eq!(server.approve("steward", &cert_id).ok()["certified_by"], "steward@example.com");
    let statement = statement(&server);
    assert_eq!(statement["subject"][0]["name"], ORDERS);
    assert_eq!(
        (&statement["predicate"]["cert_id"], &statement["predicate"]["acted_alone"]),
        (&json!(cert_id), &json!(false))
    );
    assert_eq!((&server.badge()["state"], &server.badge()["measured"]), (&json!("certified"), &json!(true)));
    verify(&server, &bundle(&server), &["--data", "lake/sales/orders.csv"]).exits(0);

    server.load(&format!("{GOOD}3,lots\n"));
    assert_eq!(
        (&server.badge()["state"], &server.badge()["reasons"][0]["code"]),
        (&json!("at_risk"), &json!("run_failed"))
    );
    assert!(
        server.send("analyst", "GET", &format!("/badges/{ORDERS}.svg"), "").text.contains("at risk (quality not met")
    );
    assert!(verify(&server, &bundle(&server), &[]).exits(1).out.contains("not green"));

    server.load(&format!("{GOOD}3,30\n"));
    assert_eq!(server.badge()["state"], "certified");
    verify(&server, &bundle(&server), &[]).exits(0);
    assert!(verify(&server, &bundle(&server), &["--data", "lake/sales/orders.csv"]).exits(1).out.contains("differs"));
    let log = server.get("/api/v1/changes");
    let badges = log["items"].as_array().unwrap().iter().filter(|entry| entry["kind"] == "badge_changed");
    assert_eq!(badges.map(|entry| text(&entry["state"])).collect::<Vec<_>>(), ["certified", "at_risk", "certified"]);
}

#[test]
fn a_bundle_fails_if_any_part_is_changed_or_old_or_anothers() {
    let server = Server::certified();
    let green = bundle(&server);
    for pointer in
        ["/envelope/payload", "/envelope/signatures/0/sig", "/entry", "/proof/0", "/checkpoint", "/status/payload"]
    {
        let (mut forged, old) = (green.clone(), text(green.pointer(pointer).unwrap()));
        *forged.pointer_mut(pointer).unwrap() =
            format!("{}{}{}", &old[..30], if &old[30..31] == "A" { "B" } else { "A" }, &old[31..]).into();
        assert!(verify(&server, &forged, &[]).exits(1).out.contains("not genuine"), "{pointer}");
    }
    let later = (chrono::Utc::now() + chrono::TimeDelta::hours(25)).to_rfc3339();
    assert!(verify(&server, &green, &["--now", &later]).exits(1).out.contains("out of date"));
    assert!(verify(&Server::new(), &green, &[]).exits(1).out.contains("not signed by this key"));
}

#[test]
fn a_kill_and_a_restart_lose_nothing() {
    let mut server = Server::certified();
    let state = |server: &Server| {
        let pages = ["/api/v1/certifications", "/api/v1/datasets", "/api/v1/changes"].map(|path| server.get(path));
        (pages, bundle(server)["envelope"].clone(), server.public("/api/v1/log/checkpoint").text)
    };
    let before = state(&server);
    server.restart();
    assert_eq!(state(&server), before);
}

#[test]
fn a_rolled_back_database_is_not_served() {
    let mut server = Server::certified();
    server.serving.kill();
    let files = ["home/hallmark.db", "home/hallmark.db-wal"];
    let backup = files.map(|name| std::fs::read(server.workspace.path(name)).unwrap());
    server.restart();
    server.load(REPEATED);
    server.serving.kill();
    std::fs::remove_file(server.workspace.path("home/hallmark.db-shm")).unwrap();
    for (name, bytes) in files.iter().zip(backup) {
        server.workspace.write(name, bytes);
    }
    server.workspace.run(&["serve", "--home", "home", "--listen", "127.0.0.1:0"]).refuses(&["rolled back"]);
}

#[test]
fn a_run_without_waiting_can_be_polled() {
    let server = Server::certified();
    let started = server.send("engineer", "POST", &format!("/api/v1/datasets/{ORDERS}/runs"), "");
    assert_eq!(started.status, 202);
    let path = format!("/api/v1/runs/{}", text(&started.ok()["id"]));
    while server.get(&path)["status"] == "running" {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    assert_eq!(server.get(&path)["outcome"], "passed");
}

#[test]
fn a_contract_cannot_point_the_server_outside_its_source() {
    let server = Server::new();
    server.workspace.write("elsewhere/orders.csv", GOOD).write("elsewhere/ids.csv", "id\n1\n");
    let elsewhere = server.workspace.path("elsewhere/orders.csv");
    let servers = format!("servers: [{{server: s, type: local, format: csv, path: '{}'}}]\n", elsewhere.display());
    server
        .send(
            "engineer",
            "PUT",
            &format!("/api/v1/datasets/{ORDERS}/contract"),
            contract_for("orders", RULES) + &servers,
        )
        .ok();
    assert_eq!(server.load(REPEATED)["outcome"], "failed");

    #[cfg(unix)]
    std::os::unix::fs::symlink(server.workspace.path("elsewhere/ids.csv"), server.workspace.path("lake/sales/ids.csv"))
        .unwrap();
    server.put_contract("properties: [{name: id, logicalType: integer, relationships: [{to: ids.id}]}]").ok();
    assert_eq!(server.load(REPEATED)["outcome"], "error");
}

#[test]
fn a_badge_needs_sign_in_or_its_own_token_or_to_be_public() {
    let server = Server::certified();
    server.public(&format!("/badges/{ORDERS}.svg")).problem(401, "unauthenticated");
    let shared = text(&server.get(&format!("/api/v1/datasets/{ORDERS}"))["badge_url"]).to_owned();
    assert!(
        server.public(&shared).text.contains("certified (quality met, freshness not measured, lineage not measured)")
    );
    server.public(&shared.replace("orders", "other")).problem(401, "unauthenticated");
    assert_eq!(
        Server::with_settings("public_badges = true").public(&format!("/badges/{ORDERS}.json")).ok()["state"],
        "uncertified"
    );
}

#[test]
fn no_secret_and_no_classified_cell_is_stored_and_no_cell_is_logged() {
    let mut server = Server::new();
    server
        .put_contract(
            "properties: [{name: id, logicalType: integer}, {name: total, logicalType: number, classification: pii}]",
        )
        .ok();
    assert!(server.load("id,total\nan-open-cell,a-cell-of-data\n").to_string().contains("an-open-cell"));
    for (role, path) in
        [("analyst", "/api/v1/changes"), ("analyst", "/api/v1/incidents"), ("engineer", "/api/v1/inbox")]
    {
        assert!(!server.send(role, "GET", path, "").ok().to_string().contains("an-open-cell"), "{path}");
    }
    server.serving.kill();
    let mut paths = vec![server.workspace.path("home")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(std::fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
            continue;
        }
        let stored = String::from_utf8_lossy(&std::fs::read(path).unwrap()).into_owned();
        assert!(!stored.contains(server.token("owner")) && !stored.contains("a-cell-of-data"));
    }
}

#[test]
fn the_settings_are_read_however_they_were_saved() {
    for (name, bytes) in encodings("# Für die Prüfung\npublic_badges = true\n[sources.lake]\nurl = \"../données\"\n")
    {
        let workspace = Workspace::new();
        workspace.write("home/hallmark.toml", bytes).write("données/t.csv", GOOD);
        let serving = Serving::start(workspace.command(&["serve", "--home", "home"]), "listening");
        assert_eq!(serving.send(None, "GET", "/badges/lake.default.t.json", "").status, 200, "{name}");
    }
    let misspelt = Workspace::new();
    misspelt
        .write("hallmark.toml", "\npublic_badge = true\n")
        .run(&["serve", "--home", "."])
        .refuses(&["hallmark.toml:2:1", "`public_badges`"]);
}
