//! The Trino engine. An Iceberg table is read at one snapshot; tables of other connectors are not pinned.

mod client;
mod dialect;
mod policies;

use std::collections::BTreeSet;

use async_trait::async_trait;
use hallmark_measure::{At, Exemption, TableName};

use crate::address::Secret;
use crate::dialect::Dialect;
use crate::engine::{Connection, Engine};
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::stored::Stored;
use crate::tables::{StoredColumn, Table};
use crate::{Address, Database, EngineInfo, Options, Result};

pub(super) struct Trino;

#[async_trait(?Send)]
impl Engine for Trino {
    fn info(&self) -> &'static EngineInfo {
        &EngineInfo {
            name: "Trino",
            schemes: &["trino"],
            example_url: "trino://user@host:8080/catalog",
            default_port: 8080,
            password_variable: Some("TRINO_PASSWORD"),
            grants: "GRANT SELECT ON SCHEMA {catalog}.{schema} TO {user};",
            capabilities: crate::Capabilities {
                snapshot: "Iceberg's snapshot",
                change_marker: "Iceberg's snapshot",
                nested: "Yes",
                policies: "The query's details",
                tested_against: "Trino 434",
                ..crate::Capabilities::NONE
            },
            ..EngineInfo::DEFAULT
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::TrinoDialect
    }

    fn complete_address(&self, address: &mut Address) -> Result<(), &'static str> {
        address.port = address.port.or((address.asks_tls() == Ok(Some(true))).then_some(443));
        address.catalog.as_ref().map(drop).ok_or("names no catalog")
    }

    async fn connect(
        &self,
        address: &Address,
        secret: Option<&Secret>,
        _: Options,
    ) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(client::Client::new(address, secret)?))
    }

    fn schemas(&self, database: &mut Database) -> Result<Vec<String>> {
        database.show_schemas()
    }

    fn tables(&self, database: &mut Database, schema: &str, _: bool) -> Result<Vec<String>> {
        database.names(&format!("SHOW TABLES IN {}", database.qualified(&[schema])), |row| row.first()?.clone())
    }

    fn catalog_queries(&self, database: &Database, schema: &str) -> Vec<String> {
        let (catalog, schema) =
            (database.string(database.address.catalog.as_deref().unwrap_or_default()), database.string(schema));
        vec![
            format!(
                "SELECT table_name, comment AS remark FROM system.metadata.table_comments WHERE catalog_name = {catalog} AND schema_name = {schema}"
            ),
            format!(
                "SELECT table_name, column_name, remarks AS remark FROM system.jdbc.columns WHERE table_cat = {catalog} AND table_schem = {schema}"
            ),
        ]
    }

    /// Trino remembers only its last queries, 100 by default.
    fn history_query(&self, _: &mut Database) -> Result<String> {
        Ok(format!(
            "SELECT query AS query_text, count(*) AS runs, \"user\" AS user_name, IF(\"user\" = current_user, 1, 0) AS is_own \
            FROM system.runtime.queries WHERE state = 'FINISHED' GROUP BY query, \"user\" ORDER BY runs DESC LIMIT {}",
            crate::catalog::MAX_QUERIES
        ))
    }

    fn columns(&self, database: &mut Database, name: &TableName, _: &str) -> Result<Vec<StoredColumn>> {
        let answer = database.fetch(&format!("DESCRIBE {}", database.qualified(&[&name.schema, &name.table])))?;
        let columns = answer.column(&["column"]).into_iter().zip(answer.column(&["type"]));
        Ok(columns.map(|(name, type_name)| StoredColumn::parse(name, type_name, &Stored::Local)).collect())
    }

    /// The current snapshot of an Iceberg table.
    fn change_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        tables.iter().map(|name| Ok(snapshot_id(database, name)?.map(|id| id.to_string()))).collect()
    }

    fn pin(&self, database: &mut Database, name: &TableName, _: At) -> Result<Pin> {
        let Some(id) = snapshot_id(database, name)? else { return Ok(Pin::default()) };
        let (table, clause) = (database.qualified(&[&name.schema, &name.table]), format!(" FOR VERSION AS OF {id}"));
        // A snapshot is read with the columns that it was written with, and a change of columns makes no new snapshot.
        let now = planned_columns(database, &table)?;
        if now.is_none() || now != planned_columns(database, &format!("{table}{clause}"))? {
            return Ok(Pin::default());
        }
        Ok(Pin { clause, identity: Some(id.to_string()), is_stable: true, ..Pin::default() })
    }

    fn view_definition(&self, database: &mut Database, name: &TableName) -> Result<Option<String>> {
        let answer =
            database.try_fetch(&format!("SHOW CREATE VIEW {}", database.qualified(&[&name.schema, &name.table])))?;
        let statement = answer.and_then(|answer| answer.rows.concat().pop().flatten());
        // The part before the query has the view's comment.
        Ok(statement.map(|statement| statement.split_once(" AS\n").map_or(&*statement, |(_, query)| query).to_owned()))
    }

    fn exemption(
        &self,
        database: &mut Database,
        table: &mut Table,
        name: &TableName,
        _: &Pin,
    ) -> Result<Option<Exemption>> {
        policies::exemption(database, table, name)
    }

    fn refuse_masked(&self, database: &mut Database, query: &str) -> Result<()> {
        policies::refuse_masked(database, query)
    }
}

/// The lines of the query plan that give each column's name, type and Iceberg id. A column that was dropped and added
/// again has another id. `None` if the account may read only some columns.
fn planned_columns(database: &mut Database, from: &str) -> Result<Option<BTreeSet<String>>> {
    let Some(answer) = database.try_fetch(&format!("EXPLAIN SELECT * FROM {from}"))? else { return Ok(None) };
    let plan = answer.column(&["Query Plan"]).concat();
    Ok(Some(
        plan.lines().filter(|line| line.contains(" := ") || line.contains("Layout: ")).map(str::to_owned).collect(),
    ))
}

/// `None` unless it is an Iceberg table that has been written to.
fn snapshot_id(database: &mut Database, name: &TableName) -> Result<Option<i64>> {
    let references = database.qualified(&[&name.schema, &format!("{}$refs", name.table)]);
    let main = database.try_fetch(&format!("SELECT snapshot_id FROM {references} WHERE name = 'main'"))?;
    Ok(main.unwrap_or_default().column(&["snapshot_id"]).concat().parse().ok())
}
