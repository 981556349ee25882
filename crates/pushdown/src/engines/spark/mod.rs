//! The Spark engine, through Spark Connect. Databricks shares its dialect and its metadata queries.

pub(super) mod client;
mod dialect;
mod history;
mod messages;

use async_trait::async_trait;
use chrono::{DateTime, Utc};
use hallmark_measure::{At, Commit, Exemption, TableName};
use hallmark_text::names;

use crate::address::Secret;
use crate::dialect::Dialect;
use crate::engine::{Connection, Engine};
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::stored::Stored;
use crate::tables::{StoredColumn, Table};
use crate::{Address, Database, EngineInfo, Options, Result};

pub(super) const CAPABILITIES: crate::Capabilities = crate::Capabilities {
    snapshot: "Delta's version",
    time_travel: "Delta, by version or time",
    change_marker: "Delta's version",
    nested: "Yes",
    policies: "The information schema",
    tested_against: "Spark 4.3, without Delta",
};

/// An engine that speaks Spark SQL. Implementing this implements [`Engine`].
#[async_trait(?Send)]
pub(super) trait SparkSql: Sync {
    const INFO: &'static EngineInfo;

    /// As [`Engine::history_query`].
    fn history_query(_: &Database) -> Result<String> {
        Err(hallmark_measure::SourceError::Unsupported("Spark keeps none".to_owned()))
    }

    /// As [`Engine::catalog_queries`].
    fn catalog_queries(_: &Database, _schema: &str) -> Vec<String> {
        Vec::new()
    }

    fn complete_address(_address: &Address) -> Result<(), &'static str> {
        Ok(())
    }

    async fn connect(address: &Address, secret: Option<&Secret>, _: Options) -> Result<Box<dyn Connection>, Fault>;

    /// As [`Engine::exemption`], for a catalog whose information schema does not list row filters and masks.
    fn unlisted_exemption(_: &Database, _: &TableName, _: &Pin) -> Result<Option<Exemption>> {
        Ok(None)
    }
}

pub(super) struct Spark;

#[async_trait(?Send)]
impl SparkSql for Spark {
    const INFO: &'static EngineInfo = &EngineInfo {
        name: "Spark",
        schemes: &["sc"],
        example_url: "sc://host:15002/;use_ssl=true",
        default_port: 15002,
        // Spark Connect sends any other parameter as a header.
        parameters: None,
        tls_parameter: "use_ssl",
        token_variable: Some("SPARK_CONNECT_AUTHENTICATE_TOKEN"),
        stops_when_idle: |address| {
            ["x-databricks-cluster-id", "x-databricks-session-id"].iter().any(|key| address.parameter(key).is_some())
        },
        capabilities: CAPABILITIES,
        sql_dialect: "databricks",
        ..EngineInfo::DEFAULT
    };

    async fn connect(address: &Address, secret: Option<&Secret>, _: Options) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(client::Client::open(address, secret).await?))
    }
}

#[async_trait(?Send)]
impl<S: SparkSql> Engine for S {
    fn info(&self) -> &'static EngineInfo {
        S::INFO
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::SparkDialect
    }

    fn catalog_queries(&self, database: &Database, schema: &str) -> Vec<String> {
        S::catalog_queries(database, schema)
    }

    fn history_query(&self, database: &mut Database) -> Result<String> {
        S::history_query(database)
    }

    fn complete_address(&self, address: &mut Address) -> Result<(), &'static str> {
        <S as SparkSql>::complete_address(address)
    }

    async fn connect(
        &self,
        address: &Address,
        secret: Option<&Secret>,
        options: Options,
    ) -> Result<Box<dyn Connection>, Fault> {
        <S as SparkSql>::connect(address, secret, options).await
    }

    fn schemas(&self, database: &mut Database) -> Result<Vec<String>> {
        database.show_schemas()
    }

    fn tables(&self, database: &mut Database, schema: &str, _: bool) -> Result<Vec<String>> {
        database.names(&format!("SHOW TABLES IN {}", database.qualified(&[schema])), |row| match &row[..] {
            [_, name, is_temporary, ..] if is_temporary.as_deref() != Some("true") => name.clone(),
            _ => None,
        })
    }

    fn columns(&self, database: &mut Database, _: &TableName, from: &str) -> Result<Vec<StoredColumn>> {
        let answer = database.fetch(&format!("DESCRIBE QUERY SELECT * FROM {from}"))?;
        let column = |(name, mut type_name): (String, String)| {
            // DESCRIBE truncates the type of a wide struct.
            if type_name.contains(" more field") {
                let sql =
                    format!("SELECT typeof(first({})) AS type FROM {from} WHERE false", database.dialect.quote(&name));
                type_name = database.fetch(&sql)?.column(&["type"]).concat();
            }
            Ok(StoredColumn::parse(name, type_name, &Stored::Instant))
        };
        answer.column(&["col_name"]).into_iter().zip(answer.column(&["data_type"])).map(column).collect()
    }

    fn pin(&self, database: &mut Database, name: &TableName, at: At) -> Result<Pin> {
        history::pin(database, name, at)
    }

    fn view_definition(&self, database: &mut Database, name: &TableName) -> Result<Option<String>> {
        let sql = format!("DESCRIBE TABLE EXTENDED {}", database.qualified(&[&name.schema, &name.table]));
        Ok(database.try_fetch(&sql)?.unwrap_or_default().rows.into_iter().find_map(|row| match &row[..] {
            [Some(label), query, ..] if label == "View Text" => query.clone(),
            _ => None,
        }))
    }

    fn exemption(
        &self,
        database: &mut Database,
        _: &mut Table,
        name: &TableName,
        pin: &Pin,
    ) -> Result<Option<Exemption>> {
        let (guarded, folded) = (guarded_tables(database)?, (names::fold(&name.schema), names::fold(&name.table)));
        if pin.has_filter_or_mask || guarded.as_ref().is_some_and(|tables| tables.contains(&folded)) {
            return database.attested(name, "it has a row filter or a column mask");
        }
        match guarded {
            Some(tables) if pin.definition.is_some() && !tables.is_empty() => {
                database.attested(name, "it is a view, in a catalog where tables have row filters or column masks")
            }
            Some(_) => Ok(Some(Exemption::Engine)),
            None => S::unlisted_exemption(database, name, pin),
        }
    }

    fn history(&self, database: &mut Database, name: &TableName) -> Result<Option<Vec<Commit>>> {
        Ok(history::commits(database, name)?.ok().filter(|commits| !commits.is_empty()))
    }

    /// The newest commit of a Delta table.
    fn change_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        let marker = |name: &TableName| {
            let sql = format!("DESCRIBE HISTORY {} LIMIT 1", database.qualified(&[&name.schema, &name.table]));
            Ok(database
                .try_fetch(&sql)?
                .map(|answer| [answer.column(&["version"]), answer.column(&["timestamp"])].concat().join(" ")))
        };
        tables.iter().map(marker).collect()
    }

    fn has_expired(&self, database: &mut Database, name: &TableName, version: u64) -> bool {
        history::has_expired(database, name, version)
    }

    fn kept_until(&self, database: &mut Database, name: &TableName, version: u64) -> Result<Option<DateTime<Utc>>> {
        history::kept_until(database, name, version)
    }
}

/// The schema and name, in lower case, of each table that has a row filter or a mask. `None` if the catalog has no
/// information schema, or the account may not read it.
fn guarded_tables(database: &mut Database) -> Result<Option<Vec<(String, String)>>> {
    let mut tables = Vec::new();
    for view in ["row_filters", "column_masks"] {
        let sql = format!("SELECT * FROM {}", database.qualified(&["information_schema", view]));
        let answer = match database.fetch_cached(&sql) {
            Err(Fault::Refused { .. }) => return Ok(None),
            answer => answer?,
        };
        // Releases of Databricks differ in the names of these columns.
        let found = answer.column(&["table_schema", "schema_name"]).into_iter().zip(answer.column(&["table_name"]));
        tables.extend(found.map(|(schema, table)| (names::fold(&schema), names::fold(&table))));
    }
    Ok(Some(tables))
}
