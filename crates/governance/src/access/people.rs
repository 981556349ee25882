//! Roles, and the account that issues a command.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Dataset;

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Role {
    Engineer,
    Steward,
    Owner,
    Admin,
    Analyst,
    Consumer,
    Auditor,
}

/// The account that issues a command.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Actor {
    /// The account's email address, in lower case.
    pub email: String,
    pub roles: Vec<Role>,
    /// The account's groups, in lower case. A source's `readers` may name them.
    pub groups: Vec<String>,
    /// A service may measure and submit, but only a person reviews or owns.
    pub is_service: bool,
}

impl Role {
    pub const ALL: [Self; 7] =
        [Self::Engineer, Self::Steward, Self::Owner, Self::Admin, Self::Analyst, Self::Consumer, Self::Auditor];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Actor {
    pub fn has(&self, role: Role) -> bool {
        self.roles.contains(&role)
    }

    pub fn owns(&self, dataset: &Dataset) -> bool {
        self.holds(Role::Owner, dataset, &dataset.owner)
    }

    pub fn stewards(&self, dataset: &Dataset) -> bool {
        self.holds(Role::Steward, dataset, &dataset.steward)
    }

    pub fn reviews(&self, dataset: &Dataset) -> bool {
        self.stewards(dataset) || self.owns(dataset)
    }

    pub fn is_named_on(&self, dataset: &Dataset) -> bool {
        [&dataset.owner, &dataset.steward].into_iter().flatten().any(|named| *named == self.email)
    }

    /// Whether the actor is its named owner or steward, or the deputy of one today.
    pub fn answers_for(&self, dataset: &Dataset) -> bool {
        [&dataset.owner, &dataset.steward].into_iter().any(|named| dataset.is_held_by(named, &self.email))
    }

    /// Whether the actor's roles allow writing contracts, running checks and submitting on any dataset.
    pub fn is_builder(&self) -> bool {
        [Role::Engineer, Role::Steward, Role::Owner].into_iter().any(|role| self.has(role))
    }

    /// Whether the actor may export Change History and any audit pack.
    pub fn exports(&self) -> bool {
        self.has(Role::Auditor) || self.has(Role::Admin)
    }

    pub fn builds(&self, dataset: &Dataset) -> bool {
        self.is_builder() || self.answers_for(dataset)
    }

    /// A table's named owner or steward has that role, as has their deputy. If nobody is named, anyone with the role may act.
    fn holds(&self, role: Role, dataset: &Dataset, named: &Option<String>) -> bool {
        !self.is_service && if named.is_some() { dataset.is_held_by(named, &self.email) } else { self.has(role) }
    }
}
