//! The steps of a survey that read the source, and their answers.

use chrono::{DateTime, Utc};
use hallmark_contract::ColumnReport;
use hallmark_contract::draft::{Link, TableProfile};
use hallmark_lineage::sql::Summary;
use hallmark_measure::{CatalogEntry, TableName};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Step {
    /// Gives an [`Inventory`]. It reads no table.
    List { schema: Option<String> },
    /// Gives a [`Profiled`].
    Profile { table: TableName, now: DateTime<Utc> },
    /// Gives each link's number of orphans, or null where that could not be measured.
    Relate { table: TableName, links: Vec<Link> },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Inventory {
    /// Every table of the source, since a view may read from another schema.
    pub tables: Vec<Listed>,
    /// `None` if the source has no query history.
    pub history: Option<Vec<PastStatement>>,
    pub dialect: Option<String>,
    /// What could not be read, and why.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Listed {
    pub name: TableName,
    /// `None` for a table outside the schema that was asked for.
    pub entry: Option<CatalogEntry>,
}

/// A statement of the query history, without its literals.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PastStatement {
    pub statement: Summary,
    pub user: Option<String>,
    pub schema: Option<String>,
    pub runs: u64,
    /// Whether Hallmark's own account ran it.
    pub is_own: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Profiled {
    pub profile: TableProfile,
    pub columns: Vec<ColumnReport>,
    pub view: Option<View>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct View {
    pub query: Summary,
    /// The digest of its definition, as a run reports it.
    pub digest: String,
}
