//! Resolves the name that a user typed to a table.

use hallmark_governance::ErrorCode;
use hallmark_governance::Fqn;
use hallmark_measure::SourceError;
use hallmark_text::{names, words};

use crate::sources::Sources;
use crate::{Error, Result, input};

impl Sources {
    /// Resolves a name to a stored table or a table in a source, in its canonical letter case.
    pub(crate) async fn resolve(&self, field: &'static str, name: &str) -> Result<Fqn> {
        let fqn = self.resolve_or_external(field, name).await?;
        if self.settings().source(&fqn.source).is_none() && self.store.read().await?.dataset(&fqn).await?.is_none() {
            return Err(self.no_such_table(&fqn).await?);
        }
        Ok(fqn)
    }

    /// Like [`Self::resolve`], but accepts a name outside every source as an external table.
    pub(crate) async fn resolve_or_external(&self, field: &'static str, name: &str) -> Result<Fqn> {
        let fqn = input::fqn(field, name)?;
        if let Some(stored) = self.store.read().await?.dataset(&fqn).await? {
            return Ok(stored.fqn);
        }
        self.look_up(&fqn).await
    }

    pub(crate) fn named(&self, source: &str) -> Result<crate::SourceConfig> {
        let settings = self.settings();
        let hint = || names::hint(source, settings.sources.iter().map(|source| source.name.as_str()));
        settings
            .source(source)
            .cloned()
            .ok_or_else(|| Error::invalid("source", format!("there is no source `{source}`; {}", hint())))
    }

    /// Resolves a list's optional `table_fqn` filter.
    pub(crate) async fn resolve_filter(&self, name: Option<&str>) -> Result<Option<Fqn>> {
        let Some(name) = name else { return Ok(None) };
        self.resolve("table_fqn", name).await.map(Some)
    }

    /// The table's name as its source has it. A name outside every source is returned unchanged.
    pub(crate) async fn look_up(&self, fqn: &Fqn) -> Result<Fqn> {
        let Some(source) = self.settings().source(&fqn.source).cloned() else { return Ok(fqn.clone()) };
        let (warehouse, spec, wanted) = (self.warehouse.clone(), source.spec.clone(), fqn.clone());
        match tokio::task::spawn_blocking(move || warehouse.find(&spec, &wanted.schema, &wanted.table)).await? {
            Ok(found) => Ok(Fqn::new(&source.name, &found.schema, &found.table)),
            Err(SourceError::NotFound(_)) => Err(self.no_such_table(fqn).await?),
            Err(SourceError::Unreadable(cause)) if self.ping(&source.spec).await.is_ok() => {
                Err(Error::conflict(ErrorCode::AmbiguousTable, self.settings().without_paths(&cause)))
            }
            Err(other) => Err(Error::SourceUnavailable(self.settings().without_paths(&other.to_string()))),
        }
    }

    async fn no_such_table(&self, fqn: &Fqn) -> Result<Error> {
        let mut known: Vec<_> = self.listed().await?.iter().map(Fqn::to_string).collect();
        let map = self.tables.map.get();
        let stored = map.tables().map(|known| &*known.fqn);
        known.extend(stored.filter(|fqn| self.settings().source(&fqn.source).is_none()).map(|fqn| fqn.to_string()));
        let mut ranked = names::by_edit_distance(&fqn.to_string(), known.iter().map(String::as_str));
        ranked.dedup();
        let nearest: Vec<_> = ranked.into_iter().take(3).map(|(_, name)| name.to_owned()).collect();
        let hint =
            if nearest.is_empty() { String::new() } else { format!("; the nearest: {}", words::listed(&nearest)) };
        Ok(Error::NotFound { message: format!("there is no table {fqn}{hint}"), nearest })
    }
}
