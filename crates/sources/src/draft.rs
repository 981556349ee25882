//! Drafting a contract for all the tables of a source, as `hallmark init` does.

use std::path::Path;

use chrono::{DateTime, Utc};
use hallmark_contract::Server;
use hallmark_contract::draft::Draft;
use hallmark_measure::{Limits, Mask, ReadOptions, TableName};
use hallmark_scan::{Files, Format, Options, is_one_table, list_tables, table_name};
use hallmark_warehouse::DatabaseSpec;

use crate::routing::TableLocator;
use crate::spec::{connect, root};
use crate::{Result, SourceSpec, failure};

/// Returns the contract, and the error of each table that was left out. For a database, `tables` selects the tables.
pub fn draft(
    source: &SourceSpec,
    tables: &[String],
    reading: ReadOptions,
    options: Options,
    now: DateTime<Utc>,
) -> Result<(String, Vec<String>)> {
    match source {
        SourceSpec::Database(spec) => of_database(spec.clone(), tables, options.limits, now),
        _ if !tables.is_empty() => Err(failure("--table is for a database; name a file or a folder itself")),
        SourceSpec::Files(path) => {
            // Absolute, since the folder that the contract will be saved in is not known yet.
            let path = std::path::absolute(path).map_err(failure)?;
            let path =
                path.canonicalize().ok().filter(|_| path.file_name().is_none()).unwrap_or(path.components().collect());
            Ok((of_files(&SourceSpec::Files(path), reading, options, now)?, Vec::new()))
        }
        bucket => Ok((of_files(bucket, reading, options, now)?, Vec::new())),
    }
}

/// A source as an entry of a contract's `servers`. The contract is written without the credentials in a URL.
pub(crate) fn contract_server(source: &SourceSpec, format: Option<Format>) -> Server {
    let format = format.map(|format| format.name().to_owned());
    let (name, kind, path, format) = match source {
        SourceSpec::Files(path) => ("local", "local", path.to_string_lossy().into_owned(), format),
        SourceSpec::Bucket(url) => ("source", "custom", url.to_string(), format),
        SourceSpec::Database(spec) if spec.file.is_some() => {
            ("local", "local", spec.location.clone(), Some(spec.scheme.clone()))
        }
        SourceSpec::Database(spec) => ("source", "custom", spec.url.to_string(), None),
    };
    Server { name: name.to_owned(), kind: kind.to_owned(), path: Some(path), format, reading: ReadOptions::default() }
}

fn of_files(source: &SourceSpec, mut reading: ReadOptions, options: Options, now: DateTime<Utc>) -> Result<String> {
    let (path, sheet) = (root(source)?, reading.sheet.take());
    let (tables, format) = if is_one_table(&path, None, &options) {
        (vec![sheet.unwrap_or_else(|| name_of(&path))], Format::of_table(&path)?)
    } else {
        let tables = list_tables(&path)?;
        let none = || {
            failure(format!(
                "{} holds no tables: no file of a known format, and no Delta or Iceberg table",
                path.display()
            ))
        };
        let format = Format::of_table(&tables.first().ok_or_else(none)?.1)?;
        (tables.into_iter().map(|(name, _)| name).collect(), format)
    };
    let server = Server { reading: reading.clone(), ..contract_server(source, Some(format)) };
    let (home, finding) = (TableLocator::at(&path, tables.clone(), reading), options.clone());
    let mut files = Files::new(Box::new(move |wanted| home.find(wanted, true, &finding)), options);
    let draft = Draft { name: &name_of(&path), server: Some(&server), mask: &Mask::default(), home: "" };
    let (contract, faults) = hallmark_contract::draft::draft(&mut files, &draft, &tables, now)?;
    faults.into_iter().next().map_or(Ok(contract), |(_, cause)| Err(cause))
}

fn of_database(
    mut spec: DatabaseSpec,
    wanted: &[String],
    limits: Limits,
    now: DateTime<Utc>,
) -> Result<(String, Vec<String>)> {
    // A draft gives no verdict, so row filters and masks do not matter.
    let mut database = connect(&spec, hallmark_pushdown::Options { limits, is_attested: true, ..Default::default() })?;
    let address = database.address().clone();
    let found = match wanted {
        [] => database.list()?,
        names => names.iter().map(|name| database.locate(name)).collect::<Result<_>>()?,
    };
    let schema = &found.first().ok_or_else(|| failure(format!("{address} holds no tables")))?.schema;
    let short_name = |name: &TableName| {
        if name.schema == *schema { name.table.clone() } else { format!("{}.{}", name.schema, name.table) }
    };
    let tables: Vec<_> = found.iter().map(short_name).collect();
    if address.schema.is_none() {
        spec.url.query_pairs_mut().append_pair("schema", schema);
    }
    database.home = Some(schema.clone());
    let name = match (&found[..], address.file.as_deref().and_then(Path::file_stem)) {
        ([only], _) => only.table.clone(),
        (_, Some(file_name)) => file_name.to_string_lossy().into_owned(),
        _ => address.catalog.filter(|_| found.iter().any(|name| name.schema != *schema)).unwrap_or(schema.clone()),
    };
    let server = contract_server(&SourceSpec::Database(spec), None);
    let draft = Draft { name: &name, server: Some(&server), mask: &Mask::default(), home: "" };
    let (contract, faults) = hallmark_contract::draft::draft(&mut database, &draft, &tables, now)?;
    let faults: Vec<_> = faults.iter().map(|(name, cause)| format!("`{name}` cannot be read: {cause}")).collect();
    database.must_be_connected()?;
    if wanted.is_empty() || faults.is_empty() { Ok((contract, faults)) } else { Err(failure(faults.join("; "))) }
}

/// The table's name; for a pattern, that of the folder which it searches.
fn name_of(path: &Path) -> String {
    path.ancestors().map(table_name).find(|name| !name.contains(['*', '?'])).unwrap_or_default()
}
