//! Cells of CSV files that people open in a spreadsheet.

use std::borrow::Cow;

use crate::spelling;

/// Puts an apostrophe before text that a spreadsheet would run as a formula. A signed number stays a number.
pub fn guard_formula(cell: &str) -> Cow<'_, str> {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠'])
        || cell.starts_with(['\t', '\r', '\n']);
    if is_formula && spelling::number(cell).is_none() { format!("'{cell}").into() } else { cell.into() }
}
