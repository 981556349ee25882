//! The ClickHouse engine, through its HTTP interface. It has no snapshot that lasts beyond one statement.

mod client;
mod dialect;
mod partitions;

use async_trait::async_trait;
use hallmark_measure::{At, Exemption, TableName};
use hallmark_text::names;

use crate::address::{Address, Secret};
use crate::dialect::Dialect;
use crate::engine::{Capabilities, Connection, Engine, EngineInfo};
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::stored::{self, Stored, TextStorage};
use crate::tables::{StoredColumn, Table};
use crate::{Database, Options, Result};

/// A merge changes none of these, unless it collapses rows.
const MARKERS: &str = "SELECT lower(t.database), lower(t.name), if(t.engine LIKE '%MergeTree', \
    toString(tuple(t.uuid, t.metadata_modification_time, p.parts)), NULL) FROM system.tables t LEFT JOIN \
    (SELECT database, table, sum(part) AS parts FROM (SELECT database, table, cityHash64(partition_id, sum(rows), \
    max(max_block_number), max(greatest(data_version, max_block_number))) AS part FROM system.parts WHERE active \
    GROUP BY database, table, partition_id) GROUP BY database, table) p ON p.database = t.database AND p.table = t.name \
    WHERE lower(t.database) IN ({})";
/// The settings of an account that hide rows from its statements.
const FILTERS: &str = "SELECT name FROM system.settings WHERE changed AND value NOT IN ('', '0', '{}') \
    AND name IN ('additional_table_filters', 'additional_result_filter', 'limit', 'offset')";

pub(super) struct ClickHouse;

#[async_trait(?Send)]
impl Engine for ClickHouse {
    fn info(&self) -> &'static EngineInfo {
        &EngineInfo {
            name: "ClickHouse",
            schemes: &["clickhouse"],
            example_url: "clickhouse://user@host:8443/database",
            default_port: 8123,
            password_variable: Some("CLICKHOUSE_PASSWORD"),
            names_catalog: false,
            date_of: "toDate({})",
            stops_when_idle: |address| address.host.ends_with(".clickhouse.cloud"),
            sql_dialect: "clickhouse",
            grants: "GRANT SELECT ON {schema}.* TO {user};\n\
                GRANT SELECT ON system.parts TO {user};\n\
                GRANT SELECT ON system.mutations TO {user};\n\
                GRANT SELECT ON system.row_policies TO {user};\n\
                GRANT SHOW ROW POLICIES ON *.* TO {user};\n\
                -- The account's `readonly` must be 0 or 2, since each statement carries settings.",
            capabilities: Capabilities {
                change_marker: "The table's parts",
                nested: "Yes",
                policies: "The system tables",
                tested_against: "chDB 26.11, behind a stand-in for the HTTP interface",
                ..Capabilities::NONE
            },
            ..EngineInfo::DEFAULT
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::ClickHouseDialect
    }

    fn complete_address(&self, address: &mut Address) -> Result<(), &'static str> {
        if matches!(address.port, Some(9000 | 9440)) {
            return Err("names the port of the native protocol, and Hallmark uses HTTP, on 8123 or 8443");
        }
        let has_tls = address.asks_tls().ok().flatten().unwrap_or(!address.is_loopback());
        address.port = address.port.or(has_tls.then_some(8443));
        address.user.get_or_insert("default".to_owned());
        address.without_catalog()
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
        let sql = "SELECT name FROM system.databases WHERE lower(name) NOT IN ('system', 'information_schema')";
        database.names(sql, |row| row[0].clone())
    }

    /// Reading a queue's table would take its messages.
    fn tables(&self, database: &mut Database, schema: &str, _: bool) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT name FROM system.tables WHERE database = {} AND NOT startsWith(name, '.inner') \
             AND engine NOT IN ('Kafka', 'RabbitMQ', 'NATS', 'FileLog', 'S3Queue', 'AzureQueue')",
            database.string(schema)
        );
        database.names(&sql, |row| row[0].clone())
    }

    fn catalog_queries(&self, database: &Database, schema: &str) -> Vec<String> {
        let filter = format!("WHERE database = {}", database.string(schema));
        vec![
            format!(
                "SELECT name AS table_name, comment AS remark, total_rows AS row_count, total_bytes AS byte_count FROM system.tables {filter}"
            ),
            format!(
                "SELECT table AS table_name, name AS column_name, comment AS remark FROM system.columns {filter} AND comment <> ''"
            ),
        ]
    }

    fn history_query(&self, _: &mut Database) -> Result<String> {
        Ok(format!(
            "SELECT any(query) AS query_text, count() AS runs, user AS user_name, current_database AS schema_name, \
            toUInt8(user = currentUser()) AS is_own FROM system.query_log WHERE type = 'QueryFinish' AND is_initial_query \
            AND event_date >= today() - 30 GROUP BY normalized_query_hash, user, current_database ORDER BY runs DESC LIMIT {}",
            crate::catalog::MAX_QUERIES
        ))
    }

    fn columns(&self, database: &mut Database, _: &TableName, from: &str) -> Result<Vec<StoredColumn>> {
        let answer = database.run_metadata(&format!("DESCRIBE TABLE {from}"))?;
        let described = answer.column(&["name"]).into_iter().zip(answer.column(&["type"]));
        let stored_ones = described.zip(answer.column(&["default_type"])).filter(|(_, kind)| kind != "EPHEMERAL");
        Ok(stored_ones.map(|(described, _)| StoredColumn::read(described, stored)).collect())
    }

    fn pin(&self, _: &mut Database, _: &TableName, _: At) -> Result<Pin> {
        Ok(Pin::default())
    }

    fn view_definition(&self, database: &mut Database, name: &TableName) -> Result<Option<String>> {
        Ok(about(database, name, "as_select")?.filter(|query| !query.is_empty()))
    }

    fn exemption(
        &self,
        database: &mut Database,
        _: &mut Table,
        name: &TableName,
        _: &Pin,
    ) -> Result<Option<Exemption>> {
        if let Some(setting) = database.fetch_cached(FILTERS)?.column(&["name"]).first() {
            return database.attested(name, &format!("the account has the setting `{setting}`"));
        }
        let policies = match database.fetch_cached("SELECT database, table FROM system.row_policies") {
            Err(Fault::Refused { .. }) => return database.attested(name, "it may not read `system.row_policies`"),
            answer => answer?.rows.clone(),
        };
        // A view or a distributed table may read any other table.
        let reads_itself = about(database, name, "engine")?.is_some_and(|engine| engine.ends_with("MergeTree"));
        let is_on_it = |row: &crate::session::Row| {
            row[0].as_ref() == Some(&name.schema)
                && row[1].as_ref().is_none_or(|table| table.is_empty() || *table == name.table)
        };
        match policies.iter().any(|row| !reads_itself || is_on_it(row)) {
            true => database.attested(name, "a row policy is on it, or on a table that it may read"),
            false => Ok(Some(Exemption::Engine)),
        }
    }

    fn partitions(&self, database: &mut Database, table: &Table) -> Result<Option<crate::partitions::Partitions>> {
        partitions::of(database, table)
    }

    fn change_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        let schemas: std::collections::BTreeSet<_> =
            tables.iter().map(|name| database.string(&names::fold(&name.schema))).collect();
        let sql = MARKERS.replace("{}", &schemas.into_iter().collect::<Vec<_>>().join(", "));
        let Some(answer) = database.try_fetch(&sql)? else { return Ok(vec![None; tables.len()]) };
        let found: std::collections::HashMap<_, _> =
            answer.rows.iter().map(|row| (&row[..2], row[2].clone())).collect();
        let marker = |name: &TableName| {
            let key = [&name.schema, &name.table].map(|part| Some(names::fold(part)));
            found.get(&key[..]).cloned().unwrap_or(Some("absent".to_owned()))
        };
        Ok(tables.iter().map(marker).collect())
    }
}

/// A column of `system.tables`.
fn about(database: &mut Database, name: &TableName, column: &str) -> Result<Option<String>> {
    let (schema, table) = (database.string(&name.schema), database.string(&name.table));
    let sql = format!("SELECT {column} FROM system.tables WHERE database = {schema} AND name = {table}");
    Ok(database.fetch(&sql)?.column(&[column]).pop())
}

fn stored(type_name: &str) -> Option<Stored> {
    let (head, parts, _) = stored::brackets(type_name.trim())?;
    let inner = |name: &str| stored(name).unwrap_or_else(|| Stored::Other(name.to_lowercase()));
    Some(match (head, &parts[..]) {
        ("Nullable" | "LowCardinality" | "SimpleAggregateFunction", [.., last]) if !last.ends_with('\'') => {
            stored(last)?
        }
        ("Nothing", _) => Stored::Null,
        ("Bool", _) => Stored::Boolean,
        ("Int8" | "UInt8" | "Int16" | "UInt16", _) => Stored::Integer(5),
        ("Int32" | "UInt32", _) => Stored::Integer(10),
        ("Int64" | "UInt64", _) => Stored::Integer(20),
        ("Int128" | "UInt128", _) => Stored::Integer(39),
        ("Decimal", [digits, scale]) => stored::decimal(digits, scale)?,
        ("Float32", _) => Stored::F32,
        ("Float64", _) => Stored::F64,
        ("String", _) => Stored::Text(TextStorage::Plain),
        ("FixedString" | "UUID" | "Enum8" | "Enum16" | "IPv4" | "IPv6", _) => Stored::Text(TextStorage::Special),
        ("Date" | "Date32", _) => Stored::Date,
        ("DateTime" | "DateTime64", _) => Stored::Instant,
        ("Array", [item]) => Stored::List(inner(item).into()),
        ("Map", [key, value]) => Stored::Map(inner(key).into(), inner(value).into()),
        ("Tuple", members) => {
            let member = |text: &&str| {
                let quoted = text.strip_prefix('`').and_then(|rest| rest.split_once("` "));
                let (name, type_name) = quoted.or(text.split_once(' ').filter(|(name, _)| !name.contains('(')))?;
                Some((name.to_owned(), inner(type_name)))
            };
            Stored::Struct(members.iter().map(member).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}
