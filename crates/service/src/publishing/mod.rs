//! Writes badges to data catalogs, and imports the certifications that they hold.

pub(crate) mod import;
pub(crate) mod write_back;

use crate::certification::Certifications;
use crate::identity::Accounts;
use crate::sources::Sources;
use crate::tables::Tables;

feature! {
    pub struct Publishing uses (tables: Tables, sources: Sources, identity: Accounts, certification: Certifications) {}
}
