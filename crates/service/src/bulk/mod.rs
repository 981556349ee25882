//! Many tables at once: the board of their progress, and actions on a selection of them.

pub(crate) mod actions;
pub(crate) mod board;
mod selection;

use crate::certification::Certifications;
use crate::contracts::Contracts;
use crate::datasets::Datasets;
use crate::log::Log;
use crate::runs::Runs;
use crate::search::Search;
use crate::surveys::Surveys;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct Bulk uses (
        log: Log, tables: Tables, search: Search, writes: Writes, datasets: Datasets, runs: Runs,
        certification: Certifications, contracts: Contracts, surveys: Surveys
    ) {}
}
