//! What a source records about its tables and their use, which can be read without a scan.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct CatalogEntry {
    pub comment: Option<String>,
    /// By column name.
    pub column_comments: BTreeMap<String, String>,
    /// The account or role that owns it.
    pub owner: Option<String>,
    /// The source's estimates.
    pub rows: Option<u64>,
    pub bytes: Option<u64>,
}

/// A statement in an engine's query history. It may hold literals, so it is never stored or sent anywhere.
pub struct PastQuery {
    pub sql: String,
    pub user: Option<String>,
    /// The schema of the names that have none.
    pub schema: Option<String>,
    pub runs: u64,
    /// Whether the account that Hallmark connects with ran it.
    pub is_own: bool,
}
