//! Policies, imports and leavers.

use hallmark_service::{ImportView, Result};
use serde_json::json;

use crate::story::*;

fn import(story: &Story, csv: impl AsRef<[u8]>, is_dry_run: bool) -> Result<ImportView> {
    story.wait(story.app.certification.import(&who("admin"), csv.as_ref(), is_dry_run))
}

#[test]
fn a_tables_policy_is_its_own_or_its_domains_or_the_default() {
    let mut story = Story::at(START, "[policies.money]\ndomains = ['Finance']\nstreak_days = 30");
    assert_eq!(story.dataset()["policy"], "review");
    assert_eq!(story.set("owner", json!({"domain": "finance"})).unwrap().policy, "money");
    assert_eq!(refusal(story.set("owner", json!({"domain": null}))), "weaker_policy");
    assert_eq!(story.set("admin", json!({"policy": "review"})).unwrap().policy, "review");
    assert_eq!(refusal(story.set("admin", json!({"policy": "monee"}))), "policy");
    story.set("owner", json!({"policy": "money"})).unwrap();
    story.restart("");
    assert_eq!(story.dataset()["policy"], "governed");
}

#[test]
fn a_change_to_a_policy_shows_whom_it_affects_and_waits_for_its_date() {
    let mut story = Story::certified();
    let preview = story.json(story.app.admin.preview_policy("standard", body(json!({"checks": ["reconcile"]}))));
    assert_eq!(
        (column(&preview["tables"], "fqn"), column(&preview["tables"][0]["newly_unmet"], "code")),
        (vec![ORDERS.to_owned()], vec!["checks_missing".to_owned()])
    );

    let announced = format!("{STANDARD}[[policies.standard.changes]]\nfrom = 2026-01-20\nchecks = ['reconcile']");
    story.restart(&announced);
    story.restart(&announced);
    assert_eq!(story.notices("owner", "policy")[0]["items"].as_array().unwrap().len(), 1);
    assert!(story.notices("owner", "policy")[0].to_string().contains("changes on 2026-01-20"));
    story.live(1);
    story.renew("steward").unwrap();
    story.live(1);
    assert_eq!(refusal(story.renew("steward")), "checks_missing");
}

#[test]
fn a_policys_owner_is_reminded_of_its_review() {
    let story = Story::at(START, "[policies.money]\nowner = 'analyst@example.com'\nreview_date = 2026-01-07");
    story.live(1);
    assert_eq!(story.notices("analyst", "policy").len(), 0);
    story.live(3);
    assert_eq!(story.notices("analyst", "policy").len(), 1);
}

#[test]
fn a_renewal_cannot_carry_a_table_into_a_stricter_policy() {
    let story = Story::reviewed(START, &STANDARD.replace("default_policy = \"standard\"", ""), json!({}));
    story.set("owner", json!({"policy": "standard"})).unwrap();
    assert_eq!(refusal(story.renew("owner")), "policy_changed");
    assert_eq!(story.dataset()["badge"]["policy"], "review");
}

#[test]
fn an_import_has_a_dry_run_says_that_it_was_imported_and_can_be_repeated() {
    let story = Story::at(START, "");
    story.set("admin", json!({"owner": null})).unwrap();
    let csv = "table_fqn,status,owner,certified_by,certified_on\nlake.sales.orders,certified,everything@example.com,the old catalog,2025-11-30\n";
    assert!(import(&story, csv, true).unwrap().rows[0].changes);
    assert_eq!((story.badge().as_str(), &story.dataset()["owner"]), ("uncertified", &json!(null)));
    import(&story, csv, false).unwrap();
    assert!(!import(&story, csv, false).unwrap().rows[0].changes);

    story.measure();
    let badge = story.dataset()["badge"].clone();
    assert_eq!(
        (&badge["state"], &badge["imported"], &badge["measured"]),
        (&json!("certified"), &json!(true), &json!(false))
    );
    assert_eq!(
        (text(&story.certificate()["imported"]["imported_by"]), text(&story.certificate()["next_review_date"])),
        ("admin@example.com", "2026-11-30")
    );
    assert_eq!(story.gate("dashboard", json!({})).unwrap(), ["unmeasured"]);
    story.renew("everything").unwrap();
    assert_eq!((story.gate("dashboard", json!({})), &story.dataset()["badge"]["imported"]), (None, &json!(false)));
}

#[test]
fn one_faulty_row_stops_the_whole_import_and_a_dry_run_lists_each() {
    let story = Story::at(START, "");
    let csv = "table_fqn,status,owner\nlake.sales.orders,certified,\nlake.sales.ordrs,certified,\nfar.a.b,certified,nobody@example.com\nfar.a.c,gold,\n";
    let rows = import(&story, csv, true).unwrap().rows;
    assert_eq!(rows.iter().filter(|row| row.error.is_some()).map(|row| row.line).collect::<Vec<_>>(), [3, 4, 5]);
    assert_eq!(refusal(import(&story, csv, false)), "body");
    assert_eq!(story.badge(), "uncertified");
    assert_eq!(refusal(story.wait(story.app.certification.import(&who("owner"), csv.as_bytes(), true))), "forbidden");
}

#[test]
fn an_import_is_read_as_a_spreadsheet_saves_it() {
    let plain = "table_fqn,status,notes\nfar.a.b,certified,Prüfung\n";
    let utf_16: Vec<u8> =
        format!("\u{feff}{}", plain.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let titled = b"Our tables;;\r\n\r\nTable FQN;Status;Notes\r\n;;\r\nfar.a.b; Certified ;Pr\xfcfung\r\n".to_vec();
    for bytes in [plain.as_bytes().to_vec(), utf_16, titled] {
        let story = Story::at(START, "");
        import(&story, bytes, false).unwrap();
        assert_eq!(story.json(story.app.datasets.dataset("far.a.b"))["certification"]["notes"], "Prüfung");
    }
}

#[test]
fn an_import_never_undoes_what_was_decided_here() {
    let story = Story::reviewed(START, "", json!({}));
    let row = &import(&story, "table_fqn,owner\nlake.sales.orders,everything@example.com\n", false).unwrap().rows[0];
    assert_eq!((row.changes, row.warnings[0].as_str()), (false, "its owner stays owner@example.com"));
    story.revoke("owner").unwrap();
    assert_eq!(refusal(import(&story, "table_fqn,status\nlake.sales.orders,certified\n", false)), "body");
}

#[test]
fn a_leavers_tables_are_at_risk_until_one_step_hands_them_on() {
    let story = Story::certified();
    let token = story.wait(story.app.identity.new_token(&email("owner"), 30, false)).unwrap().token;
    story.wait(story.app.identity.leave(&who("admin"), &email("owner"), body(json!({})), false)).unwrap();
    assert_eq!(story.badge(), "at_risk owner_left");
    assert!(story.wait(story.app.identity.actor_of_token(&token)).is_err());
    assert_eq!(refusal(story.set("admin", json!({"owner": null}))), "owner");
    let reassign = |to| {
        story.wait(story.app.identity.reassign(
            &who("admin"),
            &email("owner"),
            body(json!({"successor": email(to)})),
            false,
        ))
    };
    assert_eq!(refusal(reassign("pipeline")), "successor");
    assert_eq!(reassign("everything").unwrap().reassigned, [ORDERS]);
    assert_eq!((story.badge().as_str(), text(&story.dataset()["owner"])), ("certified", "everything@example.com"));
}
