//! Per-table use cases: views, settings, consumers, incidents and the redaction of reports.

pub(crate) mod backfills;
pub(crate) mod consumers;
pub(crate) mod detail;
pub(crate) mod diagnosis;
pub(crate) mod diff;
pub(crate) mod incidents;
pub(crate) mod redaction;
pub(crate) mod retention;
pub(crate) mod settings;
pub(crate) mod tasks;
pub(crate) mod views;

use crate::search::Search;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct Datasets uses (tables: Tables, sources: Sources, search: Search, writes: Writes) {
        retentions: retention::Retentions,
    }
}
