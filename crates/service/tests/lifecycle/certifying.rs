//! From raw to certified.

use chrono::TimeDelta;
use serde_json::json;

use crate::story::*;

#[test]
fn a_table_goes_from_raw_to_certified_by_three_people_and_fourteen_days() {
    let story = Story::at(START, STANDARD);
    assert_eq!(story.dataset()["stage"], "raw");
    story.measure();
    assert_eq!(story.dataset()["stage"], "validated");
    story.live(12);
    assert_eq!(refusal(story.request("engineer", json!({}))), "streak_short");
    assert_eq!(story.json(story.app.datasets.checklist(ORDERS))["parts"][0]["earliest"], "2026-01-18");

    story.live(1);
    let dossier = story.request("engineer", json!({})).unwrap().certification.dossier.unwrap();
    assert_eq!((dossier.schema.len(), dossier.success_rate), (3, Some(1.0)));
    assert_eq!(
        (dossier.location.unwrap(), dossier.known_limitations.unwrap()),
        ("lake/sales/orders.csv".into(), "Refunds come a day late".into())
    );
    assert_eq!(refusal(story.approve("owner")), "not_recommended");
    story.decide("steward", json!({"answers": {"silent_backfills": "None since March"}})).unwrap();
    assert_eq!((text(&story.dataset()["stage"]), story.badge().as_str()), ("recommended", "pending_review"));
    assert_eq!(refusal(story.approve("steward")), "second_person_needed");
    story.approve("owner").unwrap();

    assert_eq!((text(&story.dataset()["stage"]), story.badge().as_str()), ("certified", "certified"));
    let certificate = story.certificate();
    let people = ["requested", "recommended", "approved"].map(|step| text(&certificate[step]["by"]).to_owned());
    assert_eq!(people, ["engineer", "steward", "owner"].map(email));
    assert_eq!(certificate["answers"]["silent_backfills"], "None since March");
    assert_eq!(
        (text(&certificate["policy"]["name"]), text(&certificate["next_review_date"])),
        ("standard", "2027-01-18")
    );
}

#[test]
fn governed_itself_waits_for_lineage() {
    let story = Story::ready("");
    story.set("owner", json!({"policy": "governed"})).unwrap();
    assert_eq!(refusal(story.request("engineer", json!({}))), "lineage_not_measured");
    assert_eq!(story.dataset()["badge"]["pillars"]["lineage"], "not_measured");
}

#[test]
fn each_unmet_part_is_one_task_for_the_engineer() {
    let story = Story::at(START, "default_policy = 'governed'");
    story.put_contract("steward", &CONTRACT.replace(", classification: public", "")).unwrap();
    story.set("admin", json!({"steward": null})).unwrap();
    let parts = || {
        column(&story.tasks("engineer"), "text")
            .iter()
            .map(|task| task.split(':').next().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(parts(), ["quality", "freshness", "lineage", "documentation", "ownership", "classification"]);
    story.measure();
    story.put_contract("engineer", CONTRACT).unwrap();
    assert_eq!(parts(), ["quality", "lineage", "documentation", "ownership"]);
}

#[test]
fn a_column_that_the_contract_leaves_out_is_undocumented() {
    let story = Story::ready("");
    story.write("orders.csv", story.rows(0..10).replace('\n', ",more\n"));
    story.measure();
    story.request("engineer", json!({})).unwrap();
    assert_eq!(refusal(story.approve("steward")), "columns_undescribed columns_unclassified");
}

#[test]
fn nobody_takes_two_of_the_three_roles() {
    let story = Story::ready("");
    assert_eq!(refusal(story.request("owner", json!({"status": "certified"}))), "second_person_needed");
    story.request("steward", json!({})).unwrap();
    assert_eq!(refusal(story.approve("steward")), "second_person_needed");
    story.wait(story.app.certification.withdraw(&who("steward"), &story.cert_id())).unwrap();

    story.request("engineer", json!({})).unwrap();
    assert_eq!(refusal(story.approve("pipeline")), "forbidden");
    story.approve("steward").unwrap();
    story.set("admin", json!({"owner": email("steward"), "steward": email("owner")})).unwrap();
    assert_eq!(refusal(story.approve("steward")), "second_person_needed");
}

#[test]
fn a_failure_during_the_first_review_sends_it_back_to_draft() {
    let story = Story::ready("");
    story.request("engineer", json!({})).unwrap();
    story.approve("steward").unwrap();
    story.spoil();
    assert_eq!((story.badge().as_str(), &story.dataset()["certification"]["recommendation"]), ("draft", &json!(null)));
    story.mend();
    assert_eq!(refusal(story.request("engineer", json!({}))), "streak_short");
    assert_eq!(story.logged("returned").len(), 1);
}

#[test]
fn a_decision_on_a_snapshot_that_has_been_replaced_is_refused() {
    let story = Story::at(START, "");
    story.measure();
    let revision = story.request("engineer", json!({})).unwrap().certification.revision;
    story.measure();
    assert_eq!(story.dataset()["certification"]["revision"], revision);
    story.mend();
    assert_eq!(refusal(story.decide("owner", json!({"revision": revision}))), "stale_revision");
}

#[test]
fn of_eight_simultaneous_approvals_exactly_one_succeeds() {
    let story = Story::ready("");
    story.request("engineer", json!({})).unwrap();
    for name in ["steward", "owner"] {
        let decision = json!({"cert_id": story.cert_id(), "action": "approve"});
        let successes = std::thread::scope(|scope| {
            let all = [(); 8].map(|()| {
                scope.spawn(|| story.wait(story.app.certification.decide(&who(name), body(decision.clone()))).is_ok())
            });
            all.map(|one| one.join().unwrap())
        });
        assert_eq!(successes.iter().filter(|is_ok| **is_ok).count(), 1);
    }
    assert_eq!(["recommended", "certified", "certificate_issued"].map(|kind| story.logged(kind).len()), [1, 1, 1]);
}

#[test]
fn reviews_are_due_in_business_days_and_late_ones_are_chased_weekly() {
    let story = Story::at(START, &format!("holidays = [2026-01-26]\n{STANDARD}"));
    story.measure();
    story.live(13);
    assert_eq!(story.request("engineer", json!({})).unwrap().due.unwrap().to_string(), "2026-02-02");
    assert_eq!(
        (story.notices("steward", "review_wanted").len(), story.notices("owner", "review_wanted").len()),
        (1, 0)
    );
    let chased = || ["steward", "owner"].map(|name| story.notices(name, "overdue").len());
    story.live(15);
    assert_eq!(chased(), [0, 0]);
    story.live(7);
    assert_eq!(chased(), [1, 0]);
    story.live(4);
    assert_eq!(chased(), [2, 1]);
    // It is Friday, 13 February.
    assert_eq!(story.approve("steward").unwrap().due.unwrap().to_string(), "2026-02-17");
}

#[test]
fn a_policy_can_require_answers_checks_and_a_score() {
    let story = Story::ready("answers_required = true\nquestions = {pii = 'Is the consent on file?'}\n");
    story.request("engineer", json!({})).unwrap();
    assert_eq!(refusal(story.approve("steward")), "answers");
    assert_eq!(refusal(story.decide("steward", json!({"answers": {"pi": "Yes"}}))), "answers");
    story.decide("steward", json!({"answers": {"pii": "Yes"}})).unwrap();

    let story = Story::ready("checks = ['reconcile', 'primaryKey']\nmin_score = 90\n");
    assert_eq!(refusal(story.request("engineer", json!({}))), "checks_missing score_low");
}

#[test]
fn certifying_is_announced_to_the_sources_readers_and_deprecates_what_it_replaces() {
    let story =
        Story::at(START, "[sources.lake]\nurl = 'lake'\nreaders = ['analyst@example.com', 'engineer@example.com']");
    story.write("orders_copy.csv", "id\n1\n");
    story.measure();
    story.request("engineer", json!({"replaces": ["lake.sales.ORDERS_COPY"]})).unwrap();
    let copy = || story.json(story.app.datasets.dataset("lake.sales.orders_copy"));
    assert_eq!(copy()["badge"]["state"], "uncertified");
    story.approve("owner").unwrap();
    assert_eq!(
        (text(&copy()["badge"]["state"]), text(&copy()["certification"]["replaced_by"])),
        ("deprecated", ORDERS)
    );
    assert_eq!(["analyst", "consumer"].map(|name| story.notices(name, "certified").len()), [1, 0]);
    assert_eq!(
        refusal(story.request("engineer", json!({"table_fqn": "lake.sales.orders_copy", "replaces": [ORDERS]}))),
        "replaces"
    );
}

#[test]
fn evidence_that_is_over_two_cycles_old_approves_nothing() {
    let story = Story::at(START, "");
    story.put_contract("engineer", &CONTRACT.replace("value: 26", "value: 260")).unwrap();
    story.measure();
    story.request("engineer", json!({})).unwrap();
    story.skip(TimeDelta::days(2) + TimeDelta::seconds(1));
    assert_eq!(refusal(story.approve("owner")), "run_stale");
}

#[test]
fn another_persons_table_cannot_be_replaced() {
    let story = Story::at(START, "");
    let request =
        |name| story.request(name, json!({"table_fqn": "far.a.b", "status": "certified", "replaces": [ORDERS]}));
    assert_eq!(refusal(request("everything")), "replaces");
    request("owner").unwrap();
    assert_eq!((story.badge().as_str(), story.notices("steward", "review_wanted").len()), ("deprecated", 0));
}

#[test]
fn a_recommendation_does_not_carry_over_to_another_policy() {
    let story = Story::ready("[policies.other]\nparts = ['quality']");
    story.request("engineer", json!({})).unwrap();
    story.approve("steward").unwrap();
    story.set("admin", json!({"policy": "other"})).unwrap();
    assert_eq!(refusal(story.approve("owner")), "not_recommended");
}
