//! Triggers, renewal, downgrade, expiry and revocation.

use chrono::TimeDelta;
use serde_json::json;

use crate::story::*;

const NONE: [&str; 0] = [];

#[test]
fn a_routine_rebuild_opens_nothing() {
    let story = Story::certified();
    story.live(20);
    assert_eq!((story.badge().as_str(), story.logged("review_opened").len()), ("certified", 0));
    assert_eq!(story.logged("badge_changed").len(), 1);
}

#[test]
fn the_review_opens_thirty_days_ahead_then_is_overdue_then_downgrades() {
    let story = Story::certified();
    story.resume("2026-03-18T23:00:00Z");
    assert_eq!(story.open_reviews(), NONE);
    story.resume("2026-03-19T00:00:00Z");
    assert_eq!((story.open_reviews(), story.badge()), (vec!["review_date".to_owned()], "certified".to_owned()));
    story.resume("2026-04-18T23:00:00Z");
    assert_eq!(story.badge(), "certified");
    story.resume("2026-04-19T00:00:00Z");
    assert_eq!(story.badge(), "at_risk review_overdue");
    story.resume("2026-05-02T23:00:00Z");
    assert_eq!(story.badge(), "at_risk review_overdue");
    story.resume("2026-05-03T00:00:00Z");
    assert_eq!((story.badge().as_str(), text(&story.dataset()["stage"])), ("pending_review", "recommended"));
    assert_eq!(["review_opened", "downgraded"].map(|kind| story.logged(kind).len()), [1, 1]);
}

#[test]
fn the_grace_period_runs_while_the_server_is_down() {
    let story = Story::certified();
    story.skip_to("2026-05-03T00:00:00Z");
    assert_eq!(story.dataset()["stage"], "recommended");
    assert_eq!(story.json(story.app.certification.certifications(Some("certified"), &all()))["items"], json!([]));
    assert_eq!(refusal(story.renew("owner")), "wrong_status");
}

#[test]
fn a_renewal_takes_current_evidence_but_no_new_streak() {
    let story = Story::certified();
    story.skip_to("2026-04-10T09:00:00Z");
    assert_eq!(refusal(story.renew("steward")), "run_stale sla_not_measured");
    story.mend();
    assert_eq!(refusal(story.renew("engineer")), "forbidden");
    story.renew("steward").unwrap();
    let certificate = story.certificate();
    assert_eq!(
        (text(&certificate["next_review_date"]), text(&certificate["renewed"]["by"])),
        ("2026-07-10", "steward@example.com")
    );
    assert_eq!((story.badge().as_str(), story.open_reviews().len()), ("certified", 0));
}

#[test]
fn a_review_date_at_a_months_end_stays_in_its_month() {
    let cases = [
        ("2026-01-31", "monthly", "2026-02-28"),
        ("2028-01-31", "monthly", "2028-02-29"),
        ("2026-11-30", "quarterly", "2027-02-28"),
        ("2026-08-31", "semiannual", "2027-02-28"),
        ("2028-02-29", "yearly", "2029-02-28"),
    ];
    for (day, frequency, due) in cases {
        let story = Story::reviewed(&format!("{day}T12:00:00Z"), "", json!({"review_frequency": frequency}));
        assert_eq!(story.certificate()["next_review_date"], due);
    }
}

#[test]
fn a_monthly_review_opens_seven_days_ahead() {
    let story = Story::reviewed("2026-01-31T12:00:00Z", "", json!({"review_frequency": "monthly"}));
    story.resume("2026-02-20T12:00:00Z");
    assert_eq!(story.open_reviews(), NONE);
    story.live(1);
    assert_eq!(story.open_reviews(), ["review_date"]);
}

#[test]
fn expiry_comes_at_the_local_midnight_also_on_a_day_when_the_clocks_change() {
    for (start, day, midnight) in [
        ("2026-03-29T12:00:00Z", "2026-03-29", "2026-03-29T22:00:00Z"),
        ("2026-10-25T12:00:00Z", "2026-10-25", "2026-10-25T23:00:00Z"),
    ] {
        let story = Story::reviewed(start, "time_zone = 'Europe/Berlin'", json!({"expiry_date": day}));
        story.skip_to(midnight);
        story.skip(-TimeDelta::seconds(1));
        assert_eq!(story.badge(), "certified");
        story.skip(TimeDelta::seconds(1));
        assert_eq!(story.badge(), "deprecated");
        story.tick();
        assert_eq!((story.logged("expired").len(), story.notices("owner", "deprecated").len()), (1, 1));
    }
}

#[test]
fn a_new_column_opens_a_review_that_only_a_renewal_closes() {
    let story = Story::reviewed(START, "", json!({}));
    let widen = || {
        story.write("orders.csv", story.rows(0..10).replace('\n', ",more\n"));
        story.measure()
    };
    assert_eq!(widen()["outcome"], "passed");
    widen();
    assert_eq!((story.badge().as_str(), story.logged("review_opened").len()), ("at_risk schema_change", 1));
    assert_eq!(column(&story.tasks("steward"), "kind"), ["recertification"]);
    story.approve("steward").unwrap();
    widen();
    assert_eq!(story.badge(), "certified");
    story.mend();
    assert_eq!(story.dataset()["badge"]["reasons"][0]["message"], "a review is open: `more` was removed");
}

#[test]
fn a_move_opens_a_review() {
    let story = Story::certified();
    std::fs::remove_file(story.path("lake/sales/orders.csv")).unwrap();
    story.write("orders.tsv", story.rows(0..10).replace(',', "\t"));
    story.measure();
    assert_eq!(story.badge(), "at_risk location_change");
}

#[test]
fn a_steward_can_declare_that_a_source_system_was_replaced() {
    let story = Story::certified();
    let declare = |name| {
        story.wait(story.app.certification.open_review(
            &who(name),
            &story.cert_id(),
            body(json!({"reason": "The shop was replaced"})),
        ))
    };
    assert_eq!(refusal(declare("engineer")), "forbidden");
    declare("steward").unwrap();
    story.live(14);
    assert_eq!(story.badge(), "at_risk declared");
    story.live(1);
    assert_eq!(story.dataset()["stage"], "recommended");
}

#[test]
fn the_fourth_missed_cycle_opens_a_review() {
    let story = Story::certified();
    story.neglect(1);
    assert_eq!(story.badge(), "certified");
    story.neglect(3);
    assert_eq!(story.badge(), "at_risk run_failed");
    story.neglect(1);
    assert_eq!(story.open_reviews(), ["sla_breach"]);
    story.live(1);
    assert_eq!(story.badge(), "at_risk sla_breach");
}

#[test]
fn a_drop_of_forty_percent_opens_a_review_with_no_rule_for_it() {
    for (steps, reviews) in [(&[61][..], 0), (&[60], 1), (&[80, 60], 1)] {
        let story = Story::reviewed(START, "", json!({}));
        for rows in [100].iter().chain(steps) {
            story.load(*rows);
            assert_eq!(story.measure()["outcome"], "passed");
        }
        assert_eq!(story.open_reviews(), vec!["volume_drop"; reviews], "{steps:?}");
    }
}

#[test]
fn an_anomaly_opens_a_review() {
    let story = Story::at(START, "");
    let rule = "    quality: [{type: custom, engine: hallmark, severity: warning, implementation: {check: anomaly, measure: rowCount}}]\n";
    story.put_contract("engineer", &format!("{CONTRACT}{rule}")).unwrap();
    story.live(21);
    story.request("owner", json!({"status": "certified"})).unwrap();
    story.live(1);
    assert_eq!(story.badge(), "certified");
    story.load(100);
    story.measure();
    assert_eq!(story.badge(), "at_risk anomaly");

    story.renew("owner").unwrap();
    for (rows, badge) in [(105, "certified"), (5000, "at_risk anomaly")] {
        story.load(rows);
        story.measure();
        assert_eq!(story.badge(), badge);
    }
}

#[test]
fn a_failed_recertification_downgrades_and_takes_the_steward_and_the_owner_again() {
    let story = Story::certified();
    story.load(5);
    story.measure();
    story.decide("steward", json!({"action": "reject", "reviewer_notes": "Half the shops are missing"})).unwrap();
    assert_eq!(story.dataset()["stage"], "recommended");
    assert_eq!(story.gate("consumer", json!({})).unwrap(), ["not_certified"]);
    story.live(1);
    assert_eq!(refusal(story.approve("owner")), "not_recommended");
    story.approve("steward").unwrap();
    story.approve("owner").unwrap();
    assert_eq!(story.badge(), "certified");
}

#[test]
fn a_check_that_errs_does_not_hide_what_the_run_saw() {
    let story = Story::at(START, "");
    let rule =
        "    quality: [{type: custom, engine: hallmark, implementation: {check: consistency, condition: more > 0}}]\n";
    story.put_contract("engineer", &format!("{CONTRACT}{rule}")).unwrap();
    story.write("orders.csv", story.rows(0..10).replace('\n', ",1\n").replacen(",1\n", ",more\n", 1));
    story.measure();
    story.request("owner", json!({"status": "certified"})).unwrap();
    story.load(2);
    assert_eq!(
        (text(&story.measure()["outcome"]), story.badge().as_str()),
        ("error", "at_risk run_error schema_change volume_drop")
    );
}

#[test]
fn a_table_that_is_gone_fails_and_a_source_that_is_down_errs() {
    let story = Story::certified();
    std::fs::rename(story.path("lake"), story.path("away")).unwrap();
    assert_eq!((text(&story.measure()["outcome"]), story.badge().as_str()), ("error", "certified"));
    std::fs::rename(story.path("away"), story.path("lake")).unwrap();
    std::fs::remove_file(story.path("lake/sales/orders.csv")).unwrap();
    assert_eq!((text(&story.measure()["outcome"]), story.badge().as_str()), ("failed", "at_risk run_failed"));
}

#[test]
fn only_the_owner_revokes_and_a_new_request_starts_afresh() {
    let story = Story::certified();
    let first = story.cert_id();
    assert_eq!(["steward", "admin", "everything"].map(|name| refusal(story.revoke(name))), ["forbidden"; 3]);
    story.revoke("owner").unwrap();
    story.live(1);
    assert_eq!((story.badge().as_str(), text(&story.dataset()["stage"])), ("revoked", "raw"));
    assert_ne!(story.request("engineer", json!({})).unwrap().certification.cert_id, first);
    assert_eq!(story.json(story.app.certification.certification(&first))["status"], "revoked");
    assert_eq!((refusal(story.approve("owner")).as_str(), text(&story.dataset()["stage"])), ("not_recommended", "raw"));
}
