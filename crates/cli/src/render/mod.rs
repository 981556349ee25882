//! Reports and rows in each of their formats.

mod badge;
mod diff;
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
pub use diff::diff;
pub use failing_rows::{failing_row, failing_rows};
use hallmark_contract::{CheckSample, TableReport};
use hallmark_text::{spreadsheet, words};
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
    let cell_text = |value: &Option<String>| match value {
        None => "NULL".to_owned(),
        Some(text) if text.is_empty() || text.trim() != text || text == "NULL" || text.contains(", ") => {
            format!("\"{text}\"")
        }
        Some(text) => text.clone(),
    };
    let values: Vec<_> =
        sample.values.iter().map(|(column, value)| format!("{column} = {}", cell_text(value))).collect();
    format!("{}: {}", sample.at, values.join(", "))
}

/// One line of CSV, in which no cell is a formula. A negative number stays a number.
fn csv_line(cells: impl IntoIterator<Item = impl Into<String>>) -> String {
    let cells: Vec<String> = cells.into_iter().map(Into::into).collect();
    // Quote these, or a spreadsheet that splits on semicolons or tabs would start a new cell inside them.
    let has_separator = cells.iter().any(|cell| cell.contains([';', '\t']));
    let style = if has_separator { spreadsheet::QuoteStyle::NonNumeric } else { spreadsheet::QuoteStyle::Necessary };
    let line = spreadsheet::csv([cells], style, |cell| hallmark_measure::spelling::number(cell).is_some());
    String::from_utf8_lossy(&line).into_owned()
}
