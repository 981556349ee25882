//! Drafts, proposals and versions of data contracts.

pub(crate) mod drafts;
pub(crate) mod folder;
pub(crate) mod proposals;
pub(crate) mod versions;

use crate::certification::Certifications;
use crate::datasets::Datasets;
use crate::queries::Queries;
use crate::runs::Runs;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct Contracts uses (tables: Tables, sources: Sources, writes: Writes, datasets: Datasets, runs: Runs, certification: Certifications, queries: Queries) {}
}
