//! Schemas and tables that have readers of their own.

use serde_json::json;

use crate::story::*;

fn story() -> Story {
    let own = "{HR = ['everything@example.com'], 'hr.offices' = ['everything@example.com', 'engineer@example.com']}";
    let story = Story::at(START, &format!("[sources.lake]\nurl = 'lake'\nwatch_seconds = 0\nreaders_of = {own}"));
    std::fs::create_dir(story.path("lake/hr")).unwrap();
    for table in ["salaries", "offices"] {
        std::fs::write(story.path(&format!("lake/hr/{table}.csv")), "id\n1\n").unwrap();
    }
    story
}

#[test]
fn a_tables_own_readers_come_before_those_of_its_schema_and_its_source() {
    let story = story();
    let may_read = |name, table| {
        story
            .wait(story.app.queries.query(&who(name), body(json!({"sql": format!("SELECT * FROM lake.{table}")}))))
            .is_ok()
    };
    let tables = ["sales.orders", "hr.offices", "hr.salaries", "HR.Salaries"];
    assert_eq!(tables.map(|table| may_read("engineer", table)), [true, true, false, false]);
    assert_eq!(tables.map(|table| may_read("everything", table)), [true; 4]);
    assert_eq!(
        refusal(story.wait(story.app.contracts.put_contract(
            &who("engineer"),
            "lake.hr.salaries",
            CONTRACT.as_bytes()
        ))),
        "forbidden"
    );
}

#[test]
fn rules_read_another_table_only_if_all_the_readers_of_their_own_may() {
    let story = story();
    let outcome = |own: &str, other: &str| {
        let column = format!("{{name: id, relationships: [{{to: {other}.id}}]}}");
        let contract = format!(
            "apiVersion: v3.2.0\nkind: DataContract\nid: t\nversion: '1'\nschema: [{{name: t, properties: [{column}]}}]"
        );
        story.wait(story.app.contracts.try_contract(&who("everything"), own, &contract)).unwrap().outcome.name()
    };
    for (own, other, expected) in [
        (ORDERS, "hr.salaries", "error"),
        (ORDERS, "lake.HR.salaries", "error"),
        ("lake.hr.offices", "salaries", "error"),
        ("lake.hr.salaries", "offices", "passed"),
        ("lake.hr.salaries", "sales.orders", "passed"),
    ] {
        assert_eq!(outcome(own, other), expected, "{own} reads {other}");
    }
}
