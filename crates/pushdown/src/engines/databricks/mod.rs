//! The Databricks engine: a SQL warehouse. It shares Spark's dialect and metadata queries.

mod client;
mod sign_in;

use async_trait::async_trait;
use hallmark_measure::{Exemption, TableName};

use super::spark::SparkSql;
use crate::address::Secret;
use crate::engine::Connection;
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::{Address, Database, EngineInfo, Result};

pub(super) struct Databricks;

#[async_trait(?Send)]
impl SparkSql for Databricks {
    const INFO: &'static EngineInfo = &EngineInfo {
        name: "Databricks",
        schemes: &["databricks"],
        example_url: "databricks://host/catalog?warehouse=ID",
        parameters: Some(&["warehouse", "tls", "client_id", "profile"]),
        token_variable: Some("DATABRICKS_TOKEN"),
        // dbt uses the first scheme, and OpenLineage the second.
        lineage_schemes: &["databricks", "unitycatalog"],
        stops_when_idle: |_| true,
        sql_dialect: "databricks",
        grants: "GRANT USE CATALOG ON CATALOG {catalog} TO `{user}`;\n\
            GRANT USE SCHEMA, SELECT ON SCHEMA {catalog}.{schema} TO `{user}`;\n\
            -- Also give the account CAN USE on the warehouse.",
        capabilities: crate::Capabilities {
            tested_against: "A stand-in in front of Spark",
            ..super::spark::CAPABILITIES
        },
        ..EngineInfo::DEFAULT
    };

    fn complete_address(address: &Address) -> Result<(), &'static str> {
        address.parameter("warehouse").map(drop).ok_or("names no warehouse")
    }

    async fn connect(
        address: &Address,
        secret: Option<&Secret>,
        options: crate::Options,
    ) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(client::Client::new(sign_in::http(address, secret, !options.is_confined)?, address)))
    }

    fn catalog_queries(database: &Database, schema: &str) -> Vec<String> {
        crate::catalog::information_schema(database, schema, "comment AS remark, table_owner AS owner_name", "comment")
    }

    fn history_query(_: &Database) -> Result<String> {
        Ok(format!(
            "SELECT statement_text AS query_text, COUNT(*) AS runs, executed_by AS user_name, \
            IF(executed_by = current_user(), 1, 0) AS is_own FROM system.query.history WHERE execution_status = 'FINISHED' \
            AND start_time > current_date() - 30 GROUP BY statement_text, executed_by ORDER BY runs DESC LIMIT {}",
            crate::catalog::MAX_QUERIES
        ))
    }

    fn unlisted_exemption(database: &Database, name: &TableName, pin: &Pin) -> Result<Option<Exemption>> {
        match pin.version {
            // The Hive metastore has no row filters or masks.
            _ if database.is_own_catalog("hive_metastore") => Ok(None),
            // Databricks refuses time travel on a table with a row filter or mask, so a pinned table has neither.
            Some(_) => Ok(Some(Exemption::Engine)),
            None => database
                .attested(name, "the information schema does not tell whether it has a row filter or a column mask"),
        }
    }
}
