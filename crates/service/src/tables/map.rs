//! The map: the in-memory lineage graph, from which each table's coverage and upstream problems are computed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use hallmark_contract::Outline;
use hallmark_governance::{Basis, Dataset, Fqn, Lineage, Policy, UpstreamFailure};
use hallmark_lineage::Graph;
use hallmark_store::{Consumer, Transaction};
use hallmark_text::names;

use crate::tables::Tables;
use crate::{Result, locked};

/// The most upstream problems that one badge names.
const MAX_TROUBLES: usize = 5;

/// The graph, and the state of each stored table that downstream tables depend on. A write changes a copy, which
/// replaces the shared map on commit.
#[derive(Clone, Default)]
pub(crate) struct TableIndex {
    pub graph: Arc<Graph>,
    tables: imbl::OrdMap<Arc<str>, Arc<TableState>>,
    troubled: Arc<BTreeSet<String>>,
}

#[derive(PartialEq)]
pub(crate) struct TableState {
    pub fqn: Arc<Fqn>,
    pub former_names: Vec<Fqn>,
    /// Its owner and steward.
    pub people: Vec<String>,
    pub is_certified: bool,
    /// Whether it has a contract or a live certification.
    pub is_watched: bool,
    /// Whether the server runs its checks by itself.
    pub is_checked: bool,
    trouble: Option<Box<UpstreamFailure>>,
}

/// The map, and whether it is known to match the database. The flag is false before the first read, and after a commit
/// that was cancelled midway.
#[derive(Default)]
pub(crate) struct SharedMap(Mutex<(TableIndex, bool)>);

impl SharedMap {
    pub fn get(&self) -> TableIndex {
        locked(&self.0).0.clone()
    }

    pub fn is_current(&self) -> bool {
        locked(&self.0).1
    }

    pub fn mark_stale(&self) {
        locked(&self.0).1 = false;
    }

    pub fn set(&self, map: TableIndex) {
        // A large graph takes a while to drop, and no reader should wait for that.
        let _old = std::mem::replace(&mut *locked(&self.0), (map, true));
    }
}

impl TableIndex {
    pub fn of_graph(graph: Arc<Graph>) -> Self {
        Self { graph, ..Self::default() }
    }

    pub fn table(&self, label: &str) -> Option<&TableState> {
        self.tables.get(label).or_else(|| self.tables.get(&*names::fold(label))).map(|known| &**known)
    }

    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.tables.keys().map(|key| &**key)
    }

    pub fn tables(&self) -> impl Iterator<Item = &TableState> {
        self.tables.values().map(|known| &**known)
    }

    pub fn in_source(&self, source: &str) -> impl Iterator<Item = &TableState> {
        self.tables().filter(move |known| names::fold(&known.fqn.source) == names::fold(source))
    }

    /// Updates a table's entry, and returns whether downstream tables are affected.
    pub fn note(&mut self, dataset: &Dataset) -> bool {
        let people = [&dataset.owner, &dataset.steward]
            .into_iter()
            .filter_map(|named| dataset.present(named))
            .cloned()
            .collect();

        let (is_certified, is_watched) = (dataset.certified().is_some(), dataset.is_watched());
        let (key, new) = (
            dataset.fqn.key(),
            TableState {
                fqn: dataset.fqn.clone().into(),
                former_names: dataset.former_names.clone(),
                people,
                is_certified,
                is_watched,
                is_checked: dataset.is_checked(),
                trouble: dataset.trouble().map(Box::new),
            },
        );
        let old = self.tables.get(&*key).cloned();
        let has_changed = old.as_ref().and_then(|old| old.trouble.as_ref()) != new.trouble.as_ref();
        if has_changed {
            let troubled = Arc::make_mut(&mut self.troubled);
            _ = if new.trouble.is_some() { troubled.insert(key.clone()) } else { troubled.remove(&key) };
        }
        if dataset.is_removed {
            self.tables.remove(&*key);
        } else if old.is_none_or(|old| *old != new) {
            self.tables.insert(key.into(), Arc::new(new));
        }
        has_changed
    }

    pub fn lineage_of(&self, dataset: &Dataset, outline: Option<&Outline>, policy: &Policy) -> Lineage {
        let (graph, key) = (&self.graph, dataset.fqn.key());
        let mut producers = graph.producers(&key);
        let has_observed = producers.iter().any(|job| !job.declared);
        producers.retain(|job| job.declared != has_observed);
        let basis = Basis {
            coverage: graph.coverage(&key, &columns(graph, &key, outline), policy.allow_declared),
            jobs: producers.into_iter().map(|job| (job.name, job.version)).collect(),
            origins: dataset.live().map(|_| graph.origins(&key)).unwrap_or_default(),
        };
        let paths = graph.paths_from(&self.troubled, &key, MAX_TROUBLES);
        let trouble = |path: Vec<&str>| {
            Some((*self.table(path.first()?)?.trouble.clone()?, path.into_iter().map(str::to_owned).collect()))
        };
        Lineage { basis, upstream_failures: paths.into_iter().filter_map(trouble).collect(), written_at: None }
    }

    /// The owners of everything downstream of a table, each with their nearest such dataset.
    pub fn downstream_consumers(&self, fqn: &Fqn, now: DateTime<Utc>) -> Vec<Consumer> {
        let mut owners = BTreeMap::new();
        for (label, named) in self.graph.owners_below(&fqn.key()) {
            for owner in self.table(label).into_iter().flat_map(|known| &*known.people).chain(named) {
                owners.entry(owner).or_insert(label);
            }
        }
        owners
            .into_iter()
            .map(|(account, name)| Consumer {
                account: account.clone(),
                name: name.to_owned(),
                how: "downstream".to_owned(),
                last_at: now,
            })
            .collect()
    }
}

impl Tables {
    /// Builds the map from the database.
    pub(crate) async fn read_map(&self, transaction: &mut Transaction) -> Result<TableIndex> {
        let mut map = TableIndex::of_graph(self.read_graph(transaction, None).await?);
        transaction.each_dataset(|dataset| _ = map.note(&dataset)).await?;
        Ok(map)
    }

    pub(crate) async fn read_graph(
        &self,
        transaction: &mut Transaction,
        as_of: Option<DateTime<Utc>>,
    ) -> Result<Arc<Graph>> {
        let (empty, mut claims) = (Graph::new(self.settings().naming()), Vec::new());
        transaction.each_claim(as_of, |subject, claim| claims.push((subject, claim))).await?;
        Ok(Arc::new(tokio::task::spawn_blocking(move || empty.with(claims)).await?))
    }
}

/// A table's observed columns. Until it has been read, all columns known from lineage or its contract.
pub(crate) fn columns(graph: &Graph, key: &str, outline: Option<&Outline>) -> Vec<String> {
    let mut columns = graph.columns(key);
    if let Some(outline) = outline.filter(|_| graph.claim(&hallmark_lineage::Claim::columns_subject(key)).is_none()) {
        let known: BTreeSet<_> = columns.iter().map(|name| names::fold(name)).collect();
        columns.extend(
            outline
                .columns
                .iter()
                .map(|column| column.stored.clone())
                .filter(|name| !known.contains(&names::fold(name))),
        );
    }
    columns
}
