//! Microsoft SQL Server and Azure SQL. Where the database allows snapshot isolation, a run's checks see one snapshot.

mod client;
mod dialect;

use std::collections::HashMap;

use async_trait::async_trait;
use hallmark_measure::{At, Exemption, TableName};
use hallmark_text::names;

use self::client::Client;
use crate::address::{Address, Secret};
use crate::dialect::Dialect;
use crate::engine::{Capabilities, Connection, Engine, EngineInfo};
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::stored::{self, Stored, TextStorage};
use crate::tables::{StoredColumn, Table};
use crate::{Database, Options, Result};

/// Without `VIEW DEFINITION`, a policy is not listed. With `UNMASK`, no mask applies.
const POLICIES: &str = "SELECT HAS_PERMS_BY_NAME(DB_NAME(), 'DATABASE', 'VIEW DEFINITION') AS sees, \
    HAS_PERMS_BY_NAME(DB_NAME(), 'DATABASE', 'UNMASK') AS unmasks, \
    (SELECT count(*) FROM sys.masked_columns WHERE object_id = {} AND is_masked = 1) AS masks, \
    (SELECT count(*) FROM sys.security_predicates p JOIN sys.security_policies s ON s.object_id = p.object_id \
    WHERE p.target_object_id = {} AND p.predicate_type = 0 AND s.is_enabled = 1) AS filters";
/// The writes are counted since the server started. `TRUNCATE` is not one, but it changes the rows.
const MARKERS: &str = "SELECT SCHEMA_NAME(t.schema_id), t.name, CASE WHEN t.is_memory_optimized = 0 AND t.is_external = 0 \
    THEN concat(t.object_id, ' ', CONVERT(nvarchar(30), t.modify_date, 126), ' ', \
    (SELECT sum(p.rows) FROM sys.partitions p WHERE p.object_id = t.object_id), ' ', \
    (SELECT sum(u.user_updates) FROM sys.dm_db_index_usage_stats u \
    WHERE u.database_id = DB_ID() AND u.object_id = t.object_id)) END FROM sys.tables t";

pub(super) struct SqlServer;

#[async_trait(?Send)]
impl Engine for SqlServer {
    fn info(&self) -> &'static EngineInfo {
        &EngineInfo {
            name: "SQL Server",
            schemes: &["sqlserver", "mssql"],
            example_url: "sqlserver://user@host:1433/database",
            default_port: 1433,
            parameters: Some(&["tls", "trust_server_certificate", "user", "password"]),
            password_variable: Some("SQLCMDPASSWORD"),
            default_schema: "dbo",
            names_catalog: false,
            sql_dialect: "mssql",
            grants: "GRANT SELECT ON SCHEMA::{schema} TO {user};\n\
                GRANT VIEW DEFINITION TO {user};\n\
                -- To watch for changes, in master (on Azure SQL, VIEW DATABASE STATE):\n\
                GRANT VIEW SERVER STATE TO {user};",
            capabilities: Capabilities {
                snapshot: "One transaction, with snapshot isolation",
                change_marker: "Write counters",
                policies: "The system tables",
                tested_against: "PostgreSQL, behind sqlglot's translation of T-SQL and a stand-in for the protocol",
                ..Capabilities::NONE
            },
            ..EngineInfo::DEFAULT
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::SqlServerDialect
    }

    fn complete_address(&self, address: &mut Address) -> Result<(), &'static str> {
        address.catalog.as_ref().map(drop).ok_or("names no database")
    }

    async fn connect(
        &self,
        address: &Address,
        secret: Option<&Secret>,
        _: Options,
    ) -> Result<Box<dyn Connection>, Fault> {
        Ok(Box::new(Client::open(address, secret).await?))
    }

    fn schemas(&self, database: &mut Database) -> Result<Vec<String>> {
        database.names("SELECT DISTINCT TABLE_SCHEMA FROM INFORMATION_SCHEMA.TABLES", |row| row[0].clone())
    }

    fn tables(&self, database: &mut Database, schema: &str, _: bool) -> Result<Vec<String>> {
        let sql = format!(
            "SELECT TABLE_NAME FROM INFORMATION_SCHEMA.TABLES WHERE TABLE_SCHEMA = {}",
            database.string(schema)
        );
        database.names(&sql, |row| row[0].clone())
    }

    fn catalog_queries(&self, database: &Database, schema: &str) -> Vec<String> {
        vec![format!(
            "SELECT o.name AS table_name, c.name AS column_name, CAST(p.value AS nvarchar(4000)) AS remark FROM sys.extended_properties p \
            JOIN sys.objects o ON o.object_id = p.major_id LEFT JOIN sys.columns c ON c.object_id = p.major_id AND c.column_id = p.minor_id \
            WHERE p.class = 1 AND p.name = 'MS_Description' AND SCHEMA_NAME(o.schema_id) = {}",
            database.string(schema)
        )]
    }

    fn columns(&self, database: &mut Database, name: &TableName, _: &str) -> Result<Vec<StoredColumn>> {
        let sql = format!(
            "SELECT COLUMN_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION, NUMERIC_SCALE \
             FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {} ORDER BY ORDINAL_POSITION",
            database.string(&name.schema),
            database.string(&name.table)
        );
        let column = |row: crate::session::Row| {
            let [name, kind, length, digits, scale] = [0, 1, 2, 3, 4].map(|at| row[at].clone().unwrap_or_default());
            let type_name = match kind.as_str() {
                "decimal" | "numeric" => format!("{kind}({digits},{scale})"),
                "char" | "nchar" | "varchar" | "nvarchar" => format!("{kind}({})", length.replace("-1", "max")),
                // To the other engines, and so to a contract, these two names mean other types.
                "float" => "double precision".to_owned(),
                "timestamp" => "rowversion".to_owned(),
                _ => kind,
            };
            StoredColumn::read((name, type_name), stored)
        };
        Ok(database.fetch(&sql)?.rows.into_iter().map(column).collect())
    }

    fn pin(&self, database: &mut Database, name: &TableName, _: At) -> Result<Pin> {
        let sql =
            format!("SELECT OBJECT_DEFINITION(object_id) FROM sys.views WHERE object_id = {}", id(database, name));
        let definition = database.fetch(&sql)?.rows.concat().pop().map(Option::unwrap_or_default);
        Ok(Pin { definition, is_stable: database.session.client::<Client>().has_snapshot, ..Pin::default() })
    }

    fn exemption(
        &self,
        database: &mut Database,
        _: &mut Table,
        name: &TableName,
        pin: &Pin,
    ) -> Result<Option<Exemption>> {
        let answer = database.fetch(&POLICIES.replace("{}", &id(database, name)))?;
        let [sees, unmasks, masks, filters] =
            ["sees", "unmasks", "masks", "filters"].map(|key| answer.column(&[key]).concat());
        let reason = match () {
            () if pin.definition.is_some() => {
                "it is a view, which may read a table that has a security policy or a mask"
            }
            () if sees != "1" => "it needs VIEW DEFINITION on the database to see security policies",
            () if filters != "0" => "a security policy filters its rows",
            () if masks != "0" && unmasks != "1" => {
                "it has a masked column, and the account lacks UNMASK on the database"
            }
            () => return Ok(Some(Exemption::Engine)),
        };
        database.attested(name, reason)
    }

    fn change_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        let rows = database.try_fetch(MARKERS)?.unwrap_or_default().rows;
        let key = |row: &crate::session::Row| [0, 1].map(|at| names::fold(row[at].as_deref().unwrap_or_default()));
        let found: HashMap<_, _> = rows.iter().map(|row| (key(row), &row[2])).collect();
        let mut marker = |name: &TableName| match found.get(&[&name.schema, &name.table].map(|part| names::fold(part)))
        {
            Some(marker) => (*marker).clone(),
            None => database.find(&name.schema, &name.table).is_err().then(|| "absent".to_owned()),
        };
        Ok(tables.iter().map(&mut marker).collect())
    }
}

fn id(database: &Database, name: &TableName) -> String {
    format!("OBJECT_ID({})", database.string(&database.qualified(&[&name.schema, &name.table])))
}

fn stored(type_name: &str) -> Option<Stored> {
    let (head, parts, _) = stored::brackets(type_name)?;
    Some(match (head, &parts[..]) {
        ("bit", _) => Stored::Boolean,
        ("tinyint" | "smallint", _) => Stored::Integer(5),
        ("int", _) => Stored::Integer(10),
        ("bigint", _) => Stored::Integer(19),
        ("decimal" | "numeric", [digits, scale]) => stored::decimal(digits, scale)?,
        ("money", _) => stored::decimal("19", "4")?,
        ("smallmoney", _) => stored::decimal("10", "4")?,
        ("real", _) => Stored::F32,
        ("double precision", _) => Stored::F64,
        ("char" | "nchar", _) => Stored::Text(TextStorage::Padded),
        ("varchar" | "nvarchar", _) => Stored::Text(TextStorage::Plain),
        ("text" | "ntext" | "uniqueidentifier" | "xml" | "json", _) => Stored::Text(TextStorage::Special),
        ("binary" | "varbinary" | "image" | "rowversion", _) => Stored::Binary,
        ("date", _) => Stored::Date,
        ("datetime" | "datetime2" | "smalldatetime", _) => Stored::Local,
        ("datetimeoffset", _) => Stored::Instant,
        ("time", _) => Stored::Time,
        _ => return None,
    })
}
