//! What the server does by itself: scheduled runs and housekeeping.

pub(crate) mod tick;

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;

use chrono::NaiveDate;
use tokio::sync::Semaphore;

use crate::admin::Admin;
use crate::catalogs::Catalogs;
use crate::datasets::Datasets;
use crate::insights::Insights;
use crate::lineage::LineageService;
use crate::log::Log;
use crate::publishing::Publishing;
use crate::runs::Runs;
use crate::runtime::parallel_jobs;
use crate::search::Search;
use crate::sources::limiter::SourceLimiter;
use crate::tables::Tables;
use crate::watch::Watcher;
use crate::writes::Writes;

feature! {
    pub struct Scheduler uses (log: Log, tables: Tables, watcher: Watcher, search: Search, writes: Writes, datasets: Datasets, lineage: LineageService, runs: Runs, insights: Insights, publishing: Publishing, catalogs: Catalogs, admin: Admin) {
        /// The keys of the tables whose scheduled run waits or is in progress.
        queued: Mutex<HashSet<String>>,
        /// One fewer than the limit on all runs, so that a person never waits behind the schedule.
        permits: Semaphore = Semaphore::new(parallel_jobs() - 1),
        limiter: SourceLimiter,
        day: Mutex<Option<NaiveDate>>,
        /// Whether the server started after a failed audit, and has not begun its work yet.
        is_start_deferred: AtomicBool,
        /// Whether the database was unreachable at the last tick.
        is_store_down: AtomicBool,
    }
}
