//! Coverage, its triggers, and trouble that flows downstream.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::story::*;

const RAW: &str = "lake.sales.raw";
const MART: &str = "lake.sales.mart";
const NIGHTLY: &str = "SELECT id, pin, now() AS loaded_at FROM raw WHERE day = '2026-01-05'";

/// A completed run of the job that writes `to`, now.
fn event(story: &Story, from: &str, to: &str, sql: &str) -> Value {
    story.skip(TimeDelta::seconds(1));
    json!({
        "eventTime": story.now(), "eventType": "COMPLETE", "run": {"runId": story.now().to_string()},
        "job": {"namespace": "etl", "name": to, "facets": {"sql": {"query": sql}}},
        "inputs": [{"namespace": "hallmark", "name": from}], "outputs": [{"namespace": "hallmark", "name": to}],
    })
}

fn send(story: &Story, event: &Value) {
    let taken = story
        .json(story.app.lineage.take_events(&who("pipeline"), vec![serde_json::value::to_raw_value(event).unwrap()]));
    assert_eq!(taken["status"], "success", "{taken}");
}

fn build(story: &Story, from: &str, to: &str, sql: &str) {
    send(story, &event(story, from, to, sql));
}

fn mark(story: &Story, name: &str) {
    story.json(story.app.lineage.mark_origins(&who("admin"), body(json!({"names": [name]}))));
}

fn lineage(story: &Story) -> Value {
    story.summary(ORDERS);
    story.json(story.app.lineage.lineage(ORDERS, None))
}

/// Certified under `review`, and made from the origin `raw`.
fn traced() -> Story {
    let story = Story::at(START, "");
    story.write("raw.csv", "id,pin,day\n");
    build(&story, RAW, ORDERS, NIGHTLY);
    mark(&story, RAW);
    story.measure();
    story.request("owner", json!({"status": "certified"})).unwrap();
    story
}

/// Adds the certified table `mart`, which is made from `orders` by way of a table that nobody has measured.
fn add_mart(story: &Story) {
    build(story, ORDERS, "far.stage.between", "SELECT * FROM orders");
    build(story, "far.stage.between", MART, "SELECT * FROM stage.\"between\"");
    story.write("mart.csv", story.rows(0..10));
    story.json(story.app.contracts.put_contract(&who("engineer"), MART, CONTRACT.as_bytes()));
    story.json(story.app.runs.run_and_wait(&who("engineer"), MART));
    story.request("everything", json!({"table_fqn": MART, "status": "certified"})).unwrap();
}

fn reasons_of_mart(story: &Story) -> Vec<String> {
    story.summary(MART);
    column(&story.json(story.app.datasets.dataset(MART))["badge"]["reasons"], "code")
}

#[test]
fn a_table_goes_from_raw_to_certified_under_governed_in_full() {
    let story = Story::at(START, "default_policy = 'governed'");
    story.write("raw.csv", "id,pin,day\n");
    story.measure();
    story.live(13);
    assert_eq!(refusal(story.request("engineer", json!({}))), "lineage_not_measured");
    build(&story, RAW, ORDERS, NIGHTLY);
    assert_eq!(refusal(story.request("engineer", json!({}))), "coverage_low");
    let gaps = lineage(&story)["gaps"].clone();
    assert_eq!(column(&gaps, "column"), ["id", "pin"]);
    assert_eq!(
        [&gaps[0]["hop"]["dataset"], &gaps[0]["code"], &gaps[0]["owner"], &gaps[0]["due"]],
        [RAW, "no_lineage", "engineer@example.com", "2026-01-19"]
    );

    assert_eq!(
        refusal(story.wait(story.app.datasets.change_dataset(&who("owner"), RAW, body(json!({"origin": true}))))),
        "forbidden"
    );
    assert_eq!(
        story.json(story.app.datasets.change_dataset(&who("admin"), RAW, body(json!({"origin": true}))))["coverage"],
        1.0
    );
    assert_eq!(column(&lineage(&story)["columns"], "ends_at"), ["origin", "origin", "constant"]);
    story.request("engineer", json!({})).unwrap();
    story.approve("steward").unwrap();
    story.approve("owner").unwrap();
    let dataset = story.dataset();
    assert_eq!(
        (story.badge().as_str(), text(&dataset["badge"]["policy"]), &dataset["score"]),
        ("certified", "governed", &json!(100.0))
    );
    assert_eq!(dataset["badge"]["pillars"], json!({"quality": "met", "freshness": "met", "lineage": "met"}));
    assert_eq!(
        (text(&story.certificate()["lineage"]["sha256"]).len(), &story.certificate()["lineage"]["traced"]),
        (64, &json!(3))
    );
}

#[test]
fn a_nightly_rebuild_opens_no_review_and_a_changed_job_does() {
    let story = traced();
    let digest = story.certificate()["lineage"]["sha256"].clone();
    build(&story, RAW, ORDERS, &format!("-- tonight\n{}", NIGHTLY.replace("01-05", "01-06")));
    assert_eq!(story.badge(), "certified");
    story.renew("owner").unwrap();
    assert_eq!(story.certificate()["lineage"]["sha256"], digest);

    build(&story, RAW, ORDERS, &NIGHTLY.replace("pin,", "pin + 1 AS pin,"));
    assert_eq!((story.badge().as_str(), story.logged("review_opened").len()), ("at_risk job_change", 1));
    story.renew("owner").unwrap();
    assert_eq!(story.badge(), "certified");
    assert_ne!(story.certificate()["lineage"]["sha256"], digest);
}

#[test]
fn a_change_of_origins_or_a_loss_of_coverage_opens_a_review() {
    let story = traced();
    mark(&story, "far.sales.raw");
    build(&story, "far.sales.raw", ORDERS, NIGHTLY);
    assert_eq!(story.badge(), "at_risk origin_change");

    let story = traced();
    story.json(story.app.lineage.mark_origins(&who("admin"), body(json!({"names": [RAW], "origin": false}))));
    assert_eq!(story.badge(), "at_risk origin_change coverage_lost");
}

#[test]
fn learning_the_lineage_of_a_certified_table_opens_nothing_and_is_what_later_changes_are_judged_by() {
    let story = Story::reviewed(START, "", json!({}));
    build(&story, RAW, ORDERS, NIGHTLY);
    mark(&story, RAW);
    assert_eq!((story.badge().as_str(), text(&story.dataset()["badge"]["pillars"]["lineage"])), ("certified", "met"));
    build(&story, RAW, ORDERS, "CALL rebuild()");
    assert_eq!(story.badge(), "at_risk job_change coverage_lost");
}

#[test]
fn a_declared_migration_opens_a_review_of_all_that_is_below() {
    let story = traced();
    add_mart(&story);
    let declare = |name| {
        story.wait(story.app.lineage.declare_migration(&who(name), body(json!({"name": RAW, "reason": "A new shop"}))))
    };
    assert_eq!(refusal(declare("engineer")), "forbidden");
    assert_eq!(declare("steward").unwrap().tables, [ORDERS, MART]);
    assert_eq!(reasons_of_mart(&story), ["declared"]);
}

#[test]
fn a_write_starts_one_check_even_after_a_restart_and_a_repeated_or_failed_event_starts_none() {
    let mut story = traced();
    let runs = |story: &Story| {
        story.skip(TimeDelta::seconds(1));
        story.tick();
        story.json(story.app.runs.runs(ORDERS, &all()))["items"].as_array().unwrap().len()
    };
    let (before, mut written) = (runs(&story), event(&story, RAW, ORDERS, NIGHTLY));
    story.write("orders.csv", story.rows((0..10).chain([3])));
    send(&story, &written);
    story.restart("");
    assert_eq!((runs(&story), story.badge().as_str()), (before + 1, "at_risk run_failed"));
    send(&story, &written);
    (written["run"]["runId"], written["eventType"]) = (json!("another"), json!("FAIL"));
    send(&story, &written);
    assert_eq!(runs(&story), before + 1);
}

#[test]
fn a_failing_upstream_turns_the_badges_below_it_amber_with_one_incident() {
    let mut story = traced();
    add_mart(&story);
    story.spoil();
    story.restart("");
    let reason = story.json(story.app.datasets.dataset(MART))["badge"]["reasons"][0].clone();
    assert_eq!(
        (text(&reason["code"]), &reason["path"]),
        ("upstream_failed", &json!([ORDERS, "far.stage.between", MART]))
    );
    assert_eq!(story.gate("dashboard", json!({"tables": [MART], "allow": ["process"]})).unwrap(), ["upstream_failed"]);

    let check_mart = |ids: &[usize]| {
        story.write("mart.csv", story.rows((0..10).chain(ids.iter().copied())));
        story.json(story.app.runs.run_and_wait(&who("engineer"), MART));
    };
    check_mart(&[3]);
    let incidents = || story.json(story.app.datasets.incidents(None, None, &all()))["items"].clone();
    assert_eq!(
        story.json(story.app.datasets.incident(&who("analyst"), text(&incidents()[0]["incident_id"])))["affects"],
        json!([MART])
    );
    assert_eq!(column(&incidents(), "table_fqn"), [ORDERS]);
    story.mend();
    story.tick();
    let open = story.json(story.app.datasets.incidents(None, Some(true), &all()))["items"].clone();
    assert_eq!(
        (reasons_of_mart(&story), column(&open, "table_fqn")),
        (vec!["run_failed".to_owned()], vec![MART.to_owned()])
    );
    check_mart(&[]);
    assert_eq!((reasons_of_mart(&story).len(), column(&incidents(), "status")), (0, vec!["closed".to_owned(); 2]));

    // Also where the table below is checked first.
    check_mart(&[3]);
    story.spoil();
    assert_eq!(
        column(&story.json(story.app.datasets.incidents(None, Some(true), &all()))["items"], "table_fqn"),
        [ORDERS]
    );
}

#[test]
fn an_upstream_that_was_never_certified_turns_no_badge() {
    let story = Story::at(START, "");
    story.measure();
    add_mart(&story);
    story.spoil();
    assert_eq!(reasons_of_mart(&story).len(), 0);
}

#[test]
fn a_revocation_reaches_owners_downstream_and_lasts_until_the_table_is_certified_again_or_leaves() {
    for leaves in [false, true] {
        let story = traced();
        add_mart(&story);
        let mut dashboard = event(&story, MART, "bi.board.revenue", "SELECT 1");
        dashboard["job"]["facets"]["ownership"] = json!({"owners": [{"name": "user:Analyst@example.com"}]});
        send(&story, &dashboard);
        story.revoke("owner").unwrap();
        assert_eq!(["everything", "analyst", "consumer"].map(|name| story.notices(name, "revoked").len()), [1, 1, 0]);
        story.mend();
        story.request("engineer", json!({})).unwrap();
        assert_eq!(reasons_of_mart(&story), ["upstream_revoked"]);
        assert!(
            story.json(story.app.exports.changes(Some(MART), &all()))["items"].to_string().contains("upstream_revoked")
        );
        if leaves {
            build(&story, RAW, "far.stage.between", "SELECT id, pin, day AS loaded_at FROM raw")
        } else {
            _ = story.approve("owner").unwrap()
        }
        assert_eq!(reasons_of_mart(&story).len(), 0);
    }
}

#[test]
fn impact_follows_a_column_and_says_where_it_cannot_tell() {
    let story = traced();
    add_mart(&story);
    build(&story, ORDERS, "far.stage.ids", "SELECT id FROM orders");
    build(&story, ORDERS, "far.stage.opaque", "CALL copy()");
    let impact = story.json(story.app.lineage.impact_of(RAW, Some("PIN"), None))["downstream"].clone();
    let columns: Vec<_> =
        impact.as_array().unwrap().iter().map(|hit| format!("{} {}", text(&hit["dataset"]), hit["columns"])).collect();
    assert_eq!(
        columns,
        [
            "lake.sales.orders [\"pin\"]",
            "far.stage.between [\"pin\"]",
            "far.stage.opaque null",
            "lake.sales.mart [\"pin\"]"
        ]
    );
    assert_eq!(impact[0]["owners"], json!(["owner@example.com", "steward@example.com"]));
    assert_eq!(refusal(story.wait(story.app.lineage.impact_of(RAW, Some("pinn"), None))), "column");
}

#[test]
fn a_contracts_edges_are_declared_and_count_only_with_logic_and_where_the_policy_allows() {
    let story = Story::at(START, "");
    story.write("raw.csv", "id,pin,day\n");
    mark(&story, RAW);
    let declared = CONTRACT
        .replace("name: id,", "name: id, transformSourceObjects: [raw.id], transformLogic: id,")
        .replace("name: pin,", "name: pin, transformSourceObjects: [sales.raw], transformLogic: hash(pin),")
        .replace("name: loaded_at,", "name: loaded_at, transformSourceObjects: [lake.sales.raw.day],");
    story.put_contract("engineer", &declared).unwrap();
    let view = lineage(&story);
    assert_eq!(
        view["columns"][0]["inputs"],
        json!([{"dataset": RAW, "column": "id", "job": "contract/lake.sales.orders", "declared": true}])
    );
    assert_eq!(column(&view["gaps"], "code"), ["no_logic"]);
    story.set("owner", json!({"policy": "governed"})).unwrap();
    assert_eq!(column(&lineage(&story)["gaps"], "code"), ["declared_only", "declared_only", "no_logic"]);
    build(&story, RAW, ORDERS, NIGHTLY);
    assert_eq!(
        (&lineage(&story)["coverage"], &lineage(&story)["columns"][0]["inputs"][0]["declared"]),
        (&json!(1.0), &json!(false))
    );
}

#[test]
fn the_graph_of_a_past_date_outlasts_the_thinning_of_its_runs() {
    let mut story = traced();
    for from in [RAW, RAW, "far.sales.raw", "far.sales.raw"] {
        story.skip(TimeDelta::days(1));
        build(&story, from, ORDERS, NIGHTLY);
    }
    story.skip(TimeDelta::days(60));
    story.tick();
    story.restart("");
    let inputs = |as_of| story.json(story.app.lineage.lineage(ORDERS, as_of))["inputs"].clone();
    assert_eq!(
        [Some("2026-01-04"), Some("2026-01-07"), Some("2026-01-08"), None].map(inputs),
        [json!([]), json!([RAW]), json!(["far.sales.raw"]), json!(["far.sales.raw"])]
    );
    assert_eq!(story.json(story.app.lineage.lineage(ORDERS, Some("2026-01-07")))["coverage"], 1.0);
}

#[test]
fn a_failure_that_comes_late_brings_the_earlier_run_back_and_an_old_job_can_be_forgotten() {
    let story = traced();
    let mut late = event(&story, "far.sales.raw", ORDERS, NIGHTLY);
    send(&story, &late);
    late["eventType"] = json!("FAIL");
    send(&story, &late);
    assert_eq!(lineage(&story)["inputs"], json!([RAW]));

    let mut idle = event(&story, RAW, ORDERS, NIGHTLY);
    idle["outputs"] = json!([]);
    send(&story, &idle);
    assert_eq!(lineage(&story)["coverage"], 1.0);

    let forget = |name| {
        story.wait(
            story
                .app
                .lineage
                .forget_job(&who(name), body(json!({"job": "etl/lake.sales.orders", "reason": "Renamed"}))),
        )
    };
    assert_eq!(refusal(forget("engineer")), "forbidden");
    forget("admin").unwrap();
    assert_eq!(lineage(&story)["coverage"], 0.0);
    build(&story, RAW, ORDERS, NIGHTLY);
    assert_eq!(lineage(&story)["coverage"], 1.0);
}

#[test]
fn a_runs_end_that_overtakes_its_start_opens_no_review() {
    let story = traced();
    let run = || {
        let (mut start, mut end) = (event(&story, RAW, ORDERS, NIGHTLY), event(&story, RAW, ORDERS, NIGHTLY));
        (start["eventType"], end["run"], end["job"]["facets"]) = (json!("START"), start["run"].clone(), json!({}));
        [start, end]
    };
    run().iter().for_each(|event| send(&story, event));
    run().iter().rev().for_each(|event| send(&story, event));
    assert_eq!((story.badge().as_str(), story.logged("review_opened").len()), ("certified", 0));
}

#[test]
fn dbts_run_results_start_a_check_of_what_was_built() {
    for (command, badge) in [("compile", "certified"), ("build", "at_risk run_failed")] {
        let story = Story::reviewed(START, "", json!({}));
        story.write("orders.csv", story.rows((0..10).chain([3])));
        let model = json!({"resource_type": "model", "name": "orders", "database": "lake", "schema": "sales", "alias": "orders"});
        let artifacts = json!({
            "manifest": {"metadata": {"project_name": "shop", "generated_at": story.now()}, "nodes": {"model.shop.orders": model}},
            "run_results": {"args": {"which": command}, "results": [{"unique_id": "model.shop.orders", "status": "success"}]},
        });
        story.json(story.app.lineage.take_dbt(&who("engineer"), body(artifacts)));
        story.skip(TimeDelta::seconds(1));
        story.tick();
        assert_eq!(story.badge(), badge, "{command}");
    }
}

#[test]
fn the_gate_measures_the_failing_table_upstream_that_holds_a_table_back() {
    let story = traced();
    add_mart(&story);
    story.spoil();
    let gate = |measure| story.gate("engineer", json!({"tables": [MART], "measure": measure}));
    assert_eq!(gate(true).unwrap(), ["upstream_failed"]);
    story.load(10);
    story.skip(MEASURING);
    assert_eq!(gate(false).unwrap(), ["upstream_failed"]);
    assert_eq!(gate(true), None);
}
