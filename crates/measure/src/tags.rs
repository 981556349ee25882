//! What a catalog says about a table, apart from its data.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The tag behind Unity Catalog's own checkmark.
pub const ENDORSEMENT: &str = "system.certification_status";
/// PostgreSQL has no tags. This one stands for Hallmark's part of a table's comment.
pub const COMMENT: &str = "comment";

pub type Tags = BTreeMap<String, String>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tagged {
    pub schema: String,
    pub table: String,
    pub kind: Relation,
    pub tags: Tags,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Relation {
    Table,
    View,
    MaterializedView,
    ForeignTable,
    StreamingTable,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Retagging {
    pub table: Tagged,
    pub set: Tags,
    pub unset: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Retagged {
    pub statements: Vec<String>,
    /// Of the first that failed. The others were still tried.
    pub error: Option<String>,
}
