//! When each table next needs the scheduler.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};
use hallmark_governance::Fqn;
use hallmark_store::Transaction;
use serde::{Deserialize, Serialize};

use crate::tables::Tables;
use crate::{Result, locked};

/// Each stored table's next wake-up time. Derived from the database, and not stored.
#[derive(Default)]
pub(crate) struct Agenda {
    /// By table key.
    wakes: Mutex<HashMap<Arc<str>, DateTime<Utc>>>,
    /// When lineage last said that each table was written.
    written: Mutex<HashMap<Arc<str>, DateTime<Utc>>>,
}

impl Agenda {
    pub fn note_write(&self, fqn: &Fqn, at: DateTime<Utc>) {
        locked(&self.written).insert(fqn.key().into(), at);
        locked(&self.wakes).entry(fqn.key().into()).and_modify(|wake| *wake = at.min(*wake));
    }

    /// Applies a committed write.
    pub fn follow(&self, change: &Invalidation) {
        change.wakes.iter().for_each(|(fqn, at)| self.wake(fqn, *at));
        change.written.iter().for_each(|(fqn, at)| self.note_write(fqn, *at));
    }

    /// The keys of the tables that are due, longest waiting first.
    pub fn due(&self, now: DateTime<Utc>) -> Vec<Arc<str>> {
        let mut due: Vec<_> =
            locked(&self.wakes).iter().filter(|(_, at)| **at <= now).map(|(key, at)| (*at, key.clone())).collect();
        due.sort();
        due.into_iter().map(|(_, key)| key).collect()
    }

    pub fn written_at(&self, fqn: &Fqn) -> Option<DateTime<Utc>> {
        locked(&self.written).get(&*fqn.key()).copied()
    }

    /// Like [`Self::wake`], but keeps an earlier time.
    pub fn wake_by(&self, fqn: &Fqn, at: DateTime<Utc>) {
        locked(&self.wakes).entry(fqn.key().into()).and_modify(|wake| *wake = at.min(*wake)).or_insert(at);
    }

    pub fn wake(&self, fqn: &Fqn, at: DateTime<Utc>) {
        locked(&self.wakes).insert(fqn.key().into(), at);
    }
}

impl Tables {
    /// Marks every table as due, for a server that may have missed writes.
    pub(crate) async fn wake_all(&self, transaction: &mut Transaction) -> Result<()> {
        let (writes, map) = (transaction.writes().await?, self.map.get());
        locked(&self.agenda.written).extend(writes.into_iter().map(|(key, at)| (key.into(), at)));
        locked(&self.agenda.wakes).extend(map.keys().map(|key| (key.into(), DateTime::UNIX_EPOCH)));
        Ok(())
    }
}

/// The in-memory state that one write makes stale.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Invalidation {
    /// The keys of the tables whose summaries are stale.
    pub reached: BTreeSet<String>,
    /// Whether the write may affect any table, or the settings.
    pub reaches_all: bool,
    /// The tables that the write saved.
    pub saved: BTreeMap<String, Fqn>,
    /// The subjects, such as jobs, whose current lineage claim changed.
    pub subjects: BTreeSet<String>,
    /// The next wake-up time of each table that the write evaluated.
    pub wakes: Vec<(Fqn, DateTime<Utc>)>,
    /// When lineage reported each table as written.
    pub written: Vec<(Fqn, DateTime<Utc>)>,
}
