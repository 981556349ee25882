//! An approval covers exactly what its reviewer saw, and the record of it is true.

use hallmark_governance::Subject;
use serde_json::{Value, json};

use crate::story::*;

fn weaker() -> String {
    CONTRACT.replace("primaryKey: true, ", "")
}

fn certification(story: &Story) -> Value {
    story.json(story.app.certification.certification(&story.cert_id()))
}

fn open_review(story: &Story) {
    story.json(story.app.certification.open_review(&who("owner"), &story.cert_id(), body(json!({"reason": "A look"}))));
}

#[test]
fn a_review_names_every_new_column_and_an_older_revision_renews_nothing() {
    let story = Story::reviewed(START, "", json!({}));
    story.widen(&["first"]);
    story.measure();
    let revision = certification(&story)["revision"].clone();
    story.widen(&["first", "second"]);
    story.measure();
    assert_eq!(column(&certification(&story)["review"], "detail"), ["`first` was added and `second` was added"]);

    let renewal =
        story.wait(story.app.certification.renew(&who("owner"), &story.cert_id(), body(json!({"revision": revision}))));
    assert_eq!(refusal(renewal), "stale_revision");
    story.renew("owner").unwrap();
    assert_eq!(
        column(&certification(&story)["dossier"]["schema"], "name"),
        ["id", "pin", "loaded_at", "first", "second"]
    );
}

#[test]
fn a_waiting_request_shows_a_new_column_and_loses_its_recommendation() {
    let story = Story::ready("[policies.three]\nparts = ['quality']");
    story.set("admin", json!({"policy": "three"})).unwrap();
    story.request("engineer", json!({})).unwrap();
    story.approve("steward").unwrap();
    story.widen(&["more"]);
    story.measure();
    assert_eq!(column(&certification(&story)["dossier"]["schema"], "name")[3], "more");
    assert_eq!(refusal(story.approve("owner")), "not_recommended");
}

#[test]
fn a_renewal_takes_new_answers_and_signs_no_old_ones() {
    for is_required in [true, false] {
        let story =
            Story::ready(&format!("answers_required = {is_required}\nquestions = {{pii = 'Is the consent on file?'}}"));
        story.request("engineer", json!({})).unwrap();
        story.decide("steward", json!({"answers": {"pii": "Yes"}})).unwrap();
        story.approve("owner").unwrap();
        match story.renew("steward") {
            refused if is_required => assert_eq!(refusal(refused), "answers"),
            _ => assert_eq!(story.certificate()["answers"], json!({})),
        }
        story.json(story.app.certification.renew(
            &who("steward"),
            &story.cert_id(),
            body(json!({"answers": {"pii": "Until June"}})),
        ));
        assert_eq!(story.certificate()["answers"], json!({"pii": "Until June"}));
    }
}

#[test]
fn a_certificate_names_no_recommender_who_never_saw_its_rules() {
    let story = Story::certified();
    story.renew("owner").unwrap();
    assert_eq!(story.certificate()["recommended"]["by"], email("steward"));
    story.put_contract("engineer", &weaker()).unwrap();
    story.accept("owner").unwrap();
    assert_eq!((&story.certificate()["recommended"], story.badge().as_str()), (&Value::Null, "certified"));
}

#[test]
fn an_owner_who_accepts_their_own_change_is_the_one_who_acted_alone() {
    let story = Story::at(START, "");
    story.measure();
    story.request("engineer", json!({})).unwrap();
    story.approve("steward").unwrap();
    story.put_contract("owner", &weaker()).unwrap();
    let certification = story.accept("owner").unwrap().certification.unwrap();
    assert!(!certification.approved_alone() && certification.acted_alone);
    let (bundle, key) =
        (story.wait(story.app.certification.bundle(ORDERS)).unwrap(), story.app.log.verifier_key().parse().unwrap());
    let told = story.wait(story.app.certification.verify(&bundle, &key)).unwrap().story;
    let alone: Vec<_> = told.iter().filter(|line| line.contains("acting alone")).collect();
    assert!(alone.len() == 1 && alone[0].contains("owner@example.com") && !alone[0].contains("steward@"), "{told:?}");
}

#[test]
fn a_table_that_one_person_approved_needs_a_review_under_a_policy_of_three() {
    let story = Story::reviewed(START, "", json!({}));
    story.set("admin", json!({"policy": "governed"})).unwrap();
    assert_eq!(story.badge(), "at_risk policy_change");
    assert!(story.renew("owner").is_err());
}

#[test]
fn the_author_of_a_contract_does_not_recommend_it() {
    let story = Story::at(START, &format!("{STANDARD}streak_days = 1"));
    story.put_contract("steward", &weaker()).unwrap();
    story.live(2);
    story.request("engineer", json!({})).unwrap();
    assert_eq!(refusal(story.approve("steward")), "second_person_needed");
}

#[test]
fn loosening_a_classification_ends_a_recommendation() {
    for looser in ["public", "confidential"] {
        let story = Story::ready("");
        story.request("engineer", json!({})).unwrap();
        story.approve("steward").unwrap();
        story.put_contract("steward", &CONTRACT.replace("restricted", looser)).unwrap();
        assert_eq!(refusal(story.approve("owner")), "not_recommended");
    }
}

#[test]
fn a_steward_who_approves_does_not_become_the_owner() {
    let story = Story::at(START, "");
    story.set("admin", json!({"owner": null})).unwrap();
    story.measure();
    story.request("engineer", json!({})).unwrap();
    story.approve("steward").unwrap();
    assert_eq!(story.dataset()["owner"], Value::Null);
}

#[test]
fn only_the_proposal_that_was_seen_is_turned_down() {
    let story = Story::certified();
    let seen = story.put_contract("engineer", &weaker()).unwrap().proposal.unwrap().version.digest;
    story.put_contract("steward", &with_rules("{metric: rowCount, mustBeGreaterThan: 1}")).unwrap();
    let rejection = story.wait(story.app.contracts.drop_proposal(
        &who("owner"),
        ORDERS,
        Subject::Contract,
        body(json!({"digest": seen})),
    ));
    assert_eq!(refusal(rejection), "stale_revision");
}

#[test]
fn a_description_does_not_make_its_writer_the_author_of_a_proposal() {
    let story = Story::certified();
    story.put_contract("owner", &weaker()).unwrap();
    story.put_contract("engineer", &weaker().replace("The order", "Its number")).unwrap();
    assert_eq!(story.dataset()["proposal"]["author"], email("owner"));
    assert_eq!(refusal(story.accept("owner")), "second_person_needed");
}

#[test]
fn a_proposal_that_is_replaced_or_ended_keeps_its_text_and_its_author_is_told() {
    let story = Story::certified();
    let stricter = with_rules("{metric: rowCount, mustBeGreaterThan: 1}");
    story.put_contract("engineer", &weaker()).unwrap();
    story.put_contract("steward", &stricter).unwrap();
    open_review(&story);
    story.decide("owner", json!({"action": "reject"})).unwrap();
    assert_eq!(
        column(&story.json(story.app.contracts.contract(&who("engineer"), ORDERS))["earlier_proposals"], "text"),
        [stricter, weaker()]
    );
    for (author, cause) in [("engineer", "another has replaced it"), ("steward", "no longer certified")] {
        assert!(Value::from(story.inbox(author)).to_string().contains(cause), "{author}");
    }
}

#[test]
fn a_withdrawn_request_shows_no_recommendation_as_a_rejection() {
    let story = Story::ready("");
    story.request("engineer", json!({})).unwrap();
    story.decide("steward", json!({"reviewer_notes": "It looks right"})).unwrap();
    let withdrawn = story.wait(story.app.certification.withdraw(&who("engineer"), &story.cert_id())).unwrap();
    assert_eq!(withdrawn.certification.rejection(), None);
}

#[test]
fn a_downgrade_logs_no_load() {
    let story = Story::reviewed(START, "", json!({}));
    story.live(1);
    open_review(&story);
    story.decide("owner", json!({"action": "reject"})).unwrap();
    assert_eq!(["downgraded", "evidence_changed"].map(|kind| story.logged(kind).len()), [1, 0]);
}

#[test]
fn a_second_person_who_takes_an_incident_on_keeps_the_first_ones_note() {
    let story = Story::reviewed(START, "", json!({}));
    story.spoil();
    let id = story.dataset()["incident"].clone();
    let take = |name, note: Value| {
        story.json(story.app.datasets.acknowledge(&who(name), text(&id), body(json!({"note": note}))))["note"].clone()
    };
    take("engineer", json!("The load ran twice"));
    assert_eq!(take("steward", Value::Null), "The load ran twice");
    assert_eq!(take("owner", json!("Finance is told")), "The load ran twice\nFinance is told");
}

#[test]
fn a_past_expiry_an_unfit_replacement_and_a_disabled_successor_are_refused() {
    let story = Story::at(START, "");
    story.measure();
    story.request("engineer", json!({})).unwrap();
    assert_eq!(refusal(story.decide("owner", json!({"expiry_date": "2026-01-04"}))), "expiry_date");
    story.approve("owner").unwrap();

    let other =
        story.request("owner", json!({"table_fqn": "far.a.b", "status": "certified"})).unwrap().certification.cert_id;
    story.json(story.app.certification.revoke(&who("owner"), &other, body(json!({"reason": "Wrong"}))));
    for replacement in ["far.a.b", "lake.sales.ordres", "nowhere.a.b"] {
        let terms = body(json!({"reason": "Old", "replaced_by": replacement}));
        assert_eq!(
            refusal(story.wait(story.app.certification.deprecate(&who("owner"), &story.cert_id(), terms))),
            "replaced_by",
            "{replacement}"
        );
    }

    story.json(story.app.identity.change_account(&who("admin"), &email("everything"), body(json!({"disabled": true}))));
    let successor = body(json!({"successor": email("everything")}));
    assert_eq!(
        refusal(story.wait(story.app.identity.leave(&who("admin"), &email("owner"), successor, false))),
        "successor"
    );
}
