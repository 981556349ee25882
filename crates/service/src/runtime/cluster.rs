//! Coordinates several servers on one PostgreSQL store. On SQLite there is one server, and this does nothing.
//!
//! Each server renews a lease, and those with a lease divide the schedule by a hash. Each run and delivery is claimed
//! in a write, so nothing is done twice even if servers briefly disagree about which are alive.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hallmark_proof::sha256;

use crate::runtime::Runtime;
use crate::{Result, locked, secrets};

pub(crate) struct Cluster {
    pub id: String,
    /// The servers that had a lease when this one last renewed its own.
    alive: Mutex<Vec<String>>,
    /// The runs and surveys in progress on this server.
    running: Arc<Mutex<HashSet<String>>>,
}

/// Marks a run or a survey as in progress on this server until dropped.
pub(crate) struct WorkGuard(Arc<Mutex<HashSet<String>>>, String);

impl Drop for WorkGuard {
    fn drop(&mut self) {
        locked(&self.0).remove(&self.1);
    }
}

impl Cluster {
    pub fn new() -> Result<Self> {
        Ok(Self { id: secrets::random(8)?, alive: Mutex::default(), running: Arc::default() })
    }

    pub fn working_on(&self, id: &str) -> WorkGuard {
        locked(&self.running).insert(id.to_owned());
        WorkGuard(self.running.clone(), id.to_owned())
    }

    /// Whether this server handles a table or channel. Rendezvous hashing moves only a dead server's share.
    pub fn is_mine(&self, subject: &str) -> bool {
        match &locked(&self.alive)[..] {
            [] | [_] => true,
            alive => alive.iter().max_by_key(|server| sha256(format!("{server} {subject}"))) == Some(&self.id),
        }
    }

    /// Whether `server` may still be working on a run or a survey.
    pub fn is_working(&self, server: &String, run: &str) -> bool {
        if *server == self.id { locked(&self.running).contains(run) } else { locked(&self.alive).contains(server) }
    }

    /// Whether no live server is working on a run, and this server should take it over.
    pub fn is_abandoned(&self, run: &str, server: Option<&String>) -> bool {
        match server {
            Some(id) if *id == self.id => !locked(&self.running).contains(run),
            other => other.is_none_or(|other| !locked(&self.alive).contains(other)) && self.is_mine(run),
        }
    }
}

impl Runtime {
    pub fn lease(&self) -> Duration {
        Duration::from_secs(self.config.lease_seconds.get().into())
    }

    /// Call several times per [`Runtime::lease`].
    pub async fn renew_lease(&self) -> Result<()> {
        if self.store.is_shared() {
            *locked(&self.cluster.alive) = self.store.renew(&self.cluster.id, self.lease()).await?;
        }
        Ok(())
    }

    /// Lets the other servers take over this server's work immediately.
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
