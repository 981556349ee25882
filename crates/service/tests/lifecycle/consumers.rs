//! The gate, its exceptions, and what consumers hear and say.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::story::*;

#[test]
fn the_gate_passes_only_the_snapshot_that_was_measured() {
    let story = Story::reviewed(START, "", json!({}));
    assert_eq!(story.gate("dashboard", json!({})), None);
    story.write("orders.csv", story.rows((0..10).chain([3])));
    assert_eq!(story.gate("dashboard", json!({})).unwrap(), ["snapshot_changed"]);
    assert_eq!(story.gate("dashboard", json!({"allow": ["unmeasured"]})), None);
    assert_eq!(
        story.gate("pipeline", json!({"measure": true, "allow": ["process", "unmeasured"]})).unwrap(),
        ["run_failed"]
    );
    story.load(11);
    assert_eq!(story.gate("pipeline", json!({"measure": true})), None);
}

#[test]
fn the_gate_stops_a_reason_of_process_and_a_sign_off_unless_told_not_to() {
    let story = Story::reviewed(START, "", json!({}));
    story.load(5);
    story.measure();
    assert_eq!(story.gate("dashboard", json!({})).unwrap(), ["volume_drop"]);
    assert_eq!(story.gate("dashboard", json!({"allow": ["process"]})), None);

    story.request("owner", json!({"table_fqn": "far.a.b", "status": "certified"})).unwrap();
    assert_eq!(story.gate("dashboard", json!({"tables": ["far.a.b"]})).unwrap(), ["unmeasured"]);
    assert_eq!(story.gate("dashboard", json!({"tables": ["far.a.b"], "allow": ["unmeasured"]})), None);
    assert!(story.gate("dashboard", json!({"tables": ["far.a.b", ORDERS], "allow": ["unmeasured"]})).is_some());
}

#[test]
fn an_exception_is_for_one_consumer_until_its_date_and_each_use_is_logged() {
    let story = Story::at(START, "");
    let terms =
        json!({"consumer": "Churn-Model", "account": email("dashboard"), "reason": "A trial", "expires": "2026-01-06"});
    let grant = |name| story.wait(story.app.gate.grant_exception(&who(name), ORDERS, body(terms.clone())));
    assert_eq!(refusal(grant("steward")), "forbidden");
    grant("owner").unwrap();
    let passes = |name, consumer| story.gate(name, json!({"consumer": consumer})).is_none();
    assert_eq!(
        [passes("dashboard", "churn-model"), passes("dashboard", "other"), passes("analyst", "churn-model")],
        [true, false, false]
    );
    story.skip_to("2026-01-06T23:59:59Z");
    assert!(passes("dashboard", "churn-model"));
    story.skip(TimeDelta::seconds(1));
    assert!(!passes("dashboard", "churn-model"));
    assert_eq!(column(&Value::from(story.logged("exception_used")), "actor"), [email("dashboard"), email("dashboard")]);
}

#[test]
fn a_revocation_ends_exceptions_and_reaches_every_known_consumer() {
    let story = Story::certified();
    story.wait(story.app.datasets.subscribe(&who("consumer"), ORDERS, true)).unwrap();
    let terms = json!({"consumer": email("dashboard"), "reason": "The close", "expires": "2026-02-01"});
    story.wait(story.app.gate.grant_exception(&who("owner"), ORDERS, body(terms))).unwrap();
    assert_eq!(story.gate("dashboard", json!({})), None);
    story.revoke("owner").unwrap();
    assert_eq!(story.gate("dashboard", json!({})).unwrap(), ["not_certified"]);
    for name in ["consumer", "dashboard", "engineer", "steward"] {
        let notice = story.notices(name, "revoked")[0].to_string();
        assert!(notice.contains("Totals are doubled") && notice.contains("A backfill by Friday"), "{notice}");
    }
    assert_eq!(story.notices("analyst", "revoked").len(), 0);
}

#[test]
fn feedback_is_a_task_until_it_is_answered() {
    let story = Story::at(START, "");
    let give = |feedback| story.wait(story.app.datasets.give_feedback(&who("consumer"), ORDERS, body(feedback)));
    assert_eq!(
        refusal(give(json!({"kind": "rule", "text": "Not empty", "rule": "metric: rowCont\nmustBe: 1"}))),
        "rule"
    );
    let id = give(json!({"kind": "rule", "text": "Not empty", "rule": "metric: rowCount\nmustBeGreaterThan: 0"}))
        .unwrap()
        .id
        .to_string();
    assert_eq!(column(&story.tasks("steward"), "kind"), ["feedback"]);
    let answer =
        |name| story.wait(story.app.datasets.answer_feedback(&who(name), &id, body(json!({"answer": "Added"}))));
    assert_eq!(refusal(answer("analyst")), "forbidden");
    answer("steward").unwrap();
    assert_eq!(story.tasks("steward"), json!([]));
    assert!(story.notices("consumer", "feedback")[0].to_string().contains("Added"));
}

#[test]
fn the_gate_demands_a_policy_by_the_terms_that_a_table_was_certified_under() {
    let policies = "default_policy = 'house'
        policies.house = {based_on = 'review'}
        policies.three = {based_on = 'review', people = 3}
        policies.prompt = {based_on = 'review', grace_days = 7}";
    let mut story = Story::reviewed(START, policies, json!({}));
    let objections = |story: &Story, policy| story.gate("consumer", json!({"policy": policy}));
    // The second call is answered without the write lock.
    for _ in 0..2 {
        assert_eq!(["house", "Review"].map(|policy| objections(&story, policy)), [None, None]);
        assert_eq!(objections(&story, "three").unwrap(), ["weaker_policy"]);
    }
    story.restart(&policies.replacen("'review'", "'review', grace_days = 7", 1));
    assert_eq!(objections(&story, "prompt").unwrap(), ["weaker_policy"]);
    story.renew("owner").unwrap();
    assert_eq!(objections(&story, "prompt"), None);
    let unknown = body(json!({"tables": [ORDERS], "policy": "gold"}));
    assert_eq!(refusal(story.wait(story.app.gate.gate(&who("consumer"), unknown))), "policy");
}

#[test]
fn a_certified_tables_limitations_are_corrected_on_the_record_and_its_consumers_told() {
    let story = Story::reviewed(START, "", json!({"known_limitations": "No refunds"}));
    assert_eq!(story.gate("consumer", json!({})), None);
    let correct = |name| {
        let correction =
            body(json!({"known_limitations": "No refunds, and no Canada", "reason": "Found in the close"}));
        story.wait(story.app.certification.correct_notes(&who(name), &story.cert_id(), correction))
    };
    assert!(correct("engineer").is_err());
    let terms = correct("steward").unwrap().certification.terms;
    assert_eq!(
        [terms.known_limitations.unwrap(), terms.pipeline_notes.unwrap()],
        ["No refunds, and no Canada", "A nightly job"]
    );
    assert_eq!(refusal(correct("steward")), "known_limitations");
    assert_eq!((story.badge().as_str(), text(&story.certificate()["known_limitations"])), ("certified", "No refunds"));
    assert_eq!(story.logged("notes_corrected")[0]["reason"], "Found in the close");
    assert!(json!(story.inbox("consumer")).to_string().contains("no Canada"));
    story.renew("owner").unwrap();
    assert_eq!(story.certificate()["known_limitations"], "No refunds, and no Canada");
    assert_eq!(story.wait(story.app.log.audit()).unwrap().faults, []);
}
