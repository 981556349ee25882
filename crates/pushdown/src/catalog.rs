//! Reads what a database records about its tables: comments, owners, sizes, views and query history.

use std::collections::HashMap;

use hallmark_measure::{At, CatalogEntry, PastQuery, TableName};

use crate::{Answer, Database, Result};

/// The most distinct statements that are read from a query history.
pub(crate) const MAX_QUERIES: usize = 20_000;

impl Database {
    /// By table name, with the engine's refusal of any part.
    pub fn catalog(&mut self, schema: &str) -> (HashMap<String, CatalogEntry>, Option<String>) {
        let (mut entries, mut refusal) = (HashMap::<_, CatalogEntry>::new(), None);
        for sql in self.engine.catalog_queries(self, schema) {
            let answer =
                self.run_metadata(&sql).inspect_err(|error| refusal = Some(error.to_string())).unwrap_or_default();
            let names = ["table_name", "column_name", "remark", "owner_name", "row_count", "byte_count"];
            for [table, column, remark, owner, rows, bytes] in cells(&answer, names) {
                let entry = entries.entry(table.unwrap_or_default()).or_default();
                match column {
                    Some(column) => entry.column_comments.extend(remark.map(|remark| (column, remark))),
                    None => entry.comment = remark.or(entry.comment.take()),
                }
                entry.owner = owner.or(entry.owner.take());
                (entry.rows, entry.bytes) = (number(rows).or(entry.rows), number(bytes).or(entry.bytes));
            }
        }
        (entries, refusal)
    }

    pub fn query_history(&mut self) -> Result<Vec<PastQuery>> {
        let sql = self.engine.history_query(self)?;
        let answer = self.fetch(&sql)?;
        let query = |[sql, runs, user, schema, is_own]: [Option<String>; 5]| {
            Some(PastQuery {
                sql: sql?,
                user,
                schema,
                runs: number(runs).unwrap_or(1),
                is_own: number(is_own) == Some(1),
            })
        };
        Ok(cells(&answer, ["query_text", "runs", "user_name", "schema_name", "is_own"]).filter_map(query).collect())
    }

    /// A view's query, as a run sees it; `None` for a table.
    pub fn definition(&mut self, name: &TableName) -> Result<Option<String>> {
        let pin = self.engine.pin(self, name, At::Latest)?;
        if pin.is_stable || pin.definition.is_some() {
            Ok(pin.definition)
        } else {
            self.engine.view_definition(self, name)
        }
    }
}

/// The standard views' comments and sizes, for an engine that names their columns as these aliases do.
pub(crate) fn information_schema(
    database: &Database,
    schema: &str,
    of_tables: &str,
    column_comment: &str,
) -> Vec<String> {
    let prefix = Some(database.qualified(&[])).filter(|catalog| !catalog.is_empty()).map(|catalog| catalog + ".");
    let (prefix, schema) = (prefix.unwrap_or_default(), database.string(schema));
    vec![
        format!("SELECT table_name, {of_tables} FROM {prefix}information_schema.tables WHERE table_schema = {schema}"),
        format!(
            "SELECT table_name, column_name, {column_comment} AS remark FROM {prefix}information_schema.columns \
            WHERE table_schema = {schema} AND {column_comment} <> ''"
        ),
    ]
}

/// Each row's cells under these names. A blank one, and one under a name that the answer lacks, is `None`.
fn cells<const N: usize>(answer: &Answer, names: [&str; N]) -> impl Iterator<Item = [Option<String>; N]> {
    let mut columns = names.map(|name| answer.column(&[name]).into_iter());
    (0..answer.rows.len())
        .map(move |_| columns.each_mut().map(|cells| cells.next().filter(|cell| !cell.trim().is_empty())))
}

/// An estimate may be a float, or negative where it is unknown.
fn number(cell: Option<String>) -> Option<u64> {
    cell?.parse::<f64>().ok().filter(|number| *number >= 0.0).map(|number| number as u64)
}
