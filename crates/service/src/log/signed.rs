//! Checks that the log in the database is the one that the server last signed.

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
    /// Takes the locks, and gives a write on a log that is the signed one, with its size.
    pub(crate) async fn vouched(&self) -> Result<(Transaction, u64, Locks<'_>)> {
        let turn = async {
            let queued = self.writing.lock().await;
            self.home.lock_log().await.map(|file| (file, queued))
        };
        // Another server may hang in the middle of its write.
        let locks = match self.store.is_shared() {
            true => tokio::time::timeout(LONGEST_WAIT, turn).await.map_err(|_| Error::StoreUnavailable)??,
            false => turn.await?,
        };
        let mut transaction = self.store.write().await?;
        let size = transaction.log_size().await?;
        let found = Tree::default().checkpoint(&mut transaction, size).await?;
        self.vouch_for(&found)?;
        self.settle_key(&mut transaction, &found).await?;
        Ok((transaction, size, locks))
    }

    /// Refuses a log that is not the signed one, and stands still. The exception is one last commit that a crash left unsigned.
    fn vouch_for(&self, found: &Checkpoint) -> Result<()> {
        let (signed, _) = self.home.checkpoint()?;
        let cause = match found.size.cmp(&signed.size) {
            _ if *found == signed => return Ok(()),
            Ordering::Greater if self.home.was_intended(found) => return self.home.store_checkpoint(found),
            Ordering::Greater => "it has entries that this server did not write",
            Ordering::Less => "it has been rolled back; if that is meant, `hallmark resume` logs it and goes on",
            Ordering::Equal => "it has been edited",
        };
        let fault = format!("its log has {} entries and the signed one has {}: {cause}", found.size, signed.size);
        self.stand_still(&fault);
        Err(Error::Tampered(fault))
    }
}

/// For a turn to write, where there are several servers.
pub(crate) const LONGEST_WAIT: Duration = Duration::from_secs(40);

pub(crate) type Locks<'a> = (File, MutexGuard<'a, ()>);
