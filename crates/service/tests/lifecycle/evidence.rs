//! Streaks, scores and samples, and a database that has been edited.

use chrono::TimeDelta;
use hallmark_service::Error;
use serde_json::json;

use crate::story::*;

fn streak(story: &Story) -> (u64, bool) {
    let streak = story.wait(story.app.datasets.checklist(ORDERS)).unwrap().streak;
    (streak.cycles, streak.complete)
}

#[test]
fn a_failure_breaks_the_streak_though_the_same_day_passes_again() {
    let story = Story::ready("");
    assert_eq!(streak(&story), (14, true));
    story.spoil();
    story.mend();
    story.live(1);
    assert_eq!(streak(&story), (1, false));
    assert_eq!(story.json(story.app.datasets.checklist(ORDERS))["success"], json!({"good": 14, "measured": 15}));
}

#[test]
fn many_runs_on_one_day_are_one_cycle_and_a_day_with_none_breaks_the_streak() {
    let story = Story::at(START, STANDARD);
    (0..15).for_each(|_| _ = story.measure());
    assert_eq!(streak(&story), (1, false));
    story.live(12);
    story.skip(TimeDelta::days(1));
    story.live(1);
    assert_eq!(streak(&story), (1, false));
}

#[test]
fn an_error_neither_breaks_nor_fills_the_streak() {
    let story = Story::at(START, STANDARD);
    story.measure();
    story.live(6);
    story.write("orders.csv", "id,pin,loaded_at\n1,2,\"cut");
    story.neglect(1);
    assert_eq!(story.dataset()["latest_run"]["outcome"], "error");
    story.live(6);
    assert_eq!(streak(&story), (13, false));
    story.live(1);
    assert_eq!(streak(&story), (14, true));
}

#[test]
fn a_change_of_rules_starts_a_new_streak_and_a_description_does_not() {
    let story = Story::ready("");
    story.put_contract("engineer", &CONTRACT.replace("The order", "The order's number")).unwrap();
    assert_eq!(streak(&story), (14, true));
    story.put_contract("engineer", &CONTRACT.replace("primaryKey: true", "required: true")).unwrap();
    story.measure();
    assert_eq!(streak(&story), (1, false));
}

#[test]
fn a_dismissed_alarm_is_left_out_of_the_streak_and_shown_on_the_certificate() {
    let story = Story::ready("");
    let run = story.spoil();
    let dismiss = |name| {
        story.wait(story.app.runs.dismiss(
            &who(name),
            text(&run["id"]),
            body(json!({"reason": "It ran during the load"})),
        ))
    };
    assert_eq!(refusal(dismiss("engineer")), "forbidden");
    dismiss("steward").unwrap();
    assert_eq!(refusal(dismiss("steward")), "no_alarm");
    assert_eq!(refusal(story.request("engineer", json!({}))), "run_failed");
    story.mend();
    story.request("engineer", json!({})).unwrap();
    story.approve("steward").unwrap();
    story.approve("owner").unwrap();
    assert_eq!(column(&story.certificate()["dismissed"], "reason"), ["It ran during the load"]);
}

#[test]
fn the_score_shows_its_arithmetic_and_an_unmeasured_pillar_earns_nothing() {
    let story = Story::at(START, "");
    story.measure();
    story.live(2);
    story.skip(TimeDelta::days(1));
    story.spoil();
    let score = story.json(story.app.datasets.score(ORDERS));
    assert_eq!(
        score["quality"]["arithmetic"],
        "50 × 6/7 checks that pass now + 50 × 3/4 cycles that passed in 30 days = 80.3"
    );
    assert_eq!(score["arithmetic"], "(50 × 80.3 + 30 × 100 + 20 × 0) ÷ 100 = 70.1");
    assert_eq!(score["lineage"]["measured"], false);
    story.skip(TimeDelta::days(3));
    assert_eq!(story.dataset()["score"], 0.0);
}

#[test]
fn samples_are_shown_by_stage_and_a_classified_column_is_masked() {
    let story = Story::ready("");
    let run = story.spoil();
    story.wait(story.app.runs.dismiss(&who("steward"), text(&run["id"]), body(json!({"reason": "A test"})))).unwrap();
    let viewers = || {
        let sees = |name: &&str| {
            story.json(story.app.runs.run(&who(name), text(&run["id"]))).to_string().contains("\"samples\":[{")
        };
        ["engineer", "steward", "owner", "analyst", "dashboard", "consumer", "admin"]
            .into_iter()
            .filter(sees)
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(viewers(), "engineer steward owner");
    story.mend();
    assert_eq!(viewers(), "engineer steward owner analyst");
    story.request("engineer", json!({})).unwrap();
    story.approve("steward").unwrap();
    assert_eq!(viewers(), "engineer steward owner analyst dashboard");
    story.approve("owner").unwrap();
    assert_eq!(viewers(), "engineer steward owner analyst dashboard consumer admin");

    story.write("orders.csv", story.rows(0..10).replace("1234", "hidden-code"));
    let run = story.measure().to_string();
    assert!(run.contains("***") && !run.contains("hidden-code"), "{run}");
}

#[test]
fn an_edited_database_gives_no_green_badge() {
    let edits = [
        "UPDATE runs SET outcome = 'passed', summary = replace(summary, '\"failed\",', '\"passed\",')",
        "UPDATE runs SET started_at = 0 WHERE outcome = 'failed'",
        "UPDATE runs SET is_replay = TRUE WHERE outcome = 'failed'",
        "UPDATE runs SET summary = (SELECT summary FROM runs WHERE outcome = 'passed')",
        "UPDATE datasets SET state = replace(state, 'owner@', 'other@')",
    ];
    for edit in edits {
        let story = Story::reviewed(START, "", json!({}));
        story.spoil();
        story.wait(crate::story::execute(&story.path(""), edit));
        assert!(matches!(story.wait(story.app.datasets.dataset(ORDERS)), Err(Error::Tampered(_))), "{edit}");
        assert!(matches!(story.wait(story.app.certification.bundle(ORDERS)), Err(Error::Tampered(_))), "{edit}");
    }
}
