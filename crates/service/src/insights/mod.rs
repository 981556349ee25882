//! Metrics on the effect of certification, and warning signs in certified tables.

pub(crate) mod outcomes;
pub(crate) mod reads;
mod uses;

use crate::sources::Sources;
use crate::tables::Tables;

feature! {
    pub struct Insights uses (tables: Tables, sources: Sources) {
        pasts: outcomes::Pasts,
        uses: std::sync::Mutex<uses::Uses>,
    }
}
