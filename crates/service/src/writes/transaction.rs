//! The only way to change logged state: events, their effects and their log entries commit together.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hallmark_governance::{
    Actor, Command, Dataset, Entry, Event, Facts, Fqn, Incident, Moment, Trigger, decide, settle,
};
use hallmark_lineage::Claim;
use hallmark_proof::{Signer, merkle};
use hallmark_store::Transaction;

use crate::Result;
use crate::home::pause::Pause;
use crate::log::signed::Locks;
use crate::log::tree::{Prover, Tree};
use crate::tables::agenda::Invalidation;
use crate::tables::map::TableIndex;
use crate::writes::certificate::next_id;
use crate::writes::notices::PendingNotices;
use crate::writes::{Writes, certificate, news};

/// For how many tables affected through lineage a write logs the resulting events. The scheduler does the rest.
const MAX_SETTLED: usize = 50;

/// A write in progress. It excludes every other write, in this process or another.
pub(crate) struct WriteTransaction<'a> {
    pub writes: &'a Writes,
    pub transaction: Transaction,
    pub moment: Moment,
    pub notices: PendingNotices,
    pub map: TableIndex,
    /// The lineage claims that are not in the map's graph yet, by subject.
    pub claims: BTreeMap<String, Claim>,
    /// The keys of the tables whose lineage or upstream tables this write has changed.
    pub touched: BTreeSet<String>,
    pub change: Invalidation,
    /// The tables whose catalogs need a write-back, by catalog and table key.
    pub write_backs: BTreeMap<super::delivery::Channel, BTreeMap<String, Fqn>>,
    /// Whether this write has recorded the first run since a source was down.
    ends_outage: bool,
    /// The tables that this write certified under a policy that keeps snapshots.
    to_keep: Vec<Facts>,
    /// The new signing key, if this write is a rotation.
    pub next_key: Option<Signer>,
    tree: Tree,
    size: u64,
    signed_size: u64,
    _locks: Locks<'a>,
}

impl Writes {
    pub(crate) async fn begin(&self) -> Result<WriteTransaction<'_>> {
        Pause::must_be_resumed(self.home.folder())?;
        self.begin_while_paused().await
    }

    pub(crate) async fn begin_while_paused(&self) -> Result<WriteTransaction<'_>> {
        let (mut transaction, size, locks) = self.log.begin_verified().await?;
        self.must_be_trusted()?;
        self.refresh_memory(&mut transaction).await?;
        let (notices, claims, touched, change, write_backs, ends_outage) = Default::default();
        Ok(WriteTransaction {
            writes: self,
            transaction,
            moment: self.moment(),
            notices,
            map: self.tables.map.get(),
            claims,
            touched,
            change,
            write_backs,
            ends_outage,
            to_keep: Vec::new(),
            next_key: None,
            tree: Tree::default(),
            size,
            signed_size: size,
            _locks: locks,
        })
    }

    /// A consistent read snapshot of the database, checkpoint and key, which blocks no write.
    pub(crate) async fn read_snapshot(&self) -> Result<(Transaction, Prover, Arc<Signer>)> {
        let (_write, mut transaction) = (self.begin().await?, self.store.read().await?);
        transaction.log_size().await?;
        Ok((transaction, self.log.prover()?, self.home.signer()))
    }
}

impl WriteTransaction<'_> {
    /// A table's facts, after logging every event that elapsed time and new runs have caused.
    pub async fn settled(&mut self, fqn: &Fqn) -> Result<Facts> {
        self.update_graph().await?;
        self.touched.remove(&fqn.key());
        self.reach([fqn.key()]);
        self.settled_by_time(fqn).await
    }

    /// Like [`Self::settled`], for a write that has changed nothing of the table. Its summary stays, unless an event is due.
    pub async fn settled_by_time(&mut self, fqn: &Fqn) -> Result<Facts> {
        let facts = self.stored_facts(fqn).await?;
        self.catch_up(facts).await
    }

    pub fn reach(&mut self, keys: impl IntoIterator<Item = String>) {
        self.change.reached.extend(keys);
    }

    /// Records that a table's data was written, so that it is checked soon.
    pub fn note_write(&mut self, fqn: &Fqn) {
        // A run that began in the same millisecond may not have seen the new data.
        let at = self.writes.moment().now + chrono::TimeDelta::milliseconds(1);
        self.writes.tables.agenda.note_write(fqn, at);
        self.change.written.push((fqn.clone(), at));
    }

    /// Invalidates every table, for a change that may affect any of them.
    pub fn invalidate_all(&mut self) {
        self.change.reaches_all = true;
    }

    async fn stored_facts(&mut self, fqn: &Fqn) -> Result<Facts> {
        let dataset = self.transaction.dataset(fqn).await?.unwrap_or_else(|| Dataset::new(fqn.clone()));
        self.writes.tables.facts_on(&self.map, &mut self.transaction, dataset, self.moment).await
    }

    pub(crate) async fn catch_up(&mut self, mut facts: Facts) -> Result<Facts> {
        while let Some(event) = settle(&facts, self.moment) {
            self.record(&mut facts, Entry::SYSTEM, event).await?;
        }
        if facts.dataset.is_watched() {
            self.change.wakes.push((facts.dataset.fqn.clone(), facts.next_wake(self.moment)));
        }
        Ok(facts)
    }

    /// Runs a command against the table's state as read under the lock, and records every event that results.
    pub async fn command(&mut self, fqn: &Fqn, actor: &Actor, command: Command) -> Result<Facts> {
        let (mut facts, mut is_newly_certified) = (self.settled(fqn).await?, false);
        let events = decide(&facts, command, actor, self.moment)?;
        let is_approval = events.iter().any(|event| matches!(event, Event::Certified { .. }));
        self.notices.is_decided = is_approval;
        for event in events {
            self.record(&mut facts, &actor.email, event.clone()).await?;
            is_newly_certified |= matches!(event, Event::Certified { is_renewal: false, .. });
            if let Event::Certified { .. } | Event::Imported { .. } = event {
                let issued = certificate::issue(self, &facts, &event).await?;
                self.record(&mut facts, &actor.email, issued).await?;
            }
        }
        let facts = self.settled(fqn).await?;
        self.to_keep.extend((is_approval && facts.policy.keep_snapshot).then(|| facts.clone()));
        for other in facts
            .dataset
            .certified()
            .filter(|_| is_newly_certified)
            .map(|cert| &cert.terms.replaces[..])
            .unwrap_or_default()
        {
            let people = facts.dataset.people_and(facts.dataset.live().and_then(|cert| cert.requested_by.as_ref()));
            let new_id = next_id(&mut self.transaction, self.moment).await?;
            Box::pin(self.command(other, actor, Command::Supersede { new_id, by: fqn.clone(), people })).await?;
        }
        Ok(facts)
    }

    /// Logs an event of a table, applies it, and queues its notices.
    pub async fn record(&mut self, facts: &mut Facts, actor: &str, event: Event) -> Result<()> {
        let (before, fqn) = (facts.dataset.clone(), facts.dataset.fqn.clone());
        let entry = Entry { at: self.moment.now, actor: actor.to_owned(), table_fqn: Some(fqn.clone()), event };
        facts.dataset.apply(&entry);
        self.transaction.save_dataset(&facts.dataset).await?;
        self.change.saved.insert(fqn.key(), fqn.clone());
        self.reach([fqn.key()]);
        if self.map.note(&facts.dataset) {
            self.touched.extend(self.map.graph.below(&fqn.key()).into_iter().flatten().map(str::to_owned));
        }
        if let Event::ContractSet { .. } = entry.event {
            self.declare(&facts.dataset, actor).await?;
        }
        if before.renamed_to != facts.dataset.renamed_to {
            self.follow_rename(&facts.dataset, actor).await?;
        }
        if let Some(id) = entry.event.incident_id()
            && let Some(incident) = Incident::after(self.transaction.incident(id).await?, &entry, &fqn)
        {
            self.transaction.save_incident(&incident).await?;
        }
        let is_down = |dataset: &Dataset| dataset.logged_verdict.as_ref().is_some_and(|verdict| verdict.unreachable);
        self.ends_outage |= is_down(&before) && !is_down(&facts.dataset);
        if let Some(news) = news::of(&entry.event, &before, facts, self.ends_outage, self.moment) {
            let report = match &entry.event {
                Event::IncidentOpened { run, .. } => self.transaction.run(run).await?.and_then(|run| run.report),
                _ => None,
            };
            self.tell_with(news, facts, actor, report.as_ref()).await?;
        }
        for news in news::of_ended_proposals(&entry.event, &before, &facts.dataset) {
            self.tell(news, facts, actor).await?;
        }
        self.note_write_back(&before, &facts.dataset);
        self.call_hook(&entry.event, facts).await?;
        self.append(&entry).await
    }

    /// Opens a review of each given table that is certified, and returns their names.
    pub async fn open_reviews(
        &mut self,
        tables: Vec<Fqn>,
        actor: &str,
        trigger: Trigger,
        detail: &str,
    ) -> Result<Vec<String>> {
        let mut opened = Vec::new();
        for fqn in tables {
            let mut facts = self.settled(&fqn).await?;
            let Some(cert_id) = facts.dataset.certified().map(|cert| cert.cert_id.clone()) else { continue };
            let cause = facts.triggered(trigger, detail.to_owned(), self.moment.today());
            let event = facts.review_opened(cert_id, cause);
            self.record(&mut facts, actor, event).await?;
            self.settled(&fqn).await?;
            opened.push(fqn.to_string());
        }
        Ok(opened)
    }

    pub fn prover(&self) -> Result<Prover> {
        self.writes.log.prover()
    }

    /// Logs an event that is not about a table.
    pub async fn note(&mut self, actor: &str, event: Event) -> Result<()> {
        self.append(&Entry { at: self.moment.now, actor: actor.to_owned(), table_fqn: None, event }).await
    }

    /// The position that the next entry will have.
    pub fn next_position(&self) -> u64 {
        self.size
    }

    /// Logs an entry that changes no stored table.
    pub async fn append(&mut self, entry: &Entry) -> Result<()> {
        let (text, subtrees) =
            (serde_json::to_string(entry)?, self.tree.hashes(&mut self.transaction, 0..self.size).await?);
        self.transaction.add_entry(self.size, entry, &text).await?;
        for (node, hash) in merkle::append(self.size, &subtrees, merkle::leaf_hash(text.as_bytes())) {
            self.transaction.add_node(node.level, node.index, &hex::encode(hash)).await?;
            self.tree.add(node, hash);
        }
        self.size += 1;
        Ok(())
    }

    /// Commits, and stores the checkpoint before the caller can acknowledge anything.
    pub async fn commit(mut self) -> Result<()> {
        self.update_graph().await?;
        let mut settled = 0;
        while let Some(key) = self.touched.pop_first() {
            self.reach([key.clone()]);
            match self.map.table(&key).filter(|known| known.is_watched).map(|known| Fqn::clone(&known.fqn)) {
                // A table whose stored rows have been tampered with must not block a write to another table.
                Some(fqn)
                    if settled < MAX_SETTLED
                        && let Ok(facts) = self.stored_facts(&fqn).await =>
                {
                    self.catch_up(facts).await?;
                    settled += 1;
                }
                Some(fqn) => self.change.wakes.push((fqn, self.moment.now)),
                None => {}
            }
        }
        self.save_notices().await?;
        self.queue_write_back().await?;
        for (fqn, at) in &self.change.written {
            self.transaction.note_write(fqn, *at).await?;
        }
        let checkpoint = self.tree.checkpoint(&mut self.transaction, self.size).await?;
        let position = self.writes.add_to_journal(&mut self.transaction, &self.change).await?;
        let reserved =
            (self.size > self.signed_size).then(|| self.writes.home.write_intent(&checkpoint)).transpose()?;
        self.writes.tables.map.mark_stale();
        self.transaction.commit().await?;
        self.writes.tables.map.set(self.map.clone());
        match self.change.reaches_all {
            true => self.writes.search.cache.invalidate_all(&self.map),
            false => self.writes.search.cache.invalidate(self.change.reached.iter().map(String::as_str), &self.map),
        }
        self.writes.tables.agenda.follow(&self.change);
        self.writes.mark_applied(position);
        for facts in self.to_keep {
            let sources = self.writes.sources.clone();
            tokio::spawn(async move { sources.keep_snapshot(&facts).await });
        }
        match (reserved, self.next_key) {
            (_, Some(next)) => self.writes.home.activate_key(next, &checkpoint),
            (Some(reserved), None) => reserved.fill(checkpoint.sign(&self.writes.home.signer())),
            (None, None) => Ok(()),
        }
    }
}
