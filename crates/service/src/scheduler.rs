//! What a server does by itself. No badge waits for this to turn amber: it runs checks, and brings the log up to date.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use chrono::{DateTime, NaiveDate, TimeDelta, Utc};
use hallmark_governance::Fqn;
use hallmark_store::Transaction;
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::fleet::Change;
use crate::resuming::Pause;
use crate::{App, Error, Result, locked};

/// How soon a table is looked at again while its run waits, or after attending to it failed.
const PAUSE: TimeDelta = TimeDelta::minutes(1);
/// The tables that one write attends to: few enough that no request waits long behind it.
const AT_ONCE: usize = 50;
/// A log of up to this many entries is audited before the server answers anything, and a longer one meanwhile.
const QUICKLY_AUDITED: u64 = 20_000;

pub(crate) struct Agenda {
    /// When each stored table next needs attention, by its key. This is derived, so it is not stored.
    wakes: Mutex<HashMap<Arc<str>, DateTime<Utc>>>,
    queued: Mutex<HashSet<String>>,
    /// When lineage last said that each table was written.
    written: Mutex<HashMap<Arc<str>, DateTime<Utc>>>,
    /// One fewer than all the places for runs, so that a person never waits behind the schedule.
    places: Semaphore,
    turns: crate::runs::Turns,
    day: Mutex<Option<NaiveDate>>,
    /// Whether the server started after an audit had failed, and has yet to take up its work.
    is_held_up: AtomicBool,
    /// Whether the database was away at the last tick.
    is_cut_off: AtomicBool,
}

impl Agenda {
    pub fn new(places: usize) -> Self {
        Self {
            wakes: Mutex::default(),
            queued: Mutex::default(),
            written: Mutex::default(),
            places: Semaphore::new(places - 1),
            turns: Default::default(),
            day: Mutex::default(),
            is_held_up: AtomicBool::default(),
            is_cut_off: AtomicBool::default(),
        }
    }

    pub fn note_write(&self, fqn: &Fqn, at: DateTime<Utc>) {
        locked(&self.written).insert(fqn.key().into(), at);
        locked(&self.wakes).entry(fqn.key().into()).and_modify(|wake| *wake = at.min(*wake));
    }

    /// Takes in a write that has committed.
    pub fn follow(&self, change: &Change) {
        change.wakes.iter().for_each(|(fqn, at)| self.wake(fqn, *at));
        change.written.iter().for_each(|(fqn, at)| self.note_write(fqn, *at));
    }

    /// The keys of those that need attention, the one that has waited longest first.
    fn due(&self, now: DateTime<Utc>) -> Vec<Arc<str>> {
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

impl App {
    /// Ends the runs that the last server on this folder left unfinished, and puts every table on the agenda.
    ///
    /// A log that is not the signed one is refused. After any other fault the server starts, to say what is wrong.
    pub async fn recover(&self) -> Result<()> {
        Pause::must_be_over(self.home.folder())?;
        let (_, size, _) = self.vouched().await?;
        if size <= QUICKLY_AUDITED || self.must_be_trusted().is_err() {
            self.audit().await?;
        }
        self.agenda.is_held_up.store(self.must_be_trusted().is_err(), Ordering::Relaxed);
        if self.agenda.is_held_up.load(Ordering::Relaxed) { Ok(()) } else { self.take_up_work().await }
    }

    /// What is done a few times a day, apart from the schedule.
    pub async fn keep_house(&self, is_first: bool) -> Result<()> {
        if !is_first {
            self.audit().await?;
        }
        self.sweep_catalogs().await?;
        self.thin_runs().await?;
        self.watch_versions().await
    }

    async fn take_up_work(&self) -> Result<()> {
        self.ledger().await?.commit().await?;
        self.renew_lease().await?;
        // On a shared store they may be another's, and those that are not will be taken over.
        let unfinished =
            if self.store.is_shared() { Vec::new() } else { self.store.read().await?.unfinished_runs().await? };
        for id in unfinished {
            let run = self.store.read().await?.run(&id).await?;
            if let Some(mut run) = run {
                run.origin.interrupted = true;
                self.finish_run(&run, Err("the server stopped during the run".to_owned())).await?;
            }
        }
        self.wake_all(&mut self.store.read().await?).await?;
        self.attend_to_policies().await
    }

    /// For a server that does not know what it has missed.
    pub(crate) async fn wake_all(&self, transaction: &mut Transaction) -> Result<()> {
        let (writes, map) = (transaction.writes().await?, self.map.get());
        locked(&self.agenda.written).extend(writes.into_iter().map(|(key, at)| (map.share_key(&key), at)));
        locked(&self.agenda.wakes).extend(map.keys().map(|key| (map.share_key(key), DateTime::UNIX_EPOCH)));
        Ok(())
    }

    /// Does all that is due, and gives the runs that it has begun. They go on if these are dropped.
    pub async fn tick(&self) -> Vec<JoinHandle<()>> {
        let (moment, mut runs) = (self.moment(), Vec::new());
        if self.must_be_trusted().is_err() || self.is_stopping() {
            return runs;
        }
        let caught_up = self.catch_up().await;
        match (self.agenda.is_cut_off.swap(caught_up.is_err(), Ordering::Relaxed), caught_up) {
            (true, Ok(())) => tracing::info!("the database answers again"),
            (false, Ok(())) => {}
            (was_cut_off, Err(error)) => {
                (!was_cut_off).then(|| tracing::error!("the schedule waits: {error}"));
                return runs;
            }
        }
        if self.agenda.is_held_up.load(Ordering::Relaxed) {
            let taken_up =
                self.take_up_work().await.inspect_err(|error| tracing::error!("the work cannot go on: {error}"));
            self.agenda.is_held_up.store(taken_up.is_err(), Ordering::Relaxed);
        }
        if locked(&self.agenda.day).replace(moment.today()) != Some(moment.today()) {
            self.attend_to_policies()
                .await
                .unwrap_or_else(|error| tracing::error!("the policies could not be logged: {error}"));
            self.thin_lineage()
                .await
                .unwrap_or_else(|error| tracing::error!("old lineage could not be thinned: {error}"));
        }
        if !self.map.is_sure() {
            let _ = self.ledger().await.inspect_err(|error| tracing::error!("the lineage could not be read: {error}"));
        }
        if self.store.is_shared() {
            let taken = self.take_over_runs().await;
            runs.extend(
                taken.inspect_err(|error| tracing::error!("runs could not be taken over: {error}")).unwrap_or_default(),
            );
        }
        let (due, mut to_check) = (self.agenda.due(moment.now), Vec::new());
        for keys in due.into_iter().filter(|key| self.fleet.is_mine(key)).collect::<Vec<_>>().chunks(AT_ONCE) {
            let batch: Vec<_> =
                keys.iter().filter_map(|key| Some(Fqn::clone(&self.map.get().table(key)?.fqn))).collect();
            to_check.extend(self.attend_to_each(&batch).await);
        }
        for fqn in to_check {
            self.agenda.wake(&fqn, moment.now + PAUSE);
            if locked(&self.agenda.queued).insert(fqn.key()) {
                let app = self.clone();
                runs.push(tokio::spawn(async move {
                    app.check_if_due(&fqn)
                        .await
                        .unwrap_or_else(|error| tracing::error!("{fqn} could not be checked: {error}"));
                    locked(&app.agenda.queued).remove(&fqn.key());
                }));
            }
        }
        runs
    }

    /// Attends to all in one write or, if that fails, to each by itself. One that fails then is taken to be due.
    async fn attend_to_each(&self, tables: &[Fqn]) -> Vec<Fqn> {
        if let Ok(due) = self.attend(tables).await {
            return due;
        }
        let mut due = Vec::new();
        for fqn in tables {
            let alone = self.attend(std::slice::from_ref(fqn)).await;
            due.extend(
                alone
                    .inspect_err(|error| tracing::error!("{fqn} could not be brought up to date: {error}"))
                    .unwrap_or(vec![fqn.clone()]),
            );
        }
        due
    }

    /// Logs what time has done to tables, chases what is late, and gives those whose checks are due.
    async fn attend(&self, tables: &[Fqn]) -> Result<Vec<Fqn>> {
        let (mut ledger, mut due) = (self.ledger().await?, Vec::new());
        for fqn in tables {
            let facts = ledger.settled(fqn).await?;
            ledger.chase(&facts).await?;
            due.extend(facts.next_check().is_some_and(|at| at <= ledger.moment.now).then(|| fqn.clone()));
        }
        ledger.commit().await.map(|()| due)
    }

    async fn check_if_due(&self, fqn: &Fqn) -> Result<()> {
        let _own = self.agenda.turns.take(self.settings().source(&fqn.source)).await;
        let _place = self.agenda.places.acquire().await.map_err(Error::internal)?;
        self.run_if_due(fqn).await
    }
}
