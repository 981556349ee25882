//! Runs a table's checks, and records the result.

pub(crate) mod changes;
pub(crate) mod checks;
pub(crate) mod expiry;
pub(crate) mod leases;
pub(crate) mod replay;
pub(crate) mod reported;
pub(crate) mod thinning;
pub(crate) mod upstream;

use crate::datasets::Datasets;
use crate::log::Log;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct Runs uses (log: Log, tables: Tables, sources: Sources, writes: Writes, datasets: Datasets) {}
}
