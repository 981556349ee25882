//! Aligns text in columns.

use unicode_width::UnicodeWidthStr;

use crate::output::{BOLD, DIM};

/// The cells must be printable. Numeric columns are right-aligned.
pub fn grid(header: &[String], rows: &[Vec<String>], is_numeric: impl Fn(usize) -> bool) -> String {
    let width =
        |column: usize| rows.iter().map(|row| &row[column]).chain([&header[column]]).map(|cell| cell.width()).max();
    let columns: Vec<_> = (0..header.len()).map(|column| (width(column).unwrap_or(0), is_numeric(column))).collect();
    let pad = |(cell, (width, is_numeric)): (&String, &(usize, bool))| {
        let padding = " ".repeat(width - cell.width());
        if *is_numeric { padding + cell } else { cell.clone() + &padding }
    };
    let line =
        |cells: &[String]| cells.iter().zip(&columns).map(pad).collect::<Vec<_>>().join("  ").trim_end().to_owned();
    let rule: Vec<_> = columns.iter().map(|(width, _)| "-".repeat(*width)).collect();
    let body: String = rows.iter().map(|row| line(row) + "\n").collect();
    format!("{BOLD}{}{BOLD:#}\n{DIM}{}{DIM:#}\n{body}", line(header), line(&rule))
}
