//! The PostgreSQL engine. A run is one repeatable-read transaction, so all its checks see one snapshot.

pub(super) mod catalog;
mod changes;
pub(super) mod client;
mod dialect;
mod locks;

use async_trait::async_trait;
use hallmark_measure::{At, DataType, Exemption, TableName};

use crate::address::Secret;
use crate::dialect::Dialect;
use crate::engine::{Connection, Engine};
use crate::session::Fault;
use crate::snapshot::Pin;
use crate::stored::Stored;
use crate::tables::{StoredColumn, Table};
use crate::{Address, Database, EngineInfo, Options, Result};

/// Lists a table's columns. A domain is given as its base type, and an array as its item's type with `[]`.
const COLUMNS: &str = "WITH RECURSIVE own(position, name, type, modifier, depth) AS ( \
    SELECT attnum, attname, atttypid, atttypmod, 0 FROM pg_attribute WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped \
    UNION ALL SELECT position, name, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, \
    CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, depth + (typtype <> 'd')::integer \
    FROM own JOIN pg_type ON oid = type WHERE typtype = 'd' OR typcategory = 'A') \
    SELECT name AS column, CASE WHEN typtype = 'e' THEN 'enum' WHEN typname = 'citext' THEN 'citext' \
    ELSE format_type(type, modifier) END || repeat('[]', depth) AS type \
    FROM own JOIN pg_type ON oid = type WHERE typtype <> 'd' AND typcategory <> 'A' ORDER BY position";

/// Describes the table `{}`: its column definitions, and the columns that may not be read. `tells_writers` is true if
/// its rows have a readable `xmin` and cannot change without a write, as they do when an enum label is renamed.
const ABOUT: &str = "SELECT current_setting('server_encoding') AS encoding, EXISTS (SELECT FROM pg_locks \
    JOIN pg_foreign_table ON ftrelid = relation WHERE pid = pg_backend_pid()) AS is_foreign, \
    relkind <> 'v' AND has_table_privilege(c.oid, 'SELECT') AND is_plain AS tells_writers, defined, withheld, \
    CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END AS definition \
    FROM pg_class c, LATERAL (SELECT bool_and(atttypid < 16384 AND attgenerated <> 'v') AS is_plain, \
    string_agg(concat_ws(' ', attnum, format_type(atttypid, atttypmod)), ',' ORDER BY attnum) AS defined, \
    json_agg(attname) FILTER (WHERE NOT has_column_privilege(attrelid, attnum, 'SELECT')) AS withheld \
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) columns WHERE c.oid = {}::regclass";

pub(super) struct Postgres;

#[async_trait(?Send)]
impl Engine for Postgres {
    fn info(&self) -> &'static EngineInfo {
        &EngineInfo {
            name: "PostgreSQL",
            schemes: &["postgres", "postgresql"],
            example_url: "postgres://user@host:5432/database",
            default_port: 5432,
            parameters: Some(&["sslmode", "sslrootcert", "sslcert", "sslkey", "user", "password"]),
            password_variable: Some("PGPASSWORD"),
            default_schema: "public",
            names_catalog: false,
            date_of: "CAST({} AS DATE)",
            sql_dialect: "postgres",
            has_exact_markers: true,
            grants: "GRANT USAGE ON SCHEMA {schema} TO {user};\nGRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO {user};",
            capabilities: crate::Capabilities {
                snapshot: "One transaction",
                change_marker: "Write counters",
                nested: "Arrays and JSON",
                policies: "Refused by the engine",
                tested_against: "PostgreSQL 15",
                ..crate::Capabilities::NONE
            },
            ..EngineInfo::DEFAULT
        }
    }

    fn dialect(&self) -> &'static dyn Dialect {
        &dialect::PostgresDialect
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
        Ok(Box::new(client::Client::open(address, secret, !options.is_confined, options.writes).await?))
    }

    fn schemas(&self, database: &mut Database) -> Result<Vec<String>> {
        let sql = "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_' AND nspname <> 'information_schema'";
        database.names(sql, |row| row[0].clone())
    }

    fn tables(&self, database: &mut Database, schema: &str, with_partitions: bool) -> Result<Vec<String>> {
        // An extension's tables are not listed either: `pg_stat_statements` shows other people's queries.
        let sql = format!(
            "SELECT relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = {} \
             AND relkind IN ('r', 'p', 'v', 'm', 'f') AND ({with_partitions} OR NOT (relispartition OR EXISTS \
             (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')))",
            database.string(schema)
        );
        database.names(&sql, |row| row[0].clone())
    }

    fn catalog_queries(&self, database: &Database, schema: &str) -> Vec<String> {
        vec![catalog::comments(database, schema), catalog::sizes(database, schema)]
    }

    fn history_query(&self, database: &mut Database) -> Result<String> {
        catalog::history(database)
    }

    fn columns(&self, database: &mut Database, _: &TableName, from: &str) -> Result<Vec<StoredColumn>> {
        let answer = database.fetch(&COLUMNS.replace("{}", &database.string(from)))?;
        let column = |(name, type_name): (String, String)| {
            let mut column = StoredColumn::parse(name, type_name, &Stored::Local);
            // The dialect casts `json` to `jsonb` on each use, so treat the column as `jsonb`.
            if let Some(dimensions) =
                column.physical_type.strip_prefix("json").filter(|rest| rest.trim_matches(['[', ']']).is_empty())
            {
                column.stored = Stored::parse(&format!("jsonb{dimensions}"), &Stored::Local);
            }
            column
        };
        Ok(answer.column(&["column"]).into_iter().zip(answer.column(&["type"])).map(column).collect())
    }

    fn pin(&self, database: &mut Database, name: &TableName, _: At) -> Result<Pin> {
        let qualified = database.qualified(&[&name.schema, &name.table]);
        locks::lock_table(database, &qualified)?;
        let about = database.fetch(&ABOUT.replace("{}", &database.string(&qualified)))?;
        let [encoding, is_foreign, tells_writers, defined, withheld, definition] =
            ["encoding", "is_foreign", "tells_writers", "defined", "withheld", "definition"]
                .map(|column| about.column(&[column]).concat());
        // A column that is dropped and added again has other values, though no row was written.
        let defined = database.string(&defined);
        let writers = format!("{defined}, count(*), sum(hashtextextended(t.xmin::text, t.tableoid::bigint))");
        Ok(Pin {
            fingerprint: (tells_writers == "t" && is_foreign == "f").then_some(writers),
            withheld: serde_json::from_str(&withheld).unwrap_or_default(),
            is_stable: is_foreign == "f",
            definition: Some(definition).filter(|query| !query.is_empty()),
            has_foreign_encoding: encoding != "UTF8",
            ..Pin::default()
        })
    }

    fn change_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        changes::markers(database, tables)
    }

    fn exact_markers(&self, database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
        changes::exact_markers(database, tables)
    }

    fn partitions(&self, database: &mut Database, table: &Table) -> Result<Option<crate::partitions::Partitions>> {
        changes::partitions(database, table)
    }

    fn confirm_snapshot(&self, database: &mut Database) -> Result<()> {
        locks::confirm(database)
    }

    /// With `row_security` off, a policy that would hide rows makes the statement fail.
    fn exemption(&self, _: &mut Database, _: &mut Table, _: &TableName, _: &Pin) -> Result<Option<Exemption>> {
        Ok(Some(Exemption::Engine))
    }

    fn infer_type(&self, database: &mut Database, table: &Table, column: &str) -> Result<DataType> {
        let sql = format!(
            "SELECT DISTINCT jsonb_typeof({}::jsonb) AS type FROM {}",
            database.dialect.quote(column),
            table.from
        );
        let mut types = database.fetch(&sql)?.column(&["type"]);
        types.retain(|name| !matches!(name.as_str(), "" | "null"));
        Ok(match types.join(" ").as_str() {
            "object" => DataType::Struct(Vec::new()),
            "array" => DataType::List(DataType::Untyped.into()),
            _ => DataType::Other("jsonb".to_owned()),
        })
    }
}
