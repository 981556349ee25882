//! A query's rows.

use hallmark_measure::words;
use hallmark_query::{Cell, Rows};

use super::csv_line;
use super::grid::grid;
use crate::output::{DIM, printable};

pub fn text(answer: &Rows) -> String {
    let header: Vec<_> = answer.columns.iter().map(|name| printable(name)).collect();
    let rows: Vec<Vec<_>> =
        answer.rows.iter().map(|row| row.iter().map(|cell| printable(spell(cell, "NULL"))).collect()).collect();
    let is_numeric = |column: usize| answer.rows.iter().any(|row| matches!(row[column], Cell::Number(_)));
    format!("{}{DIM}({}){DIM:#}\n", grid(&header, &rows, is_numeric), words::counted(rows.len() as u64, "row"))
}

pub fn csv(answer: &Rows) -> String {
    let rows = answer.rows.iter().map(|row| csv_line(row.iter().map(|cell| spell(cell, ""))));
    [csv_line(answer.columns.iter().map(String::as_str))].into_iter().chain(rows).collect()
}

/// An array of objects. A number keeps all its digits, which a double might not.
pub fn json(answer: &Rows) -> String {
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let member = |(name, cell): (&String, &Cell)| match cell {
        Cell::Text(text) => format!("{}: {}", quoted(name), quoted(text)),
        bare => format!("{}: {}", quoted(name), spell(bare, "null")),
    };
    let object = |row: &Vec<Cell>| {
        format!("\n  {{{}}}", answer.columns.iter().zip(row).map(member).collect::<Vec<_>>().join(", "))
    };
    format!("[{}\n]\n", answer.rows.iter().map(object).collect::<Vec<_>>().join(","))
}

fn spell<'a>(cell: &'a Cell, null: &'a str) -> &'a str {
    match cell {
        Cell::Null => null,
        Cell::Boolean(true) => "true",
        Cell::Boolean(false) => "false",
        Cell::Number(text) | Cell::Text(text) => text,
    }
}
