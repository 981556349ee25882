//! A DuckDB file, opened read-only with DuckDB's own library. No process can write the file while it is open.

mod client;
mod dialect;
mod library;

use async_trait::async_trait;
use hallmark_measure::{At, TableName};

use crate::address::{Address, Secret};
use crate::dialect::Dialect;
use crate::engine::{Capabilities, Connection, Engine, EngineInfo};
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::stored::{self, Stored, TextStorage};
use crate::tables::StoredColumn;
use crate::{Database, Options, Result};

pub(super) struct DuckDb;

#[async_trait(?Send)]
impl Engine for DuckDb {
    fn info(&self) -> &'static EngineInfo {
        &EngineInfo {
            name: "DuckDB",
            schemes: &["duckdb"],
            example_url: "duckdb:///absolute/path/shop.duckdb",
            file_extensions: &["duckdb", "ddb"],
            parameters: Some(&[]),
            default_schema: "main",
            names_catalog: false,
            capabilities: Capabilities {
                snapshot: "The locked file",
                change_marker: "The file's size and time",
                nested: "Yes",
                tested_against: "DuckDB 1.5",
                ..Capabilities::NONE
            },
            sql_dialect: "duckdb",
            ..EngineInfo::DEFAULT
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::DuckDbDialect
    }

    async fn connect(
        &self,
        address: &Address,
        _: Option<&Secret>,
        options: Options,
    ) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(client::Client::new(address.file.clone().unwrap_or_default(), options)))
    }

    fn schemas(&self, database: &mut Database) -> Result<Vec<String>> {
        let sql = "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()";
        database.names(sql, |row| row[0].clone())
    }

    fn tables(&self, database: &mut Database, schema: &str, _: bool) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT table_name FROM information_schema.tables WHERE table_catalog = current_database() AND table_schema = {}",
            database.string(schema)
        );
        database.names(&sql, |row| row[0].clone())
    }

    fn catalog_queries(&self, database: &Database, schema: &str) -> Vec<String> {
        let filter = format!("WHERE database_name = current_database() AND schema_name = {}", database.string(schema));
        vec![
            format!("SELECT table_name, comment AS remark, estimated_size AS row_count FROM duckdb_tables() {filter}"),
            format!("SELECT view_name AS table_name, comment AS remark FROM duckdb_views() {filter}"),
            format!(
                "SELECT table_name, column_name, comment AS remark FROM duckdb_columns() {filter} AND comment <> ''"
            ),
        ]
    }

    fn columns(&self, database: &mut Database, _: &TableName, from: &str) -> Result<Vec<StoredColumn>> {
        let answer = database.run_metadata(&format!("SELECT * FROM (DESCRIBE {from})"))?;
        // DuckDB keeps no length of a `VARCHAR`, so one that a contract declares cannot be compared.
        let types = answer
            .column(&["column_type"])
            .into_iter()
            .map(|name| if name == "VARCHAR" { "STRING".to_owned() } else { name });
        let described = answer.column(&["column_name"]).into_iter().zip(types);
        Ok(described.map(|described| StoredColumn::read(described, stored)).collect())
    }

    fn pin(&self, database: &mut Database, name: &TableName, _: At) -> Result<Pin> {
        let (schema, table) = (database.string(&name.schema), database.string(&name.table));
        let sql = format!(
            "SELECT sql FROM duckdb_views() WHERE NOT internal AND schema_name = {schema} AND view_name = {table}"
        );
        Ok(Pin { definition: database.fetch(&sql)?.column(&["sql"]).pop(), is_stable: true, ..Pin::default() })
    }

    /// The file is not opened for this, since that would lock its writer out.
    fn change_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        Ok(vec![database.address.file_marker(".wal"); tables.len()])
    }
}

fn stored(type_name: &str) -> Option<Stored> {
    let inner = |name: &str| stored(name.trim()).unwrap_or_else(|| Stored::Other(name.trim().to_lowercase()));
    if let Some((item, _)) = type_name.strip_suffix(']').and_then(|rest| rest.rsplit_once('[')) {
        return Some(Stored::List(inner(item).into()));
    }
    let (head, parts, _) = stored::brackets(type_name)?;
    Some(match (head, &parts[..]) {
        ("BOOLEAN", _) => Stored::Boolean,
        ("TINYINT" | "SMALLINT" | "UTINYINT" | "USMALLINT", _) => Stored::Integer(5),
        ("INTEGER" | "UINTEGER", _) => Stored::Integer(10),
        ("BIGINT" | "UBIGINT", _) => Stored::Integer(20),
        ("HUGEINT", _) => Stored::Integer(38),
        ("DECIMAL", [digits, scale]) => stored::decimal(digits, scale)?,
        ("FLOAT", _) => Stored::F32,
        ("DOUBLE", _) => Stored::F64,
        // A column's collation is not a part of its type's name.
        ("STRING" | "VARCHAR" | "UUID" | "ENUM" | "JSON", _) => Stored::Text(TextStorage::Special),
        ("BLOB", _) => Stored::Binary,
        ("DATE", _) => Stored::Date,
        ("TIMESTAMP" | "TIMESTAMP_S" | "TIMESTAMP_MS" | "TIMESTAMP_NS", _) => Stored::Local,
        ("TIMESTAMP WITH TIME ZONE", _) => Stored::Instant,
        ("TIME", _) => Stored::Time,
        ("MAP", [key, value]) => Stored::Map(inner(key).into(), inner(value).into()),
        ("STRUCT", members) => {
            let member = |text: &&str| stored::member(text, ' ').map(|(name, type_name)| (name, inner(type_name)));
            Stored::Struct(members.iter().map(member).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
