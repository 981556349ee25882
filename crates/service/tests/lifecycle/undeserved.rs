//! Ways in which a badge, a gate or a notice could say green without the evidence for it.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::story::*;

const CUT_OFF: &str = "id,pin,loaded_at\n1,2,\"cut";

#[test]
fn the_gate_goes_by_every_table_that_the_rules_read() {
    let related = CONTRACT.replace("primaryKey: true", "primaryKey: true, relationships: [{to: ledger.id}]");
    let reconciled = with_rules(
        "{type: custom, engine: hallmark, implementation: {check: reconcile, reference: ledger, measure: rowCount}}",
    );
    for contract in [related, reconciled] {
        let story = Story::at(START, "");
        story.write("ledger.csv", story.rows(0..10));
        story.put_contract("engineer", &contract).unwrap();
        story.measure();
        story.request("owner", json!({"status": "certified"})).unwrap();
        assert_eq!(story.gate("dashboard", json!({})), None);
        assert_eq!(text(&story.certificate()["referenced"]["ledger"]).len(), 64);

        story.write("ledger.csv", story.rows(0..5));
        assert_eq!(story.gate("dashboard", json!({})).unwrap(), ["snapshot_changed"]);
        assert_eq!(story.gate("pipeline", json!({"measure": true})).unwrap(), ["run_failed"]);
    }
}

#[test]
fn a_gate_that_is_asked_again_and_again_sees_each_change() {
    let related = CONTRACT.replace("primaryKey: true", "primaryKey: true, relationships: [{to: ledger.id}]");
    for changed in ["orders.csv", "ledger.csv", "the certificate"] {
        let story = Story::at(START, "");
        story.write("ledger.csv", story.rows(0..10));
        story.put_contract("engineer", &related).unwrap();
        story.measure();
        story.request("owner", json!({"status": "certified"})).unwrap();
        // The digest of a file that has only just been written is not remembered.
        std::thread::sleep(std::time::Duration::from_millis(25));
        (0..3).for_each(|_| assert_eq!(story.gate("dashboard", json!({})), None));

        if changed.ends_with(".csv") {
            story.write(changed, story.rows([0, 1, 2, 3, 4, 5, 6, 7, 8, 8]));
            assert_eq!(story.gate("dashboard", json!({})).unwrap(), ["snapshot_changed"]);
        } else {
            story.revoke("owner").unwrap();
            assert!(story.gate("dashboard", json!({})).is_some());
        }
    }
}

#[test]
fn measuring_at_the_gate_takes_the_right_to_run_checks() {
    let story = Story::reviewed(START, "", json!({}));
    let asked = story.wait(story.app.gate.gate(&who("dashboard"), body(json!({"tables": [ORDERS], "measure": true}))));
    assert_eq!(refusal(asked), "forbidden");
}

#[test]
fn a_table_that_cannot_be_read_is_amber_at_once() {
    let story = Story::reviewed(START, "", json!({}));
    story.write("orders.csv", CUT_OFF);
    assert_eq!((text(&story.measure()["outcome"]), story.badge().as_str()), ("error", "at_risk run_error"));
    assert_eq!(story.gate("dashboard", json!({"allow": ["process", "unmeasured"]})).unwrap(), ["run_error"]);
    story.mend();
    assert_eq!(story.badge(), "certified");
}

#[test]
fn a_source_that_does_not_answer_is_amber_after_five_minutes_and_one_notice() {
    let story = Story::reviewed(START, "", json!({}));
    std::fs::rename(story.path("lake"), story.path("away")).unwrap();
    story.measure();
    let mut badges = Vec::new();
    for _ in 0..6 {
        story.skip(TimeDelta::minutes(1));
        story.tick();
        badges.push(story.badge());
    }
    assert_eq!(badges[..4], ["certified"; 4]);
    assert_eq!(badges[4..], ["at_risk source_unreachable"; 2]);
    assert!(text(&story.summary(ORDERS).badge.reasons[0].message.clone().into()).contains("could not be measured"));
    assert_eq!(["source_down", "at_risk"].map(|topic| story.notices("owner", topic).len()), [1, 0]);
}

#[test]
fn a_bundle_from_before_a_revocation_does_not_verify_on_its_own_server() {
    let story = Story::reviewed(START, "", json!({}));
    let (bundle, key) =
        (story.wait(story.app.certification.bundle(ORDERS)).unwrap(), story.app.log.verifier_key().parse().unwrap());
    let verification = || story.wait(story.app.certification.verify(&bundle, &key)).unwrap();
    assert!(verification().holds());
    story.revoke("owner").unwrap();
    let findings = format!("{:?}", verification().findings);
    assert!(
        !verification().holds() && findings.contains("revoked") && !findings.contains("the badge is green"),
        "{findings}"
    );
}

#[test]
fn a_sign_off_that_is_renewed_is_not_announced_as_green() {
    let story = Story::at(START, "");
    let cert_id =
        story.request("owner", json!({"table_fqn": "far.a.b", "status": "certified"})).unwrap().certification.cert_id;
    story.wait(story.app.datasets.subscribe(&who("consumer"), "far.a.b", true)).unwrap();
    story.json(story.app.certification.open_review(&who("owner"), &cert_id, body(json!({"reason": "It moved"}))));
    story.json(story.app.certification.renew(&who("owner"), &cert_id, body(json!({}))));
    let notice = story.notices("consumer", "recovered")[0].to_string();
    assert!(notice.contains("nothing measured") && !notice.contains("green"), "{notice}");
}

#[test]
fn the_author_of_a_report_hears_when_the_data_that_it_used_fails() {
    let story = Story::reviewed(START, "", json!({}));
    story.write("orders.csv", story.rows((0..10).chain([3])));
    story.json(story.app.exports.record_report(&who("analyst"), body(json!({"name": "Q4", "datasets": [ORDERS]}))));
    let outcome = || story.json(story.app.exports.report("Q4"))["pins"][0]["outcome"].clone();
    assert_eq!(outcome(), Value::Null);
    story.measure();
    story.measure();
    assert_eq!(outcome(), "failed");
    assert_eq!(story.notices("analyst", "incident")[0]["items"].as_array().unwrap().len(), 1);
    assert!(story.notices("analyst", "incident")[0].to_string().contains("failed its checks"));
}

#[test]
fn a_check_with_nothing_to_judge_is_named_and_meets_no_policy() {
    let rules =
        with_rules("{id: volume, type: custom, engine: hallmark, implementation: {check: anomaly, measure: rowCount}}");
    let story = Story::at(START, &format!("{STANDARD}streak_days = 1\nchecks = ['anomaly']"));
    story.put_contract("engineer", &rules).unwrap();
    story.live(2);
    assert_eq!(refusal(story.request("engineer", json!({}))), "checks_missing");

    story.set("admin", json!({"policy": "review"})).unwrap();
    assert!(story.request("engineer", json!({})).unwrap().warnings[0].contains("`volume`"));
    story.approve("owner").unwrap();
    assert_eq!(story.certificate()["unjudged"], json!(["volume"]));
}
