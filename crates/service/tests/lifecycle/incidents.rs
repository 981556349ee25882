//! From a failure to its fix.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::story::*;

fn incident(story: &Story) -> Value {
    let all = story.json(story.app.datasets.incidents(Some(ORDERS), None, &all()))["items"].clone();
    story.json(story.app.datasets.incident(&who("analyst"), text(&all[0]["incident_id"])))
}

#[test]
fn a_spell_of_failures_is_one_incident_which_records_its_fix_and_the_effect() {
    let story = Story::certified();
    (0..3).for_each(|_| _ = story.spoil());
    let open = incident(&story);
    assert_eq!((text(&open["status"]), text(&open["owner"])), ("open", "steward@example.com"));
    assert!(
        open["findings"][0]["remedy"].is_string() && text(&open["queries"][0]["sql"]).contains("GROUP BY \"id\""),
        "{open}"
    );
    story
        .wait(story.app.datasets.record_fix(
            &who("engineer"),
            text(&open["incident_id"]),
            body(json!({"fix": "Dropped the second load"})),
        ))
        .unwrap();
    story.skip(TimeDelta::hours(1));
    story.mend();

    let closed = incident(&story);
    assert_eq!(
        (text(&closed["status"]), text(&closed["fix"]), &closed["seconds_open"]),
        ("closed", "Dropped the second load", &json!(3603))
    );
    assert!(
        closed["findings"][0]["afterwards"].is_string()
            && closed["findings"][0]["afterwards"] != closed["findings"][0]["message"]
    );
    assert_eq!((story.logged("incident_opened").len(), story.notices("steward", "incident").len()), (1, 1));
    story.spoil();
    assert_ne!(incident(&story)["incident_id"], closed["incident_id"]);
}

#[test]
fn an_incident_that_is_ignored_goes_to_the_owner_and_then_the_admins() {
    let story = Story::reviewed(START, "", json!({}));
    story.spoil();
    let told = || ["owner", "admin"].map(|name| story.notices(name, "escalated").len());
    for expected in [[1, 0], [2, 1], [2, 1]] {
        story.neglect(1);
        assert_eq!(told(), expected);
    }
}

#[test]
fn an_incident_that_someone_has_taken_on_does_not_escalate() {
    let story = Story::reviewed(START, "", json!({}));
    story.spoil();
    story
        .wait(story.app.datasets.acknowledge(&who("engineer"), text(&incident(&story)["incident_id"]), body(json!({}))))
        .unwrap();
    story.neglect(3);
    assert_eq!(
        (text(&incident(&story)["owner"]), story.logged("incident_escalated").len()),
        ("engineer@example.com", 0)
    );
}

#[test]
fn reprocessing_is_called_a_bounded_number_of_times() {
    let hook = "[webhooks.rebuild]\nkind = 'reprocess'\nurl_env = 'NEVER_SET'\nattempts = 2\nwait_minutes = 20";
    let story = Story::reviewed(START, hook, json!({}));
    assert_eq!(refusal(story.set("owner", json!({"reprocessing": "http://elsewhere"}))), "reprocessing");
    story.set("owner", json!({"reprocessing": "rebuild"})).unwrap();
    story.spoil();
    for _ in 0..12 {
        story.skip(TimeDelta::minutes(10));
        story.tick();
    }
    assert_eq!(incident(&story)["reprocessed_at"], json!(["2026-01-05T09:00:02Z", "2026-01-05T09:20:02Z"]));
    assert_eq!(
        column(&story.json(story.app.notifications.outbox(&who("admin"), &all()))["items"], "channel"),
        ["webhook rebuild"; 2]
    );
}

#[test]
fn the_alternatives_are_green_tables_with_the_same_columns() {
    let story = Story::reviewed(START, "", json!({}));
    for (table, contract, status) in [
        ("twin", CONTRACT, "certified"),
        ("unreviewed", CONTRACT, "draft"),
        ("unlike", CONTRACT.split("      - {name: loaded_at").next().unwrap(), "certified"),
    ] {
        let (fqn, contract) = (format!("lake.sales.{table}"), contract.replace("slaProperties", "#"));
        story.write(&format!("{table}.csv"), story.rows(0..3));
        story.wait(story.app.contracts.put_contract(&who("owner"), &fqn, contract.as_bytes())).unwrap();
        story.wait(story.app.runs.run_and_wait(&who("owner"), &fqn)).unwrap();
        story.request("owner", json!({"table_fqn": fqn, "status": status})).unwrap();
    }
    story.spoil();
    assert_eq!(incident(&story)["alternatives"], json!(["lake.sales.twin"]));
}
