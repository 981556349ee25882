//! Several servers on one store. On SQLite a server is alone, and none of this does anything.
//!
//! Each renews a lease. Those that have one divide the schedule among them by a hash, and each run and delivery is claimed
//! in a write, so that two who disagree for a moment about who is alive still do nothing twice.

mod journal;
mod question;

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::Duration;

use hallmark_proof::sha256;
pub(crate) use journal::Change;
use question::Question;

use crate::{App, Result, locked, secrets};

/// How long a request waits to share its look at the journal with others.
const SHARING: Duration = Duration::from_millis(20);

pub(crate) struct Fleet {
    pub id: String,
    /// The servers that had a lease when this one last renewed its own.
    alive: Mutex<Vec<String>>,
    /// The runs that this server is at work on.
    pub running: Mutex<HashSet<String>>,
    /// The journal's last entry that this server's memory takes in.
    seen: Mutex<Option<u64>>,
    /// The size that the checkpoint gives, and then the end of the journal and the size of the log.
    ends: Question<(Option<u64>, (u64, u64))>,
}

impl Fleet {
    pub fn new() -> Result<Self> {
        Ok(Self {
            id: secrets::random(8)?,
            alive: Mutex::default(),
            running: Mutex::default(),
            seen: Mutex::default(),
            ends: Question::new(SHARING),
        })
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

impl App {
    pub fn lease(&self) -> Duration {
        Duration::from_secs(self.config.lease_seconds.get().into())
    }

    /// To be called several times in each [`App::lease`].
    pub async fn renew_lease(&self) -> Result<()> {
        if self.store.is_shared() {
            *locked(&self.fleet.alive) = self.store.renew(&self.fleet.id, self.lease()).await?;
        }
        Ok(())
    }

    /// Lets the others take over its work at once.
    pub(crate) async fn end_lease(&self) -> Result<()> {
        if self.store.is_shared() { Ok(self.store.leave(&self.fleet.id).await?) } else { Ok(()) }
    }

    pub fn runs_in_progress(&self) -> usize {
        locked(&self.fleet.running).len()
    }

    pub(crate) fn servers(&self) -> usize {
        locked(&self.fleet.alive).len().max(1)
    }
}
