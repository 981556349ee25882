//! The BigQuery engine. Names and columns come from its REST API, which is free. A table is read as it was when the run
//! opened it, by time travel.

mod client;
mod dialect;
mod table;

use async_trait::async_trait;
use hallmark_measure::{At, Exemption, SourceError, TableName};

use self::client::Client;
use crate::address::{Address, Secret};
use crate::dialect::Dialect;
use crate::engine::{Capabilities, Connection, Engine, EngineInfo};
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::tables::{StoredColumn, Table};
use crate::{Database, Options, Result};

pub(super) struct BigQuery;

#[async_trait(?Send)]
impl Engine for BigQuery {
    fn info(&self) -> &'static EngineInfo {
        &EngineInfo {
            name: "BigQuery",
            schemes: &["bigquery"],
            example_url: "bigquery://project/dataset",
            parameters: Some(&["location", "billing_project", "max_gib", "metadata", "api_url"]),
            date_of: "SAFE_CAST({} AS DATE)",
            lineage_schemes: &["bigquery"],
            bills_by_scan: true,
            sql_dialect: "bigquery",
            grants: "GRANT `roles/bigquery.dataViewer` ON SCHEMA `{catalog}.{schema}` TO 'serviceAccount:{user}';\n\
                -- Also give the account roles/bigquery.jobUser on the project that pays, and a custom role with\n\
                -- bigquery.rowAccessPolicies.list on the dataset.",
            capabilities: Capabilities {
                snapshot: "One moment, by time travel",
                time_travel: "By time",
                change_marker: "The table's modification time",
                nested: "Yes",
                policies: "The table's metadata and a dry run",
                tested_against: "ZetaSQL, behind a stand-in for the REST API",
            },
            ..EngineInfo::DEFAULT
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::BigQueryDialect
    }

    fn complete_address(&self, address: &mut Address) -> Result<(), &'static str> {
        address.without_catalog().map_err(|_| "names two datasets")?;
        address.catalog = Some(address.host.clone());
        client::byte_limit(address).map(drop).ok_or("has a `max_gib` that is not a number above 0")
    }

    async fn connect(
        &self,
        address: &Address,
        secret: Option<&Secret>,
        options: Options,
    ) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(Client::new(address, secret, options)?))
    }

    /// An account that may read only one dataset need not be able to list them.
    fn schemas(&self, database: &mut Database) -> Result<Vec<String>> {
        let listed = database
            .session
            .request(async |client: &Client| client.list(&["datasets"], "datasetReference", "datasetId").await);
        match (listed, database.address.schema.clone()) {
            (Err(Fault::Refused { .. }), Some(dataset)) => Ok(vec![dataset]),
            (listed, _) => Ok(listed?),
        }
    }

    fn tables(&self, database: &mut Database, dataset: &str, _: bool) -> Result<Vec<String>> {
        let path = ["datasets", dataset, "tables"];
        Ok(database.session.request(async |client: &Client| client.list(&path, "tableReference", "tableId").await)?)
    }

    fn catalog_queries(&self, database: &Database, schema: &str) -> Vec<String> {
        let views = database.qualified(&[schema, "INFORMATION_SCHEMA"]);
        vec![
            format!(
                "SELECT table_id AS table_name, row_count, size_bytes AS byte_count FROM {}",
                database.qualified(&[schema, "__TABLES__"])
            ),
            format!(
                "SELECT table_name, TRIM(option_value, '\"') AS remark FROM {views}.TABLE_OPTIONS WHERE option_name = 'description'"
            ),
            format!(
                "SELECT table_name, column_name, description AS remark FROM {views}.COLUMN_FIELD_PATHS WHERE field_path = column_name"
            ),
        ]
    }

    fn columns(&self, database: &mut Database, name: &TableName, _: &str) -> Result<Vec<StoredColumn>> {
        Ok(describe(database, name)?.columns())
    }

    fn pin(&self, database: &mut Database, name: &TableName, at: At) -> Result<Pin> {
        // The table is described first. A write between the two then makes the digest stale, and never too new.
        let table = describe(database, name)?;
        let micros = match at {
            At::Time(time) => Some(time.timestamp_micros().to_string()),
            _ if !table.is_settled() || database.options.is_dry_run || !can_travel(database, name)? => None,
            _ => database.fetch("SELECT UNIX_MICROS(CURRENT_TIMESTAMP())")?.rows.concat().pop().flatten(),
        };
        let travel =
            micros.map(|micros| format!(" FOR SYSTEM_TIME AS OF TIMESTAMP_MICROS({micros})")).unwrap_or_default();
        let (is_past, filter) = (matches!(at, At::Time(_)), table.all_partitions(database.dialect));
        Ok(Pin {
            identity: table.marker().filter(|_| !travel.is_empty() && !is_past),
            is_stable: !travel.is_empty(),
            needs_subquery: !travel.is_empty() || filter.is_some(),
            clause: travel + &filter.map(|filter| format!(" WHERE {filter}")).unwrap_or_default(),
            is_past,
            has_filter_or_mask: table.has_protected_column(),
            definition: table.definition(),
            ..Pin::default()
        })
    }

    fn exemption(
        &self,
        database: &mut Database,
        table: &mut Table,
        name: &TableName,
        pin: &Pin,
    ) -> Result<Option<Exemption>> {
        let sql = format!("SELECT * FROM {} t", table.from);
        let reason = match has_row_policies(database, name)? {
            _ if pin.has_filter_or_mask => "a column has a policy tag or a data policy",
            Some(true) => "it has a row access policy",
            _ if database.session.request(async |client: &Client| client.dry_run(&sql).await)?.hides_data => {
                "a row access policy or a mask is on a table that it reads"
            }
            None if pin.definition.is_none() => "the account lacks the permission bigquery.rowAccessPolicies.list",
            _ => return Ok(Some(Exemption::Engine)),
        };
        database.attested(name, reason)
    }

    fn change_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        let marker = |name: &TableName| match database.find(&name.schema, &name.table) {
            Err(SourceError::NotFound(_)) => Ok(Some("absent".to_owned())),
            found => Ok(describe(database, &found?)?.marker()),
        };
        tables.iter().map(marker).collect()
    }
}

fn describe(database: &mut Database, name: &TableName) -> Result<table::Table> {
    let path = ["datasets", &name.schema, "tables", &name.table];
    Ok(database.session.request(async |client: &Client| client.get(&path).await)?)
}

/// Row access policies forbid time travel to most accounts. If the account may not list them, a free dry run tells.
fn can_travel(database: &mut Database, name: &TableName) -> Result<bool> {
    if let Some(has_policies) = has_row_policies(database, name)? {
        return Ok(!has_policies);
    }
    let (table, now) = (database.qualified(&[&name.schema, &name.table]), chrono::Utc::now().timestamp_micros());
    let sql = format!("SELECT 1 FROM {table} FOR SYSTEM_TIME AS OF TIMESTAMP_MICROS({now})");
    match database.session.request(async |client: &Client| client.dry_run(&sql).await) {
        Err(Fault::Refused { .. }) => Ok(false),
        estimate => Ok(!estimate?.hides_data),
    }
}

/// `None` if BigQuery does not say.
fn has_row_policies(database: &mut Database, name: &TableName) -> Result<Option<bool>> {
    let path = ["datasets", &name.schema, "tables", &name.table, "rowAccessPolicies"];
    match database
        .session
        .request(async |client: &Client| client.list(&path, "rowAccessPolicyReference", "policyId").await)
    {
        Err(Fault::Refused { .. }) => Ok(None),
        policies => Ok(Some(!policies?.is_empty())),
    }
}
