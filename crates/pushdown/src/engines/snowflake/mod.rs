//! The Snowflake engine, through its SQL API. A table is read as it was when the run opened it, by time travel.

mod client;
mod dialect;
mod policies;
mod sign_in;

use async_trait::async_trait;
use hallmark_measure::{At, Exemption, TableName};

use crate::address::{Address, Secret};
use crate::dialect::Dialect;
use crate::engine::{Capabilities, Connection, Engine, EngineInfo};
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::stored::{self, Stored, TextStorage};
use crate::tables::{StoredColumn, Table};
use crate::{Database, Options, Result};

const DOMAINS: [&str; 2] = [".snowflakecomputing.com", ".snowflakecomputing.cn"];

pub(super) struct Snowflake;

#[async_trait(?Send)]
impl Engine for Snowflake {
    fn info(&self) -> &'static EngineInfo {
        &EngineInfo {
            name: "Snowflake",
            schemes: &["snowflake"],
            example_url: "snowflake://user@myorg-account/database?warehouse=NAME",
            parameters: Some(&["warehouse", "role", "tls", "passphrase_env", "client_id", "token_url", "scope"]),
            password_variable: Some("SNOWFLAKE_PAT"),
            token_variable: Some("SNOWFLAKE_TOKEN"),
            default_schema: "PUBLIC",
            date_of: "CAST({} AS DATE)",
            lineage_schemes: &["snowflake"],
            stops_when_idle: |_| true,
            sql_dialect: "snowflake",
            grants: "GRANT USAGE ON WAREHOUSE your_warehouse TO ROLE your_role;\n\
                GRANT USAGE ON DATABASE {catalog} TO ROLE your_role;\n\
                GRANT USAGE ON SCHEMA {catalog}.{schema} TO ROLE your_role;\n\
                GRANT SELECT ON ALL TABLES IN SCHEMA {catalog}.{schema} TO ROLE your_role;\n\
                GRANT SELECT ON FUTURE TABLES IN SCHEMA {catalog}.{schema} TO ROLE your_role;\n\
                GRANT ROLE your_role TO USER {user};",
            capabilities: Capabilities {
                snapshot: "One moment, by time travel",
                time_travel: "By time",
                change_marker: "The last commit's token",
                policies: "The query plan",
                tested_against: "fakesnow 0.12, behind a stand-in for the SQL API",
                ..Capabilities::NONE
            },
            ..EngineInfo::DEFAULT
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::SnowflakeDialect
    }

    /// Any other host is taken to be an account's name, so credentials go nowhere but to Snowflake.
    fn complete_address(&self, address: &mut Address) -> Result<(), &'static str> {
        address.host = address.host.to_lowercase();
        if !address.is_loopback() && !DOMAINS.iter().any(|domain| address.host.ends_with(domain)) {
            address.host += DOMAINS[0];
        }
        if !address.host.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err("names no account");
        }
        address.catalog = Some(resolved(address.catalog.as_deref().ok_or("names no database")?));
        Ok(())
    }

    async fn connect(
        &self,
        address: &Address,
        secret: Option<&Secret>,
        options: Options,
    ) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(client::Client::new(sign_in::http(address, secret, !options.is_confined)?, address)))
    }

    fn schemas(&self, database: &mut Database) -> Result<Vec<String>> {
        let mut names = shown(database, &format!("SHOW TERSE SCHEMAS IN DATABASE {}", database.qualified(&[])))?;
        names.retain(|name| !name.eq_ignore_ascii_case("information_schema"));
        Ok(names)
    }

    fn tables(&self, database: &mut Database, schema: &str, _: bool) -> Result<Vec<String>> {
        shown(database, &format!("SHOW TERSE OBJECTS IN SCHEMA {}", database.qualified(&[schema])))
    }

    fn catalog_queries(&self, database: &Database, schema: &str) -> Vec<String> {
        let of_tables = "comment AS remark, table_owner AS owner_name, row_count, bytes AS byte_count";
        crate::catalog::information_schema(database, schema, of_tables, "comment")
    }

    fn history_query(&self, database: &mut Database) -> Result<String> {
        Ok(format!(
            "SELECT ANY_VALUE(query_text) AS query_text, COUNT(*) AS runs, user_name, schema_name, \
            IFF(user_name = CURRENT_USER(), 1, 0) AS is_own FROM snowflake.account_usage.query_history \
            WHERE execution_status = 'SUCCESS' AND start_time > DATEADD(day, -30, CURRENT_TIMESTAMP()) AND database_name = UPPER({}) \
            GROUP BY query_parameterized_hash, user_name, schema_name ORDER BY runs DESC LIMIT {}",
            database.string(database.address.catalog.as_deref().unwrap_or_default()),
            crate::catalog::MAX_QUERIES
        ))
    }

    fn columns(&self, database: &mut Database, name: &TableName, _: &str) -> Result<Vec<StoredColumn>> {
        let answer = describe(database, name)?;
        // Every float has 64 bits here.
        let types =
            answer.column(&["type"]).into_iter().map(|name| if name == "FLOAT" { "DOUBLE".to_owned() } else { name });
        let described = answer.column(&["name"]).into_iter().zip(types);
        Ok(described.map(|described| StoredColumn::read(described, stored)).collect())
    }

    fn pin(&self, database: &mut Database, name: &TableName, at: At) -> Result<Pin> {
        let clause = |nanos: &str| format!(" AT(TIMESTAMP => TO_TIMESTAMP_LTZ({nanos}, 9))");
        if let At::Time(time) = at {
            let clause = clause(&(i128::from(time.timestamp_micros()) * 1000).to_string());
            return Ok(Pin { clause, is_past: true, is_stable: true, ..Pin::default() });
        }
        if let Some(definition) = self.view_definition(database, name)? {
            return Ok(Pin { definition: Some(definition), ..Pin::default() });
        }
        // The token is read first. A commit between the two then makes the digest stale, and never too new.
        let token = change_token(database, name)?;
        let now = database.fetch("SELECT TO_VARCHAR(DATE_PART(epoch_nanosecond, CURRENT_TIMESTAMP()))")?.rows.concat();
        let clause = clause(&now.into_iter().flatten().collect::<String>());
        // An external table, or one that keeps no history, refuses time travel.
        let probe = format!("SELECT 1 FROM {}{clause} LIMIT 0", database.qualified(&[&name.schema, &name.table]));
        Ok(match database.try_fetch(&probe)? {
            Some(_) => Pin { clause, identity: token, is_stable: true, ..Pin::default() },
            None => Pin::default(),
        })
    }

    fn view_definition(&self, database: &mut Database, name: &TableName) -> Result<Option<String>> {
        let views = database.fetch_cached(&format!("SHOW VIEWS IN SCHEMA {}", database.qualified(&[&name.schema])))?;
        let mut views = views.column(&["name"]).into_iter().zip(views.column(&["text"]));
        Ok(views.find(|(view, _)| *view == name.table).map(|(_, text)| text))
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

    fn change_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        let marker = |name: &TableName| match database.find(&name.schema, &name.table) {
            Err(hallmark_measure::SourceError::NotFound(_)) => Ok(Some("absent".to_owned())),
            found => change_token(database, &found?),
        };
        tables.iter().map(marker).collect()
    }
}

/// A name from the URL as Snowflake stores it: in upper case, unless it is in double quotes.
fn resolved(name: &str) -> String {
    name.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).map_or(name.to_uppercase(), str::to_owned)
}

/// `SHOW` needs no running warehouse, and the information schema does.
fn shown(database: &mut Database, sql: &str) -> Result<Vec<String>> {
    let mut names = database.fetch_cached(sql)?.column(&["name"]);
    names.sort();
    Ok(names)
}

fn describe(database: &mut Database, name: &TableName) -> Result<crate::Answer> {
    Ok(database.fetch_cached(&format!("DESCRIBE TABLE {}", database.qualified(&[&name.schema, &name.table])))?.clone())
}

fn change_token(database: &mut Database, name: &TableName) -> Result<Option<String>> {
    let table = database.string(&database.qualified(&[&name.schema, &name.table]));
    let answer = database.try_fetch(&format!("SELECT SYSTEM$LAST_CHANGE_COMMIT_TIME({table})"))?;
    Ok(answer.and_then(|answer| answer.rows.concat().pop().flatten()))
}

fn stored(type_name: &str) -> Option<Stored> {
    let (head, parts, rest) = stored::brackets(type_name)?;
    Some(match (head, &parts[..]) {
        ("BOOLEAN", _) => Stored::Boolean,
        ("NUMBER", [digits, "0"]) => Stored::Integer(digits.parse().ok()?),
        ("NUMBER", [digits, scale]) => stored::decimal(digits, scale)?,
        ("DOUBLE", _) => Stored::F64,
        ("VARCHAR", _) => Stored::Text(if rest.is_empty() { TextStorage::Plain } else { TextStorage::Special }),
        ("BINARY", _) => Stored::Binary,
        ("DATE", _) => Stored::Date,
        ("TIMESTAMP_NTZ", _) => Stored::Local,
        ("TIMESTAMP_LTZ" | "TIMESTAMP_TZ", _) => Stored::Instant,
        ("TIME", _) => Stored::Time,
        _ => return None,
    })
}
