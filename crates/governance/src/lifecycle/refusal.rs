use crate::Unmet;

/// Why a command gives no events. Each `code` is stable.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// Not this person.
    #[error("{message}")]
    Forbidden { code: &'static str, message: String },
    /// Not now.
    #[error("{message}")]
    Conflict { code: &'static str, message: String },
    /// Not on this evidence.
    #[error("the evidence does not allow it: {}", .0.iter().map(|unmet| format!("{}; {}", unmet.message, unmet.remedy)).collect::<Vec<_>>().join(". Also, "))]
    Unmet(Vec<Unmet>),
    /// Not with this value.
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
