//! The file that `--failing-rows` writes.

use std::collections::HashMap;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use hallmark_contract::{Checked, Contract, FailingRow};
use hallmark_measure::Source;
use serde_json::json;

use super::csv_line;

/// Writes a line for each row and each check that it fails, and returns the number of lines.
pub fn failing_rows(checked: &Checked, contract: &Contract, source: &mut dyn Source, path: &Path) -> Result<u64> {
    let unwritable = || format!("{} cannot be written", path.display());
    // Written to a temporary file and renamed, so it appears complete, and only after the tables are read again.
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let mut out = BufWriter::new(tempfile::NamedTempFile::new_in(folder).with_context(unwritable)?);
    let is_json =
        path.extension().is_some_and(|end| end.eq_ignore_ascii_case("jsonl") || end.eq_ignore_ascii_case("ndjson"));
    let columns = checked.failing_columns();
    let header = if is_json {
        String::new()
    } else {
        csv_line(["_check", "_table", "_at"].into_iter().chain(columns.iter().copied()))
    };
    let (mut written, mut count) = (out.write_all(header.as_bytes()), 0);
    checked.failing_rows(contract, source, &mut |row| {
        if written.is_ok() {
            written = out.write_all(if is_json { failing_row(&row) } else { csv_row(&row, &columns) }.as_bytes());
            count += 1;
        }
    })?;
    let finished = written.and_then(|()| out.into_inner()?.persist(path).map_err(|error| error.error));
    finished.with_context(unwritable)?;
    Ok(count)
}

/// One line of JSON.
pub fn failing_row(row: &FailingRow) -> String {
    let values: serde_json::Map<_, _> =
        row.cells.iter().map(|(column, cell)| ((*column).to_owned(), json!(cell))).collect();
    json!({"check": row.check.id, "table": row.table, "at": row.at, "values": values}).to_string() + "\n"
}

fn csv_row(row: &FailingRow, columns: &[&str]) -> String {
    let cells: HashMap<_, _> =
        row.cells.iter().map(|(column, cell)| (*column, cell.as_deref().unwrap_or_default())).collect();
    let cells = columns.iter().map(|column| cells.get(column).copied().unwrap_or_default());
    csv_line([row.check.id.as_str(), row.table, &row.at].into_iter().chain(cells))
}
