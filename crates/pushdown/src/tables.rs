//! Lists a database's tables, and resolves their names.

use std::collections::{BTreeSet, HashMap};

use hallmark_measure::{SourceError, TableName};
use hallmark_text::names::{self, Match};
use hallmark_text::words;

use crate::session::Row;
use crate::stored::Stored;
use crate::{Database, Result, failure};

pub(crate) struct StoredColumn {
    pub name: String,
    pub stored: Stored,
    /// Its type as the engine prints it.
    pub physical_type: String,
}

/// An opened table.
pub(crate) struct Table {
    /// The engine's name, for messages.
    pub engine: &'static str,
    pub name: TableName,
    /// Its SQL in FROM, including the pinned version.
    pub from: String,
    pub columns: Vec<(String, Stored)>,
    /// Each column's type as the engine prints it.
    pub physical_types: HashMap<String, String>,
    pub positions: HashMap<String, usize>,
    /// The columns that the engine masks for this account.
    pub masked: BTreeSet<String>,
    pub is_unicode: bool,
    /// As in [`crate::snapshot::Pin`].
    pub fingerprint: Option<String>,
    pub notes: Vec<String>,
}

impl StoredColumn {
    /// `timestamp` is the type that the bare word `timestamp` means to the engine.
    pub fn parse(name: String, physical_type: String, timestamp: &Stored) -> Self {
        Self::new(name, Stored::parse(&physical_type, timestamp), physical_type)
    }

    /// `known` reads the engine's own name of a type.
    pub fn read((name, physical_type): (String, String), known: fn(&str) -> Option<Stored>) -> Self {
        Self::new(
            name,
            known(&physical_type).unwrap_or_else(|| Stored::Other(physical_type.to_lowercase())),
            physical_type,
        )
    }

    pub fn new(name: String, stored: Stored, mut physical_type: String) -> Self {
        if !physical_type.contains([' ', '_']) && matches!(stored, Stored::Instant | Stored::Local) {
            physical_type += if stored == Stored::Instant { " with time zone" } else { " without time zone" };
        }
        Self { name, stored, physical_type }
    }
}

impl Table {
    pub fn column(&self, name: &str) -> Option<&Stored> {
        self.positions.get(name).map(|position| &self.columns[*position].1)
    }
}

impl Database {
    /// The tables of the address's schema or, if it names none, of all non-system schemas. Partitions are left out.
    pub fn list(&mut self) -> Result<Vec<TableName>> {
        let schemas = match self.address.schema.clone() {
            Some(schema) => vec![self.find_schema(&schema)?],
            None => self.schemas()?,
        };
        let mut all = Vec::new();
        for schema in schemas {
            all.extend(
                self.engine
                    .tables(self, &schema, false)?
                    .into_iter()
                    .map(|table| TableName { schema: schema.clone(), table }),
            );
        }
        Ok(all)
    }

    /// Finds a table by its schema and name, in any letter case. An ambiguous name is an error.
    pub fn find(&mut self, schema: &str, table: &str) -> Result<TableName> {
        let schema = self.find_schema(schema)?;
        let tables = self.engine.tables(self, &schema, true)?;
        Ok(TableName { table: self.choose(table, tables, "table", &format!("the schema `{schema}`"))?, schema })
    }

    /// A table as a contract names it: alone, after its schema, or after its catalog and schema.
    pub fn locate(&mut self, name: &str) -> Result<TableName> {
        let usual = self.engine.info().default_schema;
        let home = self.home.clone().or(self.address.schema.clone());
        let missing = match self.find(home.as_deref().unwrap_or(usual), name) {
            Err(SourceError::NotFound(missing)) => missing,
            found => return found,
        };
        if self.options.is_confined {
            return Err(SourceError::NotFound(missing));
        }
        let parts: Vec<_> = name.splitn(3, '.').map(|part| part.trim_matches(['"', '`'])).collect();
        match parts[..] {
            [schema, table] => self.find(schema, table),
            [catalog, schema, table] if self.is_own_catalog(catalog) => self.find(schema, table),
            [_] if home.is_none() => {
                let all = self.list()?;
                let alike: Vec<_> = all.iter().filter(|other| names::fold(&other.table) == names::fold(name)).collect();
                let hint = || names::hint(name, all.iter().map(|other| other.table.as_str()));
                match alike[..] {
                    [one] => Ok(one.clone()),
                    [] => Err(SourceError::NotFound(format!("{} has no table `{name}`: {}", self.address, hint()))),
                    _ => {
                        let rivals =
                            words::quoted(alike.iter().map(|other| format!("{}.{}", other.schema, other.table)));
                        Err(failure(format!("`{name}` could mean {rivals}; name the schema, as in ?schema=NAME")))
                    }
                }
            }
            _ => Err(SourceError::NotFound(missing)),
        }
    }

    pub(crate) fn is_own_catalog(&self, catalog: &str) -> bool {
        self.address.catalog.as_ref().is_some_and(|ours| names::fold(ours) == names::fold(catalog))
    }

    /// Quotes and joins the parts of a name, after the catalog if the engine uses one.
    pub fn qualified(&self, parts: &[&str]) -> String {
        let catalog = self.address.catalog.as_deref().filter(|_| self.engine.info().names_catalog);
        catalog.iter().chain(parts).map(|part| self.dialect.quote(part)).collect::<Vec<_>>().join(".")
    }

    fn find_schema(&mut self, schema: &str) -> Result<String> {
        let (mut schemas, owner) = (self.schemas()?, self.address.to_string());
        // On a server, a source is limited to the schema that its URL names.
        let only = self.address.schema.as_deref().filter(|_| self.options.is_confined).map(names::fold);
        schemas.retain(|name| only.as_ref().is_none_or(|only| *only == names::fold(name)));
        self.choose(schema, schemas, "schema", &owner)
    }

    fn choose(&self, wanted: &str, mut all: Vec<String>, noun: &str, owner: &str) -> Result<String> {
        let alike: Vec<_> = all.iter().filter(|name| names::fold(name) == names::fold(wanted)).collect();
        match names::find(wanted, all.iter().map(String::as_str)) {
            // An FQN has no letter case, so on a server even an exact match is not enough.
            Match::One(position) if alike.len() == 1 || !self.options.is_confined => Ok(all.swap_remove(position)),
            Match::None => {
                let hint = names::hint(wanted, all.iter().map(String::as_str));
                Err(SourceError::NotFound(format!("{owner} has no {noun} `{wanted}`: {hint}")))
            }
            _ => Err(failure(format!("`{wanted}` could mean {}; rename one of them", words::quoted(alike)))),
        }
    }

    /// All non-system schemas.
    pub fn schemas(&mut self) -> Result<Vec<String>> {
        self.engine.schemas(self)
    }

    /// The schemas of an engine that has `SHOW SCHEMAS`.
    pub(crate) fn show_schemas(&mut self) -> Result<Vec<String>> {
        let catalog = self.qualified(&[]);
        let sql = if catalog.is_empty() { "SHOW SCHEMAS".to_owned() } else { format!("SHOW SCHEMAS IN {catalog}") };
        self.names(&sql, |row| row.first()?.clone().filter(|schema| schema != "information_schema"))
    }

    /// The sorted names that `name` picks from the rows of a metadata query.
    pub(crate) fn names(&mut self, sql: &str, name: fn(&Row) -> Option<String>) -> Result<Vec<String>> {
        let mut names: Vec<_> = self.fetch_cached(sql)?.rows.iter().filter_map(name).collect();
        names.sort();
        Ok(names)
    }
}
