//! Holidays, successors and leavers.

use hallmark_governance::Role;
use hallmark_service::{Handover, Result};
use serde_json::{Value, json};

use crate::story::*;

fn name_deputy(story: &Story, name: &str, of: &str, terms: Value, is_dry_run: bool) -> Result<Handover> {
    story.wait(story.app.identity.name_deputy(&who(name), &email(of), body(terms), is_dry_run))
}

#[test]
fn a_deputy_decides_in_the_period_and_at_no_other_time() {
    let story = Story::reviewed(START, "", json!({}));
    let holiday = json!({"deputy": email("analyst"), "from": "2026-01-07", "until": "2026-01-08"});
    assert_eq!(refusal(name_deputy(&story, "steward", "owner", holiday.clone(), false)), "forbidden");
    assert_eq!(name_deputy(&story, "owner", "owner", holiday.clone(), true).unwrap().reassigned, [ORDERS]);
    assert_eq!(story.dataset()["deputies"], json!([]));
    name_deputy(&story, "owner", "owner", holiday, false).unwrap();

    let may_renew = |time| {
        story.resume(time);
        story.renew("analyst").is_ok()
    };
    assert_eq!(
        ["2026-01-06T23:00:00Z", "2026-01-07T00:00:00Z", "2026-01-08T23:00:00Z"].map(may_renew),
        [false, true, true]
    );
    assert_eq!(story.certificate()["renewed"]["by"], email("analyst"));
    assert_eq!(refusal(story.set("analyst", json!({"owner": email("analyst")}))), "forbidden");
    story.spoil();
    assert_eq!(story.notices("analyst", "incident").len(), 1);
    assert!(!may_renew("2026-01-09T00:00:00Z"));
    assert_eq!(story.wait(story.app.log.audit()).unwrap().faults, []);
}

#[test]
fn a_steward_who_is_the_owners_deputy_takes_only_one_step_of_an_approval() {
    let story = Story::ready("");
    let named =
        name_deputy(&story, "owner", "owner", json!({"deputy": email("steward"), "until": "2026-02-01"}), false);
    assert_eq!(named.unwrap().warnings.len(), 1);
    story.request("engineer", json!({})).unwrap();
    story.approve("steward").unwrap();
    assert_eq!(refusal(story.approve("steward")), "second_person_needed");
}

#[test]
fn nobody_passes_a_table_to_someone_who_may_not_see_it() {
    let story = Story::at(START, "[sources.lake]\nurl = 'lake'\nreaders = ['engineer@example.com']");
    let deputy = json!({"deputy": email("analyst"), "until": "2026-02-01"});
    assert_eq!(refusal(name_deputy(&story, "owner", "owner", deputy, false)), "deputy");
    let hand_over = |to: &str, tables: &[&str]| {
        let succession = body(json!({"successor": email(to), "tables": tables}));
        story.wait(story.app.admin.reassign(&who("steward"), &email("steward"), succession, false))
    };
    assert_eq!(
        [refusal(hand_over("analyst", &[])), refusal(hand_over("engineer", &["lake.sales.other"]))],
        ["successor", "tables"]
    );
    hand_over("engineer", &[ORDERS]).unwrap();
    assert_eq!(story.dataset()["steward"], email("engineer"));
}

#[test]
fn a_leavers_policies_are_handed_on_and_their_address_starts_afresh() {
    let story =
        Story::reviewed(START, "policies.house = {based_on = 'review', owner = 'owner@example.com'}", json!({}));
    let add = || story.wait(story.app.identity.add_account(&email("owner"), &[Role::Owner], &[], false, 1)).map(drop);
    let left = story.wait(story.app.admin.leave(&who("admin"), &email("owner"), body(json!({})), false)).unwrap();
    assert!(left.warnings.iter().any(|warning| warning.contains("`house`")));
    assert_eq!(refusal(add()), "already_exists");

    let successor = body(json!({"successor": email("everything")}));
    assert_eq!(
        story.wait(story.app.admin.reassign(&who("admin"), &email("owner"), successor, false)).unwrap().policies,
        ["house"]
    );
    assert_eq!(story.app.settings().policies.named("house").unwrap().owner, Some(email("everything")));
    add().unwrap();
    assert_eq!((story.inbox("owner"), refusal(story.revoke("owner"))), (Vec::new(), "forbidden".to_owned()));
    story.set("admin", json!({"owner": email("owner")})).unwrap();
    assert_eq!(story.badge(), "certified");
    assert_eq!(story.wait(story.app.log.audit()).unwrap().faults, []);
}
