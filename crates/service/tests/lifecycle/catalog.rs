//! The cards that lists are made of, and searching them.

use chrono::TimeDelta;
use hallmark_governance::{Cycle, SlaState};
use hallmark_service::Matching;
use serde_json::json;

use crate::story::*;

fn found(story: &Story, text: &str, matching: Matching) -> Vec<String> {
    let (_, hits) = story.wait(story.app.search.search(text, matching, false, (0, 10))).unwrap();
    hits.iter().map(|hit| hit.summary.dataset.fqn.table.clone()).collect()
}

#[test]
fn a_card_turns_amber_by_time_alone_in_the_millisecond_that_the_badge_does() {
    let story = Story::reviewed(START, "", json!({}));
    assert_eq!(story.summary(ORDERS).badge.state.name(), "certified");
    story.skip_to("2026-01-06T11:00:00Z");
    assert_eq!(story.summary(ORDERS).badge.state.name(), "certified");
    story.skip(TimeDelta::milliseconds(1));
    assert_eq!(story.summary(ORDERS).badge.state.name(), "at_risk");
}

#[test]
fn a_card_that_was_made_for_tomorrow_shows_from_midnight_unless_a_write_has_come_between() {
    for (expiry, is_revoked) in [("2026-01-05", false), ("2026-02-05", false), ("2026-02-05", true)] {
        let story = Story::reviewed(START, "", json!({"expiry_date": expiry}));
        story.skip_to("2026-01-05T23:58:00Z");
        story.wait(story.app.scheduler.prepare_pages()).unwrap();
        assert_eq!(story.summary(ORDERS).badge.state.name(), "certified");
        if is_revoked {
            story.revoke("owner").unwrap();
        }
        story.skip_to("2026-01-06T00:00:00Z");
        assert_eq!(story.summary(ORDERS).badge.state.name() == "certified", expiry > "2026-01-06" && !is_revoked);
    }
}

#[test]
fn a_table_comes_and_goes_with_its_file_unless_it_has_a_history() {
    let story = Story::at(START, "");
    story.write("visits.csv", "id\n1\n");
    assert_eq!(found(&story, "", Matching::EveryWord), ["orders", "visits"]);
    for name in ["visits", "orders"] {
        std::fs::remove_file(story.path(&format!("lake/sales/{name}.csv"))).unwrap();
    }
    // Where listing was slow, as on a busy machine, it is repeated in the background and not for a reader.
    for _ in (0..600).take_while(|_| found(&story, "", Matching::EveryWord).len() > 1) {
        story.wait(story.app.scheduler.prepare_pages()).unwrap();
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert_eq!(found(&story, "", Matching::EveryWord), ["orders"]);
}

#[test]
fn search_finds_names_columns_descriptions_and_tags_through_typos_with_the_certified_first() {
    let story = Story::at(START, "");
    story.put_contract("engineer", &format!("{CONTRACT}tags: [Gold-Standard]\n")).unwrap();
    story.measure();
    story.request("owner", json!({"status": "certified"})).unwrap();
    ["borders", "buyer", "tax", "companies", "RevenueByDay", "売上明細"]
        .iter()
        .for_each(|name| story.write(&format!("{name}.csv"), "id\n1\n"));
    for (text, expected) in [
        ("ORDER", &["orders"][..]),
        ("odrers", &["orders"]),
        ("loaded_at", &["orders"]),
        ("gold", &["orders"]),
        ("buyer", &["orders", "buyer"]),
        ("revenue", &["orders", "RevenueByDay"]),
        ("revenuebyday", &["RevenueByDay"]),
        ("revenue day", &["RevenueByDay"]),
        ("明細", &["売上明細"]),
        ("taxes", &["tax"]),
        ("company", &["companies"]),
        ("the revenue table", &["orders", "RevenueByDay"]),
        ("revenue unicorn", &[]),
        ("%", &[]),
    ] {
        assert_eq!(found(&story, text, Matching::EveryWord), expected, "{text}");
    }
    assert_eq!(found(&story, "Which table should I use for the borders?", Matching::BestOfQuestion), ["borders"]);
    assert!(found(&story, "which table should I use", Matching::BestOfQuestion).is_empty());
}

#[test]
fn an_sla_is_late_once_it_lapses_and_broken_after_three_more_cycles() {
    let story = Story::reviewed(START, "", json!({}));
    let sla = || story.summary(ORDERS).sla.clone().unwrap();
    story.live(2);
    assert_eq!((sla().state, sla().usual_age_seconds), (SlaState::OnTime, Some(0)));
    story.neglect(4);
    assert_eq!(sla().state, SlaState::Late);
    story.neglect(1);
    assert_eq!(sla().state, SlaState::Broken);
    story.live(1);
    let cycles: Vec<_> = sla().cycles.iter().map(|(_, cycle)| *cycle).collect();
    assert_eq!(cycles, [&[Cycle::OnTime; 4][..], &[Cycle::Late; 4], &[Cycle::OnTime]].concat());
    assert_eq!(sla().outages().iter().map(|gap| (gap.cycles, gap.until.is_some())).collect::<Vec<_>>(), [(4, true)]);
}

#[test]
fn a_decision_that_names_its_evidence_is_refused_once_even_a_description_has_changed() {
    let story = Story::at(START, "");
    story.measure();
    let seen = story.request("engineer", json!({})).unwrap().evidence;
    story.skip(TimeDelta::minutes(1));
    story.measure();
    assert_eq!(story.wait(story.app.certification.certification(&story.cert_id())).unwrap().evidence, seen);
    story.put_contract("engineer", &CONTRACT.replace("The buyer's code", "Something else")).unwrap();
    assert_eq!(refusal(story.decide("owner", json!({"action": "approve", "evidence": seen}))), "stale_revision");
}

#[test]
fn trying_a_draft_records_nothing_and_keeps_the_masks_in_force() {
    let story = Story::reviewed(START, "", json!({}));
    let (log, draft) = (story.log(), CONTRACT.replace("classification: restricted", "unique: true"));
    let report = story.json(story.app.contracts.try_contract(&who("engineer"), ORDERS, &draft));
    assert!(report["outcome"] == "failed" && report.to_string().contains("***"), "{report}");
    assert!(!report.to_string().contains("\"1234\""));
    assert_eq!((story.log(), story.badge()), (log, "certified".to_owned()));
    assert_eq!(refusal(story.wait(story.app.contracts.try_contract(&who("analyst"), ORDERS, &draft))), "forbidden");
}
