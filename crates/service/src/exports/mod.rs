//! Exports for auditors: Change History, recorded reports, past states and audit packs.

pub(crate) mod as_of;
pub(crate) mod changes;
pub(crate) mod packs;
pub(crate) mod reports;

use crate::datasets::Datasets;
use crate::lineage::LineageService;
use crate::log::Log;
use crate::queries::Queries;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct Exports uses (log: Log, tables: Tables, sources: Sources, writes: Writes, datasets: Datasets, lineage: LineageService, queries: Queries) {}
}
