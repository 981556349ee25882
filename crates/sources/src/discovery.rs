//! Listing and finding the tables of one of the server's sources. None of this reads a table's rows.

use std::path::{Path, PathBuf};

use hallmark_measure::{Limits, SourceError, TableName};
use hallmark_pushdown::{Address, Database};
use hallmark_scan::{
    Options, Place, check_bucket, exists, find_schema, find_table, is_one_table, list_tables, refresh,
    reject_case_clash, table_name,
};
use hallmark_text::names;
use hallmark_warehouse::{DatabaseSpec, Target};

use crate::spec::root;
use crate::{Result, SourceSpec};

/// The schema of the tables at the top of a source: `default`, unless the source is one namespace of a catalog.
pub(crate) fn top_schema(source: &SourceSpec) -> String {
    let namespace = if let SourceSpec::Bucket(url) = source { hallmark_scan::namespace_of(url) } else { None };
    namespace.unwrap_or("default".to_owned())
}

pub(crate) fn ping(source: &SourceSpec) -> Result<()> {
    let (is_there, fault) = match source {
        SourceSpec::Files(folder) => (folder.read_dir().is_ok(), "is not a folder that the server can read"),
        SourceSpec::Database(DatabaseSpec { file: Some(file), .. }) => {
            (file.is_file(), "is not a file that the server can read")
        }
        SourceSpec::Database(spec) => return connect(spec)?.schemas().map(drop),
        SourceSpec::Bucket(_) => {
            let root = fresh_root(source)?;
            (exists(&root) || check_bucket(&root).map(|()| false)?, "holds nothing")
        }
    };
    is_there.then_some(()).ok_or_else(|| SourceError::Unreachable(format!("{source} {fault}")))
}

pub(crate) fn list(source: &SourceSpec) -> Result<Vec<TableName>> {
    if let Some(spec) = source.database() {
        return connect(spec)?.list();
    }
    Ok(list_files(source)?.into_iter().map(|(name, _)| name).collect())
}

/// The tables of a folder or a bucket, each with its path.
pub(crate) fn list_files(source: &SourceSpec) -> Result<Vec<(TableName, PathBuf)>> {
    let (root, mut tables) = (&fresh_root(source)?, Vec::new());
    for (name, path) in list_tables(root)? {
        if is_one_table(&path, None, &confined(root)) {
            tables.push((TableName { schema: top_schema(source), table: name }, path));
        } else {
            let in_schema = list_tables(&path).unwrap_or_default().into_iter();
            tables.extend(in_schema.map(|(table, path)| (TableName { schema: name.clone(), table }, path)));
        }
    }
    check_bucket(root).map(|()| tables)
}

pub(crate) fn find(source: &SourceSpec, schema: &str, table: &str) -> Result<TableName> {
    if let Some(spec) = source.database() {
        return connect(spec)?.find(schema, table);
    }
    let root = &fresh_root(source)?;
    let path = locate(source, root, schema, table)?;
    let schema = path.parent().filter(|folder| folder != root).map_or(top_schema(source), table_name);
    Ok(TableName { schema, table: table_name(&path) })
}

pub(crate) fn change_markers(
    source: &SourceSpec,
    tables: &[TableName],
) -> Result<Vec<Option<hallmark_measure::ChangeMarker>>> {
    if let Some(spec) = source.database() {
        return Ok(connect(spec)?.change_markers(tables)?.into_iter().map(|marker| marker.map(Into::into)).collect());
    }
    let top = names::fold(&top_schema(source));
    let is_at_top = |name: &TableName| names::fold(&name.schema) == top;
    let places = tables
        .iter()
        .map(|name| (is_at_top(name).then_some(None).into_iter().chain([Some(&*name.schema)]).collect(), &*name.table));
    Ok(hallmark_scan::change_markers(&fresh_root(source)?, &places.collect::<Vec<_>>())?
        .into_iter()
        .map(Some)
        .collect())
}

pub(crate) fn exact_markers(source: &SourceSpec, tables: &[TableName]) -> Result<Vec<Option<String>>> {
    let Some(spec) = source.database() else {
        let exact =
            |marker: Option<hallmark_measure::ChangeMarker>| Some(marker.filter(|marker| marker.is_exact)?.text);
        return Ok(change_markers(source, tables)?.into_iter().map(exact).collect());
    };
    match hallmark_pushdown::EngineInfo::of_url(spec.url.as_str()).is_some_and(|engine| engine.has_exact_markers) {
        true => connect(spec)?.exact_markers(tables),
        false => Ok(vec![None; tables.len()]),
    }
}

/// A table in a folder or a bucket. Nothing outside its source may be read for it.
pub(crate) fn place_of(Target { source, table }: &Target) -> Result<Place> {
    let root = root(source)?;
    let path = locate(source, &root, &table.schema, &table.table);
    Ok(Place { within: Some(root.clone()), ..Place::at(check_bucket(&root).and(path)?) })
}

/// Names are matched against folder listings, so no name can escape the root.
fn locate(source: &SourceSpec, root: &Path, schema: &str, table: &str) -> Result<PathBuf> {
    let table_in = |folder: &Path| reject_case_clash(find_table(folder, table)?, false);
    let in_schema = || table_in(&reject_case_clash(find_schema(root, schema)?, true)?);
    if names::fold(schema) != names::fold(&top_schema(source)) {
        return in_schema();
    }
    match table_in(root) {
        Ok(path) if is_one_table(&path, None, &confined(root)) => Ok(path),
        Ok(_) => Err(SourceError::NotFound(format!("`{table}` is a schema, not a table"))),
        Err(error @ SourceError::NotFound(_)) => in_schema().map_err(|_| error),
        Err(error) => Err(error),
    }
}

/// Connects without installing signal handlers, since this runs in the server's own process.
fn connect(spec: &DatabaseSpec) -> Result<Database> {
    Database::connect(Address::parse(spec.url.as_str())?, hallmark_pushdown::Options::confined(Limits::default()))
}

fn fresh_root(source: &SourceSpec) -> Result<PathBuf> {
    root(source).inspect(|root| refresh(root))
}

fn confined(root: &Path) -> Options {
    Options { within: Some(root.to_owned()), ..Options::default() }
}
