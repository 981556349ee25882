//! Keeping what a server holds in memory true to the writes of the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use hallmark_governance::Fqn;
use hallmark_lineage::Claim;
use hallmark_store::Transaction;
use serde::{Deserialize, Serialize};

use crate::{App, Config, Error, Result, locked};

/// A database behind a broken network neither answers nor refuses.
const PATIENCE: Duration = Duration::from_secs(5);

/// What one write has outdated.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Change {
    /// The keys of the tables whose cards it outdates.
    pub reached: BTreeSet<String>,
    /// Whether it may bear on any table, or on the settings.
    pub reaches_all: bool,
    /// The tables that it has stored.
    pub saved: BTreeMap<String, Fqn>,
    /// Those of lineage on which another claim is now in force.
    pub subjects: BTreeSet<String>,
    /// When each table that was looked at next needs attention.
    pub wakes: Vec<(Fqn, DateTime<Utc>)>,
    /// When tables were said to have been written.
    pub written: Vec<(Fqn, DateTime<Utc>)>,
}

impl App {
    /// Takes in every write that any server has acknowledged. Each request begins with this.
    pub async fn catch_up(&self) -> Result<()> {
        if !self.store.is_shared() {
            return Ok(());
        }
        // A checkpoint is stored after its commit, so one that is read first is never ahead of a sound database.
        let ask = async { Ok::<_, Error>((self.home.claimed_size(), self.store.journal_end_and_log_size().await?)) };
        let ends = tokio::time::timeout(PATIENCE, self.fleet.ends.answer(ask)).await;
        let (signed_size, (end, size)) = ends.map_err(|_| Error::StoreUnavailable)??;
        if signed_size.is_some_and(|signed| size < signed) && self.must_be_trusted().is_ok() {
            // A failover may have lost a revocation. If so, this has every server stand still.
            match self.vouched().await {
                Ok(_) | Err(Error::Tampered(_)) => {}
                Err(error) => return Err(error),
            }
        }
        if self.seen() != Some(end) {
            let _queued = self.writing.lock().await;
            // Another request, or a write of its own, may have done it meanwhile.
            if self.seen() != Some(end) {
                self.refresh_memory(&mut self.store.read().await?).await?;
            }
        }
        Ok(())
    }

    /// Only while holding `writing`, and on a transaction that began after that.
    pub(crate) async fn refresh_memory(&self, transaction: &mut Transaction) -> Result<()> {
        if !self.store.is_shared() {
            return if self.map.is_sure() { Ok(()) } else { self.read_all(transaction).await };
        }
        let (seen, end) = (self.seen(), transaction.journal_end().await?);
        if seen == Some(end) && self.map.is_sure() {
            return Ok(());
        }
        let changes = match seen.filter(|seen| *seen <= end) {
            Some(seen) => transaction.journal_after::<Change>(seen).await?,
            None => None,
        };
        if seen.is_some() && changes.as_ref().is_none_or(|all| all.iter().any(|own| own.reaches_all)) {
            self.reread_settings().await;
        }
        match changes.as_ref().filter(|all| self.map.is_sure() && all.iter().all(|own| !own.reaches_all)) {
            Some(changes) => self.take_in(transaction, changes).await?,
            None => self.read_all(transaction).await?,
        }
        match changes {
            Some(changes) => changes.iter().for_each(|change| self.agenda.follow(change)),
            None => self.wake_all(transaction).await?,
        }
        *locked(&self.fleet.seen) = Some(end);
        Ok(())
    }

    /// Adds a write's change to the journal, and gives its position there.
    pub(crate) async fn add_to_journal(&self, transaction: &mut Transaction, change: &Change) -> Result<Option<u64>> {
        let is_news = change.reaches_all
            || !(change.reached.is_empty() && change.subjects.is_empty() && change.written.is_empty());
        Ok(if is_news && self.store.is_shared() { Some(transaction.add_to_journal(change).await?) } else { None })
    }

    /// For a write that held `writing`, and so had taken in all before it.
    pub(crate) fn has_seen(&self, position: Option<u64>) {
        position.inspect(|own| *locked(&self.fleet.seen) = Some(*own));
    }

    /// Commits a write outside the log that changes what these tables' cards show.
    pub(crate) async fn commit_reaching(
        &self,
        mut transaction: Transaction,
        keys: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let change = Change { reached: keys.into_iter().collect(), ..Change::default() };
        self.add_to_journal(&mut transaction, &change).await?;
        transaction.commit().await?;
        self.catalog.drop_cards(change.reached.iter().map(String::as_str), &self.map.get());
        Ok(())
    }

    fn seen(&self) -> Option<u64> {
        *locked(&self.fleet.seen)
    }

    async fn read_all(&self, transaction: &mut Transaction) -> Result<()> {
        self.map.set(self.read_map(transaction).await?);
        self.catalog.drop_all(&self.map.get());
        Ok(())
    }

    async fn take_in(&self, transaction: &mut Transaction, changes: &[Change]) -> Result<()> {
        let (mut map, mut claims) = (self.map.get(), BTreeMap::new());
        for subject in changes.iter().flat_map(|own| &own.subjects).collect::<BTreeSet<_>>() {
            claims.insert(
                subject.clone(),
                transaction.newest_claim::<Claim>(subject).await?.map(|(_, own)| own).unwrap_or_default(),
            );
        }
        if !claims.is_empty() {
            let base = map.graph.clone();
            map.graph = Arc::new(tokio::task::spawn_blocking(move || base.with(claims)).await?);
        }
        for fqn in changes.iter().flat_map(|own| &own.saved).collect::<BTreeMap<_, _>>().into_values() {
            transaction.dataset(fqn).await?.inspect(|dataset| _ = map.note(dataset));
        }
        self.map.set(map.clone());
        self.catalog.drop_cards(changes.iter().flat_map(|own| &own.reached).map(String::as_str), &map);
        Ok(())
    }

    /// Another server may have changed the sources or the policies.
    async fn reread_settings(&self) {
        let folder = self.home.folder();
        match Config::text(folder).and_then(|text| self.settings().reread(&text, folder)) {
            Ok(config) => *locked(&self.in_force) = Arc::new(config),
            Err(cause) => tracing::error!("hallmark.toml cannot be read again: {cause}"),
        }
        self.listing.forget().await;
    }
}
