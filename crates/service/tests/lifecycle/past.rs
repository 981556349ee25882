//! A table's standing at a past time, and the thinning of old runs.

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::json;

use crate::story::*;

#[test]
fn a_past_standing_has_the_people_contract_policy_and_results_of_its_time() {
    let mut story = Story::certified();
    let green = story.now();
    story.spoil();
    let amber = story.now();
    story.skip(TimeDelta::days(1));
    story.revoke("owner").unwrap();
    story.set("admin", json!({"steward": email("everything")})).unwrap();
    story.put_contract("owner", &CONTRACT.replace("value: 26", "value: 99")).unwrap();
    story.restart(&format!("{STANDARD}streak_days = 3"));

    let (then, later, now) = (story.as_of(green), story.as_of(amber), story.as_of(story.now()));
    let failed = |view: &serde_json::Value| column(&view["then"]["checks"], "outcome").contains(&"failed".to_owned());
    assert_eq!((text(&then["badge"]["state"]), failed(&then)), ("certified", false));
    assert_eq!((text(&later["badge"]["state"]), failed(&later)), ("at_risk", true));
    assert_eq!((text(&then["steward"]), text(&then["then"]["contract"])), ("steward@example.com", CONTRACT));
    assert_eq!((text(&now["status"]), text(&now["steward"])), ("revoked", "everything@example.com"));
    assert_eq!([&then, &now].map(|view| view["then"]["policy"]["streak_days"].as_u64()), [Some(14), Some(3)]);
    assert_eq!(story.as_of(green - TimeDelta::days(400))["badge"]["state"], "uncertified");
    assert_eq!(refusal(story.wait(story.app.exports.dataset_as_of(ORDERS, "2030-01-01"))), "as_of");
}

#[test]
fn a_time_when_no_server_was_awake_is_amber_once_the_evidence_had_aged() {
    let story = Story::certified();
    let last = story.now();
    story.resume("2026-01-28T09:00:00Z");
    assert_eq!(story.as_of(last + TimeDelta::hours(20))["badge"]["state"], "certified");
    assert_eq!(story.as_of(last + TimeDelta::days(5))["badge"]["state"], "at_risk");
}

#[test]
fn thinning_keeps_what_is_cited_or_recent_and_changes_no_past_badge() {
    let story = Story::at(START, "");
    story.put_contract("engineer", &CONTRACT.replace("value: 26", "value: 2")).unwrap();
    let mut runs = Vec::new();
    for turn in 0..12 {
        story.skip(TimeDelta::hours(1));
        runs.push(text(&if turn == 7 { story.spoil() } else { story.mend() }["id"]).to_owned());
        if turn == 2 {
            story.request("engineer", json!({})).unwrap();
            story.approve("owner").unwrap();
        }
    }
    let start: DateTime<Utc> = START.parse().unwrap();
    story.skip(TimeDelta::days(89));
    let past = || (0..32).map(|turn| story.gist_as_of(start + TimeDelta::minutes(30 * turn + 5))).collect::<Vec<_>>();
    let before = past();
    assert_eq!(story.wait(story.app.runs.thin_runs()).unwrap(), 0);
    story.skip(TimeDelta::days(3));
    assert_eq!(story.wait(story.app.runs.thin_runs()).unwrap(), 7);

    let is_kept = |turn: &usize| story.wait(story.app.runs.run(&who("engineer"), &runs[*turn])).is_ok();
    assert_eq!((0..12).filter(is_kept).collect::<Vec<_>>(), [0, 2, 7, 8, 11]);
    assert_eq!(past(), before);
    assert_eq!(story.wait(story.app.log.audit()).unwrap().faults, []);
}

#[test]
fn old_history_is_deleted_except_for_what_the_log_and_reports_rest_on() {
    let story = Story::reviewed(START, "history_days = 400", json!({}));
    let run_after = |days| {
        story.skip(TimeDelta::days(days));
        text(&story.mend()["id"]).to_owned()
    };
    let approved = text(&story.dataset()["certification"]["approved_run"]).to_owned();
    let (routine, before_report) = (run_after(1), run_after(100));
    run_after(1);
    let recorded = json!({"name": "Board pack", "datasets": [ORDERS]});
    let report = story.json(story.app.exports.record_report(&who("analyst"), body(recorded)));
    let standing =
        || gist(&story.json(story.app.exports.report(text(&report["report_id"])))["datasets"][0]["standing"]);
    let (then, after_report, recent) = (standing(), run_after(2), run_after(200));
    assert_eq!(story.wait(story.app.runs.delete_old_history()).unwrap(), 0);

    let (last_deleted, latest) = (story.now() - TimeDelta::days(200), run_after(300));
    assert_eq!(story.wait(story.app.runs.delete_old_history()).unwrap(), 2);
    let is_kept = |id: &String| story.wait(story.app.runs.run(&who("engineer"), id)).is_ok();
    let runs = [&approved, &routine, &before_report, &after_report, &recent, &latest];
    assert_eq!(runs.map(is_kept), [true, false, true, false, true, true]);
    assert_eq!(standing(), then);
    assert_eq!(refusal(story.wait(story.app.exports.dataset_as_of(ORDERS, &last_deleted.to_rfc3339()))), "as_of");
    assert_eq!(story.as_of(story.now() - TimeDelta::days(300))["latest_run"]["id"], json!(recent));
    assert_eq!(story.notices("owner", "review_wanted"), [] as [serde_json::Value; 0]);
    assert_eq!(story.wait(story.app.log.audit()).unwrap().faults, []);
}

#[test]
fn the_tables_that_were_certified_at_a_past_time_are_listed_with_their_badges_of_then() {
    let story = Story::reviewed(START, "", json!({}));
    let (before, green) = (story.now() - TimeDelta::days(1), story.now());
    story.spoil();
    let amber = story.now();
    story.skip(TimeDelta::days(1));
    story.revoke("owner").unwrap();
    let states = |at: DateTime<Utc>, certified| {
        let page = story.json(story.app.exports.datasets_as_of("ORD", certified, &at.to_rfc3339(), &all()));
        page["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|item| text(&item["badge"]["state"]).to_owned())
            .collect::<String>()
    };
    assert_eq!([before, green, amber, story.now()].map(|at| states(at, Some(true))), ["", "certified", "at_risk", ""]);
    assert_eq!([before, story.now()].map(|at| states(at, None)), ["", "revoked"]);
}
