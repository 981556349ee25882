//! The tags of a table in a catalog, and changes to them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub type Tags = BTreeMap<String, String>;

/// Pairs of a tag and a value. A tag may appear with several values.
pub type TagSet = std::collections::BTreeSet<(String, String)>;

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
    IcebergTable,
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
    /// The error of the first statement that failed. The others were still tried.
    pub error: Option<String>,
}

impl Relation {
    /// From `table_type` in an information schema.
    pub(crate) fn of_standard_name(name: &str) -> Self {
        match name {
            "VIEW" => Self::View,
            "ICEBERG TABLE" => Self::IcebergTable,
            "MATERIALIZED VIEW" => Self::MaterializedView,
            _ => Self::Table,
        }
    }

    /// The SQL keyword for this kind of relation, in ALTER and COMMENT.
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Table => "TABLE",
            Self::View => "VIEW",
            Self::MaterializedView => "MATERIALIZED VIEW",
            Self::ForeignTable => "FOREIGN TABLE",
            Self::StreamingTable => "STREAMING TABLE",
            Self::IcebergTable => "ICEBERG TABLE",
        }
    }
}
