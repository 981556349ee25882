//! Sources, policies, signing keys, backups and health.

pub(crate) mod backup;
pub(crate) mod doctor;
pub(crate) mod handover;
pub(crate) mod health;
pub(crate) mod keys;
pub(crate) mod policies;
pub(crate) mod restored_access;
pub(crate) mod resume;
pub(crate) mod settings;
pub(crate) mod store_move;

use crate::identity::Accounts;
use crate::log::Log;
use crate::search::Search;
use crate::sources::Sources;
use crate::tables::Tables;
use crate::writes::Writes;

feature! {
    pub struct Admin uses (log: Log, tables: Tables, sources: Sources, search: Search, writes: Writes, identity: Accounts) {}
}
