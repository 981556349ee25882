//! Requests, decisions, certificates and imports of certifications.

pub(crate) mod certificates;
pub(crate) mod decisions;
pub(crate) mod import;

use crate::datasets::Datasets;
use crate::log::Log;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct Certifications uses (log: Log, tables: Tables, sources: Sources, writes: Writes, datasets: Datasets) {}
}
