//! Keeps catalogs and dashboard tools in step with the badges, and learns from them what they know.

pub(crate) mod dashboards;
pub(crate) mod import;
mod matching;
pub(crate) mod sync;

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use chrono::{DateTime, Utc};

use crate::datasets::Datasets;
use crate::identity::Accounts;
use crate::search::Search;
use crate::sources::Sources;
use crate::surveys::Surveys;
use crate::tables::Tables;
use crate::writes::Writes;

/// A catalog's assets as they were last listed. Its lock allows one session at a time, which is all that Tableau does.
type Listed = Arc<tokio::sync::Mutex<Option<Vec<matching::Matched>>>>;

feature! {
    pub struct Catalogs uses (tables: Tables, sources: Sources, search: Search, writes: Writes, identity: Accounts, datasets: Datasets, surveys: Surveys) {
        listed: Mutex<HashMap<String, Listed>>,
        /// When each catalog is next read whole.
        due: Mutex<HashMap<String, DateTime<Utc>>>,
        has_started: AtomicBool,
    }
}
