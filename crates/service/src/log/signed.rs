//! Checks that the log in the database matches the checkpoint: the size and root hash that the server last signed.

use std::cmp::Ordering;
use std::fs::File;
use std::time::Duration;

use hallmark_proof::Checkpoint;
use hallmark_store::Transaction;
use tokio::sync::MutexGuard;

use crate::log::Log;
use crate::log::tree::Tree;
use crate::{Error, Result};

impl Log {
    /// Takes the write locks and checks the log against its checkpoint. Returns a transaction and the log's size.
    pub(crate) async fn begin_verified(&self) -> Result<(Transaction, u64, Locks<'_>)> {
        let acquire = async {
            let queued = self.writing.lock().await;
            self.home.lock_log().await.map(|file| (file, queued))
        };
        // Another server may hang in the middle of its write.
        let locks = match self.store.is_shared() {
            true => tokio::time::timeout(LONGEST_WAIT, acquire).await.map_err(|_| Error::StoreUnavailable)??,
            false => acquire.await?,
        };
        let mut transaction = self.store.write().await?;
        let size = transaction.log_size().await?;
        let found = Tree::default().checkpoint(&mut transaction, size).await?;
        self.must_be_signed(&found)?;
        self.finish_rotation(&mut transaction, &found).await?;
        Ok((transaction, size, locks))
    }

    /// Whether the log that a read sees is exactly the signed one. If not, a write is under way, or will find a fault.
    pub(crate) async fn is_signed(&self, transaction: &mut Transaction) -> Result<bool> {
        let size = transaction.log_size().await?;
        let found = Tree::default().checkpoint(transaction, size).await?;
        Ok(self.home.checkpoint().is_ok_and(|(signed, _)| signed == found))
    }

    /// Stops the server if the log is not the signed one, except for a last commit that a crash left unsigned.
    fn must_be_signed(&self, found: &Checkpoint) -> Result<()> {
        let (signed, _) = self.home.checkpoint()?;
        let cause = match found.size.cmp(&signed.size) {
            _ if *found == signed => return Ok(()),
            Ordering::Greater if self.home.was_intended(found) => return self.home.store_checkpoint(found),
            Ordering::Greater => "it has entries that this server did not write",
            Ordering::Less => "it has been rolled back; if that is meant, `hallmark resume` logs it and continues",
            Ordering::Equal => "it has been edited",
        };
        let fault = format!("its log has {} entries and the signed one has {}: {cause}", found.size, signed.size);
        self.mark_untrusted(&fault);
        Err(Error::Tampered(fault))
    }
}

/// How long to wait for the write locks on a shared store.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(40);

pub(crate) type Locks<'a> = (File, MutexGuard<'a, ()>);
