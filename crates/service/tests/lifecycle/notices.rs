//! Who is told what, and how often.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::story::*;

#[test]
fn a_subscriber_hears_of_each_change_of_state_and_not_of_each_run() {
    let story = Story::reviewed(START, "", json!({}));
    story.wait(story.app.datasets.subscribe(&who("consumer"), ORDERS, true)).unwrap();
    for step in [Story::mend, Story::spoil, Story::spoil, Story::spoil, Story::mend, Story::mend] {
        story.skip(TimeDelta::hours(2));
        step(&story);
    }
    story.wait(story.app.datasets.subscribe(&who("consumer"), ORDERS, false)).unwrap();
    story.spoil();
    assert_eq!(column(&Value::from(story.inbox("consumer")), "topic"), ["recovered", "at_risk", "certified"]);
    assert_eq!(story.json(story.app.notifications.mark_read(&who("consumer"), body(json!({}))))["marked"], 3);
    assert_eq!(story.json(story.app.notifications.inbox(&who("consumer"), true, &all()))["items"], json!([]));
}

#[test]
fn a_source_that_is_down_for_a_day_with_500_tables_sends_each_person_one_notice() {
    let story = Story::reviewed(START, "[smtp]\nhost = '127.0.0.1'\nfrom = 'hallmark@example.com'", json!({}));
    let mut owners = "table_fqn,owner,steward\n".to_owned();
    for table in (1..500).map(|number| format!("t{number}")) {
        story.write(&format!("{table}.csv"), story.rows(0..1));
        story
            .wait(story.app.contracts.put_contract(
                &who("engineer"),
                &format!("lake.sales.{table}"),
                CONTRACT.as_bytes(),
            ))
            .unwrap();
        owners += &format!("lake.sales.{table},owner@example.com,steward@example.com\n");
    }
    story.wait(story.app.certification.import(&who("admin"), owners.as_bytes(), false)).unwrap();
    let people = ["engineer", "steward", "owner", "admin"];
    let mails = || story.json(story.app.notifications.outbox(&who("admin"), &all()))["items"].as_array().unwrap().len();
    let before = (people.map(|name| story.inbox(name).len()), mails());

    std::fs::rename(story.path("lake"), story.path("away")).unwrap();
    for hours in [15, 12, 12] {
        story.skip(TimeDelta::hours(hours));
        story.tick();
    }
    assert_eq!(story.badge(), "at_risk sla_lapsed source_unreachable");
    assert_eq!(people.map(|name| story.inbox(name).len()), before.0.map(|count| count + 1));
    assert_eq!(story.inbox("owner")[0]["title"], "Source down: lake (500 tables)");
    // The fifth is another admin's.
    assert_eq!(mails(), before.1 + 5);
}

#[test]
fn the_end_of_an_outage_is_one_notice_too() {
    let story = Story::reviewed(START, "", json!({}));
    let before = story.inbox("owner").len();
    std::fs::rename(story.path("lake"), story.path("away")).unwrap();
    story.neglect(2);
    std::fs::rename(story.path("away"), story.path("lake")).unwrap();
    story.skip(TimeDelta::minutes(15));
    story.load(10);
    story.tick();
    let inbox = story.inbox("owner");
    assert_eq!(column(&Value::from(&inbox[..inbox.len() - before]), "topic"), ["source_back", "source_down"]);
}
