//! Matches what a catalog's assets read to the tables of the server's sources.
//!
//! Only the connections that the settings name are matched. A development copy often has the same names as the real
//! database, and must not get its badges.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_catalogs::{Asset, Reference};
use hallmark_governance::Fqn;
use hallmark_lineage::derived::Deriver;
use hallmark_lineage::sql::summarize;
use hallmark_text::names;

use crate::config::{CatalogConfig, Config, SourceConfig};

pub(crate) struct Matched {
    pub asset: Asset,
    pub tables: Vec<Fqn>,
    /// What it reads besides those.
    pub others: BTreeSet<String>,
}

pub(crate) struct Matcher {
    /// Each source, with its connections in lower case.
    sources: Vec<(SourceConfig, Deriver, Vec<String>)>,
    known: BTreeMap<String, Fqn>,
    /// The schemas in which the catalog lists a table, by its connection and its name, all in lower case.
    schemas: BTreeMap<[String; 2], BTreeSet<String>>,
    /// The connections that belong to no source, as the settings would name them.
    pub unmatched: BTreeSet<String>,
}

impl Matcher {
    pub fn new(config: &Config, catalog: &CatalogConfig, tables: Vec<Fqn>, assets: &[Asset]) -> Self {
        let mut schemas = BTreeMap::<_, BTreeSet<_>>::new();
        for reference in assets.iter().flat_map(|asset| &asset.reads) {
            if let Reference::Table { connection, schema: Some(schema), table, .. } = reference {
                schemas
                    .entry([connection, table].map(|name| names::fold(name)))
                    .or_default()
                    .insert(names::fold(schema));
            }
        }
        let known: BTreeMap<_, _> = tables.into_iter().map(|fqn| (fqn.key(), fqn)).collect();
        let source = |(name, connections): (&String, &Vec<String>)| {
            let source = config.source(name)?.clone();
            let tables = known.values().filter(|fqn| names::fold(&fqn.source) == names::fold(name)).cloned();
            let deriver = Deriver::new(&source.name, &source.spec.to_string(), None, tables);
            Some((source, deriver, connections.iter().map(|name| names::fold(name)).collect()))
        };
        Self {
            sources: catalog.sources.iter().filter_map(source).collect(),
            known,
            schemas,
            unmatched: BTreeSet::new(),
        }
    }

    pub fn is_known(&self, fqn: &Fqn) -> bool {
        self.known.contains_key(&fqn.key())
    }

    pub fn matched(&mut self, asset: Asset) -> Matched {
        let found: Vec<_> = asset.reads.iter().flat_map(|reference| self.tables(reference)).collect();
        let tables: BTreeMap<_, _> = found.iter().flatten().map(|fqn| (fqn.key(), fqn.clone())).collect();
        Matched {
            asset,
            tables: tables.into_values().collect(),
            others: found.into_iter().filter_map(Result::err).collect(),
        }
    }

    /// An error describes something that is no table here.
    fn tables(&mut self, reference: &Reference) -> Vec<Result<Fqn, String>> {
        let (connection, database, schema, text) = match reference {
            Reference::Unknown(what) => return vec![Err(what.clone())],
            Reference::Table { connection, database, schema, table } => {
                return vec![self.table(connection, database.as_ref(), schema.as_ref(), table)];
            }
            Reference::Sql { connection, database, schema, text } => {
                (connection, database.as_ref(), schema.as_ref(), text)
            }
        };
        let spec = self.source(connection, database).and_then(|position| self.sources[position].0.spec.database());
        let statements = summarize(text, spec.map(|spec| spec.sql_dialect.as_str()));
        let Some(statements) = statements.filter(|all| all.iter().all(|statement| !statement.is_opaque())) else {
            return vec![Err(format!("SQL on {connection} that cannot be parsed"))];
        };
        let table = |name: &Vec<String>| match &name[..] {
            [table] => self.table(connection, database, schema, table),
            [schema, table] => self.table(connection, database, Some(schema), table),
            [database, schema, table] => self.table(connection, Some(database), Some(schema), table),
            _ => Err(name.join(".")),
        };
        statements.iter().flat_map(|statement| &statement.reads).map(table).collect()
    }

    fn table(
        &mut self,
        connection: &str,
        database: Option<&String>,
        schema: Option<&String>,
        table: &str,
    ) -> Result<Fqn, String> {
        let outside = format!(
            "{}/{}{table}",
            place(connection, database),
            schema.map(|name| format!("{name}.")).unwrap_or_default()
        );
        let Some(position) = self.source(connection, database) else {
            self.unmatched.insert(place(connection, database));
            return Err(outside);
        };
        let (source, deriver, _) = &self.sources[position];
        // A full name needs no listing, so a source that is down changes nothing here.
        let fqn = schema.map(|schema| Fqn::new(&source.name, schema, table));
        let fqn = fqn.map(|fqn| self.known.get(&fqn.key()).cloned().unwrap_or(fqn));
        // Without a schema, the name must have no namesake, even in a schema that only the catalog can see.
        let home =
            source.spec.database().filter(|spec| ["postgres", "redshift"].contains(&&*spec.scheme)).map(|_| "public");
        let mut listed = self.schemas.get(&[connection, table].map(names::fold)).into_iter().flatten();
        let only = deriver
            .table(&[names::fold(table)], home)
            .filter(|fqn| listed.all(|schema| *schema == names::fold(&fqn.schema)));
        fqn.or(only.cloned()).ok_or(outside)
    }

    /// The position of the only source that a connection's database can be.
    fn source(&self, connection: &str, database: Option<&String>) -> Option<usize> {
        let (exact, connection) = (names::fold(&place(connection, database)), names::fold(connection));
        let fits = |position: &usize| {
            let (_, deriver, names) = &self.sources[*position];
            names.contains(&exact)
                || (names.contains(&connection) && database.is_some_and(|name| deriver.is_database(name)))
        };
        if let [only] = (0..self.sources.len()).filter(fits).collect::<Vec<_>>()[..] { Some(only) } else { None }
    }
}

fn place(connection: &str, database: Option<&String>) -> String {
    database.map_or(connection.to_owned(), |database| format!("{connection}/{database}"))
}
