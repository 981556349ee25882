//! What a reviewer sees before deciding.

pub(crate) mod views;

use crate::certification::Certifications;
use crate::contracts::Contracts;
use crate::datasets::Datasets;
use crate::queries::Queries;
use crate::runs::Runs;
use crate::search::Search;

feature! {
    pub struct Reviews uses (search: Search, datasets: Datasets, runs: Runs, certification: Certifications, queries: Queries, contracts: Contracts) {}
}
