//! The homes that earlier releases wrote.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::server::{ORDERS, Serving};
use crate::workspace::{Workspace, repository, text};

fn copy(workspace: &Workspace, from: &Path, to: &str) {
    for entry in from.read_dir().unwrap().map(Result::unwrap) {
        let name = format!("{to}/{}", entry.file_name().display());
        if entry.path().is_dir() {
            copy(workspace, &entry.path(), &name)
        } else {
            _ = workspace.write(&name, std::fs::read(entry.path()).unwrap())
        }
    }
}

/// Whether `new` has all that `old` has.
fn keeps(new: &Value, old: &Value) -> bool {
    old.as_object().map_or(new == old, |members| members.iter().all(|(name, value)| keeps(&new[name], value)))
}

#[test]
fn each_opens_whole_and_goes_on() {
    let homes = repository().join("tests/data/homes").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let homes: Vec<_> = homes.filter(|path| path.is_dir()).collect();
    assert!(!homes.is_empty());
    for home in homes {
        let workspace = Workspace::new();
        copy(&workspace, &home, "home");
        workspace.run(&["audit", "verify", "--home", "home"]).exits(0);
        let read = |name: &str| serde_json::from_str::<Value>(&workspace.read(&format!("home/{name}"))).unwrap();
        let (serving, token) = (
            Serving::start(workspace.command(&["serve", "--home", "home"]), "listening"),
            workspace.read("home/token"),
        );
        let send = |method, path: &str, body: &str| serving.send(Some(token.trim()), method, path, body);
        let get = |path: &str| send("GET", &format!("/api/v1/{path}"), "").ok();

        let old = read("changes.json")["items"].as_array().unwrap().clone();
        let new = get(&format!("changes?cursor={}", old.len()))["items"].as_array().unwrap().clone();
        assert!(new.len() == old.len() && new.iter().zip(&old).all(|(new, old)| keeps(new, old)), "{home:?}");
        let day = &text(&old[0]["at"])[..10];
        let certified = get(&format!("changes?kind=certified&actor=owner@example.com&from={day}&to={day}"));
        assert_eq!(certified["items"][0]["table_fqn"], ORDERS);
        assert_eq!(get("incidents?open=false")["items"][0]["findings"][0]["check"], "orders.id.primaryKey");
        assert_eq!(get(&format!("datasets/{ORDERS}/lineage"))["coverage"], json!(1.0));

        let status = BASE64_STANDARD.decode(text(&read("bundle.json")["status"]["payload"])).unwrap();
        let status: Value = serde_json::from_slice(&status).unwrap();
        let then = ["--key", "home/verifier.key", "--now", text(&status["issued_at"])];
        workspace.run(&[&["verify", "home/bundle.json"], &then[..]].concat()).exits(0);
        assert_eq!(get(&format!("datasets/{ORDERS}/certificate"))["envelope"], read("bundle.json")["envelope"]);
        assert_eq!(send("POST", &format!("/api/v1/datasets/{ORDERS}/runs?wait=true"), "").ok()["outcome"], "passed");
        for page in ["/governance", "/governance/sla", "/tokens", &format!("/datasets/{ORDERS}")] {
            assert_eq!(send("GET", page, "").status, 200, "{page}");
        }
        workspace.run(&["audit", "verify", "--home", "home", "--key", "home/verifier.key"]).exits(0);
        if workspace.path("home/pack.zip").exists() {
            workspace.run(&["verify", "home/pack.zip", "--key", "home/verifier.key"]).exits(0);
            assert_eq!(get("reports/Q4")["datasets"][0]["standing"]["badge"]["state"], "certified");
        }
    }
}
