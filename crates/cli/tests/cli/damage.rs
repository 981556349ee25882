//! What is broken or hostile gets exit 2 and a cause.

use std::io::Write;

use crate::saved_files::gzip;
use crate::workspace::{Workspace, check, contract};

const RULES: &str = "properties: [{name: a, logicalType: integer, required: true}]";

#[test]
fn a_cut_file_is_an_error_and_never_a_shorter_table() {
    let rows: String = (0..5000).map(|row| format!("{row},x\n")).collect();
    let zipped = gzip(format!("a,b\n{rows}").as_bytes());
    check("t.csv.gz", &zipped[..zipped.len() / 2], RULES).refuses(&["t.csv.gz"]);
    check("t.csv.gz", &zipped[..zipped.len() - 3], RULES).refuses(&["t.csv.gz"]);
    check("t.csv", "a,b\n1,x\n2,\"cut in the mid", RULES).refuses(&["line 3", "quote"]);
    check("t.jsonl", "{\"a\": 1}\n{\"a\": 2, \"b", RULES).refuses(&["line 2"]);
}

#[test]
fn a_file_that_is_not_what_its_name_says_is_an_error() {
    let noise: Vec<u8> = (0..4000u32).map(|i| (i.wrapping_mul(2_654_435_761) >> 13) as u8).collect();
    for name in ["t.parquet", "t.xlsx", "t.jsonl", "t.csv.gz"] {
        check(name, &noise, RULES).refuses(&[name]);
        assert_ne!(check(name, "", RULES).exit, 0, "an empty {name}");
    }
    assert_ne!(check("t.csv", &noise, RULES).exit, 0);
}

#[test]
fn a_row_with_too_many_cells_is_an_error() {
    check("t.csv", "a,b\n1,x\n2,y\n3,z,surplus\n", RULES).refuses(&["line 4"]);
}

#[test]
fn a_gzip_bomb_is_refused() {
    let mut member = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    member.write_all(&vec![b'\n'; 4 << 20]).unwrap();
    let bomb = [gzip(b"a\n1\n"), member.finish().unwrap().repeat(500)].concat();
    check("t.csv.gz", bomb, RULES).refuses(&["unzip_ratio"]);
}

#[test]
fn a_workbook_bomb_is_refused() {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    archive.start_file("xl/sharedStrings.xml", zip::write::SimpleFileOptions::default()).unwrap();
    archive.write_all(&vec![b' '; 96 << 20]).unwrap();
    check("t.xlsx", archive.finish().unwrap().into_inner(), RULES).refuses(&["limit"]);
}

#[test]
fn an_endless_row_is_refused() {
    let workspace = Workspace::new();
    workspace.write("t.csv", format!("a\n{}", "9".repeat(12 << 20))).write("c.yaml", contract(RULES));
    workspace.run(&["check", "c.yaml", "--data", "t.csv", "--limit", "row_mib=1"]).refuses(&["row_mib"]);
}

#[test]
fn a_yaml_bomb_is_refused() {
    let levels: String =
        (1..30).map(|n| format!("  - &l{n} [{}]\n", vec![format!("*l{}", n - 1); 9].join(", "))).collect();
    check("t.csv", "a\n1\n", &format!("{RULES}\ntags:\n  - &l0 [lol]\n{levels}")).refuses(&["alias_ratio"]);
    check("t.csv", "a\n1\n", &format!("{RULES}\ntags: {}{}", "[".repeat(50_000), "]".repeat(50_000)))
        .refuses(&["c.yaml"]);
}

#[test]
fn a_huge_pattern_is_refused() {
    let rules = |pattern: &str| {
        format!("properties: [{{name: a, logicalType: string, logicalTypeOptions: {{pattern: '{pattern}'}}}}]")
    };
    check("t.csv", "a\n1\n", &rules(&"a".repeat(20_000))).refuses(&["pattern_bytes"]);
    check("t.csv", "a\n1\n", &rules("((a{1000}){1000}){1000}")).refuses(&["pattern_mib"]);
}

#[test]
fn a_huge_exponent_or_a_deep_condition_does_not_hang_or_crash() {
    let bound = "properties: [{name: a, logicalType: number, logicalTypeOptions: {maximum: 1e999999999}}]";
    check("t.csv", "a\n1\n", bound).refuses(&["c.yaml"]);
    assert_eq!(
        check("t.csv", "a\n1e999999999\n", "properties: [{name: a, logicalType: integer}]").verdict("t.a.type"),
        "failed 1"
    );
    for condition in [format!("{}a > 0{}", "(".repeat(5000), ")".repeat(5000)), vec!["a"; 50_000].join(" + ") + " > 0"]
    {
        let rule = format!(
            "quality: [{{type: custom, engine: hallmark, implementation: {{check: consistency, condition: '{condition}'}}}}]"
        );
        check("t.csv", "a\n1\n", &format!("{RULES}\n{rule}")).exits(2);
    }
    let deep = format!("{{\"a\": 1, \"b\": {}{}}}\n", "[".repeat(100_000), "]".repeat(100_000));
    assert!(
        check("t.jsonl", deep, &RULES.replace("}]", "}, {name: b, logicalType: array, items: {logicalType: array}}]"))
            .exit
            <= 2
    );
}

#[test]
fn patterns_that_are_huge_together_are_refused() {
    let column =
        |n| format!("{{name: c{n}, logicalType: string, logicalTypeOptions: {{pattern: '^\\p{{L}}{{1,200}}x{n}$'}}}}");
    let columns: Vec<_> = (0..40).map(column).collect();
    check("t.csv", "a\n1\n", &format!("properties: [{}]", columns.join(", "))).refuses(&["patterns_mib"]);
}

#[test]
fn a_query_that_would_make_a_huge_value_is_refused() {
    for value in ["repeat(a, 400000000)", "repeat(a, 40000000000)", "lpad(a, 2000000000)", "array_repeat(a, 400000000)"]
    {
        let rules = format!(
            "properties: [{{name: a, logicalType: string}}]\nquality: [{{type: sql, query: 'SELECT COUNT(DISTINCT {value}) FROM t', mustBe: 0}}]"
        );
        check("t.csv", "a\nabc\ndef\n", &rules).refuses(&["query_mib"]);
    }
}
