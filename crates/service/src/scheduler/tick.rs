//! The scheduler's tick: runs due checks and brings the log up to date. Badges turn amber without waiting for it.

use std::sync::atomic::Ordering;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_governance::Fqn;
use tokio::task::JoinHandle;

use crate::home::pause::Pause;
use crate::scheduler::Scheduler;
use crate::{Error, Result, locked};

/// How soon a table is revisited after its turn to run, or after updating it failed.
const PAUSE: TimeDelta = TimeDelta::minutes(1);
/// The tables that one write updates: few enough that no request waits long behind it.
const AT_ONCE: usize = 50;
/// A log of up to this many entries is audited before serving; a longer one is audited in the background.
const QUICKLY_AUDITED: u64 = 20_000;

/// Why the server runs a table's checks.
#[derive(Clone, Copy)]
enum Cause {
    Schedule,
    Change,
}

impl Scheduler {
    /// Ends the runs that the last server on this folder left unfinished, and puts every table on the agenda.
    ///
    /// A log that is not the signed one is refused. After any other fault the server starts, to say what is wrong.
    pub async fn recover(&self) -> Result<()> {
        Pause::must_be_resumed(self.home.folder())?;
        let (_, size, _) = self.log.begin_verified().await?;
        if size <= QUICKLY_AUDITED || self.must_be_trusted().is_err() {
            self.log.audit().await?;
        }
        self.is_start_deferred.store(self.must_be_trusted().is_err(), Ordering::Relaxed);
        if self.is_start_deferred.load(Ordering::Relaxed) { Ok(()) } else { self.start_work().await }
    }

    /// Fills the caches that the portal's lists read, so that no request has to.
    pub async fn prepare_pages(&self) -> Result<()> {
        self.search.warm().await?;
        self.search.prepare_tomorrow().await?;
        self.insights.pasts().await.map(drop)
    }

    /// Housekeeping, which runs a few times a day.
    pub async fn run_housekeeping(&self, is_first: bool) -> Result<()> {
        if !is_first {
            self.log.audit().await?;
        }
        self.publishing.sweep_catalogs().await?;
        self.runs.thin_runs().await?;
        self.runs.delete_old_history().await?;
        self.datasets.watch_versions().await
    }

    async fn start_work(&self) -> Result<()> {
        self.writes.begin().await?.commit().await?;
        self.renew_lease().await?;
        // On a shared store, unfinished runs may be another server's, and abandoned ones are taken over later.
        let unfinished =
            if self.store.is_shared() { Vec::new() } else { self.store.read().await?.unfinished_runs().await? };
        for id in unfinished {
            let run = self.store.read().await?.run(&id).await?;
            if let Some(mut run) = run {
                run.origin.interrupted = true;
                self.runs.fail_run(&run, "the server stopped during the run").await?;
            }
        }
        self.tables.wake_all(&mut self.store.read().await?).await?;
        self.admin.sync_policies().await
    }

    /// Does all that is due, and returns the tasks of the runs that it started. Dropping a task does not stop its run.
    pub async fn tick(&self) -> Vec<JoinHandle<()>> {
        let (moment, mut runs) = (self.moment(), Vec::new());
        if self.must_be_trusted().is_err() || self.is_stopping() {
            return runs;
        }
        let caught_up = self.writes.catch_up().await;
        match (self.is_store_down.swap(caught_up.is_err(), Ordering::Relaxed), caught_up) {
            (true, Ok(())) => tracing::info!("the database answers again"),
            (false, Ok(())) => {}
            (was_down, Err(error)) => {
                (!was_down).then(|| tracing::error!("the schedule waits: {error}"));
                return runs;
            }
        }
        if self.is_start_deferred.load(Ordering::Relaxed) {
            let started =
                self.start_work().await.inspect_err(|error| tracing::error!("the work cannot go on: {error}"));
            self.is_start_deferred.store(started.is_err(), Ordering::Relaxed);
        }
        if locked(&self.day).replace(moment.today()) != Some(moment.today()) {
            let synced = self.admin.sync_policies().await;
            synced.unwrap_or_else(|error| tracing::error!("the policies could not be logged: {error}"));
            let thinned = self.lineage.prune_lineage().await;
            thinned.unwrap_or_else(|error| tracing::error!("old lineage could not be thinned: {error}"));
        }
        if !self.tables.map.is_current() {
            let _ = self
                .writes
                .begin()
                .await
                .inspect_err(|error| tracing::error!("the lineage could not be read: {error}"));
        }
        if self.store.is_shared() {
            let taken = self.runs.take_over_runs().await;
            runs.extend(
                taken.inspect_err(|error| tracing::error!("runs could not be taken over: {error}")).unwrap_or_default(),
            );
        }
        self.catalogs.start_due_syncs();
        self.insights.store_uses().await.unwrap_or_else(|error| tracing::error!("uses could not be counted: {error}"));
        let due = self.tables.agenda.due(moment.now);
        for keys in due.into_iter().filter(|key| self.cluster.is_mine(key)).collect::<Vec<_>>().chunks(AT_ONCE) {
            let batch: Vec<_> =
                keys.iter().filter_map(|key| Some(Fqn::clone(&self.tables.map.get().table(key)?.fqn))).collect();
            // A run may wait for hours behind the others. Until it ends, only the passing of time needs another look.
            for (fqn, next_change) in self.update_each(&batch).await {
                self.tables.agenda.wake(&fqn, next_change);
                runs.extend(self.queue(fqn, Cause::Schedule));
            }
        }
        for (source, progress) in self.watcher.due(moment.now) {
            let scheduler = self.clone();
            runs.push(tokio::spawn(async move {
                let changed = scheduler.watcher.look(source, progress).await;
                futures::future::join_all(changed.into_iter().filter_map(|fqn| scheduler.queue(fqn, Cause::Change)))
                    .await;
            }));
        }
        runs
    }

    /// Starts a task that runs a table's checks when its turn comes, unless the table already has one.
    fn queue(&self, fqn: Fqn, cause: Cause) -> Option<JoinHandle<()>> {
        let scheduler = locked(&self.queued).insert(fqn.key()).then(|| self.clone())?;
        Some(tokio::spawn(async move {
            let checked = scheduler.check(&fqn, cause).await;
            checked.unwrap_or_else(|error| tracing::error!("{fqn} could not be checked: {error}"));
            locked(&scheduler.queued).remove(&fqn.key());
            scheduler.tables.agenda.wake_by(&fqn, scheduler.moment().now + PAUSE);
        }))
    }

    /// Updates all tables in one write or, if that fails, one at a time. A table that still fails counts as due.
    async fn update_each(&self, tables: &[Fqn]) -> Vec<(Fqn, DateTime<Utc>)> {
        if let Ok(due) = self.update(tables).await {
            return due;
        }
        let mut due = Vec::new();
        for fqn in tables {
            let alone = self.update(std::slice::from_ref(fqn)).await;
            due.extend(
                alone
                    .inspect_err(|error| tracing::error!("{fqn} could not be brought up to date: {error}"))
                    .unwrap_or(vec![(fqn.clone(), self.moment().now + PAUSE)]),
            );
        }
        due
    }

    /// Logs the changes due to elapsed time, and sends reminders. Returns the tables whose checks are due, each with
    /// when time alone may next change it.
    async fn update(&self, tables: &[Fqn]) -> Result<Vec<(Fqn, DateTime<Utc>)>> {
        let (mut write, mut due) = (self.writes.begin().await?, Vec::new());
        for fqn in tables {
            let facts = write.settled_by_time(fqn).await?;
            write.remind_overdue(&facts).await?;
            due.extend(
                facts
                    .next_check()
                    .is_some_and(|at| at <= write.moment.now)
                    .then(|| (fqn.clone(), facts.next_change(write.moment))),
            );
        }
        write.commit().await.map(|()| due)
    }

    async fn check(&self, fqn: &Fqn, cause: Cause) -> Result<()> {
        let _source_permit = self.limiter.take(self.settings().source(&fqn.source)).await;
        let _permit = self.permits.acquire().await.map_err(Error::internal)?;
        match cause {
            Cause::Schedule => self.runs.run_if_due(fqn).await,
            Cause::Change => self.watcher.measure(fqn).await,
        }
    }
}
