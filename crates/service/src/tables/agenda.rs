//! When each table next needs the scheduler.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use hallmark_governance::Fqn;
use hallmark_store::Transaction;
use serde::{Deserialize, Serialize};

use crate::tables::Tables;
use crate::{Result, locked};

/// When each stored table next needs the scheduler's attention. It is derived from the database, and not stored.
#[derive(Default)]
pub(crate) struct Agenda {
    /// By each table's key.
    wakes: Mutex<HashMap<Arc<str>, DateTime<Utc>>>,
    /// When lineage last said that each table was written.
    written: Mutex<HashMap<Arc<str>, DateTime<Utc>>>,
}

impl Agenda {
    pub fn note_write(&self, fqn: &Fqn, at: DateTime<Utc>) {
        locked(&self.written).insert(fqn.key().into(), at);
        locked(&self.wakes).entry(fqn.key().into()).and_modify(|wake| *wake = at.min(*wake));
    }

    /// Takes in a write that has committed.
    pub fn follow(&self, change: &Invalidation) {
        change.wakes.iter().for_each(|(fqn, at)| self.wake(fqn, *at));
        change.written.iter().for_each(|(fqn, at)| self.note_write(fqn, *at));
    }

    /// The keys of those that need attention, the one that has waited longest first.
    pub fn due(&self, now: DateTime<Utc>) -> Vec<Arc<str>> {
        let mut due: Vec<_> =
            locked(&self.wakes).iter().filter(|(_, at)| **at <= now).map(|(key, at)| (*at, key.clone())).collect();
        due.sort();
        due.into_iter().map(|(_, key)| key).collect()
    }

    pub fn written_at(&self, fqn: &Fqn) -> Option<DateTime<Utc>> {
        locked(&self.written).get(&*fqn.key()).copied()
    }

    pub fn wake(&self, fqn: &Fqn, at: DateTime<Utc>) {
        locked(&self.wakes).insert(fqn.key().into(), at);
    }
}

impl Tables {
    /// For a server that does not know what it has missed.
    pub(crate) async fn wake_all(&self, transaction: &mut Transaction) -> Result<()> {
        let (writes, map) = (transaction.writes().await?, self.map.get());
        locked(&self.agenda.written).extend(writes.into_iter().map(|(key, at)| (key.into(), at)));
        locked(&self.agenda.wakes).extend(map.keys().map(|key| (key.into(), DateTime::UNIX_EPOCH)));
        Ok(())
    }
}

/// What one write has outdated.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Invalidation {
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
