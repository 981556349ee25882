//! The one way to change anything that the log tells of: events, their effects and their entries commit together.

use std::cmp::Ordering;
use std::fs::File;
use std::ops::Range;

use hallmark_governance::{Actor, Command, Dataset, Entry, Event, Facts, Fqn, Moment, decide, settle};
use hallmark_proof::Checkpoint;
use hallmark_proof::merkle::{self, Hash};
use hallmark_store::Transaction;
use tokio::sync::MutexGuard;

use crate::{App, Error, Result, certificates};

/// A write in progress. While it lasts nothing else writes, in this process or another.
pub(crate) struct Ledger<'a> {
    pub app: &'a App,
    pub transaction: Transaction,
    pub moment: Moment,
    size: u64,
    signed_size: u64,
    _locks: (File, MutexGuard<'a, ()>),
}

impl App {
    pub(crate) async fn ledger(&self) -> Result<Ledger<'_>> {
        let queued = self.writing.lock().await;
        let locks = (self.home.lock_log().await?, queued);
        let mut transaction = self.store.write().await?;
        let size = transaction.log_size().await?;
        self.vouch_for(&Checkpoint { size, root: root(&mut transaction, 0..size).await? })?;
        Ok(Ledger { app: self, transaction, moment: self.moment(), size, signed_size: size, _locks: locks })
    }

    /// Refuses a log that is not the signed one. The exception is one last commit that a crash left unsigned.
    fn vouch_for(&self, found: &Checkpoint) -> Result<()> {
        let (signed, _) = self.home.checkpoint()?;
        let cause = match found.size.cmp(&signed.size) {
            _ if *found == signed => return Ok(()),
            Ordering::Greater if self.home.was_intended(found) => return self.home.store_checkpoint(found),
            Ordering::Greater => "it has entries that this server did not write",
            Ordering::Less => "it has been rolled back",
            Ordering::Equal => "it has been edited",
        };
        Err(Error::Tampered(format!(
            "its log has {} entries and the signed one has {}: {cause}",
            found.size, signed.size
        )))
    }

    pub(crate) async fn facts(&self, transaction: &mut Transaction, dataset: Dataset) -> Result<Facts> {
        let (evidence, is_in_source) =
            (transaction.evidence(&dataset).await?, self.config.source(&dataset.fqn.source).is_some());
        Ok(Facts { dataset, evidence, policy: self.config.policy.clone(), is_in_source })
    }

    /// The facts of a table, of which nothing need be stored yet.
    pub(crate) async fn facts_of(&self, transaction: &mut Transaction, fqn: &Fqn) -> Result<Facts> {
        let dataset = transaction.dataset(fqn).await?.unwrap_or_else(|| Dataset::new(fqn.clone()));
        self.facts(transaction, dataset).await
    }
}

impl Ledger<'_> {
    /// A table's facts, once the log has all that time and runs have done to it.
    pub async fn settled(&mut self, fqn: &Fqn) -> Result<Facts> {
        let mut facts = self.app.facts_of(&mut self.transaction, fqn).await?;
        while let Some(event) = settle(&facts, self.moment) {
            self.record(&mut facts, Entry::SYSTEM, event).await?;
        }
        Ok(facts)
    }

    /// Decides a command on facts that were read under the lock, and records all that follows from it.
    pub async fn command(&mut self, fqn: &Fqn, actor: &Actor, command: Command) -> Result<Facts> {
        let mut facts = self.settled(fqn).await?;
        for event in decide(&facts, command, actor, self.moment)? {
            self.record(&mut facts, &actor.email, event.clone()).await?;
            if let Event::Certified { .. } = event {
                let issued = certificates::issue(self, &facts, &event).await?;
                self.record(&mut facts, &actor.email, issued).await?;
            }
        }
        self.settled(fqn).await
    }

    /// The position that the next entry will have.
    pub fn next_position(&self) -> u64 {
        self.size
    }

    pub async fn append(&mut self, entry: &Entry) -> Result<()> {
        let (text, subtrees) = (serde_json::to_string(entry)?, hashes(&mut self.transaction, 0..self.size).await?);
        self.transaction.add_entry(self.size, entry.table_fqn.as_ref(), &text).await?;
        for (node, hash) in merkle::append(self.size, &subtrees, merkle::leaf_hash(text.as_bytes())) {
            self.transaction.add_node(node.level, node.index, &hex::encode(hash)).await?;
        }
        self.size += 1;
        Ok(())
    }

    /// Commits, and stores the checkpoint before the caller can acknowledge anything.
    pub async fn commit(mut self) -> Result<()> {
        if self.size == self.signed_size {
            return Ok(self.transaction.commit().await?);
        }
        let checkpoint = Checkpoint { size: self.size, root: root(&mut self.transaction, 0..self.size).await? };
        self.app.home.intend(&checkpoint)?;
        self.transaction.commit().await?;
        self.app.home.store_checkpoint(&checkpoint)
    }

    async fn record(&mut self, facts: &mut Facts, actor: &str, event: Event) -> Result<()> {
        let entry =
            Entry { at: self.moment.now, actor: actor.to_owned(), table_fqn: Some(facts.dataset.fqn.clone()), event };
        facts.dataset.apply(&entry);
        self.transaction.save_dataset(&facts.dataset).await?;
        self.append(&entry).await
    }
}

pub(crate) async fn inclusion_proof(transaction: &mut Transaction, position: u64, size: u64) -> Result<Vec<Hash>> {
    let mut proof = Vec::new();
    for part in merkle::inclusion_path(position, size) {
        proof.push(root(transaction, part).await?);
    }
    Ok(proof)
}

async fn root(transaction: &mut Transaction, leaves: Range<u64>) -> Result<Hash> {
    Ok(merkle::root(&hashes(transaction, leaves).await?))
}

async fn hashes(transaction: &mut Transaction, leaves: Range<u64>) -> Result<Vec<Hash>> {
    let mut hashes = Vec::new();
    for node in merkle::subtrees(leaves) {
        let hash =
            transaction.node(node.level, node.index).await?.and_then(|hash| hex::decode(hash).ok()?.try_into().ok());
        hashes.push(hash.ok_or_else(|| Error::Tampered("a hash of its log is missing".to_owned()))?);
    }
    Ok(hashes)
}
