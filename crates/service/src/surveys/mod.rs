//! Surveys a whole source in the background, and keeps each table's findings and draft.

pub(crate) mod state;
pub(crate) mod work;

use crate::contracts::Contracts;
use crate::datasets::Datasets;
use crate::search::Search;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct Surveys uses (tables: Tables, sources: Sources, search: Search, writes: Writes, datasets: Datasets, contracts: Contracts) {}
}
