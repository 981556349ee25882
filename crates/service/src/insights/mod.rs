//! What certification has changed for the company, and which certified tables look neglected.

pub(crate) mod outcomes;

use crate::sources::Sources;
use crate::tables::Tables;

feature! {
    pub struct Insights uses (tables: Tables, sources: Sources) {
        pasts: outcomes::Pasts,
    }
}
