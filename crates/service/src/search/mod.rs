//! A cached summary of every table, for lists and for search.

pub(crate) mod cache;
pub(crate) mod ranking;
pub(crate) mod summary;

use crate::sources::Sources;
use crate::tables::Tables;

feature! {
    pub struct Search uses (tables: Tables, sources: Sources) {
        pub(crate) cache: cache::Cache,
    }
}
