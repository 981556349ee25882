//! Runs users' SQL under their rights and masks.

pub(crate) mod requests;
pub(crate) mod statement;

use crate::certification::Certifications;
use crate::datasets::Datasets;
use crate::gate::Gate;
use crate::insights::Insights;
use crate::search::Search;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct Queries uses (tables: Tables, sources: Sources, search: Search, writes: Writes, datasets: Datasets, certification: Certifications, insights: Insights, gate: Gate) {}
}
