//! Ingests lineage events, and shows what is upstream and downstream of a table.

pub(crate) mod intake;
pub(crate) mod marks;
pub(crate) mod sql_files;
pub(crate) mod surroundings;
pub(crate) mod views;

use crate::search::Search;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct LineageService uses (tables: Tables, sources: Sources, search: Search, writes: Writes) {}
}
