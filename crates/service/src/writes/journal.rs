//! Keeping what a server holds in memory true to the writes of the others.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use hallmark_lineage::Claim;
use hallmark_store::Transaction;

use crate::tables::agenda::Invalidation;
use crate::writes::Writes;
use crate::{Config, Error, Result, locked};

/// How long a request waits to share its read of the journal with others.
pub(crate) const SHARING: Duration = Duration::from_millis(20);
/// A database behind a broken network neither answers nor refuses.
const TIMEOUT: Duration = Duration::from_secs(5);

impl Writes {
    /// Takes in every write that any server has acknowledged. Each request begins with this.
    pub async fn catch_up(&self) -> Result<()> {
        if !self.store.is_shared() {
            return Ok(());
        }
        // A checkpoint is stored after its commit, so one that is read first is never ahead of a sound database.
        let ask = async { Ok::<_, Error>((self.home.claimed_size(), self.store.journal_end_and_log_size().await?)) };
        let ends = tokio::time::timeout(TIMEOUT, self.journal_end.answer(ask)).await;
        let (signed_size, (end, size)) = ends.map_err(|_| Error::StoreUnavailable)??;
        if signed_size.is_some_and(|signed| size < signed) && self.must_be_trusted().is_ok() {
            // A failover may have lost a revocation. If so, this has every server stand still.
            match self.log.vouched().await {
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
            return if self.tables.map.is_sure() { Ok(()) } else { self.read_all(transaction).await };
        }
        let (seen, end) = (self.seen(), transaction.journal_end().await?);
        if seen == Some(end) && self.tables.map.is_sure() {
            return Ok(());
        }
        let changes = match seen.filter(|seen| *seen <= end) {
            Some(seen) => transaction.journal_after::<Invalidation>(seen).await?,
            None => None,
        };
        if seen.is_some() && changes.as_ref().is_none_or(|all| all.iter().any(|own| own.reaches_all)) {
            self.reread_settings().await;
        }
        match changes.as_ref().filter(|all| self.tables.map.is_sure() && all.iter().all(|own| !own.reaches_all)) {
            Some(changes) => self.take_in(transaction, changes).await?,
            None => self.read_all(transaction).await?,
        }
        match changes {
            Some(changes) => changes.iter().for_each(|change| self.tables.agenda.follow(change)),
            None => self.tables.wake_all(transaction).await?,
        }
        *locked(&self.journal_position) = Some(end);
        Ok(())
    }

    /// Adds a write's change to the journal, and gives its position there.
    pub(crate) async fn add_to_journal(
        &self,
        transaction: &mut Transaction,
        change: &Invalidation,
    ) -> Result<Option<u64>> {
        let is_news = change.reaches_all
            || !(change.reached.is_empty() && change.subjects.is_empty() && change.written.is_empty());
        Ok(if is_news && self.store.is_shared() { Some(transaction.add_to_journal(change).await?) } else { None })
    }

    /// For a write that held `writing`, and so had taken in all before it.
    pub(crate) fn has_seen(&self, position: Option<u64>) {
        position.inspect(|own| *locked(&self.journal_position) = Some(*own));
    }

    /// Commits a write outside the log that changes what these tables' cards show.
    pub(crate) async fn commit_reaching(
        &self,
        mut transaction: Transaction,
        keys: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let change = Invalidation { reached: keys.into_iter().collect(), ..Invalidation::default() };
        self.add_to_journal(&mut transaction, &change).await?;
        transaction.commit().await?;
        self.search.cache.drop_cards(change.reached.iter().map(String::as_str), &self.tables.map.get());
        Ok(())
    }

    fn seen(&self) -> Option<u64> {
        *locked(&self.journal_position)
    }

    async fn read_all(&self, transaction: &mut Transaction) -> Result<()> {
        self.tables.map.set(self.tables.read_map(transaction).await?);
        self.search.cache.drop_all(&self.tables.map.get());
        Ok(())
    }

    async fn take_in(&self, transaction: &mut Transaction, changes: &[Invalidation]) -> Result<()> {
        let (mut map, mut claims) = (self.tables.map.get(), BTreeMap::new());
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
        self.tables.map.set(map.clone());
        self.search.cache.drop_cards(changes.iter().flat_map(|own| &own.reached).map(String::as_str), &map);
        Ok(())
    }

    /// Another server may have changed the sources or the policies.
    async fn reread_settings(&self) {
        let folder = self.home.folder();
        match Config::text(folder).and_then(|text| self.settings().reread(&text, folder)) {
            Ok(config) => *locked(&self.in_force) = Arc::new(config),
            Err(cause) => tracing::error!("hallmark.toml cannot be read again: {cause}"),
        }
        self.sources.listing.forget().await;
    }
}
