//! A file as people save it gives the clean file's result, or says what is ambiguous.

use std::io::Write;

use crate::workspace::{NOW, Workspace, check, contract};

const CLEAN: &str = "id,city,total,day\n1,Zürich,1234.5,2026-03-13\n2,Málaga,-0.25,2026-02-28\n2,Zürich,,2026-03-09\n";
const RULES: &str = "properties:
  - {name: id, logicalType: integer, unique: true}
  - {name: city, logicalType: string, enum: [{value: Zürich}]}
  - name: total
    logicalType: number
    required: true
    logicalTypeOptions: {minimum: 0, maximum: 1234.5}
    quality: [{type: sql, query: 'SELECT SUM(total) FROM t', mustBe: 1234.25}]
  - {name: day, logicalType: date, logicalTypeOptions: {minimum: '2026-03-01'}}";

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(order).collect()
}

fn latin(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut zipped = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    zipped.write_all(bytes).unwrap();
    zipped.finish().unwrap()
}

/// The ways in which any text is saved.
pub fn encodings(text: &str) -> Vec<(&'static str, Vec<u8>)> {
    vec![
        ("BOM", format!("\u{feff}{text}").into()),
        ("UTF-16 LE", utf16(&format!("\u{feff}{text}"), u16::to_le_bytes)),
        ("UTF-16 BE", utf16(&format!("\u{feff}{text}"), u16::to_be_bytes)),
        ("Windows-1252", latin(text)),
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("CR", text.replace('\n', "\r").into()),
        ("no last line end", text.trim_end().into()),
    ]
}

#[test]
fn the_clean_file_has_known_results() {
    let ran = check("t.csv", CLEAN, RULES).exits(1);
    let verdicts =
        ["t.id.unique", "t.city.enum", "t.total.minimum", "t.total.sql", "t.day.minimum"].map(|id| ran.verdict(id));
    assert_eq!(verdicts, ["failed 1", "failed 1", "failed 1", "passed 1234.25", "failed 1"]);
}

#[test]
fn a_table_gives_the_same_result_however_it_was_saved() {
    let days = |days: [&str; 3]| {
        CLEAN.replace("2026-03-13", days[0]).replace("2026-02-28", days[1]).replace("2026-03-09", days[2])
    };
    let german = days(["13.03.2026", "28.02.2026", "09.03.2026"])
        .replace(',', ";")
        .replace("1234.5", "1.234,5")
        .replace("0.25", "0,25");
    let respelled = [
        ("semicolons and decimal commas", german.clone()),
        ("a declared separator", format!("sep=;\n{german}")),
        ("tabs", CLEAN.replace(',', "\t")),
        ("bars", CLEAN.replace(',', "|")),
        ("spaces after commas", CLEAN.replace(',', ", ")),
        ("everything quoted", CLEAN.lines().map(|line| format!("\"{}\"\n", line.replace(',', "\",\""))).collect()),
        ("thousands", CLEAN.replace("1234.5", "\"1,234.5\"")),
        ("titles", format!("Orders by city\nExported 2026-03-14,,,\n\n{CLEAN}")),
        ("empty rows", CLEAN.replace("\n2", "\n\n,,,\n2") + ",,,\n\n"),
        ("letter case", CLEAN.replace("id,city,total,day", "ID, City ,TOTAL,Day")),
        ("days first", days(["13/03/2026", "28/02/2026", "09/03/2026"])),
        ("months first", days(["3/13/2026", "2/28/2026", "3/9/2026"])),
        (
            "named months",
            days(["13 Mar 2026", "February 28, 2026", "09-Mar-2026"])
                .replace("February 28, 2026", "\"February 28, 2026\""),
        ),
        ("slashes", days(["2026/03/13", "2026/02/28", "2026/03/09"])),
        ("NULL spelled out", CLEAN.replace(",,", ",NULL,")),
    ];
    let clean = check("t.csv", CLEAN, RULES).results();
    let variants = respelled.into_iter().map(|(name, text)| (name, text.into_bytes())).chain(encodings(CLEAN));
    for (name, bytes) in variants {
        assert_eq!(check("t.csv", bytes, RULES).results(), clean, "{name}");
    }
    assert_eq!(check("t.tsv.gz", gzip(CLEAN.replace(',', "\t").as_bytes()), RULES).results(), clean);
    assert_eq!(check("T.CSV", latin(&german.replace('\n', "\r\n")), RULES).results(), clean);
}

#[test]
fn json_lines_and_partitioned_folders_give_the_same_result() {
    let clean = check("t.csv", CLEAN, RULES).results();
    let lines = r#"{"id": 1, "city": "Zürich", "total": 1234.5, "day": "2026-03-13"}
{"day": "2026-02-28", "id": 2, "city": "M\u00e1laga", "total": -0.25}

{"id": 2, "city": "Zürich", "day": "2026-03-09"}
"#;
    for (name, bytes) in encodings(lines) {
        assert_eq!(check("t.jsonl", bytes, RULES).results(), clean, "{name}");
    }
    let workspace = Workspace::new();
    workspace.write("t/city=Z%C3%BCrich/a.csv", "id,total,day\n1,1234.5,2026-03-13\n2,,2026-03-09\n");
    workspace.write("t/city=Málaga/a.csv", "day,id,total\n2026-02-28,2,-0.25\n").write("t/_SUCCESS", "");
    assert_eq!(workspace.check("t", RULES).results(), clean);
}

#[test]
fn a_contract_gives_the_same_result_however_it_was_saved() {
    let (clean, workspace) = (check("t.csv", CLEAN, RULES).results(), Workspace::new());
    for (name, bytes) in encodings(&contract(RULES)) {
        workspace.write("t.csv", CLEAN).write("c.yaml", bytes);
        assert_eq!(
            workspace.run(&["check", "c.yaml", "--data", "t.csv", "--now", NOW, "--format", "json"]).results(),
            clean,
            "{name}"
        );
    }
}

#[test]
fn an_ambiguous_date_names_the_setting_that_settles_it() {
    let rules = |options: &str| {
        format!(
            "properties: [{{name: day, logicalType: date, logicalTypeOptions: {{minimum: '2026-04-01'{options}}}}}]"
        )
    };
    check("t.csv", "day\n03/04/2026\n", &rules("")).refuses(&["day", "format"]);
    check("t.csv", "day\n03/04/2026\n", &rules(", format: dd/MM/yyyy")).exits(0);
    check("t.csv", "day\n03/04/2026\n", &rules(", format: MM/dd/yyyy")).exits(1);
}

#[test]
fn an_ambiguous_number_names_the_setting_that_settles_it() {
    let rules = "properties: [{name: total, logicalType: number, logicalTypeOptions: {maximum: 2}}]";
    let with = |mark: &str| format!("{rules}\ncustomProperties: [{{property: decimalSeparator, value: '{mark}'}}]");
    check("t.tsv", "id\ttotal\n1\t1,234\n", rules).refuses(&["total", "decimalSeparator"]);
    check("t.tsv", "id\ttotal\n1\t1,234\n", &with(",")).exits(0);
    check("t.tsv", "id\ttotal\n1\t1,234\n", &with(".")).exits(1);
}

#[test]
fn a_row_of_nulls_is_a_row_unless_it_could_be_a_spreadsheets_empty_one() {
    let required = "properties: [{name: s, required: true}]";
    for text in ["s\na\n\nb\n", "s\na\n\"\"\nb\n\n\n", "s,u\na,1\n\"\",\"\"\nb,2\n"] {
        assert_eq!(check("t.csv", text, required).verdict("t.s.required"), "failed 1", "{text:?}");
    }
}

#[test]
fn skipped_rows_are_counted_in_the_report() {
    let table =
        check("t.csv", "a,b\n1,2\n,\n,\n3,4\n", "properties: [{name: a, required: true}]").exits(0).json()["tables"][0]
            .clone();
    assert_eq!((table["rows"].as_u64(), table["blank_rows"].as_u64()), (Some(2), Some(2)));
}

#[test]
fn quoted_line_ends_are_whole_across_the_blocks_of_a_large_file() {
    let rows: String =
        (0..150_000).map(|id| format!("{id},\"first, \"\"line\"\"\n{id},second line of the note\"\n")).collect();
    let rules = "properties: [{name: id, logicalType: integer, unique: true}, {name: note, logicalType: string, logicalTypeOptions: {pattern: '^first'}}]";
    assert_eq!(check("t.csv", format!("id,note\n{rows}"), rules).exits(0).results().0, 150_000);
}

#[test]
fn stray_quotes_in_a_tsv_file_do_not_swallow_rows() {
    let (rows, rules) =
        ("id\ts\n1\t\"Heroes\n1\tb\n3\tsingle 12\"\n", "properties: [{name: id, unique: true}, {name: s}]");
    let with = |quoting: bool| format!("{rules}\ncustomProperties: [{{property: quoting, value: {quoting}}}]");
    check("t.tsv", rows, rules).refuses(&["line 2", "`quoting`"]);
    assert_eq!(check("t.tsv", rows, &with(false)).exits(1).results().0, 3);
    assert_eq!(check("t.tsv", rows, &with(true)).exits(0).results().0, 1);
}

#[test]
fn one_odd_cell_or_file_does_not_decide_what_a_comma_means_in_the_others() {
    let rules = "properties: [{name: a, logicalType: number, logicalTypeOptions: {maximum: 100}}]";
    check("t.csv", "id,a\n1,\"1,5\"\n2,3\n3,\"1,200\"\n", rules).refuses(&["decimalSeparator"]);
    let workspace = Workspace::new();
    workspace
        .write("t/1.csv", "id;a\n1;2,5\n2;3,5\n")
        .write("t/2.csv", "id,a\n1,\"1,234\"\n")
        .check("t", rules)
        .refuses(&["decimalSeparator"]);
}
