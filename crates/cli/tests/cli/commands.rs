//! The commands that talk to a server.

use crate::server::{GOOD, ORDERS, REPEATED, RULES, Server};
use crate::workspace::{contract_for, text};

const THREE: &str = "[policies.three]\nparts = ['quality', 'ownership']\nstreak_days = 0\ndomains = ['finance']";

#[test]
fn three_people_certify_a_table_from_the_command_line() {
    let server = Server::with_settings(THREE);
    let run = |role, line: &str| server.run(role, &line.replace("FQN", ORDERS), &[]);
    server.workspace.write("c.yaml", contract_for("orders", RULES)).write("lake/sales/old.csv", GOOD);
    run("engineer", "contract put FQN c.yaml").says(0, &["in force"]);
    assert_eq!(run("analyst", "contract show FQN").out, server.workspace.read("c.yaml"));
    run("admin", "dataset set FQN --owner owner@example.com --steward steward@example.com --domain finance")
        .says(0, &["three"]);
    run("engineer", "schedule set FQN @daily --grace 1h --day-off 2020-01-01")
        .says(0, &["60 minutes of grace; off on 2020-01-01"]);
    run("engineer", "dataset checklist FQN")
        .says(1, &["not met   quality", "never been measured", "optional  lineage"]);
    run("engineer", "tasks").says(0, &["quality: the table has never been measured"]);
    assert!(run("engineer", "cert request FQN").exits(1).err.contains("never been measured"));
    run("engineer", "dataset run FQN").says(0, &["PASSED"]);
    run("analyst", "dataset score FQN").says(0, &["50 of 100", "5/5 checks"]);

    let request = run("engineer", "cert request FQN --replaces lake.sales.old --pipeline-notes Nightly --format json")
        .exits(0)
        .json();
    let cert_id = text(&request["cert_id"]);
    run("steward", &format!("cert show {cert_id}"))
        .says(0, &["Nightly", "silent_backfills: Has past data", "decision due"]);
    run("steward", &format!("cert approve {cert_id} --revision 99")).refuses(&["look at it again"]);
    run("steward", &format!("cert approve {cert_id} --answer silent_backfills=None"))
        .says(0, &["recommended", "silent_backfills: None"]);
    run("owner", &format!("cert approve {cert_id}")).says(0, &["by owner@example.com under `three`"]);
    assert_eq!(run("analyst", "dataset list --certified").out.lines().count(), 3);
    run("analyst", "cert list --status deprecated").says(0, &["lake.sales.old"]);
    run("steward", &format!("cert review {cert_id} --reason Migrated")).says(0, &["at risk", "Migrated"]);
    run("steward", &format!("cert renew {cert_id}")).says(0, &["renewed"]);
    assert!(run("analyst", "dataset changes FQN --limit 2").says(0, &["badge_changed"]).err.contains("there are more"));
    run("analyst", "policy list").says(0, &["governed", "finance"]);
    run("analyst", "policy preview three min_score=90").says(0, &["from 0.0 to 90.0", ORDERS, "the score is 50"]);
    run("analyst", "policy preview three checks=[\"reconcil\"]").refuses(&["did you mean `reconcile`"]);
    run("analyst", "policy preview three streak_day=30").refuses(&["did you mean `streak_days`"]);
}

#[test]
fn a_failure_is_followed_up_from_the_command_line() {
    let server = Server::certified();
    let run = |role, line: &str| server.run(role, &line.replace("FQN", ORDERS), &[]);
    run("analyst", "subscribe FQN").says(0, &["You subscribe"]);
    server
        .workspace
        .write("lake/sales/orders.csv", REPEATED)
        .write("weak.yaml", contract_for("orders", &RULES.replace("true", "false")));
    let failed = run("engineer", "dataset run FQN --format json").exits(1).json();
    run("analyst", "inbox --unread").says(0, &["Badge at risk"]);
    run("analyst", "inbox --mark-read").exits(0);
    run("analyst", "inbox --unread").says(0, &["no such notices"]);

    let id = text(&run("engineer", "incident list --format json").json()["items"][0]["incident_id"]).to_owned();
    run("engineer", &format!("incident acknowledge {id}")).says(0, &["taken on by", "GROUP BY"]);
    run("engineer", "contract put FQN weak.yaml").says(0, &["removes", "orders.id.primaryKey"]);
    run("owner", "contract reject FQN --reason No").exits(0);
    run("steward", &format!("dataset dismiss {} --reason Mid-load", text(&failed["id"]))).says(0, &["at risk"]);
    server.load(GOOD);
    run("engineer", &format!("incident fix {id} Reloaded")).says(0, &["closed", "Reloaded", "afterwards"]);
    run("analyst", "dataset runs FQN").says(0, &[text(&failed["id"])]);

    server.workspace.write("lake/sales/orders.csv", "id,total\n1,\"cut");
    run("engineer", "dataset run FQN").says(2, &["COULD NOT CHECK"]);
    run("analyst", "gate FQN").says(1, &["run_error"]);

    run("analyst", "feedback problem FQN Late").says(0, &["Feedback 1"]);
    run("owner", "feedback answer 1 Mended").says(0, &["Mended"]);
    run("owner", "feedback list").says(0, &["no such feedback"]);
    run("owner", "dataset consumers FQN").says(0, &["analyst@example.com"]);
}

#[test]
fn an_admin_imports_and_hands_on_from_the_command_line() {
    let server = Server::new();
    let run = |line: &str| server.run("admin", line, &[]);
    let csv = format!("table_fqn,status,owner\n{ORDERS},certified,owner@example.com\n");
    server.workspace.write("good.csv", &csv).write("bad.csv", format!("{csv}lake.sales.nothing,certified,\n"));
    run("cert import bad.csv --dry-run")
        .says(1, &["would be imported", "error: there is no table", "nothing was changed"]);
    run("cert import bad.csv").refuses(&["nothing was imported", "line 3"]);
    assert_eq!(server.send("admin", "POST", "/api/v1/imports?dry_run", &csv).ok()["applied"], false);
    server.send("admin", "POST", "/api/v1/imports?dry-run", &csv).problem(400, "malformed_query");
    assert_eq!(server.badge()["state"], "uncertified");
    run("cert import good.csv").says(0, &["imported"]);
    run("dataset list").says(0, &["imported, not measured"]);
    assert!(
        server.send("analyst", "GET", &format!("/badges/{ORDERS}.svg"), "").text.contains("imported, not measured")
    );

    run("account leave owner@example.com --to steward@example.com").says(0, &["1 table", ORDERS]);
    run("account list").says(0, &["has left"]);
    server.run("owner", "tasks", &[]).refuses(&["token"]);
    server.run("analyst", "account list", &[]).refuses(&["only an admin"]);
}

#[test]
fn the_settings_in_the_manual_load() {
    for page in [
        "concepts/policies",
        "guides/notices",
        "guides/server",
        "guides/lineage",
        "guides/assistants",
        "guides/sign-in",
        "guides/catalogs",
    ] {
        let page = std::fs::read_to_string(crate::workspace::repository().join(format!("docs/{page}.md"))).unwrap();
        let settings = page.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
        let workspace = crate::workspace::Workspace::new();
        workspace
            .write("hallmark.toml", settings)
            .run(&["user", "add", "a@example.com", "--role", "admin", "--home", "."])
            .exits(0);
    }
}
