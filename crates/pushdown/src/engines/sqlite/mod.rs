//! A SQLite file, opened read-only. A run is one read transaction, so all its checks see one snapshot.
//!
//! SQLite lets any cell hold any type, whatever its column declares. So each cell is read as the contract declares it,
//! as a cell of a CSV file is.

mod client;
mod dialect;
mod functions;

use async_trait::async_trait;
use hallmark_measure::{At, DataType, Field, Kind, SourceError, TableName};

use crate::address::Secret;
use crate::dialect::Dialect;
use crate::engine::{Connection, Engine};
use crate::fused::count;
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::stored::Stored;
use crate::tables::{StoredColumn, Table};
use crate::{Address, Database, EngineInfo, Options, Result};

pub(super) struct Sqlite;

#[async_trait(?Send)]
impl Engine for Sqlite {
    fn info(&self) -> &'static EngineInfo {
        &EngineInfo {
            name: "SQLite",
            schemes: &["sqlite"],
            example_url: "sqlite:///absolute/path/shop.db",
            file_extensions: &["db", "sqlite", "sqlite3", "db3"],
            parameters: Some(&[]),
            default_schema: "main",
            names_catalog: false,
            date_of: "date({})",
            capabilities: crate::Capabilities {
                snapshot: "One transaction",
                change_marker: "The file's size and time",
                tested_against: "SQLite, which is built in",
                ..crate::Capabilities::NONE
            },
            sql_dialect: "sqlite",
            ..EngineInfo::DEFAULT
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::SqliteDialect
    }

    async fn connect(&self, address: &Address, _: Option<&Secret>, _: Options) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(client::Client::open(&address.file.clone().unwrap_or_default())?))
    }

    fn schemas(&self, _: &mut Database) -> Result<Vec<String>> {
        Ok(vec![self.info().default_schema.to_owned()])
    }

    fn tables(&self, database: &mut Database, _: &str, _: bool) -> Result<Vec<String>> {
        let sql = "SELECT name FROM pragma_table_list WHERE schema = 'main' AND type <> 'shadow' AND name NOT GLOB 'sqlite_*'";
        database.names(sql, |row| row[0].clone())
    }

    fn columns(&self, database: &mut Database, name: &TableName, _: &str) -> Result<Vec<StoredColumn>> {
        let sql =
            format!("SELECT name, type FROM pragma_table_xinfo({}) WHERE hidden <> 1", database.string(&name.table));
        let answer = database.run_metadata(&sql)?;
        let column = |(name, physical_type): (String, String)| match name.to_lowercase().as_str() {
            // SQLite would read the literals in our conditions as that column.
            "true" | "false" => Err(SourceError::Unsupported(format!(
                "a column called `{name}` cannot be measured; rename it in a view"
            ))),
            _ => Ok(StoredColumn { name, stored: Stored::Dynamic, physical_type }),
        };
        answer.column(&["name"]).into_iter().zip(answer.column(&["type"])).map(column).collect()
    }

    /// SQLite does not say which table was written, so a write to the file or its log counts for every table.
    fn change_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        Ok(vec![database.address.file_marker("-wal"); tables.len()])
    }

    fn pin(&self, database: &mut Database, name: &TableName, _: At) -> Result<Pin> {
        let sql =
            format!("SELECT sql FROM sqlite_schema WHERE type = 'view' AND name = {}", database.string(&name.table));
        Ok(Pin { definition: database.fetch(&sql)?.column(&["sql"]).pop(), is_stable: true, ..Pin::default() })
    }

    /// Text stays text unless it is all dates or times, so that a code such as `007` is not taken for a number.
    fn infer_type(&self, database: &mut Database, table: &Table, column: &str) -> Result<DataType> {
        let cell = database.dialect.quote(column);
        let parses_as = |kind| {
            let parsed = database.dialect.parse_text(&format!("hallmark_text({cell})"), &Field::new(column, kind));
            format!("{} IS NOT NULL", parsed.map(|scalar| scalar.sql).unwrap_or_default())
        };
        let is_flag = table.physical_types[column].to_lowercase().starts_with("bool");
        let candidates = [
            (DataType::Boolean, format!("{is_flag} AND {}", parses_as(Kind::Boolean))),
            (
                DataType::Integer,
                format!("typeof({cell}) = 'integer' AND {}", !declares_fraction(&table.physical_types[column])),
            ),
            (DataType::Float, format!("typeof({cell}) IN ('integer', 'real')")),
            (DataType::Date, format!("length({cell}) = 10 AND {}", parses_as(Kind::Date))),
            (DataType::Timestamp, parses_as(Kind::Timestamp)),
            (DataType::Time, parses_as(Kind::Time)),
        ];
        let counts: Vec<_> = candidates.iter().map(|(_, fits)| format!("count(*) FILTER (WHERE {fits})")).collect();
        let row =
            database.fetch(&format!("SELECT count({cell}), {} FROM {}", counts.join(", "), table.from))?.rows.concat();
        let fitting = candidates.into_iter().zip(&row[1..]).find(|(_, fits)| **fits == row[0]);
        Ok(if count(&row[0])? == 0 { DataType::Untyped } else { fitting.map_or(DataType::Text, |((fit, _), _)| fit) })
    }
}

/// SQLite stores `12.00` in a `DECIMAL` column as an integer, though the next value may have a fraction.
fn declares_fraction(declared_type: &str) -> bool {
    ["dec", "numeric", "money"].iter().any(|word| declared_type.to_lowercase().contains(word))
}
