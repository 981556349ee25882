//! The jobs that read and write a source's catalog.

use hallmark_catalogs::{Retagged, Retagging, SqlCatalog, SqlSession, Tagged};
use hallmark_measure::{Limits, SourceError};
use hallmark_pushdown::{Database, Options};

use crate::spec::connect;
use crate::{Result, SourceSpec};

struct Session(Database);

pub(super) fn read(source: &SourceSpec, names: &[String], limits: Limits) -> Result<Vec<Tagged>> {
    let (catalog, mut session) = open(source, Options::confined(limits))?;
    let (mut tables, only) = (catalog.read(&mut session, names)?, &session.0.address().schema);
    let is_in_source = |schema: &str| only.as_ref().is_none_or(|only| only.to_lowercase() == schema.to_lowercase());
    tables.retain(|table| table.schema != "information_schema" && is_in_source(&table.schema));
    Ok(tables)
}

/// A failed statement does not stop the others.
pub(super) fn write(
    source: &SourceSpec,
    changes: &[Retagging],
    is_dry_run: bool,
    limits: Limits,
) -> Result<Vec<Retagged>> {
    let (catalog, mut session) = open(source, Options { writes: !is_dry_run, ..Options::confined(limits) })?;
    let apply = |change| {
        let planned = catalog.statements(&mut session, change, is_dry_run);
        let (mut errors, statements) = (Vec::from_iter(planned.clone().err()), planned.unwrap_or_default());
        if !is_dry_run {
            errors.extend(statements.iter().filter_map(|sql| session.run(sql).err()));
            errors.extend(session.0.commit().err());
        }
        Retagged { statements, error: errors.first().map(ToString::to_string) }
    };
    Ok(changes.iter().map(apply).collect())
}

fn open(source: &SourceSpec, options: Options) -> Result<(&'static dyn SqlCatalog, Session)> {
    let found = source.database().and_then(|spec| Some((spec, hallmark_catalogs::for_scheme(&spec.scheme)?)));
    let (spec, catalog) = found.ok_or_else(|| SourceError::Unsupported(format!("{source} has no catalog")))?;
    Ok((catalog, Session(connect(spec, options)?)))
}

impl SqlSession for Session {
    fn run(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>> {
        Ok(self.0.run_metadata(sql)?.rows)
    }

    fn schemas(&mut self) -> Result<Vec<String>> {
        self.0.address().schema.clone().map_or_else(|| self.0.schemas(), |only| Ok(vec![only]))
    }

    fn string(&self, text: &str) -> String {
        self.0.string(text)
    }

    fn qualified(&self, parts: &[&str]) -> String {
        self.0.qualified(parts)
    }
}
