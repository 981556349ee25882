//! Real data with real faults. The values were counted with DuckDB.

use std::fs::File;

use crate::workspace::{Workspace, repository, text};

fn flights() -> Workspace {
    let (workspace, folder) = (Workspace::new(), repository().join("tests/data/flights"));
    for name in ["airlines.csv", "airports.csv", "planes.csv", "flights.odcs.yaml"] {
        workspace.write(name, std::fs::read(folder.join(name)).unwrap());
    }
    let mut unzipped = flate2::read::GzDecoder::new(File::open(folder.join("flights.csv.gz")).unwrap());
    std::io::copy(&mut unzipped, &mut File::create(workspace.path("flights.csv")).unwrap()).unwrap();
    workspace
}

#[test]
fn the_flights_have_exactly_their_known_faults() {
    let ran =
        flights().run(&["check", "flights.odcs.yaml", "--now", "2014-01-01T12:00:00Z", "--format", "json"]).exits(1);
    let (report, checks) = (ran.json(), ran.checks());
    let table = report["tables"].as_array().unwrap().iter().find(|table| table["name"] == "flights").unwrap();
    assert_eq!(table["rows"], 336_776);
    let line = |check: &serde_json::Value| {
        let columns = check["columns"].as_array().unwrap();
        let column = if columns.len() == 1 { text(&columns[0]).to_owned() } else { columns.len().to_string() };
        format!(
            "{} {column} {} {} {}",
            text(&check["table"]),
            text(&check["kind"]),
            check["value"],
            text(&check["outcome"])
        )
    };
    let mut faults: Vec<_> = checks.iter().filter(|check| check["outcome"] != "passed").map(line).collect();
    faults.sort();
    assert_eq!(
        faults,
        [
            "flights 5 duplicateValues 24 failed",
            "flights dep_time maximum 29 failed",
            "flights dep_time required 8255 failed",
            "flights dest relationship 7602 failed",
            "flights distance minimum 1 failed",
            "flights tailnum pattern 2516 failed",
            "flights tailnum relationship 52606 failed",
            "planes year required 70 failed",
        ]
    );
    let value = |kind: &str| checks.iter().find(|check| check["kind"] == kind).unwrap()["value"].as_f64().unwrap();
    assert_eq!(format!("{:.5}", value("nullValues")), "2.80008");
    assert_eq!(value("latency"), 28_800.0);
}

#[test]
fn a_draft_of_the_flights_passes_and_finds_their_relationships() {
    let workspace = flights();
    let draft = workspace.run(&["init", "."]).exits(0).out;
    assert!(draft.contains("\n        relationships: [{to: airlines.carrier}]"), "{draft}");
    assert!(draft.contains("\n        relationships: [{to: airports.faa}]"), "origin is an airport: {draft}");
    assert!(draft.contains("but for 7,602 rows"), "{draft}");
    workspace.write("draft.yaml", draft).run(&["check", "draft.yaml"]).exits(0);
}
