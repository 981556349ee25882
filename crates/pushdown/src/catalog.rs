//! A database's tables: their names and their columns.

use std::collections::{BTreeSet, HashMap};

use hallmark_measure::names::{self, Match};
use hallmark_measure::{SourceError, words};

use crate::stored::Stored;
use crate::{Database, Engine, Result, failure};

/// A table, as its database spells it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Name {
    pub schema: String,
    pub table: String,
}

/// An opened table.
pub(crate) struct Table {
    pub engine: Engine,
    pub schema: String,
    /// What stands for it in FROM, with the version that is pinned.
    pub from: String,
    pub columns: Vec<(String, Stored)>,
    /// Each column's type as the engine spells it.
    pub physical_types: HashMap<String, String>,
    pub positions: HashMap<String, usize>,
    /// The columns of which the engine shows this account other values.
    pub masked: BTreeSet<String>,
    pub is_unicode: bool,
    pub notes: Vec<String>,
}

/// A domain is its base type, and an array its item's with `[]`.
const POSTGRES_COLUMNS: &str = "WITH RECURSIVE own(position, name, type, modifier, depth) AS ( \
    SELECT attnum, attname, atttypid, atttypmod, 0 FROM pg_attribute WHERE attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped \
    UNION ALL SELECT position, name, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, \
    CASE typtype WHEN 'd' THEN typtypmod ELSE modifier END, depth + (typtype <> 'd')::integer \
    FROM own JOIN pg_type ON oid = type WHERE typtype = 'd' OR typcategory = 'A') \
    SELECT name AS column, CASE WHEN typtype = 'e' THEN 'enum' WHEN typname = 'citext' THEN 'citext' \
    ELSE format_type(type, modifier) END || repeat('[]', depth) AS type \
    FROM own JOIN pg_type ON oid = type WHERE typtype <> 'd' AND typcategory <> 'A' ORDER BY position";

impl Table {
    pub fn column(&self, name: &str) -> Option<&Stored> {
        self.positions.get(name).map(|position| &self.columns[*position].1)
    }
}

impl Database {
    /// Every table of the address's schema or, if it names none, of every schema but the system's. A partition is not listed.
    pub fn list(&mut self) -> Result<Vec<Name>> {
        let schemas = match self.address.schema.clone() {
            Some(schema) => vec![self.find_schema(&schema)?],
            None => self.schemas()?,
        };
        let mut all = Vec::new();
        for schema in schemas {
            all.extend(self.tables_of(&schema, false)?.into_iter().map(|table| Name { schema: schema.clone(), table }));
        }
        Ok(all)
    }

    /// A table by its schema and name, in any letter case. Two that it could mean are reported, never merged.
    pub fn find(&mut self, schema: &str, table: &str) -> Result<Name> {
        let schema = self.find_schema(schema)?;
        let tables = self.tables_of(&schema, true)?;
        Ok(Name { table: self.choose(table, tables, "table", &format!("the schema `{schema}`"))?, schema })
    }

    /// A table as a contract names it: alone, after its schema, or after its catalog and schema.
    pub fn locate(&mut self, name: &str) -> Result<Name> {
        let usual = if self.address.engine == Engine::Postgres { "public" } else { "default" };
        let home = self.home.clone().or(self.address.schema.clone());
        let missing = match self.find(home.as_deref().unwrap_or(usual), name) {
            Err(SourceError::NoSuchTable(missing)) => missing,
            found => return found,
        };
        if self.options.is_confined {
            return Err(SourceError::NoSuchTable(missing));
        }
        let parts: Vec<_> = name.splitn(3, '.').map(|part| part.trim_matches(['"', '`'])).collect();
        match parts[..] {
            [schema, table] => self.find(schema, table),
            [catalog, schema, table] if self.is_own_catalog(catalog) => self.find(schema, table),
            [_] if home.is_none() => {
                let all = self.list()?;
                let alike: Vec<_> = all.iter().filter(|own| names::fold(&own.table) == names::fold(name)).collect();
                let hint = || names::hint(name, all.iter().map(|own| own.table.as_str()));
                match alike[..] {
                    [one] => Ok(one.clone()),
                    [] => Err(SourceError::NoSuchTable(format!("{} has no table `{name}`: {}", self.address, hint()))),
                    _ => {
                        let rivals = words::quoted(alike.iter().map(|own| format!("{}.{}", own.schema, own.table)));
                        Err(failure(format!("`{name}` could mean {rivals}; name the schema, as in ?schema=NAME")))
                    }
                }
            }
            _ => Err(SourceError::NoSuchTable(missing)),
        }
    }

    pub(crate) fn is_own_catalog(&self, catalog: &str) -> bool {
        self.address.catalog.as_ref().is_some_and(|own| names::fold(own) == names::fold(catalog))
    }

    /// The parts in quotes, after the catalog's.
    pub(crate) fn qualified(&self, parts: &[&str]) -> String {
        let catalog = self.address.catalog.as_deref().filter(|_| self.address.engine != Engine::Postgres);
        catalog.iter().chain(parts).map(|part| self.dialect.quote(part)).collect::<Vec<_>>().join(".")
    }

    /// Each column's name and type, and the engine's spelling of that type. `from` is the table with its version.
    pub(crate) fn columns_of(&mut self, name: &Name, from: &str) -> Result<Vec<(String, Stored, String)>> {
        let own = self.qualified(&[&name.schema, &name.table]);
        let answer = self.ask(&match self.address.engine {
            Engine::Postgres => POSTGRES_COLUMNS.replace("{}", &self.dialect.string(&own)),
            Engine::Spark | Engine::Databricks => format!("DESCRIBE QUERY SELECT * FROM {from}"),
            Engine::Trino => format!("DESCRIBE {own}"),
        })?;
        let mut columns = Vec::new();
        for (name, mut text) in
            answer.column(&["column", "col_name"]).into_iter().zip(answer.column(&["type", "data_type"]))
        {
            if text.contains(" more field") {
                let whole =
                    format!("SELECT typeof(first({})) AS type FROM {from} WHERE false", self.dialect.quote(&name));
                text = self.ask(&whole)?.column(&["type"]).concat();
            }
            let mut physical = text.clone();
            // Each use casts it. Trino's type of that name is another.
            if self.address.engine == Engine::Postgres && text.trim_end_matches("[]") == "json" {
                text.insert(4, 'b');
            }
            let stored = Stored::parse(&text, &self.dialect.timestamp());
            // The bare word is an instant to Spark, and a reading of a clock to Trino.
            if !physical.contains([' ', '_']) && matches!(stored, Stored::Instant | Stored::Local) {
                physical += if stored == Stored::Instant { " with time zone" } else { " without time zone" };
            }
            columns.push((name, stored, physical));
        }
        Ok(columns)
    }

    fn find_schema(&mut self, schema: &str) -> Result<String> {
        let (mut schemas, owner) = (self.schemas()?, self.address.to_string());
        // A server's source is all that its URL names, and no more.
        let only = self.address.schema.as_deref().filter(|_| self.options.is_confined).map(names::fold);
        schemas.retain(|own| only.as_ref().is_none_or(|only| *only == names::fold(own)));
        self.choose(schema, schemas, "schema", &owner)
    }

    fn choose(&self, wanted: &str, mut all: Vec<String>, noun: &str, owner: &str) -> Result<String> {
        let alike: Vec<_> = all.iter().filter(|own| names::fold(own) == names::fold(wanted)).collect();
        match names::find(wanted, all.iter().map(String::as_str)) {
            // An FQN has no letter case, so on a server even an exact match is not enough.
            Match::One(position) if alike.len() == 1 || !self.options.is_confined => Ok(all.swap_remove(position)),
            Match::None => {
                let hint = names::hint(wanted, all.iter().map(String::as_str));
                Err(SourceError::NoSuchTable(format!("{owner} has no {noun} `{wanted}`: {hint}")))
            }
            _ => Err(failure(format!("`{wanted}` could mean {}; rename one of them", words::quoted(alike)))),
        }
    }

    /// All but the system's.
    pub fn schemas(&mut self) -> Result<Vec<String>> {
        let catalog = self.qualified(&[]);
        let sql = match self.address.engine {
            Engine::Postgres => "SELECT nspname FROM pg_namespace WHERE nspname !~ '^pg_'".to_owned(),
            _ if catalog.is_empty() => "SHOW SCHEMAS".to_owned(),
            _ => format!("SHOW SCHEMAS IN {catalog}"),
        };
        self.remembered(sql, |row| row.first()?.clone().filter(|own| own != "information_schema"))
    }

    fn tables_of(&mut self, schema: &str, with_partitions: bool) -> Result<Vec<String>> {
        let sql = match self.address.engine {
            Engine::Postgres => format!(
                "SELECT relname FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace \
                 WHERE nspname = {} AND relkind IN ('r', 'p', 'v', 'm', 'f') AND ({with_partitions} OR NOT relispartition)",
                self.dialect.string(schema)
            ),
            _ => format!("SHOW TABLES IN {}", self.qualified(&[schema])),
        };
        self.remembered(sql, |row| match row {
            // Spark gives the schema, the name, and whether it is a temporary view.
            [_, name, is_temporary, ..] => name.clone().filter(|_| is_temporary.as_deref() != Some("true")),
            _ => row.first()?.clone(),
        })
    }

    fn remembered(&mut self, sql: String, name: fn(&[Option<String>]) -> Option<String>) -> Result<Vec<String>> {
        if !self.listings.contains_key(&sql) {
            let mut names: Vec<_> = self.ask_briefly(&sql)?.rows.iter().filter_map(|row| name(row)).collect();
            names.sort();
            self.listings.insert(sql.clone(), names);
        }
        Ok(self.listings[&sql].clone())
    }
}
