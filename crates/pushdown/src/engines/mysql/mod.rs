//! MySQL and MariaDB. A run is one transaction, so all its checks see one snapshot of InnoDB's tables.

mod client;
mod dialect;

use std::collections::HashMap;

use async_trait::async_trait;
use hallmark_measure::{At, TableName};
use hallmark_text::names;

use crate::address::{Address, Secret};
use crate::dialect::Dialect;
use crate::engine::{Capabilities, Connection, Engine, EngineInfo};
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::stored::{self, Stored, TextStorage};
use crate::tables::StoredColumn;
use crate::{Database, Options, Result};

/// `update_time` counts whole seconds, so a write in the last two is marked, and the marker changes once more after it.
/// The sum covers the columns, which an instant `ALTER TABLE` changes without moving either time.
const MARKERS: &str = "SELECT table_name, CASE WHEN engine IN ('InnoDB', 'MyISAM', 'Aria') THEN concat_ws(' ', \
    create_time, update_time, update_time > sysdate() - INTERVAL 2 SECOND) END FROM information_schema.tables \
    WHERE table_schema = {} UNION ALL SELECT table_name, CAST(sum(crc32(concat(column_name, ' ', column_type))) AS CHAR) \
    FROM information_schema.columns WHERE table_schema = {} GROUP BY table_name";

pub(super) struct MySql;

#[async_trait(?Send)]
impl Engine for MySql {
    fn info(&self) -> &'static EngineInfo {
        &EngineInfo {
            name: "MySQL",
            schemes: &["mysql", "mariadb"],
            example_url: "mysql://user@host:3306/database",
            default_port: 3306,
            parameters: Some(&["sslmode", "user", "password"]),
            password_variable: Some("MYSQL_PWD"),
            names_catalog: false,
            date_of: "CAST({} AS DATE)",
            sql_dialect: "mysql",
            grants: "GRANT SELECT, SHOW VIEW ON {schema}.* TO '{user}';",
            capabilities: Capabilities {
                snapshot: "One transaction, for InnoDB",
                change_marker: "The table's update time",
                tested_against: "MySQL 9.6 and MariaDB 10.11",
                ..Capabilities::NONE
            },
            ..EngineInfo::DEFAULT
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::MySqlDialect
    }

    fn complete_address(&self, address: &mut Address) -> Result<(), &'static str> {
        address.without_catalog()
    }

    async fn connect(
        &self,
        address: &Address,
        secret: Option<&Secret>,
        _: Options,
    ) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(client::Client::open(address, secret).await?))
    }

    fn schemas(&self, database: &mut Database) -> Result<Vec<String>> {
        let is_system = |name: &String| ["information_schema", "mysql", "performance_schema", "sys"].contains(&&**name);
        Ok(database
            .names("SHOW DATABASES", |row| row[0].clone())?
            .into_iter()
            .filter(|name| !is_system(name))
            .collect())
    }

    fn tables(&self, database: &mut Database, schema: &str, _: bool) -> Result<Vec<String>> {
        database.names(&format!("SHOW TABLES IN {}", database.qualified(&[schema])), |row| row[0].clone())
    }

    fn catalog_queries(&self, database: &Database, schema: &str) -> Vec<String> {
        let of_tables = "NULLIF(table_comment, 'VIEW') AS remark, table_rows AS row_count, data_length AS byte_count";
        crate::catalog::information_schema(database, schema, of_tables, "column_comment")
    }

    /// The digests name no account, so Hallmark's own reads count as use too.
    fn history_query(&self, _: &mut Database) -> Result<String> {
        Ok(format!(
            "SELECT REPLACE(digest_text, '(...)', '(?)') AS query_text, count_star AS runs, schema_name \
            FROM performance_schema.events_statements_summary_by_digest \
            WHERE sum_errors < count_star ORDER BY count_star DESC LIMIT {}",
            crate::catalog::MAX_QUERIES
        ))
    }

    fn columns(&self, database: &mut Database, _: &TableName, from: &str) -> Result<Vec<StoredColumn>> {
        let answer = database.run_metadata(&format!("SHOW FULL COLUMNS IN {from}"))?;
        let column = |(described, collation): ((String, String), String)| {
            let mut column = StoredColumn::read(described, stored);
            if column.stored == Stored::Text(TextStorage::Plain) && !collation.starts_with("utf8") {
                column.stored = Stored::Text(TextStorage::Special);
            }
            column
        };
        let described = answer.column(&["field"]).into_iter().zip(answer.column(&["type"]));
        Ok(described.zip(answer.column(&["collation"])).map(column).collect())
    }

    fn pin(&self, database: &mut Database, name: &TableName, _: At) -> Result<Pin> {
        let sql = format!("SELECT engine FROM information_schema.tables WHERE {}", is_table(database, name));
        Ok(Pin { is_stable: database.fetch(&sql)?.column(&["engine"]) == ["InnoDB"], ..Pin::default() })
    }

    fn view_definition(&self, database: &mut Database, name: &TableName) -> Result<Option<String>> {
        let sql = format!("SELECT view_definition FROM information_schema.views WHERE {}", is_table(database, name));
        Ok(database.fetch(&sql)?.column(&["view_definition"]).pop().filter(|query| !query.is_empty()))
    }

    fn change_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        let (wanted, mut parts) = (
            |schema: &String| tables.iter().any(|name| names::fold(&name.schema) == names::fold(schema)),
            HashMap::<_, Vec<_>>::new(),
        );
        for schema in self.schemas(database)?.into_iter().filter(wanted) {
            for row in database.fetch_short(&MARKERS.replace("{}", &database.string(&schema)))?.rows {
                let table = names::fold(row[0].as_deref().unwrap_or_default());
                parts.entry((names::fold(&schema), table)).or_default().push(row[1].clone());
            }
        }
        let marker = |name: &TableName| match parts.get(&(names::fold(&name.schema), names::fold(&name.table))) {
            Some(parts) => parts.iter().cloned().collect(),
            None => Some("absent".to_owned()),
        };
        Ok(tables.iter().map(marker).collect())
    }
}

fn is_table(database: &Database, name: &TableName) -> String {
    let (schema, table) = (database.string(&name.schema), database.string(&name.table));
    format!("table_schema = {schema} AND table_name = {table} AND CAST(table_name AS BINARY) = {table}")
}

fn stored(type_name: &str) -> Option<Stored> {
    let word = type_name.split(['(', ' ']).next()?;
    Some(match word {
        // The first is what `BOOLEAN` is stored as.
        _ if type_name.starts_with("tinyint(1)") || type_name == "bit(1)" => Stored::Boolean,
        "tinyint" | "smallint" | "year" => Stored::Integer(5),
        "mediumint" | "int" => Stored::Integer(10),
        "bigint" => Stored::Integer(20),
        "decimal" => match stored::brackets(type_name)?.1[..] {
            [digits, scale] => stored::decimal(digits, scale)?,
            _ => return None,
        },
        "float" => Stored::F32,
        "double" => Stored::F64,
        "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => Stored::Text(TextStorage::Plain),
        "enum" | "set" | "json" | "uuid" | "inet4" | "inet6" => Stored::Text(TextStorage::Special),
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => Stored::Binary,
        "date" => Stored::Date,
        "datetime" => Stored::Local,
        "timestamp" => Stored::Instant,
        "time" => Stored::Time,
        _ => return None,
    })
}
