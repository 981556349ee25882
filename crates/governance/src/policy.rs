use serde::{Deserialize, Serialize};

/// What approval takes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Policy {
    pub name: String,
    /// Whether an owner may approve their own request or rules.
    pub owner_alone: bool,
}

impl Policy {
    /// One steward or owner approves, on a current run that passed.
    pub fn review(owner_alone: bool) -> Self {
        Self { name: "review".to_owned(), owner_alone }
    }
}
