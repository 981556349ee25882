//! Tells a pipeline whether it may use a table now.

mod digests;
mod policy;
pub(crate) mod requests;
mod upstream;

use std::collections::HashMap;
use std::sync::Mutex;

use crate::datasets::Datasets;
use crate::insights::Insights;
use crate::log::Log;
use crate::runs::Runs;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct Gate uses (log: Log, tables: Tables, sources: Sources, writes: Writes, datasets: Datasets, runs: Runs, insights: Insights) {
        /// By table key.
        digests: Mutex<HashMap<String, digests::Remembered>>,
    }
}
