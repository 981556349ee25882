//! Several servers on one store. On SQLite a server is alone, and none of this does anything.
//!
//! Each renews a lease. Those that have one divide the schedule among them by a hash, and each run and delivery is claimed
//! in a write, so that two who disagree for a moment about who is alive still do nothing twice.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use hallmark_proof::sha256;

use crate::runtime::Runtime;
use crate::{Result, locked, secrets};

pub(crate) struct Cluster {
    pub id: String,
    /// The servers that had a lease when this one last renewed its own.
    alive: Mutex<Vec<String>>,
    /// The runs that this server is at work on.
    pub running: Mutex<HashSet<String>>,
}

impl Cluster {
    pub fn new() -> Result<Self> {
        Ok(Self { id: secrets::random(8)?, alive: Mutex::default(), running: Mutex::default() })
    }

    /// Whether a table or a channel is this server's to attend to. When one dies, only its own go to others.
    pub fn is_mine(&self, subject: &str) -> bool {
        match &locked(&self.alive)[..] {
            [] | [_] => true,
            alive => alive.iter().max_by_key(|server| sha256(format!("{server} {subject}"))) == Some(&self.id),
        }
    }

    /// Whether nobody is at work on a run that is this server's.
    pub fn is_abandoned(&self, run: &str, server: Option<&String>) -> bool {
        match server {
            Some(own) if *own == self.id => !locked(&self.running).contains(run),
            other => other.is_none_or(|other| !locked(&self.alive).contains(other)) && self.is_mine(run),
        }
    }
}

impl Runtime {
    pub fn lease(&self) -> Duration {
        Duration::from_secs(self.config.lease_seconds.get().into())
    }

    /// To be called several times in each [`Runtime::lease`].
    pub async fn renew_lease(&self) -> Result<()> {
        if self.store.is_shared() {
            *locked(&self.cluster.alive) = self.store.renew(&self.cluster.id, self.lease()).await?;
        }
        Ok(())
    }

    /// Lets the others take over its work at once.
    pub(crate) async fn end_lease(&self) -> Result<()> {
        if self.store.is_shared() { Ok(self.store.leave(&self.cluster.id).await?) } else { Ok(()) }
    }

    pub fn runs_in_progress(&self) -> usize {
        locked(&self.cluster.running).len()
    }

    pub(crate) fn servers(&self) -> usize {
        locked(&self.cluster.alive).len().max(1)
    }
}
