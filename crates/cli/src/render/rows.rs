//! A query's rows, as a grid, CSV or JSON.

use hallmark_text::words;
use hallmark_warehouse::Rows;
use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use super::csv_line;
use super::grid::grid;
use crate::output::{DIM, printable};

pub fn text(answer: &Rows) -> String {
    let header: Vec<_> = answer.columns.iter().map(|name| printable(name)).collect();
    let rows: Vec<Vec<_>> =
        answer.rows.iter().map(|row| row.iter().map(|cell| printable(&cell_text(cell, "NULL"))).collect()).collect();
    let is_number = |cell: &RawValue| cell.get().starts_with(|first: char| first == '-' || first.is_ascii_digit());
    let is_numeric = |column: usize| answer.rows.iter().any(|row| is_number(&row[column]));
    format!("{}{DIM}({}){DIM:#}\n", grid(&header, &rows, is_numeric), words::counted(rows.len() as u64, "row"))
}

pub fn csv(answer: &Rows) -> String {
    let rows = answer.rows.iter().map(|row| csv_line(row.iter().map(|cell| cell_text(cell, ""))));
    [csv_line(&answer.columns)].into_iter().chain(rows).collect()
}

/// An array of objects. A number keeps all its digits, which a double might not.
pub fn json(answer: &Rows) -> serde_json::Result<String> {
    let objects: Vec<_> = answer.rows.iter().map(|row| Object(&answer.columns, row)).collect();
    Ok(serde_json::to_string_pretty(&objects)? + "\n")
}

/// A row under its columns' names, in their order.
struct Object<'a>(&'a [String], &'a [Box<RawValue>]);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.iter().zip(self.1))
    }
}

fn cell_text(cell: &RawValue, null: &str) -> String {
    match cell.get() {
        "null" => null.to_owned(),
        json => serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()),
    }
}
