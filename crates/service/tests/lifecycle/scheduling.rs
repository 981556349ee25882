//! When checks run, and what time alone does to a badge.

use chrono::TimeDelta;
use serde_json::json;

use crate::story::*;

fn run_times(story: &Story) -> Vec<String> {
    column(&story.json(story.app.runs.runs(ORDERS, &all()))["items"], "started_at").into_iter().rev().collect()
}

#[test]
fn a_dead_scheduler_cannot_leave_a_badge_green() {
    let story = Story::certified();
    story.skip(TimeDelta::hours(26));
    assert_eq!(story.badge(), "certified");
    story.skip(TimeDelta::seconds(1));
    assert_eq!(story.badge(), "at_risk sla_lapsed");
    story.skip(TimeDelta::hours(22));
    assert_eq!(story.badge(), "at_risk no_recent_pass sla_lapsed");
    story.mend();
    assert_eq!(story.badge(), "certified");
}

#[test]
fn after_downtime_one_run_catches_up() {
    let mut story = Story::certified();
    let before = run_times(&story).len();
    story.skip(TimeDelta::days(9));
    story.load(10);
    story.restart(STANDARD);
    for _ in 0..5 {
        story.tick();
        story.skip(TimeDelta::minutes(2));
    }
    assert_eq!((run_times(&story).len(), story.badge().as_str()), (before + 1, "certified"));
    assert_eq!(
        story.logged("badge_changed").iter().map(|entry| text(&entry["state"])).collect::<Vec<_>>(),
        ["certified", "at_risk", "certified"]
    );
}

#[test]
fn checks_follow_each_deadline_in_the_schedules_zone_through_a_change_of_clocks() {
    let story = Story::at("2026-03-27T12:00:00Z", "");
    story
        .set("engineer", json!({"refresh": {"cron": "0 6 * * *", "time_zone": "Europe/Berlin", "grace": "1h"}}))
        .unwrap();
    for _ in 0..72 {
        story.skip(TimeDelta::hours(1));
        story.load(10);
        story.tick();
    }
    assert_eq!(run_times(&story), ["2026-03-28T06:00:00Z", "2026-03-29T05:00:00Z", "2026-03-30T05:00:00Z"]);
}

#[test]
fn a_weekday_table_is_not_late_on_sunday_and_is_on_monday() {
    let story = Story::at("2026-01-09T05:30:00Z", "");
    story.set("engineer", json!({"refresh": {"cron": "0 6 * * 1-5"}})).unwrap();
    story.measure();
    story.request("owner", json!({"status": "certified"})).unwrap();
    while story.now().to_rfc3339().as_str() < "2026-01-12T07" {
        story.tick();
        assert_eq!(story.badge(), "certified", "{}", story.now());
        story.skip(TimeDelta::hours(1));
    }
    story.tick();
    assert_eq!(story.badge(), "at_risk run_failed");
}

#[test]
fn a_load_between_deadlines_is_found_before_the_sla_would_lapse() {
    let story = Story::at(START, "");
    story.put_contract("engineer", &CONTRACT.replace("value: 26", "value: 2")).unwrap();
    story.measure();
    story.request("owner", json!({"status": "certified"})).unwrap();
    for step in 1..=72 {
        story.skip(TimeDelta::minutes(5));
        if step % 12 == 0 {
            story.load(10);
        }
        story.tick();
    }
    assert_eq!((story.badge().as_str(), story.logged("badge_changed").len()), ("certified", 1));
}

#[test]
fn an_error_is_retried_ever_more_slowly() {
    let story = Story::at(START, "");
    story.write("orders.csv", "id,pin,loaded_at\n1,2,\"cut");
    story.measure();
    for _ in 0..20 {
        story.skip(TimeDelta::minutes(1));
        story.tick();
    }
    assert_eq!(
        run_times(&story).iter().map(|time| &time[11..16]).collect::<Vec<_>>(),
        ["09:00", "09:01", "09:03", "09:07", "09:15"]
    );
    assert_eq!(story.notices("engineer", "check_error").len(), 1);
}
