//! Ordinary events that must open no review.

use chrono::TimeDelta;
use serde_json::json;

use crate::story::*;

#[test]
fn undoing_a_doubled_load_is_no_drop() {
    for (sizes, reviews) in [([100, 200, 100], 0), ([100, 200, 50], 1), ([200, 200, 100], 1)] {
        let story = Story::at(START, "");
        story.load(sizes[0]);
        story.measure();
        story.request("owner", json!({"status": "certified"})).unwrap();
        for rows in &sizes[1..] {
            story.load(*rows);
            story.measure();
        }
        assert_eq!(story.open_reviews(), vec!["volume_drop"; reviews], "{sizes:?}");
    }
}

#[test]
fn one_load_with_old_timestamps_is_not_three_missed_cycles() {
    let story = Story::reviewed(START, "", json!({}));
    story.skip(TimeDelta::minutes(5));
    story.write("orders.csv", story.rows(0..10).replace("2026-01-05", "2025-11-05"));
    story.measure();
    assert_eq!(story.badge(), "at_risk run_failed");
    story.mend();
    assert_eq!(story.badge(), "certified");
}
