//! An in-memory summary of every table, so that a page can count, sort and search them all.
//!
//! A summary caches a table's [`standing`](hallmark_governance::standing): its status, stage and badge. It has an
//! expiry time, and a commit that affects the table invalidates it. A reader first recomputes any that are missing.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_governance::{Actor, Fqn, Moment};
use hallmark_text::names;

use crate::search::summary::DatasetSummary;
use crate::search::{Search, ranking as search};
use crate::tables::map::TableIndex;
use crate::{Result, locked};

/// Sources that take longer than this to list are not listed while a reader waits.
const QUICK_LISTING: Duration = Duration::from_millis(5);
/// How often slow sources are listed in the background instead.
const RELISTING: Duration = Duration::from_secs(15);

/// How long before midnight the next day's summaries are computed.
const LEAD: TimeDelta = TimeDelta::minutes(5);
const MAX_ALTERNATIVES: usize = 5;
/// The fewest summaries that are worth a task and a connection of their own.
const LEAST_SHARE: usize = 100;
/// The most such tasks, which leaves most of the store's connections to requests.
const MAX_TASKS: usize = 4;

#[derive(Default)]
pub(crate) struct Cache {
    slots: Mutex<Slots>,
    pub(super) vocabulary: Mutex<search::Vocabulary>,
    /// Stops two readers from computing the same summaries.
    computing: tokio::sync::Mutex<()>,
    /// When the sources were last listed, if that was slow.
    slowly_listed: Mutex<Option<Instant>>,
}

#[derive(Default)]
struct Slots {
    by_key: BTreeMap<Arc<str>, Slot>,
    writes: u64,
}

struct Slot {
    fqn: Arc<Fqn>,
    is_stored: bool,
    summary: Option<Arc<DatasetSummary>>,
    /// The summary that holds from midnight, shortly before it.
    tomorrow: Option<Arc<DatasetSummary>>,
    /// The write that last invalidated this slot. A summary that was being computed at the time is not cached.
    write: u64,
}

impl Search {
    /// The summaries of all listed or stored tables, sorted by name.
    pub async fn summaries(&self) -> Result<Vec<Arc<DatasetSummary>>> {
        if locked(&self.cache.slowly_listed).is_none() {
            self.list_into_catalog().await?;
        }
        let _guard = self.cache.computing.lock().await;
        self.summaries_for(None).await
    }

    /// The summaries of the named tables. Unknown names are skipped.
    pub async fn summaries_of(
        &self,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Vec<Arc<DatasetSummary>>> {
        self.summaries_for(Some(names.into_iter().map(|name| names::fold(name.as_ref())).collect())).await
    }

    /// The summary of a table, even if it has not been listed yet.
    pub(crate) async fn summary_of(&self, fqn: &Fqn) -> Result<Arc<DatasetSummary>> {
        match self.summaries_of([fqn.key()]).await?.pop() {
            Some(summary) => Ok(summary),
            None => Ok(self.summarize(&mut self.store.read().await?, fqn, self.moment()).await?.into()),
        }
    }

    /// The green tables that have all of a table's columns, are not made from it, and whose rows `actor` may see. Those
    /// with the fewest other columns come first.
    pub async fn alternatives(&self, actor: &Actor, fqn: &Fqn) -> Result<Vec<Arc<DatasetSummary>>> {
        let (table, mut others, graph) =
            (self.summary_of(fqn).await?, self.summaries().await?, self.tables.map.get().graph);
        let below: BTreeSet<_> = graph.below(&table.key).into_iter().flatten().chain([&*table.key]).collect();
        let has_columns = |other: &DatasetSummary| {
            !table.columns.is_empty() && table.columns.iter().all(|column| other.columns.binary_search(column).is_ok())
        };
        others.retain(|other| {
            other.is_green() && has_columns(other) && !below.contains(&*other.key) && self.may_query(actor, other)
        });
        others.sort_by_key(|other| other.columns.len());
        others.truncate(MAX_ALTERNATIVES);
        Ok(others)
    }

    pub(crate) fn may_query(&self, actor: &Actor, summary: &DatasetSummary) -> bool {
        actor.may_see_rows(&summary.dataset, summary.stage, self.settings().readers(&summary.dataset.fqn)).is_ok()
    }

    /// Fills the cache, so that the next reader does not wait.
    pub(crate) async fn warm(&self) -> Result<()> {
        let is_first = locked(&self.cache.slots).by_key.values().all(|slot| slot.summary.is_none());
        if is_first || locked(&self.cache.slowly_listed).is_some_and(|at| at.elapsed() > RELISTING) {
            self.list_into_catalog().await?;
        }
        let _guard = self.cache.computing.lock().await;
        self.summaries_for(None).await.map(drop)
    }

    /// Every summary ends at midnight. This computes the next ones in the minutes before, so that no reader waits then.
    pub(crate) async fn prepare_tomorrow(&self) -> Result<()> {
        let (moment, mut ending) = (self.moment(), Vec::new());
        let is_midnight_soon =
            |end: DateTime<Utc>| end - moment.now <= LEAD && Moment { now: end, ..moment }.today() > moment.today();
        for slot in locked(&self.cache.slots).by_key.values_mut() {
            slot.summary = slot.tomorrow.take_if(|next| next.holds.start <= moment.now).or(slot.summary.take());
            let end = slot.summary.as_ref().map(|summary| summary.holds.end).filter(|_| slot.tomorrow.is_none());
            ending.extend(end.filter(|end| is_midnight_soon(*end)).map(|end| (slot.fqn.clone(), slot.write, end)));
        }
        for some in ending.chunks(500) {
            let mut transaction = self.store.read().await?;
            for (fqn, write, now) in some {
                let summary = self.summarize(&mut transaction, fqn, Moment { now: *now, ..moment }).await?;
                if let Some(slot) =
                    locked(&self.cache.slots).by_key.get_mut(&*summary.key).filter(|slot| slot.write == *write)
                {
                    slot.tomorrow = Some(summary.into());
                }
            }
        }
        Ok(())
    }

    pub(crate) async fn list_into_catalog(&self) -> Result<()> {
        let (listed, took) = self.sources.timed_listing().await?;
        *locked(&self.cache.slowly_listed) = (took > QUICK_LISTING).then(Instant::now);
        let listed: BTreeMap<_, _> = listed.into_iter().map(|fqn| (fqn.key(), fqn)).collect();
        let Slots { by_key, writes, .. } = &mut *locked(&self.cache.slots);
        by_key.retain(|key, slot| slot.is_stored || listed.contains_key(&**key));
        for (key, fqn) in listed {
            by_key.entry(key.into()).or_insert_with(|| Slot {
                fqn: fqn.into(),
                is_stored: false,
                summary: None,
                tomorrow: None,
                write: *writes,
            });
        }
        Ok(())
    }

    async fn summaries_for(&self, keys: Option<BTreeSet<String>>) -> Result<Vec<Arc<DatasetSummary>>> {
        self.must_be_trusted()?;
        let moment = self.moment();
        let cached = |slot: &Slot| {
            slot.summary
                .iter()
                .chain(&slot.tomorrow)
                .find(|summary| summary.holds.contains(&moment.now))
                .cloned()
                .ok_or_else(|| (slot.fqn.clone(), slot.write))
        };
        let found: Vec<_> = {
            let by_key = &locked(&self.cache.slots).by_key;
            match keys {
                Some(keys) => keys.iter().filter_map(|key| by_key.get(&**key)).map(cached).collect(),
                None => by_key.values().map(cached).collect(),
            }
        };
        if found.iter().all(Result::is_ok) {
            return Ok(found.into_iter().flatten().collect());
        }
        let missing: Vec<_> = found.iter().filter_map(|known| known.clone().err()).collect();
        let share = missing.len().div_ceil(MAX_TASKS).max(LEAST_SHARE);
        let spawn = |some: &[(Arc<Fqn>, u64)]| tokio::spawn(self.clone().compute(some.to_vec(), moment));
        let mut computed = Vec::new();
        for task in missing.chunks(share).map(spawn).collect::<Vec<_>>() {
            computed.extend(task.await??);
        }
        let mut computed = computed.into_iter();
        Ok(found.into_iter().filter_map(|known| known.ok().or_else(|| computed.next())).collect())
    }

    /// Computes summaries. Each is cached unless a write has invalidated its slot since the one that is given.
    async fn compute(self, tables: Vec<(Arc<Fqn>, u64)>, moment: Moment) -> Result<Vec<Arc<DatasetSummary>>> {
        let (mut transaction, mut summaries) = (self.store.read().await?, Vec::new());
        for (fqn, write) in tables {
            let summary = Arc::new(self.summarize(&mut transaction, &fqn, moment).await?);
            if let Some(slot) =
                locked(&self.cache.slots).by_key.get_mut(&*summary.key).filter(|slot| slot.write == write)
            {
                slot.summary = Some(summary.clone());
            }
            summaries.push(summary);
        }
        Ok(summaries)
    }
}

impl Cache {
    /// Call after a write that affects these tables has committed, and before it is acknowledged.
    pub fn invalidate<'a>(&self, keys: impl IntoIterator<Item = &'a str>, map: &TableIndex) {
        let Slots { by_key, writes, .. } = &mut *locked(&self.slots);
        *writes += 1;
        for key in keys {
            if let Some(known) = map.table(key) {
                let slot =
                    Slot { fqn: known.fqn.clone(), is_stored: true, summary: None, tomorrow: None, write: *writes };
                by_key.insert(key.into(), slot);
            } else if by_key.get(key).is_some_and(|slot| slot.is_stored) {
                by_key.remove(key);
            } else if let Some(slot) = by_key.get_mut(key) {
                (slot.summary, slot.tomorrow, slot.write) = (None, None, *writes);
            }
        }
    }

    pub fn invalidate_all(&self, map: &TableIndex) {
        let listed: Vec<_> = locked(&self.slots).by_key.keys().cloned().collect();
        self.invalidate(listed.iter().map(|key| &**key).chain(map.keys()), map);
    }
}
