//! Amazon Redshift, through PostgreSQL's protocol. A run is one transaction, so its checks see one snapshot.

mod client;
mod dialect;

use async_trait::async_trait;
use hallmark_measure::{At, Exemption, TableName};

use crate::address::{Address, Secret};
use crate::dialect::Dialect;
use crate::engine::{Capabilities, Connection, Engine, EngineInfo};
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::stored::Stored;
use crate::tables::{StoredColumn, Table};
use crate::{Database, Options, Result};

/// To any other account, the lists of policies are empty.
const SEES_POLICIES: &str = "SELECT 1 FROM pg_user WHERE usename = current_user \
    AND (usesuper OR user_is_member_of(current_user, 'sys:secadmin'))";
const POLICIES: [(&str, &str); 2] = [
    ("SELECT relschema, relname FROM svv_rls_relation WHERE is_rls_on", "it has row-level security"),
    ("SELECT schema_name, table_name FROM svv_attached_masking_policy", "a masking policy is on it"),
];

pub(super) struct Redshift;

#[async_trait(?Send)]
impl Engine for Redshift {
    fn info(&self) -> &'static EngineInfo {
        &EngineInfo {
            name: "Redshift",
            schemes: &["redshift"],
            example_url: "redshift://user@host:5439/database",
            default_port: 5439,
            parameters: Some(&["sslmode", "sslrootcert", "user", "password"]),
            password_variable: Some("PGPASSWORD"),
            default_schema: "public",
            names_catalog: false,
            date_of: "CAST({} AS DATE)",
            sql_dialect: "redshift",
            grants: "GRANT USAGE ON SCHEMA {schema} TO {user};\nGRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {user};",
            capabilities: Capabilities {
                snapshot: "One transaction",
                policies: "The system tables, for a security admin",
                tested_against: "PostgreSQL, behind sqlglot's translation of Redshift's SQL",
                ..Capabilities::NONE
            },
            ..EngineInfo::DEFAULT
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::RedshiftDialect
    }

    fn complete_address(&self, address: &mut Address) -> Result<(), &'static str> {
        address.catalog.as_ref().map(drop).ok_or("names no database")
    }

    async fn connect(
        &self,
        address: &Address,
        secret: Option<&Secret>,
        options: Options,
    ) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(client::Client::open(address, secret, !options.is_confined).await?))
    }

    fn schemas(&self, database: &mut Database) -> Result<Vec<String>> {
        let sql = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' \
            AND nspname NOT IN ('information_schema', 'catalog_history')";
        database.names(sql, |row| row[0].clone())
    }

    fn tables(&self, database: &mut Database, schema: &str, _: bool) -> Result<Vec<String>> {
        let sql = format!("SELECT table_name FROM svv_tables WHERE table_schema = {}", database.string(schema));
        // A materialized view keeps its rows in such a table.
        database.names(&sql, |row| row[0].clone().filter(|name| !name.starts_with("mv_tbl__")))
    }

    fn catalog_queries(&self, database: &Database, schema: &str) -> Vec<String> {
        vec![super::postgres::catalog::comments(database, schema)]
    }

    /// The history cuts a statement at 4,000 characters, so the longer ones are left out.
    fn history_query(&self, _: &mut Database) -> Result<String> {
        Ok(format!(
            "SELECT query_text, COUNT(*) AS runs, usename AS user_name, CASE WHEN usename = current_user THEN 1 ELSE 0 END AS is_own \
            FROM sys_query_history JOIN pg_user ON usesysid = user_id WHERE status = 'success' AND database_name = current_database() \
            AND LEN(query_text) < 3999 GROUP BY query_text, usename ORDER BY runs DESC LIMIT {}",
            crate::catalog::MAX_QUERIES
        ))
    }

    fn columns(&self, database: &mut Database, name: &TableName, _: &str) -> Result<Vec<StoredColumn>> {
        let sql = format!(
            "SELECT column_name, data_type, character_maximum_length, numeric_precision, numeric_scale \
             FROM svv_columns WHERE {} ORDER BY ordinal_position",
            is_table(database, name)
        );
        let column = |row: crate::session::Row| {
            let [name, kind, length, digits, scale] = [0, 1, 2, 3, 4].map(|at| row[at].clone().unwrap_or_default());
            let type_name = match kind.as_str() {
                "numeric" => format!("numeric({digits},{scale})"),
                "character" | "character varying" if !length.is_empty() => format!("{kind}({length})"),
                "binary varying" => "varbinary".to_owned(),
                _ => kind,
            };
            StoredColumn::parse(name, type_name, &Stored::Local)
        };
        Ok(database.fetch(&sql)?.rows.into_iter().map(column).collect())
    }

    /// An external table is files, which no transaction covers, and a view may read one.
    fn pin(&self, database: &mut Database, name: &TableName, _: At) -> Result<Pin> {
        let sql = format!("SELECT table_type FROM svv_tables WHERE {}", is_table(database, name));
        Ok(Pin { is_stable: database.fetch(&sql)?.column(&["table_type"]) == ["BASE TABLE"], ..Pin::default() })
    }

    fn view_definition(&self, database: &mut Database, name: &TableName) -> Result<Option<String>> {
        let (schema, view) = (database.string(&name.schema), database.string(&name.table));
        let sql = format!("SELECT definition FROM pg_views WHERE schemaname = {schema} AND viewname = {view}");
        Ok(database.fetch(&sql)?.column(&["definition"]).pop())
    }

    fn exemption(
        &self,
        database: &mut Database,
        _: &mut Table,
        name: &TableName,
        pin: &Pin,
    ) -> Result<Option<Exemption>> {
        if !pin.is_stable {
            return database.attested(name, "it is a view or an external table, whose policies cannot be seen");
        }
        if database.fetch_cached(SEES_POLICIES)?.rows.is_empty() {
            return database.attested(name, "Redshift shows its policies only to the role `sys:secadmin`");
        }
        let wanted = [Some(&*name.schema), Some(&*name.table)];
        for (sql, reason) in POLICIES {
            let is_on_it =
                |row: &Vec<Option<String>>| row.iter().map(|part| part.as_deref().map(str::trim_end)).eq(wanted);
            if database.fetch_cached(sql)?.rows.iter().any(is_on_it) {
                return database.attested(name, reason);
            }
        }
        Ok(Some(Exemption::Engine))
    }
}

fn is_table(database: &Database, name: &TableName) -> String {
    format!("table_schema = {} AND table_name = {}", database.string(&name.schema), database.string(&name.table))
}
