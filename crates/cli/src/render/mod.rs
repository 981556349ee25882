//! Reports and rows in each of their formats.

mod badge;
mod failing_rows;
pub mod findings;
mod grid;
mod html;
mod junit;
pub mod remote;
#[cfg(feature = "sql")]
pub mod rows;
mod text;

pub use badge::badge;
pub use failing_rows::failing_rows;
use hallmark_contract::{CheckSample, TableReport};
use hallmark_measure::{spreadsheet, words};
pub use html::html;
pub use junit::junit;
pub use text::text;

/// `1,200 rows, version 7`.
fn table_facts(table: &TableReport) -> String {
    let rows = table.rows.map(|rows| words::counted(rows, "row"));
    let version = table.version.map(|version| format!("version {version}"));
    let blank = (table.blank_rows > 0).then(|| format!("{} skipped", words::counted(table.blank_rows, "blank row")));
    [rows, version, blank].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// `line 14: email = NULL, id = 7`.
fn sample_line(sample: &CheckSample) -> String {
    let spell = |value: &Option<String>| match value {
        None => "NULL".to_owned(),
        Some(text) if text.is_empty() || text.trim() != text || text == "NULL" || text.contains(", ") => {
            format!("\"{text}\"")
        }
        Some(text) => text.clone(),
    };
    let values: Vec<_> = sample.values.iter().map(|(column, value)| format!("{column} = {}", spell(value))).collect();
    format!("{}: {}", sample.at, values.join(", "))
}

/// One line of CSV, in which no cell is a formula. A negative number stays a number.
fn csv_line<'a>(cells: impl IntoIterator<Item = &'a str>) -> String {
    let is_number = |cell: &str| hallmark_measure::spelling::number(cell).is_some();
    let quote = |cell: &'a str| match if is_number(cell) { cell.into() } else { spreadsheet::guard_formula(cell) } {
        // A spreadsheet that splits on semicolons or tabs would find a new cell after one.
        cell if cell.contains([',', ';', '\t', '"', '\n', '\r']) => format!("\"{}\"", cell.replace('"', "\"\"")),
        cell => cell.into_owned(),
    };
    let line = cells.into_iter().map(quote).collect::<Vec<_>>().join(",");
    // One empty cell is a row, and a blank line is none.
    if line.is_empty() { "\"\"\n".to_owned() } else { line + "\n" }
}
