//! Does the steps of a survey: lists a source, profiles one table, or measures its likely relationships.

use std::collections::HashMap;
use std::path::Path;

use chrono::{DateTime, Utc};
use hallmark_contract::draft::{self, Link};
use hallmark_contract::{ColumnReport, Server};
use hallmark_lineage::sql::{Summary, summarize};
use hallmark_measure::{At, CatalogEntry, Limits, PastQuery, Source, SourceError, TableInfo, TableName, TableRequest};
use hallmark_pushdown::Database;
use hallmark_scan::{Files, Options};
use hallmark_survey::{Inventory, Listed, PastStatement, Profiled, Step, View};
use hallmark_text::{names, words};
use hallmark_warehouse::Target;

use crate::discovery::{list_files, place_of, top_schema};
use crate::spec::connect;
use crate::{Result, SourceSpec, failure};

/// A source that is opened for one step.
enum Reader<'a> {
    Database(Box<Database>),
    Files(&'a SourceSpec, Box<Files>),
}

/// The step's answer, as JSON. `is_confined` is set on a server.
pub fn answer(source: &SourceSpec, step: Step, limits: Limits, is_confined: bool) -> Result<String> {
    let mut reader = match source.database() {
        // A survey gives no verdict, so row filters and masks do not matter.
        Some(spec) => Reader::Database(
            connect(spec, hallmark_pushdown::Options { limits, is_confined, is_attested: true, ..Default::default() })?
                .into(),
        ),
        None => {
            let unused =
                |wanted: &TableRequest| Err(SourceError::NotFound(format!("there is no table `{}`", wanted.name)));
            Reader::Files(source, Files::new(Box::new(unused), Options { limits, ..Options::default() }).into())
        }
    };
    let json = match step {
        Step::List { schema } => serde_json::to_string(&reader.list(schema.as_deref())?),
        Step::Profile { table, now } => serde_json::to_string(&reader.profile(&table, now)?),
        Step::Relate { table, links } => serde_json::to_string(&reader.relate(&table, &links)?),
    };
    json.map_err(failure)
}

/// Where a contract in a file finds a table of `schema`, and the schema whose tables it names without a qualifier.
pub fn contract_server(source: &SourceSpec, schema: &str) -> (Server, String) {
    let mut source = source.clone();
    let home = match &mut source {
        SourceSpec::Database(spec) if spec.file.is_none() => {
            if spec.url.query_pairs().all(|(key, _)| key != "schema") {
                spec.url.query_pairs_mut().append_pair("schema", schema);
            }
            schema.to_owned()
        }
        SourceSpec::Database(_) => "main".to_owned(),
        files => top_schema(files),
    };
    (crate::draft::contract_server(&source, None), home)
}

impl Reader<'_> {
    fn list(&mut self, schema: Option<&str>) -> Result<Inventory> {
        let is_wanted = |name: &TableName| schema.is_none_or(|schema| names::fold(schema) == names::fold(&name.schema));
        let inventory = match self {
            Self::Database(database) => list_database(database, is_wanted)?,
            Self::Files(source, _) => {
                let listed = |(name, path): (TableName, std::path::PathBuf)| {
                    let bytes = || if source.is_remote() { None } else { size_of(&path) };
                    Listed {
                        entry: is_wanted(&name).then(|| CatalogEntry { bytes: bytes(), ..CatalogEntry::default() }),
                        name,
                    }
                };
                Inventory { tables: list_files(source)?.into_iter().map(listed).collect(), ..Inventory::default() }
            }
        };
        let mut schemas: Vec<_> = inventory.tables.iter().map(|table| table.name.schema.as_str()).collect();
        schemas.dedup();
        match schema {
            _ if inventory.tables.iter().any(|table| table.entry.is_some()) => Ok(inventory),
            Some(schema) => Err(SourceError::NotFound(format!(
                "there is no schema `{schema}` with tables: {}",
                names::hint(schema, schemas)
            ))),
            None => Err(SourceError::NotFound("the source holds no tables that this account can see".to_owned())),
        }
    }

    fn profile(&mut self, name: &TableName, now: DateTime<Utc>) -> Result<Profiled> {
        let info = self.open(name)?;
        let profile = draft::profile(self.source(), &info, &name.table, now)?;
        let view = match (self, info.definition.clone()) {
            (Self::Database(database), Some(digest)) => {
                let (definition, dialect) =
                    (database.definition(name)?.unwrap_or_default(), database.address().engine().sql_dialect);
                Some(View {
                    query: summarize(&definition, Some(dialect)).and_then(|mut all| all.pop()).unwrap_or_default(),
                    digest,
                })
            }
            _ => None,
        };
        Ok(Profiled { profile: profile.in_schema(&name.schema), columns: ColumnReport::of_table(&info), view })
    }

    fn relate(&mut self, name: &TableName, links: &[Link]) -> Result<Vec<Option<u64>>> {
        let (child, mut opened) = (self.open(name)?.id, HashMap::new());
        let mut parent = |TableName { schema, table }: &TableName| {
            *opened.entry((schema.clone(), table.clone())).or_insert_with(|| {
                self.open(&TableName { schema: schema.clone(), table: table.clone() }).ok().map(|info| info.id)
            })
        };
        let parents: Vec<_> = links.iter().map(|link| parent(&link.parent)).collect();
        let pairs: Vec<_> =
            links.iter().zip(&parents).filter_map(|(link, parent)| Some((child, (*parent)?, link))).collect();
        let mut counts = draft::count_orphans(self.source(), &pairs).into_iter();
        Ok(parents.iter().map(|parent| parent.and_then(|_| counts.next()?.ok())).collect())
    }

    fn open(&mut self, name: &TableName) -> Result<TableInfo> {
        match self {
            Self::Database(database) => database.open_table(name, At::Latest, false),
            Self::Files(source, files) => {
                let place = place_of(&Target { source: (*source).clone(), table: name.clone() })?;
                files.open_place(place, &TableRequest { name: name.table.clone(), ..TableRequest::default() })
            }
        }
    }

    fn source(&mut self) -> &mut dyn Source {
        match self {
            Self::Database(database) => &mut **database,
            Self::Files(_, files) => &mut **files,
        }
    }
}

fn list_database(database: &mut Database, is_wanted: impl Fn(&TableName) -> bool) -> Result<Inventory> {
    let dialect = database.address().engine().sql_dialect;
    let (mut inventory, mut catalogs) =
        (Inventory { dialect: Some(dialect.to_owned()), ..Inventory::default() }, HashMap::new());
    for name in database.list()? {
        let entry = is_wanted(&name).then(|| {
            let entries = catalogs.entry(name.schema.clone()).or_insert_with(|| {
                let (entries, refusal) = database.catalog(&name.schema);
                inventory.notes.extend(
                    refusal
                        .map(|cause| format!("Some comments or sizes in `{}` cannot be read: {cause}.", name.schema)),
                );
                entries
            });
            entries.remove(&name.table).unwrap_or_default()
        });
        inventory.tables.push(Listed { name, entry });
    }
    match database.query_history() {
        Ok(queries) => {
            let history: Vec<_> = queries.into_iter().flat_map(|query| statements(query, dialect)).collect();
            let count = words::counted(history.len() as u64, "statement");
            inventory
                .notes
                .push(format!("It takes use and lineage from {count} of the query history, without their literals."));
            inventory.history = Some(history);
        }
        Err(cause) => {
            inventory.notes.push(format!("Without a query history, it cannot tell who reads a table: {cause}."))
        }
    }
    Ok(inventory)
}

/// The statements that name a table. A hash of a statement as it was written would depend on its literals.
fn statements(PastQuery { sql, user, schema, runs, is_own }: PastQuery, dialect: &str) -> Vec<PastStatement> {
    let is_of_use = |statement: &Summary| statement.writes.is_some() || !(is_own || statement.reads.is_empty());
    let all = summarize(&sql, Some(dialect)).into_iter().flatten().filter(is_of_use);
    let past = |statement| PastStatement {
        statement: Summary { version: String::new(), ..statement },
        user: user.clone(),
        schema: schema.clone(),
        runs,
        is_own,
    };
    all.map(past).collect()
}

fn size_of(path: &Path) -> Option<u64> {
    match path.symlink_metadata().ok()? {
        folder if folder.is_dir() => path.read_dir().ok()?.map(|entry| size_of(&entry.ok()?.path())).sum(),
        link if link.is_symlink() => None,
        file => Some(file.len()),
    }
}
