//! Cells of CSV files that people open in a spreadsheet.

use std::borrow::Cow;

pub use csv::QuoteStyle;
use csv::WriterBuilder;

/// Rows as CSV in which no cell is a formula. A cell that `is_number` is left as it is, even if it starts with a sign.
pub fn csv(rows: impl IntoIterator<Item = Vec<String>>, style: QuoteStyle, is_number: fn(&str) -> bool) -> Vec<u8> {
    let mut writer = WriterBuilder::new().flexible(true).quote_style(style).from_writer(Vec::new());
    for row in rows {
        let cells = row.iter().map(|cell| if is_number(cell) { cell.into() } else { guard_formula(cell) });
        writer.write_record(cells.map(Cow::into_owned)).expect("memory takes every write");
    }
    writer.into_inner().unwrap_or_default()
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn guard_formula(cell: &str) -> Cow<'_, str> {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || cell.starts_with(['\t', '\r', '\n']);
    if is_formula { format!("'{cell}").into() } else { cell.into() }
}
