//! Changing what a certified table is measured by.

use hallmark_governance::Subject;
use hallmark_service::{DatasetView, Result};
use serde_json::{Value, json};

use crate::story::*;

fn weaker() -> String {
    CONTRACT.replace("primaryKey: true, ", "")
}

fn accept(story: &Story, name: &str, subject: Subject, terms: Value) -> Result<DatasetView> {
    story.wait(story.app.contracts.accept(&who(name), ORDERS, subject, body(terms)))
}

#[test]
fn weakening_a_certified_tables_contract_does_not_make_it_pass() {
    let story = Story::certified();
    story.spoil();
    for (rows, name) in ["engineer", "steward", "owner"].into_iter().enumerate() {
        story
            .put_contract(
                name,
                &format!("{}    quality: [{{metric: rowCount, mustBeGreaterThan: {rows}}}]\n", weaker()),
            )
            .unwrap();
        assert_eq!((text(&story.measure()["outcome"]), story.badge().as_str()), ("failed", "at_risk run_failed"));
        assert!(accept(&story, name, Subject::Contract, json!({})).is_err(), "{name}");
        assert_eq!(refusal(story.renew("steward")), "run_failed");
    }
    assert_eq!(refusal(story.set("owner", json!({"policy": "review"}))), "weaker_policy");
}

#[test]
fn the_owner_accepts_the_diff_that_they_saw_and_the_certificate_cites_it() {
    let story = Story::certified();
    let proposal = story.put_contract("engineer", &weaker()).unwrap().proposal.unwrap();
    assert_eq!(
        proposal.changes.iter().map(|change| (change.id.as_str(), change.after.is_none())).collect::<Vec<_>>(),
        [("orders.id.primaryKey", true)]
    );
    assert_eq!(column(&story.tasks("owner"), "kind"), ["proposal"]);
    assert_eq!(refusal(accept(&story, "owner", Subject::Contract, json!({"digest": "another"}))), "stale_revision");
    story.live(1);
    accept(&story, "owner", Subject::Contract, json!({"digest": proposal.version.digest})).unwrap();
    assert_eq!(story.badge(), "certified");
    assert_eq!(
        (text(&story.certificate()["contract"]["sha256"]), text(&story.certificate()["next_review_date"])),
        (proposal.version.digest.as_str(), "2026-04-18")
    );
}

#[test]
fn stricter_rules_that_the_table_fails_leave_it_amber() {
    let story = Story::certified();
    story
        .put_contract("engineer", &format!("{CONTRACT}    quality: [{{metric: rowCount, mustBeGreaterThan: 50}}]\n"))
        .unwrap();
    assert_eq!(accept(&story, "owner", Subject::Contract, json!({})).unwrap().warnings.len(), 1);
    assert_eq!(story.badge(), "at_risk run_failed contract_changed");
}

#[test]
fn an_owners_own_proposal_takes_another_owner() {
    let story = Story::certified();
    story.put_contract("owner", &weaker()).unwrap();
    assert_eq!(refusal(accept(&story, "owner", Subject::Contract, json!({}))), "second_person_needed");
    accept(&story, "everything", Subject::Contract, json!({})).unwrap();
    assert_eq!(story.badge(), "certified");
}

#[test]
fn a_description_applies_at_once_and_a_rejected_proposal_goes() {
    let story = Story::certified();
    let view = story.put_contract("engineer", &CONTRACT.replace("The order", "Its number")).unwrap();
    assert!(view.text.contains("Its number") && view.proposal.is_none());
    story.put_contract("engineer", &weaker()).unwrap();
    story
        .wait(story.app.contracts.drop_proposal(
            &who("owner"),
            ORDERS,
            Subject::Contract,
            body(json!({"reason": "Keep the key"})),
        ))
        .unwrap();
    assert_eq!((story.badge().as_str(), &story.dataset()["proposal"]), ("certified", &json!(null)));
    assert!(story.notices("engineer", "proposal")[0].to_string().contains("Keep the key"));
}

#[test]
fn a_slower_schedule_is_a_proposal_too() {
    let story = Story::certified();
    story.set("engineer", json!({"refresh": {"cron": "0 6 1 1 *"}})).unwrap();
    story.skip(chrono::TimeDelta::days(3));
    assert_eq!(story.badge(), "at_risk no_recent_pass sla_lapsed");
    story.load(10);
    assert_eq!(accept(&story, "owner", Subject::Refresh, json!({})).unwrap().refresh.unwrap().cron, "0 6 1 1 *");
    assert_eq!(story.certificate()["refresh"]["cron"], "0 6 1 1 *");
}

#[test]
fn taking_a_mask_off_a_certified_table_is_a_proposal() {
    let story = Story::certified();
    let proposal = story.put_contract("engineer", &CONTRACT.replace("restricted", "public")).unwrap().proposal.unwrap();
    assert_eq!(
        (proposal.changes[0].id.as_str(), proposal.changes[0].after.as_deref()),
        ("pin.classification", Some("public"))
    );
    let accepted = accept(&story, "owner", Subject::Contract, json!({})).unwrap();
    assert_eq!((accepted.contract.unwrap().digest, accepted.proposal), (proposal.version.digest, None));
}

#[test]
fn a_change_to_another_table_of_the_contract_matters_only_if_this_one_names_it() {
    let story = Story::at(START, "");
    let rules = |first: &str, other: &str| {
        let text = format!(
            "{}  - {{name: shops, properties: [{{name: id, {other}}}]}}\n",
            CONTRACT.replace("primaryKey: true", first)
        );
        story.put_contract("engineer", &text).unwrap().version.rules
    };
    assert_eq!(rules("unique: true", "required: true"), rules("unique: true", "required: false"));
    assert_ne!(rules("unique: true", "required: true"), rules("unique: false", "required: true"));
    let related = "relationships: [{to: shops.id}]";
    assert_ne!(rules(related, "physicalName: a"), rules(related, "physicalName: b"));
    story.measure();
    assert_eq!(story.dataset()["latest_run"]["rules"], story.dataset()["contract"]["rules"]);
}
