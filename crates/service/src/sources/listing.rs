//! Lists the tables of the sources, with caching.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hallmark_governance::Fqn;
use hallmark_measure::{SourceError, TableName};
use hallmark_warehouse::SourceSpec;

use crate::config::SourceConfig;
use crate::sources::Sources;
use crate::{Result, locked};

/// Listing a database may wake a warehouse that is paid for by the minute.
const REMOTE_TTL: Duration = Duration::from_secs(3600);
const REMOTE_RETRY: Duration = Duration::from_secs(60);
/// How long a listing waits for a database or bucket. Tables that arrive later appear in the next listing.
const REMOTE_WAIT: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct Listing {
    /// The cached listing of the folder sources: its expiry time, its tables and how long it took.
    folders: tokio::sync::Mutex<Option<(Instant, Timed)>>,
    remote: Arc<Mutex<HashMap<SourceSpec, Remote>>>,
}

type Timed = (Vec<Fqn>, Duration);

struct Remote {
    tables: Vec<TableName>,
    fault: Option<String>,
    until: Instant,
}

impl Listing {
    pub async fn forget(&self) {
        *self.folders.lock().await = None;
        locked(&self.remote).values_mut().for_each(|remote| remote.until = Instant::now());
    }
}

impl Sources {
    /// The tables of all sources. If listing fails, a folder has no tables and a remote source keeps its last list.
    pub async fn listed(&self) -> Result<Vec<Fqn>> {
        Ok(self.timed_listing().await?.0)
    }

    /// The tables of one source, or of all, as they are now. A source that is named must answer.
    pub(crate) async fn listed_now(&self, only: Option<&str>) -> Result<Vec<Fqn>> {
        let (mut sources, warehouse) = (self.settings().sources.clone(), self.warehouse.clone());
        sources.retain(|source| {
            only.is_none_or(|only| hallmark_text::names::fold(only) == hallmark_text::names::fold(&source.name))
        });
        let list = move |source: &SourceConfig| warehouse.list(&source.spec).map(|tables| named(source, &tables));
        let lists: Vec<_> = tokio::task::spawn_blocking(move || sources.iter().map(list).collect()).await?;
        match lists.iter().find_map(|list| list.as_ref().err()).filter(|_| only.is_some()) {
            Some(cause) => Err(crate::Error::SourceUnavailable(self.settings().without_paths(&cause.to_string()))),
            None => Ok(lists.into_iter().flatten().flatten().collect()),
        }
    }

    /// Why the latest listing of a source failed, if it did.
    pub fn source_fault(&self, source: &SourceConfig) -> Option<String> {
        if let Some(fault) = source.local_fault() {
            return Some(format!("it is {fault}"));
        }
        locked(&self.listing.remote).get(&source.spec)?.fault.clone()
    }

    pub(crate) async fn timed_listing(&self) -> Result<Timed> {
        let settings = self.settings();
        let (remote, folders): (Vec<_>, Vec<_>) = settings.sources.iter().cloned().partition(SourceConfig::is_remote);
        let mut cached = self.listing.folders.lock().await;
        let begun: Vec<_> = remote.iter().filter_map(|source| self.list_remote(source)).collect();
        let _ = tokio::time::timeout(REMOTE_WAIT, futures::future::join_all(begun)).await;
        let (mut tables, took) = match cached.as_ref().filter(|(until, _)| Instant::now() < *until) {
            Some((_, known)) => known.clone(),
            None => {
                let (tables, took) = self.list_folders(folders).await?;
                // A small lake is listed every time. A large one is cached, to cap listing at 5% of the time.
                let keep = Some(took).filter(|took| *took > Duration::from_millis(50)).unwrap_or_default() * 20;
                cached.insert((Instant::now() + keep, (tables, took))).1.clone()
            }
        };
        let known = locked(&self.listing.remote);
        for source in &remote {
            tables.extend(named(source, known.get(&source.spec).map_or(&[], |entry| &entry.tables)));
        }
        Ok((tables, took))
    }

    async fn list_folders(&self, sources: Vec<SourceConfig>) -> Result<Timed> {
        let (started, warehouse) = (Instant::now(), self.warehouse.clone());
        let list = move |source: &SourceConfig| {
            named(source, &warehouse.list(&source.spec).inspect_err(|error| warn(source, error)).unwrap_or_default())
        };
        let tables = tokio::task::spawn_blocking(move || sources.iter().flat_map(list).collect()).await?;
        Ok((tables, started.elapsed()))
    }

    /// Starts listing a remote source, if its cached list has expired.
    fn list_remote(&self, source: &SourceConfig) -> Option<tokio::task::JoinHandle<()>> {
        let mut known = locked(&self.listing.remote);
        let entry = known.entry(source.spec.clone()).or_insert(Remote {
            tables: Vec::new(),
            fault: None,
            until: Instant::now(),
        });
        if entry.until > Instant::now() {
            return None;
        }
        entry.until = Instant::now() + REMOTE_TTL;
        let (source, warehouse, known) = (source.clone(), self.warehouse.clone(), self.listing.remote.clone());
        Some(tokio::task::spawn_blocking(move || {
            let listed = warehouse.list(&source.spec).inspect_err(|error| warn(&source, error));
            locked(&known).entry(source.spec).and_modify(|entry| match listed {
                Ok(tables) => (entry.tables, entry.fault) = (tables, None),
                Err(error) => (entry.fault, entry.until) = (Some(error.to_string()), Instant::now() + REMOTE_RETRY),
            });
        }))
    }
}

fn named(source: &SourceConfig, tables: &[TableName]) -> Vec<Fqn> {
    tables.iter().map(|name| Fqn::new(&source.name, &name.schema, &name.table)).collect()
}

fn warn(source: &SourceConfig, error: &SourceError) {
    tracing::warn!("the source `{}` cannot be listed: {error}", source.name);
}
