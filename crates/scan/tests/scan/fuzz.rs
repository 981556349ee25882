//! Damages good input at random. Whatever comes of it is a verdict or an error with a cause, and never a panic.

use std::sync::atomic::{AtomicUsize, Ordering};

use hallmark_contract::draft::Draft;
use hallmark_contract::{Contract, Outcome, Server};
use hallmark_measure::{Limits, ReadOptions};
use hallmark_text::encoding;
use proptest::prelude::*;
use proptest::sample::{Index, select};

const CONTRACT: &str = r#"apiVersion: v3.2.0
kind: DataContract
id: c
version: 1.0.0
schema:
  - name: t
    properties:
      - &key {name: id, logicalType: integer, primaryKey: true, relationships: [{to: t.id}]}
      - name: note
        logicalType: string
        logicalTypeOptions: {pattern: '^[\w\d]+\b(x|y){1,3}', maxLength: 9}
        customProperties: [{property: rowFilter, value: "note LIKE 'a%' AND at > now() - INTERVAL '2 days'"}]
      - {name: total, logicalType: number, logicalTypeOptions: {minimum: 0.5, multipleOf: 1e-2}}
      - {name: day, logicalType: date, logicalTypeOptions: {format: dd/MM/yyyy}}
      - {name: at, logicalType: timestamp, logicalTypeOptions: {defaultTimezone: Europe/Oslo}}
      - {name: tags, logicalType: array, items: {logicalType: object, properties: [{<<: *key, name: k, primaryKey: false}]}}
    quality:
      - {metric: rowCount, mustBeBetween: [1, 10]}
      - {type: custom, engine: hallmark, implementation: {check: consistency, condition: abs(total * 2 - id) < 9}}
      - {type: custom, engine: hallmark, implementation: {check: scope, column: day, last: 3, every: week}}
      - {type: custom, engine: hallmark, implementation: {check: delay, from: at, to: at, statistic: p95, mustBeLessThan: PT90M}}
      - {type: custom, engine: hallmark, implementation: {check: updateRate, column: at, over: 4d, per: 36h, mustBeGreaterThan: 1}}
      - {type: custom, engine: hallmark, implementation: {check: reconcile, reference: ledger, measure: sum, column: total, tolerance: 1%}}
slaProperties:
  - {property: latency, element: t.at, value: 4, unit: h}
"#;
const CSV: &str = "Title\n\nid;note;total;day;at;tags\r\n1;\"a \"\"b\"\"\nc\";1.234,50;13/03/2026;2026-03-09 02:30:00.5;[{\"k\": 1}]\n2;é;-1e3;01/02/2026;2026-03-09T10:00:00+01:00;[]\n;;;;;\n";
const JSON_LINES: &str = r#"{"id": 1, "note": "a\u00e9\ud83d\ude00\n", "total": 1.5e2, "day": "13/03/2026", "at": "9 Mar 2026 2:30 PM", "tags": [{"k": 1}, null]}
{"id": 2, "note": null, "total": -0.0, "at": "2026-03-09T10:00:00Z", "tags": [], "more": {"a": [true, {}]}}
"#;
const SPLINTERS: [&str; 30] = [
    "\"",
    "'",
    ",",
    ";",
    "\n",
    "\r",
    "\t",
    " ",
    "\0",
    "\\",
    "[",
    "]",
    "{",
    "}",
    ":",
    "-",
    "+",
    ".",
    "e",
    "0",
    "é",
    "😀",
    "\u{feff}",
    "*key",
    "null",
    "%",
    "99999999999999999999",
    "9223372036854775807",
    "1e400",
    "\\ud800",
];

/// Panics on any thread, also those that the scan would catch and report as a corrupt file.
static PANICS: AtomicUsize = AtomicUsize::new(0);

fn damaged(good: &[u8]) -> impl Strategy<Value = Vec<u8>> + use<> {
    let splinter = prop_oneof![4 => select(SPLINTERS.to_vec()).prop_map(|text| text.as_bytes().to_vec()), 1 => prop::collection::vec(any::<u8>(), 0..3)];
    let good = good.to_vec();
    prop::collection::vec((any::<Index>(), select(vec![0, 0, 1, 1, 2, 9]), splinter), 1..4).prop_map(move |edits| {
        let mut bytes = good.clone();
        for (at, cut, splinter) in edits {
            let at = at.index(bytes.len());
            bytes.splice(at..bytes.len().min(at + cut), splinter);
        }
        bytes
    })
}

fn write(folder: &std::path::Path, name: &str, data: &[u8]) {
    std::fs::write(folder.join(name), data).unwrap();
    std::fs::write(folder.join("ledger.csv"), "total\n150\n").unwrap();
}

fn survives(contract: &[u8], name: &str, data: &[u8]) -> Result<(), TestCaseError> {
    static HOOK: std::sync::Once = std::sync::Once::new();
    HOOK.call_once(|| {
        let usual = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            PANICS.fetch_add(
                usize::from(panic.location().is_some_and(|at| !at.file().contains("tests"))),
                Ordering::SeqCst,
            );
            usual(panic);
        }));
    });
    let (before, folder) = (PANICS.load(Ordering::SeqCst), tempfile::tempdir().unwrap());
    write(folder.path(), name, data);
    let Ok(text) = encoding::decode(contract) else { return Ok(()) };
    match Contract::load(&text, &Limits::default()) {
        Ok(contract) => {
            prop_assert!(crate::check(&contract, folder.path()).checks.iter().all(|check| !check.message.is_empty()))
        }
        Err(problem) => prop_assert!(problem.line > 0 && problem.render("c.yaml", &text, false).contains("c.yaml")),
    }
    let server = Server {
        name: "s".into(),
        kind: "local".into(),
        path: Some(name.into()),
        format: None,
        reading: ReadOptions::default(),
    };
    let (draft, now) =
        (Draft { mask: &Default::default(), name: "t", server: Some(&server), home: "" }, "2026-03-10T12:00:00Z");
    let mut files = crate::files(folder.path(), Default::default());
    if let Ok((draft, _)) = hallmark_contract::draft::draft(&mut files, &draft, &["t".to_owned()], now.parse().unwrap())
    {
        let contract = Contract::load(&draft, &Limits::default())
            .map_err(|problem| TestCaseError::fail(format!("{problem}\n{draft}")))?;
        let report = crate::check(&contract, folder.path());
        prop_assert_eq!(
            report.checks.iter().find(|check| !check.outcome.is_passing()),
            None,
            "a table fails its draft:\n{}",
            draft
        );
    }
    prop_assert_eq!(PANICS.load(Ordering::SeqCst), before);
    Ok(())
}

#[test]
fn the_undamaged_inputs_are_measured_in_full() {
    for (name, data) in [("t.csv", CSV), ("t.jsonl", JSON_LINES)] {
        let folder = tempfile::tempdir().unwrap();
        write(folder.path(), name, data.as_bytes());
        let report = crate::check(&Contract::load(CONTRACT, &Limits::default()).unwrap(), folder.path());
        assert_eq!(report.checks.iter().find(|check| check.outcome == Outcome::Error), None);
    }
}

proptest! {
    #![proptest_config(crate::seeded(400))]

    #[test]
    fn a_damaged_contract_is_survived(contract in damaged(CONTRACT.as_bytes())) {
        survives(&contract, "t.csv", CSV.as_bytes())?;
    }

    #[test]
    fn a_damaged_csv_file_is_survived(data in damaged(CSV.as_bytes())) {
        survives(CONTRACT.as_bytes(), "t.csv", &data).map_err(|error| TestCaseError::fail(format!("{error}\n{}", data.escape_ascii())))?;
    }

    #[test]
    fn a_damaged_json_file_is_survived(data in damaged(JSON_LINES.as_bytes())) {
        survives(CONTRACT.as_bytes(), "t.jsonl", &data).map_err(|error| TestCaseError::fail(format!("{error}\n{}", data.escape_ascii())))?;
    }
}
