//! What a survey found about one table. It holds no cell.

use std::collections::BTreeMap;

use hallmark_governance::Fqn;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
#[serde(default)]
pub struct Finding {
    #[schema(value_type = String)]
    pub table_fqn: Fqn,
    pub state: State,
    /// Why the table is unreadable.
    pub error: Option<String>,
    /// The count or, until the table is read, its source's estimate.
    pub rows: Option<u64>,
    /// A higher score means that more depends on the table.
    pub score: f64,
    /// How many statements in the query history read it, and from how many accounts; null without a history.
    pub reads: Option<u64>,
    pub readers: u64,
    /// The number of tables and dashboards that are made from it, directly or not.
    pub downstream: u64,
    /// The number of tables with a relationship to it.
    pub referrers: u64,
    /// Whether the query history shows that nobody reads it, or anything that is made from it.
    pub is_unread: bool,
    /// A table with nearly the same columns and rows, which ranks higher.
    pub duplicate_of: Option<String>,
    /// An email address, or an account of the database.
    pub likely_owner: Option<String>,
    pub owner_evidence: Option<String>,
    pub key: Vec<String>,
    pub relationships: Vec<Relationship>,
    /// The columns with a proposed classification.
    pub sensitive: Vec<SensitiveColumn>,
    /// For each column with known lineage, the columns that it is made from, as `source.schema.table.column`.
    pub lineage: BTreeMap<String, Vec<String>>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
#[schema(as = SurveyState)]
pub enum State {
    #[default]
    Waiting,
    TooLarge,
    Unreadable,
    Drafted,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct Relationship {
    pub column: String,
    /// `schema.table.column`.
    pub to: String,
    /// The rows that break it. Unless there are none, the draft has it only as a comment.
    pub orphans: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize, ToSchema)]
pub struct SensitiveColumn {
    pub column: String,
    pub classification: String,
    pub evidence: String,
}

impl Finding {
    /// What a reader of a list should know of the table, in a few words each.
    pub fn remarks(&self) -> Vec<String> {
        let sensitive = self.sensitive.iter().map(|column| &column.column);
        let remarks = [
            (self.state == State::Waiting).then(|| "not read yet".to_owned()),
            (self.state == State::TooLarge).then(|| "too large to read".to_owned()),
            self.error.as_ref().map(|cause| format!("unreadable: {cause}")),
            (self.state == State::Drafted && self.rows == Some(0)).then(|| "empty".to_owned()),
            self.is_unread.then(|| "nobody reads it".to_owned()),
            self.duplicate_of.as_ref().map(|other| format!("nearly the same as {other}")),
            (!self.sensitive.is_empty()).then(|| format!("sensitive: {}", hallmark_text::words::quoted(sensitive))),
        ];
        remarks.into_iter().flatten().collect()
    }
}
