//! The lineage graph, and how much of it can be verified. There is no I/O here.
//!
//! OpenLineage events, dbt artifacts and contracts all become [`Claim`]s: statements about one subject, such as a job.
//! A [`Graph`] is a function of the newest claim on each subject, so their order of arrival does not matter.

mod claim;
pub mod dbt;
pub mod derived;
mod graph;
mod name;
mod openlineage;
pub mod sql;
mod version;

pub use claim::{Authority, Claim, Column, ColumnNote, Description, Field, Job, Output, Sql, Test};
pub use graph::{
    Affected, ColumnPath, Dashboard, Ending, Fault, Graph, Hop, Input, Link, Mismatch, Overview, Producer, Unmatched,
};
pub use name::{Name, Naming, SourceNames};
pub use openlineage::Run;
pub use version::of_sql as version_of_sql;

/// The pseudo-column for a table as a whole, which is what `count(*)` depends on.
pub const ALL_COLUMNS: &str = "*";

/// The [`Description::kind`] of a dashboard.
pub const DASHBOARD: &str = "dashboard";

fn sha256(text: &str) -> String {
    use sha2::Digest;
    hex::encode(sha2::Sha256::digest(text))
}

/// A JSON string that is not blank.
fn text(value: &serde_json::Value) -> Option<&str> {
    value.as_str().filter(|text| !text.trim().is_empty())
}

fn each(value: &serde_json::Value) -> impl Iterator<Item = &serde_json::Value> {
    value.as_array().into_iter().flatten()
}

fn members(value: &serde_json::Value) -> impl Iterator<Item = (&String, &serde_json::Value)> {
    value.as_object().into_iter().flatten()
}
