//! What a run prints and writes.

use crate::workspace::{NOW, Ran, Workspace, contract};

const RULES: &str = "properties:
  - {name: id, logicalType: integer, unique: true}
  - {name: email, logicalType: string, classification: pii, logicalTypeOptions: {format: email}}
  - {name: note, logicalType: string, classification: public, logicalTypeOptions: {maxLength: 5}}
quality: [{type: text, description: By hand.}]";

fn faulty() -> Workspace {
    let workspace = Workspace::new();
    workspace
        .write("t.csv", "id,email,note\n1,a@example.com,fine\n1,secret-value,<script>x</script>\n")
        .write("c.yaml", contract(RULES));
    workspace
}

fn report(workspace: &Workspace, more: &[&str]) -> Ran {
    workspace.run(&[&["check", "c.yaml", "--data", "t.csv", "--now", NOW], more].concat())
}

#[test]
fn the_json_has_the_fixed_fields() {
    let ran = report(&faulty(), &["--format", "json"]).exits(1);
    let (json, check) = (ran.json(), ran.the("t.email.format"));
    assert_eq!((&json["format"], &json["outcome"]), (&1.into(), &"failed".into()));
    assert_eq!(["name", "rows", "version"].map(|key| json["tables"][0][key].to_string()), ["\"t\"", "2", "null"]);
    assert_eq!(
        ["table", "columns", "kind", "value"].map(|key| check[key].to_string()),
        ["\"t\"", "[\"email\"]", "\"format\"", "1"]
    );
    assert_eq!(check["samples"][0]["at"], "line 3");
    assert!(check["remedy"].is_string());
}

#[test]
fn no_format_shows_a_classified_cell() {
    let workspace = faulty();
    for format in ["text", "json", "junit", "html"] {
        let ran = report(&workspace, &["--format", format, "--failing-rows", "rows.csv"]).exits(1);
        assert!(ran.out.contains("***") && ran.out.contains("script"), "{format} shows samples: {}", ran.out);
        assert!(!(ran.out + &ran.err + &workspace.read("rows.csv")).contains("secret-value"), "{format}");
    }
}

#[test]
fn a_classified_cell_is_not_shown_in_the_name_of_a_partitions_folder() {
    let workspace = Workspace::new();
    workspace.write("t/email=secret-value/a.csv", "id,note\n1,too long\n").write("c.yaml", contract(RULES));
    workspace.write("t/email=a@example.com/a.csv", "id,note\n2,fine\n");
    let ran = workspace.run(&["check", "c.yaml", "--data", "t", "--format", "json", "--failing-rows", "rows.csv"]);
    for shown in [ran.exits(1).out, workspace.read("rows.csv")] {
        assert!(shown.contains("email=***/a.csv") && !shown.contains("secret-value"), "{shown}");
    }
}

#[test]
fn the_page_is_self_contained_and_escapes_cells() {
    let page = report(&faulty(), &["--format", "html"]).out;
    assert!(page.contains("class=\"bar\""));
    for outside in ["<script", "<link", "src=", "url(", "@import"] {
        assert!(!page.contains(outside), "{outside}");
    }
}

#[test]
fn junit_counts_each_outcome() {
    let xml = report(&faulty(), &["--format", "junit"]).out;
    assert_eq!(
        (xml.matches("<failure").count(), xml.matches("<skipped").count(), xml.matches("<testcase").count()),
        (3, 1, 10)
    );
}

#[test]
fn every_failing_row_is_written_and_not_only_the_samples() {
    let workspace = Workspace::new();
    let rows: String = (0..40).map(|n| format!("{n}\n")).collect();
    workspace.write("t.csv", format!("n\n{rows}"));
    workspace
        .write("c.yaml", contract("properties: [{name: n, logicalType: integer, logicalTypeOptions: {minimum: 30}}]"));
    report(&workspace, &["--failing-rows", "rows.jsonl"]).exits(1);
    assert_eq!(workspace.read("rows.jsonl").lines().count(), 30);
}

#[test]
fn the_picture_is_dated_never_says_certified_and_does_not_outlive_its_pass() {
    let workspace = faulty();
    workspace.write("t.csv", "id,email,note\n1,a@example.com,fine\n");
    report(&workspace, &["--badge", "b.svg"]).exits(0);
    let picture = workspace.read("b.svg");
    assert!(
        picture.contains("passed") && picture.contains("2026-03-10") && !picture.contains("certified"),
        "{picture}"
    );
    workspace.write("c.yaml", "broken: [");
    report(&workspace, &["--badge", "b.svg"]).exits(2);
    assert!(!workspace.read("b.svg").contains("passed"));
}
