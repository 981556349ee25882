//! The errors with which a command is refused.

use crate::Unmet;

/// Each `code` is stable.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The actor lacks the permission.
    #[error("{message}")]
    Forbidden { code: &'static str, message: String },
    /// The current state does not allow the command.
    #[error("{message}")]
    Conflict { code: &'static str, message: String },
    /// The table does not meet the policy.
    #[error("the evidence does not allow it: {}", .0.iter().map(|unmet| format!("{}; {}", unmet.message, unmet.remedy)).collect::<Vec<_>>().join(". Also, "))]
    Unmet(Vec<Unmet>),
    /// A field has an invalid value.
    #[error("{message}")]
    Invalid { field: &'static str, message: String },
}

impl Refusal {
    pub(crate) fn invalid(field: &'static str, message: impl Into<String>) -> Self {
        Self::Invalid { field, message: message.into() }
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::Forbidden { code: "forbidden", message: message.into() }
    }

    pub(crate) fn conflict(code: &'static str, message: impl Into<String>) -> Self {
        Self::Conflict { code, message: message.into() }
    }
}
